//! Replays the moments at which a story of `tests/gitops` was stuck, with the objects that real controllers wrote.

use std::fs;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::{EvidenceError, NOW, World};
use crate::health::{Fields, Why};

/// A scene's first line. The second is the target.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Expected {
    at: Timestamp,
    cause: String,
    with: Vec<String>,
    require_unmet: bool,
}

/// Moves every time in a scene, so that it takes place now.
fn moved(objects: &str, at: Timestamp) -> String {
    let time = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let later = |found: &Captures<'_>| (found[0].parse::<Timestamp>().unwrap() + NOW.duration_since(at)).to_string();
    time.replace_all(objects, later).into_owned()
}

#[test]
fn every_recorded_scene_gives_its_cause() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gitops/recorded/causes")).unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() > 10, "only {} scenes are recorded", files.len());
    for file in files {
        let scene = fs::read_to_string(&file).unwrap();
        let (expected, objects) = scene.split_once('\n').unwrap();
        let Expected { at, cause, with, require_unmet } = serde_json::from_str(expected).unwrap();
        let objects: Vec<Value> = moved(objects, at).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let namespace = objects[0].text("metadata.namespace").to_owned();
        // The gates had no permission to read Secrets, so none was recorded.
        let world = World::of(objects).failing("Secret", EvidenceError::Forbidden(String::new()));
        let mut link = world.link(1);
        link.unmet[0].namespace = Some(namespace);
        if require_unmet {
            link.unmet[0].why = Why::RequireUnmet;
        }
        let found = world.cause_of(&link);
        assert!(found.starts_with(&cause) && with.iter().all(|it| found.contains(it)), "{}: {found}", file.display());
    }
}

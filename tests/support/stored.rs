//! Gates as each release stored them, in `tests/cluster/compatibility/stored`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};

use super::{Gate, Namespace, ROOT, Value, items, json, text, timestamp};

/// Stored messages name it.
pub const NAMESPACE: &str = "stored-gates";

pub fn folder() -> PathBuf {
    PathBuf::from(ROOT).join("tests/cluster/compatibility/stored")
}

/// One for each release, this one included.
pub fn recordings() -> Vec<PathBuf> {
    let files: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.iter().any(|file| file.ends_with(concat!(env!("CARGO_PKG_VERSION"), ".json"))), "run `record`");
    files
}

/// Creates the gates of a recording as if they had been stored in this cluster a moment ago.
pub fn restore(ns: &Namespace, recording: &Path) -> Vec<Gate> {
    let mut recording: Value = serde_json::from_slice(&fs::read(recording).unwrap()).unwrap();
    let age = Timestamp::now().duration_since(timestamp(&recording["recordedAt"]));
    shift(&mut recording, SignedDuration::from_secs(age.as_secs()));
    items(&recording["gates"]).iter().map(|gate| restore_gate(ns, gate)).collect()
}

/// Moves every time, so that a link that was waiting is still within its budget.
fn shift(value: &mut Value, by: SignedDuration) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|value| shift(value, by)),
        Value::Object(fields) => fields.values_mut().for_each(|value| shift(value, by)),
        Value::String(text) if text.ends_with('Z') => {
            if let Ok(time) = text.parse::<Timestamp>() {
                let digits = if text.contains('.') { 6 } else { 0 };
                *text = format!("{:.digits$}", time + by);
            }
        }
        _ => {}
    }
}

fn restore_gate(ns: &Namespace, stored: &Value) -> Gate {
    let name = text(&stored["metadata"]["name"]);
    for earlier in 1..stored["metadata"]["generation"].as_i64().unwrap() {
        let mut spec = stored["spec"].clone();
        spec["revision"] = format!("earlier-{earlier}").into();
        ns.try_gate(name, &spec).unwrap();
    }
    let gate = ns.try_gate(name, &stored["spec"]).unwrap();
    gate.patch(&json!({"metadata": {"annotations": stored["metadata"]["annotations"]}}));

    // UIDs and resource versions mean something only in the cluster that gave them.
    let (mut status, here) = (stored["status"].clone(), gate.get()["metadata"].take());
    for (pointer, field) in
        [("/gateUid", "uid"), ("/jobsWatchedFrom", "resourceVersion"), ("/jobs/0/resourceVersion", "resourceVersion")]
    {
        status.pointer_mut(pointer).into_iter().for_each(|value| *value = here[field].clone());
    }
    gate.patch_status(&status);
    assert_eq!(gate.status(), status, "the CRD no longer holds all of {name}");

    // Versions are hashes of UIDs, so here they would all look new.
    if status.to_string().contains("\"versions\"") {
        let mut links = status["links"].take();
        for link in links.as_array_mut().unwrap() {
            link.as_object_mut().unwrap().remove("versions");
        }
        gate.patch_status(&json!({"links": links}));
    }
    gate
}

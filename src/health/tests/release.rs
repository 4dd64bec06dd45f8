//! Helm's release records.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use crate::{
    api::limits,
    projects::helm::{
        manifest::UnnamedObject,
        release::{RecordError, ReleaseContents, unpack},
    },
};

fn unpacked(json: &str) -> Result<ReleaseContents, RecordError> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(json.as_bytes()).unwrap();
    unpack(&BASE64_STANDARD.encode(BASE64_STANDARD.encode(encoder.finish().unwrap())), &|| {})
}

fn names(manifest: &str) -> Result<String, RecordError> {
    let contents = unpacked(&json!({"version": 1, "manifest": manifest}).to_string())?;
    Ok(contents
        .objects
        .iter()
        .map(|it| format!("{it}@{}", it.namespace.as_deref().unwrap_or_default()))
        .collect::<Vec<_>>()
        .join(" "))
}

#[test]
fn every_object_is_found_however_the_chart_wrote_it() {
    let head = "apiVersion: v1\nkind: Secret\n";
    for (manifest, expected) in [
        (String::new(), ""),
        ("---\n# Source: empty.yaml\n".into(), ""),
        (
            format!(
                "---\n# Source: a.yaml\n{head}metadata:\n  name: a\n---\n{head}metadata: {{name: b, namespace: x}}\n"
            ),
            "Secret/a@ Secret/b@x",
        ),
        (format!("{head}metadata:\r\n  name: a\r\n  labels: {{k: a, k: b}}\r\n"), "Secret/a@"),
        (
            format!("{head}stringData:\n  pem: |\n    ---\n    kind: Pod\n  raw: 'a\\n---b'\nmetadata:\n  name: y-1\n"),
            "Secret/y-1@",
        ),
        (format!("{head}stringData: &shared {{name: a}}\nmetadata: *shared\n"), "Secret/a@"),
        (format!("{head}metadata: {{name: a}}\nb: |\n  {}", "é€😀".repeat(50_000)), "Secret/a@"),
        (r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}"#.into(), "Secret/a@"),
        ("  apiVersion: v1\n  kind: Secret\n  metadata: {name: a}\n".into(), "Secret/a@"),
        ("apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n".into(), "Pod/a@"),
    ] {
        assert_eq!(names(&manifest).as_deref(), Ok(expected), "{manifest}");
    }
}

#[test]
fn a_post_renderer_may_print_a_stream_of_json() {
    let object =
        |name| format!(r#"{{"apiVersion":"v1","kind":"Pod","metadata":{{"name":"{name}"}},"x":"\ud83d\ude00"}}"#);
    assert_eq!(names(&format!("{}\n{}", object("a"), object("b"))).as_deref(), Ok("Pod/a@ Pod/b@"));
}

#[test]
fn aliases_are_not_expanded() {
    let levels = (1..60).map(|level| format!("l{level}: &l{level} {{items: [*l{0}, *l{0}]}}", level - 1));
    let bomb = levels.collect::<Vec<_>>().join("\n");
    let manifest = format!("l0: &l0 {{}}\n{bomb}\napiVersion: v1\nkind: Pod\nmetadata: {{name: a}}");
    assert_eq!(names(&manifest).as_deref(), Ok("Pod/a@"));
}

#[test]
fn an_object_with_a_generated_name_is_kept_apart() {
    let job = |metadata| format!("apiVersion: batch/v1\nkind: Job\nmetadata: {{{metadata}}}\n");
    let manifest = [job("name: a, generateName: a-"), job("name: null, generateName: b-, namespace: x")].join("---\n");
    let hooks = [json!({"events": ["pre-install"], "manifest": job("generateName: c-")})];
    let contents = unpacked(&json!({"version": 1, "manifest": manifest, "hooks": hooks}).to_string()).unwrap();
    assert_eq!(contents.objects.iter().map(ToString::to_string).collect::<Vec<_>>(), ["Job/a"]);
    assert_eq!(contents.unnamed, [UnnamedObject { kind: "Job".into(), generate_name: "b-".into() }]);
}

#[test]
fn hooks_are_apart_and_a_rollback_is_known() {
    let hook = |name, event| json!({"events": [event], "manifest": format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}}}")});
    let release = json!({"version": 3, "info": {"description": "Rollback to 1"}, "hooks": [hook("a", "pre-upgrade"), hook("b", "test")]});
    let ReleaseContents { objects, other_hooks: hooks, is_rollback, .. } = unpacked(&release.to_string()).unwrap();
    assert_eq!((objects.len(), hooks.len(), hooks[0].to_string().as_str(), is_rollback), (0, 1, "Job/a", true));
}

#[test]
fn a_rollback_with_a_description_is_known_and_has_not_run_the_hooks_that_it_copied() {
    let hook = |name, started| {
        let manifest = format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}}}");
        json!({"events": ["post-rollback"], "manifest": manifest, "last_run": {"started_at": started}})
    };
    let info =
        json!({"description": "too slow", "rollback_revision": 1, "last_deployed": "2030-01-01T12:00:00.5+02:00"});
    let hooks = [hook("copied", "2030-01-01T09:00:00Z"), hook("never", ""), hook("run", "2030-01-01T10:00:00.7Z")];
    let contents = unpacked(&json!({"version": 3, "info": info, "hooks": hooks}).to_string()).unwrap();
    assert_eq!(
        (contents.is_rollback, contents.other_hooks.len(), contents.started_hooks[0].name.as_str()),
        (true, 2, "run")
    );
}

#[test]
fn a_record_that_cannot_be_read_whole_gives_no_objects() {
    for json in ["", "{}", "[]", r#"{"version": 1, "manifest": 7}"#, r#"{"version": 1, "manifest": "cut"#] {
        assert_eq!(unpacked(json), Err(RecordError::Corrupt), "{json}");
    }
    for manifest in ["kind: [", "apiVersion: v1\nkind: Pod\n", "words"] {
        assert_eq!(names(manifest), Err(RecordError::Corrupt), "{manifest}");
    }
    assert_eq!(unpack("not base64", &|| {}), Err(RecordError::Corrupt));
    let padded = |bytes: usize| unpacked(&format!(r#"{{"version": 1}}{}"#, " ".repeat(bytes - 14))).map(drop);
    assert_eq!(
        [padded(limits::RELEASE_BYTES), padded(limits::RELEASE_BYTES + 1)],
        [Ok(()), Err(RecordError::TooLarge)]
    );
}

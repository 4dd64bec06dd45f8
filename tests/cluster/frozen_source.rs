//! The shipped frozen-source example, on Flux's real CRDs.

use crate::support::{Gate, Kind, Namespace, Object, Operator, assert_contains, json, link, text, yaml};

const EXAMPLE: &str = include_str!("../../deploy/examples/frozen-source.yaml");

fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

fn start() -> (Namespace, Operator) {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    Kind::new("packages.example.com/v1", "Package").install(&ns.cluster);
    let operator = ns.operator().start();
    (ns, operator)
}

fn source(ns: &Namespace, name: &str, reference: &str, revision: Option<&str>) -> Object {
    let source = ns.apply(&format!(
        "{{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {{name: {name}}}, \
          spec: {{interval: 1m, url: 'oci://registry.example.com/packages', ref: {{{reference}}}}}}}"
    ));
    if let Some(revision) = revision {
        source.patch_status(&json!({"artifact": {
            "revision": revision, "digest": digest('f'), "path": "a.tar.gz", "url": "http://source.example.com/a.tar.gz",
            "lastUpdateTime": "2030-01-01T00:00:00Z",
        }}));
    }
    source.set_ready(true);
    source
}

fn example(ns: &Namespace, name: &str) -> Gate {
    ns.try_gate(name, &yaml(&EXAMPLE.replace("stableFor: 30s", "stableFor: 1s"))["spec"]).unwrap()
}

#[test]
fn the_digest_is_the_pinned_one_or_else_the_revisions() {
    let (ns, _operator) = start();
    let (pinned, resolved) = (digest('a'), digest('b'));
    for (case, reference, revision, expected) in [
        ("pinned", format!("digest: '{pinned}'"), Some(format!("v1@{resolved}")), &pinned),
        ("tagged", "tag: v1".to_owned(), Some(format!("v1@{resolved}")), &resolved),
        ("bare", "tag: v1".to_owned(), Some(resolved.clone()), &resolved),
    ] {
        source(&ns, "packages", &reference, revision.as_deref());
        assert_eq!(example(&ns, case).wait_for_link("digest", "Passed")["captured"]["digest"], **expected, "{case}");
    }
}

#[test]
fn with_no_digest_the_precondition_fails() {
    let (ns, _operator) = start();
    for (case, revision) in [("unfetched", None), ("only-a-tag", Some("v1"))] {
        source(&ns, "packages", "tag: v1", revision);
        let status = example(&ns, case).wait_for_phase("Failed");
        assert_eq!(link(&status, "digest")["reason"], "PreconditionFailed");
        assert_contains(text(&link(&status, "digest")["message"]), &["capture.digest"]);
        assert!(status["captured"].is_null());
    }
}

#[test]
fn the_copy_must_match_what_was_captured_and_no_instances_are_needed() {
    let (ns, _operator) = start();
    source(&ns, "packages", "tag: v1", Some(&format!("v1@{}", digest('a'))));
    source(&ns, "packages-frozen", &format!("digest: '{}'", digest('b')), None);
    let package = ns.apply("{apiVersion: packages.example.com/v1, kind: Package, metadata: {name: legacy}}");
    let gate = example(&ns, "freeze");
    gate.wait_for_message("frozen-copy", "require is false");

    // The live source moving on to the copy's digest changes nothing.
    source(&ns, "packages", "tag: v1", Some(&format!("v1@{}", digest('b'))));
    gate.wait_until_link_has_spent("frozen-copy", 2);
    source(&ns, "packages-frozen", &format!("digest: '{}'", digest('a')), None);
    gate.wait_for_link("package-removed", "Waiting");

    package.delete();
    assert_eq!(gate.wait_for_phase("Passed")["captured"]["digest"], digest('a'));
}

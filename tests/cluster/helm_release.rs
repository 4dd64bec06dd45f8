//! `helmRelease`, on records that the real Helm 3 and Helm 4 wrote.

use std::io::{Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::support::{
    Chart, Gate, Namespace, Object, Output, Proxy, Run, WIDGET_API, assert_contains, json, link, text, wait_until,
};

/// No kubelet runs the hook's pod, so Helm waits for it until the test ends it.
const TEMPLATES: &str = r"
{apiVersion: example.com/v1, kind: Widget, metadata: {name: db}, spec: {size: {{ .Values.size | default 1 }} } }
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}, spec: {containers: [{name: a, image: a}]}}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: {{ .Values.hook }} } }
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}
{{- end }}
";

fn installed(chart: &Chart) -> (Namespace, Object) {
    let ns = Namespace::new();
    ns.widget("db").delete();
    chart.upgrade(&ns, &[]).run().succeeds();
    let widget = ns.object(WIDGET_API, "Widget", "db");
    (ns, widget)
}

fn gate(ns: &Namespace, name: &str, revision: &str) -> Gate {
    ns.gate(
        name,
        &format!("links: [{{name: it, failAfter: 0s, waitFor: [{{helmRelease: {{name: shop, {revision}}}}}]}}]"),
    )
}

fn run(ns: &Namespace, flags: &[&str]) -> Output {
    ns.installgate(&["run", "--helm-release", "shop"]).args(flags).run()
}

fn hook_pod(ns: &Namespace) -> Object {
    let pod = crate::support::wait_for("the hook's pod", || ns.list("v1", "Pod", "job-name=migrate").pop());
    ns.object("v1", "Pod", text(&pod["metadata"]["name"]))
}

fn from_install_to_uninstall(chart: &Chart, rolls_back: &str) {
    let (ns, widget) = installed(chart);
    let operator = ns.operator().start();
    let first = gate(&ns, "first", "");
    first.wait_for_message("it", "Helm release shop: 1 of 2 ready; Widget/db: has no status yet");
    widget.set_ready(true);
    assert_eq!(link(&first.wait_for_phase("Passed"), "it")["message"], "Helm release shop: 2 of 2 ready");

    let second = gate(&ns, "second", "revision: 2");
    second.wait_for_message("it", "has no revision 2 yet");
    chart.upgrade(&ns, &["--set=size=2"]).run().succeeds();
    second.wait_for_message("it", "Widget/db: status describes generation 1");
    widget.set_ready(true);
    second.wait_for_phase("Passed");

    let mut upgrade = chart.upgrade(&ns, &["--set=size=2,hook=post-upgrade", rolls_back, "--timeout=1h"]).start();
    let (third, pod) = (gate(&ns, "third", "revision: 3"), hook_pod(&ns));
    let mut waiting = ns.installgate(&["run", "--helm-release", "shop", "--budget", "20s"]).start();
    let state = json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}});
    pod.patch_status(&json!({"containerStatuses": [{"name": "main", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": state}]}));
    assert_contains(&third.cause("ImagePullFailed"), &[&pod.name]);
    third.wait_for_message("it", "revision 3 is pending-upgrade; 2 of 2 ready; Job/migrate");
    wait_until("run has seen the upgrade", || waiting.stdout().contains("revision 3 is pending-upgrade"));
    pod.patch_status(&json!({"phase": "Failed"}));
    upgrade.wait().fails();
    let status = third.wait_for_message("it", "revision 3 failed, and was replaced by revision 4");
    assert_eq!(link(&status, "it")["reason"], "TargetFailed");
    waiting.wait().exits_with(1);
    let passed = run(&ns, &["-o", "json"]).exits_with(0);

    let told = format!("{} {:?} {} {passed:?}", third.status(), third.events(), operator.log());
    assert!(!told.contains("hunter2") && !told.contains("aHVudGVyMg"), "{told}");
    chart.helm(&ns, &["uninstall", "shop", "--keep-history"]).run().succeeds();
    assert_contains(&run(&ns, &["--budget", "0s"]).exits_with(1).stdout, &["revision 4 is uninstalled"]);
    chart.helm(&ns, &["uninstall", "shop"]).run().succeeds();
    assert_contains(
        &run(&ns, &["--budget", "0s"]).exits_with(1).stdout,
        &["(NotFound): Helm release shop: does not exist"],
    );
}

#[test]
fn helm_3_from_install_to_uninstall() {
    from_install_to_uninstall(&Chart::new(TEMPLATES).for_helm_3(), "--atomic");
}

#[test]
fn helm_4_from_install_to_uninstall() {
    from_install_to_uninstall(&Chart::new(TEMPLATES), "--rollback-on-failure");
}

#[test]
fn a_rollback_does_not_pass_for_the_revision_that_run_began_on() {
    let chart = Chart::new(TEMPLATES);
    let (ns, widget) = installed(&chart);
    chart.upgrade(&ns, &["--set=size=2"]).run().succeeds();
    let run = ns.installgate(&["run", "--helm-release", "shop"]).start();
    wait_until("it waits", || run.stdout().contains("1 of 2 ready"));
    chart.helm(&ns, &["rollback", "shop"]).run().succeeds();
    widget.set_ready(true);
    wait_until("it has seen the rollback", || {
        run.stdout().contains("was rolled back: revision 3 has replaced revision 2")
    });
}

#[test]
fn a_rollback_during_an_earlier_link_fails_run_and_one_before_it_is_a_warning() {
    for has_description in [false, true] {
        let chart = Chart::new(TEMPLATES);
        let (ns, widget) = installed(&chart);
        chart.upgrade(&ns, &["--set=size=2"]).run().succeeds();
        let first = ns.widget("first");
        let mut waiting =
            ns.installgate(&["run", "widgets.example.com/first", "--then", "--helm-release", "shop"]).start();
        waiting.wait_for_output("Widget/first: Ready is False");
        chart.helm(&ns, &["rollback", "shop"]).run().succeeds();
        if has_description {
            describe_rollback(&ns.object("v1", "Secret", "sh.helm.release.v1.shop.v3"));
        }
        widget.set_ready(true);
        first.set_ready(true);
        assert_contains(&waiting.wait().exits_with(1).stdout, &["was rolled back: revision 3 has replaced revision 2"]);
        assert_contains(&run(&ns, &[]).succeeds(), &["Helm release shop: revision 3 is a rollback"]);
    }
}

/// Rewrites a record as `helm rollback --description` leaves it, which came after Helm 4.2.
fn describe_rollback(record: &Object) {
    let packed =
        BASE64_STANDARD.decode(BASE64_STANDARD.decode(text(&record.get()["data"]["release"])).unwrap()).unwrap();
    let mut unpacked = String::new();
    GzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    let described = unpacked.replace(r#""Rollback to 1""#, r#""too slow","rollback_revision":1"#);
    assert_ne!(described, unpacked);
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(described.as_bytes()).unwrap();
    record.patch(
        &json!({"data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(encoder.finish().unwrap()))}}),
    );
}

#[test]
fn a_record_that_is_corrupt_or_too_large_waits_and_is_not_quoted() {
    let (ns, widget) = installed(&Chart::new(TEMPLATES));
    widget.set_ready(true);
    let mut bomb = GzEncoder::new(Vec::new(), Compression::fast());
    bomb.write_all(&vec![b' '; 40 << 20]).unwrap();
    let mut broken = GzEncoder::new(Vec::new(), Compression::fast());
    broken.write_all(b"{hunter2").unwrap();
    for (record, said) in [
        (b"{hunter2".to_vec(), "its record is corrupt"),
        (broken.finish().unwrap(), "its record is corrupt"),
        (bomb.finish().unwrap(), "more than 32 MiB"),
    ] {
        let data = BASE64_STANDARD.encode(BASE64_STANDARD.encode(record));
        ns.object("v1", "Secret", "sh.helm.release.v1.shop.v1").patch(&json!({"data": {"release": data}}));
        let printed = run(&ns, &["--budget", "1s"]).exits_with(1).stdout;
        assert!(printed.contains(said) && !printed.contains("hunter2"), "{printed}");
    }
}

#[test]
fn only_an_account_that_may_list_secrets_sees_a_release_and_only_one_record_is_fetched() {
    let chart = Chart::new(TEMPLATES);
    let (ns, widget) = installed(&chart);
    chart.upgrade(&ns, &[]).run().succeeds();
    widget.set_ready(true);
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().trusting(&[]).through(&proxy).start();
    let tenant = gate(&ns, "gate", "");
    assert_contains(
        &tenant.cause("Forbidden"),
        &["list secrets", "serviceAccountName", "replace the default", "installgate rbac"],
    );
    assert_eq!(proxy.count(|request| request.resource == "secrets"), 0);

    ns.lister("reader", "secrets, widgets");
    tenant.patch(&json!({"spec": {"serviceAccountName": "reader"}}));
    tenant.wait_for_phase("Passed");
    let selectors = proxy.requests().into_iter().filter_map(|mut request| request.query.remove("fieldSelector"));
    assert_eq!(
        selectors.filter(|it| it.contains("sh.helm")).collect::<Vec<_>>(),
        ["metadata.name=sh.helm.release.v1.shop.v2"]
    );
}

#[test]
fn a_gate_in_the_release_that_it_names_is_told_to_list_objects() {
    let ns = Namespace::new();
    let spec = "{links: [{name: it, waitFor: [{helmRelease: {name: shop}}]}]}";
    let metadata = format!("{{name: gate, labels: {{test: {}}}}}", ns.name);
    let gate = format!("apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {metadata}\nspec: {spec}");
    let _operator = ns.operator().start();
    assert_contains(&Chart::new(&gate).upgrade(&ns, &["--wait", "--timeout=1h"]).run().fails(), &["under objects"]);
    ns.gate_named("gate").wait_for_phase("Invalid");
}

//! Many installs in one namespace, against the budget for their members.

use crate::{
    limits::CLUSTER_FOR_LARGE_GATES,
    support::{KUSTOMIZATION, Namespace, Operator, Value, json, wait_until, yaml},
};

/// Twelve objects of as many kinds, which are ready as soon as they exist.
const MEMBERS: [(&str, &str, &str); 12] = [
    ("", "ConfigMap", "{}"),
    ("", "Secret", "{}"),
    ("", "ServiceAccount", "{}"),
    ("", "Service", "{spec: {type: ExternalName, externalName: example.com}}"),
    ("", "LimitRange", "{}"),
    ("", "ResourceQuota", "{}"),
    ("", "PodTemplate", "{template: {spec: {containers: [{name: a, image: a}]}}}"),
    ("rbac.authorization.k8s.io", "Role", "{}"),
    ("rbac.authorization.k8s.io", "RoleBinding", "{roleRef: {kind: Role, name: a}}"),
    ("networking.k8s.io", "NetworkPolicy", "{spec: {podSelector: {}}}"),
    ("coordination.k8s.io", "Lease", "{}"),
    ("apps", "ControllerRevision", "{revision: 1, data: {}}"),
];

/// A Kustomization that has long been ready, and whose inventory has these entries of `name_group_kind`.
fn kustomization(ns: &Namespace, name: &str, ids: &[String]) -> Value {
    ns.cluster.install_flux_crds();
    let spec = "{interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: a}}";
    let it = ns.apply(&format!(
        "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: {name}}}, spec: {spec}}}"
    ));
    let entries: Value = ids.iter().map(|id| json!({"id": format!("{}_{id}", ns.name), "v": "v1"})).collect();
    it.patch_status(&json!({"inventory": {"entries": entries}}));
    it.set_ready(true);
    let mut conditions = it.status()["conditions"].take();
    conditions[0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    it.patch_status(&json!({"conditions": conditions}));
    json!({"apiVersion": KUSTOMIZATION, "kind": "Kustomization", "name": name, "contents": true})
}

fn create_gates(ns: &Namespace, count: usize, targets: &[Value]) {
    let spec = json!({"budget": "1h", "links": [{"name": "it", "waitFor": targets}]});
    for number in 0..count {
        let gate = json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": format!("g{number}")}, "spec": spec});
        ns.try_apply(gate).unwrap();
    }
}

/// How many gates' messages contain each of `parts`.
fn saying<const N: usize>(ns: &Namespace, parts: [&str; N]) -> [usize; N] {
    let gates = ns.list("installgate.io/v1alpha1", "InstallGate", "");
    let messages = || gates.iter().filter_map(|gate| gate["status"]["links"][0]["message"].as_str());
    parts.map(|part| messages().filter(|message| message.contains(part)).count())
}

fn wait_for_gates(operator: &Operator, phase: &str, count: u16) {
    wait_until(phase, || operator.metric("installgate_gates", &[phase]) >= f64::from(count));
}

#[test]
fn five_hundred_installs_of_thirteen_kinds_fit() {
    let ns = CLUSTER_FOR_LARGE_GATES.namespace();
    let mut ids = vec!["a_example.com_Widget".to_owned()];
    for (group, kind, fields) in MEMBERS {
        let mut object = yaml(fields);
        object["apiVersion"] = format!("{group}/v1").trim_start_matches('/').into();
        (object["kind"], object["metadata"]) = (kind.into(), json!({"name": "a"}));
        ns.try_apply(object).unwrap();
        ids.push(format!("a_{group}_{kind}"));
    }
    let widget = ns.widget("a");
    create_gates(&ns, 500, &[kustomization(&ns, "apps", &ids)]);
    let operator = ns.operator().start();

    wait_until("each gate to have read its members", || {
        saying(&ns, ["Widget/a", "no room"]).iter().sum::<usize>() == 500
    });
    assert_eq!(saying(&ns, ["12 of 13 ready"]), [500]);
    widget.set_ready(true);
    wait_for_gates(&operator, "Passed", 500);
}

/// More gates than fit, each with these installs, which wait for the Widget `a`.
fn all_pass_in_turn(ns: &Namespace, gates: u16, installs: &[Value]) {
    let widget = ns.widget("a");
    create_gates(ns, gates.into(), installs);
    let operator = ns.operator().start();
    wait_until("some to wait for the Widget, and the rest for room", || {
        let [reading, waiting] = saying(ns, ["Widget/a", "no room"]);
        reading > 0 && waiting > 0 && reading + waiting >= gates.into()
    });

    widget.set_ready(true);

    wait_for_gates(&operator, "Passed", gates);
}

/// An install of over 1 MiB, nearly all of it for Jobs that are long gone, which count as ready.
fn large_install(ns: &Namespace, name: &str) -> Value {
    let jobs = (0..2000).map(|number| format!("j{number}_batch_Job"));
    kustomization(ns, name, &jobs.chain(["a_example.com_Widget".into()]).collect::<Vec<_>>())
}

#[test]
fn gates_that_had_no_room_go_on_when_others_pass() {
    let ns = CLUSTER_FOR_LARGE_GATES.namespace();
    all_pass_in_turn(&ns, 50, &[large_install(&ns, "apps")]);
}

#[test]
fn gates_that_each_hold_a_part_of_what_they_need_do_not_deadlock() {
    let ns = CLUSTER_FOR_LARGE_GATES.namespace();
    large_install(&ns, "nested");
    let outer = kustomization(&ns, "outer", &["nested_kustomize.toolkit.fluxcd.io_Kustomization".into()]);
    all_pass_in_turn(&ns, 30, &[large_install(&ns, "apps"), outer]);
}

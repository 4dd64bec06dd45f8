//! Whose rights bound a gate: its ServiceAccount's, the operator's, or the view role's.

use std::time::Duration;

use crate::support::{
    Api, Fault, Gate, Kind, Namespace, Object, Proxy, Run, Value, assert_contains, holds_for, json, link, text,
    wait_until,
};

pub const ACCOUNT: &str = "gate";
const LIST_CONFIG_MAPS: &str = "{apiGroups: [''], resources: [configmaps], verbs: [list]}";

pub fn create_account(ns: &Namespace) {
    ns.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {ACCOUNT}}}}}"));
}

/// Gives `home`'s account one RBAC rule in `place`, and returns the binding.
pub fn grant(place: &Namespace, home: &Namespace, rule: &str) -> Object {
    let subject = format!("{{kind: ServiceAccount, name: {ACCOUNT}, namespace: {}}}", home.name);
    grant_to(place, &subject, rule)
}

fn grant_to(place: &Namespace, subject: &str, rule: &str) -> Object {
    let name = format!("role-{}", fastrand::u32(..));
    place.apply(&format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: {name}}}, rules: [{rule}]}}"
    ));
    bind(place, subject, "Role", &name)
}

fn bind(place: &Namespace, subject: &str, kind: &str, role: &str) -> Object {
    place.apply(&format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: {role}}}, \
         subjects: [{subject}], roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {role}}}}}"
    ))
}

fn gate(ns: &Namespace, name: &str, account: Option<&str>, target: &str) -> Gate {
    let account = account.map(|name| format!("serviceAccountName: {name}, ")).unwrap_or_default();
    ns.gate(name, &format!("{{{account}links: [{{name: only, waitFor: [{{{target}}}]}}]}}"))
}

/// Creates a ConfigMap, and returns a target that names it.
fn config_map(ns: &Namespace, name: &str) -> String {
    ns.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
    format!("apiVersion: v1, kind: ConfigMap, name: {name}, namespace: {}", ns.name)
}

#[track_caller]
fn assert_refused(gate: &Gate, parts: &[&str]) {
    let status = gate.wait_for_message("only", "forbidden");
    assert_eq!(status["phase"], "Waiting");
    assert_contains(text(&link(&status, "only")["message"]), parts);
}

const A_NAMESPACE: &str = "apiVersion: v1, kind: Namespace, name: default";
const A_ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1, kind: Role, all: true, minCount: 0, state: Exists";

#[test]
fn a_gate_in_a_trusted_namespace_or_the_operators_own_sees_everything() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().args(&["--require-service-account"]).start();
    for (name, target) in [("other", &*config_map(&other, "a")), ("cluster", A_NAMESPACE), ("role", A_ROLE)] {
        gate(&ns, name, None, target).wait_for_phase("Passed");
    }
    let own = ns.apply(&format!(
        "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: {}, namespace: installgate-system}}, \
         spec: {{links: [{{name: only, waitFor: [{{{A_NAMESPACE}}}]}}]}}}}",
        ns.name
    ));
    own.wait_until("it passes", |gate| gate["status"]["phase"] == "Passed");
    own.delete();
}

#[test]
fn a_gate_elsewhere_sees_what_view_may_at_home_and_a_few_cluster_scoped_kinds() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().trusting(&[]).start();
    gate(&ns, "home", None, &config_map(&ns, "a")).wait_for_phase("Passed");
    for (api_version, kind) in [
        ("v1", "Secret"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("apiregistration.k8s.io/v1", "APIService"),
        ("storage.k8s.io/v1", "StorageClass"),
        ("networking.k8s.io/v1", "IngressClass"),
    ] {
        let target = format!("apiVersion: {api_version}, kind: {kind}, name: none, state: Absent");
        gate(&ns, &kind.to_lowercase(), None, &target).wait_for_phase("Passed");
    }

    let elsewhere = format!("list configmaps in namespace {}", other.name);
    assert_refused(&gate(&ns, "other", None, &config_map(&other, "a")), &[&elsewhere, "serviceAccountName"]);
    assert_refused(&gate(&ns, "cluster", None, A_NAMESPACE), &["list namespaces at cluster scope"]);
    assert_refused(&gate(&ns, "role", None, A_ROLE), &["list roles.rbac.authorization.k8s.io"]);
    let everywhere = "apiVersion: v1, kind: Secret, all: true, allNamespaces: true";
    assert_refused(&gate(&ns, "everywhere", None, everywhere), &["list secrets in all namespaces"]);
}

#[test]
fn a_custom_kind_becomes_visible_when_it_is_aggregated_to_view() {
    let ns = Namespace::new();
    let (api, name) = (ns.own_api(), &ns.name);
    Kind::new(&api, "Pool").install(&ns.cluster);
    let _operator = ns.operator().trusting(&[]).start();
    let gate = gate(&ns, "gate", None, &format!("apiVersion: {api}, kind: Pool, name: none, state: Absent"));
    assert_refused(&gate, &["aggregate a ClusterRole"]);

    ns.apply(&format!(
        "
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {{name: {name}, labels: {{rbac.authorization.k8s.io/aggregate-to-view: 'true'}}}}
        rules: [{{apiGroups: [{name}.example.com], resources: [pools], verbs: [list]}}]
        "
    ));
    gate.wait_for_phase("Passed");
}

#[test]
fn an_operator_that_requires_an_account_shows_nothing_without_one() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).args(&["--require-service-account"]).start();
    let crd = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: installgates.installgate.io";
    let target = config_map(&ns, "a");
    for (name, target) in [("home", &*target), ("crd", crd), ("secret", "apiVersion: v1, kind: Secret, all: true")] {
        assert_refused(&gate(&ns, name, None, target), &["requires an account", "spec.serviceAccountName"]);
    }

    create_account(&ns);
    grant(&ns, &ns, LIST_CONFIG_MAPS);
    assert_eq!(gate(&ns, "home", Some(ACCOUNT), &target).wait_for_phase("Passed")["run"], 1);
}

#[test]
fn an_account_bounds_even_a_trusted_gate_and_a_later_grant_lets_it_go_on() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    create_account(&ns);
    let _operator = ns.operator().start();
    let (granted, ungranted) = (config_map(&other, "a"), config_map(&other, "b"));
    let granted = gate(&ns, "a", Some(ACCOUNT), &granted);
    assert_refused(&granted, &["list configmaps", &other.name, "ServiceAccount gate", "RoleBinding"]);
    granted.wait_for_cause("Forbidden");

    grant(&other, &ns, "{apiGroups: [''], resources: [configmaps], verbs: [list], resourceNames: [a]}");
    granted.wait_for_phase("Passed");
    assert_refused(&gate(&ns, "b", Some(ACCOUNT), &ungranted), &[]);
    let set = format!("apiVersion: v1, kind: ConfigMap, all: true, namespace: {}", other.name);
    assert_refused(&gate(&ns, "set", Some(ACCOUNT), &set), &[]);
}

#[test]
fn an_account_must_exist_and_then_has_its_groups_rights() {
    let ns = Namespace::new();
    grant_to(&ns, &format!("{{kind: Group, name: 'system:serviceaccounts:{}'}}", ns.name), LIST_CONFIG_MAPS);
    let _operator = ns.operator().start();
    let gate = gate(&ns, "gate", Some(ACCOUNT), &config_map(&ns, "a"));
    assert_refused(&gate, &["ServiceAccount gate does not exist"]);

    create_account(&ns);
    gate.wait_for_phase("Passed");
}

#[test]
fn an_account_that_does_not_exist_passes_nothing_even_where_nothing_is_listed() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let target = format!("apiVersion: {}, kind: Gone, all: true, state: Absent, allowUnserved: true", ns.own_api());
    let gate = gate(&ns, "gate", Some(ACCOUNT), &target);
    gate.wait_for_cause("Forbidden");

    create_account(&ns);
    gate.wait_for_phase("Passed");
}

#[test]
fn forbidden_is_never_absent() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().trusting(&[]).start();
    let place = format!("apiVersion: v1, kind: ConfigMap, namespace: {}", other.name);
    let choices =
        ["name: none, state: Absent, allowUnserved: true", "selector: {matchLabels: {none: here}}, minCount: 0"];
    for (number, choice) in choices.iter().enumerate() {
        let spec = format!("{{budget: 2s, links: [{{name: only, waitFor: [{{{place}, {choice}}}]}}]}}");
        let status = ns.gate(&format!("gate-{number}"), &spec).wait_for_phase("Failed");
        assert_eq!(status["cause"]["reason"], "Forbidden");
    }
}

#[test]
fn a_grant_that_was_revoked_30_seconds_ago_shows_nothing_though_its_watch_is_open() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    create_account(&ns);
    let binding = grant(&ns, &ns, "{apiGroups: [example.com], resources: [widgets], verbs: [list]}");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate = gate(&ns, "gate", Some(ACCOUNT), "apiVersion: example.com/v1, kind: Widget, name: a");
    gate.wait_for_message("only", "still working");
    wait_until("the watch", || proxy.open_watches().iter().any(|watch| watch.resource == "widgets"));

    binding.delete();
    holds_for(30, "the gate waits", || gate.status()["phase"] == "Waiting");
    widget.set_ready(true);

    assert_refused(&gate, &["list widgets.example.com"]);
}

#[test]
fn nor_does_one_that_was_revoked_early_in_a_slow_read() {
    let ns = Namespace::new();
    let api = ns.own_api();
    // Absence is checked at one version after another.
    ["v2", "v3", "v4"].into_iter().fold(Kind::new(&api, "Pool"), Kind::also_serving).install(&ns.cluster);
    create_account(&ns);
    let binding = grant(&ns, &ns, LIST_CONFIG_MAPS);
    grant(&ns, &ns, "{apiGroups: ['*'], resources: [pools], verbs: [list]}");
    let proxy = Proxy::start(&ns.cluster);
    let _slow = proxy.inject(Fault::Delay(Duration::from_secs(7)), |request| request.is("list", "pools"));
    let _operator = ns.operator().through(&proxy).start();
    let targets = format!("{}}}, {{apiVersion: {api}, kind: Pool, name: a, state: Absent", config_map(&ns, "a"));
    let gate = gate(&ns, "gate", Some(ACCOUNT), &targets);

    wait_until("the ConfigMap to be read", || proxy.count(|request| request.is("list", "configmaps")) > 0);
    binding.delete();

    assert_refused(&gate, &["list configmaps"]);
}

#[test]
fn people_get_gates_through_the_built_in_roles_and_never_their_status() {
    let ns = Namespace::new();
    let person = |role: &str| -> Api {
        ns.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {role}}}}}"));
        bind(&ns, &format!("{{kind: ServiceAccount, name: {role}, namespace: {}}}", ns.name), "ClusterRole", role);
        ns.cluster.api_with_token(Some(&ns.cluster.token(&ns.name, role)))
    };
    let forged = json!({"status": {"observedGeneration": 1, "phase": "Passed"}});
    let manifest = |name: &str| -> Value {
        let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"});
        json!({
            "apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": name},
            "spec": {"links": [{"name": "only", "waitFor": [target]}]}, "status": forged["status"],
        })
    };
    for role in ["edit", "admin"] {
        let (api, gate) = (person(role), ns.gate_named(role));
        wait_until("the role to create a gate", || api.apply(&gate.path, &manifest(role)).is_ok());
        api.merge_patch(&gate.path, &forged).unwrap();
        assert_eq!(api.merge_patch(&format!("{}/status", gate.path), &forged).unwrap_err().code, 403);
        assert_eq!(gate.status(), json!({"observedGeneration": -1, "summary": "no operator has seen the gate yet"}));
    }
    let viewer = person("view");
    wait_until("view to read a gate", || viewer.get(&ns.gate_named("edit").path).is_ok());
    assert_eq!(viewer.apply(&ns.gate_named("view").path, &manifest("view")).unwrap_err().code, 403);
}

#[test]
fn the_operator_can_list_everything_and_change_none_of_it() {
    let ns = Namespace::new();
    let may = |action: &str| {
        let mut ask = ns.kubectl(&["auth", "can-i", "--as=system:serviceaccount:installgate-system:installgate"]);
        ask.args(action.split(' ')).run().stdout.trim() == "yes"
    };
    assert!(may("list secrets") && may("get pods --subresource=log"));
    for action in [
        "get nodes --subresource=proxy",
        "get pods --subresource=exec",
        "impersonate serviceaccounts",
        "patch installgates.installgate.io",
        "update leases.coordination.k8s.io",
    ] {
        assert!(!may(action), "{action}");
    }
}

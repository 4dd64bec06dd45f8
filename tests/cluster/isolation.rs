//! Nothing of what a gate may not see reaches it, even while a trusted gate looks at the same objects.

use crate::{
    access::{ACCOUNT, create_account, grant},
    support::{Gate, Namespace, Proxy, Value, assert_contains, items, json, link, text},
};

/// In every name and value that only the owner may learn, and in no gate's spec.
const PRIVATE: &str = "zebra";
const POD: &str = "{apiVersion: v1, kind: Pod, selector: {matchLabels: {app: vault}}, namespace: OWNER}";

/// A crashing pod, an Event about it, a ConfigMap and a Role.
fn furnish(ns: &Namespace) {
    ns.apply(&format!(
        "
        apiVersion: v1
        kind: Pod
        metadata: {{name: {PRIVATE}, labels: {{app: vault}}}}
        spec: {{containers: [{{name: main, image: {PRIVATE}}}]}}
        status:
          phase: Running
          containerStatuses:
          - name: main
            image: {PRIVATE}
            imageID: ''
            ready: false
            restartCount: 3
            state: {{waiting: {{reason: CrashLoopBackOff, message: {PRIVATE} crashed}}}}
            lastState: {{terminated: {{exitCode: 1, reason: Error}}}}
        ---
        apiVersion: v1
        kind: Event
        metadata: {{name: warning}}
        involvedObject: {{apiVersion: v1, kind: Pod, name: {PRIVATE}, namespace: {}}}
        type: Warning
        reason: BackOff
        message: {PRIVATE} event
        ---
        {{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{animal: {PRIVATE}}}}}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {{name: settings}}
        rules: [{{apiGroups: [''], resources: [{PRIVATE}], verbs: [get]}}]
        ",
        ns.name
    ));
}

fn gate(ns: &Namespace, name: &str, settings: &str, target: &str, owner: &Namespace) -> Gate {
    let spec = format!("{{{settings}, links: [{{name: only, waitFor: [{target}]}}]}}");
    ns.gate(name, &spec.replace("OWNER", &owner.name))
}

/// All that the gate's reader gets.
fn told(gate: &Gate) -> String {
    gate.wait_for_evidence();
    gate.wait_for_event("LinkFailed");
    format!("{} {:?}", gate.status(), gate.events())
}

fn outcomes(evidence: &Value) -> Vec<&str> {
    items(&evidence["reads"]).iter().map(|read| text(&read["outcome"])).collect()
}

#[test]
fn no_check_count_error_or_cause_tells_of_another_namespace_or_a_role() {
    let (tenant, owner) = (Namespace::new(), Namespace::new());
    furnish(&owner);
    create_account(&tenant);
    let _operator = tenant.operator().trusting(&[&owner.name]).start();
    let settings = "apiVersion: v1, kind: ConfigMap, namespace: OWNER";
    let targets = [
        POD.to_owned(),
        POD.replace("namespace: OWNER", "allNamespaces: true"),
        format!("{{{settings}, name: settings, cel: 'data[data.animal] == 1'}}"),
        format!("{{{settings}, name: settings, lua: 'return {{status = \"Degraded\", message = obj.data.animal}}'}}"),
        format!("{{{settings}, name: settings, capture: {{animal: data.animal}}}}"),
        format!("{{{settings}, all: true, where: \"has(data.animal) && data.animal.startsWith('z')\", maxCount: 1}}"),
        format!("{{{settings}, name: none, state: Absent}}"),
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, namespace: OWNER, name: settings, \
         capture: {what: 'self.rules[0].resources[0]'}}"
            .to_owned(),
    ];
    let mut gates = Vec::new();
    for (number, target) in targets.iter().enumerate() {
        let trusted = format!(
            "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, \
             metadata: {{name: g{number}, labels: {{test: {}}}}}, \
             spec: {{budget: 5s, links: [{{name: only, waitFor: [{target}]}}]}}}}",
            tenant.name
        );
        owner.apply(&trusted.replace("OWNER", &owner.name));
        gates.push(gate(&tenant, &format!("plain-{number}"), "budget: 5s", target, &owner));
        let with_account = format!("budget: 5s, serviceAccountName: {ACCOUNT}");
        gates.push(gate(&tenant, &format!("account-{number}"), &with_account, target, &owner));
    }

    for gate in gates {
        let (told, status) = (told(&gate), gate.status());
        assert!(!told.contains(PRIVATE), "{told}");
        assert_eq!((text(&status["phase"]), text(&status["cause"]["reason"])), ("Failed", "Forbidden"));
        assert_contains(text(&link(&status, "only")["message"]), &["forbidden to list"]);
        assert!(!told.contains("0 of 1") && !told.contains("does not exist"), "{told}");
    }
    // The same targets do tell a gate that may look.
    for number in [0, 2, 3, 4, 7] {
        owner.gate_named(&format!("g{number}")).wait_until("it tells", |it| it["status"].to_string().contains(PRIVATE));
    }
}

#[test]
fn diagnostics_take_pods_events_and_logs_only_as_far_as_each_is_granted() {
    let (tenant, owner) = (Namespace::new(), Namespace::new());
    furnish(&owner);
    create_account(&tenant);
    let proxy = Proxy::start(&tenant.cluster);
    let _operator = tenant.operator().trusting(&[]).through(&proxy).start();
    let log_reads = || proxy.count(|request| request.resource == "pods/log");
    let missing = "{apiVersion: v1, kind: ConfigMap, name: none}";
    let plain = gate(&tenant, "plain", "budget: 1s, diagnostics: {namespaces: [OWNER]}", missing, &owner);
    assert!(outcomes(&plain.wait_for_evidence()).contains(&"Forbidden"));
    assert!(!told(&plain).contains(PRIVATE));

    let with_account = format!("budget: 5s, serviceAccountName: {ACCOUNT}, diagnostics: {{logLines: 20}}");
    grant(&owner, &tenant, "{apiGroups: [''], resources: [pods], verbs: [list]}");
    let pods_only = told(&gate(&tenant, "pods", &with_account, POD, &owner));
    assert_contains(&pods_only, &["CrashLoopBackOff", "forbidden to list events", "forbidden to get pods/log"]);
    assert!(!pods_only.contains("zebra event"));
    assert_eq!(log_reads(), 0);

    grant(&owner, &tenant, "{apiGroups: [''], resources: [events, pods/log], verbs: [list, get]}");
    assert_contains(&told(&gate(&tenant, "all", &with_account, POD, &owner)), &["zebra event"]);
    assert!(log_reads() > 0);
}

#[test]
fn a_gate_allowed_one_name_learns_nothing_from_a_watch_that_carries_others() {
    let ns = Namespace::new();
    let (own, private) = (ns.widget("own"), ns.widget(PRIVATE));
    create_account(&ns);
    grant(&ns, &ns, "{apiGroups: [example.com], resources: [widgets], verbs: [list], resourceNames: [own]}");
    let _operator = ns.operator().start();
    let everything = gate(&ns, "trusted", "budget: 1h", "{apiVersion: example.com/v1, kind: Widget, all: true}", &ns);
    everything.wait_for_message("only", "0 of 2");
    let settings = format!("budget: 1h, serviceAccountName: {ACCOUNT}");
    let narrow = gate(&ns, "narrow", &settings, "{apiVersion: example.com/v1, kind: Widget, name: own}", &ns);
    narrow.wait_for_message("only", "still working");

    private.set_ready(true);
    everything.wait_for_message("only", "1 of 2");
    own.set_condition("Ready", "False", "Progressing", "nearly");
    narrow.wait_for_message("only", "nearly");
    narrow.patch(&json!({"spec": {"budget": "1s"}}));

    assert!(!told(&narrow).contains(PRIVATE));
}

//! The causes that need no running pod. A gate with a short budget is searched early, and fails with a fresh cause.

use crate::support::{
    BUSYBOX, Cluster, Gate, Kind, Namespace, Value, WIDGET_API, assert_contains, items, json, text, wait_for,
};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, name: web}";

/// The cause of the gate's failure, as `Reason message`.
#[track_caller]
pub fn verdict(gate: &Gate) -> String {
    gate.wait_for_evidence();
    let cause = &gate.status()["cause"];
    format!("{} {}", text(&cause["reason"]), text(&cause["message"])).trim().to_owned()
}

/// Waits until the workloads above `object` are reconciled. A search stops at one that is not.
fn wait_for_owners(ns: &Namespace, object: &Value) {
    for owner in items(&object["metadata"]["ownerReferences"]).iter().filter(|it| it["apiVersion"] == "apps/v1") {
        let owner = ns.object("apps/v1", text(&owner["kind"]), text(&owner["name"]));
        let is_reconciled = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        wait_for_owners(ns, &owner.wait_until("it is reconciled", is_reconciled));
    }
}

/// Plays the kubelet for the one pod with these labels, and gives its name.
pub fn crash(ns: &Namespace, selector: &str) -> String {
    let pod = wait_for("the pod to exist", || ns.list("v1", "Pod", selector).pop());
    wait_for_owners(ns, &pod);
    let name = text(&pod["metadata"]["name"]);
    ns.object("v1", "Pod", name).patch_status(&json!({"phase": "Running", "containerStatuses": [{
        "name": "main", "image": BUSYBOX, "imageID": "", "ready": false, "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 2}},
    }]}));
    name.to_owned()
}

/// A pod that has no node yet, and will need the Secret `tls`.
fn pod_with_a_secret(ns: &Namespace) -> &'static str {
    ns.apply(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: app}},
          spec: {{containers: [{{name: main, image: '{BUSYBOX}', envFrom: [{{secretRef: {{name: tls}}}}]}}]}}}}"
    ));
    "{apiVersion: v1, kind: Pod, name: app}"
}

#[test]
fn what_is_missing_unserved_or_forbidden_says_so() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().trusting(&[]).start();
    let missing = ns.gate_on("missing", "1s", WEB);
    let unserved = ns.gate_on("unserved", "1s", &format!("{{apiVersion: {}, kind: Thing, name: a}}", ns.own_api()));
    let elsewhere = format!("{{apiVersion: v1, kind: Secret, name: a, namespace: {}}}", other.name);
    let forbidden = ns.gate_on("forbidden", "1s", &elsewhere);

    assert_eq!(verdict(&missing), "NotFound Deployment/web: does not exist");
    assert_contains(&verdict(&unserved), &["KindNotServed Thing/a: "]);
    assert_contains(&verdict(&forbidden), &["Forbidden Secret/a: ", "forbidden to list secrets"]);
}

#[test]
fn a_crash_is_blamed_only_on_its_own_workload_and_its_current_pods() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let web = ns.deployment("web");
    let old = crash(&ns, "app=web");
    assert_eq!(
        verdict(&ns.gate_on("before", "1s", WEB)),
        format!("ContainerCrashing Pod/{old}: container main keeps exiting with code 2")
    );

    web.patch(&json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}));
    let neighbour = ns.deployment("neighbour");
    crash(&ns, "app=neighbour");
    neighbour.patch(&json!({"spec": {"paused": true}}));
    let new = wait_for("the new pod", || ns.list("v1", "Pod", "version=2").pop());
    wait_for_owners(&ns, &new);
    let gate = ns.gate_on("after", "1s", WEB);
    assert_eq!(verdict(&gate), "");
    assert_eq!(gate.status()["diagnostics"]["pods"][0]["name"], new["metadata"]["name"]);
}

#[test]
fn a_cause_that_has_cleared_is_withdrawn_while_the_link_waits() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    Kind::new("external-secrets.io/v1beta1", "ExternalSecret").install(&ns.cluster);
    ns.apply("{apiVersion: external-secrets.io/v1beta1, kind: ExternalSecret, metadata: {name: tls}, spec: {}}")
        .set_condition("Ready", "False", "SecretSyncedError", "could not get \u{1b}[31msecret\ndata");
    let gate = ns.gate_on("gate", "15m", pod_with_a_secret(&ns));
    assert_eq!(
        gate.cause("MissingSecret"),
        "Pod/app: Secret tls does not exist; ExternalSecret tls should produce it: \
         Ready is False (SecretSyncedError): could not get \\x1b[31msecret data"
    );

    ns.apply("{apiVersion: v1, kind: Secret, metadata: {name: tls}}");
    assert_eq!(gate.wait_for_status("no cause", |status| status["cause"].is_null())["phase"], "Waiting");
}

#[test]
fn a_secret_that_may_not_be_read_is_not_taken_for_missing() {
    let ns = Namespace::new();
    ns.pending_certificate("private-name", "tls");
    ns.lister("pods", "pods");
    let _operator = ns.operator().start();
    let target = pod_with_a_secret(&ns);
    let spec = format!("{{budget: 2s, serviceAccountName: pods, links: [{{name: it, waitFor: [{target}]}}]}}");
    let (trusted, bounded) = (ns.gate_on("trusted", "2s", target), ns.gate("bounded", &spec));
    assert_contains(&verdict(&trusted), &["MissingSecret", "Certificate private-name"]);
    assert_eq!(verdict(&bounded), "");

    // What the kubelet writes in the pod is the gate's to see.
    let waiting = json!({"reason": "CreateContainerConfigError", "message": "secret \"tls\" not found"});
    let status = json!({"name": "main", "image": BUSYBOX, "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": waiting}});
    ns.object("v1", "Pod", "app").patch_status(&json!({"containerStatuses": [status]}));
    let later = ns.gate("later", &spec);
    assert_eq!(verdict(&later), "MissingSecret Pod/app: Secret tls does not exist");
    assert!(!later.status().to_string().contains("private-name"));
}

#[test]
fn refused_pods_are_found_under_every_kind_of_workload() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let pod = format!("serviceAccountName: absent, containers: [{{name: main, image: '{BUSYBOX}'}}]");
    let workloads = [
        ("apps/v1", "StatefulSet", "selector: {matchLabels: {app: a}}", "Always"),
        ("batch/v1", "Job", "backoffLimit: 0", "Never"),
    ];
    for (api_version, kind, more, restart) in workloads {
        let template = format!("{{metadata: {{labels: {{app: a}}}}, spec: {{restartPolicy: {restart}, {pod}}}}}");
        ns.apply(&format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}, spec: {{{more}, template: {template}}}}}"
        ));
        let gate =
            ns.gate_on(&kind.to_lowercase(), "4s", &format!("{{apiVersion: {api_version}, kind: {kind}, name: a}}"));
        assert_contains(
            &gate.cause("PodsRefused"),
            &[&format!("{kind}/a: its pods are refused: error looking up service account")],
        );
    }
}

#[test]
fn a_pod_on_a_node_that_is_down_names_the_node() {
    // A node would attract the other tests' DaemonSets, and taints alone do not keep them away.
    let ns = Cluster::private().namespace();
    let _operator = ns.operator().start();
    ns.apply(
        "{apiVersion: v1, kind: Node, metadata: {name: down}, status: {conditions: [{type: Ready, status: Unknown}]}}",
    );
    ns.apply(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: app}}, spec: {{nodeName: down, containers: [{{name: main, image: '{BUSYBOX}'}}]}}}}"
    ));
    let gate = ns.gate_on("gate", "1s", "{apiVersion: v1, kind: Pod, name: app}");
    assert_contains(&verdict(&gate), &["NodeNotReady Pod/app: its node down is not ready: Ready is Unknown"]);
}

#[test]
fn a_deletion_that_is_stuck_names_its_finalizers() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let widget = ns.widget("old");
    widget.patch(&json!({"metadata": {"finalizers": ["example.com/cleanup"]}}));
    let absent = format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: old, state: Absent}}");
    assert_eq!(verdict(&ns.gate_on("not-deleted", "1s", &absent)), "");
    widget.delete();
    assert_eq!(
        verdict(&ns.gate_on("deleted", "1s", &absent)),
        "FinalizerPending Widget/old: its deletion waits for finalizer example.com/cleanup"
    );
}

#[test]
fn an_object_that_its_controller_has_not_seen_or_that_is_paused_says_so() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let target = |name| format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: {name}}}");
    ns.widget("edited").patch(&json!({"spec": {"size": 2}}));
    ns.widget("paused").patch(&json!({"spec": {"paused": true}}));
    ns.widget("busy");
    ns.apply(&format!("{{apiVersion: {WIDGET_API}, kind: Widget, metadata: {{name: unseen}}}}"));
    let [edited, paused, busy, unseen] =
        ["edited", "paused", "busy", "unseen"].map(|name| ns.gate_on(name, "1s", &target(name)));

    assert_contains(&verdict(&edited), &["NotReconciled Widget/edited: no controller has acted on generation 2 yet"]);
    assert_contains(&verdict(&unseen), &["NotReconciled Widget/unseen: no controller has acted on it yet"]);
    assert_contains(&verdict(&paused), &["Suspended Widget/paused: is paused (spec.paused is true)"]);
    assert_eq!(verdict(&busy), "");
}

#[test]
fn an_earlier_link_that_no_longer_holds_is_blamed_while_it_does_not() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (database, _) = (ns.widget("database"), ns.widget("app"));
    database.set_ready(true);
    let link = |name| format!("{{name: {name}, waitFor: [{{apiVersion: {WIDGET_API}, kind: Widget, name: {name}}}]}}");
    let gate = ns.gate("gate", &format!("{{budget: 15m, links: [{}, {}]}}", link("database"), link("app")));
    gate.wait_for_link("app", "Waiting");

    database.set_ready(false);
    assert_contains(
        &gate.cause("EarlierLinkRegressed"),
        &["Widget/database: link database passed, but no longer holds"],
    );
    database.set_ready(true);
    gate.wait_for_status("no cause", |status| status["cause"].is_null());
}

#[test]
fn a_definition_whose_names_are_taken_is_why_its_kind_is_not_served() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let api_version = ns.own_api();
    let mut definition = Kind::new(&api_version, "Thing").install(&ns.cluster).get();
    definition["metadata"] = json!({"name": format!("gadgets.{}", text(&definition["spec"]["group"]))});
    definition["spec"]["names"] = json!({"kind": "Gadget", "plural": "gadgets", "singular": "thing"});
    definition.as_object_mut().unwrap().remove("status");
    let refused = |crd: &Value| items(&crd["status"]["conditions"]).iter().any(|it| it["status"] == "False");
    ns.try_apply(definition).unwrap().wait_until("it is refused", refused);

    let gate = ns.gate_on("gate", "1s", &format!("{{apiVersion: {api_version}, kind: Gadget, name: a}}"));
    assert_contains(
        &verdict(&gate),
        &["KindNotServed CustomResourceDefinition/gadgets.", "\"thing\" is already in use"],
    );
}

#[test]
fn an_aggregated_api_that_is_down_is_followed_to_its_pod() {
    // A dead API breaks discovery for kubectl and Helm, which other tests use.
    let ns = Cluster::private().namespace();
    let _operator = ns.operator().start();
    ns.apply(
        "{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 443}]}}",
    );
    let service = ns.apply(&format!(
        "{{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {{name: v1.down.example.com}},
          spec: {{group: down.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
                  insecureSkipTLSVerify: true, service: {{namespace: {}, name: api}}}}}}",
        ns.name
    ));
    service.wait_until("it is down", |service| service["status"]["conditions"][0]["status"] == "False");
    let gate = ns.gate_on("kind", "15m", "{apiVersion: down.example.com/v1, kind: Thing, name: a}");
    assert_contains(
        &gate.cause("KindNotServed"),
        &["APIService/v1.down.example.com: is not served: Available is False"],
    );

    ns.deployment("api");
    let pod = crash(&ns, "app=api");
    let gate = ns.gate_on(
        "service",
        "1s",
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.down.example.com}",
    );
    assert_contains(&verdict(&gate), &[&format!("ContainerCrashing Pod/{pod}")]);
}

#[test]
fn with_ignore_generation_a_stale_status_is_not_the_cause() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.set_condition("Ready", "False", "Broken", "key generation failed");
    widget.patch(&json!({"spec": {"size": 2}}));
    let _operator = ns.operator().start();
    let gate_on = |name, ignores: bool| {
        ns.gate_on(
            name,
            "1s",
            &format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: a, ignoreGeneration: {ignores}}}"),
        )
    };
    let (ignoring, heeding) = (gate_on("ignoring", true), gate_on("heeding", false));

    assert!(!verdict(&ignoring).contains("NotReconciled"));
    assert_contains(text(&ignoring.status()["summary"]), &["key generation failed"]);
    assert_contains(&verdict(&heeding), &["NotReconciled "]);
}

#[test]
fn the_old_versions_pods_are_not_blamed_while_require_is_false() {
    let ns = Namespace::new();
    ns.deployment("web").wait_until("it is observed", |it| it["status"]["observedGeneration"] == 1);
    crash(&ns, "app=web");
    let _operator = ns.operator().start();
    let pinned = "require: \"spec.template.spec.containers[0].image == 'web:2'\"";
    let gate = ns.gate_on("gate", "1s", &format!("{{apiVersion: apps/v1, kind: Deployment, name: web, {pinned}}}"));

    assert_contains(
        &verdict(&gate),
        &["VersionNotArrived Deployment/web: the version has not arrived: require is false"],
    );
}

#[test]
fn a_paused_update_strategy_is_a_suspension() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.patch(&json!({"spec": {"updateStrategy": {"paused": true}}}));
    widget.set_ready(false);
    let _operator = ns.operator().start();

    let gate = ns.gate_on_widget("gate", "a", "budget: 1s");

    assert_contains(&verdict(&gate), &["Suspended Widget/a: is paused (spec.updateStrategy.paused is true)"]);
}

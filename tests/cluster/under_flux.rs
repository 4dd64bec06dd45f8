//! A gate and the Kustomization that applied it, which the tests play as kustomize-controller writes it.

use crate::support::{
    Cluster, Gate, KUSTOMIZATION, Namespace, Object, Proxy, Request, Run, Value, assert_contains, condition, holds_for,
    json, text, wait_until,
};

const SOURCE: &str = "source.toolkit.fluxcd.io/v1";

fn revision(digit: u8) -> String {
    format!("main@sha1:{}", digit.to_string().repeat(40))
}

struct Kustomization(Object);

impl Kustomization {
    /// At revision 1, having applied the objects with these inventory IDs.
    fn new(ns: &Namespace, name: &str, source: &str, inventory: &[String]) -> Self {
        ns.cluster.install_flux_crds();
        let kustomization = Self(ns.apply(&format!(
            "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: {name}}},
              spec: {{interval: 1h, prune: true, sourceRef: {{kind: GitRepository, name: {source}}}}}}}"
        )));
        let entries: Value = inventory.iter().map(|id| json!({"id": id, "v": "v1"})).collect();
        kustomization.0.patch_status(&json!({"inventory": {"entries": entries}}));
        kustomization.succeeds(1);
        kustomization
    }

    /// Each condition is `Type=Status Reason message`.
    fn write(&self, mut status: Value, conditions: &[String]) {
        let generation = self.0.get()["metadata"]["generation"].take();
        let condition = |line: &String| {
            let [kind, status, reason, message] = line.splitn(4, ['=', ' ']).collect::<Vec<_>>().try_into().unwrap();
            json!({"type": kind, "status": status, "reason": reason, "message": message,
                "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        status["conditions"] = conditions.iter().map(condition).collect();
        if status["lastAppliedRevision"].is_string() {
            status["observedGeneration"] = generation;
        }
        self.0.patch_status(&status);
    }

    fn builds(&self, digit: u8) {
        let building = format!("Reconciling=True Progressing Building manifests for revision {} with", revision(digit));
        self.write(
            json!({"lastAttemptedRevision": revision(digit)}),
            &[building, "Ready=Unknown Progressing -".into()],
        );
    }

    fn checks_health(&self, digit: u8) {
        let checking = format!("Progressing Running health checks for revision {} with", revision(digit));
        let conditions = [format!("Reconciling=True {checking}"), format!("Healthy=Unknown {checking}")];
        self.write(json!({}), &[&conditions[..], &["Ready=Unknown Progressing -".into()]].concat());
    }

    fn succeeds(&self, digit: u8) {
        let status = json!({"lastAttemptedRevision": revision(digit), "lastAppliedRevision": revision(digit)});
        self.write(status, &["Ready=True ReconciliationSucceeded -".into(), "Healthy=True Succeeded -".into()]);
    }
}

fn labelled_gate(ns: &Namespace, flux: &Namespace) -> Value {
    let labels =
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": flux.name});
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "cel": "!has(self.data)"});
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "shop", "labels": labels},
        "spec": {"links": [{"name": "settings", "waitFor": [target]}]}})
}

/// The gate may not see the Kustomization's namespace.
fn applied_gate(ns: &Namespace) -> (Gate, Kustomization) {
    let flux = Namespace::new();
    let apps = Kustomization::new(&flux, "apps", "git", &[format!("{}_shop_installgate.io_InstallGate", ns.name)]);
    ns.try_apply(labelled_gate(ns, &flux)).unwrap();
    let gate = ns.gate_named("shop");
    assert_eq!(gate.wait_for_run(1, "Passed")["sourceRevision"], revision(1));
    (gate, apps)
}

#[track_caller]
fn is_withheld(gate: &Gate, digit: u8) {
    let status = gate.wait_for_run(1, "Waiting");
    let ready = condition(&status, "Ready");
    assert_eq!(ready["status"], "Unknown");
    assert_contains(text(&ready["message"]), &["Flux", &revision(digit)]);
}

#[test]
fn a_commit_withholds_the_result_until_flux_has_applied_it() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let (gate, apps) = applied_gate(&ns);
    let events = gate.wait_for_events(&["RunStarted", "LinkPassed", "GatePassed"]).len();

    apps.builds(2);
    is_withheld(&gate, 2);
    gate.stays("Waiting", 3);
    apps.checks_health(2);
    assert_eq!(gate.wait_for_run(1, "Passed")["sourceRevision"], revision(2));
    holds_for(1, "there is no new Event", || gate.events().len() == events);
    apps.succeeds(2);

    apps.builds(3);
    is_withheld(&gate, 3);
    ns.object("v1", "ConfigMap", "settings").patch(&json!({"data": {"broken": "yes"}}));
    apps.checks_health(3);
    let status = gate.wait_for_run(2, "Waiting");
    assert_eq!(
        (text(&status["sourceRevision"]), text(&status["trigger"])),
        (&*revision(3), "ConfigMap/settings has new data")
    );
    assert_eq!(status["history"][0]["sourceRevision"], revision(2));
}

#[test]
fn a_new_spec_withholds_it_too_and_a_failed_build_gives_it_back() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let (gate, apps) = applied_gate(&ns);

    apps.0.patch(&json!({"spec": {"postBuild": {"substitute": {"image": "new"}}}}));
    is_withheld(&gate, 1);
    apps.write(json!({}), &["Ready=False BuildFailed no such file".into()]);
    gate.wait_for_run(1, "Passed");

    apps.builds(2);
    is_withheld(&gate, 2);
    apps.write(json!({}), &["Ready=False BuildFailed no such file".into()]);
    assert_eq!(gate.wait_for_run(1, "Passed")["sourceRevision"], revision(1));
}

#[test]
fn a_gate_on_a_gate_that_waits_for_flux_gives_no_result_either() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let (inner, apps) = applied_gate(&ns);
    let outer = ns.gate_on("outer", "1h", "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: shop}");
    outer.wait_for_run(1, "Passed");

    apps.builds(2);
    is_withheld(&inner, 2);
    outer.patch(&json!({"spec": {"sourceRevision": revision(2)}}));
    outer.wait_until("it says why it waits", |it| it["status"].to_string().contains("InstallGate/shop is comparing"));
    apps.checks_health(2);
    outer.wait_for_run(1, "Passed");

    inner.patch(&json!({"metadata": {"finalizers": ["example.com/kept"]}}));
    inner.delete();
    outer.patch(&json!({"spec": {"sourceRevision": revision(3)}}));
    outer.wait_for_run(1, "Passed");
}

#[test]
fn a_routine_reconcile_is_not_written() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let (_gate, apps) = applied_gate(&ns);
    let writes = proxy.count(Request::is_status_write);

    apps.builds(1);
    apps.checks_health(1);
    apps.succeeds(1);
    holds_for(3, "nothing is written", || proxy.count(Request::is_status_write) == writes);
}

#[test]
fn labels_alone_show_nothing_of_a_kustomization() {
    let (ns, flux) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().trusting(&[]).start();
    let apps = Kustomization::new(&flux, "apps", "git", &["elsewhere_shop_installgate.io_InstallGate".into()]);
    ns.try_apply(labelled_gate(&ns, &flux)).unwrap();
    let gate = ns.gate_named("shop");
    gate.wait_for_run(1, "Passed");

    apps.builds(2);
    gate.stays("Passed", 2);
    assert!(!gate.status().to_string().contains("sha1"));
}

#[test]
fn the_policy_changes_the_gate_with_each_revision() {
    let cluster = Cluster::private();
    if cluster.api().get("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies").is_err() {
        return println!("This version of Kubernetes has no MutatingAdmissionPolicy.");
    }
    let (ns, other) = (cluster.namespace(), cluster.namespace());
    let flux = Namespace::named(&cluster, "flux-system");
    let [central, beside] = [&flux, &ns].map(|ns| Kustomization::new(ns, "apps", "git", &[]));
    Kustomization::new(&flux, "unrelated", "git", &[]).builds(9);
    ns.kubectl(&["apply", "-k", "deploy/flux"]).run().succeeds();
    // The API server takes a moment to know the policy, and each revision.
    let apply = |flux: &Namespace| ns.try_apply(labelled_gate(&ns, flux)).map(|gate| gate.get()).unwrap_or_default();

    for (flux, apps, digit) in [(&flux, &central, 2), (&flux, &central, 3), (&ns, &beside, 4)] {
        apps.builds(digit);
        wait_until("the revision to be set", || apply(flux)["spec"]["sourceRevision"] == revision(digit));
        assert_eq!(apply(flux)["metadata"]["generation"], apply(flux)["metadata"]["generation"]);
    }
    // Labels alone must not tell it to someone who may write gates and nothing else.
    ns.kubectl(&["create", "rolebinding", "edit", "--clusterrole=installgate-edit", "--user=tenant"]).run().succeeds();
    ns.gate_named("shop").delete();
    let as_tenant = || {
        let mut create = ns.kubectl(&["create", "--as=tenant", "--dry-run=server", "-o=json", "-f=-"]);
        create.run_with_input(labelled_gate(&ns, &flux).to_string()).json()["spec"]["sourceRevision"].take()
    };
    assert!(as_tenant().is_null());
    let entry = json!({"id": format!("{}_shop_installgate.io_InstallGate", ns.name), "v": "v1alpha1"});
    central.0.patch_status(&json!({"inventory": {"entries": [entry]}}));
    wait_until("the inventory to count", || as_tenant() == revision(3));

    let without_kustomization = other.try_apply(labelled_gate(&other, &other)).unwrap();
    assert!(without_kustomization.get()["spec"]["sourceRevision"].is_null());
}

fn source(ns: &Namespace, name: &str, digit: u8) {
    let source = ns.apply(&format!(
        "{{apiVersion: {SOURCE}, kind: GitRepository, metadata: {{name: {name}}}, spec: {{interval: 1m, url: 'https://git.example.com'}}}}"
    ));
    let digest = format!("sha256:{}", "a".repeat(64));
    source.patch_status(&json!({"artifact": {"revision": revision(digit), "digest": digest, "path": "a", "url": "a",
        "lastUpdateTime": "2026-01-01T00:00:00Z"}}));
}

#[test]
fn a_kustomization_waits_while_its_source_has_a_newer_revision() {
    let ns = Namespace::new();
    let apps = Kustomization::new(&ns, "apps", "git", &[]);
    source(&ns, "git", 2);

    let mut run = ns.installgate(&["run", "ks/apps"]).start();
    run.wait_for_output(&format!("GitRepository/git: has revision {}", revision(2)));
    apps.succeeds(2);
    run.wait().succeeds();
}

#[test]
fn a_commit_does_not_get_the_last_pass_of_a_kustomization_that_has_not_taken_it_up() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let apps = Kustomization::new(&ns, "apps", "git", &[]);
    source(&ns, "git", 1);
    let gate = ns.gate_on("shop", "1h", &format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: apps}}"));
    gate.wait_for_run(1, "Passed");

    source(&ns, "git", 2);
    assert_contains(&ns.installgate(&["wait", "shop", "--timeout=0"]).run().fails(), &["Kustomization/apps is behind"]);
    gate.patch(&json!({"spec": {"sourceRevision": revision(2)}}));
    assert_contains(text(&gate.wait_for_run(2, "Waiting")["trigger"]), &["GitRepository/git: has revision"]);
    apps.succeeds(2);
    gate.wait_for_run(2, "Passed");
}

#[test]
fn at_revision_is_inherited_on_the_same_source_and_says_when_it_was_skipped() {
    let ns = Namespace::new();
    let id = |name| format!("{}_{name}_kustomize.toolkit.fluxcd.io_Kustomization", ns.name);
    let root = Kustomization::new(&ns, "root", "git", &[id("nested"), id("foreign")]);
    let nested = Kustomization::new(&ns, "nested", "git", &[]);
    Kustomization::new(&ns, "foreign", "other", &[]);
    let mut run = ns.installgate(&["run", "ks/root", "--contents", "--revision", "3333333"]).start();

    run.wait_for_output(&format!("is at revision {}, not 3333333", revision(1)));
    root.succeeds(2);
    run.wait_for_output("may have been skipped");
    root.succeeds(3);
    run.wait_for_output("Kustomization/nested");
    nested.succeeds(3);
    run.wait().succeeds();

    assert_contains(
        &ns.installgate(&["run", "deploy/web", "--revision", "3333333"]).run().exits_with(2).stderr,
        &["Flux"],
    );
}

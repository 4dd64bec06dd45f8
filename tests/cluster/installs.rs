//! `objects` and `contents` under the operator.

use crate::support::{
    HELM_RELEASE, KUSTOMIZATION, Kind, Namespace, Object, Proxy, Run, Value, WIDGET_API, assert_contains, json, link,
    seconds_between, text, yaml,
};
use crate::warnings::warnings_of;

const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
                    spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";

fn objects(entries: &[(&str, &str, &str)]) -> String {
    let entry = |(api_version, kind, name): &(_, _, _)| json!({"apiVersion": api_version, "kind": kind, "name": name});
    json!({"objects": entries.iter().map(entry).collect::<Value>()}).to_string()
}

/// Gives a Flux object an inventory, as entries of `name_group_kind` in this namespace, and makes it ready.
fn has_applied(ns: &Namespace, applier: &Object, ids: &[&str]) {
    let entry = |id: &&str| json!({"id": format!("{}_{id}", ns.name), "v": if id.ends_with("HelmRelease") { "v2" } else { "v1" }});
    applier.patch_status(&json!({"inventory": {"entries": ids.iter().map(entry).collect::<Value>()}}));
    applier.set_ready(true);
}

fn kustomization(ns: &Namespace, name: &str) -> Object {
    ns.cluster.install_flux_crds();
    let spec = "{interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: a}}";
    ns.apply(&format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: {name}}}, spec: {spec}}}"))
}

fn contents(more: &str) -> String {
    format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: apps, contents: true, {more}}}")
}

#[test]
fn requests_go_by_kind_and_a_member_that_is_missing_waits() {
    let ns = Namespace::new();
    let names: Vec<_> = (0..40).map(|number| format!("w{number}")).collect();
    names[1..].iter().for_each(|name| ns.widget(name).set_ready(true));
    ns.widget("stranger");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let entries: Vec<_> = names.iter().map(|name| (WIDGET_API, "Widget", name.as_str())).collect();
    let gate = ns.gate_on("gate", "5m", &objects(&entries));
    gate.wait_for_message("it", "40 objects: 39 of 40 ready; Widget/w0: does not exist");
    assert_contains(&gate.cause("NotFound"), &["Widget/w0"]);

    ns.object(WIDGET_API, "Widget", "w1").delete();
    ns.widget("w0").set_ready(true);
    gate.wait_for_message("it", "39 of 40 ready; Widget/w1: does not exist");
    ns.widget("w1").set_ready(true);
    gate.wait_for_phase("Passed");
    assert!(proxy.count(|request| request.is("list", "widgets")) <= 4);
}

#[test]
fn contents_go_through_nested_appliers_and_follow_a_new_inventory() {
    let ns = Namespace::new();
    let (apps, nested, release) =
        (kustomization(&ns, "apps"), kustomization(&ns, "nested"), ns.installing_release("old", ""));
    let (db, cache) = (ns.widget("db"), ns.widget("cache"));
    release.set_ready(true);
    apps.set_ready(true);
    let _operator = ns.operator().start();
    let gate = ns.gate_on("gate", "5m", &contents("except: [Ingress]"));
    gate.wait_for_message("it", "has no status.inventory");

    let flux = "kustomize.toolkit.fluxcd.io_Kustomization";
    has_applied(
        &ns,
        &nested,
        &["db_example.com_Widget", &format!("apps_{flux}"), "old_helm.toolkit.fluxcd.io_HelmRelease"],
    );
    has_applied(
        &ns,
        &apps,
        &[&format!("nested_{flux}"), "gate_installgate.io_InstallGate", "web_networking.k8s.io_Ingress"],
    );
    gate.wait_for_message("it", "Kustomization/apps: 2 of 3 ready; Widget/db: Ready is False");
    has_applied(
        &ns,
        &nested,
        &["db_example.com_Widget", "cache_example.com_Widget", "old_helm.toolkit.fluxcd.io_HelmRelease"],
    );
    db.set_ready(true);
    gate.wait_for_message("it", "3 of 4 ready; Widget/cache");
    cache.set_ready(true);
    let status = gate.wait_for_phase("Passed");
    assert_eq!(link(&status, "it")["message"], "Kustomization/apps: 4 of 4 ready, 1 not checked: HelmRelease/old");
    ns.gate_on("root", "5m", &format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: old, contents: true}}"))
        .wait_for_message("it", "from Flux 2.8");
}

#[test]
fn a_job_that_failed_and_was_deleted_never_passes_even_after_a_restart() {
    let ns = Namespace::new();
    let (apps, job) = (kustomization(&ns, "apps"), ns.apply(JOB));
    has_applied(&ns, &apps, &["migrate_batch_Job"]);
    let mut operator = ns.operator().start();
    let gate = ns.gate_on("gate", "5m", &contents(""));
    gate.wait_for_message("it", "Job/migrate: 0 of 1 completions");
    let pod = crate::support::wait_for("the Job's pod", || ns.list("v1", "Pod", "").pop());
    ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&json!({"phase": "Failed"}));
    gate.wait_for_status("the failure to be stored", |status| status["memberJobs"][0]["failure"].is_string());
    operator.kill();
    ns.kubectl(&["delete", "job", &job.name]).run().succeeds();
    operator.restart();
    gate.wait_for_message("it", "Job/migrate: was deleted after it failed");

    ns.gate_on("late", "5m", &contents("")).wait_for_message("it", "Job/migrate: was deleted after it failed");
    ns.gate_on("listed", "5m", &objects(&[("batch/v1", "Job", "migrate")])).wait_for_message("it", "does not exist");
}

#[test]
fn a_forbidden_member_passes_unchecked_only_if_its_kind_has_no_status() {
    let ns = Namespace::new();
    ns.widget("db").set_ready(true);
    ns.lister("narrow", "widgets");
    let _operator = ns.operator().start();
    let gate = |name, account: &str, other| {
        let target = objects(&[other, ("rbac.authorization.k8s.io/v1", "ClusterRole", "view")]);
        ns.gate(
            name,
            &format!("{{serviceAccountName: {account}, links: [{{name: it, stableFor: 12s, waitFor: [{target}]}}]}}"),
        )
    };
    let passing = gate("passing", "narrow", (WIDGET_API, "Widget", "db"));
    gate("waiting", "narrow", ("apps/v1", "Deployment", "web"))
        .wait_for_message("it", "1 of 2 ready; Deployment/web: forbidden");
    gate("nobody", "absent", ("v1", "ConfigMap", "a")).wait_for_message("it", "0 of 2 ready");
    assert_contains(
        text(&link(&passing.wait_for_phase("Passed"), "it")["message"]),
        &["1 not checked: ClusterRole/view"],
    );
}

#[test]
fn a_resource_that_is_only_configuration_waits_for_the_workloads_that_it_owns() {
    let ns = Namespace::new();
    let (api, crd) = (ns.own_api(), Kind::new(&ns.own_api(), "Setting").install(&ns.cluster));
    let schema = "{type: object, properties: {status: {type: object, properties: {lastSync: {type: string}}}}}";
    let setting = ns.apply(&format!("{{apiVersion: {api}, kind: Setting, metadata: {{name: a}}}}"));
    let owner = json!({"apiVersion": api, "kind": "Setting", "name": "a", "uid": setting.get()["metadata"]["uid"]});
    ns.deployment("web").patch(&json!({"metadata": {"ownerReferences": [owner]}}));
    ns.deployment("stranger");
    let _operator = ns.operator().start();
    ns.gate_on("open", "5m", &objects(&[(&api, "Setting", "a")])).wait_for_message("it", "add Setting/a to except");

    let mut versions = crd.get()["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"] = yaml(schema);
    crd.patch(&json!({"spec": {"versions": versions}}));
    setting.patch_status(&json!({"lastSync": "today"}));
    let target = format!(
        "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: a}}, spec: {{links: [{{name: it, waitFor: [{}]}}]}}}}",
        objects(&[(&api, "Setting", "a")])
    );
    let mut run = ns.installgate(&["run", "-f", "-"]).start_with_input(format!("---\n{target}").as_bytes());
    crate::support::wait_until("it waits for the Deployment", || run.stdout().contains("1 of 2 ready; Deployment/web"));
    ns.make_pods_ready("app=web", 1);
    assert_contains(&run.wait().succeeds(), &["passed"]);
}

#[test]
fn an_unused_claim_holds_only_if_its_class_waits_for_a_consumer() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let [delayed, immediate] = ["WaitForFirstConsumer", "Immediate"].map(|mode| {
        let name = format!("{}-{}", ns.name, mode.to_lowercase());
        ns.apply(&format!("{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {name}}}, provisioner: a.test/b, volumeBindingMode: {mode}}}"));
        let spec = format!("{{storageClassName: {name}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}");
        ns.apply(&format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {spec}}}"));
        ns.gate_on(&name, "5m", &objects(&[("v1", "PersistentVolumeClaim", &name)]))
    });
    delayed.wait_for_phase("Passed");
    immediate.wait_for_message("it", "-immediate: phase is Pending, not Bound");
}

#[test]
fn the_briefest_break_of_a_member_starts_the_stability_window_again() {
    let ns = Namespace::new();
    let widgets = ["a", "b"].map(|name| ns.widget(name));
    for widget in &widgets {
        widget.set_ready(true);
    }
    let _operator = ns.operator().start();
    let target = objects(&[(WIDGET_API, "Widget", "a"), (WIDGET_API, "Widget", "b")]);
    let gate = ns.gate("gate", &format!("links: [{{name: it, stableFor: 20s, waitFor: [{target}]}}]"));
    gate.wait_until_link_has_spent("it", 4);
    let broken = json!(jiff::Timestamp::now().to_string());
    widgets[1].set_ready(false);
    widgets[1].set_ready(true);
    assert!(seconds_between(&broken, &link(&gate.wait_for_phase("Passed"), "it")["finishedAt"]) >= 20.0);
}

#[test]
fn the_api_server_refuses_a_target_of_two_sorts() {
    let ns = Namespace::new();
    for (target, advice) in [
        ("{helmRelease: {name: a}, kind: Pod}", "with at most namespace and except"),
        ("{helmRelease: {name: a}, objects: [{apiVersion: v1, kind: Pod, name: a}]}", "a target of their own"),
        ("{objects: [{apiVersion: v1, kind: Pod}]}", "name: Required"),
        ("{objects: []}", "at least 1"),
        ("{helmRelease: {name: a, revision: 0}}", "revision"),
        ("{apiVersion: v1, kind: Pod, all: true, except: [Pod]}", "except is for"),
        ("{apiVersion: v1, kind: Pod, all: true, contents: true}", "contents is for one object"),
    ] {
        let refusal =
            ns.try_gate("a", &yaml(&format!("links: [{{name: it, waitFor: [{target}]}}]"))).err().expect(target);
        assert_contains(&format!("{refusal:?}"), &[advice]);
    }
}

#[test]
fn an_inventory_that_grows_past_the_limit_waits_and_names_it() {
    let ns = Namespace::new();
    let (apps, nested) = (kustomization(&ns, "apps"), kustomization(&ns, "nested"));
    let inner = "nested_kustomize.toolkit.fluxcd.io_Kustomization";
    has_applied(&ns, &nested, &["absent__ConfigMap"]);
    has_applied(&ns, &apps, &[inner]);
    let _operator = ns.operator().start();
    let gate = ns.gate_on("gate", "5m", &contents(""));
    gate.wait_for_message("it", "1 of 2 ready");
    let ids: Vec<_> = (0..5000).map(|number| format!("c{number}__ConfigMap")).collect();
    has_applied(&ns, &apps, &ids.iter().map(String::as_str).chain([inner]).collect::<Vec<_>>());
    gate.wait_for_message("it", "has more than 5000 members");

    has_applied(&ns, &nested, &["gone_batch_Job"]);
    let listed = ns.gate_on("listed", "5m", &objects(&[(KUSTOMIZATION, "Kustomization", "nested")]));
    listed.wait_for_message("it", "Job/gone: does not exist, and no Event shows how it ended");
    let mut conditions = nested.status()["conditions"].take();
    conditions[0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    nested.patch_status(&json!({"conditions": conditions}));
    assert_eq!(warnings_of(&listed), ["Job/gone: not checked, as it is gone and was applied over an hour ago"]);
}

#[test]
fn a_caller_who_may_not_list_definitions_still_learns_that_a_kind_has_no_status() {
    let ns = Namespace::new();
    let (api, crd) = (ns.own_api(), Kind::new(&ns.own_api(), "Setting").install(&ns.cluster));
    let version = "{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}";
    crd.patch(&json!({"spec": {"versions": [yaml(version)]}}));
    Kind::new(&api, "Database").install(&ns.cluster);
    ns.lister("narrow", "settings, databases");
    let account = format!("--as=system:serviceaccount:{}:narrow", ns.name);
    for (kind, said) in [("Setting", "passed"), ("Database", "has no status yet")] {
        let manifest = json!({"apiVersion": api, "kind": kind, "metadata": {"name": "a"}}).to_string();
        ns.apply(&manifest);
        let run = ns.installgate(&["run", "--manifests", "-", &account]).start_with_input(manifest.as_bytes());
        crate::support::wait_until(said, || run.stdout().contains(said));
    }
}

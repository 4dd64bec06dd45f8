//! `installgate why`.

use std::{fs, process::Command};

use crate::{
    causes::crash,
    jobs::end_pod,
    support::{
        BUSYBOX, Chart, Cluster, Kind, Namespace, Run, Value, assert_contains, gate_file, items, json, text, timestamp,
        wait_for, wait_until,
    },
};

fn why(ns: &Namespace, arguments: &[&str]) -> Command {
    let mut command = ns.installgate(&["why"]);
    command.args(arguments);
    command
}

fn roots(ns: &Namespace, arguments: &[&str]) -> Vec<Value> {
    items(&why(ns, arguments).args(["-o", "json"]).run().exits_with(1).json()["roots"]).to_vec()
}

fn healthy(ns: &Namespace, name: &str) {
    let deployment = ns.deployment(name);
    ns.make_pods_ready(&format!("app={name}"), 1);
    deployment.wait_until("it is available", |it| it["status"]["availableReplicas"] == 1);
}

fn crashing(ns: &Namespace, name: &str) -> String {
    let deployment = ns.deployment(name);
    deployment.wait_until("it has a pod", |it| it["status"]["replicas"] == 1);
    format!("Pod/{}", crash(ns, &format!("app={name}")))
}

#[test]
fn a_namespace_gives_each_root_once_with_its_path_and_what_it_blocks() {
    let ns = Namespace::new();
    healthy(&ns, "fine");
    let pod = crashing(&ns, "web");
    ns.chart_source();
    ns.failing_release("db");
    for (name, dependency) in [("api", "db"), ("admin", "api"), ("shop", "api")] {
        ns.blocked_release(name, dependency);
    }
    ns.installing_release("slow", "");

    let found = roots(&ns, &[]);
    let summary: Vec<_> =
        found.iter().map(|it| (text(&it["reason"]), text(&it["object"]), it["blocks"].as_u64())).collect();
    let expected = [
        ("ConditionFailing", "HelmRelease/db", Some(3)),
        ("ContainerCrashing", &pod, Some(0)),
        ("", "HelmRelease/slow", Some(0)),
    ];
    assert_eq!(summary, expected);
    assert!(found[2].get("reason").is_none());
    let kinds: Vec<_> = items(&found[1]["path"]).iter().filter_map(|it| text(it).split('/').next()).collect();
    assert_eq!(kinds, ["Deployment", "ReplicaSet", "Pod"]);

    let shown = why(&ns, &[]).run().exits_with(1).stdout;
    let last = format!("Found 2 causes in namespace {}, and 1 other object is not ready yet.\n", ns.name);
    assert_contains(
        &shown,
        &["ConditionFailing, blocks 3", "db has a bad template", "Path: Deployment/web > ", "What to do: ", &last],
    );
    assert!(!shown.contains("fine") && !shown.contains("admin"), "{shown}");

    assert_eq!(roots(&ns, &["hr", "--all"]).len(), 2);
    assert_eq!(roots(&ns, &["hr/shop"])[0]["path"], json!(["HelmRelease/shop", "HelmRelease/api", "HelmRelease/db"]));
    assert_eq!(roots(&ns, &["deploy/fine", "--then", "deploy/web", "--then", "hr/db"])[0]["object"], *pod);
    assert_eq!(roots(&ns, &["deploy/typo"])[0]["reason"], "NotFound");
    assert_contains(&why(&ns, &["deploy/fine"]).run().succeeds(), &["Everything is ready"]);
}

#[test]
fn workloads_that_lack_one_secret_have_one_root() {
    let ns = Namespace::new();
    for name in ["a", "b", "c"] {
        let container = json!({"name": "main", "image": BUSYBOX, "envFrom": [{"secretRef": {"name": "login"}}]});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
        let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template});
        ns.try_apply(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}))
            .unwrap();
    }
    // At first it may only be on its way.
    let found = wait_for("one cause", || {
        Some(roots(&ns, &[])).filter(|found| found.len() == 1 && found[0]["reason"].is_string())
    });
    assert_eq!((&found[0]["reason"], &found[0]["blocks"]), (&json!("MissingSecret"), &json!(2)));
}

#[test]
fn what_is_as_it_should_be_is_ready_in_a_namespace_and_in_a_new_cluster() {
    let ns = Cluster::private().namespace();
    healthy(&ns, "web");
    Kind::new("example.com/v1", "Setting").install(&ns.cluster);
    let pod = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}";
    ns.apply(&format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: lazy}}, provisioner: local.test/none, volumeBindingMode: WaitForFirstConsumer}}
---
{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: unused}}, spec: {{storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: idle}}, spec: {{selector: {{app: none}}, ports: [{{port: 80}}]}}}}
---
{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {{minAvailable: 2, selector: {{matchLabels: {{app: web}}}}}}}}
---
{{apiVersion: example.com/v1, kind: Setting, metadata: {{name: plain}}, spec: {{}}}}
---
{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: backup}}, spec: {{schedule: '0 0 30 2 *', jobTemplate: {{spec: {{backoffLimit: 0, {pod}}}}}}}}}"
    ));
    let run_backup = |name: &str, phase: &str| {
        ns.kubectl(&["create", "job", name, "--from=cronjob/backup"]).run().succeeds();
        let job = ns.object("batch/v1", "Job", name);
        end_pod(&ns, &job, phase);
        let ended = job.wait_until("it has ended", |it| items(&it["status"]["conditions"]).len() > 1);
        timestamp(&ended["metadata"]["creationTimestamp"])
    };
    let first = run_backup("monday", "Failed");
    assert_eq!(roots(&ns, &[])[0]["path"][0], "Job/monday");
    wait_until("the next second", || jiff::Timestamp::now().as_second() > first.as_second());
    run_backup("tuesday", "Succeeded");

    assert_contains(
        &why(&ns, &[]).run().succeeds(),
        &["Everything is ready in namespace", "no rule can judge them: Setting/plain"],
    );
    ns.kubectl(&["delete", "deployment", "--all", "-n", "installgate-system"]).run().succeeds();
    assert_contains(&why(&ns, &["-A"]).run().succeeds(), &["Everything is ready in the cluster"]);
    let other = ns.cluster.namespace();
    crashing(&other, "api");
    assert_contains(text(&roots(&ns, &["-A"])[0]["message"]), &[&format!("(in namespace {})", other.name)]);
    assert_contains(&why(&ns, &["-n", "typo"]).run().exits_with(2).stderr, &["namespace typo does not exist"]);
}

#[test]
fn it_shows_nothing_that_the_caller_may_not_read_and_says_what_that_is() {
    let ns = Namespace::new();
    let pod = crashing(&ns, "web");
    ns.object("v1", "Pod", &pod["Pod/".len()..]).patch_status(&json!({"containerStatuses": [{
        "name": "main", "image": BUSYBOX, "imageID": "", "ready": false, "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 2, "message": "password hunter2"}},
    }]}));
    ns.failing_release("private-name");
    let as_lister_of = |name: &str, resources: &str, arguments: &[&str]| {
        ns.lister(name, resources);
        let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, Some(&ns.cluster.token(&ns.name, name)), None);
        let first = resources.split(',').next().unwrap();
        wait_until("the Role applies", || {
            ns.kubectl(&["get", first]).env("KUBECONFIG", &kubeconfig).run().code == Some(0)
        });
        let output = why(&ns, arguments).env("KUBECONFIG", kubeconfig).run().exits_with(1);
        assert!(!output.stdout.contains("private-name") && !output.stdout.contains("hunter2"), "{}", output.stdout);
        output
    };
    let shown = as_lister_of("no-logs", "deployments, replicasets, pods", &[]).stdout;
    assert_contains(
        &shown,
        &[&pod, "log not shown: ", &format!("Could not list in namespace {} (forbidden): ", ns.name), "HelmRelease"],
    );

    let found = as_lister_of("no-pods", "deployments", &["deploy/web", "-o", "json"]).json();
    assert_eq!(found["roots"][0]["object"], "Deployment/web");
    assert!(
        items(&found["unread"]).contains(&json!({"kind": "Pod", "namespace": ns.name, "error": "forbidden"})),
        "{found}"
    );
    assert!(!found.to_string().contains(&pod));

    // Nothing that it may see is stuck, which is no proof that all is well.
    assert_contains(&as_lister_of("blind", "services", &[]).stdout, &["could be checked", "Deployment"]);
}

#[test]
fn a_gate_needs_no_operator_and_is_looked_at_as_far_as_it_has_got() {
    let ns = Namespace::new();
    healthy(&ns, "db");
    let pod = crashing(&ns, "web");
    let link =
        |name: &str| format!("{{name: {name}, waitFor: [{{apiVersion: apps/v1, kind: Deployment, name: {name}}}]}}");
    let spec = format!("{{links: [{}, {}, {}]}}", link("db"), link("web"), link("later"));
    let gate = ns.gate("shop", &spec);
    let file = ns.cluster.folder().join(format!("{}.yaml", ns.name));
    fs::write(&file, gate_file(&spec)).unwrap();
    for arguments in [&["shop"][..], &["installgate/shop"], &["-f", file.to_str().unwrap()]] {
        assert_eq!(roots(&ns, arguments).iter().map(|root| text(&root["object"])).collect::<Vec<_>>(), [&pod]);
    }
    assert_contains(
        &why(&ns, &["deployments"]).run().exits_with(2).stderr,
        &["does not exist; for other objects write"],
    );

    let _operator = ns.operator().start();
    gate.wait_for_cause("ContainerCrashing");
    ns.object("apps/v1", "Deployment", "db").delete();
    let found = roots(&ns, &["shop"]);
    assert_eq!(found.iter().map(|root| text(&root["object"])).collect::<Vec<_>>(), ["Deployment/db", &pod]);
    // The gate and its target have one root.
    let found = wait_for("db to be gone", || Some(roots(&ns, &[])).filter(|found| found.len() == 1));
    assert_eq!((&found[0]["object"], &found[0]["blocks"]), (&json!(pod), &json!(1)));
}

#[test]
fn what_is_not_ready_is_never_exit_0() {
    let only_root = |ns: &Namespace| {
        let found = roots(ns, &[]);
        assert_eq!(found.len(), 1, "{found:?}");
        text(&found[0]["message"]).to_owned()
    };
    let ns = Namespace::new();
    let invalid = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 0}]}}";
    Chart::new(invalid).upgrade(&ns, &[]).run().fails();
    assert_contains(&only_root(&ns), &["Helm release shop: revision 1 failed"]);
    let found = roots(&ns, &["--helm-release", "shop"]);
    assert_eq!((&found[0]["reason"], &found[0]["object"]), (&json!("ConditionFailing"), &json!("Helm release shop")));

    // More objects that no rule can judge than are looked into.
    let ns = Namespace::new();
    Kind::new(&ns.own_api(), "Setting").install(&ns.cluster);
    for number in 0..210 {
        ns.apply(&format!("{{apiVersion: {}, kind: Setting, metadata: {{name: a-{number}}}}}", ns.own_api()));
    }
    let claim = ns.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    assert_contains(&only_root(&ns), &["PersistentVolumeClaim/data: ", "absent"]);
    claim.delete();

    let ns = Namespace::new();
    let held = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/held]}}");
    ns.object("v1", "Namespace", &ns.name).delete();
    assert_contains(&only_root(&ns), &["is being deleted"]);
    held.patch(&json!({"metadata": {"finalizers": null}}));
}

#[test]
fn a_set_that_is_met_is_ready_and_a_gate_that_has_failed_is_not() {
    let ns = Namespace::new();
    healthy(&ns, "fine");
    let pod = crashing(&ns, "web");
    why(&ns, &["deploy", "--all", "--min-ready", "1"]).run().succeeds();

    let _operator = ns.operator().start();
    let gate = ns.gate("shop", "links: [{name: it, budget: 1s, onFailure: Stop, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: web}]}]");
    gate.wait_for_evidence();
    ns.object("v1", "Pod", &pod["Pod/".len()..]).patch_status(&json!({"containerStatuses": null}));
    healthy(&ns, "web");
    assert_contains(
        text(&roots(&ns, &["shop"])[0]["message"]),
        &["InstallGate/shop: has failed; its targets are ready now", &pod],
    );
}

//! The same arguments, through the real `kubectl wait` and through `wait`.

use std::fs;

use crate::support::{Kind, Namespace, Run, assert_contains, json, text, wait_for};

const OBJECTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app.example.com/part-of: shop}}, data: {mode: fast}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: a}}
---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
";

fn prepared() -> Namespace {
    let ns = Namespace::new();
    ns.apply(OBJECTS);
    let web = ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    web.wait_until("it is available", |it| it["status"]["availableReplicas"] == 1);
    ns.deployment("stuck").wait_until("it has a pod", |it| it["status"]["replicas"] == 1);
    ns.widget("up").set_ready(true);
    ns.widget("down");
    ns
}

/// Asserts the exit codes of kubectl and of installgate. A wait that should fail is short.
#[track_caller]
fn assert_exits(ns: &Namespace, line: &str, [kubectls_code, own_code]: [i32; 2]) {
    let words = |code| -> Vec<&str> {
        let timeout = if code == 0 { "--timeout=90s" } else { "--timeout=1s" };
        let timeout = (!line.contains("--timeout")).then_some(timeout);
        ["wait"].into_iter().chain(line.split(' ')).chain(timeout).collect()
    };
    let mut kubectl = ns.kubectl(&words(kubectls_code)).start();
    ns.installgate(&words(own_code)).run().exits_with(own_code);
    kubectl.wait().exits_with(kubectls_code);
}

#[test]
fn the_exit_codes_agree() {
    let (ns, folder) = (prepared(), tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("nested")).unwrap();
    for (file, name) in [("web.yaml", "web"), ("nested/stuck.yaml", "stuck")] {
        fs::write(
            folder.path().join(file),
            format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, annotations: {{helm.sh/hook: post-install}}}}\n"),
        )
        .unwrap();
    }
    let passing = r#"
        deploy/web --for=condition=Available
        --for condition=available deployment web
        --for=condition=Available=false deployment.apps/stuck
        --for=condition=Ready pod -l app=web
        --for=condition=Ready=False widgets.example.com/down --timeout=0
        --for=condition=Ready widgets.example.com/up --timeout -1s
        --for=condition=Ready pods --field-selector status.phase=Running
        --for=condition=Ready pods --all --field-selector=status.phase!=Pending,spec.hostNetwork=false
        --for=condition=Available deployments -A --field-selector metadata.namespace=NS,metadata.name==web
        --for=condition=Available -f DIR/web.yaml
        --for=condition=Available -f DIR --recursive=false
        --for=condition=Progressing deploy --all --namespace=NS
        --for=create cm/settings secret/login
        --for=create -f DIR
        --for=delete deploy/gone
        --for=delete all -l app=gone
        --for=condition=Ready pods --all=true -l app=web
        --for=DELETE pod -l app=gone
        --for=jsonpath={.status.readyReplicas}=1 deploy/web
        --for=jsonpath=.status.phase=Pending pod -l app=stuck
        --for=jsonpath={.status.loadBalancer.ingress} svc/edge
        --for=jsonpath={.status.loadBalancer.ingress[0].ip}=192.0.2.1 svc/edge
        --for=jsonpath={.status.conditions[?(@.type=="Available")].status}=True deploy/web
        --for=jsonpath={.spec.ports[*].port}=80 svc/edge
        --for=jsonpath={.metadata.labels.app\.example\.com/part-of}=shop cm/settings
        --for=jsonpath={.data.token} secret/login"#;
    let failing = r#"
        deploy/stuck --for=condition=Available
        deploy/web deploy/stuck --for=condition=Available --timeout=0s
        deploy/missing --for=condition=Available
        --for=condition=Other deploy/web
        --for=condition=Ready pod --all
        --for=condition=Ready pod -l app=none
        --for=condition=Ready pods --field-selector status.phase=Pending
        --for=condition=Available -f DIR
        --for=create cm/missing
        --for=delete cm/settings
        --for=delete pod -l app=web
        --for=delete all -l app=web
        --for=delete pod --field-selector spec.nodeName=
        --for=jsonpath={.status.readyReplicas}=2 deploy/web
        --for=jsonpath={.status.readyReplicas} deploy/stuck
        --for=jsonpath={.data.mode}=Fast cm/settings
        --for=jsonpath={.status.conditions[?(@.type=="Available")].status}=True deploy/stuck
        --for=jsonpath={.data.other} secret/login"#;
    for (lines, code) in [(passing, 0), (failing, 1)] {
        for line in lines.trim().lines() {
            let line = line.trim().replace("DIR", folder.path().to_str().unwrap()).replace("NS", &ns.name);
            assert_exits(&ns, &line, [code; 2]);
        }
    }
}

/// docs/moving.md names each.
#[test]
fn they_differ_where_the_docs_say_so() {
    let ns = prepared();
    let web = ns.object("apps/v1", "Deployment", "web");
    web.patch(&json!({"spec": {"template": {"metadata": {"labels": {"deploy": "second"}}}}}));
    web.wait_until("the rollout has begun", |it| it["status"]["replicas"] == 2);
    for (line, codes) in [
        ("deploy/web --for=condition=Available", [0, 1]),
        ("--for=jsonpath={.data.token}=YQ== secret/login", [0, 1]),
        ("--for=jsonpath={..mode}=fast cm/settings", [0, 2]),
        ("--for=other deploy/web", [1, 2]),
        ("--for=create nosuchkind/a", [1, 2]),
        ("--for=delete pods --field-selector spec.nodename=a", [1, 2]),
    ] {
        assert_exits(&ns, line, codes);
    }
    let mut waiting =
        ns.installgate(&["wait", "widgets.example.com/late", "--for=condition=Ready", "--timeout=90s"]).start();
    waiting.wait_for_output("does not exist");
    ns.widget("late").set_ready(true);
    waiting.wait().succeeds();
}

#[test]
fn a_pod_that_is_replaced_under_its_name_counts_as_deleted() {
    let ns = Namespace::new();
    ns.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
          template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: a}]}}}}",
    );
    let pod = ns.object("v1", "Pod", "db-0");
    pod.wait_until("it exists", |_| true);
    pod.patch(&json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    let mut waiting = ns.installgate(&["wait", "pod/db-0", "--for=delete", "--timeout=90s"]).start();
    waiting.wait_for_output("still exists");
    pod.delete();
    ns.installgate(&["wait", "pod/db-0", "--for=jsonpath={.metadata.deletionTimestamp}"]).run().succeeds();
    pod.patch(&json!({"metadata": {"finalizers": null}}));
    waiting.wait().succeeds();
}

#[test]
fn an_object_is_deleted_with_its_definition() {
    let ns = Namespace::new();
    let api = ns.own_api();
    Kind::new(&api, "Gadget").install(&ns.cluster);
    let gadget = format!("apiVersion: {api}\nkind: Gadget\nmetadata: {{name: a}}\n");
    ns.apply(&gadget);
    let definition = format!("crd/gadgets.{}", api.split('/').next().unwrap());
    let both = format!("{gadget}---\n{}", ns.kubectl(&["get", &definition, "-o=yaml"]).run().succeeds());
    let wait = |timeout| ns.installgate(&["wait", "-f=-", "--for=delete", timeout]).run_with_input(&both);
    wait("--timeout=0").exits_with(1);
    ns.kubectl(&["delete", &definition]).run().succeeds();
    wait("--timeout=90s").succeeds();
    ns.installgate(&["wait", &definition, "Deploymnt.v1.apps/web", "--for=delete", "--timeout=1s"]).run().exits_with(1);
}

#[test]
fn a_kustomization_and_a_file_are_judged_by_their_rules_under_run_too() {
    let (ns, folder) = (prepared(), tempfile::tempdir().unwrap());
    let [directory, file] =
        [folder.path().to_owned(), folder.path().join("all.yaml")].map(|path| path.display().to_string());
    fs::write(&file, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: eb}\n").unwrap();
    fs::write(folder.path().join("kustomization.yaml"), "resources: [all.yaml]\nnamePrefix: w\n").unwrap();
    for command in ["wait", "run"] {
        ns.installgate(&[command, "-k", &directory]).run().succeeds();
        let missing = ns.installgate(&[command, "-f", &file, "--timeout", "0"]).run().exits_with(1);
        assert_contains(&missing.stdout, &["Deployment/eb: does not exist"]);
    }
}

#[test]
fn a_gate_is_waited_for_as_a_gate_however_it_is_named() {
    let ns = Namespace::new();
    ns.widget("db").set_ready(true);
    let (_operator, gate) = (ns.operator().start(), ns.gate_on_widget("shop", "db", "budget: 5m"));
    let stored = wait_for("its UID", || gate.try_get());
    for line in ["installgate shop", "igate/shop --for=condition=Ready --timeout=90s", "-f -"] {
        let words: Vec<_> = ["wait", "-o", "json"].into_iter().chain(line.split(' ')).collect();
        let answer = ns.installgate(&words).run_with_input(stored.to_string()).exits_with(0).json();
        assert_eq!(text(&answer["metadata"]["uid"]), stored["metadata"]["uid"], "{line}");
    }
    ns.installgate(&["wait", "shop", "--budget", "1m"]).run().exits_with(2);
}

//! Rights that are known before a budget is spent: the operator's check, `lint --cluster` and `rbac`.

use std::{fs, path::Path};

use crate::support::{
    Chart, Kind, Namespace, Output, ROOT, Run, Value, assert_contains, documents, items, json, link, text, wait_for,
    wait_until, yaml,
};

const THREE_LINKS: &str = "[
    {name: first, waitFor: [{apiVersion: v1, kind: ConfigMap, name: a}]},
    {name: second, waitFor: [{apiVersion: v1, kind: Node, all: true}, {apiVersion: v1, kind: Service, name: a, state: Serving}]},
    {name: third, waitFor: [{helmRelease: {name: shop}}]}]";

fn manifest(account: &str, links: &str) -> Value {
    let spec = yaml(&format!("{{{account} links: {links}}}"));
    json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "gate"}, "spec": spec})
}

fn lint(ns: &Namespace, gate: &Value) -> Output {
    ns.installgate(&["lint", "--cluster", "-f", "-"]).run_with_input(gate.to_string())
}

fn rbac(ns: &Namespace, gate: &Value, flags: &[&str]) -> Output {
    ns.installgate(&["rbac", "-f", "-"]).args(flags).run_with_input(gate.to_string()).exits_with(0)
}

fn apply(ns: &Namespace, stream: &str) {
    ns.kubectl(&["apply", "-f", "-"]).run_with_input(stream).succeeds();
}

#[test]
fn the_operator_names_every_missing_right_when_a_run_starts_and_still_waits() {
    let ns = Namespace::new();
    ns.lister("narrow", "services");
    let _operator = ns.operator().start();
    let manifest = manifest("serviceAccountName: narrow,", THREE_LINKS);
    let gate = ns.try_gate("gate", &manifest["spec"]).unwrap();
    let status = gate.wait_for_message("third", "forbidden to list secrets");
    assert_contains(
        text(&link(&status, "second")["message"]),
        &["list nodes at cluster scope, list endpointslices", "installgate rbac"],
    );
    let event = gate.wait_for_event("AccessMissing");
    assert_contains(&event.note, &["configmaps", "nodes", "endpointslices", "secrets"]);
    assert_eq!((event.severity.as_str(), &status["phase"]), ("Warning", &json!("Waiting")));

    apply(&ns, &rbac(&ns, &manifest, &[]).stdout);
    gate.wait_for_status("the grant to be noticed", |status| {
        link(status, "third")["message"].as_str().is_none_or(str::is_empty)
    });
    assert_eq!(gate.events().iter().filter(|event| event.reason == "AccessMissing").count(), 1);
}

#[test]
fn the_operator_accepts_a_gate_that_can_never_pass_and_says_so_at_once() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let links = "[{name: first, waitFor: [{apiVersion: v1, kind: Pod, name: a, cel: status.phase == Running}]},
                  {name: second, waitFor: [{apiVersion: v1, kind: Deployment, name: a}]}]";
    let gate = ns.gate("gate", &format!("{{links: {links}}}"));
    assert_eq!(gate.wait_for_message("second", "write apiVersion: apps/v1")["phase"], "Waiting");
    assert_contains(&gate.wait_for_event("SpecMistake").note, &["write 'Running' for text", "apps/v1"]);
}

#[test]
fn lint_gives_all_that_is_missing_by_the_rights_that_the_operator_would_give() {
    let ns = Namespace::new();
    let gate = manifest("", THREE_LINKS);
    let refused = lint(&ns, &gate).exits_with(1).stderr;
    assert_contains(
        &refused,
        &[
            "links[1].waitFor[0]: forbidden to list nodes",
            "links[2].waitFor[0]: forbidden to list secrets",
            "its members cannot be seen yet",
        ],
    );
    assert_eq!(refused.matches(": error: ").count(), 2, "{refused}");
    let with =
        |flags: &[&str]| ns.installgate(&["lint", "--cluster", "-f", "-"]).args(flags).run_with_input(gate.to_string());
    with(&["--trusted-namespaces", &ns.name]).succeeds();
    with(&["-n", "installgate-system"]).succeeds();
    assert_contains(&with(&["--require-service-account"]).exits_with(1).stderr, &["list configmaps"]);

    let unserved = format!("{{name: later, waitFor: [{{apiVersion: {}, kind: Pool, name: a}}]}}", ns.own_api());
    assert_contains(
        &lint(&ns, &manifest("", &format!("[{unserved}]"))).exits_with(1).stderr,
        &["kind Pool is not served"],
    );
    let crd = "{name: crd, waitFor: [{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: a}]}";
    assert_contains(&lint(&ns, &manifest("", &format!("[{crd}, {unserved}]"))).exits_with(0).stderr, &["warning: "]);
}

#[test]
fn rbac_asks_the_cluster_for_a_releases_kinds_and_says_what_it_guessed() {
    let ns = Namespace::new();
    let gate = manifest("serviceAccountName: a,", "[{name: it, waitFor: [{helmRelease: {name: shop}}]}]");
    assert_contains(
        &rbac(&ns, &gate, &[]).stderr,
        &["guessed that Helm release shop", "can read every Secret in namespace"],
    );

    ns.widget("other");
    Chart::new("{apiVersion: example.com/v1, kind: Widget, metadata: {name: db}}").upgrade(&ns, &[]).run().succeeds();
    let printed = rbac(&ns, &gate, &[]);
    assert!(
        printed.stdout.contains("widgets")
            && !printed.stdout.contains("pods/log")
            && !printed.stderr.contains("guessed")
    );
    apply(&ns, &printed.stdout);
    let _operator = ns.operator().start();
    ns.object("example.com/v1", "Widget", "db").set_ready(true);
    ns.try_gate("gate", &gate["spec"]).unwrap().wait_for_phase("Passed");
}

/// The gates of the examples for the operator, Helm's rendered.
fn example_gates(ns: &Namespace, folder: &Path) -> Vec<Value> {
    let streams: Vec<_> = match fs::read_dir(folder) {
        Ok(_) if folder.ends_with("run") => Vec::new(),
        Ok(_) if folder.join("Chart.yaml").exists() => vec![ns.helm(&["template", "a"]).arg(folder).run().succeeds()],
        Ok(entries) => return entries.flat_map(|entry| example_gates(ns, &entry.unwrap().path())).collect(),
        Err(_) => vec![fs::read_to_string(folder).unwrap()],
    };
    streams.iter().flat_map(|stream| documents(stream)).filter(|object| object["kind"] == "InstallGate").collect()
}

#[test]
fn what_rbac_prints_is_enough_for_each_example() {
    let first = Namespace::new();
    first.cluster.install_flux_crds();
    // Other tests install these, which must not happen between the grant and the run.
    for (api_version, kind) in [
        ("argoproj.io/v1alpha1", "Application"),
        ("argoproj.io/v1alpha1", "Rollout"),
        ("cert-manager.io/v1", "Certificate"),
        ("external-secrets.io/v1beta1", "ExternalSecret"),
    ] {
        Kind::new(api_version, kind).install(&first.cluster);
    }
    let gates = example_gates(&first, &Path::new(ROOT).join("deploy/examples"));
    assert!(gates.len() >= 9, "{}", gates.len());
    let runs = gates.into_iter().map(|mut gate| {
        let ns = Namespace::new();
        (gate["metadata"], gate["spec"]["serviceAccountName"]) = (json!({"name": "gate"}), "example".into());
        gate["spec"].as_object_mut().unwrap().remove("diagnostics");
        // Each link fails in turn, so that every one gathers its evidence.
        for link in gate["spec"]["links"].as_array_mut().unwrap() {
            let mut targets = link["waitFor"].take();
            targets
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|target| drop(target.as_object_mut().unwrap().remove("namespace")));
            *link = json!({"name": link["name"], "budget": "1s", "onFailure": "Continue", "waitFor": targets});
        }
        apply(&ns, &rbac(&ns, &gate, &[]).stdout);
        wait_until("the roles to take effect", || !lint(&ns, &gate).stderr.contains("forbidden"));
        (ns.operator().trusting(&[]).start(), ns.try_gate("gate", &gate["spec"]).unwrap())
    });
    for (_operator, gate) in runs.collect::<Vec<_>>() {
        let status = gate.wait_for_phase("Passed");
        gate.wait_for_event("GatePassed");
        let told = format!("{status} {:?}", gate.events());
        assert!(!told.to_lowercase().contains("forbidden"), "{told}");
    }
}

#[test]
fn without_any_one_resource_that_rbac_grants_a_target_a_cause_or_evidence_is_lost() {
    let ns = Namespace::new();
    let container = |more: &str| format!("containers: [{{name: main, image: a, {more}}}]");
    let waiting = |reason| format!("state: {{waiting: {{reason: {reason}}}}}");
    let stuck = [
        ("config", container("envFrom: [{configMapRef: {name: absent}}]"), waiting("CreateContainerConfigError")),
        (
            "claim",
            container("") + ", volumes: [{name: a, persistentVolumeClaim: {claimName: absent}}]",
            waiting("ContainerCreating"),
        ),
        ("client", container("env: [{name: DB_HOST, value: config}]"), "state: {terminated: {exitCode: 1}}".into()),
        ("waiter", container("args: [wait, job/schema]"), "state: {terminated: {exitCode: 1}}".into()),
    ];
    for (name, pod, state) in &stuck {
        let template = format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}");
        ns.apply(&format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: {{app: {name}}}}}, template: {template}}}}}"));
        let pod = wait_for("its pod", || ns.list("v1", "Pod", &format!("app={name}")).pop());
        let status = format!(
            "containerStatuses: [{{name: main, image: a, imageID: '', ready: false, restartCount: 0, {state}}}]"
        );
        ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&yaml(&status));
    }
    ns.apply("{apiVersion: v1, kind: Service, metadata: {name: config}, spec: {selector: {app: config}, ports: [{port: 1}]}}");
    let pod = format!("{{restartPolicy: Never, serviceAccountName: absent, {}}}", container(""));
    ns.apply(&format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: schema}}, spec: {{template: {{spec: {pod}}}}}}}"
    ));
    let refused = ns.deployment("refused");
    refused.patch(&json!({"spec": {"template": {"spec": {"serviceAccountName": "absent"}}}}));
    refused.wait_until("its pods are refused", |it| it["status"].to_string().contains("ReplicaFailure"));
    let gate_on = |name: &str, account: &str| {
        let links =
            format!("[{{name: it, budget: 0s, waitFor: [{{apiVersion: apps/v1, kind: Deployment, name: {name}}}]}}]");
        manifest(&format!("serviceAccountName: {account}, diagnostics: {{logLines: 0}},"), &links)
    };
    let role = documents(&rbac(&ns, &gate_on("config", "a"), &[]).stdout).remove(1);
    let granted: Vec<_> = items(&role["rules"]).iter().flat_map(|rule| items(&rule["resources"])).map(text).collect();
    let _operator = ns.operator().start();
    // For each Deployment, its cause and whether all the evidence could be read.
    let found_without = |lost: &str| {
        let account = format!("without-{lost}");
        ns.lister(&account, &granted.iter().copied().filter(|it| *it != lost).collect::<Vec<_>>().join(", "));
        let can_list = |resource| {
            ns.kubectl(&[
                "auth",
                "can-i",
                "list",
                resource,
                &format!("--as=system:serviceaccount:{}:{account}", ns.name),
            ])
            .run()
            .code
                == Some(0)
        };
        wait_until("the role to take effect", || can_list("pods") || can_list("events"));
        let gates = ["config", "claim", "client", "waiter", "refused"].map(|name| {
            let mut gate = gate_on(name, &account);
            gate["spec"]["links"][0]["budget"] = "1s".into();
            ns.try_gate(&format!("{name}-{account}"), &gate["spec"]).unwrap()
        });
        gates.map(|gate| {
            let has_events = !items(&gate.wait_for_evidence()["events"]).is_empty();
            let cause = gate.status()["cause"].take();
            (format!("{} {:.3}", text(&cause["reason"]), text(&cause["object"])), has_events)
        })
    };
    let whole = found_without("nothing");
    assert_eq!(
        whole,
        ["MissingConfigMap Pod", "VolumeNotReady Pod", "MissingConfigMap Pod", "PodsRefused Job", "PodsRefused Rep"]
            .map(|reason| (reason.to_owned(), true))
    );
    for resource in &granted {
        assert_ne!(found_without(resource), whole, "{resource} is not needed");
    }
    assert_eq!(found_without("nothing-again"), whole, "the pods changed, so the comparisons show nothing");
}

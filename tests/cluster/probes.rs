//! Probes beside an API server: admission, a cluster that comes late, and what the operator refuses.

use std::fs;

use crate::support::*;

fn start(ns: &Namespace, links: &str) -> Process {
    ns.installgate(&["run", "-f", "-"]).start_with_input(gate_file(&format!("links: {links}")).as_bytes())
}

fn once(ns: &Namespace, object: &Value, flags: &[&str]) -> Output {
    let spec = format!("links: [{{name: it, budget: 1s, waitFor: [{{admits: {object}}}]}}]");
    ns.installgate(&["run", "-f", "-"]).args(flags).run_with_input(gate_file(&spec))
}

/// For all kinds of the group. `client` is its `clientConfig`.
fn register_webhook(ns: &Namespace, name: &str, group: &str, client: &Value) {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    let webhook = json!({
        "name": "check.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "rules": [rule], "clientConfig": client,
    });
    let (api_version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    ns.try_apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "webhooks": [webhook]}))
        .unwrap();
}

/// The API server takes up a new webhook a moment after it is stored.
fn wait_until_refused(ns: &Namespace, object: &Value) {
    let create = ["create", "--dry-run=server", "--validate=false", "-f", "-"];
    wait_until("the webhook to be called", || {
        ns.kubectl(&create).run_with_input(object.to_string()).stderr.contains("webhook")
    });
}

fn group_of(ns: &Namespace) -> String {
    ns.own_api().split('/').next().unwrap().to_owned()
}

#[test]
fn admits_quotes_the_api_server_until_the_webhook_agrees_and_creates_nothing() {
    let (ns, authority, mut webhook) = (Namespace::new(), Authority::new(), Server::on_loopback());
    Kind::new(&ns.own_api(), "Issuer").install(&ns.cluster);
    let object = json!({"apiVersion": ns.own_api(), "kind": "Issuer", "metadata": {"name": "probe"}});
    let denial = |status: Value| Answer::Review(json!({"allowed": false, "status": status}));
    webhook.present(&authority, "IP:127.0.0.1");
    webhook.answer(denial(json!({"message": "still starting"})));
    let url = webhook.url("/");
    register_webhook(&ns, &ns.name, &group_of(&ns), &json!({"url": url}));
    wait_until_refused(&ns, &object);

    let mut run = start(&ns, &format!("[{{name: it, waitFor: [{{admits: {object}}}]}}]"));
    run.wait_for_output("certificate signed by unknown authority");
    // The API server has the same words for a wrong CA.
    register_webhook(&ns, &ns.name, &group_of(&ns), &json!({"url": url, "caBundle": Authority::new().base64()}));
    let tried = webhook.connections();
    wait_until("tries with the wrong CA", || webhook.connections() > tried + 2);
    assert!(run.is_running() && webhook.requests().is_empty());
    webhook.refuse();
    register_webhook(&ns, &ns.name, &group_of(&ns), &json!({"url": url, "caBundle": authority.base64()}));
    run.wait_for_output("connection refused");
    webhook.answer(denial(json!({"message": "still starting", "code": 503})));
    run.wait_for_output("denied the request: still starting (HTTP 503)");
    webhook.answer(Answer::Nothing);
    run.wait_for_output("context deadline exceeded");
    let exists = format!("issuers.{} \"probe\" already exists", group_of(&ns));
    webhook.answer(denial(
        json!({"message": exists, "code": 409, "reason": "AlreadyExists", "details": {"name": "probe"}}),
    ));
    run.wait_for_output("already exists (HTTP 409)");
    assert!(run.is_running());
    webhook.answer(Answer::Review(json!({"allowed": true})));

    assert_contains(&run.wait().succeeds(), &["dry run of Issuer/probe"]);
    assert_eq!(ns.list(&ns.own_api(), "Issuer", ""), [Value::Null; 0]);
}

#[test]
fn admits_holds_for_an_object_that_exists_and_not_for_a_misspelt_field_or_without_the_right() {
    let ns = Namespace::new();
    let object = |field: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, field: {}});
    assert_contains(&once(&ns, &object("date"), &[]).exits_with(1).stdout, &["unknown field \"date\""]);
    assert_contains(
        &once(&ns, &object("data"), &["--as=nobody"]).exits_with(1).stdout,
        &["Cause (Forbidden)", "cannot create"],
    );
    once(&ns, &object("data"), &[]).succeeds();
    let stored = ns.try_apply(object("data")).unwrap();
    once(&ns, &object("data"), &[]).succeeds();
    once(&ns, &object("date"), &[]).exits_with(1);
    assert!(stored.try_get().is_some());

    let unserved = json!({"apiVersion": ns.own_api(), "kind": "Issuer", "metadata": {"name": "a"}});
    assert_contains(&once(&ns, &unserved, &[]).exits_with(1).stdout, &["Cause (KindNotServed)"]);
}

#[test]
fn the_cert_manager_example_goes_from_crds_to_admission() {
    let (ns, authority, mut webhook) = (Namespace::new(), Authority::new(), Server::on_loopback());
    let example = include_str!("../../deploy/examples/run/cert-manager.yaml")
        .replace("cert-manager.io", &group_of(&ns))
        .replace("namespace: cert-manager", &format!("namespace: {}", ns.name))
        .replace("      name: cert-manager-webhook", &format!("      name: {}", ns.name));
    let mut run = ns.installgate(&["run", "-f", "-"]).start_with_input(example.as_bytes());
    run.wait_for_output("CustomResourceDefinition/clusterissuers");
    Kind::new(&ns.own_api(), "ClusterIssuer").cluster_scoped().install(&ns.cluster);
    Kind::new(&ns.own_api(), "Certificate").install(&ns.cluster);
    webhook.present(&authority, "IP:127.0.0.1");
    let url = webhook.url("/");
    register_webhook(&ns, &ns.name, &group_of(&ns), &json!({"url": url}));
    wait_until_refused(&ns, &json!({"apiVersion": ns.own_api(), "kind": "ClusterIssuer", "metadata": {"name": "a"}}));
    for name in ["cert-manager", "cert-manager-cainjector", "cert-manager-webhook"] {
        ns.kubectl(&["create", "deployment", name, "--image=example.com/a", "--replicas=0"]).run().succeeds();
    }
    register_webhook(&ns, &ns.name, &group_of(&ns), &json!({"url": url, "caBundle": authority.base64()}));
    run.wait_for_output("dry run of ClusterIssuer/probe: Internal error occurred: failed calling webhook");
    webhook.answer(Answer::Review(json!({"allowed": true})));
    run.wait().succeeds();
    assert_ne!(webhook.requests().len(), 0);
}

#[test]
fn the_bootstrap_example_begins_with_no_server_and_no_kubeconfig() {
    let (cluster, folder) = (Cluster::private(), tempfile::tempdir().unwrap());
    let (ns, kubeconfig) = (cluster.namespace(), folder.path().join("kubeconfig"));
    let config = Kubeconfig::of(&ns);
    let address = text(&config.cluster["server"]).trim_start_matches("https://");
    let example = include_str!("../../deploy/examples/run/bootstrap.yaml").replace("api.example.com:6443", address);
    cluster.stop_apiserver();

    let mut run =
        ns.installgate(&["run", "-f", "-", "--kubeconfig"]).arg(&kubeconfig).start_with_input(example.as_bytes());
    run.wait_for_output("connection refused");
    cluster.start_apiserver();
    run.wait_for_output("Namespace/kube-system: the read failed: there is no kubeconfig yet");
    fs::write(&kubeconfig, config.json().to_string()).unwrap();
    run.wait_for_output("Node[all]: ");
    for name in ["a", "b", "c"] {
        let node = ns.apply(&format!("{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}}}"));
        node.set_ready(true);
        node.patch(&json!({"spec": {"taints": null}}));
    }
    run.wait().succeeds();
}

#[test]
fn a_cluster_that_never_comes_or_names_another_namespace_gives_no_verdict() {
    let (ns, port, folder) =
        (Namespace::new(), Server::on_loopback().answering(Answer::Nothing), tempfile::tempdir().unwrap());
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}");
    let kubeconfig = folder.path().join("kubeconfig");
    let start = |budget: &str| {
        let gone = "{apiVersion: v1, kind: ConfigMap, name: old, state: Absent}";
        let (tcp, mut run) =
            (json!({"tcp": {"address": port.address.to_string()}}), ns.installgate(&["run", "-f", "-"]));
        let spec = format!("links: [{{name: a, waitFor: [{tcp}]}}, {{name: b, budget: {budget}, waitFor: [{gone}]}}]");
        run.env("KUBECONFIG", &kubeconfig).start_with_input(gate_file(&spec).as_bytes())
    };
    assert_contains(&start("1s").wait().exits_with(3).stderr, &["there is no kubeconfig yet"]);

    let mut run = start("5m");
    run.wait_for_output("there is no kubeconfig yet");
    fs::write(&kubeconfig, Kubeconfig::of(&ns).json().to_string()).unwrap();
    assert_contains(&run.wait().exits_with(2).stderr, &["began in namespace default", &ns.name]);
}

#[test]
fn tries_do_not_make_a_neighbour_list_again() {
    let (ns, mut server) = (Namespace::new(), Server::on_loopback().answering(Answer::Nothing));
    ns.widget("a").set_ready(true);
    let proxy = Proxy::start(&ns.cluster);
    let targets =
        format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: a}}, {{http: {{url: '{}'}}}}", server.url("/"));
    let mut run = ns.installgate(&["run", "-f", "-"]);
    run.env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url())));
    let mut run = run.start_with_input(gate_file(&format!("links: [{{name: it, waitFor: [{targets}]}}]")).as_bytes());
    run.wait_for_output("no response within 5s");
    for code in [500, 503, 404] {
        server.answer(Answer::Http(code, ""));
        run.wait_for_output(&format!("HTTP {code}"));
    }
    assert_eq!(proxy.count(|request| request.is("list", "widgets")), 1);
    server.answer(Answer::Http(200, ""));
    run.wait().succeeds();
    assert_eq!(proxy.count(|request| request.is("list", "widgets")), 2);
}

#[test]
fn the_operator_never_probes_loopback_and_by_default_probes_nothing() {
    let (ns, server) = (Namespace::new(), Server::on_loopback().answering(Answer::Http(200, "")));
    let port = server.address.port();
    let hosts = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "0.0.0.0"];
    let gates = hosts.iter().zip(0..).map(|(host, number)| {
        let targets = format!("{{http: {{url: 'http://{host}:{port}'}}}}, {{tcp: {{address: '{host}:{port}'}}}}");
        ns.gate_on(&format!("gate-{number}"), "1h", &targets)
    });
    let gates: Vec<_> = gates.collect();
    let all_say = |words: &str| {
        for gate in &gates {
            wait_until(words, || gate.status()["links"][0]["message"].to_string().matches(words).count() == 2);
            gate.wait_for_cause("Forbidden");
        }
    };
    let mut by_default = ns.operator().start();
    all_say("to the operator's --probe-namespaces");
    by_default.kill();
    let _open = ns.operator().args(&["--probe-namespaces", &ns.name, "--probe-networks=0.0.0.0/0,::/0"]).start();
    all_say("which the operator never probes");
    assert_eq!(server.connections(), 0);
}

#[test]
fn what_only_run_tries_and_what_is_malformed_is_invalid_under_the_operator() {
    let (ns, folder) = (Namespace::new(), tempfile::tempdir().unwrap());
    let _operator = ns.operator().args(&["--probe-namespaces", &ns.name]).start();
    let marker = folder.path().join("ran");
    for (number, (target, advice)) in (0..).zip([
        (json!({"command": ["touch", marker]}), "run it in a Job"),
        (
            json!({"admits": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}}),
            "run the gate in a Job",
        ),
        (json!({"http": {"url": "http://me:secret@shop.invalid"}}), "take the credentials out"),
        (json!({"http": {"service": "web", "headers": {"A": "secret\r\nB: 1"}}}), "control characters"),
        (json!({"http": {"service": "web", "path": "/\r\nsecret"}}), "control characters"),
    ]) {
        let status = ns.gate_on(&format!("gate-{number}"), "1h", &target.to_string()).wait_for_phase("Invalid");
        assert!(text(&condition(&status, "Ready")["message"]).contains(advice), "{status}");
        assert!(!status.to_string().contains("secret"));
    }
    assert!(!marker.exists());

    for (target, advice) in [
        ("{http: {path: /}}", "write either url"),
        ("{tcp: {address: 'a:1', port: 1}}", "write either address"),
        ("{tcp: {service: a}, http: {service: a}}", "each a target of their own"),
        ("{tcp: {service: a}, kind: Pod}", "each a target of their own"),
        ("{command: [a], namespace: a}", "in no namespace"),
        ("{http: {service: a, insecure: true, caBundle: a}}", "not both"),
    ] {
        let spec = yaml(&format!("links: [{{name: it, waitFor: [{target}]}}]"));
        assert_contains(&format!("{:?}", ns.try_gate("refused", &spec).err()), &[advice]);
    }
}

#[test]
fn lint_and_rbac_know_what_a_probe_needs_under_the_operator() {
    let ns = Namespace::new();
    let gate = gate_file("links: [{name: it, waitFor: [{tcp: {service: db}}, {command: [id]}]}]");
    let errors = ns.installgate(&["lint", "--cluster", "-f", "-"]).run_with_input(&gate).exits_with(1).stderr;
    assert_contains(&errors, &["error: spec.links[0].waitFor[0]: not tried", "--probe-namespaces"]);
    assert_contains(&errors, &["error: spec.links[0].waitFor[1].command", "in a Job"]);

    let printed = ns.installgate(&["rbac", "-f", "-"]).run_with_input(&gate).exits_with(0);
    assert_contains(&printed.stdout, &["services", "pods"]);
    assert_contains(&printed.stderr, &["command is only for"]);
}

//! Probes of real pods, and the operator's probes of servers on the node's address, which is not loopback.

use crate::{
    in_pod::Pod,
    support::*,
    workloads::{container, deploy, pod_showing},
};

/// That of `scripts/cluster --node`, in a network namespace of its own.
const NODE: &str = "10.250.0.1";
const HTTP: &str = "{http: {service: web, port: 80, path: /up, bodyContains: ready}}";
const TCP: &str = "{tcp: {service: web}}";

fn service(ns: &Namespace, name: &str, spec: &str) {
    ns.apply(&format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{{spec}}}}}"));
}

/// A Service with a ready pod in which nothing listens. Gives a way to run a script in the pod.
fn idle_web(ns: &Namespace) -> impl Fn(&str) {
    service(ns, "web", "selector: {app: web}, ports: [{port: 80, targetPort: web}]");
    deploy(ns, json!({"containers": [container("main", "ports: [{name: web, containerPort: 8080}]")]}));
    let pod = pod_showing(ns, r#""ready":true"#);
    move |script| drop(ns.kubectl(&["exec", &pod, "--", "sh", "-c", script]).run().succeeds())
}

const SERVE: &str = "mkdir -p /www && httpd -p 8080 -h /www </dev/null >/dev/null 2>&1";

fn start(mut run: std::process::Command, target: &str) -> Process {
    let spec = format!("links: [{{name: it, waitFor: [{target}]}}]");
    run.args(["run", "-f", "-"]).start_with_input(gate_file(&spec).as_bytes())
}

fn probing_operator(ns: &Namespace, networks: &str) -> OperatorBuilder {
    ns.operator().trusting(&[]).args(&["--probe-namespaces", &ns.name, "--probe-networks", networks])
}

#[test]
fn a_service_is_probed_by_port_forward_from_inside_and_by_the_operator() {
    let ns = Cluster::with_node().namespace();
    let (in_pod, account) = (idle_web(&ns), Pod::new(&ns));
    let _operator = probing_operator(&ns, "").start();
    // The pod's account may not port-forward.
    let mut runs = [TCP, HTTP].map(|it| [start(ns.installgate(&[]), it), start(account.command(BINARY, ""), it)]);
    let [tcp_gate, http_gate] = [("tcp", TCP), ("http", HTTP)].map(|(name, target)| ns.gate_on(name, "1h", target));
    runs.iter_mut().flatten().for_each(|run| run.wait_for_output("connection refused"));
    tcp_gate.wait_for_message("it", "TCP Service/web: connection refused");
    holds_for(10, "nothing passes", || runs.iter_mut().flatten().all(Process::is_running));

    in_pod(SERVE);
    let [tcp_runs, http_runs] = &mut runs;
    tcp_runs.iter_mut().for_each(|run| drop(run.wait().succeeds()));
    tcp_gate.wait_for_phase("Passed");
    for (seen, mend) in
        [("HTTP 404 Not Found", "echo starting >/www/up"), ("is not in the body", "echo ready >/www/up")]
    {
        http_runs.iter_mut().for_each(|run| run.wait_for_output(seen));
        http_gate.wait_for_message("it", seen);
        in_pod(mend);
    }
    http_runs.iter_mut().for_each(|run| drop(run.wait().succeeds()));
    http_gate.wait_for_phase("Passed");

    let viewer = format!("--as=system:serviceaccount:{}:default", ns.name);
    start(ns.installgate(&[&viewer]), TCP).wait_for_output("forbidden to port-forward");
}

#[test]
fn a_tcp_probe_by_port_forward_sends_nothing_and_holds_if_the_server_speaks_or_hangs_up() {
    for server in ["sh -c 'cat >>/received'", "echo hello", "true"] {
        let ns = Cluster::with_node().namespace();
        let in_pod = idle_web(&ns);
        in_pod(&format!(": >/received; nc -ll -p 8080 -e {server} </dev/null >/dev/null 2>&1 &"));
        start(ns.installgate(&[]), TCP).wait().succeeds();
        in_pod("test ! -s /received");
    }
}

#[test]
fn a_service_with_no_ready_pod_leads_to_that_pod() {
    let ns = Cluster::with_node().namespace();
    let _operator = probing_operator(&ns, "").start();
    let (gate, mut run) = (ns.gate_on("gate", "1h", HTTP), start(ns.installgate(&[]), TCP));
    gate.wait_for_message("it", "the Service does not exist");
    service(&ns, "web", "selector: {app: web}, ports: [{port: 80}]");
    deploy(&ns, json!({"containers": [container("main", "envFrom: [{secretRef: {name: absent}}]")]}));

    assert_contains(&gate.wait_for_cause("MissingSecret").to_string(), &["Pod/web-", "absent"]);
    gate.wait_for_message("it", "has no ready pod");
    run.wait_for_output("MissingSecret");
}

#[test]
fn a_tenant_cannot_steer_the_operator_to_the_node() {
    let (ns, server) = (Cluster::with_node().namespace(), Server::at(NODE).answering(Answer::Http(200, "")));
    let port = server.address.port();
    let ports = format!("ports: [{{port: {port}}}]");
    service(&ns, "by-hand", &ports);
    service(&ns, "beside", &format!("selector: {{app: none}}, {ports}"));
    for name in ["by-hand", "beside"] {
        let labels = format!("labels: {{kubernetes.io/service-name: {name}}}");
        ns.apply(&format!(
            "{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {{name: {name}, {labels}}},
              addressType: IPv4, {ports}, endpoints: [{{addresses: [{NODE}], conditions: {{ready: true}}}}]}}"
        ));
    }
    ns.apply(&format!("{{apiVersion: v1, kind: Endpoints, metadata: {{name: by-hand}}, subsets: [{{addresses: [{{ip: {NODE}}}], {ports}}}]}}"));
    service(&ns, "external", &format!("type: ExternalName, externalName: {NODE}, selector: {{app: web}}, {ports}"));
    service(&ns, "host", &format!("selector: {{app: web}}, {ports}"));
    let main = container("main", &format!("ports: [{{containerPort: {port}}}]"));
    deploy(&ns, json!({"hostNetwork": true, "containers": [main]}));

    let by_service = |name: &str| format!("{{http: {{service: {name}}}}}, {{tcp: {{service: {name}}}}}");
    let by_address = format!("{{http: {{url: '{}'}}}}, {{tcp: {{address: '{}'}}}}", server.url("/"), server.address);
    let gates = [
        (ns.gate_on("by-hand", "1h", &by_service("by-hand")), "has no selector"),
        (ns.gate_on("beside", "1h", &by_service("beside")), "has no ready pod"),
        (ns.gate_on("external", "1h", &by_service("external")), "is an ExternalName"),
        (ns.gate_on("host", "1h", &by_service("host")), "on the host's network"),
        (ns.gate_on("address", "1h", &by_address), "not within the operator's --probe-networks"),
    ];
    let mut operator = ns.operator().start();
    gates.iter().for_each(|(gate, _)| drop(gate.wait_for_message("it", "--probe-namespaces")));
    operator.kill();
    let mut operator = probing_operator(&ns, "10.251.0.0/16").start();
    gates.iter().for_each(|(gate, seen)| drop(gate.wait_for_message("it", seen)));
    holds_for(3, "nothing is sent", || server.connections() == 0);
    operator.kill();

    let proxy = Server::at(NODE).answering(Answer::Http(502, ""));
    let _operator = probing_operator(&ns, NODE).env("HTTP_PROXY", &proxy.url("")).env("NO_PROXY", "127.0.0.1").start();
    gates[4].0.wait_for_phase("Passed");
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn a_probe_fails_recovers_and_outlasts_a_restart_as_an_object_does() {
    let (ns, mut server) = (Cluster::with_node().namespace(), Server::at(NODE).answering(Answer::Http(503, "")));
    let mut operator = probing_operator(&ns, NODE).start();
    let target = json!({"http": {"url": server.url("/")}});
    let gate =
        |name: &str, settings: &str| ns.gate(name, &format!("links: [{{name: it, waitFor: [{target}], {settings}}}]"));
    let (precondition, recovering) =
        (gate("precondition", "budget: 0s"), gate("recovering", "budget: 2s, failAfter: 0s"));
    assert_eq!(link(&precondition.wait_for_phase("Failed"), "it")["reason"], "PreconditionFailed");
    assert_eq!(link(&recovering.wait_for_phase("Failed"), "it")["reason"], "BudgetExceeded");
    server.answer(Answer::Http(200, ""));
    assert_eq!(link(&recovering.wait_for_phase("Passed"), "it")["overran"], true);
    precondition.request_retry("again");
    precondition.wait_for_phase("Passed");

    let stable = gate("stable", "stableFor: 15s");
    let before = stable.wait_for_message("it", "15s");
    operator.kill();
    let restarted = jiff::Timestamp::now();
    operator.restart();
    let after = stable.wait_for_phase("Passed");
    assert_eq!(link(&after, "it")["startedAt"], link(&before, "it")["startedAt"]);
    assert!(timestamp(&link(&after, "it")["finishedAt"]).duration_since(restarted).as_secs() >= 15);
}

#[test]
fn a_settled_probe_of_a_service_lists_nothing_and_follows_its_pod() {
    let ns = Cluster::with_node().namespace();
    let (in_pod, proxy) = (idle_web(&ns), Proxy::start(&ns.cluster));
    in_pod(SERVE);
    let _operator = probing_operator(&ns, "").through(&proxy).start();
    let gate = ns.gate_on("gate", "1h", HTTP);
    gate.wait_for_message("it", "HTTP 404");
    let lists = || proxy.count(|request| request.is("list", "services") || request.is("list", "pods"));
    let before = lists();
    holds_for(8, "nothing is listed", || lists() == before);

    let script = format!("{SERVE}; echo ready >/www/up; sleep 1d");
    let main = json!({"ports": [{"name": "web", "containerPort": 8080}], "command": ["sh", "-c", script]});
    deploy(&ns, json!({"containers": [container("main", &main.to_string())]}));
    gate.wait_for_phase("Passed");
}

#[test]
fn a_thousand_probes_that_hang_in_one_namespace_leave_room_for_another() {
    let cluster = Cluster::with_node();
    let (crowded, quiet) = (cluster.namespace(), cluster.namespace());
    let (hanging, prompt) =
        (Server::at(NODE).answering(Answer::Nothing), Server::at(NODE).answering(Answer::Http(200, "")));
    let gate = |ns: &Namespace, name: &str, server: &Server| {
        let spec = json!({"budget": "1h", "links": [{"name": "it", "waitFor": [{"http": {"url": server.url("/")}}]}]});
        let metadata = json!({"name": name, "labels": {"crowd": crowded.name}});
        ns.try_apply(
            json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": metadata, "spec": spec}),
        )
        .unwrap();
    };
    (0..1000).for_each(|number| gate(&crowded, &format!("gate-{number}"), &hanging));
    let namespaces = format!("--probe-namespaces={},{}", crowded.name, quiet.name);
    let operator = crowded.operator().shard(&format!("crowd={}", crowded.name));
    let _operator = operator.args(&[&namespaces, "--probe-networks", NODE]).start();
    wait_until("the crowd to have its share", || hanging.open_connections() >= 128);

    let before = hanging.connections();
    gate(&quiet, "quiet", &prompt);
    wait_until("the other namespace's try", || prompt.connections() > 0);
    // Had it queued behind them, all the crowd's waiting tries would have come first.
    assert!(hanging.connections() - before < 500, "{} tries came first", hanging.connections() - before);
    quiet.gate_named("quiet").wait_for_phase("Passed");
}

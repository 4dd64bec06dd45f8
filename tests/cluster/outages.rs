//! Reads and writes that fail, and how far the harm spreads.

use std::{io::Read, net::TcpStream, time::Duration};

use crate::support::{
    Cluster, Fault, Namespace, PATIENCE, Proxy, Request, assert_contains, holds_for, link, seconds_between, text,
    wait_until,
};

fn reads_widgets(request: &Request) -> bool {
    request.resource == "widgets"
}

#[test]
fn a_read_that_fails_at_the_deadline_is_retried() {
    for fault in [Fault::Refuse(503), Fault::BlackHole] {
        let ns = Namespace::new();
        ns.widget("a").set_ready(true);
        let proxy = Proxy::start(&ns.cluster);
        let _operator = ns.operator().through(&proxy).start();
        let outage = proxy.inject(fault, reads_widgets);
        let gate = ns.gate_on_widget("gate", "a", "budget: 1s, onFailure: Stop");

        gate.wait_for_message("only", "the read failed");
        gate.wait_until_link_has_spent("only", 4);
        drop(outage);

        gate.wait_for_phase("Passed");
    }
}

#[test]
fn a_read_that_keeps_failing_backs_off_and_is_named_a_minute_after_the_deadline() {
    let ns = Namespace::new();
    ns.widget("a").set_ready(true);
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let _outage = proxy.inject(Fault::Refuse(500), reads_widgets);

    let status = ns.gate_on_widget("gate", "a", "budget: 1s").wait_for_phase("Failed");

    let link = link(&status, "only");
    assert!(seconds_between(&link["deadline"], &link["finishedAt"]) >= 60.0, "{link}");
    assert_contains(text(&link["message"]), &["Widget/a", "the read failed", "injected by the test", "500"]);
    assert!(proxy.count(reads_widgets) < 45, "{} reads", proxy.count(reads_widgets));
}

fn no_link_fails_while_the_server_is_away(fault: Fault) {
    let ns = Namespace::new();
    ns.widget("a").set_ready(true);
    let proxy = Proxy::start(&ns.cluster);
    let operator = ns.operator().through(&proxy).start();
    // Gates are spared, or a wrong verdict could not be stored.
    let outage = proxy.inject(fault, |request| request.group != "installgate.io");
    let gate = ns.gate_on_widget("gate", "a", "budget: 1s, onFailure: Stop");

    gate.wait_until_link_has_spent("only", 70);
    assert_eq!(operator.http_get("/healthz").unwrap().0, 200);
    drop(outage);

    gate.wait_for_phase("Passed");
}

#[test]
fn a_server_that_does_not_answer_fails_no_link_however_long_it_is_away() {
    no_link_fails_while_the_server_is_away(Fault::Drop);
}

#[test]
fn a_load_balancer_that_answers_for_the_server_fails_no_link_either() {
    no_link_fails_while_the_server_is_away(Fault::Refuse(502));
}

#[test]
fn a_write_that_is_throttled_or_loses_its_reply_keeps_the_run_and_its_events() {
    let ns = Namespace::new();
    ns.widget("a").set_ready(true);
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let mut faults = vec![Fault::LoseReply, Fault::Refuse(429)];
    let _rule = proxy.inject_with(move |request| faults.pop_if(|_| request.is_status_write()));
    let gate = ns.gate_on_widget("gate", "a", "budget: 1h");

    assert_eq!(gate.wait_for_phase("Passed")["run"], 1);
    let expected = ["RunStarted", "LinkPassed", "GatePassed"];
    let reasons: Vec<_> = gate.wait_for_events(&expected).into_iter().map(|event| event.reason).collect();
    assert_eq!(reasons, expected);
    let writes: Vec<_> = proxy.requests().into_iter().filter(Request::is_status_write).collect();
    assert!(writes[1].at - writes[0].at >= Duration::from_secs(1), "Retry-After was not obeyed");
}

#[test]
fn a_dead_aggregated_api_holds_up_only_its_own_gates() {
    let ns = Cluster::private().namespace();
    ns.apply(
        "
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.dead.example.com}
        spec:
          {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
           service: {namespace: default, name: none}, insecureSkipTLSVerify: true}
        ",
    );
    let is_dead = || ns.cluster.api().get("/apis/dead.example.com/v1").is_err_and(|error| error.code == 503);
    wait_until("the API to be registered", is_dead);
    let (widget, proxy) = (ns.widget("a"), Proxy::start(&ns.cluster));
    let _hang = proxy.inject(Fault::BlackHole, |request| request.group == "hung.example.com");
    let _operator = ns.operator().through(&proxy).start();
    let gate_on = |name: String, group: &str| {
        let target =
            format!("apiVersion: {group}.example.com/v1, kind: Pool, name: a, state: Absent, allowUnserved: true");
        ns.gate(&name, &format!("links: [{{name: only, waitFor: [{{{target}}}]}}]"))
    };
    let dead = gate_on("dead".into(), "dead");
    let hung: Vec<_> = (0..20).map(|number| gate_on(format!("hung-{number}"), "hung")).collect();

    let healthy = ns.gate_on_widget("healthy", "a", "budget: 1h");
    healthy.wait_for_message("only", "still working");
    widget.set_ready(true);

    healthy.wait_for_phase("Passed");
    assert_eq!(dead.wait_for_message("only", "503")["phase"], "Waiting");
    for gate in hung {
        assert_eq!(gate.wait_for_message("only", "did not answer")["phase"], "Waiting");
    }
}

#[test]
fn the_operator_is_alive_at_once_and_ready_only_when_it_has_listed_the_gates() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let outage = proxy.inject(Fault::Refuse(503), |request| request.resource == "installgates");
    let mut operator = ns.operator().through(&proxy).spawn();
    let code = |path| operator.http_get(path).map(|(code, _)| code);

    wait_until("it is alive", || code("/healthz") == Some(200));
    holds_for(2, "it is not ready", || code("/readyz") == Some(503));
    drop(outage);

    operator.wait_until_ready();
}

#[test]
fn a_connection_to_the_operator_that_sends_no_request_is_closed() {
    let ns = Namespace::new();
    let operator = ns.operator().start();
    let mut connection = TcpStream::connect(operator.address()).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();

    connection.read_to_end(&mut Vec::new()).expect("the operator kept it open");

    assert_eq!(operator.http_get("/healthz").unwrap().0, 200);
}

//! Replicas: one leads, and it stops writing before another starts.

use std::time::{Duration, Instant};

use crate::support::{
    Cluster, Fault, Gate, Namespace, Object, Operator, OperatorBuilder, Proxy, Request, holds_for, link, wait_for,
    wait_until,
};

fn leads(replica: &Operator) -> bool {
    replica.metric("installgate_leader", &[]) > 0.0
}

/// The position of the leader, once there is one.
pub fn leader_among(replicas: &[Operator]) -> usize {
    wait_for("a leader", || replicas.iter().position(leads))
}

fn replica(ns: &Namespace) -> OperatorBuilder {
    ns.operator().args(&["--leader-elect"])
}

/// A leader and a standby.
fn pair(first: &OperatorBuilder, second: &OperatorBuilder) -> (Operator, Operator) {
    let leader = first.start();
    wait_until("the first replica to lead", || leads(&leader));
    (leader, second.start())
}

fn waiting_gate(ns: &Namespace, name: &str) -> (Object, Gate) {
    let (widget, gate) = (ns.widget(name), ns.gate_on_widget(name, name, "budget: 1h"));
    gate.wait_for_message("only", "still working");
    (widget, gate)
}

fn is_write(request: &Request) -> bool {
    request.is_status_write() || request.is("create", "events")
}

#[test]
fn a_standby_writes_nothing_until_the_leader_is_killed_and_then_keeps_its_deadlines() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let (mut leader, standby) = pair(&replica(&ns), &replica(&ns).through(&proxy));
    let (widget, gate) = waiting_gate(&ns, "a");
    let before = gate.status();
    assert_eq!(proxy.count(is_write), 0);

    leader.kill();
    widget.set_ready(true);

    let after = gate.wait_for_phase("Passed");
    assert!(leads(&standby));
    assert_eq!(link(&after, "only")["deadline"], link(&before, "only")["deadline"]);
    assert_eq!(after["run"], 1);
}

#[test]
fn sigterm_frees_the_lease_and_a_free_lease_is_taken_at_first_sight() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let mut leader = replica(&ns).through(&proxy).start();
    let (widget, gate) = waiting_gate(&ns, "a");
    let lease = proxy.requests().into_iter().find(|request| request.is("get", "leases")).unwrap().path;

    leader.terminate().succeeds();
    assert!(ns.cluster.api().get(&lease).unwrap()["spec"]["holderIdentity"].is_null());

    let proxy = Proxy::start(&ns.cluster);
    let _successor = replica(&ns).through(&proxy).start();
    widget.set_ready(true);
    gate.wait_for_phase("Passed");
    // Waiting for the Lease to run out would take a look every second for 15 s.
    let looks = proxy.requests().into_iter().filter(|it| it.resource == "leases").take_while(|it| it.verb == "get");
    assert!(looks.count() <= 3);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_starts() {
    let ns = Namespace::new();
    let (old_wire, new_wire) = (Proxy::start(&ns.cluster), Proxy::start(&ns.cluster));
    let (old, mut new) = pair(&replica(&ns).through(&old_wire), &replica(&ns).through(&new_wire));
    let (widget, gate) = waiting_gate(&ns, "a");

    // It can still reach the gates, and each retry token asks it for a write.
    let cut = old_wire.inject(Fault::BlackHole, |request| request.resource == "leases");
    wait_until("the standby to write", || {
        gate.request_retry(&fastrand::u64(..).to_string());
        new_wire.count(is_write) > 0
    });
    gate.retry("last");

    let takeover = new_wire.requests().into_iter().find(|request| request.is("update", "leases")).unwrap().at;
    assert_eq!(old_wire.count(|request| request.is_status_write() && request.at >= takeover), 0);
    assert!(!leads(&old));
    assert_eq!(old.http_get("/healthz").unwrap().0, 200);

    drop(cut);
    new.terminate();
    widget.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn a_leader_that_thaws_after_a_failover_writes_nothing() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let (mut old, new) = pair(&replica(&ns).through(&proxy), &replica(&ns));
    let (widget, gate) = waiting_gate(&ns, "a");
    // An Event about a status that it did write is still sent after a thaw.
    gate.wait_for_event("RunStarted");

    old.freeze();
    widget.set_ready(true);
    gate.wait_for_phase("Passed");
    widget.set_ready(false);
    gate.delete();
    let (_, gate) = waiting_gate(&ns, "a");
    let writes = proxy.count(is_write);
    old.thaw();

    wait_until("the old leader to stand by", || !leads(&old));
    holds_for(4, "it writes nothing", || proxy.count(is_write) == writes);
    assert!(leads(&new));
    assert_eq!(gate.status()["phase"], "Waiting");
}

#[test]
#[ignore = "part of make faults"]
fn long_form() {
    let ns = Cluster::private().namespace();
    let time = |name: &str, end: fn(&mut Operator)| {
        let once = |round: u64| {
            let (mut leader, mut standby) = pair(&replica(&ns), &replica(&ns));
            let (widget, gate) = waiting_gate(&ns, &format!("{name}-{round}"));
            // Each round ends the leader at another point between two renewals.
            std::thread::sleep(Duration::from_millis(400 * round));
            let start = Instant::now();
            end(&mut leader);
            widget.set_ready(true);
            gate.wait_for_phase("Passed");
            let taken = start.elapsed();
            standby.terminate();
            taken
        };
        let mut times: Vec<_> = (0..5).map(once).collect();
        times.sort();
        println!("from {name} to the next leader's first verdict: {times:.1?}");
    };
    time("sigkill", Operator::kill);
    time("sigterm", |leader| drop(leader.terminate()));
}

//! The faults: those of the processes one after another, and meanwhile those of the wire.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use fastrand::Rng;
use jiff::Timestamp;

use super::checker::Restart;
use crate::{
    failover::leader_among,
    support::{Cluster, Fault, Operator, PATIENCE, Proxy, WatchFault},
};

type Replicas = [Operator; 2];

fn pause(rng: &mut Rng, milliseconds: std::ops::Range<u64>) {
    sleep(Duration::from_millis(rng.u64(milliseconds)));
}

pub fn disturb_processes(cluster: &Cluster, replicas: &mut Replicas, rng: &mut Rng) -> Restart {
    let restarted = Cell::new((Timestamp::MIN, Timestamp::MIN));
    let kill = |replicas: &mut Replicas| replicas[leader_among(replicas)].restart();
    let freeze = |replicas: &mut Replicas| {
        let leader = leader_among(replicas);
        replicas[leader].freeze();
        leader_among(std::slice::from_ref(&replicas[1 - leader]));
        // The new leader gets ahead, so that the old one wakes with results that are out of date.
        sleep(Duration::from_secs(2));
        replicas[leader].thaw();
    };
    let restart = |_: &mut Replicas| {
        let began = Timestamp::now();
        cluster.stop_apiserver();
        cluster.start_apiserver();
        restarted.set((began, Timestamp::now()));
    };
    let mut faults: [&dyn Fn(&mut Replicas); 3] = [&kill, &freeze, &restart];
    rng.shuffle(&mut faults);
    for fault in faults {
        pause(rng, 2_000..4_000);
        // Too short for a failover.
        let leader = leader_among(replicas);
        replicas[leader].freeze();
        pause(rng, 2_000..6_000);
        replicas[leader].thaw();
        pause(rng, 4_000..6_000);
        fault(replicas);
        leader_among(replicas);
    }
    restarted.get().0..restarted.get().1
}

#[derive(Clone, Copy)]
enum Wire {
    /// Strikes this share of the requests for a few seconds.
    Requests(Fault, f64),
    Watches(WatchFault),
}

const WIRE: [(&str, Wire); 6] = [
    ("429", Wire::Requests(Fault::Refuse(429), 0.5)),
    ("503", Wire::Requests(Fault::Refuse(503), 1.0)),
    ("lost reply", Wire::Requests(Fault::LoseReply, 0.3)),
    ("dropped watch", Wire::Watches(WatchFault::Drop)),
    ("black-holed watch", Wire::Watches(WatchFault::BlackHole)),
    ("expired watch", Wire::Watches(WatchFault::Expire)),
];

/// Goes on until `is_over` and every fault has struck. Counts the requests and watches that each one struck.
pub fn disturb_wire(proxy: &Proxy, rng: &mut Rng, is_over: impl Fn() -> bool) -> BTreeMap<&'static str, usize> {
    let (mut struck, mut round, mut over_at) = (BTreeMap::from(WIRE.map(|(name, _)| (name, 0))), Vec::new(), None);
    while over_at.is_none() || struck.values().any(|count| *count == 0) {
        over_at = over_at.or(is_over().then(Instant::now));
        assert!(over_at.is_none_or(|time| time.elapsed() < PATIENCE), "a fault found nothing to strike: {struck:?}");
        if round.is_empty() {
            round = WIRE.to_vec();
            rng.shuffle(&mut round);
        }
        let (name, fault) = round.pop().unwrap();
        pause(rng, 1_000..5_000);
        *struck.entry(name).or_default() += strike(proxy, fault, rng.fork());
    }
    struck
}

fn strike(proxy: &Proxy, fault: Wire, mut rng: Rng) -> usize {
    match fault {
        Wire::Watches(fault) => proxy.break_watches(fault, |watch| watch.resource == "widgets" || rng.bool()),
        Wire::Requests(fault, share) => {
            let struck = Arc::new(AtomicUsize::new(0));
            let (count, mut dice) = (struck.clone(), rng.fork());
            let _rule = proxy.inject(fault, move |_| {
                let strikes = dice.f64() < share;
                count.fetch_add(strikes.into(), Ordering::Relaxed);
                strikes
            });
            pause(&mut rng, 2_000..5_000);
            struck.load(Ordering::Relaxed)
        }
    }
}

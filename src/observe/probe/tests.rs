use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::*;
use crate::{
    api::Gate,
    chain::{Attempt, GapReason, Observation},
    concurrency::StallDetector,
    evaluate::probe::TryStage,
    observe::{LinkObserver, Mode, Update},
};

/// Each try takes this many seconds, and shows how things were when it began.
#[derive(Default)]
struct World {
    answer: Mutex<(bool, u64)>,
    tries: AtomicUsize,
}

impl Prober for Arc<World> {
    fn try_once<'a>(&'a mut self, _: &'a Slot) -> BoxFuture<'a, Outcome> {
        self.tries.fetch_add(1, Ordering::SeqCst);
        let (holds, seconds) = *self.answer.lock();
        let outcome = Outcome::reached(if holds { TryStage::Succeeded } else { TryStage::Found }, "");
        sleep(Duration::from_secs(seconds)).map(|()| outcome).boxed()
    }
}

/// A gate whose link started an hour ago or so, and has this many hours left.
fn gate(hours_left: i64) -> GateContext {
    let at = |hours| format!("{:.6}", Timestamp::now() + SignedDuration::from_hours(hours));
    let link = json!({"name": "it", "phase": "Waiting", "startedAt": at(-1), "deadline": at(hours_left)});
    let spec = json!({"links": [{"name": "it", "waitFor": [{"command": ["a"]}]}]});
    let gate = json!({"metadata": {"namespace": "shop", "uid": "1"}, "spec": spec, "status": {"observedGeneration": 1, "links": [link]}});
    let gate = GateContext::of(&serde_json::from_str::<Gate>(&gate.to_string()).unwrap()).unwrap();
    assert_eq!(gate.status.links.len(), 1);
    gate
}

fn observe(answer: (bool, u64), probing: &Arc<Probing>) -> (Arc<World>, ProbeObserver) {
    let (world, index) =
        (Arc::new(World { answer: answer.into(), ..World::default() }), TargetIndex { link: 0, target: 0 });
    (world.clone(), ProbeObserver::new(Box::new(world), probing.clone(), Arc::new(StallDetector::start()), index))
}

fn whys(updates: &[Update]) -> Vec<Option<Why>> {
    let why = |update: &Update| if let Update::State(state) = update { Some(state.why) } else { None };
    let mut whys: Vec<_> = updates.iter().map(why).collect();
    whys.dedup();
    whys
}

#[tokio::test(start_paused = true)]
async fn a_read_takes_a_success_only_while_it_is_fresh_and_of_this_attempt() {
    let (gate, (world, mut observer)) = (gate(1), observe((true, 0), &Arc::new(Probing::nothing())));
    observer.read(&gate, false).await;
    *world.answer.lock() = (false, 2);
    assert_eq!(whys(&observer.read(&gate, false).await), [Some(Why::Ready)]);
    assert_eq!(world.tries.load(Ordering::SeqCst), 1);
    sleep(Duration::from_secs(2)).await;
    assert_eq!(whys(&observer.read(&gate, false).await), [Some(Why::Unhealthy)]);

    *world.answer.lock() = (true, 0);
    observer.read(&gate, false).await;
    *world.answer.lock() = (false, 0);
    let mut retried = gate.clone();
    Arc::make_mut(&mut retried.status).links[0].started_at.as_mut().unwrap().0 = Timestamp::now();
    assert_eq!(whys(&observer.read(&retried, false).await), [Some(Why::Unhealthy)]);
}

#[tokio::test(start_paused = true)]
async fn a_window_closes_on_a_new_try_and_sees_every_failure_before_it() {
    let (gate, (world, mut observer)) = (gate(1), observe((true, 0), &Arc::new(Probing::nothing())));
    observer.read(&gate, false).await;
    for holds in [false, true] {
        *world.answer.lock() = (holds, 0);
        sleep(Duration::from_secs(5)).await;
    }
    let tries = world.tries.load(Ordering::SeqCst);
    assert_eq!(whys(&observer.read(&gate, true).await), [Some(Why::Unhealthy), Some(Why::Ready)]);
    assert_eq!(world.tries.load(Ordering::SeqCst), tries + 1);
    sleep(Duration::from_mins(1)).await;
    assert!(observer.changed().now_or_never().is_none(), "a try with no news woke the driver");
}

#[tokio::test(start_paused = true)]
async fn a_first_read_waits_for_a_slow_try_only_if_it_is_the_last_chance() {
    for (hours_left, why, seconds) in [(1, Why::Unreadable, 1), (0, Why::Ready, 4)] {
        let ((_, mut observer), began) = (observe((true, 4), &Arc::new(Probing::nothing())), Instant::now());
        assert_eq!(whys(&observer.read(&gate(hours_left), false).await), [Some(why)]);
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_read_waits_for_the_try_that_is_in_flight() {
    let (gate, (world, mut observer)) = (gate(1), observe((false, 0), &Arc::new(Probing::nothing())));
    observer.read(&gate, false).await;
    *world.answer.lock() = (true, 4);
    sleep(Duration::from_secs(5)).await;
    assert_eq!(whys(&observer.read(&gate, false).await), [Some(Why::Ready)]);
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_for_a_slot_is_a_gap_unless_the_gates_own_tries_caused_it() {
    for (gates, has_gap) in [(vec![1; 4], false), ((2..130).collect(), true)] {
        let (gate, probing) = (gate(1), Arc::new(Probing::nothing()));
        let Probing::Operator { limiter, .. } = &*probing else { unreachable!() };
        let (_, mut observer) = observe((true, 0), &probing);
        observer.read(&gate, false).await;
        let uids: Vec<_> = gates.iter().map(i32::to_string).collect();
        let taken = futures::future::join_all(uids.iter().map(|uid| limiter.acquire("shop", uid))).await;
        sleep(Duration::from_secs(20)).await;
        drop(taken);
        let updates = observer.read(&gate, true).await;
        assert_eq!(updates.contains(&Update::Gap(GapReason::PollsLapsed)), has_gap);
        assert_eq!(whys(&updates).pop(), Some(Some(Why::Ready)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_window_may_end_late_only_if_it_could_have_begun_in_time() {
    for (stable_for, is_late) in [("50m", true), ("70m", false)] {
        let (mut gate, (world, mut observer)) = (gate(1), observe((false, 0), &Arc::new(Probing::nothing())));
        Arc::make_mut(&mut gate.spec).links[0].stable_for = Some(stable_for.into());
        observer.read(&gate, false).await;
        *world.answer.lock() = (true, 3);
        observer.changed().await;
        assert_eq!(observer.refresh(&gate, false).await.contains(&Update::Gap(GapReason::LateChange)), is_late);
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_fails_while_its_neighbour_is_tried_keeps_the_link_from_passing() {
    let (mut gate, probing) = (gate(0), Arc::new(Probing::nothing()));
    let targets = &mut Arc::make_mut(&mut gate.spec).links[0].wait_for;
    targets.push(targets[0].clone());
    let ((quick, first), (_, second)) = (observe((true, 0), &probing), observe((true, 10), &probing));
    let observers = Mutex::new(vec![second, first]);
    let attempt = Attempt { run: 1, link: 0, started: Timestamp::now() };
    let link = LinkObserver::new(&gate, attempt, Mode::Open, None, |_| Box::new(observers.lock().pop().unwrap()));
    let breaks = sleep(Duration::from_secs(1)).map(|()| *quick.answer.lock() = (false, 0));
    let (observations, ()) = futures::future::join(link.unwrap().read(&gate, false, attempt.started), breaks).await;
    assert!(matches!(observations.last(), Some(Observation::Read { state, .. }) if !state.is_ready()));
}

#[tokio::test(start_paused = true)]
async fn namespaces_take_turns_when_all_slots_are_taken() {
    let (limiter, began) = (Arc::new(ProbeLimiter::default()), Instant::now());
    let (in_flight, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    for gate in 0..8000 {
        let (limiter, in_flight, most) = (limiter.clone(), in_flight.clone(), most.clone());
        tokio::spawn(async move {
            let _slot = limiter.acquire(&format!("crowd-{}", gate % 8), &gate.to_string()).await;
            most.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            sleep(NETWORK_TIMEOUT).await;
            in_flight.fetch_sub(1, Ordering::SeqCst);
        });
    }
    sleep(Duration::from_secs(1)).await;
    limiter.acquire("quiet", "quiet").await;
    assert_eq!((began.elapsed(), most.load(Ordering::SeqCst)), (NETWORK_TIMEOUT, 256));
}

//! A backend and an output that follow a script.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::{
    api::{EventReason, Gate, GateEvent, Phase, Problem, Spec, Status, TargetIndex},
    chain::{Attempt, GapReason, Priority},
    cluster::ApiError,
    concurrency::sleep_until,
    engine::{Backend, Engine, Finished, Output, WriteResult, drive},
    evaluate::TargetState,
    evidence::{Diagnosis, EvidenceRequest, SearchResult},
    health::Why,
    observe::{FixedState, Follower, GateContext, Observer, Update},
};

/// What happens to a target at some second.
#[derive(Clone, Copy)]
pub enum Cue {
    /// It changes, and its observer says so.
    Is(Why),
    /// It changes, and only a read shows that.
    Silently(Why),
    /// Its observer reports a change that did not happen.
    Claims(Why),
    Gap(GapReason),
    /// Its observer takes this many seconds to find that nothing has changed.
    SlowPoll(u64),
}

pub struct Script {
    start: Instant,
    cues: HashMap<String, Vec<(u64, Cue)>>,
    read_seconds: HashMap<String, u64>,
    write_seconds: u64,
    /// Plays the API server's copy, and the watch of it.
    gate: watch::Sender<Arc<Gate>>,
    reads: Mutex<Vec<(u64, String)>>,
    writes: Mutex<Vec<(u64, Arc<Status>)>>,
    events: Mutex<Vec<EventReason>>,
}

/// The links are named l0, l1 and so on. `waitFor` lists targets by name, and defaults to the link's own name.
fn gate(links: &str) -> Gate {
    let mut links: Vec<Value> = serde_saphyr::from_str(links).unwrap();
    for (index, link) in links.iter_mut().enumerate() {
        link["name"] = format!("l{index}").into();
        let names = link["waitFor"].as_array().cloned().unwrap_or(vec![link["name"].clone()]);
        link["waitFor"] = names.iter().map(|name| json!({"apiVersion": "v1", "kind": "Pod", "name": name})).collect();
    }
    let metadata = json!({"namespace": "ns", "name": "gate", "generation": 1, "resourceVersion": "1"});
    serde_json::from_str(&json!({"metadata": metadata, "spec": {"links": links}}).to_string()).unwrap()
}

impl Script {
    pub fn new(links: &str) -> Self {
        Self {
            start: Instant::now(),
            cues: HashMap::new(),
            read_seconds: HashMap::new(),
            write_seconds: 0,
            gate: watch::Sender::new(Arc::new(gate(links))),
            reads: Mutex::default(),
            writes: Mutex::default(),
            events: Mutex::default(),
        }
    }

    pub fn target(mut self, name: &str, cues: &[(u64, Cue)]) -> Self {
        self.cues.insert(name.into(), cues.to_vec());
        self
    }

    pub fn read_takes(mut self, name: &str, seconds: u64) -> Self {
        self.read_seconds.insert(name.into(), seconds);
        self
    }

    pub fn write_takes(self, write_seconds: u64) -> Self {
        Self { write_seconds, ..self }
    }

    pub fn start(self) -> Run {
        let script = Arc::new(self);
        let engine = Engine { backend: Box::new(script.clone()), output: script.clone(), is_stopping: false.into() };
        Run { driver: Some(tokio::spawn(drive(Arc::new(engine), script.gate.subscribe()))), script }
    }

    fn second(&self) -> u64 {
        self.start.elapsed().as_secs()
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    /// Gives the new resource version.
    fn store(&self, change: impl FnOnce(&mut Gate)) -> String {
        self.gate.send_modify(|gate| {
            let gate = Arc::make_mut(gate);
            gate.resource_version = (gate.resource_version.parse::<u64>().unwrap() + 1).to_string();
            change(gate);
        });
        self.gate.borrow().resource_version.clone()
    }
}

pub struct Run {
    script: Arc<Script>,
    driver: Option<JoinHandle<Finished>>,
}

impl Run {
    pub async fn until(&self, second: u64) {
        sleep_until(Some(self.script.at(second))).await;
    }

    pub async fn finish(mut self) -> Self {
        timeout(Duration::from_hours(1), self.driver.take().unwrap()).await.expect("the driver never ends").unwrap();
        self
    }

    pub fn edit(&self, links: &str) {
        self.script.store(|stored| (stored.spec, stored.generation) = (gate(links).spec, stored.generation + 1));
    }

    /// The second and the target of each read.
    pub fn reads(&self) -> Vec<(u64, String)> {
        self.script.reads.lock().clone()
    }

    /// The second and the phase of each write.
    pub fn phases(&self) -> Vec<(u64, Phase)> {
        self.script.writes.lock().iter().map(|(second, status)| (*second, status.phase.clone().unwrap())).collect()
    }

    pub fn status(&self) -> Arc<Status> {
        self.script.gate.borrow().status.clone()
    }

    pub fn events(&self) -> Vec<EventReason> {
        self.script.events.lock().clone()
    }
}

impl Backend for Arc<Script> {
    fn now(&self) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0) + self.start.elapsed()
    }

    fn expression_problems<'a>(&'a self, _: &'a Gate, _: &'a Spec) -> BoxFuture<'a, Vec<Problem>> {
        Box::pin(async { Vec::new() })
    }

    fn observer(&self, gate: &GateContext, index: TargetIndex) -> Box<dyn Observer> {
        let name = gate.spec.target(index).name.clone().unwrap();
        Box::new(ScriptedObserver { script: self.clone(), name, delivered: 0 })
    }

    fn follower(&self, gate: &GateContext, result: Attempt) -> Follower {
        Follower::new(gate, result, None, |_| Box::new(FixedState(TargetState::new(Why::Ready, ""))))
    }

    fn argo_cd_problem(&self, _: &Gate, _: bool) -> BoxFuture<'static, Option<String>> {
        Box::pin(async { None })
    }

    fn preflight(&self, _: GateContext, _: usize) -> BoxFuture<'static, Result<crate::chain::Preflight, ApiError>> {
        Box::pin(std::future::pending())
    }

    fn search(&self, _: EvidenceRequest, _: Priority) -> BoxFuture<'static, Box<SearchResult>> {
        Box::pin(async { Box::default() })
    }

    fn capture(&self, _: EvidenceRequest) -> watch::Receiver<Diagnosis> {
        watch::channel(Diagnosis::default()).1
    }
}

impl Output for Script {
    fn write_status<'a>(
        &'a self,
        _: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<WriteResult, ApiError>> {
        Box::pin(async move {
            sleep(Duration::from_secs(self.write_seconds)).await;
            let stored = self.gate.borrow().clone();
            if stored.resource_version != version {
                return Ok(WriteResult::Conflict(stored));
            }
            self.writes.lock().push((self.second(), status.clone()));
            Ok(WriteResult::Written(self.store(|gate| gate.status = status.clone())))
        })
    }

    fn publish(&self, _: &Gate, events: Vec<GateEvent>) {
        self.events.lock().extend(events.iter().map(|event| event.reason));
    }

    fn quiet_period(&self) -> Duration {
        Duration::from_secs(10)
    }
}

struct ScriptedObserver {
    script: Arc<Script>,
    name: String,
    /// How many of its cues it has dealt with.
    delivered: usize,
}

impl ScriptedObserver {
    fn past_cues(&self) -> Vec<Cue> {
        let past = self.script.cues[&self.name].iter().filter(|(second, _)| *second <= self.script.second());
        past.map(|(_, cue)| *cue).collect()
    }
}

fn state(why: Why) -> Update {
    Update::State(TargetState::new(why, format!("{why:?}")))
}

impl Observer for ScriptedObserver {
    fn read<'a>(&'a mut self, _: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(async move {
            self.script.reads.lock().push((self.script.second(), self.name.clone()));
            let cues = self.past_cues();
            self.delivered = cues.len();
            let truth = cues.into_iter().rev().find_map(|cue| match cue {
                Cue::Is(why) | Cue::Silently(why) => Some(state(why)),
                Cue::Claims(_) | Cue::Gap(_) | Cue::SlowPoll(_) => None,
            });
            if let Some(seconds) = self.script.read_seconds.get(&self.name) {
                sleep(Duration::from_secs(*seconds)).await;
            }
            vec![truth.unwrap()]
        })
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        let next = self.script.cues[&self.name].get(self.delivered);
        Box::pin(sleep_until(next.map(|(second, _)| self.script.at(*second))))
    }

    fn refresh<'a>(&'a mut self, _: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        let new = self.past_cues().split_off(self.delivered);
        self.delivered += new.len();
        let seconds = new.iter().map(|cue| if let Cue::SlowPoll(seconds) = cue { *seconds } else { 0 }).sum();
        let updates = new.into_iter().filter_map(|cue| match cue {
            Cue::Is(why) | Cue::Claims(why) => Some(state(why)),
            Cue::Gap(reason) => Some(Update::Gap(reason)),
            Cue::Silently(_) | Cue::SlowPoll(_) => None,
        });
        let ready_at = Instant::now() + Duration::from_secs(seconds);
        Box::pin(async move {
            sleep_until(Some(ready_at)).await;
            updates.collect()
        })
    }
}

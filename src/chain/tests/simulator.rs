//! Plays the engine's part on a virtual clock, which jumps from one wake-up or change to the next.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    api::{
        self, Applied, Cause, CauseContext, Diagnostics, EventReason, Explanation, GateEvent, LinkPhase, Phase, Spec,
        Status, WaitingOn,
    },
    chain::{Action, Attempt, Desired, GapReason, LinkTracker, Observation, Plan, Priority, Step, advance},
    evaluate::{LinkState, Listed, Listing, MemberGraph, Progress, listing_of},
    health::{Hold, Verdict, Warning, Why},
    projects::flux::progress::{ApplyProgress, ApplyStage},
};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// What a link's targets are like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Is {
    /// With a stand-in for the UID.
    Ready(u64),
    /// It holds, with a container that must run until this second and has restarted this often.
    Held(i64, u64),
    /// It waits, and has advanced this often.
    Advanced(u64),
    Waiting,
    Degraded,
    Failed,
    Forbidden,
    /// Reads fail, though the API server answers.
    Erroring,
    Unreachable,
}

pub const READY: Is = Is::Ready(1);

pub struct Simulator {
    pub desired: Desired,
    pub status: Status,
    tracker: LinkTracker,
    pub step: Step,
    /// For each link, what it is like from each second on. It is `Waiting` before the first.
    timelines: Vec<Vec<(i64, Is)>>,
    pub now: i64,
    pub events: Vec<(i64, GateEvent)>,
    /// Each read's time, link and result.
    pub reads: Vec<(i64, usize, Is)>,
    pub searches: Vec<i64>,
    pub prompt_searches: Vec<i64>,
    pub cause: Option<Cause>,
    pub waiting_on: Option<WaitingOn>,
    pub recheck_at: Option<Timestamp>,
    pub warnings: Vec<Warning>,
    /// The objects that each link's lists show.
    pub objects: Vec<Vec<Value>>,
    /// Why those lists fail, if they do.
    pub unread: Option<Why>,
    pub kustomization: Option<ApplyProgress>,
    /// The first link's members from each second on. Its timeline must have an entry for the same seconds.
    pub members: Vec<(i64, Arc<MemberGraph>)>,
    pub context: CauseContext,
    /// What a capture finds, beside the cause.
    pub diagnostics: Diagnostics,
    pub early_captures: Vec<i64>,
}

/// A valid spec whose links, named l0, l1 and so on, have these further fields.
pub fn spec(links: &[Value]) -> Spec {
    let links = links.iter().enumerate().map(|(index, fields)| {
        let mut link =
            json!({"name": format!("l{index}"), "waitFor": [{"apiVersion": "v1", "kind": "Pod", "name": "p"}]});
        link.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        link
    });
    let spec = api::decode_spec(json!({"links": links.collect::<Vec<_>>()})).unwrap();
    assert_eq!(api::validate(&spec, "ns", "gate"), []);
    spec
}

pub fn at(second: i64) -> Timestamp {
    START + SignedDuration::from_secs(second)
}

/// Rounded up, as a timer is never early.
fn second_of(time: Timestamp) -> i64 {
    time.duration_since(START).as_secs() + i64::from(time.subsec_nanosecond() > 0)
}

impl Simulator {
    pub fn new(links: &[Value], timelines: &[&[(i64, Is)]]) -> Self {
        let mut simulator = Self::unread(links, timelines);
        simulator.settle();
        simulator
    }

    pub fn unread(links: &[Value], timelines: &[&[(i64, Is)]]) -> Self {
        Self {
            desired: Desired {
                plan: Ok(Plan::new(Arc::new(spec(links)))),
                uid: "uid".into(),
                namespace: "ns".into(),
                generation: 1,
                retry: None,
                has_kustomization: false,
            },
            status: Status::default(),
            tracker: LinkTracker::default(),
            step: Step::default(),
            timelines: timelines.iter().map(|timeline| timeline.to_vec()).collect(),
            now: 0,
            events: Vec::new(),
            reads: Vec::new(),
            searches: Vec::new(),
            prompt_searches: Vec::new(),
            cause: None,
            waiting_on: None,
            recheck_at: None,
            warnings: Vec::new(),
            objects: vec![Vec::new(); links.len()],
            unread: None,
            kustomization: None,
            members: Vec::new(),
            context: CauseContext::default(),
            diagnostics: Diagnostics::default(),
            early_captures: Vec::new(),
        }
    }

    pub fn state(&self, link: usize, second: i64) -> Is {
        let timeline = self.timelines.get(link).map_or(&[][..], Vec::as_slice);
        timeline.iter().rev().find(|(from, _)| *from <= second).map_or(Is::Waiting, |(_, state)| *state)
    }

    pub fn run_until(&mut self, end: i64) -> &mut Self {
        while self.now < end {
            let timeline = self.step.attempt.and_then(|attempt| self.timelines.get(attempt.link));
            let change = timeline.into_iter().flatten().map(|(from, _)| *from).find(|from| *from > self.now);
            self.now = [change, self.step.wake.map(second_of)].into_iter().flatten().fold(end, i64::min);
            if let Some(attempt) = self.step.attempt.filter(|_| change == Some(self.now)) {
                self.feed(Some((attempt, Observation::Change(self.link_state(attempt.link)))));
                self.report_members(attempt);
            }
            self.settle();
        }
        self
    }

    /// Only what survives JSON is left, and nothing is watched for `downtime`.
    pub fn restart(&mut self, downtime: i64) -> &mut Self {
        self.status = serde_json::from_value(serde_json::to_value(&self.status).unwrap()).unwrap();
        (self.tracker, self.now) = (LinkTracker::default(), self.now + downtime);
        self.settle()
    }

    pub fn relist(&mut self) -> &mut Self {
        let attempt = self.step.attempt.unwrap();
        self.feed(Some((attempt, Observation::Gap(GapReason::WatchExpired))));
        self.read(attempt);
        self.settle()
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Spec)) -> &mut Self {
        let mut spec = (*self.desired.plan.as_ref().unwrap().spec).clone();
        edit(&mut spec);
        self.replace(Ok(Plan::new(Arc::new(spec))))
    }

    pub fn replace(&mut self, plan: Result<Plan, Vec<api::Problem>>) -> &mut Self {
        (self.desired.plan, self.desired.generation) = (plan, self.desired.generation + 1);
        self.settle()
    }

    pub fn retry(&mut self, value: &str) -> &mut Self {
        self.desired.retry = Some(value.into());
        self.settle()
    }

    pub fn feed(&mut self, observed: Option<(Attempt, Observation)>) {
        self.step = advance(&self.desired, &mut self.status, &mut self.tracker, observed, at(self.now));
        self.events.extend(self.step.events.drain(..).map(|event| (self.now, event)));
        let (action, attempt) = (self.step.action, self.step.attempt);
        if let Some(attempt) = attempt.filter(|_| self.step.captures_early) {
            self.early_captures.push(self.now);
            let (explanation, diagnostics) = (self.explanation(), self.diagnostics(attempt));
            self.feed(Some((attempt, Observation::EarlyEvidence { explanation, diagnostics })));
        }
        if let (Some(Action::Search(priority)), Some(attempt)) = (action, attempt) {
            self.searches.push(self.now);
            self.prompt_searches.extend((priority == Priority::Prompt).then_some(self.now));
            let (explanation, recheck_at) = (Some(self.explanation()), self.recheck_at.take());
            self.feed(Some((attempt, Observation::Searched { explanation, recheck_at })));
        }
    }

    fn explanation(&self) -> Explanation {
        Explanation {
            cause: self.cause.clone(),
            waiting_on: self.waiting_on.clone(),
            context: self.context.clone(),
            ..Explanation::default()
        }
    }

    fn diagnostics(&self, attempt: Attempt) -> Box<Diagnostics> {
        Box::new(Diagnostics { link: format!("l{}", attempt.link), ..self.diagnostics.clone() })
    }

    fn report_members(&mut self, attempt: Attempt) {
        if let Some((_, graph)) = self.members.iter().rev().find(|(from, _)| *from <= self.now && attempt.link == 0) {
            self.feed(Some((attempt, Observation::Members(graph.clone()))));
        }
    }

    pub fn clue(&mut self, priority: Priority) -> &mut Self {
        self.feed(Some((self.step.attempt.unwrap(), Observation::Clue(priority))));
        self.settle()
    }

    pub fn settle(&mut self) -> &mut Self {
        self.feed(None);
        for _ in 0..1000 {
            match (self.step.action, self.step.attempt) {
                (Some(Action::Read), Some(attempt)) => self.read(attempt),
                (Some(Action::Compare), _) => {
                    let result = self.step.followed.unwrap();
                    let kustomization = Ok(self.kustomization.clone().map(Box::new));
                    self.feed(Some((result, Observation::Compared(self.all_listings(result), kustomization))));
                }
                (Some(Action::Evidence), Some(attempt)) => {
                    let diagnostics = self.diagnostics(attempt);
                    self.feed(Some((attempt, Observation::Evidence { explanation: self.explanation(), diagnostics })));
                }
                _ => {
                    assert!(self.step.wake.is_none_or(|wake| wake > at(self.now)), "a wake-up in the past would spin");
                    return self;
                }
            }
        }
        panic!("the chain never stops asking at {}", self.now);
    }

    fn read(&mut self, attempt: Attempt) {
        self.report_members(attempt);
        self.reads.push((self.now, attempt.link, self.state(attempt.link, self.now)));
        let (state, listings) = (self.link_state(attempt.link), self.listings(attempt.link));
        self.feed(Some((attempt, Observation::Read { began: at(self.now), state, listings })));
    }

    /// Replaces a link's objects, and reports that if they are being followed.
    pub fn deploy(&mut self, link: usize, objects: &[Value]) -> &mut Self {
        self.objects[link] = objects.to_vec();
        if let Some(result) = self.step.followed {
            self.feed(Some((result, Observation::Versions(self.all_listings(result)))));
        }
        self.settle()
    }

    pub fn kustomization_is(&mut self, stage: ApplyStage, revision: &str) -> &mut Self {
        let version = Applied { revision: revision.into(), generation: 1 };
        self.kustomization = Some(ApplyProgress { version, stage, timeout: SignedDuration::from_secs(60) });
        if let Some(result) = self.step.followed {
            self.feed(Some((result, Observation::Kustomization(self.kustomization.clone().map(Box::new)))));
        }
        self.settle()
    }

    fn all_listings(&self, result: Attempt) -> Vec<Vec<Listing>> {
        let spec = &self.desired.plan.as_ref().unwrap().spec;
        (0..result.link)
            .map(|link| if spec.follows(&spec.links[link]) { self.listings(link) } else { Vec::new() })
            .collect()
    }

    fn listings(&self, link: usize) -> Vec<Listing> {
        let objects = self.objects.get(link).cloned().unwrap_or_default();
        let mut listing = listing_of(&objects);
        if let Some(why) = self.unread {
            listing.objects = Listed::Unread(why, "it cannot be read".into());
        }
        vec![listing]
    }

    pub fn link_state(&self, link: usize) -> LinkState {
        let state = self.state(link, self.now);
        let (verdict, why, identity) = match state {
            Is::Ready(identity) => (Verdict::Ready, Why::Ready, identity),
            Is::Held(_, restarts) => (Verdict::Ready, Why::Ready, restarts),
            Is::Waiting | Is::Advanced(_) => (Verdict::Progressing, Why::Unhealthy, 0),
            Is::Degraded => (Verdict::Degraded, Why::Unhealthy, 0),
            Is::Failed => (Verdict::Failed, Why::Unhealthy, 1),
            Is::Forbidden => (Verdict::Progressing, Why::Forbidden, 0),
            Is::Erroring => (Verdict::Progressing, Why::Unreadable, 0),
            Is::Unreachable => (Verdict::Progressing, Why::Unreachable, 0),
        };
        let captured = BTreeMap::from([(format!("c{link}"), self.now.to_string())]);
        let message = format!("Pod/p{link}: {state:?}");
        let (hold, restarts) = match state {
            Is::Held(until, restarts) => {
                let length = SignedDuration::from_secs(60);
                (
                    Some(Box::new(Hold {
                        until: at(until),
                        length,
                        message: "it is young".into(),
                        follows_crash: false,
                        pod: None,
                    })),
                    restarts,
                )
            }
            _ => (None, 0),
        };
        let history = self.timelines.get(link).into_iter().flatten().filter(|(from, _)| *from <= self.now);
        let advances =
            history.filter_map(|(_, it)| if let Is::Advanced(count) = it { Some(*count) } else { None }).max();
        LinkState {
            verdict,
            why,
            message,
            subject: Some(format!("Pod/p{link}")),
            identity,
            captured,
            hold,
            warnings: self.warnings.clone(),
            progress: Progress { advances: advances.unwrap_or(0), ..Progress::default() },
            instances: restarts,
            breaking_restarts: restarts,
            last_restart: (restarts > 0).then(|| "it restarted".into()),
        }
    }

    /// A link's phase, and the seconds at which it started and finished.
    pub fn link(&self, index: usize) -> (LinkPhase, Option<i64>, Option<i64>) {
        let link = &self.status.links[index];
        (
            link.phase.clone(),
            link.started_at.as_ref().map(|time| second_of(time.0)),
            link.finished_at.as_ref().map(|time| second_of(time.0)),
        )
    }

    /// The gate's phase and reason.
    pub fn verdict(&self) -> (Phase, &str) {
        (self.status.phase.clone().unwrap(), &self.status.condition("Ready").unwrap().reason)
    }

    pub fn times_of(&self, reason: EventReason) -> Vec<i64> {
        self.events.iter().filter(|(_, event)| event.reason == reason).map(|(second, _)| *second).collect()
    }
}

//! Takes one gate as far as it can go.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Engine, WriteResult, desired,
    failure::{self, PendingEvidence},
    log,
    preflight::PreflightTimer,
    status_writer::StatusWriter,
};
use crate::{
    api::{EventReason, Gate, GateEvent, Status},
    chain::{self, Action, Attempt, Desired, LinkTracker, Observation, Priority, Remembered, Step},
    concurrency::{sleep_until, task},
    evidence::{ClueSubscription, EvidenceRequest, SearchResult},
    observe::{self, Follower, GateContext, LinkObserver, Mode},
};

/// Deadlines are wall-clock times and timers are not, so a long sleep is checked against the clock.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

pub struct Finished {
    pub updates: watch::Receiver<Arc<Gate>>,
    /// The newest resource version that was dealt with.
    pub version: String,
}

/// Returns when only an edit or a retry could change the gate's status, as under `rerun: Never`, or when `updates` closes.
pub async fn drive(engine: Arc<Engine>, mut updates: watch::Receiver<Arc<Gate>>) -> Finished {
    let gate = updates.borrow_and_update().clone();
    let span = tracing::debug_span!("gate", namespace = gate.namespace, name = gate.name);
    let mut driver = Driver {
        desired: Box::pin(desired::of(&engine, &gate)).await,
        status: gate.status.clone(),
        tracker: LinkTracker::default(),
        step: Step::default(),
        observer: None,
        follower: None,
        search: None,
        clues: None,
        early_evidence: None,
        late_evidence: None,
        preflight: PreflightTimer::resumed(&gate.status),
        writer: StatusWriter::new(engine.output.clone(), &gate),
        engine,
        gate,
    };
    driver.run(&mut updates).instrument(span).await;
    Finished { updates, version: driver.writer.version().to_owned() }
}

/// The task of one gate. It decides nothing itself: `chain::advance` does, and says in a `Step` what it needs next.
///
/// Each round of `run`
/// 1. takes a newer copy of the gate, if there is one;
/// 2. does what the step asks for, or else takes in what the observers have, and gives the result to the chain;
/// 3. sleeps until an observer, a search, a write, an edit or the step's timer wakes it.
///
/// `status` runs ahead of what is stored, so a chain of links that are all ready costs one write.
struct Driver {
    engine: Arc<Engine>,
    gate: Arc<Gate>,
    desired: Desired,
    status: Arc<Status>,
    tracker: LinkTracker,
    /// The chain's latest answer.
    step: Step,
    observer: Option<LinkObserver>,
    follower: Option<Follower>,
    search: Option<AbortOnDropHandle<(Attempt, Box<SearchResult>)>>,
    /// Tells when what the last search found may have changed.
    clues: Option<(Attempt, ClueSubscription)>,
    /// The evidence for a target that has failed, while its link has yet to.
    early_evidence: Option<AbortOnDropHandle<(Attempt, Observation)>>,
    /// The rest of the evidence for a failure that was reported without it.
    late_evidence: Option<AbortOnDropHandle<(Attempt, Observation)>>,
    preflight: PreflightTimer,
    writer: StatusWriter,
}

impl Driver {
    async fn run(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) {
        loop {
            // A copy that comes during a write may be that write, which cannot be told until it is answered.
            if !self.writer.is_writing() {
                let update = match (self.writer.take_refusal(), updates.has_changed()) {
                    // What was not written is left to the next leader, with its Events.
                    (_, Err(_)) if self.engine.is_stopping() => return,
                    (Some(WriteResult::Gone), _) | (_, Err(_)) => return self.writer.abandon(&self.gate),
                    (Some(WriteResult::Conflict(gate)), _) => Some(gate),
                    (_, Ok(changed)) => changed
                        .then(|| updates.borrow_and_update().clone())
                        .filter(|gate| gate.compare_version(self.writer.version()).is_ge()),
                };
                if let Some(gate) = update {
                    Box::pin(self.take_update(gate)).await;
                    continue;
                }
            }
            self.engine.output.evaluated();
            self.advance(None);
            // Boxed, since thousands of gates sleep at once, and each would keep the room for it.
            if Box::pin(self.act()).await {
                continue;
            }
            if self.share_stored_status()
                && self.observer.is_none()
                && self.step.followed.is_none()
                && self.late_evidence.is_none()
            {
                return;
            }
            self.start_preflight();
            if let Some(observed) = self.sleep(updates).await {
                self.advance(Some(observed));
            }
        }
    }

    /// Says whether the status is stored. Thousands of gates wait at once, so equal copies are not kept.
    fn share_stored_status(&mut self) -> bool {
        let is_stored = self.writer.has_stored(&self.status);
        if is_stored {
            self.status = self.writer.stored().clone();
        }
        is_stored
    }

    /// Calls the chain, and starts or stops the observer and the search to match its answer.
    fn advance(&mut self, observed: Option<(Attempt, Observation)>) {
        let input = observed.as_ref().map(|(_, observation)| log::observation(observation));
        let (status, now) = (Arc::make_mut(&mut self.status), self.engine.backend.now());
        let step = chain::advance(&self.desired, status, &mut self.tracker, observed, now);
        log::decision(&self.step, &step, input);
        self.step = step;
        for event in &self.step.events {
            match event.reason {
                EventReason::RunStarted => {
                    self.preflight.restart();
                    self.check_argo_cd();
                }
                EventReason::AccessMissing | EventReason::SpecMistake => self.writer.hurry(),
                _ => {}
            }
        }
        self.writer.queue(std::mem::take(&mut self.step.events));

        let wanted = self.step.attempt.map(|it| (it, Mode::Open)).or(self.step.stopped.map(|it| (it, Mode::Stopped)));
        if self.observer.as_ref().map(|it| (it.attempt(), it.mode())) != wanted {
            let earlier = self.observer.take().filter(|it| it.attempt().run == self.status.run);
            (self.search, self.clues) = (None, None);
            if let (Some((attempt, mode)), Some(gate)) = (wanted, self.context()) {
                let new_observer = |index| self.engine.backend.observer(&gate, index);
                self.observer = LinkObserver::new(&gate, attempt, mode, earlier, new_observer);
            }
        }
        self.follower.take_if(|it| Some(it.result()) != self.step.followed);
        if let Some(Action::Search(priority)) = self.step.action {
            self.start_search(priority);
        }
        if self.step.captures_early
            && let Some((attempt, request)) = self.evidence_request()
        {
            let evidence = failure::early(&self.engine, request);
            self.early_evidence = Some(task::spawn(async move { (attempt, evidence.await) }));
        }
    }

    /// Does what the chain wants, or else takes in what has changed. Says whether to go on without sleeping.
    async fn act(&mut self) -> bool {
        let (action, is_window_open, until) = (self.step.action, self.step.window.is_some(), self.wake_time());
        if action == Some(Action::Evidence) {
            return self.gather_evidence().await;
        }
        if self.follow_versions().await {
            return true;
        }
        let (Some(gate), Some(observer)) = (self.context(), &mut self.observer) else { return false };
        let (attempt, now) = (observer.attempt(), self.engine.backend.now());
        let work = async {
            if action == Some(Action::Read) {
                observer.read(&gate, is_window_open, now).await
            } else {
                observer.refresh(&gate, is_window_open, until).await
            }
        };
        let observations = self.writer.flush_during(&self.gate, &self.status, work).await;
        let remembered = Some(observer.remembered(&gate)).filter(|it| *it != Remembered::of(&self.status));
        drop(gate);
        for observation in remembered.map(Observation::Remembered).into_iter().chain(observations) {
            self.advance(Some((attempt, observation)));
        }
        // Changes alone do not count, or a busy set would keep a search's result from being taken.
        action == Some(Action::Read) || matches!(self.step.action, Some(Action::Read | Action::Compare))
    }

    /// Compares the versions, or takes in those that have changed. Says whether the chain was told anything.
    async fn follow_versions(&mut self) -> bool {
        let (Some(result), Some(gate)) = (self.step.followed, self.context()) else { return false };
        let must_compare = self.step.action == Some(Action::Compare);
        // The first lists of a follower must not delay the write of the result.
        if self.follower.is_none() && !must_compare && !self.writer.has_stored(&self.status) {
            return false;
        }
        let follower = self.follower.get_or_insert_with(|| self.engine.backend.follower(&gate, result));
        let work =
            async { if must_compare { vec![follower.compare(&gate).await] } else { follower.refresh(&gate).await } };
        let observations = self.writer.flush_during(&self.gate, &self.status, work).await;
        drop(gate);
        let has_news = !observations.is_empty();
        for observation in observations {
            self.advance(Some((result, observation)));
        }
        has_news
    }

    /// Argo CD shows no gate as waiting without its health script, so only an Event can say that it lacks it.
    fn check_argo_cd(&self) {
        if self.gate.is_applied_by_argo_cd() {
            let problem = self.engine.backend.argo_cd_problem(&self.gate, self.status.run == 1);
            let (output, gate) = (self.engine.output.clone(), self.gate.clone());
            tokio::spawn(async move {
                let event = problem.await.map(|note| GateEvent::new(EventReason::HealthScriptMissing, &note));
                output.publish(&gate, Vec::from_iter(event));
            });
        }
    }

    /// Says whether there was a link to gather it for.
    async fn gather_evidence(&mut self) -> bool {
        let Some((attempt, request)) = self.evidence_request() else { return false };
        // The capture is newer than whatever a running search has read.
        self.search = None;
        let (waiter, written) = oneshot::channel();
        let mut evidence = PendingEvidence::start(&self.engine, request, written);
        let has_ended = self.writer.flush_during(&self.gate, &self.status, evidence.ended_in_time()).await;
        self.writer.release_after_write(waiter);
        let so_far = evidence.so_far();
        self.late_evidence = (!has_ended).then(|| {
            task::spawn(async move {
                evidence.ended().await;
                (attempt, evidence.so_far())
            })
        });
        self.advance(Some((attempt, so_far)));
        true
    }

    fn start_search(&mut self, priority: Priority) {
        // The search may queue for minutes with the status that it is given.
        self.share_stored_status();
        let Some((attempt, request)) = self.evidence_request() else { return };
        let search = self.engine.backend.search(request, priority);
        self.search = Some(task::spawn(async move { (attempt, search.await) }));
    }

    /// Under `run` the permissions are the caller's, and the gate has been through `lint`.
    fn start_preflight(&mut self) {
        if self.preflight.is_due()
            && self.gate.is_stored()
            && let Some((gate, attempt)) = self.context().zip(self.step.attempt)
        {
            self.preflight.start(&self.engine, gate, attempt);
        }
    }

    /// Waits for anything that could change the status.
    async fn sleep(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) -> Option<(Attempt, Observation)> {
        if self.writer.has_refusal() {
            return None;
        }
        let (wake, takes_updates) = (self.step.wake.map(|_| self.wake_time()), !self.writer.is_writing());
        let target_changed = async {
            match &mut self.observer {
                Some(observer) => observer.changed().await,
                None => std::future::pending().await,
            }
        };
        let version_changed = async {
            match &mut self.follower {
                Some(follower) => follower.changed().await,
                None => std::future::pending().await,
            }
        };
        let clue = async {
            match &self.clues {
                Some((attempt, clues)) => (*attempt, Observation::Clue(clues.next().await)),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.writer.flush(&self.gate, &self.status) => {}
            changed = updates.changed(), if takes_updates => {
                if changed.is_ok() {
                    updates.mark_changed();
                }
            }
            (attempt, found) = task::join(&mut self.search) => {
                let SearchResult { explanation, recheck_at, clues } = *found;
                self.clues = clues.map(|clues| (attempt, clues));
                return Some((attempt, Observation::Searched { explanation, recheck_at }));
            }
            observed = task::join(&mut self.early_evidence) => return Some(observed),
            observed = task::join(&mut self.late_evidence) => return Some(observed),
            observed = self.preflight.ended() => return observed,
            () = version_changed => {}
            () = target_changed => {}
            observed = clue => return Some(observed),
            () = sleep_until(wake) => {}
        }
        None
    }

    /// Takes another copy of the gate.
    async fn take_update(&mut self, gate: Arc<Gate>) {
        let is_ours = self.writer.rebase(&gate);
        let is_edited = gate.generation != self.gate.generation;
        let earlier = self.desired.plan.clone().ok();
        if is_edited {
            self.desired = desired::of(&self.engine, &gate).await;
        }
        self.desired.retry.clone_from(&gate.retry);
        self.desired.has_kustomization = gate.kustomization().is_some();
        self.follower.take_if(|_| gate.kustomization() != self.gate.kustomization());
        self.gate = gate;

        let plans = earlier.as_ref().zip(self.desired.plan.as_ref().ok());
        let keeps_run = earlier.as_ref().map(|it| &it.digest) == self.desired.plan.as_ref().ok().map(|it| &it.digest);
        let keeps_observers = plans.is_some_and(|(old, new)| observe::is_observed_alike(&old.spec, &new.spec));
        if plans.is_some_and(|(old, new)| old.spec.service_account_name != new.spec.service_account_name) {
            self.preflight.restart();
        }
        // What was decided but not yet stored stands only if the edit cannot have changed it. A new run keeps it,
        // as history.
        let is_ahead = || !chain::differs_only_in_messages(self.writer.stored(), &self.status);
        let is_undone = !is_ours || (is_edited && keeps_run && is_ahead());
        if is_undone {
            self.status = self.gate.status.clone();
            self.writer.discard();
        }
        if is_undone || !keeps_run || !keeps_observers {
            tracing::debug!(is_edited, is_ours, keeps_run, "the gate has changed, so any window starts again");
            (self.observer, self.follower, self.search, self.clues) = (None, None, None, None);
            self.tracker = LinkTracker::default();
        }
    }

    /// `None` while the spec is invalid.
    fn context(&self) -> Option<GateContext> {
        let spec = self.desired.plan.as_ref().ok()?.spec.clone();
        Some(GateContext { gate: self.gate.clone(), spec, status: self.status.clone() })
    }

    fn evidence_request(&self) -> Option<(Attempt, EvidenceRequest)> {
        let observer = self.observer.as_ref()?;
        Some((observer.attempt(), EvidenceRequest::new(self.context()?, observer)))
    }

    fn wake_time(&self) -> Instant {
        let wait = self.step.wake.unwrap_or(Timestamp::MAX).duration_since(self.engine.backend.now());
        Instant::now() + Duration::try_from(wait).unwrap_or_default().min(LONGEST_SLEEP)
    }
}

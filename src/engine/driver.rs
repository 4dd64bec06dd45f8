//! Takes one gate as far as it can go.

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};

use super::{
    Engine, Stored, Task,
    inquiry::{self, Inquiry},
    lookout::Lookout,
    outbox::Outbox,
    scope::Scope,
    sleep_until,
};
use crate::{
    api::{self, Gate, Phase, Status},
    chain::{self, Attempt, Intent, Memory, Notes, Observation, Plan, Step, Want},
};

/// Deadlines are wall-clock times and timers are not, so a long sleep is checked against the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub struct Finished {
    pub updates: watch::Receiver<Arc<Gate>>,
    /// The newest resource version that was dealt with.
    pub version: String,
}

/// Returns when only an edit or a retry could change the gate's status, or when `updates` closes.
pub async fn drive(engine: Arc<Engine>, mut updates: watch::Receiver<Arc<Gate>>) -> Finished {
    let gate = updates.borrow_and_update().clone();
    let mut driver = Driver {
        intent: Box::pin(intent_of(&engine, &gate)).await,
        status: gate.status.clone(),
        memory: Memory::default(),
        step: Step::default(),
        lookout: None,
        search: None,
        late_evidence: None,
        outbox: Outbox::new(engine.clone(), &gate),
        engine,
        gate,
    };
    driver.run(&mut updates).await;
    Finished { updates, version: driver.outbox.version }
}

struct Driver {
    engine: Arc<Engine>,
    gate: Arc<Gate>,
    intent: Intent,
    /// Runs ahead of what is stored.
    status: Arc<Status>,
    memory: Memory,
    step: Step,
    lookout: Option<Lookout>,
    search: Option<Task<(Attempt, Observation)>>,
    late_evidence: Option<Task<(Attempt, Observation)>>,
    outbox: Outbox,
}

impl Driver {
    async fn run(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) {
        loop {
            if !self.outbox.is_writing() {
                let update = match (self.outbox.found.take(), updates.has_changed()) {
                    (Some(Stored::Gone), _) | (_, Err(_)) => return self.outbox.abandon(&self.gate),
                    (Some(Stored::Outdated(gate)), _) => Some(gate),
                    (_, Ok(changed)) => changed
                        .then(|| updates.borrow_and_update().clone())
                        .filter(|gate| gate.is_newer_than(&self.outbox.version)),
                };
                if let Some(gate) = update {
                    Box::pin(self.absorb(gate)).await;
                    continue;
                }
            }
            self.engine.output.evaluated();
            self.advance(None);
            if Box::pin(self.observe()).await {
                continue;
            }
            if self.outbox.has_stored(&self.status) {
                // Thousands of gates wait at once, so equal copies are not kept.
                self.status = self.outbox.stored.clone();
                if self.lookout.is_none() && self.late_evidence.is_none() {
                    return;
                }
            }
            let observed = self.idle(updates).await;
            if observed.is_some() {
                self.advance(observed);
            }
        }
    }

    fn advance(&mut self, observed: Option<(Attempt, Observation)>) {
        let status = Arc::make_mut(&mut self.status);
        self.step = chain::advance(&self.intent, status, &mut self.memory, observed, Timestamp::now());
        self.outbox.queue(std::mem::take(&mut self.step.notices));
        if self.lookout.as_ref().map(|lookout| lookout.attempt) != self.step.attempt {
            let earlier = self.lookout.take().filter(|lookout| lookout.attempt.run == self.status.run);
            self.search = None;
            self.lookout = self
                .step
                .attempt
                .zip(self.scope())
                .map(|(attempt, scope)| Lookout::new(scope, attempt, &Notes::of(&self.status), earlier));
        }
        if let (Some(Want::Cause), Some(lookout)) = (self.step.want, &self.lookout) {
            let (attempt, inquiry) = (
                lookout.attempt,
                Inquiry::new(lookout.scope.clone(), lookout.case(), &self.status, lookout.attempt.link),
            );
            self.search = Some(Task::spawn(async move { (attempt, inquiry.search().await) }));
        }
    }

    fn scope(&self) -> Option<Arc<Scope>> {
        self.intent
            .plan
            .as_ref()
            .ok()
            .map(|plan| Scope::new(&self.engine, &self.gate, &plan.spec, &self.status.captured))
    }

    /// Does what the chain wants, or else takes in what the watches brought. Says whether anything was observed.
    async fn observe(&mut self) -> bool {
        let Some(lookout) = &mut self.lookout else { return false };
        let (attempt, step, status) = (lookout.attempt, &self.step, &self.status);
        let written = (step.want == Some(Want::Evidence)).then(|| self.outbox.next_write());
        let (mut notes, late_evidence) = (Notes::of(status), &mut self.late_evidence);
        let work = async {
            let mut observed = if let Some(written) = written {
                let inquiry = Inquiry::new(lookout.scope.clone(), lookout.case(), status, attempt.link);
                let (evidence, running) = Box::pin(inquiry.capture(written)).await;
                *late_evidence = running.map(|mut capture| {
                    Task::spawn(async move { (attempt, inquiry::observation(inquiry::ended(&mut capture).await)) })
                });
                vec![evidence]
            } else if step.want == Some(Want::Read) {
                Box::pin(lookout.read(step.vouch)).await
            } else {
                lookout.catch_changes(step.vouch).await
            };
            if observed.is_empty() {
                tokio::select! {
                    biased;
                    () = lookout.look_ahead(&mut notes) => {}
                    () = sleep_until(step.wake.map(instant_of)) => {}
                }
            }
            lookout.take_notes(&mut notes);
            if notes != Notes::of(status) && !observed.iter().any(|it| matches!(it, Observation::Evidence { .. })) {
                observed.insert(0, Observation::Notes(notes));
            }
            observed
        };
        let observed = {
            let mut work = pin!(work);
            loop {
                tokio::select! {
                    biased;
                    observed = &mut work => break observed,
                    () = self.outbox.flush(&self.gate, status, true) => {}
                }
            }
        };
        let before = self.status.clone();
        let is_only_notes = matches!(observed[..], [Observation::Notes(_)]);
        let is_empty = observed.is_empty();
        observed.into_iter().for_each(|observation| self.advance(Some((attempt, observation))));
        // Notes that do not fit in status come back each time, and must not keep the gate from resting.
        !(is_empty || (is_only_notes && before == self.status))
    }

    /// Waits for anything that could change the status.
    async fn idle(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) -> Option<(Attempt, Observation)> {
        let poll = self.lookout.as_mut().and_then(Lookout::next_poll);
        let wake = self.step.wake.map(instant_of).into_iter().chain(poll).min();
        let bell = async {
            match &self.lookout {
                Some(lookout) => lookout.bell.notified().await,
                None => std::future::pending().await,
            }
        };
        let takes_updates = !self.outbox.is_writing();
        if takes_updates && self.outbox.found.is_some() {
            return None;
        }
        tokio::select! {
            biased;
            () = self.outbox.flush(&self.gate, &self.status, false) => {}
            changed = updates.changed(), if takes_updates => {
                if changed.is_ok() {
                    updates.mark_changed();
                }
            }
            observed = Task::finish(&mut self.search) => return Some(observed),
            observed = Task::finish(&mut self.late_evidence) => return Some(observed),
            () = bell => {}
            () = sleep_until(wake) => {}
        }
        None
    }

    /// Takes a newer copy of the gate.
    async fn absorb(&mut self, gate: Arc<Gate>) {
        let is_ours = self.outbox.rebase(&gate);
        let is_edited = gate.generation != self.gate.generation;
        let digest = |intent: &Intent| intent.plan.as_ref().ok().map(|plan| plan.digest.clone());
        let earlier_digest = digest(&self.intent);
        if is_edited {
            self.intent = intent_of(&self.engine, &gate).await;
        }
        self.intent.retry.clone_from(&gate.retry);
        self.gate = gate;
        let keeps_run = digest(&self.intent) == earlier_digest;
        // What was decided but not yet stored stands only if the edit cannot have changed it. A new run keeps it as history.
        let is_undone = !is_ours || (is_edited && keeps_run && chain_moved(&self.outbox.stored, &self.status));
        if is_undone {
            self.status = self.gate.status.clone();
            self.outbox.discard();
        }
        match (
            &mut self.lookout,
            self.intent
                .plan
                .as_ref()
                .ok()
                .map(|plan| Scope::new(&self.engine, &self.gate, &plan.spec, &self.status.captured)),
        ) {
            (Some(lookout), Some(scope))
                if keeps_run && !is_undone && lookout.scope.reader.viewer() == scope.reader.viewer() =>
            {
                lookout.scope = scope
            }
            _ => (self.lookout, self.search, self.memory) = (None, None, Memory::default()),
        }
    }
}

fn chain_moved(stored: &Status, status: &Status) -> bool {
    stored != status && !chain::differs_only_in_words(stored, status)
}

async fn intent_of(engine: &Engine, gate: &Gate) -> Intent {
    let plan = match &gate.spec {
        Err(problem) => Err(vec![problem.clone()]),
        Ok(spec) => {
            let (plan, status) = (Plan::new(spec.clone()), &gate.status);
            let mut problems = api::validate(spec, &gate.namespace, &gate.name);
            // Parsing expressions needs a worker, and a run that has started has been through it.
            let has_started = status.phase != Some(Phase::Invalid) && status.spec_digest.as_ref() == Some(&plan.digest);
            if problems.is_empty() && !has_started {
                problems = engine.sandbox.problems(&gate.uid, spec).await;
            }
            if problems.is_empty() { Ok(plan) } else { Err(problems) }
        }
    };
    Intent { plan, generation: gate.generation, retry: gate.retry.clone() }
}

fn instant_of(moment: Timestamp) -> Instant {
    let wait = Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + wait.min(LONGEST_SLEEP)
}

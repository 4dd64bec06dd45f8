//! Runs `health` on users' expressions in worker processes, where time and memory can be bounded.

mod limits;
mod pool;
mod protocol;
mod runaways;
mod scripts;
mod serve;
mod worker;

use std::{borrow::Cow, path::Path, sync::Arc, time::Instant};

use pool::WorkerPool;
use protocol::{Code, ItemResult, Operation, Tier};
use runaways::Runaways;
use scripts::Scripts;
use serde_json::Value;
pub use serve::serve;
use worker::WorkerFailure;

use crate::{
    api::{Problem, Spec, Target, limits::MESSAGE_BYTES},
    health::{self, Check, Facts, Judgement, Membership},
    text,
};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot read the health scripts: {0}")]
    HealthDir(String),
}

pub struct Sandbox {
    scripts: Scripts,
    pool: WorkerPool,
    runaways: Runaways,
}

impl Sandbox {
    /// Starts no process: workers start on first use.
    pub fn new(health_dir: Option<&Path>) -> Result<Self, SandboxError> {
        let scripts = health_dir.map(Scripts::read).transpose()?.unwrap_or_default();
        Ok(Self { scripts, pool: WorkerPool::default(), runaways: Runaways::default() })
    }

    /// One standing for each object, in order. `owner` identifies the gate, so that none can starve another.
    /// Whatever goes wrong is a Progressing standing that says so.
    pub async fn judge(&self, owner: &str, target: &Target, facts: &Facts, objects: &[Arc<Value>]) -> Vec<Membership> {
        let kind_script = health::uses_kind_rule(target).then(|| self.scripts.find(target.group(), &target.kind));
        let check = Check { target, kind_script: kind_script.flatten(), facts };
        if !check.runs_code() {
            return objects.iter().map(|object| check.judge(object, &|_| {})).collect();
        }
        // Boxed, so that the many gates with no expressions do not carry this future's size.
        Box::pin(self.judge_in_workers(owner, check, objects)).await
    }

    /// One runaway blocks the target whatever the other members are, so they are not run to find more.
    async fn judge_in_workers(&self, owner: &str, check: Check<'_>, objects: &[Arc<Value>]) -> Vec<Membership> {
        let Check { target, kind_script, facts } = check;
        let code = || self.runaways.key((serde_json::to_vec(target).ok(), kind_script));
        let input = |code: u64, object: &Value| self.runaways.key((code, &facts.revision, &facts.captured, object));
        let suspect = (!self.runaways.is_empty()).then(code).filter(|code| self.runaways.get(*code).is_some());
        let known = suspect.and_then(|code| {
            objects.iter().enumerate().find_map(|(at, object)| Some((at, self.runaways.get(input(code, object))?)))
        });
        let set = |code: u64| self.runaways.key((owner, code));
        let blocked = suspect.and_then(|code| self.runaways.blocking_set(set(code), Instant::now()));
        if let (Some(failure), None) = (blocked, &known) {
            return vec![unanswered(&failure, false); objects.len()];
        }
        let operation = Operation::Judge {
            target: Box::new(Cow::Borrowed(target)),
            kind_script: kind_script.map(Cow::Borrowed),
            facts: Cow::Borrowed(facts),
        };
        let before_known = &objects[..known.as_ref().map_or(objects.len(), |(at, _)| *at)];
        let tier = if suspect.is_some() { Tier::Full } else { Tier::Trial };
        let (answers, failure) = self.pool.run(owner, &operation, before_known, tier).await;
        if let (Some(failure), Some(object)) = (&failure, objects.get(answers.len())) {
            let code = code();
            self.runaways.note(code, failure);
            self.runaways.note(input(code, object), failure);
        }
        let mut memberships: Vec<_> = answers.into_iter().map(membership).collect();
        if let Some(failure) = failure.or(known.map(|(_, failure)| failure)) {
            if target.is_set() && matches!(failure, WorkerFailure::Runaway { .. }) {
                self.runaways.block_set(set(code()), &failure, Instant::now());
            }
            memberships.push(unanswered(&failure, true));
            memberships.resize(objects.len(), unanswered(&failure, false));
        }
        memberships
    }

    /// The expressions and scripts of `spec` that do not parse. Those that cannot be tried just now are let through,
    /// since they give their error when they are run.
    pub async fn problems(&self, owner: &str, spec: &Spec) -> Vec<Problem> {
        let (paths, sources): (Vec<_>, Vec<_>) = sources(spec).unzip();
        if sources.is_empty() {
            return Vec::new();
        }
        let errors = Box::pin(self.parse_errors(owner, &sources)).await;
        let problem = |(path, error): (String, Option<String>)| {
            Some(Problem { path, message: text::line(&format!("does not parse: {}", error?), MESSAGE_BYTES) })
        };
        paths.into_iter().zip(errors).filter_map(problem).collect()
    }

    /// For each source, up to the first that runs away.
    async fn parse_errors(&self, owner: &str, sources: &[Code<'_>]) -> Vec<Option<String>> {
        let known = |(at, source)| Some((at, self.runaways.get(self.runaways.key(source))?));
        let known = sources.iter().enumerate().find_map(known);
        let before_known = &sources[..known.as_ref().map_or(sources.len(), |(at, _)| *at)];
        let (answers, failure) = self.pool.run(owner, &Operation::Parse, before_known, Tier::Trial).await;
        if let (Some(failure), Some(source)) = (&failure, sources.get(answers.len())) {
            self.runaways.note(self.runaways.key(source), failure);
        }
        let error = |answer| if let ItemResult::Parsed(result) = answer { result.err() } else { None };
        let mut errors: Vec<_> = answers.into_iter().map(error).collect();
        match failure.or(known.map(|(_, failure)| failure)) {
            Some(WorkerFailure::Runaway { what, .. }) => errors.push(Some(what)),
            Some(WorkerFailure::Unavailable(why)) => tracing::warn!(owner, why, "cannot check that expressions parse"),
            None => {}
        }
        errors
    }
}

/// Every expression and script, with the path of its field.
fn sources(spec: &Spec) -> impl Iterator<Item = (String, Code<'_>)> {
    spec.links.iter().enumerate().flat_map(|(link, of_link)| {
        of_link.wait_for.iter().enumerate().flat_map(move |(position, target)| {
            let expressions = target.expressions().map(|(field, source)| (field, Code::Cel(source.into())));
            let script = target.lua.as_deref().map(|source| ("lua".to_owned(), Code::Lua(source.into())));
            let path = move |field| format!("spec.links[{link}].waitFor[{position}].{field}");
            expressions.chain(script).map(move |(field, source)| (path(field), source))
        })
    })
}

fn membership(answer: ItemResult) -> Membership {
    match answer {
        ItemResult::Judged(membership) => membership,
        ItemResult::Unreadable(error) => Membership::Member(Judgement::error("the object", &error)),
        ItemResult::Parsed(_) => {
            Membership::Member(Judgement::error("a worker process", "it answered another question"))
        }
    }
}

fn unanswered(failure: &WorkerFailure, is_culprit: bool) -> Membership {
    let mut judgement = match failure {
        WorkerFailure::Runaway { field, what } if field.is_empty() => Judgement::error("reading the object", what),
        WorkerFailure::Runaway { field, what } if is_culprit => Judgement::error(field, what),
        WorkerFailure::Runaway { field, what } => Judgement::error(field, &format!("on another member, {what}")),
        WorkerFailure::Unavailable(why) => Judgement::error("the sandbox", why),
    };
    // Only the culprit's standing is sure to stay until the object itself changes.
    judgement.depends_on_time = !is_culprit || matches!(failure, WorkerFailure::Unavailable(_));
    Membership::Member(judgement)
}

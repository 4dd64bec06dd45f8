//! Judges objects, each once for equal checks.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Owner, Sandbox,
    protocol::{ItemResult, Operation, Tier},
    recent::RecentMap,
    worker::WorkerFailure,
};
use crate::{
    api::Target,
    health::{self, Check, Details, Facts, Judgement, Membership},
    object::RawObject,
};

/// Less than this is judged at once, since to queue or to remember would cost more.
const TRIVIAL_BYTES: usize = 8 * 1024;
/// A larger object goes to a worker, since decoding it could take long, and many times its size.
const LARGEST_LOCAL_BYTES: usize = 128 * 1024;
/// After this much, other tasks get the thread.
const TURN_BYTES: usize = 32 * 1024;
/// Long enough for all the gates that one change wakes. Rules may read the clock, so it is no longer.
const VERDICT_LIFETIME: Duration = Duration::from_secs(2);

/// With the time at which each was reached. The weight is in bytes.
pub type RecentVerdicts = RecentMap<(Instant, Membership), { 1024 * 1024 }>;

impl Sandbox {
    /// One membership for each object, in order. Whatever goes wrong is a Progressing member that says so.
    pub async fn judge(
        &self,
        owner: Owner<'_>,
        target: &Target,
        facts: &Facts,
        objects: &[Arc<RawObject>],
    ) -> Vec<Membership> {
        let kind_script = health::uses_kind_rule(target).then(|| self.scripts.find(target.group(), &target.kind));
        let check = Check { target, kind_script: kind_script.flatten(), facts };
        let bytes: usize = objects.iter().map(|object| object.json().len()).sum();
        if objects.is_empty() || (!check.runs_code() && bytes <= TRIVIAL_BYTES) {
            return objects.iter().map(|object| judge_json(check, object.json(), &|_| {})).collect();
        }
        Box::pin(self.judge_in_turn(owner, check, objects)).await
    }

    pub fn has_script(&self, (group, kind): (&str, &str)) -> bool {
        self.scripts.find(group, kind).is_some()
    }

    async fn judge_in_turn(&self, owner: Owner<'_>, check: Check<'_>, objects: &[Arc<RawObject>]) -> Vec<Membership> {
        let check_key = self.key_of(owner, check);
        let keys: Vec<_> = objects.iter().map(|object| self.runaways.key((check_key, object.digest()))).collect();
        let _asking = self.questions.acquire(keys[0]).await;
        let recall = |key: &u64| self.verdicts.get(*key).filter(|(at, _)| at.elapsed() < VERDICT_LIFETIME);
        let mut memberships: Vec<_> = keys.iter().map(|key| recall(key).map(|(_, membership)| membership)).collect();

        let runs_code = check.runs_code();
        let needs_worker = |at: &usize| runs_code || objects[*at].json().len() > LARGEST_LOCAL_BYTES;
        let (remote, local): (Vec<_>, Vec<_>) =
            (0..objects.len()).filter(|at| memberships[*at].is_none()).partition(needs_worker);
        let items =
            |positions: &[usize]| positions.iter().map(|at| (keys[*at], objects[*at].json())).collect::<Vec<_>>();
        let mut judged = self.judge_here(owner, check, &items(&local)).await;
        judged.extend(self.judge_in_workers(owner, check, &items(&remote)).await);

        for (at, membership) in local.into_iter().chain(remote).zip(judged) {
            self.remember(keys[at], &membership);
            memberships[at] = Some(membership);
        }
        memberships.into_iter().flatten().collect()
    }

    /// Equal for two checks that give the same verdict on the same object, however they came by that object.
    fn key_of(&self, owner: Owner<'_>, Check { target, kind_script, facts }: Check<'_>) -> u64 {
        let name = target.name.as_ref().map(|_| String::new());
        let checks =
            Target { name, namespace: None, all_namespaces: None, selector: None, all: None, ..target.clone() };
        let gate = target.expressions().next().map(|_| (&facts.revision, &facts.captured));
        self.runaways.key((
            owner.tenant,
            serde_json::to_vec(&checks).ok(),
            kind_script,
            (facts.kind_has_status, facts.has_readable_status, facts.tracking, &facts.relation, &facts.subset),
            gate,
        ))
    }

    fn remember(&self, key: u64, membership: &Membership) {
        let text_bytes = match membership {
            Membership::Member(judgement) if judgement.depends_on_time => return,
            Membership::Member(it) => {
                let details = it.details.as_deref().map_or(0, Details::size);
                it.message.len() + it.captured.values().map(String::len).sum::<usize>() + details
            }
            Membership::Excluded | Membership::Finished { .. } => 0,
        };
        self.verdicts.insert(key, (Instant::now(), membership.clone()), 2 * size_of::<Membership>() + text_bytes);
    }

    async fn judge_here(&self, owner: Owner<'_>, check: Check<'_>, objects: &[(u64, &str)]) -> Vec<Membership> {
        if objects.is_empty() {
            return Vec::new();
        }
        let _turn = self.tenants.acquire(owner.tenant.to_owned()).await;
        let (mut memberships, mut bytes) = (Vec::new(), 0);
        for (_, json) in objects {
            memberships.push(judge_json(check, json, &|_| {}));
            bytes += json.len();
            if bytes > TURN_BYTES {
                bytes = 0;
                tokio::task::yield_now().await;
            }
        }
        memberships
    }

    /// Each object comes with the key of its question. One runaway blocks the target whatever the other members are,
    /// so they are not run to find more.
    async fn judge_in_workers(&self, owner: Owner<'_>, check: Check<'_>, objects: &[(u64, &str)]) -> Vec<Membership> {
        if objects.is_empty() {
            return Vec::new();
        }
        let Check { target, kind_script, facts } = check;
        let code = self.runaways.key((owner.tenant, serde_json::to_vec(target).ok(), kind_script));
        let set = self.runaways.key((owner, code));
        let known = objects.iter().enumerate().find_map(|(at, (key, _))| Some((at, self.runaways.get(*key)?)));
        if let (Some(failure), None) = (self.runaways.blocking_set(set, Instant::now()), &known) {
            return vec![unanswered(&failure, false); objects.len()];
        }
        let operation = Operation::Judge {
            target: Box::new(Cow::Borrowed(target)),
            kind_script: kind_script.map(Cow::Borrowed),
            facts: Box::new(Cow::Borrowed(facts)),
        };
        let before_known = &objects[..known.as_ref().map_or(objects.len(), |(at, _)| *at)];
        let items: Vec<_> = before_known.iter().map(|(_, json)| *json).collect();
        let tier = if self.runaways.get(code).is_some() { Tier::Full } else { Tier::Trial };
        let (answers, failure) = self.pool.run(owner, &operation, &items, tier).await;
        if let (Some(failure), Some((key, _))) = (&failure, objects.get(answers.len())) {
            self.runaways.note(code, failure);
            self.runaways.note(*key, failure);
        }
        let mut memberships: Vec<_> = answers.into_iter().map(membership).collect();
        if let Some(failure) = failure.or(known.map(|(_, failure)| failure)) {
            if target.is_set() && matches!(failure, WorkerFailure::Runaway { .. }) {
                self.runaways.block_set(set, &failure, Instant::now());
            }
            memberships.push(unanswered(&failure, true));
            memberships.resize(objects.len(), unanswered(&failure, false));
        }
        memberships
    }
}

/// Decodes an object and judges it, here or in a worker.
pub(super) fn judge_json(check: Check<'_>, json: &str, starting: &dyn Fn(&str)) -> Membership {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Head {
        api_version: Value,
        kind: Value,
        metadata: Value,
    }
    match serde_json::from_str(json) {
        Ok(object) => check.judge(&object, starting),
        Err(error) => {
            let Head { api_version, kind, metadata } = serde_json::from_str(json).unwrap_or_default();
            let head = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            let is_deep = error.to_string().starts_with("recursion limit");
            let why = if is_deep { "it is nested more than 127 levels deep".to_owned() } else { error.to_string() };
            check.judge_undecodable(&head, &why, starting)
        }
    }
}

fn membership(answer: ItemResult) -> Membership {
    match answer {
        ItemResult::Judged(membership) => membership,
        ItemResult::Unreadable(error) => Membership::Member(Judgement::error("the object", &error)),
        ItemResult::Parsed(_) | ItemResult::Mistake(_) | ItemResult::Unpacked(_) => {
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
    // Only the culprit's verdict is sure to stay until the object itself changes.
    judgement.depends_on_time = !is_culprit || matches!(failure, WorkerFailure::Unavailable(_));
    Membership::Member(judgement)
}

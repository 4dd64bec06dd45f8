//! What the operator reports. Gates stored by any release must decode here, so fields are only ever added.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Cause, Diagnostics, MemberStatus, MembersStatus, Spec, TargetIndex, WaitingOn, open_enum::open_enum};

/// Where the current run stands.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation that this status describes. -1 until an operator has seen the gate.
    pub observed_generation: i64,
    /// Waiting, Passed, Failed or Invalid.
    pub phase: Option<Phase>,
    /// Ready, and whichever of Reconciling, Stalled and Finished are True.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[schemars(with = "Vec<ConditionSchema>")]
    pub conditions: Vec<Condition>,
    /// The number of this run, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub run: i64,
    /// The UID of the gate that this run belongs to. A status that is restored onto another gate counts for nothing.
    pub gate_uid: Option<String>,
    /// The spec.revision of this run.
    pub revision: Option<String>,
    /// The latest spec.sourceRevision that the result is true of, or else the revision of the Kustomization that
    /// applied the gate.
    pub source_revision: Option<String>,
    /// The new version for which this run started by itself.
    pub trigger: Option<String>,
    /// Set while the targets' versions must be compared before the gate gives a result.
    pub recheck: Option<Box<Recheck>>,
    /// What the Kustomization that applied the gate was last seen to apply.
    pub applied: Option<Box<Applied>>,
    /// A digest of the revision and of the links' names and targets. A new one starts a new run.
    pub spec_digest: Option<String>,
    /// Links completed out of all links, such as 1/4.
    pub progress: Option<String>,
    /// The link that is waited for, or that failed.
    pub current_link: Option<String>,
    /// When the current link started.
    #[schemars(with = "Option<Timestamp>")]
    pub current_link_started_at: Option<MicroTime>,
    /// The current link's budget.
    pub current_link_budget: Option<String>,
    /// The sum of all budgets: the longest that a run can take.
    pub total_budget: Option<String>,
    /// One line for people: the cause if it is known, else what is waited on.
    pub summary: Option<String>,
    /// The values captured by the links that have passed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub captured: BTreeMap<String, String>,
    /// Each link of this run, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<LinkStatus>,
    /// What has gone wrong with the current link. Absent when there is no evidence.
    pub cause: Option<Cause>,
    /// Up to 4 more causes, each independent of the others. They have no logs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_causes: Vec<Cause>,
    /// Where the current link stands, while there is no cause.
    pub waiting_on: Option<WaitingOn>,
    /// The members of the current link, if it has a memberBudget.
    pub members: Option<Box<MembersStatus>>,
    /// The evidence gathered at this run's latest failure.
    pub diagnostics: Option<Box<Diagnostics>>,
    /// The 5 runs before this one, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastRun>,
    /// The last value of the installgate.io/retry annotation that was acted on.
    pub last_handled_retry: Option<String>,
    /// The outcomes of finished Jobs that may be deleted before their link looks at them, in this run or the next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobOutcome>,
    /// The resource version since which this run has followed its Jobs. After a restart, what happened to a Job that
    /// has no outcome yet is replayed from here.
    pub jobs_watched_from: Option<String>,
    /// The kinds of Absent targets that were served during this run, as Kind.group. Only these count as absent
    /// once they are no longer served.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub served_kinds: Vec<String>,
    /// What was last seen of the Jobs in whole installs and sets, since they may be deleted before their link passes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub member_jobs: Vec<MemberJob>,
}

// The schemas of k8s-openapi would be compiled for every Kubernetes type, and only this one is needed.
/// One aspect of the gate's state.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct ConditionSchema {
    /// Ready, Reconciling, Stalled or Finished.
    r#type: String,
    /// True, False or Unknown.
    status: String,
    /// Why, in one word for programs.
    reason: String,
    /// Why, for people.
    message: String,
    /// When its status last changed.
    last_transition_time: Timestamp,
    /// The generation of the gate that it describes.
    observed_generation: Option<i64>,
}

/// Why a result is withheld.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Recheck {
    /// What it waits for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The source revision that asked for it.
    pub source_revision: Option<String>,
    /// The Kustomization that applied the gate is applying a new version, and times out then.
    #[schemars(with = "Option<Timestamp>")]
    pub applying_until: Option<MicroTime>,
    /// Targets that are applied after the gate have until then to show a new version.
    #[schemars(with = "Option<Timestamp>")]
    pub not_before: Option<MicroTime>,
    /// The new version for which the next run is about to start.
    pub trigger: Option<String>,
    /// The run has not been reported as passed yet.
    #[serde(skip_serializing_if = "is_default")]
    pub first_pass: bool,
}

/// One version of a Kustomization.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Applied {
    /// The revision of its source.
    pub revision: String,
    /// The generation of its spec.
    pub generation: i64,
}

/// A Job as it was last seen. It succeeded, unless it has a failure or is unfinished.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberJob {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Why it failed.
    pub failure: Option<String>,
    /// It had not ended yet.
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: bool,
    /// Its UID.
    pub uid: Option<String>,
    /// When it was created.
    #[schemars(with = "Option<Timestamp>")]
    pub created_at: Option<Time>,
    /// If it is in a set: that target's position in the current link, from 0.
    pub set: Option<u8>,
}

impl MemberJob {
    pub fn has_succeeded(&self) -> bool {
        self.failure.is_none() && !self.unfinished
    }
}

open_enum! {
    Phase {
        Waiting = "Waiting",
        Passed = "Passed",
        Failed = "Failed",
        Invalid = "Invalid",
    }
}

/// One link of the run.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LinkStatus {
    /// The link's name.
    pub name: String,
    /// Pending, Waiting, Passed or Failed.
    pub phase: LinkPhase,
    /// When its budget began.
    #[schemars(with = "Option<Timestamp>")]
    pub started_at: Option<MicroTime>,
    /// Its start plus its budget.
    #[schemars(with = "Option<Timestamp>")]
    pub deadline: Option<MicroTime>,
    /// When it passed or failed.
    #[schemars(with = "Option<Timestamp>")]
    pub finished_at: Option<MicroTime>,
    /// It failed, and then passed after its deadline.
    #[serde(skip_serializing_if = "is_default")]
    pub overran: bool,
    /// Why it failed: BudgetExceeded, TargetFailed or PreconditionFailed.
    pub reason: Option<FailureReason>,
    /// It exceeded its noProgressFor, and not its budget.
    #[serde(skip_serializing_if = "is_default")]
    pub no_progress: bool,
    /// The noProgressFor that it exceeded.
    pub no_progress_for: Option<String>,
    /// The failOnCause for which a cause stood.
    pub fail_on_cause: Option<Box<str>>,
    /// The member that exceeded its budget.
    pub overdue_member: Option<Box<MemberStatus>>,
    /// With a memberBudget: the chain of members that decided its length. Each waited for the one before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub critical_path: Vec<MemberStatus>,
    /// What was seen of its targets.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What passed without the usual check, most important first. If there are many, the last line counts the rest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Hashes of the versions that it judged.
    pub versions: Option<Box<str>>,
    /// Its stability window was allowed to run past the deadline, because the operator had not been able to watch.
    #[serde(skip_serializing_if = "is_default")]
    pub window_extended: bool,
}

open_enum! {
    #[derive(Default)]
    LinkPhase {
        #[default]
        Pending = "Pending",
        Waiting = "Waiting",
        Passed = "Passed",
        Failed = "Failed",
    }
}

open_enum! {
    FailureReason {
        BudgetExceeded = "BudgetExceeded",
        TargetFailed = "TargetFailed",
        PreconditionFailed = "PreconditionFailed",
    }
}

/// An earlier run.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastRun {
    /// Its number.
    pub run: i64,
    /// Its spec.revision.
    pub revision: Option<String>,
    /// Its status.sourceRevision.
    pub source_revision: Option<String>,
    /// Its status.trigger.
    pub trigger: Option<String>,
    /// Passed, Failed, or Superseded if a new run began while it was waiting.
    pub outcome: RunOutcome,
    /// When it began.
    #[schemars(with = "Option<Timestamp>")]
    pub started_at: Option<MicroTime>,
    /// Why it was stuck.
    pub cause: Option<Cause>,
    /// The links that it started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<PastLink>,
}

open_enum! {
    RunOutcome {
        Passed = "Passed",
        Failed = "Failed",
        Superseded = "Superseded",
    }
}

/// A link of an earlier run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PastLink {
    /// The link's name.
    pub name: String,
    /// Its phase when the run ended.
    pub phase: LinkPhase,
    /// How long it took, such as 7m32s.
    pub duration: String,
}

/// How a Job with a TTL ended, as judged for one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobOutcome {
    /// The name of the link that waits for the Job.
    pub link: String,
    /// The target's position in that link, from 0.
    pub target: u8,
    /// The Job's UID.
    pub uid: String,
    /// When the TTL allows its deletion.
    #[schemars(with = "Timestamp")]
    pub expires_at: MicroTime,
    /// Ready or Failed.
    pub verdict: String,
    /// What was seen.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Up to this resource version no other Job had taken its name. After a restart, the rest is replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Later changes could not be replayed, so a success does not count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unverified: bool,
    /// The values that the target captures from it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub captured: BTreeMap<String, String>,
}

impl JobOutcome {
    pub const READY: &str = "Ready";
    pub const FAILED: &str = "Failed";

    pub fn is_of(&self, spec: &Spec, index: TargetIndex) -> bool {
        self.link == spec.links[index.link].name && usize::from(self.target) == index.target
    }

    /// For a Job of which no more is known. It may be gone from `gone_by` on.
    pub fn succeeded(link: &str, target: u8, gone_by: Timestamp, captured: BTreeMap<String, String>) -> Self {
        Self {
            link: link.into(),
            target,
            uid: String::new(),
            expires_at: MicroTime(gone_by),
            verdict: Self::READY.into(),
            message: "complete".into(),
            resource_version: None,
            unverified: false,
            captured,
        }
    }
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// The message and log of the cause, or else of what is waited on.
    pub fn explanation(&self) -> Option<(&String, Option<&String>)> {
        let of_cause = self.cause.as_ref().map(|it| (&it.message, it.log.as_ref()));
        of_cause.or(self.waiting_on.as_ref().map(|it| (&it.message, it.log.as_ref())))
    }

    /// `cause`, and then `otherCauses`.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.cause.iter().chain(&self.other_causes)
    }

    /// Moves on to another link, or to none, and drops what was said of the last.
    pub fn set_current_link(&mut self, name: Option<String>) {
        (self.current_link, self.cause, self.waiting_on, self.members) = (name, None, None, None);
        self.other_causes = Vec::new();
        self.member_jobs.retain(|job| job.set.is_none());
    }

    /// `waitingOn`, unless to show it would repeat the current link's message.
    pub fn distinct_waiting_on(&self) -> Option<&WaitingOn> {
        let link = &self.links[self.current_index()?];
        self.waiting_on.as_ref().filter(|waiting_on| !link.message.ends_with(&waiting_on.message))
    }

    /// Whether the run has passed or failed, even if a `recheck` withholds that.
    pub fn has_result(&self) -> bool {
        !self.links.is_empty() && self.current_index().is_none_or(|index| self.links[index].phase == LinkPhase::Failed)
    }

    /// How many links have passed or failed, from the first on.
    pub fn finished_links(&self) -> usize {
        self.current_index().map_or(self.links.len(), |index| index + usize::from(self.has_result()))
    }

    /// The source revision that is being deployed, which a `recheck` may not have confirmed yet.
    pub fn latest_source_revision(&self) -> Option<&String> {
        self.recheck.as_ref().and_then(|it| it.source_revision.as_ref()).or(self.source_revision.as_ref())
    }

    /// The position of the link that is waited for or that failed: the last one started, unless the gate passed.
    pub fn current_index(&self) -> Option<usize> {
        self.current_link.as_ref().and_then(|name| self.links.iter().position(|link| link.name == *name))
    }
}

impl LinkStatus {
    pub fn pending(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Takes back its failure.
    pub fn reopen(&mut self) {
        (self.phase, self.reason, self.finished_at) = (LinkPhase::Waiting, None, None);
        (self.no_progress, self.no_progress_for, self.overdue_member) = (false, None, None);
    }

    /// The time that it took, or has taken so far.
    pub fn spent(&self, now: Timestamp) -> Option<SignedDuration> {
        let end = self.finished_at.as_ref().map_or(now, |time| time.0);
        self.started_at.as_ref().map(|start| end.duration_since(start.0).max(SignedDuration::ZERO))
    }

    /// The budget that it started with, or was raised to.
    pub fn budget(&self) -> Option<SignedDuration> {
        Some(self.deadline.as_ref()?.0.duration_since(self.started_at.as_ref()?.0))
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

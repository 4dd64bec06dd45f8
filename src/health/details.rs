//! What a link needs to know of an object beside its verdict.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Check, Hold, JobInstance, Judgement, Membership, Milestone, gate, milestones, pod_template, serving, stable_hash,
    uses_kind_rule,
};
use crate::{
    api::{Link, Spec, State, Target, group_of},
    graph::{Edge, PodOwner, Relation, Subset},
    projects::{
        self,
        helm::ReleaseRecord,
        kubernetes::{self, uptime},
        order::Order,
        rules::{self, Arrival},
    },
    readiness::{Fields, Finding, Object, Verdict, Warning, Why, group_kind},
};

/// What a link follows beside its targets' verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Tracking {
    pub holds: bool,
    pub restarts: bool,
    pub progress: bool,
    pub clocks: bool,
}

impl Tracking {
    pub fn of(spec: &Spec, link: &Link) -> Self {
        Self {
            holds: !spec.is_precondition(link),
            restarts: !link.stable_for().is_zero(),
            progress: link.no_progress_for().is_some(),
            clocks: link.member_budget.is_some(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// To what must be ready too.
    pub edges: Vec<Edge>,
    pub hold: Option<Hold>,
    /// Changes when other containers run for the same object: one restarted, or a workload has a new pod template.
    pub instance: u64,
    /// The latest change of `instance`, in words.
    pub restart: Option<String>,
    pub milestones: Vec<Milestone>,
    /// It counts only while the object is ready.
    pub warning: Option<Warning>,
    /// Of a member that is a Job.
    pub job: Option<Box<JobInstance>>,
    /// When its TTL removes it, if it is a Job of a set and has ended.
    pub expires_at: Option<Timestamp>,
    pub record: Option<Box<ReleaseRecord>>,
    /// A hash of the revision that it is at, if `atRevision` asks for another.
    pub other_revision: Option<u64>,
    pub order: Option<Arc<Order>>,
}

impl Details {
    /// The memory that it takes, roughly.
    pub fn size(&self) -> usize {
        let of_edges: usize = self.edges.iter().map(|edge| 256 + 96 * edge.name_count()).sum();
        size_of::<Self>() + 128 + of_edges + self.milestones.len() * 64 + self.order.as_deref().map_or(0, Order::size)
    }

    pub fn with_warning(warning: Warning) -> Self {
        Self { warning: Some(warning), ..Self::default() }
    }

    pub fn with_edges(edges: impl IntoIterator<Item = Edge>) -> Self {
        Self { edges: edges.into_iter().collect(), ..Self::default() }
    }
}

/// Whether the verdict on one of a target's objects may rest on an edge of this `relation`. `via` led to that target.
/// The edges to members are left out, since only an object can show them.
pub fn counts_for_verdict(target: &Target, via: Option<&Relation>, relation: &Relation) -> bool {
    match relation {
        Relation::StandsFor | Relation::Runs { .. } | Relation::Deploys(_) => uses_kind_rule(target),
        Relation::ControlledBy { .. } => via.is_none() && target.wants_current_pods(),
        Relation::BindsBy { .. } | Relation::ProvidedBy(_) => via.is_some_and(Relation::leads_to_members),
        Relation::RoutesTo { .. } | Relation::ServedBy { .. } => {
            target.state() == State::Serving
                || target.is_plain_service()
                || matches!(via, Some(Relation::RoutesTo { .. }))
        }
        _ => false,
    }
}

impl Check<'_> {
    /// For a member of the target itself, or a stand-in.
    pub(super) fn details(&self, judged: Object<'_>, verdict: Verdict) -> Details {
        let object = judged.json;
        let (state, Tracking { holds, restarts, progress, .. }) = (self.target.state(), self.facts.tracking);
        let is_built_in = (uses_kind_rule(self.target) && self.kind_script.is_none()) || self.awaits_rollout(object);
        let (is_held, counts_restarts) = (holds && is_built_in, restarts && state == State::Ready);
        let mut details = match state {
            State::Absent if progress => {
                return Details { milestones: vec![milestones::of_leftover()], ..Details::default() };
            }
            State::Absent => return Details::default(),
            State::Serving => serving::details(object),
            _ if self.target.is_plain_service() && serving::selects_pods(object) => serving::details(object),
            _ if group_kind(object) == ("", "Pod") => of_pod(object, is_held, counts_restarts, self.facts.now),
            _ if kubernetes::has_pod_template(object) => of_workload(object, is_held, counts_restarts, progress),
            _ => Details::default(),
        };
        let stand_in = rules::stand_in(object).filter(|edge| is_built_in && edge.to.subset != Subset::Unknown);
        let counts = |edge: &Edge| counts_for_verdict(self.target, self.facts.relation.as_ref(), &edge.relation);
        let sources =
            projects::kind(group_kind(object)).source_edges(object, self.facts.argo_cd_application.as_deref());
        details
            .edges
            .extend(stand_in.into_iter().chain(pod_template::controller(object)).chain(sources).filter(counts));
        if is_built_in && verdict == Verdict::Ready {
            details.warning =
                details.warning.or_else(|| kubernetes::workload_warning(object)).or(gate::warning(judged));
        }
        if let Some(Arrival::NotYet(_, other)) = self.arrival(judged) {
            details.other_revision = other.map(stable_hash);
        }
        // Under `maxCount`, the wait may be for the TTL to remove it.
        let is_kept = verdict == Verdict::Failed || (verdict == Verdict::Ready && self.target.max_count().is_none());
        details.expires_at = self.job_expiry(object).filter(|_| is_kept);
        if progress {
            details.milestones = milestones::of(object, verdict == Verdict::Ready);
            details.milestones.extend(self.target.max_count().map(|_| milestones::of_leftover()));
        }
        details
    }

    /// `None` for a member or a stand-in, which its kind's rule judges.
    pub(super) fn judge_by_relation(&self, relation: &Relation, object: Object<'_>) -> Option<Membership> {
        let (json, tracking) = (object.json, self.facts.tracking);
        let exists = |details| Membership::Member(Judgement::exists(details));
        let mut membership = match relation {
            Relation::RecordedIn => {
                let Some(record) = ReleaseRecord::of(json) else { return Some(Membership::Excluded) };
                return Some(exists(Details { record: Some(Box::new(record)), ..Details::default() }));
            }
            // It is left from an earlier revision, and Helm replaces it when its turn comes.
            Relation::Hook { apply: Some(apply), .. }
                if json
                    .time("metadata.creationTimestamp")
                    .is_some_and(|it| it.as_second() < apply.began.as_second()) =>
            {
                return Some(Membership::Excluded);
            }
            Relation::MayHaveApplied { applier, members } if projects::has_applied(applier, json) => {
                return Some(exists(Details::with_edges(members.iter().cloned())));
            }
            Relation::MayHaveApplied { .. } => Membership::Excluded,
            Relation::BindsBy { .. } if json.text("volumeBindingMode") == "WaitForFirstConsumer" => {
                Finding::ready("waits for a consumer").into()
            }
            Relation::BindsBy { .. } => Finding::progressing("binds at once").into(),
            Relation::ProvidedBy(lack) => {
                let could = projects::kind((group_of(&lack.api_version), &lack.kind)).could_provide(lack, json);
                let exists = Finding::progressing("exists").with_why(Why::StillPresent);
                return Some(if could { exists.into() } else { Membership::Excluded });
            }
            Relation::Deploys(deployed) => match projects::kind(group_kind(json)).newer_revision(json, deployed) {
                Some(message) => Finding::progressing(message).with_why(Why::RequireUnmet).into(),
                None => Finding::ready("has no newer revision").into(),
            },
            Relation::RoutesTo { port } => Membership::Member(serving::backend(json, port.as_deref())),
            Relation::ServedBy { port, .. } => serving::endpoint_slice(json, port.as_ref()),
            Relation::ControlledBy { revision } => Membership::Member(pod_template::judge(json, revision)),
            Relation::Runs { .. } if kubernetes::is_leaving_pod(object) => Membership::Excluded,
            // A ReplicaSet that was adopted keeps its old name, and its pods must still make up the number.
            Relation::Runs { owner, at_least, .. } if !owner.owns(json) => {
                let counts = *at_least > 0 && kubernetes::is_of_replica_set(json);
                return Some(if counts { Finding::ready("is up").into() } else { Membership::Excluded });
            }
            Relation::Runs { are_held, at_least, .. } => {
                let stopped = uptime::stopped_container(json).filter(|_| *are_held);
                let pending = (*at_least > 0 && json.text("status.phase") == "Pending")
                    .then(|| Finding::progressing("has not started yet"));
                let judgement = Judgement::from(stopped.or(pending).unwrap_or_else(|| Finding::ready("is up")));
                Membership::Member(judgement.with_details(of_pod(json, *are_held, tracking.restarts, object.now)))
            }
            _ => return None,
        };
        if let (Membership::Member(judgement), true) = (&mut membership, tracking.progress) {
            judgement.details.get_or_insert_default().milestones = milestones::of(json, false);
        }
        Some(membership)
    }
}

fn of_pod(pod: &Value, is_held: bool, counts_restarts: bool, now: Timestamp) -> Details {
    let (instance, restart) = if is_held || counts_restarts { uptime::restarts(pod) } else { (0, None) };
    Details { hold: is_held.then(|| uptime::hold(pod, now)).flatten(), instance, restart, ..Details::default() }
}

fn of_workload(workload: &Value, is_held: bool, counts_restarts: bool, tracks_progress: bool) -> Details {
    let template = workload.at("spec.template");
    // A Job's pods are meant to end.
    let keeps_running = ["", "Always"].contains(&template.text("spec.restartPolicy"));
    let counts_restarts = counts_restarts && keeps_running;
    let are_held = is_held && keeps_running && (counts_restarts || uptime::lacks_probe(template.at("spec")));
    let selector = kubernetes::pod_selector(workload).filter(|_| are_held || counts_restarts || tracks_progress);
    let Some(selector) = selector else { return Details::default() };
    let at_least = kubernetes::wanted_pods(workload).filter(|_| are_held).and_then(|count| count.try_into().ok());
    let runs = Relation::Runs { owner: PodOwner::of(workload), are_held, at_least: at_least.unwrap_or(0) };
    let pods = Subset::Labelled(selector, None);
    Details {
        edges: vec![Edge::new(runs, kubernetes::POD, workload.text("metadata.namespace"), pods)],
        instance: stable_hash(template),
        restart: Some("its pod template changed".into()),
        ..Details::default()
    }
}

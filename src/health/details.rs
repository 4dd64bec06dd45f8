//! What a link needs to know of an object beside its verdict.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Check, InstallDetails, Judgement, Membership, Milestone, Verdict, Warning,
    finding::Finding,
    gate, kubernetes, milestones,
    object::{Fields, Object, group_kind},
    pod_template,
    relation::{self, PodOwner, Relation, Relative},
    rules, serving,
    uptime::{self, Hold},
    uses_kind_rule,
};
use crate::api::{Link, Spec, State};

/// What a link follows beside its targets' verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tracking {
    pub holds: bool,
    pub restarts: bool,
    pub progress: bool,
}

impl Tracking {
    pub fn of(spec: &Spec, link: &Link) -> Self {
        Self {
            holds: !spec.is_precondition(link),
            restarts: !link.stable_for().is_zero(),
            progress: link.no_progress_for().is_some(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Once the object itself holds, these must too.
    pub relations: Vec<Relation>,
    pub hold: Option<Hold>,
    /// Changes when other containers run for the same object: one restarted, or a workload has a new pod template.
    pub instance: u64,
    /// The latest change of `instance`, in words.
    pub restart: Option<String>,
    pub milestones: Vec<Milestone>,
    /// It counts only while the object is ready.
    pub warning: Option<Warning>,
    pub install: Option<Box<InstallDetails>>,
}

impl Details {
    /// The memory that it takes, roughly.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + 128
            + self.relations.len() * 256
            + self.milestones.len() * 64
            + self.install.as_deref().map_or(0, InstallDetails::size)
    }
}

impl Check<'_> {
    /// For a member of the target itself, or a stand-in.
    pub(super) fn details(&self, judged: Object<'_>, verdict: Verdict) -> Details {
        let object = judged.json;
        let (state, Tracking { holds, restarts, progress }) = (self.target.state(), self.facts.tracking);
        let is_built_in = (uses_kind_rule(self.target) && self.kind_script.is_none()) || self.awaits_rollout(object);
        let (is_held, counts_restarts) = (holds && is_built_in, restarts && state == State::Ready);
        let mut details = match state {
            State::Absent if progress => {
                return Details { milestones: milestones::of_leftover(), ..Details::default() };
            }
            State::Absent => return Details::default(),
            State::Serving => serving::details(object),
            _ if self.target.is_plain_service() && serving::selects_pods(object) => serving::details(object),
            _ if group_kind(object) == ("", "Pod") => of_pod(object, is_held, counts_restarts, self.facts.now),
            _ if relation::is_workload(object) => of_workload(object, is_held, counts_restarts, progress),
            _ => Details::default(),
        };
        details.relations.extend(is_built_in.then(|| rules::stand_in(object)).flatten());
        details.relations.extend(self.target.wants_current_pods().then(|| pod_template::controller(object)).flatten());
        if is_built_in && verdict == Verdict::Ready {
            details.warning =
                details.warning.or_else(|| kubernetes::workload_warning(object)).or(gate::warning(judged));
        }
        if progress {
            details.milestones = milestones::of(object, verdict == Verdict::Ready);
            details.milestones.extend(self.target.max_count().map(|_| milestones::of_leftover()).unwrap_or_default());
        }
        details
    }

    /// `None` for a stand-in, which is judged like any target.
    pub(super) fn judge_relative(&self, relative: &Relative, object: Object<'_>) -> Option<Membership> {
        let (json, tracking) = (object.json, self.facts.tracking);
        let mut membership = match relative {
            Relative::StandIn { .. } => return None,
            Relative::DelayingClass { .. } if json.text("volumeBindingMode") == "WaitForFirstConsumer" => {
                Membership::Member(Finding::ready("waits for a consumer").into())
            }
            Relative::DelayingClass { .. } => Membership::Member(Finding::progressing("binds at once").into()),
            Relative::Backend { port, .. } => Membership::Member(serving::backend(json, port.as_deref())),
            Relative::Endpoints { port, .. } => serving::endpoint_slice(json, port.as_ref()),
            Relative::Controller { revision, .. } => Membership::Member(pod_template::judge(json, revision)),
            Relative::Pods { .. } if kubernetes::is_leaving_pod(object) => Membership::Excluded,
            // A ReplicaSet that was adopted keeps its old name, and its pods must still make up the number.
            Relative::Pods { owner, at_least, .. } if !owner.owns(json) => {
                let counts = *at_least > 0 && relation::is_of_replica_set(json);
                return Some(if counts {
                    Membership::Member(Finding::ready("is up").into())
                } else {
                    Membership::Excluded
                });
            }
            Relative::Pods { are_held, at_least, .. } => {
                let stopped = uptime::stopped_container(json).filter(|_| *are_held);
                let pending = (*at_least > 0 && json.text("status.phase") == "Pending")
                    .then(|| Finding::progressing("has not started yet"));
                let judgement = Judgement::from(stopped.or(pending).unwrap_or_else(|| Finding::ready("is up")));
                Membership::Member(judgement.with_details(of_pod(json, *are_held, tracking.restarts, object.now)))
            }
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
    let selector = relation::pod_selector(workload).filter(|_| are_held || counts_restarts || tracks_progress);
    let Some(selector) = selector else { return Details::default() };
    let at_least = kubernetes::wanted_pods(workload).filter(|_| are_held).and_then(|count| count.try_into().ok());
    let to = Relative::Pods { selector, owner: PodOwner::of(workload), are_held, at_least: at_least.unwrap_or(0) };
    let mut hasher = DefaultHasher::new();
    template.hash(&mut hasher);
    Details {
        relations: vec![Relation { namespace: workload.text("metadata.namespace").into(), to }],
        instance: hasher.finish(),
        restart: Some("its pod template changed".into()),
        ..Details::default()
    }
}

//! A link that is not ready, as diagnosis needs it.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{
    UnmetTarget, distinct,
    unmet::{RootMember, root_members},
};
use crate::{
    api::{
        Cause, CauseReason, DiagnosticsSettings, Gate, LinkPhase, ObjectRef, Spec, Status, Target, TargetReport,
        group_of, limits,
    },
    evaluate::{Member, MemberGraph, Role, TargetState},
    health::{Why, has_nothing_to_check},
    projects::kubernetes::LASTING_WORKLOADS,
    text,
};

/// The pods of a set are more alike than other members.
const PODS_FOLLOWED: usize = 3;
const MEMBERS_FOLLOWED: usize = 8;
const MEMBERS_FOLLOWED_BY_WHY: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct StuckLink {
    pub gate_namespace: String,
    pub gate_name: String,
    /// The gate is in the cluster, where others can read its status. Under `run`, only the caller sees it.
    pub is_stored: bool,
    /// The gate's labels and annotations that name the Helm release or Flux object that applied it.
    pub owner_marks: Vec<(String, String)>,
    pub link: String,
    pub started: Timestamp,
    /// When another of its objects last appeared or became ready. What is missing may follow from that.
    pub advanced: Option<Timestamp>,
    /// It has failed, so whatever may be wrong is the cause.
    pub has_failed: bool,
    /// The causes that are reported now. They do not go back to being only waited on.
    pub known_causes: Vec<(CauseReason, String)>,
    /// What is not ready, in the order of the link's targets. Of a set, only the first few such objects.
    pub unmet: Vec<UnmetTarget>,
    /// Every target of the link, for `status.diagnostics`.
    pub targets: Vec<TargetReport>,
    /// The workloads that this link and those before it name. One of them may be a target's operator.
    pub workloads: Vec<ObjectRef>,
    /// Where the link's targets are. Empty if all are cluster-scoped.
    pub namespaces: Vec<String>,
    /// Its targets are all URLs, addresses or commands, and there may be no cluster.
    pub is_outside_cluster: bool,
    pub settings: DiagnosticsSettings,
    /// Every root is wanted, as by `why`, and not only the first few.
    pub is_exhaustive: bool,
    /// How many members that are not ready were left out of an exhaustive search.
    pub left_out: usize,
}

/// What the observers of a link show.
#[derive(Clone, Copy)]
pub struct LinkView<'a> {
    pub link: usize,
    /// One for each target.
    pub states: &'a [TargetState],
    /// Needed only if members depend on each other, have clocks, or must all be looked into.
    pub members: Option<&'a MemberGraph>,
    pub advanced: Option<Timestamp>,
    pub is_exhaustive: bool,
}

impl StuckLink {
    pub fn of(gate: &Gate, spec: &Spec, progress: &Status, view: LinkView<'_>) -> Self {
        let (LinkView { link, states, members, advanced, is_exhaustive }, wait_for) =
            (view, &spec.links[view.link].wait_for);
        let overdue = progress.links[link]
            .overdue_member
            .as_ref()
            .map(|member| (member.object.as_str(), member.namespace.as_deref().unwrap_or(&gate.namespace)));
        let is_overdue =
            |label: &str, namespace: Option<&str>| overdue == Some((label, namespace.unwrap_or(&gate.namespace)));
        let (mut unmet, mut left_out, mut only_waiting) = (Vec::new(), 0, HashSet::new());
        if let Some(graph) = members {
            let (all, mut roots) = (graph.members(), root_members(graph));
            roots.retain(|it| {
                !matches!(all[it.index].role, Role::Target(_)) && !states[all[it.index].target].is_ready()
            });
            roots.sort_by_key(|it| !is_overdue(&all[it.index].label(), all[it.index].object.key.namespace()));
            left_out = roots.len().saturating_sub(Self::most_followed(is_exhaustive));
            let start = |root: &RootMember| {
                let target = all[root.index].target;
                UnmetTarget::of_member(graph, root).within(&wait_for[target], &states[target])
            };
            unmet.extend(roots[..roots.len() - left_out].iter().map(start));
            let waiting = (0..all.len()).filter(|it| !all[*it].is_ready() && !graph.is_root(*it));
            only_waiting.extend(
                waiting.chain(unmet.iter().flat_map(|it: &UnmetTarget| it.blocked.clone())).map(|it| all[it].id),
            );
        }
        let mut targets = Vec::new();
        for (target, state) in wait_for.iter().zip(states) {
            let namespace = match &state.collection {
                Some(collection) => collection.namespace.clone(),
                None => target.namespace_or(&gate.namespace).filter(|_| target.needs_cluster()).map(str::to_owned),
            };
            let followed = if target.kind == "Pod" { PODS_FOLLOWED } else { MEMBERS_FOLLOWED };
            let objects = state.unready.iter().filter(|it| !only_waiting.contains(&Member::id_of(it))).take(followed);
            // An object that has restarted may be ready only between two crashes.
            let restarted = state.restarts.last.as_deref().filter(|_| state.is_ready());
            let is_whole = !state.is_ready() && state.unready.is_empty();
            let whole = is_whole.then(|| UnmetTarget::whole(target, state, namespace.clone()));
            // `why` cannot wait to see whether a container that has crashed stays up.
            let crash = state.hold.as_ref().filter(|hold| is_exhaustive && hold.follows_crash);
            let held = crash.map(|hold| UnmetTarget::new(target.to_string(), Why::Unhealthy, &hold.message));
            // The verdict follows the hooks that are Jobs.
            let hooks = state.hooks.iter().flat_map(|hooks| &hooks.started).filter(|hook| {
                hook.kind != "Job" && !has_nothing_to_check((group_of(&hook.api_version), &hook.kind), None)
            });
            let hooks = hooks.take(MEMBERS_FOLLOWED).map(|hook| UnmetTarget::of_hook(hook, namespace.as_deref()));
            let objects = objects.chain(restarted).map(UnmetTarget::of_object);
            for start in whole.into_iter().chain(objects).chain(held).chain(hooks) {
                match unmet.iter_mut().find(|known| known.is_same(&start)) {
                    Some(known) => known.verdict = known.verdict.max(start.within(target, state).verdict),
                    None => unmet.push(start.within(target, state)),
                }
            }
            targets.push(report(target, state, namespace));
        }
        for target in &mut unmet {
            target.is_overdue = is_overdue(&target.label, target.namespace.as_deref());
        }
        unmet.sort_by_key(|it| !it.is_overdue);
        let namespaces = targets.iter().map(|it| &it.namespace).chain(unmet.iter().map(|it| &it.namespace));
        // `why` has not been waiting, so nothing is given more time for its sake.
        let status = Some(&progress.links[link]).filter(|_| !is_exhaustive);
        Self {
            gate_namespace: gate.namespace.clone(),
            gate_name: gate.name.clone(),
            is_stored: gate.is_stored(),
            owner_marks: gate.owner_marks.clone(),
            link: spec.links[link].name.clone(),
            started: status.and_then(|it| it.started_at.as_ref()).map(|time| time.0).unwrap_or_default(),
            advanced,
            has_failed: status.is_some_and(|it| it.phase == LinkPhase::Failed),
            known_causes: progress.causes().map(Cause::identity).collect(),
            namespaces: distinct(namespaces.flatten()).cloned().collect(),
            is_outside_cluster: !spec.links[link].needs_cluster(),
            unmet,
            targets,
            workloads: spec.links[..=link]
                .iter()
                .flat_map(|it| &it.wait_for)
                .filter_map(|it| workload(it, gate))
                .collect(),
            settings: spec.diagnostics.clone().unwrap_or_default(),
            is_exhaustive,
            left_out,
        }
    }

    /// For all that is not ready in a namespace, or with an empty one in the cluster.
    pub fn of_survey(namespace: &str, graph: &MemberGraph) -> Self {
        let mut roots = root_members(graph);
        let rest = roots.split_off(roots.len().min(MEMBERS_FOLLOWED_BY_WHY));
        Self {
            gate_namespace: namespace.into(),
            unmet: roots.iter().map(|root| UnmetTarget::of_member(graph, root)).collect(),
            is_exhaustive: true,
            left_out: rest.iter().filter(|it| graph.members()[it.index].object.why != Why::NoRule).count(),
            ..Self::default()
        }
    }

    /// How many of `unmet` a search reads beneath. The others can still give a cause that needs no read.
    pub fn most_followed(is_exhaustive: bool) -> usize {
        if is_exhaustive { MEMBERS_FOLLOWED_BY_WHY } else { MEMBERS_FOLLOWED }
    }
}

fn workload(target: &Target, gate: &Gate) -> Option<ObjectRef> {
    let (api_version, kind) = LASTING_WORKLOADS.iter().find(|(_, kind)| *kind == target.kind)?;
    Some(ObjectRef::new(api_version, kind, target.namespace_or(&gate.namespace)?, target.name.as_ref()?))
}

fn report(target: &Target, state: &TargetState, namespace: Option<String>) -> TargetReport {
    let line = |text: &str| text::line(text, limits::MESSAGE_BYTES);
    let unready = if target.is_set() || target.is_install() { &state.unready[..] } else { &[] };
    let more = (state.progress.existing - state.progress.ready).saturating_sub(unready.len());
    TargetReport {
        more_stragglers: u32::try_from(more).ok().filter(|more| *more > 0 && !unready.is_empty()),
        target: line(&target.to_string()),
        namespace,
        expected: line(&target.expectation()),
        seen: line(&state.message),
        stragglers: unready.iter().map(|it| line(&it.to_string())).collect(),
    }
}

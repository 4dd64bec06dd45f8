//! Keeps the members' clocks in step with what is observed, and reports them in status.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{Chain, clocks::Clocks};
use crate::{
    api::{CauseReason, LinkPhase, MemberStatus, MembersStatus, format_duration, limits},
    evaluate::{MemberGraph, Turn},
    health::Verdict,
    text,
};

const MESSAGE_BYTES: usize = 200;

impl Chain<'_> {
    pub(super) fn follow_members(&mut self, index: usize, graph: &Arc<MemberGraph>) {
        let link = &self.status.links[index];
        let (Some(budget), Some(start)) = (self.spec.links[index].member_budget(), &link.started_at) else { return };
        let stored = self.status.members.as_ref().map_or("", |members| &members.clocks);
        let clocks = self.tracker.clocks.get_or_insert_with(|| Box::new(Clocks::restored(start.0, stored)));
        // Nothing is known of what the gate may not read.
        let is_stuck = self.status.cause.as_ref().is_some_and(|cause| cause.reason != CauseReason::Forbidden);
        clocks.update(graph, budget, is_stuck, self.now);
        self.status.members = Some(Box::new(members_status(clocks, &self.desired.namespace)));
        if self.has_more_time(index) {
            self.status.links[index].reopen();
        }
        // A link that has failed keeps the path that led to that.
        if self.status.links[index].phase == LinkPhase::Waiting {
            self.record_critical_path(index);
        }
    }

    /// Takes an edit of `memberBudget`.
    pub(super) fn follow_member_budget(&mut self, index: usize) {
        match (self.spec.links[index].member_budget(), &self.tracker.clocks) {
            (None, _) => (self.status.members, self.status.links[index].critical_path) = (None, Vec::new()),
            (Some(budget), Some(clocks)) if clocks.budget() != budget => {
                self.follow_members(index, &clocks.graph().clone());
            }
            _ => {}
        }
    }

    /// A member that waits for something outside the link is on its clock for as long as one cause stands.
    pub(super) fn follow_new_cause(&mut self, index: usize) {
        let Some(clocks) = &mut self.tracker.clocks else { return };
        let graph = clocks.graph().clone();
        if (0..graph.members().len()).any(|member| graph.turn(member) == Turn::Elsewhere) {
            clocks.drop_stand_by();
            self.follow_members(index, &graph);
        }
    }

    /// Whether the budget of the member that failed the link has been raised since, by an edit or by its annotation.
    fn has_more_time(&self, index: usize) -> bool {
        let (link, now) = (&self.status.links[index], Some(MicroTime(self.now)));
        let (Some(overdue), Some(members)) = (&link.overdue_member, &self.status.members) else { return false };
        let is_raised = |it: &MemberStatus| {
            (it.label(), &it.started_at) == (overdue.label(), &overdue.started_at)
                && it.deadline > overdue.deadline
                && it.deadline > now
        };
        link.phase == LinkPhase::Failed
            && link.deadline > now
            && !self.may_be_deploying()
            && members.active.iter().any(is_raised)
    }

    pub(super) fn record_critical_path(&mut self, index: usize) {
        let Some(clocks) = &self.tracker.clocks else { return };
        let step =
            |member| MemberStatus { message: String::new(), ..member_status(clocks, member, &self.desired.namespace) };
        self.status.links[index].critical_path = clocks.critical_path().into_iter().map(step).collect();
    }

    /// When a member fails the link unless it is ready.
    pub(super) fn member_deadline(&self) -> Option<Timestamp> {
        Some(self.tracker.clocks.as_ref()?.first_out()?.1)
    }

    /// The member that had run out of time by `began`.
    pub(super) fn overdue_member(&self, began: Timestamp) -> Option<Box<MemberStatus>> {
        let clocks = self.tracker.clocks.as_ref()?;
        let (member, _) = clocks.first_out().filter(|(_, deadline)| began >= *deadline)?;
        Some(Box::new(with_blocks(clocks, member, &self.desired.namespace)))
    }
}

/// `HelmRelease/db exceeded its 15m budget`.
pub(super) fn exceeded(member: &MemberStatus) -> String {
    format!("{} exceeded its {} budget", member.label(), format_duration(member.budget().unwrap_or_default()))
}

fn members_status(clocks: &Clocks, gate_namespace: &str) -> MembersStatus {
    let graph = clocks.graph();
    let is_stuck = |index: usize| graph.is_root(index) && graph.members()[index].object.verdict >= Verdict::Degraded;
    let unready = (0..graph.members().len()).filter(|index| graph.turn(*index) != Turn::Over);
    let (mut active, waiting): (Vec<_>, Vec<_>) = unready
        .partition(|&index| clocks.times(index).is_some() || is_stuck(index) || graph.turn(index) == Turn::Elsewhere);
    active.sort_by_cached_key(|&index| {
        (Reverse(is_stuck(index)), clocks.times(index).map_or(Timestamp::MAX, |times| times.deadline))
    });
    let more = active.split_off(active.len().min(limits::ACTIVE_MEMBERS));
    MembersStatus {
        active: active.into_iter().map(|index| with_blocks(clocks, index, gate_namespace)).collect(),
        more_active: count(&more),
        waiting: count(&waiting),
        clocks: clocks.encode(),
    }
}

fn with_blocks(clocks: &Clocks, index: usize, gate_namespace: &str) -> MemberStatus {
    MemberStatus { blocks: count(&clocks.graph().blocked_by(index)), ..member_status(clocks, index, gate_namespace) }
}

fn member_status(clocks: &Clocks, index: usize, gate_namespace: &str) -> MemberStatus {
    let (member, times) = (&clocks.graph().members()[index], clocks.times(index));
    let namespace = member.object.key.namespace().filter(|namespace| *namespace != gate_namespace);
    MemberStatus {
        object: text::line(&member.label(), limits::NAME_CHARS),
        namespace: namespace.map(|namespace| text::line(namespace, limits::LABEL_CHARS)),
        started_at: times.map(|times| MicroTime(times.started)),
        deadline: times.map(|times| MicroTime(times.deadline)),
        finished_at: times.and_then(|times| times.finished).map(MicroTime),
        message: text::line(&member.object.message, MESSAGE_BYTES),
        blocks: 0,
    }
}

fn count(members: &[usize]) -> u32 {
    members.len().try_into().unwrap_or(u32::MAX)
}

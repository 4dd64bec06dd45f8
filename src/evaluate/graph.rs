//! The state of a target, from the states of all the lists that it leads to.

use std::borrow::Cow;

use super::{
    Member, Reading, TargetMembers, TargetState, UnreadyObject,
    install::{self, GroupState},
    related::Related,
};
use crate::{
    api::{Subject, Target},
    graph::Edge,
    health::Verdict,
    projects,
};

/// The objects that a target names, or those at the end of one edge.
pub struct Node<'a> {
    /// `None` for the target's own.
    pub edge: Option<&'a Edge>,
    /// Of these objects alone. `restarts.breaking` counts only those since the graph's last state.
    pub state: &'a TargetState,
    /// What they were listed as, and what that gave.
    pub objects: Option<(&'a Target, &'a Reading)>,
    /// They are ready once they exist, so there is little to miss if the gate may not list them.
    pub has_nothing_to_check: bool,
}

/// `levels` begins with the target's own node, and each has the nodes that the one before leads to.
pub fn state(target: &Target, levels: &[Vec<Node<'_>>]) -> TargetState {
    let related = related(levels);
    let own = with_relations(&levels[0][0], &related);
    if !target.is_install() {
        return own.into_owned();
    }
    let applier = (!matches!(target.subject(), Subject::Objects(_))).then_some(&*own);
    let (mut groups, mut is_applied) = (Vec::new(), own.is_ready());
    for level in levels {
        let first = groups.len();
        groups.extend(level.iter().filter_map(|node| {
            let edge = node.edge.filter(|edge| edge.relation.leads_to_members())?;
            let (state, has_nothing_to_check) = (with_relations(node, &related), node.has_nothing_to_check);
            Some(GroupState { edge, state, has_nothing_to_check, is_applied })
        }));
        is_applied &=
            groups[first..].iter().all(|it| it.is_ready() || projects::applier(it.edge.to.group_kind()).is_none());
    }
    install::state(applier, &groups)
}

/// The target's own objects, and all the members that they lead to.
pub fn members(levels: &[Vec<Node<'_>>]) -> TargetMembers {
    let (related, mut found) = (related(levels), TargetMembers::default());
    for node in levels.iter().flatten().filter(|node| node.edge.is_none_or(|edge| edge.relation.leads_to_members())) {
        found.is_partial |= node.state.why.is_unknown();
        let Some((_, Reading::Listed { collection, members })) = node.objects else { continue };
        for (key, verdict, why, message) in members.each() {
            let details = members.details_of(key);
            let object = UnreadyObject {
                collection: collection.clone(),
                key: key.clone(),
                verdict,
                why,
                message: message.into(),
            };
            let mut member = Member::new(object, details.and_then(|it| it.order.clone()));
            // Relations are followed only once the whole node is ready.
            let with_edges =
                details.filter(|it| node.state.is_ready() && verdict == Verdict::Ready && !it.edges.is_empty());
            if let Some(objection) = with_edges.and_then(|it| related.objection(&collection.label(key), it)) {
                (member.object.verdict, member.object.why, member.object.message) =
                    (objection.verdict, objection.why, objection.message);
            }
            found.members.push(member);
        }
    }
    found
}

fn related<'a>(levels: &[Vec<Node<'a>>]) -> Related<'a> {
    let mut related = Related::default();
    let nodes = levels.iter().flatten().filter_map(|node| Some((node.edge?, node)));
    let nodes = nodes.filter(|(edge, _)| !edge.relation.leads_to_members());
    // An edge that several objects share is at the level of the first, which need not be beneath the others.
    nodes.clone().for_each(|(edge, node)| related.set(edge, Cow::Borrowed(node.state)));
    nodes.rev().for_each(|(edge, node)| related.set(edge, with_relations(node, &related)));
    related
}

fn with_relations<'a>(node: &Node<'a>, related: &Related<'_>) -> Cow<'a, TargetState> {
    let checked = node.objects.and_then(|(target, reading)| related.state(target, reading, node.state));
    checked.map_or(Cow::Borrowed(node.state), Cow::Owned)
}

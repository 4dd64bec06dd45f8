//! One node of a target's graph: the objects that the target names, or those at the end of one edge.

use std::{collections::HashSet, sync::Arc};

use futures::future::BoxFuture;

use super::{
    GateContext, Need, Observers, Update,
    objects::{Look, ObjectObserver},
    release::ReleaseObserver,
};
use crate::{
    api::{Subject, TargetIndex},
    evaluate::{self, Members, TargetState, install::is_excused},
    graph::{Edge, Relation},
    health::Why,
};

pub const NO_ROOM: &str = "there is no room in memory for so many members just now";

pub struct Node {
    source: Source,
    /// Of its own objects.
    pub state: TargetState,
    /// The edges from them that are being followed.
    pub edges: Vec<Edge>,
    /// The restarts that its source had counted at its last state: all, and those that break a window.
    pub restarts_seen: (u64, u64),
    /// The edges that a verdict rests on are followed once its objects are ready by themselves, and from then on, so
    /// that no restart is missed.
    follows_relations: bool,
    /// Each new owner would cost new lists, so what they own is not looked for until all are ready.
    follows_owned: bool,
    /// Found out only while the gate may not list the members.
    has_nothing_to_check: bool,
    /// Under `atRevision`: the hash of the first other revision that the object was seen at.
    first_revision: Option<u64>,
}

enum Source {
    Objects(Box<ObjectObserver>),
    Release(Box<ReleaseObserver>),
    /// A target's `objects`.
    Listed(Vec<Edge>),
}

impl Node {
    pub fn of_target(shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
        Self::new(match gate.spec.target(index).subject() {
            Subject::Objects(objects) => Source::Listed(Edge::to_each(&Relation::APPLIED, objects.iter().cloned())),
            Subject::HelmRelease(release) => {
                Source::Release(Box::new(ReleaseObserver::new(shared, gate, index, release)))
            }
            _ => Source::Objects(Box::new(ObjectObserver::new(shared.clone(), gate, index))),
        })
    }

    pub fn of_edge(shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex, edge: Edge) -> Self {
        Self::new(Source::Objects(Box::new(ObjectObserver::of_edge(shared.clone(), gate, index, edge))))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            state: TargetState::unread(),
            edges: Vec::new(),
            restarts_seen: (0, 0),
            follows_relations: false,
            follows_owned: false,
            has_nothing_to_check: false,
            first_revision: None,
        }
    }

    /// For a Helm release, that of its records.
    pub fn observer(&self) -> Option<&ObjectObserver> {
        match &self.source {
            Source::Objects(objects) => Some(objects),
            Source::Release(release) => Some(&release.records),
            Source::Listed(_) => None,
        }
    }

    pub fn observer_mut(&mut self) -> Option<&mut ObjectObserver> {
        match &mut self.source {
            Source::Objects(objects) => Some(objects),
            Source::Release(release) => Some(&mut release.records),
            Source::Listed(_) => None,
        }
    }

    /// `None` for the target's own.
    pub fn edge(&self) -> Option<&Edge> {
        if let Source::Objects(objects) = &self.source { objects.edge() } else { None }
    }

    /// Whether another object's verdict rests on it. Otherwise it is the target's own, or a group of members.
    pub fn is_related(&self) -> bool {
        self.edge().is_some_and(|edge| !edge.relation.leads_to_members())
    }

    /// By its own objects, or for want of anything to check.
    pub fn is_ready(&self) -> bool {
        self.state.is_ready()
            || self.edge().is_some_and(|edge| is_excused(edge, &self.state, self.has_nothing_to_check))
    }

    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let objects = match &mut self.source {
            Source::Objects(objects) => objects,
            Source::Release(release) => return Box::pin(release.look(gate, look, is_window_open)).await,
            Source::Listed(_) if look == Look::Refresh && !self.state.is_stale => return Vec::new(),
            Source::Listed(_) => return vec![Update::State(TargetState::new(Why::Ready, ""))],
        };
        let mut updates = objects.look(gate, look, is_window_open).await;
        if let Some(members) = objects.members().filter(|members| members.count() == 1)
            && let Some(revision) = members.details().find_map(|(_, details, _)| details.other_revision)
            && *self.first_revision.get_or_insert(revision) != revision
            && let Some(Update::State(state)) = updates.last_mut()
        {
            state.message +=
                "; it has moved from one other revision to another, so the wanted one may have been skipped";
        }
        if let Some(edge) = objects.edge().filter(|edge| edge.relation.leads_to_members())
            && let Some(Update::State(state)) = updates.last_mut()
        {
            // A summary cannot tell what is missing.
            if objects.members().is_some_and(Members::is_summary) {
                *state = TargetState::new(Why::NoRoom, NO_ROOM);
            } else if state.why == Why::Forbidden {
                let need = Need::of(edge);
                self.has_nothing_to_check =
                    Box::pin(need.has_nothing_to_check(objects.reader())).await.unwrap_or(false);
            }
        }
        updates
    }

    /// Returns when `look` has something to do. Cancel-safe.
    pub fn changed(&mut self) -> BoxFuture<'_, ()> {
        match &mut self.source {
            Source::Objects(objects) => Box::pin(objects.changed()),
            Source::Release(release) => Box::pin(release.changed()),
            Source::Listed(_) => Box::pin(std::future::pending()),
        }
    }

    /// Every edge that its objects' verdicts rest on, whether or not it is followed yet.
    pub fn all_edges(&self) -> Vec<&Edge> {
        match &self.source {
            Source::Objects(objects) => {
                let details = objects.members().into_iter().flat_map(Members::details);
                let mut seen = HashSet::new();
                details.flat_map(|(_, details, _)| &details.edges).filter(|edge| seen.insert(*edge)).collect()
            }
            Source::Release(release) => release.edges().iter().collect(),
            Source::Listed(edges) => edges.iter().collect(),
        }
    }

    /// Brings `edges` up to date, and says whether they changed.
    pub fn update_edges(&mut self, has_news: bool, is_eager: bool, is_level_ready: bool) -> bool {
        let has_news = has_news || (is_level_ready && !self.follows_owned);
        self.follows_relations |= is_eager || self.state.is_ready();
        self.follows_owned |= is_level_ready;
        // A read that fails says nothing of them.
        if !has_news || self.state.why.is_read_failure() {
            return false;
        }
        let mut edges = self.all_edges();
        edges.retain(|edge| match &edge.relation {
            Relation::Owns => self.follows_owned,
            relation => relation.leads_to_members() || self.follows_relations,
        });
        let has_changed = !edges.iter().copied().eq(&self.edges);
        if has_changed {
            self.edges = edges.into_iter().cloned().collect();
        }
        has_changed
    }

    pub fn as_seen<'a>(&'a self, gate: &'a GateContext) -> evaluate::graph::Node<'a> {
        let objects = if let Source::Objects(objects) = &self.source { objects.reading(gate) } else { None };
        let has_nothing_to_check = self.has_nothing_to_check;
        evaluate::graph::Node { edge: self.edge(), state: &self.state, objects, has_nothing_to_check }
    }
}

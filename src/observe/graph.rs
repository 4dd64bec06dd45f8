//! Observes a target's objects together with all that their verdicts rest on: members, pods, stand-ins and endpoints.

use std::{collections::HashMap, sync::Arc};

use futures::future::{BoxFuture, join_all};
use tokio::{task::coop::unconstrained, time::Instant};

use super::{
    GateContext, LONGEST_DELAY, Observer, Observers, Update,
    follow::versioned_edges,
    node::{NO_ROOM, Node},
    objects::{Look, ObjectObserver},
};
use crate::{
    api::{MemberJob, TargetIndex, limits},
    chain::Remembered,
    concurrency::{Charge, any_of},
    evaluate::{self, Fold, Listing, Members, Restarts, TargetMembers, TargetState, VersionRange},
    graph::{Edge, Expansion},
    health::{Tracking, Warning, WarningKind, Why},
};

/// What the node of a group of members takes in memory, and a name in it. With one member, it was measured at 3.6 KiB.
const GROUP_BYTES: usize = 3200;
const NAME_BYTES: usize = 256;

/// Each look goes down the levels in turn, so that no object is read before the one that leads to it.
pub struct GraphObserver {
    shared: Arc<Observers>,
    index: TargetIndex,
    /// The first has only the target's own node.
    levels: Vec<Level>,
    fold: Fold<TargetState>,
    /// Of all the nodes that there have been.
    restarts: Restarts,
    /// It follows the edges of objects that are not ready too.
    is_eager: bool,
}

#[derive(Default)]
struct Level {
    nodes: Vec<Node>,
    /// The limit that it passed, in which case it has no nodes.
    limit: Option<(Why, String)>,
    /// For the memory that its groups of members take.
    charge: Option<Charge>,
}

impl GraphObserver {
    pub fn new(shared: Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
        let levels = vec![Level { nodes: vec![Node::of_target(&shared, gate, index)], ..Level::default() }];
        // What pods do is progress.
        let is_eager = Tracking::of(&gate.spec, &gate.spec.links[index.link]).progress;
        Self { shared, index, levels, fold: Fold::default(), restarts: Restarts::default(), is_eager }
    }

    pub fn following_every_edge(self) -> Self {
        Self { is_eager: true, ..self }
    }

    /// Those that its last look followed.
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.nodes().filter_map(Node::edge)
    }

    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let updates = self.levels[0].nodes[0].look(gate, look, is_window_open).await;
        let (mut has_changed, began) = (self.take(gate, 0, vec![updates]), Instant::now());
        let mut depth = 1;
        while self.levels[depth - 1].nodes.iter().any(|node| !node.edges.is_empty()) {
            if has_changed || depth == self.levels.len() {
                self.expand(gate, depth);
            }
            let looks = self.levels[depth].nodes.iter_mut().map(|node| Box::pin(node.look(gate, look, is_window_open)));
            // Unconstrained, so that they all ask before any is served, and their reads merge.
            let updates = unconstrained(join_all(looks)).await;
            has_changed |= self.take(gate, depth, updates);
            depth += 1;
        }
        if depth < self.levels.len() {
            self.levels.truncate(depth);
            self.fold.note_change();
        }
        let whole = (self.fold.has_news() && self.is_complete()).then(|| self.state(gate));
        self.fold.finish(whole, look == Look::Refresh && began.elapsed() > LONGEST_DELAY)
    }

    /// Takes the updates of each node of a level, and says whether the edges from that level have changed.
    fn take(&mut self, gate: &GateContext, depth: usize, updates: Vec<Vec<Update>>) -> bool {
        let has_news: Vec<_> = updates.iter().map(|updates| !updates.is_empty()).collect();
        let rests_on_related = self.rests_on_related();
        for (position, updates) in updates.into_iter().enumerate() {
            for mut update in updates {
                let node = &mut self.levels[depth].nodes[position];
                match &mut update {
                    Update::Gap(_) if node.is_related() && !rests_on_related => {
                        node.state.is_stale = true;
                        continue;
                    }
                    Update::Gap(_) => {}
                    Update::State(state) => count_restarts(node, &mut state.restarts, &mut self.restarts),
                }
                if self.fold.take(&mut node.state, update) {
                    // The levels beneath have yet to be looked at.
                    let (whole, is_complete) = (self.state(gate), self.nodes().all(|it| it.all_edges().is_empty()));
                    self.fold.report_break(whole, is_complete);
                }
            }
        }
        let nodes = &mut self.levels[depth].nodes;
        let is_level_ready = nodes.iter().all(|node| node.is_related() || node.is_ready());
        let changes =
            nodes.iter_mut().zip(has_news).map(|(node, news)| node.update_edges(news, self.is_eager, is_level_ready));
        changes.fold(false, |any, has_changed| any | has_changed)
    }

    /// Gives a level the nodes that the levels before it lead to. Those that it already has go on.
    fn expand(&mut self, gate: &GateContext, depth: usize) {
        let mut expansion = Expansion::new(&gate.gate, gate.spec.target(self.index));
        let mut edges = Ok(Vec::new());
        for level in &self.levels[..depth] {
            edges = expansion
                .level(level.nodes.iter().flat_map(|node| &node.edges))
                .map_err(|it| (Why::TooManyMembers, it));
        }
        self.levels.resize_with(self.levels.len().max(depth + 1), Level::default);
        let level = &mut self.levels[depth];
        let groups = edges.iter().flatten().filter(|edge| edge.relation.leads_to_members());
        let size: usize = groups.map(|edge| GROUP_BYTES + NAME_BYTES * edge.name_count()).sum();
        let new_charge = || self.shared.member_budget.account(&gate.gate.namespace).charge();
        if size == 0 {
            level.charge = None;
        } else if !level.charge.get_or_insert_with(new_charge).try_resize(size) {
            edges = Err((Why::NoRoom, NO_ROOM.into()));
        }
        level.limit = edges.as_ref().err().cloned();
        let mut earlier: HashMap<_, _> = level.nodes.drain(..).map(|node| (node.edge().cloned(), node)).collect();
        let node = |edge: Edge| {
            earlier.remove(&Some(edge.clone())).unwrap_or_else(|| Node::of_edge(&self.shared, gate, self.index, edge))
        };
        level.nodes = edges.unwrap_or_default().into_iter().map(node).collect();
        self.fold.note_change();
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.levels.iter().flat_map(|level| &level.nodes)
    }

    fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.levels.iter_mut().flat_map(|level| &mut level.nodes)
    }

    /// Until the target's own objects and its members are ready, nothing that they rest on can make it so.
    fn rests_on_related(&self) -> bool {
        self.nodes().all(|node| node.is_related() || node.is_ready())
    }

    /// For an empty set of Jobs: whether it was ready when last seen, and no Job has failed since.
    fn had_succeeded(&self, gate: &GateContext) -> bool {
        let kept = gate.status.jobs.iter().find(|it| it.is_of(&gate.spec, self.index));
        let events = self.levels[0].nodes[0].observer().and_then(ObjectObserver::job_events);
        kept.zip(events).is_some_and(|(kept, events)| events.show_no_failure_since(kept.expires_at.0))
    }

    fn is_complete(&self) -> bool {
        let rests_on_related = self.rests_on_related();
        self.nodes().all(|node| !node.state.is_stale || (node.is_related() && !rests_on_related))
    }

    fn as_seen<'a>(&'a self, gate: &'a GateContext) -> Vec<Vec<evaluate::graph::Node<'a>>> {
        self.levels.iter().map(|level| level.nodes.iter().map(|node| node.as_seen(gate)).collect()).collect()
    }

    fn state(&mut self, gate: &GateContext) -> TargetState {
        if let Some((why, limit)) = self.levels.iter().find_map(|level| level.limit.as_ref()) {
            return TargetState::new(*why, limit);
        }
        let mut state = evaluate::graph::state(gate.spec.target(self.index), &self.as_seen(gate));
        if state.why == Why::Missing && self.had_succeeded(gate) {
            let warning = Warning::new(WarningKind::NotChecked, "not checked, as its Jobs are gone");
            state = TargetState { warnings: vec![warning], ..TargetState::new(Why::Ready, "completed, and gone") };
        }
        state.progress.advances = self.nodes().map(|node| node.state.progress.advances).fold(0, u64::wrapping_add);
        self.restarts.breaking += state.restarts.breaking;
        self.nodes_mut().for_each(|node| node.state.restarts.breaking = 0);
        TargetState { restarts: self.restarts.clone(), ..state }
    }
}

/// Adds a node's new restarts to the `total`. Whether one breaks the window depends on the members that can be spared,
/// so those stay in its `new` state until the graph is next evaluated.
fn count_restarts(node: &mut Node, new: &mut Restarts, total: &mut Restarts) {
    let (all, breaking) = std::mem::replace(&mut node.restarts_seen, (new.all, new.breaking));
    total.all += u64::from(new.all != all);
    if new.breaking != breaking && new.last.is_some() {
        total.last = new.last.take();
    }
    new.breaking = node.state.restarts.breaking + u64::from(new.breaking != breaking);
}

impl Observer for GraphObserver {
    fn read<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Read, is_window_open))
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        any_of(self.nodes_mut().map(Node::changed))
    }

    fn refresh<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Refresh, is_window_open))
    }

    fn look_ahead<'a>(&'a mut self, gate: &'a GateContext, until: Instant) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(own) = self.levels[0].nodes[0].observer_mut() {
                own.look_ahead(gate, until).await;
            }
        })
    }

    fn free_memory(&mut self) -> Vec<Charge> {
        let mut charges: Vec<_> = self.nodes_mut().filter_map(|node| node.observer_mut()?.take_charge()).collect();
        charges.extend(self.levels.iter_mut().filter_map(|level| level.charge.take()));
        if !charges.is_empty() {
            self.levels.truncate(1);
            self.levels[0].nodes[0].observer_mut().into_iter().for_each(ObjectObserver::forget);
        }
        charges
    }

    fn remember(&self, gate: &GateContext, remembered: &mut Remembered) {
        self.nodes().filter_map(Node::observer).for_each(|objects| objects.remember(gate, remembered));
        // What could turn into a false pass is kept first.
        let rank = |job: &MemberJob| (job.failure.is_none(), job.has_succeeded());
        remembered.member_jobs.sort_by(|a, b| (rank(a), a).cmp(&(rank(b), b)));
        remembered.member_jobs.truncate(limits::MEMBER_JOBS);
    }

    fn listings(&self, gate: &GateContext) -> Vec<Listing> {
        let target = gate.spec.target(self.index);
        let listing = |edge: Edge| {
            let node = match target.objects {
                Some(_) => self.levels.get(1).and_then(|it| it.nodes.iter().find(|node| node.edge() == Some(&edge))),
                None => self.levels[0].nodes.first(),
            };
            match node.and_then(Node::observer) {
                Some(objects) => objects.listing(edge),
                None => Listing::of(edge, None),
            }
        };
        let is_followed = target.has_version() && gate.spec.follows(&gate.spec.links[self.index.link]);
        if is_followed { versioned_edges(&gate.gate, target).into_iter().map(listing).collect() } else { Vec::new() }
    }

    fn members(&self, gate: &GateContext) -> TargetMembers {
        evaluate::graph::members(&self.as_seen(gate))
    }

    fn has_dependencies(&self) -> bool {
        let mut details = self.nodes().filter_map(|node| node.observer()?.members()).flat_map(Members::details);
        details.any(|(_, details, _)| details.order.as_ref().is_some_and(|order| !order.depends_on.is_empty()))
    }

    fn resource_versions(&self) -> VersionRange {
        VersionRange::intersection(self.nodes().filter_map(Node::observer).map(ObjectObserver::resource_versions))
    }
}

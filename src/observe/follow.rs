//! Watches the versions of what a run has judged, and nothing of its health.

use std::{collections::HashSet, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tokio::task::coop::unconstrained;

use super::{
    GateContext, KustomizationObserver, Observer, Observers, Update,
    needs::own_edges,
    objects::{Look, ObjectObserver},
};
use crate::{
    api::{Gate, LinkPhase, Target, TargetIndex},
    chain::{Attempt, Observation},
    concurrency::any_of,
    evaluate::{Listing, Sign, TargetState},
    graph::{Edge, Expansion, Relation},
    health::{Why, uses_kind_rule},
    projects::version::VersionPart,
};

/// Follows one result.
pub struct Follower {
    result: Attempt,
    targets: Vec<(TargetIndex, Box<dyn Observer>)>,
    kustomization: Option<Box<KustomizationObserver>>,
}

impl Follower {
    /// Follows the targets of the first `result.link` links.
    pub fn new(
        gate: &GateContext,
        result: Attempt,
        kustomization: Option<KustomizationObserver>,
        new_observer: impl Fn(TargetIndex) -> Box<dyn Observer>,
    ) -> Self {
        let is_followed = |(index, target): &(TargetIndex, &Target)| {
            index.link < result.link && gate.spec.follows(&gate.spec.links[index.link]) && target.has_version()
        };
        let mut targets: Vec<_> =
            gate.spec.targets().filter(is_followed).map(|(it, _)| (it, new_observer(it))).collect();
        targets.shrink_to_fit();
        Self { result, targets, kustomization: kustomization.map(Box::new) }
    }

    pub fn result(&self) -> Attempt {
        self.result
    }

    /// The versions of each link's objects, from lists begun after this call.
    pub async fn read(&mut self, gate: &GateContext) -> Vec<Vec<Listing>> {
        // Unconstrained, so that they all ask before any is served, and their reads merge.
        unconstrained(join_all(self.targets.iter_mut().map(|(_, observer)| observer.read(gate, false)))).await;
        self.listings(gate)
    }

    /// For `Action::Compare`. The Kustomization is read last, so that no apply can begin unseen in between.
    pub async fn compare(&mut self, gate: &GateContext) -> Observation {
        let listings = self.read(gate).await;
        let progress = if let Some(it) = &mut self.kustomization { it.read(&gate.gate).await } else { Ok(None) };
        Observation::Compared(listings, progress)
    }

    /// Takes in what has changed. The first call reads everything.
    pub async fn refresh(&mut self, gate: &GateContext) -> Vec<Observation> {
        let mut observations = Vec::new();
        if let Some(kustomization) = &mut self.kustomization {
            observations.extend(kustomization.refresh(&gate.gate).await);
        }
        let refreshes = join_all(self.targets.iter_mut().map(|(_, observer)| observer.refresh(gate, false)));
        if unconstrained(refreshes).await.iter().any(|updates| !updates.is_empty()) {
            observations.push(Observation::Versions(self.listings(gate)));
        }
        observations
    }

    /// Returns when `refresh` has something to do. Cancel-safe.
    pub async fn changed(&mut self) {
        let targets = self.targets.iter_mut().map(|(_, observer)| observer.changed());
        let kustomization = self.kustomization.iter_mut().map(|it| it.changed().boxed());
        any_of(targets.chain(kustomization)).await;
    }

    fn listings(&self, gate: &GateContext) -> Vec<Vec<Listing>> {
        let mut listings = vec![Vec::new(); self.result.link];
        for (index, observer) in &self.targets {
            listings[index.link].extend(observer.listings(gate));
        }
        listings
    }
}

/// The lists that show a target's versions.
pub(super) fn versioned_edges(gate: &Gate, target: &Target) -> Vec<Edge> {
    let edges = own_edges(gate, target);
    if target.objects.is_some() { Expansion::new(gate, target).level(&edges).unwrap_or_default() } else { edges }
}

/// Reports only when one of a target's objects has another version, or can no longer be read.
pub struct VersionObserver {
    shared: Arc<Observers>,
    index: TargetIndex,
    lists: Box<[ObjectObserver]>,
    /// What was last reported: the combined version of all that could be read, and how many lists and signs there were.
    reported: Option<(u64, usize)>,
    /// Found by the last look, if that was a read.
    doubt: Option<Box<Sign>>,
}

impl VersionObserver {
    pub fn new(shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
        let edges = versioned_edges(&gate.gate, gate.spec.target(index)).into_iter();
        let lists = edges.map(|edge| ObjectObserver::of_versions(shared.clone(), gate, index, edge)).collect();
        Self { shared: shared.clone(), index, lists, reported: None, doubt: None }
    }

    async fn look(&mut self, gate: &GateContext, look: Look) -> Vec<Update> {
        join_all(self.lists.iter_mut().map(|list| Box::pin(list.look(gate, look, false)))).await;
        self.doubt = if look == Look::Read { Box::pin(self.find_doubt(gate)).await.map(Box::new) } else { None };
        let missed = self.lists.iter().map(|list| self.missed_jobs(gate, list).len()).sum();
        let members = self.lists.iter().filter_map(ObjectObserver::members);
        let seen = members.fold((0, missed), |(all, count), members| (all ^ members.combined_version(), count + 1));
        let is_news = self.reported.replace(seen) != Some(seen) || look == Look::Read;
        Vec::from_iter(is_news.then(|| Update::State(TargetState::new(Why::Ready, ""))))
    }

    fn missed_jobs(&self, gate: &GateContext, list: &ObjectObserver) -> Vec<Sign> {
        list.job_events().map(|events| events.missed(&gate.spec, &gate.status, self.index)).unwrap_or_default()
    }

    /// Whether a target that has passed is known to be about to have a new version.
    async fn find_doubt(&self, gate: &GateContext) -> Option<Sign> {
        let (target, link) = (gate.spec.target(self.index), &gate.status.links[self.index.link]);
        let has_passed = link.phase == LinkPhase::Passed && target.names_kind() && uses_kind_rule(target);
        let members = self.lists.first()?.members().filter(|_| has_passed)?;
        // In a set, two gates could each wait for the other to end its comparison. One that is being deleted has no run.
        let has_run = || members.versions().any(|(_, it)| it.part(VersionPart::Revision) != 0);
        if target.is_named_gate() && members.ready() < members.count() && has_run() {
            return Some(Sign::Withheld);
        }
        let edges = members.details().flat_map(|(_, details, _)| &details.edges);
        let sources: HashSet<_> = edges.filter(|edge| matches!(edge.relation, Relation::Deploys(_))).collect();
        for edge in sources.into_iter().filter(|_| target.min_ready.is_none()) {
            let mut source = ObjectObserver::of_edge(self.shared.clone(), gate, self.index, edge.clone());
            if let Some(Update::State(state)) = source.look(gate, Look::Read, false).await.pop()
                && state.why == Why::RequireUnmet
            {
                return Some(Sign::BehindSource(format!("{}: {}", edge.target(), state.message)));
            }
        }
        None
    }
}

impl Observer for VersionObserver {
    fn read<'a>(&'a mut self, gate: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Read))
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        any_of(self.lists.iter_mut().map(|list| list.changed().boxed()))
    }

    fn refresh<'a>(&'a mut self, gate: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Refresh))
    }

    fn listings(&self, gate: &GateContext) -> Vec<Listing> {
        let listing = |list: &ObjectObserver| {
            let signs = self.missed_jobs(gate, list).into_iter().chain(self.doubt.as_deref().cloned()).collect();
            Some(Listing { signs, ..list.listing(list.edge()?.clone()) })
        };
        self.lists.iter().filter_map(listing).collect()
    }
}

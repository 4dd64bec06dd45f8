//! Observes a target's objects together with those that their verdicts rest on, such as a workload's pods.

use std::collections::{HashMap, HashSet};

use futures::future::{BoxFuture, join_all, select_all};
use tokio::{task::coop::unconstrained, time::Instant};

use super::{Coverage, ObjectObserver};
use crate::{
    chain::{GapReason, Remembered},
    concurrency::Charge,
    evaluate::{Members, Reading, Related, VersionRange},
    health::Relation,
    observe::{GateContext, LONGEST_DELAY, Need, Observer, Update},
};

/// A relation gets an observer of its own once the target's own objects hold, or at once if its progress counts. It
/// keeps that observer for as long as a member names it, so that no restart is missed.
pub struct GraphObserver {
    own: ObjectObserver,
    /// Made on first use, since most targets have no relations.
    relatives: Option<Box<Relatives>>,
}

#[derive(Default)]
struct Relatives {
    observers: HashMap<Relation, GraphObserver>,
    states: Related,
    /// Those that have reported no state since they began, or since a gap.
    stale: HashSet<Relation>,
    /// The same, for the target's own objects.
    is_own_stale: bool,
    /// The last state that was reported held.
    held: bool,
}

/// One of `Observer`'s two ways to take a look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Read,
    Refresh,
}

impl GraphObserver {
    pub fn new(own: ObjectObserver) -> Self {
        Self { own, relatives: None }
    }

    /// Its own objects, if they could be listed.
    pub fn members(&self) -> Option<&Members> {
        self.own.members()
    }

    pub fn look<'a>(
        &'a mut self,
        gate: &'a GateContext,
        look: Look,
        is_window_open: bool,
    ) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(async move {
            let updates = match if self.own.reading.is_none() { Look::Read } else { look } {
                Look::Read => self.own.read(gate, is_window_open).await,
                Look::Refresh => self.own.refresh(gate, is_window_open).await,
            };
            let has_relations = self.members().is_some_and(Members::has_relations);
            let is_due = || self.own.tracking(gate).progress || self.own.state(gate).holds();
            if self.relatives.is_none() && !(has_relations && is_due()) {
                return without_unchecked(updates, has_relations);
            }
            Box::pin(self.look_at_relatives(gate, look, is_window_open, updates)).await
        })
    }

    async fn look_at_relatives(
        &mut self,
        gate: &GateContext,
        look: Look,
        is_window_open: bool,
        own_updates: Vec<Update>,
    ) -> Vec<Update> {
        let (own, began) = (&self.own, Instant::now());
        let (relatives, holds) = (self.relatives.get_or_insert_default(), own.state(gate).holds());
        let has_news = !own_updates.is_empty();
        if let Some(last) = own_updates.last() {
            relatives.is_own_stale = matches!(last, Update::Gap(_));
        }
        let mut updates = own_updates;
        // The last state is replaced below.
        updates.pop_if(|last| matches!(last, Update::State(_)));
        let mut updates = without_unchecked(updates, true);
        relatives.held &= !updates.iter().any(|update| matches!(update, Update::State(_)));
        if has_news {
            relatives.follow(own, holds || own.tracking(gate).progress);
        }

        let looks = relatives.observers.iter_mut().map(|(relation, observer)| async move {
            (relation.clone(), observer.look(gate, look, is_window_open).await)
        });
        // Unconstrained, so that they all ask before any is served, and their reads merge.
        let changes = unconstrained(join_all(looks)).await;
        let mut is_owed = has_news;
        for (relation, update) in
            changes.into_iter().flat_map(|(it, updates)| updates.into_iter().map(move |update| (it.clone(), update)))
        {
            match update {
                Update::Gap(reason) => {
                    relatives.stale.insert(relation);
                    updates.extend(holds.then_some(Update::Gap(reason)));
                }
                Update::State(state) => {
                    // What holds can wait for the end, but the briefest break must be reported.
                    let may_break = !state.holds() && relatives.held;
                    relatives.stale.remove(&relation);
                    relatives.states.set(&relation, state);
                    if may_break {
                        updates.extend(relatives.report(own, gate, holds).filter(|_| !relatives.held));
                    }
                    is_owed = true;
                }
            }
        }
        let held = relatives.held;
        if let Some(last) = is_owed.then(|| relatives.report(own, gate, holds)).flatten() {
            if relatives.held && !held && began.elapsed() > LONGEST_DELAY {
                updates.push(Update::Gap(GapReason::LateChange));
            }
            updates.push(last);
        }
        updates
    }
}

impl Relatives {
    /// Drops the observers that no member names any more, and makes those that are missing if `may_begin`.
    fn follow(&mut self, own: &ObjectObserver, may_begin: bool) {
        // A read that fails says nothing of the relations.
        let Some(Reading::Listed { members, .. }) = &own.reading else { return };
        let named: HashSet<_> = members.details().flat_map(|(_, details, _)| &details.relations).collect();
        for (relation, _) in self.observers.extract_if(|relation, _| !named.contains(relation)) {
            self.states.remove(&relation);
            self.stale.remove(&relation);
        }
        for relation in named.into_iter().filter(|_| may_begin) {
            if !self.observers.contains_key(relation) {
                self.observers.insert(relation.clone(), GraphObserver::new(own.of_relation(relation)));
                self.stale.insert(relation.clone());
            }
        }
    }

    /// The state of the whole, unless a part that it rests on is stale.
    fn report(&mut self, own: &ObjectObserver, gate: &GateContext, holds_alone: bool) -> Option<Update> {
        if self.is_own_stale || (holds_alone && !self.stale.is_empty()) {
            return None;
        }
        let state = self.states.state(own.target(gate), own.reading.as_ref()?);
        self.held = state.holds();
        Some(Update::State(state))
    }
}

/// Drops the states that hold, if they have not been checked against relations. That can only shorten a window.
fn without_unchecked(mut updates: Vec<Update>, has_relations: bool) -> Vec<Update> {
    updates.retain(|update| !(has_relations && matches!(update, Update::State(state) if state.holds())));
    updates
}

impl Observer for GraphObserver {
    fn read<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        self.look(gate, Look::Read, is_window_open)
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        let Some(relatives) = &mut self.relatives else { return self.own.changed() };
        let changes = select_all(relatives.observers.values_mut().map(Self::changed).chain([self.own.changed()]));
        Box::pin(async { drop(changes.await) })
    }

    fn refresh<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        self.look(gate, Look::Refresh, is_window_open)
    }

    fn look_ahead<'a>(&'a mut self, gate: &'a GateContext, until: Instant) -> BoxFuture<'a, ()> {
        self.own.look_ahead(gate, until)
    }

    fn free_memory(&mut self) -> Vec<Charge> {
        let relatives = self.relatives.iter_mut().flat_map(|it| it.observers.values_mut());
        let charges: Vec<_> = relatives.flat_map(Self::free_memory).chain(self.own.charge.take()).collect();
        if !charges.is_empty() {
            (self.relatives, self.own.reading, self.own.coverage) = (None, None, Coverage::None);
        }
        charges
    }

    fn remember(&self, gate: &GateContext, remembered: &mut Remembered) {
        self.own.remember(gate, remembered);
    }

    fn versions(&self) -> VersionRange {
        let relatives = self.relatives.iter().flat_map(|it| it.observers.values());
        VersionRange::intersection(relatives.map(Self::versions).chain([self.own.versions()]))
    }

    fn needs(&self) -> Vec<Need> {
        let details = self.members().into_iter().flat_map(Members::details);
        details.flat_map(|(_, details, _)| &details.relations).flat_map(Need::of_relation).collect()
    }
}

//! What a set keeps beside its members' verdicts: their holds, restarts, relations and progress, and its finished pods.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{Members, high_water::HighWaterMarks};
use crate::{
    evaluate::{Collection, Restarts, UnreadyObject},
    health::{Details, Hold, Verdict, Why, stable_hash},
    object::ObjectKey,
};

/// What the observer of a relation takes in memory, roughly.
const RELATION_BYTES: usize = 1792;

#[derive(Default)]
pub(super) struct Extras {
    /// Empty in a summary. Boxed, since a map of one entry has room for eleven.
    details: BTreeMap<ObjectKey, Box<Details>>,
    /// Of the members that are ready. A summary has only the last to end.
    holds: BTreeMap<(Timestamp, ObjectKey), Hold>,
    /// The members that have relations or a warning.
    related: usize,
    /// How many members have each relation, by its hash. The pods of one workload share theirs.
    relations: HashMap<u64, usize>,
    /// All the members' `instance`, combined.
    instances: u64,
    restarts: u64,
    breaks: u64,
    last_restart: Option<(ObjectKey, String)>,
    marks: HighWaterMarks,
    /// A summary has only one.
    finished: HashSet<ObjectKey>,
}

impl Members {
    pub(super) fn finish(&mut self, key: &ObjectKey, has_failed: bool) {
        let was_held = self.remove(key).is_some_and(|(_, details)| details.hold.is_some());
        let extras = self.extras.get_or_insert_default();
        extras.restarts += u64::from(was_held && has_failed);
        if !self.is_summary || extras.finished.is_empty() {
            extras.finished.insert(key.clone());
        }
    }

    /// A pod that is deleted during its hold has not proved that it stays up, so this counts as a restart.
    pub(super) fn note_departure(&mut self, details: &Details) {
        if details.hold.is_some() {
            self.extras.get_or_insert_default().restarts += 1;
        }
    }

    pub(super) fn add_details(&mut self, key: &ObjectKey, mut details: Box<Details>, verdict: Verdict) {
        let extras = self.extras.get_or_insert_default();
        details.hold.take_if(|_| verdict != Verdict::Ready);
        extras.holds.extend(details.hold.clone().map(|hold| ((hold.until, key.clone()), hold)));
        extras.related += usize::from(is_related(&details));
        relations_of(&details).for_each(|relation| *extras.relations.entry(relation).or_default() += 1);
        extras.instances = extras.instances.wrapping_add(details.instance);
        extras.marks.add(&details.milestones, 1);
        extras.details.insert(key.clone(), details);
    }

    /// Counts a restart if the member has had one. `others_ready` is how many other members are ready.
    pub(super) fn note_restart(
        &mut self,
        key: &ObjectKey,
        old: &Details,
        new: Option<&Details>,
        verdict: Verdict,
        others_ready: usize,
    ) {
        let has_restarted = old.instance != new.map_or(0, |new| new.instance);
        // One that fails while it is held may never restart, and those that take its place must be held too.
        if has_restarted || (old.hold.is_some() && verdict != Verdict::Ready) {
            let members = self.count + usize::from(!self.all.contains_key(key));
            let extras = self.extras.get_or_insert_default();
            extras.restarts += 1;
            if has_restarted && others_ready < self.quorum.of(members) {
                extras.breaks += 1;
                extras.last_restart = new.and_then(|new| Some((key.clone(), new.restart.clone()?)));
            }
        }
    }

    pub(super) fn continue_extras(&mut self, earlier: &Self) {
        let (none, no_details) = (Extras::default(), Details::default());
        let (old, new) = (earlier.extras.as_deref().unwrap_or(&none), self.extras.get_or_insert_default());
        new.marks.continue_from(&old.marks);
        let is_unexplained = (self.is_summary || earlier.is_summary) && new.instances != old.instances;
        new.restarts = old.restarts + u64::from(is_unexplained);
        new.breaks = old.breaks + u64::from(is_unexplained);
        new.last_restart.clone_from(&old.last_restart);
        let either: HashSet<_> = old.details.keys().chain(new.details.keys()).cloned().collect();
        for key in either {
            let Some(before) = earlier.all.get(&key) else { continue };
            let old = old.details.get(&key).map_or(&no_details, Box::as_ref);
            match self.all.get(&key).map(|member| **member).filter(|member| member.uid_hash == before.uid_hash) {
                Some(member) => {
                    let others = self.ready - usize::from(member.verdict == Verdict::Ready);
                    self.note_restart(&key, old, self.details_of(&key).cloned().as_ref(), member.verdict, others);
                }
                None => self.note_departure(old),
            }
        }
    }

    /// Notes whether the set has got further than ever. Call it after a whole list, and after each change.
    pub fn note_progress(&mut self) {
        if let Some(extras) = &mut self.extras {
            extras.marks.update();
        }
    }

    /// The pods that would be members, had they not finished.
    pub fn finished(&self) -> usize {
        self.extras.as_ref().map_or(0, |extras| extras.finished.len())
    }

    pub fn advances(&self) -> u64 {
        self.extras.as_ref().map_or(0, |extras| extras.marks.advances())
    }

    /// Whether any member has relations or a warning.
    pub fn has_relations(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.related > 0)
    }

    pub fn details_of(&self, key: &ObjectKey) -> Option<&Details> {
        self.extras.as_ref()?.details.get(key).map(Box::as_ref)
    }

    /// The members that have any, each with whether it is ready by itself. None in a summary.
    pub fn details(&self) -> impl Iterator<Item = (&ObjectKey, &Details, bool)> {
        let is_ready = |key| self.all.get(key).is_some_and(|member| member.verdict == Verdict::Ready);
        self.extras
            .iter()
            .flat_map(|extras| &extras.details)
            .map(move |(key, details)| (key, &**details, is_ready(key)))
    }

    /// The hold that must end before enough members count, and whose it is.
    pub(in crate::evaluate) fn hold(&self) -> Option<(&ObjectKey, &Hold)> {
        let spare = if self.is_summary { 0 } else { self.ready.saturating_sub(self.needed()) };
        self.extras.as_ref()?.holds.iter().nth_back(spare).map(|((_, key), hold)| (key, hold))
    }

    pub(in crate::evaluate) fn restarts(&self, collection: &Arc<Collection>) -> Restarts {
        let Some(extras) = &self.extras else { return Restarts::default() };
        let last = extras.last_restart.clone().map(|(key, message)| {
            Box::new(UnreadyObject {
                collection: collection.clone(),
                key,
                verdict: Verdict::Progressing,
                why: Why::Unhealthy,
                message,
            })
        });
        Restarts { all: extras.restarts, breaking: extras.breaks, last }
    }
}

impl Extras {
    pub(super) fn size_of_relations(&self) -> usize {
        self.relations.len() * RELATION_BYTES
    }

    pub(super) fn summarize(&mut self) {
        self.details.clear();
        self.relations.clear();
        self.holds = self.holds.pop_last().into_iter().collect();
        self.finished = std::mem::take(&mut self.finished).into_iter().take(1).collect();
    }

    pub(super) fn remove(&mut self, key: &ObjectKey) -> Option<Details> {
        self.finished.remove(key);
        let details = self.details.remove(key)?;
        if let Some(hold) = &details.hold {
            self.holds.remove(&(hold.until, key.clone()));
        }
        self.related -= usize::from(is_related(&details));
        for relation in relations_of(&details) {
            if let Some(others) = self.relations.remove(&relation).filter(|members| *members > 1) {
                self.relations.insert(relation, others - 1);
            }
        }
        self.instances = self.instances.wrapping_sub(details.instance);
        self.marks.add(&details.milestones, -1);
        Some(*details)
    }
}

/// A hash of each edge that the verdict rests on. An install is charged for those to its members.
fn relations_of(details: &Details) -> impl Iterator<Item = u64> {
    details.edges.iter().filter(|edge| !edge.relation.leads_to_members()).map(stable_hash)
}

fn is_related(details: &Details) -> bool {
    !details.edges.is_empty() || details.warning.is_some()
}

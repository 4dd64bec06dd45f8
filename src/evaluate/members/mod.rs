//! The judged objects of one target. A change costs the same however large the set is.
//!
//! `Members` keeps each object's verdict and running totals. `extras` adds what only some links need, such as holds
//! and restarts, and `high_water` counts progress for `noProgressFor`. A set that is too large for memory becomes a
//! summary, which has the totals and the first few members that are not ready.

mod extras;
mod high_water;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use extras::Extras;

use super::{Collection, UnreadyObject};
use crate::{
    api::Quorum,
    health::{Details, Judgement, Membership, Verdict, Why, stable_hash},
    object::{ObjectKey, RawObject},
    projects::version::ObjectVersion,
};

/// How many members that are not ready a state names, and a summary keeps.
pub(super) const UNREADY_KEPT: usize = 10;
/// What an entry takes in memory beside its name and message, roughly.
const ENTRY_BYTES: usize = 128;

/// Lowest is worst.
type Rank = (u8, Reverse<Verdict>);

#[derive(Clone, Copy)]
struct Member {
    uid_hash: u64,
    /// A hash of the UID and the resource version.
    state_hash: u64,
    /// Empty unless the set keeps versions.
    version: ObjectVersion,
    verdict: Verdict,
    why: Why,
    size: usize,
}

impl Member {
    fn rank(&self) -> Rank {
        (if self.verdict == Verdict::Failed { 0 } else { self.why.lateness() }, Reverse(self.verdict))
    }
}

/// Why a member is not ready.
struct Shortfall {
    verdict: Verdict,
    why: Why,
    message: Box<str>,
    uid_hash: u64,
}

/// Keeps verdicts, not objects. Entries are boxed: most targets have one member, and a map allocates room for several.
#[derive(Default)]
pub struct Members {
    /// Empty in a summary.
    all: HashMap<ObjectKey, Box<Member>>,
    /// Worst first. A summary has only the first few.
    not_ready: BTreeMap<Box<(Rank, ObjectKey)>, Box<Shortfall>>,
    quorum: Quorum,
    /// All the members' versions, combined. `None` unless they are kept.
    versions: Option<u64>,
    is_summary: bool,
    count: usize,
    ready: usize,
    failed: usize,
    size: usize,
    arrivals: u64,
    /// All the members' `uid_hash`, combined.
    uids: u64,
    fingerprint: u64,
    captured: BTreeMap<String, String>,
    depends_on_time: bool,
    /// Made on first use, since most targets need none of it.
    extras: Option<Box<Extras>>,
}

impl Members {
    pub fn new(quorum: Quorum) -> Self {
        Self { quorum, ..Self::default() }
    }

    /// Makes it keep the version of each member.
    pub fn with_versions(self, has_versions: bool) -> Self {
        Self { versions: has_versions.then_some(0), ..self }
    }

    pub fn put(&mut self, object: &RawObject, membership: Membership) {
        match membership {
            Membership::Excluded => {
                if let Some((_, details)) = self.remove(&object.key) {
                    self.note_departure(&details);
                }
            }
            Membership::Finished { has_failed } => self.finish(&object.key, has_failed),
            Membership::Member(judgement) => {
                self.insert(object.key.clone(), &object.uid, &object.resource_version, judgement);
                if let Some(versions) = &mut self.versions {
                    let version = ObjectVersion::of(object);
                    *versions ^= version.combined();
                    self.all.get_mut(&object.key).into_iter().for_each(|member| member.version = version);
                }
            }
        }
    }

    pub fn insert(&mut self, key: ObjectKey, uid: &str, resource_version: &str, judgement: Judgement) {
        let uid_hash = stable_hash(uid);
        let Judgement { verdict, why, message, .. } = judgement;
        let entry = ENTRY_BYTES + key.name().len();
        let size = if verdict == Verdict::Ready { entry } else { 2 * entry + message.len() };
        let size = size + judgement.details.as_deref().map_or(0, Details::size);
        let state_hash = stable_hash((uid, resource_version));
        let member = Member { uid_hash, state_hash, version: ObjectVersion::default(), verdict, why, size };
        match self.remove(&key) {
            Some((earlier, details)) if earlier.uid_hash == uid_hash => {
                self.note_restart(&key, &details, judgement.details.as_deref(), verdict, self.ready);
            }
            Some((_, details)) => {
                self.note_departure(&details);
                self.arrivals += 1;
            }
            None => self.arrivals += 1,
        }
        if let Some(details) = judgement.details {
            self.add_details(&key, details, verdict);
        }
        self.failed += usize::from(verdict == Verdict::Failed);
        if verdict == Verdict::Ready {
            self.ready += 1;
            self.captured = judgement.captured;
        } else {
            let shortfall = Shortfall { verdict, why, message: message.into(), uid_hash };
            self.not_ready.insert(Box::new((member.rank(), key.clone())), Box::new(shortfall));
        }
        self.count += 1;
        self.depends_on_time |= judgement.depends_on_time;
        self.uids ^= uid_hash;
        self.fingerprint ^= member.state_hash;
        if self.is_summary {
            self.summarize();
        } else {
            self.size += size;
            self.all.insert(key, Box::new(member));
        }
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<(Member, Details)> {
        let details = self.extras.as_mut().and_then(|extras| extras.remove(key)).unwrap_or_default();
        let member = self.all.remove(key)?;
        self.failed -= usize::from(member.verdict == Verdict::Failed);
        self.count -= 1;
        self.size -= member.size;
        self.versions = self.versions.map(|all| all ^ member.version.combined());
        self.uids ^= member.uid_hash;
        self.fingerprint ^= member.state_hash;
        if member.verdict == Verdict::Ready {
            self.ready -= 1;
        } else {
            self.not_ready.remove(&(member.rank(), key.clone()));
        }
        Some((*member, details))
    }

    /// Keeps only the counts and the first members that are not ready, to save memory. The rest of a list can still be
    /// added, but no change can be applied.
    pub fn summarize(&mut self) {
        (self.is_summary, self.size, self.all) = (true, 0, HashMap::new());
        while self.not_ready.len() > UNREADY_KEPT {
            self.not_ready.pop_last();
        }
        if let Some(extras) = &mut self.extras {
            extras.summarize();
        }
    }

    pub fn is_summary(&self) -> bool {
        self.is_summary
    }

    /// The memory that `summarize` would save, roughly.
    pub fn size(&self) -> usize {
        self.size + self.finished() * ENTRY_BYTES + self.extras.as_deref().map_or(0, Extras::size_of_relations)
    }

    /// Makes a new list go on with the arrivals, restarts and progress of the one that it replaces.
    pub fn continue_from(&mut self, earlier: &Self) {
        let is_new = |key: &ObjectKey, uid_hash: u64| earlier.all.get(key).is_none_or(|old| old.uid_hash != uid_hash);
        // A summary cannot tell an arrival from a departure.
        let has_arrival = self.uids != earlier.uids
            && (self.is_summary || self.all.iter().any(|(key, new)| is_new(key, new.uid_hash)));
        self.arrivals = earlier.arrivals + u64::from(has_arrival);
        if earlier.extras.is_some() || self.extras.is_some() {
            self.continue_extras(earlier);
        }
    }

    /// A member's verdict, and its message if it is not ready.
    pub fn verdict_of(&self, key: &ObjectKey) -> Option<(Verdict, &str)> {
        let member = self.all.get(key)?;
        Some((member.verdict, self.not_ready.get(&(member.rank(), key.clone())).map_or("", |it| &it.message)))
    }

    /// Each member with its verdict, its reason and, if it is not ready, its message. None in a summary.
    pub(super) fn each(&self) -> impl Iterator<Item = (&ObjectKey, Verdict, Why, &str)> {
        let ready = self.all.iter().filter(|(_, member)| member.verdict == Verdict::Ready);
        let not_ready = self.not_ready.iter().filter(|_| !self.is_summary);
        not_ready
            .map(|(place, it)| (&place.1, it.verdict, it.why, &*it.message))
            .chain(ready.map(|(key, _)| (key, Verdict::Ready, Why::Ready, "")))
    }

    /// How many members must be ready.
    pub fn needed(&self) -> usize {
        self.quorum.of(self.count)
    }

    pub fn failed(&self) -> usize {
        self.failed
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn ready(&self) -> usize {
        self.ready
    }

    /// Goes up whenever an object joins with a UID that was not there just before.
    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// Equal for two sets whose members are at the same resource versions.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Equal for two sets whose members have the same versions.
    pub fn combined_version(&self) -> u64 {
        self.versions.unwrap_or_default()
    }

    /// None in a summary.
    pub fn versions(&self) -> impl Iterator<Item = (&ObjectKey, ObjectVersion)> {
        self.all.iter().map(|(key, member)| (key, member.version))
    }

    /// Of the last member that was ready. Only a named target has captures.
    pub fn captured(&self) -> &BTreeMap<String, String> {
        &self.captured
    }

    /// Whether a verdict may change with no change to its object.
    pub fn depends_on_time(&self) -> bool {
        self.depends_on_time
    }

    /// The verdict of the worst member that is not ready, and a hash of its UID.
    pub(super) fn worst(&self) -> Option<(Verdict, u64)> {
        self.not_ready.first_key_value().map(|(_, shortfall)| (shortfall.verdict, shortfall.uid_hash))
    }

    pub(super) fn unready(&self, collection: &Arc<Collection>) -> impl Iterator<Item = UnreadyObject> {
        self.not_ready.iter().take(UNREADY_KEPT).map(|(place, shortfall)| UnreadyObject {
            collection: collection.clone(),
            key: place.1.clone(),
            verdict: shortfall.verdict,
            why: shortfall.why,
            message: shortfall.message.to_string(),
        })
    }
}

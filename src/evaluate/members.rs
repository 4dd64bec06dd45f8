//! The judged objects of one target. A change costs the same however large the set is.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde_json::Value;

use super::{Collection, Straggler};
use crate::health::{Fields, Judgement, Membership, Verdict, Why};

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(Box<str>);

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub fn of(object: &Value) -> Self {
        Self::new(object.text("metadata.namespace"), object.text("metadata.name"))
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }
}

#[derive(Clone, Copy)]
struct Member {
    uid_hash: u64,
    /// A hash of the UID and the resource version.
    version_hash: u64,
    verdict: Verdict,
}

/// Keeps verdicts, not objects.
#[derive(Default)]
pub struct Members {
    all: HashMap<ObjectKey, Member>,
    /// Those that do not hold, worst first.
    stragglers: BTreeMap<(Reverse<Verdict>, ObjectKey), (Why, Box<str>)>,
    arrivals: u64,
    fingerprint: u64,
    captured: BTreeMap<String, String>,
    depends_on_time: bool,
}

impl Members {
    pub fn put(&mut self, object: &Value, membership: Membership) {
        let key = ObjectKey::of(object);
        match membership {
            Membership::Excluded => drop(self.remove(&key)),
            Membership::Member(judgement) => {
                self.insert(key, object.text("metadata.uid"), object.text("metadata.resourceVersion"), judgement);
            }
        }
    }

    pub fn insert(&mut self, key: ObjectKey, uid: &str, resource_version: &str, judgement: Judgement) {
        let mut hasher = DefaultHasher::new();
        uid.hash(&mut hasher);
        let uid_hash = hasher.finish();
        resource_version.hash(&mut hasher);
        let member = Member { uid_hash, version_hash: hasher.finish(), verdict: judgement.verdict };
        if self.remove(&key).is_none_or(|earlier| earlier.uid_hash != uid_hash) {
            self.arrivals += 1;
        }
        if member.verdict == Verdict::Ready {
            self.captured = judgement.captured;
        } else {
            self.stragglers.insert((Reverse(member.verdict), key.clone()), (judgement.why, judgement.message.into()));
        }
        self.depends_on_time |= judgement.depends_on_time;
        self.fingerprint ^= member.version_hash;
        self.all.insert(key, member);
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<Member> {
        let member = self.all.remove(key)?;
        self.fingerprint ^= member.version_hash;
        if member.verdict != Verdict::Ready {
            self.stragglers.remove(&(Reverse(member.verdict), key.clone()));
        }
        Some(member)
    }

    /// Makes a new list go on with the count of arrivals of the one that it replaces.
    pub fn continue_from(&mut self, earlier: &Self) {
        let is_new =
            |(key, new): (&ObjectKey, &Member)| earlier.all.get(key).is_none_or(|old| old.uid_hash != new.uid_hash);
        self.arrivals = earlier.arrivals + u64::from(self.all.iter().any(is_new));
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn holding(&self) -> usize {
        self.all.len() - self.stragglers.len()
    }

    /// Goes up whenever an object joins with a UID that was not there just before.
    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// Equal for two sets whose members are at the same resource versions.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Of the last member that held. Only a named target has captures.
    pub fn captured(&self) -> &BTreeMap<String, String> {
        &self.captured
    }

    /// Whether a verdict may change with no change to its object.
    pub fn depends_on_time(&self) -> bool {
        self.depends_on_time
    }

    /// The verdict of the first straggler, and a hash of its UID.
    pub(super) fn worst(&self) -> Option<(Verdict, u64)> {
        let (_, key) = self.stragglers.keys().next()?;
        self.all.get(key).map(|member| (member.verdict, member.uid_hash))
    }

    pub(super) fn stragglers(&self, collection: &Arc<Collection>) -> impl Iterator<Item = Straggler> {
        self.stragglers.iter().map(|((_, key), (why, message))| Straggler {
            collection: collection.clone(),
            key: key.clone(),
            why: *why,
            message: message.to_string(),
        })
    }
}

//! The judged objects of one target. A change costs the same however large the set is.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::health::{Judgement, Membership, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Box<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub fn of(object: &Value) -> Self {
        let field = |name| object["metadata"][name].as_str().unwrap_or_default();
        Self::new(field("namespace"), field("name"))
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }
}

/// Worst first, which is the order in which stragglers are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    Failed,
    Degraded,
    Progressing,
}

#[derive(Clone, Copy)]
struct Member {
    /// A hash of the UID.
    identity: u64,
    /// A hash of the UID and the resource version.
    state: u64,
    shortfall: Option<Shortfall>,
}

pub struct Straggler<'a> {
    pub key: &'a Key,
    pub shortfall: Shortfall,
    pub identity: u64,
    pub message: &'a str,
}

#[derive(Default)]
pub struct Members {
    all: HashMap<Key, Member>,
    stragglers: BTreeMap<(Shortfall, Key), Box<str>>,
    /// Counts the objects that joined with a UID not seen just before.
    pub arrivals: u64,
    /// Equal for two sets whose members are at the same resource versions.
    pub fingerprint: u64,
    /// Of the last member that held. Only a named target has captures.
    pub captured: BTreeMap<String, String>,
    pub depends_on_time: bool,
}

impl Members {
    pub fn put(&mut self, object: &Value, membership: Membership) {
        match membership {
            Membership::Excluded => drop(self.remove(&Key::of(object))),
            Membership::Member(judgement) => {
                let field = |name| object["metadata"][name].as_str().unwrap_or_default();
                self.insert(Key::of(object), field("uid"), field("resourceVersion"), judgement);
            }
        }
    }

    pub fn insert(&mut self, key: Key, uid: &str, version: &str, judgement: Judgement) {
        let mut hasher = DefaultHasher::new();
        uid.hash(&mut hasher);
        let identity = hasher.finish();
        version.hash(&mut hasher);
        let state = hasher.finish();
        if self.remove(&key) != Some(identity) {
            self.arrivals += 1;
        }
        let shortfall = match judgement.verdict {
            Verdict::Ready => None,
            Verdict::Progressing => Some(Shortfall::Progressing),
            Verdict::Degraded => Some(Shortfall::Degraded),
            Verdict::Failed => Some(Shortfall::Failed),
        };
        match shortfall {
            Some(shortfall) => drop(self.stragglers.insert((shortfall, key.clone()), judgement.message.into())),
            None => self.captured = judgement.captured,
        }
        self.depends_on_time |= judgement.depends_on_time;
        self.fingerprint ^= state;
        self.all.insert(key, Member { identity, state, shortfall });
    }

    /// Gives the identity of the member that had this key.
    pub fn remove(&mut self, key: &Key) -> Option<u64> {
        let member = self.all.remove(key)?;
        self.fingerprint ^= member.state;
        if let Some(shortfall) = member.shortfall {
            self.stragglers.remove(&(shortfall, key.clone()));
        }
        Some(member.identity)
    }

    /// Makes a new list continue the count of arrivals of the one that it replaces.
    pub fn succeed(&mut self, earlier: &Self) {
        let is_new =
            |(key, member): (&Key, &Member)| earlier.all.get(key).is_none_or(|old| old.identity != member.identity);
        self.arrivals = earlier.arrivals + u64::from(self.all.iter().any(is_new));
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.all.contains_key(key)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn holding(&self) -> usize {
        self.all.len() - self.stragglers.len()
    }

    pub fn stragglers(&self) -> impl Iterator<Item = Straggler<'_>> {
        self.stragglers.iter().map(|((shortfall, key), message)| Straggler {
            key,
            shortfall: *shortfall,
            identity: self.all.get(key).map_or(0, |member| member.identity),
            message,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(objects: &[(&str, &str, Verdict)]) -> Members {
        let mut members = Members::default();
        for &(name, uid, verdict) in objects {
            let judgement = Judgement::new(verdict, "");
            members.insert(Key::new("ns", name), uid, &format!("{verdict:?}"), judgement);
        }
        members
    }

    #[test]
    fn the_worst_straggler_comes_first_and_a_new_verdict_replaces_the_old() {
        let members = members(&[
            ("a", "1", Verdict::Progressing),
            ("b", "2", Verdict::Degraded),
            ("c", "3", Verdict::Failed),
            ("b", "2", Verdict::Ready),
        ]);
        assert_eq!(members.stragglers().map(|straggler| straggler.key.name()).collect::<Vec<_>>(), ["c", "a"]);
        assert_eq!((members.count(), members.holding(), members.arrivals), (3, 1, 3));
    }

    #[test]
    fn the_fingerprint_tells_versions_apart_and_not_histories() {
        let listed = members(&[("a", "1", Verdict::Ready), ("b", "2", Verdict::Ready)]);
        let behind = [("b", "2", Verdict::Ready), ("a", "1", Verdict::Progressing)];
        assert_ne!(members(&behind).fingerprint, listed.fingerprint);
        assert_eq!(members(&[&behind[..], &[("a", "1", Verdict::Ready)]].concat()).fingerprint, listed.fingerprint);
    }

    #[test]
    fn a_relist_counts_as_an_arrival_only_with_a_new_uid() {
        let earlier = members(&[("a", "1", Verdict::Ready), ("b", "2", Verdict::Ready)]);
        for (uid, arrivals) in [("1", 2), ("other", 3)] {
            let mut later = members(&[("a", uid, Verdict::Ready)]);
            later.succeed(&earlier);
            assert_eq!(later.arrivals, arrivals);
        }
    }
}

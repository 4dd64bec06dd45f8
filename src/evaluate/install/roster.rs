//! The objects that a group should have: what becomes of one that is missing, or is not the one that was applied.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{JobEvents, jobs::Jobs, pin};
use crate::{
    api::{MemberJob, Pin, Status, Target},
    evaluate::Members,
    graph::{Edge, Relation},
    health::{Judgement, Membership, Verdict, Why, offer_except},
    object::{ObjectKey, RawObject},
};

pub struct Roster {
    pub names: Arc<BTreeSet<String>>,
    pins: HashMap<String, Pin>,
    /// Only in a group of Jobs.
    jobs: Option<Box<Jobs>>,
    /// Their kind, if their applier may have been told to skip some.
    skippable: Option<String>,
}

impl Roster {
    /// `None` for an edge that names no members.
    pub fn new(edge: &Edge, target: &Target, status: &Status) -> Option<Self> {
        let (to, names) = (&edge.to, edge.to.subset.names().filter(|_| edge.relation.leads_to_members())?);
        let listed = target.objects.iter().flatten().filter(|it| {
            (&it.kind, &it.api_version) == (&to.kind, &to.api_version)
                && it.namespace.as_ref().is_none_or(|namespace| namespace == to.namespace())
                && names.contains(&it.name)
        });
        let pins: HashMap<_, _> = listed.filter_map(|it| Some((it.name.clone(), it.pin.as_deref()?.clone()))).collect();
        let pinned_jobs = pins.values().filter_map(|pin| pin.job.as_ref());
        let jobs = edge.is_to_jobs().then(|| Box::new(Jobs::new(edge, status, pinned_jobs)));
        let skippable = matches!(edge.relation, Relation::Applied { may_skip: true, .. }).then(|| to.kind.clone());
        Some(Self { names, pins, jobs, skippable })
    }

    /// Compares an object with its pin.
    pub fn admit(&self, object: &RawObject, mut membership: Membership) -> Membership {
        let Some(pin) = self.pins.get(object.key.name()) else { return membership };
        match (pin::check(pin, object), &mut membership) {
            (Err(objection), _) => return objection.into(),
            (Ok(Some(warning)), Membership::Member(judgement)) => {
                judgement.details.get_or_insert_default().warning = Some(warning);
            }
            (Ok(_), _) => {}
        }
        membership
    }

    /// After a list of `namespace`, which is `None` for a cluster-scoped kind.
    pub fn complete(&mut self, members: &mut Members, namespace: Option<&str>, events: &JobEvents, now: Timestamp) {
        if let Some(jobs) = &mut self.jobs {
            jobs.learn(events, now);
        }
        for name in self.names.clone().iter() {
            self.account_for(members, ObjectKey::new(namespace.unwrap_or_default(), name));
        }
    }

    /// After a change to one object. One that is missing stays a member.
    pub fn account_for(&mut self, members: &mut Members, key: ObjectKey) {
        let judgement = match (members.verdict_of(&key), &mut self.jobs) {
            (Some((verdict, message)), Some(jobs)) => {
                let instance = members.details_of(&key).and_then(|details| details.job.as_deref());
                return jobs.saw(key.name(), instance, verdict, message);
            }
            (Some(_), None) => return,
            (None, Some(jobs)) => jobs.judge_gone(key.name()),
            (None, None) => {
                let place = key.namespace().map(|name| format!(" in namespace {name}")).unwrap_or_default();
                let missing = format!("does not exist{place}");
                let offer = self.skippable.as_ref().map(|kind| offer_except(&missing, kind, key.name()));
                Judgement { why: Why::Missing, ..Judgement::new(Verdict::Progressing, &offer.unwrap_or(missing)) }
            }
        };
        members.insert(key, "", "", judgement);
    }

    /// Brings what the status remembers of these Jobs up to date.
    pub fn remember(&self, stored: &mut Vec<MemberJob>) {
        if let Some(jobs) = &self.jobs {
            jobs.remember(|name| self.names.contains(name), stored);
        }
    }
}

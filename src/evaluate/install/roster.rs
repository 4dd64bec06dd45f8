//! The objects that a group should have: what becomes of one that is missing, or is not the one that was applied.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::GroupKey;
use crate::{
    api::{MemberJob, Pin, Target, group_of},
    evaluate::Members,
    health::{Details, Fields, InstallDetails, Judgement, Membership, Verdict, Why, group_kind, is_built_in},
    object::{ObjectKey, RawObject},
    text,
};

/// The fields of a pod spec that hold quantities.
const QUANTITIES: [&str; 4] = ["divisor", "overhead", "resources", "sizeLimit"];

const FAILURE_BYTES: usize = 200;

pub struct Roster {
    pub names: Arc<BTreeSet<String>>,
    namespace: String,
    pins: HashMap<String, Pin>,
    /// Something vouches that the objects were created.
    has_applier: bool,
    /// For Jobs: those that were seen to end, each with its failure.
    ended: Option<BTreeMap<String, Option<String>>>,
}

impl Roster {
    /// `None` for a group that has no names. `ended` is what the status remembers.
    pub fn new(key: &GroupKey, target: &Target, has_applier: bool, ended: &[MemberJob]) -> Option<Self> {
        let names = key.selection.names()?.clone();
        let listed = target.objects.iter().flatten().filter(|it| {
            (&it.kind, &it.api_version) == (&key.kind, &key.api_version)
                && it.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
                && names.contains(&it.name)
        });
        let pins = listed.filter_map(|it| Some((it.name.clone(), it.pin.as_deref()?.clone()))).collect();
        let ended = ended.iter().filter(|job| job.namespace == key.namespace && names.contains(&job.name));
        let ended = ((group_of(&key.api_version), key.kind.as_str()) == ("batch", "Job"))
            .then(|| ended.map(|job| (job.name.clone(), job.failure.clone())).collect());
        Some(Self { namespace: key.namespace.clone(), pins, has_applier, ended, names })
    }

    /// Holds an object against its pin.
    pub fn admit(&self, object: &RawObject, membership: Membership) -> Membership {
        let Some(wanted) = self.pins.get(object.key.name()) else { return membership };
        let objection = if wanted.uid.as_deref().is_some_and(|uid| uid != &*object.uid) {
            Judgement::new(Verdict::Failed, "has another UID than the object that was applied, so that one was deleted")
        } else {
            let Some(applied) = wanted.generation else { return membership };
            let found = object.decode().ok().and_then(|object| pin_of(&object)).unwrap_or_default();
            match found.generation {
                Some(generation) if generation < applied => Judgement {
                    why: Why::RequireUnmet,
                    ..Judgement::new(
                        Verdict::Progressing,
                        &format!("is at generation {generation}, and {applied} was applied"),
                    )
                },
                // Autoscalers and injectors make later generations too, and leave the pods as they were applied.
                Some(generation) if generation > applied && found.pod_spec != wanted.pod_spec => Judgement::new(
                    Verdict::Failed,
                    &format!("generation {applied} was applied, and generation {generation} has replaced its pods"),
                ),
                _ => return membership,
            }
        };
        Membership::Member(objection)
    }

    /// After a list of `namespace`, which is `None` for a cluster-scoped kind.
    pub fn complete(&mut self, members: &mut Members, namespace: Option<&str>) {
        for name in self.names.clone().iter() {
            self.account_for(members, ObjectKey::new(namespace.unwrap_or_default(), name));
        }
    }

    /// After a change to one object. One that is missing stays a member.
    pub fn account_for(&mut self, members: &mut Members, key: ObjectKey) {
        match (members.verdict_of(&key), &mut self.ended) {
            (None, _) => {
                let judgement = self.missing(&key);
                members.insert(key, "", "", judgement);
            }
            (Some((Verdict::Ready, _)), Some(ended)) => drop(ended.insert(key.name().into(), None)),
            (Some((Verdict::Failed, message)), Some(ended)) => {
                ended.insert(key.name().into(), Some(text::line(message, FAILURE_BYTES)));
            }
            (Some(_), Some(ended)) => drop(ended.remove(key.name())),
            (Some(_), None) => {}
        }
    }

    fn missing(&self, key: &ObjectKey) -> Judgement {
        let was_created = self.has_applier || self.pins.get(key.name()).is_some_and(|pin| pin.uid.is_some());
        match self.ended.as_ref().map(|ended| ended.get(key.name())) {
            Some(Some(Some(failure))) => {
                Judgement::new(Verdict::Failed, &format!("was deleted after it failed: {failure}"))
            }
            Some(end) if end.is_some() || was_created => {
                let install = Some(Box::new(InstallDetails { is_unverified: true, ..InstallDetails::default() }));
                let details = Some(Box::new(Details { install, ..Details::default() }));
                Judgement { details, ..Judgement::new(Verdict::Ready, "is gone") }
            }
            _ => {
                let place = key.namespace().map(|name| format!(" in namespace {name}")).unwrap_or_default();
                Judgement {
                    why: Why::Missing,
                    ..Judgement::new(Verdict::Progressing, &format!("does not exist{place}"))
                }
            }
        }
    }

    /// Brings what the status remembers of these Jobs up to date. With an applier, only a failure is worth a write.
    pub fn remember(&self, jobs: &mut Vec<MemberJob>) {
        let Some(ended) = &self.ended else { return };
        jobs.retain(|job| job.namespace != self.namespace || !self.names.contains(&job.name));
        let kept = ended.iter().filter(|(_, failure)| failure.is_some() || !self.has_applier);
        jobs.extend(kept.map(|(name, failure)| MemberJob {
            namespace: self.namespace.clone(),
            name: name.clone(),
            failure: failure.clone(),
        }));
    }
}

/// `None` for a manifest that the API server has not returned.
pub fn pin_of(object: &Value) -> Option<Pin> {
    let hash = |pod_spec: &Value| {
        let mut hasher = DefaultHasher::new();
        if is_built_in(group_kind(object)) {
            pod_spec.hash(&mut hasher);
        } else {
            without_spelling(pod_spec).hash(&mut hasher);
        }
        hasher.finish()
    };
    let pin = Pin {
        uid: Some(object.text("metadata.uid")).filter(|uid| !uid.is_empty()).map(str::to_owned),
        generation: object.number("metadata.generation"),
        pod_spec: Some(object.at("spec.template.spec")).filter(|spec| spec["containers"].is_array()).map(hash),
    };
    (pin.uid.is_some() || pin.generation.is_some()).then_some(pin)
}

/// A controller that writes its resource back, as Argo Rollouts does, adds and drops empty fields and respells quantities.
fn without_spelling(value: &Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| !QUANTITIES.contains(&name.as_str()));
            let kept: Map<_, _> = kept.filter_map(|(name, it)| Some((name.clone(), without_spelling(it)?))).collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::Array(items) => (!items.is_empty()).then(|| items.iter().map(without_spelling).collect()),
        _ => (!value.is_null() && *value != false && *value != "" && *value != 0).then(|| value.clone()),
    }
}

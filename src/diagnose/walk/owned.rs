//! From an operator's resource to what it owns, at any depth.
//!
//! No API lists what an object owns. So the kinds that are likely are listed, and pods that are in trouble are followed
//! up through their owners, whatever their kinds.

use serde_json::Value;

use super::Walk;
use crate::{
    diagnose::{
        Subset,
        candidate::{CandidateCause, deepest},
    },
    health::{Fields, group_kind},
};

pub(super) const WORKLOADS: [(&str, &str); 4] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "Job")];
/// The other built-in kinds that an install waits for.
pub(super) const OTHERS: [(&str, &str); 3] = [("v1", "Pod"), ("v1", "PersistentVolumeClaim"), ("v1", "Service")];
/// Of the owner's own project.
const MOST_KINDS: usize = 12;
const MOST_ANCESTORS: usize = 5;

impl Walk<'_> {
    pub(super) fn owned_objects(&mut self, owner: &Value) -> Option<CandidateCause> {
        let is_namespaced = owner["metadata"]["namespace"].is_string();
        // A cluster-scoped owner takes lists of every namespace, which are too long for pods.
        let built_in = WORKLOADS.iter().chain(OTHERS.iter().filter(|_| is_namespaced));
        self.first_of(
            |walk| {
                walk.owned_of_kinds(owner, built_in.map(|(api_version, kind)| ((*api_version).into(), (*kind).into())))
            },
            |walk| {
                let kinds = walk.kinds_of_project(owner);
                let troubled = is_namespaced.then(|| walk.troubled_descendants(owner)).flatten();
                deepest(troubled.into_iter().chain(walk.owned_of_kinds(owner, kinds)))
            },
        )
    }

    fn owned_of_kinds(
        &mut self,
        owner: &Value,
        kinds: impl IntoIterator<Item = (String, String)>,
    ) -> Option<CandidateCause> {
        let (namespace, uid) = (owner.text("metadata.namespace"), owner["metadata"]["uid"].as_str()?);
        let lists = kinds
            .into_iter()
            .map(|(api_version, kind)| self.list(&api_version, &kind, namespace, Subset::Owned(uid.into())));
        let objects: Vec<Value> = lists.flatten().flatten().collect();
        deepest(objects.iter().filter_map(|object| self.follow(object)))
    }

    /// The other kinds of the owner's domain: first those that share most of its name, then those of its group.
    fn kinds_of_project(&mut self, owner: &Value) -> Vec<(String, String)> {
        let (group, own_kind) = group_kind(owner);
        let labels = if group.ends_with("k8s.io") { 3 } else { 2 };
        let domain = group.rmatch_indices('.').nth(labels - 1).map_or(group, |(dot, _)| &group[dot + 1..]);
        let mut kinds = self.list("", "", "", Subset::KindsIn(domain.into())).unwrap_or_default();
        kinds.retain(|it| group_kind(it) != (group, own_kind));
        kinds.sort_by_key(|it| {
            let shared = it.text("kind").bytes().zip(own_kind.bytes()).take_while(|(one, other)| one == other).count();
            (shared < 4, group_kind(it).0 != group)
        });
        kinds.iter().take(MOST_KINDS).map(|it| (it.text("apiVersion").into(), it.text("kind").into())).collect()
    }

    fn troubled_descendants(&mut self, owner: &Value) -> Option<CandidateCause> {
        let pods = self.list("v1", "Pod", owner.text("metadata.namespace"), Subset::Troubled).ok()?;
        let own =
            pods.into_iter().filter(|pod| is_labelled_for(pod, owner) || self.descends_from(pod, owner)).collect();
        self.pods(own)
    }

    fn descends_from(&mut self, pod: &Value, ancestor: &Value) -> bool {
        let mut object = pod.clone();
        for _ in 0..MOST_ANCESTORS {
            let owners = object.items("metadata.ownerReferences");
            if owners.iter().any(|owner| owner["uid"] == ancestor["metadata"]["uid"]) {
                return true;
            }
            let Some(owner) = owners.iter().find(|owner| owner.flag("controller")).or(owners.first()) else { break };
            match self.get(
                owner.text("apiVersion"),
                owner.text("kind"),
                pod.text("metadata.namespace"),
                owner.text("name"),
            ) {
                // The pods of a ReplicaSet that is being replaced are on their way out.
                Ok(Some(found)) if found.number("spec.replicas") != Some(0) => object = found,
                _ => break,
            }
        }
        false
    }
}

/// Some operators set no owner, and only label and name their pods after the resource.
fn is_labelled_for(pod: &Value, owner: &Value) -> bool {
    let (name, (group, kind)) = (owner.text("metadata.name"), group_kind(owner));
    let mut labels = pod.at("metadata.labels").as_object().into_iter().flatten();
    let is_of_operator =
        |key: &str| key.contains(group) || key.contains(&kind.to_lowercase()) || key.contains("cluster");
    pod.text("metadata.name").starts_with(name) && labels.any(|(key, value)| value == name && is_of_operator(key))
}

//! What a gate must be allowed to list for its verdicts, found out before its links start.

use std::{sync::Arc, time::Duration};

use super::{GateContext, Observers, Update};
use crate::{
    api::{Probe, State, Target, TargetIndex, group_of},
    chain::Refusal,
    cluster::{ApiError, Filter, Query, Reader, Resolution, Resource},
    health::{self, Relation, Relative},
};

/// Thousands of runs may start at once, and this decides nothing.
const DISCOVERY_AGE: Duration = Duration::from_secs(30);

/// The right to list one kind in one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub api_version: String,
    pub kind: String,
    /// `None` is everywhere. It is ignored for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// The objects that a target names.
    Target,
    ReleaseRecords,
    /// Those that are ready once they exist pass with a warning without it.
    Member,
    /// A Service that a target routes to or probes, its endpoints or pods, or the class of a claim.
    Relation,
    /// Without it the link passes with a warning.
    OptionalRelation,
}

impl Need {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, purpose: Purpose) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(str::to_owned),
            name: None,
            purpose,
        }
    }

    /// What objects of this kind stand for, if anything.
    pub(super) fn of_stand_in(&self) -> Option<Self> {
        let stand_in = health::stand_in_kind((self.group(), &self.kind))?;
        Some(Self::new(&stand_in.api_version, &stand_in.kind, self.namespace.as_deref(), Purpose::Relation))
    }

    pub(super) fn of_relation(relation: &Relation) -> Vec<Self> {
        let Target { api_version, kind, .. } = relation.target();
        if let Relative::Backend { .. } = relation.to {
            Self::of_backend(Some(&relation.namespace)).into()
        } else {
            let purpose = if relation.is_optional() { Purpose::OptionalRelation } else { Purpose::Relation };
            vec![Self::new(&api_version, &kind, Some(&relation.namespace), purpose)]
        }
    }

    pub fn of_backend(namespace: Option<&str>) -> [Self; 2] {
        [("v1", "Service"), ("discovery.k8s.io/v1", "EndpointSlice")]
            .map(|(api_version, kind)| Self::new(api_version, kind, namespace, Purpose::Relation))
    }

    /// What the spec alone shows.
    pub fn of_target(target: &Target, gate_namespace: &str) -> Vec<Self> {
        let namespace = target.namespace_or(gate_namespace);
        let mut needs = Vec::new();
        if target.names_kind() {
            let own = Self {
                name: target.name.clone(),
                ..Self::new(&target.api_version, &target.kind, namespace, Purpose::Target)
            };
            needs.extend(own.of_stand_in().filter(|_| health::uses_kind_rule(target)).into_iter().chain([own]));
        }
        if target.wants_current_pods() {
            let controllers = ["ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"];
            needs.extend(controllers.map(|kind| Self::new("apps/v1", kind, namespace, Purpose::OptionalRelation)));
        }
        needs.extend(
            target.helm_release.as_ref().map(|_| Self::new("v1", "Secret", namespace, Purpose::ReleaseRecords)),
        );
        if target.probe().is_some_and(Probe::has_service) {
            needs.extend(["Service", "Pod"].map(|kind| Self::new("v1", kind, namespace, Purpose::Relation)));
        }
        // The others are cluster-scoped, and only they say where their Services are.
        if (target.state() == State::Serving || target.is_plain_service())
            && ["", "networking.k8s.io", "gateway.networking.k8s.io"].contains(&target.group())
        {
            needs.extend(Self::of_backend(namespace).into_iter().filter(|need| need.kind != target.kind));
        }
        needs
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub async fn resolve(&self, reader: &Reader) -> Result<Resolution, ApiError> {
        if self.purpose == Purpose::ReleaseRecords {
            return Ok(Resolution::Served(Resource::release_records()));
        }
        Ok(match reader.resolve_cached(&self.api_version, &self.kind, DISCOVERY_AGE).await? {
            Resolution::OtherVersion(resource) if self.purpose != Purpose::Target => Resolution::Served(resource),
            other => other,
        })
    }

    /// `None` too if the link can hold without it, or if the kind is not served, since rights go by its plural.
    pub async fn refusal(&self, reader: &Reader) -> Result<Option<Refusal>, ApiError> {
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = self.resolve(reader).await? else {
            return Ok(None);
        };
        let filter = self.name.clone().map_or(Filter::All, Filter::Name);
        let refusal = reader.refusal(&Query::new(resource, self.namespace.as_deref(), filter)).await?;
        let is_optional = match self.purpose {
            Purpose::Member if refusal.is_some() => self.has_nothing_to_check(reader).await?,
            purpose => purpose == Purpose::OptionalRelation,
        };
        Ok(refusal.filter(|_| !is_optional))
    }

    /// Whether members of this kind pass with a warning when they are forbidden. Not for a gate that may see nothing.
    pub(super) async fn has_nothing_to_check(&self, reader: &Reader) -> Result<bool, ApiError> {
        let Resolution::Served(resource) = self.resolve(reader).await? else { return Ok(false) };
        Ok(reader.authorize_principal().await.is_ok()
            && health::has_nothing_to_check(
                (self.group(), &self.kind),
                reader.status_schema(&resource, true).await?.exists,
            ))
    }
}

impl Observers {
    /// Adds to `Need::of_target` what the cluster shows now: an install's members, and where a route leads.
    pub async fn needs(self: &Arc<Self>, gate: &GateContext, index: TargetIndex) -> Vec<Need> {
        let target = gate.spec.target(index);
        let mut needs = Need::of_target(target, &gate.gate.namespace);
        if target.is_install() || target.state() == State::Serving || target.is_plain_service() {
            let mut observer = self.observer(gate, index);
            let updates = observer.read(gate, false).await;
            // A Service that has no selector needs no endpoints.
            if target.is_plain_service() && matches!(updates.last(), Some(Update::State(state)) if state.holds()) {
                needs.retain(|need| need.purpose == Purpose::Target);
            }
            needs.extend(observer.needs());
        }
        needs.sort();
        needs.dedup();
        needs
    }
}

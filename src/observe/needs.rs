//! What a gate must be allowed to list for its verdicts, found out before its links start.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{GateContext, Observers, Update, graph::GraphObserver, objects::Look};
use crate::{
    api::{Gate, State, Subject, Target, TargetIndex, group_of},
    chain::Refusal,
    cluster::{ApiError, Filter, Query, Reader, Resolution, Resource},
    graph::{Edge, Expansion, Relation, Subset},
    health,
    projects::{
        self, helm,
        kubernetes::{POD, SERVICE},
    },
};

/// Thousands of runs may start at once, and this decides nothing.
const DISCOVERY_AGE: Duration = Duration::from_secs(30);

/// The permission to list one kind in one place.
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
    /// A stand-in, a Service that a target routes to or probes, its endpoints or pods, or the class of a PVC.
    Relation,
    /// Without it the link passes with a warning.
    OptionalRelation,
}

impl Need {
    pub fn of(edge @ Edge { relation, to }: &Edge) -> Self {
        let purpose = match relation {
            Relation::Target => Purpose::Target,
            Relation::RecordedIn => Purpose::ReleaseRecords,
            _ if edge.is_optional() => Purpose::OptionalRelation,
            // No PVC needs it now.
            Relation::BindsBy { .. } if to.subset == Subset::Unknown => Purpose::OptionalRelation,
            _ if relation.leads_to_members() => Purpose::Member,
            _ => Purpose::Relation,
        };
        let name = match (&to.subset, purpose) {
            (Subset::Named(name), Purpose::Target | Purpose::Member) => Some(name.clone()),
            _ => None,
        };
        Self {
            api_version: to.api_version.clone(),
            kind: to.kind.clone(),
            namespace: to.namespace.clone(),
            name,
            purpose,
        }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub async fn resolve(&self, reader: &Reader) -> Result<Resolution, ApiError> {
        if self.purpose == Purpose::ReleaseRecords {
            return Ok(Resolution::Served(Resource::release_records(&self.kind)));
        }
        Ok(match reader.resolve_cached(&self.api_version, &self.kind, DISCOVERY_AGE).await? {
            Resolution::OtherVersion(resource) if self.purpose != Purpose::Target => Resolution::Served(resource),
            other => other,
        })
    }

    /// `None` too if the link can pass without it, or if the kind is not served, since permissions go by its plural.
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

/// The edges from the gate that a target's spec shows.
pub(super) fn own_edges(gate: &Gate, target: &Target) -> Vec<Edge> {
    let namespace = target.namespace_or(&gate.namespace).unwrap_or_default();
    let own = |name| Edge::named(Relation::Target, (&target.api_version, &target.kind), namespace, name);
    match target.subject() {
        Subject::Object(name) | Subject::Contents(name) => vec![own(name)],
        Subject::Set(None) => vec![own("")],
        Subject::Set(Some(selector)) => {
            let subset = Subset::Labelled(selector.clone(), None);
            vec![Edge::new(Relation::Target, (&target.api_version, &target.kind), namespace, subset)]
        }
        Subject::HelmRelease(release) => vec![helm::records(namespace, release)],
        Subject::Objects(objects) => Edge::to_each(&Relation::APPLIED, objects.iter().cloned()),
        Subject::Probe(probe) if probe.has_service() => {
            projects::to_kinds(&Relation::DependsOn, &[SERVICE, POD], namespace, &Subset::Unknown)
        }
        Subject::Probe(_) => Vec::new(),
    }
}

/// The edges that a target's verdict may come to follow: those that its spec shows, those that were `seen` in the
/// cluster, and all that objects of their kinds may rest on.
pub fn verdict_edges(gate: &Gate, target: &Target, seen: Vec<Edge>) -> Vec<Edge> {
    let (namespace, mut edges) = (target.namespace_or(&gate.namespace).unwrap_or_default(), own_edges(gate, target));
    // The others are cluster-scoped, and only they say where their Services are.
    if target.state() == State::Serving && ["networking.k8s.io", "gateway.networking.k8s.io"].contains(&target.group())
    {
        edges.push(Edge::named(Relation::RoutesTo { port: None }, SERVICE, namespace, ""));
    }
    edges.extend(seen);
    let (mut expansion, mut all) = (Expansion::new(gate, target), Vec::new());
    while let Some(level) = expansion.level(&edges).ok().filter(|level| !level.is_empty()) {
        edges = level.iter().flat_map(|edge| rested_on(target, edge)).collect();
        all.extend(level);
    }
    all
}

/// The edges that the verdicts on the objects at the end of `edge` may rest on.
fn rested_on(target: &Target, edge: &Edge) -> Vec<Edge> {
    let (listed, via) = (edge.target(), Some(&edge.relation).filter(|it| **it != Relation::Target));
    let mut edges = projects::edges(&edge.to.blank_object());
    edges.retain(|next| health::counts_for_verdict(if via.is_some() { &listed } else { target }, via, &next.relation));
    edges
}

impl Observers {
    /// `verdict_edges`, with what the cluster shows now: an install's members, and where a route leads.
    pub async fn edges(self: &Arc<Self>, gate: &GateContext, index: TargetIndex) -> Vec<Edge> {
        let target = gate.spec.target(index);
        if !target.is_install() && target.state() != State::Serving && !target.is_plain_service() {
            return verdict_edges(&gate.gate, target, Vec::new());
        }
        let mut observer = GraphObserver::new(self.clone(), gate, index).following_every_edge();
        let is_ready =
            matches!(observer.look(gate, Look::Read, false).await.last(), Some(Update::State(it)) if it.is_ready());
        // Those that may be in another cluster may be in a namespace that this one lacks.
        let seen = observer.edges().filter(|edge| !matches!(edge.relation, Relation::MayHaveApplied { .. }));
        let seen: Vec<_> = seen.cloned().collect();
        // A Service that has no selector needs no endpoints.
        let needs_only_itself = target.is_plain_service() && is_ready && seen.is_empty();
        let mut edges = verdict_edges(&gate.gate, target, seen);
        edges.retain(|edge| !needs_only_itself || edge.relation == Relation::Target);
        edges
    }

    pub async fn needs(self: &Arc<Self>, gate: &GateContext, index: TargetIndex) -> BTreeSet<Need> {
        self.edges(gate, index).await.iter().map(Need::of).collect()
    }
}

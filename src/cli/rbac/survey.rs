//! Works out one gate's permissions: to list what its verdicts rest on, and what its causes may lie in.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::grants::Grants;
use crate::{
    api::{self, Gate, ObjectRef, State, Subject, Target, TargetIndex, guess_plural, is_namespace, limits},
    cluster::{ApiError, Filter, Query, Reader, Resolution, Resource},
    graph::{Edge, Expansion, Relation, Subset},
    health,
    observe::{GateContext, Need, Observers, Purpose, verdict_edges},
    projects::{self, conventions, kubernetes},
};

/// For a guess at the scope of a kind that the cluster does not have.
const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CustomResourceDefinition GatewayClass IngressClass \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass RuntimeClass StorageClass \
    ValidatingWebhookConfiguration";
const SECRET: (&str, &str) = ("", "Secret");

#[derive(Default)]
pub struct Survey {
    pub service_account: String,
    pub grants: Grants,
    pub warnings: BTreeSet<String>,
    /// `None` if the cluster cannot be asked.
    cluster: Option<(Arc<Observers>, Reader)>,
    /// Where the link's pods may be. `None` is everywhere.
    places: BTreeSet<Option<String>>,
}

/// A kind as it is served, or else as it is guessed to be.
struct Located {
    resource: Option<Arc<Resource>>,
    plural: String,
    is_namespaced: bool,
}

impl Survey {
    pub async fn of(gate: &Gate, observers: Option<Arc<Observers>>, logs: bool) -> Result<Self, ApiError> {
        let mut survey = Self::default();
        let Some(mut context) = GateContext::of(gate) else { return Ok(survey) };
        survey.service_account = Arc::make_mut(&mut context.spec).service_account_name.take().unwrap_or_else(|| {
            // A chart often has a ServiceAccount of the name that its gate is given.
            let name = format!("{:.1$}", format!("installgate-{}", gate.name), limits::NAME_CHARS);
            let name = name.trim_end_matches(['-', '.']);
            survey
                .warnings
                .insert(format!("gate {} names no ServiceAccount: set spec.serviceAccountName to {name}", gate.name));
            name.to_owned()
        });
        let spec = context.spec.clone();
        survey.cluster = observers.map(|it| (it.clone(), it.reader(&context)));
        survey.warnings.extend(api::only_for_run(&spec).iter().map(|it| format!("gate {}: {it}", gate.name)));
        for link in (0..spec.links.len()).filter(|link| spec.links[*link].needs_cluster()) {
            for index in spec.targets_of(link) {
                survey.target(&context, index).await?;
            }
            let mut places = std::mem::take(&mut survey.places);
            places.extend(places.is_empty().then(|| Some(gate.namespace.clone())));
            places.extend(spec.diagnostics.iter().filter_map(|it| it.namespaces.clone()).flatten().map(Some));
            for place in &places {
                let resources = ["pods", "events"].into_iter().chain(logs.then_some("pods/log"));
                resources.for_each(|resource| survey.grants.add(place.as_deref(), "", resource, None));
            }
        }
        Ok(survey)
    }

    async fn target(&mut self, context: &GateContext, index: TargetIndex) -> Result<(), ApiError> {
        let (gate, target) = (&context.gate, context.spec.target(index));
        let mut edges = match &self.cluster {
            Some((observers, _)) => observers.edges(context, index).await,
            None => verdict_edges(gate, target, Vec::new()),
        };
        let guessed = self.guess(gate, target, &edges).await?;
        if !guessed.is_empty() {
            edges = verdict_edges(gate, target, [edges, guessed].concat());
        }
        let mut granted = Vec::new();
        for edge in edges {
            let has_causes = match target.state() {
                State::Absent => false,
                State::Exists => edge.to.group_kind() == SECRET,
                _ => {
                    edge.relation == Relation::Target
                        || edge.relation.leads_to_causes()
                        || matches!(edge.relation, Relation::RoutesTo { .. })
                }
            };
            if self.grant_for_verdict(&edge, target).await? && has_causes && target.probe().is_none() {
                granted.push(edge);
            }
        }
        self.grant_for_causes(gate, granted).await
    }

    /// The edges that the cluster could not show yet.
    async fn guess(&mut self, gate: &Gate, target: &Target, known: &[Edge]) -> Result<Vec<Edge>, ApiError> {
        let here = target.namespace_or(&gate.namespace).unwrap_or_default();
        let has = |wanted: fn(&Relation) -> bool| known.iter().any(|edge| wanted(&edge.relation));
        let routes = |it: &Relation| matches!(it, Relation::RoutesTo { .. } | Relation::ServedBy { .. });
        if target.state() == State::Serving && !has(routes) {
            self.warnings.insert(format!("guessed that the Service behind {target} is in namespace {here}"));
            return Ok(vec![Edge::named(Relation::RoutesTo { port: None }, kubernetes::SERVICE, here, "")]);
        }
        if !matches!(target.subject(), Subject::Contents(_) | Subject::HelmRelease(_))
            || has(Relation::leads_to_members)
        {
            return Ok(Vec::new());
        }
        self.warnings.insert(format!(
            "guessed that {target} has only workloads, Services and PVCs: run this again once it is installed"
        ));
        let own = known.iter().find(|edge| edge.relation == Relation::Target);
        let found = if let Some(own) = own { self.objects(own).await?.pop() } else { None };
        let applier = projects::applier((target.group(), &target.kind)).zip(found.as_ref());
        let there = applier
            .filter(|(it, object)| it.elsewhere(object).is_none())
            .map(|(it, object)| it.target_namespace(object));
        let kinds = [&kubernetes::WORKLOADS[..], &kubernetes::OTHER_AWAITED_KINDS].concat();
        Ok(projects::to_kinds(
            &Relation::APPLIED,
            &kinds,
            there.filter(|it| is_namespace(it)).unwrap_or(here),
            &Subset::Unknown,
        ))
    }

    /// Says whether it was granted.
    async fn grant_for_verdict(&mut self, edge: &Edge, target: &Target) -> Result<bool, ApiError> {
        let (need, kind) = (Need::of(edge), self.locate(edge).await?);
        if kind.resource.is_none() {
            // Anyone who may write an inventory could make it name a group such as `*`.
            if ObjectRef::new(&need.api_version, &need.kind, "", "any").mistake().is_some() {
                return Ok(false);
            }
            let scope = if kind.is_namespaced { "namespaced" } else { "cluster-scoped" };
            let (Need { api_version, kind: name, .. }, plural) = (&need, &kind.plural);
            self.warnings.insert(format!("guessed that {name} of {api_version} is {scope}, with the plural {plural}"));
        }
        if need.purpose == Purpose::Target && !kind.is_namespaced {
            // The Events of a cluster-scoped object are kept there.
            self.grants.add(Some("default"), "", "events", None);
        }
        let is_secret = edge.to.group_kind() == SECRET;
        match (need.purpose, target.subject()) {
            _ if !is_secret => {}
            (Purpose::Member, Subject::HelmRelease(_)) => return Ok(false),
            (Purpose::Member, Subject::Contents(_)) => {
                self.warnings.insert(format!(
                    "the Secrets among the members of {target} are not granted, so they are not checked"
                ));
                return Ok(false);
            }
            _ => {
                let what = need.name.as_ref().map_or_else(|| "every Secret".into(), |name| format!("Secret {name}"));
                let place =
                    need.namespace.as_ref().map_or_else(|| "every namespace".into(), |it| format!("namespace {it}"));
                self.warnings.insert(format!("whoever can use this ServiceAccount can read {what} in {place}"));
            }
        }
        self.places.extend(kind.is_namespaced.then(|| edge.to.namespace.clone()));
        self.grant(edge, &kind, need.name.as_deref().filter(|_| is_secret));
        Ok(true)
    }

    /// Follows the edges that the search for a cause may follow from those of the verdict. It grants no Secret, and
    /// nothing in every namespace that the target does not ask for. A cluster-scoped kind is granted only if an
    /// object names one, or the verdict's own objects may need it.
    async fn grant_for_causes(&mut self, gate: &Gate, mut level: Vec<Edge>) -> Result<(), ApiError> {
        let (no_exceptions, mut is_first) = (Target::default(), true);
        let mut expansion = Expansion::new(gate, &no_exceptions);
        while !level.is_empty() {
            let mut next = Vec::new();
            for from in &level {
                let is_namespaced = self.locate(from).await?.is_namespaced;
                let objects = self.objects(from).await?;
                let unseen = from.to.blank_object();
                for (object, is_seen) in
                    objects.iter().map(|it| (it, true)).chain(is_namespaced.then_some((&unseen, false)))
                {
                    for edge in self.causes_of(object).await? {
                        let kind = self.locate(&edge).await?;
                        let is_in_reach = match &edge.to.namespace {
                            _ if !kind.is_namespaced => {
                                edge.name_count() > 0 || (is_first && edge.relation != Relation::Owns)
                            }
                            Some(namespace) => is_namespace(namespace),
                            None => !is_seen && from.to.namespace.is_none(),
                        };
                        // Anyone who may write the object could make it name a kind such as `*`.
                        if is_in_reach && (kind.resource.is_some() || !is_seen) && edge.to.group_kind() != SECRET {
                            self.grant(&edge, &kind, None);
                            next.push(edge);
                        }
                    }
                }
            }
            (level, is_first) = (expansion.level(&next).unwrap_or_default(), false);
        }
        Ok(())
    }

    async fn causes_of(&self, object: &Value) -> Result<Vec<Edge>, ApiError> {
        let mut edges = Vec::new();
        for edge in projects::edges(object).into_iter().filter(|edge| edge.relation.leads_to_causes()) {
            match (&edge.to.subset, &self.cluster) {
                (Subset::KindsIn(domain), Some((_, reader))) => {
                    let kinds = reader.discovery().kinds_in_domain(domain, Duration::from_mins(1)).await?;
                    let kinds = kinds.iter().map(|it| json!({"apiVersion": it.api_version, "kind": it.kind}));
                    edges.extend(conventions::owned_siblings(object, kinds.collect()));
                }
                (Subset::KindsIn(_), None) => {}
                _ => edges.push(edge),
            }
        }
        Ok(edges)
    }

    /// Those that an edge names or selects and that may lead further, as far as the caller may list them.
    async fn objects(&self, edge: &Edge) -> Result<Vec<Value>, ApiError> {
        let filter = match &edge.to.subset {
            _ if health::has_nothing_to_check(edge.to.group_kind(), None)
                || edge.to.kind == "CustomResourceDefinition" =>
            {
                None
            }
            Subset::Named(name) => Some(Filter::Name(name.clone())),
            Subset::Among(names) => Some(Filter::Names(names.clone())),
            _ if edge.relation != Relation::Target || health::is_built_in(edge.to.group_kind()) => None,
            Subset::Labelled(selector, _) => Some(Filter::Labels(selector.clone())),
            _ => Some(Filter::All),
        };
        let (Some((_, reader)), Some(filter), Some(resource)) =
            (&self.cluster, filter, self.locate(edge).await?.resource)
        else {
            return Ok(Vec::new());
        };
        let query = Query::new(resource, edge.to.namespace.as_deref(), filter);
        let objects = async { reader.list(&query).await.ok()?.collect().await.ok() };
        Ok(objects.await.unwrap_or_default())
    }

    async fn locate(&self, edge: &Edge) -> Result<Located, ApiError> {
        if let Some((_, reader)) = &self.cluster
            && let Resolution::Served(found) | Resolution::OtherVersion(found) = Need::of(edge).resolve(reader).await?
        {
            return Ok(Located {
                plural: found.plural.clone(),
                is_namespaced: found.namespaced,
                resource: Some(found),
            });
        }
        let kind = edge.to.kind.as_str();
        let is_cluster_scoped = (kind.starts_with("Cluster") && !["Cluster", "ClusterServiceVersion"].contains(&kind))
            || CLUSTER_SCOPED.split_whitespace().any(|known| known == kind);
        Ok(Located { resource: None, plural: guess_plural(kind), is_namespaced: !is_cluster_scoped })
    }

    fn grant(&mut self, edge: &Edge, kind: &Located, name: Option<&str>) {
        let namespace = edge.to.namespace.as_deref().filter(|_| kind.is_namespaced);
        self.grants.add(namespace, edge.to.group_kind().0, &kind.plural, name);
        if kind.is_namespaced {
            self.grants.add(namespace, "", "events", None);
            self.places.extend((edge.to.kind == "Pod").then(|| edge.to.namespace.clone()));
        }
    }
}

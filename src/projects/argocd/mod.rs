//! Argo CD.
//!
//! An Application and an ApplicationSet both list their members in `status.resources`. For an Application, `verdict`
//! corrects the rule, and `search` follows its sync as far as that has got. `source` tells whether it is
//! behind another Application, and `health_script` whether Argo CD
//! can read a gate.

pub mod health_script;
mod search;
mod source;
mod verdict;

use serde_json::Value;

use super::{Applier, Kind, Search, Step, applier_ref, kubernetes::WORKLOADS, rules, to_kinds};
use crate::{
    api::ObjectRef,
    graph::{ApplierRef, Apply, Deployed, Edge, Relation, Subset},
    readiness::{Fields, Finding, Object},
};

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    match (group, kind) {
        ("argoproj.io", "Application") => Some(&Application),
        ("argoproj.io", "ApplicationSet") => Some(&ApplicationSet),
        _ => None,
    }
}

struct Application;
struct ApplicationSet;

impl Kind for Application {
    fn correct(&self, application: Object<'_>, by_rule: Finding) -> Finding {
        verdict::correct(application, by_rule)
    }

    fn edges(&self, application: &Value) -> Vec<Edge> {
        let (kind, namespace) =
            ((application.text("apiVersion"), "Application"), application.text("metadata.namespace"));
        let others = vec![Edge::new(Relation::Deploys(Box::default()), kind, namespace, Subset::Unknown)];
        if self.elsewhere(application).is_some() {
            return others;
        }
        // A hook or a workload may come with the next sync.
        let usual = to_kinds(&Relation::APPLIED, &WORKLOADS, self.target_namespace(application), &Subset::Unknown);
        [resources(&Relation::APPLIED, application.items("status.resources"), |_| true), usual, others].concat()
    }

    fn steps(&self, application: &Value, search: &Search<'_>) -> Vec<Step> {
        search::steps(application, search)
    }

    fn source_edges(&self, application: &Value, other: Option<&str>) -> Vec<Edge> {
        other.map(|other| source::edges(application, other)).unwrap_or_default()
    }

    fn newer_revision(&self, other: &Value, deployed: &Deployed) -> Option<String> {
        source::newer_revision(other, deployed)
    }

    fn applier(&self) -> Option<&dyn Applier> {
        Some(self)
    }
}

impl Applier for Application {
    fn members(&self, application: &Value) -> Option<Vec<Edge>> {
        let apply = application.time("status.operationState.startedAt").map(Apply::at);
        let is_member = |resource: &Value| !resource.flag("hook") && !resource.text("status").is_empty();
        Some(resources(
            &Relation::Applied { apply, may_skip: false, revision: None },
            application.items("status.resources"),
            is_member,
        ))
    }

    fn waves(&self, application: &Value) -> Vec<(ObjectRef, i64)> {
        let resources = application.items("status.resources").iter().filter(|it| !it.flag("requiresPruning"));
        resources.map(|it| (object_ref(it), it.count("syncWave"))).collect()
    }

    fn target_namespace<'a>(&self, application: &'a Value) -> &'a str {
        application.at("spec.destination.namespace").as_str().unwrap_or(application.text("metadata.namespace"))
    }

    fn elsewhere(&self, application: &Value) -> Option<ApplierRef> {
        let destination = application.at("spec.destination");
        let is_local = destination.text("name") == "in-cluster"
            || destination.text("server").starts_with("https://kubernetes.default.svc");
        (!is_local && destination.is_object()).then(|| applier_ref(application))
    }

    fn sources(&self, application: &Value, at_revision: Option<&str>) -> Vec<String> {
        let sources =
            source::with_revisions(application, application.at("status.sync")).filter(|(source, revision)| {
                let spellings = [*revision, source["targetRevision"].as_str()];
                at_revision
                    .is_none_or(|wanted| spellings.into_iter().flatten().any(|it| rules::is_revision(it, wanted)))
            });
        sources.map(|(it, _)| source::name(it)).collect()
    }

    fn has_applied<'a>(
        &self,
        ApplierRef { namespace, name, .. }: &ApplierRef,
        mark: &dyn Fn(&str) -> Option<&'a str>,
    ) -> bool {
        let by_annotation = mark("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
        // Charts set the same label to the name of their release.
        let by_label = || mark("app.kubernetes.io/instance").filter(|_| mark("meta.helm.sh/release-name").is_none());
        by_annotation.or_else(by_label).is_some_and(|it| it == name || it == format!("{namespace}_{name}"))
    }
}

impl Kind for ApplicationSet {
    fn edges(&self, set: &Value) -> Vec<Edge> {
        self.members(set).unwrap_or_default()
    }

    fn applier(&self) -> Option<&dyn Applier> {
        Some(self)
    }
}

impl Applier for ApplicationSet {
    /// Its status lags a reconcile behind, is cut short in a large set, and is empty in older releases of Argo CD.
    /// So the Applications that it owns count too.
    fn members(&self, set: &Value) -> Option<Vec<Edge>> {
        let (kind, namespace) = ((set.text("apiVersion"), "Application"), set.text("metadata.namespace"));
        let listed = || set.items("status.resources").iter().map(|it| it.text("name"));
        let mut edges =
            Edge::to_each(&Relation::APPLIED, listed().map(|it| ObjectRef::new(kind.0, kind.1, namespace, it)));
        let (owners, except) = ([set.text("metadata.uid").to_owned()].into(), listed().map(str::to_owned).collect());
        edges.push(Edge::new(Relation::Owns, kind, namespace, Subset::Owned { owners, except }));
        Some(edges)
    }
}

/// To those of an Application's resources, or of a sync's tasks, that are `wanted` and not about to be pruned.
fn resources(relation: &Relation, entries: &[Value], wanted: impl Fn(&Value) -> bool) -> Vec<Edge> {
    Edge::to_each(relation, entries.iter().filter(|it| !it.flag("requiresPruning") && wanted(it)).map(object_ref))
}

fn object_ref(entry: &Value) -> ObjectRef {
    let group_version = (entry.text("group"), entry.text("version"));
    ObjectRef::in_group(group_version, entry.text("kind"), entry.text("namespace"), entry.text("name"))
}

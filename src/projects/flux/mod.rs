//! Flux.
//!
//! `verdict` corrects the rule, which goes by the Ready condition. A Kustomization or a HelmRelease is an applier:
//! `inventory` gives what it applied, and `search` what it waits for before and after it applies. `progress`
//! reads the Kustomization that applied a gate.

pub mod inventory;
pub mod progress;
mod search;
mod verdict;

pub use search::is_blocked;
use serde_json::Value;

use super::{Applier, Kind, Search, Step, conventions};
use crate::{
    api::ObjectRef,
    graph::{Deployed, Edge},
    readiness::{Fields, Finding, Object},
};

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    Some(match (group.strip_suffix(".toolkit.fluxcd.io")?, kind) {
        ("helm", "HelmRelease") | ("kustomize", "Kustomization") => &Release,
        ("source", _) => &Other { edges: search::edges_of_source },
        _ => &Other { edges: conventions::references },
    })
}

/// A Kustomization or a HelmRelease.
struct Release;

struct Other {
    edges: fn(&Value) -> Vec<Edge>,
}

impl Kind for Release {
    fn correct(&self, release: Object<'_>, by_rule: Finding) -> Finding {
        verdict::correct(release, by_rule)
    }

    fn edges(&self, release: &Value) -> Vec<Edge> {
        search::edges_of_release(release)
    }

    fn steps(&self, release: &Value, search: &Search<'_>) -> Vec<Step> {
        search::steps(release, search)
    }

    fn steps_to_next_version(&self, release: &Value, search: &Search<'_>) -> Option<Vec<Step>> {
        Some(search::steps_to_next_version(release, search))
    }

    fn depends_on(&self, release: &Value) -> Vec<ObjectRef> {
        search::dependencies(release).iter().flat_map(Edge::objects).collect()
    }

    fn is_blocked(&self, release: &Value) -> bool {
        is_blocked(release)
    }

    fn source_edges(&self, release: &Value, _: Option<&str>) -> Vec<Edge> {
        Vec::from_iter(search::unapplied_source(release))
    }

    fn applier(&self) -> Option<&dyn Applier> {
        Some(self)
    }
}

impl Kind for Other {
    fn correct(&self, object: Object<'_>, by_rule: Finding) -> Finding {
        verdict::correct(object, by_rule)
    }

    fn edges(&self, object: &Value) -> Vec<Edge> {
        (self.edges)(object)
    }

    fn newer_revision(&self, source: &Value, Deployed { revision, .. }: &Deployed) -> Option<String> {
        let latest = source.text("status.artifact.revision");
        (!latest.is_empty() && latest != revision).then(|| format!("has revision {latest}, and {revision} is applied"))
    }
}

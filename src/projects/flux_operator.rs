//! The Flux Operator. A ResourceSet and a FluxInstance keep an inventory as Flux does.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Applier, Kind, Search, Step,
    flux::{self, inventory},
    kubernetes::WORKLOADS,
    to_kinds,
};
use crate::{
    api::ObjectRef,
    graph::{Edge, Relation, Subset},
    readiness::{Condition, Conditions, Fields, Finding, Object, Why},
};

/// Two times of one reconcile, each in whole seconds, differ by no more than this.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
/// The rest of a status follows its conditions within this time, if it is going to.
const LONGEST_WRITE: SignedDuration = SignedDuration::from_secs(30);

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    (group == "fluxcd.controlplane.io" && ["ResourceSet", "FluxInstance"].contains(&kind)).then_some(&ResourceSet)
}

struct ResourceSet;

impl Kind for ResourceSet {
    /// It writes Ready first, and then the inventory and the history that go with it.
    fn correct(&self, set: Object<'_>, by_rule: Finding) -> Finding {
        let ready_at = set.conditions().get("Ready").and_then(|ready| ready.json.time("lastTransitionTime"));
        let recorded_at = set.items("status.history").first().and_then(|last| last.time("lastReconciled"));
        let is_half_written = ready_at.zip(recorded_at).is_some_and(|(ready_at, recorded_at)| {
            ready_at.duration_since(recorded_at) > ROUNDING && set.now.duration_since(ready_at) < LONGEST_WRITE
        });
        if by_rule.is_ready() && is_half_written {
            return Finding::progressing("its inventory is still that of the last reconcile")
                .with_why(Why::StaleGeneration);
        }
        by_rule
    }

    fn edges(&self, set: &Value) -> Vec<Edge> {
        let usual = || to_kinds(&Relation::APPLIED, &WORKLOADS, set.text("metadata.namespace"), &Subset::Unknown);
        [dependencies(set), input_providers(set), self.members(set).unwrap_or_else(usual)].concat()
    }

    fn steps(&self, set: &Value, _: &Search<'_>) -> Vec<Step> {
        match Conditions::of(&set["status"], None).get("Ready").map(Condition::reason) {
            Some("DependencyNotReady") => vec![Step::Await(dependencies(set))],
            Some("BuildFailed") => vec![Step::follow(input_providers(set))],
            _ => vec![Step::follow(self.members(set).unwrap_or_default())],
        }
    }

    fn depends_on(&self, set: &Value) -> Vec<ObjectRef> {
        dependencies(set).iter().flat_map(Edge::objects).collect()
    }

    fn is_blocked(&self, set: &Value) -> bool {
        flux::is_blocked(set)
    }

    fn applier(&self) -> Option<&dyn Applier> {
        Some(self)
    }
}

impl Applier for ResourceSet {
    fn members(&self, set: &Value) -> Option<Vec<Edge>> {
        inventory::members(set, false)
    }
}

/// The others need only exist, or have a test of their own. The set's status names the one that fails.
fn dependencies(set: &Value) -> Vec<Edge> {
    let entries = set.items("spec.dependsOn").iter().filter(|it| it.flag("ready") && it.text("readyExpr").is_empty());
    let edge = |it: &Value| {
        Edge::named(
            Relation::DependsOn,
            (it.text("apiVersion"), it.text("kind")),
            it.text("namespace"),
            it.text("name"),
        )
    };
    entries.map(edge).collect()
}

fn input_providers(set: &Value) -> Vec<Edge> {
    let (kind, namespace) = ((set.text("apiVersion"), "ResourceSetInputProvider"), set.text("metadata.namespace"));
    let entries = set.items("spec.inputsFrom").iter();
    entries.map(|it| Edge::named(Relation::DependsOn, kind, namespace, it.text("name"))).collect()
}

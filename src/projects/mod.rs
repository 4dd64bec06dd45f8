//! All that is known of each project's kinds.
//!
//! Most kinds need only a rule in `rules/rules.yaml`, and get their edges from the `conventions` that most APIs follow.
//! A project that needs more has a file or folder here, which implements `Kind` and is listed in `PROJECTS`. From that
//! alone its kinds get their verdicts, their contents, their causes and their permissions. `kubernetes` has the
//! built-in kinds, and `helm` reads the records of a release. `version` hashes what a deploy changes in an object,
//! and `order` gives what it waits for.

pub mod argocd;
mod cert_manager;
pub mod conventions;
mod external_secrets;
pub mod flux;
mod flux_operator;
pub mod helm;
mod knative;
pub mod kubernetes;
pub mod order;
pub mod rules;
mod search;
pub mod version;

use jiff::Timestamp;
use serde_json::Value;

pub use search::{Hint, Search, Step};

use crate::{
    api::{ObjectRef, Problem, Spec},
    graph::{ApplierRef, Deployed, Edge, Lack, ObjectQuery, Relation, Subset},
    readiness::{Fields, Finding, Object, group_kind, label_or_annotation},
};

/// Gives what a project knows of a group and kind, if that is one of its own.
type Project = fn(&str, &str) -> Option<&'static dyn Kind>;

const PROJECTS: &[Project] = &[
    kubernetes::kind,
    argocd::kind,
    cert_manager::kind,
    external_secrets::kind,
    flux::kind,
    flux_operator::kind,
    knative::kind,
];

/// The kinds that write a Secret, and the field that names it. Without that it has the object's own name.
pub const SECRET_PRODUCERS: [((&str, &str), &str); 3] = [
    cert_manager::PRODUCER,
    external_secrets::PRODUCER,
    (("bitnami.com/v1alpha1", "SealedSecret"), "spec.template.metadata.name"),
];

/// What a project knows of one of its kinds, beyond its rule.
pub trait Kind: Sync {
    /// Corrects what the rule has found, where terms cannot say enough.
    fn correct(&self, _object: Object<'_>, by_rule: Finding) -> Finding {
        by_rule
    }

    /// Every edge that could explain why the object is not ready, whatever state it is in. For an object that has no
    /// spec, they lead to all the kinds that one with a spec may lead to.
    fn edges(&self, object: &Value) -> Vec<Edge>;

    /// Which of those edges to follow now, deepest first.
    fn steps(&self, object: &Value, _search: &Search<'_>) -> Vec<Step> {
        vec![Step::follow(self.edges(object))]
    }

    /// What could keep it from taking up a new version, if that is known.
    fn steps_to_next_version(&self, _object: &Value, _search: &Search<'_>) -> Option<Vec<Step>> {
        None
    }

    /// The `Deploys` edges of an object that is ready only once it has applied all that its sources have.
    /// `argo_cd_application` is the one that applied the gate.
    fn source_edges(&self, _object: &Value, _argo_cd_application: Option<&str>) -> Vec<Edge> {
        Vec::new()
    }

    /// For an object at the end of such an edge: the newer revision that it shows, as a message.
    fn newer_revision(&self, _object: &Value, _deployed: &Deployed) -> Option<String> {
        None
    }

    /// For a member that is not ready, if what it lacks is something that a cluster may not provide at all.
    fn unprovided(&self, _member: &Value) -> Option<Unprovided> {
        None
    }

    /// Whether one of its `providers` shows that what a member lacks may yet come.
    fn could_provide(&self, _lack: &Lack, _provider: &Value) -> bool {
        true
    }

    /// What must be ready before its controller starts on it.
    fn depends_on(&self, _object: &Value) -> Vec<ObjectRef> {
        Vec::new()
    }

    /// Whether its status says that it waits for one of those.
    fn is_blocked(&self, _object: &Value) -> bool {
        false
    }

    /// Whether its controller says that it is working on it, in words of its own.
    fn is_at_work(&self, _object: &Value) -> bool {
        false
    }

    /// A condition that, when it is False, says more than Ready does.
    fn detailed_condition(&self) -> Option<&'static str> {
        None
    }

    fn applier(&self) -> Option<&dyn Applier> {
        None
    }
}

/// A member passes with this `warning` if none of the `providers` could give it what it lacks.
pub struct Unprovided {
    pub providers: Vec<ObjectQuery>,
    /// A controller has until then to show itself.
    pub not_before: Option<Timestamp>,
    pub warning: String,
}

/// A kind whose status says what it applied, so that a target can wait for its `contents`.
pub trait Applier {
    /// The edges to its members, in whichever cluster. `None` if its status does not say.
    fn members(&self, applier: &Value) -> Option<Vec<Edge>>;

    /// Its members, each with its wave. A wave is applied once all lower ones are ready.
    fn waves(&self, applier: &Value) -> Vec<(ObjectRef, i64)> {
        self.members(applier).iter().flatten().flat_map(Edge::objects).map(|member| (member, 0)).collect()
    }

    /// Whether it is ready only once they are.
    fn waits_for_members(&self, _applier: &Value) -> bool {
        true
    }

    /// Where most of them are.
    fn target_namespace<'a>(&self, applier: &'a Value) -> &'a str {
        applier.text("metadata.namespace")
    }

    /// Set if its spec names a cluster, which may or may not be this one.
    fn elsewhere(&self, _applier: &Value) -> Option<ApplierRef> {
        None
    }

    /// Names for its sources, equal for two appliers that deploy the same revisions. With `at_revision`, it leaves out
    /// those that are known to be at another.
    fn sources(&self, _applier: &Value, _at_revision: Option<&str>) -> Vec<String> {
        Vec::new()
    }

    /// Whether an object's labels and annotations, which `mark` looks up, show that it was applied by `applier`.
    fn has_applied<'a>(&self, _applier: &ApplierRef, _mark: &dyn Fn(&str) -> Option<&'a str>) -> bool {
        false
    }
}

pub fn kind((group, kind): (&str, &str)) -> &'static dyn Kind {
    PROJECTS.iter().find_map(|project| project(group, kind)).unwrap_or(&conventions::CustomResource)
}

pub fn applier(group_kind: (&str, &str)) -> Option<&'static dyn Applier> {
    kind(group_kind).applier()
}

/// The finding of the kind's rule. `None` for a built-in kind, and for one that has no rule.
pub fn judge(object: Object<'_>) -> Option<Finding> {
    Some(kind(object.group_kind()).correct(object, rules::judge(object)?))
}

/// Every edge that a verdict on the object, or the search beneath it, may come to follow.
pub fn edges(object: &Value) -> Vec<Edge> {
    kind(group_kind(object)).edges(object).into_iter().chain(rules::stand_in(object)).collect()
}

pub fn has_applied(by: &ApplierRef, object: &Value) -> bool {
    applier((&by.group, &by.kind)).is_some_and(|it| it.has_applied(by, &|key| label_or_annotation(object, key)))
}

/// Whether an object is in a subset that no name or label selector can express.
pub fn is_selected(subset: &Subset, object: &Value) -> bool {
    let name = object.text("metadata.name");
    match subset {
        Subset::Owned { owners, except } => {
            let mut references = object.items("metadata.ownerReferences").iter();
            references.any(|owner| owners.contains(owner.text("uid"))) && !except.contains(name)
        }
        Subset::DefaultClass => {
            label_or_annotation(object, "ingressclass.kubernetes.io/is-default-class") == Some("true")
        }
        Subset::AppliedBy(applier) => has_applied(applier, object),
        Subset::Producing(secret) => {
            SECRET_PRODUCERS.iter().find_map(|(_, field)| object.at(field).as_str()).unwrap_or(name) == secret
        }
        _ => true,
    }
}

/// The targets that ask for the `contents` or the revision of a kind that has none.
pub fn spec_problems(spec: &Spec) -> impl Iterator<Item = Problem> {
    spec.targets().filter_map(|(index, target)| {
        let kind = (target.group(), target.kind.as_str());
        let (field, wanted) = if target.contents == Some(true) && applier(kind).is_none() {
            ("contents", "lists what it applied")
        } else if target.at_revision.is_some() && rules::revision_fields(kind).is_none_or(|it| it.deploying.is_empty())
        {
            ("atRevision", "names the revision that it deployed")
        } else {
            return None;
        };
        let message = format!("{field} is for a Flux or Argo CD object that {wanted}, such as a Kustomization");
        Some(Problem { path: format!("{}.{field}", index.path()), message })
    })
}

/// For an applier that is known by its namespace and name alone.
fn applier_ref(applier: &Value) -> ApplierRef {
    let (group, kind) = group_kind(applier);
    let [namespace, name] = ["metadata.namespace", "metadata.name"].map(|field| applier.text(field).to_owned());
    ApplierRef { group: group.into(), kind: kind.into(), namespace, name, release: None }
}

/// One edge for each of `kinds`.
pub fn to_kinds(relation: &Relation, kinds: &[(&str, &str)], namespace: &str, subset: &Subset) -> Vec<Edge> {
    kinds.iter().map(|kind| Edge::new(relation.clone(), *kind, namespace, subset.clone())).collect()
}

//! Judges the members of a whole install. Some kinds are judged more leniently here than when a target names them,
//! so that a healthy install does not wait forever.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Check, Details, Judgement, standard};
use crate::{
    api::limits,
    graph::{Edge, Lack, Relation, Subset, WantedRevision},
    projects::{self, Applier, Unprovided, kubernetes, rules},
    readiness::{Fields, Finding, Object, Pause, Verdict, Warning, WarningKind, Why, failure, group_kind},
    text,
};

/// How many members are looked at to tell which cluster an applier means. Some may have been deleted.
const SAMPLED_MEMBERS: usize = 4;
/// What an offer of `except` leaves of a message, however long the name.
const SHORTEST_MESSAGE: usize = 120;

/// Tells apart the Jobs that have had one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobInstance {
    pub uid: String,
    pub created_at: Option<Timestamp>,
}

impl JobInstance {
    /// `None` for any other kind.
    pub fn of(object: &Value) -> Option<Self> {
        (group_kind(object) == ("batch", "Job")).then(|| Self {
            uid: object.text("metadata.uid").into(),
            created_at: object.time("metadata.creationTimestamp"),
        })
    }
}

impl Check<'_> {
    /// Takes the judgement that the object would get if a target named it.
    pub(super) fn as_member(&self, object: Object<'_>, judgement: Judgement) -> Judgement {
        let (group, kind) = object.group_kind();
        let (mut edges, mut warning) = (Vec::new(), None);
        let judgement = match (group, kind) {
            // Its TTL deletes a Job in the foreground, which must not hide how it ended.
            ("batch", "Job") if object.is_terminating() => {
                let rule = standard::rule(object, None);
                if matches!(rule.verdict, Verdict::Ready | Verdict::Failed) { rule.into() } else { judgement }
            }
            _ if object.is_terminating() => judgement,
            ("policy", "PodDisruptionBudget") | ("autoscaling", "HorizontalPodAutoscaler") => {
                Finding::ready("exists").into()
            }
            // It is allocated only for a pod, which waits for it.
            ("resource.k8s.io", "ResourceClaim") if object.at("status.allocation").is_null() => {
                Finding::ready("exists").into()
            }
            ("", "PersistentVolumeClaim") if let Some(class) = delayed_binding(object) => {
                Judgement::exists(Details::with_edges([class]))
            }
            ("", "Pod") if runs_to_completion(object) && judgement.verdict == Verdict::Ready => {
                offering_except(object, kubernetes::to_succeed(object, Finding::ready(judgement.message)).into())
            }
            _ if judgement.verdict == Verdict::Progressing
                && self.kind_script.is_none()
                && let Some(unprovided) = projects::kind((group, kind)).unprovided(object.json) =>
            {
                unless_provided(object, offering_except(object, judgement), unprovided)
            }
            _ if kubernetes::is_built_in((group, kind)) && may_never_be_ready(object) => {
                offering_except(object, judgement)
            }
            _ if kubernetes::is_built_in((group, kind)) => judgement,
            _ if let Some(pause) = Pause::of(object.json) => {
                warning = Some(Warning::new(WarningKind::NotChecked, format!("not checked, as it is {}", pause.word)));
                self.last_failure(object).unwrap_or_else(|| Finding::ready(pause.word)).into()
            }
            _ if self.kind_script.is_some() => judgement,
            _ if self.no_rule_could_judge(object, &judgement) => {
                warning = Some(Warning::new(WarningKind::NoStatus, "not checked, as its kind reports no readiness"));
                let (namespace, owned) =
                    (object.text("metadata.namespace"), Subset::owned_by(object.text("metadata.uid")));
                edges = projects::to_kinds(&Relation::Owns, &kubernetes::LASTING_WORKLOADS, namespace, &owned);
                Finding::ready("exists").into()
            }
            _ if judgement.why == Why::NoRule => {
                let seen = if object.at("status").is_null() {
                    "has no status yet"
                } else {
                    "no rule can tell whether it is ready"
                };
                offering_except(object, Finding::progressing(seen).with_why(Why::NoRule).into())
            }
            _ if may_never_be_ready(object) => offering_except(object, judgement),
            _ => judgement,
        };
        if let Some(applier) = projects::applier((group, kind)) {
            match self.contents(applier, object.json) {
                Ok(members) => edges.extend(members),
                Err(unknown) => warning = warning.or(Some(unknown.warning())),
            }
        }
        with_more_details(judgement, edges, warning, JobInstance::of(object.json))
    }

    /// Takes the judgement on the applier that a target with `contents` names.
    pub(super) fn with_contents(&self, object: Object<'_>, judgement: Judgement) -> Judgement {
        let applier = projects::applier(object.group_kind());
        match applier.map_or(Err(NoContents::NoInventory), |it| self.contents(it, object.json)) {
            // Its inventory is another version's.
            _ if judgement.why == Why::RequireUnmet => judgement,
            Ok(members) => with_more_details(judgement, members, None, None),
            Err(NoContents::NoInventory) if judgement.verdict == Verdict::Ready => Finding::progressing(
                "has no status.inventory to take its contents from, which a HelmRelease has from Flux 2.8: \
                 remove contents, or write helmRelease",
            )
            .into(),
            Err(unknown) => with_more_details(judgement, Vec::new(), Some(unknown.warning()), None),
        }
    }

    /// The edges to an applier's members. If it names a cluster, one of a few members must first show that it is this
    /// one.
    fn contents(&self, applier: &dyn Applier, object: &Value) -> Result<Vec<Edge>, NoContents> {
        let mut members = applier.members(object);
        let own = self.target.at_revision.as_deref().map(|revision| WantedRevision {
            revision: revision.into(),
            sources: applier.sources(object, Some(revision)),
        });
        let wanted = own.or_else(|| self.inherited_revision().cloned());
        for edge in members.iter_mut().flatten().filter(|edge| projects::applier(edge.to.group_kind()).is_some()) {
            if let Relation::Applied { revision, .. } = &mut edge.relation {
                *revision = wanted.clone().map(Box::new);
            }
        }

        let Some(elsewhere) = applier.elsewhere(object) else { return members.ok_or(NoContents::NoInventory) };
        let members = members.unwrap_or_default();
        // The gate is likeliest to be allowed to list a workload, and a Job may be gone.
        let sample = members.iter().min_by_key(|it| (it.is_to_jobs(), !kubernetes::is_workload_kind(&it.to.kind)));
        let mut to = sample.ok_or(NoContents::InAnotherCluster)?.to.clone();
        let names = to.subset.names().unwrap_or_default();
        to.subset = Subset::of_names(names.iter().take(SAMPLED_MEMBERS).cloned().collect());
        let relation = Relation::MayHaveApplied { applier: Box::new(elsewhere), members: members.into() };
        Ok(vec![Edge { relation, to }])
    }

    pub(super) fn inherited_revision(&self) -> Option<&WantedRevision> {
        if let Some(Relation::Applied { revision, .. }) = &self.facts.relation { revision.as_deref() } else { None }
    }

    fn no_rule_could_judge(&self, object: Object<'_>, judgement: &Judgement) -> bool {
        let is_statusless = self.facts.kind_has_status == Some(false) && !rules::has_rule(object.group_kind());
        is_statusless || (judgement.why == Why::NoRule && !self.facts.has_readable_status)
    }

    /// The failure that it last reported, for any generation, since suspending an object makes a new one.
    fn last_failure(&self, object: Object<'_>) -> Option<Finding> {
        let object = Object { generation: None, ..object };
        let last = standard::rule(object, self.facts.kind_has_status);
        let shows_failure = last.verdict >= Verdict::Degraded
            || object.conditions().with("Ready", "False").is_some()
            || failure::names_an_error(object.json);
        (shows_failure && !last.is_ready()).then_some(last)
    }
}

/// Whether a member of this kind is ready once it exists, so that little is lost if the gate may not list it.
/// `kind_has_status` is what its schema says.
pub fn has_nothing_to_check(group_kind: (&str, &str), kind_has_status: Option<bool>) -> bool {
    // To list Secrets is to read them, which no gate should need for the sake of a token.
    kubernetes::has_no_status(group_kind) || group_kind == ("", "Secret") || kind_has_status == Some(false)
}

/// For a member that may be waiting for something that never comes.
pub fn offer_except(message: &str, kind: &str, name: &str) -> String {
    let offer = format!(" (if that is as it should be, add {kind}/{name} to except: --except {kind}/{name})");
    let message = text::line(message, limits::MESSAGE_BYTES.saturating_sub(offer.len()).max(SHORTEST_MESSAGE));
    text::line(&(message + &offer), limits::MESSAGE_BYTES)
}

/// Whether what it waits for is up to a person, or to a controller that a healthy cluster may lack.
fn may_never_be_ready(member: Object<'_>) -> bool {
    match member.group_kind() {
        ("", "Service" | "PersistentVolumeClaim" | "Endpoints")
        | ("networking.k8s.io", "Ingress")
        | ("discovery.k8s.io", "EndpointSlice")
        | ("admissionregistration.k8s.io", _)
        | ("autoscaling.k8s.io", "VerticalPodAutoscaler") => true,
        ("batch", "Job") => Pause::of(member.json).is_some(),
        // Such as Vault, which is ready once someone unseals it.
        ("apps", "StatefulSet") => kubernetes::updates_on_delete(member.json),
        kind => !kubernetes::is_built_in(kind) && member.at("status").is_null(),
    }
}

/// `waiting` is the judgement for as long as what the member lacks may come.
fn unless_provided(member: Object<'_>, waiting: Judgement, unprovided: Unprovided) -> Judgement {
    if unprovided.not_before.is_some_and(|time| member.now < time) {
        return Judgement { depends_on_time: true, ..waiting };
    }
    let relation = Relation::ProvidedBy(Box::new(Lack::of(member.json, &waiting.message)));
    let edges = unprovided.providers.into_iter().map(|to| Edge { relation: relation.clone(), to });
    let warning = Warning::new(WarningKind::NothingToWaitFor, unprovided.warning);
    Judgement::exists(Details { warning: Some(warning), ..Details::with_edges(edges) })
}

/// Why an applier's members cannot be checked.
#[derive(Clone, Copy)]
pub enum NoContents {
    NoInventory,
    InAnotherCluster,
}

impl NoContents {
    pub fn warning(self) -> Warning {
        let why = match self {
            Self::NoInventory => "it has no status.inventory",
            Self::InAnotherCluster => "they are in another cluster",
        };
        Warning::new(WarningKind::NotChecked, format!("its members were not checked, as {why}"))
    }
}

fn with_more_details(
    mut judgement: Judgement,
    edges: Vec<Edge>,
    warning: Option<Warning>,
    job: Option<JobInstance>,
) -> Judgement {
    let mut details = judgement.details.take().unwrap_or_default();
    details.edges.extend(edges);
    details.warning = warning.filter(|_| judgement.verdict == Verdict::Ready).or(details.warning);
    details.job = job.map(Box::new);
    judgement.with_details(*details)
}

fn offering_except(object: Object<'_>, mut judgement: Judgement) -> Judgement {
    if judgement.verdict != Verdict::Ready {
        judgement.message = offer_except(&judgement.message, object.text("kind"), object.text("metadata.name"));
    }
    judgement
}

/// A PVC that no pod has asked for is ready if its class waits for one. A member that uses it waits by itself.
fn delayed_binding(pvc: Object<'_>) -> Option<Edge> {
    let (class, relation) =
        (kubernetes::storage_class_of(pvc.json), Relation::BindsBy { claim: pvc.text("metadata.name").into() });
    let is_unused = pvc.text("status.phase") == "Pending"
        && pvc.text("spec.volumeName").is_empty()
        && !kubernetes::has_consumer(pvc.json);
    (is_unused && !class.is_empty())
        .then(|| Edge::named(relation, kubernetes::STORAGE_CLASS, pvc.text("metadata.namespace"), class))
}

/// One with a readiness probe is meant to serve.
fn runs_to_completion(pod: Object<'_>) -> bool {
    ["Never", "OnFailure"].contains(&pod.text("spec.restartPolicy"))
        && !pod.items("spec.containers").iter().any(|container| container["readinessProbe"].is_object())
}

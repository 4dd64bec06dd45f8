//! Judges the members of a whole install. Nobody chose them one by one, so none may hang an install that is healthy.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Check, Details, Inventory, Judgement, Membership, Pause, Relation, Relative, Verdict, Warning, WarningKind, Why,
    failure,
    finding::Finding,
    inventory, kubernetes,
    object::{Fields, Object, group_kind},
    rules, standard,
};
use crate::api::{ObjectRef, is_applier, limits};

/// The scheduler puts it on a claim once a pod needs that claim.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// Why objects are looked at for an install.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InstallRole {
    Member,
    /// Workloads that count if one of these UIDs owns them.
    OwnedBy(Arc<BTreeSet<String>>),
    ReleaseRecord,
}

/// What an object tells its install, beside its verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InstallDetails {
    /// What it applied.
    pub inventory: Option<Inventory>,
    pub job: Option<JobInstance>,
    /// Its UID, if the workloads that it owns must speak for it.
    pub owner: Option<String>,
    pub record: Option<ReleaseRecord>,
}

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

/// The labels of one of Helm's Secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub secret: String,
    pub uid: String,
    pub revision: i64,
    pub created_at: Option<Timestamp>,
    /// Such as `deployed` or `pending-upgrade`.
    pub status: String,
}

impl InstallDetails {
    pub(super) fn size(&self) -> usize {
        let entries = self.inventory.iter().flat_map(|inventory| inventory.objects.iter());
        size_of::<Self>() + entries.map(|entry| 3 * size_of::<ObjectRef>() + 2 * entry.name.len()).sum::<usize>()
    }
}

impl Check<'_> {
    /// For the objects of an install that are not judged like members.
    pub(super) fn judge_by_role(&self, object: Object<'_>) -> Option<Membership> {
        match self.facts.role.as_ref()? {
            InstallRole::Member => None,
            InstallRole::OwnedBy(owners) => {
                let is_owned =
                    object.items("metadata.ownerReferences").iter().any(|it| owners.contains(it.text("uid")));
                (!is_owned).then_some(Membership::Excluded)
            }
            InstallRole::ReleaseRecord => Some(release_record(object.json).map_or(Membership::Excluded, |record| {
                let install = Some(Box::new(InstallDetails { record: Some(record), ..InstallDetails::default() }));
                let exists = Judgement::from(Finding::ready("exists"));
                Membership::Member(exists.with_details(Details { install, ..Details::default() }))
            })),
        }
    }

    /// Takes the judgement on a target that has `contents`.
    pub(super) fn with_contents(object: Object<'_>, judgement: Judgement) -> Judgement {
        match inventory::of(object.json) {
            None if judgement.verdict == Verdict::Ready => Finding::progressing(
                "has no status.inventory to take its contents from, which a HelmRelease has from Flux 2.8: \
                 remove contents, or write helmRelease",
            )
            .into(),
            inventory => {
                let install = InstallDetails { inventory, ..InstallDetails::default() };
                with_install(judgement, install, remote_warning(object.json))
            }
        }
    }

    /// Takes the judgement that the object would get if a target named it.
    pub(super) fn as_member(&self, object: Object<'_>, judgement: Judgement) -> Judgement {
        let (group, kind) = object.group_kind();
        let mut install = InstallDetails { job: JobInstance::of(object.json), ..InstallDetails::default() };
        let mut warning = None;
        let exists = || Judgement::from(Finding::ready("exists"));
        let judgement = match (group, kind) {
            // Its TTL deletes a Job in the foreground, which must not hide how it ended.
            ("batch", "Job") if object.is_terminating() => {
                let rule = standard::rule(object, None);
                if matches!(rule.verdict, Verdict::Ready | Verdict::Failed) { rule.into() } else { judgement }
            }
            _ if object.is_terminating() => judgement,
            ("policy", "PodDisruptionBudget") | ("autoscaling", "HorizontalPodAutoscaler") => exists(),
            ("", "PersistentVolumeClaim") if let Some(relation) = delayed_binding(object) => {
                exists().with_details(Details { relations: vec![relation], ..Details::default() })
            }
            ("", "Pod") if runs_to_completion(object) && judgement.verdict == Verdict::Ready => {
                kubernetes::to_succeed(object, Finding::ready(judgement.message)).into()
            }
            ("", "Service") | ("networking.k8s.io", "Ingress") | ("autoscaling.k8s.io", "VerticalPodAutoscaler") => {
                offering_except(object, judgement)
            }
            ("batch", "Job") if Pause::of(object.json).is_some() => offering_except(object, judgement),
            _ if kubernetes::is_built_in((group, kind)) => judgement,
            _ if let Some(pause) = Pause::of(object.json) => {
                warning = Some(Warning::new(WarningKind::NotChecked, format!("not checked, as it is {}", pause.word)));
                self.last_failure(object).unwrap_or_else(|| Finding::ready(pause.word)).into()
            }
            _ if self.kind_script.is_some() => judgement,
            _ if self.no_rule_could_judge(object, &judgement) => {
                warning = Some(Warning::new(WarningKind::NoStatus, "not checked, as its kind reports no readiness"));
                install.owner = Some(object.text("metadata.uid").into());
                exists()
            }
            _ if judgement.why == Why::NoRule => {
                let seen = if object.at("status").is_null() {
                    "has no status yet"
                } else {
                    "no rule can tell whether it is ready"
                };
                offering_except(object, Finding::progressing(seen).with_why(Why::NoRule).into())
            }
            _ => judgement,
        };
        if is_applier(group, kind) {
            install.inventory = inventory::of(object.json);
            let no_inventory =
                || Warning::new(WarningKind::NotChecked, "its members were not checked, as it has no status.inventory");
            warning = warning.or(remote_warning(object.json)).or(install.inventory.is_none().then(no_inventory));
        }
        with_install(judgement, install, warning)
    }

    fn no_rule_could_judge(&self, object: Object<'_>, judgement: &Judgement) -> bool {
        let is_statusless = self.facts.kind_has_status == Some(false) && !rules::has_rule(object.group_kind());
        is_statusless || (judgement.why == Why::NoRule && !self.facts.has_readable_status)
    }

    /// Of whichever generation, since suspending an object makes a new one.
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
    crate::text::line(
        &format!("{message} (if that is as it should be, add {kind}/{name} to except)"),
        limits::MESSAGE_BYTES,
    )
}

fn with_install(mut judgement: Judgement, install: InstallDetails, warning: Option<Warning>) -> Judgement {
    if install != InstallDetails::default() {
        judgement.details.get_or_insert_default().install = Some(Box::new(install));
    }
    if warning.is_some() && judgement.verdict == Verdict::Ready {
        judgement.details.get_or_insert_default().warning = warning;
    }
    judgement
}

fn remote_warning(applier: &Value) -> Option<Warning> {
    inventory::is_remote(applier)
        .then(|| Warning::new(WarningKind::NotChecked, "its members were not checked, as they are in another cluster"))
}

fn offering_except(object: Object<'_>, judgement: Judgement) -> Judgement {
    if judgement.verdict == Verdict::Ready {
        return judgement;
    }
    Judgement {
        message: offer_except(&judgement.message, object.text("kind"), object.text("metadata.name")),
        ..judgement
    }
}

/// A claim that no pod has asked for holds if its class waits for one. A member that uses it waits by itself.
fn delayed_binding(claim: Object<'_>) -> Option<Relation> {
    let (class, name) = (claim.text("spec.storageClassName"), claim.text("metadata.name"));
    let is_unused = claim.text("status.phase") == "Pending"
        && claim.text("spec.volumeName").is_empty()
        && claim.at("metadata.annotations")[SELECTED_NODE].is_null();
    let to = Relative::DelayingClass { class: class.into(), claim: name.into() };
    (is_unused && !class.is_empty()).then(|| Relation { namespace: claim.text("metadata.namespace").into(), to })
}

fn runs_to_completion(pod: Object<'_>) -> bool {
    ["Never", "OnFailure"].contains(&pod.text("spec.restartPolicy"))
}

fn release_record(secret: &Value) -> Option<ReleaseRecord> {
    Some(ReleaseRecord {
        secret: secret.text("metadata.name").into(),
        uid: secret.text("metadata.uid").into(),
        revision: secret.number("metadata.labels.version")?,
        created_at: secret.time("metadata.creationTimestamp"),
        status: secret.text("metadata.labels.status").into(),
    })
}

//! Judges the members of a whole install. Nobody chose them one by one, so none may hang an install that is healthy.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Check, Details, Judgement, Membership, Pause, Relation, Relative, Verdict, Why, failure,
    finding::Finding,
    inventory, kubernetes,
    object::{Fields, Object},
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
    pub inventory: Option<Arc<[ObjectRef]>>,
    /// It holds, though nothing shows that it is ready.
    pub is_unverified: bool,
    /// Its UID, if the workloads that it owns must speak for it.
    pub owner: Option<String>,
    pub record: Option<ReleaseRecord>,
}

/// The labels of one of Helm's Secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub secret: String,
    pub uid: String,
    pub revision: i64,
    /// Such as `deployed` or `pending-upgrade`.
    pub status: String,
}

impl InstallDetails {
    pub(super) fn size(&self) -> usize {
        let entries = self.inventory.iter().flat_map(|entries| entries.iter());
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
        match inventory_of(object.json) {
            None if judgement.verdict == Verdict::Ready => Finding::progressing(
                "has no status.inventory to take its contents from, which a HelmRelease has from Flux 2.8: \
                 remove contents, or write helmRelease",
            )
            .into(),
            inventory => with_install(judgement, InstallDetails { inventory, ..InstallDetails::default() }),
        }
    }

    /// Takes the judgement that the object would get if a target named it.
    pub(super) fn as_member(&self, object: Object<'_>, judgement: Judgement) -> Judgement {
        let (group, kind) = object.group_kind();
        let mut install = InstallDetails::default();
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
                let failure = self.last_failure(object);
                install.is_unverified = failure.is_none();
                failure.unwrap_or_else(|| Finding::ready(pause.word)).into()
            }
            _ if self.kind_script.is_some() => judgement,
            _ if self.no_rule_could_judge(object, &judgement) => {
                (install.is_unverified, install.owner) = (true, Some(object.text("metadata.uid").into()));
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
            install.inventory = inventory_of(object.json);
            install.is_unverified |= install.inventory.is_none();
        }
        with_install(judgement, install)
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

fn with_install(mut judgement: Judgement, install: InstallDetails) -> Judgement {
    if install != InstallDetails::default() {
        judgement.details.get_or_insert_default().install = Some(Box::new(install));
    }
    judgement
}

fn inventory_of(applier: &Value) -> Option<Arc<[ObjectRef]>> {
    inventory::of(applier).map(Arc::from)
}

fn offering_except(object: Object<'_>, judgement: Judgement) -> Judgement {
    if judgement.verdict == Verdict::Ready {
        return judgement;
    }
    let (kind, name) = (object.group_kind().1, object.text("metadata.name"));
    let message = format!("{} (if that is as it should be, add {kind}/{name} to except)", judgement.message);
    Judgement { message: crate::text::line(&message, limits::MESSAGE_BYTES), ..judgement }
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
        status: secret.text("metadata.labels.status").into(),
    })
}

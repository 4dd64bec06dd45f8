//! How far the Kustomization that applied a gate has got with its latest version.
//!
//! kustomize-controller names a revision in its status before it applies anything, and sets `Healthy` to Unknown right
//! after its last apply. A moment later it reads the gate, sooner than a change to a target could be reported there.

use jiff::SignedDuration;
use serde_json::Value;

use super::verdict::named_revision;
use crate::{
    api::{self, Applied, Gate, parse_duration},
    object::{RawObject, fields_of},
    readiness::{Condition, Conditions, Fields},
};

pub const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
/// Flux's least timeout, which is also how much sooner than the interval its default one ends.
const SHORTEST_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct ApplyProgress {
    pub version: Applied,
    pub stage: ApplyStage,
    pub timeout: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyStage {
    /// Also in a routine reconcile of a version that it has applied before.
    Applying,
    Applied,
    /// It has failed, waits for something or is suspended.
    Stopped,
}

impl ApplyProgress {
    /// `None` unless its inventory lists the gate, since anyone who may write a gate can give it any labels.
    pub fn of(kustomization: &RawObject, gate: &Gate) -> Option<Self> {
        let top = fields_of(kustomization.json());
        let [metadata, spec, status] = ["metadata", "spec", "status"].map(|it| fields_of(top.get(it).unwrap_or(&"")));
        let entry = format!("\"{}_{}_{}_{}\"", gate.namespace, gate.name, api::GROUP, api::KIND);
        status.get("inventory").filter(|inventory| inventory.contains(&entry))?;

        // Its inventory and its patches may be large, so only these fields are decoded.
        let wanted = [
            (&metadata, "generation"),
            (&spec, "suspend timeout interval"),
            (&status, "conditions observedGeneration lastAppliedRevision lastAttemptedRevision"),
        ];
        let fields = wanted.into_iter().flat_map(|(fields, names)| {
            names.split(' ').filter_map(|name| Some((name, serde_json::from_str::<Value>(fields.get(name)?).ok()?)))
        });
        Some(Self::of_fields(&fields.collect()))
    }

    fn of_fields(fields: &Value) -> Self {
        let (conditions, attempted) = (Conditions::of(fields, None), fields.text("lastAttemptedRevision"));
        // The message has a new revision while it is still being fetched.
        let reconciling = conditions.with("Reconciling", "True").filter(|it| it.reason() == "Progressing");
        let revision = reconciling.filter(|_| conditions.with("Ready", "Unknown").is_some()).and_then(named_revision);
        let revision = revision.unwrap_or(attempted);
        let checking = conditions.get("Healthy").filter(|it| named_revision(*it) == Some(revision));

        let generation_of = |condition: Condition<'_>| condition.json.number("observedGeneration");
        // It takes up no new spec during a health check, and that may be waiting for this very gate.
        let is_busy = |check: &Condition<'_>| {
            check.is("Unknown") && reconciling.is_some_and(|it| generation_of(it) == generation_of(*check))
        };
        let generation = checking.filter(is_busy).and_then(generation_of).unwrap_or(fields.count("generation"));
        let is_current = |it: &Condition<'_>| generation_of(*it).is_none_or(|seen| seen >= generation);
        let has_finished = fields.text("lastAppliedRevision") == revision
            && fields.number("observedGeneration").is_none_or(|seen| seen >= generation);
        let stage = match conditions.get("Ready").filter(is_current) {
            _ if checking.as_ref().is_some_and(is_current) => ApplyStage::Applied,
            Some(ready) if ready.is("True") && has_finished => ApplyStage::Applied,
            Some(ready) if ready.is("False") => ApplyStage::Stopped,
            _ if fields.flag("suspend") => ApplyStage::Stopped,
            _ => ApplyStage::Applying,
        };

        let duration = |field| parse_duration(fields.text(field));
        let timeout = duration("timeout").or(duration("interval").map(|interval| interval - SHORTEST_TIMEOUT));
        let version = Applied { revision: crate::text::line(revision, api::limits::NAME_CHARS), generation };
        Self { version, stage, timeout: timeout.unwrap_or_default().max(SHORTEST_TIMEOUT) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{ApplyStage::*, *};

    /// Each condition is its type, status, reason, generation and message.
    fn progress(generation: i64, attempted: &str, conditions: &[&str], spec: &Value) -> Option<ApplyProgress> {
        let condition = |text: &&str| {
            let [kind, status, reason, seen, message] = text.splitn(5, ' ').collect::<Vec<_>>()[..] else { panic!() };
            let seen: i64 = seen.parse().unwrap();
            json!({"type": kind, "status": status, "reason": reason, "observedGeneration": seen, "message": message})
        };
        let status = json!({
            "observedGeneration": 1, "lastAppliedRevision": "a", "lastAttemptedRevision": attempted,
            "conditions": conditions.iter().map(condition).collect::<Value>(),
            "inventory": {"entries": [{"id": "shop_web_installgate.io_InstallGate", "v": "v1alpha1"}]},
        });
        let object = json!({"metadata": {"generation": generation}, "spec": spec, "status": status});
        let [own, other] = ["web", "eb"].map(|name| Gate::unstored("shop".into(), name.into(), api::Spec::default()));
        let object = RawObject::from_value(&object).unwrap();
        assert_eq!(ApplyProgress::of(&object, &other), None);
        ApplyProgress::of(&object, &own)
    }

    #[test]
    fn each_status_that_flux_writes_has_its_stage() {
        let (done, healthy) =
            ("Ready True Succeeded 1 Applied revision: a", "Healthy True Succeeded 1 Health check passed");
        let busy = "Ready Unknown Progressing 1 Reconciliation in progress";
        let fetching = "Reconciling True Progressing 1 Fetching manifests for revision b with a timeout of 5m";
        let checking = "Reconciling True Progressing 1 Running health checks for revision b with a timeout of 5m";
        let checked = "Healthy Unknown Progressing 1 Running health checks for revision b with a timeout of 5m";
        let cases: [(i64, &str, &[&str], _); 11] = [
            (1, "a", &[done, healthy], ("a", 1, Applied)),
            (1, "a", &[busy, fetching, healthy], ("b", 1, Applying)),
            (1, "b", &[done, healthy], ("b", 1, Applying)),
            (1, "b", &[busy, checking, checked], ("b", 1, Applied)),
            (1, "b", &["Ready False BuildFailed 1 no", healthy], ("b", 1, Stopped)),
            (1, "a", &["Ready False DependencyNotReady 1 no", healthy], ("a", 1, Stopped)),
            // Back to the last revision that succeeded.
            (1, "a", &[busy, "Healthy False HealthCheckFailed 1 timeout"], ("a", 1, Applying)),
            (2, "a", &[done, healthy], ("a", 2, Applying)),
            (2, "a", &["Ready False BuildFailed 1 no"], ("a", 2, Applying)),
            (2, "b", &[busy, checking, checked], ("b", 1, Applied)),
            // The health check of the last spec was cancelled.
            (2, "b", &[&busy.replace('1', "2"), &fetching.replace('1', "2"), checked], ("b", 2, Applying)),
        ];
        for (generation, attempted, conditions, expected) in cases {
            let ApplyProgress { version, stage, .. } = progress(generation, attempted, conditions, &json!({})).unwrap();
            assert_eq!((&*version.revision, version.generation, stage), expected, "{conditions:?}");
        }
        assert_eq!(progress(2, "a", &[done], &json!({"suspend": true})).unwrap().stage, Stopped);
    }

    /// The real controller's own account of what it is doing, in `Reconciling`, is not what the stage goes by.
    #[test]
    fn a_recorded_revision_is_applied_only_from_its_health_check_on() {
        let mut counts = [0, 0];
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gitops/recorded/statuses")).unwrap() {
            for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
                let object = serde_json::from_str::<Value>(line).unwrap()[2].take();
                let gate = Gate::unstored("shop".into(), "web".into(), api::Spec::default());
                let progress = ApplyProgress::of(&RawObject::from_value(&object).unwrap(), &gate);
                let conditions = Conditions::of(&object["status"], None);
                let doing = conditions.with("Reconciling", "True").filter(|it| it.reason() == "Progressing");
                let (Some(progress), Some(doing)) = (progress, doing) else { continue };
                let is_new = named_revision(doing).is_some_and(|it| it != object.text("status.lastAppliedRevision"));
                let is_checking = doing.message().starts_with("Running health checks");
                let has_checked = is_checking && conditions.with("Healthy", "Unknown").is_none();
                if is_new && !has_checked && conditions.with("Ready", "Unknown").is_some() {
                    assert_eq!(progress.stage, if is_checking { Applied } else { Applying }, "{line}");
                    counts[usize::from(is_checking)] += 1;
                }
            }
        }
        assert!(counts.iter().all(|count| *count >= 7), "{counts:?}");
    }

    #[test]
    fn its_timeout_is_the_one_that_flux_uses() {
        let specs =
            [json!({"interval": "10m"}), json!({"interval": "10m", "timeout": "1h"}), json!({"interval": "5s"})];
        assert_eq!(specs.map(|spec| progress(1, "a", &[], &spec).unwrap().timeout.as_secs()), [570, 3600, 30]);
    }
}

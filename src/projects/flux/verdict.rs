//! What Flux's Ready condition leaves out: a reconcile that only checks what is there, and a Ready that is premature.

use crate::readiness::{
    Why,
    condition::Condition,
    finding::Finding,
    object::{Fields, Object},
};

pub fn correct(object: Object<'_>, by_rule: Finding) -> Finding {
    let finding = routine_reconcile(object).unwrap_or(by_rule);
    finding.is_ready().then(|| objection(object)).flatten().unwrap_or(finding)
}

/// Why the object is not ready, though its conditions say so.
fn objection(object: Object<'_>) -> Option<Finding> {
    let seen = match object.group_kind() {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => other_chart(object),
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => unfinished_revision(object),
        _ => None,
    };
    Some(Finding::progressing(seen?).with_why(Why::StaleGeneration))
}

/// New values can be released with the last chart, before Flux has noticed that the spec names another.
fn other_chart(release: Object<'_>) -> Option<String> {
    let chart = release.at("spec.chart.spec");
    // A chart from Git or a bucket has whatever version is there.
    let wanted = exact_version(chart.text("version")).filter(|_| chart.text("sourceRef.kind") == "HelmRepository")?;
    let released = release.items("status.history").first().map_or("", |last| last.text("chartVersion"));
    let mut versions = [released, release.text("status.lastAttemptedRevision")].into_iter().filter_map(exact_version);
    let other = versions.find(|version| *version != wanted)?;
    Some(format!("has released chart {other}, and its spec asks for {wanted}"))
}

/// `1.2.3-rc.1` for `v1.2.3-rc.1+build`. `None` for a range.
fn exact_version(version: &str) -> Option<&str> {
    let version = version.trim_start_matches('v').split('+').next()?;
    let numbers: Vec<_> = version.split('-').next()?.split('.').collect();
    let is_plain = |number: &&str| number.parse::<u64>().is_ok_and(|it| it.to_string() == *number);
    (numbers.len() == 3 && numbers.iter().all(is_plain) && !version.contains([' ', ',', '|'])).then_some(version)
}

/// Flux writes the conditions first, and then the revision and the inventory that go with them.
fn unfinished_revision(kustomization: Object<'_>) -> Option<String> {
    let [applied, attempted] =
        ["status.lastAppliedRevision", "status.lastAttemptedRevision"].map(|field| kustomization.text(field));
    let differ = !applied.is_empty() && !attempted.is_empty() && applied != attempted;
    differ.then(|| format!("has attempted revision {attempted}, and its status is still that of {applied}"))
}

/// Ready if the object was ready, and is being reconciled only because its interval has come round.
fn routine_reconcile(object: Object<'_>) -> Option<Finding> {
    let controller = object.group_kind().0.strip_suffix(".toolkit.fluxcd.io")?;
    let conditions = object.conditions();
    // Between attempts that fail, the reason is ProgressingWithRetry.
    let reconciling = conditions.with("Reconciling", "True").filter(|it| it.reason() == "Progressing")?;
    if !has_finished_this_spec(object) || is_requested(object) {
        return None;
    }
    let ready = conditions.get("Ready")?;
    let is_routine = match controller {
        "kustomize" => !ready.is("False") && reapplies_revision(object, reconciling) && last_one_succeeded(object),
        "helm" => ready.is("True") && !runs_helm_action(object, reconciling),
        // The others make Ready Unknown once they have found something new.
        _ => ready.is("True") && conditions.with("ArtifactOutdated", "True").is_none(),
    };
    let seen = match controller {
        "kustomize" => format!("revision {} is applied", object.text("status.lastAppliedRevision")),
        _ => ready.to_string(),
    };
    is_routine.then(|| Finding::ready(seen))
}

fn has_finished_this_spec(object: Object<'_>) -> bool {
    let finished = object.number("status.observedGeneration");
    finished.is_some() && finished == object.number("metadata.generation")
}

/// Whoever ran `flux reconcile` expects a change.
fn is_requested(object: Object<'_>) -> bool {
    let request = object.at("metadata.annotations")["reconcile.fluxcd.io/requestedAt"].as_str();
    request.is_some_and(|request| request != object.text("status.lastHandledReconcileAt"))
}

fn reapplies_revision(kustomization: Object<'_>, reconciling: Condition<'_>) -> bool {
    let applied = kustomization.text("status.lastAppliedRevision");
    // While a revision is being fetched, only the message names it.
    let named = named_revision(reconciling);
    !applied.is_empty()
        && applied == kustomization.text("status.lastAttemptedRevision")
        && named.is_none_or(|named| named == applied)
}

/// The revision in a message such as "Fetching manifests for revision R with a timeout of 5m".
pub(super) fn named_revision(condition: Condition<'_>) -> Option<&str> {
    condition.message().split(' ').skip_while(|word| *word != "revision").nth(1)
}

/// A Kustomization's Ready is Unknown in every reconcile, so a retry looks much like a routine one.
fn last_one_succeeded(kustomization: Object<'_>) -> bool {
    let healthy = kustomization.conditions().get("Healthy");
    match kustomization.items("status.history").first() {
        Some(last) => {
            last.text("lastReconciledStatus") == "ReconciliationSucceeded" && healthy.is_none_or(|it| !it.is("False"))
        }
        // With no history, a health check that is under way may be the repeat of one that failed.
        None => healthy.is_none_or(|it| it.is("True")),
    }
}

/// Ready stays True until an install or upgrade begins, and through any other action, such as a test.
fn runs_helm_action(release: Object<'_>, reconciling: Condition<'_>) -> bool {
    let attempted = release.text("status.lastAttemptedRevision");
    let released = release.items("status.history").first().map_or("", |last| last.text("chartVersion"));
    let is_new_chart = !attempted.is_empty() && !released.is_empty() && attempted != released;
    is_new_chart || reconciling.json.text("message").starts_with("Running ")
}

//! Tells Flux's routine reconcile, which only checks what is there, from one that applies something new.

use crate::health::{
    condition::Condition,
    finding::Finding,
    object::{Fields, Object},
};

/// Ready if the object was ready, and is being reconciled only because its interval has come round.
pub fn routine_reconcile(object: Object<'_>) -> Option<Finding> {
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
    // While a revision is being fetched, only the message names it: "Fetching manifests for revision R with ...".
    let named = reconciling.json.text("message").split(' ').skip_while(|word| *word != "revision").nth(1);
    !applied.is_empty()
        && applied == kustomization.text("status.lastAttemptedRevision")
        && named.is_none_or(|named| named == applied)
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

//! The signs in a list of conditions.

use std::collections::HashSet;

use super::Signals;
use crate::readiness::{Condition, Conditions, Finding, Verdict, WordClass, failure, words};

/// Types that speak for the whole object, so that conditions about its parts need not be True.
pub const SUMMARIES: &str = "Ready Available Healthy Succeeded Successful Complete Completed";
/// Types that must not be False even then: the object works, but not as its spec now asks.
pub const ESSENTIALS: &str = "Accepted Admitted Applied Configured Deployed Established Installed Programmed Provisioned \
    Reconciled ResolvedRefs Synced Synchronized UpToDate Valid";
/// What a type such as `StatefulSetReady` may be about.
pub const WORKLOADS: &str = "DaemonSet Deployment Pods Replicas StatefulSet";
/// Last words of types that have a busy word, and are states: `ScalingLimited` and `ProvisioningStarted` stay True.
const LASTING: &str = "allowed enabled limited started";

pub fn read(conditions: Conditions<'_>, signals: &mut Signals) {
    let has_summary = conditions.latest().any(|condition| words::is_in(SUMMARIES, condition.kind));
    for condition in conditions.latest() {
        if words::is_in(SUMMARIES, condition.kind) {
            signals.whole.push(summary(condition));
        } else if is_unready_workload(condition) && conditions.get("Ready").is_none() {
            signals.parts.push(condition.finding_when_untrue());
        } else if let Some(finding) = part(condition, has_summary) {
            signals.parts.push(finding);
        } else {
            signals.parts.extend(failure::objection(condition));
        }
    }
    // A stale condition is no evidence either way, but it shows that the controller has yet to give that answer.
    let current: HashSet<_> = conditions.latest().map(|condition| condition.kind.to_ascii_lowercase()).collect();
    let awaited = conditions.stale().find(|stale| {
        let is_vital = words::is_in(SUMMARIES, stale.kind) || words::is_in(ESSENTIALS, stale.kind);
        let is_answered = current.contains("ready") || current.contains(&stale.kind.to_ascii_lowercase());
        !is_answered && (is_vital || !has_summary && words::classify(stale.kind) == WordClass::Good)
    });
    signals.whole.extend(awaited.map(|stale| Finding::progressing(conditions.describe(stale.kind))));
}

fn summary(condition: Condition<'_>) -> Finding {
    if condition.is("True") { when_true(condition) } else { condition.finding_when_untrue() }
}

/// Ready, unless the reason says otherwise, as in Complete for the reason `JobFailed`.
fn when_true(condition: Condition<'_>) -> Finding {
    let reason = condition.reason();
    let has_failed =
        words::is_in("failed failure error", words::last(reason)) && words::classify(reason) == WordClass::Bad;
    // Rancher's controllers clear the message of an error that has passed, and may leave this reason.
    let is_left_over = reason == "Error" && condition.message().is_empty();
    condition.gives(if has_failed && !is_left_over { Verdict::Degraded } else { Verdict::Ready })
}

fn part(condition: Condition<'_>, has_summary: bool) -> Option<Finding> {
    let is_true = condition.is("True") || condition.status.is_empty();
    let is_activity = words::is_in(failure::ACTIVITIES, words::last(condition.kind));
    match words::classify(condition.kind) {
        WordClass::Bad | WordClass::Negated if is_true => Some(condition.gives(Verdict::Degraded)),
        WordClass::Held if is_true => Some(condition.gives(Verdict::Progressing)),
        // As on a Deployment, Progressing may stay True with a reason that says that it has finished.
        WordClass::Busy if is_true && words::classify(condition.reason()) != WordClass::Good => {
            let is_work = !has_summary || !words::is_in(LASTING, words::last(condition.kind));
            is_work.then(|| condition.gives(Verdict::Progressing))
        }
        WordClass::Busy if condition.kind == "Progressing" && !is_true => {
            if condition.reason().contains("Deadline") || words::classify(condition.reason()) == WordClass::Bad {
                return Some(condition.gives(Verdict::Degraded));
            }
            condition.is("Unknown").then(|| condition.gives(Verdict::Progressing))
        }
        // Crossplane writes this on every resource, and Ready only later.
        WordClass::Good if condition.kind == "Synced" && condition.reason() == "ReconcileSuccess" && !has_summary => {
            Some(Finding::progressing("no Ready condition yet"))
        }
        WordClass::Good if is_activity && is_true => {
            words::is_in(words::FINISHED, condition.reason()).then(|| condition.gives(Verdict::Ready))
        }
        WordClass::Good if is_activity => {
            let is_trouble =
                words::classify(condition.reason()) == WordClass::Bad || condition.reason().ends_with("NotFound");
            (is_trouble && !has_summary).then(|| condition.finding_when_untrue())
        }
        WordClass::Good if condition.is("True") => Some(when_true(condition)),
        WordClass::Good | WordClass::Step if !is_true => {
            let matters =
                if has_summary { outweighs_summary(condition) } else { !words::is_unwanted(condition.reason()) };
            matters.then(|| condition.finding_when_untrue())
        }
        _ => None,
    }
}

/// For a part that is not True: it is essential, or its reason says that it is still being worked on.
fn outweighs_summary(condition: Condition<'_>) -> bool {
    if words::is_in(ESSENTIALS, condition.kind) {
        let is_optional =
            words::classify(condition.kind) == WordClass::Step || words::is_in("Deployed Provisioned", condition.kind);
        return !is_optional || !words::is_unwanted(condition.reason());
    }
    condition.is("False")
        && !failure::is_advisory(condition)
        && words::classify(condition.reason()) == WordClass::Busy
        && !condition.reason().contains("Unknown")
}

/// Available stays True through a rollout, which may then show only in a condition such as `StatefulSetReady`.
fn is_unready_workload(condition: Condition<'_>) -> bool {
    let subject = ["Ready", "Available"].into_iter().find_map(|state| condition.kind.strip_suffix(state));
    subject.is_some_and(|subject| words::is_in(WORKLOADS, subject))
        && condition.is("False")
        && !words::is_unwanted(condition.reason())
}

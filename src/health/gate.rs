//! Another gate as a target. Only its phase and link are reported, as its messages may quote objects that the
//! waiting gate has no permission to read.

use crate::{
    api,
    readiness::{Fields, Finding, Object, Verdict, Warning, WarningKind},
};

pub fn is_gate(object: Object<'_>) -> bool {
    object.group_kind() == (api::GROUP, api::KIND)
}

/// As after a restore from a backup.
pub fn has_foreign_status(object: Object<'_>) -> bool {
    is_gate(object) && !["", object.text("metadata.uid")].contains(&object.text("status.gateUid"))
}

pub fn judge(gate: Object<'_>) -> Finding {
    let verdict = match gate.text("status.phase") {
        "Passed" => Verdict::Ready,
        "Failed" if may_recover(gate) => Verdict::Degraded,
        "Failed" | "Invalid" => Verdict::Failed,
        _ => Verdict::Progressing,
    };
    Finding::new(verdict, describe(gate))
}

pub fn warning(gate: Object<'_>) -> Option<Warning> {
    let ready = gate.conditions().with("Ready", "True").filter(|_| is_gate(gate))?;
    (ready.reason() == "PassedWithWarnings").then(|| Warning::new(WarningKind::PartlyChecked, "passed with warnings"))
}

pub fn describe(gate: Object<'_>) -> String {
    match (gate.text("status.phase"), gate.text("status.currentLink")) {
        ("", _) => "no operator has seen it yet".to_owned(),
        (phase @ ("Waiting" | "Failed"), link) if !link.is_empty() => format!("{phase} at link {link}"),
        (phase, _) => phase.to_owned(),
    }
}

fn may_recover(gate: Object<'_>) -> bool {
    let current = |links| gate.items(links).iter().find(|link| link.text("name") == gate.text("status.currentLink"));
    let was_precondition = current("status.links").is_some_and(|link| link.text("reason") == "PreconditionFailed");
    !was_precondition && current("spec.links").is_none_or(|link| link.text("onFailure") != "Stop")
}

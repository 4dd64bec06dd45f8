//! What `why` found.

use std::collections::BTreeMap;

use super::{
    page::{Style, TextPage, Tone},
    quote,
};
use crate::{api::CauseReason, engine::Findings, evidence::FoundRoot};

const SLOW_SHOWN: usize = 10;

/// `place` is where it looked, such as ` in namespace shop`. The summary comes last.
pub fn findings(found: &Findings, place: &str, style: Style) -> String {
    let mut page = TextPage::new(style);
    let (causes, slow): (Vec<_>, Vec<_>) = found.roots.iter().partition(|root| root.reason.is_some());
    for root in causes.iter().chain(slow.iter().take(SLOW_SHOWN)) {
        one_root(&mut page, root);
        page.blank();
    }
    let unshown = found.left_out + slow.len().saturating_sub(SLOW_SHOWN);
    if unshown > 0 {
        page.paragraph(0, &format!("{unshown} more are not ready: name some of them to see why."), Tone::Plain);
    }
    unread(&mut page, found);
    found.notes.iter().for_each(|note| page.paragraph(0, &format!("Note: {note}"), Tone::Warning));

    let objects = counted(found.count, "object", "objects");
    let (summary, tone) = match (causes.len(), slow.len()) {
        (0, 0) if found.left_out > 0 => (format!("Nothing is known to be wrong{place}."), Tone::Active),
        (0, 0) if found.has_blind_spots && found.count == 0 => {
            (format!("Nothing{place} could be checked."), Tone::Warning)
        }
        (0, 0) if found.has_blind_spots => {
            (format!("All that could be read{place} is ready: {objects}."), Tone::Warning)
        }
        (0, 0) => (format!("Everything is ready{place}: {objects}."), Tone::Good),
        (0, slow) => (
            format!(
                "Nothing is known to be wrong{place}: {} not ready yet.",
                counted(slow, "object is", "objects are")
            ),
            Tone::Active,
        ),
        (causes, 0) => (format!("Found {}{place}.", counted(causes, "cause", "causes")), Tone::Bad),
        (causes, slow) => {
            let (causes, slow) =
                (counted(causes, "cause", "causes"), counted(slow, "other object is", "other objects are"));
            (format!("Found {causes}{place}, and {slow} not ready yet."), Tone::Bad)
        }
    };
    page.paragraph(0, &summary, tone);
    page.finish()
}

fn one_root(page: &mut TextPage, root: &FoundRoot) {
    let (title, tone) = root.reason.as_ref().map_or(("Not ready yet", Tone::Active), |it| (it.as_str(), Tone::Bad));
    let blocks = if root.blocks > 0 { format!(", blocks {}", root.blocks) } else { String::new() };
    page.paragraph(0, &format!("{title}{blocks}"), tone);
    page.paragraph(2, &root.message, Tone::Plain);
    if root.path.len() > 1 {
        page.paragraph(2, &format!("Path: {}", root.path.join(page.style.pick(" → ", " > "))), Tone::Faint);
    }
    page.verbatim(2, &quote(root.log.as_ref(), root.log_withheld.as_ref()).join("\n"));
    if let Some(reason) = &root.reason {
        page.paragraph(2, &format!("What to do: {}", advice(reason)), Tone::Plain);
    }
}

/// One line for each error and place.
fn unread(page: &mut TextPage, found: &Findings) {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for unread in &found.unread {
        groups.entry((&unread.error, &unread.namespace)).or_default().push(&unread.kind);
    }
    for ((error, namespace), kinds) in groups {
        let place = namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        let why = error.as_deref().unwrap_or("forbidden");
        page.paragraph(0, &format!("Could not list{place} ({why}): {}", kinds.join(", ")), Tone::Warning);
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn advice(reason: &CauseReason) -> &'static str {
    match reason {
        CauseReason::InitContainerCrashing | CauseReason::ContainerCrashing => {
            "fix what the container's log reports; `kubectl logs --previous` has all of it"
        }
        CauseReason::OutOfMemory => "raise the container's memory limit, or make it use less",
        CauseReason::ImagePullFailed => "check the image's name and tag, and the pod's imagePullSecrets",
        CauseReason::MissingSecret => "create the Secret with that key, or fix what should produce it",
        CauseReason::MissingConfigMap => "create the ConfigMap with that key, or correct the reference",
        CauseReason::VolumeNotReady => "check the PVC, its StorageClass and that class's provisioner",
        CauseReason::Unschedulable => "add a node that fits, or relax the pod's requests, selectors or affinity",
        CauseReason::PodsRefused => "change the pod template, or the quota, policy or ServiceAccount that refuses it",
        CauseReason::ProbeFailing => "check the probe's port, path and timing against what the program serves",
        CauseReason::NodeNotReady => "repair the node, or drain it so that its pods move",
        CauseReason::NotReconciled => {
            "check that this kind's controller is installed, runs, and watches this namespace"
        }
        CauseReason::Suspended => "resume it",
        CauseReason::DependencyNotReady => {
            "fix or create the object that is needed, or correct the reference that leads to it"
        }
        CauseReason::FinalizerPending => "start or fix the controller that owns the finalizer",
        CauseReason::NotFound => "create it, or correct the name and the namespace",
        CauseReason::KindNotServed => "install its CRD, or correct the apiVersion and the kind",
        CauseReason::Forbidden => "grant the permission that is named",
        CauseReason::EarlierLinkRegressed => "fix the earlier link's target first",
        CauseReason::WaitsOnItself => "move the gate out of what it waits for",
        CauseReason::VersionNotArrived => "check that the version was pushed, and that the source has fetched it",
        CauseReason::OutdatedPod => "delete the pod, so that it is replaced by one of the new revision",
        CauseReason::NoEndpoints => "check the Service's selector and ports against its pods",
        CauseReason::ControllerDown => "bring the controller back up",
        CauseReason::ConditionFailing | CauseReason::WarningEvent | CauseReason::Other(_) => {
            "fix what the message reports; `kubectl describe` and its controller's log have more"
        }
    }
}

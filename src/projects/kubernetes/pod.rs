//! Pods.

use serde_json::Value;

use crate::readiness::{Condition, Fields, Finding, Image, Object, Verdict};

/// Reasons for which every container waits on its way up.
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

pub fn pod(pod: Object<'_>) -> Finding {
    let conditions = pod.conditions();
    let phase = pod.text("status.phase");
    let trouble = || {
        let containers = |field, role| pod.items(field).iter().find_map(|status| container_trouble(role, status));
        containers("status.initContainerStatuses", "init container")
            .or_else(|| containers("status.containerStatuses", "container"))
    };
    match phase {
        "Succeeded" => return Finding::ready("succeeded"),
        "Failed" => {
            let failed = Finding::failed("phase is Failed").because(pod.text("status.reason"));
            return failed.because(pod.text("status.message")).because(&trouble().unwrap_or_default());
        }
        "Running" if conditions.with("Ready", "True").is_some() => {
            return resize(pod).or_else(|| old_image(pod)).unwrap_or_else(|| Finding::ready("running and ready"));
        }
        _ => {}
    }
    if let Some(unscheduled) = conditions.with("PodScheduled", "False") {
        let is_gated = unscheduled.reason() == "SchedulingGated";
        return unscheduled.gives(if is_gated { Verdict::Progressing } else { Verdict::Degraded });
    }
    match (trouble(), phase) {
        (Some(trouble), _) => Finding::degraded(trouble),
        (None, "") => Finding::progressing("no phase yet"),
        (None, "Running") => Finding::progressing(conditions.describe("Ready")),
        (None, _) => {
            let initializing = conditions.with("Initialized", "False").map(Condition::message);
            Finding::progressing(format!("phase is {phase}")).because(initializing.unwrap_or_default())
        }
    }
}

/// For `state: Succeeded`, given what the kind's rule says. A pod that is ready has not succeeded yet.
pub fn to_succeed(object: Object<'_>, by_rule: Finding) -> Finding {
    let is_running = object.group_kind() == ("", "Pod") && object.text("status.phase") != "Succeeded";
    if is_running && by_rule.is_ready() { Finding::progressing("still running") } else { by_rule }
}

/// A pod that has finished or is going away says nothing about the workload that it belonged to.
pub fn is_leaving_pod(object: Object<'_>) -> bool {
    object.group_kind() == ("", "Pod")
        && (object.is_terminating() || matches!(object.text("status.phase"), "Succeeded" | "Failed"))
}

/// A pod stays Ready on its old resources while a resize waits or fails.
fn resize(pod: Object<'_>) -> Option<Finding> {
    let verdict =
        |reason| if matches!(reason, "Infeasible" | "Error") { Verdict::Degraded } else { Verdict::Progressing };
    let conditions = pod.conditions();
    let condition = conditions.with("PodResizePending", "True").or(conditions.with("PodResizeInProgress", "True"));
    match (condition, pod.text("status.resize")) {
        (Some(condition), _) => Some(condition.gives(verdict(condition.reason()))),
        (None, "") => None,
        // Before Kubernetes 1.33.
        (None, resize) => Some(Finding::new(verdict(resize), format!("status.resize is {resize}"))),
    }
}

/// Only for a pod that was edited, since a runtime may report any of the tags that an image has on the node.
fn old_image(pod: Object<'_>) -> Option<Finding> {
    pod.generation.filter(|generation| *generation > 1)?;
    pod.items("spec.containers").iter().find_map(|container| {
        let name = container.text("name");
        let status = pod.items("status.containerStatuses").iter().find(|status| status.text("name") == name)?;
        let (running, wanted) = (status.text("image"), container.text("image"));
        let is_old = !Image::parse(running)?.is_same_as(&Image::parse(wanted)?);
        is_old.then(|| Finding::progressing(format!("container {name} still runs {running}, not {wanted}")))
    })
}

fn container_trouble(role: &str, status: &Value) -> Option<String> {
    let (name, waiting) = (status.text("name"), status.text("state.waiting.reason"));
    if !STARTING.contains(&waiting) {
        let detail = waiting_message(status);
        return Some(Finding::degraded(format!("{role} {name} is in {waiting}")).because(detail).message);
    }
    let code = status.number("state.terminated.exitCode").filter(|code| *code != 0)?;
    let exited = Finding::degraded(format!("{role} {name} exited with code {code}"));
    Some(exited.because(status.text("state.terminated.reason")).message)
}

/// Why a container waits. Empty after a failed postStart hook, whose output the kubelet quotes there and
/// which is as private as a log.
pub fn waiting_message(status: &Value) -> &str {
    if post_start_output(status).is_some() { "" } else { status.text("state.waiting.message") }
}

pub fn post_start_output(status: &Value) -> Option<&str> {
    (status.text("state.waiting.reason") == "PostStartHookError").then(|| status.text("state.waiting.message"))
}

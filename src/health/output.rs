//! Status messages that can hold what a container wrote, which is as private as its log and so stays out of verdicts.

use serde_json::Value;

use super::Fields;

/// Why a container waits. Empty after a failed postStart hook, whose output the kubelet quotes there.
pub fn waiting_message(status: &Value) -> &str {
    if post_start_output(status).is_some() { "" } else { status.text("state.waiting.message") }
}

pub fn post_start_output(status: &Value) -> Option<&str> {
    (status.text("state.waiting.reason") == "PostStartHookError").then(|| status.text("state.waiting.message"))
}

/// `Job/migrate: why`, for a failed task of an Argo CD sync. For a Pod that it has applied, Argo CD copies the
/// termination message or the postStart hook's output, so that one is only named.
pub fn failed_sync_task(task: &Value) -> String {
    let label = format!("{}/{}", task.text("kind"), task.text("name"));
    match task.text("message").trim() {
        _ if task.text("kind") == "Pod" && task.text("status") != "SyncFailed" => format!("{label} failed"),
        "" => label,
        message => format!("{label}: {message}"),
    }
}

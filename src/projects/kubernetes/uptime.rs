//! Whether a pod's containers stay up.
//!
//! A container with no readiness or startup probe is Ready the moment that it starts, even in a crash loop. So it is
//! held: it counts only once it has run for a while.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::format_duration,
    readiness::{Conditions, Fields, Finding},
};

const SHORTEST_HOLD: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_HOLD: SignedDuration = SignedDuration::from_secs(60);
/// A container's times are rounded down to this.
const PRECISION: SignedDuration = SignedDuration::from_secs(1);

/// The time that a container has yet to run before it counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// By the API server's clock, or the node's if that is ahead.
    pub until: Timestamp,
    /// The whole length of the hold, which limits the wait if those clocks are ahead.
    pub length: SignedDuration,
    pub follows_crash: bool,
    pub message: String,
    /// As `Pod/name`, once `about` has named it.
    pub pod: Option<Box<str>>,
}

impl Hold {
    /// With the pod's name in its message.
    pub fn about(&self, pod: &str) -> Self {
        Self { message: format!("{pod}: {}", self.message), pod: Some(pod.into()), ..*self }
    }
}

/// Whether a pod's spec has a container with no probe. True if the spec is unknown.
pub fn lacks_probe(pod_spec: &Value) -> bool {
    pod_spec.is_null() || long_running(pod_spec).any(|(spec, _)| !has_probe(spec))
}

/// The longest hold that has not ended.
pub fn hold(pod: &Value, now: Timestamp) -> Option<Hold> {
    let lag = clock_lag(pod);
    let holds = containers(pod).filter(|(spec, _)| !has_probe(spec)).filter_map(|(spec, status)| {
        let failure = Some(status.at("lastState.terminated")).filter(|exit| exit.count("exitCode") != 0);
        let lived = failure.and_then(|exit| Some(exit.time("finishedAt")?.duration_since(exit.time("startedAt")?)));
        // A container that could not be started has the start of 1970, and did not run at all.
        let lived = lived.filter(|_| failure.and_then(|exit| exit.time("startedAt")) > Some(Timestamp::UNIX_EPOCH));
        let must_run = (SHORTEST_HOLD + lived.unwrap_or_default()).clamp(SHORTEST_HOLD, LONGEST_HOLD);
        let (name, length) = (spec.text("name"), must_run + PRECISION);
        let why = if failure.is_some() { "has no readiness probe and has crashed" } else { "has no readiness probe" };
        let started = status.time("state.running.startedAt")?.checked_add(lag).ok()?;
        Some(Hold {
            until: started.max(pod.time("metadata.creationTimestamp").unwrap_or(started)).checked_add(length).ok()?,
            length,
            follows_crash: failure.is_some(),
            message: format!("container {name} {why}, so it must first run for {}", format_duration(must_run)),
            pod: None,
        })
    });
    holds.filter(|hold| hold.until > now).max_by_key(|hold| hold.until)
}

/// How long after the node's latest timestamp the API server stored it. That is more than a moment if the node's
/// clock is behind, or its kubelet reports late.
fn clock_lag(pod: &Value) -> SignedDuration {
    let starts = containers(pod).map(|(_, status)| status.time("state.running.startedAt"));
    // With no probe to wait for, the pod turns ready as its containers start.
    let is_probed = containers(pod).any(|(spec, _)| has_probe(spec));
    let ready = Conditions::of(&pod["status"], None).with("Ready", "True").filter(|_| is_probed);
    let by_node = starts.chain(ready.map(|ready| ready.json.time("lastTransitionTime"))).flatten().max();
    let by_server = pod.items("metadata.managedFields").iter().filter_map(|entry| entry.time("time")).max();
    by_server
        .zip(by_node)
        .map_or(SignedDuration::ZERO, |(stored, at)| stored.duration_since(at).max(SignedDuration::ZERO))
}

/// How often its containers have restarted, and the latest of those restarts in words.
pub fn restarts(pod: &Value) -> (u64, Option<String>) {
    let restarted = || containers(pod).map(|(_, status)| status).filter(|status| status.count("restartCount") > 0);
    let latest = restarted().max_by_key(|status| status.time("lastState.terminated.finishedAt")).map(|status| {
        let exit = Some(status.at("lastState.terminated")).filter(|exit| exit.is_object());
        let after = exit.map(|exit| format!(" after it {}", describe_exit(exit))).unwrap_or_default();
        format!("container {} restarted{after}", status.text("name"))
    });
    (restarted().map(|status| status.count("restartCount").unsigned_abs()).fold(0, u64::wrapping_add), latest)
}

/// A container that has run and does not now. The status of its workload may not show that yet.
pub fn stopped_container(pod: &Value) -> Option<Finding> {
    containers(pod).filter(|(_, status)| !status.at("state.running").is_object()).find_map(|(spec, status)| {
        let exit =
            ["state.terminated", "lastState.terminated"].iter().map(|at| status.at(at)).find(|it| it.is_object())?;
        Some(Finding::degraded(format!("container {} {}", spec.text("name"), describe_exit(exit))))
    })
}

fn describe_exit(exit: &Value) -> String {
    match exit.text("reason") {
        "OOMKilled" => "was killed for lack of memory".to_owned(),
        _ => format!("exited with code {}", exit.count("exitCode")),
    }
}

fn has_probe(container: &Value) -> bool {
    container["readinessProbe"].is_object() || container["startupProbe"].is_object()
}

/// The spec of each container and sidecar, with the field of the status that reports on it.
fn long_running(pod_spec: &Value) -> impl Iterator<Item = (&Value, &'static str)> {
    let sidecars = pod_spec.items("initContainers").iter().filter(|spec| spec.text("restartPolicy") == "Always");
    let containers = pod_spec.items("containers").iter().map(|spec| (spec, "status.containerStatuses"));
    containers.chain(sidecars.map(|spec| (spec, "status.initContainerStatuses")))
}

/// The spec and status of each container and sidecar that the kubelet has reported on.
fn containers(pod: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    long_running(pod.at("spec")).filter_map(|(spec, field)| {
        Some((spec, pod.items(field).iter().find(|status| status["name"] == spec["name"])?))
    })
}

//! One pod or event as a row of the diagnostics.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::Value;

use crate::{
    api::{ContainerReport, EventReport, PodReport, limits},
    diagnose::{Event, candidate::because, walk::Container},
    health::{Conditions, Fields, waiting_message},
    text,
};

const MOST_CONTAINERS: usize = 12;
const STATE_BYTES: usize = 320;

pub fn pod(pod: &Value) -> PodReport {
    let mut containers: Vec<_> = Container::all(pod).collect();
    let main = containers.iter().filter(|container| !container.is_init);
    let ready = format!("{}/{}", main.clone().filter(|container| container.is_ready()).count(), main.count());
    if containers.len() > MOST_CONTAINERS {
        containers.retain(|container| !container.is_ready());
    }
    PodReport {
        namespace: pod.text("metadata.namespace").into(),
        name: pod.text("metadata.name").into(),
        phase: word(pod.text("status.phase")),
        ready,
        node: pod["spec"]["nodeName"].as_str().map(word),
        message: text::line(&pod_message(pod), limits::MESSAGE_BYTES),
        containers: containers.into_iter().take(MOST_CONTAINERS).map(container).collect(),
    }
}

pub fn event(event: &Event, is_related: bool) -> EventReport {
    EventReport {
        namespace: event.metadata.namespace.clone(),
        severity: word(&event.severity),
        reason: word(&event.reason),
        object: format!("{}/{}", word(&event.involved_object.kind), word(&event.involved_object.name)),
        message: text::line(&event.message, limits::MESSAGE_BYTES),
        count: event.times_seen(),
        last_seen: event.last_seen().map(MicroTime),
        unrelated: !is_related,
    }
}

fn pod_message(pod: &Value) -> String {
    match (Conditions::of(pod.at("status"), None).with("PodScheduled", "False"), pod.text("status.reason")) {
        _ if !pod.at("metadata.deletionTimestamp").is_null() => "terminating".to_owned(),
        (Some(unscheduled), _) => unscheduled.to_string(),
        (None, "") => pod.text("status.message").to_owned(),
        (None, reason) => because(reason, pod.text("status.message")),
    }
}

fn container(container: Container<'_>) -> ContainerReport {
    let status = container.status;
    let last = if container.has_restarted() {
        format!(", last {}", exit(status.at("lastState.terminated")))
    } else {
        String::new()
    };
    let state = match (container.waits_for(), status.at("state.terminated")) {
        (_, ended) if ended.is_object() => exit(ended),
        _ if container.is_running() => format!("running{last}"),
        ("", _) => "not started".to_owned(),
        // Its message only repeats the names, with the length of the back-off.
        (reason @ "CrashLoopBackOff", _) => format!("waiting in {reason}{last}"),
        (reason, _) => because(format!("waiting in {reason}{last}"), waiting_message(status)),
    };
    ContainerReport {
        name: word(container.name()),
        init: container.is_init,
        ready: container.is_ready(),
        restarts: status.count("restartCount"),
        state: text::line(&state, STATE_BYTES),
    }
}

fn exit(exit: &Value) -> String {
    let reason = exit["reason"].as_str().map(|reason| format!(" ({reason})")).unwrap_or_default();
    because(
        format!("exited with code {}{reason}", exit.count("exitCode")),
        Container::start_error(exit).unwrap_or_default(),
    )
}

fn word(word: &str) -> String {
    text::line(word, limits::NAME_CHARS)
}

//! A container that runs, and that its probes keep unready or get killed.

use jiff::SignedDuration;
use serde_json::Value;

use super::{Container, TO_COME_UP, Walk};
use crate::{
    api::CauseReason,
    diagnose::{
        Event,
        candidate::{CandidateCause, because},
        handler::Gist,
    },
    health::Fields,
};

/// A clean shutdown, SIGKILL and SIGTERM.
const EXITS_WHEN_KILLED: [i64; 3] = [0, 137, 143];
const READINESS_TRIES: i64 = 20;
/// An application server says 404 until it has deployed the application.
const NOT_YET: [u16; 4] = [404, 408, 425, 429];

impl Walk<'_> {
    pub(super) fn unready(&mut self, container: Container<'_>) -> Option<CandidateCause> {
        let is_starting = container.status["started"] == false && container.spec["startupProbe"].is_object();
        let kind = if is_starting { "startup" } else { "readiness" };
        let probe = probe(container, kind).filter(|_| !container.is_ready())?;
        let events = self.events(container.pod);
        let started = container.status.time("state.running.startedAt");
        let failure = failure(&events, container, kind).filter(|event| event.last_seen() >= started);
        // Without events: it must have been probed by now, and the first success would have made it ready.
        let rounds = probe.number("successThreshold").unwrap_or(1).saturating_add(2);
        let probing = probe.number("periodSeconds").unwrap_or(10).saturating_mul(rounds);
        let due = SignedDuration::from_secs(probe.count("initialDelaySeconds").saturating_add(probing));
        if failure.is_none() && container.running_for(self.now)? <= due {
            self.recheck_at(started?.checked_add(due).ok()?);
            return None;
        }
        let failing = failing(container, kind, probe, "", failure);
        Some(if failure.and_then(gist).is_some_and(is_asked_wrongly) && !is_starting {
            failing
        } else {
            self.patiently(failing, started, allowance(probe, is_starting))
        })
    }

    pub(super) fn killed_by_probe(&mut self, container: Container<'_>, exit: &Value) -> Option<CandidateCause> {
        ["liveness", "startup"].into_iter().find_map(|kind| {
            let probe = probe(container, kind)?;
            let events = self.events(container.pod);
            let killed = events.iter().find(|event| {
                event.reason == "Killing"
                    && event.concerns_container(container.name())
                    && event.message.contains(&format!("failed {kind} probe"))
            })?;
            // The kubelet stops reporting an event that repeats too often, so the last one may be old.
            let was_this_exit =
                killed.last_seen() >= exit.time("startedAt") || EXITS_WHEN_KILLED.contains(&exit.count("exitCode"));
            was_this_exit.then(|| failing(container, kind, probe, " and is killed", failure(&events, container, kind)))
        })
    }
}

fn probe<'a>(container: Container<'a>, kind: &str) -> Option<&'a Value> {
    container.spec.get(format!("{kind}Probe")).filter(|probe| probe.is_object())
}

/// How long its author expects it to fail. A readiness probe has no such setting, so it gets `READINESS_TRIES`.
fn allowance(probe: &Value, is_startup: bool) -> SignedDuration {
    let period = probe.number("periodSeconds").unwrap_or(10);
    let own = period
        .saturating_mul(probe.number("failureThreshold").unwrap_or(3))
        .saturating_add(probe.count("initialDelaySeconds"));
    let tries = SignedDuration::from_secs(period.saturating_mul(READINESS_TRIES)).min(TO_COME_UP);
    SignedDuration::from_secs(own).max(if is_startup { SignedDuration::ZERO } else { tries })
}

/// A server that is starting refuses, stalls, says 5xx or "not yet". One that says any other 4xx is up.
fn is_asked_wrongly(gist: Gist) -> bool {
    match gist {
        Gist::HttpStatus(code) => (400..500).contains(&code) && !NOT_YET.contains(&code),
        _ => gist == Gist::NoCommandInImage,
    }
}

fn gist(failure: &Event) -> Option<Gist> {
    failure.handler.as_ref()?.gist
}

fn failure<'a>(events: &'a [Event], container: Container<'_>, kind: &str) -> Option<&'a Event> {
    events.iter().find(|event| {
        event.reason == "Unhealthy"
            && event.concerns_container(container.name())
            && event.handler.as_ref().is_some_and(|it| it.source.starts_with(kind))
    })
}

fn failing(
    container: Container<'_>,
    kind: &str,
    probe: &Value,
    outcome: &str,
    failure: Option<&Event>,
) -> CandidateCause {
    let port = |path| probe.at(path).to_string().replace('"', "");
    let action = if probe["httpGet"].is_object() {
        format!("GET {} on port {}", probe.text("httpGet.path"), port("httpGet.port"))
    } else if probe["tcpSocket"].is_object() {
        format!("TCP port {}", port("tcpSocket.port"))
    } else if probe["grpc"].is_object() {
        format!("gRPC on port {}", port("grpc.port"))
    } else {
        format!("command {}", probe.items("exec.command").first().and_then(Value::as_str).unwrap_or_default())
    };
    let answer = failure.and_then(gist).map(|gist| gist.to_string()).unwrap_or_default();
    let detail = because(format!("fails its {kind} probe ({action}){outcome}"), &answer);
    let failing = container.candidate(CauseReason::ProbeFailing, &detail);
    if asks_for_seal(probe) { failing.and("it does so while it is sealed: initialise and unseal it") } else { failing }
}

/// Whether the probe is that of Vault or OpenBao, which start sealed.
fn asks_for_seal(probe: &Value) -> bool {
    let words: Vec<_> = probe.items("exec.command").iter().filter_map(Value::as_str).collect();
    let path = probe.text("httpGet.path");
    ["vault status", "bao status"].iter().any(|command| words.join(" ").contains(command))
        || (path.starts_with("/v1/sys/health") && !path.contains("sealedcode"))
}

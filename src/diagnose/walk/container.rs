//! Why one container does not run. A fault reads the same at every point of the kubelet's cycle of retries.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Walk, pull::PULL_FAILURES};
use crate::{
    api::CauseReason,
    diagnose::{
        ContainerLog,
        candidate::{CandidateCause, Grade, Stage, because, deepest},
    },
    health::{Fields, waiting_message},
};

/// A restarted container that is not ready has recovered once it outlives its last instance by this much.
const RECOVERY: SignedDuration = SignedDuration::from_secs(30);
/// An instance that lived longer was not in a crash loop.
const LONGEST_LOOP: SignedDuration = SignedDuration::from_mins(10);

const HOOK_FAILS: &str = "is killed because its postStart hook fails";

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub pod: &'a Value,
    pub spec: &'a Value,
    /// Null until the kubelet has reported.
    pub status: &'a Value,
    pub is_init: bool,
}

impl<'a> Container<'a> {
    /// In the order in which they start.
    pub fn all(pod: &'a Value) -> impl Iterator<Item = Self> {
        let of = move |specs, statuses, is_init| {
            pod.items(specs).iter().map(move |spec| {
                let status = pod.items(statuses).iter().find(|status| status["name"] == spec["name"]);
                Self { pod, spec, status: status.unwrap_or(&Value::Null), is_init }
            })
        };
        let init = of("spec.initContainers", "status.initContainerStatuses", true);
        init.chain(of("spec.containers", "status.containerStatuses", false))
    }

    pub fn name(self) -> &'a str {
        self.spec.text("name")
    }

    pub fn is_running(self) -> bool {
        self.status.at("state.running").is_object()
    }

    pub fn is_ready(self) -> bool {
        self.status.flag("ready")
    }

    pub fn has_restarted(self) -> bool {
        self.status.at("lastState.terminated").is_object()
    }

    pub fn has_begun(self) -> bool {
        self.last_exit().is_some()
            || self.is_running()
            || !["", "ContainerCreating", "PodInitializing"].contains(&self.waits_for())
    }

    /// It ended well, and is not meant to run again.
    pub fn is_done(self) -> bool {
        self.status.number("state.terminated.exitCode") == Some(0) && self.restart_policy() != "Always"
    }

    pub fn last_exit(self) -> Option<&'a Value> {
        ["state.terminated", "lastState.terminated"]
            .map(|path| self.status.at(path))
            .into_iter()
            .find(|it| it.is_object())
    }

    pub fn waits_for(self) -> &'a str {
        self.status.text("state.waiting.reason")
    }

    /// Why the runtime could not start it. Any other exit's message may be a copy of the log.
    pub fn start_error(exit: &Value) -> Option<&str> {
        let message = exit.text("message");
        // Each layer of the runtime puts its own words in front.
        let why = message.rsplit("start container process: ").next().unwrap_or(message).trim_end_matches(": unknown");
        ["StartError", "ContainerCannotRun"].contains(&exit.text("reason")).then_some(why)
    }

    pub(super) fn blocks_the_next(self) -> bool {
        let is_started_sidecar =
            self.restart_policy() == "Always" && self.has_begun() && self.status["started"] != false;
        self.is_init && !self.is_done() && !is_started_sidecar
    }

    pub(super) fn running_for(self, now: Timestamp) -> Option<SignedDuration> {
        Some(now.duration_since(self.status.time("state.running.startedAt")?))
    }

    pub(super) fn candidate(self, reason: CauseReason, predicate: &str) -> CandidateCause {
        CandidateCause { grade: Grade::Fault(reason), ..self.slow(Stage::Running, predicate) }
    }

    pub(super) fn slow(self, stage: Stage, predicate: &str) -> CandidateCause {
        let role = if self.is_init { "init container" } else { "container" };
        let log = self.is_running().then(|| ContainerLog::of(self, false));
        CandidateCause { log, ..CandidateCause::slow(stage, self.pod, format!("{role} {} {predicate}", self.name())) }
    }

    fn restart_policy(self) -> &'a str {
        match (self.spec.text("restartPolicy"), self.pod.text("spec.restartPolicy")) {
            ("", "" | "Always") if self.is_init => "OnFailure",
            ("", "") => "Always",
            ("", policy) | (policy, _) => policy,
        }
    }

    /// The exit that it has not yet recovered from.
    fn crash(self, now: Timestamp) -> Option<&'a Value> {
        let exit = self.last_exit().filter(|_| !self.is_done())?;
        // An init container runs again, after a clean exit, when its pod's sandbox is replaced.
        if exit.count("exitCode") == 0 && self.restart_policy() != "Always" {
            return None;
        }
        if !self.is_running() {
            return Some(exit);
        }
        let lived = exit.time("finishedAt").zip(exit.time("startedAt")).map(|(end, start)| end.duration_since(start));
        let lived = lived.filter(|lived| *lived < LONGEST_LOOP).unwrap_or_default();
        let running_for = self.running_for(now).unwrap_or_default();
        // With no probe to say otherwise, a container is ready between its crashes.
        let is_looping = if self.is_ready() {
            self.status.count("restartCount") > 1 && running_for <= lived + SignedDuration::from_secs(1)
        } else {
            running_for < lived + RECOVERY
        };
        is_looping.then_some(exit)
    }

    fn crash_reason(self) -> CauseReason {
        if self.is_init { CauseReason::InitContainerCrashing } else { CauseReason::ContainerCrashing }
    }

    fn cannot_start(self, why: &str) -> CandidateCause {
        self.candidate(self.crash_reason(), &because("cannot be started", why))
    }
}

impl Walk<'_> {
    pub(super) fn container(&mut self, container: Container<'_>) -> Option<CandidateCause> {
        let complaint = waiting_message(container.status);
        match container.waits_for() {
            reason if PULL_FAILURES.contains(&reason) => Some(self.pull_failure(container, complaint)),
            "CreateContainerConfigError" => self.first_of(
                |walk| walk.environment(container),
                // The kubelet repeats this for a while after the object or key has appeared.
                |_| {
                    let is_of_input = ["secret \"", "configmap \"", "couldn't find key"];
                    (!is_of_input.iter().any(|start| complaint.starts_with(start)))
                        .then(|| container.cannot_start(complaint))
                },
            ),
            "PostStartHookError" => {
                let log = Some(ContainerLog::of(container, true));
                Some(CandidateCause { log, ..container.candidate(container.crash_reason(), HOOK_FAILS) })
            }
            "RunContainerError" if container.last_exit().is_none() => Some(container.cannot_start(complaint)),
            "CreateContainerError" => Some(container.cannot_start(complaint)),
            _ if let Some(exit) = container.crash(self.now) => {
                let log = Container::start_error(exit)
                    .is_none()
                    .then(|| ContainerLog::of(container, !container.status.at("state.terminated").is_object()));
                let crashed = CandidateCause { log, ..self.crashed(container, exit) };
                self.or_what_it_needs(container, crashed)
            }
            "CrashLoopBackOff" => Some(container.candidate(container.crash_reason(), "keeps exiting")),
            _ if !container.has_begun() => self.environment(container),
            _ if container.is_running() && (container.blocks_the_next() || !container.is_ready()) => {
                let stage = if container.is_init { Stage::Initializing } else { Stage::Running };
                let step = if container.is_init { "is still running" } else { "runs, and is not ready yet" };
                let unready = self.unready(container).unwrap_or_else(|| container.slow(stage, step));
                self.or_what_it_needs(container, unready)
            }
            _ => None,
        }
    }

    /// Prefers a deeper fault in a Service or Job that the container names. A crashing dependency is blamed only if
    /// this container is not crashing too.
    fn or_what_it_needs(&mut self, container: Container<'_>, own: CandidateCause) -> Option<CandidateCause> {
        let is_programs_doing = own.reason() != Some(&CauseReason::OutOfMemory);
        if !is_programs_doing {
            return Some(own);
        }
        let services = self.services_it_names(container);
        let needed = [self.down_service(container.pod, &services), self.job_it_awaits(container)];
        let own = services.iter().fold(own, |own, service| self.with_wrong_port(own, service));
        deepest([own].into_iter().chain(needed.into_iter().flatten()))
    }

    fn crashed(&mut self, container: Container<'_>, exit: &Value) -> CandidateCause {
        let repeats = container.restart_policy() != "Never" && container.pod.text("status.phase") != "Failed";
        if exit.text("reason") == "OOMKilled" {
            let killed = if repeats { "keeps being killed" } else { "was killed" };
            let limit = match container.spec.text("resources.limits.memory") {
                "" => "it has no limit, so its node ran out".to_owned(),
                limit => format!("its limit is {limit}"),
            };
            return container.candidate(CauseReason::OutOfMemory, &format!("{killed} for lack of memory: {limit}"));
        }
        if let Some(why) = Container::start_error(exit) {
            return container.cannot_start(why);
        }
        if container.spec.at("lifecycle.postStart").is_object() {
            let events = self.events(container.pod);
            if events.iter().any(|it| it.reason == "FailedPostStartHook" && it.concerns_container(container.name())) {
                return container.candidate(container.crash_reason(), HOOK_FAILS);
            }
        }
        self.killed_by_probe(container, exit).unwrap_or_else(|| {
            let exits = if repeats { "keeps exiting" } else { "exited" };
            container.candidate(container.crash_reason(), &format!("{exits} with code {}", exit.count("exitCode")))
        })
    }
}

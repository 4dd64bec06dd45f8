//! A gate in a cluster, and ways to read its status.

use std::ops::Deref;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Api, Namespace, Object, holds_for, items, text, wait_for};

pub(super) const GATE_API: &str = "installgate.io/v1alpha1";

/// Its waits return `status`, and accept only a status of the gate's current generation.
#[derive(Clone)]
pub struct Gate {
    object: Object,
    api: Api,
    namespace: String,
}

#[derive(Clone, Debug)]
pub struct Event {
    /// Normal or Warning.
    pub severity: String,
    pub reason: String,
    pub note: String,
}

impl Deref for Gate {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Gate {
    pub(super) fn new(namespace: &Namespace, name: &str) -> Self {
        let object = namespace.object(GATE_API, "InstallGate", name);
        Self { object, api: namespace.cluster.api().clone(), namespace: namespace.name.clone() }
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        let mut last_phase = Value::Null;
        let mut held = false;
        let mut gate = self.wait_until(what, |gate| {
            let status = &gate["status"];
            if status["observedGeneration"] != gate["metadata"]["generation"] {
                return false;
            }
            held = holds(status);
            last_phase = status["phase"].clone();
            // Neither phase ends without an edit, so there is no use in waiting on.
            held || last_phase == "Passed" || last_phase == "Invalid"
        });
        assert!(held, "gate {} became {last_phase} while the test waited for {what}", self.name);
        gate["status"].take()
    }

    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) -> Value {
        self.wait_for_status(&format!("phase {phase}"), |status| status["phase"] == phase)
    }

    /// Unlike the other waits it outlasts an earlier run's pass.
    #[track_caller]
    pub fn wait_for_run(&self, run: u64, phase: &str) -> Value {
        let mut gate = self.wait_until(&format!("run {run} to be {phase}"), |gate| {
            let status = &gate["status"];
            assert!(status["run"].as_u64() <= Some(run), "it has gone past run {run}: {status}");
            status["observedGeneration"] == gate["metadata"]["generation"]
                && status["run"] == run
                && status["phase"] == phase
        });
        gate["status"].take()
    }

    #[track_caller]
    pub fn wait_for_link(&self, name: &str, phase: &str) -> Value {
        self.wait_for_status(&format!("link {name} to be {phase}"), |status| link(status, name)["phase"] == phase)
    }

    /// Waits until a link's message holds some text. A change of message alone can take 10 s to be written.
    #[track_caller]
    pub fn wait_for_message(&self, name: &str, part: &str) -> Value {
        let what = format!("link {name} to say {part:?}");
        self.wait_for_status(&what, |status| text(&link(status, name)["message"]).contains(part))
    }

    /// Waits until a link has been waiting this long, counted from its `startedAt`.
    #[track_caller]
    pub fn wait_until_link_has_spent(&self, name: &str, seconds: i64) -> Value {
        self.wait_for_status(&format!("link {name} to have waited {seconds}s"), |status| {
            let link = link(status, name);
            link["phase"] == "Waiting"
                && Timestamp::now().duration_since(timestamp(&link["startedAt"])).as_secs() >= seconds
        })
    }

    #[track_caller]
    pub fn wait_for_cause(&self, reason: &str) -> Value {
        self.wait_for_status(&format!("cause {reason}"), |status| status["cause"]["reason"] == reason)
    }

    /// Returns `status.diagnostics`, once any read that was too slow for the verdict has been added to it.
    #[track_caller]
    pub fn wait_for_evidence(&self) -> Value {
        let is_whole = |status: &Value| {
            let diagnostics = &status["diagnostics"];
            diagnostics.is_object() && items(&diagnostics["reads"]).iter().all(|read| read["outcome"] != "TimedOut")
        };
        self.wait_for_status("the whole evidence", is_whole)["diagnostics"].take()
    }

    /// From its first status on. An operator can be seen to watch a target before it has written one.
    #[track_caller]
    pub fn stays(&self, phase: &str, seconds: u64) {
        self.wait_until("a status", |gate| gate["status"]["phase"].is_string());
        holds_for(seconds, &format!("gate {} is {phase}", self.name), || self.status()["phase"] == phase);
    }

    #[track_caller]
    pub fn request_retry(&self, token: &str) {
        self.patch(&json!({"metadata": {"annotations": {"installgate.io/retry": token}}}));
    }

    /// Sets the retry annotation, and waits until it is handled.
    #[track_caller]
    pub fn retry(&self, token: &str) -> Value {
        self.request_retry(token);
        self.wait_until("the retry to be handled", |gate| gate["status"]["lastHandledRetry"] == token)["status"].take()
    }

    /// The Events about any gate of this name, oldest first.
    #[track_caller]
    pub fn events(&self) -> Vec<Event> {
        let selector = format!("regarding.kind%3DInstallGate,regarding.name%3D{}", self.name);
        let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events?fieldSelector={selector}", self.namespace);
        let mut events = items(&self.api.get(&path).unwrap()["items"]).to_vec();
        events.sort_by_key(|event| timestamp(&event["eventTime"]));
        let field = |event: &Value, name: &str| text(&event[name]).to_owned();
        let event = |it| Event { severity: field(it, "type"), reason: field(it, "reason"), note: field(it, "note") };
        events.iter().map(event).collect()
    }

    #[track_caller]
    pub fn wait_for_event(&self, reason: &str) -> Event {
        let what = format!("a {reason} Event of gate {}", self.name);
        wait_for(&what, || self.events().into_iter().find(|event| event.reason == reason))
    }

    /// Gives all the Events, once there is one for each reason. They are sent side by side, so any can arrive last.
    #[track_caller]
    pub fn wait_for_events(&self, reasons: &[&str]) -> Vec<Event> {
        for reason in reasons {
            self.wait_for_event(reason);
        }
        self.events()
    }

    /// A Job that ends and goes before this is never seen.
    #[track_caller]
    pub fn wait_until_watching_jobs(&self) {
        self.wait_for_status("its Jobs to be watched", |status| status["jobsWatchedFrom"].is_string());
    }
}

/// The link of this name in a status, or null.
pub fn link<'a>(status: &'a Value, name: &str) -> &'a Value {
    items(&status["links"]).iter().find(|link| link["name"] == name).unwrap_or(&Value::Null)
}

/// The condition of this type in a status, or null.
pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

#[track_caller]
pub fn timestamp(value: &Value) -> Timestamp {
    text(value).parse().expect("not a timestamp")
}

#[track_caller]
pub fn seconds_between(earlier: &Value, later: &Value) -> f64 {
    timestamp(later).duration_since(timestamp(earlier)).as_secs_f64()
}

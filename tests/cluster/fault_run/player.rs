//! Plays timelines straight to the API server, and notes when each act really took effect.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::timeline::{Act, Timeline};
use crate::support::{ApiError, Namespace, PATIENCE, Value, WIDGET_API, json, text, wait_within};

/// A target changed at some moment between these two, which an outage can hold far apart.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub sent: Timestamp,
    pub confirmed: Timestamp,
    pub ready: bool,
}

/// One of the gates that have had the name.
#[derive(Clone, Debug)]
pub struct Life {
    pub uid: String,
    pub not_before: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub timeline: Timeline,
    pub targets: [Vec<Change>; 2],
    pub lives: Vec<Life>,
    /// The resource version at which its last Job ended.
    pub job_ended_at: u64,
}

pub struct Player<'a> {
    ns: &'a Namespace,
    account: Option<&'static str>,
    records: Vec<Record>,
}

impl<'a> Player<'a> {
    /// Creates the targets.
    pub fn new(ns: &'a Namespace, account: Option<&'static str>, timelines: &[Timeline]) -> Self {
        let widgets = ns.cluster.api().collection(WIDGET_API, "Widget", Some(&ns.name));
        for name in timelines.iter().flat_map(|timeline| [timeline.target(0), timeline.target(1)]) {
            let widget = json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}});
            ns.cluster.api().post(&widgets, &widget).unwrap();
        }
        let record = |it: &Timeline| Record {
            timeline: it.clone(),
            targets: Default::default(),
            lives: vec![],
            job_ended_at: 0,
        };
        Self { ns, account, records: timelines.iter().map(record).collect() }
    }

    pub fn play(mut self, start: Instant) -> Vec<Record> {
        let mut agenda = Vec::new();
        for (gate, record) in self.records.iter().enumerate() {
            agenda.extend(record.timeline.acts.iter().map(|&(second, act)| (second, gate, act)));
        }
        agenda.sort_by(|one, other| one.0.total_cmp(&other.0));
        for (second, gate, act) in agenda {
            sleep(Duration::from_secs_f64(second).saturating_sub(start.elapsed()));
            self.perform(gate, act);
        }
        self.records
    }

    /// Every call can be repeated safely, and is until the server confirms it.
    fn perform(&mut self, gate: usize, act: Act) {
        let (api, record, sent) = (self.ns.cluster.api(), &mut self.records[gate], Timestamp::now());
        let name = &record.timeline.name;
        let gate = self.ns.gate_named(name);
        match act {
            Act::Create => {
                let manifest = json!({
                    "apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate",
                    "metadata": {"name": name}, "spec": record.timeline.spec(self.account),
                });
                let stored = insist(|| api.apply(&gate.path, &manifest));
                record.lives.push(Life { uid: text(&stored["metadata"]["uid"]).to_owned(), not_before: sent });
            }
            Act::Delete => {
                let gone = |error: ApiError| if error.code == 404 { Ok(Value::Null) } else { Err(error) };
                insist(|| api.delete(&gate.path).or_else(gone));
            }
            Act::Set(link, ready) => {
                let path = self.ns.object(WIDGET_API, "Widget", &record.timeline.target(link)).path + "/status";
                let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }});
                insist(|| api.merge_patch(&path, &json!({"status": {"conditions": [condition]}})));
                record.targets[link].push(Change { sent, confirmed: Timestamp::now(), ready });
            }
            Act::StartJob => {
                start_job(self.ns, &record.timeline.target(1), record.targets[1].len());
                record.targets[1].push(Change { sent, confirmed: Timestamp::now(), ready: false });
            }
            Act::EndJob(ready) => {
                record.job_ended_at = end_job(self.ns, &record.timeline.target(1), ready);
                record.targets[1].push(Change { sent, confirmed: Timestamp::now(), ready });
            }
        }
    }
}

/// It has no pods, and the test ends it.
fn start_job(ns: &Namespace, name: &str, attempt: usize) {
    let (api, path) = (ns.cluster.api(), format!("/apis/batch/v1/namespaces/{}/jobs", ns.name));
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": {"attempt": attempt.to_string()}},
        "spec": {"parallelism": 0, "ttlSecondsAfterFinished": 0, "template": template},
    });
    insist(|| {
        api.post(&path, &job).or_else(|error| {
            let (path, found) = (format!("{path}/{name}"), api.get(&format!("{path}/{name}"))?);
            if found["metadata"]["labels"]["attempt"] == job["metadata"]["labels"]["attempt"] {
                return Ok(found);
            }
            // After an outage the real controllers take long to remove the last one.
            api.merge_patch(&path, &json!({"metadata": {"finalizers": null}}))?;
            api.delete(&format!("{path}?propagationPolicy=Background"))?;
            Err(error)
        })
    });
}

/// Gives a resource version at which it had ended.
fn end_job(ns: &Namespace, name: &str, succeeds: bool) -> u64 {
    let (api, path) = (ns.cluster.api(), format!("/apis/batch/v1/namespaces/{}/jobs/{name}", ns.name));
    let kinds = if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
    let ended = insist(|| {
        let job = match api.get(&path) {
            // An answer was lost, and the TTL has removed it since.
            Err(ApiError { code: 404, .. }) => return api.get(&format!("/api/v1/namespaces/{}/pods?limit=1", ns.name)),
            job => job?,
        };
        if job["status"]["conditions"].is_array() {
            return Ok(job);
        }
        let now = json!(format!("{:.0}", Timestamp::now()));
        let status = json!({
            "startTime": job["status"].get("startTime").unwrap_or(&now),
            "completionTime": succeeds.then_some(&now),
            "conditions": kinds.map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now})),
        });
        let metadata = json!({"resourceVersion": job["metadata"]["resourceVersion"]});
        api.merge_patch(&format!("{path}/status"), &json!({"metadata": metadata, "status": status}))
    });
    text(&ended["metadata"]["resourceVersion"]).parse().unwrap()
}

pub fn insist(call: impl Fn() -> Result<Value, ApiError>) -> Value {
    // On a crowded machine the API server takes minutes to start again.
    wait_within(PATIENCE * 5, "the API server to take a change", || match call() {
        Err(error) if matches!(error.code, 400 | 422) => panic!("{error:?}"),
        outcome => outcome.ok(),
    })
}

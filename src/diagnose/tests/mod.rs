//! Runs the walk and the report over objects in memory, at a fixed time.

mod circles;
mod containers;
mod deletions;
mod edges;
mod grades;
mod jobs;
mod logs;
mod operators;
mod recorded;
mod reports;
mod syncs;
mod walks;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    Evidence, EvidenceError, LogTail, ObjectQuery, ReadResult, Report, Sample, Selection, StuckLink, Subset,
    UnmetTarget,
};
use crate::{
    evaluate::UnreadyObject,
    health::{Fields, Why, group_kind},
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn ago(seconds: i64) -> String {
    (NOW - SignedDuration::from_secs(seconds)).to_string()
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// In the namespace `web`, with its name as its UID.
fn object(api_version: &str, kind: &str, name: &str, fields: &str) -> Value {
    let mut object = yaml(&format!("{{{fields}}}"));
    (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
    for (field, value) in [("name", name), ("uid", name), ("namespace", "web")] {
        object["metadata"][field] = value.into();
    }
    object
}

/// A pod on a node, with one container called `main`.
fn pod(name: &str, container: &str, status: &str) -> Value {
    let spec = format!("spec: {{nodeName: node, containers: [{{name: main, image: app, {container}}}]}}");
    object(
        "v1",
        "Pod",
        name,
        &format!("{spec}, status: {{phase: Running, containerStatuses: [{{name: main, {status}}}]}}"),
    )
}

fn crashing(name: &str) -> Value {
    pod(
        name,
        "",
        "restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}",
    )
}

fn event(about: &Value, reason: &str, message: &str, age: i64) -> Value {
    let mut event = object("v1", "Event", &format!("{reason}-{age}"), "");
    event["involvedObject"] =
        json!({"kind": about["kind"], "name": about.at("metadata.name"), "uid": about.at("metadata.uid")});
    (event["reason"], event["message"], event["lastTimestamp"]) = (reason.into(), message.into(), ago(age).into());
    event
}

#[derive(Default)]
struct World {
    /// The first is the target.
    objects: Vec<Value>,
    failing_kind: Option<(&'static str, EvidenceError)>,
    log: Vec<u8>,
}

impl World {
    fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }

    fn failing(self, kind: &'static str, failure: EvidenceError) -> Self {
        Self { failing_kind: Some((kind, failure)), ..self }
    }

    /// A link that waits for the first `targets` objects.
    fn link(&self, targets: usize) -> StuckLink {
        let target = |object: &Value| {
            let (kind, message) =
                ((object.text("apiVersion"), object.text("kind")), crate::health::standard(object, NOW).message);
            UnmetTarget::of_object(&UnreadyObject::named(
                kind,
                Some("web"),
                object.text("metadata.name"),
                Why::Unhealthy,
                &message,
            ))
        };
        let unmet = self.objects.iter().take(targets).map(target).collect();
        let (gate_namespace, gate_name, link) = ("web".into(), "gate".into(), "link".into());
        StuckLink { gate_namespace, gate_name, link, unmet, namespaces: vec!["web".into()], ..StuckLink::default() }
    }

    fn answer(&self, query: &ObjectQuery) -> ReadResult<Sample> {
        if let Some((_, failure)) = self.failing_kind.as_ref().filter(|(kind, _)| *kind == query.kind) {
            return Err(failure.clone());
        }
        if let Subset::KindsIn(domain) = &query.subset {
            let kinds = self.objects.iter().filter(|object| group_kind(object).0.ends_with(domain));
            let kept = kinds.map(|it| json!({"apiVersion": it["apiVersion"], "kind": it["kind"]}).to_string().into());
            return Ok(Sample { kept: kept.collect(), whole: true, ..Sample::default() });
        }
        let mut selection = Selection::new(query.subset.clone(), query.subset.size_limit());
        for object in self.objects.iter().filter(|object| group_kind(object).1 == query.kind) {
            match query.kind.as_str() {
                "Event" => selection.offer_event(&serde_json::from_value(object.clone()).unwrap()),
                _ => selection.offer(object, NOW),
            }
        }
        Ok(selection.sample(true, true))
    }

    fn gather(&self, link: &StuckLink) -> Evidence {
        let mut evidence = Evidence::default();
        loop {
            let report = Report::new(link, &evidence, NOW);
            let lists = report.lists().filter(|query| !evidence.lists.contains_key(query));
            let lists: Vec<_> = lists.map(|query| (query.clone(), self.answer(query))).collect();
            let logs: Vec<_> = report
                .logs()
                .map(|query| (query.clone(), Ok(LogTail::new(&self.log, link.settings.log_lines()))))
                .collect();
            evidence.logs.extend(logs);
            if lists.is_empty() {
                return evidence;
            }
            evidence.lists.extend(lists);
        }
    }

    /// `Reason message`, or nothing.
    fn cause_of(&self, link: &StuckLink) -> String {
        let found = super::find_cause(link, &self.gather(link), NOW).explanation.cause;
        found.map(|it| format!("{} {}", it.reason, it.message)).unwrap_or_default()
    }

    fn cause_at_failure(&self) -> String {
        self.cause_of(&StuckLink { has_failed: true, ..self.link(1) })
    }

    fn walk(&self) -> super::WalkResult {
        super::find_cause(&self.link(1), &self.gather(&self.link(1)), NOW)
    }

    /// The cause, or else `Waiting message`.
    fn answer_in_words(&self) -> String {
        self.walk().explanation.waiting_on.map_or_else(|| self.cause(), |it| format!("Waiting {}", it.message))
    }

    fn cause(&self) -> String {
        self.cause_of(&self.link(1))
    }
}

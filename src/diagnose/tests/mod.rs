//! Runs the walk and the report over objects in memory, at a fixed time.

mod containers;
mod reports;
mod walks;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Answer, Case, Dossier, Evidence, Failure, Sample, Selection, Suspect, Tail, Trouble, Want, lead::label};
use crate::health::{Fields, group_kind};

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
    failing_kind: Option<(&'static str, Failure)>,
    log: Vec<u8>,
}

impl World {
    fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }

    fn failing(self, kind: &'static str, failure: Failure) -> Self {
        Self { failing_kind: Some((kind, failure)), ..self }
    }

    /// A link that waits for the first `targets` objects.
    fn case(&self, targets: usize) -> Case {
        let suspect = |object: &Value| Suspect {
            api_version: object.text("apiVersion").into(),
            kind: object.text("kind").into(),
            namespace: Some("web".into()),
            name: Some(object.text("metadata.name").into()),
            label: label(object),
            trouble: Trouble::NotReady,
            message: crate::health::standard(object, NOW).message,
        };
        let suspects = self.objects.iter().take(targets).map(suspect).collect();
        let (gate_namespace, gate_name, link) = ("web".into(), "gate".into(), "link".into());
        Case { gate_namespace, gate_name, link, suspects, namespaces: vec!["web".into()], ..Case::default() }
    }

    fn answer(&self, want: &Want) -> Answer<Sample> {
        if let Some((_, failure)) = self.failing_kind.as_ref().filter(|(kind, _)| *kind == want.kind) {
            return Err(failure.clone());
        }
        let mut selection = Selection::new(want.which.clone());
        for object in self.objects.iter().filter(|object| group_kind(object).1 == want.kind) {
            match want.kind.as_str() {
                "Event" => selection.offer_event(&serde_json::from_value(object.clone()).unwrap()),
                _ => selection.offer(object, NOW),
            }
        }
        Ok(selection.sample(true, true))
    }

    fn gather(&self, case: &Case) -> Evidence {
        let mut evidence = Evidence::default();
        loop {
            let dossier = Dossier::new(case, &evidence, NOW);
            let lists = dossier.lists().filter(|want| !evidence.lists.contains_key(want));
            let lists: Vec<_> = lists.map(|want| (want.clone(), self.answer(want))).collect();
            let logs: Vec<_> =
                dossier.logs().iter().map(|want| (want.clone(), Ok(Tail::new(&self.log, false)))).collect();
            evidence.logs.extend(logs);
            if lists.is_empty() {
                return evidence;
            }
            evidence.lists.extend(lists);
        }
    }

    /// `Reason message`, or nothing.
    fn cause_of(&self, case: &Case) -> String {
        let found = super::inquire(case, &self.gather(case), NOW).cause;
        found.map(|it| format!("{} {}", it.reason, it.message)).unwrap_or_default()
    }

    fn cause(&self) -> String {
        self.cause_of(&self.case(1))
    }
}

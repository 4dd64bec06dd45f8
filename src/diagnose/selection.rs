//! Keeps the most telling few of a list of any length, as it streams by.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{Event, Sample, Subset};
use crate::{
    health::{self, Fields, Verdict},
    projects::order::Order,
    readiness::label_or_annotation,
};

/// The least comes first. It does not change while a fault stays the same.
type Rank = (i64, i64, String);

pub struct Selection {
    subset: Subset,
    size_limit: usize,
    kept: BTreeMap<Rank, Arc<str>>,
    matched: usize,
    /// Of the names that are asked for, those that have not come by.
    missing: BTreeSet<String>,
}

impl Selection {
    pub fn new(subset: Subset, size_limit: usize) -> Self {
        let missing = subset.names().map(Arc::unwrap_or_clone).unwrap_or_default();
        Self { subset, size_limit, kept: BTreeMap::new(), matched: 0, missing }
    }

    pub fn subset(&self) -> &Subset {
        &self.subset
    }

    pub fn offer(&mut self, object: &Value, now: Timestamp) {
        if !self.subset.matches(object) {
            return;
        }
        let (name, urgency) = (object.text("metadata.name"), urgency(object, now));
        let created = object.time("metadata.creationTimestamp").map_or(0, Timestamp::as_second);
        // Of pods that have failed, the latest says most.
        let age = if object.text("status.phase") == "Failed" && !object.text("status.reason").is_empty() {
            -created
        } else {
            created
        };
        self.missing.remove(name);
        if self.subset != Subset::Troubled || urgency == 0 {
            self.keep((urgency, age, name.into()), || object.to_string());
        }
    }

    pub fn offer_event(&mut self, event: &Event) {
        let subject = &event.involved_object;
        let wanted = match &self.subset {
            Subset::About { kind, name } => subject.kind == *kind && subject.name == *name,
            _ => !event.is_about_a_gate(),
        };
        if wanted {
            let seen = event.last_seen().map_or(0, Timestamp::as_microsecond);
            self.keep((-seen, 0, event.metadata.name.clone()), || {
                serde_json::to_string(&event.as_evidence()).unwrap_or_default()
            });
        }
    }

    pub fn sample(&self, whole: bool, kind_has_status: bool) -> Sample {
        let missing = self.missing.first().filter(|_| whole).cloned();
        let kept = self.kept.values().cloned().collect();
        Sample { kept, judgements: Vec::new(), matched: self.matched, missing, whole, kind_has_status }
    }

    fn keep(&mut self, rank: Rank, json: impl FnOnce() -> String) {
        self.matched += 1;
        if self.kept.len() < self.size_limit || self.kept.last_key_value().is_some_and(|(last, _)| rank < *last) {
            self.kept.insert(rank, json().into());
        }
        if self.kept.len() > self.size_limit {
            self.kept.pop_last();
        }
    }
}

/// Lower for an object that is more likely to explain something.
pub(super) fn urgency(object: &Value, now: Timestamp) -> i64 {
    match object.text("kind") {
        "ReplicaSet" => {
            let keys = ["deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"];
            keys.iter()
                .find_map(|key| label_or_annotation(object, key)?.parse::<u32>().ok())
                .map_or(0, |it| -i64::from(it))
        }
        "Pod" => pod_urgency(object, health::standard(object, now).verdict),
        _ => match health::standard(object, now).verdict {
            Verdict::Ready => 3,
            _ if Order::of(object).is_blocked => 2,
            Verdict::Failed | Verdict::Degraded => 0,
            Verdict::Progressing => 1,
        },
    }
}

fn pod_urgency(pod: &Value, verdict: Verdict) -> i64 {
    let statuses = ["status.initContainerStatuses", "status.containerStatuses"].map(|field| pod.items(field));
    // A crash loop passes through Running, where only its restarts show it.
    let has_restarted = statuses.iter().copied().flatten().any(|status| status.count("restartCount") > 0);
    match verdict {
        Verdict::Degraded => 0,
        Verdict::Progressing if has_restarted => 0,
        Verdict::Progressing => 1,
        Verdict::Failed => 2,
        Verdict::Ready if has_restarted => 3,
        Verdict::Ready => 4,
    }
}

/// Drops the fields that can be large and that explain nothing.
pub fn slim(mut object: Value) -> Value {
    // Of a definition's schema, the names of its spec's fields tell which release of a controller it came with.
    let schema = object.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties");
    if let Some(fields) = schema.and_then(Value::as_object).map(|fields| fields.keys().cloned().collect::<Value>()) {
        object["specFields"] = fields;
    }
    let bulky = [
        "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
        "/spec/values",
        "/spec/versions",
        "/status/images",
    ];
    for path in bulky {
        object.pointer_mut(path).map(Value::take);
    }
    for path in ["/data", "/binaryData"] {
        let entries = object.pointer_mut(path).and_then(Value::as_object_mut);
        entries.into_iter().flatten().for_each(|(_, value)| *value = "".into());
    }
    object
}

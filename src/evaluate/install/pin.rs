//! Whether an object is still what `run --manifests` was told had been applied.
//!
//! Autoscalers, injectors and the object's own controller write to it too. So a later version counts as long as every
//! field that was applied keeps its value.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::jobs::sighting;
use crate::{
    api::{Pin, parse_duration},
    health::{self, Fields, JobInstance, Judgement, Warning, WarningKind, Why, group_kind, offer_except},
    object::RawObject,
    readiness::Finding,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Fields of a spec that autoscalers and queues set.
const SCALING_FIELDS: [&str; 3] = ["replicas", "suspend", "paused"];
/// Keys that controllers set at any depth: a CA that is injected, and the revision that an Argo Rollout selects.
const INJECTED: [&str; 2] = ["caBundle", "rollouts-pod-template-hash"];
/// Parts of the annotations with which kubectl and controllers restart a workload's pods.
const RESTART_MARKS: [&str; 5] =
    ["restartedAt", "reloader.stakater.com/", "wave.pusher.com/", "cattle.io/timestamp", "keel.sh/update-time"];

/// What an object asks for.
#[derive(Default, Serialize, Deserialize)]
struct DesiredState {
    /// All that is outside `metadata` and `status`, less what others are expected to set.
    fields: Value,
    /// The manifest outside `metadata` and `status`, if `kubectl apply` has kept it in an annotation.
    manifest: Value,
    replicas: Option<i64>,
}

impl DesiredState {
    fn of(object: &Value) -> Self {
        if !is_comparable(object) {
            return Self::default();
        }
        let content = |whole: &Value| -> Value {
            let fields = whole.as_object().into_iter().flatten();
            let fields =
                fields.filter(|(name, _)| !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
            fields.map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        let mut fields = content(object);
        if let Some(spec) = fields.get_mut("spec").and_then(Value::as_object_mut) {
            spec.retain(|name, _| !SCALING_FIELDS.contains(&name.as_str()));
        }
        if let Some(marks) = fields.pointer_mut("/spec/template/metadata/annotations").and_then(Value::as_object_mut) {
            marks.retain(|name, _| !RESTART_MARKS.iter().any(|mark| name.contains(mark)));
        }
        let manifest = object.at("metadata.annotations")[LAST_APPLIED].as_str();
        let manifest = manifest.and_then(|json| serde_json::from_str::<Value>(json).ok());
        Self {
            fields,
            manifest: manifest.as_ref().map(content).unwrap_or_default(),
            replicas: object.number("spec.replicas"),
        }
    }
}

/// False for the kinds that controllers rewrite in any healthy install, as a queue does a Job's pod template. A
/// Secret's values are never read.
fn is_comparable(object: &Value) -> bool {
    match group_kind(object) {
        ("", "Secret" | "ServiceAccount" | "Pod" | "Node" | "Endpoints" | "PersistentVolume")
        | ("batch", "Job")
        | ("discovery.k8s.io" | "coordination.k8s.io", _) => false,
        ("admissionregistration.k8s.io", kind) => !kind.ends_with("WebhookConfiguration"),
        ("rbac.authorization.k8s.io", _) => object["aggregationRule"].is_null(),
        _ => true,
    }
}

/// `None` for a manifest that the API server has not returned.
pub fn pin_of(object: &Value) -> Option<Pin> {
    let uid = Some(object.text("metadata.uid")).filter(|uid| !uid.is_empty()).map(str::to_owned);
    let generation = object.number("metadata.generation");
    let job = JobInstance::of(object).filter(|_| uid.is_some()).map(|instance| {
        let Judgement { verdict, message, .. } = health::standard(object, Timestamp::UNIX_EPOCH);
        sighting("", object.text("metadata.name"), Some(&instance), verdict, &message)
    });
    uid.is_some().then(|| {
        let desired_state = serde_json::to_string(&DesiredState::of(object)).unwrap_or_default().into();
        Pin { uid, generation, desired_state, job }
    })
}

/// The error is the verdict on an object that is not the one that was applied.
pub fn check(pin: &Pin, raw: &RawObject) -> Result<Option<Warning>, Finding> {
    if pin.uid.as_deref().is_some_and(|uid| uid != &*raw.uid) {
        return Err(Finding::failed("has another UID than the object that was applied, so that one was deleted"));
    }
    // One that does not decode is not ready anyway.
    let Ok(object) = raw.decode::<Value>() else { return Ok(None) };
    let writer = match pin.generation.zip(object.number("metadata.generation")) {
        Some((applied, found)) if found < applied => {
            let message = format!("is at generation {found}, and {applied} was applied");
            return Err(Finding::progressing(message).with_why(Why::RequireUnmet));
        }
        Some((applied, found)) if found == applied => return Ok(None),
        Some((applied, found)) => format!("generation {applied} was applied, and generation {found}"),
        None => "it was applied, and a later write".to_owned(),
    };
    let (applied, found) = (serde_json::from_str(&pin.desired_state).unwrap_or_default(), DesiredState::of(&object));
    if let Some(change) = undoing_change(&applied, &found, health::is_built_in(group_kind(&object))) {
        let message = offer_except(&format!("{writer} has {change}"), object.text("kind"), raw.key.name());
        return Err(Finding::failed(message));
    }
    // An added field only warns: a controller may have set it, or someone may have restored one that the apply dropped.
    // Objects with no generation gain fields routinely (a PVC its volume, a ConfigMap its CA), so they do not warn.
    let addition = difference(&found.fields, &applied.fields).filter(|_| pin.generation.is_some());
    Ok(addition.map(|path| Warning::new(WarningKind::OtherVersion, format!("{writer} has set {path}"))))
}

/// What has undone a part of the apply, in words.
fn undoing_change(applied: &DesiredState, found: &DesiredState, is_built_in: bool) -> Option<String> {
    let either_way = |a: &Value, b: &Value| difference(a, b).or_else(|| difference(b, a));
    let [old_pods, new_pods] = [applied, found].map(|it| it.fields.at("spec.template.spec"));
    if applied.replicas > Some(0) && found.replicas == Some(0) {
        return Some("scaled it to zero".into());
    }
    let has_other_pods = if is_built_in { old_pods != new_pods } else { either_way(old_pods, new_pods).is_some() };
    if old_pods["containers"].is_array() && has_other_pods {
        return Some("replaced its pods".into());
    }
    // A rollback also restores the labels and annotations that the apply had dropped from the pod template.
    let [old_marks, new_marks] =
        [applied, found].map(|it| json!({"spec": {"template": {"metadata": it.fields.at("spec.template.metadata")}}}));
    let restored = difference(&new_marks, &old_marks).filter(|_| old_pods["containers"].is_array());
    let path = match (&applied.manifest, &found.manifest) {
        (Value::Null, _) => difference(&applied.fields, &found.fields),
        (manifest, later) => difference(&only(&applied.fields, manifest), &found.fields)
            .or_else(|| either_way(manifest, later).filter(|_| !later.is_null())),
    };
    path.or(restored).map(|path| format!("changed {path}"))
}

/// The fields of `value` that `manifest` has too. The others are their controllers' to change.
fn only(value: &Value, manifest: &Value) -> Value {
    match manifest {
        Value::Object(fields) => fields.iter().map(|(name, inner)| (name.clone(), only(&value[name], inner))).collect(),
        Value::Null => Value::Null,
        _ => value.clone(),
    }
}

/// The path of the first field that `wanted` sets, and `found` does not have or has otherwise.
fn difference(wanted: &Value, found: &Value) -> Option<String> {
    path_of_difference(wanted, found).map(|path| path.trim_start_matches('.').to_owned())
}

fn path_of_difference(wanted: &Value, found: &Value) -> Option<String> {
    match wanted {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !INJECTED.contains(&name.as_str()))
            .find_map(|(name, inner)| Some(format!(".{name}{}", path_of_difference(inner, &found[name])?))),
        Value::Array(items) if !items.is_empty() && found.as_array().map(Vec::len) != Some(items.len()) => {
            Some(String::new())
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("[{index}]{}", path_of_difference(item, &found[index])?))),
        _ => (!is_same_value(wanted, found)).then(String::new),
    }
}

/// A controller that writes its resource back adds and drops empty fields, and respells quantities and durations.
fn is_same_value(wanted: &Value, found: &Value) -> bool {
    let duration = |value: &Value| parse_duration(value.as_str()?);
    // `1.1` and `1.10` may be versions.
    let are_plain_text = [wanted, found].iter().all(|it| it.as_str().is_some_and(|text| text.parse::<f64>().is_ok()));
    wanted == found
        || wanted.is_null()
        || *wanted == ""
        || (found.is_null() && (*wanted == false || *wanted == 0))
        || duration(wanted).is_some_and(|wanted| Some(wanted) == duration(found))
        || (!are_plain_text
            && quantity(wanted).zip(quantity(found)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12))
}

/// The value of a number, or of a quantity such as `500m` or `1Gi`.
fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, it)| **it == suffix).map(|(power, _)| power);
    let decimal = power(&["m", "", "k", "M", "G", "T", "P"]).map(|power: i32| 1000_f64.powi(power - 1));
    let binary = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi"]).map(|power| 1024_f64.powi(power));
    Some(number.parse::<f64>().ok()? * decimal.or(binary)?)
}

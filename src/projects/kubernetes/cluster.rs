//! Kubernetes' kinds that run no pods.

use serde_json::Value;

use super::{populated::lacks_ca_bundle, workloads::unobserved};
use crate::readiness::{Conditions, Fields, Finding, Object, Verdict, words};

/// How the keys end of the taints that keep pods off a node until a controller or an agent has set it up.
const STARTUP_TAINTS: [&str; 5] = ["not-ready", "unreachable", "network-unavailable", "uninitialized", "unregistered"];

pub fn service(object: Object<'_>) -> Finding {
    if object.text("spec.type") != "LoadBalancer" {
        return Finding::ready("exists");
    }
    match (address(object), object.items("spec.externalIPs").iter().find_map(Value::as_str)) {
        (unassigned, Some(external)) if !unassigned.is_ready() => {
            Finding::ready(format!("has the external IP {external}"))
        }
        (finding, _) => finding,
    }
}

pub fn address(object: Object<'_>) -> Finding {
    let entries = object.items("status.loadBalancer.ingress").iter();
    match entries.flat_map(|entry| [entry.text("ip"), entry.text("hostname")]).find(|address| !address.is_empty()) {
        Some(address) => Finding::ready(format!("has the address {address}")),
        None => Finding::progressing("no load balancer address yet"),
    }
}

pub fn pvc(object: Object<'_>) -> Finding {
    let bound = by_phase(object, &["Bound"]);
    if !bound.is_ready() {
        return bound;
    }
    volume_change(object.conditions()).unwrap_or(bound)
}

/// A PVC stays Bound while its volume is expanded or modified, and when that fails.
fn volume_change(conditions: Conditions<'_>) -> Option<Finding> {
    let gives = |kind, verdict| conditions.with(kind, "True").map(|condition| condition.gives(verdict));
    let expansion = match conditions.with("FileSystemResizePending", "True") {
        // The rest needs a pod, which may start only after this link. The resizer's conditions are then stale.
        Some(_) => None,
        None => gives("ControllerResizeError", Verdict::Degraded).or_else(|| gives("Resizing", Verdict::Progressing)),
    };
    // The error condition stays after the change is reverted, so it counts only while one is under way.
    let modification = gives("ModifyingVolume", Verdict::Progressing)
        .map(|under_way| gives("ModifyVolumeError", Verdict::Degraded).unwrap_or(under_way));
    gives("NodeResizeError", Verdict::Degraded).or(expansion).or(modification)
}

pub fn volume(object: Object<'_>) -> Finding {
    by_phase(object, &["Available", "Bound"])
}

/// Until its controller has counted what is used, a quota refuses everything that it covers.
pub fn quota(object: Object<'_>) -> Finding {
    let mut limited = object.at("spec.hard").as_object().into_iter().flatten();
    // A custom kind is counted only once the controller has discovered it. Other names are counted at once or, like
    // `limits.nvidia.com/gpu`, never, and then they refuse nothing.
    let is_uncounted = |name: &str| name.starts_with("count/") && object.at("status.used")[name].is_null();
    match limited.find(|(name, limit)| object.at("status.hard")[name] != **limit || is_uncounted(name)) {
        Some((name, _)) => Finding::progressing(format!("the use of {name} has not been counted yet")),
        None => Finding::ready("in force"),
    }
}

pub fn namespace(object: Object<'_>) -> Finding {
    by_phase(object, &["Active"])
}

pub fn node(object: Object<'_>) -> Finding {
    let conditions = object.conditions();
    let ready = conditions.decide_by("Ready");
    if !ready.is_ready() {
        return ready;
    }
    if let Some(no_network) = conditions.with("NetworkUnavailable", "True") {
        return no_network.gives(Verdict::Progressing);
    }
    let taints = object.items("spec.taints").iter().filter(|taint| taint.text("effect") != "PreferNoSchedule");
    match taints.map(|taint| taint.text("key")).find(|key| STARTUP_TAINTS.iter().any(|end| key.ends_with(end))) {
        Some(key) => Finding::progressing(format!("still has the taint {key}")),
        None => ready,
    }
}

pub fn api_service(object: Object<'_>) -> Finding {
    object.conditions().decide_by("Available")
}

/// Each device names the conditions that must be True before a pod can use it, and those that say that it never can.
pub fn resource_claim(object: Object<'_>) -> Finding {
    if object.at("status.allocation").is_null() {
        return Finding::progressing("is not allocated yet");
    }
    let devices = object.items("status.allocation.devices.results").iter().flat_map(|device| {
        let is_same = |it: &&Value| ["driver", "pool", "device"].iter().all(|field| it[field] == device[field]);
        let conditions =
            Conditions::of(object.items("status.devices").iter().find(is_same).unwrap_or(&Value::Null), None);
        let listed = |field| device.items(field).iter().filter_map(Value::as_str);
        let failures = listed("bindingFailureConditions").filter_map(move |kind| conditions.with(kind, "True"));
        let awaited = listed("bindingConditions").chain(conditions.get("Ready").map(|ready| ready.kind));
        let unmet = awaited.filter(move |kind| conditions.with(kind, "True").is_none());
        let findings = failures.map(|failure| failure.gives(Verdict::Degraded));
        let findings = findings.chain(unmet.map(move |kind| Finding::progressing(conditions.describe(kind))));
        findings.map(|finding| finding.prefixed(&format!("device {}", device.text("device"))))
    });
    Finding::worst(devices).unwrap_or_else(|| Finding::ready("is allocated"))
}

pub fn definition(object: Object<'_>) -> Finding {
    let conditions = object.conditions();
    if let Some(flaw) = conditions.with("NamesAccepted", "False").or(conditions.with("NonStructuralSchema", "True")) {
        return flaw.gives(Verdict::Degraded);
    }
    let established = conditions.with("Established", "True").is_some();
    if established && lacks_ca_bundle(object.json, object.at("spec.conversion.webhook.clientConfig")) {
        return Finding::progressing("its conversion webhook has no caBundle yet");
    }
    Finding::ready_if(established, conditions.describe("Established"))
}

pub fn autoscaler(object: Object<'_>) -> Finding {
    // autoscaling/v1 has no field for conditions, and serves them in an annotation.
    let annotation = object.at("metadata.annotations")["autoscaling.alpha.kubernetes.io/conditions"].as_str();
    let annotated = annotation.and_then(|json| serde_json::from_str::<Value>(json).ok());
    let annotated = annotated.map(|conditions| serde_json::json!({"conditions": conditions}));
    let conditions = annotated.as_ref().map_or(object.conditions(), |status| Conditions::of(status, object.generation));
    let able = conditions.decide_by("AbleToScale");
    // A target that was scaled to zero switches its autoscaler off, which is not a fault.
    match conditions.with("ScalingActive", "False").filter(|inactive| inactive.reason() != "ScalingDisabled") {
        Some(inactive) if able.is_ready() => inactive.gives(Verdict::Degraded),
        None if able.is_ready() => out_of_bounds(object).unwrap_or(able),
        _ => able,
    }
}

/// An autoscaler has no `observedGeneration`, so only its count shows that new bounds have yet to take effect.
fn out_of_bounds(autoscaler: Object<'_>) -> Option<Finding> {
    let current = autoscaler.number("status.currentReplicas").filter(|current| *current > 0)?;
    let (side, bound) = match (autoscaler.number("spec.minReplicas"), autoscaler.number("spec.maxReplicas")) {
        (Some(minimum), _) if current < minimum => ("below the minimum", minimum),
        (_, Some(maximum)) if current > maximum => ("above the maximum", maximum),
        _ => return None,
    };
    Some(Finding::progressing(format!("status.currentReplicas is {current}, {side} of {bound}")))
}

pub fn disruption_budget(object: Object<'_>) -> Finding {
    if let Some(unobserved) = unobserved(object) {
        return Finding::progressing(unobserved);
    }
    let refused = object.conditions().with("DisruptionAllowed", "False");
    if let Some(broken) = refused.filter(|condition| condition.reason() == "SyncFailed") {
        return broken.gives(Verdict::Degraded);
    }
    let (healthy, wanted) = (object.count("status.currentHealthy"), object.count("status.desiredHealthy"));
    Finding::ready_if(healthy >= wanted, format!("{healthy} of {wanted} required pods healthy"))
}

fn by_phase(object: Object<'_>, ready: &[&str]) -> Finding {
    match object.text("status.phase") {
        "" => Finding::progressing("no phase yet"),
        phase if ready.contains(&phase) => Finding::ready(format!("phase is {phase}")),
        phase => Finding::new(
            words::classify(phase).verdict_when_unready(),
            format!("phase is {phase}, not {}", ready.join(" or ")),
        ),
    }
}

//! What a healthy install may never get: an address, or the CA of a webhook that another release serves.

use jiff::SignedDuration;
use serde_json::Value;

use super::{INGRESS_CLASS, SERVICE, populated::webhooks_without_ca};
use crate::{
    graph::{Lack, ObjectQuery, Subset},
    projects::Unprovided,
    readiness::{Fields, group_kind, label_or_annotation},
};

/// For a controller to add its finalizer, a condition or an Event.
const TO_BE_CLAIMED: SignedDuration = SignedDuration::from_secs(15);
/// How the names begin of those that report on a Service or an Ingress, and give none an address.
const BYSTANDERS: [&str; 5] = ["endpoint", "ipallocator", "portallocator", "cert-manager", "kyverno"];

pub fn unprovided(member: &Value) -> Option<Unprovided> {
    match group_kind(member) {
        ("", "Service") => address(member, None),
        ("networking.k8s.io", "Ingress") => {
            let class = ingress_class(member).map_or(Subset::DefaultClass, |name| Subset::Named(name.into()));
            address(member, Some(ObjectQuery::new(INGRESS_CLASS.0, INGRESS_CLASS.1, "", class)))
        }
        ("admissionregistration.k8s.io", _) => ignored_webhooks(member),
        _ => None,
    }
}

pub fn ingress_class(ingress: &Value) -> Option<&str> {
    ingress["spec"]["ingressClassName"].as_str().or(label_or_annotation(ingress, "kubernetes.io/ingress.class"))
}

pub fn could_provide(lack: &Lack, provider: &Value) -> bool {
    match provider.text("kind") {
        "Event" => {
            let reporters = ["source.component", "reportingComponent"].map(|field| provider.text(field));
            let is_bystander = reporters.iter().any(|name| BYSTANDERS.iter().any(|start| name.starts_with(start)));
            let subject = ["kind", "name", "uid"].map(|field| provider["involvedObject"].text(field));
            subject[..2] == [&lack.kind, &lack.name] && ["", &lack.uid].contains(&subject[2]) && !is_bystander
        }
        _ => true,
    }
}

fn address(member: &Value, class: Option<ObjectQuery>) -> Option<Unprovided> {
    if !member.items("metadata.finalizers").is_empty() || !member.items("status.conditions").is_empty() {
        return None;
    }
    let about = Subset::About { kind: member.text("kind").into(), name: member.text("metadata.name").into() };
    let events = ObjectQuery::new("v1", "Event", member.text("metadata.namespace"), about);
    // An upgrade may have made a LoadBalancer of an old Service.
    let writes = member.items("metadata.managedFields").iter().filter_map(|entry| entry.time("time"));
    let written = writes.chain(member.time("metadata.creationTimestamp")).max()?;
    Some(Unprovided {
        providers: [events].into_iter().chain(class).collect(),
        not_before: Some(written.checked_add(TO_BE_CLAIMED).ok()?),
        warning: "has no address, and nothing in the cluster has offered one".into(),
    })
}

/// A Service that is a member keeps the install waiting until it exists, and then counts here.
fn ignored_webhooks(configuration: &Value) -> Option<Unprovided> {
    let service = |webhook: &Value| {
        let service = webhook.at("clientConfig.service");
        let name = service["name"].as_str().filter(|_| webhook.text("failurePolicy") == "Ignore")?;
        Some(ObjectQuery::new(SERVICE.0, SERVICE.1, service.text("namespace"), Subset::Named(name.into())))
    };
    let providers: Vec<_> = webhooks_without_ca(configuration).map(service).collect::<Option<_>>()?;
    let warning = format!("has no caBundle and is ignored, as {} does not exist", providers.first()?);
    Some(Unprovided { providers, not_before: None, warning })
}

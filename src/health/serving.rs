//! `state: Serving`: from a Service to its ready endpoints.

use serde_json::Value;

use super::{
    Details, Judgement, Membership, Warning, WarningKind, Why,
    finding::Finding,
    object::{Fields, group_kind},
    relation::{self, Relation, Relative, ServicePort},
};

/// What must have a ready endpoint, or lead to one.
pub fn details(object: &Value) -> Details {
    if group_kind(object) == ("", "Service") {
        of_service(object, &ports(object).collect::<Vec<_>>())
    } else {
        Details { relations: relation::backends(object), ..Details::default() }
    }
}

pub fn selects_pods(service: &Value) -> bool {
    relation::pod_selector(service).is_some() && !is_external(service)
}

/// A Service that something routes to. It needs no address of its own for that.
pub fn backend(service: &Value, wanted: Option<&str>) -> Judgement {
    let is_wanted = |port: &ServicePort| wanted.is_none_or(|it| it == port.name || it == port.number.to_string());
    let ports: Vec<_> = ports(service).filter(is_wanted).collect();
    match wanted {
        Some(wanted) if ports.is_empty() && !is_external(service) => {
            Finding::degraded(format!("has no port {wanted}")).with_why(Why::NoEndpoint).into()
        }
        _ => Judgement::from(Finding::ready("exists")).with_details(of_service(service, &ports)),
    }
}

/// An EndpointSlice is a member if it has a ready endpoint for the port.
pub fn endpoint_slice(slice: &Value, port: Option<&ServicePort>) -> Membership {
    let has_port = port.is_none_or(|port| slice.items("ports").iter().any(|it| it.text("name") == port.name));
    // A condition that is not set counts as met. Under publishNotReadyAddresses only `serving` tells.
    let is_ready = |endpoint: &Value| {
        ["conditions.ready", "conditions.serving"].iter().all(|condition| endpoint.at(condition) != false)
            && !endpoint.flag("conditions.terminating")
    };
    if has_port && slice.items("endpoints").iter().any(is_ready) {
        Membership::Member(Finding::ready("has a ready endpoint").into())
    } else {
        Membership::Excluded
    }
}

fn of_service(service: &Value, ports: &[ServicePort]) -> Details {
    let name = service.text("metadata.name");
    if is_external(service) {
        let warning =
            Warning::new(WarningKind::NothingToWaitFor, "is an ExternalName, so it has no endpoints to check");
        return Details { warning: Some(warning), ..Details::default() };
    }
    let endpoints = |port| Relation {
        namespace: service.text("metadata.namespace").into(),
        to: Relative::Endpoints { service: name.into(), port },
    };
    let relations =
        if ports.is_empty() { vec![endpoints(None)] } else { ports.iter().cloned().map(Some).map(endpoints).collect() };
    Details { relations, ..Details::default() }
}

fn ports(service: &Value) -> impl Iterator<Item = ServicePort> {
    let ports = service.items("spec.ports").iter();
    ports.map(|port| ServicePort { name: port.text("name").into(), number: port.count("port") })
}

fn is_external(service: &Value) -> bool {
    service.text("spec.type") == "ExternalName"
}

//! `state: Serving`: from a Service to its ready endpoints.

use serde_json::Value;

use super::{Details, Judgement, Membership};
use crate::{
    graph::ServicePort,
    projects::kubernetes::{self, is_ready_endpoint},
    readiness::{Fields, Finding, Warning, WarningKind, Why, group_kind},
};

/// What must have a ready endpoint, or lead to one.
pub fn details(object: &Value) -> Details {
    if group_kind(object) == ("", "Service") {
        of_service(object, &ports(object).collect::<Vec<_>>())
    } else {
        Details::with_edges(kubernetes::backends(object))
    }
}

pub fn selects_pods(service: &Value) -> bool {
    kubernetes::pod_selector(service).is_some() && !is_external(service)
}

/// A Service that something routes to. It needs no address of its own for that.
pub fn backend(service: &Value, wanted: Option<&str>) -> Judgement {
    let is_wanted = |port: &ServicePort| wanted.is_none_or(|it| it == port.name || it == port.number.to_string());
    let ports: Vec<_> = ports(service).filter(is_wanted).collect();
    match wanted {
        Some(wanted) if ports.is_empty() && !is_external(service) => {
            Finding::degraded(format!("has no port {wanted}")).with_why(Why::NoEndpoint).into()
        }
        _ => Judgement::exists(of_service(service, &ports)),
    }
}

/// An EndpointSlice is a member if it has a ready endpoint for the port.
pub fn endpoint_slice(slice: &Value, port: Option<&ServicePort>) -> Membership {
    let has_port = port.is_none_or(|port| slice.items("ports").iter().any(|it| it.text("name") == port.name));
    if has_port && slice.items("endpoints").iter().any(is_ready_endpoint) {
        Finding::ready("has a ready endpoint").into()
    } else {
        Membership::Excluded
    }
}

fn of_service(service: &Value, ports: &[ServicePort]) -> Details {
    if is_external(service) {
        let warning =
            Warning::new(WarningKind::NothingToWaitFor, "is an ExternalName, so it has no endpoints to check");
        return Details::with_warning(warning);
    }
    let ports: Vec<_> = if ports.is_empty() { vec![None] } else { ports.iter().cloned().map(Some).collect() };
    Details::with_edges(ports.into_iter().map(|port| kubernetes::endpoints(service, port)))
}

fn ports(service: &Value) -> impl Iterator<Item = ServicePort> {
    let ports = service.items("spec.ports").iter();
    ports.map(|port| ServicePort { name: port.text("name").into(), number: port.count("port") })
}

fn is_external(service: &Value) -> bool {
    service.text("spec.type") == "ExternalName"
}

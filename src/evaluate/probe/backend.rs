//! From a Service to the pods that a probe may ask. It goes by the selector, since anyone who may write Endpoints
//! could point those anywhere.

use core::net::IpAddr;

use serde_json::Value;

use super::Outcome;
use crate::{
    api::{Selector, ServicePort},
    health::{Conditions, Fields, Why},
    projects::kubernetes::pod_selector,
};

/// Where one port of a Service leads.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub selector: Selector,
    /// A number, or the name of a container's port.
    target_port: Value,
}

/// A port of a ready pod.
#[derive(Clone, Debug, PartialEq)]
pub struct PodPort {
    pub pod: String,
    pub address: IpAddr,
    pub port: u16,
    /// A container lists the port.
    pub is_declared: bool,
    pub is_on_host_network: bool,
}

impl Route {
    pub fn of(service: &Value, wanted: Option<&ServicePort>) -> Result<Self, Outcome> {
        let unusable = |message: String| Outcome::untried(Why::Unhealthy, message);
        let no_pods =
            |what| unusable(format!("the Service {what}, so it has no pods to ask: write a url or an address"));
        if service.text("spec.type") == "ExternalName" {
            return Err(no_pods("is an ExternalName"));
        }
        let selector = pod_selector(service).ok_or_else(|| no_pods("has no selector"))?;
        let ports: Vec<_> = service.items("spec.ports").iter().filter(|port| is_tcp(port)).collect();
        let declared = match (wanted, &ports[..]) {
            (Some(wanted), _) => ports.iter().find(|port| wanted.matches(port)),
            (None, [only]) => Some(only),
            (None, _) => None,
        };
        let Some(declared) = declared else {
            let numbers = ports.iter().map(|port| port["port"].to_string()).collect::<Vec<_>>().join(", ");
            return Err(unusable(if numbers.is_empty() {
                "the Service has no TCP port".into()
            } else {
                format!("write one of the Service's TCP ports as port: {numbers}")
            }));
        };
        Ok(Self { selector, target_port: declared.get("targetPort").unwrap_or(&declared["port"]).clone() })
    }

    /// `None` unless the Service would send requests to this pod, which its selector matches.
    pub fn backend(&self, pod: &Value) -> Option<PodPort> {
        let is_serving = pod.text("status.phase") == "Running"
            && Conditions::of(pod.at("status"), None).with("Ready", "True").is_some()
            && pod.at("metadata.deletionTimestamp").is_null();
        let sidecars = pod.items("spec.initContainers").iter().filter(|it| it.text("restartPolicy") == "Always");
        let containers = pod.items("spec.containers").iter().chain(sidecars);
        let mut ports = containers.flat_map(|container| container.items("ports")).filter(|port| is_tcp(port));
        let declared = ports.find(|port| port["name"] == self.target_port || port["containerPort"] == self.target_port);
        let port = declared.map_or(&self.target_port, |port| &port["containerPort"]).as_u64()?;
        let backend = PodPort {
            pod: pod.text("metadata.name").into(),
            address: pod.text("status.podIP").parse().ok()?,
            port: port.try_into().ok()?,
            is_declared: declared.is_some(),
            is_on_host_network: pod.flag("spec.hostNetwork"),
        };
        is_serving.then_some(backend)
    }
}

fn is_tcp(port: &Value) -> bool {
    matches!(port.text("protocol"), "" | "TCP")
}

//! What the operator's probes may connect to. A gate's author must not reach through them what they cannot reach alone.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::PodPort;
use crate::api::{Destination, Target};

/// Each error says what would allow the probe, if anything would.
#[derive(Clone, Debug, Default)]
pub struct ProbePolicy {
    pub namespaces: Vec<String>,
    pub networks: Vec<IpNet>,
}

impl ProbePolicy {
    /// All that can be told from the spec, before any name is resolved.
    pub fn permits_target(&self, target: &Target, gate_namespace: &str) -> Result<(), String> {
        let Some(probe) = target.probe() else { return Ok(()) };
        let Some(destination) = probe.destination() else {
            return Err(probe.only_for_run().unwrap_or("it has no destination").into());
        };
        if !self.namespaces.iter().any(|allowed| allowed == gate_namespace) {
            let and_network = if probe.has_service() { "" } else { ", and the address to --probe-networks" };
            return Err(format!(
                "not tried: add {gate_namespace} to the operator's --probe-namespaces{and_network}, \
                 or use `installgate run` in a Job"
            ));
        }
        match destination {
            Destination::Service { .. } if target.namespace_or(gate_namespace) == Some(gate_namespace) => Ok(()),
            Destination::Service { .. } => Err(
                "not tried: the operator probes only Services in the gate's own namespace: put a gate there and wait \
                 for that, or write a url or an address within --probe-networks"
                    .into(),
            ),
            Destination::Host { name, .. } if let Ok(address) = name.parse() => self.permits_address(address),
            Destination::Host { .. } if self.networks.is_empty() => {
                Err("not tried: add its network to the operator's --probe-networks, which is empty".into())
            }
            Destination::Host { .. } => Ok(()),
        }
    }

    /// For the address that is about to be dialled.
    pub fn permits_address(&self, address: IpAddr) -> Result<(), String> {
        is_remote(address)?;
        let address = address.to_canonical();
        if self.networks.iter().any(|network| network.contains(&address)) {
            Ok(())
        } else {
            Err(format!("not tried: {address} is not within the operator's --probe-networks"))
        }
    }
}

/// For a pod that a Service in the gate's own namespace selects.
pub fn permits_pod(backend: &PodPort) -> Result<(), String> {
    let PodPort { address, port, .. } = backend;
    if backend.is_on_host_network {
        return Err("not tried: its pods are on the host's network, which the operator reaches only by a url or an \
                    address within --probe-networks"
            .into());
    }
    if !backend.is_declared {
        return Err(format!(
            "not tried: the operator probes only declared ports, so add containerPort: {port} to its pods, or correct \
             the Service's targetPort"
        ));
    }
    is_remote(*address)
}

/// Refuses what leads to the operator's own pod or node, such as a cloud's metadata service.
fn is_remote(address: IpAddr) -> Result<(), String> {
    let of_v4 = |address: Ipv4Addr| match address.octets() {
        [127, ..] => Some("a loopback"),
        [169, 254, ..] => Some("a link-local"),
        [0, ..] => Some("an unspecified"),
        _ => (address.is_multicast() || address.is_broadcast()).then_some("a multicast"),
    };
    let class = match address {
        IpAddr::V4(address) => of_v4(address),
        IpAddr::V6(address) if address.is_loopback() => Some("a loopback"),
        IpAddr::V6(address) if address.is_unicast_link_local() => Some("a link-local"),
        IpAddr::V6(address) if address.is_multicast() => Some("a multicast"),
        IpAddr::V6(address) => embedded(address).and_then(of_v4),
    };
    class.map_or(Ok(()), |class| {
        Err(format!(
            "not tried: {address} is {class} address, which the operator never probes, whatever --probe-networks says"
        ))
    })
}

/// The IPv4 address that a host or a gateway may take this for.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let joined = |high: u16, low: u16| Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Compatible, mapped, translated, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => joined(high, low),
        _ => None,
    }
}

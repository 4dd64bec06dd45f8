//! What the process's surroundings say about the cluster: variables, and a pod's own ServiceAccount.

use std::{collections::HashMap, path::Path};

use http::Uri;

use crate::cluster::transport::{host_of, port_of};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub struct Environment {
    pub variables: HashMap<String, String>,
    /// `None` outside a pod.
    pub pod: Option<InCluster>,
}

/// What a pod is given to reach its own cluster.
pub struct InCluster {
    pub server: String,
    pub namespace: Option<String>,
    pub token_file: String,
    pub certificate_authority: String,
}

impl InCluster {
    pub fn is_in_cluster_at(&self, server: &Uri) -> bool {
        let by_name = ["kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];
        by_name.contains(&host_of(server)) || self.server.parse().is_ok_and(|own| place_of(&own) == place_of(server))
    }
}

fn place_of(uri: &Uri) -> (&str, u16) {
    (host_of(uri), port_of(uri))
}

impl Environment {
    pub fn of_process() -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
        let environment = Self { variables, pod: None };
        Self { pod: environment.find_pod(), ..environment }
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn find_pod(&self) -> Option<InCluster> {
        let (host, port) = (self.get("KUBERNETES_SERVICE_HOST")?, self.get("KUBERNETES_SERVICE_PORT")?);
        let token_file = Some(format!("{SERVICE_ACCOUNT}/token")).filter(|path| Path::new(path).is_file())?;
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        let server = if is_bare_ipv6 { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let mounted = || Some(std::fs::read_to_string(format!("{SERVICE_ACCOUNT}/namespace")).ok()?.trim().to_owned());
        let namespace = self.get("POD_NAMESPACE").map(str::to_owned).or_else(mounted).filter(|name| !name.is_empty());
        Some(InCluster { server, namespace, token_file, certificate_authority: format!("{SERVICE_ACCOUNT}/ca.crt") })
    }
}

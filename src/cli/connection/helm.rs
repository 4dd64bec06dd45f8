//! The `HELM_*` variables that tell Helm which cluster to talk to, and as whom.

use kube::config::Cluster;

use super::{Connection, DefaultNamespace, Error, environment::Environment, namespace};

/// What only Helm's variables can set, since there is no flag for it.
#[derive(Clone, Default)]
pub struct HelmSettings {
    /// The variables that are set, for messages.
    pub variables: Vec<&'static str>,
    pub server: Option<String>,
    certificate_authority: Option<String>,
    insecure: bool,
    tls_server_name: Option<String>,
    /// The connection without the variables, if other targets must be found where it leads.
    kubectl: Option<Box<Connection>>,
}

impl HelmSettings {
    /// Overrides a kubeconfig's cluster as client-go does.
    pub fn apply(&self, mut cluster: Cluster) -> Cluster {
        if self.insecure || self.certificate_authority.is_some() {
            cluster.insecure_skip_tls_verify = Some(self.insecure);
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            cluster.certificate_authority_data = None;
        }
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        Cluster { server: self.server.clone().or(cluster.server), ..cluster }
    }
}

impl Connection {
    /// The connection that Helm would make with these flags, which win over its variables. The namespace is left to
    /// `helm_namespace`. With `has_other_targets` it must also lead where kubectl would go.
    pub fn like_helm(&self, has_other_targets: bool) -> Result<Self, Error> {
        let (environment, mut variables) = (Environment::of_process(), Vec::new());
        let mut get = |name| environment.get(name).inspect(|_| variables.push(name)).map(str::to_owned);
        let mut helm = self.clone();
        helm.context = helm.context.or_else(|| get("HELM_KUBECONTEXT"));
        helm.token = helm.token.or_else(|| get("HELM_KUBETOKEN"));
        helm.as_user = helm.as_user.or_else(|| get("HELM_KUBEASUSER"));
        if helm.as_groups.is_empty() {
            let list = get("HELM_KUBEASGROUPS").unwrap_or_default();
            let groups = list.trim_matches([',', ' ']).split(',').filter(|group| !group.is_empty());
            helm.as_groups = groups.map(str::to_owned).collect();
        }
        let is_true = |value: String| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str());
        helm.helm = HelmSettings {
            server: get("HELM_KUBEAPISERVER"),
            certificate_authority: get("HELM_KUBECAFILE"),
            insecure: get("HELM_KUBEINSECURE_SKIP_TLS_VERIFY").is_some_and(is_true),
            tls_server_name: get("HELM_KUBETLS_SERVER_NAME"),
            kubectl: (has_other_targets && !variables.is_empty()).then(|| Box::new(self.clone())),
            variables,
        };
        helm.check_one_place()?;
        Ok(helm)
    }

    /// `HELM_NAMESPACE`, unless `-n` is given.
    pub fn helm_namespace(&self) -> Result<Option<String>, Error> {
        let environment = Environment::of_process();
        let name = environment.get("HELM_NAMESPACE").filter(|_| self.namespace.is_none());
        name.map(namespace).transpose().map_err(|why| Error::BadInput(format!("HELM_NAMESPACE: {why}")))
    }

    /// The API server and the default namespace, if the kubeconfig names them yet.
    pub fn place(&self) -> Option<(http::Uri, String)> {
        let config = self.load(&Environment::of_process(), DefaultNamespace::OfPod, &mut |_| {}).ok()?;
        Some((config.server, config.namespace))
    }

    /// A run has one connection, so it cannot follow Helm to one place and kubectl to another.
    pub(super) fn check_one_place(&self) -> Result<(), Error> {
        let Some(kubectl) = self.helm.kubectl.as_ref().and_then(|kubectl| kubectl.place()) else { return Ok(()) };
        let Some(helm) = self.place().filter(|helm| *helm != kubectl) else { return Ok(()) };
        let [helm, kubectl] = [helm, kubectl].map(|(server, namespace)| format!("namespace {namespace} at {server}"));
        let advice = if self.helm.server.is_some() { "unset HELM_KUBEAPISERVER" } else { "choose one with --context" };
        Err(Error::BadInput(format!(
            "with {}, Helm uses {helm}, and kubectl uses {kubectl}: {advice}, or wait for the release and the other \
             targets in two commands",
            self.helm.variables.join(" and ")
        )))
    }
}

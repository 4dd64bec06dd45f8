//! The flags and `HELM_*` variables that tell Helm which cluster to talk to, and as whom.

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
    /// It is that of a Helm command, so the variables have had their say.
    is_of_command: bool,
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
        if self.helm.is_of_command {
            return Ok(self.clone());
        }
        let mut helm = self.with_helm_settings(&|_| None);
        helm.helm.kubectl = (has_other_targets && !helm.helm.variables.is_empty()).then(|| Box::new(self.clone()));
        helm.check_one_place()?;
        Ok(helm)
    }

    /// The connection of a Helm command, whose flags `flag` looks up. These flags may only agree with it, or say as
    /// whom to read.
    pub fn of_helm_command(&self, flag: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let kubeconfig = flag("kubeconfig").filter(|path| !path.is_empty()).map(Into::into);
        let mut helm = Self { kubeconfig, context: None, namespaces: Vec::new(), ..self.clone() };
        let named = match flag("namespace") {
            Some(name) if name.is_empty() => None,
            Some(name) => Some(namespace(&name).map_err(|why| Error::BadInput(format!("Helm's -n: {why}")))?),
            None => helm.helm_namespace()?,
        };
        helm.namespaces.extend(named);
        let mut helm = helm.with_helm_settings(flag);
        helm.helm.is_of_command = true;
        let config = helm.config(DefaultNamespace::OfPod)?;
        let names_cluster = self.kubeconfig.is_some() || self.context.is_some();
        if (names_cluster && self.place().is_none_or(|(server, _)| server != config.server))
            || self.namespace().is_some_and(|name| name != config.namespace)
        {
            return Err(Error::BadInput(format!(
                "Helm would use namespace {} at {}: write -n, --kube-context and --kubeconfig in Helm's command",
                config.namespace, config.server
            )));
        }
        Ok(helm)
    }

    fn with_helm_settings(&self, flag: &dyn Fn(&str) -> Option<String>) -> Self {
        let (environment, mut variables) = (Environment::of_process(), Vec::new());
        let mut get = |(name, variable)| {
            let of_variable = || environment.get(variable).inspect(|_| variables.push(variable)).map(str::to_owned);
            flag(name).or_else(of_variable).filter(|value| !value.is_empty())
        };
        let mut helm = self.clone();
        helm.context = helm.context.or_else(|| get(("kube-context", "HELM_KUBECONTEXT")));
        helm.token = helm.token.or_else(|| get(("kube-token", "HELM_KUBETOKEN")));
        helm.as_user = helm.as_user.or_else(|| get(("kube-as-user", "HELM_KUBEASUSER")));
        if helm.as_groups.is_empty() {
            let list = get(("kube-as-group", "HELM_KUBEASGROUPS")).unwrap_or_default();
            let groups = list.trim_matches([',', ' ']).split(',').filter(|group| !group.is_empty());
            helm.as_groups = groups.map(str::to_owned).collect();
        }
        let is_true = |value: String| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str());
        helm.helm = HelmSettings {
            server: get(("kube-apiserver", "HELM_KUBEAPISERVER")),
            certificate_authority: get(("kube-ca-file", "HELM_KUBECAFILE")),
            insecure: get(("kube-insecure-skip-tls-verify", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY")).is_some_and(is_true),
            tls_server_name: get(("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME")),
            variables,
            ..HelmSettings::default()
        };
        helm
    }

    /// `HELM_NAMESPACE`, unless `-n` is given.
    pub fn helm_namespace(&self) -> Result<Option<String>, Error> {
        let environment = Environment::of_process();
        let name = environment.get("HELM_NAMESPACE").filter(|_| self.namespace().is_none() && !self.helm.is_of_command);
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

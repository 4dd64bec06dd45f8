//! Which cluster to talk to, and as whom: kubectl's flags, kubeconfig files and environment.
//!
//! `kubeconfig` reads the files and `environment` the variables. `resolve` combines both with the flags into one
//! `ClientConfig`, asking `proxy` for the proxy and `helm` for what Helm's variables override. `kuberc` says
//! whether a credential plugin may run.

mod environment;
mod helm;
mod kubeconfig;
mod kuberc;
mod proxy;
mod resolve;
#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use resolve::DefaultNamespace;

use self::{environment::Environment, helm::HelmSettings};
use super::{Error, output};
use crate::{
    api::is_namespace,
    cluster::{
        Api,
        transport::{Authorization, ClientConfig, Proxy},
    },
    text,
};

/// How long to try a cluster that has never answered: its address is probably wrong.
pub const FIRST_CONTACT: Duration = Duration::from_secs(5);

// It may contain a token, so it is not `Debug`.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's own ServiceAccount]
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<std::ffi::OsString>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", global = true)]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long = "namespace", value_name = "NAME", global = true, value_parser = namespace)]
    pub namespaces: Vec<String>,
    /// A bearer token, in place of the kubeconfig's token or credential plugin
    #[arg(long, value_name = "TOKEN", global = true)]
    token: Option<String>,
    /// A user to impersonate, such as system:serviceaccount:shop:deployer
    #[arg(long = "as", value_name = "USER", global = true)]
    as_user: Option<String>,
    /// A group to impersonate, with --as. May be repeated
    #[arg(long = "as-group", value_name = "GROUP", global = true)]
    as_groups: Vec<String>,
    /// A UID to impersonate, with --as
    #[arg(long, value_name = "UID", global = true)]
    as_uid: Option<String>,
    /// The kuberc file, for its credentialPluginPolicy [default: $KUBERC, or ~/.kube/kuberc]
    #[arg(long, value_name = "FILE", global = true)]
    kuberc: Option<PathBuf>,
    #[arg(skip)]
    helm: HelmSettings,
}

impl Connection {
    /// Reads files only: it runs no plugin and makes no request.
    pub fn config(&self, default_namespace: DefaultNamespace) -> Result<ClientConfig, Error> {
        self.check_one_place()?;
        let mut warn = |warning: &str| output::eprint(&format!("warning: {}\n", text::line(warning, 4096)));
        let config = self.load(&Environment::of_process(), default_namespace, &mut warn);
        config.map_err(|why| self.config_error(format!("cannot load the kubeconfig: {why}")))
    }

    /// Obtains the credentials, and makes no request. `plugin_timeout` may shorten a credential plugin's own limit.
    pub async fn open(&self, config: ClientConfig, plugin_timeout: Option<Duration>) -> Result<Api, Error> {
        let Authorization::Exec(plugin) = config.user.authorization.clone() else {
            return Api::connect(config).await.map_err(|error| self.config_error(error.to_string()));
        };
        let limit = plugin_timeout.unwrap_or(Duration::MAX);
        let connected = tokio::time::timeout(limit, Api::connect(config)).await;
        connected
            .map_err(|_| plugin.timed_out(limit))
            .and_then(|api| api.map_err(|error| error.to_string()))
            .map_err(Error::Unreachable)
    }

    /// Where `-n` is given several times, each is for one link.
    pub fn namespace(&self) -> Option<&str> {
        if let [only] = &self.namespaces[..] { Some(only) } else { None }
    }

    /// Refuses a gate whose file puts it in another namespace than `-n` names.
    pub fn check_namespace(&self, of_gate: Option<&str>) -> Result<(), Error> {
        match of_gate.zip(self.namespace()).filter(|(own, given)| own != given) {
            Some((own, given)) => Err(Error::BadInput(format!("the gate is in namespace {own}, and -n says {given}"))),
            None => Ok(()),
        }
    }

    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespace().unwrap_or(default)
    }

    pub fn context_names(&self) -> Vec<String> {
        let kubeconfig = kubeconfig::load(&self.paths(&Environment::of_process())).ok().flatten().unwrap_or_default();
        kubeconfig.contexts.into_iter().map(|context| context.name).collect()
    }

    /// Whether no kubeconfig has been written yet. A pod or `HELM_KUBEAPISERVER` needs none, unless a file
    /// `is_expected` and named.
    pub fn lacks_kubeconfig(&self, is_expected: bool) -> bool {
        let environment = Environment::of_process();
        let is_named = self.named_kubeconfig().is_some() || (is_expected && environment.get("KUBECONFIG").is_some());
        let is_written = |path: &PathBuf| path.metadata().is_ok_and(|file| !file.is_file() || file.len() > 0);
        let is_needed = is_named || (environment.pod.is_none() && self.helm.server.is_none());
        is_needed && !self.paths(&environment).iter().any(is_written)
    }

    fn named_kubeconfig(&self) -> Option<&Path> {
        self.kubeconfig.as_deref().filter(|path| !path.is_empty()).map(Path::new)
    }

    fn paths(&self, environment: &Environment) -> Vec<PathBuf> {
        match (self.named_kubeconfig(), environment.get("KUBECONFIG")) {
            (Some(path), _) => vec![path.to_owned()],
            (None, Some(list)) => list.split(':').filter(|path| !path.is_empty()).map(PathBuf::from).collect(),
            (None, None) => vec![Path::new(environment.get("HOME").unwrap_or_default()).join(".kube/config")],
        }
    }

    /// What a flag named is bad input. A bad default counts as having no way to the cluster.
    fn config_error(&self, message: String) -> Error {
        let message = match &self.helm.variables[..] {
            [] => message,
            variables => format!("{message} (with {})", variables.join(" and ")),
        };
        let is_named =
            self.kubeconfig.is_some() || self.context.is_some() || !self.as_groups.is_empty() || self.as_uid.is_some();
        if is_named { Error::BadInput(message) } else { Error::Unreachable(message) }
    }

    fn load(
        &self,
        environment: &Environment,
        default_namespace: DefaultNamespace,
        warn: &mut impl FnMut(&str),
    ) -> Result<ClientConfig, String> {
        let (named, paths) = (self.named_kubeconfig(), self.paths(environment));
        let loaded = kubeconfig::load(&paths)?;
        let (has_file, kubeconfig) = (loaded.is_some(), loaded.unwrap_or_default());
        let files = paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(":");
        let no_cluster = if has_file {
            format!("{files} selects no cluster (give --context, or set current-context)")
        } else {
            format!("{files} does not exist")
        };
        if named.is_some() && !has_file {
            return Err(no_cluster);
        }

        let context = resolve::context(&kubeconfig, self)?;
        let config = resolve::client_config(&kubeconfig, &context, self, environment, default_namespace)?;
        let Some(mut config) = config else { return Err(no_cluster) };
        if let Authorization::Exec(plugin) = &mut config.user.authorization {
            match kuberc::permit(&plugin.command, self.kuberc.as_deref(), environment, warn) {
                Ok(program) => plugin.command = program,
                Err(why) => plugin.refusal = Some(why),
            }
        }
        if kubeconfig.clusters.iter().any(|it| it.name == context.cluster) || self.helm.server.is_some() {
            if let Some(user) = context.user.filter(|user| kubeconfig.auth_infos.iter().all(|it| it.name != *user)) {
                warn(&format!("the context names the user {user:?}, which is not in {files}"));
            }
        } else if has_file || environment.get("KUBECONFIG").is_some() {
            warn(&format!("{no_cluster}, so this pod's own ServiceAccount and cluster are used"));
        }
        Ok(config)
    }
}

/// The proxy that the environment names for a URL.
pub fn proxy_for(url: &http::Uri) -> Result<Option<Proxy>, String> {
    proxy::choose(url, "", &Environment::of_process())
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.to_owned()).ok_or("a namespace's name has lower-case letters, digits and '-'")
}

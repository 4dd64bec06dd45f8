//! The flags that say which cluster to talk to.

use std::{path::PathBuf, time::Duration};

use super::{Error, manifest::is_namespace};
use crate::cluster::Api;

/// How long to try a cluster that has never answered: its address is probably wrong.
pub const FIRST_CONTACT: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", global = true, value_parser = namespace)]
    pub namespace: Option<String>,
}

impl Connection {
    /// Makes no request. Having no configuration at all counts as having no way to the cluster.
    pub async fn open(&self) -> Result<Api, Error> {
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        let api = Api::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await;
        api.map_err(|error| if is_named { Error::BadInput } else { Error::Unreachable }(error.to_string()))
    }

    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(default)
    }
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.to_owned()).ok_or("a namespace's name has lower-case letters, digits and '-'")
}

//! `installgate operator`: the controller.

use std::{net::SocketAddr, path::PathBuf};

use super::{
    Connection, DefaultNamespace, Error, Exit, connection,
    exit::unless_stopped,
    flags,
    logging::{self, LogFormat},
};
use crate::{
    cluster::Tenancy,
    evaluate::probe::ProbePolicy,
    operator::{self, OperatorError, Settings},
    sandbox::Sandbox,
};

const EXAMPLES: &str = "\
Examples:
  installgate operator --leader-elect
  installgate operator --watch-label-selector shard=a --trusted-namespaces flux-system,argocd

It acts on the gates of every namespace. Its own namespace, which is trusted and holds its Lease, is the one that its \
client configuration names. RUST_LOG sets the log level.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to serve /metrics, /healthz and /readyz. A port alone means every address, IPv4 and IPv6
    #[arg(long, value_name = "ADDRESS", default_value = ":8080", value_parser = address)]
    listen: SocketAddr,
    /// Act only while holding a Lease, so that replicas can stand by
    #[arg(long)]
    leader_elect: bool,
    /// Act only on the gates with these labels: a shard, with a Lease of its own
    #[arg(long, value_name = "SELECTOR")]
    watch_label_selector: Option<String>,
    /// Namespaces whose gates may see everything without naming a ServiceAccount
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = listed_namespace)]
    trusted_namespaces: Vec<String>,
    /// Outside trusted namespaces, show nothing to a gate that names no ServiceAccount
    #[arg(long)]
    require_service_account: bool,
    /// Namespaces whose gates may use http and tcp probes, on their own Services
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = listed_namespace)]
    probe_namespaces: Vec<String>,
    /// Networks that those gates may also probe by url or address
    #[arg(long, value_name = "CIDR,...", value_parser = flags::networks)]
    probe_networks: Vec<flags::Networks>,
    /// A directory of Argo CD health scripts, laid out as GROUP/KIND/health.lua
    #[arg(long, value_name = "DIR")]
    health_dir: Option<PathBuf>,
    /// Give each gate that has not passed a series of its own, with its namespace, name, link and cause
    #[arg(long)]
    per_gate_metrics: bool,
    /// How to write logs, which go to standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    if connection.namespace().is_some() {
        return Err(Error::BadInput(
            "the operator acts on every namespace: remove --namespace, or use --watch-label-selector".into(),
        ));
    }
    logging::start(args.log_format);
    let sandbox = Sandbox::new(args.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
    let settings = Settings {
        listen: args.listen,
        leader_elect: args.leader_elect,
        per_gate_metrics: args.per_gate_metrics,
        shard: args.watch_label_selector.clone().filter(|selector| !selector.trim().is_empty()),
        tenancy: Tenancy {
            trusted_namespaces: args.trusted_namespaces.clone(),
            require_service_account: args.require_service_account,
        },
        probes: ProbePolicy { namespaces: args.probe_namespaces.clone(), networks: args.probe_networks.concat() },
    };
    super::block_on(async {
        let api = connection.open(connection.config(DefaultNamespace::OfCluster)?, None);
        match Box::pin(operator::run(unless_stopped(api).await?, sandbox, settings)).await {
            Ok(()) => Ok(Exit::Success),
            Err(error @ (OperatorError::Listen(..) | OperatorError::Selector(_))) => {
                Err(Error::BadInput(error.to_string()))
            }
            Err(error) => Err(Error::Failed(error.to_string())),
        }
    })
}

/// `:8080` means every address, as it does to Go programs.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let host = if text.starts_with(':') { "[::]" } else { "" };
    format!("{host}{text}")
        .parse()
        .map_err(|_| "write a port, with or without an IP address, such as :8080, 127.0.0.1:8080 or [::1]:8080")
}

/// An empty list, as a template may leave it, names nothing.
fn listed_namespace(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Ok(String::new()) } else { connection::namespace(text.trim()) }
}

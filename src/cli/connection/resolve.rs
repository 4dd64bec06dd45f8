//! Turns a kubeconfig, the flags and the environment into one client configuration, by kubectl's rules.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use serde_json::{Value, json};

use super::{
    Connection,
    environment::{Environment, PodAccount},
    kubeconfig::{ClusterEntry, ContextEntry, Exec, Kubeconfig, UserEntry},
    proxy,
};
use crate::{
    cli::manifest::is_namespace,
    cluster::transport::{Authorization, ClientConfig, ExecPlugin, Impersonation, Pem, User},
};

const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// What stands in for a context's missing namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultNamespace {
    /// In a pod, the pod's, as in kubectl.
    OfPod,
    /// `default`, since the pod's namespace may mean something else in the context's cluster.
    OfCluster,
}

/// The context that the flags or the kubeconfig select. It is empty if they select none.
pub fn context(kubeconfig: &Kubeconfig, flags: &Connection) -> Result<ContextEntry, String> {
    let name = flags.context.as_ref().filter(|name| !name.is_empty()).unwrap_or(&kubeconfig.current_context);
    match kubeconfig.contexts.get(name) {
        Some(context) => Ok(context.clone()),
        None if name.is_empty() => Ok(ContextEntry::default()),
        None => Err(format!("there is no context {name:?}: `kubectl config get-contexts` lists them")),
    }
}

/// `None` if the context names no cluster, and this is not a pod.
pub fn client_config(
    kubeconfig: &Kubeconfig,
    context: &ContextEntry,
    flags: &Connection,
    environment: &Environment,
    default_namespace: DefaultNamespace,
) -> Result<Option<ClientConfig>, String> {
    let (own_account, nobody) = (environment.pod.as_ref().map(own_account), UserEntry::default());
    let named_user = kubeconfig.users.get(&context.user).unwrap_or(&nobody);
    let (cluster, user) = match (kubeconfig.clusters.get(&context.cluster), &own_account) {
        (Some(cluster), _) => (cluster.clone(), named_user),
        (None, _) if flags.helm.server.is_some() => (ClusterEntry::default(), named_user),
        (None, _) if !context.cluster.is_empty() => {
            return Err(format!("the context names the cluster {:?}, which is not there", context.cluster));
        }
        (None, Some((cluster, user))) => (cluster.clone(), user),
        (None, None) => return Ok(None),
    };
    let cluster = &flags.helm.apply(cluster);

    let takes_pod_namespace = default_namespace == DefaultNamespace::OfPod || context.cluster.is_empty();
    let pod_namespace = environment.pod.as_ref().filter(|_| takes_pod_namespace).and_then(|pod| pod.namespace.clone());
    let namespace = flags.namespace.clone().or_else(|| set(&context.namespace)).or(pod_namespace);
    let namespace = namespace.unwrap_or_else(|| "default".into());
    if !is_namespace(&namespace) {
        return Err(format!("the namespace {namespace:?} is not a name of lower-case letters, digits and '-'"));
    }

    let server = server_url(&cluster.server)?;
    let mut config = ClientConfig {
        proxy: proxy::choose(&server, &cluster.proxy_url, environment)?,
        namespace,
        is_own_cluster: environment.pod.as_ref().is_some_and(|pod| pod.is_in_cluster_at(&server)),
        impersonation: impersonation(named_user, flags)?,
        server,
        ..ClientConfig::default()
    };
    // kubectl sends no credentials in the clear. A tunnel on this machine, named with its scheme, gets them here.
    if config.server.scheme_str() == Some("https")
        || (cluster.server.contains("://") && proxy::is_loopback(&config.server))
    {
        config.certificate_authority =
            pem(&cluster.certificate_authority_data, &cluster.certificate_authority, "certificate-authority")?;
        config.insecure = cluster.insecure_skip_tls_verify;
        config.tls_server_name = set(&cluster.tls_server_name);
        config.user = credentials(user, cluster, flags, &config)?;
    }
    Ok(Some(config))
}

fn own_account(pod: &PodAccount) -> (ClusterEntry, UserEntry) {
    let (server, certificate_authority) = (pod.server.clone(), pod.certificate_authority.clone());
    let user = UserEntry { token_file: pod.token_file.clone(), ..UserEntry::default() };
    (ClusterEntry { server, certificate_authority, ..ClusterEntry::default() }, user)
}

fn set(text: &str) -> Option<String> {
    Some(text.to_owned()).filter(|text| !text.is_empty())
}

/// With no scheme it is plain HTTP, as for kubectl.
fn server_url(server: &str) -> Result<Uri, String> {
    let (scheme, rest) = server.trim().split_once("://").unwrap_or(("http", server.trim()));
    let scheme = Some(scheme.to_lowercase()).filter(|scheme| scheme == "http" || scheme == "https");
    let url = scheme.and_then(|scheme| parse_url(&format!("{scheme}://{rest}")));
    url.ok_or_else(|| "the cluster's server is not a URL such as https://cluster.example.com:6443".into())
}

/// A URL with a host and, if it gives a port, a valid one.
pub fn parse_url(text: &str) -> Option<Uri> {
    let url: Uri = text.parse().ok()?;
    let host = url.host().filter(|host| !host.is_empty())?;
    (url.port().is_some() || url.authority()?.as_str().trim_end_matches(':').ends_with(host)).then_some(url)
}

fn pem(data: &str, path: &Path, field: &str) -> Result<Option<Pem>, String> {
    if data.is_empty() {
        return Ok((!path.as_os_str().is_empty()).then(|| Pem::File(path.to_owned())));
    }
    let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
    decoded.map(|data| Some(Pem::Data(data))).map_err(|_| format!("{field}-data is not base64"))
}

fn credentials(
    user: &UserEntry,
    cluster: &ClusterEntry,
    flags: &Connection,
    config: &ClientConfig,
) -> Result<User, String> {
    let client_certificate = match pem(&user.client_certificate_data, &user.client_certificate, "client-certificate")? {
        Some(certificate) => {
            let key = pem(&user.client_key_data, &user.client_key, "client-key")?;
            Some((certificate, key.ok_or("the user has a client certificate, and no client-key or client-key-data")?))
        }
        None => None,
    };
    let authorization = if let Some(token) = flags.token.as_deref().and_then(set) {
        Authorization::Token(token)
    } else if !user.token_file.as_os_str().is_empty() {
        Authorization::TokenFile(user.token_file.clone(), set(&user.token))
    } else if !user.token.is_empty() {
        Authorization::Token(user.token.clone())
    } else if !user.username.is_empty() {
        Authorization::Basic(user.username.clone(), user.password.clone())
    } else if let Some(provider) = &user.auth_provider {
        Authorization::Provider(provider.clone())
    } else if let Some(exec) = user.exec.as_ref().filter(|_| client_certificate.is_none()) {
        Authorization::Exec(plugin(exec, cluster, config)?)
    } else {
        Authorization::None
    };
    Ok(User { client_certificate, authorization })
}

fn plugin(exec: &Exec, cluster: &ClusterEntry, config: &ClientConfig) -> Result<ExecPlugin, String> {
    if exec.command.as_os_str().is_empty() {
        return Err("the user's exec has no command".into());
    }
    Ok(ExecPlugin {
        command: exec.command.clone(),
        args: exec.args.clone(),
        env: exec.env.iter().map(|variable| (variable.name.clone(), variable.value.clone())).collect(),
        api_version: exec.api_version.clone(),
        interactive_mode: exec.interactive_mode,
        install_hint: exec.install_hint.clone(),
        cluster: exec.provide_cluster_info.then(|| cluster_info(cluster, config)).transpose()?,
    })
}

/// `spec.cluster` of the ExecCredential that a plugin is given.
fn cluster_info(cluster: &ClusterEntry, config: &ClientConfig) -> Result<Value, String> {
    let authority = config.certificate_authority.as_ref().map(|pem| pem.read("certificate-authority")).transpose()?;
    let extension = cluster.extensions.iter().find(|extension| extension.name == EXEC_EXTENSION);
    let optional = [
        ("tls-server-name", json!(config.tls_server_name)),
        ("insecure-skip-tls-verify", json!(config.insecure.then_some(true))),
        ("certificate-authority-data", json!(authority.map(|pem| BASE64_STANDARD.encode(pem)))),
        ("proxy-url", json!(set(&cluster.proxy_url))),
        ("disable-compression", json!(cluster.disable_compression.then_some(true))),
    ];
    let always = [("server", json!(cluster.server)), ("config", json!(extension.map(|extension| &extension.value)))];
    Ok(optional.into_iter().filter(|(_, value)| !value.is_null()).chain(always).collect())
}

fn impersonation(user: &UserEntry, flags: &Connection) -> Result<Option<Impersonation>, String> {
    let name = flags.as_user.as_deref().and_then(set).or_else(|| set(&user.impersonate));
    let uid = flags.as_uid.as_deref().and_then(set).or_else(|| set(&user.as_uid));
    let groups = if flags.as_groups.is_empty() { user.as_groups.clone() } else { flags.as_groups.clone() };
    match name {
        Some(name) => Ok(Some(Impersonation { user: name, uid, groups, extra: user.as_user_extra.clone() })),
        None if uid.is_none() && groups.is_empty() && user.as_user_extra.is_empty() => Ok(None),
        None => Err("a group, a UID or extras can be impersonated only with a user: add --as".into()),
    }
}

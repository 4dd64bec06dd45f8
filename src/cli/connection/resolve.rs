//! Turns a kubeconfig, the flags and the environment into one client configuration, by kubectl's rules.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use kube::config::{AuthInfo, Cluster, Context, ExecConfig, ExecInteractiveMode, Kubeconfig};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{
    Connection,
    environment::{Environment, InCluster},
    proxy,
};
use crate::{
    api::is_namespace,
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
pub fn context(kubeconfig: &Kubeconfig, flags: &Connection) -> Result<Context, String> {
    let name = flags.context.as_deref().and_then(set).or_else(|| kubeconfig.current_context.clone());
    let Some(name) = name else { return Ok(Context::default()) };
    match kubeconfig.contexts.iter().find(|it| it.name == name) {
        Some(found) => Ok(found.context.clone().unwrap_or_default()),
        None => Err(format!("there is no context {name:?}: `kubectl config get-contexts` lists them")),
    }
}

/// `None` if the context names no cluster, and this is not a pod.
pub fn client_config(
    kubeconfig: &Kubeconfig,
    context: &Context,
    flags: &Connection,
    environment: &Environment,
    default_namespace: DefaultNamespace,
) -> Result<Option<ClientConfig>, String> {
    let (in_cluster, nobody) = (environment.pod.as_ref().map(in_cluster), AuthInfo::default());
    let named_user = kubeconfig.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    let named_user = named_user.and_then(|it| it.auth_info.as_ref()).unwrap_or(&nobody);
    let (cluster, user) = match (kubeconfig.clusters.iter().find(|it| it.name == context.cluster), &in_cluster) {
        (Some(named), _) => (named.cluster.clone().unwrap_or_default(), named_user),
        (None, _) if flags.helm.server.is_some() => (Cluster::default(), named_user),
        (None, _) if !context.cluster.is_empty() => {
            return Err(format!("the context names the cluster {:?}, which is not there", context.cluster));
        }
        (None, Some((cluster, user))) => (cluster.clone(), user),
        (None, None) => return Ok(None),
    };
    let cluster = &flags.helm.apply(cluster);

    let takes_pod_namespace = default_namespace == DefaultNamespace::OfPod || context.cluster.is_empty();
    let pod_namespace = environment.pod.as_ref().filter(|_| takes_pod_namespace).and_then(|pod| pod.namespace.clone());
    let namespace = flags.namespace().map(str::to_owned).or_else(|| context.namespace.clone()).or(pod_namespace);
    let namespace = namespace.unwrap_or_else(|| "default".into());
    if !is_namespace(&namespace) {
        return Err(format!("the namespace {namespace:?} is not a name of lower-case letters, digits and '-'"));
    }

    let written_server = cluster.server.as_deref().unwrap_or_default();
    let server = server_url(written_server)?;
    let mut config = ClientConfig {
        proxy: proxy::choose(&server, cluster.proxy_url.as_deref().unwrap_or_default(), environment)?,
        namespace,
        is_own_cluster: environment.pod.as_ref().is_some_and(|pod| pod.is_in_cluster_at(&server)),
        impersonation: impersonation(named_user, flags)?,
        server,
        ..ClientConfig::default()
    };
    // kubectl sends no credentials in the clear. A tunnel on this machine, named with its scheme, gets them here.
    if config.server.scheme_str() == Some("https")
        || (written_server.contains("://") && proxy::is_loopback(&config.server))
    {
        config.certificate_authority = pem(
            cluster.certificate_authority_data.as_deref(),
            cluster.certificate_authority.as_deref(),
            "certificate-authority",
        )?;
        config.insecure = cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.user = credentials(user, cluster, flags, &config)?;
    }
    Ok(Some(config))
}

fn in_cluster(pod: &InCluster) -> (Cluster, AuthInfo) {
    let (server, certificate_authority) = (Some(pod.server.clone()), Some(pod.certificate_authority.clone()));
    let user = AuthInfo { token_file: Some(pod.token_file.clone()), ..AuthInfo::default() };
    (Cluster { server, certificate_authority, ..Cluster::default() }, user)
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

fn pem(data: Option<&str>, path: Option<&str>, field: &str) -> Result<Option<Pem>, String> {
    let Some(data) = data else { return Ok(path.map(|path| Pem::File(path.into()))) };
    let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
    decoded.map(|data| Some(Pem::Data(data))).map_err(|_| format!("{field}-data is not base64"))
}

fn credentials(user: &AuthInfo, cluster: &Cluster, flags: &Connection, config: &ClientConfig) -> Result<User, String> {
    let [key_data, token, password] =
        [&user.client_key_data, &user.token, &user.password].map(|it| it.as_ref().map(ExposeSecret::expose_secret));
    let certificate =
        pem(user.client_certificate_data.as_deref(), user.client_certificate.as_deref(), "client-certificate")?;
    let client_certificate = match certificate {
        Some(certificate) => {
            let key = pem(key_data, user.client_key.as_deref(), "client-key")?;
            Some((certificate, key.ok_or("the user has a client certificate, and no client-key or client-key-data")?))
        }
        None => None,
    };
    let authorization = if let Some(token) = flags.token.as_deref().and_then(set) {
        Authorization::Token(token)
    } else if let Some(path) = &user.token_file {
        Authorization::TokenFile(path.into(), token.map(str::to_owned))
    } else if let Some(token) = token {
        Authorization::Token(token.into())
    } else if let Some(username) = &user.username {
        Authorization::Basic(username.clone(), password.unwrap_or_default().into())
    } else if let Some(provider) = &user.auth_provider {
        Authorization::Provider(provider.clone())
    } else if let Some(exec) = user.exec.as_ref().filter(|_| client_certificate.is_none()) {
        Authorization::Exec(plugin(exec, cluster, config)?)
    } else {
        Authorization::None
    };
    Ok(User { client_certificate, authorization })
}

fn plugin(exec: &ExecConfig, cluster: &Cluster, config: &ClientConfig) -> Result<ExecPlugin, String> {
    let variables = exec.env.iter().flatten().filter_map(|variable| {
        Some((variable.get("name")?.clone(), variable.get("value").cloned().unwrap_or_default()))
    });
    Ok(ExecPlugin {
        command: exec.command.as_ref().ok_or("the user's exec has no command")?.into(),
        refusal: None,
        args: exec.args.clone().unwrap_or_default(),
        env: variables.collect(),
        api_version: exec.api_version.clone().unwrap_or_default(),
        interactive_mode: exec.interactive_mode.clone().unwrap_or(ExecInteractiveMode::IfAvailable),
        install_hint: exec.install_hint.clone().unwrap_or_default(),
        cluster: exec.provide_cluster_info.then(|| cluster_info(cluster, config)).transpose()?,
    })
}

/// `spec.cluster` of the ExecCredential that a plugin is given.
fn cluster_info(cluster: &Cluster, config: &ClientConfig) -> Result<Value, String> {
    let authority = config.certificate_authority.as_ref().map(|pem| pem.read("certificate-authority")).transpose()?;
    let extension = cluster.extensions.iter().flatten().find(|extension| extension.name == EXEC_EXTENSION);
    let optional = [
        ("tls-server-name", json!(config.tls_server_name)),
        ("insecure-skip-tls-verify", json!(config.insecure.then_some(true))),
        ("certificate-authority-data", json!(authority.map(|pem| BASE64_STANDARD.encode(pem)))),
        ("proxy-url", json!(cluster.proxy_url)),
        ("disable-compression", json!(cluster.disable_compression.filter(|is_disabled| *is_disabled))),
    ];
    let always = [("server", json!(cluster.server)), ("config", json!(extension.map(|it| &it.extension)))];
    Ok(optional.into_iter().filter(|(_, value)| !value.is_null()).chain(always).collect())
}

fn impersonation(user: &AuthInfo, flags: &Connection) -> Result<Option<Impersonation>, String> {
    let name = flags.as_user.as_deref().and_then(set).or_else(|| user.impersonate.clone());
    let uid = flags.as_uid.as_deref().and_then(set).or_else(|| user.impersonate_uid.clone());
    let groups = if flags.as_groups.is_empty() {
        user.impersonate_groups.clone().unwrap_or_default()
    } else {
        flags.as_groups.clone()
    };
    let extra = user.impersonate_user_extra.clone().unwrap_or_default();
    match name {
        Some(name) => Ok(Some(Impersonation { user: name, uid, groups, extra })),
        None if uid.is_none() && groups.is_empty() && extra.is_empty() => Ok(None),
        None => Err("a group, a UID or extras can be impersonated only with a user: add --as".into()),
    }
}

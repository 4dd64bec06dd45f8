//! Where the API server is, and how to identify to it: a kubeconfig's context with the flags applied.

use std::{collections::HashMap, fmt, path::PathBuf};

use http::Uri;
use kube::config::AuthProviderConfig;

use super::ExecPlugin;

// It holds secrets, so it is not `Debug`.
#[derive(Clone, Default)]
pub struct ClientConfig {
    /// With the scheme `http` or `https`.
    pub server: Uri,
    pub proxy: Option<Proxy>,
    pub namespace: String,
    /// This process runs in a pod of that cluster.
    pub is_own_cluster: bool,
    /// `None` means the system's roots.
    pub certificate_authority: Option<Pem>,
    pub insecure: bool,
    pub tls_server_name: Option<String>,
    pub user: User,
    pub impersonation: Option<Impersonation>,
}

#[derive(Clone, Default)]
pub struct User {
    pub client_certificate: Option<(Pem, Pem)>,
    pub authorization: Authorization,
}

/// Where the `Authorization` header comes from.
#[derive(Clone, Default)]
pub enum Authorization {
    #[default]
    None,
    Token(String),
    /// A file that may be rewritten, and the token to use if it cannot be read.
    TokenFile(PathBuf, Option<String>),
    Basic(String, String),
    /// May give a client certificate too.
    Exec(ExecPlugin),
    /// The kubeconfig's `auth-provider`, which kube implements.
    Provider(AuthProviderConfig),
}

#[derive(Clone)]
pub enum Pem {
    Data(Vec<u8>),
    File(PathBuf),
}

#[derive(Clone, Default)]
pub struct Impersonation {
    pub user: String,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: HashMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    /// Its scheme, host and port. The scheme is `http`, `https` or `socks5`.
    pub address: Uri,
    /// A user name and a password.
    pub login: Option<(String, String)>,
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.address.to_string().trim_end_matches('/'))
    }
}

impl Pem {
    /// `field` names it in an error.
    pub fn read(&self, field: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::Data(data) => Ok(data.clone()),
            Self::File(path) => {
                std::fs::read(path).map_err(|error| format!("cannot read {field} {}: {error}", path.display()))
            }
        }
    }
}

/// The host without the brackets of an IPv6 address.
pub fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(match uri.scheme_str() {
        Some("https") => 443,
        Some("socks5") => 1080,
        _ => 80,
    })
}

//! Obtains credentials once for all requests, and renews them when they expire or are refused.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{Authorization, ClientConfig, tls::TlsFiles};
use crate::cluster::ApiError;

/// The kubelet rewrites a pod's token and CA, and agents rewrite certificates.
const REREAD_FILES_AFTER: SignedDuration = SignedDuration::from_mins(1);
/// The least time between two renewals that do not help.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    /// `None` if neither the server nor a proxy speaks TLS. It is the same `Arc` for as long as `tls_files` is equal.
    pub tls: Option<Arc<rustls::ClientConfig>>,
    tls_files: TlsFiles,
    expires: Option<Timestamp>,
}

/// One attempt to obtain credentials.
#[derive(Clone)]
struct Renewal {
    result: Result<Arc<Credentials>, String>,
    ended: Instant,
    followed_refusal: bool,
}

pub struct Authenticator {
    config: Arc<ClientConfig>,
    /// The latest renewal, which may be under way. It outlives a request that gives up, so a plugin is not restarted.
    latest: Mutex<Shared<BoxFuture<'static, Renewal>>>,
}

impl Authenticator {
    pub fn new(config: Arc<ClientConfig>) -> Self {
        Self { latest: Mutex::new(renew(config.clone(), None, false).boxed().shared()), config }
    }

    /// The credentials to send. `refused` are those that the server has just answered with 401.
    pub async fn credentials(&self, refused: Option<&Arc<Credentials>>) -> Result<Arc<Credentials>, ApiError> {
        let renewal = {
            let mut latest = self.latest.lock();
            if let Some(stale) = latest.peek().filter(|renewal| renewal.is_stale(refused)) {
                *latest = renew(self.config.clone(), stale.result.clone().ok(), refused.is_some()).boxed().shared();
            }
            latest.clone()
        };
        renewal.await.result.map_err(ApiError::Credentials)
    }
}

impl Renewal {
    fn is_stale(&self, refused: Option<&Arc<Credentials>>) -> bool {
        let may_repeat = self.ended.elapsed() >= RENEWAL_INTERVAL;
        match &self.result {
            Ok(credentials) if refused.is_some_and(|refused| Arc::ptr_eq(refused, credentials)) => {
                may_repeat || !self.followed_refusal
            }
            Ok(credentials) => may_repeat && credentials.expires.is_some_and(|expires| expires <= Timestamp::now()),
            Err(_) => may_repeat,
        }
    }
}

async fn renew(config: Arc<ClientConfig>, previous: Option<Arc<Credentials>>, followed_refusal: bool) -> Renewal {
    let result = match (obtain(&config, previous.as_deref()).await, previous) {
        // A file may be half written, or removed on purpose once it has been read.
        (Err(_), Some(previous)) if !matches!(config.user.authorization, Authorization::Exec(_)) => Ok(Credentials {
            authorization: previous.authorization.clone(),
            tls: previous.tls.clone(),
            tls_files: previous.tls_files.clone(),
            expires: Some(Timestamp::now() + REREAD_FILES_AFTER),
        }),
        (result, _) => result,
    };
    Renewal { result: result.map(Arc::new), ended: Instant::now(), followed_refusal }
}

async fn obtain(config: &ClientConfig, previous: Option<&Credentials>) -> Result<Credentials, String> {
    let mut tls_files = TlsFiles::read(config)?;
    let mut expires = Some(Timestamp::now() + REREAD_FILES_AFTER);
    let authorization = match &config.user.authorization {
        Authorization::None | Authorization::Provider(_) => None,
        Authorization::Token(token) => Some(bearer(token)?),
        Authorization::TokenFile(path, fallback) => {
            let read = std::fs::read_to_string(path).map_err(|error| error.to_string());
            let read =
                read.and_then(|token| if token.trim().is_empty() { Err("it is empty".into()) } else { Ok(token) });
            // After the start, the token that was read last is a better fallback.
            let token = read.or_else(|why| fallback.clone().filter(|_| previous.is_none()).ok_or(why));
            Some(bearer(&token.map_err(|why| format!("cannot read tokenFile {}: {why}", path.display()))?)?)
        }
        Authorization::Basic(user, password) => Some(basic(user, password)?),
        Authorization::Exec(plugin) => {
            let printed = plugin.run().await?;
            let (certificate, key) = (printed.client_certificate_data, printed.client_key_data);
            tls_files.client_certificate = certificate.map(String::into_bytes).zip(key.map(String::into_bytes));
            expires = printed.expiration_timestamp;
            printed.token.as_deref().map(bearer).transpose()?
        }
    };
    let tls = match previous.filter(|previous| previous.tls_files == tls_files) {
        Some(previous) => previous.tls.clone(),
        None => tls_files.client_config(config)?.map(Arc::new),
    };
    Ok(Credentials { authorization, tls, tls_files, expires })
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    sensitive_header(format!("Bearer {}", token.trim_start_matches('\u{feff}').trim()))
}

pub fn basic(user: &str, password: &str) -> Result<HeaderValue, String> {
    sensitive_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn sensitive_header(text: String) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text).map_err(|_| "the token holds a line break or a control character")?;
    value.set_sensitive(true);
    Ok(value)
}

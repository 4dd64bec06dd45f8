//! TLS for the servers that probes ask.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use super::{
    Io,
    tls::{Verifier, is_ca_as_server, provider},
};
use crate::api::Trust;

/// Starts TLS. The certificate may be for any of `names`, of which the server is told the first.
pub async fn connect(io: Box<dyn Io>, trust: &Trust, names: &[String]) -> Result<Box<dyn Io>, String> {
    let names: Vec<_> = names.iter().filter_map(|name| ServerName::try_from(name.clone()).ok()).collect();
    let first = names.first().cloned().ok_or("the host is not a name for TLS")?;
    match tokio_rustls::TlsConnector::from(client_config(trust, names)?).connect(first, io).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(explain(&error)),
    }
}

pub(super) fn client_config(
    trust: &Trust,
    other_names: Vec<ServerName<'static>>,
) -> Result<Arc<rustls::ClientConfig>, String> {
    static SYSTEM: LazyLock<Option<Arc<rustls_platform_verifier::Verifier>>> =
        LazyLock::new(|| rustls_platform_verifier::Verifier::new(Arc::new(provider())).ok().map(Arc::new));
    let provider = Arc::new(provider());
    let verifier: Arc<dyn ServerCertVerifier> = match trust {
        Trust::Authorities(pem) => Arc::new(Verifier::trusting(pem.as_bytes(), "caBundle", &provider)?),
        Trust::Any => Arc::new(Verifier::Insecure),
        Trust::System => SYSTEM
            .clone()
            .ok_or("its certificate is not trusted, as there are no CA certificates here: put its CA in caBundle")?,
    };
    let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?.dangerous();
    let mut config =
        builder.with_custom_certificate_verifier(Arc::new(AnyName { verifier, other_names })).with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

/// The message has no times or addresses, so that a repeated failure causes no status write.
fn explain(error: &io::Error) -> String {
    use CertificateError::{BadSignature, ExpiredContext, NotValidYetContext, UnknownIssuer};
    let untrusted = "its certificate is not trusted";
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => {
            format!("{untrusted}, as an unknown authority signed it: put its CA in caBundle")
        }
        Some(error) if is_ca_as_server(error) => format!("{untrusted}, as it is a CA's own: put it in caBundle"),
        Some(rustls::Error::InvalidCertificate(ExpiredContext { .. })) => format!("{untrusted}, as it has expired"),
        Some(rustls::Error::InvalidCertificate(NotValidYetContext { .. })) => {
            format!("{untrusted}, as it is not valid yet")
        }
        Some(rustls::Error::InvalidCertificate(why)) => format!("{untrusted}: {why}"),
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS: check the port, or ask by http".into(),
        _ => format!("the TLS handshake failed: {error}"),
    }
}

#[derive(Debug)]
struct AnyName {
    verifier: Arc<dyn ServerCertVerifier>,
    other_names: Vec<ServerName<'static>>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verify = |name| self.verifier.verify_server_cert(certificate, intermediates, name, ocsp_response, now);
        verify(name).or_else(|error| self.other_names.iter().find_map(|other| verify(other).ok()).ok_or(error))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}

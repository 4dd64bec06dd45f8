//! TLS that accepts the certificates and keys that kubectl does, or says what to do about them.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::{ClientConfig, p521};

const SUPPORTED_KEYS: &str = "RSA of 2048 to 4096 bits, ECDSA on P-256, P-384 or P-521, or Ed25519";
const THROUGH_KUBECTL: &str = "or connect through `kubectl proxy`";

/// The PEM text that a TLS configuration is made from.
#[derive(Clone, PartialEq, Eq)]
pub struct TlsFiles {
    certificate_authority: Option<Vec<u8>>,
    /// A certificate chain and its key.
    pub client_certificate: Option<(Vec<u8>, Vec<u8>)>,
}

impl TlsFiles {
    pub fn read(config: &ClientConfig) -> Result<Self, String> {
        let authority = config.certificate_authority.as_ref().filter(|_| !config.insecure);
        let client_certificate = match &config.user.client_certificate {
            Some((certificate, key)) => Some((certificate.read("client-certificate")?, key.read("client-key")?)),
            None => None,
        };
        let certificate_authority = authority.map(|pem| pem.read("certificate-authority")).transpose()?;
        Ok(Self { certificate_authority, client_certificate })
    }

    /// `None` if nothing on the way to the server speaks TLS.
    pub fn client_config(&self, config: &ClientConfig) -> Result<Option<rustls::ClientConfig>, String> {
        let mut hops = config.proxy.iter().map(|proxy| &proxy.address).chain([&config.server]);
        if hops.all(|address| address.scheme_str() != Some("https")) {
            return Ok(None);
        }
        let provider = Arc::new(provider());
        let verifier: Arc<dyn ServerCertVerifier> = match &self.certificate_authority {
            Some(pem) => Arc::new(Verifier::trusting(pem, "certificate-authority", &provider)?),
            None if config.insecure => Arc::new(Verifier::Insecure),
            None => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|error| {
                format!("the cluster has no certificate-authority, and the system's cannot be used: {error}")
            })?),
        };
        let builder =
            rustls::ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(|error| error.to_string())?.dangerous().with_custom_certificate_verifier(verifier);
        Ok(Some(match &self.client_certificate {
            Some((chain, key)) => builder
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified_key(chain, key, &provider)?))),
            None => builder.with_no_client_auth(),
        }))
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, which no API server demands")]
pub fn ring() -> CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    // The first is the one that is offered. P-384, rustls's own first, costs each connection some 5 ms more.
    CryptoProvider { kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1], ..default_provider() }
}

pub fn provider() -> CryptoProvider {
    CryptoProvider { signature_verification_algorithms: p521::verification_algorithms(), ..ring() }
}

fn certificates(pem: &[u8], field: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).filter_map(Result::ok).collect();
    if found.is_empty() { Err(format!("{field} holds no PEM certificate")) } else { Ok(found) }
}

fn certified_key(chain: &[u8], key: &[u8], provider: &CryptoProvider) -> Result<CertifiedKey, String> {
    let chain = certificates(chain, "client-certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| "client-key holds no PEM private key: if it is encrypted, decrypt it with `openssl pkey`")?;
    let key = match p521::P521Key::from_der(&key) {
        Some(key) => Arc::new(key),
        None => provider.key_provider.load_private_key(key).map_err(|_| {
            format!("the TLS library cannot use client-key: get a certificate for {SUPPORTED_KEYS}, {THROUGH_KUBECTL}")
        })?,
    };
    // rustls would parse the certificate to compare the keys, and it cannot parse X.509 v1.
    let is_in_certificate = |public: &[u8]| chain[0].windows(public.len()).any(|part| part == public);
    if key.public_key().is_some_and(|public| !is_in_certificate(&public)) {
        return Err("client-key is not the key of client-certificate".into());
    }
    Ok(CertifiedKey::new(chain, key))
}

#[derive(Debug)]
pub(super) enum Verifier {
    Authorities {
        bundle: Vec<CertificateDer<'static>>,
        chains: Arc<WebPkiServerVerifier>,
    },
    /// `insecure-skip-tls-verify`.
    Insecure,
}

impl Verifier {
    /// `field` names the bundle in an error.
    pub(super) fn trusting(pem: &[u8], field: &str, provider: &Arc<CryptoProvider>) -> Result<Self, String> {
        let bundle = certificates(pem, field)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(bundle.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build();
        let chains = chains.map_err(|_| format!("{field} holds no certificate that can be parsed"))?;
        Ok(Self::Authorities { bundle, chains })
    }

    fn verify_signature(
        &self,
        verify: impl FnOnce(&WebPkiSupportedAlgorithms) -> Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self {
            Self::Authorities { .. } => verify(&p521::verification_algorithms()),
            Self::Insecure => Ok(HandshakeSignatureValid::assertion()),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Self::Authorities { bundle, chains } = self else { return Ok(ServerCertVerified::assertion()) };
        match chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // Go accepts a certificate that is itself in the bundle. webpki checks its dates before either error.
            Err(error) if bundle.contains(certificate) && (is_ca_as_server(&error) || is_unknown_issuer(&error)) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(|algorithms| verify_tls12_signature(message, certificate, signature, algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(|algorithms| verify_tls13_signature(message, certificate, signature, algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        p521::verification_algorithms().supported_schemes()
    }
}

fn is_unknown_issuer(error: &rustls::Error) -> bool {
    matches!(error, rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer))
}

pub(super) fn is_ca_as_server(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
}

/// A failed handshake, with its remedy.
pub fn explain_handshake(error: &rustls::Error) -> String {
    use CertificateError::{BadSignature, ExpiredContext, NotValidForNameContext, NotValidYetContext, UnknownIssuer};
    let remedy = match error {
        _ if is_ca_as_server(error) => {
            "the server presents a CA's certificate as its own, so put that very certificate in certificate-authority"
                .into()
        }
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "set certificate-authority to the CA that signed the server's certificate".into()
        }
        rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            "use one of those names in server or in tls-server-name".into()
        }
        rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            "check this machine's clock, or renew the server's certificate".into()
        }
        rustls::Error::InvalidCertificate(_) => format!(
            "the TLS library needs X.509 v3 with {SUPPORTED_KEYS}: issue the certificate again, {THROUGH_KUBECTL}"
        ),
        rustls::Error::InvalidMessage(_) => "it does not speak TLS, so check the port, or write http://".into(),
        _ => format!(
            "the TLS library needs TLS 1.2 or 1.3 with ECDHE and AES-GCM or ChaCha20: allow those, {THROUGH_KUBECTL}"
        ),
    };
    format!("{error}; {remedy}")
}

//! The keys and certificates of an SSL config file.

use super::read_text;
use crate::proto::serving::SslConfig;
use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, Error, RootCertStore, ServerConfig};
use std::path::Path;
use std::sync::Arc;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than AWS-LC")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub struct Tls {
    pub config: ServerConfig,
    pub asks_for_certificates: bool,
}

/// Access rules can use a client's certificate even where it is not required.
pub fn read(path: &Path, has_rules: bool) -> Result<Tls> {
    read_text(path, "SSLConfig", |config: SslConfig| {
        let key = PrivateKeyDer::from_pem_slice(config.server_key.as_bytes());
        let key = key.context("server_key must hold the PEM text of a private key, not a path")?;
        let asks_for_certificates = config.client_verify || has_rules && !config.custom_ca.is_empty();
        let verifier = if asks_for_certificates {
            let mut roots = RootCertStore::empty();
            let authorities = certificates("custom_ca", &config.custom_ca)?;
            authorities.into_iter().try_for_each(|authority| roots.add(authority)).context("custom_ca")?;
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), cryptography().into());
            if config.client_verify { verifier } else { verifier.allow_unauthenticated() }.build()?
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let config = ServerConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(identity(&config.server_cert, key)?));
        Ok(Tls { config, asks_for_certificates })
    })
}

fn identity(chain: &str, key: PrivateKeyDer<'static>) -> Result<SingleCertAndKey> {
    let key = cryptography().key_provider.load_private_key(key).context("server_key")?;
    let identity = CertifiedKey::new(certificates("server_cert", chain)?, key);
    match identity.keys_match() {
        // rustls cannot read X.509 version 1, which `openssl x509 -req` writes and gRPC's clients accept.
        Ok(()) | Err(Error::InvalidCertificate(CertificateError::Other(_))) => Ok(identity.into()),
        Err(error) => Err(error).context("server_cert and server_key"),
    }
}

fn certificates(field: &'static str, text: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>().context(field)?;
    ensure!(!found.is_empty(), "{field} must hold the PEM text of a certificate, not a path");
    Ok(found)
}

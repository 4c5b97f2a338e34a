//! The TLS configuration in force, and replacing it.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwapOption;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::pki::Pair;
use crate::cluster::certificate::{self, Certificate};
use crate::server::limits;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("the client CA is unusable: {0}")]
    ClientAuthority(#[from] rustls::server::VerifierBuilderError),
    #[error("the certificate is not PEM")]
    CertificateNotPem,
    #[error("the key is not an unencrypted PEM private key")]
    KeyNotPem,
    #[error("the certificate and the key do not make a pair: {0}")]
    NotAPair(rustls::Error),
    #[error("{} and {}: {cause}", cert.display(), key.display())]
    InFiles { cert: PathBuf, key: PathBuf, cause: Box<Self> },
    #[error("making a certificate: {0}")]
    Make(#[from] rcgen::Error),
    #[error(transparent)]
    Protocol(rustls::Error),
}

/// Who may connect.
pub struct ClientCheck {
    /// The CAs that a client's certificate must chain to.
    pub authority: PathBuf,
    /// The common name that it must have. A cluster's CA signs for every node and user too.
    pub name: Option<String>,
}

pub struct Serving {
    config: Arc<ServerConfig>,
    pub pair: Pair,
}

impl Serving {
    pub fn expiries(&self) -> impl Iterator<Item = (&'static str, i64)> {
        let first = |pem: &str| Certificate::all_in(pem).first().map(|certificate| certificate.not_after);
        let expiries = [("serving", first(&self.pair.cert)), ("ca", self.pair.authority.as_deref().and_then(first))];
        expiries.into_iter().filter_map(|(name, expiry)| Some((name, expiry?)))
    }
}

pub struct Tls {
    client_check: Option<ClientCheck>,
    serving: ArcSwapOption<Serving>,
    /// The last pair and client CA offered, good or bad, so that each is built and complained of once.
    offered: Mutex<Option<(Pair, Option<String>)>>,
}

pub fn read_pem(path: &std::path::Path) -> Result<String, TlsError> {
    std::fs::read_to_string(path).map_err(|error| TlsError::Read(path.to_owned(), error))
}

fn client_verifier(pem: &str) -> Result<Arc<dyn ClientCertVerifier>, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::new(default_provider()))
        .build()
        .map_err(TlsError::ClientAuthority)
}

fn configure(pair: &Pair, client_authority: Option<&str>) -> Result<ServerConfig, TlsError> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pair.cert.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(TlsError::CertificateNotPem)?;
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).map_err(|_| TlsError::KeyNotPem)?;
    let verifier = client_authority.map_or(Ok(WebPkiClientVerifier::no_client_auth()), client_verifier)?;
    let builder =
        ServerConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
    let config = builder.map_err(TlsError::Protocol)?.with_client_cert_verifier(verifier).with_single_cert(chain, key);
    let mut config = config.map_err(TlsError::NotAPair)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

impl Tls {
    pub fn new(client_check: Option<ClientCheck>) -> Result<Self, TlsError> {
        if let Some(check) = &client_check {
            client_verifier(&read_pem(&check.authority)?)?;
        }
        Ok(Self { client_check, serving: ArcSwapOption::empty(), offered: Mutex::new(None) })
    }

    pub fn serving(&self) -> Option<Arc<Serving>> {
        self.serving.load_full()
    }

    /// Serves this pair from the next connection on, with the client CA as it is now. On error the last good ones stay.
    pub fn offer(&self, pair: Pair) -> Result<(), TlsError> {
        let client_authority = self.client_check.as_ref().map(|check| read_pem(&check.authority)).transpose()?;
        let offer = Some((pair.clone(), client_authority.clone()));
        if std::mem::replace(&mut *self.offered.lock().unwrap_or_else(PoisonError::into_inner), offer.clone()) == offer
        {
            return Ok(());
        }
        let serving = Serving { config: Arc::new(configure(&pair, client_authority.as_deref())?), pair };
        tracing::info!(
            expires = serving.expiries().next().map(|(_, expiry)| certificate::date(expiry)),
            "certificate loaded"
        );
        self.serving.store(Some(Arc::new(serving)));
        Ok(())
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let serving = self.serving().ok_or_else(|| io::Error::other("no certificate yet"))?;
        let mut stream = TlsAcceptor::from(serving.config.clone()).accept(stream).await?;
        stream.get_mut().1.set_buffer_limit(Some(limits::HEADER_BYTES));
        if let Some(name) = self.client_check.as_ref().and_then(|check| check.name.as_ref()) {
            let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            if presented.and_then(|der| Certificate::from_der(der)).is_none_or(|client| client.common_name != *name) {
                return Err(io::Error::other("the client's certificate has another name"));
            }
        }
        Ok(stream)
    }
}

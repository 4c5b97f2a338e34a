//! Certificates for loopback.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::command::Folder;

/// A CA, and a pair that it has signed, all in PEM.
pub struct Identity {
    pub authority: String,
    pub cert: String,
    pub key: String,
}

impl Identity {
    /// One pair for each name, all of one new CA.
    pub fn issue<const N: usize>(names: [&str; N]) -> [Self; N] {
        let key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, key()).unwrap();
        names.map(|name| {
            let (key, mut params) = (key(), CertificateParams::new(["127.0.0.1".to_owned()]).unwrap());
            params.distinguished_name.push(DnType::CommonName, name);
            Self {
                authority: authority.pem(),
                cert: params.signed_by(&key, &authority).unwrap().pem(),
                key: key.serialize_pem(),
            }
        })
    }

    pub fn flags(&self, folder: &Folder) -> [String; 2] {
        [
            format!("--tls-cert={}", folder.write("tls.crt", &self.cert)),
            format!("--tls-key={}", folder.write("tls.key", &self.key)),
        ]
    }

    pub fn server_config(&self) -> Arc<rustls::ServerConfig> {
        let chain = vec![CertificateDer::from_pem_slice(self.cert.as_bytes()).unwrap()];
        let builder =
            rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Arc::new(builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap()).unwrap())
    }
}

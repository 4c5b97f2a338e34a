//! Keeping the served certificate current: from files, from the replicas' Secret, or from memory.

pub mod pki;
pub mod tls;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use tokio::time::sleep;

use super::Certificates;
use crate::cluster::certificate::Certificate;
use crate::cluster::{Api, ApiError, REGISTRATIONS, Registration, TLS_SECRET};
use pki::{Bundle, Lifetimes, Material, Pair};
use tls::{Tls, TlsError, read_pem};

const FILE_INTERVAL: Duration = Duration::from_secs(1);
/// While there is no certificate yet, or the registrations do not exist.
const EAGER_INTERVAL: Duration = Duration::from_millis(500);
/// Something else may set `caBundle` too, and the two would otherwise take turns as fast as they can.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Fails if the first pair from files or memory is unusable. A later failure leaves the last good pair in place.
pub fn start(source: Certificates, namespace: &str, tls: &Arc<Tls>, api: Option<Api>) -> Result<(), TlsError> {
    let (tls, namespace) = (tls.clone(), namespace.to_owned());
    match (source, api) {
        (Certificates::Files { cert, key }, _) => keep_offering(FILE_INTERVAL, move || offer_files(&tls, &cert, &key)),
        (Certificates::Own(lifetimes), None) => {
            let mut material = Material::default();
            keep_offering(lifetimes.poll_interval(), move || {
                material = material.advanced(&namespace, lifetimes, now(), Bundle::Settled, "")?;
                tls.offer(material.pair())
            })
        }
        (Certificates::Own(lifetimes), Some(api)) => {
            tokio::spawn(
                CertificateManager {
                    api,
                    namespace,
                    lifetimes,
                    tls,
                    agreed: None,
                    published: None,
                    versions: Default::default(),
                }
                .run(),
            );
            Ok(())
        }
    }
}

fn keep_offering(
    interval: Duration,
    mut offer: impl FnMut() -> Result<(), TlsError> + Send + 'static,
) -> Result<(), TlsError> {
    offer()?;
    tokio::spawn(async move {
        let mut last_logged = None;
        loop {
            sleep(interval).await;
            let error = offer().err().map(|error| error.to_string());
            if error.is_some() && error != last_logged {
                tracing::error!(error, "certificate refused; the last good one stays");
            }
            last_logged = error;
        }
    });
    Ok(())
}

/// Reads by path each time: a Secret volume changes by a swap of links, which a watch on the files would miss.
fn offer_files(tls: &Tls, cert: &Path, key: &Path) -> Result<(), TlsError> {
    let pair = Pair { cert: read_pem(cert)?, key: read_pem(key)?, authority: None };
    tls.offer(pair).map_err(|cause| TlsError::InFiles {
        cert: cert.to_owned(),
        key: key.to_owned(),
        cause: Box::new(cause),
    })
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}: {1}")]
    Api(&'static str, ApiError),
    #[error("making a certificate: {0}")]
    Make(#[from] rcgen::Error),
    #[error("loading the Secret's pair: {0}")]
    Load(TlsError),
}

/// Every replica runs one. They need no leader: each write names the version that it read, so only one of two wins.
struct CertificateManager {
    api: Api,
    namespace: String,
    lifetimes: Lifetimes,
    tls: Arc<Tls>,
    /// The bundle that the Secret last held. Unlike `published`, it outlives a write that another replica won.
    agreed: Option<String>,
    /// The bundle that both registrations hold, and since when.
    published: Option<(String, Instant)>,
    /// The resource version at which each registration was last read.
    versions: [String; 2],
}

fn parts(material: &mut Material) -> [(&'static str, &mut String); 4] {
    let Material { bundle, authority_key, cert, key } = material;
    [("ca.crt", bundle), ("ca.key", authority_key), ("tls.crt", cert), ("tls.key", key)]
}

impl CertificateManager {
    async fn run(mut self) {
        let mut last_failure = String::new();
        loop {
            match self.reconcile().await {
                Ok(()) => last_failure.clear(),
                // Another replica was first, and the next round reads what it wrote.
                Err(Failure::Api(_, error)) if error.code() == Some(409) => {}
                Err(failure) if failure.to_string() == last_failure => {}
                Err(failure) => {
                    last_failure = failure.to_string();
                    tracing::warn!(error = last_failure, "cannot keep the certificates current");
                }
            }
            let interval = self.lifetimes.poll_interval();
            if self.published.is_none() {
                sleep(interval.min(EAGER_INTERVAL)).await;
                continue;
            }
            // A webhook that an apply has just added fails every call until it has its `caBundle`.
            let [mutating, validating] = [0, 1].map(|at| self.await_a_write(at, interval));
            tokio::select! {
                () = sleep(interval) => {}
                () = mutating => {}
                () = validating => {}
            }
        }
    }

    /// For the registration at this position. Where it cannot be watched, this never returns.
    async fn await_a_write(&self, at: usize, time: Duration) {
        sleep(SHORTEST_PAUSE).await;
        if self.api.await_a_write(REGISTRATIONS[at], &self.versions[at], time).await.is_err() {
            std::future::pending().await
        }
    }

    fn state_of(&self, bundle: &str) -> Bundle {
        match &self.published {
            Some((published, since)) if published == bundle && since.elapsed() >= self.lifetimes.settling() => {
                Bundle::Settled
            }
            _ => Bundle::Settling,
        }
    }

    /// A CA that someone else has put in `caBundle` is not worth keeping. A replica that has only started cannot tell.
    fn own_part_of(&self, registered: &str) -> String {
        let mut authorities = Certificate::all_in(registered);
        if let Some(agreed) = &self.agreed {
            let own = Certificate::all_in(agreed);
            authorities.retain(|authority| own.contains(authority));
        }
        authorities.iter().map(Certificate::pem).collect()
    }

    async fn reconcile(&mut self) -> Result<(), Failure> {
        // The registrations are read before the Secret, so the bundle written to them is never older than theirs.
        let mut registrations = Vec::new();
        for (path, version) in REGISTRATIONS.into_iter().zip(&mut self.versions) {
            let registration = self
                .api
                .get::<Registration>(path)
                .await
                .map_err(|error| Failure::Api("reading a registration", error))?;
            *version =
                registration.as_ref().and_then(|found| found.metadata.resource_version.clone()).unwrap_or_default();
            registrations.extend(registration.map(|registration| (path, registration)));
        }
        let registered = registrations.iter().flat_map(|(_, found)| &found.webhooks).map(|hook| hook.bundle()).next();
        let material = self.agree(&self.own_part_of(&registered.unwrap_or_default())).await?;
        self.agreed = Some(material.bundle.clone());

        let mut published = Ok(());
        for (path, registration) in &registrations {
            published = published.and(self.publish(path, registration, &material.bundle).await);
        }
        if published.is_err() || registrations.is_empty() {
            self.published = None;
        } else if self.published.as_ref().is_none_or(|(bundle, _)| *bundle != material.bundle) {
            self.published = Some((material.bundle.clone(), Instant::now()));
        }
        self.tls.offer(self.pair_to_serve(&material)).map_err(Failure::Load)?;
        published.map_err(|error| Failure::Api("setting caBundle", error))
    }

    /// Brings the Secret up to date, and returns what it holds.
    async fn agree(&self, trusted: &str) -> Result<Material, Failure> {
        let secrets = format!("/api/v1/namespaces/{}/secrets", self.namespace);
        let path = format!("{secrets}/{TLS_SECRET}");
        let found = self.api.get::<Secret>(&path).await.map_err(|error| Failure::Api("reading the Secret", error))?;
        let exists = found.is_some();
        let mut secret = found.unwrap_or_default();
        let data = secret.data.get_or_insert_default();
        let mut stored = Material::default();
        for (key, part) in parts(&mut stored) {
            *part = data.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default();
        }
        let mut next =
            stored.advanced(&self.namespace, self.lifetimes, now(), self.state_of(&stored.bundle), trusted)?;
        if next == stored {
            return Ok(stored);
        }
        data.extend(parts(&mut next).map(|(key, part)| (key.to_owned(), ByteString(part.clone().into_bytes()))));
        secret.metadata.name = Some(TLS_SECRET.to_owned());
        let written =
            if exists { self.api.update(&path, &secret).await } else { self.api.create(&secrets, &secret).await };
        written.and_then(|reply| reply.success()).map_err(|error| Failure::Api("writing the Secret", error))?;
        tracing::info!(
            new_ca = next.authority_key != stored.authority_key,
            new_pair = next.key != stored.key,
            "Secret updated"
        );
        Ok(next)
    }

    /// Touches nothing but `caBundle`: some clouds rewrite a registration's selectors, and would fight over more.
    async fn publish(&self, path: &str, registration: &Registration, bundle: &str) -> Result<(), ApiError> {
        let outdated = registration.webhooks.iter().enumerate().filter(|(_, hook)| hook.bundle() != bundle);
        let value = ByteString(bundle.as_bytes().to_vec());
        let set =
            |(at, _)| json!({"op": "add", "path": format!("/webhooks/{at}/clientConfig/caBundle"), "value": value});
        let mut patch: Vec<_> = outdated.map(set).collect();
        if patch.is_empty() {
            return Ok(());
        }
        patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": registration.metadata.resource_version}));
        self.api.patch(path, &patch.into()).await?.success().map(drop)
    }

    /// The Secret's pair, unless its CA is so new that the API server may not trust it yet, while it does trust ours.
    fn pair_to_serve(&self, material: &Material) -> Pair {
        let authorities = Certificate::all_in(&material.bundle);
        let issuer = |cert: &str| {
            let serving = Certificate::all_in(cert).into_iter().next().filter(|serving| serving.not_after > now())?;
            authorities.iter().position(|authority| serving.is_issued_by(authority))
        };
        let current = self.tls.serving().map(|serving| serving.pair.clone());
        let keeps = |pair: &Pair| {
            issuer(&pair.cert).is_some_and(|own| Some(own) != issuer(&material.cert))
                && self.state_of(&material.bundle) == Bundle::Settling
        };
        current.filter(keeps).unwrap_or_else(|| material.pair())
    }
}

//! The webhook server: routes, TLS, limits, metrics and shutdown.

mod certificates;
mod drift;
pub mod http;
mod limits;
mod logging;
mod memory;
mod metrics;
mod node_repair;
mod refusal;
mod reviews;
mod startup;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use certificates::pki::Lifetimes;
use certificates::tls;
pub use certificates::tls::ClientCheck;
use http::{admin, callers, listener, routes};
pub use metrics::GroupLabels;
use reviews::turns;
pub use startup::{ClusterSource, PolicyFile, run};

use crate::cluster::{Api, ApiError, Barrier, Store};

pub enum Certificates {
    Files {
        cert: PathBuf,
        key: PathBuf,
    },
    /// Agreed with the other replicas through a Secret, or with no cluster, made in memory.
    Own(Lifetimes),
}

pub struct Settings {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    /// berth's own namespace.
    pub namespace: String,
    pub certificates: Certificates,
    pub client_check: Option<ClientCheck>,
    pub shutdown_delay: Duration,
    pub group_labels: GroupLabels,
    pub log_level: tracing::Level,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(tls::TlsError),
    #[error("cannot handle signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// For the reviews that cannot trust the cache.
struct Live {
    api: Api,
    barrier: Barrier,
}

pub(crate) struct State {
    store: Arc<Store>,
    /// Missing when the cluster comes from a file.
    live: Option<Live>,
    tls: Arc<tls::Tls>,
    metrics: metrics::Metrics,
    draining: AtomicBool,
    memory: Arc<memory::Memory>,
    /// One at a time, since decoding one can take as much memory as all the bodies together.
    costly_reviews: Arc<turns::Turns>,
    costly_thread: Handle,
    live_reads: Arc<turns::Turns>,
    confirmed_callers: callers::Confirmed,
}

/// The threads beside those that serve the webhook's connections.
struct Threads {
    watch: Handle,
    costly: Handle,
    drift: Handle,
    /// Probes are answered here, whatever the load.
    admin: Handle,
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = async {
        let listener = TcpListener::bind(address).await?;
        listener.local_addr().map(|local| (listener, local))
    };
    bound.await.map_err(|error| Error::Listen(address, error))
}

/// Serves until SIGTERM or SIGINT.
async fn serve(settings: Settings, store: Arc<Store>, live: Option<Live>, threads: Threads) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    let tls = Arc::new(tls::Tls::new(settings.client_check).map_err(Error::Tls)?);
    let (webhook, listen) = bind(settings.listen).await?;
    // A socket belongs to the runtime that makes it.
    let bound = threads.admin.spawn(bind(settings.admin_listen)).await;
    let (admin, admin_listen) = bound.map_err(|error| Error::Thread(error.into()))??;
    let api = live.as_ref().map(|live| live.api.clone());
    certificates::start(settings.certificates, &settings.namespace, &tls, api).map_err(Error::Tls)?;
    let state = Arc::new(State {
        store,
        live,
        tls,
        metrics: metrics::Metrics::new(settings.group_labels),
        draining: AtomicBool::new(false),
        memory: memory::Memory::new(limits::MEMORY),
        costly_reviews: turns::Turns::new(1, 1),
        costly_thread: threads.costly,
        live_reads: turns::Turns::new(limits::LIVE_READS, limits::LIVE_READS_PER_NAMESPACE),
        confirmed_callers: callers::Confirmed::default(),
    });
    threads.drift.spawn(drift::count_the_snapshot(state.clone()));
    if let Some(live) = &state.live {
        threads.drift.spawn(drift::count_the_outdated(state.clone(), live.api.detached()));
        threads.watch.spawn(node_repair::run(state.clone(), live.api.detached()));
    }
    let (stop, stopping) = watch::channel(false);
    let (_keep_admin, never) = watch::channel(false);
    tokio::spawn(listener::accept(webhook, listener::Role::Webhook, routes::router(&state), state.clone(), stopping));
    threads.admin.spawn(listener::accept(admin, listener::Role::Admin, admin::router(&state), state.clone(), never));
    tracing::info!(%listen, %admin_listen, version = env!("CARGO_PKG_VERSION"), "listening");

    // Endpoints take a while to forget a pod, so after SIGTERM berth goes on serving, closing each connection as it
    // answers on it. Ctrl-C is a person, who has no endpoints to wait for.
    let delay = tokio::select! {
        _ = terminate.recv() => settings.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    state.draining.store(true, Ordering::Relaxed);
    tracing::info!(delay_seconds = delay.as_secs_f64(), "shutting down");
    tokio::select! {
        () = tokio::time::sleep(delay) => {}
        _ = interrupt.recv() => {}
    }
    stop.send_replace(true);
    let drained = tokio::time::timeout(limits::DRAIN_TIME, stop.closed()).await.is_ok();
    tracing::info!(drained, "stopped");
    Ok(())
}

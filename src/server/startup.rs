//! Starting the threads, the watches and the server.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

use super::{Error, Live, Settings, Threads, logging, serve};
use crate::cluster::{self, Api, Barrier, Connection, Store, WithoutPolicy};
use crate::model::{Collection, Family, Kind};
use crate::scheduling::BoundPods;
use crate::state::Snapshot;
use crate::tenancy::Policy;

const WATCH_THREAD: &str = "watch";

pub enum ClusterSource {
    Fixed(Box<Snapshot>),
    Watched { connection: Connection, collections: Vec<Collection>, without_policy: WithoutPolicy },
}

/// A policy that stands in for the cluster's, as it was at the start.
pub struct PolicyFile {
    pub path: PathBuf,
    pub text: String,
    pub policy: Policy,
}

/// No input is known to cause this. But a snapshot that had stopped changing would look current for ever, and
/// deny pods for nodes that it had never heard of, so a restart is the lesser harm.
fn exit_if_a_watch_dies() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if std::thread::current().name() == Some(WATCH_THREAD) {
            std::process::exit(2);
        }
    }));
}

fn runtime(name: &str, threads: usize) -> Result<Runtime, Error> {
    Builder::new_multi_thread().worker_threads(threads).thread_name(name).enable_all().build().map_err(Error::Thread)
}

/// Serves until SIGTERM or SIGINT.
pub fn run(settings: Settings, source: ClusterSource, policy_file: Option<PolicyFile>) -> Result<(), Error> {
    let _log = logging::start(settings.log_level);
    exit_if_a_watch_dies();
    // Decoding a large list takes long enough to be felt, so watches get a thread that serves no request.
    let background = runtime(WATCH_THREAD, 1)?;
    // A few threads outrun any API server, and each more on a large node would only hold memory.
    let serving = runtime("serve", std::thread::available_parallelism().map_or(1, usize::from).min(4))?;

    let (store, live) = match source {
        ClusterSource::Fixed(snapshot) => (Arc::new(Store::new(*snapshot, WithoutPolicy::UseDefaults)), None),
        ClusterSource::Watched { connection, collections, without_policy } => {
            let mut snapshot = Snapshot::default();
            snapshot.cluster.bound_pods = collections.contains(&Collection::of(Kind::Pod)).then(BoundPods::default);
            snapshot.cluster.unread = Family::beyond(&collections);
            let store = Arc::new(Store::new(snapshot, without_policy));
            let live = background.block_on(async {
                let api = Api::connect(&connection).await?;
                cluster::follow_cluster(&api, &store, &collections, &settings.namespace);
                Ok::<_, Error>(Live { api: api.detached(), barrier: Barrier::start(&api, &store) })
            })?;
            (store, Some(live))
        }
    };
    if let Some(PolicyFile { path, text, policy }) = policy_file {
        store.offer_policy(Ok(policy));
        background.spawn(cluster::follow_policy_file(store.clone(), path, text, settings.namespace.clone()));
    }
    background.spawn(store.clone().keep_publishing());

    let (costly, drift, admin) = (runtime("costly", 1)?, runtime("drift", 1)?, runtime("admin", 1)?);
    let threads = Threads {
        watch: background.handle().clone(),
        costly: costly.handle().clone(),
        drift: drift.handle().clone(),
        admin: admin.handle().clone(),
    };
    let served = serving.block_on(serve(settings, store, live, threads));
    [serving, costly, drift, admin, background].into_iter().for_each(Runtime::shutdown_background);
    served
}

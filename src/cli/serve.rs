//! `berth serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Builder;

use super::load::ClusterArgs;
use super::{Exit, Failure};
use crate::admission::{Fact, Snapshot};
use crate::cluster::{self, Api, Feed, Store};
use crate::model::Kind;
use crate::scheduling::Residents;
use crate::server::{self, Certificates, ClientCheck, Lifetimes, Settings, logging};

const WATCH_THREAD: &str = "watch";

/// Run the webhook
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth serve --cluster examples/cluster.yaml
  berth serve --listen 0.0.0.0:10250 --admin-listen 0.0.0.0:8080
  berth serve --tls-cert certs/tls.crt --tls-key certs/tls.key --policy policy.yaml")]
pub struct Args {
    /// Where to serve /mutate and /validate, over HTTPS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics, over HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    admin_listen: SocketAddr,
    /// A certificate chain in PEM, reloaded when it changes [default: berth's own, in the Secret berth-tls, or with --cluster in memory]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept only clients whose certificate one of these CAs has signed
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Accept only the client whose certificate has this common name
    #[arg(long, value_name = "CN", requires = "client_ca")]
    client_name: Option<String>,
    /// How long a CA of berth's own lives
    #[arg(long, value_name = "TIME", default_value = "3650d", value_parser = lifetime, conflicts_with = "tls_cert")]
    ca_lifetime: Duration,
    /// How long a serving certificate of berth's own lives
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = lifetime, conflicts_with = "tls_cert")]
    cert_lifetime: Duration,
    /// Follow pods too, to tell `fits` from `waits` by resources, host ports, pod affinity and spread
    #[arg(long)]
    watch_pods: bool,
    /// How long to go on serving after SIGTERM, while endpoints forget this replica
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    shutdown_delay: Duration,
    /// error, warn, info (one line for each review) or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("ms", 1), ("", 1000), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let millis = units.into_iter().find(|(name, _)| *name == unit).zip(number.parse::<u32>().ok());
    millis
        .map(|((_, unit), number)| Duration::from_millis(unit * u64::from(number)))
        .ok_or("write a whole number and a unit, such as 500ms, 5s, 12h or 90d")
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_secs(6)..=Duration::from_hours(100 * 365 * 24);
    Some(duration(text)?).filter(|lifetime| range.contains(lifetime)).ok_or("a lifetime is between 6s and 36500d")
}

/// No input is known to cause this. But a snapshot that had stopped changing would look current for ever, and
/// deny pods for nodes that it had never heard of, so a restart is the lesser harm.
fn exit_if_a_watch_dies() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if std::thread::current().name() == Some(WATCH_THREAD) {
            std::process::exit(Exit::CouldNotEvaluate as i32);
        }
    }));
}

pub fn run(args: Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let _log = logging::start(args.log_level)?;
    exit_if_a_watch_dies();
    let given = source.policy_file()?;
    let is_live = source.files.is_empty();
    let mut snapshot = Snapshot::default();
    snapshot.cluster.residents = args.watch_pods.then(Residents::default);
    if !is_live {
        let inventory = source.read_files()?;
        let policy = if given.is_some() { Default::default() } else { inventory.policy(&source.berth_namespace)? };
        snapshot = inventory.snapshot(policy, args.watch_pods);
    }
    let store = Arc::new(Store::new(snapshot));

    // Decoding a large list takes long enough to be felt, so watches get a thread that serves no request.
    let background = Builder::new_multi_thread().worker_threads(1).thread_name(WATCH_THREAD).enable_all().build()?;
    if let Some(((policy, text), path)) = given.zip(source.policy.clone()) {
        store
            .vet_policy(Ok(policy))
            .into_iter()
            .for_each(|policy| store.edit(|snapshot| snapshot.insert(Fact::Policy(policy))));
        background.spawn(cluster::follow_policy_file(store.clone(), path, text));
    }
    if is_live {
        let policy = source.policy.is_none().then(|| Feed::policy(&source.berth_namespace));
        let feeds = Feed::cluster().chain(policy).chain(args.watch_pods.then(|| Feed::of(Kind::Pod)));
        background.block_on(async {
            Api::connect(&source.connection()).await.map(|api| cluster::follow_cluster(&api, &store, feeds))
        })?;
    }
    background.spawn(store.clone().publish());

    let own = Certificates::Own(Lifetimes { authority: args.ca_lifetime, serving: args.cert_lifetime });
    let settings = Settings {
        listen: args.listen,
        admin_listen: args.admin_listen,
        namespace: source.berth_namespace.clone(),
        certificates: args.tls_cert.zip(args.tls_key).map_or(own, |(cert, key)| Certificates::Files { cert, key }),
        client_check: args.client_ca.map(|authority| ClientCheck { authority, name: args.client_name }),
        shutdown_delay: args.shutdown_delay,
    };
    // A few threads outrun any API server, and each more on a large node would only hold memory.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("serve").enable_all().build()?;
    let served = runtime.block_on(async {
        let api = if is_live { Some(Api::connect(&source.connection()).await?) } else { None };
        Ok(server::serve(settings, store, api).await.map(|()| Exit::Passed)?)
    });
    runtime.shutdown_background();
    background.shutdown_background();
    served
}

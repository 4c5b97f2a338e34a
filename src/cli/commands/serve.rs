//! `berth serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::args::load::ClusterArgs;
use crate::cli::args::values::duration;
use crate::cli::{Exit, Failure, fail};
use crate::cluster::WithoutPolicy;
use crate::files;
use crate::model::{Collection, Family, WATCH_CLAIMS_FLAG, WATCH_PODS_FLAG};
use crate::server::{self, Certificates, ClientCheck, ClusterSource, GroupLabels, Lifetimes, Settings};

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
    /// Follow pods too, to tell `fits` from `waits` by resources, host ports, pod affinity and spread, and to refuse callers that are pods
    #[arg(long)]
    watch_pods: bool,
    /// Follow volumes, devices and their claims too
    #[arg(long)]
    watch_claims: bool,
    /// Name the groups in /metrics, which any pod can read
    #[arg(long)]
    metrics_group_labels: bool,
    /// Never fall back on the default policy: keep the last one if its ConfigMap is deleted, and stay unready without one
    #[arg(long)]
    require_policy: bool,
    /// How long to go on serving after SIGTERM, while endpoints forget this replica
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    shutdown_delay: Duration,
    /// error, warn, info (one line for each review) or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

fn lifetime(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        lifetime if lifetime < Duration::from_secs(6) => Err("a lifetime is at least 6s".to_owned()),
        lifetime => Ok(lifetime),
    }
}

pub fn run(args: Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let policy_file = source.policy_file()?;
    let flags = [args.watch_pods.then_some(WATCH_PODS_FLAG), args.watch_claims.then_some(WATCH_CLAIMS_FLAG)];
    let mut collections = Collection::watched(&flags.into_iter().flatten().collect::<Vec<_>>());
    let cluster = if source.files.is_empty() {
        collections.retain(|collection| source.reads(*collection));
        let without_policy = if args.require_policy { WithoutPolicy::Hold } else { WithoutPolicy::UseDefaults };
        ClusterSource::Watched { connection: source.connection(), collections, without_policy }
    } else {
        let mut inventory = source.read_files()?.inventory;
        if args.require_policy && policy_file.is_none() && !inventory.has_a_policy(&source.berth_namespace) {
            return fail("--require-policy is given, and the cluster's files hold no policy: give --policy FILE");
        }
        inventory.ignored = Family::beyond(&collections);
        let policy = if policy_file.is_some() {
            Default::default()
        } else {
            files::policy::of_cluster(&inventory, &source.berth_namespace)?
        };
        ClusterSource::Fixed(Box::new(inventory.snapshot(policy)))
    };
    let own = Certificates::Own(Lifetimes { authority: args.ca_lifetime, serving: args.cert_lifetime });
    let settings = Settings {
        listen: args.listen,
        admin_listen: args.admin_listen,
        namespace: source.berth_namespace.clone(),
        certificates: args.tls_cert.zip(args.tls_key).map_or(own, |(cert, key)| Certificates::Files { cert, key }),
        client_check: args.client_ca.map(|authority| ClientCheck { authority, name: args.client_name }),
        shutdown_delay: args.shutdown_delay,
        group_labels: if args.metrics_group_labels { GroupLabels::Named } else { GroupLabels::Empty },
        log_level: args.log_level,
    };
    server::run(settings, cluster, policy_file)?;
    Ok(Exit::Passed)
}

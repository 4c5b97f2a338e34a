//! The cluster that a command asks about: from files, or from the API server.

use std::path::PathBuf;

use jiff::Timestamp;
use tokio::runtime::Runtime;

use super::progress::Progress;
use super::{Failure, fail, note};
use crate::admission::Snapshot;
use crate::cluster::{Api, Connection, Feed};
use crate::explain::words::count;
use crate::manifest::{self, Inventory, Source};
use crate::model::{Kind, names};
use crate::tenancy::{DEFAULT_NAMESPACE, Policy};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Read the cluster from a file or folder (repeatable): what `berth snapshot` or `kubectl get -o yaml|json` prints
    #[arg(long = "cluster", value_name = "FILE", global = true)]
    pub files: Vec<PathBuf>,
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", global = true, conflicts_with = "files")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true, conflicts_with = "files")]
    context: Option<String>,
    /// Use this policy in place of the cluster's
    #[arg(long, value_name = "FILE", global = true)]
    pub policy: Option<PathBuf>,
    /// The namespace that berth is installed in
    #[arg(long, value_name = "NAME", global = true, env = "BERTH_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = namespace)]
    pub berth_namespace: String,
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    names::is_namespace_name(text).then(|| text.to_owned()).ok_or("not a valid namespace name")
}

/// How much of a live cluster a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What a decision reads. Pods only tell `fits` from `waits`, so they are done without where they are forbidden.
    Decisions,
    /// Every pod and workload too.
    Everything,
}

/// A connection to the API server, for commands that are otherwise synchronous.
pub struct Live {
    pub runtime: Runtime,
    pub api: Api,
}

pub struct Loaded {
    pub inventory: Inventory,
    pub policy: Policy,
    pub live: Option<Live>,
}

impl Loaded {
    pub fn snapshot(&self) -> Snapshot {
        self.inventory.snapshot(self.policy.clone(), !self.inventory.lacks_pods)
    }

    /// As in kubectl, the context's namespace.
    pub fn default_namespace(&self) -> &str {
        self.live.as_ref().map_or("default", |live| live.api.default_namespace())
    }
}

fn age(since: Timestamp) -> String {
    let seconds = usize::try_from(Timestamp::now().as_second() - since.as_second()).unwrap_or(0);
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    count(seconds / size, unit)
}

impl ClusterArgs {
    pub fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }

    pub fn connect(&self) -> Result<Live, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let api = runtime.block_on(Api::connect(&self.connection()))?;
        Ok(Live { runtime, api })
    }

    /// The policy of `--policy`, with its text.
    pub fn policy_file(&self) -> Result<Option<(Policy, String)>, Failure> {
        let Some(source) = self.policy.as_deref().map(Source::read).transpose()? else { return Ok(None) };
        Ok(Some((manifest::policy::parse(&source)?, source.text)))
    }

    pub fn load(&self, extent: Extent) -> Result<Loaded, Failure> {
        let given = self.policy_file()?.map(|(policy, _)| policy);
        let live = self.files.is_empty().then(|| self.connect()).transpose()?;
        let inventory = match &live {
            Some(live) => live.runtime.block_on(self.fetch(&live.api, extent))?,
            None => self.read_files()?,
        };
        if let Some(taken_at) = inventory.taken_at {
            note(format!("the snapshot is {} old: it was taken at {taken_at}", age(taken_at)));
        }
        let policy = given.map_or_else(|| inventory.policy(&self.berth_namespace), Ok)?;
        Ok(Loaded { inventory, policy, live })
    }

    pub fn read_files(&self) -> Result<Inventory, Failure> {
        let (mut inventory, mut progress) = (Inventory::default(), Progress::new());
        for path in self.files.iter().flat_map(|path| manifest::expand(path)) {
            let source = Source::read(&path?)?;
            inventory.read(&source, |objects| progress.show(&source.name, objects))?;
        }
        if !inventory.describes_a_cluster {
            return fail(
                "--cluster names no node, namespace or list: give it what `berth snapshot` or `kubectl get -o yaml` prints",
            );
        }
        Ok(inventory)
    }

    async fn fetch(&self, api: &Api, extent: Extent) -> Result<Inventory, Failure> {
        let (mut inventory, mut progress) = (Inventory::default(), Progress::new());
        let policy = self.policy.is_none().then(|| Feed::policy(&self.berth_namespace));
        let workloads = Feed::workloads().filter(|_| extent == Extent::Everything);
        for feed in Feed::cluster().chain(policy).chain([Feed::of(Kind::Pod)]).chain(workloads) {
            let mut skipped = 0;
            let listed = api.list(&feed, |object| {
                object.map_or_else(|_| skipped += 1, |object| inventory.insert(object));
                progress.show(feed.name(), inventory.objects.len());
            });
            let listed = listed.await;
            progress.clear();
            match listed {
                Ok(()) if skipped > 0 => {
                    note(format!("{skipped} of the {} cannot be decoded, and are left out", feed.name()))
                }
                Ok(()) => {}
                Err(error) if error.code() != Some(403) => {
                    return fail(format!("cannot list {}: {error}", feed.name()));
                }
                Err(_) if feed.kind == Kind::Pod && extent == Extent::Decisions => {
                    inventory.lacks_pods = true;
                    note("you may not list pods, so a full node counts as fitting");
                }
                Err(error) => {
                    return fail(format!(
                        "cannot list {}: {error}. The ClusterRole berth-reader grants all that berth reads",
                        feed.name()
                    ));
                }
            }
        }
        Ok(inventory)
    }
}

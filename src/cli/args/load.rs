//! The cluster that a command asks about: from files, or from the API server.

use std::path::PathBuf;

use jiff::Timestamp;
use tokio::runtime::Runtime;

use super::values;
use crate::cli::progress::Progress;
use crate::cli::{Failure, fail, note};
use crate::cluster::{Api, Connection, REGISTRATIONS, Registration, Wanted};
use crate::explain::words::count;
use crate::files::{self, ClusterFiles, Source};
use crate::model::{Collection, Family, Kind, POLICY_CONFIG_MAP, Workload};
use crate::server::PolicyFile;
use crate::state::{Inventory, Snapshot};
use crate::tenancy::{DEFAULT_NAMESPACE, Policy};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Read the cluster from a file, a folder or - (repeatable): what `berth snapshot` or `kubectl get -o yaml|json` prints
    #[arg(long = "cluster", value_name = "FILE", global = true)]
    pub files: Vec<PathBuf>,
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", global = true, conflicts_with = "files")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true, conflicts_with = "files")]
    context: Option<String>,
    /// Use this policy, or the one in these chart values, in place of the cluster's
    #[arg(long, value_name = "FILE", global = true)]
    pub policy: Option<PathBuf>,
    /// The namespace that berth is installed in
    #[arg(long, value_name = "NAME", global = true, env = "BERTH_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = values::namespace)]
    pub berth_namespace: String,
}

/// A connection to the API server, for commands that are otherwise synchronous.
pub struct Live {
    pub runtime: Runtime,
    pub api: Api,
}

impl Live {
    fn has_berth(&self) -> bool {
        REGISTRATIONS
            .iter()
            .any(|path| matches!(self.runtime.block_on(self.api.get::<Registration>(path)), Ok(Some(_))))
    }
}

pub struct Loaded {
    pub inventory: Inventory,
    pub policy: Policy,
    pub live: Option<Live>,
    /// Where it is from a snapshot.
    pub taken_at: Option<Timestamp>,
    /// berth is installed and its ConfigMap is gone, so its replicas may hold another policy than `policy`.
    pub has_lost_its_policy: bool,
}

impl Loaded {
    pub fn snapshot(&self) -> Snapshot {
        self.inventory.snapshot(self.policy.clone())
    }

    /// For a result that others will rely on, and that the default policy would make wrong.
    pub fn require_its_policy(&self) -> Result<(), Failure> {
        if self.has_lost_its_policy {
            return fail(format!(
                "the cluster's policy is missing: take a `berth snapshot` of a cluster that has the ConfigMap {POLICY_CONFIG_MAP}, \
                 or give --policy FILE or --berth-namespace NAME"
            ));
        }
        Ok(())
    }

    /// A workload of the cluster, which a live one has not been asked for yet.
    pub fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<Workload> {
        let read =
            || self.live.as_ref().and_then(|live| live.runtime.block_on(live.api.read(kind, namespace, name)).ok()?);
        self.inventory.find(kind, namespace, name).cloned().or_else(read)?.downcast().cloned()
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
        let api = runtime.block_on(Api::connect(&self.connection()))?.patient();
        Ok(Live { runtime, api })
    }

    pub fn policy_file(&self) -> Result<Option<PolicyFile>, Failure> {
        let Some(path) = self.policy.clone() else { return Ok(None) };
        let source = Source::read(&path)?;
        Ok(Some(PolicyFile { path, policy: files::policy::parse(&source, &self.berth_namespace)?, text: source.text }))
    }

    /// `--policy` stands in for the cluster's.
    pub fn reads(&self, collection: Collection) -> bool {
        self.policy.is_none() || collection != Collection::POLICY
    }

    pub fn load(&self, wanted: Wanted) -> Result<Loaded, Failure> {
        let given = self.policy_file()?.map(|file| file.policy);
        let live = self.files.is_empty().then(|| self.connect()).transpose()?;
        let (has_berth, mut inventory, taken_at) = match &live {
            Some(live) => (false, self.fetch(live, wanted)?, None),
            None => self
                .read_files()
                .map(|files| (files.have_berth(&self.berth_namespace), files.inventory, files.taken_at))?,
        };
        if let Some(taken_at) = taken_at {
            note(format!("the snapshot is {} old: it was taken at {taken_at}", age(taken_at)));
        }
        let lacks_a_policy = given.is_none() && !inventory.has_a_policy(&self.berth_namespace);
        let has_lost_its_policy = lacks_a_policy && live.as_ref().map_or(has_berth, Live::has_berth);
        if has_lost_its_policy {
            note(format!(
                "berth is installed, but there is no ConfigMap {POLICY_CONFIG_MAP} in {}, so there is only the default policy to go by",
                self.berth_namespace
            ));
        }
        let policy = given.map_or_else(|| files::policy::of_cluster(&inventory, &self.berth_namespace), Ok)?;
        if let (Some(live), Wanted::Everything) = (&live, wanted) {
            let progress = Progress::new();
            let show = |name: &str, objects| progress.loaded(name, objects);
            let left_out = live.runtime.block_on(live.api.fetch_custom(&mut inventory, &policy, show))?;
            drop(progress);
            left_out.into_iter().for_each(note);
        }
        inventory.settle(&policy).into_iter().for_each(note);
        Ok(Loaded { inventory, policy, live, taken_at, has_lost_its_policy })
    }

    /// A connection, with nothing read through it.
    pub fn connect_only(&self) -> Result<Loaded, Failure> {
        let policy = self.policy_file()?.map(|file| file.policy).unwrap_or_default();
        Ok(Loaded {
            inventory: Inventory::default(),
            policy,
            live: Some(self.connect()?),
            taken_at: None,
            has_lost_its_policy: false,
        })
    }

    pub fn read_files(&self) -> Result<ClusterFiles, Failure> {
        let progress = Progress::new();
        let files = ClusterFiles::from_paths(&self.files, |name, objects| progress.loaded(name, objects))?;
        if !files.describe_a_cluster {
            return fail(
                "--cluster names no node, namespace or list: give it what `berth snapshot` or `kubectl get -o yaml` prints",
            );
        }
        Ok(files)
    }

    fn fetch(&self, live: &Live, wanted: Wanted) -> Result<Inventory, Failure> {
        let (mut collections, progress) = (wanted.collections(), Progress::new());
        collections.retain(|collection| self.reads(*collection));
        let show = |name: &str, objects| progress.loaded(name, objects);
        let fetched = live.runtime.block_on(live.api.fetch(&collections, wanted, &self.berth_namespace, show))?;
        drop(progress);
        for (collection, objects) in fetched.left_out {
            note(format!("{objects} of the {} cannot be decoded, and are left out", collection.name()));
        }
        if !fetched.inventory.has_read(Family::Pods) {
            note("you may not list pods, so a full node counts as fitting");
        }
        Ok(fetched.inventory)
    }
}

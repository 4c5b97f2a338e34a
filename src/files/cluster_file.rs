//! A cluster in files: what `--cluster` reads, and `berth snapshot` writes.

use std::marker::PhantomData;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::source::{Error, Stream};
use super::syntax::Detail;
use super::{lists, policy, repository};
use crate::admission::pod::defaults::default_fields;
use crate::model::{Family, Field, Kind, Metadata, Object, POLICY_CONFIG_MAP, Text, Typed, group_of};
use crate::state::Inventory;
use crate::tenancy::Policy;

const SNAPSHOT_API_VERSION: &str = "berth.dev/v1";
/// Raised only when an older berth would misread the file.
const FORMAT_VERSION: u64 = 1;

#[derive(Default)]
pub struct ClusterFiles {
    pub inventory: Inventory,
    /// Of several snapshots, the oldest.
    pub taken_at: Option<Timestamp>,
    /// Some file has held a list or a known kind of object, so the files are not just the wrong ones.
    pub describe_a_cluster: bool,
    /// They have one of berth's webhook configurations.
    has_its_webhooks: bool,
}

impl ClusterFiles {
    /// Reads files and folders. `progress` hears each file's name, and the running total.
    pub fn from_paths(paths: &[PathBuf], progress: impl Fn(&str, usize)) -> Result<Self, Error> {
        let mut files = Self::default();
        for given in paths {
            for path in repository::expand(given)? {
                files.read(Stream::open(&path)?, &progress)?;
            }
        }
        Ok(files)
    }

    /// Adds the objects of a file, passing over kinds that berth has no use for.
    pub fn read(&mut self, stream: Stream, progress: impl Fn(&str, usize)) -> Result<(), Error> {
        let name = stream.name.clone();
        let documents = lists::each_object(stream, Detail::OfACluster, |document| {
            self.add(document?)?;
            progress(&name, self.inventory.objects.len());
            Ok(())
        })?;
        if documents == 0 { Err(Error::in_file(name, "it is empty")) } else { Ok(()) }
    }

    fn add(&mut self, mut document: Document) -> Result<(), Error> {
        let is_own = |kind| document.kind_name() == kind && document.api_version().starts_with("berth.dev/");
        let kind = document.kind();
        self.describe_a_cluster |= document.is_list() || kind.is_some() || is_own("Snapshot");
        self.has_its_webhooks |=
            document.kind_name().ends_with("WebhookConfiguration") && document.value["metadata"]["name"] == "berth";
        if is_own("Policy") {
            let policy = policy::checked(document.decode(PhantomData)?, &document, Field::default())?;
            self.inventory.stated_policy = Some(policy);
        } else if is_own("Snapshot") {
            self.add_header(read_header(&document)?);
        } else if let Some(kind) = kind.filter(|kind| !kind.is_custom()) {
            let object = document.object(kind)?;
            if object.metadata().name.is_empty() {
                return Err(document.error(&Field::at("/metadata/name"), "an object of a cluster needs a name"));
            }
            self.inventory.insert(as_stored(object));
        } else if group_of(document.api_version()).contains('.')
            && ["spec", "podSets"].iter().any(|key| document.value.get(key).is_some())
        {
            self.inventory.unread_custom.push(document.value.to_string());
        }
        Ok(())
    }

    /// Whether they show that berth is installed in the cluster.
    pub fn have_berth(&self, namespace: &str) -> bool {
        let is_berth = |object: &Object| {
            let Metadata { namespace: own, name, labels, .. } = object.metadata();
            object.kind().has_pods()
                && own == namespace
                && (name == "berth" || labels.value("app.kubernetes.io/name") == Some("berth"))
        };
        self.has_its_webhooks || self.inventory.objects.iter().any(is_berth)
    }

    fn add_header(&mut self, Header { taken_at, policy, kinds_read }: Header) {
        let inventory = &mut self.inventory;
        match kinds_read {
            Some(titles) => {
                inventory
                    .kinds_read
                    .extend(Kind::all().filter(|kind| titles.iter().any(|title| title == kind.info().title)));
            }
            None => {
                inventory.kinds_read.insert(Kind::Pod);
                inventory.has_bare_pods = true;
            }
        }
        inventory.stated_policy = Some(policy);
        self.taken_at = Some(self.taken_at.map_or(taken_at, |other| other.min(taken_at)));
    }
}

/// The snapshot file: the objects' slim views under a header.
pub fn snapshot_file(inventory: &Inventory, policy: &Policy, taken_at: Option<Timestamp>) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct File<'a> {
        api_version: &'static str,
        kind: &'static str,
        format_version: u64,
        policy: Policy,
        #[serde(skip_serializing_if = "Option::is_none")]
        kinds_read: Option<Vec<&'static str>>,
        items: Vec<Typed<'a>>,
        /// Last, so that a YAML file that is cut short lacks it.
        taken_at: Timestamp,
    }
    let is_kept = |object: &&Object| match object {
        Object::Pod(pod) => !pod.is_finished(),
        Object::ConfigMap(map) => map.metadata.name != POLICY_CONFIG_MAP,
        other => !inventory.ignores(other),
    };
    let families = Family::ALL.into_iter().filter(|family| inventory.has_read(*family));
    let kinds_read = families.flat_map(Family::kinds).map(|kind| kind.info().title).collect();
    File {
        api_version: SNAPSHOT_API_VERSION,
        kind: "Snapshot",
        format_version: FORMAT_VERSION,
        taken_at: taken_at.unwrap_or_else(|| Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()),
        policy: policy.clone(),
        kinds_read: (!inventory.has_bare_pods).then_some(kinds_read),
        items: inventory.objects.iter().filter(is_kept).map(Object::typed).collect(),
    }
}

/// A stored object has its namespace and defaults already, but one that was written by hand may not.
fn as_stored(mut object: Object) -> Object {
    object.default_namespace("default");
    if let Object::Pod(pod) = &mut object {
        default_fields(&mut pod.spec);
    }
    // Lists grow by doubling as they are read, and a copy has none of that spare room.
    object.clone()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    taken_at: Timestamp,
    policy: Policy,
    kinds_read: Option<Vec<Text>>,
}

fn read_header(document: &Document) -> Result<Header, Error> {
    let version = document.value.get("formatVersion").unwrap_or(&Value::Null);
    if version.as_u64() != Some(FORMAT_VERSION) {
        let message = format!(
            "this berth reads snapshots of format {FORMAT_VERSION}, not {version}: upgrade berth, or take a new one"
        );
        return Err(document.error(&Field::at("/formatVersion"), &message));
    }
    if document.value.get("takenAt").is_none() {
        return Err(Error::in_file(&document.file, "the snapshot is truncated: it does not end with `takenAt`"));
    }
    let header: Header = document.decode(PhantomData)?;
    Ok(Header { policy: policy::checked(header.policy, document, Field::at("/policy"))?, ..header })
}

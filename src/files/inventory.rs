//! A cluster as a plain list of objects: what `--cluster` reads and `berth snapshot` writes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::{Error, Source, folder, large, lists, policy};
use crate::admission::defaults::default_fields;
use crate::model::custom::UNLISTED;
use crate::model::{
    BUILT_IN_KINDS, Family, Field, Kind, Metadata, Object, POLICY_CONFIG_MAP, Pod, Text, Typed, Workload, WorkloadKind,
    group_of, raw, stored,
};
use crate::scheduling::{BoundPods, Interner};
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::Policy;

const SNAPSHOT_API_VERSION: &str = "berth.dev/v1";
/// Raised only when an older berth would misread the file.
const FORMAT_VERSION: u64 = 1;

#[derive(Default)]
pub struct Inventory {
    pub objects: Vec<Object>,
    /// Of several snapshots, the oldest.
    pub taken_at: Option<Timestamp>,
    /// Some file has held a list or a known kind of object, so the files are not just the wrong ones.
    pub describes_a_cluster: bool,
    /// The kinds that were listed, of an API server or for a snapshot. There may well be no object of one.
    pub kinds_read: BTreeSet<Kind>,
    /// Left out, though a file may hold some.
    pub ignored: Vec<Family>,
    /// A snapshot is from a berth that read pods, but not their claims or conditions.
    has_bare_pods: bool,
    /// A snapshot's, or one that stands as a document of its own.
    stated_policy: Option<Policy>,
    /// The JSON of the custom resources in files, until the policy is there to say how to read them.
    unread_custom: Vec<String>,
    positions: HashMap<(Kind, Text, Text), usize>,
}

impl Inventory {
    /// Reads files and folders. `progress` hears each one's name, and the running total.
    pub fn from_paths(paths: &[PathBuf], mut progress: impl FnMut(&str, usize)) -> Result<Self, Error> {
        let mut inventory = Self::default();
        for given in paths {
            for path in folder::expand(given)? {
                if inventory.read_in_pieces(&path, &mut progress).is_none() {
                    let source = Source::read(&path)?;
                    inventory.read(&source, |objects| progress(&source.name, objects))?;
                }
            }
        }
        Ok(inventory)
    }

    /// After `None` the file is still to be read whole, which replaces whatever this has added.
    fn read_in_pieces(&mut self, path: &Path, progress: &mut impl FnMut(&str, usize)) -> Option<()> {
        let (name, mut documents) = (path.display().to_string(), 0);
        large::each_piece(path, |piece| {
            match decode_item(piece) {
                Some(object) => {
                    self.insert(as_stored(object));
                    self.describes_a_cluster = true;
                    documents += 1;
                    progress(&name, self.objects.len());
                }
                None => {
                    documents +=
                        self.read_any(&Source::new("", piece.to_owned()), |objects| progress(&name, objects)).ok()?
                }
            }
            Some(())
        })?;
        (documents > 0).then_some(())
    }

    /// Adds an object, or replaces the one of the same name.
    pub fn insert(&mut self, object: Object) {
        let Metadata { namespace, name, .. } = object.metadata();
        let only = object.kind().info().only;
        if !only.is_empty() && !only.iter().any(|wanted| wanted.name == name) {
            return;
        }
        let name = match (object.kind(), object.type_name()) {
            (Kind::Workload(kind), (api_version, kind_name)) if *kind == UNLISTED => {
                format!("{kind_name}.{}/{name}", group_of(api_version)).into()
            }
            _ => name.clone(),
        };
        let at = *self.positions.entry((object.kind(), namespace.clone(), name)).or_insert(self.objects.len());
        match self.objects.get_mut(at) {
            Some(old) => *old = object,
            None => self.objects.push(object),
        }
    }

    /// Adds the objects of a file, passing over kinds that berth has no use for. `progress` hears the running total.
    pub fn read(&mut self, source: &Source, progress: impl FnMut(usize)) -> Result<(), Error> {
        if self.read_any(source, progress)? == 0 { Err(Error::in_file(&source.name, "it is empty")) } else { Ok(()) }
    }

    /// Returns how many documents there were.
    fn read_any(&mut self, source: &Source, progress: impl FnMut(usize)) -> Result<usize, Error> {
        let shared = RefCell::new((self, progress));
        let add = |object| {
            let (inventory, progress) = &mut *shared.borrow_mut();
            inventory.insert(as_stored(object));
            progress(inventory.objects.len());
        };
        lists::each_object(source, &mut |item| decode_item(item.get()).map(add).is_some(), |document| {
            let object = shared.borrow_mut().0.interpret(source, document?)?;
            object.into_iter().for_each(add);
            Ok(())
        })
    }

    /// Takes note of a header or a policy, or returns the object that the document is.
    fn interpret(&mut self, source: &Source, mut document: Document) -> Result<Option<Object>, Error> {
        let is_own = |kind| document.kind_name() == kind && document.api_version().starts_with("berth.dev/");
        self.describes_a_cluster |= document.is_list() || document.kind().is_some() || is_own("Snapshot");
        if is_own("Policy") {
            let policy = document.decode(source, PhantomData)?;
            self.stated_policy = Some(policy::checked(policy, source, &document, Field::default())?);
        } else if is_own("Snapshot") {
            let Header { taken_at, policy, kinds_read } = read_header(source, &document)?;
            self.has_bare_pods |= kinds_read.is_none();
            let is_listed = |kind: &Kind| {
                kinds_read
                    .as_ref()
                    .map_or(*kind == Kind::Pod, |read| read.iter().any(|title| title == kind.info().title))
            };
            self.kinds_read.extend(Kind::all().filter(is_listed));
            self.stated_policy = Some(policy);
            self.taken_at = Some(self.taken_at.map_or(taken_at, |other| other.min(taken_at)));
        }
        if document.kind().is_none_or(Kind::is_custom) {
            let may_be_a_workload = ["spec", "podSets"].iter().any(|key| document.value.get(key).is_some());
            if may_be_a_workload && group_of(document.api_version()).contains('.') {
                self.unread_custom.push(document.value.to_string());
            }
            return Ok(None);
        }
        match document.kind().map(|kind| document.object(source, kind)).transpose()? {
            Some(object) if object.metadata().name.is_empty() => {
                Err(document.error(source, &Field::at("/metadata/name"), "an object of a cluster needs a name"))
            }
            object => Ok(object),
        }
    }

    /// Adds a custom resource if it makes pods. The error says which object is left out, and why.
    pub fn insert_custom(&mut self, json: &str, policy: &Policy) -> Result<(), String> {
        let object: Value =
            serde_json::from_str(json).map_err(|error| format!("a custom resource is left out: {error}"))?;
        match Workload::read_custom(&object, &policy.workload_kinds) {
            Ok(Some(workload)) => self.insert(as_stored(Object::Workload(Box::new(workload)))),
            Ok(None) => {}
            Err(problem) => {
                let [kind, name] =
                    [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
                return Err(format!("{kind} {name} is left out: {problem}"));
            }
        }
        Ok(())
    }

    /// To be called once every object is in. Returns what [`Self::insert_custom`] says of those that are left out.
    pub fn settle(&mut self, policy: &Policy) -> Vec<String> {
        let unread = std::mem::take(&mut self.unread_custom);
        let left_out = unread.iter().filter_map(|json| self.insert_custom(json, policy).err()).collect();
        let resolved = |workload: &Workload| {
            let reference = workload.reference.as_ref()?;
            let target = self.find(reference.kind, &workload.metadata.namespace, &reference.name)?.downcast()?;
            let mut workload = workload.clone();
            workload.resolve(target);
            Some(Object::Workload(Box::new(workload)))
        };
        let resolved: Vec<_> = self.objects.iter().filter_map(Object::downcast).filter_map(resolved).collect();
        resolved.into_iter().for_each(|workload| self.insert(workload));
        left_out
    }

    /// The policy in berth's namespace, or else one that a file states. A ConfigMap of that name anywhere else is
    /// anyone's to write.
    pub fn policy(&self, namespace: &str) -> Result<Policy, Error> {
        match self.find(Kind::ConfigMap, namespace, POLICY_CONFIG_MAP) {
            Some(Object::ConfigMap(map)) => policy::from_config_map(map),
            _ => Ok(self.stated_policy.clone().unwrap_or_default()),
        }
    }

    pub fn has_a_policy(&self, namespace: &str) -> bool {
        self.stated_policy.is_some() || self.find(Kind::ConfigMap, namespace, POLICY_CONFIG_MAP).is_some()
    }

    pub fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let in_place = |namespace: &str| self.positions.get(&(kind, namespace.into(), name.into()));
        self.objects.get(*in_place(namespace).or_else(|| in_place("").filter(|_| !kind.is_namespaced()))?)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects.iter().filter_map(Object::downcast::<Pod>).filter(|pod| !pod.is_finished())
    }

    /// The workload that controls a pod, if it is of a built-in kind.
    pub fn controller_of(&self, pod: &Pod) -> Option<&Workload> {
        self.controller_among(BUILT_IN_KINDS.iter(), &pod.metadata)
    }

    /// The kind and the name of what a pod belongs to: its Deployment, say, or else its controller, or else itself.
    pub fn workload_of<'a>(&'a self, pod: &'a Pod) -> (&'a str, &'a Text) {
        let above = self.controller_of(pod).and_then(|controller| controller.metadata.controller());
        above.or(pod.metadata.controller()).map_or(("Pod", &pod.metadata.name), |owner| (&owner.kind, &owner.name))
    }

    pub fn controller_among(
        &self,
        kinds: impl Iterator<Item = &'static WorkloadKind>,
        of: &Metadata,
    ) -> Option<&Workload> {
        let owner = of.controller()?;
        let mut kinds = kinds.filter(|kind| kind.info.name == owner.kind);
        kinds.find_map(|kind| self.find(Kind::Workload(kind), &of.namespace, &owner.name)?.downcast())
    }

    /// Where nothing says what was listed, a family with no object at all was not.
    pub fn has_read(&self, family: Family) -> bool {
        let was_listed = family.kinds().iter().all(|kind| self.kinds_read.contains(kind));
        let has_any = || self.objects.iter().any(|object| family.kinds().contains(&object.kind()));
        !self.ignored.contains(&family) && (was_listed || has_any())
    }

    fn ignores(&self, object: &Object) -> bool {
        Family::of(object.kind()).is_some_and(|family| self.ignored.contains(&family))
    }

    pub fn snapshot(&self, policy: Policy) -> Snapshot {
        let mut interner = Interner::default();
        let mut snapshot = Snapshot::default();
        let cluster = &mut snapshot.cluster;
        cluster.unread = Family::ALL.into_iter().filter(|family| !self.has_read(*family)).collect();
        cluster.has_bare_pods = self.has_bare_pods;
        cluster.bound_pods = (!self.ignored.contains(&Family::Pods)).then(BoundPods::default);
        let mut objects: Vec<_> = self.objects.iter().filter(|object| !self.ignores(object)).collect();
        // Nodes take their slots in the order of their names, so every list of them comes out sorted.
        objects.sort_by_key(|object| (object.kind() == Kind::Node).then(|| &object.metadata().name));
        let cached = objects.into_iter().filter_map(|object| CachedObject::of(object, &mut interner));
        snapshot.with(cached.chain([CachedObject::Policy(Arc::new(policy))]))
    }

    /// The snapshot file: the objects' slim views under a header.
    pub fn to_file(&self, policy: &Policy) -> impl Serialize {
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
            other => !self.ignores(other),
        };
        let families = Family::ALL.into_iter().filter(|family| self.has_read(*family));
        let kinds_read = families.flat_map(Family::kinds).map(|kind| kind.info().title).collect();
        File {
            api_version: SNAPSHOT_API_VERSION,
            kind: "Snapshot",
            format_version: FORMAT_VERSION,
            taken_at: self
                .taken_at
                .unwrap_or_else(|| Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()),
            policy: policy.clone(),
            kinds_read: (!self.has_bare_pods).then_some(kinds_read),
            items: self.objects.iter().filter(is_kept).map(Object::typed).collect(),
        }
    }
}

/// A sound JSON object of a known kind, straight from its text. Any other takes the slower way, which can say what is
/// wrong.
fn decode_item(text: &str) -> Option<Object> {
    let [api_version, kind] = ["/apiVersion", "/kind"].map(|pointer| raw::name_at(text.as_bytes(), pointer));
    stored::from_json(Kind::of(&api_version?, &kind?)?, text).ok().filter(|object| !object.metadata().name.is_empty())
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

fn read_header(source: &Source, document: &Document) -> Result<Header, Error> {
    let version = document.value.get("formatVersion").unwrap_or(&Value::Null);
    if version.as_u64() != Some(FORMAT_VERSION) {
        let message = format!(
            "this berth reads snapshots of format {FORMAT_VERSION}, not {version}: upgrade berth, or take a new one"
        );
        return Err(document.error(source, &Field::at("/formatVersion"), &message));
    }
    if document.value.get("takenAt").is_none() {
        return Err(Error::in_file(&source.name, "the snapshot is truncated: it does not end with `takenAt`"));
    }
    let header: Header = document.decode(source, PhantomData)?;
    Ok(Header { policy: policy::checked(header.policy, source, document, Field::at("/policy"))?, ..header })
}

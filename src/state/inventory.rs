//! A cluster as a plain list of objects, from files or from lists. A command builds its snapshot from this.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde_json::Value;

use super::{CachedObject, Snapshot};
use crate::model::custom::{CUSTOM_KINDS, UNLISTED};
use crate::model::{
    BUILT_IN_KINDS, Family, Kind, Metadata, Object, POLICY_CONFIG_MAP, Pod, PriorityClass, Text, Workload,
    WorkloadKind, group_of, workload_names,
};
use crate::scheduling::{BoundPods, Interner};
use crate::tenancy::Policy;

#[derive(Default)]
pub struct Inventory {
    pub objects: Vec<Object>,
    /// The kinds that were listed, of an API server or for a snapshot. There may well be no object of one.
    pub kinds_read: BTreeSet<Kind>,
    /// Left out, though a file may hold some.
    pub ignored: Vec<Family>,
    /// What the API server has, and berth was refused or could not decode, in whole or in part.
    pub missed: Vec<Family>,
    /// A snapshot is from a berth that read pods, but not their claims or conditions.
    pub has_bare_pods: bool,
    /// A snapshot's, or one that stands as a document of its own.
    pub stated_policy: Option<Policy>,
    /// The JSON of the custom resources in files, until the policy is there to say how to read them.
    pub unread_custom: Vec<String>,
    positions: HashMap<(Kind, Text, Text), usize>,
    interner: Interner,
    /// The positions of the pods, by namespace and by each name that their workload may have.
    by_workload: OnceLock<HashMap<(Text, Text), Vec<usize>>>,
}

impl Inventory {
    /// Adds an object, or replaces the one of the same name.
    pub fn insert(&mut self, mut object: Object) {
        if let Object::Pod(pod) = &mut object {
            self.interner.pod(pod);
        }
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
        self.by_workload.take();
        let at = *self.positions.entry((object.kind(), namespace.clone(), name)).or_insert(self.objects.len());
        match self.objects.get_mut(at) {
            Some(old) => *old = object,
            None => self.objects.push(object),
        }
    }

    /// Forgets all but the first objects, so that a list can start again.
    pub fn truncate(&mut self, len: usize) {
        self.objects.truncate(len);
        self.by_workload.take();
        self.positions.retain(|_, at| *at < len);
    }

    /// Adds a custom resource if it makes pods. The error says which object is left out, and why.
    pub fn insert_custom(&mut self, json: &str, policy: &Policy) -> Result<(), String> {
        let object: Value =
            serde_json::from_str(json).map_err(|error| format!("a custom resource is left out: {error}"))?;
        match Workload::read_custom(&object, &policy.workload_kinds) {
            Ok(Some(workload)) => {
                let mut object = Object::Workload(Box::new(workload));
                object.default_namespace("default");
                self.insert(object);
            }
            Ok(None) => {}
            Err(problem) => {
                self.missed.push(Family::Workloads);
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
            let target =
                self.find(Kind::Workload(reference.kind), &workload.metadata.namespace, &reference.name)?.downcast()?;
            let mut workload = workload.clone();
            workload.resolve(target);
            Some(Object::Workload(Box::new(workload)))
        };
        let resolved: Vec<_> = self.objects.iter().filter_map(Object::downcast).filter_map(resolved).collect();
        resolved.into_iter().for_each(|workload| self.insert(workload));

        // A pod that was written by hand may name its class, and lack the priority.
        let classes: Vec<_> = self.objects.iter().filter_map(Object::downcast::<PriorityClass>).cloned().collect();
        for object in &mut self.objects {
            if let Object::Pod(pod) = object {
                pod.spec.resolve_priority(classes.iter());
            }
        }
        left_out
    }

    pub fn has_a_policy(&self, namespace: &str) -> bool {
        self.stated_policy.is_some() || self.find(Kind::ConfigMap, namespace, POLICY_CONFIG_MAP).is_some()
    }

    pub fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let in_place = |namespace: &str| self.positions.get(&(kind, namespace.into(), name.into()));
        self.objects.get(*in_place(namespace).or_else(|| in_place("").filter(|_| !kind.is_namespaced()))?)
    }

    /// A finished one too.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        self.find(Kind::Pod, namespace, name)?.downcast()
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects.iter().filter_map(Object::downcast::<Pod>).filter(|pod| !pod.is_finished())
    }

    /// For a workload of a built-in kind.
    pub fn count_pods_of(&self, workload: &Workload) -> usize {
        let by_workload = self.by_workload.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::default();
            for (at, metadata) in self.objects.iter().map(Object::metadata).enumerate() {
                for name in metadata.controller().into_iter().flat_map(workload_names) {
                    index.entry((metadata.namespace.clone(), name.into())).or_default().push(at);
                }
            }
            index
        });
        let positions = by_workload.get(&(workload.metadata.namespace.clone(), workload.metadata.name.clone()));
        let pods = positions.into_iter().flatten().filter_map(|at| self.objects.get(*at)?.downcast::<Pod>());
        let is_own =
            |pod: &Pod| pod.metadata.controller().is_some_and(|owner| workload.owns(owner, &pod.metadata.labels));
        pods.filter(|pod| !pod.is_finished() && is_own(pod)).count()
    }

    pub fn pending_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods().filter(|pod| pod.spec.node_name.is_empty())
    }

    /// The workloads that will make pods from a template of their own.
    pub fn active_workloads(&self) -> impl Iterator<Item = &Object> {
        let is_active = |workload: &Workload| {
            !workload.is_generated() && !workload.is_retired() && !self.has_the_maker_of(workload)
        };
        self.objects.iter().filter(move |object| object.downcast().is_some_and(is_active))
    }

    /// Whether it has the custom resource that answers for a workload, as a Rollout does for its ReplicaSets.
    fn has_the_maker_of(&self, workload: &Workload) -> bool {
        let makers = CUSTOM_KINDS.iter().filter(|kind| kind.through == Some(workload.kind.info.name));
        self.controller_among(makers, &workload.metadata).is_some_and(|maker| !maker.pod_sets.is_empty())
    }

    /// The workload that controls a pod, if it is of a built-in kind.
    pub fn controller_of(&self, pod: &Pod) -> Option<&Workload> {
        self.controller_among(BUILT_IN_KINDS.iter(), &pod.metadata)
    }

    /// The kind and the name of what a pod belongs to: its Deployment, say, or else its controller, or else itself.
    pub fn workload_of<'a>(&'a self, pod: &'a Pod) -> (&'a str, &'a Text) {
        let above = self.controller_of(pod).and_then(|controller| controller.metadata.controller());
        let owner = above.or(pod.metadata.controller()).filter(|owner| owner.kind != "Node");
        owner.map_or(("Pod", &pod.metadata.name), |owner| (&owner.kind, &owner.name))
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

    pub fn ignores(&self, object: &Object) -> bool {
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
        let to_place = self.pending_pods().filter(|pod| pod.metadata.daemon_set().is_some());
        let to_place = to_place.map(|pod| CachedObject::Other(Arc::new(Object::Pod(Box::new(pod.clone())))));
        snapshot.with(cached.chain(to_place).chain([CachedObject::Policy(Arc::new(policy))]))
    }
}

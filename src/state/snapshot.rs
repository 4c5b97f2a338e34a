//! All that a decision reads. A clone of a snapshot is cheap.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::CachedObject;
use crate::model::{Kind, LimitRange, Namespace, Pod, RuntimeClass, Text, Workload};
use crate::scheduling::{Cluster, IndexedNode, Pool};
use crate::tenancy::{NamespaceAccess, Policy, Tenancy};

/// A pool's source and name.
type PoolKey = (Option<(Kind, Text)>, Text);

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    pub tenancy: Tenancy,
    /// The pools that objects describe. The cluster has the policy's too.
    found_pools: Arc<BTreeMap<PoolKey, Arc<Pool>>>,
    changed: Changed,
}

/// Which derived parts [`Snapshot::refresh`] has to rebuild.
#[derive(Clone, Copy, Debug, Default)]
struct Changed {
    groups: bool,
    pools: bool,
    nodes: bool,
}

impl Snapshot {
    /// Adds an object, or replaces the one of the same name. A bound pod is not replaced: remove its old version first.
    pub fn insert(&mut self, object: CachedObject) {
        self.note(&object);
        match object {
            CachedObject::Node(node) => {
                let was = self.cluster.nodes.get(&node.name).and_then(|old| self.tenancy.remembered_by(old));
                self.changed.groups |= was != self.tenancy.remembered_by(&node);
                self.cluster.insert_node(node);
            }
            CachedObject::Namespace(namespace) => {
                Arc::make_mut(&mut self.cluster.namespaces).insert(namespace.metadata.name.clone(), namespace);
            }
            CachedObject::BoundPod(pod) => self.cluster.bind(&pod),
            CachedObject::Pool(pool) => {
                Arc::make_mut(&mut self.found_pools).insert((pool.source.clone(), pool.name.clone()), pool);
            }
            CachedObject::AutoscalerStatus(status) => self.cluster.autoscalers.push(status),
            CachedObject::Policy(policy) => self.tenancy.policy = policy,
            CachedObject::Other(object) => self.cluster.store(object),
        }
    }

    pub fn remove(&mut self, object: &CachedObject) {
        self.note(object);
        match object {
            CachedObject::Node(node) => {
                self.changed.groups |= self.tenancy.remembered_by(node).is_some();
                self.cluster.nodes.remove(&node.name);
            }
            CachedObject::Namespace(namespace) => {
                Arc::make_mut(&mut self.cluster.namespaces).remove(&namespace.metadata.name);
            }
            CachedObject::BoundPod(pod) => self.cluster.unbind(pod),
            CachedObject::Pool(pool) => {
                Arc::make_mut(&mut self.found_pools).remove(&(pool.source.clone(), pool.name.clone()));
            }
            CachedObject::AutoscalerStatus(status) => {
                if let Some(at) = self.cluster.autoscalers.iter().position(|each| each == status) {
                    self.cluster.autoscalers.remove(at);
                }
            }
            CachedObject::Policy(_) => self.tenancy.policy = Arc::default(),
            CachedObject::Other(object) => {
                self.cluster.discard(object.kind(), &object.metadata().namespace, &object.metadata().name);
            }
        }
    }

    /// Moves one object from its `old` version to its `new` one.
    pub fn replace(&mut self, old: Option<&CachedObject>, new: Option<CachedObject>) {
        // A node that is replaced in place keeps its slot, and only the labels that differ are indexed again.
        let keeps_its_slot = matches!(new, Some(CachedObject::Node(_)));
        if !keeps_its_slot && let Some(old) = old {
            self.remove(old);
        }
        if let Some(new) = new {
            self.insert(new);
        }
    }

    fn note(&mut self, object: &CachedObject) {
        self.changed.groups |= matches!(object, CachedObject::Namespace(_) | CachedObject::Policy(_));
        self.changed.pools |= matches!(object, CachedObject::Pool(_) | CachedObject::Policy(_));
        self.changed.nodes |= matches!(object, CachedObject::Node(_));
    }

    /// Whether a node, a pool, a namespace or the policy has changed since the last [`Self::refresh`].
    pub fn has_lasting_changes(&self) -> bool {
        self.changed.groups || self.changed.pools || self.changed.nodes
    }

    /// To be called after a batch of changes, before the next decision.
    pub fn refresh(&mut self) {
        let Changed { groups, pools, nodes } = std::mem::take(&mut self.changed);
        let pools = pools || (nodes && self.found_pools.values().any(|pool| pool.is_static()));
        if pools {
            let policy = &self.tenancy.policy;
            let growing = self.found_pools.values().filter(|pool| pool.grows(&self.cluster.nodes)).cloned();
            self.cluster.pools = policy.growing_pools().chain(growing).collect();
            self.cluster.startup_taints =
                self.found_pools.values().flat_map(|pool| &pool.startup_taints).cloned().collect();
            self.cluster.temporary_taints.clone_from(&policy.passing_taints);
            self.cluster.pools_complete = policy.pools_complete;
        }
        if pools || nodes {
            self.cluster.refresh();
        }
        self.cluster.devices.refresh(&self.cluster.nodes, &self.cluster.objects);
        if groups {
            self.tenancy.regroup(&self.cluster);
        }
        if groups || nodes || pools {
            self.tenancy.reindex(&self.cluster);
        }
    }

    /// The snapshot with some objects added or replaced.
    pub fn with(&self, objects: impl IntoIterator<Item = CachedObject>) -> Self {
        let mut snapshot = self.clone();
        objects.into_iter().for_each(|object| snapshot.insert(object));
        snapshot.refresh();
        snapshot
    }

    pub fn policy(&self) -> &Policy {
        &self.tenancy.policy
    }

    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.cluster.namespaces.get(name).map(Arc::as_ref)
    }

    pub fn node(&self, name: &str) -> Option<&IndexedNode> {
        self.cluster.nodes.get(name).map(Arc::as_ref)
    }

    pub fn access<'a>(&'a self, namespace: &'a str) -> NamespaceAccess<'a> {
        self.tenancy.access(namespace, self.namespace(namespace))
    }

    /// For a stored pod, whose owner is taken at its word.
    pub fn access_of_pod<'a>(&'a self, pod: &'a Pod) -> NamespaceAccess<'a> {
        self.access(&pod.metadata.namespace).for_pods_of(pod.metadata.controller())
    }

    pub fn access_of_workload<'a>(&'a self, workload: &'a Workload) -> NamespaceAccess<'a> {
        self.access(&workload.metadata.namespace).for_workload(workload)
    }

    /// A Binding has only its pod's name. A command holds the DaemonSets' Pending pods, and the server reads one live.
    pub fn pod_to_place(&self, namespace: &str, name: &str) -> Option<&Pod> {
        self.cluster.objects.get(Kind::Pod, namespace, name)
    }

    pub fn runtime_class(&self, pod: &Pod) -> Option<&RuntimeClass> {
        self.cluster.objects.get(Kind::RuntimeClass, "", &pod.spec.runtime_class_name)
    }

    pub fn limit_ranges(&self, namespace: &str) -> impl Iterator<Item = &LimitRange> + use<'_> {
        self.cluster.objects.list(Kind::LimitRange, namespace)
    }
}

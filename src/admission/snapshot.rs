//! All that a decision reads. A snapshot is built from facts, and a clone of one is cheap.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Body, Kind, LimitRange, Namespace, Object, Pod, RuntimeClass, Text};
use crate::scheduling::{Cluster, IndexedNode, Pool, Resident, Sharing};
use crate::tenancy::{Policy, Standing, Tenancy};

pub const AUTOSCALER_NAMESPACE: &str = "kube-system";
pub const AUTOSCALER_CONFIG_MAP: &str = "cluster-autoscaler-status";

/// What one object means to berth. Two versions of an object that give equal facts differ in nothing that matters.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Node(Arc<IndexedNode>),
    Namespace(Arc<Namespace>),
    Resident(Resident),
    /// Under the kind and the namespace of the object that describes it.
    Pool(Kind, Text, Arc<Pool>),
    RuntimeClass(Arc<RuntimeClass>),
    LimitRange(Arc<LimitRange>),
    Autoscaler,
    Policy(Arc<Policy>),
}

impl Fact {
    /// The policy's ConfigMap is not read here, because reading it can fail.
    pub fn of(object: &Object, sharing: &mut Sharing) -> Option<Self> {
        let pool = |pool| Self::Pool(object.kind, object.metadata().namespace.clone(), Arc::new(pool));
        match &object.body {
            Body::Node(node) => Some(Self::Node(Arc::new(IndexedNode::new(node, |text| sharing.text(text))))),
            Body::Namespace(namespace) => Some(Self::Namespace(Arc::new(Namespace::clone(namespace)))),
            Body::Pod(pod) => Resident::of(pod, sharing).map(Self::Resident),
            Body::NodeGroup(group) if object.kind == Kind::NodePool => Some(pool(Pool::from_karpenter(group))),
            Body::NodeGroup(group) => Pool::from_cluster_api(group).map(pool),
            Body::RuntimeClass(class) => Some(Self::RuntimeClass(Arc::new(RuntimeClass::clone(class)))),
            Body::LimitRange(range) => Some(Self::LimitRange(Arc::new(LimitRange::clone(range)))),
            Body::ConfigMap(map) => (map.metadata.namespace == AUTOSCALER_NAMESPACE
                && map.metadata.name == AUTOSCALER_CONFIG_MAP)
                .then_some(Self::Autoscaler),
            Body::Workload(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    pub tenancy: Tenancy,
    runtime_classes: Arc<HashMap<Text, Arc<RuntimeClass>>>,
    limit_ranges: Arc<HashMap<Text, BTreeMap<Text, Arc<LimitRange>>>>,
    found_pools: Arc<BTreeMap<(Kind, Text, Text), Arc<Pool>>>,
    has_autoscaler: bool,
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
    /// Adds a fact, or replaces the one of the same name. A resident has no name: remove its old version first.
    pub fn insert(&mut self, fact: Fact) {
        self.note(&fact);
        match fact {
            Fact::Node(node) => self.cluster.nodes.insert(node),
            Fact::Namespace(namespace) => {
                Arc::make_mut(&mut self.cluster.namespaces).insert(namespace.metadata.name.clone(), namespace);
            }
            Fact::Resident(pod) => self.cluster.residents.get_or_insert_default().insert(&pod),
            Fact::Pool(kind, namespace, pool) => {
                Arc::make_mut(&mut self.found_pools).insert((kind, namespace, pool.name.clone()), pool);
            }
            Fact::RuntimeClass(class) => {
                Arc::make_mut(&mut self.runtime_classes).insert(class.metadata.name.clone(), class);
            }
            Fact::LimitRange(range) => {
                let ranges = Arc::make_mut(&mut self.limit_ranges).entry(range.metadata.namespace.clone()).or_default();
                ranges.insert(range.metadata.name.clone(), range);
            }
            Fact::Autoscaler => self.has_autoscaler = true,
            Fact::Policy(policy) => self.tenancy.policy = policy,
        }
    }

    pub fn remove(&mut self, fact: &Fact) {
        self.note(fact);
        match fact {
            Fact::Node(node) => self.cluster.nodes.remove(&node.name),
            Fact::Namespace(namespace) => {
                drop(Arc::make_mut(&mut self.cluster.namespaces).remove(&namespace.metadata.name))
            }
            Fact::Resident(pod) => self.cluster.residents.iter_mut().for_each(|residents| residents.remove(pod)),
            Fact::Pool(kind, namespace, pool) => {
                Arc::make_mut(&mut self.found_pools).remove(&(*kind, namespace.clone(), pool.name.clone()));
            }
            Fact::RuntimeClass(class) => drop(Arc::make_mut(&mut self.runtime_classes).remove(&class.metadata.name)),
            Fact::LimitRange(range) => {
                let by_namespace = Arc::make_mut(&mut self.limit_ranges);
                if let Some(ranges) = by_namespace.get_mut(&range.metadata.namespace) {
                    ranges.remove(&range.metadata.name);
                    if ranges.is_empty() {
                        by_namespace.remove(&range.metadata.namespace);
                    }
                }
            }
            Fact::Autoscaler => self.has_autoscaler = false,
            Fact::Policy(_) => self.tenancy.policy = Arc::default(),
        }
    }

    /// Moves one object from its `old` meaning to its `new` one.
    pub fn replace(&mut self, old: Option<&Fact>, new: Option<Fact>) {
        // A node that is replaced in place keeps its slot, and only the labels that differ are indexed again.
        if let Some(old) = old.filter(|_| !matches!(new, Some(Fact::Node(_)))) {
            self.remove(old);
        }
        new.into_iter().for_each(|fact| self.insert(fact));
    }

    fn note(&mut self, fact: &Fact) {
        self.changed.groups |= matches!(fact, Fact::Namespace(_) | Fact::Policy(_));
        self.changed.pools |= matches!(fact, Fact::Pool(..) | Fact::Autoscaler | Fact::Policy(_));
        self.changed.nodes |= matches!(fact, Fact::Node(_));
    }

    /// To be called after a batch of changes, before the next decision.
    pub fn refresh(&mut self) {
        let Changed { groups, pools, nodes } = std::mem::take(&mut self.changed);
        if pools {
            let policy = &self.tenancy.policy;
            self.cluster.pools = policy.growing_pools().chain(self.found_pools.values().cloned()).collect();
            self.cluster.passing_taints.clone_from(&policy.passing_taints);
            self.cluster.unseen_pools = self.has_autoscaler && !policy.pools_complete;
        }
        if pools || nodes {
            self.cluster.refresh();
        }
        if groups {
            self.tenancy.regroup(&self.cluster);
        }
        if groups || nodes {
            self.tenancy.reindex(&self.cluster.nodes);
        }
    }

    /// The snapshot with some facts added or replaced.
    pub fn with(&self, facts: impl IntoIterator<Item = Fact>) -> Self {
        let mut snapshot = self.clone();
        facts.into_iter().for_each(|fact| snapshot.insert(fact));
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

    pub fn standing<'a>(&'a self, namespace: &'a str) -> Standing<'a> {
        self.tenancy.standing(namespace, self.namespace(namespace))
    }

    pub(super) fn runtime_class(&self, pod: &Pod) -> Option<&RuntimeClass> {
        self.runtime_classes.get(&pod.spec.runtime_class_name).map(Arc::as_ref)
    }

    pub(super) fn limit_ranges(&self, namespace: &str) -> impl Iterator<Item = &LimitRange> + use<'_> {
        self.limit_ranges.get(namespace).into_iter().flat_map(|ranges| ranges.values().map(Arc::as_ref))
    }
}

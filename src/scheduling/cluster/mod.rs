//! Everything that a verdict depends on.

mod changes;
pub mod devices;
pub mod free_room;
pub mod headroom;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::pods::bound_pods::Resident;
use super::pools::platform_keys;
use super::{BoundPods, Budget, Budgeted, Column, FreeRoom, NodeIndex, Pool};
use crate::model::{
    AutoscalerGroup, AutoscalerStatus, Collection, Effect, Family, Kind, Labels, Namespace, ObjectStore, Pod, PodGroup,
    Taint, Text, Workload,
};
use devices::DeviceIndex;

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: NodeIndex,
    pub namespaces: Arc<HashMap<Text, Arc<Namespace>>>,
    /// The pods on the nodes. Without them, a node with no room left counts as fitting.
    pub bound_pods: Option<BoundPods>,
    pub pools: Vec<Arc<Pool>>,
    /// The objects of every watched kind that needs no index of its own.
    pub objects: ObjectStore,
    /// The policy's `passingTaints`.
    pub temporary_taints: Vec<Text>,
    /// The taints that some group's nodes are born with and then lose.
    pub startup_taints: Arc<[Taint]>,
    /// The status of each that has left one in the cluster.
    pub autoscalers: Vec<Arc<AutoscalerStatus>>,
    /// The policy's `poolsComplete`.
    pub pools_complete: bool,
    /// What may have changed without berth hearing of it.
    pub stale: Vec<Collection>,
    /// What berth has not read, which is not the same as there being none.
    pub unread: Vec<Family>,
    /// The pods are from a snapshot that kept neither their claims nor their conditions.
    pub has_bare_pods: bool,
    /// These two repeat what the nodes, the pods and the objects say, so those change only by the methods in `changes`.
    pub free_room: FreeRoom,
    pub devices: DeviceIndex,
    /// Derived by [`Self::refresh`].
    pub taint_keys: Arc<[TaintKey]>,
}

/// Whether a node that fails a constraint fails it for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    /// Until someone edits the pod or the node.
    Lasting,
    /// Until other pods move, or the node's condition changes.
    Temporary,
}

/// A key and a blocking effect that some node or pool has a taint with.
#[derive(Debug)]
pub struct TaintKey {
    pub key: Text,
    pub effect: Effect,
    pub persistence: Persistence,
    /// The nodes, by value. There is one column, unless a file gives a node two such taints, or only a pool has any.
    pub columns: Vec<Arc<Column>>,
}

impl Cluster {
    /// To be called when nodes, pools or `temporary_taints` have changed.
    pub fn refresh(&mut self) {
        let mut columns = BTreeMap::<(&Text, &Effect), Vec<_>>::new();
        for column in self.nodes.taints() {
            columns.entry((&column.key, &column.effect)).or_default().push(column.nodes.clone());
        }
        for taint in self.pools.iter().flat_map(|pool| &pool.taints).filter(|taint| taint.effect.blocks()) {
            columns.entry((&taint.key, &taint.effect)).or_default();
        }
        let taint_key = |((key, effect), columns): ((&Text, &Effect), _)| TaintKey {
            key: key.clone(),
            effect: effect.clone(),
            persistence: self.persistence_of(key, effect),
            columns,
        };
        self.taint_keys = columns.into_iter().map(taint_key).collect();
        self.free_room.add_resources(&self.nodes, self.bound_pods.as_ref());
    }

    fn persistence_of(&self, key: &str, effect: &Effect) -> Persistence {
        let is_startup = self.startup_taints.iter().any(|taint| taint.key == key && taint.effect == *effect);
        if is_startup || platform_keys::is_temporary_taint(key, &self.temporary_taints) {
            Persistence::Temporary
        } else {
            Persistence::Lasting
        }
    }

    /// Empty too where the pods are not known.
    pub fn pods_on(&self, node: &str) -> &[Resident] {
        self.bound_pods.as_ref().and_then(|pods| pods.load(node)).map_or(&[][..], |load| &load.pods)
    }

    /// The node of each of a workload's pods.
    pub fn hosts_of(&self, workload: &Workload, budget: &Budget) -> Budgeted<Vec<&Text>> {
        let mut hosts = Vec::new();
        for (class, nodes) in self.bound_pods.iter().flat_map(|pods| pods.classes().named_after(workload)) {
            budget.spend(4)?;
            if class.is_of(workload) {
                budget.spend(nodes.len())?;
                hosts.extend(nodes.iter().rev());
            }
        }
        Ok(hosts)
    }

    /// What it costs to make the first change to a clone, which copies a few numbers for each node.
    pub fn steps_to_change(&self) -> usize {
        200 + self.nodes.len() / 8
    }

    pub fn review_budget(&self) -> Budget {
        Budget::for_one_review(self.nodes.len(), self.bound_pods.as_ref().map_or(0, BoundPods::len))
    }

    /// Whether an autoscaler may add nodes of a shape that no pool here describes.
    pub fn has_unseen_pools(&self) -> bool {
        !self.autoscalers.is_empty() && !self.pools_complete
    }

    pub fn node_groups(&self) -> impl Iterator<Item = &AutoscalerGroup> {
        self.autoscalers.iter().flat_map(|status| &status.0.node_groups)
    }

    /// How many pods of this one's PodGroup must have nodes for any to start.
    pub fn gang_size(&self, pod: &Pod) -> Option<i64> {
        let name = &pod.spec.scheduling_group.pod_group_name;
        let group: &PodGroup = self.objects.get(Kind::PodGroup, &pod.metadata.namespace, name)?;
        Some(group.spec.scheduling_policy.gang.min_count)
    }

    pub fn has_read(&self, family: Family) -> bool {
        !self.unread.contains(&family)
    }

    /// The first of these kinds that is stale.
    pub fn stale_among(&self, kinds: &[Kind]) -> Option<Collection> {
        self.stale.iter().copied().find(|collection| kinds.contains(&collection.kind))
    }

    /// A stale collection that could hide a pool.
    pub fn stale_pools(&self) -> Option<Collection> {
        let hides_a_pool = |collection: &Collection| {
            Pool::KINDS.contains(&collection.kind)
                || (*collection == Collection::AUTOSCALER_STATUS && !self.pools_complete)
        };
        self.stale.iter().copied().find(hides_a_pool)
    }

    pub fn namespace_labels(&self, name: &str) -> Option<&Labels> {
        self.namespaces.get(name).map(|namespace| &namespace.metadata.labels)
    }
}

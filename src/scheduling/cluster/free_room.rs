//! What is free on each node, by slot. On a full cluster every node is looked at for every pod that finds no room, and
//! this makes that look cheap. It repeats what the nodes and the pods say, so they must change through the methods here.

use std::sync::Arc;

use crate::model::Text;
use crate::scheduling::{BoundPod, BoundPods, Cluster, EquivalenceClass, IndexedNode};

/// What nearly every pod asks for.
const RESOURCES: [&str; 3] = ["cpu", "memory", "pods"];

/// For each of [`RESOURCES`].
#[derive(Clone, Debug, Default)]
pub struct FreeRoom([Vec<Option<i64>>; RESOURCES.len()]);

/// `None` for a node that has reported no size.
pub fn free_on(node: &IndexedNode, pods: &BoundPods, resource: &str) -> Option<i64> {
    let requested = pods.load(&node.name).map_or(0, |load| load.requested(resource));
    Some(i64::try_from(i128::from(node.offers(resource)?) - requested).unwrap_or(i64::MIN))
}

impl FreeRoom {
    pub fn by_slot(&self, resource: &str) -> Option<&[Option<i64>]> {
        RESOURCES.into_iter().zip(&self.0).find(|(name, _)| *name == resource).map(|(_, by_slot)| by_slot.as_slice())
    }
}

impl Cluster {
    /// Counts the free room, and keeps it up to date from now on. That pays only where very many pods are judged.
    pub fn count_free_room(&mut self) {
        if self.bound_pods.is_some() {
            self.free_room = Some(Arc::default());
            self.nodes.all().clone().ones().for_each(|slot| self.recount(slot));
        }
    }

    pub fn insert_node(&mut self, node: Arc<IndexedNode>) {
        self.nodes.insert(node.clone());
        self.recount_on(&node.name);
    }

    pub fn bind(&mut self, pod: &BoundPod) {
        self.bound_pods.get_or_insert_default().insert(pod);
        self.recount_on(pod.node());
    }

    pub fn unbind(&mut self, pod: &BoundPod) {
        if let Some(pods) = &mut self.bound_pods {
            pods.remove(pod);
        }
        self.recount_on(pod.node());
    }

    /// Takes off the pods of one namespace on one node that `leaves` picks by name and class. Returns their names.
    pub fn unbind_on(
        &mut self,
        node: &Text,
        namespace: &str,
        leaves: impl Fn(&Text, &EquivalenceClass) -> bool,
    ) -> Vec<Text> {
        let names = self.bound_pods.as_mut().map(|pods| pods.remove_on(node, namespace, leaves));
        self.recount_on(node);
        names.unwrap_or_default()
    }

    fn recount_on(&mut self, node: &str) {
        if self.free_room.is_some()
            && let Some(slot) = self.nodes.slot(node)
        {
            self.recount(slot);
        }
    }

    fn recount(&mut self, slot: usize) {
        let (Some(room), Some(node), Some(pods)) = (&mut self.free_room, self.nodes.at(slot), &self.bound_pods) else {
            return;
        };
        for (resource, by_slot) in RESOURCES.into_iter().zip(&mut Arc::make_mut(room).0) {
            by_slot.resize(by_slot.len().max(slot + 1), None);
            by_slot[slot] = free_on(node, pods, resource);
        }
    }
}

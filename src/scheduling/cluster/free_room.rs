//! What is free on each node, by slot. On a full cluster every node is looked at for every pod that finds no room, and
//! this makes that look take a nanosecond.

use std::sync::Arc;

use crate::model::{CsiNode, Text};
use crate::scheduling::pods::bound_pods::Load;
use crate::scheduling::{BoundPods, IndexedNode, NodeIndex, NodeSet};

/// Any more are worked out node by node.
const MOST_RESOURCES: usize = 32;

/// A number for each slot. `i64::MAX` stands for none.
#[derive(Clone, Debug, Default)]
pub struct BySlot(Arc<Vec<i64>>);

#[derive(Clone, Debug, Default)]
pub struct FreeRoom {
    resources: Vec<(Text, BySlot)>,
    /// At least this many more volumes can be attached, of any driver.
    pub attachments: BySlot,
    pub lowest_priority: BySlot,
}

fn free_beside(node: &IndexedNode, load: Option<&Load>, resource: &str) -> Option<i64> {
    let requested = load.map_or(0, |load| load.requested(resource));
    Some(i64::try_from(i128::from(node.offers(resource)?) - requested).unwrap_or(i64::MIN))
}

/// `None` for a node that has reported no size.
pub fn free_on(node: &IndexedNode, pods: &BoundPods, resource: &str) -> Option<i64> {
    free_beside(node, pods.load(&node.name), resource)
}

impl BySlot {
    pub fn get(&self, slot: usize) -> Option<i64> {
        self.0.get(slot).copied().filter(|number| *number != i64::MAX)
    }

    fn set(&mut self, slot: usize, number: Option<i64>) {
        let number = number.unwrap_or(i64::MAX);
        if self.0.get(slot) != Some(&number) {
            let numbers = Arc::make_mut(&mut self.0);
            numbers.resize(numbers.len().max(slot + 1), i64::MAX);
            numbers[slot] = number;
        }
    }

    /// What [`Self::keep`] costs.
    pub fn steps(nodes: &NodeSet) -> usize {
        1 + nodes.count_ones(..) / 8
    }

    /// Keeps in `nodes` those whose number passes.
    pub fn keep(&self, nodes: &mut NodeSet, passes: impl Fn(i64) -> bool) {
        for (members, numbers) in nodes.as_mut_slice().iter_mut().zip(self.0.chunks(usize::BITS as usize)) {
            let mut untried = *members;
            while untried != 0 {
                let bit = untried.trailing_zeros() as usize;
                untried &= untried - 1;
                *members &= !(usize::from(numbers.get(bit).is_some_and(|number| !passes(*number))) << bit);
            }
        }
    }
}

impl FreeRoom {
    pub fn of(&self, resource: &str) -> Option<&BySlot> {
        self.resources.iter().find(|(name, _)| name == resource).map(|(_, free)| free)
    }

    /// Starts to count the resources that are new.
    pub(super) fn add_resources(&mut self, nodes: &NodeIndex, pods: Option<&BoundPods>) {
        let mut new: Vec<_> = nodes.resources().filter(|resource| self.of(resource).is_none()).collect();
        new.sort_by_key(|resource| (resource.contains('/'), *resource));
        for resource in new.into_iter().take(MOST_RESOURCES - self.resources.len()) {
            let mut free = BySlot::default();
            for (slot, node) in nodes.all().ones().filter_map(|slot| Some((slot, nodes.at(slot)?))) {
                free.set(slot, free_beside(node, pods.and_then(|pods| pods.load(&node.name)), resource));
            }
            self.resources.push((resource.clone(), free));
        }
    }

    pub(super) fn recount(&mut self, slot: usize, node: &IndexedNode, load: Option<&Load>, csi: Option<&CsiNode>) {
        for (resource, free) in &mut self.resources {
            free.set(slot, free_beside(node, load, resource));
        }
        let limit = csi.iter().flat_map(|csi| &csi.spec.drivers).filter_map(|driver| driver.allocatable.count).min();
        let left = limit.map(|limit| limit.saturating_sub(load.map_or(0, |load| load.claims)));
        self.attachments.set(slot, left.and_then(|left| left.try_into().ok()));
        self.lowest_priority.set(slot, load.and_then(Load::lowest_priority).map(i64::from));
    }
}

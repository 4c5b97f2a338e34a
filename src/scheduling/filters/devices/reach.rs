//! The slices that each node can reach, and the nodes that are so alike in them that one can be tried for all.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::model::{DeviceTaintRule, ResourceSliceSpec};
use crate::scheduling::cluster::devices::{DeviceIndex, fingerprint};
use crate::scheduling::filters::volumes;
use crate::scheduling::{Budgeted, Context, NodeSet};

pub struct Reachability<'a> {
    index: &'a DeviceIndex,
    /// The slices that name no node, each with the nodes that reach it.
    shared: Vec<(&'a ResourceSliceSpec, NodeSet)>,
    /// By slot, a fingerprint of the sets that it is in, of those that have been set apart.
    differences: Vec<u64>,
    sets: usize,
    counts_held_devices: bool,
    pub are_all_apart: bool,
}

impl<'a> Reachability<'a> {
    pub fn of(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<Self> {
        let (index, shared, differences) = (&context.cluster.devices, Vec::new(), Vec::new());
        let mut reach = Self { index, shared, differences, sets: 0, counts_held_devices: false, are_all_apart: false };
        for slice in index.shared_slices() {
            context.spend(4)?;
            let terms = slice.node_selector.as_ref().map(|selector| selector.node_selector_terms.as_slice());
            let reached = volumes::matching(context, terms, nodes)?;
            if !reached.is_clear() {
                reach.set_apart(context, &reached)?;
                reach.shared.push((slice, reached));
            }
        }
        Ok(reach)
    }

    pub fn has_shared_slices(&self) -> bool {
        !self.shared.is_empty()
    }

    pub fn slices_of(&self, slot: usize) -> Vec<&'a ResourceSliceSpec> {
        let shared = self.shared.iter().filter(|(_, nodes)| nodes.contains(slot)).map(|(slice, _)| *slice);
        self.index.slices_on(slot).chain(shared).collect()
    }

    /// From now on these nodes are like none but each other.
    pub fn set_apart(&mut self, context: &Context, nodes: &NodeSet) -> Budgeted<()> {
        context.spend(context.cluster.nodes.set_steps() + nodes.count_ones(..) / 8)?;
        self.sets += 1;
        let mark = fingerprint(("set", self.sets));
        nodes.ones().for_each(|slot| self.mark(slot, mark));
        Ok(())
    }

    /// From now on it counts which devices of a node have this value of an identifier.
    pub fn set_apart_by_value(&mut self, context: &Context, name: &str, value: &str) -> Budgeted<()> {
        context.spend(4)?;
        for (slot, place) in self.index.places_of(name, value) {
            context.spend(1)?;
            self.mark(slot, fingerprint((place, value)));
        }
        Ok(())
    }

    fn mark(&mut self, slot: usize, mark: u64) {
        self.differences.resize(self.differences.len().max(slot + 1), 0);
        self.differences[slot] = self.differences[slot].wrapping_add(mark);
    }

    /// A rule may pick devices by their names, which no fingerprint has.
    pub fn count_what_is_unavailable(&mut self, context: &Context, rules: &[&DeviceTaintRule]) -> Budgeted<()> {
        self.counts_held_devices = true;
        context.spend(2 * rules.len())?;
        for selector in rules.iter().filter_map(|rule| rule.spec.device_selector.as_ref()) {
            self.are_all_apart |= selector.pool.is_empty() && !selector.device.is_empty();
            for slot in self.index.slots_of(&selector.pool) {
                self.set_apart(context, &NodeSet::from_iter([*slot]))?;
            }
        }
        Ok(())
    }

    fn likeness(&self, slot: usize) -> u64 {
        if self.are_all_apart {
            return slot as u64;
        }
        let held = if self.counts_held_devices { self.index.held_on(slot) } else { 0 };
        self.index.model_on(slot).wrapping_add(held).wrapping_add(self.differences.get(slot).copied().unwrap_or(0))
    }

    /// Keeps in `nodes` those whose slices serve. `serves` is asked about one of each set of like nodes.
    pub fn keep(
        &self,
        context: &Context,
        nodes: &mut NodeSet,
        mut serves: impl FnMut(usize, &[&'a ResourceSliceSpec]) -> Budgeted<bool>,
    ) -> Budgeted<()> {
        context.spend(nodes.count_ones(..) / 4)?;
        let (mut outcomes, mut last) = (HashMap::default(), (None, true));
        for slot in nodes.clone().ones() {
            let likeness = self.likeness(slot);
            // Neighbours are mostly alike.
            if last.0 != Some(likeness) {
                let outcome = match outcomes.entry(likeness) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        context.spend(4 + self.shared.len() / 4)?;
                        *new.insert(serves(slot, &self.slices_of(slot))?)
                    }
                };
                last = (Some(likeness), outcome);
            }
            if !last.1 {
                nodes.remove(slot);
            }
        }
        Ok(())
    }
}

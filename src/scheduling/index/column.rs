//! Sets of nodes, and the nodes that carry each value of one label or taint.

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::ranking::Ranking;
use crate::model::Text;
use crate::scheduling::budget::steps_to_hash;

/// One bit for each slot of the node index.
pub type NodeSet = FixedBitSet;

/// Up to this many nodes are listed rather than mapped. A bitset for every hostname would take quadratic memory.
const FEW: usize = 32;

/// The nodes that share one value.
#[derive(Clone, Debug)]
pub enum Members {
    Few(SmallVec<[u32; 4]>),
    Many(Box<NodeSet>),
}

impl Default for Members {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

/// What one operation on a whole set costs.
pub fn set_steps(set: &NodeSet) -> usize {
    4 + set.len() / 1024
}

impl Members {
    pub fn steps(&self) -> usize {
        match self {
            Self::Few(slots) => slots.len() / 4,
            Self::Many(set) => set_steps(set),
        }
    }

    pub fn insert(&mut self, slot: usize) {
        match self {
            Self::Few(slots) if slots.len() < FEW => slots.push(slot as u32),
            Self::Few(slots) => {
                *self = Self::Many(Box::new(slots.iter().map(|slot| *slot as usize).chain([slot]).collect()));
            }
            Self::Many(set) => set.grow_and_insert(slot),
        }
    }

    /// Returns whether any node is left.
    pub fn remove(&mut self, slot: usize) -> bool {
        match self {
            Self::Few(slots) => {
                slots.retain(|other| *other as usize != slot);
                !slots.is_empty()
            }
            Self::Many(set) => {
                unset(set, slot);
                !set.is_clear()
            }
        }
    }

    pub fn add_to(&self, set: &mut NodeSet) {
        match self {
            Self::Few(slots) => slots.iter().for_each(|slot| set.grow_and_insert(*slot as usize)),
            Self::Many(members) => set.union_with(members),
        }
    }

    pub fn remove_from(&self, set: &mut NodeSet) {
        match self {
            Self::Few(slots) => slots.iter().for_each(|slot| unset(set, *slot as usize)),
            Self::Many(members) => set.difference_with(members),
        }
    }

    pub fn count_in(&self, set: &NodeSet) -> usize {
        match self {
            Self::Few(slots) => slots.iter().filter(|slot| set.contains(**slot as usize)).count(),
            Self::Many(members) => members.intersection_count(set),
        }
    }

    pub fn meets(&self, set: &NodeSet) -> bool {
        match self {
            Self::Few(slots) => slots.iter().any(|slot| set.contains(*slot as usize)),
            Self::Many(members) => !members.is_disjoint(set),
        }
    }
}

/// Sets grow only as far as their last member, so a slot may lie beyond the end.
pub fn unset(set: &mut NodeSet, slot: usize) {
    if slot < set.len() {
        set.remove(slot);
    }
}

/// Takes up to `most` nodes out of `set`, from `first_slot` on and then from the start.
pub fn take_some(set: &mut NodeSet, first_slot: usize, most: usize) -> NodeSet {
    let mut taken = NodeSet::with_capacity(set.len());
    if most >= set.len() {
        return std::mem::replace(set, taken);
    }
    taken.extend(in_turn(set, first_slot).take(most));
    set.difference_with(&taken);
    taken
}

/// The slots from `first_slot` on, and then those before it.
pub fn in_turn(set: &NodeSet, first_slot: usize) -> impl Iterator<Item = usize> {
    let mut later = set.clone();
    later.remove_range(..first_slot.min(set.len()));
    later.into_ones().chain(set.ones().take_while(move |slot| *slot < first_slot))
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The nodes that carry any value.
    pub all: NodeSet,
    values: HashMap<Text, Members>,
    /// Made when a `Gt` or `Lt` first asks for it.
    ranking: OnceLock<Arc<Ranking>>,
}

impl Column {
    pub fn insert(&mut self, value: &Text, slot: usize) {
        self.all.grow_and_insert(slot);
        self.values.entry(value.clone()).or_default().insert(slot);
        self.ranking.take();
    }

    pub fn remove(&mut self, value: &str, slot: usize) {
        unset(&mut self.all, slot);
        if self.values.get_mut(value).is_some_and(|members| !members.remove(slot)) {
            self.values.remove(value);
        }
        self.ranking.take();
    }

    pub fn ranking(&self) -> &Ranking {
        self.ranking.get_or_init(|| {
            let mut ranked = Vec::new();
            for (number, members) in self.values().filter_map(|(value, members)| Some((value.parse().ok()?, members))) {
                match members {
                    Members::Few(slots) => ranked.extend(slots.iter().map(|slot| (number, *slot))),
                    Members::Many(set) => ranked.extend(set.ones().map(|slot| (number, slot as u32))),
                }
            }
            Arc::new(Ranking::new(ranked))
        })
    }

    /// What it costs to look up each of these values and apply its nodes to a set.
    pub fn steps_for(&self, values: &[Text]) -> usize {
        values.iter().map(|value| 3 + steps_to_hash(value) + self.members(value).map_or(0, Members::steps)).sum()
    }

    /// What it costs to go through every value.
    pub fn steps_for_all(&self) -> usize {
        // No more than one value in `FEW` nodes is held as a set.
        self.values.len() + self.values.len().min(self.all.len() / FEW) * set_steps(&self.all) / 2
    }

    pub fn members(&self, value: &str) -> Option<&Members> {
        self.values.get(value)
    }

    pub fn add_to(&self, value: &str, set: &mut NodeSet) {
        if let Some(members) = self.values.get(value) {
            members.add_to(set);
        }
    }

    pub fn remove_from(&self, value: &str, set: &mut NodeSet) {
        if let Some(members) = self.values.get(value) {
            members.remove_from(set);
        }
    }

    pub fn count_in(&self, value: &str, set: &NodeSet) -> usize {
        self.values.get(value).map_or(0, |members| members.count_in(set))
    }

    /// Every value with its nodes, in no order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = (&Text, &Members)> {
        self.values.iter()
    }

    /// How many values `nodes` carry.
    pub fn count_values(&self, nodes: &NodeSet) -> usize {
        let has_one_for_each = self.values.len() == self.all.count_ones(..);
        if has_one_for_each {
            return self.all.intersection_count(nodes);
        }
        self.values.values().filter(|members| members.meets(nodes)).count()
    }

    /// The values that some of `nodes` carry, with how many do, commonest first.
    pub fn tally(&self, nodes: &NodeSet) -> Vec<(&Text, usize)> {
        let present = self.values().filter(|(_, members)| members.meets(nodes));
        let mut tally: Vec<_> = present.map(|(value, members)| (value, members.count_in(nodes))).collect();
        tally.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(b.0)));
        tally
    }
}

//! The nodes whose value of one label is an integer, in its order, for `Gt` and `Lt`.
//!
//! A label may have a value of its own on every node. So that a comparison does not walk them, the sets of all lower
//! nodes are kept at even intervals, and only the rest of one interval is added node by node.

use fixedbitset::FixedBitSet as NodeSet;

const INTERVALS: usize = 64;

#[derive(Debug)]
pub struct Ranking {
    /// Each value with a node's slot.
    ranked: Vec<(i64, u32)>,
    stride: usize,
    /// The first `stride` nodes, the first `2 * stride`, and so on.
    lower: Vec<NodeSet>,
}

impl Ranking {
    pub fn new(mut ranked: Vec<(i64, u32)>) -> Self {
        ranked.sort_unstable();
        let stride = ranked.len().div_ceil(INTERVALS).max(1);
        let (mut so_far, mut lower) = (NodeSet::new(), Vec::new());
        for interval in ranked.chunks(stride) {
            interval.iter().for_each(|(_, slot)| so_far.grow_and_insert(*slot as usize));
            lower.push(so_far.clone());
        }
        Self { ranked, stride, lower }
    }

    /// What a comparison costs, beside its operations on whole sets.
    pub fn steps(&self) -> usize {
        self.stride / 4
    }

    fn lowest(&self, count: usize) -> NodeSet {
        let whole = count / self.stride;
        let mut nodes = whole.checked_sub(1).map(|last| self.lower[last].clone()).unwrap_or_default();
        self.ranked[whole * self.stride..count].iter().for_each(|(_, slot)| nodes.grow_and_insert(*slot as usize));
        nodes
    }

    pub fn keep_below(&self, bound: i64, nodes: &mut NodeSet) {
        nodes.intersect_with(&self.lowest(self.ranked.partition_point(|(value, _)| *value < bound)));
    }

    pub fn keep_above(&self, bound: i64, nodes: &mut NodeSet) {
        let Some(all) = self.lower.last() else { return nodes.clear() };
        nodes.intersect_with(all);
        nodes.difference_with(&self.lowest(self.ranked.partition_point(|(value, _)| *value <= bound)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bound_splits_the_nodes_as_a_plain_comparison_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [0, 1, 63, 64, 65, 129, 700] {
            // Every third node has no number.
            let values: Vec<_> =
                (0..size).filter(|slot| slot % 3 != 2).map(|slot| (random.i64(-5..200), slot)).collect();
            let ranking = Ranking::new(values.clone());
            for bound in -6..201 {
                let (mut below, mut above): (NodeSet, NodeSet) =
                    ((0..size as usize).collect(), (0..size as usize).collect());
                ranking.keep_below(bound, &mut below);
                ranking.keep_above(bound, &mut above);
                let those = |order| {
                    values.iter().filter(move |(value, _)| value.cmp(&bound) == order).map(|(_, slot)| *slot as usize)
                };
                assert!(below.ones().eq(those(std::cmp::Ordering::Less)), "{size} {bound}");
                assert!(above.ones().eq(those(std::cmp::Ordering::Greater)), "{size} {bound}");
            }
        }
    }
}

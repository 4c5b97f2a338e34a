//! The limits that a pool's own object sets.

use super::Pool;
use crate::model::Map;
use crate::scheduling::{IndexedNode, NodeIndex};

/// Stands among the resources for the number of nodes, as it does in a NodePool's limits.
pub const NODES: &str = "nodes";
pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub most: Map<i64>,
    /// Where a NodePool has no status, its nodes are added up in place of this.
    pub used: Map<i64>,
    pub is_unready: bool,
    /// A static NodePool keeps this many nodes, whatever is Pending.
    pub static_count: Option<usize>,
}

impl Pool {
    /// For a NodePool: those that have joined.
    pub fn nodes<'a>(&self, index: &'a NodeIndex) -> impl Iterator<Item = &'a IndexedNode> + use<'a> {
        index.labelled(NODE_POOL_LABEL, [&self.name]).into_ones().filter_map(|slot| index.at(slot)).map(AsRef::as_ref)
    }

    pub fn is_static(&self) -> bool {
        self.limits.static_count.is_some()
    }

    /// Whether it could ever add a node. A static one does only while it is short of nodes that have joined.
    pub fn grows(&self, index: &NodeIndex) -> bool {
        self.adds_nodes && self.limits.static_count.is_none_or(|count| self.nodes(index).count() < count)
    }
}

//! Everything that a verdict depends on.

use std::sync::Arc;

use foldhash::HashMap;

use super::{NodeIndex, Pool, Residents, passing};
use crate::model::{Effect, Labels, Namespace, Text};

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: NodeIndex,
    pub namespaces: Arc<HashMap<Text, Arc<Namespace>>>,
    /// The pods on the nodes. Without them, a node with no room left counts as fitting.
    pub residents: Option<Residents>,
    pub pools: Vec<Arc<Pool>>,
    /// The policy's `passingTaints`.
    pub passing_taints: Vec<Text>,
    /// An autoscaler may add nodes of a shape that no pool here describes.
    pub unseen_pools: bool,
    /// The cluster may have changed without berth hearing of it.
    pub stale: bool,
}

impl Cluster {
    /// To be called when nodes, pools or `passing_taints` have changed.
    pub fn refresh(&mut self) {
        let (pools, declared) = (&self.pools, &self.passing_taints);
        self.nodes.mark_passing(|key, effect| {
            let mut startup = pools.iter().flat_map(|pool| &pool.startup_taints);
            passing::passes(key, declared) || startup.any(|taint| taint.key == key && taint.effect == *effect)
        });
    }

    /// Whether a taint that a pool gives its nodes keeps pods off them for good.
    pub fn lasts(&self, key: &str, effect: &Effect) -> bool {
        effect.blocks() && !passing::passes(key, &self.passing_taints)
    }

    pub fn namespace_labels(&self, name: &str) -> Option<&Labels> {
        self.namespaces.get(name).map(|namespace| &namespace.metadata.labels)
    }
}

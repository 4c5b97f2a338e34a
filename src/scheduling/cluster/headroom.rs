//! How far a pool may grow just now.

use super::Cluster;
use crate::model::{AutoscalerGroup, Map, Text};
use crate::scheduling::pools::limits::{Limits, NODES};
use crate::scheduling::{Demand, IndexedNode, Pool};

/// Why a pool that suits a pod adds no node for it now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    NotReady,
    /// Of this resource, or of [`NODES`].
    AtLimit(Text),
    /// These node groups of cluster-autoscaler.
    AtMaximum(Vec<Text>),
}

/// What one pool, or some of cluster-autoscaler's node groups together, may still add.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Headroom {
    /// Empty for node groups.
    pool: Text,
    groups: Vec<Text>,
    /// A resource that is not here has no limit.
    pub left: Map<i64>,
    is_unready: bool,
}

/// Providers name a node group after its pool, with words before and after.
fn is_named_after(group: &str, pool: &str) -> bool {
    group.match_indices(pool).any(|(at, _)| {
        let (before, after) = (&group[..at], &group[at + pool.len()..]);
        (before.is_empty() || before.ends_with(['-', '/'])) && (after.is_empty() || after.starts_with('-'))
    })
}

impl Headroom {
    pub fn of_pool(cluster: &Cluster, pool: &Pool) -> Self {
        if pool.source.is_none() {
            let own: Vec<_> = cluster.node_groups().filter(|group| is_named_after(&group.name, &pool.name)).collect();
            return if own.is_empty() { Self::of_the_autoscaler(cluster) } else { Self::of_groups(&own) };
        }
        let Limits { most, used, is_unready, .. } = &pool.limits;
        let of_its_nodes = |resource: &str| {
            let amount = |node: &IndexedNode| if resource == NODES { 1 } else { node.offers(resource).unwrap_or(0) };
            pool.nodes(&cluster.nodes).map(amount).fold(0, i64::saturating_add)
        };
        let left = |(resource, most): (&Text, &i64)| {
            let used = used.get(resource).copied().unwrap_or_else(|| of_its_nodes(resource));
            (resource.clone(), most.saturating_sub(used))
        };
        Self {
            pool: pool.name.clone(),
            groups: Vec::new(),
            left: most.iter().map(left).collect(),
            is_unready: *is_unready,
        }
    }

    /// Of all its node groups.
    pub fn of_the_autoscaler(cluster: &Cluster) -> Self {
        Self::of_groups(&cluster.node_groups().collect::<Vec<_>>())
    }

    fn of_groups(groups: &[&AutoscalerGroup]) -> Self {
        let total = groups.iter().try_fold(0, |sum: i64, group| Some(sum.saturating_add(group.nodes_left()?)));
        match total {
            Some(nodes) if !groups.is_empty() => Self {
                groups: groups.iter().map(|group| group.name.clone()).collect(),
                left: [(Text::new_static(NODES), nodes)].into_iter().collect(),
                ..Self::default()
            },
            _ => Self::default(),
        }
    }

    /// Why it cannot add a node for a pod. Any node has some CPU and memory, and no less than the pod asks for.
    pub fn halt(&self, demand: &Demand) -> Option<Halt> {
        if self.is_unready {
            return Some(Halt::NotReady);
        }
        let (resource, _) = self.left.iter().find(|(resource, left)| {
            let of_any_node = matches!(resource.as_str(), NODES | "cpu" | "memory").then_some(1);
            demand.requests.get(resource).copied().or(of_any_node).is_some_and(|wanted| wanted > **left)
        })?;
        Some(if self.groups.is_empty() {
            Halt::AtLimit(resource.clone())
        } else {
            Halt::AtMaximum(self.groups.clone())
        })
    }
}

//! Whether a node may come for a pod. The verdict, its words and the simulation all ask here.

use std::sync::Arc;

use crate::model::{Collection, Labels, Text};
use crate::scheduling::{Budgeted, Cluster, Constraint, Context, Halt, Headroom, OpenLabels, Pool, try_find};

/// Where the node could come from.
#[derive(Clone, Debug)]
pub enum Growth {
    Pool(Arc<Pool>),
    /// An autoscaler runs, and berth cannot see its pools.
    UnseenPool,
    /// This collection may have a pool that berth has not heard of.
    StalePools(Collection),
}

impl Growth {
    /// For a new node that passes all of `constraints`. Of the known pools, only those that pass `counts` are tried.
    pub fn of(context: &Context, constraints: &[Constraint], counts: impl Fn(&Pool) -> bool) -> Budgeted<Option<Self>> {
        let cluster = context.cluster;
        let known = cluster.pools.iter().filter(|pool| counts(pool));
        if let Some(pool) = try_find(known, |pool| context.pool_allows(pool, constraints))? {
            return Ok(Some(Self::Pool(pool.clone())));
        }
        let unknown = if cluster.has_unseen_pools() {
            Some(Self::UnseenPool)
        } else {
            cluster.stale_pools().map(Self::StalePools)
        };
        if unknown.is_none() {
            return Ok(None);
        }
        let any_pool = Pool::new(Text::default(), &Labels::default(), &[], Vec::new(), OpenLabels::All);
        Ok(if context.pool_allows(&any_pool, constraints)? { unknown } else { None })
    }

    pub fn headroom(&self, cluster: &Cluster) -> Headroom {
        match self {
            Self::Pool(pool) => Headroom::of_pool(cluster, pool),
            Self::UnseenPool => Headroom::of_the_autoscaler(cluster),
            Self::StalePools(_) => Headroom::default(),
        }
    }

    /// By all of the pod's constraints, and from a pool whose headroom passes `is_enough`.
    pub fn within(context: &Context, is_enough: impl Fn(&Headroom) -> bool) -> Budgeted<Option<Self>> {
        let cluster = context.cluster;
        context.spend(cluster.pools.len() * (8 + cluster.node_groups().count()))?;
        let found = Self::of(context, &context.constraints()?, |pool| is_enough(&Headroom::of_pool(cluster, pool)))?;
        Ok(found.filter(|growth| is_enough(&growth.headroom(cluster))))
    }

    /// From a pool that can add a node just now.
    pub fn now(context: &Context) -> Budgeted<Option<Self>> {
        Self::within(context, |headroom| headroom.halt(context.demand).is_none())
    }

    /// Where some pool suits the pod and none can grow just now: the first, and why not.
    pub fn halted(context: &Context) -> Budgeted<Option<(Self, Halt)>> {
        let Some(first) = Self::for_pod(context)? else { return Ok(None) };
        Ok(match first.headroom(context.cluster).halt(context.demand) {
            Some(halt) if Self::now(context)?.is_none() => Some((first, halt)),
            _ => None,
        })
    }

    /// By all of the pod's constraints, and from any pool, even one that is full for now.
    pub fn for_pod(context: &Context) -> Budgeted<Option<Self>> {
        Self::of(context, &context.constraints()?, |_| true)
    }
}

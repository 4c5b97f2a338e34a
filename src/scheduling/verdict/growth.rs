//! Whether a node may come for a pod. The verdict, its words and the simulation all ask here.

use std::sync::Arc;

use crate::model::{Collection, Labels, Text};
use crate::scheduling::{Budgeted, Constraint, Context, OpenLabels, Pool, try_find};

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

    /// By all of the pod's constraints, and from any pool.
    pub fn for_pod(context: &Context) -> Budgeted<Option<Self>> {
        Self::of(context, &context.constraints()?, |_| true)
    }
}

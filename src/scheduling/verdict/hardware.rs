//! Telling a pod that lacks a toleration for its hardware from one that is too large.
//!
//! An oversized pod is admitted because a device plugin may not have registered yet. That is no excuse where the device
//! is behind a taint, and no node that the pod tolerates shows any sign of one.

use crate::model::{Code, names};
use crate::scheduling::{
    Budgeted, Constraint, Context, Filter, Growth, NodeIndex, NodeSet, Persistence, Pool, try_any,
};

/// `visible` and `pools` are those that the pod's namespace may use.
pub fn is_behind_a_taint(context: &Context, visible: &NodeSet, pools: &[&Pool]) -> Budgeted<bool> {
    let index = &context.cluster.nodes;
    let lasting = context.constraints_that_are(Persistence::Lasting)?;
    let but_for = |code| lasting.iter().copied().filter(|other| other.code() != code).collect::<Vec<_>>();
    let but_for_taints = but_for(Code::UntoleratedTaint);
    let tainted = context.feasible(but_for_taints.iter().copied(), visible)?;
    let too_small = context.feasible(but_for(Code::Oversized), visible)?;

    // A pool's size is not known, but by convention a device's nodes have a taint named after it.
    let pool_has = |resource: &str| {
        let named = pools.iter().filter(|pool| pool.taints.iter().any(|taint| taint.key == resource));
        try_any(named, |pool| context.pool_allows(pool, &but_for_taints))
    };
    let is_only_behind_a_taint = |constraint: &&Constraint| {
        let Constraint::NodeSize(size) = constraint else { return Ok(false) };
        context.spend(pools.len() + 8 * index.label_columns().count())?;
        Ok((index.lists(size.resource, &tainted) || pool_has(size.resource)?)
            && !shows_a_sign_of(index, size.resource, &too_small))
    };
    let mut types = index.label(names::INSTANCE_TYPE).into_iter().flat_map(|column| column.values());
    Ok(try_any(&lasting, is_only_behind_a_taint)?
        && !types.any(|(_, nodes)| nodes.meets(&tainted) && nodes.meets(&too_small)))
}

/// Whether a pod that is too large stays so, whatever a plugin may yet register.
pub fn is_too_large_for_good(context: &Context) -> Budgeted<bool> {
    let mut lasting = context.constraints_that_are(Persistence::Lasting)?;
    lasting.retain(|each| !matches!(each, Constraint::NodeSize(size) if !names::is_basic_resource(size.resource)));
    Ok(context.feasible(lasting.iter().copied(), context.cluster.nodes.all())?.is_clear()
        && Growth::of(context, &lasting, |_| true)?.is_none())
}

/// Whether one of `nodes` lists a resource, or has a label that speaks of it, as `nvidia.com/gpu.present` does.
fn shows_a_sign_of(index: &NodeIndex, resource: &str, nodes: &NodeSet) -> bool {
    let speaks_of_it = |key: &str| resource.split('/').chain(["accelerator"]).any(|word| key.contains(word));
    index.lists(resource, nodes)
        || index.label_columns().any(|(key, column)| speaks_of_it(key) && !column.all.is_disjoint(nodes))
}

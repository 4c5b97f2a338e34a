//! Counting the nodes that pools would add against those pools' limits.

use foldhash::HashMap;

use crate::model::{Map, Owner, Text};
use crate::scheduling::pools::limits::NODES;
use crate::scheduling::{Budgeted, Context, Demand, Growth, Headroom, IndexedNode};

/// Whether a pod that has found no room gets a new node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewNode {
    /// From a known pool with no limit.
    Certain,
    /// That turns on the size of the new nodes, or on a pool that berth cannot see.
    Likely,
    /// It would, but for the nodes that other pods have got.
    PastTheLimit,
    NoPool,
}

#[derive(Clone)]
struct AddedNode {
    /// A resource that is not here has no known limit.
    free: Map<i64>,
    controllers: Vec<Option<Owner>>,
}

#[derive(Clone)]
struct Added {
    left: Headroom,
    /// Only where their number is limited.
    nodes: Vec<AddedNode>,
}

/// By the headroom that there was before any.
#[derive(Clone, Default)]
pub(super) struct NewNodes(HashMap<Headroom, Added>);

fn subtract(amounts: &mut Map<i64>, resource: &Text, amount: i64) {
    if let Some(left) = amounts.get(resource) {
        amounts.insert(resource.clone(), left.saturating_sub(amount));
    }
}

impl Added {
    /// The position of one that has room for the pod too.
    fn shared_node(&self, context: &Context) -> Option<usize> {
        let (pod, Demand { requests, ports }) = (context.pod, context.demand);
        let keeps_apart = !ports.is_empty() || !pod.spec.pod_anti_affinity().is_empty();
        self.nodes.iter().position(|node| {
            requests.iter().all(|(resource, amount)| node.free.get(resource).is_none_or(|free| amount <= free))
                && !(keeps_apart && node.controllers.contains(&pod.metadata.controller().cloned()))
        })
    }

    fn can_take(&self, context: &Context) -> bool {
        let mut left = self.left.clone();
        if self.shared_node(context).is_some() {
            left.left.remove(NODES);
        }
        left.halt(context.demand).is_none()
    }

    fn take(&mut self, context: &Context, like: Option<&IndexedNode>) {
        let requests = &context.demand.requests;
        requests.iter().for_each(|(resource, amount)| subtract(&mut self.left.left, resource, *amount));
        if self.left.left.get(NODES).is_none() {
            return;
        }
        let at = self.shared_node(context).unwrap_or_else(|| {
            subtract(&mut self.left.left, &Text::new_static(NODES), 1);
            let free = like.map(|node| node.allocatable.clone()).unwrap_or_default();
            self.nodes.push(AddedNode { free, controllers: Vec::new() });
            self.nodes.len() - 1
        });
        if let Some(node) = self.nodes.get_mut(at) {
            requests.iter().for_each(|(resource, amount)| subtract(&mut node.free, resource, *amount));
            node.controllers.push(context.pod.metadata.controller().cloned());
        }
    }
}

impl NewNodes {
    /// No pool says how large its nodes are, so a new one is taken to be as large as `like`.
    pub(super) fn add_for(&mut self, context: &Context, like: Option<&IndexedNode>) -> Budgeted<NewNode> {
        let can_take = |headroom: &Headroom| match self.0.get(headroom) {
            Some(added) => added.can_take(context),
            None => headroom.halt(context.demand).is_none(),
        };
        let growth = match Growth::within(context, can_take)? {
            Some(Growth::StalePools(_)) => return Ok(NewNode::NoPool),
            Some(growth) => growth,
            None if Growth::now(context)?.is_some() => return Ok(NewNode::PastTheLimit),
            None => return Ok(NewNode::NoPool),
        };
        let headroom = growth.headroom(context.cluster);
        let is_certain = headroom.left.is_empty() && matches!(growth, Growth::Pool(_));
        self.0.entry(headroom.clone()).or_insert(Added { left: headroom, nodes: Vec::new() }).take(context, like);
        Ok(if is_certain { NewNode::Certain } else { NewNode::Likely })
    }
}

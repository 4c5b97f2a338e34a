//! The temporary part of the NodeResourcesFit filter: what other pods have requested.

use super::{Context, Filter, Persistence, Reads, devices};
use crate::model::{Code, Field, Kind, Text};
use crate::scheduling::cluster::free_room;
use crate::scheduling::{BoundPods, Budgeted, BySlot, Cluster, IndexedNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct FreeResource<'a> {
    bound_pods: &'a BoundPods,
    pub resource: &'a Text,
    pub amount: i64,
}

impl FreeResource<'_> {
    pub fn most_free(&self, cluster: &Cluster, nodes: &NodeSet) -> Option<i64> {
        match cluster.free_room.of(self.resource) {
            Some(free) => nodes.ones().filter_map(|slot| free.get(slot)).max(),
            None => cluster.nodes.each(nodes).filter_map(|node| self.free_on(node)).max(),
        }
    }

    fn free_on(&self, node: &IndexedNode) -> Option<i64> {
        free_room::free_on(node, self.bound_pods, self.resource)
    }
}

impl<'a> Filter<'a> for FreeResource<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let context = *context;
        Ok(context.cluster.bound_pods.iter().flat_map(move |bound_pods| {
            context.requests().map(move |(resource, amount)| Self { bound_pods, resource, amount })
        }))
    }

    fn code(&self) -> Code {
        Code::ResourcesInUse
    }

    fn field(&self) -> Field {
        Field::at(if self.resource == "pods" { "/spec" } else { "/spec/containers" })
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let index = &context.cluster.nodes;
        let by_devices = devices::served_by_a_class(context, self.resource, nodes)?;
        if let Some(free) = context.cluster.free_room.of(self.resource) {
            context.spend(BySlot::steps(nodes))?;
            free.keep(nodes, |free| self.amount <= free);
        } else {
            context.spend(6 * nodes.count_ones(..))?;
            index.retain(nodes, |node| self.free_on(node).is_none_or(|free| self.amount <= free));
        }
        if let Some(by_devices) = by_devices {
            nodes.union_with(&by_devices);
        }
        Ok(())
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(&[Kind::Pod]).precautionary(self.resource == "pods")
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_node_needs_room_for_each_request_and_for_one_more_pod() {
        let nodes =
            [sized("a", &[("cpu", 4000)]), sized("b", &[("cpu", 4000)]), sized("c", &[("cpu", 4000), ("pods", 1)])];
        let busy = bound("a", "db", json!({"containers": [requesting("cpu", "3")]}));
        let cluster = cluster(nodes, [busy, bound("c", "db", json!({}))]);
        for (cpu, expected) in [("0", "a b"), ("1", "a b"), ("1001m", "b")] {
            let spec = json!({"containers": [requesting("cpu", cpu)]});
            assert_eq!(feasible(&cluster, Code::ResourcesInUse, spec), expected, "{cpu}");
        }
    }
}

//! The lasting part of the NodeResourcesFit filter: a request above a node's allocatable. The size of a pool's nodes
//! is not known, but none is larger than the pool's whole limit.

use super::{Context, Filter, Persistence, Reads, devices};
use crate::model::{Code, Field, Kind, Text, names};
use crate::scheduling::{Budgeted, NewNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct NodeSize<'a> {
    pub resource: &'a Text,
    pub amount: i64,
}

impl<'a> Filter<'a> for NodeSize<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(context.requests().map(|(resource, amount)| Self { resource, amount }))
    }

    fn code(&self) -> Code {
        Code::Oversized
    }

    fn field(&self) -> Field {
        Field::at("/spec/containers")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let index = &context.cluster.nodes;
        context.spend(index.size_steps(self.resource))?;
        let by_devices = devices::served_by_a_class(context, self.resource, nodes)?;
        index.drop_smaller(self.resource, self.amount, nodes);
        if let Some(by_devices) = by_devices {
            nodes.union_with(&by_devices);
        }
        Ok(())
    }

    /// A limit of 0 is how a pool is paused.
    fn allows_new(&self, _: &Context, node: &mut NewNode) -> Budgeted<bool> {
        Ok(node.pool.limits.most.get(self.resource).is_none_or(|most| *most == 0 || self.amount <= *most))
    }

    fn reads(&self, context: &Context<'a>) -> Reads<'a> {
        if !names::is_extended_resource(self.resource) {
            return Reads::kinds(&[]);
        }
        let index = &context.cluster.nodes;
        Reads::kinds(&[Kind::DeviceClass]).precautionary(index.lists(self.resource, index.all()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_request_may_equal_the_allocatable_and_an_unreported_size_is_enough() {
        let nodes = [sized("a", &[("cpu", 1000)]), sized("b", &[("cpu", 4000), ("a.io/gpu", 1)]), node("c", "")];
        let cluster = cluster(nodes, []);
        for (resource, quantity, expected) in [
            ("cpu", "1", "a b c"),
            ("cpu", "1001m", "b c"),
            ("cpu", "5", "c"),
            ("a.io/gpu", "1", "b c"),
            ("a.io/fpga", "0", "a b c"),
        ] {
            let spec = json!({"containers": [requesting(resource, quantity)]});
            assert_eq!(feasible(&cluster, Code::Oversized, spec), expected, "{quantity} {resource}");
        }
    }
}

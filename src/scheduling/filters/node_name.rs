//! The NodeName filter.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Field, Text};
use crate::scheduling::{Budgeted, NewNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct NodeName<'a>(pub &'a Text);

impl<'a> Filter<'a> for NodeName<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let name = &context.pod.spec.node_name;
        Ok((!name.is_empty()).then_some(Self(name)).into_iter())
    }

    fn code(&self) -> Code {
        Code::NodeSelector
    }

    fn field(&self) -> Field {
        Field::at("/spec/nodeName")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        nodes.intersect_with(&context.cluster.nodes.named([self.0]));
        Ok(())
    }

    /// No autoscaler makes a node of a given name.
    fn allows_new(&self, _: &Context, _: &mut NewNode) -> Budgeted<bool> {
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn only_the_named_node_passes() {
        let cluster = cluster([node("a", ""), node("b", "")], []);
        for (name, expected) in [("", "a b"), ("b", "b"), ("c", "")] {
            assert_eq!(feasible(&cluster, Code::NodeSelector, json!({"nodeName": name})), expected, "{name}");
        }
    }

    #[test]
    fn no_pool_adds_a_node_by_name() {
        assert!(pool_allows("", &[], json!({})));
        assert!(!pool_allows("", &[], json!({"nodeName": "a"})));
    }
}

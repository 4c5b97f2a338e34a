//! `nodeSelector`, which is half of the scheduler's NodeAffinity filter.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Field, Text, names};
use crate::scheduling::{Budgeted, NewNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct NodeSelector<'a> {
    pub key: &'a Text,
    pub value: &'a Text,
}

impl<'a> Filter<'a> for NodeSelector<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(context.pod.spec.node_selector.iter().map(|(key, value)| Self { key, value }))
    }

    fn code(&self) -> Code {
        Code::NodeSelector
    }

    fn field(&self) -> Field {
        Field::at("/spec/nodeSelector").child(self.key)
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        context.cluster.nodes.keep_labelled(self.key, std::slice::from_ref(self.value), nodes);
        Ok(())
    }

    /// No autoscaler makes a node of a given hostname.
    fn allows_new(&self, _: &Context, node: &mut NewNode) -> Budgeted<bool> {
        Ok(self.key != names::HOSTNAME
            && node.narrow(self.key, |values| values.keep_only(std::slice::from_ref(self.value)))?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_node_needs_every_label_with_its_very_value() {
        let cluster = cluster([node("a", "disk=ssd,zone=1"), node("b", "disk=ssd"), node("c", "disk=")], []);
        for (selector, expected) in [
            (json!({}), "a b c"),
            (json!({"disk": "ssd"}), "a b"),
            (json!({"disk": "SSD"}), ""),
            (json!({"disk": ""}), "c"),
            (json!({"zone": ""}), ""),
            (json!({"disk": "ssd", "zone": "1"}), "a"),
        ] {
            assert_eq!(
                feasible(&cluster, Code::NodeSelector, json!({"nodeSelector": selector})),
                expected,
                "{selector}"
            );
        }
    }

    #[test]
    fn a_new_node_has_its_pools_labels_and_the_kubelets() {
        for (key, value, expected) in [
            ("disk", "ssd", true),
            ("disk", "hdd", false),
            ("rack", "1", false),
            ("kubernetes.io/os", "linux", true),
            ("kubernetes.io/hostname", "a", false),
        ] {
            assert_eq!(pool_allows("disk=ssd", &[], json!({"nodeSelector": {key: value}})), expected, "{key}={value}");
        }
    }
}

//! A kubelet refuses a pod whose `spec.os` is not its own. The scheduler does not look at that field.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Field, Text, names};
use crate::scheduling::{Budgeted, NewNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct OperatingSystem<'a>(pub &'a Text);

impl<'a> Filter<'a> for OperatingSystem<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(context.pod.spec.os.name().map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::OperatingSystem
    }

    fn field(&self) -> Field {
        Field::at("/spec/os/name")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    /// A node without the label may run anything.
    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        if let Some(column) = context.cluster.nodes.label(names::OS) {
            let mut others = column.all.clone();
            column.remove_from(self.0, &mut others);
            nodes.difference_with(&others);
        }
        Ok(())
    }

    fn allows_new(&self, _: &Context, node: &mut NewNode) -> Budgeted<bool> {
        node.narrow(names::OS, |values| values.keep_only(std::slice::from_ref(self.0)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_node_of_another_system_fails() {
        let nodes = [node("a", "kubernetes.io/os=linux"), node("b", "kubernetes.io/os=windows"), node("c", "")];
        let cluster = cluster(nodes, []);
        for (os, expected) in [(json!(null), "a b c"), (json!({"name": "windows"}), "b c"), (json!("linux"), "a b c")] {
            assert_eq!(feasible(&cluster, Code::OperatingSystem, json!({"os": os})), expected, "{os}");
        }
        assert!(!pool_allows("kubernetes.io/os=linux", &[], json!({"os": {"name": "windows"}})));
    }
}

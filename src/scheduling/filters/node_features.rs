//! The NodeDeclaredFeatures filter. A pool's nodes may declare anything, so every pool passes.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Field};
use crate::scheduling::{Budgeted, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct NodeFeature(pub &'static str);

impl<'a> Filter<'a> for NodeFeature {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let spec = &context.pod.spec;
        let mut rules = spec.all_containers().flat_map(|container| &container.restart_policy_rules);
        let features = [
            (rules.any(|rule| rule.action == "RestartAllContainers"), "RestartAllContainersOnContainerExits"),
            (spec.host_network && spec.host_users == Some(false), "UserNamespacesHostNetworkSupport"),
            (spec.all_containers().any(|container| !container.volume_mounts.0.is_empty()), "VolumeBindMountOptions"),
        ];
        Ok(features.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, name)| Self(name)))
    }

    fn code(&self) -> Code {
        Code::NodeFeature
    }

    fn field(&self) -> Field {
        Field::at("/spec")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    /// Where no node declares anything, the feature gate is taken to be off.
    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let index = &context.cluster.nodes;
        context.spend(4 * index.len())?;
        if index.each(index.all()).any(|node| !node.declared_features.is_empty()) {
            index.retain(nodes, |node| node.declared_features.iter().any(|feature| feature == self.0));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_feature_is_needed_only_where_some_node_declares_any() {
        let restarting = json!({"containers": [{"restartPolicyRules": [{"action": "RestartAllContainers"}]}]});
        let binding = json!({"containers": [{"volumeMounts": [{"bindMountOptions": ["noexec"]}]}]});
        for (feature, spec) in [
            ("RestartAllContainersOnContainerExits", restarting),
            ("UserNamespacesHostNetworkSupport", json!({"hostNetwork": true, "hostUsers": false})),
            ("VolumeBindMountOptions", binding),
        ] {
            let new = IndexedNode { declared_features: vec![feature.into()], ..node("b", "") };
            let mixed = cluster([node("a", ""), new], []);
            assert_eq!(feasible(&mixed, Code::NodeFeature, spec.clone()), "b");
            assert_eq!(feasible(&mixed, Code::NodeFeature, json!({"hostNetwork": true})), "a b");
            assert_eq!(feasible(&cluster([node("a", "")], []), Code::NodeFeature, spec), "a");
        }
    }
}

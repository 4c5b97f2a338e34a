//! The changes that onboard a tenant, or undo that.

use std::sync::Arc;

use serde_json::{Value, json};

use super::change::NodeChange;
use crate::admission::{Fact, Snapshot};
use crate::model::{Effect, Namespace, Taint, Text};
use crate::scheduling::IndexedNode;

/// Only what differs from the cluster as it is, so a second run plans nothing.
pub struct Plan {
    pub key: Text,
    pub group: Text,
    pub undo: bool,
    /// As they will be.
    pub nodes: Vec<IndexedNode>,
    pub namespaces: Vec<Namespace>,
}

impl Plan {
    /// Fails, saying why, rather than take a node or a namespace from another group.
    pub fn new(
        snapshot: &Snapshot,
        group: &Text,
        undo: bool,
        nodes: &[&IndexedNode],
        namespaces: &[Text],
    ) -> Result<Self, String> {
        let key = &snapshot.policy().key;
        let mut plan = Self { key: key.clone(), group: group.clone(), undo, nodes: Vec::new(), namespaces: Vec::new() };
        let taken = |what: &str, name: &Text, other: &Text| {
            format!(
                "{what} {name} belongs to group {other}: release it first, with `berth dedicate {other} --undo --{what}s {name}`"
            )
        };
        for node in nodes {
            let mut groups = snapshot.tenancy.groups_of(node);
            if let Some(other) = groups.find(|other| *other != group) {
                return Err(taken("node", &node.name, other));
            }
            let changed = plan.applied_to(node);
            plan.nodes.extend((changed != **node).then_some(changed));
        }
        for name in namespaces {
            let mut namespace =
                snapshot.namespace(name).cloned().ok_or_else(|| format!("there is no namespace {name}"))?;
            match namespace.metadata.labels.remove(key) {
                Some(other) if other != *group => return Err(taken("namespace", name, &other)),
                Some(_) if undo => plan.namespaces.push(namespace),
                None if !undo && snapshot.standing(name).exempt => {
                    return Err(format!("namespace {name} is exempt, so berth would not pin its pods"));
                }
                None if !undo => {
                    namespace.metadata.labels.insert(key.clone(), group.clone());
                    plan.namespaces.push(namespace);
                }
                _ => {}
            }
        }
        Ok(plan)
    }

    /// The taint is NoSchedule, which evicts nothing.
    fn applied_to(&self, node: &IndexedNode) -> IndexedNode {
        let (key, mut node) = (self.key.clone(), node.clone());
        NodeChange::Label { key: key.clone(), value: self.label() }.apply(&mut node);
        let taint = match self.undo {
            true => NodeChange::Untaint { key, effect: Effect::Unset },
            false => NodeChange::Taint(Taint { key, value: self.group.clone(), effect: Effect::NoSchedule }),
        };
        taint.apply(&mut node);
        node
    }

    /// A node's taints after the change. Those that stay are kept as they are, with the time that they were added.
    pub fn taints(&self, stored: &[Value]) -> Vec<Value> {
        let read = |taint: &Value| serde_json::from_value::<Taint>(taint.clone()).unwrap_or_default();
        let node = IndexedNode { taints: stored.iter().map(read).collect(), ..IndexedNode::default() };
        let write =
            |taint: &Taint| stored.iter().find(|old| read(old) == *taint).cloned().unwrap_or_else(|| json!(taint));
        self.applied_to(&node).taints.iter().map(write).collect()
    }

    pub fn label(&self) -> Option<Text> {
        (!self.undo).then(|| self.group.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.namespaces.is_empty()
    }

    pub fn outcome(&self, snapshot: &Snapshot) -> Snapshot {
        let nodes = self.nodes.iter().cloned().map(Arc::new).map(Fact::Node);
        snapshot.with(nodes.chain(self.namespaces.iter().cloned().map(Arc::new).map(Fact::Namespace)))
    }
}

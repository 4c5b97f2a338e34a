//! Which nodes and namespaces each group has, and how full it is.

use std::collections::BTreeMap;

use serde::Serialize;

use super::capacity::Capacity;
use crate::model::Text;
use crate::scheduling::NodeSet;
use crate::state::Snapshot;

#[derive(Debug, Serialize)]
pub struct Nodes {
    pub nodes: Vec<Text>,
    pub capacity: Capacity,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub name: Text,
    pub namespaces: Vec<Text>,
    pub guests: Vec<Text>,
    #[serde(flatten)]
    pub own: Nodes,
}

impl Nodes {
    fn of(snapshot: &Snapshot, set: &NodeSet) -> Self {
        let mut nodes: Vec<_> = snapshot.cluster.nodes.each(set).map(|node| node.name.clone()).collect();
        nodes.sort();
        Self { nodes, capacity: Capacity::of(&snapshot.cluster, set) }
    }

    pub fn shared(snapshot: &Snapshot) -> Self {
        Self::of(snapshot, &snapshot.tenancy.shared_nodes(&snapshot.cluster.nodes))
    }
}

pub fn groups(snapshot: &Snapshot) -> Vec<Group> {
    let (policy, tenancy) = (snapshot.policy(), &snapshot.tenancy);
    let row = |name: &Text| Group {
        name: name.clone(),
        namespaces: Vec::new(),
        guests: policy.group(name).into_iter().flat_map(|group| &group.guests).chain(&policy.guests).cloned().collect(),
        own: Nodes::of(snapshot, &tenancy.nodes_of(&snapshot.cluster.nodes, [name])),
    };
    let mut groups: BTreeMap<_, _> = tenancy.guarded().map(|name| (name, row(name))).collect();
    for namespace in snapshot.cluster.namespaces.keys() {
        if let Some(group) = snapshot.access(namespace).group.and_then(|group| groups.get_mut(group)) {
            group.namespaces.push(namespace.clone());
        }
    }
    groups.values_mut().for_each(|group| group.namespaces.sort());
    groups.into_values().collect()
}

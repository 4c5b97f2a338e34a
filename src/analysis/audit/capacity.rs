//! What the pods on some nodes request, of what those nodes have.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Number, json};

use crate::model::{Text, names};
use crate::scheduling::{Cluster, NodeSet};
use crate::state::Snapshot;

pub const BASIC_RESOURCES: [&str; 3] = ["cpu", "memory", "pods"];

/// In the scheduler's units: millicores for `cpu`, and otherwise bytes or pieces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub requested: i128,
    pub allocatable: i128,
}

impl Usage {
    pub fn ratio(self) -> f64 {
        if self.allocatable > 0 { self.requested as f64 / self.allocatable as f64 } else { 0.0 }
    }

    /// What is requested and what is allocatable, in cores for `cpu`.
    pub fn amounts(self, resource: &str) -> [f64; 2] {
        let per_unit = if resource == "cpu" { 1000.0 } else { 1.0 };
        [self.requested, self.allocatable].map(|amount| amount as f64 / per_unit)
    }
}

/// By resource: the basic ones, and each extended resource that one of the nodes offers.
#[derive(Clone, Debug, Default)]
pub struct Capacity(pub BTreeMap<Text, Usage>);

impl Capacity {
    pub fn of(cluster: &Cluster, nodes: &NodeSet) -> Self {
        let mut all: BTreeMap<Text, Usage> = BASIC_RESOURCES.map(|name| (name.into(), Usage::default())).into();
        for node in cluster.nodes.each(nodes) {
            let load = cluster.bound_pods.as_ref().and_then(|pods| pods.load(&node.name));
            let extended =
                node.allocatable.iter().filter(|(name, amount)| names::is_extended_resource(name) && **amount > 0);
            for resource in extended.map(|(name, _)| name.as_str()).chain(BASIC_RESOURCES) {
                let usage = all.entry(resource.into()).or_default();
                usage.allocatable += i128::from(node.allocatable.get(resource).copied().unwrap_or(0));
                usage.requested += load.map_or(0, |load| load.requested(resource));
            }
        }
        Self(all)
    }

    /// Of each guarded group, and under `None`, of the shared nodes.
    pub fn by_group(snapshot: &Snapshot) -> Vec<(Option<Text>, Self)> {
        let (tenancy, cluster) = (&snapshot.tenancy, &snapshot.cluster);
        let groups = tenancy.guarded().map(|group| (Some(group.clone()), tenancy.nodes_of(&cluster.nodes, [group])));
        let all = groups.chain([(None, tenancy.shared_nodes(&cluster.nodes))]);
        all.map(|(group, nodes)| (group, Self::of(cluster, &nodes))).collect()
    }
}

impl Serialize for Capacity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = |amount: f64| {
            if amount.fract() == 0.0 { Some(Number::from(amount as u64)) } else { Number::from_f64(amount) }
        };
        serializer.collect_map(self.0.iter().map(|(resource, usage)| {
            let [requested, allocatable] = usage.amounts(resource).map(number);
            (resource, json!({"requested": requested, "allocatable": allocatable}))
        }))
    }
}

//! Which of their labels tells some nodes from the rest, and is likely to go on doing so.

use std::collections::BTreeSet;

use crate::model::{Taint, Text, names};
use crate::scheduling::pools::platform_keys::is_provider_label;
use crate::scheduling::{Cluster, NodeSet};

pub const CONTROL_PLANE: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// In the key of a label that says whose a node is.
const OWNERSHIP: [&str; 8] = ["team", "tenant", "dedicated", "owner", "workload", "role", "purpose", "project"];
/// Of the labels that a kubelet or an agent works out from the machine.
const DISCOVERED: [&str; 5] =
    ["kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/", "feature.node.kubernetes.io/", "nvidia.com/"];

/// The most stable first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stability {
    /// It has the taint's key.
    LikeTheTaint,
    Ownership,
    /// It changes when the pool is replaced.
    PoolName,
    /// It was chosen by someone, for a reason that berth cannot tell.
    Other,
    /// A new node will not have it.
    Hostname,
}

pub struct NodeLabel {
    pub key: Text,
    pub values: Vec<Text>,
    pub stability: Stability,
}

pub fn is_a_pool_name(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let stem = key.trim_end_matches("name").trim_end_matches(['-', '_']);
    key == "kops.k8s.io/instancegroup" || ["pool", "nodegroup", "node-group"].iter().any(|end| stem.ends_with(end))
}

/// Whether an administrator has given the label, and not the provider or the machine.
pub fn is_chosen(key: &str) -> bool {
    !is_provider_label(key) && !DISCOVERED.iter().any(|prefix| key.starts_with(prefix))
}

fn stability(key: &Text, values: &[Text], taint: &Taint, nodes: usize) -> Option<Stability> {
    // One with another value on each node stands for the machine, as a rack or a serial number does.
    let is_of_all = is_chosen(key) && (values.len() == 1 || values.len() < nodes);
    let names_the_owner = OWNERSHIP.iter().any(|word| key.to_ascii_lowercase().contains(word))
        || (!taint.value.is_empty() && taint.value != "true" && values == [taint.value.clone()]);
    if *key == taint.key {
        Some(Stability::LikeTheTaint)
    } else if is_of_all && names_the_owner {
        Some(Stability::Ownership)
    } else if is_a_pool_name(key) {
        Some(Stability::PoolName)
    } else if is_of_all {
        Some(Stability::Other)
    } else {
        (key == names::HOSTNAME).then_some(Stability::Hostname)
    }
}

/// Of the labels that all of `nodes` have, with values that no other node has. They all have `taint`.
pub fn most_stable(cluster: &Cluster, nodes: &NodeSet, taint: &Taint) -> Option<NodeLabel> {
    let index = &cluster.nodes;
    let candidate = |(key, _): (&Text, &Text)| {
        let values: BTreeSet<_> = index.each(nodes).map(|node| node.labels.get(key).cloned()).collect::<Option<_>>()?;
        let values: Vec<_> = values.into_iter().collect();
        let stability = stability(key, &values, taint, nodes.count_ones(..))?;
        index.labelled(key, &values).is_subset(nodes).then(|| NodeLabel { key: key.clone(), values, stability })
    };
    // One label over several pools outlives each of them.
    let rank = |label: &NodeLabel| match label.stability {
        Stability::Other => (Stability::PoolName, label.values.len(), label.stability),
        stability => (stability, label.values.len(), stability),
    };
    let mut label = index.each(nodes).next()?.labels.iter().filter_map(candidate).min_by_key(rank)?;

    let has_the_taint = |other: &Taint| (&other.key, &other.value) == (&taint.key, &taint.value);
    for pool in cluster.pools.iter().filter(|pool| pool.taints.iter().any(has_the_taint)) {
        let is_new = |value: &&Text| !label.values.contains(value) && index.labelled(&label.key, [*value]).is_clear();
        let at_zero: Vec<_> = pool.listed(&label.key).filter(is_new).cloned().collect();
        label.values.extend(at_zero);
    }
    Some(label)
}

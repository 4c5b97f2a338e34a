//! The pools of cluster-autoscaler, as far as today's nodes show them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::entry::Entry;
use super::labels::{is_a_pool_name, is_chosen};
use crate::explain::words::{count, some};
use crate::model::{Taint, Text};
use crate::scheduling::pools::limits::NODE_POOL_LABEL;
use crate::scheduling::pools::platform_keys::is_provider_label;
use crate::scheduling::{IndexedNode, Persistence};
use crate::state::Snapshot;

/// `pools` and `poolsComplete`, where cluster-autoscaler runs. `snapshot` has the proposed groups.
pub fn propose(snapshot: &Snapshot) -> Vec<Entry> {
    if snapshot.cluster.autoscalers.is_empty() {
        return Vec::new();
    }
    let (index, mut pools, mut unnamed) =
        (&snapshot.cluster.nodes, BTreeMap::<&Text, Vec<&IndexedNode>>::new(), Vec::new());
    // berth reads Karpenter's pools from the cluster.
    for node in index.each(index.all()).filter(|node| node.labels.get(NODE_POOL_LABEL).is_none()) {
        let names = node.labels.iter().filter(|(key, value)| is_a_pool_name(key) && !value.is_empty());
        match names.min_by_key(|(key, _)| !is_provider_label(key)) {
            Some((_, name)) => pools.entry(name).or_default().push(node),
            None => unnamed.push(&node.name),
        }
    }
    let mut entries: Vec<_> = pools.iter().map(|(name, nodes)| pool(snapshot, name, nodes)).collect();
    if !unnamed.is_empty() {
        entries.push(Entry::remark(format!("No label names the pool of {}.", some(unnamed.iter(), 5))));
    }
    let complete = Entry::value("poolsComplete", json!(true))
        .because("A pool at zero shows no node, so berth only warns of a pod that no node suits.")
        .because("Set this once `pools` has every pool that can grow.");
    vec![
        Entry::of("pools", entries).because("cluster-autoscaler runs here. Take out a pool that it cannot grow."),
        complete.sure_if(false),
    ]
}

fn pool(snapshot: &Snapshot, name: &Text, nodes: &[&IndexedNode]) -> Entry {
    let keys: BTreeSet<_> = nodes.iter().flat_map(|node| node.labels.iter()).map(|(key, _)| key).collect();
    // berth assumes the provider's other labels, and the hostname.
    let is_listed = |key: &&Text| {
        let is_assumed = is_provider_label(key) || key.ends_with("/hostname") || key.starts_with("beta.");
        is_chosen(key) || !is_assumed || is_a_pool_name(key) || snapshot.tenancy.is_label_key(key)
    };
    let (mut labels, mut any_value) = (BTreeMap::new(), Vec::new());
    for key in keys.into_iter().filter(is_listed) {
        let values: BTreeSet<_> = nodes.iter().map(|node| node.labels.get(key)).collect();
        match values.first() {
            Some(Some(only)) if values.len() == 1 => drop(labels.insert(key, *only)),
            _ => any_value.push(key),
        }
    }
    let is_of_the_pool = |taint: &&Taint| {
        let mut lasting = snapshot.cluster.taint_keys.iter().filter(|each| each.persistence == Persistence::Lasting);
        lasting.any(|each| (&each.key, &each.effect) == (&taint.key, &taint.effect))
            && nodes.iter().all(|node| node.taints.contains(taint))
    };
    let taints: Vec<_> = nodes.iter().take(1).flat_map(|node| &node.taints).filter(is_of_the_pool).collect();

    let mut pool = json!({"name": name, "labels": labels});
    if !any_value.is_empty() {
        pool["anyValue"] = json!(any_value);
    }
    if !taints.is_empty() {
        pool["taints"] = json!(taints);
    }
    Entry::item(pool).because(format!(
        "As on {}: {}.",
        count(nodes.len(), "node"),
        some(nodes.iter().map(|node| &node.name), 3)
    ))
}

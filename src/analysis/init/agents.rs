//! The DaemonSets that run on nodes which their namespaces may not use.

use std::collections::BTreeMap;

use serde_json::json;

use super::entry::Entry;
use crate::analysis::stored::daemon_sets;
use crate::explain::words::count;
use crate::model::{Pod, Text};
use crate::scheduling::NodeSet;
use crate::state::{Inventory, Snapshot};

/// The items of `agents`. `snapshot` has the proposed groups.
pub fn propose(inventory: &Inventory, snapshot: &Snapshot) -> Vec<Entry> {
    let index = &snapshot.cluster.nodes;
    // For each, its template or else one of its pods, and its nodes.
    let mut found = BTreeMap::<(&Text, &Text), (&Pod, NodeSet)>::new();
    for daemon_set in daemon_sets::stored(inventory) {
        let (metadata, Some((template, _))) = (&daemon_set.metadata, daemon_set.daemon_template()) else { continue };
        found.insert((&metadata.namespace, &metadata.name), (template, daemon_sets::picked(snapshot, template)));
    }
    for pod in inventory.pods() {
        if let Some(name) = pod.metadata.daemon_set() {
            let (_, nodes) = found.entry((&pod.metadata.namespace, name)).or_insert_with(|| (pod, index.none()));
            nodes.extend(index.slot(&pod.spec.node_name));
        }
    }

    let mut agents = Vec::new();
    for ((namespace, name), (template, mut nodes)) in found {
        let (access, all) = (snapshot.access(namespace), nodes.count_ones(..));
        nodes.difference_with(&access.visible_nodes(index));
        let tolerates_everything = template.spec.tolerations.iter().any(|toleration| toleration.key.is_empty());
        let entry = Entry::item(json!(format!("{namespace}/{name}")));
        if !nodes.is_clear() {
            let closed = nodes.count_ones(..);
            let entry = entry
                .because(format!("It runs on {}, of which its namespace may not use {closed}.", count(all, "node")));
            agents.push(match access.group {
                None => entry,
                Some(_) => entry
                    .because("It is a tenant's. As an agent, it would let that tenant run anything on every node.")
                    .sure_if(false),
            });
        } else if tolerates_everything && !access.exempt {
            agents.push(
                entry
                    .because("It tolerates every taint, but berth would keep it off a new group's nodes.")
                    .sure_if(false),
            );
        }
    }
    agents
}

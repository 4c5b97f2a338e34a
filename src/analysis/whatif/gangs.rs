//! The replacements of a gang's pods start only if enough of the gang has nodes.

use std::collections::BTreeMap;

use super::effects::Eviction;
use crate::analysis::Replacement;
use crate::model::Pod;
use crate::scheduling::Cluster;
use crate::state::Inventory;

/// Each eviction comes with its pod.
pub fn hold_back(inventory: &Inventory, cluster: &Cluster, evictions: &mut [(&Pod, Eviction)]) {
    let gang_of = |pod: &Pod| (pod.metadata.namespace.clone(), pod.spec.scheduling_group.pod_group_name.clone());
    let mut with_nodes = BTreeMap::<_, i64>::new();
    for (pod, eviction) in evictions.iter().filter(|(pod, _)| cluster.gang_size(pod).is_some()) {
        let gets_one = eviction.replacement.has_a_node() || eviction.replacement == Replacement::NewNode;
        *with_nodes.entry(gang_of(pod)).or_default() -= i64::from(!gets_one);
    }
    if with_nodes.is_empty() {
        return;
    }
    for pod in
        inventory.pods().filter(|pod| !pod.spec.node_name.is_empty() && pod.metadata.deletion_timestamp.is_none())
    {
        with_nodes.entry(gang_of(pod)).and_modify(|count| *count += 1);
    }
    for (pod, eviction) in evictions.iter_mut().filter(|(_, eviction)| eviction.replacement.has_a_node()) {
        if let (Some(size), Some(count)) = (cluster.gang_size(pod), with_nodes.get(&gang_of(pod)))
            && *count < size
        {
            (eviction.replacement, eviction.to) = (Replacement::Nowhere, None);
            eviction.message = format!("its gang starts only with {size} pods, and there is room for {count}");
        }
    }
}

//! Where a CSI driver reports room for a new volume. A driver of local disks has a CSIStorageCapacity for each node.

use crate::model::{Kind, LabelSelector, Lookup, StorageCapacity, VolumeClaim};
use crate::scheduling::filters::Context;
use crate::scheduling::{Budgeted, NodeSet, try_any};

/// Up to this many nodes each look up their own capacities. For more, going through all the capacities is cheaper.
const FEW_NODES: usize = 64;

/// The nodes that a capacity serves, if it has room for the claim.
fn topology_for<'a>(capacity: &'a StorageCapacity, class: &str, claim: &VolumeClaim) -> Option<&'a LabelSelector> {
    let room = capacity.maximum_volume_size.or(capacity.capacity)?;
    if capacity.storage_class_name == class && room >= claim.size() { capacity.node_topology.as_ref() } else { None }
}

pub fn keep_with_room(context: &Context, class: &str, claim: &VolumeClaim, nodes: &mut NodeSet) -> Budgeted<()> {
    if nodes.count_ones(..) <= FEW_NODES {
        by_node(context, class, claim, nodes)
    } else {
        by_capacity(context, class, claim, nodes)
    }
}

fn by_node(context: &Context, class: &str, claim: &VolumeClaim, nodes: &mut NodeSet) -> Budgeted<()> {
    context.cluster.nodes.try_retain(nodes, |node| {
        context.spend(2 + 2 * node.labels.len())?;
        let labels = node.labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        try_any(
            labels.flat_map(|label| context.cluster.objects.find(Lookup::Capacities { class, label })),
            |capacity| {
                context.spend(2)?;
                Ok(topology_for(capacity, class, claim).is_some_and(|topology| topology.matches(&node.labels)))
            },
        )
    })
}

fn by_capacity(context: &Context, class: &str, claim: &VolumeClaim, nodes: &mut NodeSet) -> Budgeted<()> {
    let index = &context.cluster.nodes;
    let mut with_room = index.none();
    for capacity in context.cluster.objects.all(Kind::StorageCapacity) {
        context.spend(2)?;
        let Some(topology) = topology_for(capacity, class, claim) else { continue };
        if topology.match_labels.len() == 1 && topology.match_expressions.is_empty() {
            let label = topology.match_labels.iter().next();
            if let Some(members) = label.and_then(|(key, value)| index.label(key)?.members(value)) {
                context.spend(members.steps())?;
                members.add_to(&mut with_room);
            }
            continue;
        }
        let mut served = nodes.clone();
        for (key, value) in topology.match_labels.iter() {
            index.keep_labelled(key, std::slice::from_ref(value), &mut served);
        }
        context.spend(index.set_steps() + 2 * served.count_ones(..))?;
        index.retain(&mut served, |node| topology.matches(&node.labels));
        with_room.union_with(&served);
    }
    nodes.intersect_with(&with_room);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::{Object, Pod};
    use crate::scheduling::Demand;
    use crate::scheduling::filters::testing::{cluster, node};

    #[test]
    fn one_node_pays_only_for_its_own_capacities_and_gets_the_same_answer() {
        let mut cluster =
            cluster((0..600).map(|at| node(&format!("n{at}"), &format!("host={at},rack={}", at / 6))), []);
        for at in 0..600 {
            let (host, rack) = (at.to_string(), (at / 6).to_string());
            let topology = match at % 6 {
                0 | 1 => json!({"matchLabels": {"host": host}}),
                2 => json!({"matchLabels": {"host": host, "rack": rack}}),
                3 => {
                    json!({"matchLabels": {"rack": rack}, "matchExpressions": [{"key": "host", "operator": "In", "values": [host]}]})
                }
                4 => json!({"matchLabels": {"host": host, "rack": "another"}}),
                _ => json!(null),
            };
            let size = if at % 6 == 1 { "1Gi" } else { "9Gi" };
            let capacity = json!({"metadata": {"name": host}, "storageClassName": "lvm", "capacity": size, "nodeTopology": topology});
            cluster.store(Arc::new(Object::decode(Kind::StorageCapacity, capacity).unwrap()));
        }
        let claim = serde_json::from_value(json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}})).unwrap();
        let with_room = |mut nodes: NodeSet| {
            let (pod, demand, budget) = (Pod::default(), Demand::default(), cluster.review_budget());
            keep_with_room(&Context::new(&cluster, &pod, &demand, &budget), "lvm", &claim, &mut nodes)
                .map(|()| (nodes, budget.asked()))
        };
        let expected = |slot: &usize| [0, 2, 3].contains(&(slot % 6));
        assert!(with_room(cluster.nodes.all().clone()).unwrap().0.ones().eq((0..600).filter(expected)));
        for slot in 0..600 {
            let (nodes, steps) = with_room(cluster.nodes.only(slot)).unwrap();
            assert_eq!(nodes.contains(slot), expected(&slot), "{slot}");
            assert!(steps < 20, "{steps}");
        }
    }
}

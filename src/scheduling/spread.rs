//! The PodTopologySpread filter.

use foldhash::HashMap;

use super::pod_affinity::shares_values;
use super::{Cluster, Constraint, NodeSet, Residents, TopologyField, node_affinity, taints};
use crate::model::{Labels, Pod, Spread, Text};

/// Drops the nodes on which the pod would raise a DoNotSchedule constraint's skew above its limit.
pub fn keep_even(cluster: &Cluster, residents: &Residents, pod: &Pod, set: &mut NodeSet) {
    let mut required = pod.spec.topology_spread_constraints.iter().filter(|spread| spread.is_required()).peekable();
    if required.peek().is_none() {
        return;
    }
    let index = &cluster.nodes;
    // Only nodes that have every constraint's key are counted for any of them.
    let mut keyed = index.all().clone();
    for constraint in Constraint::of_topology(&pod.spec) {
        if matches!(constraint, Constraint::TopologyKey { field: TopologyField::Spread(_), .. }) {
            constraint.keep(index, &mut keyed);
        }
    }
    let affine = node_affinity::matching(index, &pod.spec);
    let mut tolerated = index.all().clone();
    taints::drop_untolerated(index.taints().iter(), &pod.spec.tolerations, &mut tolerated);

    for spread in required {
        let mut counted = keyed.clone();
        if spread.node_affinity_policy != "Ignore" {
            counted.intersect_with(&affine);
        }
        if spread.node_taints_policy == "Honor" {
            counted.intersect_with(&tolerated);
        }
        drop_crowded(cluster, residents, pod, spread, &counted, set);
    }
}

fn drop_crowded(
    cluster: &Cluster,
    residents: &Residents,
    pod: &Pod,
    spread: &Spread,
    counted: &NodeSet,
    set: &mut NodeSet,
) {
    let (index, own) = (&cluster.nodes, &pod.metadata.labels);
    let (Some(selector), Some(column)) = (&spread.label_selector, index.label(&spread.topology_key)) else { return };
    // The scheduler counts no pod for a selector that is empty once `matchLabelKeys` is merged in.
    if selector.is_empty() && spread.match_label_keys.iter().all(|key| own.get(key).is_none()) {
        return;
    }
    let selects = |labels: &Labels| selector.matches(labels) && shares_values(&spread.match_label_keys, own, labels);
    let classes = residents.classes(&pod.metadata.namespace);
    let hosts = classes.filter(|(class, _)| !class.terminating && selects(&class.labels)).flat_map(|(_, nodes)| nodes);
    let mut counts = HashMap::<&Text, i64>::default();
    for slot in hosts.filter_map(|name| index.slot(name)).filter(|slot| counted.contains(*slot)) {
        if let Some(domain) = index.at(slot).and_then(|node| node.labels.get(&spread.topology_key)) {
            *counts.entry(domain).or_default() += 1;
        }
    }
    // One domain more than those with pods is enough to know that the emptiest has none.
    let domains = column.values().filter(|(_, members)| members.meets(counted)).take(counts.len() + 1).count();
    let has_empty_domain = domains > counts.len() || (domains as i64) < spread.min_domains.unwrap_or(1);
    let emptiest = if has_empty_domain { 0 } else { counts.values().copied().min().unwrap_or(0) };
    for (domain, count) in counts {
        if count + i64::from(selects(own)) - emptiest > spread.max_skew {
            column.remove_from(domain, set);
        }
    }
}

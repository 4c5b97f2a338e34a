//! The InterPodAffinity filter.

use super::residents::Class;
use super::{Cluster, NodeIndex, NodeSet, Residents};
use crate::model::{Labels, Pod, PodTerm, Text};

/// Whether a term of a pod in namespace `home` looks into `namespace`.
fn looks_into(cluster: &Cluster, term: &PodTerm, home: &str, namespace: &Text) -> bool {
    match &term.namespace_selector {
        None if term.namespaces.is_empty() => namespace == home,
        selector => {
            let selected = selector.as_ref().is_some_and(|selector| {
                selector.matches(cluster.namespace_labels(namespace).unwrap_or(&Labels::default()))
            });
            selected || term.namespaces.contains(namespace)
        }
    }
}

/// Whether `labels` agree with the new pod's own on `keys`. A key that the new pod lacks is ignored.
pub fn shares_values(keys: &[Text], own: &Labels, labels: &Labels) -> bool {
    keys.iter().all(|key| own.get(key).is_none_or(|value| labels.get(key) == Some(value)))
}

/// Whether a new pod's term selects these labels. The API server folds `matchLabelKeys` and `mismatchLabelKeys` into
/// the selector only after mutation, so they are applied here; applying them twice changes nothing.
fn selects(term: &PodTerm, own: &Labels, labels: &Labels) -> bool {
    term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
        && shares_values(&term.match_label_keys, own, labels)
        && term.mismatch_label_keys.iter().all(|key| own.get(key).is_none_or(|value| labels.get(key) != Some(value)))
}

/// Whether a new pod's term matches another pod of its own namespace that has these labels.
pub fn matches_sibling(cluster: &Cluster, pod: &Pod, term: &PodTerm, labels: &Labels) -> bool {
    let home = &pod.metadata.namespace;
    looks_into(cluster, term, home, home) && selects(term, &pod.metadata.labels, labels)
}

/// The nodes of the resident pods that match all of `terms`.
fn hosts<'a>(cluster: &Cluster, residents: &'a Residents, pod: &Pod, terms: &[PodTerm]) -> Vec<&'a Text> {
    let in_view =
        |namespace: &&Text| terms.iter().all(|term| looks_into(cluster, term, &pod.metadata.namespace, namespace));
    let selected = |class: &Class| terms.iter().all(|term| selects(term, &pod.metadata.labels, &class.labels));
    let classes = residents.namespaces().filter(in_view).flat_map(|namespace| residents.classes(namespace));
    classes.filter(|(class, _)| selected(class)).flat_map(|(_, nodes)| nodes).collect()
}

/// The nodes that share a value of `key` with one of `hosts`.
fn domains<'a>(index: &NodeIndex, key: &str, hosts: impl IntoIterator<Item = &'a Text>) -> NodeSet {
    let mut set = index.none();
    let Some(column) = index.label(key) else { return set };
    for slot in hosts.into_iter().filter_map(|name| index.slot(name)) {
        if let Some(value) = index.at(slot).filter(|_| !set.contains(slot)).and_then(|node| node.labels.get(key)) {
            column.add_to(value, &mut set);
        }
    }
    set
}

/// Keeps the nodes that are, for every term, in a domain with a pod that matches all the terms.
pub fn keep_near(cluster: &Cluster, residents: &Residents, pod: &Pod, set: &mut NodeSet) {
    let terms = pod.spec.pod_affinity();
    if terms.is_empty() {
        return;
    }
    let hosts = hosts(cluster, residents, pod, terms);
    let (mut near, mut any_match) = (set.clone(), false);
    for term in terms {
        let domains = domains(&cluster.nodes, &term.topology_key, hosts.iter().copied());
        any_match |= !domains.is_clear();
        near.intersect_with(&domains);
    }
    // The first pod of a set that is affine to itself may go anywhere, or the set could never start.
    if any_match || !terms.iter().all(|term| matches_sibling(cluster, pod, term, &pod.metadata.labels)) {
        *set = near;
    }
}

/// Drops the nodes in a domain with a pod that this one avoids, or that avoids this one.
pub fn keep_apart(cluster: &Cluster, residents: &Residents, pod: &Pod, set: &mut NodeSet) {
    for term in pod.spec.pod_anti_affinity() {
        let hosts = hosts(cluster, residents, pod, std::slice::from_ref(term));
        set.difference_with(&domains(&cluster.nodes, &term.topology_key, hosts));
    }
    for (class, hosts) in residents.repelling() {
        for term in &class.anti_affinity {
            if looks_into(cluster, term, &class.namespace, &pod.metadata.namespace)
                && term.label_selector.as_ref().is_some_and(|selector| selector.matches(&pod.metadata.labels))
            {
                set.difference_with(&domains(&cluster.nodes, &term.topology_key, hosts));
            }
        }
    }
}

//! Which pods a pod affinity or anti-affinity term matches, and the domains that they are in.

use crate::model::{Kind, Labels, Pod, PodTerm, Text};
use crate::scheduling::{BoundPods, Budgeted, Cluster, Context, NodeSet};

/// Whether a term of a pod in namespace `home` looks into `namespace`.
pub fn looks_into(cluster: &Cluster, term: &PodTerm, home: &str, namespace: &Text) -> bool {
    match &term.namespace_selector {
        None if term.stays_at_home() => namespace == home,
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
pub fn selects(term: &PodTerm, own: &Labels, labels: &Labels) -> bool {
    term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
        && shares_values(&term.match_label_keys, own, labels)
        && term.mismatch_label_keys.iter().all(|key| own.get(key).is_none_or(|value| labels.get(key) != Some(value)))
}

/// Whether a new pod's term matches another pod of its own namespace that has these labels.
pub fn matches_sibling(cluster: &Cluster, pod: &Pod, term: &PodTerm, labels: &Labels) -> bool {
    let home = &pod.metadata.namespace;
    looks_into(cluster, term, home, home) && selects(term, &pod.metadata.labels, labels)
}

/// Whether a term of a stored pod in namespace `home` matches the new pod.
pub fn matches_the_new_pod(context: &Context, term: &PodTerm, home: &str) -> bool {
    let new = &context.pod.metadata;
    looks_into(context.cluster, term, home, &new.namespace)
        && term.label_selector.as_ref().is_some_and(|selector| selector.matches(&new.labels))
}

/// The nodes of the bound pods that match all of `terms`.
pub fn hosts<'a>(context: &Context, bound_pods: &'a BoundPods, terms: &[PodTerm]) -> Budgeted<Vec<&'a Text>> {
    let (cluster, own) = (context.cluster, &context.pod.metadata);
    let weight: usize = terms.iter().map(PodTerm::weight).sum();
    let is_looked_into =
        |namespace: &Text| terms.iter().all(|term| looks_into(cluster, term, &own.namespace, namespace));
    context.spend(4 * weight)?;
    let selectors: Vec<_> = terms.iter().filter_map(|term| term.label_selector.as_ref()).collect();
    let namespaces = if terms.iter().any(PodTerm::stays_at_home) {
        Some(vec![&own.namespace])
    } else if selectors.iter().any(|selector| selector.required_values().next().is_some()) {
        None
    } else {
        context.spend((4 + weight) * bound_pods.classes().namespaces().len())?;
        Some(bound_pods.classes().namespaces().filter(|namespace| is_looked_into(namespace)).collect())
    };
    let mut hosts = Vec::new();
    for (class, nodes) in bound_pods.classes().candidates(&selectors, namespaces.as_deref()) {
        context.spend(3 + weight)?;
        if is_looked_into(&class.namespace) && terms.iter().all(|term| selects(term, &own.labels, &class.labels)) {
            context.spend(nodes.len() / 4)?;
            hosts.extend(nodes);
        }
    }
    Ok(hosts)
}

/// The nodes that share a value of `key` with one of `hosts`.
pub fn domains<'a>(context: &Context, key: &str, hosts: impl IntoIterator<Item = &'a Text>) -> Budgeted<NodeSet> {
    let index = &context.cluster.nodes;
    context.spend(index.set_steps())?;
    let mut set = index.none();
    let Some(column) = index.label(key) else { return Ok(set) };
    for host in hosts {
        context.spend(2)?;
        if let Some(slot) = index.slot(host)
            && !set.contains(slot)
            && let Some(value) = index.at(slot).and_then(|node| node.labels.get(key))
        {
            context.spend(8 + column.steps_for(std::slice::from_ref(value)))?;
            column.add_to(value, &mut set);
        }
    }
    Ok(set)
}

pub fn kinds_read(terms: &[PodTerm]) -> &'static [Kind] {
    let selects_namespaces = terms.iter().any(|term| term.namespace_selector.is_some());
    if selects_namespaces { &[Kind::Pod, Kind::Namespace] } else { &[Kind::Pod] }
}

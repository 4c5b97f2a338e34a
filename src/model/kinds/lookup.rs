//! The questions that the store of objects answers without going through all of a kind.

use crate::model::inverted_index::{AnyOf, Key, any_of, required_labels};
use crate::model::{LabelSelector, Object, Operator, PersistentVolume, Text, names};

#[derive(Clone, Copy, Hash)]
pub enum Lookup<'a> {
    /// The disruption budgets that may cover a pod with this label, or those that ask for no label.
    Budgets {
        namespace: &'a str,
        label: Option<(&'a str, &'a str)>,
    },
    /// The same for the CSIStorageCapacities of a class, and a node's label.
    Capacities {
        class: &'a str,
        label: Option<(&'a str, &'a str)>,
    },
    AutoscalersOf {
        namespace: &'a str,
        workload: &'a str,
    },
    /// ResourceClaims.
    ClaimsMadeFor {
        namespace: &'a str,
        pod: &'a str,
    },
    ClaimsHolding {
        driver: &'a str,
        pool: &'a str,
        device: &'a str,
    },
    VolumesReservedFor {
        namespace: &'a str,
        claim: &'a str,
    },
    FreeVolumes {
        class: &'a str,
    },
    /// Those that are local to this host, or to none.
    FreeVolumesOn {
        class: &'a str,
        hostname: Option<&'a str>,
    },
}

fn hostnames(volume: &PersistentVolume) -> Option<&[Text]> {
    let [term] = volume.spec.node_affinity.required.as_ref()?.node_selector_terms.as_slice() else { return None };
    let local = term.match_expressions.iter().find(|each| each.key == names::HOSTNAME && each.operator == Operator::In);
    Some(&local?.values)
}

fn of_volume(volume: &PersistentVolume) -> Vec<Lookup<'_>> {
    if let Some(claim) = &volume.spec.claim_ref {
        return vec![Lookup::VolumesReservedFor { namespace: &claim.namespace, claim: &claim.name }];
    }
    let class = &volume.spec.storage_class_name;
    let hosts = hostnames(volume).map_or(vec![None], |names| names.iter().map(|name| Some(name.as_str())).collect());
    hosts
        .into_iter()
        .map(|hostname| Lookup::FreeVolumesOn { class, hostname })
        .chain([Lookup::FreeVolumes { class }])
        .collect()
}

/// `key` makes a key of a label that the selector asks for, or of none where it asks for none.
fn of_selector(selector: Option<&LabelSelector>, key: impl Fn(Option<(&str, &str)>) -> Key) -> Vec<AnyOf> {
    match selector.map(|selector| required_labels(selector, |label, value| key(Some((label, value))))) {
        Some(labels) if labels.is_empty() => vec![AnyOf::from([key(None)])],
        labels => labels.unwrap_or_default(),
    }
}

/// The keys by which an object is found. Where there are several lists of them, any one will do.
pub(super) fn keys(object: &Object) -> Vec<AnyOf> {
    let namespace = &object.metadata().namespace;
    let lookups = match object {
        Object::DisruptionBudget(budget) => {
            return of_selector(budget.spec.selector.as_ref(), |label| Key::of(Lookup::Budgets { namespace, label }));
        }
        Object::StorageCapacity(capacity) => {
            let class = &capacity.storage_class_name;
            return of_selector(capacity.node_topology.as_ref(), |label| Key::of(Lookup::Capacities { class, label }));
        }
        Object::PersistentVolume(volume) => of_volume(volume),
        Object::PodAutoscaler(autoscaler) => {
            vec![Lookup::AutoscalersOf { namespace, workload: &autoscaler.spec.scale_target_ref.name }]
        }
        Object::ResourceClaim(claim) => {
            let pod = claim.metadata.controller().filter(|owner| owner.kind == "Pod");
            let held = claim.held_devices();
            held.map(|each| Lookup::ClaimsHolding { driver: &each.driver, pool: &each.pool, device: &each.device })
                .chain(pod.map(|pod| Lookup::ClaimsMadeFor { namespace, pod: &pod.name }))
                .collect()
        }
        _ => return Vec::new(),
    };
    vec![any_of(lookups.into_iter().map(Key::of))]
}

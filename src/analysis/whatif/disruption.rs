//! PodDisruptionBudgets, as the disruption controller counts them and the Eviction API applies them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::custom::CUSTOM_KINDS;
use crate::model::{
    BUILT_IN_KINDS, CountOrPercent, DisruptionBudget, Kind, Metadata, ObjectStore, Pod, Text, Workload,
};
use crate::state::{Inventory, Snapshot};

/// A budget, and how its pods stand before any is evicted.
pub struct PdbStatus<'a> {
    pub budget: &'a DisruptionBudget,
    /// How many of its pods must be ready.
    pub needed: i64,
    /// How many more than that are. It is negative where too few are.
    pub spare: i64,
    /// The disruption controller cannot count its pods, and so never allows a disruption.
    pub is_uncountable: bool,
}

#[derive(Default)]
pub struct Pdbs<'a> {
    objects: Option<&'a ObjectStore>,
    /// By namespace and name.
    statuses: HashMap<(&'a Text, &'a Text), PdbStatus<'a>>,
}

fn controller<'a>(inventory: &'a Inventory, of: &Metadata) -> Option<&'a Workload> {
    inventory.controller_among(BUILT_IN_KINDS.iter().chain(CUSTOM_KINDS), of)
}

/// The replicas of the pods' controllers together. Of one that berth does not have, its pods are counted.
fn expected(inventory: &Inventory, pods: &[&Pod]) -> i64 {
    let mut replicas = BTreeMap::new();
    for (pod, owner) in pods.iter().filter_map(|pod| Some((pod, pod.metadata.controller()?))) {
        match controller(inventory, &pod.metadata) {
            Some(direct) => {
                let top = controller(inventory, &direct.metadata)
                    .filter(|_| direct.kind_name == "ReplicaSet")
                    .unwrap_or(direct);
                replicas.insert((&top.kind_name, &top.metadata.name), top.replicas());
            }
            None => *replicas.entry((&owner.kind, &owner.name)).or_default() += 1,
        }
    }
    replicas.into_values().fold(0, i64::saturating_add)
}

impl<'a> PdbStatus<'a> {
    /// The status has the last word, since that is what the Eviction API goes by.
    fn of(inventory: &Inventory, budget: &'a DisruptionBudget, pods: &[&Pod]) -> Self {
        let (spec, status) = (&budget.spec, &budget.status);
        let expected = if status.expected_pods > 0 { status.expected_pods } else { expected(inventory, pods) };
        let (needed, expected) = match (&spec.max_unavailable, &spec.min_available) {
            (Some(most), _) => (expected.saturating_sub(most.of(expected)).max(0), expected),
            (None, Some(CountOrPercent::Count(least))) => (*least, pods.len() as i64),
            (None, Some(least)) => (least.of(expected), expected),
            (None, None) => (0, 0),
        };
        let ready =
            pods.iter().filter(|pod| pod.is_ready() && pod.metadata.deletion_timestamp.is_none()).count() as i64;
        let spare = match status.disruptions_allowed {
            Some(allowed @ 1..) => allowed,
            None if expected > 0 => ready.saturating_sub(needed),
            _ => ready.saturating_sub(needed).min(0),
        };
        // Whether a custom kind has the scale subresource shows only in the status.
        let lacks_a_scale = |pod: &&Pod| match pod.metadata.controller().map(|owner| owner.kind.as_str()) {
            None | Some("ReplicaSet" | "StatefulSet" | "ReplicationController") => false,
            Some("Job" | "DaemonSet" | "Node") => status.disruptions_allowed.unwrap_or(0) == 0,
            Some(_) => status.disruptions_allowed == Some(0) && status.expected_pods == 0,
        };
        let needs_a_scale =
            spec.max_unavailable.is_some() || matches!(spec.min_available, Some(CountOrPercent::Percent(_)));
        Self { budget, needed, spare, is_uncountable: needs_a_scale && pods.iter().any(lacks_a_scale) }
    }
}

impl<'a> Pdbs<'a> {
    pub fn of(inventory: &'a Inventory, snapshot: &'a Snapshot) -> Self {
        let (objects, mut covered) = (&snapshot.cluster.objects, HashMap::<_, Vec<&Pod>>::default());
        for pod in inventory.pods() {
            let budgets = objects.budgets_over(&pod.metadata.namespace, &pod.metadata.labels);
            budgets.into_iter().for_each(|budget| covered.entry(budget.metadata.key()).or_default().push(pod));
        }
        let status = |budget: &'a DisruptionBudget| {
            let pods = covered.get(&budget.metadata.key()).map_or(&[][..], Vec::as_slice);
            (budget.metadata.key(), PdbStatus::of(inventory, budget, pods))
        };
        Self { objects: Some(objects), statuses: objects.all(Kind::DisruptionBudget).map(status).collect() }
    }

    pub fn over(&self, pod: &Pod) -> Vec<&PdbStatus<'a>> {
        let budgets =
            self.objects.into_iter().flat_map(|all| all.budgets_over(&pod.metadata.namespace, &pod.metadata.labels));
        budgets.filter_map(|budget| self.statuses.get(&budget.metadata.key())).collect()
    }
}

impl PdbStatus<'_> {
    /// Whether a pod may be evicted, once the ready pods have changed by `change`.
    pub fn allows(&self, pod: &Pod, change: i64) -> bool {
        let spare = self.spare.saturating_add(change);
        if !pod.is_ready() && self.budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" {
            return true;
        }
        !self.is_uncountable && (spare > 0 || (!pod.is_ready() && spare == 0 && self.needed > 0))
    }
}

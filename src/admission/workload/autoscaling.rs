//! The count of replicas that a HorizontalPodAutoscaler keeps.

use serde::Serialize;

use crate::model::{Lookup, PodAutoscaler, Workload};
use crate::scheduling::Cluster;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    pub min_replicas: i64,
    pub max_replicas: i64,
    /// How many of the maximum can run at once, where they were counted.
    pub placeable: Option<i64>,
}

impl Autoscaling {
    /// An autoscaler leaves a workload alone that has been scaled to zero.
    pub fn of(cluster: &Cluster, workload: &Workload) -> Option<Self> {
        let [pod_set] = &workload.pod_sets[..] else { return None };
        if pod_set.is_scaled_by_hand || pod_set.one_per_node || pod_set.replicas() == 0 {
            return None;
        }
        let (namespace, name) = (&workload.metadata.namespace, &workload.metadata.name);
        let all = cluster.objects.find::<PodAutoscaler>(Lookup::AutoscalersOf { namespace, workload: name });
        let own = all.filter(|autoscaler| autoscaler.spec.scale_target_ref.kind == workload.kind_name);
        let spec = &own.min_by_key(|autoscaler| &autoscaler.metadata.name)?.spec;
        let min_replicas = spec.min_replicas.unwrap_or(1).max(0);
        Some(Self { min_replicas, max_replicas: spec.max_replicas.max(min_replicas), placeable: None })
    }

    /// What it makes of the count that a workload states.
    pub fn count(self, stated: i64) -> i64 {
        stated.clamp(self.min_replicas, self.max_replicas)
    }
}

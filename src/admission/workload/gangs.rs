//! A gang starts whole or not at all.

use std::collections::BTreeMap;

use crate::admission::{Decision, PodSetRun};
use crate::explain::replicas;
use crate::model::Code;
use crate::scheduling::Cluster;

/// Takes back the counts of the pod sets whose gang has too little room. Other objects may add pods to a gang, so all
/// of this one's are enough, even if they are fewer than its size.
pub fn hold_back(cluster: &Cluster, runs: &mut [(Decision, PodSetRun)]) {
    let mut gangs = BTreeMap::<_, (i64, i64)>::new();
    for (_, run) in runs.iter().filter(|(_, run)| cluster.gang_size(&run.pod).is_some()) {
        let (placed, wanted) = gangs.entry(run.pod.spec.scheduling_group.pod_group_name.clone()).or_default();
        *placed = placed.saturating_add(run.placeable.unwrap_or(run.replicas));
        *wanted = wanted.saturating_add(run.replicas);
    }
    for (decision, run) in runs {
        let name = &run.pod.spec.scheduling_group.pod_group_name;
        let (Some(size), Some((placed, wanted))) = (cluster.gang_size(&run.pod), gangs.get(name)) else { continue };
        if (1..size.min(*wanted)).contains(placed) {
            run.placeable = Some(0);
            let shortfalls = [Code::ReplicasExceedRoom, Code::ReplicasExceedDomains];
            for finding in decision.findings.iter_mut().filter(|finding| shortfalls.contains(&finding.code)) {
                finding.headline = replicas::gang_falls_short(name, size, *placed, run.replicas);
            }
        }
    }
}

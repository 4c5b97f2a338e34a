//! A gang starts whole or not at all. Its pods may be those of several objects.

use std::collections::BTreeMap;

use super::Checked;
use crate::admission::PodSetRun;
use crate::explain::{Finding, replicas};
use crate::model::{Code, Field, Kind, Pod, Text, workload_names};
use crate::scheduling::Cluster;
use crate::state::Inventory;

#[derive(Default)]
struct Gang {
    /// How many of its pods have a node, or could have one.
    room: i64,
    /// The positions of the results that have pods in it.
    objects: Vec<usize>,
}

fn gang_of(pod: &Pod) -> Option<(Text, Text)> {
    let name = &pod.spec.scheduling_group.pod_group_name;
    (!name.is_empty()).then(|| (pod.metadata.namespace.clone(), name.clone()))
}

/// As a Deployment makes ReplicaSets.
fn makes(kind: &str, made: &str) -> bool {
    Kind::all().any(|each| matches!(each, Kind::Workload(each) if each.info.name == kind && each.through == Some(made)))
}

fn count(inventory: &Inventory, results: &[Checked]) -> BTreeMap<(Text, Text), Gang> {
    let mut gangs = BTreeMap::<_, Gang>::new();
    for (at, checked) in results.iter().enumerate() {
        for (key, run) in checked.pod_sets.iter().filter_map(|run| Some((gang_of(&run.pod)?, run))) {
            let gang = gangs.entry(key).or_default();
            gang.room = gang.room.saturating_add(run.placeable.unwrap_or(run.replicas));
            gang.objects.push(at);
            gang.objects.dedup();
        }
    }
    for pod in inventory.pods().filter(|pod| !pod.spec.node_name.is_empty()) {
        let Some(gang) = gang_of(pod).and_then(|key| gangs.get_mut(&key)) else { continue };
        let is_its_own = |each: &Checked| match pod.metadata.controller() {
            Some(owner) if owner.kind == each.object.kind => each.object.name == owner.name,
            Some(owner) => {
                makes(&each.object.kind, &owner.kind) && workload_names(owner).any(|name| each.object.name == name)
            }
            None => each.object.name == pod.metadata.name,
        };
        let is_counted = gang.objects.iter().filter_map(|at| results.get(*at)).any(is_its_own);
        gang.room = gang.room.saturating_add((!is_counted).into());
    }
    gangs
}

/// Takes back the counts of the pod sets whose gang has too little room.
pub fn hold_back(inventory: &Inventory, cluster: &Cluster, results: &mut [Checked]) {
    let gangs = count(inventory, results);
    for Checked { pod_sets, decision, .. } in results {
        for (at, run) in pod_sets.iter_mut().enumerate() {
            let Some(gang) = gang_of(&run.pod).and_then(|key| gangs.get(&key)) else { continue };
            match cluster.gang_size(&run.pod) {
                Some(size) if gang.room < size && run.placeable.is_some_and(|placed| placed > 0) => {
                    run.placeable = Some(0);
                    explain(&mut decision.findings, at, run, size, gang.room);
                }
                // Each object has been counted as if it had the room to itself.
                Some(size) => run.is_estimate |= gang.room >= size && gang.objects.len() > 1,
                None => run.is_estimate |= run.placeable.is_some_and(|placed| (1..run.replicas).contains(&placed)),
            }
        }
    }
}

fn explain(findings: &mut Vec<Finding>, pod_set: usize, run: &PodSetRun, size: i64, room: i64) {
    let headline = replicas::gang_falls_short(&run.pod.spec.scheduling_group.pod_group_name, size, room, run.replicas);
    let shortfalls = [Code::ReplicasExceedRoom, Code::ReplicasExceedDomains];
    match findings.iter_mut().find(|each| each.pod_set == pod_set && shortfalls.contains(&each.code)) {
        Some(shortfall) => shortfall.headline = headline,
        None => {
            let field = run.origins.place_of(&Field::at("/spec/schedulingGroup"));
            findings.push(Finding { pod_set, ..Finding::new(Code::ReplicasExceedRoom, field, headline) });
        }
    }
}

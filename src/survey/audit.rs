//! The groups, and all that breaks either promise today.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Problem, active_workloads, misplaced, pending_pods, stuck_pod, stuck_workload};
use crate::admission::Snapshot;
use crate::explain::Code;
use crate::explain::words::{count, some};
use crate::manifest::Inventory;
use crate::model::{Effect, Pod, Text, Toleration, Workload, WorkloadKind};
use crate::scheduling::{Constraint, IndexedNode, node_affinity};
use crate::tenancy::Breach;

#[derive(Debug, Default, Serialize)]
pub struct Group {
    pub name: Text,
    pub nodes: Vec<Text>,
    pub namespaces: Vec<Text>,
    pub guests: Vec<Text>,
}

#[derive(Debug, Serialize)]
pub struct Audit {
    pub groups: Vec<Group>,
    pub findings: Vec<Problem>,
}

pub fn audit(inventory: &Inventory, snapshot: &Snapshot) -> Audit {
    let groups = groups(snapshot);
    let index = &snapshot.cluster.nodes;
    let is_judged = |namespace: &Text| !snapshot.standing(namespace).exempt;
    let pending = || pending_pods(inventory).filter(|pod| is_judged(&pod.metadata.namespace));
    let workloads = active_workloads(inventory).filter(|workload| is_judged(&workload.metadata().namespace));
    let daemon_sets = inventory.workloads().filter(|(_, kind, _)| *kind == WorkloadKind::DaemonSet);

    let mut findings: Vec<_> = inventory.pods().filter_map(|pod| misplaced(snapshot, pod)).collect();
    findings.extend(pending().filter_map(|pod| unconfined(snapshot, pod)));
    findings.extend(pending().filter_map(|pod| stuck_pod(snapshot, pod)));
    findings.extend(workloads.filter_map(|workload| stuck_workload(snapshot, workload)));
    findings.extend(index.each(index.all()).flat_map(|node| half_dedicated(snapshot, node)));
    findings.extend(groups.iter().filter_map(|group| empty(snapshot, group)));
    findings.extend(daemon_sets.filter_map(|(_, _, daemon_set)| missed_groups(snapshot, daemon_set)));
    Audit { groups, findings }
}

fn groups(snapshot: &Snapshot) -> Vec<Group> {
    let (policy, index) = (snapshot.policy(), &snapshot.cluster.nodes);
    let row = |name: &Text| {
        let nodes = index.labelled(&policy.key, [name]);
        let guests =
            policy.groups.get(name).and_then(Option::as_ref).map(|group| group.guests.clone()).unwrap_or_default();
        Group {
            name: name.clone(),
            nodes: index.each(&nodes).map(|node| node.name.clone()).collect(),
            guests,
            ..Group::default()
        }
    };
    let mut groups: BTreeMap<_, _> = snapshot.tenancy.guarded.iter().map(|name| (name, row(name))).collect();
    for namespace in snapshot.cluster.namespaces.keys() {
        if let Some(group) = snapshot.standing(namespace).group.and_then(|group| groups.get_mut(group)) {
            group.namespaces.push(namespace.clone());
        }
    }
    let sorted = |mut group: Group| {
        group.nodes.sort();
        group.namespaces.sort();
        group
    };
    groups.into_values().map(sorted).collect()
}

/// A pod that is older than a label, or that came in while berth was not enforcing, and has yet to be placed.
fn unconfined(snapshot: &Snapshot, pod: &Pod) -> Option<Problem> {
    let breach = snapshot.standing(&pod.metadata.namespace).admit(&pod.spec, None).err()?;
    let message = "is Pending, and could still be placed on a node that its namespace may not use: delete it, so that it is made anew";
    matches!(breach, Breach::Unconfined(_) | Breach::ForeignToleration { .. }).then(|| Problem {
        namespace: pod.metadata.namespace.clone(),
        ..Problem::new(Code::UnconfinedPod, "Pod", &pod.metadata.name, message.to_owned())
    })
}

fn half_dedicated(snapshot: &Snapshot, node: &IndexedNode) -> Vec<Problem> {
    let (tenancy, key, name) = (&snapshot.tenancy, &snapshot.policy().key, &node.name);
    let label = node.labels.get(key);
    let untainted = label
        .filter(|group| tenancy.guarded.contains(*group) && !tenancy.tainted_for(node).any(|other| other == *group));
    let untainted = untainted.map(|group| {
        let fix = format!("kubectl taint node {name} {key}={group}:NoSchedule");
        Problem::new(
            Code::UntaintedNode,
            "Node",
            name,
            format!("is labelled {key}={group} but not tainted, so any pod can land on it: {fix}"),
        )
    });
    let unlabelled = tenancy.tainted_for(node).find(|group| tenancy.guarded.contains(*group) && label != Some(*group));
    let unlabelled = unlabelled.map(|group| {
        let fix = format!("kubectl label node {name} {key}={group}");
        let message = format!(
            "is tainted {key}={group} but not labelled, so the group cannot use it and a wildcard toleration can: {fix}"
        );
        Problem::new(Code::UnlabelledNode, "Node", name, message)
    });
    untainted.into_iter().chain(unlabelled).collect()
}

fn empty(snapshot: &Snapshot, group: &Group) -> Option<Problem> {
    let (key, value) = (&snapshot.policy().key, &group.name);
    let can_grow = snapshot.cluster.pools.iter().any(|pool| pool.allows([Constraint::Selector { key, value }]));
    let message = format!("has no node, and no pool that berth knows can add one: berth dedicate {value} --nodes NODE");
    (group.nodes.is_empty() && !can_grow).then(|| Problem::new(Code::EmptyGroup, "Group", value, message))
}

/// The dedicated nodes that only a group's taint or berth's fence keeps a DaemonSet off. A tenant's own is meant to
/// miss those of other groups.
fn missed_groups(snapshot: &Snapshot, daemon_set: &Workload) -> Option<Problem> {
    let (index, metadata) = (&snapshot.cluster.nodes, &daemon_set.metadata);
    let (standing, template) = (snapshot.standing(&metadata.namespace), &daemon_set.template()?.spec);
    let mut open = standing.unconfined(template);
    open.tolerations.push(Toleration::exists(standing.key(), Effect::Unset));
    let mut missed = node_affinity::daemon_nodes(index, &open);
    missed.difference_with(&node_affinity::daemon_nodes(index, template));

    let concerns = |group: &Text| standing.group.map_or(snapshot.tenancy.guarded.contains(group), |own| own == group);
    let mut groups = index.label(standing.key())?.tally(&missed);
    groups.retain(|(group, _)| concerns(group));
    let remedy = match standing.group {
        Some(_) => "restart it, so that berth pins its template",
        None if standing.exempt => "add a toleration",
        None if groups.iter().any(|(group, _)| !standing.is_foreign(group)) => {
            "its namespace is a guest, so tolerate the taint, and remove any older fence (NotIn) from its template"
        }
        None => "if it should run there, make its namespace a guest of the group and add a toleration",
    };
    let nodes = count(groups.iter().map(|(_, nodes)| nodes).sum(), "node");
    let message = format!("misses {nodes} of {}: {remedy}", some(groups.iter().map(|(group, _)| group), 5));
    let problem = Problem::new(Code::DaemonSetMissesNodes, "DaemonSet", &metadata.name, message);
    (!groups.is_empty()).then(|| Problem { namespace: metadata.namespace.clone(), ..problem })
}

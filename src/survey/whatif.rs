//! Who is evicted or stranded between one state of the cluster and another.

use serde::Serialize;

use super::{Problem, active_workloads, misplaced, pending_pods, stuck_pod, stuck_workload};
use crate::admission::{Fact, Snapshot};
use crate::manifest::Inventory;
use crate::model::{Object, Pod, Text};
use crate::scheduling::{Placement, Reason, Resident, Sharing, Verdict, node_affinity, taints};
use crate::tenancy::Mode;

/// What becomes of an evicted pod's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// Its controller's next pod fits on a node.
    Fits,
    /// A pool can add a node for it.
    NewNode,
    Nowhere,
    /// It has no controller, or belongs to its node.
    NotRecreated,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub namespace: Text,
    pub name: Text,
    pub node: Text,
    pub after_seconds: i64,
    pub cause: String,
    pub replacement: Replacement,
    /// The verdict on its replacement. For a pod without a controller, on the same pod made again.
    pub verdict: Option<Verdict>,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct Effects {
    pub evictions: Vec<Eviction>,
    /// Workloads and Pending pods that could run before and cannot after.
    pub stranded: Vec<Problem>,
    /// Workloads whose next pod fits before and has to wait after, as under a cordon.
    pub waiting: Vec<Problem>,
    /// Pods that keep running, on a node that they may no longer use.
    pub misplaced: Vec<Problem>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.evictions.is_empty() && self.stranded.is_empty() && self.waiting.is_empty() && self.misplaced.is_empty()
    }
}

pub fn effects(inventory: &Inventory, before: &Snapshot, after: &Snapshot) -> Effects {
    let (mut leaving, mut newly_misplaced) = (Vec::new(), Vec::new());
    for pod in inventory.pods().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        match departure(inventory, before, after, pod) {
            Some((seconds, cause)) => leaving.push((seconds, cause, pod)),
            None => newly_misplaced.extend(misplaced(after, pod).filter(|_| misplaced(before, pod).is_none())),
        }
    }
    leaving.sort_by_key(|(seconds, _, pod)| (*seconds, &pod.metadata.namespace, &pod.metadata.name));

    let mut sharing = Sharing::default();
    let mut future = after.clone();
    for resident in leaving.iter().filter_map(|(.., pod)| Resident::of(pod, &mut sharing)) {
        future.remove(&Fact::Resident(resident));
    }
    let evictions = leaving
        .into_iter()
        .map(|(seconds, cause, pod)| rehouse(&mut future, &mut sharing, pod, seconds, cause))
        .collect();

    let workloads = active_workloads(inventory)
        .filter_map(|w| stuck_workload(after, w).filter(|_| stuck_workload(before, w).is_none()));
    let pods =
        pending_pods(inventory).filter_map(|pod| stuck_pod(after, pod).filter(|_| stuck_pod(before, pod).is_none()));
    let waiting = active_workloads(inventory).filter_map(|workload| newly_waiting(before, after, workload)).collect();
    Effects { evictions, stranded: workloads.chain(pods).collect(), waiting, misplaced: newly_misplaced }
}

fn newly_waiting(before: &Snapshot, after: &Snapshot, workload: &Object) -> Option<Problem> {
    let decision = after.dry_run(workload)?.decision;
    let waits = decision.verdict() == Some(Verdict::Waits)
        && before.dry_run(workload)?.decision.verdict() == Some(Verdict::Fits);
    let finding = decision.all_findings().next().filter(|_| waits)?;
    Some(Problem::of(workload.kind, workload.metadata(), finding))
}

/// When and why the change takes a pod off its node.
fn departure(inventory: &Inventory, before: &Snapshot, after: &Snapshot, pod: &Pod) -> Option<(i64, String)> {
    let name = &pod.spec.node_name;
    let old = before.node(name)?;
    let Some(new) = after.node(name) else { return Some((0, "its node is removed".to_owned())) };
    if old == new {
        return None;
    }
    // Node affinity is ignored once a pod runs, but the DaemonSet controller deletes a pod whose node stops matching.
    if let Some(template) = inventory.daemon_template(pod) {
        let matches = |snapshot: &Snapshot| {
            let index = &snapshot.cluster.nodes;
            index.slot(name).is_some_and(|slot| node_affinity::matching(index, &template.spec).contains(slot))
        };
        if matches(before) && !matches(after) {
            return Some((0, "its DaemonSet no longer selects the node".to_owned()));
        }
    }
    let already = taints::eviction(&old.taints, &pod.spec.tolerations).map(|(seconds, _)| seconds);
    let (seconds, taint) = taints::eviction(&new.taints, &pod.spec.tolerations)?;
    already.is_none_or(|already| seconds < already).then(|| (seconds, format!("taint {taint}")))
}

/// Places the replacement on the emptiest node that fits, so that the next one finds that room taken.
fn rehouse(future: &mut Snapshot, sharing: &mut Sharing, pod: &Pod, after_seconds: i64, cause: String) -> Eviction {
    let metadata = &pod.metadata;
    let (namespace, name, node) = (metadata.namespace.clone(), metadata.name.clone(), pod.spec.node_name.clone());
    let replacement = Replacement::NotRecreated;
    let mut eviction =
        Eviction { namespace, name, node, after_seconds, cause, replacement, verdict: None, message: String::new() };
    if metadata.is_controlled_by("DaemonSet") || metadata.is_controlled_by("Node") {
        return eviction;
    }
    let mut next = pod.clone();
    next.spec.node_name = Text::default();
    let standing = future.standing(&metadata.namespace);
    if standing.mode == Mode::Enforce {
        standing.additions(&next.spec).unwrap_or_default().apply(&mut next.spec);
    }
    let placement = Placement::of(&future.cluster, &next);
    eviction.verdict = Some(placement.verdict());
    eviction.message =
        future.explain(&standing, &next, &placement).map(|finding| finding.message()).unwrap_or_default();
    if metadata.controller().is_none() {
        return eviction;
    }
    eviction.replacement = match placement.reason {
        Reason::Fits => Replacement::Fits,
        Reason::UnseenPools => Replacement::NewNode,
        _ if future.cluster.pools.iter().any(|pool| pool.admits(&future.cluster, &next.spec)) => Replacement::NewNode,
        _ => Replacement::Nowhere,
    };
    let pods_on = |node: &str| future.cluster.residents.as_ref()?.load(node)?.requested.get("pods").copied();
    if let Some(node) = placement.fitting(&future.cluster).min_by_key(|node| pods_on(&node.name)) {
        next.spec.node_name = node.name.clone();
        Resident::of(&next, sharing).into_iter().for_each(|resident| future.insert(Fact::Resident(resident)));
    }
    eviction
}

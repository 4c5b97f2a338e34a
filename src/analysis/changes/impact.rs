//! What a change by `dedicate` or `repair` does to workloads. Each command stops at the same three harms.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use crate::admission::{Purpose, Stage, admit_one, dry_run};
use crate::analysis::nodes::comparison::{Comparison, Concerned, Departure, NextPods};
use crate::analysis::nodes::replacement::Rescheduled;
use crate::analysis::nodes::rescheduler::Rescheduler;
use crate::analysis::stored::daemon_sets::{self, Repin, picked, selected};
use crate::analysis::stored::problem::{misplaced, why_never};
use crate::analysis::stored::unread;
use crate::analysis::{Diagnostic, ObjectRef, Replacement};
use crate::explain::Finding;
use crate::explain::words::{count, some};
use crate::model::{Code, Family, Field, Kind, Object, Owner, Pod, Text, Workload};
use crate::scheduling::NodeSet;
use crate::state::{Inventory, Simulation, Snapshot};

#[derive(Default)]
pub struct Impact {
    /// Workloads and pods that could run before, and cannot once they are restarted.
    pub stranded: Vec<Diagnostic>,
    /// Workloads whose running pods have no room on the nodes that are left to them.
    pub overfilled: Vec<Diagnostic>,
    /// DaemonSets that lose a pod, at once or when they are next applied or restarted.
    pub daemon_evictions: Vec<Diagnostic>,
    /// DaemonSets that lose none, and whose templates want `repair`.
    pub outdated: Vec<Diagnostic>,
    /// Workloads whose next pod fits before, and has to wait after.
    pub waiting: Vec<Diagnostic>,
    /// Pods that keep running, on a node that they may no longer use.
    pub misplaced: Vec<Diagnostic>,
    /// What berth could not read: the pods, or what one that has to move needs.
    pub not_checked: Vec<Family>,
}

impl Impact {
    /// `repins` are part of the change. That an autoscaler might have some pool to help out makes no change safe. But a
    /// workload that waits for such a pool is stranded if it could no longer use one.
    pub fn of(inventory: &Inventory, before: &Snapshot, after: &Snapshot, repins: &[Repin]) -> Self {
        let known = |snapshot| Simulation::of(snapshot).with_only_known_pools();
        let concerned = Concerned::all(inventory);
        let mut impact =
            Self::on_known_pools(inventory, &concerned, known(before).snapshot(), known(after).snapshot(), repins);
        if before.cluster.has_unseen_pools() {
            let stranded = Comparison { inventory, before, after }.next_pods(&concerned).stranded;
            stranded.into_iter().filter(|each| each.object.kind != "DaemonSet").for_each(|each| impact.strand(each));
        }
        impact
    }

    fn on_known_pools(
        inventory: &Inventory,
        concerned: &Concerned,
        before: &Snapshot,
        after: &Snapshot,
        repins: &[Repin],
    ) -> Self {
        let comparison = Comparison { inventory, before, after };
        let (NextPods { stranded, waiting }, (_, mut misplaced)) =
            (comparison.next_pods(concerned), comparison.running_pods(concerned));
        let (mut outdated, stranded): (Vec<_>, _) =
            stranded.into_iter().partition(|each| each.object.kind == "DaemonSet");
        let daemon_evictions = daemon_evictions(inventory, before, after, repins);

        // These DaemonSets are spoken of already, so neither their templates nor their pods are.
        let repinned =
            repins.iter().map(|repin| (&repin.daemon_set.metadata.namespace, &repin.daemon_set.metadata.name));
        let told: BTreeSet<_> =
            daemon_evictions.iter().map(|each| (&each.object.namespace, &each.object.name)).chain(repinned).collect();
        outdated.retain(|each| !told.contains(&(&each.object.namespace, &each.object.name)));
        misplaced.retain(|each| {
            let owner =
                inventory.pod(&each.object.namespace, &each.object.name).and_then(|pod| pod.metadata.controller());
            !owner
                .is_some_and(|owner| owner.kind == "DaemonSet" && told.contains(&(&each.object.namespace, &owner.name)))
        });

        let mut impact = Self { stranded, daemon_evictions, outdated, waiting, misplaced, ..Self::default() };
        for workload in inventory.active_workloads() {
            if let Some(finding) = why_never_unpatched(after, workload)
                && why_never_unpatched(before, workload).is_none()
            {
                impact.strand(Diagnostic::of(ObjectRef::of(workload), finding));
            }
        }
        impact.add_pods_with_nowhere_to_go(inventory, before, after);
        impact
    }

    pub fn is_empty(&self) -> bool {
        let Self { stranded, overfilled, daemon_evictions, outdated, waiting, misplaced, not_checked } = self;
        [stranded, overfilled, daemon_evictions, outdated, waiting, misplaced].iter().all(|list| list.is_empty())
            && not_checked.is_empty()
    }

    fn strand(&mut self, problem: Diagnostic) {
        if !self.stranded.iter().any(|told| told.object == problem.object) {
            self.stranded.push(problem);
        }
    }

    /// Restarts every pod that is on a wrong node, and reports each workload for which that newly fails.
    fn add_pods_with_nowhere_to_go(&mut self, inventory: &Inventory, before: &Snapshot, after: &Snapshot) {
        let failed_before = with_nowhere_to_go(inventory, before, &displaced(inventory, before));
        let failed_before: BTreeSet<_> =
            failed_before.iter().map(|(pod, _)| (&pod.metadata.namespace, &pod.metadata.name)).collect();
        let moving = displaced(inventory, after);
        self.not_checked = unread::needed_by(&after.cluster, &moving);
        if moving.is_empty() && !after.cluster.has_read(Family::Pods) {
            self.not_checked.push(Family::Pods);
        }

        let mut by_workload = BTreeMap::<_, Vec<Rescheduled>>::new();
        for (pod, rescheduled) in with_nowhere_to_go(inventory, after, &moving) {
            if !failed_before.contains(&(&pod.metadata.namespace, &pod.metadata.name)) {
                by_workload
                    .entry((rescheduled.is_stuck, &pod.metadata.namespace, inventory.workload_of(pod)))
                    .or_default()
                    .push(rescheduled);
            }
        }
        for ((is_stuck, namespace, (kind, name)), replacements) in by_workload {
            let Some(first) = replacements.first() else { continue };
            let message =
                format!("{} would have nowhere to go: {}", count(replacements.len(), "running pod"), first.message);
            let code = first.code.unwrap_or(Code::TooCostly);
            let object = ObjectRef::in_namespace(kind, namespace, name);
            let problem = Diagnostic::new(code, object, message);
            self.waiting.retain(|told| told.object != problem.object);
            if is_stuck { self.strand(problem) } else { self.overfilled.push(problem) }
        }
    }
}

/// In a mode that adds no toleration: why a workload's pods, as they really are, can never run.
fn why_never_unpatched(snapshot: &Snapshot, object: &Object) -> Option<Finding> {
    let is_a_daemon_set = object.downcast::<Workload>()?.daemon_template().is_some();
    if is_a_daemon_set || snapshot.access(&object.metadata().namespace).mode.patches() {
        return None;
    }
    dry_run(snapshot, object, Purpose::BulkDiagnosis)?.pod_sets.iter().find_map(|set| {
        why_never(&admit_one(snapshot, set.stored(), Stage::Stored, Purpose::BulkDiagnosis).decision).cloned()
    })
}

/// The running pods whose replacements could not simply take their places.
fn displaced<'a>(inventory: &'a Inventory, snapshot: &Snapshot) -> Vec<&'a Pod> {
    let lacks_a_toleration = |pod: &Pod| {
        let mut taints = snapshot.node(&pod.spec.node_name).into_iter().flat_map(|node| &node.taints);
        taints
            .any(|taint| !snapshot.tenancy.owners_of(taint).is_empty() && !taint.is_tolerated_by(&pod.spec.tolerations))
    };
    let running =
        inventory.pods().filter(|pod| pod.metadata.deletion_timestamp.is_none() && !pod.belongs_to_its_node());
    running.filter(|pod| misplaced(snapshot, pod).is_some() || lacks_a_toleration(pod)).collect()
}

fn with_nowhere_to_go<'a>(inventory: &Inventory, snapshot: &Snapshot, pods: &[&'a Pod]) -> Vec<(&'a Pod, Rescheduled)> {
    let restarted: Vec<_> = pods.iter().map(|pod| with_a_controller(pod)).collect();
    let mut rescheduler = Rescheduler::without_preemption(inventory, Simulation::of(snapshot));
    restarted.iter().for_each(|pod| rescheduler.evict(Departure::at_once(pod, String::new())));
    rescheduler.settle(|_| {});
    rescheduler.grow();
    let outcomes = pods.iter().copied().zip(rescheduler.moves().iter().map(|each| each.outcome.clone()));
    outcomes.filter(|(_, each)| matches!(each.replacement, Replacement::Nowhere | Replacement::Unknown)).collect()
}

/// Someone makes a bare pod anew by hand, and then it needs room like any other.
fn with_a_controller(pod: &Pod) -> Cow<'_, Pod> {
    let mut pod = Cow::Borrowed(pod);
    if pod.metadata.controller().is_none() {
        pod.to_mut().metadata.owner_references.push(Owner { controller: true, ..Owner::default() });
    }
    pod
}

fn daemon_evictions(inventory: &Inventory, before: &Snapshot, after: &Snapshot, repins: &[Repin]) -> Vec<Diagnostic> {
    let index = &after.cluster.nodes;
    let mut hosts = BTreeMap::<(&Text, &Text), Vec<&Text>>::new();
    for pod in inventory.pods().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        if let Some(owner) = pod.metadata.controller().filter(|owner| owner.kind == "DaemonSet") {
            hosts.entry((&pod.metadata.namespace, &owner.name)).or_default().push(&pod.spec.node_name);
        }
    }
    let mut problems = Vec::new();
    for daemon_set in daemon_sets::stored(inventory) {
        let (metadata, Some((template, _))) = (&daemon_set.metadata, daemon_set.daemon_template()) else { continue };
        let open_to = |snapshot: &Snapshot, template: &Pod| -> NodeSet {
            &picked(snapshot, template)
                & &snapshot.access_of_workload(daemon_set).visible_nodes(&snapshot.cluster.nodes)
        };
        let mut lost = if after.cluster.has_read(Family::Pods) {
            index.named(hosts.get(&(&metadata.namespace, &metadata.name)).into_iter().flatten().copied())
        } else {
            picked(before, template)
        };
        match repins.iter().find(|repin| std::ptr::eq(repin.daemon_set, daemon_set)) {
            Some(repin) => lost.difference_with(&picked(after, &repin.template())),
            None => {
                // A pod that was on a wrong node already is lost by this change only if its controller now deletes it.
                let mut deleted = &lost & &selected(before, template);
                deleted.difference_with(&selected(after, template));
                lost.intersect_with(&open_to(before, template));
                lost.difference_with(&open_to(after, template));
                lost.union_with(&deleted);
            }
        }
        if !lost.is_clear() {
            let nodes: Vec<_> = index.each(&lost).map(|node| &node.name).collect();
            let message = format!("would lose {}, on {}", count(nodes.len(), "pod"), some(nodes.iter(), 5));
            let mut finding = Finding::new(Code::DaemonSetMissesNodes, Field::default(), message);
            finding.notes.extend(daemon_sets::how_to_keep(after, daemon_set, &lost));
            problems.push(Diagnostic::of(ObjectRef::of_kind(Kind::Workload(daemon_set.kind), metadata), finding));
        }
    }
    problems
}

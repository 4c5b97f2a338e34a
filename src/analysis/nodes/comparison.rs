//! Who has to leave a node, and who is stranded, between one state of the cluster and another.

use crate::admission::{DryRun, Purpose, Stage, admit_one, dry_run};
use crate::analysis::stored::daemon_sets;
use crate::analysis::stored::problem::{misplaced, why_never, why_stuck};
use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::Finding;
use crate::model::{Kind, Object, Pod, Workload};
use crate::scheduling::{Verdict, controllers};
use crate::state::{Inventory, Snapshot};

/// The objects that a change may bear on.
#[derive(Default)]
pub struct Concerned<'a> {
    /// Those on nodes.
    pub pods: Vec<&'a Pod>,
    pub workloads: Vec<&'a Object>,
    pub pending: Vec<&'a Pod>,
}

impl<'a> Concerned<'a> {
    pub fn all(inventory: &'a Inventory) -> Self {
        let (pending, pods) = inventory.pods().partition(|pod| pod.spec.node_name.is_empty());
        Self { pods, workloads: inventory.active_workloads().collect(), pending }
    }
}

pub struct Comparison<'a> {
    pub inventory: &'a Inventory,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

/// A pod that the change takes off its node.
pub struct Departure<'a> {
    pub pod: &'a Pod,
    pub after_seconds: i64,
    pub cause: String,
}

impl<'a> Departure<'a> {
    pub fn at_once(pod: &'a Pod, cause: String) -> Self {
        Self { pod, after_seconds: 0, cause }
    }
}

/// What the change does to the pods that are yet to be made, or to be scheduled.
#[derive(Default)]
pub struct NextPods {
    /// Workloads and Pending pods that could run before and cannot after.
    pub stranded: Vec<Diagnostic>,
    /// Workloads whose next pod fits before and has to wait after.
    pub waiting: Vec<Diagnostic>,
}

impl Comparison<'_> {
    /// Those that leave, in their order. And those that keep running on a node that they may no longer use.
    pub fn running_pods<'p>(&self, concerned: &Concerned<'p>) -> (Vec<Departure<'p>>, Vec<Diagnostic>) {
        let (mut leaving, mut newly_misplaced) = (Vec::new(), Vec::new());
        for pod in concerned.pods.iter().copied().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            if let Some((after_seconds, cause)) = departure(self.inventory, self.before, self.after, pod) {
                leaving.push(Departure { pod, after_seconds, cause });
            } else if let Some(diagnostic) = misplaced(self.after, pod)
                && misplaced(self.before, pod).is_none()
            {
                newly_misplaced.push(diagnostic);
            }
        }
        leaving.sort_by_key(|each| (each.after_seconds, &each.pod.metadata.namespace, &each.pod.metadata.name));
        (leaving, newly_misplaced)
    }

    pub fn next_pods(&self, concerned: &Concerned) -> NextPods {
        let mut next = NextPods::default();
        for workload in &concerned.workloads {
            next.compare_workload(self.before, self.after, workload);
        }
        let pending = concerned.pending.iter().filter(|pod| !pod.is_a_placeholder());
        next.stranded.extend(pending.filter_map(|pod| newly_stranded(self.before, self.after, pod)));
        next
    }
}

impl NextPods {
    fn compare_workload(&mut self, before: &Snapshot, after: &Snapshot, workload: &Object) {
        let decide = |snapshot| dry_run(snapshot, workload, Purpose::BulkDiagnosis).map(|run| run.decision);
        let problem = |finding: &Finding| Diagnostic::of(ObjectRef::of(workload), finding.clone());
        let Some(DryRun { decision: then, pod_sets }) = dry_run(after, workload, Purpose::BulkDiagnosis) else {
            return;
        };
        if pod_sets.iter().all(|set| set.pod.is_a_placeholder()) {
            return;
        }
        if let Some(finding) = why_stuck(&then) {
            if decide(before).is_some_and(|now| why_stuck(&now).is_none()) {
                self.stranded.push(problem(finding));
            }
        } else if then.verdict() == Some(Verdict::Waits)
            && decide(before).is_some_and(|now| now.verdict() == Some(Verdict::Fits))
        {
            self.waiting.extend(then.explanation().map(problem));
        }
        if let Some(stored) = workload.downcast()
            && daemon_sets::finding(before, stored).is_none()
        {
            self.stranded.extend(daemon_sets::finding(after, stored).as_ref().map(problem));
        }
    }
}

fn newly_stranded(before: &Snapshot, after: &Snapshot, pod: &Pod) -> Option<Diagnostic> {
    let decide = |snapshot: &Snapshot| admit_one(snapshot, pod, Stage::Stored, Purpose::BulkDiagnosis).decision;
    let problem = Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), why_never(&decide(after))?.clone());
    why_never(&decide(before)).is_none().then_some(problem)
}

/// When and why the change takes a pod off its node.
fn departure(inventory: &Inventory, before: &Snapshot, after: &Snapshot, pod: &Pod) -> Option<(i64, String)> {
    let name = &pod.spec.node_name;
    let (old, new) = (before.node(name)?, after.node(name)?);
    if old == new {
        return None;
    }
    // Node affinity is ignored once a pod runs, but the DaemonSet controller deletes a pod whose node stops matching.
    if let Some((template, _)) = inventory.controller_of(pod).and_then(Workload::daemon_template) {
        let matches = |snapshot: &Snapshot| {
            let selected = daemon_sets::selected(snapshot, template);
            snapshot.cluster.nodes.slot(name).is_some_and(|slot| selected.contains(slot))
        };
        if matches(before) && !matches(after) {
            return Some((0, "its DaemonSet no longer selects the node".to_owned()));
        }
    }
    let already = controllers::eviction(&old.taints, &pod.spec.tolerations).map(|(seconds, _)| seconds);
    let (seconds, taint) = controllers::eviction(&new.taints, &pod.spec.tolerations)?;
    already.is_none_or(|already| seconds < already).then(|| (seconds, format!("taint {taint}")))
}

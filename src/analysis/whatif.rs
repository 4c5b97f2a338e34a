//! Who is evicted or stranded between one state of the cluster and another.

use serde::Serialize;

use super::ObjectRef;
use super::change::Change;
use super::disruption::Budgets;
use super::drain;
use super::problem::{misplaced, why_never, why_stuck};
use super::replacement::{Future, Outcome};
use super::unread;
use super::{Diagnostic, Replacement, daemon_sets};
use crate::admission::{Purpose, Stage, admit_one, dry_run};
use crate::explain::Finding;
use crate::model::{Family, Kind, Object, Pod, Requirement, Text, Workload};
use crate::scheduling::{IndexedNode, Verdict, controllers};
use crate::state::Inventory;
use crate::state::Snapshot;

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

#[derive(Debug, Default, Serialize)]
pub struct Effects {
    /// What an evicted pod needs, and berth could not read.
    #[serde(rename = "notChecked")]
    pub not_checked: Vec<Family>,
    pub evictions: Vec<Eviction>,
    /// Workloads and Pending pods that could run before and cannot after.
    pub stranded: Vec<Diagnostic>,
    /// Workloads whose next pod fits before and has to wait after, as under a cordon.
    pub waiting: Vec<Diagnostic>,
    /// Pods that keep running, on a node that they may no longer use.
    pub misplaced: Vec<Diagnostic>,
    /// The disruption budgets and the pods that stop a drain.
    pub blocked: Vec<Diagnostic>,
}

/// The objects that a change may bear on.
#[derive(Default)]
pub(super) struct Concerned<'a> {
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

impl Eviction {
    pub(super) fn new(pod: &Pod, after_seconds: i64, cause: String, outcome: Outcome) -> Self {
        let (namespace, name, node) =
            (pod.metadata.namespace.clone(), pod.metadata.name.clone(), pod.spec.node_name.clone());
        let Outcome { replacement, verdict, message, .. } = outcome;
        Self { namespace, name, node, after_seconds, cause, replacement, verdict, message }
    }
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.evictions.is_empty() && self.stranded.is_empty() && self.waiting.is_empty() && self.misplaced.is_empty()
    }

    pub fn count(&self, replacement: Replacement) -> usize {
        self.evictions.iter().filter(|eviction| eviction.replacement == replacement).count()
    }

    /// A DaemonSet does not count, since with no node it makes no pod.
    pub fn first_stranded(&self) -> Option<&Diagnostic> {
        self.stranded.iter().find(|problem| problem.object.kind != "DaemonSet")
    }

    /// Whether every pod has somewhere to go. A drain has to complete too, and with the room that there is today.
    pub fn is_survived(&self, change: &Change) -> bool {
        self.count(Replacement::Nowhere) == 0
            && match change {
                Change::Drain(_) => self.blocked.is_empty() && self.count(Replacement::NewNode) == 0,
                Change::Edit(_) | Change::Remove => self.first_stranded().is_none(),
            }
    }

    fn compare_workload(&mut self, before: &Snapshot, after: &Snapshot, workload: &Object) {
        let decide = |snapshot| dry_run(snapshot, workload, Purpose::Survey).map(|run| run.decision);
        let problem = |finding: &Finding| Diagnostic::of(ObjectRef::of(workload), finding.clone());
        let Some(then) = decide(after) else { return };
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

/// One state of the cluster, and another.
pub(super) struct Comparison<'a> {
    pub inventory: &'a Inventory,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    /// Where a domain is lost for good: what a node that a pool adds must then pass.
    pub outside_the_loss: Option<Requirement>,
}

/// Hears how many things are done, of how many.
pub type OnProgress<'a> = &'a mut dyn FnMut(usize, usize);

pub fn effects(inventory: &Inventory, before: &Snapshot, after: &Snapshot) -> Effects {
    Comparison { inventory, before, after, outside_the_loss: None }.effects(&Concerned::all(inventory), &mut |_, _| {})
}

pub fn of_change(
    inventory: &Inventory,
    before: &Snapshot,
    change: &Change,
    nodes: &[&IndexedNode],
    progress: OnProgress,
) -> Effects {
    let comparison = Comparison { inventory, before, after: &change.apply(before, nodes), outside_the_loss: None };
    comparison.of_change(
        change,
        nodes,
        &Concerned::all(inventory),
        &Budgets::for_change(change, inventory, before),
        progress,
    )
}

impl Comparison<'_> {
    /// `nodes` are those that the change is to.
    pub(super) fn of_change(
        &self,
        change: &Change,
        nodes: &[&IndexedNode],
        concerned: &Concerned,
        budgets: &Budgets,
        progress: OnProgress,
    ) -> Effects {
        let Change::Drain(options) = change else { return self.effects(concerned, progress) };
        let drained = self.after.cluster.nodes.named(nodes.iter().map(|node| &node.name));
        let is_there =
            |pod: &&Pod| self.after.cluster.nodes.slot(&pod.spec.node_name).is_some_and(|slot| drained.contains(slot));
        let pods: Vec<_> = concerned.pods.iter().copied().filter(is_there).collect();
        let mut effects =
            drain::run(*options, Future::of_a_drain(self.inventory, self.after, drained), &pods, budgets, progress);
        effects.not_checked = unread::needed_by(&self.after.cluster, &pods);
        effects.not_checked.extend((!self.after.cluster.has_read(Family::Budgets)).then_some(Family::Budgets));
        self.add_next_pods(concerned, &mut effects);
        effects
    }

    fn effects(&self, concerned: &Concerned, progress: OnProgress) -> Effects {
        let Self { inventory, before, after, .. } = *self;
        let (mut effects, mut leaving) = (Effects::default(), Vec::new());
        for pod in concerned.pods.iter().copied().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            if let Some((seconds, cause)) = departure(inventory, before, after, pod) {
                leaving.push((seconds, cause, pod));
            } else if let Some(problem) = misplaced(after, pod).filter(|_| misplaced(before, pod).is_none()) {
                effects.misplaced.push(problem);
            }
        }
        leaving.sort_by_key(|(seconds, _, pod)| (*seconds, &pod.metadata.namespace, &pod.metadata.name));
        effects.not_checked =
            unread::needed_by(&after.cluster, &leaving.iter().map(|(.., pod)| *pod).collect::<Vec<_>>());

        let (mut future, total) = (Future::new(inventory, after, self.outside_the_loss.clone()), leaving.len());
        leaving.iter().for_each(|(.., pod)| future.evict(pod));
        for (after_seconds, cause, pod) in &leaving {
            effects.evictions.push(Eviction::new(pod, *after_seconds, cause.clone(), future.replace(pod)));
            progress(effects.evictions.len(), total);
        }
        // The scheduler tries a Pending pod again when another arrives, which it may have had to be near.
        let mut has_moved = effects.count(Replacement::Fits) > 0;
        while std::mem::take(&mut has_moved) {
            for (eviction, (after_seconds, cause, pod)) in effects.evictions.iter_mut().zip(&leaving) {
                let is_pending = matches!(eviction.replacement, Replacement::NewNode | Replacement::Nowhere);
                if is_pending && may_wait_for_another(pod) {
                    *eviction = Eviction::new(pod, *after_seconds, cause.clone(), future.replace(pod));
                    has_moved |= eviction.replacement == Replacement::Fits;
                }
            }
        }
        self.add_next_pods(concerned, &mut effects);
        effects
    }

    /// What the change does to the pods that are yet to be made, or to be scheduled.
    fn add_next_pods(&self, concerned: &Concerned, effects: &mut Effects) {
        concerned.workloads.iter().for_each(|workload| effects.compare_workload(self.before, self.after, workload));
        effects
            .stranded
            .extend(concerned.pending.iter().filter_map(|pod| newly_stranded(self.before, self.after, pod)));
    }
}

fn may_wait_for_another(pod: &Pod) -> bool {
    !pod.spec.pod_affinity().is_empty()
        || pod.spec.topology_spread_constraints.iter().any(|spread| spread.is_required())
}

fn newly_stranded(before: &Snapshot, after: &Snapshot, pod: &Pod) -> Option<Diagnostic> {
    let decide = |snapshot: &Snapshot| admit_one(snapshot, pod, Stage::Stored, Purpose::Survey).decision;
    let problem = Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), why_never(&decide(after))?.clone());
    why_never(&decide(before)).is_none().then_some(problem)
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

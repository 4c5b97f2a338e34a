//! The pod that takes an evicted one's place.

use std::convert::Infallible;

use serde::Serialize;

use crate::admission::{Admission, Purpose, Stage, admit_one};
use crate::analysis::stored::problem::why_stuck;
use crate::explain::Finding;
use crate::model::{Code, Effect, Operator, Pod, Toleration};
use crate::scheduling::{Budget, Budgeted, Growth, NodeSet, OverBudget, Placement, Verdict};
use crate::state::{Attempt, Choice, Inventory, Placer, Pods, Simulation, Snapshot};

/// What becomes of an evicted pod's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// Its controller's next pod fits on a node.
    Fits,
    /// A pool can add a node for it.
    NewNode,
    /// It has no node, or the webhook would deny it.
    Nowhere,
    /// It has no controller, or belongs to its node.
    NotRecreated,
}

#[derive(Clone)]
pub struct Rescheduled {
    pub replacement: Replacement,
    pub verdict: Option<Verdict>,
    pub code: Option<Code>,
    pub message: String,
    /// No room that comes free would help it.
    pub is_stuck: bool,
    /// Enforce mode would admit it, and it fits on no node that its namespace may not use.
    pub is_confined: bool,
}

impl Rescheduled {
    fn unexplained(replacement: Replacement, verdict: Option<Verdict>) -> Self {
        Self { replacement, verdict, code: None, message: String::new(), is_stuck: false, is_confined: false }
    }

    fn too_costly() -> Self {
        let message = "finding a node for it takes more work than berth spends on one pod".to_owned();
        Self { code: Some(Code::TooCostly), message, ..Self::unexplained(Replacement::Nowhere, Some(Verdict::Unknown)) }
    }
}

/// Replacements that are alike, as the replicas of one workload are. They are admitted once.
struct Batch {
    /// As it would reach berth, with no name.
    pod: Pod,
    /// What admission last said of it.
    rescheduled: Rescheduled,
    attempt: Attempt,
    /// Missing where it is denied, or no node can take one.
    placer: Option<Placer>,
}

/// Evicts pods in a simulation, and places the pods that their controllers would make next.
pub struct Rescheduler<'a> {
    simulation: Simulation,
    admitter: Admitter<'a>,
}

struct Admitter<'a> {
    inventory: &'a Inventory,
    /// A pod can come back to these, if it tolerates the cordon or names its node. That is no place for it.
    drained: NodeSet,
    batch: Option<Batch>,
}

impl<'a> Rescheduler<'a> {
    pub fn new(inventory: &'a Inventory, simulation: Simulation) -> Self {
        let none = simulation.cluster().nodes.none();
        Self::of_a_drain(inventory, simulation, none)
    }

    pub fn of_a_drain(inventory: &'a Inventory, simulation: Simulation, drained: NodeSet) -> Self {
        Self { simulation, admitter: Admitter { inventory, drained, batch: None } }
    }

    pub fn evict(&mut self, pods: &[&Pod]) {
        for pod in pods {
            self.admitter.batch = None;
            Budget::without_a_limit(|budget| self.simulation.remove(Pods::One(pod), budget));
        }
    }

    /// Admits each one's replacement and gives it a node, so that the next finds that room taken. `progress` hears how
    /// many have been tried.
    pub fn replace(&mut self, evicted: &[&Pod], progress: impl Fn(usize)) -> Vec<Rescheduled> {
        let mut replacements = Vec::<Rescheduled>::new();
        let attempt = |simulation: &mut Simulation, (at, pod): &(usize, &&Pod)| {
            // Each pod has a budget of its own.
            let (rescheduled, attempt) = self
                .admitter
                .replace(simulation, pod)
                .unwrap_or_else(|OverBudget| (Rescheduled::too_costly(), Attempt::Unplaced));
            match replacements.get_mut(*at) {
                Some(earlier) => *earlier = rescheduled,
                None => replacements.push(rescheduled),
            }
            progress(replacements.len());
            Ok::<_, Infallible>(attempt)
        };
        let Ok(_) = self.simulation.place_until_settled(evicted.iter().enumerate().collect(), attempt);
        replacements
    }
}

impl Admitter<'_> {
    fn replace(&mut self, simulation: &mut Simulation, evicted: &Pod) -> Budgeted<(Rescheduled, Attempt)> {
        if evicted.belongs_to_its_node() {
            return Ok((Rescheduled::unexplained(Replacement::NotRecreated, None), Attempt::Unplaced));
        }
        let mut pod = made_anew(self.inventory, simulation.snapshot(), evicted);
        (pod.metadata.name, pod.metadata.creation_timestamp) = Default::default();
        let mut batch = match self.batch.take() {
            Some(batch) if batch.pod == pod => batch,
            _ => self.admit(simulation, pod)?,
        };
        let name = format!("{} (made anew)", evicted.metadata.name);
        if let Some(placer) = &mut batch.placer
            && simulation.place(placer, name.into(), &simulation.cluster().review_budget())?.is_none()
        {
            // The nodes are full now, and admission says how.
            batch = self.admit(simulation, batch.pod)?;
            if batch.placer.is_some() {
                return Err(OverBudget);
            }
        }
        let batch = self.batch.insert(batch);
        Ok((batch.rescheduled.clone(), batch.attempt))
    }

    fn admit(&self, simulation: &Simulation, pod: Pod) -> Budgeted<Batch> {
        let (snapshot, cluster) = (simulation.snapshot(), simulation.cluster());
        let (access, budget) = (snapshot.access(&pod.metadata.namespace), &cluster.review_budget());
        let stage = if access.mode.patches() { Stage::Defaulted } else { Stage::Stored };
        let Admission { pod: admitted, mut decision, .. } = admit_one(snapshot, &pod, stage, Purpose::BulkDiagnosis);
        let (visible, mut would_return) = (access.visible_nodes(&cluster.nodes), false);
        if let Some(placement) = &mut decision.placement {
            let has_only_drained =
                |placement: &Placement| !placement.feasible.is_clear() && placement.feasible.is_subset(&self.drained);
            if !placement.suitable.is_subset(&visible) || has_only_drained(placement) {
                placement.find_every_node(cluster, &admitted, &Budget::unlimited())?;
            }
            would_return = has_only_drained(placement);
            placement.feasible.difference_with(&self.drained);
            placement.suitable.difference_with(&self.drained);
        }
        let (replacement, attempt, placer) = match &decision.placement {
            _ if pod.metadata.controller().is_none() => (Replacement::NotRecreated, Attempt::Unplaced, None),
            Some(placement) if decision.allowed() && !placement.feasible.is_clear() => {
                let placer = simulation.placer(admitted.into_owned(), &placement.suitable, Choice::Emptiest, budget)?;
                (Replacement::Fits, Attempt::Placed, Some(placer))
            }
            _ => {
                let gets_a_node = decision.allowed()
                    && match simulation.growth(&admitted, budget)? {
                        Some(Growth::Pool(_)) => true,
                        Some(Growth::UnseenPool) => decision.verdict() == Some(Verdict::Waits),
                        Some(Growth::StalePools(_)) | None => false,
                    };
                let replacement = if gets_a_node { Replacement::NewNode } else { Replacement::Nowhere };
                (replacement, simulation.without_a_node(&admitted, budget)?, None)
            }
        };
        let finding = decision.denial().or(decision.explanation());
        let rescheduled = Rescheduled {
            replacement,
            verdict: decision.verdict(),
            code: finding.map(|finding| finding.code),
            is_stuck: why_stuck(&decision).is_some(),
            message: match finding {
                None if would_return => {
                    "only a drained node has room for it, and the cordon does not keep it off".to_owned()
                }
                finding => finding.map(Finding::message).unwrap_or_default(),
            },
            is_confined: decision.refusal.is_none()
                && decision.placement.is_some_and(|placement| placement.feasible.is_subset(&visible)),
        };
        Ok(Batch { pod, rescheduled, attempt, placer })
    }
}

/// The pod as it would next reach berth. What other webhooks gave the evicted one they will give again, so it starts
/// from that one, and takes from its controller's template whatever that says about placement.
fn made_anew(inventory: &Inventory, snapshot: &Snapshot, evicted: &Pod) -> Pod {
    let access = snapshot.access(&evicted.metadata.namespace);
    let mut next = access.pod_as_written(&snapshot.cluster, evicted);
    (next.spec.node_name, next.status) = Default::default();
    let Some([pod_set]) = inventory.controller_of(evicted).map(|workload| workload.pod_sets.as_slice()) else {
        return next;
    };
    let (tenancy, template, spec) = (&snapshot.tenancy, &pod_set.template.spec, &mut next.spec);

    // berth may have added these for a group that the namespace has since left.
    if !access.exempt {
        spec.tolerations.retain(|old| {
            *old != Toleration::equal(&old.key, &old.value, Effect::Unset) || !access.is_for_a_foreign_group(old)
        });
        spec.remove_requirements(|old| {
            tenancy.is_label_key(&old.key) && matches!(old.operator, Operator::In | Operator::NotIn)
        });
    }
    spec.node_name = template.node_name.clone();
    template.node_selector.iter().for_each(|(key, value)| spec.node_selector.insert(key.clone(), value.clone()));
    let missing: Vec<_> =
        template.tolerations.iter().filter(|each| !spec.tolerations.contains(each)).cloned().collect();
    spec.tolerations.extend(missing);
    if let Some(terms) = template.terms() {
        *spec.terms_mut() = terms.to_vec();
    }
    next
}

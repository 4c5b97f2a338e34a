//! The pod that takes an evicted one's place.

use std::sync::Arc;

use serde::Serialize;

use crate::admission::pod::api_server;
use crate::admission::{Admission, Purpose, Stage, admit_one};
use crate::analysis::stored::problem::why_stuck;
use crate::explain::Finding;
use crate::model::{Code, Effect, Kind, Operator, Pod, Requirement, Term, Text, Toleration, names};
use crate::scheduling::{BoundPod, Budget, Budgeted, Context, Doubt, NodeSet, Reason, Verdict};
use crate::state::{Attempt, Choice, Inventory, Landing, Placer, Simulation, Snapshot};

/// What becomes of an evicted pod's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// Its controller's next pod gets a node, by preemption if need be.
    Fits,
    /// Another node has room for it, but the scheduler may as well put it back on one that is drained or lost.
    MayReturn,
    /// A pool can add a node for it.
    NewNode,
    /// It has no node, or the webhook would deny it.
    Nowhere,
    /// berth could not judge it.
    Unknown,
    /// It has no controller, or belongs to its node.
    NotRecreated,
}

impl Replacement {
    pub fn has_a_node(self) -> bool {
        matches!(self, Self::Fits | Self::MayReturn)
    }
}

#[derive(Clone)]
pub struct Rescheduled {
    pub replacement: Replacement,
    /// The node that it is expected on.
    pub to: Option<Text>,
    pub verdict: Option<Verdict>,
    pub code: Option<Code>,
    pub message: String,
    /// No room that comes free would help it.
    pub is_stuck: bool,
    /// Enforce mode would admit it, and it fits on no node that its namespace may not use.
    pub is_confined: bool,
    /// The pod that the scheduler gets, if it gets one.
    pub admitted: Option<Arc<Pod>>,
}

impl Rescheduled {
    pub fn new(replacement: Replacement, message: &str) -> Self {
        let message = message.to_owned();
        Self {
            replacement,
            to: None,
            verdict: None,
            code: None,
            message,
            is_stuck: false,
            is_confined: false,
            admitted: None,
        }
    }

    pub(super) fn too_costly() -> Self {
        let unknown =
            Self::new(Replacement::Unknown, "finding a node for it takes more work than berth spends on one pod");
        Self { code: Some(Code::TooCostly), verdict: Some(Verdict::Unknown), ..unknown }
    }
}

/// How one try to place a pod has gone.
pub(super) struct Tried {
    pub rescheduled: Rescheduled,
    pub attempt: Attempt,
    pub victims: Vec<BoundPod>,
}

impl Tried {
    pub fn unplaced(rescheduled: Rescheduled, attempt: Attempt) -> Self {
        Self { rescheduled, attempt, victims: Vec::new() }
    }

    fn landed(simulation: &Simulation, Landing { slot, victims }: Landing, rescheduled: Rescheduled) -> Self {
        let to = simulation.cluster().nodes.at(slot).map(|node| node.name.clone());
        let verdict = Some(if victims.is_empty() { Verdict::Fits } else { Verdict::Waits });
        let rescheduled = Rescheduled { to, verdict, code: None, message: String::new(), ..rescheduled };
        Self { rescheduled, attempt: Attempt::Placed, victims }
    }
}

/// Replacements that are alike, as the replicas of one workload are. They are admitted once.
struct Batch {
    /// As it would reach berth, with no name.
    pod: Pod,
    /// What admission last said of it, and what becomes of one that gets no node.
    rescheduled: Rescheduled,
    can_return: bool,
    /// Missing where it is denied, or no node can take one.
    placer: Option<Placer>,
}

/// Takes one pod at a time through admission and to a node.
pub(super) struct Admitter {
    /// The drained or lost nodes. A pod can come back to one, if it tolerates the taint or names its node. That is no
    /// place for it.
    closed: NodeSet,
    preempts: bool,
    batch: Option<Batch>,
}

impl Admitter {
    pub fn new(closed: NodeSet, preempts: bool) -> Self {
        Self { closed, preempts, batch: None }
    }

    /// To be called when anything but [`Self::replace`] has changed the simulation.
    pub fn forget(&mut self) {
        self.batch = None;
    }

    fn placer(&self, simulation: &Simulation, pod: &Pod, nodes: &NodeSet, preempts: bool) -> Budgeted<Placer> {
        let mut open = nodes.clone();
        open.difference_with(&self.closed);
        let placer = simulation.placer(pod.clone(), &open, Choice::Emptiest, &simulation.cluster().review_budget())?;
        Ok(if self.preempts && preempts { placer.preempting() } else { placer })
    }

    /// For a pod that is Pending already, and is past admission. The scheduler tries its nominated node first.
    pub fn place_pending(&mut self, simulation: &mut Simulation, pending: &Pod, name: &Text) -> Budgeted<Tried> {
        self.forget();
        let (index, budget) = (&simulation.cluster().nodes, &Budget::for_counting());
        let pod = Arc::new(without_a_name(Pod { status: Default::default(), ..pending.clone() }));
        let waiting = Rescheduled { admitted: Some(pod.clone()), ..Rescheduled::new(Replacement::Nowhere, "") };
        for nodes in [index.named([&pending.status.nominated_node_name]), index.all().clone()] {
            let mut placer = self.placer(simulation, &pod, &nodes, true)?;
            if let Some(landing) = simulation.place(&mut placer, name.clone(), budget)? {
                return Ok(Tried::landed(
                    simulation,
                    landing,
                    Rescheduled { replacement: Replacement::Fits, ..waiting },
                ));
            }
        }
        Ok(Tried::unplaced(waiting, simulation.without_a_node(&pod, budget)?))
    }

    /// Admits what a controller has made, and gives it a node under `name`.
    pub fn replace(&mut self, simulation: &mut Simulation, pod: Pod, name: &Text) -> Budgeted<Tried> {
        let (pod, budget) = (without_a_name(pod), &Budget::for_counting());
        let mut batch = match self.batch.take() {
            Some(batch) if batch.pod == pod => batch,
            _ => self.admit(simulation, pod)?,
        };
        if let Some(placer) = &mut batch.placer {
            if let Some(landing) = simulation.place(placer, name.clone(), budget)? {
                let replacement = if batch.can_return { Replacement::MayReturn } else { Replacement::Fits };
                let rescheduled = Rescheduled { replacement, ..self.batch.insert(batch).rescheduled.clone() };
                return Ok(Tried::landed(simulation, landing, rescheduled));
            }
            // The nodes are full now, and admission says how.
            batch = Batch { placer: None, ..self.admit(simulation, batch.pod)? };
        }
        let rescheduled = self.batch.insert(batch).rescheduled.clone();
        let attempt = match &rescheduled.admitted {
            Some(admitted) => simulation.without_a_node(admitted, budget)?,
            None => Attempt::Unplaced,
        };
        Ok(Tried::unplaced(rescheduled, attempt))
    }

    fn admit(&self, simulation: &Simulation, pod: Pod) -> Budgeted<Batch> {
        let (snapshot, cluster) = (simulation.snapshot(), simulation.cluster());
        let (access, budget) = (snapshot.access_of_pod(&pod), &Budget::unlimited());
        let stage = if access.mode.patches() { Stage::Defaulted } else { Stage::Stored };
        let Admission { pod: admitted, mut decision, .. } = admit_one(snapshot, &pod, stage, Purpose::BulkDiagnosis);
        let (is_recreated, visible) = (pod.metadata.controller().is_some(), access.visible_nodes(&cluster.nodes));
        if is_recreated && let Some(refusal) = api_server::missing_class(snapshot, &pod) {
            decision.refuse_in_any_mode(refusal);
        }
        let is_created = is_recreated && decision.allowed();
        let (mut can_return, mut is_unknown, mut placer) = (false, false, None);
        if let Some(placement) = &mut decision.placement {
            if !placement.suitable.is_subset(&visible) {
                placement.find_every_node(cluster, &admitted, budget)?;
            }
            let context = Context::new(cluster, &admitted, &placement.demand, budget);
            can_return = !context.feasible(context.constraints()?, &(&placement.suitable & &self.closed))?.is_clear();
            is_unknown = matches!(&placement.reason, Reason::Doubt(doubt) if *doubt != Doubt::NoNodes);
            if is_created && !is_unknown && (!placement.feasible.is_clear() || placement.may_preempt) {
                // The scheduler preempts nobody for a pod that some node can take.
                placer = Some(self.placer(simulation, &admitted, &placement.suitable, !can_return)?);
            }
        }
        let finding = decision.denial().or(decision.explanation());
        let rescheduled = Rescheduled {
            replacement: match (is_recreated, is_created && is_unknown) {
                (false, _) => Replacement::NotRecreated,
                (true, true) => Replacement::Unknown,
                (true, false) => Replacement::Nowhere,
            },
            to: None,
            verdict: decision.verdict(),
            code: finding.map(|finding| finding.code),
            is_stuck: why_stuck(&decision).is_some(),
            message: match finding {
                None if can_return => ONLY_A_CLOSED_NODE.to_owned(),
                finding => finding.map(Finding::message).unwrap_or_default(),
            },
            is_confined: decision.refusal.is_none()
                && decision.placement.as_ref().is_some_and(|placement| placement.feasible.is_subset(&visible)),
            admitted: is_created.then(|| Arc::new(admitted.into_owned())),
        };
        Ok(Batch { pod, rescheduled, can_return, placer })
    }
}

const ONLY_A_CLOSED_NODE: &str = "only a drained or lost node has room for it, and the cordon does not keep it off";

fn without_a_name(mut pod: Pod) -> Pod {
    (pod.metadata.name, pod.metadata.creation_timestamp) = Default::default();
    pod
}

/// A DaemonSet's next pod is for the same node.
pub(super) fn made_for_its_node(inventory: &Inventory, snapshot: &Snapshot, preempted: &Pod) -> Pod {
    let mut next = made_anew(inventory, snapshot, preempted);
    let here = Requirement::new(names::NODE_NAME_FIELD, Operator::In, [preempted.spec.node_name.clone()]);
    *next.spec.terms_mut() = vec![Term { match_fields: vec![here], ..Term::default() }];
    next
}

/// The pod as it would next reach berth. What other webhooks gave the evicted one they will give again, so it starts
/// from that one, and takes from its controller's template whatever that says about placement.
pub(super) fn made_anew(inventory: &Inventory, snapshot: &Snapshot, evicted: &Pod) -> Pod {
    let access = snapshot.access_of_pod(evicted);
    let mut next = access.pod_as_written(&snapshot.cluster, evicted);
    (next.spec.node_name, next.status) = Default::default();
    // The class may have changed since.
    let classes = &snapshot.cluster.objects;
    if classes.contains(Kind::PriorityClass, "", &next.spec.priority_class_name) {
        (next.spec.priority, next.spec.preemption_policy) = Default::default();
        next.spec.resolve_priority(classes.list(Kind::PriorityClass, ""));
    }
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

//! Placing pods one after another, each through every filter, so that the next finds its room taken.

use std::sync::Arc;

use super::reservation;
use crate::model::{Pod, Text};
use crate::scheduling::preemption::{self, Preemption, Preemptor};
use crate::scheduling::{
    BoundPod, Budget, Budgeted, BySlot, Cluster, Constraint, Context, Demand, Filter, IndexedNode, Interner, NodeSet,
    Persistence, in_turn, replicas, take_some,
};

/// How many feasible nodes [`Choice::Emptiest`] compares, and how many candidates for preemption are compared.
const COMPARED: usize = 16;

/// Which of the feasible nodes a pod gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// For where the order makes no difference.
    Next,
    /// The least allocated of the next few, as kube-scheduler's default scoring would have it.
    Emptiest,
}

/// Where a pod has been bound.
pub struct Landing {
    pub slot: usize,
    /// The pods that it has preempted there.
    pub victims: Vec<BoundPod>,
}

/// Pods of one template. Between two of them nothing else may be placed, or taken off a node that they could use.
pub struct Placer {
    pod: Pod,
    demand: Demand,
    choice: Choice,
    /// The nodes that pass the lasting constraints. Room only shrinks, so one that is found full is dropped for good.
    open: NodeSet,
    /// The nodes that pass the other constraints too, while a sibling cannot change that.
    allowed: Option<NodeSet>,
    /// The nodes on which it may preempt, and how many of those are compared.
    preempts_on: Option<(NodeSet, usize)>,
    /// The last of them to be placed.
    last: Option<BoundPod>,
    interner: Interner,
}

impl Placer {
    pub(super) fn new(
        cluster: &Cluster,
        pod: Pod,
        within: &NodeSet,
        choice: Choice,
        budget: &Budget,
    ) -> Budgeted<Self> {
        let demand = Demand::within(&pod.spec, budget)?;
        let context = Context::new(cluster, &pod, &demand, budget);
        let open = context.feasible(context.constraints_that_are(Persistence::Lasting)?, within)?;
        Ok(Self {
            pod,
            demand,
            choice,
            open,
            allowed: None,
            preempts_on: None,
            last: None,
            interner: Interner::default(),
        })
    }

    /// A pod that finds no room preempts, as the scheduler would for it.
    pub fn preempting(self) -> Self {
        Self { preempts_on: Some((self.open.clone(), COMPARED)), ..self }
    }

    /// The same where each node is to get a pod, so that there is nothing to compare.
    pub fn preempting_anywhere(self) -> Self {
        Self { preempts_on: Some((self.open.clone(), 1)), ..self }
    }

    pub fn leave_out(&mut self, slot: usize) {
        self.open.remove(slot);
        if let Some((nodes, _)) = &mut self.preempts_on {
            nodes.remove(slot);
        }
    }

    /// Whether a node that has taken one of these would take any number, as one of no known size does.
    pub fn has_no_limit_on(&self, node: &IndexedNode) -> bool {
        let is_unlimited = |(resource, _): (&Text, _)| node.offers(resource).is_none();
        self.allowed.is_some() && self.demand.ports.is_empty() && self.demand.requests.iter().all(is_unlimited)
    }

    /// The search starts at `first_slot`.
    pub(super) fn place(
        &mut self,
        cluster: &mut Cluster,
        name: Text,
        first_slot: usize,
        budget: &Budget,
    ) -> Budgeted<Option<Landing>> {
        cluster.bound_pods.get_or_insert_default();
        let landing = match self.pick(cluster, first_slot, budget)? {
            Some(slot) => Some(Landing { slot, victims: Vec::new() }),
            None => self.make_room(cluster, budget)?,
        };
        let Some(Landing { slot, victims }) = landing else { return Ok(None) };
        let node = cluster.nodes.at(slot).map(|node| node.name.clone()).unwrap_or_default();
        let context = Context::new(cluster, &self.pod, &self.demand, budget);
        let has_claims = reservation::has_claims(&context)?;
        let reserved = if has_claims { reservation::of(&context, &name, slot)? } else { Vec::new() };
        let bound = match &self.last {
            Some(last) if !has_claims => Some(last.sibling(name, &node)),
            _ => {
                budget.spend(20 * (self.pod.spec.weight() + self.pod.metadata.labels.len()))?;
                let mut pod = self.pod.clone();
                (pod.metadata.name, pod.spec.node_name) = (name, node);
                BoundPod::of(&pod, &mut self.interner)
            }
        };
        let Some(bound) = bound else { return Ok(None) };
        budget.spend(bound.steps() + 50 * reserved.len())?;
        for object in reserved {
            cluster.store(Arc::new(object));
        }
        victims.iter().for_each(|victim| cluster.unbind(victim));
        cluster.bind(&bound);
        self.last = Some(bound);
        Ok(Some(Landing { slot, victims }))
    }

    fn make_room(&mut self, cluster: &mut Cluster, budget: &Budget) -> Budgeted<Option<Landing>> {
        let Some((nodes, most)) = &mut self.preempts_on else { return Ok(None) };
        if !preemption::is_open_to(cluster, &self.pod) {
            return Ok(None);
        }
        let preemptor = Preemptor { pod: &self.pod, demand: &self.demand, budget };
        let Some(Preemption { slot, victims, .. }) = Preemption::best(preemptor.candidates(cluster, nodes, *most)?)
        else {
            return Ok(None);
        };
        // The victims may leave room for the next, too.
        self.open.insert(slot);
        self.allowed = None;
        Ok(Some(Landing { slot, victims }))
    }

    /// The open nodes that pass every constraint that does not walk them.
    fn candidates(&self, context: &Context, constraints: &[Constraint], has_claims: bool) -> Budgeted<NodeSet> {
        if let Some(allowed) = &self.allowed {
            return Ok(allowed & &self.open);
        }
        // A claim that a sibling has bound narrows the lasting constraints too.
        let may_have_changed =
            |each: &Constraint| !each.walks_nodes() && (has_claims || each.persistence() == Persistence::Temporary);
        context.feasible(constraints.iter().copied().filter(may_have_changed), &self.open)
    }

    pub(super) fn pick(&mut self, cluster: &Cluster, first_slot: usize, budget: &Budget) -> Budgeted<Option<usize>> {
        if self.open.is_clear() {
            return Ok(None);
        }
        let context = Context::new(cluster, &self.pod, &self.demand, budget);
        let (constraints, has_claims) = (context.constraints()?, reservation::has_claims(&context)?);
        let mut untried = self.candidates(&context, &constraints, has_claims)?;
        if self.last.is_none() && !has_claims && replicas::among_siblings(&context)?.is_empty() {
            self.allowed = Some(untried.clone());
        }
        for size in [if self.choice == Choice::Next { 1 } else { COMPARED }, 64, 512, usize::MAX] {
            let mut sample = take_some(&mut untried, first_slot, size);
            if sample.is_clear() {
                break;
            }
            budget.spend(4 * cluster.nodes.set_steps() + BySlot::steps(&sample))?;
            let tried = sample.clone();
            context.narrow(constraints.iter().copied().filter(Constraint::walks_nodes), &mut sample)?;
            self.open.difference_with(&(&tried ^ &sample));
            let mut feasible = in_turn(&sample, first_slot);
            let picked = match self.choice {
                Choice::Next => feasible.next(),
                Choice::Emptiest => {
                    budget.spend(10 * sample.count_ones(..).min(COMPARED))?;
                    feasible.take(COMPARED).min_by_key(|slot| allocation(&context, *slot))
                }
            };
            if picked.is_some() {
                return Ok(picked);
            }
        }
        Ok(None)
    }
}

/// How much of a node's CPU and memory would be requested with the pod on it, in thousandths, and then its pods.
fn allocation(context: &Context, slot: usize) -> (i128, i128) {
    let Some(node) = context.cluster.nodes.at(slot) else { return (0, 0) };
    let load = context.cluster.bound_pods.as_ref().and_then(|pods| pods.load(&node.name));
    let requested = |resource| load.map_or(0, |load| load.requested(resource));
    let share = |resource| {
        let wanted = requested(resource) + i128::from(context.demand.requests.get(resource).copied().unwrap_or(0));
        (1000 * wanted).checked_div(node.offers(resource)?.into())
    };
    (["cpu", "memory"].into_iter().filter_map(share).sum(), requested("pods"))
}

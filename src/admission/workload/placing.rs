//! Placing the replicas of one pod set in a simulation.

use super::ordinals;
use crate::explain::words::shorten;
use crate::model::{Pod, Workload};
use crate::scheduling::{BoundPod, Budget, Budgeted, NodeSet, OverBudget};
use crate::state::{Attempt, Choice, Landing, Placer, Simulation};

#[derive(Clone, Copy)]
pub struct Replicas<'a> {
    pub workload: &'a Workload,
    pub wanted: i64,
    /// For a DaemonSet: the nodes that each get one.
    pub nodes: Option<&'a NodeSet>,
    pub choice: Choice,
    pub budget: &'a Budget,
}

pub struct Placed {
    /// The cluster with them in it.
    pub simulation: Simulation,
    pub count: i64,
    /// The first that found no node.
    pub next: Option<Pod>,
    /// For a DaemonSet: the nodes that took none. Otherwise, all nodes.
    pub missed: NodeSet,
    /// The pods that they have preempted.
    pub victims: Vec<BoundPod>,
    pub is_estimate: bool,
}

/// The budget ran out after this many were placed.
pub struct CutShort(pub Box<Placed>);

impl Replicas<'_> {
    /// Where the order matters and some are left over, the nodes that the workload runs on today get a try, so that a
    /// workload that is up is not said to fall short.
    pub fn place_best(&self, before: &Simulation, pod: &Pod, present: &NodeSet) -> Result<Placed, CutShort> {
        let first = self.place(before, pod, None)?;
        if first.count == self.wanted || self.choice == Choice::Next || self.nodes.is_some() || present.is_clear() {
            return Ok(first);
        }
        match self.place(before, pod, Some(present)) {
            Ok(second) if second.count > first.count => Ok(second),
            Ok(_) => Ok(first),
            Err(_) => Err(CutShort(Box::new(first))),
        }
    }

    /// As many as fit on `first_on` go there.
    pub fn place(&self, before: &Simulation, pod: &Pod, first_on: Option<&NodeSet>) -> Result<Placed, CutShort> {
        let missed = self.nodes.unwrap_or(before.cluster().nodes.all()).clone();
        let mut tally = Tally { count: 0, missed, victims: Vec::new(), is_estimate: false };
        let mut simulation = before.clone();
        let next = if self.workload.claim_templates.is_empty() {
            self.place_without_claims(&mut simulation, pod, first_on, &mut tally)
        } else {
            self.place_with_claims(&mut simulation, pod, &mut tally)
        };
        let Tally { count, missed, victims, is_estimate } = tally;
        let placed = Placed { simulation, count, next: None, missed, victims, is_estimate };
        match next {
            Ok(next) => Ok(Placed { next, ..placed }),
            Err(OverBudget) => Err(CutShort(Box::new(placed))),
        }
    }

    /// Returns the first that finds no node.
    fn place_without_claims(
        &self,
        simulation: &mut Simulation,
        pod: &Pod,
        first_on: Option<&NodeSet>,
        tally: &mut Tally,
    ) -> Budgeted<Option<Pod>> {
        self.budget.spend(simulation.cluster().steps_to_change())?;
        if let Some(nodes) = first_on {
            let placer = simulation.placer(pod.clone(), nodes, self.choice, self.budget)?;
            self.place_with(simulation, placer, self.wanted, tally)?;
        }
        let (left, nodes) = (self.wanted - tally.count, tally.missed.clone());
        Ok(if self.place_alike(simulation, pod, left, &nodes, tally)? { None } else { Some(pod.clone()) })
    }

    /// The same for a StatefulSet. Those that have their claims go first, since they have the least choice.
    fn place_with_claims(&self, simulation: &mut Simulation, pod: &Pod, tally: &mut Tally) -> Budgeted<Option<Pod>> {
        let (budget, workload, nodes) = (self.budget, self.workload, tally.missed.clone());
        let cost = 30 * workload.claim_templates.len() + 2 * pod.spec.weight();
        let replica = |stored: &[_]| ordinals::with_volumes(pod, ordinals::volumes_of(workload, stored));
        let objects = &simulation.cluster().objects;
        let with_claims = ordinals::with_claims(objects, workload, self.wanted, budget)?;
        budget.spend(simulation.cluster().steps_to_change() + cost * with_claims.len())?;
        let mut new_ones = self.wanted - with_claims.len() as i64;
        tally.is_estimate = new_ones > 0 && !with_claims.is_empty();
        let mut waiting: Vec<_> = with_claims
            .into_iter()
            .map(|ordinal| replica(&ordinals::stored_claims(objects, workload, ordinal)))
            .collect();
        let new_one = replica(&vec![None; workload.claim_templates.len()]);
        let mut attempt = |simulation: &mut Simulation, pod: &Pod| {
            budget.spend(cost)?;
            if self.place_alike(simulation, pod, 1, &nodes, tally)? {
                Ok(Attempt::Placed)
            } else {
                simulation.without_a_node(pod, budget)
            }
        };
        // One that has its claims may have to wait for a new one, as under a spread constraint.
        loop {
            waiting = simulation.place_until_settled(waiting, &mut attempt)?;
            if new_ones == 0 || attempt(simulation, &new_one)? != Attempt::Placed {
                return Ok(waiting.into_iter().next().or((new_ones > 0).then_some(new_one)));
            }
            new_ones -= 1;
        }
    }

    /// Whether all `count` copies of the pod found one of `nodes`.
    fn place_alike(
        &self,
        simulation: &mut Simulation,
        pod: &Pod,
        count: i64,
        nodes: &NodeSet,
        tally: &mut Tally,
    ) -> Budgeted<bool> {
        if count == 0 {
            return Ok(true);
        }
        self.budget.spend(2 * pod.spec.weight())?;
        let placer = simulation.placer(pod.clone(), nodes, self.choice, self.budget)?;
        let placer = if self.nodes.is_some() { placer.preempting_anywhere() } else { placer.preempting() };
        self.place_with(simulation, placer, count, tally)
    }

    fn place_with(
        &self,
        simulation: &mut Simulation,
        mut placer: Placer,
        count: i64,
        tally: &mut Tally,
    ) -> Budgeted<bool> {
        let end = tally.count + count;
        while tally.count < end {
            let serial = tally.victims.len() + simulation.cluster().bound_pods.as_ref().map_or(0, |pods| pods.len());
            let name = format!("{}-replica-{serial}", shorten(&self.workload.metadata.name, 63));
            let Some(Landing { slot, victims }) = simulation.place(&mut placer, name.into(), self.budget)? else {
                return Ok(false);
            };
            tally.victims.extend(victims);
            tally.count += 1;
            if self.nodes.is_some() {
                placer.leave_out(slot);
                tally.missed.remove(slot);
            } else if simulation.cluster().nodes.at(slot).is_some_and(|node| placer.has_no_limit_on(node)) {
                tally.count = end;
            }
        }
        Ok(true)
    }
}

/// How far the placing has come.
struct Tally {
    count: i64,
    missed: NodeSet,
    victims: Vec<BoundPod>,
    is_estimate: bool,
}

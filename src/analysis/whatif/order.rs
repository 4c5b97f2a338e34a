//! Whether the order in which the scheduler takes some pods, or its choice among nodes, could decide which get one.
//!
//! berth has tried one order. The outcome is the same for all where each set of like pods has its nodes to itself, or
//! has so much room that the others could not use it up. Whatever cannot be shown to be so is an estimate.

use foldhash::HashMap;

use super::scenario::Change;
use crate::analysis::nodes::rescheduler::{Move, Origin};
use crate::model::{Code, Map, Pod, names};
use crate::scheduling::{
    Budget, Budgeted, Cluster, Constraint, Context, Demand, Filter, NodeSet, PodRule, free_on, preemption, replicas,
};
use crate::state::{Pods, Simulation};

/// Each set of like pods is held against each other, so with more than this berth does not try.
const MOST_SETS: usize = 500;

/// Like pods that want nodes.
struct Set<'a> {
    pod: &'a Pod,
    demand: Demand,
    count: i64,
    /// The nodes that it could have if no other pod were in its way.
    reach: NodeSet,
}

/// `start` has the change to the nodes, and none of `moves` yet.
pub fn could_decide(mut start: Simulation, change: &Change, closed: &NodeSet, moves: &[Move]) -> bool {
    let victims: Vec<_> = moves.iter().filter(|each| each.origin == Origin::Preempted).collect();
    let mut counts = HashMap::<&Pod, i64>::default();
    moves
        .iter()
        .filter_map(|each| each.outcome.admitted.as_deref())
        .for_each(|pod| *counts.entry(pod).or_default() += 1);
    // A gang's pods are placed one by one here, and hold room although the gang may never start.
    let has_a_gang = counts.keys().any(|pod| !pod.spec.scheduling_group.pod_group_name.is_empty());
    // Among equal victims the scheduler may take any.
    if has_a_gang || counts.len() > MOST_SETS || victims.iter().any(|victim| !victim.departure.pod.is_a_placeholder()) {
        return true;
    }
    let budget = &Budget::unlimited();
    let decides = || -> Budgeted<bool> {
        for Move { departure, origin, .. } in moves {
            match (origin, change) {
                (Origin::Preempted, _) => {}
                (Origin::Evicted, Change::Remove) => start.leave_terminating(departure.pod),
                (Origin::Evicted | Origin::Pending, _) => drop(start.remove(Pods::One(departure.pod), budget)?),
            }
        }
        let cluster = start.cluster();
        let sets = counts.into_iter().map(|(pod, count)| Set::new(cluster, closed, pod, count, budget));
        let sets = sets.collect::<Budgeted<Vec<_>>>()?;
        for set in sets.iter().filter(|set| !set.reach.is_clear()) {
            let context = Context::new(cluster, set.pod, &set.demand, budget);
            let is_sure = !set.depends_on_others(&context, moves)?
                && (set.pod.is_a_placeholder() || set.has_sure_room(&context, &sets, victims.is_empty())?);
            if !is_sure {
                return Ok(true);
            }
        }
        Ok(false)
    };
    decides().unwrap_or(true)
}

impl<'a> Set<'a> {
    fn new(cluster: &Cluster, closed: &NodeSet, pod: &'a Pod, count: i64, budget: &Budget) -> Budgeted<Self> {
        let demand = Demand::of(&pod.spec);
        let context = Context::new(cluster, pod, &demand, budget);
        let is_of_the_node = |each: &Constraint| {
            !each.walks_nodes() && each.reads(&context).pod_rules.is_empty() && !each.yields_to_preemption()
        };
        let mut reach =
            context.feasible(context.constraints()?.into_iter().filter(is_of_the_node), cluster.nodes.all())?;
        reach.difference_with(closed);
        Ok(Self { pod, demand, count, reach })
    }

    /// Whether its rules bear on another pod that comes or goes, or on its siblings in a way that turns on the order.
    fn depends_on_others(&self, context: &Context, moves: &[Move]) -> Budgeted<bool> {
        let rules = context.pod_rules()?;
        let is_another = |each: &&Move| each.outcome.admitted.as_deref().is_none_or(|pod| pod != self.pod);
        let is_selected = |each: &&Move| rules.iter().any(|rule| rule.selects(&each.departure.pod.metadata.labels));
        let has_slack = rules.iter().any(|rule| matches!(rule, PodRule::Spread(spread) if spread.max_skew > 1));
        Ok(moves.iter().filter(is_selected).any(|each| is_another(&each))
            || replicas::depends_on_order(context)?
            || (has_slack && self.count > 1))
    }

    /// Whether its rivals cannot change how many of its pods get a node. `stays_full` says that no room comes free.
    fn has_sure_room(&self, context: &Context, all: &[Set], stays_full: bool) -> Budgeted<bool> {
        let makes_way = |other: &Set| other.pod.is_a_placeholder() && self.pod.spec.preemption_policy != "Never";
        let is_a_rival =
            |other: &&Set| other.pod != self.pod && !makes_way(other) && !other.reach.is_disjoint(&self.reach);
        let rivals: Vec<_> = all.iter().filter(is_a_rival).collect();
        if rivals.is_empty() {
            return Ok(true);
        }
        let constraints = context.constraints()?;
        if constraints.iter().any(|each| matches!(each.code(), Code::DevicesInUse | Code::NoFreeVolume)) {
            return Ok(false);
        }
        let crowd = Crowd::of(context, rivals.iter().copied().chain([self]));
        let stays_full = stays_full && !preemption::is_open_to(context.cluster, self.pod);
        let by_the_index = constraints.iter().copied().filter(|each| !each.walks_nodes());
        match replicas::among_siblings(context)?.first().map(PodRule::topology_key) {
            // Each domain has room for all that its rule sends there, or none at all.
            Some(key) if key != names::HOSTNAME => {
                let open =
                    context.feasible(by_the_index.filter(|each| each.code() != Code::TopologySpread), &self.reach)?;
                let domains = context.cluster.nodes.label(key).into_iter().flat_map(|column| column.values());
                let mut domains = domains.map(|(value, _)| &context.cluster.nodes.labelled(key, [value]) & &open);
                Ok(domains.all(|nodes| crowd.leaves_room(&nodes, 0, stays_full)))
            }
            // Each sibling closes one node.
            Some(_) => {
                let is_spread = constraints.iter().any(|each| each.code() == Code::TopologySpread);
                let open = context.feasible(by_the_index, &self.reach)?;
                Ok(crowd.leaves_room(&open, self.count - 1, stays_full && (!is_spread || !open.is_clear())))
            }
            None => {
                let siblings = if self.demand.ports.is_empty() { 0 } else { self.count - 1 };
                Ok(crowd.leaves_room(&context.feasible(by_the_index, &self.reach)?, siblings, stays_full))
            }
        }
    }
}

/// One set of pods and its rivals, each taken to be as large as the largest.
struct Crowd<'a> {
    context: &'a Context<'a>,
    largest: Map<i64>,
    count: i64,
}

impl<'a> Crowd<'a> {
    fn of<'s>(context: &'a Context<'a>, sets: impl Iterator<Item = &'s Set<'s>>) -> Self {
        let mut crowd = Self { context, largest: Map::default(), count: 0 };
        for set in sets {
            crowd.count += set.count;
            for (resource, amount) in set.demand.requests.iter() {
                let largest = crowd.largest.get(resource).map_or(*amount, |other| *amount.max(other));
                crowd.largest.insert(resource.clone(), largest);
            }
        }
        crowd
    }

    /// How many of them have to land on a node before it has no room for the pod.
    fn needed_to_fill(&self, slot: usize) -> i64 {
        let Context { cluster, demand, .. } = self.context;
        let (Some(node), Some(pods)) = (cluster.nodes.at(slot), &cluster.bound_pods) else { return 0 };
        let held = pods.load(&node.name).map_or(&[][..], |load| &load.ports);
        let by_ports = demand.ports.iter().map(|port| i64::from(!held.iter().any(|held| port.clashes_with(held))));
        let by_resources = demand.requests.iter().filter_map(|(resource, amount)| {
            let spare = free_on(node, pods, resource)?.saturating_sub(*amount);
            Some(if spare < 0 { 0 } else { spare.checked_div(*self.largest.get(resource)?)?.saturating_add(1) })
        });
        by_ports.chain(by_resources).fold(self.count, i64::min)
    }

    /// Whether one of `nodes` has room for the last to come, however the rest land, or else none has for the first.
    fn leaves_room(&self, nodes: &NodeSet, closing_siblings: i64, stays_full: bool) -> bool {
        let (mut needed, mut most) = (0_i64, 0);
        let (mut with_room, Context { cluster, demand, .. }) = (nodes.clone(), self.context);
        for (resource, amount) in demand.requests.iter() {
            if let Some(free) = cluster.free_room.of(resource) {
                free.keep(&mut with_room, |free| *amount <= free);
            }
        }
        for slot in with_room.ones() {
            let here = self.needed_to_fill(slot);
            (needed, most) = (needed.saturating_add(here), most.max(here));
            if needed - closing_siblings * most >= self.count - closing_siblings {
                return true;
            }
        }
        needed == 0 && stays_full
    }
}

//! `whatif`: one change to some nodes, and all that follows from it.

pub mod dependents;
pub mod disruption;
pub mod domains;
pub mod drain;
pub mod effects;
mod gangs;
mod order;
mod outage;
mod readiness;
pub mod scenario;

use std::collections::BTreeSet;

use super::nodes::comparison::{Comparison, Concerned, NextPods};
use super::nodes::rescheduler::{Origin, Rescheduler};
use super::stored::{groups, pending, unread};
use super::{Diagnostic, Replacement};
use crate::model::{Family, LabelSelector, Operator, Pod, Text};
use crate::scheduling::IndexedNode;
use crate::state::{Inventory, Simulation, Snapshot};
use disruption::Pdbs;
use effects::{Effects, Eviction};
use readiness::ReadyPods;
use scenario::Change;

/// Hears how many things are done, of how many.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct WhatIf<'a> {
    pub inventory: &'a Inventory,
    pub before: &'a Snapshot,
    pub change: &'a Change,
    budgets: Pdbs<'a>,
    ready: ReadyPods<'a>,
    /// The Pending pods that could take the replacements' room.
    contenders: Vec<&'a Pod>,
    /// The pods that those would preempt with no change at all.
    doomed: BTreeSet<(&'a Text, &'a Text)>,
}

impl<'a> WhatIf<'a> {
    pub fn new(inventory: &'a Inventory, before: &'a Snapshot, change: &'a Change) -> Self {
        // Only a drain asks them.
        let budgets = if matches!(change, Change::Drain(_)) { Pdbs::of(inventory, before) } else { Pdbs::default() };
        let mut contenders = pending::for_the_scheduler(inventory, before);
        // Only an edit can leave room on a node that still takes pods.
        if !matches!(change, Change::Edit(_)) {
            contenders.retain(|pod| pending::could_have_room(&before.cluster, pod));
        }
        let mut unchanged = Rescheduler::new(inventory, Simulation::of(before), before.cluster.nodes.none());
        contenders.iter().for_each(|pod| unchanged.add_pending(pod));
        unchanged.settle(|_| {});
        let victims = unchanged.moves().iter().filter(|each| each.origin == Origin::Preempted);
        let doomed = victims.map(|each| each.departure.pod.metadata.key()).collect();
        Self { inventory, before, change, budgets, ready: ReadyPods::of(inventory), contenders, doomed }
    }

    /// A `selector` of some values of one label names domains, as `--each` does.
    pub fn on(&self, nodes: &[&IndexedNode], selector: Option<&LabelSelector>, progress: OnProgress) -> Effects {
        let domains = match selector.map(|selector| selector.match_expressions.as_slice()) {
            Some([only]) if only.operator == Operator::In => Some((only.key.as_str(), only.values.as_slice())),
            _ => None,
        };
        let after = self.change.apply(self.before, nodes, domains);
        self.effects(after, nodes, &Concerned::all(self.inventory), progress)
    }

    /// `after` has the change to `nodes`.
    pub(super) fn effects(
        &self,
        after: Simulation,
        nodes: &[&IndexedNode],
        concerned: &Concerned<'a>,
        progress: OnProgress,
    ) -> Effects {
        let (inventory, change, cluster) = (self.inventory, self.change, after.cluster());
        let mut effects = self.on_next_pods(&after, nodes, concerned);

        let changed = cluster.nodes.named(nodes.iter().map(|node| &node.name));
        let mut on_them = concerned.pods.clone();
        on_them.retain(|pod| cluster.nodes.slot(&pod.spec.node_name).is_some_and(|slot| changed.contains(slot)));
        let mut running = on_them.clone();
        let awaits_its_replacement = |pod| matches!(change, Change::Remove) && outage::is_waited_for(inventory, pod);
        running.retain(|pod| pod.metadata.deletion_timestamp.is_none() || awaits_its_replacement(pod));
        running.sort_by_key(|pod| pod.metadata.key());
        let progress = |tried: usize| progress(tried.min(running.len()), running.len());

        let closed = if matches!(change, Change::Edit(_)) { cluster.nodes.none() } else { changed };
        let mut rescheduler = Rescheduler::new(inventory, after.clone(), closed.clone());
        self.contenders.iter().for_each(|pod| rescheduler.add_pending(pod));
        match change {
            Change::Drain(options) => {
                let drained = drain::run(*options, inventory, &mut rescheduler, &running, &self.budgets, &progress);
                (effects.blocked, effects.estimate) = (drained.blocked, drained.turns_on_the_order);
            }
            Change::Remove => {
                outage::begin(inventory, &mut rescheduler, after.snapshot(), &running);
                effects.estimate = running.iter().any(|pod| outage::has_an_unknown_controller(pod));
            }
            Change::Edit(_) => {
                let comparison = Comparison { inventory, before: self.before, after: after.snapshot() };
                let (leaving, misplaced) = comparison.running_pods(concerned);
                leaving.into_iter().for_each(|departure| rescheduler.evict(departure));
                effects.misplaced = misplaced;
            }
        }
        rescheduler.settle(progress);
        effects.estimate |= rescheduler.grow();

        let moves = rescheduler.moves();
        let left = moves.iter().filter(|each| each.origin != Origin::Pending);
        let mut evictions: Vec<_> = left.map(|each| (each.departure.pod, Eviction::of(each, change))).collect();
        gangs::hold_back(inventory, cluster, &mut evictions);
        let (pods, evictions): (Vec<_>, _) = evictions.into_iter().unzip();
        effects.evictions = evictions;
        effects.estimate = effects.estimate
            || effects.with(Replacement::MayReturn).next().is_some()
            || (!pods.is_empty() && order::could_decide(after.clone(), change, &closed, moves));
        let victims = moves.iter().filter(|each| each.origin == Origin::Preempted).map(|each| each.departure.pod);
        let foregone: BTreeSet<_> =
            victims.map(|pod| pod.metadata.key()).filter(|name| self.doomed.contains(name)).collect();
        let is_of_the_change = |pod: &Pod| !foregone.contains(&pod.metadata.key());
        effects.interrupted =
            self.ready.interruptions(rescheduler.history().iter().filter(|each| is_of_the_change(each.0)));
        effects.not_checked = self.not_checked(&pods);
        if matches!(change, Change::Remove) {
            outage::delete_nodes(rescheduler, nodes, &on_them, &mut effects.evictions);
        }
        let evictions = pods.iter().zip(effects.evictions).filter(|(pod, _)| is_of_the_change(pod));
        effects.evictions = evictions.map(|(_, eviction)| eviction).collect();
        effects.conclude(change)
    }

    /// What has only lost nodes to run on is stranded, although an unreachable node may come back.
    fn on_next_pods(&self, after: &Simulation, nodes: &[&IndexedNode], concerned: &Concerned) -> Effects {
        let mut after = after.clone();
        if matches!(self.change, Change::Remove) {
            after.remove_nodes(nodes);
        }
        let comparison = Comparison { inventory: self.inventory, before: self.before, after: after.snapshot() };
        let NextPods { stranded, waiting } = comparison.next_pods(concerned);
        Effects { stranded, waiting, unlabelled: new_pools(self.before, after.snapshot(), nodes), ..Effects::default() }
    }

    fn not_checked(&self, evicted: &[&Pod]) -> Vec<Family> {
        let (cluster, is_a_drain) = (&self.before.cluster, matches!(self.change, Change::Drain(_)));
        let needed = unread::needed_by(cluster, evicted);
        let bears_on_it = |family: &Family| match family {
            Family::Budgets => is_a_drain && !cluster.has_read(Family::Budgets),
            Family::Quotas => false,
            _ => needed.contains(family) || self.inventory.missed.contains(family),
        };
        Family::ALL.into_iter().filter(bears_on_it).collect()
    }
}

/// The nodes that are meant to take over from `changed`, and cannot until the policy lists their label's value.
fn new_pools(before: &Snapshot, after: &Snapshot, changed: &[&IndexedNode]) -> Vec<Diagnostic> {
    let (tenancy, index) = (&after.tenancy, &after.cluster.nodes);
    let mut touched: BTreeSet<_> = changed.iter().flat_map(|node| before.tenancy.groups_of(node)).collect();
    touched.extend(changed.iter().filter_map(|node| after.node(&node.name)).flat_map(|node| tenancy.groups_of(node)));
    let (mut found, mut told) = (Vec::new(), BTreeSet::new());
    for group in touched {
        let own = tenancy.label_and_taint(group);
        let mut others = index.tainted(&own.taint_key, &own.taint_value);
        others.difference_with(&tenancy.nodes_of(index, [group]));
        let firsts =
            index.each(&others).filter(|node| told.insert((own.label_key.clone(), node.labels.get(&own.label_key))));
        found.extend(firsts.filter_map(|node| groups::of_a_new_pool(after, node)));
    }
    found
}

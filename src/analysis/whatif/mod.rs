//! `whatif`: one change to some nodes, and all that follows from it.

pub mod dependents;
pub mod disruption;
pub mod domains;
pub mod drain;
pub mod effects;
pub mod scenario;

use std::collections::BTreeSet;

use super::Diagnostic;
use super::nodes::comparison::{Comparison, Concerned, NextPods};
use super::nodes::replacement::Rescheduler;
use super::stored::{groups, unread};
use crate::model::Family;
use crate::scheduling::IndexedNode;
use crate::state::{Inventory, Simulation, Snapshot};
use disruption::Pdbs;
use effects::{Effects, Eviction};
use scenario::Change;

/// Hears how many things are done, of how many.
pub type OnProgress<'a> = &'a dyn Fn(usize, usize);

pub struct WhatIf<'a> {
    pub inventory: &'a Inventory,
    pub before: &'a Snapshot,
    pub change: &'a Change,
    budgets: Pdbs<'a>,
}

impl<'a> WhatIf<'a> {
    pub fn new(inventory: &'a Inventory, before: &'a Snapshot, change: &'a Change) -> Self {
        // Only a drain asks them.
        let budgets = if matches!(change, Change::Drain(_)) { Pdbs::of(inventory, before) } else { Pdbs::default() };
        Self { inventory, before, change, budgets }
    }

    pub fn on(&self, nodes: &[&IndexedNode], progress: OnProgress) -> Effects {
        self.effects(self.change.apply(self.before, nodes), nodes, &Concerned::all(self.inventory), progress)
    }

    /// `after` has the change to `nodes`.
    pub(super) fn effects(
        &self,
        after: Simulation,
        nodes: &[&IndexedNode],
        concerned: &Concerned,
        progress: OnProgress,
    ) -> Effects {
        let comparison = Comparison { inventory: self.inventory, before: self.before, after: after.snapshot() };
        let NextPods { stranded, waiting } = comparison.next_pods(concerned);
        let cluster = after.cluster();
        let unlabelled = new_pools(self.before, after.snapshot(), nodes);
        let mut effects = Effects { stranded, waiting, unlabelled, ..Effects::default() };
        if let Change::Drain(options) = self.change {
            let drained = cluster.nodes.named(nodes.iter().map(|node| &node.name));
            let mut pods = concerned.pods.clone();
            pods.retain(|pod| cluster.nodes.slot(&pod.spec.node_name).is_some_and(|slot| drained.contains(slot)));
            effects.not_checked = unread::needed_by(cluster, &pods);
            if !cluster.has_read(Family::Budgets) {
                effects.not_checked.push(Family::Budgets);
            }
            let rescheduler = Rescheduler::of_a_drain(self.inventory, after, drained);
            (effects.evictions, effects.blocked) = drain::run(*options, rescheduler, &pods, &self.budgets, progress);
            return effects;
        }
        let (leaving, misplaced) = comparison.running_pods(concerned);
        let pods: Vec<_> = leaving.iter().map(|departure| departure.pod).collect();
        (effects.misplaced, effects.not_checked) = (misplaced, unread::needed_by(cluster, &pods));
        let mut rescheduler = Rescheduler::new(self.inventory, after);
        rescheduler.evict(&pods);
        let replacements = rescheduler.replace(&pods, |done| progress(done, pods.len()));
        for (departure, replacement) in leaving.into_iter().zip(replacements) {
            effects.evictions.push(Eviction::new(departure.pod, departure.after_seconds, departure.cause, replacement));
        }
        effects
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

//! The workloads that have no Ready pod at some moment of a change.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::analysis::nodes::rescheduler::Readiness;
use crate::analysis::{Diagnostic, ObjectRef};
use crate::model::{Code, Pod, Text};
use crate::state::Inventory;

/// A namespace, and the kind and the name of a workload.
type Workload<'a> = (&'a Text, (&'a str, &'a Text));

/// How many each workload has before the change.
pub struct ReadyPods<'a> {
    inventory: &'a Inventory,
    counts: HashMap<Workload<'a>, i64>,
}

fn workload_of<'a>(inventory: &'a Inventory, pod: &'a Pod) -> Option<Workload<'a>> {
    let serves = pod.metadata.controller().is_some() && !pod.belongs_to_its_node() && !pod.is_a_placeholder();
    serves.then(|| (&pod.metadata.namespace, inventory.workload_of(pod)))
}

impl<'a> ReadyPods<'a> {
    pub fn of(inventory: &'a Inventory) -> Self {
        let mut counts = HashMap::default();
        let ready = inventory.pods().filter(|pod| pod.is_ready() && pod.metadata.deletion_timestamp.is_none());
        for workload in ready.filter_map(|pod| workload_of(inventory, pod)) {
            *counts.entry(workload).or_default() += 1;
        }
        Self { inventory, counts }
    }

    pub fn interruptions<'h>(&self, history: impl Iterator<Item = &'h Readiness<'h>>) -> Vec<Diagnostic> {
        // How many each has, and the fewest that it has had.
        let mut courses = BTreeMap::<Workload, (i64, i64)>::new();
        for Readiness(pod, change) in history {
            let Some(workload) = workload_of(self.inventory, pod) else { continue };
            let Some(before) = self.counts.get(&workload) else { continue };
            let (ready, fewest) = courses.entry(workload).or_insert((*before, *before));
            *ready += change;
            *fewest = (*fewest).min(*ready);
        }
        let interrupted = courses.into_iter().filter(|(_, (_, fewest))| *fewest <= 0);
        let diagnostic = |((namespace, (kind, name)), (ready, _)): (Workload, (i64, i64))| {
            let message = if ready > 0 {
                "has no Ready pod until a replacement has started"
            } else {
                "is left with no Ready pod"
            };
            Diagnostic::new(Code::NoReadyPod, ObjectRef::in_namespace(kind, namespace, name), message)
        };
        interrupted.map(diagnostic).collect()
    }
}

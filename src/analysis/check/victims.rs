//! What becomes of the pods that a workload's replicas would preempt.

use serde::Serialize;

use super::Checked;
use crate::analysis::Replacement;
use crate::analysis::nodes::rescheduler::Rescheduler;
use crate::explain::words::some;
use crate::model::{Code, Text};
use crate::state::Inventory;

#[derive(Serialize)]
pub struct Victim {
    namespace: Text,
    name: Text,
    node: Text,
    replacement: Replacement,
    to: Option<Text>,
    placeholder: bool,
}

/// Places their replacements, which may preempt others in turn, and notes those that come to harm.
pub fn follow(inventory: &Inventory, checked: &mut Checked) {
    let preempted: Vec<_> = checked.pod_sets.iter_mut().filter_map(|run| run.preempted.take()).collect();
    let Some((_, simulation)) = preempted.last().map(Box::as_ref) else { return };
    let mut rescheduler = Rescheduler::new(inventory, simulation.clone(), simulation.cluster().nodes.none());
    for victim in preempted.iter().flat_map(|each| &each.0) {
        rescheduler.add_victim(victim, &checked.object.name);
    }
    rescheduler.settle(|_| {});
    rescheduler.grow();
    for each in rescheduler.moves() {
        let (pod, outcome) = (each.departure.pod, &each.outcome);
        checked.victims.push(Victim {
            namespace: pod.metadata.namespace.clone(),
            name: pod.metadata.name.clone(),
            node: pod.spec.node_name.clone(),
            replacement: outcome.replacement,
            to: outcome.to.clone(),
            placeholder: pod.is_a_placeholder(),
        });
    }
    let Some(finding) = checked.decision.findings.iter_mut().rfind(|each| each.code == Code::ReplicasPreempt) else {
        return;
    };
    for (replacement, words) in [
        (Replacement::Nowhere, "these would have nowhere to go"),
        (Replacement::NotRecreated, "nothing would make these anew"),
        (Replacement::NewNode, "these would wait for a new node"),
    ] {
        let harmed = checked.victims.iter().filter(|each| each.replacement == replacement && !each.placeholder);
        let names: Vec<_> = harmed.map(|each| format!("{}/{}", each.namespace, each.name)).collect();
        if !names.is_empty() {
            finding.notes.push(format!("{words}: {}", some(names.iter(), 5)));
        }
    }
}

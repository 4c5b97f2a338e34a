//! What becomes of the pods on unreachable nodes, before and after someone deletes the Node objects.

use super::effects::Eviction;
use crate::analysis::Replacement;
use crate::analysis::nodes::comparison::Departure;
use crate::analysis::nodes::rescheduler::{Origin, Rescheduler};
use crate::model::Pod;
use crate::scheduling::filters::volumes;
use crate::scheduling::{IndexedNode, Verdict, controllers};
use crate::state::{Inventory, Snapshot};

/// These give a replacement the old pod's name.
const KEEP_NAMES: [&str; 2] = ["StatefulSet", "StrimziPodSet"];
const REPLACE_AT_ONCE: [&str; 3] = ["ReplicaSet", "ReplicationController", "Job"];

/// Whether a pod's controller makes no new pod while this one is Terminating.
pub fn is_waited_for(inventory: &Inventory, pod: &Pod) -> bool {
    KEEP_NAMES.iter().any(|kind| pod.metadata.is_controlled_by(kind))
        || inventory.controller_of(pod).is_some_and(|job| job.pod_replacement_policy == "Failed")
}

/// berth takes such a one to replace a Terminating pod, and cannot know that it does.
pub fn has_an_unknown_controller(pod: &Pod) -> bool {
    let is_known = |kind: &str| KEEP_NAMES.contains(&kind) || REPLACE_AT_ONCE.contains(&kind);
    !pod.belongs_to_its_node() && pod.metadata.controller().is_some_and(|owner| !is_known(&owner.kind))
}

/// `during` has the nodes' taints. No kubelet confirms a deletion there, so a pod stays as Terminating.
pub fn begin<'a>(inventory: &Inventory, rescheduler: &mut Rescheduler<'a>, during: &Snapshot, pods: &[&'a Pod]) {
    for pod in pods {
        let taints = during.node(&pod.spec.node_name).map_or(&[][..], |node| &node.taints);
        let seconds = controllers::eviction(taints, &pod.spec.tolerations).map(|(seconds, _)| seconds);
        let departure = Departure { pod, after_seconds: seconds.unwrap_or(0), cause: "its node is lost".to_owned() };
        if pod.belongs_to_its_node() || (pod.metadata.controller().is_none() && seconds.is_none()) {
            rescheduler.replace(departure);
        } else if seconds.is_none() {
            rescheduler.hold(departure, "it tolerates an unreachable node for ever, so it is never evicted");
        } else if let Some(owner) = pod.metadata.controller()
            && is_waited_for(inventory, pod)
        {
            let why = format!("its {} makes no new pod while the old one is Terminating", owner.kind);
            rescheduler.hold_terminating(departure, &why);
        } else if pod.metadata.controller().is_some() && volumes::single_node_claim(&during.cluster, pod).is_some() {
            rescheduler.hold_terminating(departure, "its ReadWriteOnce volume stays attached to the lost node");
        } else {
            rescheduler.evict_unconfirmed(departure);
        }
    }
}

/// Fills in `once_deleted` for the evictions that have nowhere to go. They are those of the rescheduler's moves.
pub fn delete_nodes(mut rescheduler: Rescheduler, nodes: &[&IndexedNode], pods: &[&Pod], evictions: &mut [Eviction]) {
    if evictions.iter().all(|eviction| eviction.replacement != Replacement::Nowhere) {
        return;
    }
    rescheduler.delete_nodes(nodes, pods);
    rescheduler.settle(|_| {});
    rescheduler.grow();
    let moves = rescheduler.moves().iter().filter(|each| each.origin != Origin::Pending);
    for (eviction, later) in
        evictions.iter_mut().zip(moves).filter(|(each, _)| each.replacement == Replacement::Nowhere)
    {
        // Whether a gang starts is not for one of its pods to say.
        if !later.departure.pod.spec.scheduling_group.pod_group_name.is_empty() {
            continue;
        }
        let later = &later.outcome;
        eviction.once_deleted = Some(later.replacement);
        // A cause that outlasts the Node objects says more than that some nodes are unreachable.
        if later.replacement == Replacement::Nowhere && later.verdict != Some(Verdict::Unknown) {
            (eviction.verdict, eviction.message) = (later.verdict, later.message.clone());
        }
        eviction.verdict = eviction.verdict.or(later.verdict);
    }
}

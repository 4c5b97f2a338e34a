//! What becomes of the pods on unreachable nodes, before and after someone deletes the Node objects.

use super::effects::Eviction;
use crate::analysis::Replacement;
use crate::analysis::nodes::comparison::Departure;
use crate::analysis::nodes::rescheduler::{Origin, Rescheduler};
use crate::model::Pod;
use crate::scheduling::{IndexedNode, Verdict, controllers};
use crate::state::Snapshot;

/// `during` has the nodes' taints. No kubelet confirms a deletion there, so a pod stays as Terminating.
pub fn begin<'a>(rescheduler: &mut Rescheduler<'a>, during: &Snapshot, pods: &[&'a Pod]) {
    for pod in pods {
        let taints = during.node(&pod.spec.node_name).map_or(&[][..], |node| &node.taints);
        let seconds = controllers::eviction(taints, &pod.spec.tolerations).map(|(seconds, _)| seconds);
        let departure = Departure { pod, after_seconds: seconds.unwrap_or(0), cause: "its node is lost".to_owned() };
        if pod.belongs_to_its_node() || (pod.metadata.controller().is_none() && seconds.is_none()) {
            rescheduler.replace(departure);
        } else if seconds.is_none() {
            rescheduler.hold(departure, "it tolerates an unreachable node for ever, so it is never evicted");
        } else if pod.metadata.is_controlled_by("StatefulSet") {
            rescheduler
                .hold_terminating(departure, "its StatefulSet makes no new pod while the old one is Terminating");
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
        let later = &later.outcome;
        eviction.once_deleted = Some(later.replacement);
        // A cause that outlasts the Node objects says more than that some nodes are unreachable.
        if later.replacement == Replacement::Nowhere && later.verdict != Some(Verdict::Unknown) {
            (eviction.verdict, eviction.message) = (later.verdict, later.message.clone());
        }
        eviction.verdict = eviction.verdict.or(later.verdict);
    }
}

//! The Pending pods that compete with others for room.

use std::cmp::Reverse;

use crate::model::Pod;
use crate::scheduling::preemption::Candidates;
use crate::scheduling::{Budget, Cluster, Context, Filter, Growth, Placement};
use crate::state::{Inventory, Simulation, Snapshot};

/// Those that a scheduler like kube-scheduler would place if it could, in its order.
pub fn for_the_scheduler<'a>(inventory: &'a Inventory, snapshot: &Snapshot) -> Vec<&'a Pod> {
    let is_queued = |pod: &&Pod| {
        pod.spec.scheduling_gates.is_empty()
            && pod.metadata.deletion_timestamp.is_none()
            && snapshot.policy().schedulers.iter().any(|known| known == pod.spec.scheduler())
    };
    let mut pods: Vec<_> = inventory.pending_pods().filter(is_queued).collect();
    pods.sort_by_key(|pod| (Reverse(pod.priority()), &pod.metadata.creation_timestamp));
    pods
}

/// Whether some node that suits the pod has room for it, or could have by preemption, or from a pool with a limit. Other
/// pods' affinity or a spread may still keep it off.
pub fn could_have_room(cluster: &Cluster, pod: &Pod) -> bool {
    let budget = &cluster.review_budget();
    let has_room = Placement::of(cluster, pod, budget).and_then(|mut placement| {
        placement.find_preemption(cluster, pod, Candidates::First, budget);
        let context = Context::new(cluster, pod, &placement.demand, budget);
        let by_load = context.constraints()?.into_iter().filter(Filter::walks_nodes);
        let draws_on_a_limit = Growth::now(&context)?.is_some_and(|growth| !growth.headroom(cluster).left.is_empty());
        Ok(placement.may_preempt || draws_on_a_limit || !context.feasible(by_load, &placement.suitable)?.is_clear())
    });
    has_room.unwrap_or(false) || !pod.status.nominated_node_name.is_empty()
}

/// The cluster with room kept for the pods that the scheduler has yet to try.
pub fn with_room_kept(inventory: &Inventory, snapshot: &Snapshot) -> Simulation {
    let mut simulation = Simulation::of(snapshot);
    let is_untried =
        |pod: &&Pod| pod.is_stored() && pod.unscheduled().is_none() && pod.status.nominated_node_name.is_empty();
    for pod in for_the_scheduler(inventory, snapshot).into_iter().filter(is_untried) {
        Budget::without_a_limit(|budget| simulation.nominate(pod, budget));
    }
    simulation
}

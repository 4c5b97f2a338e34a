//! What a cluster's nodes show of the platform that runs it.

use crate::model::{Effect, Labels, PodSpec, Text, Toleration};
use crate::scheduling::{Budgeted, Context, NodeIndex, OpenLabels, Pool};

pub const FARGATE_SCHEDULER: &str = "fargate-scheduler";
const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// GKE taints its Arm nodes and those of a compute class, and gives a pod that asks for them by label the toleration.
pub fn gke_tolerations(nodes: &NodeIndex, pod: &PodSpec) -> Vec<Toleration> {
    const MOST: usize = 8;
    if nodes.label("cloud.google.com/gke-nodepool").is_none() {
        return Vec::new();
    }
    let tainted = pod.wanted_labels().filter(|(key, value)| {
        matches!(
            (key.as_str(), value.as_str()),
            ("kubernetes.io/arch", "arm64") | ("cloud.google.com/compute-class", _)
        )
    });
    tainted.take(MOST).map(|(key, value)| Toleration::equal(key, value, Effect::NoSchedule)).collect()
}

/// vcluster shows nodes with no labels, taints or sizes of the real ones.
pub fn has_stand_in_nodes(nodes: &NodeIndex) -> bool {
    nodes.label("vcluster.loft.sh/fake-node").is_some_and(|column| column.members("true").is_some())
}

pub fn has_fargate_nodes(context: &Context) -> bool {
    context.cluster.nodes.label(COMPUTE_TYPE).is_some_and(|column| column.members("fargate").is_some())
}

fn needs_a_real_machine(pod: &PodSpec) -> bool {
    pod.host_network
        || pod.extended_resources().next().is_some()
        || pod.all_containers().flat_map(|container| &container.ports).any(|port| port.host_port != 0)
}

/// Fargate makes a node of any size for one pod, which need not tolerate that node's taint.
pub fn fargate_could_run(context: &Context) -> Budgeted<bool> {
    let labels: Labels = [(Text::new_static(COMPUTE_TYPE), Text::new_static("fargate"))].into_iter().collect();
    let pool = Pool::new(Text::default(), &labels, &[], Vec::new(), OpenLabels::Cloud);
    context.spend(context.pod.spec.weight())?;
    if context.pod.metadata.is_controlled_by("DaemonSet") || needs_a_real_machine(&context.pod.spec) {
        return Ok(false);
    }
    context.pool_allows(&pool, &context.constraints()?)
}

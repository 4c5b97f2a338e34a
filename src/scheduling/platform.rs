//! What a cluster's nodes show of the platform that runs it.

use super::{Context, NodeIndex, OpenLabels, Pool};
use crate::model::{Effect, Labels, Node, Operator, PodSpec, Text, Toleration};
use crate::scheduling::Budgeted;

pub const FARGATE_SCHEDULER: &str = "fargate-scheduler";
const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// Whether a node is one of EKS, GKE or AKS. Its `providerID` would name the cloud of a self-managed cluster too.
pub fn is_managed(node: &Node) -> bool {
    const LABELS: [&str; 4] =
        ["eks.amazonaws.com/", "alpha.eksctl.io/", "cloud.google.com/gke-", "kubernetes.azure.com/"];
    let version = &node.status.node_info.kubelet_version;
    version.contains("-eks-")
        || version.contains("-gke.")
        || node.metadata.labels.iter().any(|(key, _)| LABELS.iter().any(|prefix| key.starts_with(prefix)))
}

/// GKE taints its Arm nodes and those of a compute class, and gives a pod that asks for them by label the toleration.
pub fn gke_tolerations(nodes: &NodeIndex, pod: &PodSpec) -> Vec<Toleration> {
    const MOST: usize = 8;
    if nodes.label("cloud.google.com/gke-nodepool").is_none() {
        return Vec::new();
    }
    let listed = pod.required_expressions().filter(|each| each.operator == Operator::In);
    let wanted =
        pod.node_selector.iter().chain(listed.flat_map(|each| each.values.iter().map(|value| (&each.key, value))));
    let tainted = wanted.filter(|(key, value)| {
        matches!(
            (key.as_str(), value.as_str()),
            ("kubernetes.io/arch", "arm64") | ("cloud.google.com/compute-class", _)
        )
    });
    tainted.take(MOST).map(|(key, value)| Toleration::equal(key, value, Effect::NoSchedule)).collect()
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

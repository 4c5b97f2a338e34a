//! What Kubernetes' controllers make of nodes: where a DaemonSet gets a pod, and when a taint evicts one.

use super::filters::node_affinity::NodeAffinity;
use super::filters::node_name::NodeName;
use super::filters::node_selector::NodeSelector;
use super::filters::taints::TaintToleration;
use super::{Budget, Budgeted, Cluster, Context, Demand, Filter, NodeSet, Persistence};
use crate::model::{Effect, Pod, Taint, Toleration};

/// The nodes that match a template's selector and required node affinity.
pub fn selected_nodes(cluster: &Cluster, template: &Pod, budget: &Budget) -> Budgeted<NodeSet> {
    let demand = Demand::default();
    let context = Context::new(cluster, template, &demand, budget);
    context.feasible_by::<NodeAffinity>(&context.feasible_by::<NodeSelector>(cluster.nodes.all())?)
}

/// The nodes for which the DaemonSet controller makes a pod from this template, temporary taints aside.
pub fn daemon_nodes(cluster: &Cluster, template: &Pod, budget: &Budget) -> Budgeted<NodeSet> {
    let demand = Demand::default();
    let context = Context::new(cluster, template, &demand, budget);
    let lasting = TaintToleration::constraints(&context)?.filter(|taint| taint.persistence() == Persistence::Lasting);
    context.feasible(lasting, &selected_nodes(cluster, template, budget)?)
}

/// The nodes for which it makes one just now. The template has the controller's own tolerations.
pub fn daemon_nodes_now(cluster: &Cluster, template: &Pod, budget: &Budget) -> Budgeted<NodeSet> {
    let demand = Demand::default();
    let context = Context::new(cluster, template, &demand, budget);
    context
        .feasible_by::<TaintToleration>(&context.feasible_by::<NodeName>(&selected_nodes(cluster, template, budget)?)?)
}

/// After how many seconds a running pod is evicted by these taints, and by which, if it ever is.
///
/// Like the taint-eviction controller, this takes the first toleration that matches each taint, not the longest.
pub fn eviction<'a>(taints: &'a [Taint], tolerations: &[Toleration]) -> Option<(i64, &'a Taint)> {
    let deadline = |taint| match tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
        None => Some((0, taint)),
        Some(toleration) => toleration.toleration_seconds.map(|seconds| (seconds.max(0), taint)),
    };
    taints.iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(deadline).min_by_key(|found| found.0)
}

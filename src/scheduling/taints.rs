//! The TaintToleration and NodeUnschedulable filters, and eviction by NoExecute taints.

use super::index::TaintColumn;
use super::{NodeIndex, NodeSet};
use crate::model::{Effect, PodSpec, Taint, Toleration, TolerationOperator, names};

/// The nodes of a column whose taint is not tolerated. `None` when that is none of them for certain.
pub fn untolerated(column: &TaintColumn, tolerations: &[Toleration]) -> Option<NodeSet> {
    let relevant = tolerations.iter().filter(|toleration| toleration.applies_to(&column.key, &column.effect));
    if relevant.clone().any(|toleration| toleration.operator == TolerationOperator::Exists) {
        return None;
    }
    let mut nodes = column.nodes.all.clone();
    relevant.filter_map(Toleration::named_value).for_each(|value| column.nodes.remove_from(value, &mut nodes));
    Some(nodes)
}

/// The lasting or the passing taints that apply to a pod. One with `nodeName` meets only the kubelet, which ignores
/// NoSchedule.
pub fn facing<'a>(
    index: &'a NodeIndex,
    pod: &PodSpec,
    passing: bool,
) -> impl Iterator<Item = &'a TaintColumn> + Clone + use<'a> {
    let scheduled = pod.node_name.is_empty();
    index.taints().iter().filter(move |c| c.passing == passing && (scheduled || c.effect == Effect::NoExecute))
}

pub fn drop_untolerated<'a>(
    columns: impl Iterator<Item = &'a TaintColumn>,
    tolerations: &[Toleration],
    set: &mut NodeSet,
) {
    columns.filter_map(|column| untolerated(column, tolerations)).for_each(|nodes| set.difference_with(&nodes));
}

pub fn tolerates_cordon(tolerations: &[Toleration]) -> bool {
    Taint { key: names::UNSCHEDULABLE.into(), effect: Effect::NoSchedule, ..Taint::default() }
        .is_tolerated_by(tolerations)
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

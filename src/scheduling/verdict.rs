//! The verdict: every filter together, the lasting ones first.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::{
    Cluster, Constraint, Demand, IndexedNode, NodeSet, Pool, contradiction, node_affinity, pod_affinity, spread, taints,
};
use crate::model::{Operator, Pod, PodSpec, Text, TolerationOperator};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fits,
    Waits,
    Never,
    Unknown,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Fits, Self::Waits, Self::Never, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Waits => "waits",
            Self::Never => "never",
            Self::Unknown => "unknown",
        }
    }
}

/// What keeps a pod off a node for now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Cordon,
    Taint(Text),
    PodAffinity,
    PodAntiAffinity,
    Spread,
    Resource(Text),
    HostPort(i32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    NoNodes,
    Stale,
    Operator(Text),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Fits,
    /// Suitable nodes exist, and this many are held by each cause.
    Held(Vec<(Hold, usize)>),
    EmptyPool(Arc<Pool>),
    UnseenPools,
    Contradiction,
    /// Some node would do, if only it were larger.
    Oversized,
    NoNode,
    Doubt(Doubt),
}

impl Reason {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Fits => Verdict::Fits,
            Self::Held(_) | Self::EmptyPool(_) | Self::UnseenPools => Verdict::Waits,
            Self::Contradiction | Self::Oversized | Self::NoNode => Verdict::Never,
            Self::Doubt(_) => Verdict::Unknown,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub reason: Reason,
    /// The nodes that pass every lasting filter.
    pub eventual: NodeSet,
    /// Those of them that pass every other filter too, room aside. Room is looked up node by node, so only on demand.
    open: NodeSet,
    pub demand: Demand,
}

impl Placement {
    pub fn of(cluster: &Cluster, pod: &Pod) -> Self {
        let (index, spec) = (&cluster.nodes, &pod.spec);
        let mut eventual = node_affinity::matching(index, spec);
        let bound = !spec.node_name.is_empty();
        if bound {
            Constraint::NodeName(&spec.node_name).keep(index, &mut eventual);
        }
        taints::drop_untolerated(taints::facing(index, spec, false), &spec.tolerations, &mut eventual);
        Constraint::of_topology(spec).for_each(|constraint| constraint.keep(index, &mut eventual));
        let suits_but_for_size = !eventual.is_clear();
        let demand = if bound { Demand::default() } else { Demand::of(spec) };
        Constraint::of_demand(&demand).for_each(|constraint| constraint.keep(index, &mut eventual));

        let mut placement = Self { reason: Reason::Fits, open: eventual.clone(), eventual, demand };
        if !placement.eventual.is_clear() {
            narrow_to_open(cluster, pod, &mut placement.open, |_, _| {});
        }
        placement.reason = placement.reason(cluster, pod, suits_but_for_size);
        placement
    }

    pub fn verdict(&self) -> Verdict {
        self.reason.verdict()
    }

    /// The nodes that pass every filter now.
    pub fn fitting<'a>(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Arc<IndexedNode>> {
        cluster.nodes.each(&self.open).filter(|node| self.lacks_room(cluster, node).is_none())
    }

    pub fn fitting_count(&self, cluster: &Cluster) -> usize {
        if cluster.residents.is_some() { self.fitting(cluster).count() } else { self.open.count_ones(..) }
    }

    fn lacks_room(&self, cluster: &Cluster, node: &IndexedNode) -> Option<Hold> {
        let load = cluster.residents.as_ref()?.load(&node.name)?;
        let taken = self.demand.ports.iter().find(|port| load.ports.iter().any(|held| port.clashes_with(held)));
        let short = || self.demand.short_of(node, &load.requested).cloned().map(Hold::Resource);
        taken.map(|port| Hold::HostPort(port.port)).or_else(short)
    }

    fn reason(&self, cluster: &Cluster, pod: &Pod, suits_but_for_size: bool) -> Reason {
        let spec = &pod.spec;
        if !cluster.stale && self.fitting(cluster).next().is_some() {
            return Reason::Fits;
        }
        if let Some(operator) = unknown_operator(spec) {
            return Reason::Doubt(Doubt::Operator(operator.clone()));
        }
        if self.eventual.is_clear() && contradiction::find(spec).is_some() {
            return Reason::Contradiction;
        }
        if cluster.stale {
            return Reason::Doubt(Doubt::Stale);
        }
        if !self.eventual.is_clear() {
            return Reason::Held(self.holds(cluster, pod));
        }
        match cluster.pools.iter().find(|pool| pool.admits(cluster, spec)) {
            Some(pool) => Reason::EmptyPool(pool.clone()),
            None if cluster.nodes.len() == 0 => Reason::Doubt(Doubt::NoNodes),
            None if cluster.unseen_pools && spec.node_name.is_empty() => Reason::UnseenPools,
            None if suits_but_for_size => Reason::Oversized,
            None => Reason::NoNode,
        }
    }

    /// Counts each suitable node under the first thing that holds it.
    fn holds(&self, cluster: &Cluster, pod: &Pod) -> Vec<(Hold, usize)> {
        let mut counts = BTreeMap::<Hold, usize>::new();
        let mut left = self.eventual.count_ones(..);
        narrow_to_open(cluster, pod, &mut self.eventual.clone(), |hold, nodes| {
            let now = nodes.count_ones(..);
            *counts.entry(hold).or_default() += std::mem::replace(&mut left, now) - now;
        });
        for hold in cluster.nodes.each(&self.open).filter_map(|node| self.lacks_room(cluster, node)) {
            *counts.entry(hold).or_default() += 1;
        }
        counts.into_iter().filter(|(_, count)| *count > 0).collect()
    }
}

/// Applies the passing filters that work on whole sets, showing `after` what is left after each.
fn narrow_to_open(cluster: &Cluster, pod: &Pod, nodes: &mut NodeSet, mut after: impl FnMut(Hold, &NodeSet)) {
    let (index, spec) = (&cluster.nodes, &pod.spec);
    let scheduled = spec.node_name.is_empty();
    if scheduled && !taints::tolerates_cordon(&spec.tolerations) {
        nodes.difference_with(index.cordoned());
        after(Hold::Cordon, nodes);
    }
    for column in taints::facing(index, spec, true) {
        taints::drop_untolerated([column].into_iter(), &spec.tolerations, nodes);
        after(Hold::Taint(column.key.clone()), nodes);
    }
    if let Some(residents) = cluster.residents.as_ref().filter(|_| scheduled) {
        pod_affinity::keep_near(cluster, residents, pod, nodes);
        after(Hold::PodAffinity, nodes);
        pod_affinity::keep_apart(cluster, residents, pod, nodes);
        after(Hold::PodAntiAffinity, nodes);
        spread::keep_even(cluster, residents, pod, nodes);
        after(Hold::Spread, nodes);
    }
}

/// An operator from a newer Kubernetes. The filters take it to match nothing, which proves nothing.
fn unknown_operator(pod: &PodSpec) -> Option<&Text> {
    let terms = pod.terms().unwrap_or_default();
    let mut requirements = terms.iter().flat_map(|term| term.match_expressions.iter().chain(&term.match_fields));
    let in_affinity = requirements.find_map(|requirement| match &requirement.operator {
        Operator::Other(operator) => Some(operator),
        _ => None,
    });
    in_affinity.or_else(|| {
        pod.tolerations.iter().find_map(|toleration| match &toleration.operator {
            TolerationOperator::Other(operator) => Some(operator),
            _ => None,
        })
    })
}

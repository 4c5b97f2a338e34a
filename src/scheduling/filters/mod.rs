//! The scheduler's filters, one to a file, and the one list of them.
//!
//! The verdict, the causes, the pool check and the fix search all walk what [`Context::constraints`] returns.

pub mod cordon;
pub mod devices;
pub mod free_resources;
pub mod host_ports;
pub mod node_affinity;
pub mod node_features;
pub mod node_name;
pub mod node_selector;
pub mod node_size;
pub mod nominations;
pub mod operating_system;
pub mod pod_affinity;
pub mod pod_anti_affinity;
pub mod pod_terms;
mod reads;
pub mod taints;
#[cfg(test)]
pub(super) mod testing;
pub mod topology_key;
pub mod topology_spread;
pub mod volumes;

pub use reads::{PodRule, Reads};

use super::{BoundPods, Budget, Budgeted, Cluster, Demand, NewNode, NodeSet, Persistence, Pool, try_all, try_find};
use crate::model::{Code, Field, Pod, Text, names};

/// A value of a filter's type is one constraint: one thing that one pod asks of a node.
pub trait Filter<'a>: Copy {
    /// What the pod asks of this filter, in the order that it is written.
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>>;

    fn code(&self) -> Code;

    /// Where the pod states it.
    fn field(&self) -> Field;

    fn persistence(&self) -> Persistence;

    /// Takes out of `nodes` those that fail. A few operations on whole sets are paid for already. Anything more is
    /// paid for by [`Context::spend`] first.
    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()>;

    /// Whether a node that a pool would add could pass. Narrows `node` to what it would then have to be.
    fn allows_new(&self, _context: &Context, _node: &mut NewNode) -> Budgeted<bool> {
        Ok(true)
    }

    /// What it reads beside the nodes. Doubt about a stale cache, `notChecked` and `whatif --each` follow from this.
    fn reads(&self, _context: &Context<'a>) -> Reads<'a> {
        Reads::kinds(&[])
    }

    /// Whether taking pods off a node that fails could make it pass. Only then does the scheduler preempt there.
    fn yields_to_preemption(&self) -> bool {
        false
    }

    /// Whether it looks at each node in turn, rather than at the index. Such a filter belongs at the end of the list.
    fn walks_nodes(&self) -> bool {
        false
    }
}

/// Makes [`Constraint`], which is any filter's, from the list of filters.
macro_rules! filters {
    ($($name:ident($filter:ty),)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Constraint<'a> {
            $($name($filter),)*
        }

        impl<'a> Context<'a> {
            /// Every constraint of the pod, in the order of the list.
            pub fn constraints(&self) -> Budgeted<Vec<Constraint<'a>>> {
                let mut all = Vec::with_capacity(16);
                $(for constraint in <$filter>::constraints(self)? {
                    self.spend(4)?;
                    all.push(Constraint::$name(constraint));
                })*
                Ok(all)
            }
        }

        impl<'a> Filter<'a> for Constraint<'a> {
            fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
                Ok(context.constraints()?.into_iter())
            }

            fn code(&self) -> Code {
                match self { $(Self::$name(filter) => filter.code(),)* }
            }

            fn field(&self) -> Field {
                match self { $(Self::$name(filter) => filter.field(),)* }
            }

            fn persistence(&self) -> Persistence {
                match self { $(Self::$name(filter) => filter.persistence(),)* }
            }

            fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
                match self { $(Self::$name(filter) => filter.keep_feasible(context, nodes),)* }
            }

            fn allows_new(&self, context: &Context, node: &mut NewNode) -> Budgeted<bool> {
                match self { $(Self::$name(filter) => filter.allows_new(context, node),)* }
            }

            fn reads(&self, context: &Context<'a>) -> Reads<'a> {
                match self { $(Self::$name(filter) => filter.reads(context),)* }
            }

            fn yields_to_preemption(&self) -> bool {
                match self { $(Self::$name(filter) => filter.yields_to_preemption(),)* }
            }

            fn walks_nodes(&self) -> bool {
                match self { $(Self::$name(filter) => filter.walks_nodes(),)* }
            }
        }
    };
}

// A node is counted under the first lasting constraint that it fails, or else under the first temporary one. The
// lasting constraints of claims come after all others, so that one is the last straw only where the claim alone is at fault.
filters! {
    NodeName(node_name::NodeName<'a>),
    NodeSelector(node_selector::NodeSelector<'a>),
    NodeAffinity(node_affinity::NodeAffinity<'a>),
    OperatingSystem(operating_system::OperatingSystem<'a>),
    NodeFeature(node_features::NodeFeature),
    Cordon(cordon::Cordon),
    Taint(taints::TaintToleration<'a>),
    TopologyKey(topology_key::TopologyKey<'a>),
    NodeSize(node_size::NodeSize<'a>),
    VolumeTopology(volumes::volume_topology::VolumeTopology<'a>),
    UnusableClaim(volumes::volume_claims::UnusableClaim<'a>),
    PodAffinity(pod_affinity::PodAffinity<'a>),
    PodAntiAffinity(pod_anti_affinity::PodAntiAffinity<'a>),
    TopologySpread(topology_spread::TopologySpread<'a>),
    Devices(devices::dynamic_resources::Devices<'a>),
    VolumeBinding(volumes::volume_binding::VolumeBinding),
    DriverPresent(volumes::driver_present::DriverPresent<'a>),
    AttachLimit(volumes::attach_limit::AttachLimit<'a>),
    HostPort(host_ports::FreeHostPort<'a>),
    FreeResource(free_resources::FreeResource<'a>),
    Nominations(nominations::Nominations<'a>),
}

/// Which terms of the required node affinity count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    All,
    /// The fix search tries one term at a time.
    Only(usize),
    Ignored,
}

/// One pod on one cluster.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub pod: &'a Pod,
    pub demand: &'a Demand,
    pub terms: Terms,
    pub budget: &'a Budget,
}

impl<'a> Context<'a> {
    pub fn new(cluster: &'a Cluster, pod: &'a Pod, demand: &'a Demand, budget: &'a Budget) -> Self {
        Self { cluster, pod, demand, terms: Terms::All, budget }
    }

    pub fn spend(&self, steps: usize) -> Budgeted<()> {
        self.budget.spend(steps)
    }

    pub fn constraints_that_are(&self, persistence: Persistence) -> Budgeted<Vec<Constraint<'a>>> {
        let mut constraints = self.constraints()?;
        constraints.retain(|constraint| constraint.persistence() == persistence);
        Ok(constraints)
    }

    /// The pod's own rules that make one node depend on the pods of others.
    pub fn pod_rules(&self) -> Budgeted<Vec<PodRule<'a>>> {
        Ok(self.constraints()?.iter().flat_map(|constraint| constraint.reads(self).pod_rules).collect())
    }

    /// A pod with `nodeName` skips the scheduler, and meets only the kubelet's few checks.
    pub(super) fn meets_the_scheduler(&self) -> bool {
        self.pod.spec.node_name.is_empty()
    }

    /// Whether the scheduler or a kubelet has yet to find it room. A mirror pod runs already.
    pub(super) fn needs_room(&self) -> bool {
        self.meets_the_scheduler() || !(self.pod.is_stored() || self.pod.metadata.annotations().mirror.is_some())
    }

    /// The requests for which it does. A kubelet passes over an extended resource that its node does not list.
    pub(super) fn requests(&self) -> impl Iterator<Item = (&'a Text, i64)> + use<'a> {
        let (needs_room, node) = (self.needs_room(), self.cluster.nodes.get(&self.pod.spec.node_name));
        let counts = move |resource: &Text| {
            !names::is_extended_resource(resource) || node.is_none_or(|node| node.allocatable.get(resource).is_some())
        };
        let requests = self.demand.requests.iter().map(|(resource, amount)| (resource, *amount));
        requests.filter(move |(resource, _)| needs_room && counts(resource))
    }

    /// The other pods, where they are known and the scheduler would look at them.
    pub fn bound_pods(&self) -> Option<&'a BoundPods> {
        if self.meets_the_scheduler() { self.cluster.bound_pods.as_ref() } else { None }
    }

    /// Keeps in `nodes` those that pass all of `constraints`. Returns the constraint that rules out the last, if one does.
    pub fn narrow<'f, F: Filter<'f>>(
        &self,
        constraints: impl IntoIterator<Item = F>,
        nodes: &mut NodeSet,
    ) -> Budgeted<Option<F>> {
        if nodes.is_clear() {
            return Ok(None);
        }
        try_find(constraints, |constraint| {
            self.spend(self.cluster.nodes.set_steps())?;
            constraint.keep_feasible(self, nodes)?;
            Ok(nodes.is_clear())
        })
    }

    /// Those of `nodes` that pass all of `constraints`.
    pub fn feasible<'f, F: Filter<'f>>(
        &self,
        constraints: impl IntoIterator<Item = F>,
        nodes: &NodeSet,
    ) -> Budgeted<NodeSet> {
        let mut nodes = nodes.clone();
        self.narrow(constraints, &mut nodes)?;
        Ok(nodes)
    }

    /// Those of `nodes` that pass one whole filter.
    pub fn feasible_by<F: Filter<'a>>(&self, nodes: &NodeSet) -> Budgeted<NodeSet> {
        self.feasible(F::constraints(self)?, nodes)
    }

    /// Whether one new node of a pool could pass all of `constraints` at once.
    pub fn pool_allows(&self, pool: &Pool, constraints: &[Constraint]) -> Budgeted<bool> {
        let mut node = NewNode::of(pool, &self.cluster.nodes, self.budget);
        try_all(constraints, |constraint| {
            self.spend(2)?;
            constraint.allows_new(self, &mut node)
        })
    }
}

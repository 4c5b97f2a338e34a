//! Where a pod can run: kube-scheduler's filters, over a bitset index of the nodes.

mod budget;
mod cluster;
pub mod controllers;
pub mod filters;
mod index;
pub mod pods;
pub mod pools;
pub mod preemption;
pub mod replicas;
pub mod verdict;

pub use budget::{Budget, Budgeted, OverBudget, try_all, try_any, try_find};
pub use cluster::free_room::{BySlot, FreeRoom, free_on};
pub use cluster::headroom::{Halt, Headroom};
pub use cluster::{Cluster, Persistence, TaintKey};
pub use filters::{Constraint, Context, Filter, PodRule, Terms};
pub use index::column::{Column, NodeSet, in_turn, take_some};
pub use index::{IndexedNode, NodeIndex};
pub use pods::bound_pods::{BoundPod, BoundPods};
pub use pods::class::EquivalenceClass;
pub use pods::demand::{Demand, container_totals};
pub use pods::interner::Interner;
pub use pods::ports::HostPort;
pub use pools::{NewNode, OpenLabels, Pool};
pub use verdict::growth::Growth;
pub use verdict::{Doubt, Placement, Reason, Verdict};

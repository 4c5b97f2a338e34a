//! Where a pod can run: kube-scheduler's filters, one to a file, over a bitset index of the nodes.

mod cluster;
mod column;
mod constraint;
pub mod contradiction;
mod demand;
mod index;
pub mod node_affinity;
mod passing;
mod pod_affinity;
mod pool;
mod pool_sources;
mod ports;
pub mod replicas;
mod residents;
mod spread;
pub mod taints;
mod values;
mod verdict;

pub use cluster::Cluster;
pub use column::{Column, NodeSet};
pub use constraint::{Constraint, TopologyField};
pub use demand::{Demand, container_requests};
pub use index::{IndexedNode, NodeIndex};
pub use pool::{OpenLabels, Pool};
pub use residents::{Resident, Residents, Sharing};
pub use verdict::{Doubt, Hold, Placement, Reason, Verdict};

//! Findings, their words and their fixes.
//!
//! Nothing here names a node, label, pool or group that the namespace may not use, unless the pod's author wrote it.

mod causes;
mod claims;
mod constraints;
mod edit;
mod edit_patch;
mod explainer;
mod finding;
mod fixes;
pub mod isolation;
mod neighbours;
mod remedies;
pub mod replicas;
mod settings;
pub mod spelling;
mod tolerations;
mod verdict;
pub mod words;
pub mod workload;

pub use claims::missing_claim;
pub use explainer::Explainer;
pub use finding::{Finding, too_large};
pub use fixes::Fix;

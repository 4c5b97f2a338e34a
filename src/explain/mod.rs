//! Findings, their words and their fixes.
//!
//! Nothing here names a node, label, pool or group that the namespace may not use, unless the pod's author wrote it.

mod causes;
mod explainer;
mod finding;
mod fixes;
mod growth;
mod hazards;
mod idle_rules;
pub mod isolation;
pub mod preemption;
pub mod replicas;
mod search;
mod settings;
mod verdict;
pub mod words;
pub mod workload;

pub use causes::claims::missing_claim;
pub use explainer::{Audience, Explainer};
pub use finding::{Finding, too_large};
pub use fixes::Fix;

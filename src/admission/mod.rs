//! AdmissionReview in and out, and the one function that admits a pod: [`admit`].

mod admit;
pub mod amendments;
#[cfg(test)]
mod budget_tests;
mod custom;
mod daemon_set;
mod decision;
pub mod defaults;
mod dispatch;
mod dry_run;
mod freshness;
mod ordinals;
pub mod patch;
mod placeable;
mod policy;
mod replicas;
mod response;
mod review;
mod trials;
pub mod workload;

pub use admit::{Admission, Inquiry, Purpose, Stage, admit, admit_one};
pub use decision::Decision;
pub use dispatch::PROBE_REACHED;
pub use dry_run::{DryRun, PodSetRun, dry_run};
pub use freshness::{FormerGroups, MatchedSelector, Unread};
pub use review::{NotAReview, Phase, Review};

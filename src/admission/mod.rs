//! AdmissionReview in and out, and the one function that admits a pod: [`admit`].

mod decision;
pub mod patch;
pub mod pod;
mod review;
pub mod workload;

pub use decision::Decision;
pub use pod::{Admission, AdmitRequest, Purpose, Stage, admit, admit_one};
pub use review::dispatch::PROBE_REACHED;
pub use review::freshness::{FormerGroups, MatchedSelector, Unread};
pub use review::{NotAReview, Phase, Review};
pub use workload::dry_run::dry_run;
pub use workload::run::{DryRun, PodSetRun};

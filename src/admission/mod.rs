//! The one decision: mutate, then validate. The server reaches it through a [`Review`], and the commands through
//! [`Snapshot::dry_run`].

mod decision;
pub mod defaults;
mod dispatch;
mod dry_run;
mod freshness;
pub mod patch;
mod pod;
mod response;
mod review;
mod snapshot;
mod workload;

pub use decision::Decision;
pub use dry_run::DryRun;
pub use freshness::{Fired, Unread};
pub use review::{Phase, Review};
pub use snapshot::{AUTOSCALER_CONFIG_MAP, AUTOSCALER_NAMESPACE, Fact, Snapshot};

//! What probes or changes a live cluster.

pub mod dedicate;
pub mod doctor;
pub mod dry_run;
pub mod edit;
pub mod evict;
mod probe;
pub mod repair;
mod siblings;

//! Workloads, each reduced to its pod sets.

pub mod codec;
pub mod custom;
pub mod kinds;
pub mod origins;
pub mod pod_set;
pub mod workload;

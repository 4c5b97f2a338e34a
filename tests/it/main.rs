//! Every test that goes through berth's public surface, in one binary, since each binary costs a link.
//!
//! The tests under `cluster` start a real control plane from the programs in `$BERTH_TEST_TOOLS`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod agreement;
mod audit;
mod baselines;
mod busy;
mod claims;
mod cluster;
mod commands;
mod consistency;
mod creation;
mod custom_kinds;
mod domains;
mod drain;
mod faults;
mod fence;
mod files;
mod fixes;
mod gates;
mod groups;
mod guarding;
mod hazards;
mod impact;
mod init;
mod isolation;
mod layers;
mod limits;
mod load;
mod messages;
mod moving;
mod operators;
mod overview;
mod pending;
mod platforms;
mod policy;
mod pool_limits;
mod pools;
mod preemption;
mod project;
mod properties;
mod replicas;
mod repository;
mod reviews;
mod server;
mod support;
mod unjudged;
mod verdicts;
mod whatif;
mod workloads;

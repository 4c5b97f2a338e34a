//! What the commands ask of a cluster: whether manifests would be admitted, what is wrong today, and what a change
//! would do. No I/O.

pub mod audit;
pub mod baseline;
pub mod change;
pub mod check;
mod comparison;
pub mod daemon_sets;
pub mod dedicate;
pub mod diagnostic;
mod disruption;
pub mod domains;
mod drain;
pub mod drift;
pub mod effects;
pub mod expect;
mod groups;
pub mod impact;
mod patches;
mod problem;
mod quota;
pub mod reference;
pub mod repair;
mod replacement;
pub mod report;
pub mod scale;
pub mod scenario;
pub mod selection;
pub mod strict;
pub mod unread;
pub mod upkeep;
pub mod whatif;
mod witnesses;

pub use diagnostic::{Diagnostic, Level, ObjectRef, Place};
pub use replacement::Replacement;

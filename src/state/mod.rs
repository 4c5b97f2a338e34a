//! The immutable snapshot that every decision reads, and the changes that make the next one.

mod cached;
mod inventory;
mod simulation;
mod snapshot;

pub use cached::CachedObject;
pub use inventory::Inventory;
pub use simulation::{Attempt, Choice, Landing, NewNode, Placer, Pods, Simulation};
pub use snapshot::Snapshot;

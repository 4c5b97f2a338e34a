//! The immutable snapshot that every decision reads, and the changes that make the next one.

mod cached;
mod inventory;
mod snapshot;

pub use cached::CachedObject;
pub use inventory::Inventory;
pub use snapshot::Snapshot;

//! What can be wrong with the objects that a cluster holds. Several commands ask this.

pub mod daemon_sets;
pub mod groups;
pub mod pending;
pub mod problem;
pub mod quota;
pub mod unread;

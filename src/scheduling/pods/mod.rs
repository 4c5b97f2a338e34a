//! What pods take from their nodes, and the pods that are on them.

pub mod bound_pods;
pub mod class;
pub mod classes;
pub mod demand;
pub mod interner;
pub mod ports;

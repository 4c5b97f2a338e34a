//! Choosing and changing nodes, and what follows for the pods.

pub mod change;
pub mod comparison;
pub mod replacement;
pub mod rescheduler;
pub mod selection;

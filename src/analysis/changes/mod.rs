//! The plans of `dedicate` and `repair`, their harms, and the server's own changes to nodes.

pub mod dedicate;
pub mod impact;
pub mod repair;
pub mod upkeep;

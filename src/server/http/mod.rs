//! The two ports: connections, callers and routes.

pub mod admin;
pub mod callers;
pub mod listener;
pub mod routes;

//! The flags that several commands share, and what they lead to.

pub mod consent;
pub mod load;
pub mod manifests;
pub mod nodes;
pub mod values;

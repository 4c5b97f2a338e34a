//! What the commands ask of a cluster: whether manifests would be admitted, what is wrong today, what a change
//! would do, and which policy suits it. No I/O.

pub mod audit;
pub mod baseline;
pub mod changes;
pub mod check;
pub mod diagnostic;
pub mod init;
pub mod nodes;
pub mod stored;
pub mod whatif;

pub use diagnostic::{Diagnostic, Level, ObjectRef};
pub use nodes::replacement::Replacement;

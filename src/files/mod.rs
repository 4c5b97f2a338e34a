//! Files to objects: YAML and JSON as kubectl reads them, lists, and positions.

mod cluster_file;
mod decode;
mod document;
mod lint;
mod lists;
mod manifests;
pub mod policy;
mod repository;
mod source;
pub mod stored;
mod syntax;

pub use cluster_file::{ClusterFiles, snapshot_file};
pub use manifests::{Entry, Input, PassedOver, Reading, Reason, Subject};
pub use repository::Selection;
pub use source::{Error, Position, STANDARD_INPUT, Source};
pub use syntax::Part;
pub use syntax::splitter::Splitter;

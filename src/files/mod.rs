//! Files to objects: YAML and JSON as kubectl reads them, lists, positions, and what Helm and kustomize render.

mod cluster_file;
mod decode;
mod document;
pub mod excerpt;
mod input;
mod lint;
mod lists;
mod manifest;
pub mod policy;
mod render;
mod repository;
mod source;
pub mod stored;
mod syntax;
mod unjudged;

pub use cluster_file::{ClusterFiles, snapshot_file};
pub use input::{Entry, Input, Reading, Subject};
pub use manifest::Maker;
pub use render::read_manifests;
pub use repository::Selection;
pub use source::{Error, Place, Position, STANDARD_INPUT, Source, repository_path};
pub use syntax::Part;
pub use syntax::splitter::Splitter;
pub use unjudged::{PassedOver, Reason, Unjudged};

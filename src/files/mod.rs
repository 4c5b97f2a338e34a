//! Files to objects: encodings, YAML and JSON as kubectl reads them, lists, and positions.

mod decode;
mod document;
mod fields;
mod folder;
mod input;
mod inventory;
mod json;
mod kustomize;
mod large;
mod lists;
mod passed_over;
mod pieces;
pub mod policy;
mod repository;
mod scalar;
mod shape;
mod source;
pub mod splitter;
pub mod stored;
mod yaml;

pub use input::{Entry, Input, Reading, Subject};
pub use inventory::Inventory;
pub use lists::documents;
pub use passed_over::{PassedOver, Reason};
pub use repository::Selection;
pub use source::{Error, STANDARD_INPUT, Source};

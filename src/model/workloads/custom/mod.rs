//! Custom resources that make pods: the table of kinds, those that a policy declares, and a search of any other.

mod batch;
mod declared;
mod draft;
mod kruise;
mod kserve;
mod pipelines;
mod place;
mod read;
mod reference;
mod search;
mod services;
mod spark;
mod strimzi;
mod table;

pub use declared::DeclaredKind;
pub use draft::{PodSets, SCHEDULING_FIELDS};
pub use place::Place;
pub use read::{Unreadable, seems_to_run_pods};
pub use reference::Reference;
pub use table::{CUSTOM_KINDS, UNLISTED};

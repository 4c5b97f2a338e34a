//! A live cluster, read once, for the commands.

use super::{Api, ApiError};
use crate::model::{Collection, Family, Kind, Watch};
use crate::state::Inventory;

/// How much of a live cluster a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// What a decision reads. A kind that the server watches only under a flag is done without where it is forbidden.
    Decisions,
    /// Every workload too, and the pods cannot be done without.
    Everything,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("cannot list {0}: {1}. The ClusterRole berth-reader grants all that berth reads")]
    Forbidden(&'static str, ApiError),
    #[error("cannot list {0}: {1}")]
    Other(&'static str, ApiError),
}

#[derive(Default)]
pub struct Fetched {
    pub inventory: Inventory,
    /// How many objects of each collection could not be decoded.
    pub left_out: Vec<(Collection, usize)>,
}

impl Wanted {
    pub fn collections(self) -> Vec<Collection> {
        let mut all = Collection::all();
        all.retain(|collection| self == Self::Everything || collection.watch() != Watch::Never);
        all
    }
}

impl Api {
    /// `progress` hears the collection's name, and the running total.
    pub async fn fetch(
        &self,
        collections: &[Collection],
        wanted: Wanted,
        berth_namespace: &str,
        mut progress: impl FnMut(&str, usize),
    ) -> Result<Fetched, FetchError> {
        let mut fetched = Fetched::default();
        for &collection in collections {
            let (inventory, mut left_out) = (&mut fetched.inventory, 0);
            let listed = self.list(collection, berth_namespace, |object| {
                match object {
                    Ok(object) => inventory.insert(object),
                    Err(_) => left_out += 1,
                }
                progress(collection.name(), inventory.objects.len());
            });
            let is_optional = match collection.watch() {
                Watch::UnderFlag(_) => wanted == Wanted::Decisions || collection.kind != Kind::Pod,
                watch => watch == Watch::NotByTheServer,
            };
            let is_read = match listed.await {
                Ok(exists) => exists,
                Err(error) if error.code() != Some(403) => return Err(FetchError::Other(collection.name(), error)),
                Err(error) if !is_optional => return Err(FetchError::Forbidden(collection.name(), error)),
                Err(_) => false,
            };
            fetched.left_out.extend((left_out > 0).then_some((collection, left_out)));
            if is_read {
                fetched.inventory.kinds_read.insert(collection.kind);
            } else {
                fetched.inventory.ignored.extend(Family::of(collection.kind));
            }
        }
        Ok(fetched)
    }
}

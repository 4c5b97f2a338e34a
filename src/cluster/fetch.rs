//! A live cluster, read once, for the commands.

use super::{Api, ApiError};
use crate::model::{Collection, Family, Kind, Watch};
use crate::state::Inventory;

/// How much of a live cluster a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// What a decision reads. A kind of some [`Family`] is done without where it is forbidden.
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
            let (inventory, mut starts) = (&mut fetched.inventory, 0);
            let (before, family) = (inventory.objects.len(), Family::of(collection.kind));
            let (listed, left_out) = loop {
                let mut left_out = 0;
                let listed = self.list(collection, berth_namespace, |object| {
                    match object {
                        Ok(object) => inventory.insert(object),
                        Err(_) => left_out += 1,
                    }
                    progress(collection.name(), inventory.objects.len());
                });
                match listed.await {
                    Err(error) if error.calls_for_a_new_list(&mut starts) => inventory.truncate(before),
                    listed => break (listed, left_out),
                }
            };
            let is_optional = match collection.kind {
                Kind::Pod => wanted == Wanted::Decisions,
                _ => family.is_some() || matches!(collection.watch(), Watch::NotByTheServer | Watch::UnderFlag(_)),
            };
            match listed {
                Ok(true) => drop(inventory.kinds_read.insert(collection.kind)),
                Ok(false) => inventory.ignored.extend(family),
                Err(error) if error.code() != Some(403) => return Err(FetchError::Other(collection.name(), error)),
                Err(error) if !is_optional => return Err(FetchError::Forbidden(collection.name(), error)),
                Err(_) => {
                    inventory.ignored.extend(family);
                    inventory.missed.extend(family);
                }
            }
            if left_out > 0 {
                inventory.missed.extend(family.or(collection.kind.has_pods().then_some(Family::Workloads)));
                fetched.left_out.push((collection, left_out));
            }
        }
        Ok(fetched)
    }
}

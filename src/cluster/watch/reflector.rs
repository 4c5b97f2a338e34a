//! What the store holds of one collection, so that it is told only what differs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::Deserialize;

use crate::cluster::{Store, WithoutPolicy, list};
use crate::files;
use crate::model::{Collection, Object, Text};
use crate::scheduling::Interner;
use crate::state::{CachedObject, Snapshot};

/// cluster-autoscaler deletes its status when it stops. A denied pod would never be there for the next one to see.
const AUTOSCALER_MEMORY: Duration = Duration::from_hours(1);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    namespace: Text,
    name: Text,
    pub resource_version: Text,
}

impl Identity {
    pub fn of(object: &str) -> Self {
        let metadata = crate::model::raw::text_at(object.as_bytes(), "/metadata");
        metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn key(&self) -> Box<str> {
        [self.namespace.as_str(), "/", &self.name].concat().into()
    }
}

struct Known {
    object: CachedObject,
    /// The last list that had it.
    list: u32,
}

pub struct Reflector {
    collection: Collection,
    store: Arc<Store>,
    known: HashMap<Box<str>, Known>,
    /// Those of them that have been deleted and still count, and since when.
    departed: HashMap<Box<str>, Instant>,
    interner: Interner,
    lists: u32,
}

/// A list in progress. The store hears of it only once it is whole.
#[derive(Default)]
pub struct Listing {
    changes: Vec<(Box<str>, CachedObject)>,
    objects: usize,
}

fn replace(store: &Store, draft: &mut Snapshot, old: Option<&Known>, new: Option<CachedObject>) {
    let old = old.map(|known| &known.object);
    store.addresses().replace(old, new.as_ref());
    draft.replace(old, new);
}

impl Reflector {
    pub fn new(collection: Collection, store: Arc<Store>) -> Self {
        Self {
            collection,
            store,
            known: HashMap::default(),
            departed: HashMap::default(),
            interner: Interner::default(),
            lists: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    /// An object that cannot be read keeps the meaning that it had.
    fn meaning(&mut self, key: &str, raw: &str) -> Option<CachedObject> {
        let last = || self.known.get(key).map(|known| known.object.clone());
        match list::decode(self.collection.kind, raw) {
            Ok(Object::ConfigMap(map)) if self.collection == Collection::POLICY => {
                self.store.vet_policy(files::policy::from_config_map(&map)).map(CachedObject::Policy).or_else(last)
            }
            Ok(object) => {
                if self.collection == Collection::AUTOSCALER_STATUS && !self.known.contains_key(key) {
                    tracing::info!(object = key, "an autoscaler's status is found");
                }
                CachedObject::of(&object, &mut self.interner)
            }
            // serde's message could quote the object, so only its position is logged.
            Err(error) => {
                tracing::warn!(
                    resource = self.collection.name(),
                    object = key,
                    column = error.column(),
                    "cannot decode an object"
                );
                last()
            }
        }
    }

    pub fn start_list(&mut self) -> Listing {
        self.lists += 1;
        Listing::default()
    }

    pub fn add_listed(&mut self, listing: &mut Listing, raw: &str) {
        listing.objects += 1;
        let key = Identity::of(raw).key();
        self.departed.remove(&key);
        match (self.meaning(&key, raw), self.known.get_mut(&key)) {
            (Some(object), Some(known)) if known.object == object => known.list = self.lists,
            (Some(object), _) => listing.changes.push((key, object)),
            (None, _) => {}
        }
    }

    pub fn finish_list(&mut self, listing: Listing) {
        if listing.objects == 0 && self.outlives_its_config_map() {
            return;
        }
        let list = self.lists;
        if self.collection == Collection::AUTOSCALER_STATUS {
            for (key, known) in self.known.iter_mut().filter(|(_, known)| known.list != list) {
                known.list = list;
                self.departed.entry(key.clone()).or_insert_with(Instant::now);
            }
        }
        if listing.changes.is_empty() && self.known.values().all(|known| known.list == list) {
            return;
        }
        let store = &self.store;
        store.edit(|snapshot| {
            for (key, object) in listing.changes {
                let old = self.known.insert(key, Known { object: object.clone(), list });
                replace(store, snapshot, old.as_ref(), Some(object));
            }
            for (_, gone) in self.known.extract_if(|_, known| known.list != list) {
                replace(store, snapshot, Some(&gone), None);
            }
        });
    }

    pub fn update(&mut self, identity: &Identity, raw: &str) {
        let key = identity.key();
        self.departed.remove(&key);
        let new = self.meaning(&key, raw);
        self.set(key, new);
    }

    pub fn delete(&mut self, identity: &Identity) {
        if self.collection == Collection::AUTOSCALER_STATUS {
            self.departed.insert(identity.key(), Instant::now());
        } else if !self.outlives_its_config_map() {
            self.set(identity.key(), None);
        }
    }

    /// To be called when the collection has become empty.
    fn outlives_its_config_map(&self) -> bool {
        self.collection == Collection::POLICY && self.store.policy_has_gone() == WithoutPolicy::Hold
    }

    pub fn forget_departed(&mut self, now: Instant) {
        let forgotten: Vec<_> = self.departed.extract_if(|_, since| now - *since >= AUTOSCALER_MEMORY).collect();
        for (key, _) in forgotten {
            tracing::info!(object = &*key, "the autoscaler has not come back");
            self.set(key, None);
        }
    }

    fn set(&mut self, key: Box<str>, new: Option<CachedObject>) {
        // A status heartbeat ends here.
        if self.known.get(&key).map(|known| &known.object) == new.as_ref() {
            return;
        }
        let old = match new.clone() {
            Some(object) => self.known.insert(key, Known { object, list: self.lists }),
            None => self.known.remove(&key),
        };
        if let (Some(Known { object: CachedObject::Namespace(former), .. }), Some(_)) = (&old, &new) {
            self.store.recent().note_namespace(former.clone());
        }
        self.store.edit(|snapshot| replace(&self.store, snapshot, old.as_ref(), new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_autoscaler_counts_for_an_hour_after_its_status_has_gone() {
        let store = Arc::new(Store::new(Snapshot::default(), WithoutPolicy::UseDefaults));
        let mut reflector = Reflector::new(Collection::AUTOSCALER_STATUS, store.clone());
        let status = r#"{"metadata": {"name": "cluster-autoscaler-status", "namespace": "scaling"}}"#;
        let counts_after = |reflector: &mut Reflector, minutes| {
            reflector.forget_departed(Instant::now() + Duration::from_mins(minutes));
            let mut autoscalers = 0;
            store.edit(|snapshot| autoscalers = snapshot.cluster.autoscalers.len());
            autoscalers == 1
        };
        let deleted = |reflector: &mut Reflector| reflector.delete(&Identity::of(status));
        let unlisted = |reflector: &mut Reflector| {
            let listing = reflector.start_list();
            reflector.finish_list(listing);
        };
        for leave in [&deleted as &dyn Fn(&mut Reflector), &unlisted] {
            reflector.update(&Identity::of(status), status);
            leave(&mut reflector);
            reflector.update(&Identity::of(status), status);
            assert!(counts_after(&mut reflector, 600), "it is back");
            leave(&mut reflector);
            assert!(counts_after(&mut reflector, 59) && !counts_after(&mut reflector, 60));
        }
    }
}

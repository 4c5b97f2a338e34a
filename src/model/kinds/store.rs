//! Objects by kind, namespace and name. A clone shares everything, and a change copies one namespace's objects.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::{Kind, Object, Text};

type ByName = BTreeMap<Text, Arc<Object>>;

#[derive(Clone, Debug, Default)]
pub struct ObjectStore(Arc<BTreeMap<(Kind, Text), Arc<ByName>>>);

fn key(kind: Kind, namespace: &str) -> (Kind, Text) {
    (kind, if kind.is_namespaced() { namespace.into() } else { Text::default() })
}

impl ObjectStore {
    pub fn get<T: Any>(&self, kind: Kind, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(&key(kind, namespace))?.get(name)?.downcast()
    }

    pub fn contains(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.0.get(&key(kind, namespace)).is_some_and(|objects| objects.contains_key(name))
    }

    /// In the order of their names.
    pub fn list<T: Any>(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        let objects = self.0.get(&key(kind, namespace)).into_iter().flat_map(|objects| objects.values());
        objects.filter_map(|object| object.downcast())
    }

    /// Of every namespace.
    pub fn all<T: Any>(&self, kind: Kind) -> impl Iterator<Item = &T> + use<'_, T> {
        let namespaces = self.0.range((kind, Text::default())..).take_while(move |((each, _), _)| *each == kind);
        namespaces.flat_map(|(_, objects)| objects.values()).filter_map(|object| object.downcast())
    }

    pub fn insert(&mut self, object: Arc<Object>) {
        let metadata = object.metadata();
        let objects = Arc::make_mut(&mut self.0).entry(key(object.kind(), &metadata.namespace)).or_default();
        Arc::make_mut(objects).insert(metadata.name.clone(), object);
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let (all, key) = (Arc::make_mut(&mut self.0), key(kind, namespace));
        if let Some(objects) = all.get_mut(&key) {
            Arc::make_mut(objects).remove(name);
            if objects.is_empty() {
                all.remove(&key);
            }
        }
    }
}

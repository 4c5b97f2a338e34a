//! Objects by kind, namespace and name. A clone shares everything, and a change copies next to nothing.

use std::any::Any;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::lookup::{self, Lookup};
use crate::model::inverted_index::{InvertedIndex, Key};
use crate::model::{DisruptionBudget, Kind, Labels, Object, Text};

type ByName = RedBlackTreeMapSync<Text, Arc<Object>>;

#[derive(Clone, Debug, Default)]
pub struct ObjectStore {
    objects: RedBlackTreeMapSync<(Kind, Text), ByName>,
    /// An object's number there is its address.
    index: InvertedIndex<Arc<Object>>,
}

fn key(kind: Kind, namespace: &str) -> (Kind, Text) {
    (kind, if kind.is_namespaced() { namespace.into() } else { Text::default() })
}

impl ObjectStore {
    pub fn get<T: Any>(&self, kind: Kind, namespace: &str, name: &str) -> Option<&T> {
        self.objects.get(&key(kind, namespace))?.get(name)?.downcast()
    }

    pub fn contains(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.objects.get(&key(kind, namespace)).is_some_and(|objects| objects.contains_key(name))
    }

    /// In the order of their names.
    pub fn list<T: Any>(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        let objects = self.objects.get(&key(kind, namespace)).into_iter().flat_map(|objects| objects.values());
        objects.filter_map(|object| object.downcast())
    }

    /// Those of a namespace whose names start with `prefix`.
    pub fn starting_with<T: Any>(
        &self,
        kind: Kind,
        namespace: &str,
        prefix: Text,
    ) -> impl Iterator<Item = &T> + use<'_, T> {
        let later = self.objects.get(&key(kind, namespace)).map(|objects| objects.range(prefix.clone()..));
        let named = later.into_iter().flatten().take_while(move |(name, _)| name.starts_with(prefix.as_str()));
        named.filter_map(|(_, object)| object.downcast())
    }

    /// Of every namespace.
    pub fn shared(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        let namespaces = self.objects.range((kind, Text::default())..).take_while(move |((each, _), _)| *each == kind);
        namespaces.flat_map(|(_, objects)| objects.values())
    }

    /// Of every namespace.
    pub fn all<T: Any>(&self, kind: Kind) -> impl Iterator<Item = &T> + use<'_, T> {
        self.shared(kind).filter_map(|object| object.downcast())
    }

    /// In no order.
    pub fn find<T: Any>(&self, lookup: Lookup) -> impl Iterator<Item = &T> + use<'_, T> {
        self.index.get(Key::of(lookup)).filter_map(|(_, object)| object.downcast())
    }

    /// The disruption budgets that select a pod, in the order of their names.
    pub fn budgets_over(&self, namespace: &str, labels: &Labels) -> Vec<&DisruptionBudget> {
        let each_label = labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let mut budgets: Vec<&DisruptionBudget> =
            each_label.flat_map(|label| self.find(Lookup::Budgets { namespace, label })).collect();
        budgets.retain(|budget| budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(labels)));
        budgets.sort_by_key(|budget| &budget.metadata.name);
        budgets
    }

    /// Returns the one that it replaces.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let (kind, metadata) = (object.kind(), object.metadata());
        let (old, place) = (self.remove(kind, &metadata.namespace, &metadata.name), key(kind, &metadata.namespace));
        for key in self.index.rarest(lookup::keys(&object)).unwrap_or_default() {
            self.index.insert(key, Arc::as_ptr(&object).addr(), object.clone());
        }
        match self.objects.get_mut(&place) {
            Some(objects) => objects.insert_mut(metadata.name.clone(), object.clone()),
            None => self.objects.insert_mut(place, ByName::default().insert(metadata.name.clone(), object.clone())),
        }
        old
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<Object>> {
        let place = key(kind, namespace);
        let old = self.objects.get(&place)?.get(name)?.clone();
        lookup::keys(&old).into_iter().flatten().for_each(|key| self.index.remove(key, Arc::as_ptr(&old).addr()));
        let objects = self.objects.get_mut(&place)?;
        objects.remove_mut(name);
        if objects.is_empty() {
            self.objects.remove_mut(&place);
        }
        Some(old)
    }
}

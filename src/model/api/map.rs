//! A small map with string keys, kept as one sorted vector.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, schemars::JsonSchema)]
#[schemars(bound = "")]
pub struct Map<V>(#[schemars(with = "std::collections::BTreeMap<String, String>")] Vec<(Text, V)>);

pub type Labels = Map<Text>;

impl<V> Map<V> {
    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        self.0.get(self.position(key).ok()?).map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: Text, value: V) {
        match self.position(&key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        self.position(key).ok().map(|at| self.0.remove(at).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V: Clone> Map<V> {
    /// Adds the entries of `defaults` whose keys are not here yet.
    pub fn fill_from(&mut self, defaults: &Self) {
        if defaults.iter().any(|(key, _)| self.get(key).is_none()) {
            *self = defaults.0.iter().cloned().chain(self.0.drain(..)).collect();
        }
    }
}

impl Labels {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(Text::as_str)
    }

    /// Reads `k=v,k=v`. The error is the first item that is not a pair.
    pub fn parse_pairs(text: &str) -> Result<Self, &str> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        text.split(',')
            .map(|item| item.split_once('=').map(|(k, v)| (k.trim().into(), v.trim().into())).ok_or(item))
            .collect()
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Of two entries with one key the later wins, as in Go.
impl<V> FromIterator<(Text, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (Text, V)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self(entries)
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de> + Default> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de> + Default> Visitor<'de> for Entries<V> {
            type Value = Map<V>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a mapping")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Map<V>, A::Error> {
                let entries = std::iter::from_fn(|| access.next_entry::<Text, Option<V>>().transpose());
                entries.map(|entry| entry.map(|(key, value)| (key, value.unwrap_or_default()))).collect()
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}

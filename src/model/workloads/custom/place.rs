//! A value in a custom resource, and the way to it.

use serde_json::Value;

use crate::model::Field;

/// Every field below a key repeats it, so a longer key than any label's is not followed.
pub(super) const LONGEST_KEY: usize = 317;

/// A field that is missing is `null`.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    pub value: &'a Value,
    pub field: Field,
}

impl<'a> Place<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, field: Field::default() }
    }

    pub fn key(&self, key: &str) -> Self {
        Self { value: &self.value[key], field: self.field.child(key) }
    }

    /// Follows keys that are joined by dots. An empty path stays here.
    pub fn at(&self, path: &str) -> Self {
        let keys = path.split('.').filter(|key| !key.is_empty());
        keys.fold(self.clone(), |place, key| place.key(key))
    }

    /// Follows a path that the object itself gives, such as `spec.jobs[0].template`.
    pub fn follow(&self, path: &str) -> Option<Self> {
        if path.len() > LONGEST_KEY {
            return None;
        }
        let path = Field::parse(path);
        Some(Self { value: self.value.pointer(path.pointer())?, field: path.under(self.field.pointer()) })
    }

    /// Each item of a list with its position, or each value of a mapping with its key.
    pub fn each(&self) -> impl Iterator<Item = (String, Self)> + use<'a> {
        let items = self.value.as_array().into_iter().flatten().enumerate().map(|(at, item)| (at.to_string(), item));
        let entries = self.value.as_object().into_iter().flatten().filter(|(key, _)| key.len() <= LONGEST_KEY);
        let parent = self.field.clone();
        let children = items.chain(entries.map(|(key, value)| (key.clone(), value)));
        children.map(move |(key, value)| {
            let field = parent.child(&key);
            (key, Self { value, field })
        })
    }

    pub fn exists(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether it holds something. Go cannot tell an empty list or mapping from a missing one.
    pub fn is_set(&self) -> bool {
        match self.value {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            Value::String(text) => !text.is_empty(),
            Value::Bool(_) | Value::Number(_) => true,
        }
    }

    /// This place if it holds something, or else the other.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn text(&self) -> Option<&'a str> {
        self.value.as_str().filter(|text| !text.is_empty())
    }

    /// A number, which an annotation writes as a string.
    pub fn count(&self) -> Option<i64> {
        self.value.as_i64().or_else(|| self.text()?.parse().ok())
    }
}

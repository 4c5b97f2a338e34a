//! The entries of a values file, each with its evidence.

use serde_json::Value;

use crate::model::Text;

pub struct Entry {
    /// Missing for an item of a list.
    pub key: Option<Text>,
    pub content: Content,
    pub evidence: Vec<String>,
    is_sure: bool,
}

pub enum Content {
    Value(Value),
    /// All with a key, or all with none.
    Entries(Vec<Entry>),
    /// The evidence says why there is no entry.
    Nothing,
}

impl Entry {
    pub fn value(key: &str, value: Value) -> Self {
        Self { key: Some(key.into()), ..Self::item(value) }
    }

    pub fn item(value: Value) -> Self {
        Self { key: None, content: Content::Value(value), evidence: Vec::new(), is_sure: true }
    }

    pub fn of(key: &str, entries: Vec<Self>) -> Self {
        Self { key: Some(key.into()), content: Content::Entries(entries), evidence: Vec::new(), is_sure: true }
    }

    pub fn remark(text: String) -> Self {
        Self { key: None, content: Content::Nothing, evidence: vec![text], is_sure: false }
    }

    pub fn because(mut self, evidence: impl Into<String>) -> Self {
        self.evidence.push(evidence.into());
        self
    }

    pub fn sure_if(self, is_sure: bool) -> Self {
        Self { is_sure, ..self }
    }

    /// Whether it is part of the values, and not commented out. Helm would take a key with nothing under it for `null`.
    pub fn is_set(&self) -> bool {
        match &self.content {
            Content::Entries(entries) => self.is_sure && entries.iter().any(Self::is_set),
            Content::Value(_) | Content::Nothing => self.is_sure,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.content, Content::Entries(entries) if entries.is_empty())
    }
}

/// What the entries that are set come to.
pub fn value_of(entries: &[Entry]) -> Value {
    let set = entries.iter().filter(|entry| entry.is_set());
    let value = |entry: &Entry| match &entry.content {
        Content::Value(value) => value.clone(),
        Content::Entries(entries) => value_of(entries),
        Content::Nothing => Value::Null,
    };
    if set.clone().any(|entry| entry.key.is_none()) {
        set.map(value).collect()
    } else {
        Value::Object(set.filter_map(|entry| Some((entry.key.as_ref()?.to_string(), value(entry)))).collect())
    }
}

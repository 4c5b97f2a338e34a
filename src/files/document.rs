//! One object of a file, and where each of its fields stands in that file.

use serde_json::Value;

use super::source::{Error, Position};
use super::syntax::Places;
use crate::explain::words;
use crate::model::{Field, Kind, Text};

#[derive(Clone, Debug)]
pub struct Document {
    pub file: Text,
    pub value: Value,
    pub(super) places: Places,
}

impl Document {
    fn text(&self, key: &str) -> &str {
        self.value.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn kind_name(&self) -> &str {
        self.text("kind")
    }

    pub fn api_version(&self) -> &str {
        self.text("apiVersion")
    }

    pub fn kind(&self) -> Option<Kind> {
        Kind::of(self.api_version(), self.kind_name())
    }

    pub fn is_list(&self) -> bool {
        self.kind_name() == "List" || (self.kind_name().ends_with("List") && self.value.get("items").is_some())
    }

    /// Why this is neither an object nor a list of them.
    pub(super) fn flaw(&self) -> Option<String> {
        let (name, version) = (self.kind_name(), self.api_version());
        let is_meant =
            |kind: &Kind| kind.info().name.eq_ignore_ascii_case(name) && Kind::of(version, kind.info().name).is_some();
        Some(match &self.value {
            Value::Array(_) | Value::Null => return None,
            Value::Object(_) if name.is_empty() => {
                "this is no Kubernetes object: it has no `kind`. Is the file truncated?".to_owned()
            }
            Value::Object(_) if version.is_empty() => "this object has no `apiVersion`".to_owned(),
            Value::Object(_) if self.kind().is_some() => return None,
            Value::Object(_) => {
                format!("there is no kind {name}: write {}", Kind::all().find(is_meant)?.info().name)
            }
            _ => "this is no Kubernetes object: expected a mapping with `apiVersion` and `kind`".to_owned(),
        })
    }

    /// Gives an item without a kind that of this list.
    pub(super) fn adopt(&self, mut item: Self) -> Self {
        let kind = self.kind_name().strip_suffix("List").filter(|kind| !kind.is_empty() && item.kind_name().is_empty());
        if let (Some(kind), Some(fields)) = (kind, item.value.as_object_mut()) {
            fields.insert("apiVersion".to_owned(), self.api_version().into());
            fields.insert("kind".to_owned(), kind.into());
        }
        item
    }

    /// Of a field, or of the nearest one above it that the file has.
    pub fn position(&self, field: &Field) -> Position {
        self.places.position(&self.value, field)
    }

    pub fn error(&self, field: &Field, message: &str) -> Error {
        let place = if field.pointer().is_empty() { String::new() } else { format!("{field}: ") };
        Error::at(&self.file, self.position(field), format!("{place}{}", words::shorten(message, 600)))
    }
}

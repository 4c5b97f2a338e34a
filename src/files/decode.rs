//! From a document to a typed value, or to an error that says which field is at fault and how to mend it.

use serde_json::Value;

use super::document::Document;
use super::source::Error;
use super::syntax::scalar;
use crate::model::custom::{DeclaredKind, Unreadable};
use crate::model::{Decoder, Field, Kind, Object, Workload};

impl Document {
    /// Decodes an object. Only if that fails is it searched for what Go's decoder would let through.
    pub fn object(&mut self, kind: Kind) -> Result<Object, Error> {
        Object::decode(kind, &self.value).or_else(|_| {
            as_go_reads(&mut self.value, "");
            self.decode(kind)
        })
    }

    /// As [`Self::object`], for any kind but a built-in one. `None` if it makes no pods.
    pub fn custom(&mut self, declared: &[DeclaredKind]) -> Result<Option<Workload>, Error> {
        Workload::read_custom(&self.value, declared).or_else(|_| {
            as_go_reads(&mut self.value, "");
            Workload::read_custom(&self.value, declared).map_err(|Unreadable { field, message }| {
                self.error(&field, &advise(&message, self.value.pointer(field.pointer())))
            })
        })
    }

    pub fn decode<'a, T>(&'a self, decoder: impl Decoder<'a, Output = T>) -> Result<T, Error> {
        decoder.decode(&self.value).or_else(|_| {
            let mut track = serde_path_to_error::Track::new();
            decoder.decode(serde_path_to_error::Deserializer::new(&self.value, &mut track)).map_err(|error| {
                let field = Field::of_path(&track.path());
                self.error(&field, &advise(&error.to_string(), self.value.pointer(field.pointer())))
            })
        })
    }
}

/// A `null` in a list, as Helm writes for an item that is switched off, is an empty item, and `80.0` is 80.
fn as_go_reads(value: &mut Value, key: &str) {
    let holds_strings =
        matches!(key, "values" | "namespaces" | "matchLabelKeys" | "mismatchLabelKeys" | "args" | "command");
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, child)| as_go_reads(child, key)),
        Value::Array(items) => items.iter_mut().for_each(|item| match item {
            Value::Null if holds_strings => *item = "".into(),
            Value::Null => *item = serde_json::Map::new().into(),
            _ => as_go_reads(item, ""),
        }),
        Value::Number(number) => *value = scalar::resolve(number.to_string()),
        _ => {}
    }
}

/// serde's message, reworded for the usual mistakes. serde keeps nothing of an error but its text.
fn advise(message: &str, value: Option<&Value>) -> String {
    match value {
        Some(Value::Bool(_)) if message.contains("expected a string") => {
            "YAML reads an unquoted yes, no, y, n, on, off, true or false as a boolean, and this must be a string: quote it".to_owned()
        }
        Some(Value::Number(number)) if message.contains("expected a string") => {
            format!("this is read as the number {number}, and it must be a string: quote it")
        }
        _ => suggest_a_name(message).unwrap_or_else(|| message.to_owned()),
    }
}

fn suggest_a_name(message: &str) -> Option<String> {
    let rest = message.strip_prefix("unknown field").or(message.strip_prefix("unknown variant"))?;
    let mut names = rest.split('`').skip(1).step_by(2);
    let written = names.next().unwrap_or_default().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    let (unknown, expected) = message.split_once(", expected").unwrap_or((message, ""));
    Some(format!("{}; did you mean `{nearest}`? Expected{expected}", unknown.replace("variant", "value")))
}

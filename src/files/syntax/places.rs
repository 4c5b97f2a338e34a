//! What the JSON and YAML readers hand over: values, and where they stand in the file.

use serde_json::Value;

use super::json_text::JsonText;
use crate::files::source::{Error, Position};
use crate::model::Field;

/// serde_json's limit, which YAML is held to as well.
pub const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// One of the `items` of the next document.
    Item,
    /// A document, less the items that were handed over.
    Document,
}

pub type Sink<'a> = dyn FnMut(Part, Value, Places) -> Result<(), Error> + 'a;

/// Where a value and its fields stand in the file.
#[derive(Clone, Debug)]
pub enum Places {
    Yaml(PositionTree),
    /// A field is looked up in the text when it is wanted.
    Json(JsonText),
}

/// A mapping's entry stands where its key does.
#[derive(Clone, Debug)]
pub struct PositionTree {
    pub position: Position,
    /// In the value's own order.
    pub children: Vec<PositionTree>,
}

impl PositionTree {
    pub fn leaf(position: Position) -> Self {
        Self { position, children: Vec::new() }
    }

    fn below(&self, mut value: &Value, field: &Field) -> &Self {
        let mut tree = self;
        for step in field.steps() {
            let child = match value {
                Value::Object(entries) => entries.keys().position(|key| *key == step).zip(entries.get(&step)),
                _ => step.parse().ok().and_then(|at: usize| Some((at, value.get(at)?))),
            };
            match child.and_then(|(at, child)| Some((child, tree.children.get(at)?))) {
                Some(found) => (value, tree) = found,
                None => break,
            }
        }
        tree
    }
}

/// `value` is the one whose places these are.
impl Places {
    /// Of a field, or of the nearest one above it that the file has.
    pub fn position(&self, value: &Value, field: &Field) -> Position {
        match self {
            Self::Yaml(tree) => tree.below(value, field).position,
            Self::Json(text) => text.position(field),
        }
    }

    pub fn of_items(&self, value: &Value, list: &Field) -> Vec<Self> {
        match self {
            Self::Yaml(tree) => tree.below(value, list).children.iter().cloned().map(Self::Yaml).collect(),
            Self::Json(text) => text.items(list).into_iter().map(Self::Json).collect(),
        }
    }
}

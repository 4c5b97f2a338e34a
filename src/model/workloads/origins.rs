//! Where each field of a pod is written in the object that makes it.

use serde::{Deserialize, Serialize};

use crate::model::Field;

/// One part of a pod, and its place in the object.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Origin {
    pub pod: Field,
    pub object: Field,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// It is written there just as in a pod.
    Same,
    /// It follows from what is written there, as a request does from Spark's `cores`.
    Derived,
    /// The mapping there may hold scheduling fields, among others. Each that it has is an origin of its own.
    AmongOthers,
}

/// A later origin overrides an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Origins(pub Vec<Origin>);

impl Origins {
    /// For a pod that is one whole template.
    pub fn of_template(pointer: &str) -> Self {
        Self(vec![Origin { pod: Field::default(), object: Field::at(pointer), form: Form::Same }])
    }

    /// For a pod of which the object has only a reference.
    pub fn derived_from(object: Field) -> Self {
        Self(vec![Origin { pod: Field::default(), object, form: Form::Derived }])
    }

    fn of<'f>(&self, field: &'f Field) -> Option<(&Origin, &'f str)> {
        let mut origins = self.0.iter().rev().filter(|origin| origin.form != Form::AmongOthers);
        origins.find_map(|origin| Some((origin, field.below(&origin.pod)?)))
    }

    /// The very field of the object that one of the pod's is, if there is one.
    pub fn written_at(&self, field: &Field) -> Option<Field> {
        let (origin, rest) = self.of(field).filter(|(origin, _)| origin.form == Form::Same)?;
        Some(Field::at(rest).under(origin.object.pointer()))
    }

    /// That, or else the part of the object from which it follows.
    pub fn place_of(&self, field: &Field) -> Field {
        self.written_at(field).unwrap_or_else(|| self.of(field).map_or(field, |(origin, _)| &origin.object).clone())
    }

    /// The JSON Pointer of the whole template that the pod starts from, if there is one.
    pub fn template(&self) -> Option<&str> {
        let whole = self.0.iter().rfind(|origin| origin.pod.pointer().is_empty() && origin.form == Form::Same);
        whole.map(|origin| origin.object.pointer())
    }

    /// Whether the pod is a template and nothing else.
    pub fn is_one_template(&self) -> bool {
        self.0.last().is_some_and(|last| last.pod.pointer().is_empty() && last.form == Form::Same)
    }
}

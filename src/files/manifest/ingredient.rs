//! From what kustomize has built, back to its patches and resources.

use std::sync::Arc;

use serde_json::Value;

use crate::files::document::Document;
use crate::files::source::{Place, Source};
use crate::files::{excerpt, lists};
use crate::model::Field;

/// A patch as a kustomization lists it.
#[derive(Clone)]
pub struct Patch {
    pub source: Arc<Source>,
    pub target: Value,
    /// The key of one that is written as a string within another file.
    pub inline: Option<Place>,
}

/// A resource, or one document of a patch.
pub struct Ingredient {
    source: Arc<Source>,
    document: Document,
    patch: Option<Patch>,
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Whether a target's `kind` or `name` allows this one. Either may be a regular expression, which allows any.
pub fn allows(wanted: &Value, own: &str) -> bool {
    wanted.as_str().is_none_or(|wanted| wanted == own || wanted.contains(['*', '+', '|', '[', '^']))
}

impl Ingredient {
    pub fn of_resource(source: &Arc<Source>) -> Vec<Self> {
        let documents = lists::documents(source).unwrap_or_default().into_iter();
        documents.map(|document| Self { source: source.clone(), document, patch: None }).collect()
    }

    pub fn of_patch(patch: &Patch) -> Vec<Self> {
        Self::of_resource(&patch.source).into_iter().map(|each| Self { patch: Some(patch.clone()), ..each }).collect()
    }

    /// `names` are the object's name in its resource, and at last.
    fn patches(&self, kind: &str, names: [&str; 2]) -> bool {
        let own = &self.document.value;
        match self.patch.as_ref().map(|patch| &patch.target) {
            None => false,
            Some(Value::Null) => {
                own["kind"] == kind && name_of(own).contains(names[0]) && names[1].contains(name_of(own))
            }
            Some(target) => allows(&target["kind"], kind) && names.iter().any(|name| allows(&target["name"], name)),
        }
    }

    /// Its own field that sets one of the object's.
    fn setter(&self, object: &Value, field: &Field) -> Option<Field> {
        let Value::Array(operations) = &self.document.value else {
            return (!excerpt::at(&self.document.value, field).is_null()).then(|| field.clone());
        };
        let touching = operations.iter().enumerate().filter(|(_, operation)| {
            let path = Field::at(operation["path"].as_str().unwrap_or_default().trim_end_matches("/-"));
            field.below(&path).is_some()
                || path.below(field).is_some() && excerpt::has_a_scheduling_word(path.pointer())
        });
        let (at, _) =
            touching.max_by_key(|(_, operation)| operation.get("value") == object.pointer(field.pointer()))?;
        Some(Field::at(format!("/{at}")))
    }

    fn place(&self, field: &Field) -> Place {
        let position = self.document.position(field);
        let Some(key) = self.patch.as_ref().and_then(|patch| patch.inline.as_ref()) else {
            return Place::within(&self.source, position);
        };
        // The lines of a block scalar are the file's own.
        match key.source.as_ref().zip(key.position) {
            Some((file, start))
                if file.line(start.line).is_some_and(|line| line.trim_end_matches('-').ends_with('|')) =>
            {
                Place::of_line(file, start.line + position.line)
            }
            _ => key.clone(),
        }
    }
}

/// The last patch that sets a field of an object, or else the resource that the object was made from.
pub fn place(ingredients: &[Ingredient], object: &Value, field: &Field) -> Option<Place> {
    let (kind, name) = (object["kind"].as_str().unwrap_or_default(), name_of(object));
    // An overlay may give the name a prefix and a suffix.
    let resources = ingredients.iter().filter(|each| {
        each.patch.is_none() && each.document.kind_name() == kind && name.contains(name_of(&each.document.value))
    });
    let resource = resources.max_by_key(|each| name_of(&each.document.value).len());
    let names = [resource.map_or(name, |each| name_of(&each.document.value)), name];
    let is_of_one_value =
        !excerpt::at(object, field).is_null() && field.steps().last().is_some_and(|key| key != "spec");
    let mut patches = ingredients.iter().filter(|each| is_of_one_value && each.patches(kind, names));
    let patched = patches.find_map(|patch| Some(patch.place(&patch.setter(object, field)?)));
    patched.or_else(|| Some(resource?.place(field)))
}

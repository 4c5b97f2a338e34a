//! One object among the manifests, and the place in the user's own files that each of its fields comes from.

pub(super) mod ingredient;
pub(super) mod template;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::document::Document;
use super::source::{Error, Place, Source};
use crate::explain::words::quote;
use crate::model::{Field, Text};
use ingredient::Ingredient;

/// Who has written a stream of manifests.
pub enum Maker {
    /// It is a file in a folder, and stands for itself.
    Author,
    /// It was named or piped in, and Helm's comments in it are followed.
    Unknown,
    Helm {
        chart: PathBuf,
        /// The file of the object that names the chart.
        release: Option<Text>,
        /// How it was rendered, in words.
        how: String,
    },
    Kustomize {
        file: Text,
        /// The one that has the last word comes first.
        ingredients: Vec<Ingredient>,
        how: String,
    },
}

#[derive(Clone)]
pub struct Manifest {
    pub(super) source: Arc<Source>,
    pub(super) document: Document,
    pub(super) maker: Arc<Maker>,
    /// As Helm's comment names it.
    pub(super) template: Option<Text>,
    /// The one that it would be applied to.
    pub(super) namespace: Text,
}

impl Manifest {
    pub fn value(&self) -> &Value {
        &self.document.value
    }

    pub fn kind_name(&self) -> &str {
        self.document.kind_name()
    }

    pub fn name(&self) -> &str {
        self.value()["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The file by which it is known. What an overlay or a release makes of a base or a chart is the overlay's or the
    /// release's.
    pub fn file(&self) -> Text {
        match (&*self.maker, &self.template) {
            (Maker::Kustomize { file, .. } | Maker::Helm { release: Some(file), .. }, _) => file.clone(),
            (Maker::Helm { chart, .. }, template) => template::file(chart, template.as_deref()),
            (Maker::Unknown, Some(template)) => template.clone(),
            (Maker::Unknown | Maker::Author, _) => self.source.name.clone(),
        }
    }

    fn is_rendered(&self) -> bool {
        match *self.maker {
            Maker::Author => false,
            Maker::Unknown => self.template.is_some(),
            Maker::Helm { .. } | Maker::Kustomize { .. } => true,
        }
    }

    /// Where it starts in [`Self::file`], if it is written there.
    pub fn line(&self) -> Option<usize> {
        (!self.is_rendered()).then(|| self.document.position(&Field::default()).line)
    }

    /// Where a field is written: in the manifest itself, or else in its template, its patch or its base.
    pub fn place(&self, field: &Field) -> Place {
        let found = match &*self.maker {
            _ if !self.is_rendered() => Some(Place::within(&self.source, self.document.position(field))),
            Maker::Helm { chart, .. } => Some(template::place(chart, self.template.as_deref(), field)),
            Maker::Kustomize { ingredients, .. } => ingredient::place(ingredients, self.value(), field),
            Maker::Author | Maker::Unknown => None,
        };
        found.unwrap_or_else(|| Place::of_file(self.file()))
    }

    /// How it was made, where its place does not say.
    pub fn origin(&self) -> Option<String> {
        match (&*self.maker, &self.template) {
            (Maker::Helm { how, .. } | Maker::Kustomize { how, .. }, _) => Some(format!("rendered by {how}")),
            (Maker::Author, Some(template)) => Some(format!("rendered from {}", quote(template))),
            _ => None,
        }
    }

    pub fn error(&self, field: &Field, message: &str) -> Error {
        let (Place { file, position, .. }, error) = (self.place(field), self.document.error(field, message));
        Error { file: file.into(), position, ..error }
    }
}

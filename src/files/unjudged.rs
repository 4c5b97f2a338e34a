//! What berth has come across among the manifests, and has not judged.

use serde::Serialize;

use super::excerpt;
use super::manifest::Manifest;
use super::source::Place;
use crate::model::Text;

/// A file in a folder that berth has not read as manifests.
#[derive(Clone, Debug, Serialize)]
pub struct PassedOver {
    pub file: String,
    pub reason: Reason,
    /// The command that makes manifests of it, where berth knows one.
    pub render: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotAManifest,
    /// A pipe, a device or the like.
    NotAFile,
    Chart,
    Kustomize,
    Template,
    /// Hidden, or matched by a `.gitignore`.
    Ignored,
    Excluded,
}

/// Something that makes pods, or changes them.
#[derive(Clone, Debug)]
pub struct Unjudged {
    /// The file by which it is known.
    pub file: Text,
    pub place: Place,
    /// The kind, namespace and name, unless it is a whole file.
    pub object: Option<[Text; 3]>,
    pub why: String,
    /// Of its scheduling fields, so that a baseline accepts only the ones that it has seen.
    pub digest: String,
    /// A program has failed to render it.
    pub has_failed: bool,
}

impl Unjudged {
    /// `excerpt` is the text of its scheduling fields.
    pub(super) fn of_file(file: &str, why: impl Into<String>, excerpt: &str) -> Self {
        let (place, digest) = (Place::of_file(file), excerpt::digest(excerpt));
        Self { file: file.into(), place, object: None, why: why.into(), digest, has_failed: false }
    }

    /// `elsewhere` is the text of the scheduling fields that it takes from other files and objects.
    pub(super) fn of_object(manifest: &Manifest, why: impl Into<String>, elsewhere: &str) -> Self {
        let (first, own) = excerpt::of_value(&manifest.value()["spec"]);
        Self {
            place: manifest.place(&first.map(|field| field.under("/spec")).unwrap_or_default()),
            object: Some([manifest.kind_name().into(), manifest.namespace.clone(), manifest.name().into()]),
            ..Self::of_file(&manifest.file(), why, &(own + elsewhere))
        }
    }
}

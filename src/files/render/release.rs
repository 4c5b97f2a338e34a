//! What an object such as a HelmRelease deploys.

use std::path::{Path, PathBuf};

use globset::GlobMatcher;
use serde_json::{Value, json};

use super::checkout::Checkout;
use super::program::{Chart, Overlay};
use super::variables::Variables;
use crate::files::excerpt;
use crate::files::source::Source;
use crate::model::Field;

#[derive(Default)]
pub struct Release {
    pub targets: Vec<Target>,
    /// Why some of what it deploys cannot be judged.
    pub gap: Option<&'static str>,
    pub value_files: Vec<PathBuf>,
    /// The scheduling fields of the values that are not in the object itself.
    pub excerpt: String,
    /// The `metadata` of the namespace that it creates.
    pub new_namespace: Option<Value>,
}

pub enum Target {
    Chart(Chart),
    Folder(Folder),
}

/// A kustomization, or plain manifests.
#[derive(Default)]
pub struct Folder {
    pub overlay: Overlay,
    /// Where the release lists its patches.
    pub patches_at: Field,
    pub filling: Filling,
    pub is_recursive: bool,
    /// Patterns for the path of a plain manifest within the folder.
    pub include: Option<Box<GlobMatcher>>,
    pub exclude: Option<Box<GlobMatcher>>,
}

impl Folder {
    /// For a file at any depth of a folder of plain manifests.
    pub fn takes(&self, file: &Path) -> bool {
        self.reaches(file)
            && self.include.as_deref().is_none_or(|pattern| self.matches(pattern, file))
            && !self.excludes(file)
    }

    pub fn excludes(&self, file: &Path) -> bool {
        self.reaches(file) && self.exclude.as_deref().is_some_and(|pattern| self.matches(pattern, file))
    }

    fn reaches(&self, file: &Path) -> bool {
        self.is_recursive || file.parent() == Some(&self.overlay.folder)
    }

    fn matches(&self, pattern: &GlobMatcher, file: &Path) -> bool {
        pattern.is_match(file.strip_prefix(&self.overlay.folder).unwrap_or(file))
    }
}

/// What is done to manifests once they are rendered.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Filling {
    /// For the objects that name none.
    pub namespace: Option<String>,
    pub imposed_namespace: Option<String>,
    pub variables: Variables,
}

pub const CHART_IS_ELSEWHERE: &str = "its chart is not in this repository";
pub const PATH_IS_ELSEWHERE: &str = "its path is not in this repository";
pub const VALUES_ARE_ELSEWHERE: &str = "some of its values are not in this repository";

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

impl Release {
    pub fn lacks(&mut self, why: &'static str) {
        self.gap.get_or_insert(why);
    }

    /// For patches that berth cannot apply. Those that say nothing of where pods go, or how many, make no gap.
    pub fn lacks_patches<'a>(&mut self, patches: impl Iterator<Item = &'a Value>, why: &'static str) {
        let excerpt: String = patches.map(excerpt::of_patch).collect();
        if !excerpt.is_empty() {
            self.excerpt += &excerpt;
            self.lacks(why);
        }
    }

    /// Adds a values file to a chart's.
    pub fn take_values(&mut self, chart: &mut Chart, file: Option<PathBuf>, is_optional: bool) {
        match file.as_deref().and_then(Source::of_repository) {
            Some(source) => {
                chart.values.push(source.text.clone());
                self.excerpt += &excerpt::of_text(&source.text);
                self.value_files.extend(file);
            }
            None if is_optional => {}
            None => self.lacks(VALUES_ARE_ELSEWHERE),
        }
    }

    /// A folder with the `patches`, the `components` and the `replicas` of `settings`.
    pub fn overlay(&mut self, checkout: &Checkout, folder: &Path, settings: &Value) -> Overlay {
        // Argo CD takes a count in quotes too.
        let count =
            |value: &Value| text(value).and_then(|text| text.parse::<i64>().ok()).map_or(value.clone(), Value::from);
        let replicas =
            items(&settings["replicas"]).map(|each| json!({"name": each["name"], "count": count(&each["count"])}));
        let mut overlay = Overlay {
            folder: folder.to_owned(),
            patches: items(&settings["patches"]).cloned().collect(),
            components: Vec::new(),
            replicas: replicas.collect(),
        };
        for path in items(&settings["components"]).filter_map(text) {
            match checkout.below(folder, path) {
                Some(component) => overlay.components.push(component),
                None => self.lacks("one of its components is not in this repository"),
            }
        }
        overlay
    }
}

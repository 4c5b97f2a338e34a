//! What a repository's kustomizations say of its other files. berth does not render them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folder::is_special;
use crate::files::lists;
use crate::files::source::Source;
use crate::model::Workload;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A patch with none of these words leaves a pod's place alone.
const SCHEDULING_WORDS: [&str; 6] =
    ["nodeSelector", "tolerations", "affinity", "Affinity", "topologySpread", "nodeName"];

struct Patch {
    text: String,
    target: Value,
}

impl Patch {
    fn applies_to(&self, workload: &Workload) -> bool {
        let name = workload.metadata.name.as_str();
        // Either may be a regular expression.
        let allows = |key: &str, own: &str| {
            self.target[key].as_str().is_none_or(|wanted| wanted == own || wanted.contains(['*', '+', '|', '[', '^']))
        };
        if self.target.is_null() {
            self.text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).any(|word| word == name)
        } else {
            allows("kind", &workload.kind_name) && allows("name", name)
        }
    }
}

pub struct Kustomization {
    /// As the user would write it.
    pub folder: PathBuf,
    namespace: Option<String>,
    /// Those that may change a scheduling field.
    patches: Vec<Patch>,
    /// Their patches are its own.
    components: Vec<PathBuf>,
}

/// Every path here is canonical.
#[derive(Default)]
pub struct Kustomizations {
    by_folder: BTreeMap<PathBuf, Kustomization>,
    /// For a file or a folder, those that have it as a resource.
    includers: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// For a kustomization's own file, a patch or a generator's input, the one that reads it.
    readers: BTreeMap<PathBuf, PathBuf>,
}

fn items<'a>(parent: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keys.iter().flat_map(|key| parent[key].as_array()).flatten()
}

impl Kustomizations {
    /// One that cannot be read is for kustomize to report.
    pub fn read(&mut self, file: &Path) {
        let shown = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let (Ok(folder), Ok(own)) = (shown.canonicalize(), file.canonicalize()) else { return };
        let document = Source::read(file).and_then(|source| lists::only_document(&source));
        let Some(value) = document.ok().map(|document| document.value).filter(|value| value["spec"].is_null()) else {
            return;
        };
        let path = |text: &str| folder.join(text).canonicalize().ok();
        let paths = |keys| items(&value, keys).filter_map(|item| path(item.as_str()?));

        for resource in paths(&["resources", "bases"]) {
            self.includers.entry(resource).or_default().push(folder.clone());
        }
        let generated = items(&value, &["configMapGenerator", "secretGenerator"])
            .flat_map(|generator| items(generator, &["files"]));
        let mut inputs: Vec<_> = generated.filter_map(|file| path(file.as_str()?.rsplit('=').next()?)).collect();
        let mut patches = Vec::new();
        for patch in items(&value, &["patches", "patchesStrategicMerge", "patchesJson6902"]) {
            let written = patch.as_str().or(patch["path"].as_str()).or(patch["patch"].as_str()).unwrap_or_default();
            let file = path(written).filter(|file| !is_special(file));
            let text = file
                .as_ref()
                .and_then(|file| Source::read(file).ok())
                .map_or_else(|| written.to_owned(), |source| source.text);
            if SCHEDULING_WORDS.iter().any(|word| text.contains(word)) {
                patches.push(Patch { text, target: patch["target"].clone() });
            }
            inputs.extend(file);
        }
        self.readers.extend(inputs.into_iter().chain([own]).map(|input| (input, folder.clone())));
        let (namespace, components) =
            (value["namespace"].as_str().map(str::to_owned), paths(&["components"]).collect());
        self.by_folder
            .insert(folder.clone(), Kustomization { folder: shown.to_owned(), namespace, patches, components });
    }

    /// The kustomization for which a file is something other than a manifest.
    pub fn reader_of(&self, file: &Path) -> Option<&Kustomization> {
        self.by_folder.get(self.readers.get(file).filter(|_| !self.includers.contains_key(file))?)
    }

    /// Those that a manifest is part of, the nearest first.
    fn over(&self, file: &Path) -> Vec<&Kustomization> {
        let (mut paths, mut seen, mut next) = (vec![file], BTreeSet::new(), 0);
        while let Some(path) = paths.get(next) {
            paths.extend(
                self.includers
                    .get(*path)
                    .into_iter()
                    .flatten()
                    .filter(|folder| seen.insert(*folder))
                    .map(PathBuf::as_path),
            );
            next += 1;
        }
        paths.into_iter().filter_map(|folder| self.by_folder.get(folder)).collect()
    }

    /// Of several overlays that set one, the last.
    pub fn namespace_of(&self, file: &Path) -> Option<&str> {
        self.over(file).into_iter().rev().find_map(|kustomization| kustomization.namespace.as_deref())
    }

    /// A kustomization with a patch that may change where a workload's pods go.
    pub fn patcher_of(&self, file: &Path, workload: &Workload) -> Option<&Kustomization> {
        self.over(file).into_iter().find(|kustomization| {
            let components = kustomization.components.iter().filter_map(|folder| self.by_folder.get(folder));
            components.chain([*kustomization]).flat_map(|each| &each.patches).any(|patch| patch.applies_to(workload))
        })
    }
}

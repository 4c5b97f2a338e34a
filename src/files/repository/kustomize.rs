//! What a repository's kustomizations say of its other files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::files::document::Document;
use crate::files::manifest::ingredient::{Ingredient, Patch, allows};
use crate::files::source::{Place, Source, repository_path};
use crate::files::{excerpt, lists};
use crate::model::{Field, Workload};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A patch with none of these words leaves a pod's place alone.
const PLACING_WORDS: [&str; 7] =
    ["nodeSelector", "tolerations", "affinity", "Affinity", "topologySpread", "nodeName", "runtimeClassName"];

/// The keys, besides patches, by which a kustomization may add pods or change them.
const CHANGING_KEYS: [&str; 6] = ["components", "generators", "helmCharts", "replacements", "replicas", "transformers"];

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_a_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

fn may_move(patch: &Patch, workload: &Workload) -> bool {
    let (text, name) = (&patch.source.text, workload.metadata.name.as_str());
    let is_for_it = if patch.target.is_null() {
        text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).any(|word| word == name)
    } else {
        allows(&patch.target["kind"], &workload.kind_name) && allows(&patch.target["name"], name)
    };
    is_for_it && PLACING_WORDS.iter().any(|word| text.contains(word))
}

/// Every path here is canonical.
pub struct Kustomization {
    pub folder: PathBuf,
    pub file: PathBuf,
    pub is_a_component: bool,
    namespace: Option<String>,
    resources: Vec<PathBuf>,
    /// Their patches are its own.
    components: Vec<PathBuf>,
    patches: Vec<Patch>,
    /// Its own file, its patches' and those that its generators and transformers read.
    inputs: Vec<PathBuf>,
    /// It has a remote resource, or one of [`CHANGING_KEYS`].
    has_other_changes: bool,
}

fn items<'a>(parent: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keys.iter().flat_map(|key| parent[key].as_array()).flatten()
}

/// The patches of the built-in transformers that a file configures.
fn files_named_in(file: &Path) -> Vec<String> {
    let documents = Source::of_repository(file).and_then(|source| lists::documents(&source).ok()).unwrap_or_default();
    let paths = documents.iter().flat_map(|each| items(&each.value, &["paths"]).chain([&each.value["path"]]));
    paths.filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Kustomization {
    /// One that cannot be parsed has nothing in it, and is for kustomize to report.
    fn read(folder: &Path) -> Option<Self> {
        let file = file_in(folder)?;
        let source = Source::of_repository(&file)?;
        let document = lists::only_document(&source).ok();
        let value = document.as_ref().map_or(&Value::Null, |document| &document.value);
        // Flux's kind of the same name.
        if !value["spec"].is_null() {
            return None;
        }
        let path = |text: &str| folder.join(text).canonicalize().ok();
        let paths = |keys| items(value, keys).filter_map(|item| path(item.as_str()?)).collect::<Vec<_>>();
        let generated =
            items(value, &["configMapGenerator", "secretGenerator"]).flat_map(|each| items(each, &["files"]));
        let generated = generated.filter_map(|file| path(file.as_str()?.rsplit('=').next()?));
        let resources = paths(&["resources", "bases"]);
        let (plugin_folders, plugins): (Vec<_>, Vec<_>) =
            paths(&["transformers", "generators"]).into_iter().partition(|path| path.is_dir());
        let of_plugins: Vec<_> =
            plugins.iter().flat_map(|file| files_named_in(file)).filter_map(|text| path(&text)).collect();
        let mut own = Self {
            folder: folder.to_owned(),
            is_a_component: value["kind"] == "Component",
            namespace: value["namespace"].as_str().map(str::to_owned),
            has_other_changes: resources.len() < items(value, &["resources", "bases"]).count()
                || items(value, &CHANGING_KEYS).next().is_some(),
            resources,
            components: [paths(&["components"]), plugin_folders].concat(),
            patches: Vec::new(),
            inputs: generated.chain(plugins).chain(of_plugins).chain(file.canonicalize()).collect(),
            file,
        };
        if let Some(document) = &document {
            own.read_patches(&source, document);
        }
        Some(own)
    }

    fn read_patches(&mut self, source: &Arc<Source>, document: &Document) {
        for key in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
            for (at, entry) in items(&document.value, &[key]).enumerate() {
                let written = entry.as_str().or(entry["path"].as_str()).or(entry["patch"].as_str()).unwrap_or_default();
                let (file, target) = (self.folder.join(written).canonicalize().ok(), entry["target"].clone());
                self.patches.push(match file.as_deref().and_then(Source::of_repository) {
                    Some(source) => Patch { source, target, inline: None },
                    None => {
                        let key = document.position(&Field::at(format!("/{key}/{at}/patch")));
                        let text = Arc::new(Source::new("", written.to_owned()));
                        Patch { source: text, target, inline: Some(Place::within(source, key)) }
                    }
                });
                self.inputs.extend(file);
            }
        }
    }

    /// Its file, as the user would write it.
    pub fn name(&self) -> String {
        repository_path(&self.file).display().to_string()
    }

    /// The scheduling fields of its patches.
    pub fn excerpt(&self) -> String {
        self.patches.iter().map(|patch| excerpt::of_text(&patch.source.text)).collect()
    }
}

/// All that goes into one build.
#[derive(Default)]
pub struct Recipe {
    /// The files and the folders.
    pub paths: BTreeSet<PathBuf>,
    pub patches: Vec<Patch>,
    resources: Vec<PathBuf>,
}

impl Recipe {
    pub fn of_one(path: &Path) -> Self {
        Self { paths: [path.to_owned()].into(), ..Self::default() }
    }

    /// The one that has the last word comes first.
    pub fn ingredients(&self) -> Vec<Ingredient> {
        let resources = self.resources.iter().filter_map(|file| Source::of_repository(file));
        let resources = resources.flat_map(|source| Ingredient::of_resource(&source));
        self.patches.iter().flat_map(Ingredient::of_patch).chain(resources).collect()
    }

    /// The scheduling fields of them all.
    pub fn excerpt(&self) -> String {
        let resources = self.resources.iter().filter_map(|file| Source::of_repository(file));
        let sources = self.patches.iter().map(|patch| patch.source.clone()).chain(resources);
        sources.map(|source| excerpt::of_text(&source.text)).collect()
    }
}

#[derive(Default)]
pub struct Kustomizations {
    by_folder: BTreeMap<PathBuf, Kustomization>,
    /// For a file or a folder, those that have it as a resource.
    includers: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// For a kustomization's own file, a patch or a generator's input, the one that reads it.
    readers: BTreeMap<PathBuf, PathBuf>,
}

impl Kustomizations {
    /// Reads the one in a folder, if there is one, and all that it builds on.
    pub fn read(&mut self, folder: &Path) {
        let mut unread = Vec::from_iter(folder.canonicalize());
        while let Some(folder) = unread.pop() {
            if self.by_folder.contains_key(&folder) {
                continue;
            }
            let Some(new) = Kustomization::read(&folder) else { continue };
            for resource in &new.resources {
                self.includers.entry(resource.clone()).or_default().push(folder.clone());
            }
            self.readers.extend(new.inputs.iter().map(|input| (input.clone(), folder.clone())));
            unread.extend(new.resources.iter().chain(&new.components).cloned());
            self.by_folder.insert(folder, new);
        }
    }

    pub fn get(&self, folder: &Path) -> Option<&Kustomization> {
        self.by_folder.get(folder)
    }

    /// Of the kustomizations in these folders, of which the last has the last word.
    pub fn recipe(&self, folders: &[PathBuf]) -> Recipe {
        let (mut recipe, mut ahead) = (Recipe::default(), folders.to_vec());
        while let Some(path) = ahead.pop() {
            match self.by_folder.get(&path) {
                _ if !recipe.paths.insert(path.clone()) => {}
                Some(kustomization) => {
                    recipe.paths.extend(kustomization.inputs.iter().cloned());
                    recipe.patches.extend(kustomization.patches.iter().rev().cloned());
                    ahead.extend(kustomization.resources.iter().chain(&kustomization.components).cloned());
                }
                None => recipe.resources.push(path),
            }
        }
        recipe
    }

    /// Those of `folders` that none of the others builds on.
    pub fn top_level(&self, folders: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let all = || folders.iter().filter_map(|folder| self.by_folder.get(folder));
        let used: BTreeSet<_> = all().flat_map(|each| each.resources.iter().chain(&each.components)).collect();
        all()
            .filter(|each| !each.is_a_component && !used.contains(&each.folder))
            .map(|each| each.folder.clone())
            .collect()
    }

    /// Whether its pods may differ from those that berth finds in its resources, which it judges in one namespace only.
    pub fn changes_pods(&self, kustomization: &Kustomization) -> bool {
        let is_shared = |resource: &PathBuf| self.includers.get(resource).is_some_and(|all| all.len() > 1);
        kustomization.has_other_changes
            || !kustomization.patches.is_empty()
            || (kustomization.namespace.is_some() && kustomization.resources.iter().any(is_shared))
    }

    /// The kustomization for which a file is something other than a manifest.
    pub fn reader_of(&self, file: &Path) -> Option<&Kustomization> {
        self.by_folder.get(self.readers.get(file).filter(|_| !self.includers.contains_key(file))?)
    }

    /// Those that a manifest is part of, the nearest first.
    fn over(&self, file: &Path) -> Vec<&Kustomization> {
        let (mut paths, mut seen, mut next) = (vec![file], BTreeSet::new(), 0);
        while let Some(path) = paths.get(next) {
            let includers = self.includers.get(*path).into_iter().flatten();
            paths.extend(includers.filter(|folder| seen.insert(*folder)).map(PathBuf::as_path));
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
            components.chain([*kustomization]).flat_map(|each| &each.patches).any(|patch| may_move(patch, workload))
        })
    }
}

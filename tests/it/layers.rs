//! The layers of `src`, checked on its parsed imports and paths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

use crate::support::command::{ROOT, files_under};

/// Imports point down this list only.
const LAYERS: [&str; 12] = [
    "cli",
    "server",
    "actions",
    "cluster",
    "analysis",
    "files",
    "admission",
    "explain",
    "state",
    "tenancy",
    "scheduling",
    "model",
];
const FIRST_PURE_LAYER: &str = "admission";
/// Paths that begin like one of these lead to I/O, a clock or async.
const IMPURE: [&str; 19] = [
    "std::fs",
    "std::io",
    "std::net",
    "std::env",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "jiff",
    "time",
    "tokio",
    "kube",
    "hyper",
    "axum",
    "tracing",
    "async",
    "print",
    "println",
    "eprintln",
];

/// Every path that a module's code names, outside its tests, with `self` and `super` resolved.
struct Paths {
    module: Vec<String>,
    found: BTreeSet<Vec<String>>,
}

impl Paths {
    fn of(module: &[&str], code: &str) -> BTreeSet<Vec<String>> {
        let mut paths = Self { module: module.iter().map(|step| (*step).to_owned()).collect(), found: BTreeSet::new() };
        paths.visit_file(&syn::parse_file(code).unwrap());
        paths.found
    }

    fn add(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|step| *step == "super").count();
        let resolved = match path[0].as_str() {
            "super" => [&self.module[..self.module.len() - ups], &path[ups..]].concat(),
            "self" => [&self.module, &path[1..]].concat(),
            _ => path.to_vec(),
        };
        self.found.insert(resolved);
    }

    fn add_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add(&with(&name.ident)),
            syn::UseTree::Rename(rename) => self.add(&with(&rename.ident)),
            syn::UseTree::Glob(_) => self.add(prefix),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(prefix, tree)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add(&call.path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        if signature.asyncness.is_some() {
            self.add(&["async".to_owned()]);
        }
        visit::visit_signature(self, signature);
    }
}

/// For each file of a layer, by its module's path below the layer, the paths that it names.
fn modules_of(layer: &str) -> BTreeMap<String, BTreeSet<Vec<String>>> {
    let folder = Path::new(ROOT).join("src").join(layer);
    let mut modules = BTreeMap::new();
    for file in files_under(&folder).into_iter().filter(|file| file.extension().unwrap() == "rs") {
        let name = file.strip_prefix(&folder).unwrap().with_extension("").display().to_string();
        let module: Vec<_> =
            ["crate", layer].into_iter().chain(name.split('/').filter(|step| *step != "mod")).collect();
        modules.insert(name.clone(), Paths::of(&module, &std::fs::read_to_string(&file).unwrap()));
    }
    assert!(modules.values().any(|paths| !paths.is_empty()), "{layer} names nothing");
    modules
}

fn depth(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == layer)
}

fn forbidden(layer: &str, paths: &BTreeSet<Vec<String>>) -> Vec<String> {
    // The crate's own exports come from the top layer.
    let points_up = |path: &[String]| path[0] == "crate" && path.get(1).and_then(|other| depth(other)) < depth(layer);
    let is_impure = |path: &[String]| {
        IMPURE.iter().any(|start| format!("{}::", path.join("::")).starts_with(&format!("{start}::")))
    };
    let is_forbidden =
        |path: &&Vec<String>| points_up(path) || (depth(layer) >= depth(FIRST_PURE_LAYER) && is_impure(path));
    paths.iter().filter(is_forbidden).map(|path| path.join("::")).collect()
}

#[test]
fn every_folder_is_a_layer() {
    let entries = std::fs::read_dir(Path::new(ROOT).join("src")).unwrap().map(|entry| entry.unwrap());
    let folders: BTreeSet<_> = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name()).collect();
    assert_eq!(folders, LAYERS.map(Into::into).into());
}

#[test]
fn imports_point_down_and_the_core_has_no_io_clock_or_async() {
    for layer in LAYERS {
        for (module, paths) in modules_of(layer) {
            assert_eq!(forbidden(layer, &paths), [""; 0], "src/{layer}/{module}.rs");
        }
    }
}

#[test]
fn the_check_sees_a_path_however_it_is_written() {
    for (code, expected) in [
        ("use crate::{model::Pod, cli::{run as go}};", &["crate::cli::run"][..]),
        ("use super::super::files::*;", &["crate::files"]),
        ("fn f() { crate::Offline::new(); }", &["crate::Offline::new"]),
        ("use std::{fmt, time::{Duration, Instant}};", &["std::time::Instant"]),
        ("async fn f() { tracing::info!(); }", &["async", "tracing::info"]),
        ("/// crate::cli\nconst NOTE: &str = \"std::fs\"; use super::Finding;", &[]),
    ] {
        assert_eq!(forbidden("explain", &Paths::of(&["crate", "explain", "words"], code)), expected, "{code}");
    }
}

/// A module's path below `src`.
type Module = Vec<String>;

/// The table of workload kinds holds the functions that read them, and one kind can hold an object of another.
const RECURSIVE: [&str; 2] = ["model", "workloads"];

/// For each module, the items that it declares.
fn declarations() -> BTreeMap<Module, BTreeSet<String>> {
    let src = Path::new(ROOT).join("src");
    let mut declared = BTreeMap::new();
    for file in files_under(&src).into_iter().filter(|file| file.extension().unwrap() == "rs") {
        let name = file.strip_prefix(&src).unwrap().with_extension("").display().to_string();
        // Types that a macro declares count too, so this goes by words.
        let code = std::fs::read_to_string(&file).unwrap();
        let names = code.lines().filter_map(|line| {
            let words: Vec<_> = line.split([' ', '(', '<', ':', ';']).filter(|word| !word.is_empty()).collect();
            let is_a_type = |word: &&str| ["struct", "enum", "trait", "type"].contains(word);
            let is_free = |word: &&str| line.starts_with("pub") && ["fn", "const", "static"].contains(word);
            let at = words.iter().take(4).rposition(|word| is_a_type(word) || is_free(word))?;
            Some(words.get(at + 1).filter(|_| words[0] == "pub")?.to_string())
        });
        declared.insert(name.split('/').filter(|step| *step != "mod").map(str::to_owned).collect(), names.collect());
    }
    declared
}

/// The module that declares what a path names, through any `pub use` in a folder's `mod.rs`.
fn home_of(path: &[String], declared: &BTreeMap<Module, BTreeSet<String>>) -> Module {
    let length = (0..=path.len()).rev().find(|length| declared.contains_key(&path[..*length])).unwrap_or(0);
    let (module, rest) = path.split_at(length);
    let declares_it = |(other, names): &(&Module, &BTreeSet<String>)| {
        other.starts_with(module) && rest.first().is_some_and(|name| names.contains(name))
    };
    declared
        .iter()
        .filter(declares_it)
        .map(|(other, _)| other.as_slice())
        .min_by_key(|other| other.len())
        .unwrap_or(module)
        .to_vec()
}

#[test]
fn the_files_and_folders_of_one_folder_import_one_another_in_no_circle() {
    let (declared, mut imports) = (declarations(), BTreeMap::<Module, BTreeSet<Module>>::new());
    for layer in LAYERS {
        for (name, paths) in modules_of(layer).into_iter().filter(|(name, _)| !name.ends_with("testing")) {
            let from: Module =
                [layer].into_iter().chain(name.split('/').filter(|step| *step != "mod")).map(str::to_owned).collect();
            for to in paths.iter().filter(|path| path[0] == "crate").map(|path| home_of(&path[1..], &declared)) {
                let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
                if shared < from.len().min(to.len()) && !from[..shared].starts_with(&RECURSIVE.map(str::to_owned)) {
                    imports.entry(from[..=shared].to_vec()).or_default().insert(to[..=shared].to_vec());
                }
            }
        }
    }
    let module = |path: &str| path.split('/').map(str::to_owned).collect::<Module>();
    assert!(
        imports[&module("scheduling/filters")].contains(&module("scheduling/index")),
        "a `pub use` was not followed"
    );
    while let Some((leaf, _)) =
        imports.iter().find(|(_, others)| others.iter().all(|other| !imports.contains_key(other)))
    {
        imports.remove(&leaf.clone());
    }
    assert_eq!(imports, BTreeMap::new());
}

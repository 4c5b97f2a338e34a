//! The repository in which a release's paths and values are looked up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::manifest::Manifest;
use crate::files::source::Source;
use crate::model::Text;

pub struct Checkout {
    /// Where its root may be, the likeliest first.
    roots: Vec<PathBuf>,
    /// The last word of each of its remotes' URLs, which a fork shares.
    names: Vec<String>,
    /// ConfigMaps and GitRepositories, by their names.
    sources: HashMap<Text, Vec<Manifest>>,
}

fn name_in(url: &str) -> String {
    let path = url.trim().trim_end_matches('/').trim_end_matches(".git");
    path.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

impl Checkout {
    /// Around the files and folders that the user has named.
    pub fn around<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let paths: Vec<_> = paths.filter_map(|path| path.canonicalize().ok()).chain([here.clone()]).collect();
        let of_git = paths.first().and_then(|path| path.ancestors().find(|folder| folder.join(".git").exists()));
        let config = of_git.and_then(|root| Source::of_repository(&root.join(".git/config")));
        let urls =
            config.iter().flat_map(|config| config.text.lines()).filter_map(|line| line.trim().strip_prefix("url = "));
        let here = here.as_path();
        let others =
            paths.iter().flat_map(|path| path.ancestors().filter(move |each| each == path || each.starts_with(here)));
        let roots = of_git.into_iter().chain(others).map(Path::to_owned).collect();
        Self { roots, names: urls.map(name_in).collect(), sources: HashMap::new() }
    }

    pub fn learn(&mut self, sources: &[Manifest]) {
        sources.iter().for_each(|source| self.sources.entry(source.name().into()).or_default().push(source.clone()));
    }

    /// The object that a release names. Overlays repeat names, so one that was rendered with the release comes first, and
    /// then the nearest to its file.
    pub fn find(&self, kind: &str, namespace: &str, name: &str, release: &Manifest) -> Option<&Manifest> {
        let named = self.sources.get(name)?.iter().filter(|each| each.kind_name() == kind);
        let near = named.filter(|each| each.namespace == namespace || each.value()["metadata"]["namespace"].is_null());
        let shared_folders = |each: &Manifest| {
            each.file().split('/').zip(release.file().split('/')).take_while(|(one, other)| one == other).count()
        };
        near.max_by_key(|each| {
            (Arc::ptr_eq(&each.source, &release.source), each.namespace == namespace, shared_folders(each))
        })
    }

    /// What a path from the root of the repository at `url` leads to, if that may be this one.
    pub fn resolve(&self, url: Option<&str>, path: &str) -> Option<PathBuf> {
        let is_this_one = url.filter(|_| !self.names.is_empty()).map(|url| self.names.contains(&name_in(url)));
        let within = |root: &PathBuf| {
            let whole = root.join(path.trim_start_matches('/')).canonicalize().ok()?;
            // Every repository has a root, so that path is no sign of being this one.
            (whole.starts_with(root) && is_this_one.unwrap_or(whole != *root)).then_some(whole)
        };
        self.roots.iter().find_map(within)
    }

    /// A path from one of its folders, unless it leads out of the repository.
    pub fn below(&self, folder: &Path, path: &str) -> Option<PathBuf> {
        let whole = folder.join(path).canonicalize().ok()?;
        self.roots.iter().any(|root| folder.starts_with(root) && whole.starts_with(root)).then_some(whole)
    }
}

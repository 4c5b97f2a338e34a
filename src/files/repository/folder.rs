//! The files below a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};

use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder};

use crate::files::source::{Error, is_special};

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// Links to folders are not followed, since they could loop.
    pub links: Vec<PathBuf>,
    /// The files and folders that are hidden, or that git ignores.
    pub ignored: Vec<PathBuf>,
    pub errors: Vec<Error>,
}

pub fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The folders above one, nearest first, up to its repository's root. Outside a repository there are none.
pub fn folders_above(folder: &Path) -> Vec<PathBuf> {
    let whole = folder.canonicalize().unwrap_or_default();
    let root = whole.ancestors().position(|each| each.join(".git").exists());
    (1..=root.unwrap_or(0)).map(|steps| folder.join("../".repeat(steps))).collect()
}

/// The `.gitignore` files from one folder down. The walker could read them itself, but it opens any file of that name.
struct Gitignores {
    top: PathBuf,
    by_folder: BTreeMap<PathBuf, Gitignore>,
}

impl Gitignores {
    fn ignore(&mut self, entry: &DirEntry) -> bool {
        let parent = entry.path().parent().and_then(|parent| parent.canonicalize().ok()).unwrap_or_default();
        let (path, is_folder) = (parent.join(entry.file_name()), entry.file_type().is_some_and(|kind| kind.is_dir()));
        for folder in parent.ancestors().take_while(|folder| folder.starts_with(&self.top)) {
            let patterns = self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
                // As in git, one that cannot be read is passed over.
                let file = folder.join(".gitignore");
                if is_special(&file) { Gitignore::empty() } else { Gitignore::new(file).0 }
            });
            let nearest = patterns.matched(&path, is_folder);
            if !nearest.is_none() {
                return nearest.is_ignore();
            }
        }
        false
    }
}

/// In order of their names.
fn list(folder: &Path, walker: &mut WalkBuilder, skips_hidden: bool) -> Listing {
    let mut listing = Listing::default();
    for entry in walker.standard_filters(false).hidden(skips_hidden).sort_by_file_name(Ord::cmp).build() {
        match entry {
            Ok(entry) if !entry.path().is_dir() => listing.files.push(entry.into_path()),
            Ok(entry) if entry.depth() > 0 && entry.path_is_symlink() => listing.links.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => listing.errors.push(Error::in_file(folder.display(), error)),
        }
    }
    listing
}

pub fn repository_files(folder: &Path) -> Listing {
    let top = folders_above(folder).last().map_or(folder, PathBuf::as_path).canonicalize().unwrap_or_default();
    let (gitignores, (sender, ignored)) = (Mutex::new(Gitignores { top, by_folder: BTreeMap::new() }), mpsc::channel());
    let is_kept = move |entry: &DirEntry| {
        let is_ignored = entry.file_name().as_encoded_bytes().starts_with(b".")
            || gitignores.lock().unwrap_or_else(PoisonError::into_inner).ignore(entry);
        if is_ignored && entry.file_name() != ".git" {
            let _ = sender.send(entry.path().to_owned());
        }
        !is_ignored
    };
    let listing = list(folder, WalkBuilder::new(folder).filter_entry(is_kept), false);
    Listing { ignored: ignored.try_iter().collect(), ..listing }
}

/// The regular YAML and JSON files at or below an ignored path, as far as they can be listed.
pub fn ignored_files(path: &Path) -> Vec<PathBuf> {
    let mut files =
        if path.is_symlink() { vec![path.to_owned()] } else { list(path, &mut WalkBuilder::new(path), false).files };
    files.retain(|file| is_yaml_or_json(file) && !is_special(file));
    files
}

/// The path itself, or for a folder every regular YAML and JSON file below it.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let Listing { mut files, errors, .. } = list(path, &mut WalkBuilder::new(path), true);
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    files.retain(|file| is_yaml_or_json(file) && !is_special(file));
    if files.is_empty() {
        return Err(Error::in_file(path.display(), "the folder holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

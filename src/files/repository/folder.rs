//! The files below a folder.
//!
//! A folder may come from anyone, as a pull request's does. So only regular files are opened: a pipe would never end,
//! and nor would a link to a device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder};

use crate::files::source::Error;

/// Whether a path is there, and is something other than a regular file or a link to one.
pub fn is_special(path: &Path) -> bool {
    // The files of /proc call themselves regular and empty, and some have no end.
    path.metadata().is_ok_and(|target| !target.is_file() || (target.len() == 0 && path.is_symlink()))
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

/// In order of their names. Hidden entries are left out, and so are links to folders, which could loop.
fn files_below(folder: &Path, walker: &mut WalkBuilder) -> (Vec<PathBuf>, Vec<Error>) {
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    for entry in walker.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build() {
        match entry {
            Ok(entry) if entry.path().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => errors.push(Error::in_file(folder.display(), error)),
        }
    }
    (files, errors)
}

/// The files below a folder that git does not ignore.
pub fn repository_files(folder: &Path) -> (Vec<PathBuf>, Vec<Error>) {
    let top = folders_above(folder).last().map_or(folder, PathBuf::as_path).canonicalize().unwrap_or_default();
    let gitignores = Mutex::new(Gitignores { top, by_folder: BTreeMap::new() });
    let is_kept = move |entry: &DirEntry| !gitignores.lock().unwrap_or_else(PoisonError::into_inner).ignore(entry);
    files_below(folder, WalkBuilder::new(folder).filter_entry(is_kept))
}

/// The path itself, or for a folder every regular YAML and JSON file below it.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut files, errors) = files_below(path, &mut WalkBuilder::new(path));
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    files.retain(|file| is_yaml_or_json(file) && !is_special(file));
    if files.is_empty() {
        return Err(Error::in_file(path.display(), "the folder holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

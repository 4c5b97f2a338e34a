//! The files below a folder.
//!
//! A folder may come from anyone, as a pull request's does. So only regular files are opened: a pipe would never end,
//! and nor would a link to a device. The walker of the `ignore` crate is not used, since it opens any `.gitignore`.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::Error;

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

/// The patterns of a folder's `.gitignore`, for canonical paths. As in git, one that cannot be read is passed over.
fn gitignore_in(folder: &Path) -> Gitignore {
    let file = folder.canonicalize().unwrap_or_default().join(".gitignore");
    if is_special(&file) { Gitignore::empty() } else { Gitignore::new(file).0 }
}

/// In order of their names. Hidden entries are left out, and so are links to folders, which could loop.
#[derive(Default)]
pub struct Walk {
    pub files: Vec<PathBuf>,
    pub errors: Vec<Error>,
    /// Those of the folders that lead to the present one, the outermost first. `None` where they do not count.
    gitignores: Option<Vec<Gitignore>>,
}

impl Walk {
    /// Without what git ignores.
    pub fn of_repository(folder: &Path) -> Self {
        let above = folders_above(folder).iter().rev().map(|each| gitignore_in(each)).collect();
        let mut walk = Self { gitignores: Some(above), ..Self::default() };
        walk.enter(folder);
        walk
    }

    fn is_ignored(&self, canonical: &Path, is_folder: bool) -> bool {
        let mut matches = self.gitignores.iter().flatten().rev().map(|each| each.matched(canonical, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|nearest| nearest.is_ignore())
    }

    fn enter(&mut self, folder: &Path) {
        let mut entries = match std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) => return self.errors.push(Error::in_file(folder.display(), error)),
        };
        entries.sort_by_key(DirEntry::file_name);
        let canonical = folder.canonicalize().unwrap_or_default();
        if let Some(gitignores) = &mut self.gitignores {
            gitignores.push(gitignore_in(folder));
        }
        for entry in entries {
            let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            if name.as_encoded_bytes().starts_with(b".") || self.is_ignored(&canonical.join(&name), is_folder) {
                continue;
            }
            if is_folder {
                self.enter(&entry.path());
            } else if !entry.path().is_dir() {
                self.files.push(entry.path());
            }
        }
        if let Some(gitignores) = &mut self.gitignores {
            gitignores.pop();
        }
    }
}

/// The path itself, or for a folder every regular YAML and JSON file below it.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut walk = Walk::default();
    walk.enter(path);
    if let Some(error) = walk.errors.into_iter().next() {
        return Err(error);
    }
    walk.files.retain(|file| is_yaml_or_json(file) && !is_special(file));
    if walk.files.is_empty() {
        return Err(Error::in_file(path.display(), "the folder holds no .yaml, .yml or .json file"));
    }
    Ok(walk.files)
}

//! Which files a user has asked for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::files::source::{Error, repository_path};

pub struct Selection<'a> {
    pub paths: &'a [PathBuf],
    /// Folders to build with kustomize.
    pub kustomizations: &'a [PathBuf],
    /// Patterns as in a `.gitignore`, for the files in folders.
    pub excluded: &'a [String],
    /// These are excluded too, since a snapshot's pods are no manifests.
    pub cluster_files: &'a [PathBuf],
    /// Whether the `namespace` of a kustomization that is not built counts.
    pub follows_namespaces: bool,
    /// Whether the charts, kustomizations and releases among `paths` are rendered.
    pub renders: bool,
    /// For one run of a program.
    pub time_limit: Duration,
}

pub struct Exclusions {
    patterns: Gitignore,
    /// A pattern may start at a folder that was named, or where berth runs.
    starts: Vec<PathBuf>,
    cluster_files: Vec<PathBuf>,
}

impl Exclusions {
    pub fn of(selection: &Selection) -> Result<Self, Error> {
        let (mut builder, error) = (GitignoreBuilder::new(""), |error| Error::in_file("--exclude", error));
        for pattern in selection.excluded {
            let pattern = pattern.strip_prefix("./").map_or_else(|| pattern.clone(), |rest| format!("/{rest}"));
            builder.add_line(None, &pattern).map_err(error)?;
        }
        Ok(Self {
            patterns: builder.build().map_err(error)?,
            starts: selection.paths.iter().map(repository_path).chain(["/", ""].map(PathBuf::from)).collect(),
            cluster_files: selection.cluster_files.iter().filter_map(|file| file.canonicalize().ok()).collect(),
        })
    }

    pub fn has(&self, path: &Path) -> bool {
        let (shown, is_folder) = (repository_path(path), path.is_dir());
        let mut below = self.starts.iter().filter_map(|start| shown.strip_prefix(start).ok());
        below.any(|rest| rest.is_relative() && self.patterns.matched_path_or_any_parents(rest, is_folder).is_ignore())
            || path.canonicalize().is_ok_and(|whole| self.cluster_files.contains(&whole))
    }
}

//! The manifests among the files and folders that a user names.

mod folder;
mod kustomize;
mod passed_over;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub use folder::expand;
use folder::{folders_above, is_special, is_yaml_or_json};
use kustomize::Kustomizations;

use super::manifests::{Input, PassedOver, Reading, Reason};
use super::source::{Error, Source};
use crate::explain::words::shell;
use crate::model::{Amendment, Reach};

/// Which files to read.
pub struct Selection<'a> {
    pub paths: &'a [PathBuf],
    /// Patterns as in a `.gitignore`, for the files in folders.
    pub excluded: &'a [String],
    /// These are excluded too, since a snapshot's pods are no manifests.
    pub cluster_files: &'a [PathBuf],
    /// Whether a kustomization's `namespace` counts.
    pub follows_namespaces: bool,
}

fn matcher(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder
            .add_line(None, &pattern.strip_prefix("./").map_or_else(|| pattern.clone(), |rest| format!("/{rest}")))?;
    }
    builder.build()
}

/// A pattern may start at the folder that was named, or where berth runs.
fn is_excluded(matcher: &Gitignore, folder: &Path, file: &Path) -> bool {
    let paths = [folder, Path::new("."), Path::new("/"), Path::new("")].map(|start| file.strip_prefix(start));
    paths
        .into_iter()
        .flatten()
        .any(|path| path.is_relative() && matcher.matched_path_or_any_parents(path, false).is_ignore())
}

/// The chart of which a file is a template, or the values, or the description.
fn chart_of(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| {
        let first = file.strip_prefix(folder).ok().and_then(|rest| rest.iter().next()?.to_str()).unwrap_or_default();
        let is_its_own =
            matches!(first, "templates" | "Chart.yaml") || (first.starts_with("values") && folder.join(first) == file);
        is_its_own && folder.join("Chart.yaml").is_file()
    })
}

fn command(program: &str, folder: &Path) -> String {
    let folder = match folder.to_string_lossy() {
        empty if empty.is_empty() => ".".to_owned(),
        like_a_flag if like_a_flag.starts_with('-') => format!("./{like_a_flag}"),
        other => other.into_owned(),
    };
    format!("{program} {}", shell(&folder))
}

impl Input {
    /// Goes on past a bad file. A path with no object in it is an error: a step that failed earlier in a pipeline
    /// must not pass for a clean result.
    pub fn from_paths(selection: &Selection, reading: Reading) -> Self {
        let mut input = Self::default();
        for given in selection.paths {
            let before = (input.documents, input.errors.len(), input.passed_over.len());
            let mut name = given.display().to_string();
            if given.is_dir() {
                input.read_folder(given, selection, reading);
            } else {
                match Source::read(given) {
                    Ok(source) => {
                        name = source.name.to_string();
                        input.read(&Arc::new(source), reading);
                    }
                    Err(error) => input.errors.push(error),
                }
            }
            if (before.0, before.1) == (input.documents, input.errors.len()) {
                let why = if input.passed_over.len() > before.2 { "it holds no plain manifest" } else { "it is empty" };
                input.errors.push(Error::in_file(name, format!("{why}: there are no objects to check")));
            }
        }
        input
    }

    fn read_folder(&mut self, folder: &Path, selection: &Selection, reading: Reading) {
        let excluded = match matcher(selection.excluded) {
            Ok(matcher) => matcher,
            Err(error) => return self.errors.push(Error::in_file("--exclude", error)),
        };
        let (files, errors) = folder::repository_files(folder);
        self.errors.extend(errors);
        let mut kustomizations = Kustomizations::default();
        let above =
            folders_above(folder).into_iter().flat_map(|each| kustomize::FILE_NAMES.map(|name| each.join(name)));
        let within = files.iter().filter(|file| kustomize::FILE_NAMES.iter().any(|name| file.ends_with(name)));
        for file in above.chain(within.cloned()).filter(|file| !is_special(file)) {
            kustomizations.read(&file);
        }

        let files: Vec<_> = files.iter().filter(|file| is_yaml_or_json(file)).collect();
        if files.is_empty() {
            self.errors.push(Error::in_file(folder.display(), "the folder holds no .yaml, .yml or .json file"));
        }
        let cluster_files: Vec<_> =
            selection.cluster_files.iter().filter_map(|file| file.canonicalize().ok()).collect();
        for file in files {
            let whole = file.canonicalize().unwrap_or_default();
            let passed_over = if is_excluded(&excluded, folder, file) || cluster_files.contains(&whole) {
                Some((Reason::Excluded, None))
            } else if is_special(file) {
                Some((Reason::NotAFile, None))
            } else if let Some(chart) = chart_of(file).or_else(|| chart_of(&whole)) {
                Some((Reason::Chart, Some(command("helm template", chart))))
            } else if let Some(kustomization) = kustomizations.reader_of(&whole) {
                Some((Reason::Kustomize, Some(command("kubectl kustomize", &kustomization.folder))))
            } else {
                let namespace = kustomizations.namespace_of(&whole).filter(|_| selection.follows_namespaces);
                let reading = Reading { imposed_namespace: namespace, ..reading };
                let (mut found, reason) = Self::of_found_file(file, reading);
                found.allow_for_patches(&kustomizations, &whole);
                self.append(found);
                reason.map(|reason| (reason, None))
            };
            self.passed_over.extend(passed_over.map(|(reason, render)| PassedOver {
                file: file.display().to_string(),
                reason,
                render,
            }));
        }
    }

    /// What can be read of a file, and why the rest of it is passed over, if it is.
    fn of_found_file(file: &Path, reading: Reading) -> (Self, Option<Reason>) {
        let mut found = Self::default();
        let reason = match Source::read(file).map(Arc::new) {
            Ok(source) => {
                found.read(&source, reading);
                if found.errors.is_empty() { None } else { passed_over::excuse(&source, &found.errors) }
            }
            Err(error) => {
                found.errors.push(error);
                std::fs::read(file).ok().and_then(|bytes| passed_over::excuse_bytes(&bytes))
            }
        };
        if reason.is_some() {
            (found.errors, found.documents) = (Vec::new(), found.entries.len());
        }
        (found, reason)
    }

    fn allow_for_patches(&mut self, kustomizations: &Kustomizations, file: &Path) {
        for workload in self.workloads_mut() {
            if let Some(patcher) = kustomizations.patcher_of(file, workload) {
                let why = format!(
                    "a patch may change it, so check what `{}` prints",
                    command("kubectl kustomize", &patcher.folder)
                );
                workload.pod_sets.iter_mut().for_each(|set| set.amend(Amendment::new(Reach::Anything, why.as_str())));
            }
        }
    }
}

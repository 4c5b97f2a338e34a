//! What there is in the files and folders that a user names: manifests, kustomizations, charts and the rest.

pub(super) mod charts;
pub(super) mod folder;
pub(super) mod kustomize;
mod left_over;
pub(super) mod passed_over;
mod selection;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use folder::expand;
use folder::{Listing, folders_above, is_yaml_or_json};
use kustomize::Kustomizations;
use selection::Exclusions;
pub use selection::Selection;

use super::source::{Error, Source, is_special, repository_path};
use super::{Input, Maker, Reading, Reason, Unjudged};
use crate::explain::words::shell;
use crate::model::{Amendment, Reach};

/// A file, a kustomization or a chart, and the manifests that it has by itself.
pub struct Unit {
    /// Canonical, and empty for standard input.
    pub path: PathBuf,
    pub input: Input,
}

pub struct Repository {
    pub files: Vec<Unit>,
    /// The canonical folders of the kustomizations and the charts that are to be rendered.
    pub to_build: Vec<PathBuf>,
    pub charts: BTreeSet<PathBuf>,
    /// The files that have not been read as manifests, as they were found.
    pub skipped: Vec<(PathBuf, Reason)>,
    /// The errors and the gaps that belong to no unit.
    pub rest: Input,
    pub kustomizations: Kustomizations,
    pub exclusions: Exclusions,
}

/// How a user would run a program on a folder.
pub fn command(program: &str, folder: &Path) -> String {
    let folder = match repository_path(folder).to_string_lossy() {
        empty if empty.is_empty() => ".".to_owned(),
        like_a_flag if like_a_flag.starts_with('-') => format!("./{like_a_flag}"),
        other => other.into_owned(),
    };
    format!("{program} {}", shell(&folder))
}

impl Repository {
    /// Goes on past a bad file.
    pub fn of(selection: &Selection, reading: Reading) -> Result<Self, Error> {
        let mut repository = Self {
            files: Vec::new(),
            to_build: Vec::new(),
            charts: BTreeSet::new(),
            skipped: Vec::new(),
            rest: Input::default(),
            kustomizations: Kustomizations::default(),
            exclusions: Exclusions::of(selection)?,
        };
        let list = |path: &PathBuf| path.is_dir().then(|| folder::repository_files(path));
        let listings: Vec<_> = selection.paths.iter().map(list).collect();
        repository.find_kustomizations(selection, &listings)?;
        let built = repository.kustomizations.recipe(&repository.to_build).paths;
        for (given, listing) in selection.paths.iter().zip(listings) {
            match listing {
                Some(listing) => repository.add_folder(given, listing, &built, selection, reading),
                None => repository.add_named_file(given, reading),
            }
        }
        Ok(repository)
    }

    fn find_kustomizations(&mut self, selection: &Selection, listings: &[Option<Listing>]) -> Result<(), Error> {
        let files = listings.iter().flatten().flat_map(|listing| &listing.files);
        let files = files.filter(|file| kustomize::is_a_kustomization(file) && charts::chart_of(file).is_none());
        let mut wanted = BTreeSet::new();
        for file in files {
            let folder = file.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
            self.kustomizations.read(&folder);
            if selection.renders && !self.exclusions.has(file) {
                wanted.insert(folder);
            }
        }
        let above = selection.paths.iter().filter(|path| path.is_dir()).flat_map(|folder| folders_above(folder));
        above.for_each(|folder| self.kustomizations.read(&folder));
        self.to_build = self.kustomizations.top_level(&wanted);
        for folder in selection.kustomizations {
            let whole = folder.canonicalize().map_err(|error| Error::in_file(folder.display(), error))?;
            self.kustomizations.read(&whole);
            if self.kustomizations.get(&whole).is_none() {
                return Err(Error::in_file(folder.display(), "-k takes a folder with a kustomization.yaml in it"));
            }
            if !self.to_build.contains(&whole) {
                self.to_build.push(whole);
            }
        }
        Ok(())
    }

    /// One with no object in it is an error: a step that failed earlier in a pipeline must not pass for a clean result.
    fn add_named_file(&mut self, path: &Path, reading: Reading) {
        let mut input = Input::default();
        match Source::read(path).map(Arc::new) {
            Ok(source) => {
                input.read(&source, Maker::Unknown, reading);
                if input.documents == 0 && input.errors.is_empty() {
                    input.errors.push(Error::in_file(&source.name, "it is empty: there are no objects to check"));
                }
            }
            Err(error) => input.errors.push(error),
        }
        self.files.push(Unit { path: path.canonicalize().unwrap_or_default(), input });
    }

    /// `built` has the files that some kustomization will bring.
    fn add_folder(
        &mut self,
        folder: &Path,
        listing: Listing,
        built: &BTreeSet<PathBuf>,
        selection: &Selection,
        reading: Reading,
    ) {
        let Listing { mut files, links, ignored, errors } = listing;
        let skipped_before = self.skipped.len();
        let mut has_content = !errors.is_empty() || folder.canonicalize().is_ok_and(|whole| built.contains(&whole));
        self.rest.errors.extend(errors);
        let is_a_template = |file: &&PathBuf| {
            passed_over::is_a_template_of_pods(file) && !self.exclusions.has(file) && charts::chart_of(file).is_none()
        };
        let templates: Vec<_> =
            files.iter().filter(is_a_template).map(|file| (file.clone(), Reason::Template)).collect();
        self.skipped.extend(templates);
        files.retain(|file| is_yaml_or_json(file));
        for file in &files {
            let whole = file.canonicalize().unwrap_or_default();
            let reason = if self.exclusions.has(file) {
                Some(Reason::Excluded)
            } else if is_special(file) {
                Some(Reason::NotAFile)
            } else if built.contains(&whole) {
                has_content = true;
                None
            } else if let Some(chart) = charts::chart_of(&whole) {
                has_content |= selection.renders;
                if selection.renders && !charts::is_a_library(chart) {
                    self.charts.insert(chart.to_owned());
                }
                Some(Reason::Chart)
            } else if self.kustomizations.reader_of(&whole).is_some() {
                Some(Reason::Kustomize)
            } else {
                let (input, reason) = self.read_as_it_stands(file, &whole, selection, reading);
                has_content |= input.documents > 0 || !input.errors.is_empty();
                self.files.push(Unit { path: whole, input });
                reason
            };
            self.skipped.extend(reason.map(|reason| (file.clone(), reason)));
        }
        self.add_ignored(&ignored, reading);
        self.add_links(folder, &links);
        let why = match files.len() {
            _ if has_content => return,
            0 if self.skipped.len() == skipped_before => "the folder holds no .yaml, .yml or .json file",
            _ if self.skipped.len() == skipped_before => "it is empty: there are no objects to check",
            _ if selection.renders => "it holds no manifest: there are no objects to check",
            _ => "it holds no plain manifest: for its charts and kustomizations, give --render",
        };
        self.rest.errors.push(Error::in_file(folder.display(), why));
    }

    /// A manifest takes its namespace from a kustomization that is not built, and is in doubt if that may patch it.
    fn read_as_it_stands(
        &self,
        file: &Path,
        whole: &Path,
        selection: &Selection,
        reading: Reading,
    ) -> (Input, Option<Reason>) {
        let imposed_namespace = self.kustomizations.namespace_of(whole).filter(|_| selection.follows_namespaces);
        let reading = Reading { imposed_namespace, ..reading };
        let (mut input, reason) = passed_over::read(file, str::to_owned, Maker::Author, reading);
        input.amend(|workload| {
            let build = command("berth check -k", &self.kustomizations.patcher_of(whole, workload)?.folder);
            Some(Amendment::new(Reach::Anything, format!("a patch may change it, so run `{build}`")))
        });
        (input, reason)
    }

    /// Git may track such a file all the same.
    fn add_ignored(&mut self, paths: &[PathBuf], reading: Reading) {
        let files = paths.iter().filter(|path| !self.exclusions.has(path)).flat_map(|path| folder::ignored_files(path));
        let with_pods = files.filter(|file| !self.exclusions.has(file) && passed_over::makes_pods(file, reading));
        self.skipped.extend(with_pods.map(|file| (file, Reason::Ignored)));
    }

    fn add_links(&mut self, folder: &Path, links: &[PathBuf]) {
        let whole = folder.canonicalize().unwrap_or_default();
        for link in links.iter().filter(|link| !self.exclusions.has(link)) {
            if link.canonicalize().is_ok_and(|target| !target.starts_with(&whole)) {
                let why = "it is a link to a folder elsewhere: name it with -f, or --exclude it";
                self.rest.unjudged.push(Unjudged::of_file(&link.display().to_string(), why, ""));
            }
        }
    }
}

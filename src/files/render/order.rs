//! One file to read or one job to run, and the manifests that come of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::program::{Chart, Failure, Job, Overlay};
use super::release::{Filling, Folder, Release, Target};
use crate::explain::words::quote;
use crate::files::manifest::ingredient::{Ingredient, Patch};
use crate::files::manifest::{Maker, Manifest};
use crate::files::repository::kustomize::{self, Recipe};
use crate::files::repository::{Repository, charts, command, folder, passed_over};
use crate::files::source::{Source, is_special, repository_path};
use crate::files::{Input, Reading, Reason, Unjudged};
use crate::model::Field;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Work {
    Read(PathBuf),
    Run(Job),
}

pub struct Order {
    pub work: Work,
    pub filling: Filling,
    /// The release, where it has a say in the pods, and the field of its patches.
    pub release: Option<(Manifest, Field)>,
    /// The scheduling fields of the values that the release takes from elsewhere.
    values: String,
}

impl Order {
    fn new(work: Work) -> Self {
        Self { work, filling: Filling::default(), release: None, values: String::new() }
    }

    pub fn to_build(folder: &Path) -> Self {
        let overlay = Overlay { folder: folder.to_owned(), ..Overlay::default() };
        Self::new(Work::Run(Job::Kustomize(overlay)))
    }

    /// With its default values, as `helm template` names it.
    pub fn to_render(chart: &Path, namespace: &str) -> Self {
        let (release_name, namespace) = ("release-name".to_owned(), namespace.to_owned());
        let chart = Chart { folder: chart.to_owned(), release_name, namespace, ..Chart::default() };
        Self::new(Work::Run(Job::Helm(chart)))
    }

    pub fn all_of(release: &mut Release, manifest: &Manifest, repository: &Repository) -> Vec<Self> {
        let (mut orders, mut unapplied) = (Vec::new(), Vec::new());
        for target in &release.targets {
            match target {
                Target::Chart(chart) => orders.push(Self {
                    work: Work::Run(Job::Helm(chart.clone())),
                    filling: Filling { namespace: Some(chart.namespace.clone()), ..Filling::default() },
                    release: Some((manifest.clone(), Field::default())),
                    values: release.excerpt.clone(),
                }),
                Target::Folder(Folder { overlay, patches_at, filling, .. })
                    if kustomize::file_in(&overlay.folder).is_some() =>
                {
                    let has_a_say = !overlay.adds_nothing() || !filling.variables.values.is_empty();
                    let release = has_a_say.then(|| (manifest.clone(), patches_at.clone()));
                    orders.push(Self {
                        filling: filling.clone(),
                        release,
                        ..Self::new(Work::Run(Job::Kustomize(overlay.clone())))
                    });
                }
                Target::Folder(plain) => {
                    let release =
                        (!plain.filling.variables.values.is_empty()).then(|| (manifest.clone(), Field::default()));
                    let of_the_release = |order| Self { release: release.clone(), ..order };
                    orders.extend(Self::of_plain_folder(plain, repository).into_iter().map(of_the_release));
                    unapplied.push(plain.overlay.clone());
                }
            }
        }
        for Overlay { components, patches, .. } in unapplied {
            let why = "berth applies its patches and components only to a path that has a kustomization.yaml";
            release.lacks_patches(patches.iter(), why);
            if !components.is_empty() {
                release.lacks(why);
            }
        }
        orders.retain(|order| !repository.exclusions.has(order.path()));
        orders
    }

    /// A subfolder with a kustomization is built, and its files are not read by themselves.
    fn of_plain_folder(target: &Folder, repository: &Repository) -> Vec<Self> {
        let (top, mut built, mut orders) = (&target.overlay.folder, BTreeSet::new(), Vec::new());
        for file in folder::repository_files(top).files {
            let between = file.ancestors().skip(1).take_while(|folder| folder != top);
            let order = match between.filter(|folder| kustomize::file_in(folder).is_some()).last() {
                _ if !target.takes(&file) => continue,
                Some(folder) if built.insert(folder.to_owned()) => Self::to_build(folder),
                None if is_a_plain_file(&file, repository) => {
                    Self::new(Work::Read(file.canonicalize().unwrap_or_default()))
                }
                _ => continue,
            };
            orders.push(Self { filling: target.filling.clone(), ..order });
        }
        orders
    }

    pub fn path(&self) -> &Path {
        match &self.work {
            Work::Read(path)
            | Work::Run(Job::Helm(Chart { folder: path, .. }) | Job::Kustomize(Overlay { folder: path, .. })) => path,
        }
    }

    /// The files and folders that go into it. A chart's folder stands for its own files.
    pub fn recipe(&self, repository: &mut Repository) -> Recipe {
        let Work::Run(Job::Kustomize(overlay)) = &self.work else { return Recipe::of_one(self.path()) };
        let folders: Vec<_> = [&overlay.folder].into_iter().chain(&overlay.components).cloned().collect();
        folders.iter().for_each(|folder| repository.kustomizations.read(folder));
        let mut recipe = repository.kustomizations.recipe(&folders);
        if let Some((manifest, list)) = &self.release {
            let own = overlay.patches.iter().enumerate().rev().map(|(at, patch)| Patch {
                source: Arc::new(Source::new("", patch["patch"].as_str().unwrap_or_default().to_owned())),
                target: patch["target"].clone(),
                inline: Some(manifest.place(&list.child(&at.to_string()).child("patch"))),
            });
            recipe.patches.splice(0..0, own);
        }
        recipe
    }

    fn reading<'a>(&'a self, reading: Reading<'a>) -> Reading<'a> {
        let Filling { namespace, imposed_namespace, .. } = &self.filling;
        Reading {
            namespace: namespace.as_deref().unwrap_or(reading.namespace),
            imposed_namespace: imposed_namespace.as_deref(),
            ..reading
        }
    }

    pub fn read(&self, file: &Path, reading: Reading) -> (Input, Option<Reason>) {
        let maker = match (&self.release, Source::of_repository(file)) {
            (Some((release, _)), Some(source)) => Maker::Kustomize {
                file: release.file(),
                ingredients: Ingredient::of_resource(&source),
                how: in_words(release),
            },
            _ => Maker::Author,
        };
        passed_over::read(
            &repository_path(file),
            |text| self.filling.variables.fill(text),
            maker,
            self.reading(reading),
        )
    }

    /// The file by which what it renders is known, and how that is rendered, in words.
    fn describe(&self, job: &Job) -> (String, String) {
        let (own_file, program) = match job {
            Job::Helm(_) => (self.path().join("Chart.yaml"), "helm template"),
            Job::Kustomize(_) => (kustomize::file_in(self.path()).unwrap_or_default(), "kubectl kustomize"),
        };
        let how = format!("`{}`", command(program, self.path()));
        let Some((release, _)) = &self.release else { return (repository_path(own_file).display().to_string(), how) };
        (release.file().to_string(), format!("{how} for {}", in_words(release)))
    }

    /// The manifests in what a job has printed.
    pub fn parse(&self, job: &Job, outcome: &Result<String, Failure>, recipe: &Recipe, reading: Reading) -> Input {
        let ((file, how), mut input) = (self.describe(job), Input::default());
        let text = match outcome {
            Ok(text) => self.filling.variables.fill(text),
            Err(failure) => {
                let gap = self.unjudged(job, &file, format!("cannot render {how}: {failure}"), recipe);
                input.unjudged.push(Unjudged { has_failed: true, ..gap });
                return input;
            }
        };
        let maker = match job {
            Job::Helm(chart) => {
                let release = self.release.as_ref().map(|_| file.as_str().into());
                Maker::Helm { chart: chart.folder.clone(), release, how: how.clone() }
            }
            Job::Kustomize(_) => {
                Maker::Kustomize { file: file.as_str().into(), ingredients: recipe.ingredients(), how: how.clone() }
            }
        };
        let source = Arc::new(Source::new(file.as_str(), text));
        input.read(&source, maker, self.reading(reading));
        if !input.errors.is_empty() && passed_over::excuse(&source, &input.errors) == Some(Reason::Template) {
            let line = input.errors.drain(..).find_map(|error| source.line(error.position?.line)).unwrap_or_default();
            let why = format!("what it renders still has text to fill in, as in `{}`", quote(line.trim()));
            input.unjudged.push(self.unjudged(job, &file, why, recipe));
        }
        for error in &mut input.errors {
            // The position is in the program's output, and not in the file.
            let line = error.position.take().and_then(|position| source.line(position.line)).unwrap_or_default();
            error.message = format!("{}, in `{}` as rendered by {how}", error.message, quote(line.trim()));
        }
        input
    }

    fn unjudged(&self, job: &Job, file: &str, why: String, recipe: &Recipe) -> Unjudged {
        let text = match job {
            Job::Helm(chart) => charts::excerpt(&chart.folder),
            Job::Kustomize(_) => recipe.excerpt(),
        };
        match &self.release {
            Some((manifest, _)) => Unjudged::of_object(manifest, why, &(text + &self.values)),
            None => Unjudged::of_file(file, why, &text),
        }
    }
}

fn in_words(release: &Manifest) -> String {
    format!("{} {} in {}", quote(release.kind_name()), quote(release.name()), quote(&release.file()))
}

fn is_a_plain_file(file: &Path, repository: &Repository) -> bool {
    folder::is_yaml_or_json(file)
        && file.exists()
        && !is_special(file)
        && charts::chart_of(file).is_none()
        && repository.kustomizations.reader_of(file).is_none()
}

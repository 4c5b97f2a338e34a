//! What Argo CD's Application deploys.

use std::path::Path;

use globset::{Glob, GlobMatcher};
use serde_json::{Value, json};

use super::checkout::Checkout;
use super::program::{Chart, Overlay};
use super::release::{
    CHART_IS_ELSEWHERE, Filling, Folder, PATH_IS_ELSEWHERE, Release, Target, VALUES_ARE_ELSEWHERE, items, text,
};
use crate::files::excerpt;
use crate::files::manifest::Manifest;
use crate::files::repository::charts::is_a_chart;
use crate::files::repository::folder::repository_files;
use crate::files::source::Source;
use crate::model::Field;

struct Application<'a> {
    manifest: &'a Manifest,
    checkout: &'a Checkout,
    namespace: &'a str,
    release: Release,
}

pub fn application(manifest: &Manifest, checkout: &Checkout) -> Release {
    let spec = &manifest.value()["spec"];
    let namespace = text(&spec["destination"]["namespace"]).unwrap_or("default");
    let mut application = Application { manifest, checkout, namespace, release: Release::default() };
    match spec["sources"].as_array().filter(|sources| !sources.is_empty()) {
        Some(sources) => {
            (0..).zip(sources).for_each(|(at, source)| application.add(source, &format!("/spec/sources/{at}")))
        }
        None => application.add(&spec["source"], "/spec/source"),
    }
    let creates_it = items(&spec["syncPolicy"]["syncOptions"]).any(|option| option == "CreateNamespace=true");
    let labels = spec["syncPolicy"]["managedNamespaceMetadata"]["labels"].as_object().cloned().unwrap_or_default();
    Release { new_namespace: creates_it.then(|| json!({"name": namespace, "labels": labels})), ..application.release }
}

/// The files of a folder that a source's `directory` chooses.
fn directory(folder: &Path, source: &Value) -> Folder {
    let settings = &source["directory"];
    Folder {
        overlay: Overlay { folder: folder.to_owned(), ..Overlay::default() },
        is_recursive: settings["recurse"] == true,
        include: glob(&settings["include"]),
        exclude: glob(&settings["exclude"]),
        ..Folder::default()
    }
}

fn has_jsonnet(directory: &Folder) -> bool {
    let is_jsonnet = |file: &Path| file.extension().is_some_and(|extension| extension == "jsonnet");
    repository_files(&directory.overlay.folder).files.iter().any(|file| is_jsonnet(file) && directory.takes(file))
}

/// As in Argo CD, `*` matches a slash too.
fn glob(pattern: &Value) -> Option<Box<GlobMatcher>> {
    Some(Box::new(Glob::new(text(pattern)?).ok()?.compile_matcher()))
}

impl Application<'_> {
    fn add(&mut self, source: &Value, pointer: &str) {
        let folder = text(&source["path"]).and_then(|path| self.checkout.resolve(text(&source["repoURL"]), path));
        match folder.filter(|folder| folder.is_dir() && source["chart"].is_null()) {
            None if source["chart"].is_string() => {
                self.release.lacks(CHART_IS_ELSEWHERE);
                // Its values may be here, and a baseline is to notice when they change.
                self.chart(Path::new(""), &source["helm"]);
            }
            None if source["ref"].is_string() && source["path"].is_null() => {}
            None => self.release.lacks(PATH_IS_ELSEWHERE),
            Some(folder) if !source["plugin"].is_null() || has_jsonnet(&directory(&folder, source)) => {
                self.release.lacks("a plugin or Jsonnet makes its manifests, and berth runs neither");
                let sources =
                    repository_files(&folder).files.into_iter().filter_map(|file| Source::of_repository(&file));
                self.release.excerpt.extend(sources.map(|source| excerpt::of_text(&source.text)));
            }
            Some(folder) if is_a_chart(&folder) && source["kustomize"].is_null() => {
                let chart = self.chart(&folder, &source["helm"]);
                self.release.targets.push(Target::Chart(chart));
            }
            Some(folder) => {
                let imposed_namespace = text(&source["kustomize"]["namespace"]).map(str::to_owned);
                let target = Folder {
                    overlay: self.release.overlay(self.checkout, &folder, &source["kustomize"]),
                    patches_at: Field::at("/kustomize/patches").under(pointer),
                    filling: Filling {
                        namespace: Some(self.namespace.to_owned()),
                        imposed_namespace,
                        ..Filling::default()
                    },
                    ..directory(&folder, source)
                };
                self.release.targets.push(Target::Folder(target));
            }
        }
    }

    fn chart(&mut self, folder: &Path, helm: &Value) -> Chart {
        let mut chart = Chart {
            folder: folder.to_owned(),
            release_name: text(&helm["releaseName"]).unwrap_or(self.manifest.name()).to_owned(),
            namespace: text(&helm["namespace"]).unwrap_or(self.namespace).to_owned(),
            ..Chart::default()
        };
        for path in items(&helm["valueFiles"]).filter_map(text) {
            let file = match path.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
                Some((name, path)) => {
                    let source = items(&self.manifest.value()["spec"]["sources"]).find(|source| source["ref"] == name);
                    source.and_then(|source| self.checkout.resolve(text(&source["repoURL"]), path))
                }
                None if path.starts_with('/') => self.checkout.resolve(None, path),
                None => self.checkout.below(folder, path),
            };
            self.release.take_values(&mut chart, file, helm["ignoreMissingValueFiles"] == true);
        }
        let as_an_object = helm["valuesObject"].is_object().then(|| helm["valuesObject"].to_string());
        chart.values.extend(as_an_object.or(text(&helm["values"]).map(str::to_owned)));
        for parameter in items(&helm["parameters"]) {
            let [name, value] = ["name", "value"].map(|key| parameter[key].as_str().unwrap_or_default());
            let flag = if parameter["forceString"] == true { "--set-string" } else { "--set" };
            // Helm splits at a comma, which is meant only in a list.
            let value =
                if value.starts_with('{') { value.to_owned() } else { value.replace("\\,", ",").replace(',', "\\,") };
            chart.settings.push(format!("{flag}={name}={value}"));
        }
        for parameter in items(&helm["fileParameters"]) {
            let file = text(&parameter["path"]).and_then(|path| self.checkout.below(folder, path));
            match file.as_deref().and_then(Source::of_repository) {
                Some(source) => {
                    let value = source.text.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
                    chart
                        .settings
                        .push(format!("--set-string={}={value}", text(&parameter["name"]).unwrap_or_default()));
                    self.release.value_files.extend(file);
                }
                None => self.release.lacks(VALUES_ARE_ELSEWHERE),
            }
        }
        chart
    }
}

//! What Flux's HelmRelease and Kustomization deploy.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::checkout::Checkout;
use super::program::Chart;
use super::release::{
    CHART_IS_ELSEWHERE, Filling, Folder, PATH_IS_ELSEWHERE, Release, Target, VALUES_ARE_ELSEWHERE, items, text,
};
use super::variables::Variables;
use crate::files::excerpt;
use crate::files::manifest::Manifest;
use crate::files::repository::charts::is_a_chart;
use crate::model::Field;

/// Helm's limit.
const LONGEST_NAME: usize = 53;

/// A path in the source that `source_ref` names.
fn resolve(checkout: &Checkout, manifest: &Manifest, source_ref: &Value, path: &str) -> Option<PathBuf> {
    let (kind, name) = (text(&source_ref["kind"])?, text(&source_ref["name"])?);
    let source = checkout.find(kind, text(&source_ref["namespace"]).unwrap_or(&manifest.namespace), name, manifest);
    let url = source.and_then(|source| text(&source.value()["spec"]["url"]));
    if kind == "HelmRepository" { None } else { checkout.resolve(url, path) }
}

pub fn helm_release(manifest: &Manifest, checkout: &Checkout) -> Release {
    let (spec, mut release) = (&manifest.value()["spec"], Release::default());
    let (target, source) = (text(&spec["targetNamespace"]), &spec["chart"]["spec"]);
    let resolve = |path: &Value| resolve(checkout, manifest, &source["sourceRef"], text(path)?);
    let folder = resolve(&source["chart"]).filter(|folder| is_a_chart(folder));
    if folder.is_none() {
        release.lacks(CHART_IS_ELSEWHERE);
    }
    let by_default = target.map_or(manifest.name().to_owned(), |namespace| format!("{namespace}-{}", manifest.name()));
    let name = text(&spec["releaseName"]).unwrap_or(&by_default);
    let mut chart = Chart {
        release_name: name[..name.floor_char_boundary(LONGEST_NAME)].trim_end_matches(['-', '.']).to_owned(),
        namespace: target.unwrap_or(&manifest.namespace).to_owned(),
        ..Chart::default()
    };
    for path in items(&source["valuesFiles"]) {
        release.take_values(&mut chart, resolve(path), source["ignoreMissingValuesFiles"] == true);
    }
    for reference in items(&spec["valuesFrom"]) {
        take_values_from(&mut release, &mut chart, reference, manifest, checkout);
    }
    chart.values.extend(spec["values"].is_object().then(|| spec["values"].to_string()));
    let unapplied = "its postRenderers change scheduling fields or replicas, and berth does not apply them";
    release
        .lacks_patches(items(&spec["postRenderers"]).flat_map(|each| items(&each["kustomize"]["patches"])), unapplied);
    // Older versions have other forms of patch.
    if excerpt::of_value(&spec["postRenderers"]).0.is_some() {
        release.lacks(unapplied);
    }
    release.new_namespace = (spec["install"]["createNamespace"] == true).then(|| json!({"name": chart.namespace}));
    release.targets.extend(folder.map(|folder| Target::Chart(Chart { folder, ..chart })));
    release
}

/// berth looks for no Secret.
fn take_values_from(
    release: &mut Release,
    chart: &mut Chart,
    reference: &Value,
    manifest: &Manifest,
    checkout: &Checkout,
) {
    let [kind, name] = ["kind", "name"].map(|key| text(&reference[key]).unwrap_or_default());
    let (key, path) = (text(&reference["valuesKey"]).unwrap_or("values.yaml"), text(&reference["targetPath"]));
    let found =
        checkout.find(kind, &manifest.namespace, name, manifest).and_then(|map| map.value()["data"][key].as_str());
    match (found, path) {
        (Some(value), Some(path)) => {
            chart.settings.push(format!("--set={path}={value}"));
            release.excerpt += &excerpt::of_text(&format!("{path}: {value}"));
        }
        (Some(values), None) => {
            chart.values.push(values.to_owned());
            release.excerpt += &excerpt::of_text(values);
        }
        (None, Some(path)) if !excerpt::has_a_scheduling_word(path) => {}
        (None, _) => release.lacks(VALUES_ARE_ELSEWHERE),
    }
}

/// A later source overrides an earlier one, and `substitute` overrides them all.
fn variables(manifest: &Manifest, checkout: &Checkout) -> Variables {
    let (settings, mut variables) = (&manifest.value()["spec"]["postBuild"], Variables::default());
    let sources = items(&settings["substituteFrom"]).map(|reference| {
        let [kind, name] = ["kind", "name"].map(|key| text(&reference[key]).unwrap_or_default());
        checkout.find(kind, &manifest.namespace, name, manifest).map(|map| &map.value()["data"])
    });
    for source in sources.chain([Some(&settings["substitute"])]) {
        variables.are_partly_unknown |= source.is_none();
        let entries = source.and_then(Value::as_object).into_iter().flatten();
        variables
            .values
            .extend(entries.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.replace('\n', "")))));
    }
    variables
}

pub fn kustomization(manifest: &Manifest, checkout: &Checkout) -> Release {
    let (spec, mut release) = (&manifest.value()["spec"], Release::default());
    let path = text(&spec["path"]).unwrap_or(".");
    let Some(folder) = resolve(checkout, manifest, &spec["sourceRef"], path).filter(|folder| folder.is_dir()) else {
        let is_generated = spec["sourceRef"]["kind"] == "ExternalArtifact";
        release.lacks(if is_generated {
            "berth does not work out what an ExternalArtifact holds"
        } else {
            PATH_IS_ELSEWHERE
        });
        return release;
    };
    let filling = Filling {
        namespace: None,
        imposed_namespace: text(&spec["targetNamespace"]).map(str::to_owned),
        variables: variables(manifest, checkout),
    };
    let overlay = release.overlay(checkout, &folder, spec);
    release.targets.push(Target::Folder(Folder {
        overlay,
        patches_at: Field::at("/spec/patches"),
        filling,
        is_recursive: true,
        ..Folder::default()
    }));
    release
}

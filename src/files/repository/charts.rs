//! The files of Helm charts.

use std::path::Path;

use super::folder::repository_files;
use crate::files::source::Source;
use crate::files::{excerpt, lists};

pub fn is_a_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

/// The chart of which a file is a template, or the values, or the description. A subchart's files are its parent's.
pub fn chart_of(file: &Path) -> Option<&Path> {
    let mut chart = file.ancestors().skip(1).find(|folder| {
        let first = file.strip_prefix(folder).ok().and_then(|rest| rest.iter().next()?.to_str()).unwrap_or_default();
        let is_its_own =
            matches!(first, "templates" | "Chart.yaml") || (first.starts_with("values") && folder.join(first) == file);
        is_its_own && is_a_chart(folder)
    })?;
    while let Some(parent) = chart.parent().filter(|folder| folder.ends_with("charts")).and_then(Path::parent)
        && is_a_chart(parent)
    {
        chart = parent;
    }
    Some(chart)
}

/// Whether Helm reads a file of a chart only if it is told to.
pub fn is_other_values(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("values")
        && !matches!(&*name, "values.yaml" | "values.schema.json")
        && file.parent().is_some_and(is_a_chart)
}

/// Such a one has only helpers for other charts.
pub fn is_a_library(chart: &Path) -> bool {
    let description =
        Source::of_repository(&chart.join("Chart.yaml")).and_then(|source| lists::only_document(&source).ok());
    description.is_some_and(|document| document.value["type"] == "library")
}

/// The scheduling fields of its values and templates.
pub fn excerpt(chart: &Path) -> String {
    let files = repository_files(chart).files.into_iter().filter(|file| !file.ends_with("values.schema.json"));
    let own = files.filter(|file| chart_of(file).is_some());
    own.filter_map(|file| Source::of_repository(&file)).map(|source| excerpt::of_text(&source.text)).collect()
}

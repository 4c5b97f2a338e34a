//! The files of Helm charts.

use std::collections::BTreeSet;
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

/// The text of its own files.
fn texts(chart: &Path) -> Vec<String> {
    let files = repository_files(chart).files.into_iter().filter(|file| !file.ends_with("values.schema.json"));
    let own = files.filter(|file| chart_of(file).is_some());
    own.filter_map(|file| Source::of_repository(&file)).map(|source| source.text.clone()).collect()
}

/// The last word of each `.Values.a.b` in the scheduling fields of some templates.
fn placing_values(texts: &[String]) -> BTreeSet<String> {
    let fields: String = texts.iter().map(|text| excerpt::of_text(text)).collect();
    let paths = fields.split(".Values.").skip(1).filter_map(|rest| rest.split([' ', '}', ')', '|', '\n']).next());
    paths.filter_map(|path| path.rsplit('.').next()).map(|name| format!("{name}:")).collect()
}

fn excerpt_with(values: &BTreeSet<String>, text: &str) -> String {
    let sets_a_value = |line: &str| line.split([' ', '{', ',']).any(|word| values.contains(word));
    excerpt::blocks(text, |line| excerpt::has_a_scheduling_word(line) || sets_a_value(line))
}

/// The scheduling fields of its templates, and the values that go into them.
pub fn excerpt(chart: &Path) -> String {
    let texts = texts(chart);
    let values = placing_values(&texts);
    texts.iter().map(|text| excerpt_with(&values, text)).collect()
}

/// The same of one file of values for it.
pub fn excerpt_of_values(chart: &Path, text: &str) -> String {
    excerpt_with(&placing_values(&texts(chart)), text)
}

//! From what Helm has rendered, back to its templates.

use std::path::Path;

use crate::files::source::{Place, Source, repository_path};
use crate::model::{Field, Text};

const COMMENT: &str = "# Source: ";

/// The template that each part of a stream says it comes from.
pub struct Comments(Vec<(usize, Option<Text>)>);

impl Comments {
    pub fn of(source: &Source) -> Self {
        let marks = (1..).zip(source.text.lines()).filter_map(|(number, line)| match line.strip_prefix(COMMENT) {
            // Others write such comments too, as with a URL.
            Some(path) if path.contains("/templates/") && !path.contains("://") => {
                Some((number, Some(path.trim().into())))
            }
            _ => line.starts_with("---").then_some((number, None)),
        });
        Self(marks.collect())
    }

    pub fn template_at(&self, line: usize) -> Option<Text> {
        self.0[..self.0.partition_point(|(number, _)| *number <= line)].last()?.1.clone()
    }
}

/// Helm's path begins with the chart's name, and not its folder's. A packed subchart's templates are in no file.
pub fn file(chart: &Path, template: Option<&str>) -> Text {
    let path = template.and_then(|template| chart.join(template.split_once('/')?.1).canonicalize().ok());
    let path = path.filter(|path| path.starts_with(chart)).unwrap_or_else(|| chart.join("Chart.yaml"));
    repository_path(path).display().to_string().into()
}

/// The line of the template that has the field's key, or else the nearest key above it.
pub fn place(chart: &Path, template: Option<&str>, field: &Field) -> Place {
    let file = file(chart, template);
    let Some(source) = Source::of_repository(Path::new(&file)) else { return Place::of_file(file) };
    let (mut line, mut lines) = (1, (1..).zip(source.text.lines()));
    for key in field.steps().filter(|step| step.parse::<usize>().is_err()) {
        let (key, mut below) = (format!("{key}:"), lines.clone());
        if let Some((number, _)) = below.find(|(_, text)| text.trim_start_matches([' ', '-']).starts_with(&key)) {
            (line, lines) = (number, below);
        }
    }
    Place::of_line(&source, line)
}

//! The files that no rendering has taken in, and which of them may make pods or change them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Repository, charts, command};
use crate::files::source::{Source, repository_path};
use crate::files::{Input, PassedOver, Reason, Unjudged, excerpt};

const PLACING_KEYS: [&str; 4] = ["nodeSelector:", "tolerations:", "affinity:", "topologySpreadConstraints:"];

impl Repository {
    /// `rendered` has the canonical files and folders that a program has been given.
    pub fn account_for_the_rest(&self, rendered: &BTreeSet<PathBuf>, input: &mut Input) {
        let (mut seen, mut listed_charts) = (BTreeSet::new(), BTreeSet::new());
        for (file, reason) in self.skipped.iter().filter(|(file, _)| seen.insert(repository_path(file))) {
            let whole = file.canonicalize().unwrap_or_default();
            let chart = charts::chart_of(&whole).filter(|_| matches!(reason, Reason::Chart | Reason::Ignored));
            let is_of_a_rendered_chart = chart.is_some_and(|chart| rendered.contains(chart));
            if rendered.contains(&whole) || (is_of_a_rendered_chart && !charts::is_other_values(&whole)) {
                continue;
            }
            let reader = self.kustomizations.reader_of(&whole).filter(|_| *reason == Reason::Kustomize);
            let unrendered = chart.filter(|_| *reason == Reason::Chart && !is_of_a_rendered_chart);
            let unjudged = match (unrendered, reader) {
                (Some(chart), _) if !listed_charts.insert(chart.to_owned()) || charts::is_a_library(chart) => None,
                (Some(chart), _) => {
                    let name = repository_path(chart.join("Chart.yaml")).display().to_string();
                    Some(Unjudged::of_file(&name, "a chart is judged only with --render", &charts::excerpt(chart)))
                }
                (None, Some(reader)) if whole == reader.file && self.kustomizations.changes_pods(reader) => {
                    let why = if reader.is_a_component {
                        "a component is judged only where --render builds a kustomization that uses it"
                    } else {
                        "what a kustomization changes is judged only with --render or -k"
                    };
                    Some(Unjudged::of_file(&reader.name(), why, &reader.excerpt()))
                }
                (None, _) => match chart.filter(|_| is_of_a_rendered_chart) {
                    Some(chart) => of_other_values(file, chart),
                    None => of_a_single_file(file, *reason),
                },
            };
            input.unjudged.extend(unjudged);
            let render = unrendered.map(|chart| command("helm template", chart));
            let to_build = reader.filter(|reader| !reader.is_a_component);
            let render = render.or_else(|| Some(command("kubectl kustomize", &to_build?.folder)));
            input.passed_over.push(PassedOver { file: file.display().to_string(), reason: *reason, render });
        }
    }
}

fn of_other_values(file: &Path, chart: &Path) -> Option<Unjudged> {
    let why = "no release that berth renders names these values: pipe `helm template -f` into berth, or --exclude them";
    let excerpt = charts::excerpt_of_values(chart, &Source::of_repository(file)?.text);
    Some(Unjudged::of_file(&file.display().to_string(), why, &excerpt))
}

fn has_a_placing_key(line: &str) -> bool {
    let before_a_comment = line.split('#').next().unwrap_or_default();
    let mut starts = before_a_comment.split(['{', ',']).map(|part| part.trim_start_matches([' ', '-']));
    starts.any(|start| PLACING_KEYS.iter().any(|key| start.starts_with(key)))
}

fn of_a_single_file(file: &Path, reason: Reason) -> Option<Unjudged> {
    let is_a_helmfile = file.file_stem().is_some_and(|stem| stem == "helmfile");
    let why = match reason {
        Reason::Template => "it has text to fill in: render it into `berth check -f -`, or --exclude it",
        Reason::Ignored => "it is hidden, or .gitignore matches it: name it with -f, or --exclude it",
        Reason::NotAManifest if is_a_helmfile => "berth does not run Helmfile: pipe `helmfile template` into it",
        Reason::Chart | Reason::NotAManifest => {
            "it has scheduling fields, and is no manifest, nor the values of a rendered release"
        }
        Reason::NotAFile | Reason::Kustomize | Reason::Excluded => return None,
    };
    let text = &Source::of_repository(file)?.text;
    (matches!(reason, Reason::Template | Reason::Ignored) || is_a_helmfile || text.lines().any(has_a_placing_key))
        .then(|| Unjudged::of_file(&file.display().to_string(), why, &excerpt::of_text(text)))
}

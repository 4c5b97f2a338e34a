//! `check`'s results as data. The field names are public: fields may be added, and none renamed or removed.

use serde::{Serialize, Serializer};

use super::Checked;
use super::patches::Patches;
use super::victims::Victim;
use crate::admission::PodSetRun;
use crate::admission::workload::autoscaling::Autoscaling;
use crate::analysis::baseline::Fault;
use crate::analysis::diagnostic::{self, Diagnostic, Level, ObjectRef};
use crate::explain::{Finding, Fix};
use crate::files::PassedOver;
use crate::model::{Code, Family, Operation, Text, is_default};
use crate::scheduling::{NodeSet, Placement, Verdict};
use crate::state::Snapshot;
use crate::tenancy::Mode;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    results: Vec<CheckResult<'a>>,
    errors: Vec<FileError<'a>>,
    not_checked: Vec<FileError<'a>>,
    passed_over: &'a [PassedOver],
    baseline: Vec<Fault>,
    no_longer_found: &'a [Fault],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CheckResult<'a> {
    #[serde(flatten)]
    object: &'a ObjectRef,
    allowed: bool,
    /// `unknown` too where no pod was judged, as for a Binding.
    verdict: Verdict,
    nodes: Nodes<'a>,
    preempts_on: Nodes<'a>,
    victims: &'a [Victim],
    pod_sets: Vec<PodSetResult<'a>>,
    patch: &'a [Operation],
    warnings: Vec<String>,
    message: String,
    mode: Mode,
    checked: bool,
    not_checked: Vec<Family>,
    codes: Vec<Code>,
    findings: Vec<ReportedFinding>,
    fixes: Vec<ReportedFix<'a>>,
    file: Option<Text>,
    line: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodSetResult<'a> {
    name: &'a str,
    replicas: i64,
    placeable: Option<i64>,
    estimate: bool,
    verdict: Verdict,
    nodes: Nodes<'a>,
    preempts_on: Nodes<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    autoscaler: Option<Autoscaling>,
}

/// Written as they are found, since a thousand results on a large cluster name millions of them.
struct Nodes<'a>(&'a Snapshot, Option<&'a NodeSet>);

#[derive(Serialize)]
struct ReportedFinding {
    level: Level,
    code: Code,
    field: String,
    file: Option<Text>,
    line: Option<usize>,
    message: String,
    #[serde(skip_serializing_if = "is_default")]
    known: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReportedFix<'a> {
    description: &'a str,
    /// On the pod or the template as written.
    patch: Option<Vec<Operation>>,
    /// On the whole object as written.
    object_patch: Option<Vec<Operation>>,
}

#[derive(Serialize)]
pub struct FileError<'a> {
    level: Level,
    code: Code,
    file: &'a str,
    line: Option<usize>,
    #[serde(flatten)]
    object: Option<&'a ObjectRef>,
    message: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    known: bool,
}

impl Serialize for Nodes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.1.iter().flat_map(|set| self.0.cluster.nodes.each(set)).map(|node| &node.name))
    }
}

impl<'a> CheckResult<'a> {
    fn of(snapshot: &'a Snapshot, checked: &'a Checked, diagnostics: &[Diagnostic]) -> Self {
        let decision = &checked.decision;
        let found = |diagnostic: &Diagnostic| ReportedFinding {
            level: diagnostic.weight(),
            code: diagnostic.code(),
            field: diagnostic.finding.field.to_string(),
            file: diagnostic.place.as_ref().map(|place| place.file.clone()),
            line: line_of(diagnostic),
            message: diagnostic.finding.message(),
            known: diagnostic.is_known,
        };
        let codes = decision.codes();
        let fixes = decision.all_findings().flat_map(|finding| finding.fixes.iter().map(|fix| (finding.pod_set, fix)));
        let remedy = |(pod_set, fix): (usize, &'a Fix)| {
            let patches = Patches::of(checked, pod_set, fix, &snapshot.policy().workload_kinds);
            ReportedFix { description: &fix.text, patch: patches.on_the_pod, object_patch: patches.on_the_object }
        };
        let pod_set = |run: &'a PodSetRun| PodSetResult {
            name: run.name,
            replicas: run.replicas,
            placeable: run.placeable,
            estimate: run.is_estimate,
            verdict: run.placement.as_ref().map_or(Verdict::Unknown, Placement::verdict),
            nodes: Nodes(snapshot, run.placement.as_ref().map(|each| &each.feasible)),
            preempts_on: Nodes(snapshot, run.placement.as_ref().map(|each| &each.preempts_on)),
            autoscaler: run.autoscaling,
        };
        Self {
            object: &checked.object,
            allowed: decision.allowed(),
            verdict: decision.verdict().unwrap_or(Verdict::Unknown),
            nodes: Nodes(snapshot, decision.placement.as_ref().map(|each| &each.feasible)),
            preempts_on: Nodes(snapshot, decision.placement.as_ref().map(|each| &each.preempts_on)),
            victims: &checked.victims,
            pod_sets: checked.pod_sets.iter().map(pod_set).collect(),
            patch: &decision.patch,
            warnings: decision.warnings(),
            message: decision.denial().map(Finding::message).unwrap_or_default(),
            mode: decision.mode,
            checked: !codes.contains(&Code::Unchecked),
            not_checked: checked.not_checked(snapshot),
            codes,
            findings: diagnostics.iter().map(found).collect(),
            fixes: fixes.map(remedy).collect(),
            file: checked.entry.map(|entry| entry.manifest.file()),
            line: checked.entry.and_then(|entry| entry.manifest.line()),
        }
    }
}

fn line_of(diagnostic: &Diagnostic) -> Option<usize> {
    Some(diagnostic.place.as_ref()?.position?.line)
}

fn about_files(diagnostics: &[Diagnostic], is_wanted: impl Fn(&Diagnostic) -> bool) -> Vec<FileError<'_>> {
    let wanted = diagnostics.iter().filter(|diagnostic| diagnostic.is_about_a_file() && is_wanted(diagnostic));
    wanted
        .map(|diagnostic| FileError {
            level: diagnostic.weight(),
            code: diagnostic.code(),
            file: diagnostic.place.as_ref().map_or(&diagnostic.file, |place| &place.file),
            line: line_of(diagnostic),
            object: Some(&diagnostic.object).filter(|object| !object.is_a_file()),
            message: &diagnostic.finding.headline,
            known: diagnostic.is_known,
        })
        .collect()
}

pub fn file_errors(diagnostics: &[Diagnostic]) -> Vec<FileError<'_>> {
    about_files(diagnostics, Diagnostic::fails)
}

impl<'a> Report<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        results: &'a [Checked],
        diagnostics: &'a [Diagnostic],
        passed_over: &'a [PassedOver],
        no_longer_found: &'a [Fault],
    ) -> Self {
        let result = |(at, checked)| CheckResult::of(snapshot, checked, diagnostic::of_result(diagnostics, at));
        Self {
            results: results.iter().enumerate().map(result).collect(),
            errors: file_errors(diagnostics),
            not_checked: about_files(diagnostics, |_| true),
            passed_over,
            baseline: Fault::all_of(diagnostics),
            no_longer_found,
        }
    }
}

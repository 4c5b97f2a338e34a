//! Holding results against their `berth.dev/expect` annotations.

use serde::Serialize;

use super::Checked;
use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::Finding;
use crate::explain::words::spelling;
use crate::files::{Error, Input};
use crate::model::{Code, Field};
use crate::scheduling::Verdict;

const ANNOTATION: &str = "/metadata/annotations/berth.dev~1expect";

/// One object that has the annotation. The field names are public.
#[derive(Serialize)]
pub struct Expectation<'a> {
    #[serde(skip)]
    pub checked: &'a Checked<'a>,
    #[serde(skip)]
    field: Field,
    #[serde(flatten)]
    pub object: &'a ObjectRef,
    pub passed: bool,
    pub expected: Vec<&'a str>,
    /// Every word that is true of the result.
    actual: Vec<&'static str>,
}

impl Expectation<'_> {
    fn diagnostic(&self, result: usize) -> Diagnostic {
        let text = format!("expected {}, but got {}", self.expected.join(", "), self.actual.join(", "));
        let mut finding = Finding::new(Code::Unexpected, self.field.clone(), text);
        finding.notes.extend(self.checked.decision.all_findings().map(Finding::message));
        self.checked.diagnostic(result, &finding)
    }
}

/// The outcome of `berth test`.
pub struct Suite<'a> {
    pub expectations: Vec<Expectation<'a>>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many objects have no annotation.
    pub skipped: usize,
}

impl<'a> Suite<'a> {
    pub fn of(results: &'a [Checked<'a>], input: &Input) -> Self {
        let (mut expectations, mut skipped, mut errors) = (Vec::new(), 0, Vec::new());
        for checked in results {
            match expectation(checked) {
                Some(Ok(expectation)) => expectations.push(expectation),
                Some(Err(error)) => errors.push(error),
                None => skipped += 1,
            }
        }
        let unmet = expectations.iter().enumerate().filter(|(_, each)| !each.passed);
        let mut diagnostics: Vec<_> = unmet.map(|(at, each)| each.diagnostic(at)).collect();
        diagnostics.extend(super::about_files(input).filter(Diagnostic::fails));
        diagnostics.extend(errors.iter().map(Diagnostic::unreadable));
        Self { expectations, diagnostics, skipped }
    }
}

fn vocabulary() -> impl Iterator<Item = &'static str> {
    ["allowed", "denied"]
        .into_iter()
        .chain(Verdict::ALL.map(Verdict::as_str))
        .chain(Code::ALL.iter().map(|code| code.as_str()))
}

/// `None` for an object with no annotation. It may stand on the object, on its template, or on a review's object.
fn expectation<'a>(checked: &'a Checked<'a>) -> Option<Result<Expectation<'a>, Error>> {
    let entry = checked.entry?;
    let templates = checked.pod_sets.iter().filter_map(|run| run.origins.template());
    let mut fields = ["", "/request/object"].into_iter().chain(templates).map(|root| Field::at(ANNOTATION).under(root));
    let (text, field) =
        fields.find_map(|field| Some((entry.value().pointer(field.pointer())?.as_str().unwrap_or_default(), field)))?;
    let expected: Vec<_> = text.split([',', ' ', '\n']).filter(|word| !word.is_empty()).collect();
    if let Some(word) =
        expected.iter().find(|word| !vocabulary().any(|known| known == **word)).or(expected.is_empty().then_some(&""))
    {
        let hint =
            spelling::nearest(word, vocabulary()).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        return Some(Err(entry
            .manifest
            .error(&field, &format!("{word:?} is not allowed, denied, a verdict or a finding's code{hint}"))));
    }
    let decision = &checked.decision;
    let outcome = (!checked.is_unchecked()).then_some(if decision.allowed() { "allowed" } else { "denied" });
    let codes = decision.codes().into_iter().map(Code::as_str);
    let actual: Vec<_> = outcome.into_iter().chain(decision.verdict().map(Verdict::as_str)).chain(codes).collect();
    let passed = expected.iter().all(|word| actual.contains(word));
    Some(Ok(Expectation { checked, field, object: &checked.object, passed, expected, actual }))
}

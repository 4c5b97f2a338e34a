//! The findings of an earlier run, which are known and so fail nothing.

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Diagnostic, Level, ObjectRef};
use crate::files::{Error, Source, excerpt, repository_path};
use crate::model::{Field, Text, is_default};

/// What a finding is known by. Baselines hold these, so no field may be renamed or change its meaning.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: String,
    /// Empty for a whole file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub object: String,
    pub code: Text,
    /// Without the positions in lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub field: String,
    #[serde(default, skip_serializing_if = "is_default")]
    value: Value,
    /// It failed nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    warning: bool,
}

impl Fault {
    pub fn of(diagnostic: &Diagnostic) -> Self {
        let Diagnostic { file, object, finding, value, level, .. } = diagnostic;
        let keys = finding.field.steps().filter(|step| step.parse::<usize>().is_err());
        Self {
            file: repository_path(file).display().to_string(),
            object: if object.is_a_file() { String::new() } else { object.to_string() },
            code: finding.code.as_str().into(),
            field: keys.fold(Field::default(), |field, key| field.child(&key)).to_string(),
            value: value.clone(),
            warning: *level == Level::Warning,
        }
    }

    /// Those that the diagnostics show or hide, in an order that keeps a file's changes small.
    pub fn all_of(diagnostics: &[Diagnostic]) -> Vec<Self> {
        let mut faults: Vec<_> =
            diagnostics.iter().flat_map(|each| [each].into_iter().chain(&each.hidden)).map(Self::of).collect();
        faults.sort_by_cached_key(Self::line);
        faults.dedup();
        faults
    }

    fn line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn fingerprint(&self) -> String {
        excerpt::digest(&Self { warning: false, ..self.clone() }.line())
    }
}

/// A baseline with nothing but its faults, one to a line.
pub fn file_of(faults: &[Fault]) -> String {
    let lines: Vec<_> = faults.iter().map(|fault| format!("\n{}", fault.line())).collect();
    format!("{{\"baseline\": [{}\n]}}\n", lines.join(","))
}

/// A finding as `audit` prints it, and as the `check` of 0.2.0 did.
#[derive(Deserialize)]
struct ByField {
    code: Text,
    field: String,
}

#[derive(Deserialize)]
struct OfAudit {
    findings: Vec<AuditFinding>,
}

#[derive(Deserialize)]
struct AuditFinding {
    #[serde(flatten)]
    object: ObjectRef,
    #[serde(flatten)]
    first: ByField,
    /// The workload's other faults.
    #[serde(default)]
    also: Vec<ByField>,
}

#[derive(Deserialize)]
struct OfCheck {
    baseline: Option<Vec<Fault>>,
    results: Option<Vec<CheckResult>>,
}

#[derive(Deserialize)]
struct CheckResult {
    #[serde(flatten)]
    object: ObjectRef,
    allowed: bool,
    findings: Vec<ByField>,
}

impl ByField {
    fn of(self, object: &ObjectRef, warning: bool) -> Fault {
        Fault { object: object.to_string(), code: self.code, field: self.field, warning, ..Fault::default() }
    }
}

struct Known {
    fault: Fault,
    has_occurred: bool,
}

pub struct Baseline {
    by_fingerprint: HashMap<String, Known>,
    /// It has no files or values, and its fields have their positions in lists.
    pub goes_by_field: bool,
}

fn not_a_baseline(source: &Source, command: &str, why: impl std::fmt::Display) -> Error {
    Error::in_file(&source.name, format!("a baseline is what `berth {command} -o json` prints: {why}"))
}

fn parse<T: DeserializeOwned>(source: &Source, command: &str) -> Result<T, Error> {
    serde_json::from_str(&source.text).map_err(|error| not_a_baseline(source, command, error))
}

impl Baseline {
    pub fn new(faults: impl IntoIterator<Item = Fault>, goes_by_field: bool) -> Self {
        let mut by_fingerprint = HashMap::<_, Known>::default();
        for fault in faults {
            let warning = fault.warning;
            by_fingerprint.entry(fault.fingerprint()).or_insert(Known { fault, has_occurred: false }).fault.warning &=
                warning;
        }
        Self { by_fingerprint, goes_by_field }
    }

    pub fn of_audit(source: &Source) -> Result<Self, Error> {
        let faults =
            parse::<OfAudit>(source, "audit")?.findings.into_iter().flat_map(|AuditFinding { object, first, also }| {
                [first].into_iter().chain(also).map(move |each| each.of(&object, false))
            });
        Ok(Self::new(faults, true))
    }

    pub fn of_check(source: &Source) -> Result<Self, Error> {
        match parse(source, "check")? {
            OfCheck { baseline: Some(faults), .. } => Ok(Self::new(faults, false)),
            OfCheck { results: Some(results), .. } => {
                let faults = results.into_iter().flat_map(|CheckResult { object, allowed, findings }| {
                    findings.into_iter().map(move |each| each.of(&object, allowed))
                });
                Ok(Self::new(faults, true))
            }
            _ => Err(not_a_baseline(source, "check", "it has neither `baseline` nor `results`")),
        }
    }

    /// A warning that has become a denial is new, as after a change of policy. Under `--strict` it is the same
    /// finding as before.
    fn knows(&mut self, diagnostic: &Diagnostic, object: &ObjectRef, is_strict: bool) -> bool {
        let fault = if self.goes_by_field {
            ByField { code: diagnostic.code().as_str().into(), field: diagnostic.finding.field.to_string() }
                .of(object, false)
        } else {
            Fault::of(diagnostic)
        };
        self.by_fingerprint.get_mut(&fault.fingerprint()).is_some_and(|known| {
            known.has_occurred = true;
            is_strict || !known.fault.warning || diagnostic.level == Level::Warning
        })
    }

    /// One that stands for several is known if each of those is, under its pod or its workload.
    pub fn mark(&mut self, diagnostic: &mut Diagnostic, is_strict: bool) {
        let mut parts = diagnostic.each_part().iter();
        diagnostic.is_known =
            parts.all(|part| self.knows(part, part.workload(), is_strict) || self.knows(part, &part.object, is_strict));
    }

    /// Marks those that are known, and brings out each new fault that a known one hides.
    pub fn apply(&mut self, diagnostics: Vec<Diagnostic>, is_strict: bool) -> Vec<Diagnostic> {
        let mut marked = Vec::new();
        for mut diagnostic in diagnostics {
            self.mark(&mut diagnostic, is_strict);
            let mut new = diagnostic.hidden.clone();
            new.retain(|each| !self.knows(each, &each.object, is_strict) && diagnostic.is_known && !self.goes_by_field);
            marked.push(diagnostic);
            marked.extend(new);
        }
        marked
    }

    /// Its failures that have not occurred.
    pub fn gone(self) -> Vec<Fault> {
        let gone = self.by_fingerprint.into_values().filter(|known| !known.has_occurred && !known.fault.warning);
        let mut faults: Vec<_> = gone.map(|known| known.fault).collect();
        faults.sort_by_cached_key(Fault::line);
        faults
    }
}

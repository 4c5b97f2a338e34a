//! The findings of an earlier run, which are known and so fail nothing.

use foldhash::HashSet;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Diagnostic, Level, ObjectRef};
use crate::files::{Error, Source};
use crate::model::Text;

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Key {
    kind: Text,
    namespace: Text,
    name: Text,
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
    key: Key,
    /// The workload's other faults.
    #[serde(default)]
    also: Vec<RecordedFinding>,
}

#[derive(Deserialize)]
struct OfCheck {
    results: Vec<CheckResult>,
}

#[derive(Deserialize)]
struct CheckResult {
    kind: Text,
    namespace: Text,
    name: Text,
    allowed: bool,
    findings: Vec<RecordedFinding>,
}

#[derive(Deserialize)]
struct RecordedFinding {
    code: Text,
    field: String,
}

pub struct Baseline {
    findings: HashSet<Key>,
    /// Those of them that were only warnings.
    warnings: HashSet<Key>,
}

fn parse<T: DeserializeOwned>(source: &Source, command: &str) -> Result<T, Error> {
    serde_json::from_str(&source.text).map_err(|error| {
        Error::in_file(&source.name, format!("a baseline is what `berth {command} -o json` prints: {error}"))
    })
}

impl Baseline {
    pub fn of_audit(source: &Source) -> Result<Self, Error> {
        let mut findings = HashSet::default();
        for AuditFinding { key, also } in parse::<OfAudit>(source, "audit")?.findings {
            findings.extend(also.into_iter().map(|RecordedFinding { code, field }| Key { code, field, ..key.clone() }));
            findings.insert(key);
        }
        Ok(Self { findings, warnings: HashSet::default() })
    }

    pub fn of_check(source: &Source) -> Result<Self, Error> {
        let (mut of_denied, mut warnings) = (HashSet::default(), HashSet::default());
        for CheckResult { kind, namespace, name, allowed, findings } in parse::<OfCheck>(source, "check")?.results {
            let key = |RecordedFinding { code, field }| Key {
                kind: kind.clone(),
                namespace: namespace.clone(),
                name: name.clone(),
                code,
                field,
            };
            if allowed { &mut warnings } else { &mut of_denied }.extend(findings.into_iter().map(key));
        }
        warnings.retain(|key| !of_denied.contains(key));
        Ok(Self { findings: of_denied.into_iter().chain(warnings.iter().cloned()).collect(), warnings })
    }

    /// A warning that has become a denial is new, as after a change of policy. Under `--strict` it is the same
    /// finding as before. One that stands for several is known if each of those is, under its pod or its workload.
    pub fn mark(&self, diagnostic: &mut Diagnostic, is_strict: bool) {
        let is_known = |part: &Diagnostic, object: &ObjectRef| {
            let ObjectRef { kind, namespace, name } = object.clone();
            let key =
                Key { kind, namespace, name, code: part.code().as_str().into(), field: part.finding.field.to_string() };
            let is_graver = !is_strict && diagnostic.level > Level::Warning && self.warnings.contains(&key);
            self.findings.contains(&key) && !is_graver
        };
        let mut parts = diagnostic.each_part().iter();
        diagnostic.is_known = parts.all(|part| is_known(part, part.workload()) || is_known(part, &part.object));
    }
}

//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::rules::Rule;
use crate::analysis::baseline::Fault;
use crate::analysis::{Diagnostic, Level, ObjectRef};
use crate::files::{Position, STANDARD_INPUT, repository_path};
use crate::model::Code;

/// SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
fn message(text: &str) -> Value {
    json!({"text": super::inert_lines(text, "\n").replace("](", "]\\(").replace('{', "{{").replace('}', "}}")})
}

/// GitHub makes a `file:` URI relative to the repository's root.
fn uri(file: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
    let path = repository_path(if file == STANDARD_INPUT { "stdin" } else { file });
    match percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string() {
        uri if uri.is_empty() => ".".to_owned(),
        uri if path.is_absolute() => format!("file://{uri}"),
        uri => uri,
    }
}

fn location(file: &str, position: Option<Position>) -> Value {
    let Position { line, column } = position.unwrap_or(Position::START);
    let region = json!({"startLine": line, "startColumn": column});
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}})
}

/// GitHub refuses a result with no physical location, so an object of the cluster gets a path of its own.
fn live_location(object: &ObjectRef) -> Value {
    let steps = ["cluster", &object.namespace, &object.kind, &object.name].map(|step| step.replace('/', "_"));
    let mut place = location(&steps.join("/"), None);
    place["logicalLocations"] = json!([{"fullyQualifiedName": object.to_string()}]);
    place
}

fn result(diagnostic: &Diagnostic) -> Value {
    let place = match &diagnostic.place {
        Some(place) => location(&place.file, place.position),
        None => live_location(&diagnostic.object),
    };
    json!({
        "ruleId": diagnostic.code(),
        "level": if diagnostic.fails() { "error" } else { "warning" },
        "message": message(&diagnostic.text()),
        "locations": [place],
        "partialFingerprints": {"berthFault/v1": Fault::of(diagnostic).fingerprint()},
    })
}

fn rule(code: Code) -> Value {
    let rule = Rule::of(code);
    let advice = "The result's message has the causes, and any fix that berth has tried. To accept the finding, record it in a baseline.";
    json!({
        "id": code,
        "shortDescription": message(rule.first_sentence()),
        "fullDescription": message(&format!("{}. {}", rule.topic, rule.meaning)),
        "help": message(&format!("{} {advice}", rule.meaning)),
    })
}

pub fn log(diagnostics: &[Diagnostic]) -> Value {
    let codes: BTreeSet<_> = diagnostics.iter().map(Diagnostic::code).collect();
    let rules: Vec<_> = codes.into_iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "berth", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": diagnostics.iter().all(|each| each.weight() < Level::Fatal)}],
            "columnKind": "unicodeCodePoints",
            "results": diagnostics.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

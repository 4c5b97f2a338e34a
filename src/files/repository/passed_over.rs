//! Telling a broken manifest from a file that was never meant as one.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::folder::is_yaml_or_json;
use crate::files::source::{Error, Source};
use crate::files::{Input, Maker, Reading, Reason, lists};
use crate::model::Kind;

const TEMPLATE_SUFFIXES: [&str; 8] = ["j2", "jinja", "jinja2", "tmpl", "gotmpl", "tpl", "template", "erb"];

/// Other tools have a `kind` or an `apiVersion` too, but hardly with the rest.
fn is_meant_as_an_object(document: &Value) -> bool {
    let has = |key| !document[key].is_null();
    let kind = document["kind"].as_str().unwrap_or_default();
    let is_known = Kind::all().any(|known| known.info().name == kind);
    match document {
        Value::Array(items) => items.iter().any(is_meant_as_an_object),
        _ if has("apiVersion") => has("kind") || has("metadata") || has("spec"),
        _ => (has("kind") || has("spec")) && has("metadata") || (is_known && has("spec")),
    }
}

/// For text that cannot be parsed.
fn mentions_an_object(text: &str) -> bool {
    let starts_with =
        |key: &str| text.lines().any(|line| line.trim_start_matches(['{', '-', '\t']).starts_with(&format!("{key}:")));
    starts_with("apiVersion") || starts_with("kind") || text.contains("\"apiVersion\"")
}

/// The text with a word in place of each `{{ }}`, `{% %}` and `${ }`, and without the lines that are nothing else.
fn filled_in(text: &str) -> String {
    let fill = |line: &str| {
        let mut line = line.to_owned();
        for (open, close) in [("{{", "}}"), ("{%", "%}"), ("${", "}")] {
            let (mut done, mut rest) = (String::new(), line.as_str());
            while let Some((before, after)) =
                rest.split_once(open).and_then(|(before, inside)| Some((before, inside.split_once(close)?.1)))
            {
                (done, rest) = (done + before + "x", after);
            }
            line = done + rest;
        }
        if line.trim() == "x" { "\n".to_owned() } else { line + "\n" }
    };
    text.lines().map(fill).collect()
}

/// A manifest can hold a template or a shell script of its own, so a mark counts only if it is what cannot be read.
fn is_a_template(source: &Source, errors: &[Error], is_parsed: bool) -> bool {
    if source.text.lines().any(|line| line.starts_with("{{") || line.starts_with("{%")) {
        return true;
    }
    if !is_parsed {
        return lists::documents(&Source::new("", filled_in(&source.text))).is_ok();
    }
    let line_of = |error: &Error| source.line(error.position?.line);
    errors.iter().all(|error| line_of(error).is_some_and(|line| filled_in(line).trim_end() != line.trim_end()))
}

/// Why a file that is not UTF-8 is none of berth's business, if it is not.
fn excuse_bytes(bytes: &[u8]) -> Option<Reason> {
    // Nothing can be told of text that is compressed, or in a wide encoding.
    let may_be_a_manifest = bytes.contains(&0) || mentions_an_object(&String::from_utf8_lossy(bytes));
    if may_be_a_manifest { None } else { Some(Reason::NotAManifest) }
}

/// Why a file that has these errors is none of berth's business, if it is not.
pub fn excuse(source: &Source, errors: &[Error]) -> Option<Reason> {
    if source.text.contains('\0') {
        return None;
    }
    let documents = lists::documents(source);
    let is_a_manifest = match &documents {
        Ok(documents) => documents.iter().any(|document| is_meant_as_an_object(&document.value)),
        Err(_) => mentions_an_object(&source.text),
    };
    if is_a_manifest {
        is_a_template(source, errors, documents.is_ok()).then_some(Reason::Template)
    } else {
        Some(Reason::NotAManifest)
    }
}

/// What can be read of a file in a folder, and why the rest of it is passed over, if it is.
/// `fill` gives its variables their values.
pub fn read(file: &Path, fill: impl Fn(&str) -> String, maker: Maker, reading: Reading) -> (Input, Option<Reason>) {
    let mut found = Input::default();
    let reason = match Source::read(file).map(|source| Arc::new(Source::new(source.name, fill(&source.text)))) {
        Ok(source) => {
            found.read(&source, maker, reading);
            if found.errors.is_empty() { None } else { excuse(&source, &found.errors) }
        }
        Err(error) => {
            found.errors.push(error);
            std::fs::read(file).ok().and_then(|bytes| excuse_bytes(&bytes))
        }
    };
    if reason.is_some() {
        (found.errors, found.documents) = (Vec::new(), found.entries.len());
    }
    (found, reason)
}

/// Whether a file that is not to be judged has a pod, a workload or a release in it.
pub fn makes_pods(file: &Path, reading: Reading) -> bool {
    let Some(source) = Source::of_repository(file).filter(|source| source.text.contains("apiVersion")) else {
        return false;
    };
    let mut found = Input::default();
    found.read(&source, Maker::Author, reading);
    let is_a_template =
        || excuse(&source, &found.errors) == Some(Reason::Template) && source.text.contains("containers");
    found.entries.len() + found.releases.len() + found.unjudged.len() > 0
        || (!found.errors.is_empty() && is_a_template())
}

/// Whether it is a file such as `web.yaml.j2`, from which another tool makes a manifest with pods.
pub fn is_a_template_of_pods(file: &Path) -> bool {
    let has_a_suffix = file.extension().is_some_and(|suffix| TEMPLATE_SUFFIXES.iter().any(|known| suffix == *known));
    let makes_pods = |text: &str| text.contains("containers") || text.contains("chart");
    has_a_suffix
        && is_yaml_or_json(&file.with_extension(""))
        && Source::of_repository(file).is_some_and(|source| makes_pods(&source.text))
}

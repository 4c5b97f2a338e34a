//! JUnit XML, for CI test reports.

use std::io::{self, Write};

use crate::analysis::check::Checked;
use crate::explain::Finding;
use crate::explain::words::inert;
use crate::files::Error;

pub enum Status {
    Passed,
    Failed(String),
    Skipped(String),
    Unreadable(String),
}

pub struct Case {
    pub file: String,
    pub name: String,
    pub status: Status,
    pub details: String,
}

impl Case {
    pub fn of(checked: &Checked) -> Self {
        let status = match checked.decision.denial() {
            None => Status::Passed,
            Some(denial) if checked.is_unchecked() || checked.is_excused() => Status::Skipped(denial.headline.clone()),
            Some(denial) => Status::Failed(denial.headline.clone()),
        };
        let details = checked.decision.all_findings().map(Finding::message).collect::<Vec<_>>().join("\n");
        Self {
            file: checked.entry.map_or("cluster", |entry| &entry.source.name).to_owned(),
            name: checked.title(),
            status,
            details,
        }
    }
}

/// XML 1.0 has no way to write most control characters, so they are spelt out.
fn escape(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(inert).collect();
    lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A parser would read a bare line break in an attribute as a space.
fn attribute(text: &str) -> String {
    escape(text).replace('\n', "&#10;")
}

pub fn write(out: &mut dyn Write, suite: &str, cases: impl Iterator<Item = Case>, errors: &[Error]) -> io::Result<()> {
    let unreadable = errors.iter().map(|error| Case {
        file: error.file.clone(),
        name: error.file.clone(),
        status: Status::Unreadable(error.message.clone()),
        details: error.to_string(),
    });
    let cases: Vec<_> = cases.chain(unreadable).collect();
    let failures = cases.iter().filter(|case| matches!(case.status, Status::Failed(_))).count();
    let skipped = cases.iter().filter(|case| matches!(case.status, Status::Skipped(_))).count();
    let totals = format!(r#"name="{suite}" tests="{}" failures="{failures}" errors="{}""#, cases.len(), errors.len());
    // Jenkins's schema allows `skipped` on the inner element only.
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>")?;
    writeln!(out, r#"  <testsuite {totals} skipped="{skipped}">"#)?;
    for Case { file, name, status, details } in &cases {
        write!(out, r#"    <testcase classname="{}" name="{}">"#, attribute(file), attribute(name))?;
        let (tag, message) = match status {
            Status::Passed => ("system-out", None),
            Status::Failed(message) => ("failure", Some(message)),
            Status::Skipped(message) => ("skipped", Some(message)),
            Status::Unreadable(message) => ("error", Some(message)),
        };
        if message.is_some() || !details.is_empty() {
            let message = message.map(|message| format!(r#" message="{}""#, attribute(message))).unwrap_or_default();
            write!(out, "<{tag}{message}>{}</{tag}>", escape(details))?;
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}

//! Workflow commands, which GitHub Actions shows as annotations on a pull request.

use std::io::{self, Write};

use super::inert_lines;
use crate::analysis::Diagnostic;
use crate::files::{Place, Position, STANDARD_INPUT, repository_path};

/// A line break would end the command, and let what follows be read as another.
fn message(text: &str) -> String {
    inert_lines(&text.replace('%', "%25"), "%0A")
}

fn property(text: &str) -> String {
    message(text).replace(':', "%3A").replace(',', "%2C")
}

fn place(Place { file, position, .. }: &Place) -> String {
    if file == STANDARD_INPUT {
        return String::new();
    }
    let position = position.map(|Position { line, column }| format!("line={line},col={column},")).unwrap_or_default();
    format!("file={},{position}", property(&repository_path(file).to_string_lossy()))
}

pub fn write(out: &mut dyn Write, diagnostics: &[Diagnostic], notices: &[String]) -> io::Result<()> {
    // GitHub shows only ten warnings of a step, so what was merely not checked is left to the notice.
    for diagnostic in diagnostics.iter().filter(|each| !each.is_known && (each.fails() || !each.is_about_a_file())) {
        let level = if diagnostic.fails() { "error" } else { "warning" };
        let (place, code) = (diagnostic.place.as_ref().map(place).unwrap_or_default(), diagnostic.code().as_str());
        writeln!(out, "::{level} {place}title=berth {code}::{}", message(&diagnostic.text()))?;
    }
    if !notices.is_empty() {
        writeln!(out, "::notice title=berth::{}", message(&notices.join("\n")))?;
    }
    Ok(())
}

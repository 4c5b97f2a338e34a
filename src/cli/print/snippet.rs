//! A diagnostic that points at the file, line and field, as a compiler's does.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::COLOUR;
use crate::analysis::{self, Diagnostic};
use crate::explain::words::{inert, is_unsafe, quote};
use crate::files::{Place, Position};
use crate::model::Field;

/// A longer line is minified JSON, and showing it would help nobody.
const LONGEST_LINE: usize = 400;

/// Where a field is, with its line if that can be shown.
fn point<'a>(group: Group<'a>, place: &'a Place, field: &Field) -> Group<'a> {
    let (path, label) = (inert(&place.file), quote(&field.to_string()).into_owned());
    let named = |origin| {
        group
            .clone()
            .element(origin)
            .elements((!label.is_empty()).then(|| Level::NOTE.with_name("field").message(label.clone())))
    };
    let Some(Position { line: number, column }) = place.position else { return named(Origin::path(path)) };
    let line = place.source.as_ref().and_then(|source| source.line(number)).unwrap_or_default();
    let is_legible = line.len() <= LONGEST_LINE && !line.contains(|c| c != '\t' && is_unsafe(c));
    match if is_legible { line.char_indices().nth(column - 1) } else { None } {
        Some((start, _)) => {
            let marked = AnnotationKind::Primary.span(start..line.len()).label((!label.is_empty()).then_some(label));
            group.element(Snippet::source(line).line_start(number).path(path).annotation(marked))
        }
        None => named(Origin::path(path).line(number).char_column(column)),
    }
}

/// What could not be read goes to standard error, and what was not checked is in the notices unless it fails.
pub fn is_shown(diagnostic: &Diagnostic) -> bool {
    !diagnostic.is_known && (!diagnostic.is_about_a_file() || diagnostic.level == analysis::Level::Error)
}

pub fn write(out: &mut dyn Write, diagnostics: &[Diagnostic]) -> io::Result<()> {
    diagnostics.iter().filter(|each| is_shown(each)).try_for_each(|each| write_one(out, each, &[]))
}

/// `others` name the objects that have a like finding.
pub fn write_one(out: &mut dyn Write, diagnostic: &Diagnostic, others: &[String]) -> io::Result<()> {
    let renderer = if *COLOUR { Renderer::styled() } else { Renderer::plain() }.term_width(LONGEST_LINE);
    let (finding, level) = (&diagnostic.finding, if diagnostic.fails() { Level::ERROR } else { Level::WARNING });
    let lead = if diagnostic.is_about_a_file() { format!("{}: ", diagnostic.object) } else { diagnostic.lead() };
    let mut group = Group::with_title(level.primary_title(lead + &finding.headline).id(finding.code.as_str()));
    if let Some(place) = diagnostic.place.as_ref().filter(|_| !diagnostic.object.is_a_file()) {
        group = point(group, place, &finding.field);
    }
    let causes = finding.causes.iter().map(|cause| Level::NOTE.no_name().message(&cause.text));
    let fixes =
        ["fix", "or"].into_iter().zip(&finding.fixes).map(|(name, fix)| Level::HELP.with_name(name).message(&fix.text));
    let notes = finding.notes.iter().chain(&diagnostic.origin).map(|note| Level::NOTE.message(note));
    let others = others.iter().map(|other| Level::NOTE.with_name("also").message(other));
    writeln!(out, "{}\n", renderer.render(&[group.elements(causes.chain(fixes).chain(notes).chain(others))]))
}

//! A diagnostic that points at the file, line and field, as a compiler's does.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::COLOUR;
use crate::analysis::{Diagnostic, Place};
use crate::explain::words::{inert, is_unsafe, quote};
use crate::files::Position;
use crate::model::Field;

/// A longer line is minified JSON, and showing it would help nobody.
const LONGEST_LINE: usize = 400;

/// Where a field is, with its line if that can be shown.
fn point<'a>(group: Group<'a>, place: &'a Place, field: &Field) -> Group<'a> {
    let Position { line: number, column } = place.position.unwrap_or(Position::START);
    let (path, label) = (inert(&place.file), quote(&field.to_string()).into_owned());
    let line = place.source.as_ref().and_then(|source| source.line(number)).unwrap_or_default();
    let is_legible = line.len() <= LONGEST_LINE && !line.contains(|c| c != '\t' && is_unsafe(c));
    match if is_legible { line.char_indices().nth(column - 1) } else { None } {
        Some((start, _)) => {
            let marked = AnnotationKind::Primary.span(start..line.len()).label((!label.is_empty()).then_some(label));
            group.element(Snippet::source(line).line_start(number).path(path).annotation(marked))
        }
        None => group
            .element(Origin::path(path).line(number).char_column(column))
            .element(Level::NOTE.with_name("field").message(label)),
    }
}

/// Those that are new, and are about an object. One about a whole file goes to standard error.
pub fn write(out: &mut dyn Write, diagnostics: &[Diagnostic]) -> io::Result<()> {
    let renderer = if *COLOUR { Renderer::styled() } else { Renderer::plain() }.term_width(LONGEST_LINE);
    for diagnostic in diagnostics.iter().filter(|each| !each.is_known && !each.is_about_a_file()) {
        let (finding, level) = (&diagnostic.finding, if diagnostic.fails() { Level::ERROR } else { Level::WARNING });
        let mut group =
            Group::with_title(level.primary_title(diagnostic.lead() + &finding.headline).id(finding.code.as_str()));
        if let Some(place) = &diagnostic.place {
            group = point(group, place, &finding.field);
        }
        let causes = finding.causes.iter().map(|cause| Level::NOTE.no_name().message(&cause.text));
        let fixes = ["fix", "or"]
            .into_iter()
            .zip(&finding.fixes)
            .map(|(name, fix)| Level::HELP.with_name(name).message(&fix.text));
        let notes = finding.notes.iter().map(|note| Level::NOTE.message(note));
        writeln!(out, "{}\n", renderer.render(&[group.elements(causes.chain(fixes).chain(notes))]))?;
    }
    Ok(())
}

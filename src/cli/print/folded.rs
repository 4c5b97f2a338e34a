//! A whole repository's findings, with like ones folded together.

use std::io::{self, Write};

use foldhash::HashMap;

use super::{object_and_place, snippet};
use crate::analysis::Diagnostic;
use crate::model::Code;

const MOST_WARNINGS: usize = 4;
const MOST_ERRORS: usize = 20;

/// Errors are alike if they say the same, and warnings if they have one code.
fn likeness(diagnostic: &Diagnostic) -> (Code, Option<String>) {
    (diagnostic.code(), diagnostic.fails().then(|| diagnostic.finding.message()))
}

/// The first of each kind in full, and a line for each of the others. The errors come last, next to the summary.
pub fn write(out: &mut dyn Write, diagnostics: &[Diagnostic]) -> io::Result<()> {
    let (mut groups, mut positions) = (Vec::<(&Diagnostic, Vec<&Diagnostic>)>::new(), HashMap::default());
    for diagnostic in diagnostics.iter().filter(|each| snippet::is_shown(each)) {
        let at = *positions.entry(likeness(diagnostic)).or_insert(groups.len());
        match groups.get_mut(at) {
            Some((_, others)) => others.push(diagnostic),
            None => groups.push((diagnostic, Vec::new())),
        }
    }
    groups.sort_by_key(|(first, _)| (first.fails(), !first.is_about_a_file()));
    for (first, others) in groups {
        let most = if first.fails() && !first.is_about_a_file() { MOST_ERRORS } else { MOST_WARNINGS };
        let line = |other: &&Diagnostic| {
            let name = object_and_place(other);
            let headline = &other.finding.headline;
            if *headline == first.finding.headline { name } else { format!("{name}: {headline}") }
        };
        let more = (others.len() > most).then(|| format!("{} more, which -v shows", others.len() - most));
        snippet::write_one(out, first, &others.iter().take(most).map(line).chain(more).collect::<Vec<_>>())?;
    }
    Ok(())
}

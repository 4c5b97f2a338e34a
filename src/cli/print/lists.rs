//! Tables, and lists of diagnostics about the cluster's objects.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::{BAD, paint};
use crate::analysis::Diagnostic;
use crate::explain::words::inert;

pub fn table<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = TabWriter::new(out).padding(3);
    writeln!(table, "{}", header.join("\t"))?;
    for row in rows {
        writeln!(table, "{}", row.map(|cell| inert(&cell).into_owned()).join("\t"))?;
    }
    table.flush()
}

pub fn indented(out: &mut dyn Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "  {}", inert(line)))
}

/// Prints nothing, not even the heading, if there are none.
pub fn section<'a>(
    out: &mut dyn Write,
    heading: &str,
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
) -> io::Result<()> {
    let mut diagnostics = diagnostics.into_iter().peekable();
    if diagnostics.peek().is_none() {
        return Ok(());
    }
    writeln!(out, "{heading}")?;
    for diagnostic in diagnostics {
        writeln!(out, "{} {}", paint(BAD, &format!("[{}]", diagnostic.code().as_str())), diagnostic.object)?;
        indented(out, &diagnostic.finding.message())?;
    }
    writeln!(out)
}

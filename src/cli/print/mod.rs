//! Printers. Text from a manifest or a cluster stays text in every format.

pub mod audit;
mod capacity;
pub mod changes;
pub mod check;
pub mod doctor;
mod folded;
mod github;
pub mod init;
mod junit;
mod lists;
mod notices;
mod rules;
mod sarif;
mod snippet;
pub mod test;
pub mod whatif;

use std::io::{self, Write};
use std::sync::LazyLock;

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use crate::analysis::check::Checked;
use crate::analysis::stored::unread;
use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::words::inert;
use crate::model::{Family, Text};

/// On a terminal, unless NO_COLOR or the like says otherwise.
static COLOUR: LazyLock<bool> =
    LazyLock::new(|| anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never);

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn paint(style: Style, text: &str) -> String {
    if *COLOUR { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

/// For a command whose result is a list of diagnostics.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Yaml,
    Sarif,
    Junit,
    Github,
}

/// One of a command's results, so that a test report can list those that passed.
#[derive(Clone)]
pub struct Case<'a> {
    pub object: &'a ObjectRef,
    pub file: Option<Text>,
}

impl<'a> Case<'a> {
    fn of(checked: &'a Checked) -> Self {
        Self { object: &checked.object, file: checked.entry.map(|entry| entry.manifest.file()) }
    }
}

/// The result of `check`, `test` or `audit`.
pub trait Report {
    const COMMAND: &'static str;

    fn diagnostics(&self) -> &[Diagnostic];

    /// In the order by which the diagnostics know them.
    fn cases(&self) -> Vec<Case<'_>>;

    fn data(&self) -> impl Serialize;

    /// All of the text but for its summary.
    fn text(&self, out: &mut dyn Write) -> io::Result<()>;

    fn summary(&self, out: &mut dyn Write) -> io::Result<()>;

    /// Lines about what was left out.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    fn yaml(&self, out: &mut dyn Write) -> io::Result<()> {
        yaml(out, &self.data())
    }
}

impl ReportFormat {
    pub fn write<R: Report>(self, out: &mut dyn Write, report: &R) -> io::Result<()> {
        let diagnostics = report.diagnostics();
        match self {
            Self::Text => {
                report.text(out)?;
                report.notices().iter().try_for_each(|line| writeln!(out, "{line}"))?;
                report.summary(out)
            }
            Self::Json => json(out, &report.data()),
            Self::Yaml => report.yaml(out),
            Self::Sarif => json(out, &sarif::log(diagnostics)),
            Self::Junit => junit::write(out, R::COMMAND, &report.cases(), diagnostics),
            Self::Github => github::write(out, diagnostics, &report.notices()).and_then(|()| report.summary(out)),
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

impl Format {
    pub fn write(
        self,
        out: &mut dyn Write,
        data: &impl Serialize,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::Text => text(out),
            Self::Json => json(out, data),
            Self::Yaml => yaml(out, data),
        }
    }
}

pub fn json(out: &mut dyn Write, data: &impl Serialize) -> io::Result<()> {
    // serde writes a few bytes at a time, which is slow through a trait object.
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    serde_json::to_writer_pretty(&mut out, data)?;
    writeln!(out).and_then(|()| out.flush())
}

pub fn yaml(out: &mut dyn Write, data: &impl Serialize) -> io::Result<()> {
    out.write_all(serde_saphyr::to_string(data).map_err(io::Error::other)?.as_bytes())
}

fn not_checked(out: &mut dyn Write, indent: &str, families: &[Family]) -> io::Result<()> {
    unread::finding(families).map_or(Ok(()), |finding| writeln!(out, "{indent}{}", finding.headline))
}

/// Text of several lines, with nothing else in it that could steer a terminal or break a document.
fn inert_lines(text: &str, separator: &str) -> String {
    text.split('\n').map(inert).collect::<Vec<_>>().join(separator)
}

/// A file's place, or an object with its place.
fn object_and_place(diagnostic: &Diagnostic) -> String {
    let place = diagnostic.whereabouts();
    if diagnostic.object.is_a_file() { place } else { format!("{} ({place})", diagnostic.object) }
}

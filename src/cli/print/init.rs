//! The values file that `init` prints.

use std::io::{self, Write};

use serde_json::Value;

use crate::analysis::Diagnostic;
use crate::analysis::init::Proposal;
use crate::analysis::init::entry::{Content, Entry};
use crate::explain::words::{self, inert};

/// On one line.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => words::yaml(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", words::yaml(key), flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

/// An entry that is not set has `# ` before each of its lines, so that taking that away sets it.
fn lines(entry: &Entry, is_within_a_comment: bool) -> Vec<String> {
    let lead = entry.key.as_ref().map_or("-".to_owned(), |key| format!("{}:", words::yaml(key)));
    let is_commented = !is_within_a_comment && !entry.is_set();
    let own = match &entry.content {
        Content::Nothing => Vec::new(),
        Content::Entries(_) if entry.is_empty() => return Vec::new(),
        Content::Value(value) => vec![format!("{lead} {}", flow(value))],
        Content::Entries(entries) => {
            let inner = entries.iter().flat_map(|inner| lines(inner, is_within_a_comment || is_commented));
            [lead].into_iter().chain(inner.map(|line| format!("  {line}"))).collect()
        }
    };
    let evidence = entry.evidence.iter().map(|text| format!("# {}", inert(text)));
    evidence.chain(own.into_iter().map(|line| if is_commented { format!("# {line}") } else { line })).collect()
}

fn commented(out: &mut dyn Write, heading: &str, diagnostics: &[Diagnostic]) -> io::Result<()> {
    if !diagnostics.is_empty() {
        writeln!(out, "\n# {heading}")?;
    }
    for diagnostic in diagnostics {
        writeln!(out, "# [{}] {}", diagnostic.code().as_str(), diagnostic.object)?;
        diagnostic.finding.message().lines().try_for_each(|line| writeln!(out, "#   {}", inert(line)))?;
    }
    Ok(())
}

pub fn values(out: &mut dyn Write, Proposal { values, obstacles }: &Proposal) -> io::Result<()> {
    writeln!(out, "# Values for berth's chart, from `berth init`. What it is unsure of is commented out.")?;
    writeln!(out, "# To check an edit: berth audit --policy values.yaml")?;
    for entry in values {
        writeln!(out, "\n{}", lines(entry, false).join("\n"))?;
    }
    commented(out, "Obstacles to enforce mode:", &obstacles.blocking)?;
    commented(out, "These cannot run today, and `berth audit` reports them:", &obstacles.harmless)
}

//! What `audit` prints.

use std::io::{self, Write};

use foldhash::HashSet;
use serde::Serialize;

use super::lists::{section, table};
use super::{Case, Report};
use crate::analysis::Diagnostic;
use crate::analysis::audit::{Audit, Sections};
use crate::explain::words::{count, some};
use crate::model::Text;

impl Report for Audit {
    const COMMAND: &'static str = "berth audit";

    fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    fn cases(&self) -> Vec<Case<'_>> {
        Vec::new()
    }

    fn data(&self) -> impl Serialize {
        self.sections()
    }

    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Sections { groups, findings, mut pending, unguarded, not_checked } = self.sections();
        let list = |names: &[Text]| if names.is_empty() { "-".to_owned() } else { some(names.iter(), 5) };
        if groups.is_empty() {
            writeln!(out, "no group is guarded: no namespace has the group label, and the policy names none")?;
        } else {
            let rows = groups.iter().map(|group| {
                [group.name.to_string(), list(&group.nodes), list(&group.namespaces), list(&group.guests)]
            });
            table(out, ["GROUP", "NODES", "NAMESPACES", "GUESTS"], rows)?;
        }
        writeln!(out)?;

        let heading =
            if findings.iter().any(|each| each.is_known) { "New since the baseline:" } else { "Wrong today:" };
        section(out, heading, findings.iter().copied().filter(|each| !each.is_known))?;
        let told: HashSet<_> = findings.iter().map(|each| each.text()).collect();
        pending.retain(|each| !told.contains(&each.text()));
        section(out, "Pending:", pending)?;
        section(out, "Not guarded:", unguarded)?;
        super::not_checked(out, "", not_checked)
    }

    fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let findings = self.sections().findings;
        let known = match findings.iter().filter(|each| each.is_known).count() {
            0 => String::new(),
            known => format!(", {known} of them in the baseline"),
        };
        writeln!(out, "{}, {}{known}", count(self.groups.len(), "group"), count(findings.len(), "finding"))
    }
}

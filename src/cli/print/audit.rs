//! What `audit` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::lists::{section, table};
use super::{Case, Report, capacity};
use crate::analysis::Diagnostic;
use crate::analysis::audit::{Audit, Sections};
use crate::explain::words::{count, some};
use crate::model::{Family, Text};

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
        let Sections { groups, shared, findings, waiting, daemon_sets, unguarded, not_checked, .. } = self.sections();
        let list = |names: &[Text]| if names.is_empty() { "-".to_owned() } else { some(names.iter(), 5) };
        if groups.is_empty() {
            writeln!(out, "no group: no namespace here has the group label or is claimed by the policy")?;
        } else {
            let rows = groups.iter().map(|group| {
                [group.name.to_string(), list(&group.own.nodes), list(&group.namespaces), list(&group.guests)]
            });
            table(out, ["GROUP", "NODES", "NAMESPACES", "GUESTS"], rows)?;
        }
        if !not_checked.contains(&Family::Pods) {
            writeln!(out)?;
            let rows = groups.iter().map(|group| (group.name.as_str(), &group.own)).chain([("(shared)", shared)]);
            let with_nodes = rows.filter(|(_, own)| !own.nodes.is_empty());
            capacity::write(out, with_nodes.map(|(name, own)| (name, &own.capacity)))?;
        }

        let heading =
            if findings.iter().any(|each| each.is_known) { "New since the baseline:" } else { "Wrong today:" };
        section(out, heading, findings.iter().copied().filter(|each| !each.is_known))?;
        section(out, "Pending:", waiting)?;
        section(out, "Not on every tenant's nodes, which may be as intended:", daemon_sets)?;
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

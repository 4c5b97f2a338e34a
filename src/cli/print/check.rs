//! What `check` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::{BAD, Case, DOUBTFUL, GOOD, Report, paint, passed_over, snippet};
use crate::admission::workload::autoscaling::Autoscaling;
use crate::analysis::check::{Checked, report};
use crate::analysis::{Diagnostic, Level, diagnostic};
use crate::explain::words::{count, inert, quote, some};
use crate::files::PassedOver;
use crate::scheduling::{Placement, Verdict};
use crate::state::Snapshot;

pub struct CheckReport<'a> {
    pub snapshot: &'a Snapshot,
    pub results: &'a [Checked<'a>],
    pub diagnostics: &'a [Diagnostic],
    pub passed_over: &'a [PassedOver],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Allowed,
    /// It is denied only for what a baseline has.
    Known,
    Unchecked,
    Denied,
}

impl CheckReport<'_> {
    fn standings(&self) -> impl Iterator<Item = (&Checked<'_>, Standing)> {
        self.results.iter().enumerate().map(|(at, checked)| {
            let diagnostics = diagnostic::of_result(self.diagnostics, at);
            let has_a_known_error = diagnostics.iter().any(|each| each.is_known && each.level == Level::Error);
            let standing = if checked.decision.allowed() {
                Standing::Allowed
            } else if has_a_known_error && !diagnostics.iter().any(Diagnostic::fails) {
                Standing::Known
            } else if checked.is_unchecked() {
                Standing::Unchecked
            } else {
                Standing::Denied
            };
            (checked, standing)
        })
    }
}

impl Report for CheckReport<'_> {
    const COMMAND: &'static str = "berth check";

    fn diagnostics(&self) -> &[Diagnostic] {
        self.diagnostics
    }

    fn cases(&self) -> Vec<Case<'_>> {
        self.results.iter().map(Case::of).collect()
    }

    fn data(&self) -> impl Serialize {
        report::Report::new(self.snapshot, self.results, self.diagnostics, self.passed_over)
    }

    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        snippet::write(out, self.diagnostics)?;
        for (checked, standing) in self.standings() {
            result(out, self.snapshot, checked, standing)?;
        }
        if self.results.is_empty() { Ok(()) } else { writeln!(out) }
    }

    fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let tally = |wanted| self.standings().filter(|(_, standing)| *standing == wanted).count();
        let warned = self.results.iter().filter(|each| each.decision.allowed() && each.decision.code().is_some());
        let objects = count(self.results.len(), "object");
        write!(out, "{objects}: {} allowed, {} denied", tally(Standing::Allowed), tally(Standing::Denied))?;
        for (number, what) in [
            (warned.count(), "with warnings"),
            (tally(Standing::Unchecked), "unchecked"),
            (tally(Standing::Known), "in the baseline"),
            (self.diagnostics.iter().filter(|each| each.is_about_a_file()).count(), "could not be read"),
        ] {
            if number > 0 {
                write!(out, ", {number} {what}")?;
            }
        }
        writeln!(out)
    }

    fn notices(&self) -> Vec<String> {
        passed_over::lines(self.passed_over)
    }

    /// The pods as they would be stored.
    fn yaml(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut pods = self.results.iter().filter(|checked| checked.decision.allowed()).flat_map(Checked::stored);
        pods.try_for_each(|pod| writeln!(out, "---").and_then(|()| super::yaml(out, &pod)))
    }
}

fn verdict(snapshot: &Snapshot, placement: &Placement) -> String {
    if placement.verdict() != Verdict::Fits {
        return placement.verdict().as_str().to_owned();
    }
    let mut names: Vec<_> =
        snapshot.cluster.nodes.each(&placement.feasible).take(4).map(|node| node.name.as_str()).collect();
    let more = if names.len() > 3 { ", ..." } else { "" };
    names.truncate(3);
    format!("fits on {}{more}", some(names.into_iter(), 3))
}

fn result(out: &mut dyn Write, snapshot: &Snapshot, checked: &Checked, standing: Standing) -> io::Result<()> {
    let decision = &checked.decision;
    let word = match standing {
        Standing::Allowed => paint(GOOD, "allowed"),
        Standing::Known => paint(DOUBTFUL, "known"),
        Standing::Unchecked => paint(DOUBTFUL, "unchecked"),
        Standing::Denied => paint(BAD, "denied"),
    };
    let has_several = checked.pod_sets.len() > 1;
    match decision.placement.as_ref().filter(|placement| decision.allowed() || placement.verdict() != Verdict::Fits) {
        Some(worst) if has_several => writeln!(out, "{word} {}: {}", checked.object, worst.verdict().as_str())?,
        Some(placement) => writeln!(out, "{word} {}: {}", checked.object, verdict(snapshot, placement))?,
        None => writeln!(out, "{word} {}", checked.object)?,
    }
    for run in &checked.pod_sets {
        let about = if run.is_estimate { " (an estimate)" } else { "" };
        let is_worth_saying = |placed: &i64| {
            run.replicas > 1
                && run.placement.as_ref().is_some_and(|placement| *placed > 0 || placement.verdict() != Verdict::Never)
        };
        let count = run
            .placeable
            .filter(is_worth_saying)
            .map(|placed| format!("{placed} of {} can be placed{about}", run.replicas));
        match (&run.placement, count) {
            (Some(placement), count) if has_several => {
                let count = count.map(|count| format!("; {count}")).unwrap_or_default();
                writeln!(out, "  {} x{}: {}{count}", quote(run.name), run.replicas, verdict(snapshot, placement))?;
            }
            (_, Some(count)) => writeln!(out, "  {count}")?,
            _ => {}
        }
        if let Some(Autoscaling { min_replicas, max_replicas, placeable: Some(room) }) = run.autoscaling {
            writeln!(
                out,
                "  its autoscaler keeps {min_replicas} to {max_replicas} replicas, and there is room for {room}"
            )?;
        }
    }
    super::not_checked(out, "  ", &checked.not_checked(snapshot))?;
    let patch = if decision.allowed() { decision.patch.as_slice() } else { &[] };
    patch.iter().try_for_each(|operation| {
        let value = operation.value.as_ref().map(|value| format!(" {}", inert(value.get()))).unwrap_or_default();
        writeln!(out, "  patch: {} {}{value}", operation.op, inert(&operation.path))
    })
}

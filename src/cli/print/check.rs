//! What `check` prints.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::{BAD, Case, DOUBTFUL, GOOD, Report, folded, notices, paint, snippet};
use crate::admission::workload::autoscaling::Autoscaling;
use crate::analysis::baseline::Fault;
use crate::analysis::check::{Checked, report};
use crate::analysis::stored::unread;
use crate::analysis::{Diagnostic, Level, diagnostic};
use crate::explain::words::{count, inert, quote, some};
use crate::files::{Entry, PassedOver};
use crate::scheduling::{Placement, Verdict};
use crate::state::Snapshot;

pub struct CheckReport<'a> {
    pub snapshot: &'a Snapshot,
    pub results: &'a [Checked<'a>],
    pub diagnostics: &'a [Diagnostic],
    pub passed_over: &'a [PassedOver],
    /// What the baseline has, and the run has not.
    pub gone: &'a [Fault],
    pub is_verbose: bool,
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
    fn lists_every_object(&self) -> bool {
        self.is_verbose || self.results.len() == 1
    }

    /// For the objects that have no lines of their own to say it in.
    fn unread(&self) -> Vec<String> {
        let mut tally = BTreeMap::<_, usize>::new();
        for checked in self.results.iter().filter(|each| !self.lists_every_object() && each.decision.allowed()) {
            if let Some(finding) = unread::finding(&checked.not_checked(self.snapshot)) {
                *tally.entry(finding.headline).or_default() += 1;
            }
        }
        tally.into_iter().map(|(what, objects)| format!("for {}, {what}", count(objects, "object"))).collect()
    }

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
        report::Report::new(self.snapshot, self.results, self.diagnostics, self.passed_over, self.gone)
    }

    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_verbose || (self.results.len() == 1 && !self.diagnostics.iter().any(Diagnostic::is_about_a_file)) {
            snippet::write(out, self.diagnostics)?;
        } else {
            folded::write(out, self.diagnostics)?;
        }
        if self.lists_every_object() && !self.results.is_empty() {
            self.standings().try_for_each(|(checked, standing)| result(out, self, checked, standing))?;
            writeln!(out)?;
        }
        self.unread().iter().try_for_each(|line| writeln!(out, "{line}"))
    }

    fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let tally = |wanted| self.standings().filter(|(_, standing)| *standing == wanted).count();
        let warned = self.results.iter().filter(|each| each.decision.allowed() && each.decision.code().is_some());
        let objects = count(self.results.len(), "object");
        write!(out, "{objects}: {} allowed, {} denied", tally(Standing::Allowed), tally(Standing::Denied))?;
        let stuck = self
            .results
            .iter()
            .filter(|each| each.decision.allowed() && each.decision.verdict() == Some(Verdict::Never));
        let about_files = || self.diagnostics.iter().filter(|each| each.is_about_a_file());
        for (number, what) in [
            (warned.count(), "with warnings"),
            (stuck.count(), "that no node can run"),
            (tally(Standing::Unchecked), "unchecked"),
            (tally(Standing::Known), "in the baseline"),
            (about_files().filter(|each| each.weight() == Level::Fatal).count(), "could not be read"),
        ] {
            if number > 0 {
                write!(out, ", {number} {what}")?;
            }
        }
        let unjudged = about_files().filter(|each| each.weight() < Level::Fatal).count();
        match (unjudged, about_files().filter(|each| each.is_known).count()) {
            (0, _) => writeln!(out),
            (_, 0) => writeln!(out, "; {unjudged} more not checked"),
            (_, known) => writeln!(out, "; {unjudged} more not checked, {known} of them in the baseline"),
        }
    }

    fn notices(&self) -> Vec<String> {
        let Self { diagnostics, passed_over, gone, is_verbose, .. } = *self;
        [
            notices::not_checked(diagnostics, is_verbose),
            notices::passed_over(passed_over, is_verbose),
            notices::gone(gone, is_verbose),
        ]
        .concat()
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

fn result(out: &mut dyn Write, report: &CheckReport, checked: &Checked, standing: Standing) -> io::Result<()> {
    let (snapshot, decision) = (report.snapshot, &checked.decision);
    let word = match (standing, decision.verdict()) {
        (Standing::Allowed, Some(Verdict::Never)) => paint(DOUBTFUL, "stuck"),
        (Standing::Allowed, Some(Verdict::Unknown)) => paint(DOUBTFUL, "unsure"),
        (Standing::Allowed, _) => paint(GOOD, "allowed"),
        (Standing::Known, _) => paint(DOUBTFUL, "known"),
        (Standing::Unchecked, _) => paint(DOUBTFUL, "unchecked"),
        (Standing::Denied, _) => paint(BAD, "denied"),
    };
    write!(out, "{word} {}", checked.object)?;
    if let Some(Entry { manifest, .. }) = checked.entry.filter(|_| report.is_verbose) {
        let line = manifest.line().map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, " ({}{line})", quote(&manifest.file()))?;
    }
    let has_several = checked.pod_sets.len() > 1;
    match decision.placement.as_ref().filter(|placement| decision.allowed() || placement.verdict() != Verdict::Fits) {
        Some(worst) if decision.allowed() && worst.verdict() == Verdict::Never => {
            writeln!(out, ": berth would admit it, and no node can run it")?;
        }
        Some(worst) if has_several => writeln!(out, ": {}", worst.verdict().as_str())?,
        Some(placement) => writeln!(out, ": {}", verdict(snapshot, placement))?,
        None => writeln!(out)?,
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

//! `audit` and `whatif` for people.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::{BAD, GOOD, paint};
use crate::analysis::audit::Audit;
use crate::analysis::domains::{Domain, Domains};
use crate::analysis::whatif::{Effects, Eviction};
use crate::analysis::{Problem, Replacement};
use crate::explain::words::{self, count, inert, some};
use crate::model::{Family, Text};

fn table<const N: usize>(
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

fn indented(out: &mut dyn Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "  {}", inert(line)))
}

pub(super) fn problems(out: &mut dyn Write, heading: &str, problems: &[Problem]) -> io::Result<()> {
    if !problems.is_empty() {
        writeln!(out, "{heading}")?;
    }
    for Problem { code, kind, namespace, name, message, .. } in problems {
        let slash = if namespace.is_empty() { "" } else { "/" };
        writeln!(
            out,
            "{} {} {}{slash}{}",
            paint(BAD, &format!("[{}]", code.as_str())),
            inert(kind),
            inert(namespace),
            inert(name)
        )?;
        indented(out, message)?;
    }
    if problems.is_empty() { Ok(()) } else { writeln!(out) }
}

pub fn audit(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    let list = |names: &[Text]| if names.is_empty() { "-".to_owned() } else { some(names.iter(), 5) };
    if audit.groups.is_empty() {
        writeln!(out, "no group is guarded: no namespace has the group label, and the policy names none")?;
    } else {
        let rows = audit
            .groups
            .iter()
            .map(|group| [group.name.to_string(), list(&group.nodes), list(&group.namespaces), list(&group.guests)]);
        table(out, ["GROUP", "NODES", "NAMESPACES", "GUESTS"], rows)?;
    }
    writeln!(out)?;
    let (known, new): (Vec<_>, Vec<_>) = audit.findings.iter().cloned().partition(|problem| problem.known);
    problems(out, if known.is_empty() { "Wrong today:" } else { "New since the baseline:" }, &new)?;
    let is_told = |pending: &&Problem| {
        let same = |told: &Problem| {
            (&told.namespace, &told.name, &told.message) == (&pending.namespace, &pending.name, &pending.message)
        };
        audit.findings.iter().any(same)
    };
    problems(out, "Pending:", &audit.pending.iter().filter(|pending| !is_told(pending)).cloned().collect::<Vec<_>>())?;
    problems(out, "Not guarded:", &audit.unguarded)?;
    super::not_checked(out, "", &audit.not_checked)?;
    let known = if known.is_empty() { String::new() } else { format!(", {} of them in the baseline", known.len()) };
    writeln!(out, "{}, {}{known}", count(audit.groups.len(), "group"), count(audit.findings.len(), "finding"))
}

fn eviction(eviction: &Eviction) -> [String; 5] {
    let when =
        if eviction.after_seconds == 0 { "at once".to_owned() } else { format!("after {} s", eviction.after_seconds) };
    let then = match eviction.replacement {
        Replacement::Fits => "moves to a node that fits",
        Replacement::NewNode => "waits for a new node",
        Replacement::Nowhere => "nowhere to go",
        Replacement::NotRecreated => "not recreated",
    };
    [
        format!("{}/{}", eviction.namespace, eviction.name),
        eviction.node.to_string(),
        when,
        eviction.cause.clone(),
        then.to_owned(),
    ]
}

pub fn effects(out: &mut dyn Write, effects: &Effects) -> io::Result<()> {
    let Effects { evictions, stranded, misplaced, waiting, not_checked, blocked } = effects;
    if !evictions.is_empty() {
        table(out, ["EVICTED", "NODE", "WHEN", "WHY", "THEN"], evictions.iter().map(eviction))?;
        writeln!(out)?;
    }
    let homeless: Vec<_> = evictions.iter().filter(|eviction| eviction.replacement == Replacement::Nowhere).collect();
    for eviction in &homeless {
        writeln!(out, "{} {}/{}", paint(BAD, "nowhere to go:"), inert(&eviction.namespace), inert(&eviction.name))?;
        indented(out, &eviction.message).and_then(|()| writeln!(out))?;
    }
    problems(out, "These stop the drain:", blocked)?;
    problems(out, "These become never:", stranded)?;
    problems(out, "These would have to wait for their next pod:", waiting)?;
    problems(out, "These keep running where they may not, and need a restart:", misplaced)?;
    super::not_checked(out, "", not_checked)?;
    let extras = [(waiting.len(), "would wait"), (misplaced.len(), "to restart")];
    let extras: String =
        extras.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    writeln!(
        out,
        "{} evicted, {} with nowhere to go, {} stranded{extras}",
        count(evictions.len(), "pod"),
        homeless.len(),
        stranded.len()
    )
}

pub fn drain(out: &mut dyn Write, outcome: &Effects, survives: bool) -> io::Result<()> {
    effects(out, outcome)?;
    let growing = outcome.evictions.iter().filter(|eviction| eviction.replacement == Replacement::NewNode);
    match growing.map(|eviction| format!("{}/{}", eviction.namespace, eviction.name)).collect::<Vec<_>>() {
        _ if survives => writeln!(out, "{}", paint(GOOD, "the drain completes, with room for every pod")),
        _ if !outcome.blocked.is_empty() => writeln!(out, "{}", paint(BAD, "the drain does not complete")),
        growing if outcome.count(Replacement::Nowhere) == 0 => {
            writeln!(
                out,
                "{} {}",
                paint(BAD, "the drain completes, but only a new node has room for:"),
                some(growing.iter(), 5)
            )
        }
        _ => writeln!(out, "{}", paint(BAD, "the drain completes, but not every pod has room")),
    }
}

/// The first thing that a domain does not survive for.
fn obstacle(effects: &Effects) -> Option<String> {
    let stuck = |replacement, words: &str| {
        let eviction = effects.evictions.iter().find(|eviction| eviction.replacement == replacement)?;
        Some(format!("{}/{} {words}", eviction.namespace, eviction.name))
    };
    let named = |problem: &Problem| {
        format!("{} {}/{}: {}", problem.kind, problem.namespace, problem.name, problem.code.as_str())
    };
    (effects.blocked.first().map(named))
        .or_else(|| stuck(Replacement::Nowhere, "has nowhere to go"))
        .or_else(|| effects.first_stranded().map(named))
        .or_else(|| stuck(Replacement::NewNode, "waits for a new node"))
}

pub fn domains(out: &mut dyn Write, Domains { label, domains }: &Domains) -> io::Result<()> {
    let row = |Domain { value, nodes, survives, effects }: &Domain| {
        [
            words::value(value).into_owned(),
            nodes.to_string(),
            effects.evictions.len().to_string(),
            effects.count(Replacement::NewNode).to_string(),
            effects.count(Replacement::Nowhere).to_string(),
            effects.stranded.len().to_string(),
            if *survives { "yes".to_owned() } else { format!("no: {}", obstacle(effects).unwrap_or_default()) },
        ]
    };
    table(out, ["VALUE", "NODES", "EVICTED", "NEW NODE", "NOWHERE", "STRANDED", "SURVIVES"], domains.iter().map(row))?;
    writeln!(out)?;
    let unread = Family::ALL
        .into_iter()
        .filter(|family| domains.iter().any(|domain| domain.effects.not_checked.contains(family)));
    super::not_checked(out, "", &unread.collect::<Vec<_>>())?;
    let failed: Vec<_> = domains.iter().filter(|domain| !domain.survives).collect();
    let hint = match (&domains[..], failed.first()) {
        (_, None) => None,
        ([_], Some(only)) => {
            effects(out, &only.effects)?;
            None
        }
        (_, Some(first)) => Some(format!("; for the causes, add -l {}", words::shell_pair(label, &first.value))),
    };
    writeln!(
        out,
        "{} of {} survived{}",
        domains.len() - failed.len(),
        count(domains.len(), "domain"),
        hint.unwrap_or_default()
    )
}

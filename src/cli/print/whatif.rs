//! What `whatif` prints for people.

use std::io::{self, Write};

use foldhash::HashSet;

use super::lists::{indented, section, table};
use super::{BAD, GOOD, paint};
use crate::analysis::whatif::domains::{Domain, Domains};
use crate::analysis::whatif::effects::{Effects, Eviction};
use crate::analysis::{Diagnostic, Replacement};
use crate::explain::words::{self, count, inert, some};
use crate::model::Family;

const NEW_POOLS: &str = "These nodes, and the others of their pools, cannot take the pods yet:";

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
    let Effects { evictions, stranded, misplaced, waiting, not_checked, blocked, unlabelled } = effects;
    if !evictions.is_empty() {
        table(out, ["EVICTED", "NODE", "WHEN", "WHY", "THEN"], evictions.iter().map(eviction))?;
        writeln!(out)?;
    }
    let homeless: Vec<_> = evictions.iter().filter(|eviction| eviction.replacement == Replacement::Nowhere).collect();
    for eviction in &homeless {
        writeln!(out, "{} {}/{}", paint(BAD, "nowhere to go:"), inert(&eviction.namespace), inert(&eviction.name))?;
        indented(out, &eviction.message).and_then(|()| writeln!(out))?;
    }
    section(out, "These stop the drain:", blocked)?;
    section(out, "These become never:", stranded)?;
    section(out, "These would have to wait for their next pod:", waiting)?;
    section(out, "These keep running where they may not, and need a restart:", misplaced)?;
    section(out, NEW_POOLS, unlabelled)?;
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
    let named = |problem: &Diagnostic| format!("{}: {}", problem.object, problem.code().as_str());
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
    if domains.len() > 1 {
        let mut told = HashSet::default();
        let unlabelled = domains.iter().flat_map(|domain| &domain.effects.unlabelled);
        section(out, NEW_POOLS, unlabelled.filter(|each| told.insert(&each.finding.headline)))?;
    }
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

//! What `whatif` prints for people.

use std::io::{self, Write};

use foldhash::HashSet;

use super::lists::{indented, section, table};
use super::{BAD, GOOD, paint};
use crate::analysis::Replacement;
use crate::analysis::whatif::domains::{Domain, Domains};
use crate::analysis::whatif::effects::{Effects, Eviction};
use crate::analysis::whatif::scenario::Change;
use crate::explain::words::{self, count, inert, some};
use crate::model::Family;

const NEW_POOLS: &str = "These nodes, and the others of their pools, cannot take the pods yet:";
const ESTIMATE: &str =
    "an estimate: the scheduler's order, or the size of new nodes, could change which pods get a node";

fn name(eviction: &Eviction) -> String {
    format!("{}/{}", eviction.namespace, eviction.name)
}

fn waits_for_the_deletion(eviction: &Eviction) -> bool {
    matches!(eviction.once_deleted, Some(Replacement::Fits | Replacement::NewNode))
}

fn eviction(eviction: &Eviction) -> [String; 5] {
    let when =
        if eviction.after_seconds == 0 { "at once".to_owned() } else { format!("after {} s", eviction.after_seconds) };
    let then = match (eviction.replacement, &eviction.to) {
        (Replacement::Fits, Some(node)) => &format!("moves to {node}"),
        (Replacement::Fits, None) => "moves",
        (Replacement::MayReturn, _) => "may come back to its node",
        (Replacement::NewNode, _) => "waits for a new node",
        (Replacement::Nowhere, _) if eviction.placeholder => "stays Pending, as a placeholder may",
        (Replacement::Nowhere, _) if waits_for_the_deletion(eviction) => "starts once the Node objects are deleted",
        (Replacement::Nowhere, _) => "nowhere to go",
        (Replacement::Unknown, _) => "unknown",
        (Replacement::NotRecreated, _) if eviction.is_lost => "lost for good",
        (Replacement::NotRecreated, _) => "not recreated",
    };
    [name(eviction), eviction.node.to_string(), when, eviction.cause.clone(), then.to_owned()]
}

fn details(out: &mut dyn Write, effects: &Effects) -> io::Result<()> {
    let Effects { evictions, stranded, misplaced, waiting, .. } = effects;
    if !evictions.is_empty() {
        table(out, ["EVICTED", "NODE", "WHEN", "WHY", "THEN"], evictions.iter().map(eviction))?;
        writeln!(out)?;
    }
    for eviction in effects.with(Replacement::Nowhere).chain(effects.with(Replacement::Unknown)) {
        let heading = match eviction.replacement {
            Replacement::Unknown => "could not be judged:",
            _ if waits_for_the_deletion(eviction) => "not until the Node objects are deleted:",
            _ => "nowhere to go:",
        };
        writeln!(out, "{} {}", paint(BAD, heading), inert(&name(eviction)))?;
        indented(out, &eviction.message).and_then(|()| writeln!(out))?;
    }
    section(out, "These stop the drain:", &effects.blocked)?;
    section(out, "These go down on the way:", &effects.interrupted)?;
    section(out, "These become never:", stranded)?;
    section(out, "These would have to wait for their next pod:", waiting)?;
    section(out, "These keep running where they may not, and need a restart:", misplaced)?;
    section(out, NEW_POOLS, &effects.unlabelled)?;
    super::not_checked(out, "", &effects.not_checked)?;
    let extras = [(waiting.len(), "would wait"), (misplaced.len(), "to restart")];
    let extras: String =
        extras.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    let (evicted, homeless) = (count(evictions.len(), "pod"), effects.with(Replacement::Nowhere).count());
    writeln!(out, "{evicted} evicted, {homeless} with nowhere to go, {} stranded{extras}", stranded.len())
}

pub fn outcome(out: &mut dyn Write, effects: &Effects, change: &Change) -> io::Result<()> {
    details(out, effects)?;
    if effects.estimate {
        writeln!(out, "this is {ESTIMATE}")?;
    }
    let names = |replacement| some(effects.with(replacement).map(name).collect::<Vec<_>>().iter(), 5);
    let (returning, growing) = (names(Replacement::MayReturn), names(Replacement::NewNode));
    let lost = names(Replacement::NotRecreated);
    let mut failures = effects.evictions.iter().filter(|eviction| eviction.failure(change).is_some());
    let only_waits = failures.all(|eviction| eviction.replacement == Replacement::NewNode);
    let line = match (change, &effects.obstacle) {
        (Change::Drain(_), None) if !lost.is_empty() => {
            format!("the drain completes, but no controller recreates: {lost}")
        }
        (Change::Drain(_), None) if returning.is_empty() => "the drain completes, with room for every pod".to_owned(),
        (Change::Drain(_), None) => format!("the drain completes, but the cordon does not keep off: {returning}"),
        (Change::Drain(_), _) if !effects.blocked.is_empty() => "the drain does not complete".to_owned(),
        (Change::Drain(_), _) if only_waits => {
            format!("the drain completes, but only a new node has room for: {growing}")
        }
        (Change::Drain(_), Some(obstacle)) => format!("the drain completes, but {}", inert(obstacle)),
        (_, None) => "survived".to_owned(),
        (_, Some(obstacle)) => format!("not survived: {}", inert(obstacle)),
    };
    writeln!(out, "{}", paint(if effects.survives { GOOD } else { BAD }, &line))
}

pub fn domains(out: &mut dyn Write, Domains { label, domains }: &Domains, change: &Change) -> io::Result<()> {
    let row = |Domain { value, nodes, effects }: &Domain| {
        let about = if effects.estimate { "*" } else { "" };
        [
            words::value(value).into_owned(),
            nodes.to_string(),
            effects.evictions.len().to_string(),
            effects.with(Replacement::NewNode).count().to_string(),
            effects.with(Replacement::Nowhere).count().to_string(),
            effects.stranded.len().to_string(),
            effects.obstacle.as_ref().map_or(format!("yes{about}"), |obstacle| format!("no{about}: {obstacle}")),
        ]
    };
    table(out, ["VALUE", "NODES", "EVICTED", "NEW NODE", "NOWHERE", "STRANDED", "SURVIVES"], domains.iter().map(row))?;
    writeln!(out)?;
    if let [only] = &domains[..] {
        outcome(out, &only.effects, change)?;
    } else {
        let mut told = HashSet::default();
        let unlabelled = domains.iter().flat_map(|domain| &domain.effects.unlabelled);
        section(out, NEW_POOLS, unlabelled.filter(|each| told.insert(&each.finding.headline)))?;
        let is_unread = |family: &Family| domains.iter().any(|domain| domain.effects.not_checked.contains(family));
        super::not_checked(out, "", &Family::ALL.into_iter().filter(is_unread).collect::<Vec<_>>())?;
        let interrupted = domains.iter().flat_map(|domain| &domain.effects.interrupted);
        let mut interrupted: Vec<_> = interrupted.map(|each| each.object.to_string()).collect();
        interrupted.sort();
        interrupted.dedup();
        if !interrupted.is_empty() {
            writeln!(out, "with no Ready pod on the way, in some domain: {}", some(interrupted.iter(), 5))?;
        }
        if domains.iter().any(|domain| domain.effects.estimate) {
            writeln!(out, "* {ESTIMATE}")?;
        }
    }
    let failed: Vec<_> = domains.iter().filter(|domain| !domain.effects.survives).collect();
    let hint = failed.first().filter(|_| domains.len() > 1);
    let hint = hint.map(|first| format!("; for the causes, add -l {}", words::shell_pair(label, &first.value)));
    let all = count(domains.len(), "domain");
    writeln!(out, "{} of {all} survived{}", domains.len() - failed.len(), hint.unwrap_or_default())
}

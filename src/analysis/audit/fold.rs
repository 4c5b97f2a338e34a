//! One diagnostic for each workload, in place of one for each of its pods and each of its faults.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::Finding;
use crate::explain::words::{count, quote, some};

/// Each takes the place of the first of its parts.
pub fn by_workload(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let (mut workloads, mut positions) = (Vec::<Vec<Diagnostic>>::new(), HashMap::<ObjectRef, usize>::default());
    for diagnostic in diagnostics {
        let at = *positions.entry(diagnostic.workload().clone()).or_insert(workloads.len());
        match workloads.get_mut(at) {
            Some(parts) => parts.push(diagnostic),
            None => workloads.push(vec![diagnostic]),
        }
    }
    workloads.into_iter().filter_map(fold).collect()
}

fn fold(mut parts: Vec<Diagnostic>) -> Option<Diagnostic> {
    if parts.len() == 1 && parts.iter().all(|only| only.owner.is_none()) {
        return parts.pop();
    }
    // What is wrong with the workload itself is the cause, and comes before what is wrong with its pods.
    parts.sort_by_key(|part| part.owner.is_some());
    let mut findings = Vec::<Finding>::new();
    for part in &parts {
        if part.owner.is_none() || findings.iter().all(|told| told.code != part.code()) {
            findings.push(with_its_pods(part, &parts));
        }
    }
    let mut findings = findings.into_iter();
    let mut finding = findings.next()?;
    let also = |other: Finding| format!("also {}: {}", other.code.as_str(), other.message().replace('\n', "\n  "));
    finding.notes.extend(findings.map(also));
    let first = parts.first()?;
    let folded = Diagnostic::of(first.workload().clone(), finding).at_level(first.level);
    Some(Diagnostic { parts, ..folded })
}

/// A part's finding, with the pods that have the same fault.
fn with_its_pods(part: &Diagnostic, parts: &[Diagnostic]) -> Finding {
    let alike = parts.iter().filter(|other| other.owner.is_some() && other.code() == part.code());
    let (pods, finding): (BTreeSet<_>, _) = (alike.map(|pod| &pod.object.name).collect(), part.finding.clone());
    let lead = match (&part.owner, pods.len()) {
        (None, 0) => return finding,
        (None, many) => return finding.note(format!("this holds up {}: {}", count(many, "pod"), some(pods.iter(), 3))),
        (Some(_), 1) => "1 pod,".to_owned(),
        (Some(_), many) => format!("{many} pods, such as"),
    };
    Finding { headline: format!("{lead} {}: {}", quote(&part.object.name), finding.headline), ..finding }
}

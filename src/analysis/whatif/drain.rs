//! What `kubectl drain` would come to, once the nodes are cordoned.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::disruption::{PdbStatus, Pdbs};
use super::effects::Eviction;
use super::scenario::Drain;
use crate::analysis::nodes::replacement::Rescheduler;
use crate::analysis::{Diagnostic, ObjectRef, Replacement};
use crate::explain::words::{count, some};
use crate::model::{Code, Kind, Pod, Text};

/// A pod to evict, and the budgets that cover it.
type Covered<'a> = (&'a Pod, Vec<&'a PdbStatus<'a>>);

fn key<'a>(status: &PdbStatus<'a>) -> (&'a Text, &'a Text) {
    (&status.budget.metadata.namespace, &status.budget.metadata.name)
}

/// Why kubectl will not evict a pod.
fn flags(options: Drain, pod: &Pod) -> impl Iterator<Item = Diagnostic> {
    let reasons = [
        (
            Code::NoController,
            pod.metadata.controller().is_none() && !options.force,
            "it has no controller, so nothing would make it anew: --force evicts it anyway",
        ),
        (
            Code::LocalData,
            pod.spec.volumes.has_an_empty_dir && !options.deletes_local_data,
            "it would lose the data in its emptyDir: --delete-emptydir-data evicts it anyway",
        ),
    ];
    reasons
        .into_iter()
        .filter(|(_, applies, _)| *applies)
        .map(|(code, _, why)| Diagnostic::new(code, ObjectRef::of_kind(Kind::Pod, &pod.metadata), why.to_owned()))
}

/// Evicts in rounds: all that the budgets allow, and then their replacements arrive. One that fits becomes ready, which
/// may let the next round go.
/// Returns the evictions, and what stops the drain.
pub fn run(
    options: Drain,
    mut rescheduler: Rescheduler,
    pods: &[&Pod],
    budgets: &Pdbs,
    progress: &dyn Fn(usize, usize),
) -> (Vec<Eviction>, Vec<Diagnostic>) {
    let mut pods: Vec<_> = pods
        .iter()
        .copied()
        .filter(|pod| !pod.belongs_to_its_node() && pod.metadata.deletion_timestamp.is_none())
        .collect();
    pods.sort_by_key(|pod| (&pod.metadata.namespace, &pod.metadata.name));
    let (mut evictions, mut blocked) =
        (Vec::new(), pods.iter().flat_map(|pod| flags(options, pod)).collect::<Vec<_>>());
    pods.retain(|pod| flags(options, pod).next().is_none());

    let mut staying: Vec<Covered> = pods.iter().map(|pod| (*pod, budgets.over(pod))).collect();
    // By how many the ready pods of each budget have changed.
    let mut changes = HashMap::<_, i64>::default();
    // Those whose replacements are Pending, each with the position of its eviction.
    let mut homeless: Vec<(usize, Covered)> = Vec::new();
    loop {
        let leaving = staying.extract_if(.., |(pod, over)| match over[..] {
            // The Eviction API asks no budget about a pod that has not started.
            _ if pod.status.phase == "Pending" => true,
            [] => true,
            [only] => {
                let change = changes.entry(key(only)).or_default();
                let is_allowed = only.allows(pod, *change);
                *change -= i64::from(is_allowed && pod.is_ready());
                is_allowed
            }
            _ => false,
        });
        let leaving: Vec<_> = leaving.collect();
        rescheduler.evict(&leaving.iter().map(|(pod, _)| *pod).collect::<Vec<_>>());
        // A pod that has left may have been in the way of a Pending one, so those are tried again before giving up.
        let is_last_try = leaving.is_empty();
        let arriving =
            if is_last_try { std::mem::take(&mut homeless) } else { (evictions.len()..).zip(leaving).collect() };
        let mut has_moved = !is_last_try;
        let (evicted, earlier): (Vec<_>, _) = (arriving.iter().map(|(_, (pod, _))| *pod).collect(), evictions.len());
        let replacements = rescheduler.replace(&evicted, |done| progress(pods.len().min(earlier + done), pods.len()));
        for ((at, (pod, over)), replacement) in arriving.into_iter().zip(replacements) {
            let eviction = Eviction::new(pod, 0, "drained".to_owned(), replacement);
            match eviction.replacement {
                Replacement::Fits => {
                    over.iter().for_each(|status| *changes.entry(key(status)).or_default() += 1);
                    has_moved = true;
                }
                Replacement::NewNode | Replacement::Nowhere => homeless.push((at, (pod, over))),
                Replacement::NotRecreated => {}
            }
            match evictions.get_mut(at) {
                Some(earlier) => *earlier = eviction,
                None => evictions.push(eviction),
            }
        }
        if !has_moved {
            blocked.extend(held(&staying, &changes));
            return (evictions, blocked);
        }
    }
}

/// Each budget that keeps a pod on its node.
fn held(staying: &[Covered], changes: &HashMap<(&Text, &Text), i64>) -> Vec<Diagnostic> {
    let (mut problems, mut by_budget) = (Vec::new(), BTreeMap::new());
    for (pod, over) in staying {
        if let [only] = over[..] {
            by_budget.entry(key(only)).or_insert((only, Vec::new())).1.push(&pod.metadata.name);
        } else {
            let names = some(over.iter().map(|status| key(status).1), 3);
            let why = format!("the Eviction API refuses a pod that more than one budget covers: {names}");
            problems.push(Diagnostic::new(Code::DisruptionBudget, ObjectRef::of_kind(Kind::Pod, &pod.metadata), why));
        }
    }
    for (key, (status, pods)) in by_budget {
        let why = match changes.get(&key).copied().unwrap_or(0) {
            _ if status.is_uncountable => "it allows no disruption, since maxUnavailable and percentages need pods whose owner has a scale, which a Job or a DaemonSet has not: give minAvailable as a number".to_owned(),
            ..0 => "it allows no more disruption, since the pods that it let go have no ready replacements".to_owned(),
            _ => format!(
                "it allows no disruption: it wants {} ready, and has none to spare",
                count(usize::try_from(status.needed).unwrap_or(0), "pod")
            ),
        };
        let message = format!("{why}. It holds {}", some(pods.into_iter(), 5));
        problems.push(Diagnostic::new(
            Code::DisruptionBudget,
            ObjectRef::of_kind(Kind::DisruptionBudget, &status.budget.metadata),
            message,
        ));
    }
    problems
}

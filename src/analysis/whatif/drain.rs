//! What `kubectl drain` would come to, once the nodes are cordoned.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::disruption::{PdbStatus, Pdbs};
use super::scenario::Drain;
use crate::analysis::nodes::comparison::Departure;
use crate::analysis::nodes::rescheduler::{Readiness, Rescheduler};
use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::words::{count, some};
use crate::model::{Code, Kind, Pod, Text};
use crate::state::Inventory;

pub struct Drained {
    /// What stops it.
    pub blocked: Vec<Diagnostic>,
    /// A budget that holds a pod covers several workloads, and kubectl evicts in no order.
    pub turns_on_the_order: bool,
}

/// A pod to evict, and the budgets that cover it.
type Covered<'a, 'b> = (&'a Pod, Vec<&'b PdbStatus<'b>>);

fn key<'a>(status: &PdbStatus<'a>) -> (&'a Text, &'a Text) {
    status.budget.metadata.key()
}

/// kubectl leaves a mirror pod, and a pod of an `apps/v1` DaemonSet that exists.
fn is_left(inventory: &Inventory, pod: &Pod) -> bool {
    match pod.metadata.daemon_set() {
        Some(_) => !has_lost_its_daemon_set(inventory, pod),
        None => pod.belongs_to_its_node() && !pod.metadata.is_controlled_by("DaemonSet"),
    }
}

/// A file need not have the DaemonSets.
fn has_lost_its_daemon_set(inventory: &Inventory, pod: &Pod) -> bool {
    let were_listed = Kind::find("apps", "DaemonSet").is_some_and(|kind| inventory.kinds_read.contains(&kind));
    were_listed && inventory.controller_of(pod).is_none()
}

/// Why kubectl will not evict a pod that it does not leave.
fn flags(options: Drain, pod: &Pod) -> impl Iterator<Item = Diagnostic> {
    let reasons = [
        (
            Code::NoController,
            (pod.metadata.controller().is_none() || pod.metadata.daemon_set().is_some()) && !options.force,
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
pub fn run<'a>(
    options: Drain,
    inventory: &Inventory,
    rescheduler: &mut Rescheduler<'a>,
    running: &[&'a Pod],
    budgets: &Pdbs,
    progress: &dyn Fn(usize),
) -> Drained {
    let mut pods: Vec<_> = running.iter().copied().filter(|pod| !is_left(inventory, pod)).collect();
    let mut blocked: Vec<_> = pods.iter().flat_map(|pod| flags(options, pod)).collect();
    pods.retain(|pod| flags(options, pod).next().is_none());

    let mut staying: Vec<Covered> = pods.iter().map(|pod| (*pod, budgets.over(pod))).collect();
    // By how many the ready pods of each budget have changed.
    let mut changes = HashMap::<_, i64>::default();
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
        let (leaving, gone): (Vec<_>, _) = (leaving.collect(), rescheduler.moves().len());
        leaving.iter().for_each(|(pod, _)| rescheduler.evict(Departure::at_once(pod, "drained".to_owned())));
        // A pod that has left may have been in the way of a Pending one, so those are tried again before giving up.
        if leaving.is_empty() {
            rescheduler.try_again();
        }
        let counted = rescheduler.history().len();
        rescheduler.settle(|tried| progress(gone + tried));
        let news = rescheduler.history().get(counted..).unwrap_or_default();
        for Readiness(pod, change) in news {
            budgets.over(pod).into_iter().for_each(|status| *changes.entry(key(status)).or_default() += change);
        }
        if leaving.is_empty() && news.is_empty() {
            break;
        }
    }
    blocked.extend(held(&staying, &changes));

    let holding: BTreeSet<_> = staying.iter().flat_map(|(_, over)| over).map(|status| key(status)).collect();
    if holding.is_empty() {
        return Drained { blocked, turns_on_the_order: false };
    }
    let mut covered = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in &pods {
        for budget in budgets.over(pod).into_iter().map(key).filter(|budget| holding.contains(budget)) {
            covered.entry(budget).or_default().insert(inventory.workload_of(pod));
        }
    }
    Drained { blocked, turns_on_the_order: covered.values().any(|workloads| workloads.len() > 1) }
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

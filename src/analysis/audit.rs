//! The groups, and all that breaks either promise today.

use serde::Serialize;

use super::groups::{self, Group};
use super::problem::{active_workloads, misplaced, pending_pods, why_never, why_stuck};
use super::{Problem, daemon_sets, quota, unread};
use crate::admission::{Admission, Decision, DryRun, Purpose, Stage, admit_one, dry_run};
use crate::explain::isolation;
use crate::files::Inventory;
use crate::model::{Code, Family, Kind, Object, Pod, ResourceQuota, Text};
use crate::scheduling::Verdict;
use crate::state::Snapshot;
use crate::tenancy::Breach;

#[derive(Debug, Serialize)]
pub struct Audit {
    pub groups: Vec<Group>,
    pub findings: Vec<Problem>,
    /// Each pod that has no node, and each workload whose pods a quota holds back. These break no promise.
    pub pending: Vec<Problem>,
    /// The nodes that look dedicated and are not guarded. A cluster may well mean them to be open.
    pub unguarded: Vec<Problem>,
    /// What a Pending pod needs, and berth could not read.
    #[serde(rename = "notChecked")]
    pub not_checked: Vec<Family>,
}

pub fn audit(inventory: &Inventory, snapshot: &Snapshot) -> Audit {
    let groups = groups::all(snapshot);
    let is_judged = |namespace: &Text| !snapshot.access(namespace).exempt;
    let stored = || daemon_sets::stored(inventory);

    let mut findings: Vec<_> = inventory.pods().filter_map(|pod| misplaced(snapshot, pod)).collect();
    let mut pending = Vec::new();
    for pod in pending_pods(inventory) {
        let admission = admit_one(snapshot, pod, Stage::Stored, Purpose::Survey);
        if is_judged(&pod.metadata.namespace) {
            findings.extend(of_pending_pod(pod, &admission));
        }
        pending.push(why_pending(pod, &admission.decision));
    }
    for workload in active_workloads(inventory) {
        let namespace = &workload.metadata().namespace;
        let has_a_quota =
            snapshot.cluster.objects.list::<ResourceQuota>(Kind::ResourceQuota, namespace).next().is_some();
        if !is_judged(namespace) && !has_a_quota {
            continue;
        }
        let Some(run) = dry_run(snapshot, workload, Purpose::Survey) else { continue };
        if is_judged(namespace) {
            findings.extend(of_workload(workload, &run));
        }
        if has_a_quota && let Some(finding) = quota::finding(inventory, snapshot, workload, &run.pod_sets) {
            pending.push(Problem::of_object(workload, &finding));
        }
    }
    findings.extend(groups::problems(snapshot));
    findings.extend(stored().filter_map(|workload| daemon_sets::missed_groups(snapshot, workload)));
    findings.extend(stored().filter_map(|workload| {
        let finding = daemon_sets::finding(snapshot, workload)?;
        Some(Problem::of(Kind::Workload(workload.kind), &workload.metadata, &finding))
    }));
    let not_checked = unread::needed_by(&snapshot.cluster, &pending_pods(inventory).collect::<Vec<_>>());
    Audit { groups, findings, pending, unguarded: groups::unguarded_nodes(snapshot), not_checked }
}

fn why_pending(pod: &Pod, decision: &Decision) -> Problem {
    match decision.explanation() {
        Some(finding) => Problem::of(Kind::Pod, &pod.metadata, finding),
        None => Problem::at(
            Code::NotTried,
            Kind::Pod,
            &pod.metadata,
            "berth finds no cause, and has no word from the scheduler".to_owned(),
        ),
    }
}

/// Whatever the webhook would refuse a Pending pod for, and why it can never run.
fn of_pending_pod(pod: &Pod, admission: &Admission) -> Vec<Problem> {
    let (decision, unconfined) = (&admission.decision, isolation::unconfined_pod());
    let findings = match admission.breach {
        Some(Breach::ForeignToleration { .. }) => [Some(&unconfined), why_never(decision)],
        Some(Breach::Unconfined(_)) => [Some(&unconfined), decision.refusal.as_ref().or(why_never(decision))],
        _ => [decision.refusal.as_ref().or(why_never(decision)), None],
    };
    findings.into_iter().flatten().map(|finding| Problem::of(Kind::Pod, &pod.metadata, finding)).collect()
}

/// Each pod set that is stuck for a reason of its own.
fn of_workload(workload: &Object, run: &DryRun) -> Vec<Problem> {
    let first = why_stuck(&run.decision);
    let is_never = |at: usize| {
        run.pod_sets
            .get(at)
            .and_then(|set| set.placement.as_ref())
            .is_some_and(|placement| placement.verdict() == Verdict::Never)
    };
    let others = run.decision.findings.iter().filter(|finding| {
        let is_stuck = if finding.code.explains_a_verdict() { is_never(finding.pod_set) } else { finding.refuses_too };
        is_stuck && first.is_some_and(|first| first.pod_set != finding.pod_set)
    });
    first.into_iter().chain(others).map(|finding| Problem::of_object(workload, finding)).collect()
}

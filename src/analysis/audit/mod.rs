//! The groups, and all that breaks either promise today.

pub mod drift;

use serde::Serialize;

use super::stored::groups::{self, Group};
use super::stored::problem::{misplaced, why_never, why_stuck};
use super::stored::{daemon_sets, quota, unread};
use super::{Diagnostic, Level, ObjectRef};
use crate::admission::{Admission, Decision, DryRun, Purpose, Stage, admit_one, dry_run};
use crate::explain::isolation;
use crate::model::{Code, Family, Kind, Object, Pod, ResourceQuota, Text};
use crate::scheduling::Verdict;
use crate::state::{Inventory, Snapshot};
use crate::tenancy::Breach;

pub struct Audit {
    pub groups: Vec<Group>,
    /// What breaks a promise is an error. A Pending pod, a quota and a node that only looks dedicated are warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// What a Pending pod needs, and berth could not read.
    pub not_checked: Vec<Family>,
}

/// The diagnostics under the headings that they have in text and in JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sections<'a> {
    pub groups: &'a [Group],
    pub findings: Vec<&'a Diagnostic>,
    pub pending: Vec<&'a Diagnostic>,
    pub unguarded: Vec<&'a Diagnostic>,
    pub not_checked: &'a [Family],
}

impl Audit {
    pub fn sections(&self) -> Sections<'_> {
        let (mut findings, mut pending, mut unguarded) = (Vec::new(), Vec::new(), Vec::new());
        for diagnostic in &self.diagnostics {
            match (diagnostic.level, diagnostic.code()) {
                (Level::Error | Level::Fatal, _) => findings.push(diagnostic),
                (Level::Warning, Code::UnguardedNode) => unguarded.push(diagnostic),
                (Level::Warning, Code::NotChecked) => {}
                (Level::Warning, _) => pending.push(diagnostic),
            }
        }
        Sections { groups: &self.groups, findings, pending, unguarded, not_checked: &self.not_checked }
    }
}

pub fn audit(inventory: &Inventory, snapshot: &Snapshot) -> Audit {
    let groups = groups::all(snapshot);
    let is_judged = |namespace: &Text| !snapshot.access(namespace).exempt;
    let stored = || daemon_sets::stored(inventory);

    let mut findings: Vec<_> = inventory.pods().filter_map(|pod| misplaced(snapshot, pod)).collect();
    let mut pending = Vec::new();
    for pod in inventory.pending_pods() {
        let admission = admit_one(snapshot, pod, Stage::Stored, Purpose::BulkDiagnosis);
        if is_judged(&pod.metadata.namespace) {
            findings.extend(of_pending_pod(pod, &admission));
        }
        pending.push(why_pending(pod, &admission.decision));
    }
    for workload in inventory.active_workloads() {
        let namespace = &workload.metadata().namespace;
        let has_a_quota =
            snapshot.cluster.objects.list::<ResourceQuota>(Kind::ResourceQuota, namespace).next().is_some();
        if !is_judged(namespace) && !has_a_quota {
            continue;
        }
        let Some(run) = dry_run(snapshot, workload, Purpose::BulkDiagnosis) else { continue };
        if is_judged(namespace) {
            findings.extend(of_workload(workload, &run));
        }
        if has_a_quota && let Some(finding) = quota::finding(inventory, snapshot, workload, &run.pod_sets) {
            pending.push(Diagnostic::of(ObjectRef::of(workload), finding));
        }
    }
    findings.extend(groups::problems(snapshot));
    findings.extend(stored().filter_map(|workload| daemon_sets::missed_groups(snapshot, workload)));
    findings.extend(stored().filter_map(|workload| {
        let finding = daemon_sets::finding(snapshot, workload)?;
        Some(Diagnostic::of(ObjectRef::of_kind(Kind::Workload(workload.kind), &workload.metadata), finding))
    }));
    let not_checked = unread::needed_by(&snapshot.cluster, &inventory.pending_pods().collect::<Vec<_>>());
    let mut warnings = [pending, groups::unguarded_nodes(snapshot)].concat();
    warnings.extend(unread::finding(&not_checked).map(|finding| Diagnostic::of(ObjectRef::named("Pod", "*"), finding)));
    findings.extend(warnings.into_iter().map(|warning| warning.at_level(Level::Warning)));
    Audit { groups, diagnostics: findings, not_checked }
}

fn why_pending(pod: &Pod, decision: &Decision) -> Diagnostic {
    match decision.explanation() {
        Some(finding) => Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), finding.clone()),
        None => Diagnostic::new(
            Code::NotTried,
            ObjectRef::of_kind(Kind::Pod, &pod.metadata),
            "berth finds no cause, and has no word from the scheduler".to_owned(),
        ),
    }
}

/// Whatever the webhook would refuse a Pending pod for, and why it can never run.
fn of_pending_pod(pod: &Pod, admission: &Admission) -> Vec<Diagnostic> {
    let (decision, unconfined) = (&admission.decision, isolation::unconfined_pod());
    let findings = match admission.breach {
        Some(Breach::ForeignToleration { .. }) => [Some(&unconfined), why_never(decision)],
        Some(Breach::Unconfined(_)) => [Some(&unconfined), decision.refusal.as_ref().or(why_never(decision))],
        _ => [decision.refusal.as_ref().or(why_never(decision)), None],
    };
    findings
        .into_iter()
        .flatten()
        .map(|finding| Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), finding.clone()))
        .collect()
}

/// Each pod set that is stuck for a reason of its own.
fn of_workload(workload: &Object, run: &DryRun) -> Vec<Diagnostic> {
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
    first.into_iter().chain(others).map(|finding| Diagnostic::of(ObjectRef::of(workload), finding.clone())).collect()
}

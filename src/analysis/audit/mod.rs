//! The groups, and all that breaks either promise today.

pub mod capacity;
pub mod drift;
mod fold;
pub mod overview;

use foldhash::HashSet;
use serde::Serialize;

use super::stored::problem::{misplaced, outdated_confinement, why_never, why_stuck};
use super::stored::quota::{self, Rollout};
use super::stored::{daemon_sets, groups, unread};
use super::{Diagnostic, Level, ObjectRef};
use crate::admission::{Admission, Decision, DryRun, Purpose, Stage, admit_one, dry_run};
use crate::explain::workload::replica_failure;
use crate::model::{Code, Family, Kind, Object, Pod, ResourceQuota, Text};
use crate::scheduling::Verdict;
use crate::state::{Inventory, Snapshot};
use crate::tenancy::Breach;
use overview::{Group, Nodes};

pub struct Audit {
    pub groups: Vec<Group>,
    pub shared: Nodes,
    /// What breaks a promise is an error. A Pending pod, a quota, a DaemonSet that may be meant to miss some nodes and a
    /// node that only looks dedicated are warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Each Pending pod by itself, whether or not it is an error too, and each workload whose pods are not created.
    pending: Vec<Diagnostic>,
    /// What berth could not read: the pods, what a Pending one needs, and whatever it was refused.
    pub not_checked: Vec<Family>,
}

/// The diagnostics under the headings that they have in text and in JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sections<'a> {
    pub groups: &'a [Group],
    pub shared: &'a Nodes,
    pub findings: Vec<&'a Diagnostic>,
    /// The Pending pods that are not among the findings, by workload.
    #[serde(skip)]
    pub waiting: Vec<&'a Diagnostic>,
    pub pending: &'a [Diagnostic],
    pub daemon_sets: Vec<&'a Diagnostic>,
    pub unguarded: Vec<&'a Diagnostic>,
    pub not_checked: &'a [Family],
}

impl Audit {
    pub fn sections(&self) -> Sections<'_> {
        let Self { groups, shared, pending, not_checked, .. } = self;
        let [mut findings, mut waiting, mut daemon_sets, mut unguarded] = [const { Vec::new() }; 4];
        for diagnostic in &self.diagnostics {
            match (diagnostic.level, diagnostic.code()) {
                (Level::Error | Level::Fatal, _) => findings.push(diagnostic),
                (Level::Warning, Code::UnguardedNode) => unguarded.push(diagnostic),
                (Level::Warning, Code::DaemonSetMissesNodes) => daemon_sets.push(diagnostic),
                (Level::Warning, Code::NotChecked) => {}
                (Level::Warning, _) => waiting.push(diagnostic),
            }
        }
        Sections { groups, shared, findings, waiting, pending, daemon_sets, unguarded, not_checked }
    }
}

/// What is found in the pods and the workloads of some namespaces.
struct Auditor<'a> {
    inventory: &'a Inventory,
    snapshot: &'a Snapshot,
    /// With none, all of them.
    namespaces: &'a [Text],
    errors: Vec<Diagnostic>,
    pending: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

/// With `namespaces`, it is limited to those and to their groups.
pub fn audit(inventory: &Inventory, snapshot: &Snapshot, namespaces: &[Text]) -> Audit {
    let mut auditor =
        Auditor { inventory, snapshot, namespaces, errors: Vec::new(), pending: Vec::new(), warnings: Vec::new() };
    let mut groups = overview::groups(snapshot);
    let with_tenants = groups.iter().filter(|group| !group.namespaces.is_empty()).map(|group| &group.name);
    let not_checked = auditor.pods();
    auditor.workloads();
    auditor.daemon_sets(&with_tenants.collect::<Vec<_>>());

    let mut problems = groups::problems(snapshot);
    if namespaces.is_empty() {
        auditor.warnings.extend(groups::unguarded_nodes(snapshot));
    } else {
        groups.retain(|group| namespaces.iter().any(|name| snapshot.access(name).is_welcome_in(&group.name)));
        problems.retain(|problem| match problem.code() {
            Code::ContestedNamespace => namespaces.contains(&problem.object.name),
            _ => groups.iter().any(|group| Some(&group.name) == problem.group.as_ref()),
        });
    }
    let Auditor { errors, pending, warnings, .. } = auditor;
    let told: HashSet<_> = errors.iter().map(|error| (&error.object, error.code())).collect();
    let waiting = pending.iter().filter(|each| !told.contains(&(&each.object, each.code()))).cloned().collect();
    let unread = unread::diagnostic(&not_checked);
    let warnings = fold::by_workload(waiting).into_iter().chain(warnings).chain(unread);

    let mut diagnostics = fold::by_workload(errors);
    diagnostics.extend(problems);
    diagnostics.extend(warnings.map(|warning| warning.at_level(Level::Warning)));
    Audit { groups, shared: Nodes::shared(snapshot), diagnostics, pending, not_checked }
}

impl Auditor<'_> {
    fn covers(&self, namespace: &Text) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    /// Returns [`Audit::not_checked`].
    fn pods(&mut self) -> Vec<Family> {
        let (inventory, snapshot) = (self.inventory, self.snapshot);
        let pods = inventory.pods().filter(|pod| self.covers(&pod.metadata.namespace));
        let (pending, running): (Vec<_>, Vec<_>) = pods.partition(|pod| pod.spec.node_name.is_empty());
        for pod in running {
            self.errors.extend(misplaced(snapshot, pod).map(|each| each.owned_as(inventory, pod)));
        }
        for pod in &pending {
            let admission = admit_one(snapshot, pod, Stage::Stored, Purpose::BulkDiagnosis);
            if !snapshot.access(&pod.metadata.namespace).exempt {
                let found = of_pending_pod(inventory, snapshot, pod, &admission);
                self.errors.extend(found.into_iter().map(|each| each.owned_as(inventory, pod)));
            }
            self.pending.push(why_pending(pod, &admission.decision).owned_as(inventory, pod));
        }
        let needed = unread::needed_by(&snapshot.cluster, &pending);
        let bears_on_it = |family: &Family| match family {
            Family::Pods if !snapshot.cluster.has_read(Family::Pods) => true,
            Family::Budgets => false,
            _ => needed.contains(family) || inventory.missed.contains(family),
        };
        Family::ALL.into_iter().filter(bears_on_it).collect()
    }

    fn workloads(&mut self) {
        let (inventory, snapshot) = (self.inventory, self.snapshot);
        for workload in inventory.active_workloads() {
            let namespace = &workload.metadata().namespace;
            let is_judged = !snapshot.access(namespace).exempt;
            let has_a_quota =
                snapshot.cluster.objects.list::<ResourceQuota>(Kind::ResourceQuota, namespace).next().is_some();
            if !self.covers(namespace) {
                continue;
            }
            let failure = workload.downcast().and_then(replica_failure);
            self.pending.extend(failure.map(|finding| Diagnostic::of(ObjectRef::of(workload), finding)));
            if !is_judged && !has_a_quota {
                continue;
            }
            let Some(run) = dry_run(snapshot, workload, Purpose::BulkDiagnosis) else { continue };
            if is_judged {
                self.errors.extend(of_workload(workload, &run));
            }
            if has_a_quota
                && let Some(finding) = quota::finding(inventory, snapshot, workload, &run.pod_sets, Rollout::Done)
            {
                self.pending.push(Diagnostic::of(ObjectRef::of(workload), finding));
            }
        }
    }

    /// `groups` are those that have tenants, and so need the agents.
    fn daemon_sets(&mut self, groups: &[&Text]) {
        for daemon_set in daemon_sets::stored(self.inventory) {
            if !self.covers(&daemon_set.metadata.namespace) {
                continue;
            }
            let object = ObjectRef::of_kind(Kind::Workload(daemon_set.kind), &daemon_set.metadata);
            self.errors
                .extend(daemon_sets::finding(self.snapshot, daemon_set).map(|each| Diagnostic::of(object, each)));
            match daemon_sets::missed_groups(self.snapshot, daemon_set, groups) {
                Some(missed) if missed.fails() => self.errors.push(missed),
                missed => self.warnings.extend(missed),
            }
        }
    }
}

fn why_pending(pod: &Pod, decision: &Decision) -> Diagnostic {
    let object = ObjectRef::of_kind(Kind::Pod, &pod.metadata);
    match decision.explanation() {
        Some(finding) => Diagnostic::of(object, finding.clone()),
        None => Diagnostic::new(Code::NotTried, object, "berth finds no cause, and has no word from the scheduler"),
    }
}

/// Whatever the webhook would refuse a Pending pod for, and why it can never run.
fn of_pending_pod(inventory: &Inventory, snapshot: &Snapshot, pod: &Pod, admission: &Admission) -> Vec<Diagnostic> {
    let decision = &admission.decision;
    let stuck = match admission.breach {
        Some(Breach::ForeignToleration { .. }) => why_never(decision),
        _ => decision.refusal.as_ref().or(why_never(decision)),
    };
    let has_its_authors_affinity = || {
        let templates = inventory.controller_of(pod).into_iter().flat_map(|workload| &workload.pod_sets);
        templates.map(|set| set.template.spec.terms()).eq([pod.spec.terms()])
    };
    let findings = match outdated_confinement(snapshot, pod) {
        Some(pin) if pin.code == Code::OutdatedPin && has_its_authors_affinity() => [stuck.cloned(), None],
        Some(pin) if pin.code == Code::OutdatedPin => [Some(pin), None],
        unconfined => [unconfined, stuck.cloned()],
    };
    let diagnostic = |finding| Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), finding);
    findings.into_iter().flatten().map(diagnostic).collect()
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
        let is_stuck = if finding.code.explains_a_verdict() || finding.code.is_of_creation() {
            is_never(finding.pod_set)
        } else {
            finding.refuses_too
        };
        is_stuck && first.is_some_and(|first| first.pod_set != finding.pod_set)
    });
    first.into_iter().chain(others).map(|finding| Diagnostic::of(ObjectRef::of(workload), finding.clone())).collect()
}

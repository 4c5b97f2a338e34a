//! Dry-run admission of manifests, reviews and live objects. Each is judged alone against the cluster.

pub mod expect;
mod failures;
pub mod faults;
mod gangs;
pub mod patches;
pub mod reference;
pub mod report;
pub mod scale;
pub mod strict;
mod unknown;
mod victims;

use serde_json::Value;

use super::stored::daemon_sets::Repin;
use super::stored::quota::{self, Rollout};
use super::stored::{pending, unread};
use super::{Diagnostic, Level, ObjectRef};
use crate::admission::{Decision, DryRun, Phase, PodSetRun, Purpose, Review, Stage, admit_one, dry_run};
use crate::explain::{self, Finding, too_large};
use crate::files::{Entry, Input, Subject, stored};
use crate::model::{Code, Family, Metadata, Object, Operation, Origins, Pod};
use crate::scheduling::Budget;
use crate::state::{Inventory, Pods, Simulation, Snapshot};
use crate::tenancy::Mode;
use victims::Victim;

/// The outcome for one pod, workload or review.
pub struct Checked<'a> {
    /// Missing for a live object.
    pub entry: Option<&'a Entry>,
    pub object: ObjectRef,
    pub decision: Decision,
    /// Empty for a review, and for an object in which berth finds no pod.
    pub pod_sets: Vec<PodSetRun<'a>>,
    /// The pods that its replicas would preempt.
    pub victims: Vec<Victim>,
}

impl<'a> Checked<'a> {
    fn new(entry: Option<&'a Entry>, kind: &str, metadata: &Metadata, decision: Decision) -> Self {
        Self { entry, object: ObjectRef::new(kind, metadata), decision, pod_sets: Vec::new(), victims: Vec::new() }
    }

    /// `run` is missing where berth finds no pod in the object.
    pub fn of_run(entry: Option<&'a Entry>, object: &'a Object, run: Option<DryRun<'a>>) -> Self {
        let DryRun { mut decision, pod_sets } =
            run.unwrap_or(DryRun { decision: Decision::admit(Mode::Enforce), pod_sets: Vec::new() });
        match object.downcast().and_then(explain::workload::unchecked) {
            Some(finding) if decision.allowed() => decision.refuse_in_any_mode(finding),
            finding => decision.findings.extend(finding.map(|finding| Finding { refuses_too: true, ..finding })),
        }
        Self { pod_sets, ..Self::new(entry, object.type_name().1, object.metadata(), decision) }
    }

    /// For a manifest that no API server would take for a pod or a workload.
    pub fn misnamed(entry: &'a Entry, metadata: &Metadata, finding: &Finding) -> Self {
        Self::new(Some(entry), entry.manifest.kind_name(), metadata, Decision::refuse(Mode::Enforce, finding.clone()))
    }

    /// An error about it. `result` is its position among the results.
    fn diagnostic(&self, result: usize, finding: &Finding) -> Diagnostic {
        let mut diagnostic = Diagnostic {
            result: Some(result),
            value: faults::value(self, finding),
            ..Diagnostic::of(self.object.clone(), finding.clone())
        };
        if let Some(Entry { manifest, .. }) = self.entry {
            (diagnostic.place, diagnostic.file) = (Some(manifest.place(&finding.field)), manifest.file());
            diagnostic.origin = manifest.origin();
        }
        diagnostic
    }

    /// One for each finding. Those that deny the object are errors.
    fn diagnostics(&self, result: usize) -> impl Iterator<Item = Diagnostic> {
        let decision = &self.decision;
        decision.all_findings().map(move |finding| Diagnostic {
            level: if decision.denials().any(|denial| std::ptr::eq(denial, finding)) {
                Level::Error
            } else {
                Level::Warning
            },
            is_unenforced: decision.allowed() && decision.refusal.as_ref() == Some(finding),
            ..self.diagnostic(result, finding)
        })
    }

    pub fn is_unchecked(&self) -> bool {
        self.decision.code() == Some(Code::Unchecked)
    }

    /// What the pod needs, and berth could not read.
    pub fn not_checked(&self, snapshot: &Snapshot) -> Vec<Family> {
        let pod = self.pod_sets.iter().map(|run| &run.pod).filter(|pod| pod.spec.node_name.is_empty());
        unread::needed_by(&snapshot.cluster, &pod.collect::<Vec<_>>())
    }

    /// The pod of each pod set, as it would be stored.
    pub fn stored(&self) -> impl Iterator<Item = Value> {
        self.pod_sets.iter().filter_map(|run| match self.entry {
            Some(entry) => Some(stored::pod(entry.value(), run)),
            None => serde_json::to_value(Object::Pod(Box::new(run.stored().clone())).typed()).ok(),
        })
    }

    /// The API server refuses `errors` whatever berth's mode.
    pub fn add_problems(&mut self, errors: &[Finding], doubts: &[Finding]) {
        errors.iter().rev().for_each(|error| self.decision.refuse_in_any_mode(error.clone()));
        self.decision.findings.extend_from_slice(doubts);
    }
}

pub fn diagnostics(results: &[Checked]) -> impl Iterator<Item = Diagnostic> {
    results.iter().enumerate().flat_map(|(at, checked)| checked.diagnostics(at))
}

/// What has not been judged, and the files that could not be read.
pub fn about_files(input: &Input) -> impl Iterator<Item = Diagnostic> {
    input.unjudged.iter().map(Diagnostic::unjudged).chain(input.errors.iter().map(Diagnostic::unreadable))
}

/// The cluster with the Namespaces and the other context among the manifests applied to it.
pub fn with_context(snapshot: &Snapshot, input: &Input) -> Snapshot {
    snapshot.with(input.applied_context(snapshot))
}

/// `snapshot` is made from `inventory`.
pub fn manifests<'a>(
    inventory: &Inventory,
    snapshot: &Snapshot,
    input: &'a Input,
    purpose: Purpose,
) -> Vec<Checked<'a>> {
    let simulation = pending::with_room_kept(inventory, snapshot);
    let snapshot = simulation.snapshot();
    let checked = input.entries.iter().filter_map(|entry| manifest(inventory, snapshot, entry, purpose));
    let mut results: Vec<_> = checked.collect();
    for checked in &mut results {
        unknown::add_namespace(snapshot, checked);
        unknown::add_schedulers(snapshot, checked, purpose);
    }
    gangs::hold_back(inventory, &snapshot.cluster, &mut results);
    results
}

/// The cluster without the running pod of an object's name, since a pod takes no room from itself.
fn without_its_own_pod(inventory: &Inventory, snapshot: &Snapshot, object: &Object) -> Simulation {
    let Metadata { namespace, name, .. } = object.metadata();
    let mut simulation = Simulation::of(snapshot);
    if let Some(Object::Pod(listed)) = inventory.find(object.kind(), namespace, name) {
        Budget::without_a_limit(|budget| simulation.remove(Pods::One(listed), budget));
    }
    simulation
}

fn manifest<'a>(inventory: &Inventory, snapshot: &Snapshot, entry: &'a Entry, purpose: Purpose) -> Option<Checked<'a>> {
    match &entry.subject {
        Subject::Object { object, errors, doubts } => {
            let run = dry_run(without_its_own_pod(inventory, snapshot, object).snapshot(), object, purpose);
            let mut checked = Checked::of_run(Some(entry), object, run);
            failures::add(snapshot, &mut checked);
            checked.add_problems(errors, doubts);
            victims::follow(inventory, &mut checked);
            checked.decision.findings.extend(quota::finding(
                inventory,
                snapshot,
                object,
                &checked.pod_sets,
                Rollout::Ahead,
            ));
            Some(checked)
        }
        Subject::TooLarge { object, limit } => {
            let access = snapshot.access(&object.metadata().namespace);
            let decision = if access.exempt {
                Decision::admit(access.mode)
            } else {
                Decision::refuse(access.mode, too_large(*limit))
            };
            Some(Checked::new(Some(entry), entry.manifest.kind_name(), object.metadata(), decision))
        }
        Subject::Misnamed { metadata, finding } => Some(Checked::misnamed(entry, metadata, finding)),
        Subject::Review => review(snapshot, entry),
    }
}

/// Both phases, with the patch applied between them.
fn review<'a>(snapshot: &Snapshot, entry: &'a Entry) -> Option<Checked<'a>> {
    let mut value = entry.value().clone();
    let mutated = Review::parse(value.to_string().as_bytes()).ok()?.dry_run(snapshot, Phase::Mutate);
    if let Some(object) = value.pointer_mut("/request/object") {
        Operation::apply_all(&mutated.patch, object);
    }
    let review = Review::parse(value.to_string().as_bytes()).ok()?;
    let mut decision = Decision { patch: mutated.patch, ..review.dry_run(snapshot, Phase::Validate) };
    decision.move_to(&Origins::of_template("/request/object"));
    let kind = value.pointer("/request/kind/kind").and_then(Value::as_str).unwrap_or(review.kind);
    let metadata = Metadata { namespace: review.namespace, name: review.name, ..Metadata::default() };
    Some(Checked::new(Some(entry), kind, &metadata, decision))
}

/// An object of the cluster. A pod is judged as it is, since nothing will patch it now.
pub fn stored<'a>(inventory: &Inventory, snapshot: &Snapshot, object: &'a Object) -> Option<Checked<'a>> {
    let run = if let Object::Pod(pod) = object {
        let simulation = without_its_own_pod(inventory, snapshot, object);
        let admission = admit_one(simulation.snapshot(), pod, Stage::Stored, Purpose::Diagnosis);
        DryRun::of_one_pod(admission.decision, PodSetRun::of_pod(pod, Pod::clone(pod)))
    } else {
        dry_run(pending::with_room_kept(inventory, snapshot).snapshot(), object, Purpose::Diagnosis)
    };
    if run.is_none() && !object.kind().is_custom() {
        return None;
    }
    let mut checked = Checked::of_run(None, object, run);
    failures::add(snapshot, &mut checked);
    if matches!(object, Object::Workload(_)) {
        unknown::add_schedulers(snapshot, &mut checked, Purpose::Diagnosis);
    }
    gangs::hold_back(inventory, &snapshot.cluster, std::slice::from_mut(&mut checked));
    victims::follow(inventory, &mut checked);
    if let Some(repin) = object.downcast().and_then(|stored| Repin::of(snapshot, stored))
        && let Some(finding) = repin.finding(snapshot)
    {
        if repin.has_its_pods_refused() {
            checked.decision.refuse_first_for(finding);
        } else {
            checked.decision.findings.push(finding);
        }
    }
    checked.decision.findings.extend(quota::finding(inventory, snapshot, object, &checked.pod_sets, Rollout::Done));
    checked.decision.findings.extend(object.downcast().and_then(explain::workload::replica_failure));
    Some(checked)
}

//! Dry-run admission of manifests, reviews and live objects. Each is judged alone against the cluster.

use serde_json::Value;

use crate::admission::{Decision, DryRun, Fact, Fired, Phase, Review, Snapshot};
use crate::explain::words::quote;
use crate::explain::{Code, Field, Finding};
use crate::manifest::{Entry, Input, Subject, stored};
use crate::model::{Body, Kind, Metadata, Object, Pod, Text};
use crate::scheduling::{Resident, Sharing};
use crate::tenancy::Mode;

/// The outcome for one pod, workload or review.
pub struct Checked<'a> {
    /// Missing for a live object.
    pub entry: Option<&'a Entry>,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub decision: Decision,
    /// The object as written and its pod as it would be stored, unless this is a review or was not checked.
    pub pod: Option<(&'a Object, Pod)>,
}

impl<'a> Checked<'a> {
    fn new(entry: Option<&'a Entry>, kind: &str, metadata: &Metadata, decision: Decision) -> Self {
        let (namespace, name) = (metadata.namespace.clone(), metadata.display_name().clone());
        Self { entry, kind: kind.into(), namespace, name, decision, pod: None }
    }

    fn of_run(entry: Option<&'a Entry>, object: &'a Object, run: DryRun) -> Self {
        Self {
            pod: Some((object, run.pod)),
            ..Self::new(entry, object.kind.info().name, object.metadata(), run.decision)
        }
    }

    pub fn is_unchecked(&self) -> bool {
        self.decision.code() == Some(Code::Unchecked)
    }

    /// `Deployment shop/web`.
    pub fn title(&self) -> String {
        format!("{} {}/{}", quote(&self.kind), quote(&self.namespace), quote(&self.name))
    }

    /// The pod as it would be stored.
    pub fn stored(&self) -> Option<Value> {
        let (object, pod) = self.pod.as_ref()?;
        let Some(entry) = self.entry else {
            return serde_json::to_value(Object { kind: Kind::Pod, body: Body::Pod(Box::new(pod.clone())) }).ok();
        };
        Some(stored::pod(entry.value(), object.kind, &self.decision.patch, pod))
    }
}

/// The cluster with the Namespaces and the other context among the manifests applied to it.
pub fn with_context(snapshot: &Snapshot, input: &Input) -> Snapshot {
    snapshot.with(input.facts(|name| snapshot.namespace(name).map(|namespace| &namespace.metadata)))
}

pub fn manifests<'a>(snapshot: &Snapshot, input: &'a Input) -> Vec<Checked<'a>> {
    let checked = input.entries.iter().filter_map(|entry| manifest(snapshot, entry));
    checked.map(|checked| noting_namespace(snapshot, checked)).collect()
}

fn manifest<'a>(snapshot: &Snapshot, entry: &'a Entry) -> Option<Checked<'a>> {
    match &entry.subject {
        Subject::Object { object, errors, doubts } => {
            let mut run = snapshot.dry_run(object)?;
            let decision = &mut run.decision;
            // The API server refuses these whatever berth's mode.
            if let Some((first, rest)) = errors.split_first() {
                decision.mode = Mode::Enforce;
                let displaced = decision.refusal.replace(first.clone());
                decision.findings.splice(0..0, rest.iter().cloned().chain(displaced));
            }
            decision.findings.extend_from_slice(doubts);
            Some(Checked::of_run(Some(entry), object, run))
        }
        Subject::Review => review(snapshot, entry),
        Subject::Unchecked { metadata, template } => {
            let text = format!(
                "unchecked: berth does not know what pods a {} makes from {}",
                quote(entry.kind_name()),
                quote(&template.to_string())
            );
            let finding = Finding::new(Code::Unchecked, template.clone(), text)
                .note("the webhook judges them when they are created");
            Some(Checked::new(Some(entry), entry.kind_name(), metadata, Decision::refuse(Mode::Enforce, finding)))
        }
    }
}

/// Both phases, with the patch applied between them.
fn review<'a>(snapshot: &Snapshot, entry: &'a Entry) -> Option<Checked<'a>> {
    let mut value = entry.value().clone();
    let mutated = Review::parse(value.to_string().as_bytes()).ok()?.decide(snapshot, Phase::Mutate, Fired::Any, None);
    value.pointer_mut("/request/object").into_iter().for_each(|object| stored::apply(object, &mutated.patch));
    let review = Review::parse(value.to_string().as_bytes()).ok()?;
    let mut decision = Decision { patch: mutated.patch, ..review.decide(snapshot, Phase::Validate, Fired::Any, None) };
    for finding in decision.refusal.iter_mut().chain(&mut decision.findings) {
        finding.move_under("/request/object");
    }
    let kind = value.pointer("/request/kind/kind").and_then(Value::as_str).unwrap_or(review.kind);
    let metadata = Metadata { namespace: review.namespace, name: review.name, ..Metadata::default() };
    Some(Checked::new(Some(entry), kind, &metadata, decision))
}

fn noting_namespace<'a>(snapshot: &Snapshot, mut checked: Checked<'a>) -> Checked<'a> {
    let standing = snapshot.standing(&checked.namespace);
    if snapshot.namespace(&checked.namespace).is_none() && !standing.exempt && checked.decision.placement.is_some() {
        let taken =
            standing.group.map_or("shared".to_owned(), |group| format!("a member of the default group {group}"));
        let text = format!(
            "namespace {} is unknown to the cluster and the input, so it is taken as {taken}",
            quote(&checked.namespace)
        );
        checked.decision.findings.push(Finding::new(Code::UnknownNamespace, Field::at("/metadata/namespace"), text));
    }
    checked
}

/// A stored pod is judged as it is, since nothing will patch it now, and without the room that it holds itself.
/// Returns the snapshot that it was judged on.
pub fn live<'a>(snapshot: &Snapshot, object: &'a Object) -> Option<(Snapshot, Checked<'a>)> {
    let mut snapshot = snapshot.clone();
    let run = match &object.body {
        Body::Pod(pod) => {
            Resident::of(pod, &mut Sharing::default())
                .into_iter()
                .for_each(|own| snapshot.remove(&Fact::Resident(own)));
            DryRun { decision: snapshot.judge_stored(pod), pod: Pod::clone(pod) }
        }
        _ => snapshot.dry_run(object)?,
    };
    Some((snapshot, Checked::of_run(None, object, run)))
}

//! What is wrong with a stored object, as `audit`, `whatif` and `dedicate` report it.

use serde::Serialize;

use crate::admission::{Decision, workload};
use crate::explain::Finding;
use crate::files::Inventory;
use crate::model::custom::CUSTOM_KINDS;
use crate::model::{Code, Kind, Metadata, Object, Pod, Text, Workload, WorkloadKind, is_default};
use crate::scheduling::{Reason, Verdict};
use crate::state::Snapshot;

/// Something wrong with one object.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub code: Code,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    /// The field at fault, where that is one.
    pub field: String,
    pub message: String,
    /// A baseline has it.
    #[serde(skip_serializing_if = "is_default")]
    pub known: bool,
    /// The group that it concerns, where that is one.
    #[serde(skip)]
    pub group: Option<Text>,
}

impl Problem {
    pub(super) fn new(code: Code, kind: &str, name: &Text, message: String) -> Self {
        Self {
            code,
            kind: kind.into(),
            namespace: Text::default(),
            name: name.clone(),
            field: String::new(),
            message,
            known: false,
            group: None,
        }
    }

    pub(super) fn is_about_the_object_of(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }

    pub(super) fn in_group(self, group: &Text) -> Self {
        Self { group: Some(group.clone()), ..self }
    }

    pub(super) fn of(kind: Kind, metadata: &Metadata, finding: &Finding) -> Self {
        Self { field: finding.field.to_string(), ..Self::at(finding.code, kind, metadata, finding.message()) }
    }

    pub(super) fn of_object(object: &Object, finding: &Finding) -> Self {
        Self { kind: object.type_name().1.into(), ..Self::of(object.kind(), object.metadata(), finding) }
    }

    pub fn at(code: Code, kind: Kind, metadata: &Metadata, message: String) -> Self {
        Self { namespace: metadata.namespace.clone(), ..Self::new(code, kind.info().name, &metadata.name, message) }
    }
}

/// The workloads that will make pods from a template of their own.
pub fn active_workloads(inventory: &Inventory) -> impl Iterator<Item = &Object> {
    let is_made_by = |workload: &Workload, kind: &'static WorkloadKind| {
        let Metadata { namespace, .. } = &workload.metadata;
        let owner = workload
            .metadata
            .controller()
            .filter(|owner| owner.kind == kind.info.name && kind.through == Some(workload.kind.info.name));
        let maker = owner
            .and_then(|owner| inventory.find(Kind::Workload(kind), namespace, &owner.name)?.downcast::<Workload>());
        maker.is_some_and(|maker| !maker.pod_sets.is_empty())
    };
    // A cluster file may lack the Rollout that answers for a ReplicaSet.
    let is_active = move |workload: &Workload| {
        !workload.is_generated()
            && !workload.is_retired()
            && !CUSTOM_KINDS.iter().any(|kind| is_made_by(workload, kind))
    };
    inventory.objects.iter().filter(move |object| object.downcast().is_some_and(is_active))
}

pub fn pending_pods(inventory: &Inventory) -> impl Iterator<Item = &Pod> {
    inventory.pods().filter(|pod| pod.spec.node_name.is_empty())
}

/// Why a pod cannot run until someone changes it or the nodes, whatever the mode and the policy make of that.
pub fn why_never(decision: &Decision) -> Option<&Finding> {
    let reason = &decision.placement.as_ref()?.reason;
    if reason.verdict() == Verdict::Never || *reason == Reason::EmptyGroup { decision.explanation() } else { None }
}

/// Why a workload's next pod would be refused or could never run.
pub fn why_stuck(decision: &Decision) -> Option<&Finding> {
    let refusal = if workload::only_waits(decision) { None } else { decision.refusal.as_ref() };
    refusal.or_else(|| why_never(decision))
}

/// A running pod on a node that its namespace may not use.
pub fn misplaced(snapshot: &Snapshot, pod: &Pod) -> Option<Problem> {
    let access = snapshot.access(&pod.metadata.namespace);
    let node = snapshot.node(&pod.spec.node_name).filter(|node| !access.may_use(node))?;
    let mut groups = snapshot.tenancy.groups_of(node);
    let whose = match (groups.find(|group| access.is_foreign(group)), access.pinned_to()) {
        (Some(group), _) => format!("which is dedicated to {group}"),
        (None, own) => format!("outside its group {}", own.map_or("", Text::as_str)),
    };
    let message = format!("runs on {}, {whose}: restart the pod to move it, as `berth repair --evict` does", node.name);
    Some(Problem::at(Code::MisplacedPod, Kind::Pod, &pod.metadata, message))
}

//! What the commands ask of a cluster: whether manifests would be admitted, what is wrong today, and what a change
//! would do. No I/O.

pub mod audit;
pub mod change;
pub mod check;
pub mod dedicate;
pub mod expect;
pub mod report;
pub mod whatif;

use serde::Serialize;

use crate::admission::Snapshot;
use crate::explain::{Code, Finding};
use crate::manifest::Inventory;
use crate::model::{Kind, Metadata, Object, Pod, Text};
use crate::scheduling::Verdict;

/// Something wrong with one object.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub code: Code,
    pub kind: &'static str,
    pub namespace: Text,
    pub name: Text,
    pub message: String,
}

impl Problem {
    fn new(code: Code, kind: &'static str, name: &Text, message: String) -> Self {
        Self { code, kind, namespace: Text::default(), name: name.clone(), message }
    }

    fn of(kind: Kind, metadata: &Metadata, finding: &Finding) -> Self {
        Self {
            namespace: metadata.namespace.clone(),
            ..Self::new(finding.code, kind.info().name, &metadata.name, finding.message())
        }
    }
}

/// The workloads that will make pods from a template of their own.
fn active_workloads(inventory: &Inventory) -> impl Iterator<Item = &Object> {
    let active = inventory
        .workloads()
        .filter(|(_, _, workload)| !workload.is_generated() && workload.status.completion_time.is_none());
    active.map(|(object, ..)| object)
}

fn pending_pods(inventory: &Inventory) -> impl Iterator<Item = &Pod> {
    inventory.pods().filter(|pod| pod.spec.node_name.is_empty())
}

/// Why a pod that is already stored can never run, if it cannot.
fn stuck_pod(snapshot: &Snapshot, pod: &Pod) -> Option<Problem> {
    let finding = snapshot.why_never(pod)?;
    Some(Problem::of(Kind::Pod, &pod.metadata, &finding))
}

/// Why a workload's next pod would be refused or could never run, if so.
fn stuck_workload(snapshot: &Snapshot, workload: &Object) -> Option<Problem> {
    let run = snapshot.dry_run(workload)?;
    let breach = run.decision.refusal.clone().filter(|refusal| refusal.code.is_isolation());
    let never = || {
        let placement = run.decision.placement.as_ref().filter(|placement| placement.verdict() == Verdict::Never)?;
        snapshot.explain(&snapshot.standing(&run.pod.metadata.namespace), &run.pod, placement)
    };
    Some(Problem::of(workload.kind, workload.metadata(), &breach.or_else(never)?))
}

/// A running pod on a node that its namespace may not use.
fn misplaced(snapshot: &Snapshot, pod: &Pod) -> Option<Problem> {
    let standing = snapshot.standing(&pod.metadata.namespace);
    let node = snapshot.node(&pod.spec.node_name).filter(|node| !standing.may_use(node))?;
    let mut groups = snapshot.tenancy.groups_of(node);
    let whose = match (groups.find(|group| standing.is_foreign(group)), standing.pinned_to()) {
        (Some(group), _) => format!("which is dedicated to {group}"),
        (None, own) => format!("outside its group {}", own.map_or("", Text::as_str)),
    };
    let message = format!("runs on {}, {whose}: restart the pod to move it", node.name);
    Some(Problem {
        namespace: pod.metadata.namespace.clone(),
        ..Problem::new(Code::MisplacedPod, "Pod", &pod.metadata.name, message)
    })
}

//! What is wrong with a stored pod or workload, as `audit`, `whatif` and `dedicate` report it.

use crate::admission::{Decision, workload};
use crate::analysis::diagnostic::{Diagnostic, ObjectRef};
use crate::explain::{Finding, isolation};
use crate::model::{Code, Kind, Pod, Text};
use crate::scheduling::{Reason, Verdict};
use crate::state::Snapshot;
use crate::tenancy::Breach;

/// Why a pod cannot run until someone changes it or the nodes, whatever the mode and the policy make of that.
pub fn why_never(decision: &Decision) -> Option<&Finding> {
    let reason = &decision.placement.as_ref()?.reason;
    if *reason == Reason::NotCreated {
        return decision.all_findings().find(|finding| finding.code.is_of_creation());
    }
    if reason.verdict() == Verdict::Never || *reason == Reason::EmptyGroup { decision.explanation() } else { None }
}

/// Why a workload's next pod would be refused or could never run.
pub fn why_stuck(decision: &Decision) -> Option<&Finding> {
    let refusal = if workload::only_waits(decision) { None } else { decision.refusal.as_ref() };
    refusal.or_else(|| why_never(decision))
}

/// A running pod on a node that its namespace may not use.
pub fn misplaced(snapshot: &Snapshot, pod: &Pod) -> Option<Diagnostic> {
    let access = snapshot.access_of_pod(pod);
    let node = snapshot.node(&pod.spec.node_name).filter(|node| !access.may_use(node))?;
    let mut groups = snapshot.tenancy.groups_of(node);
    let whose = match (groups.find(|group| access.is_foreign(group)), access.pinned_to()) {
        (Some(group), _) => format!("which is dedicated to {group}"),
        (None, own) => format!("outside its group {}", own.map_or("", Text::as_str)),
    };
    let message = format!("runs on {}, {whose}: restart the pod to move it, as `berth repair --evict` does", node.name);
    Some(Diagnostic::new(Code::MisplacedPod, ObjectRef::of_kind(Kind::Pod, &pod.metadata), message))
}

/// What keeps a Pending pod's pin or fence from being what it would get today.
pub fn outdated_confinement(snapshot: &Snapshot, pod: &Pod) -> Option<Finding> {
    let access = snapshot.access_of_pod(pod);
    match (access.outdated_pin(&snapshot.cluster, pod), access.check_pod(&pod.spec, None)) {
        (Some(pin), _) => Some(isolation::outdated_pin(pin)),
        (None, Err(Breach::ForeignToleration { .. } | Breach::Unconfined(_))) => Some(isolation::unconfined_pod()),
        (None, _) => None,
    }
}

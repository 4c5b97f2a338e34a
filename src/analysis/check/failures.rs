//! What fails a check although the webhook only warns of it.

use super::Checked;
use crate::admission::PodSetRun;
use crate::admission::pod::policy::waiver;
use crate::explain::Finding;
use crate::model::Code;
use crate::scheduling::verdict::hardware;
use crate::scheduling::{Context, Placement, Reason};
use crate::state::Snapshot;
use crate::tenancy::Deny;

/// A pod that the API server refuses, and one that asks for more CPU, memory or storage than any node has.
pub fn add(snapshot: &Snapshot, checked: &mut Checked) {
    let Checked { decision, pod_sets, .. } = checked;
    for (at, run) in pod_sets.iter().enumerate() {
        let Some(placement) = &run.placement else { continue };
        if placement.reason == Reason::NotCreated {
            if let Some(finding) = decision.take(at, Code::is_of_creation) {
                decision.refuse_in_any_mode(finding);
            }
        } else if is_too_large(snapshot, run, placement)
            && let Some(finding) = decision.take(at, Code::explains_a_verdict)
        {
            match decision.refusal {
                None => decision.refusal = Some(finding),
                Some(_) => decision.findings.push(Finding { refuses_too: true, ..finding }),
            }
        }
    }
}

/// What spares any other pod that can never run spares this one, unless it is only that a DaemonSet makes it.
fn is_too_large(snapshot: &Snapshot, run: &PodSetRun, placement: &Placement) -> bool {
    let (policy, budget) = (snapshot.policy(), snapshot.cluster.review_budget());
    let without_its_owner = || {
        let mut pod = run.pod.clone();
        pod.metadata.owner_references.clear();
        pod
    };
    placement.reason == Reason::Oversized
        && policy.denies(Deny::Never)
        && waiver(policy, &without_its_owner()).is_none()
        && !snapshot.access(&run.pod.metadata.namespace).exempt
        && hardware::is_too_large_for_good(&Context::new(&snapshot.cluster, &run.pod, &placement.demand, &budget))
            == Ok(true)
}

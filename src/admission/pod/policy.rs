//! What the policy makes of a verdict.

use crate::admission::Decision;
use crate::explain::{Finding, words};
use crate::model::{Code, Pod};
use crate::scheduling::{Placement, Reason, Verdict};
use crate::tenancy::{Deny, Policy};

impl Decision {
    /// Takes the explanation of a verdict as the refusal, or as a warning.
    pub(super) fn weigh(&mut self, policy: &Policy, pod: &Pod, placement: &Placement, explanation: Finding) {
        if placement.may_preempt || !denies(policy, &placement.reason, &explanation) {
            self.findings.push(explanation);
        } else if let Some(why) = waiver(policy, pod) {
            self.findings.push(explanation.note(format!("admitted, because {why}")));
        } else {
            self.refusal = Some(explanation);
        }
    }
}

fn denies(policy: &Policy, reason: &Reason, explanation: &Finding) -> bool {
    // Some operators make or move a claim only once they see its Pending pod.
    let may_be_for_a_claim = explanation.codes().any(Code::is_of_a_claim);
    match reason.verdict() {
        Verdict::Never if *reason == Reason::Oversized => policy.denies(Deny::Oversized),
        Verdict::Never if *reason == Reason::Claims => policy.denies(Deny::Claims),
        Verdict::Never => policy.denies(Deny::Never),
        Verdict::Waits if matches!(reason, Reason::Fargate | Reason::NotTried) => false,
        Verdict::Waits => policy.denies(Deny::Waits) && (!may_be_for_a_claim || policy.denies(Deny::Claims)),
        Verdict::Fits | Verdict::Unknown => false,
    }
}

/// Why a pod that cannot be placed is only warned about, if it is.
pub fn waiver(policy: &Policy, pod: &Pod) -> Option<String> {
    let scheduler = pod.spec.scheduler();
    Some(if pod.metadata.annotations().allow_pending == "true" {
        "it is annotated berth.dev/allow-pending".to_owned()
    } else if !pod.spec.scheduling_gates.is_empty() {
        "it has scheduling gates, and may be edited before they are lifted".to_owned()
    } else if pod.metadata.is_controlled_by("DaemonSet") {
        "refusing one pod of a DaemonSet would hold up the others".to_owned()
    } else if pod.spec.node_name.is_empty() && !policy.schedulers.iter().any(|known| known == scheduler) {
        format!("berth does not know how the scheduler {} places pods", words::quote(scheduler))
    } else {
        return None;
    })
}

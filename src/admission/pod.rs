//! The decision about one pod.

use super::{Decision, Snapshot, patch};
use crate::explain::{Finding, Scene, isolation, words};
use crate::model::Pod;
use crate::scheduling::{Placement, Reason, Verdict};
use crate::tenancy::{Additions, Breach, Deny, Mode, Policy, Standing};

/// Why a pod that cannot be placed is only warned about, if it is.
fn waiver(policy: &Policy, pod: &Pod) -> Option<String> {
    let scheduler = if pod.spec.scheduler_name.is_empty() { "default-scheduler" } else { &pod.spec.scheduler_name };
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

fn denies(policy: &Policy, reason: &Reason) -> bool {
    match reason.verdict() {
        Verdict::Never if *reason == Reason::Oversized => policy.denies(Deny::Oversized),
        Verdict::Never => policy.denies(Deny::Never),
        Verdict::Waits => policy.denies(Deny::Waits),
        Verdict::Fits | Verdict::Unknown => false,
    }
}

impl Decision {
    /// Patches in enforce mode, and otherwise says what would have been patched.
    pub(super) fn patched(standing: &Standing, additions: &Additions, pod: &Pod, root: &str) -> Self {
        let mut decision = Self::admit(standing.mode);
        if standing.mode == Mode::Enforce {
            decision.patch = patch::operations(additions, &pod.spec, root);
        } else if !additions.is_empty() {
            decision.findings.push(isolation::would_patch(additions));
        }
        decision
    }

    pub(super) fn checked(standing: &Standing, outcome: Result<(), Breach>) -> Self {
        Self { refusal: outcome.err().map(|breach| isolation::breach(standing, &breach)), ..Self::admit(standing.mode) }
    }
}

/// The mutator refuses nothing. Where it cannot patch, the validator sees why and says so.
pub(super) fn additions(standing: &Standing, pod: &Pod) -> Additions {
    standing.additions(&pod.spec).unwrap_or_default()
}

impl Snapshot {
    /// Validates a new pod. Outside enforce mode nothing was patched, so the patch is made here, on a copy.
    pub(super) fn validate_pod(&self, standing: &Standing, pod: &Pod) -> Decision {
        if standing.mode == Mode::Enforce {
            return self.validate_final(standing, pod);
        }
        let (additions, mut patched) = (additions(standing, pod), pod.clone());
        additions.apply(&mut patched.spec);
        let mut decision = self.validate_final(standing, &patched);
        decision.findings.extend(Decision::patched(standing, &additions, pod, "").findings);
        decision
    }

    fn validate_final(&self, standing: &Standing, pod: &Pod) -> Decision {
        match standing.admit(&pod.spec, self.node(&pod.spec.node_name)) {
            Ok(()) => self.judge(standing, pod),
            breach => {
                Decision { placement: Some(Placement::of(&self.cluster, pod)), ..Decision::checked(standing, breach) }
            }
        }
    }

    /// The verdict on a pod as it stands, and whether the policy denies for it.
    fn judge(&self, standing: &Standing, pod: &Pod) -> Decision {
        let placement = Placement::of(&self.cluster, pod);
        let mut decision = Decision::admit(standing.mode);
        if !standing.exempt
            && let Some(finding) = self.explain(standing, pod, &placement)
        {
            match (denies(self.policy(), &placement.reason), waiver(self.policy(), pod)) {
                (true, None) => decision.refusal = Some(finding),
                (true, Some(why)) => decision.findings.push(finding.note(format!("admitted, because {why}"))),
                (false, _) => decision.findings.push(finding),
            }
        }
        Decision { placement: Some(placement), ..decision }
    }

    /// Why a stored pod is where it is. It is explained even in an exempt namespace, because someone has asked.
    pub fn judge_stored(&self, pod: &Pod) -> Decision {
        let standing = self.standing(&pod.metadata.namespace);
        let mut decision = self.judge(&standing, pod);
        if let Some(placement) = decision.placement.as_ref().filter(|_| standing.exempt) {
            decision.findings.extend(self.explain(&standing, pod, placement));
        }
        if self.node(&pod.spec.node_name).is_some_and(|node| !standing.may_use(node)) {
            decision.refusal = Some(isolation::breach(&standing, &Breach::NodeName(pod.spec.node_name.clone())));
        }
        decision
    }

    /// Whatever the mode and the policy make of it.
    pub fn why_never(&self, pod: &Pod) -> Option<Finding> {
        let placement =
            Some(Placement::of(&self.cluster, pod)).filter(|placement| placement.verdict() == Verdict::Never)?;
        self.explain(&self.standing(&pod.metadata.namespace), pod, &placement)
    }

    pub fn explain(&self, standing: &Standing, pod: &Pod, placement: &Placement) -> Option<Finding> {
        if placement.reason == Reason::Fits {
            return None;
        }
        Scene::new(&self.cluster, *standing, pod, self.runtime_class(pod)).explain(placement)
    }
}

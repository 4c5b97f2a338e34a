//! Doubt admits: a pod is not refused for what something may yet change on its way from the template.

use crate::admission::{AdmitRequest, Decision, Purpose, Stage, admit};
use crate::explain::words::quote;
use crate::explain::workload::may_be_amended;
use crate::model::{Amendment, Effect, Metadata, Pod, Reach, Toleration};
use crate::scheduling::{Doubt, Placement, Verdict};

const KUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// What may change the pod `written` of an object, beside what its kind's row has `stated`.
pub fn of(object: &Metadata, written: &Pod, stated: Option<&Amendment>) -> Option<Amendment> {
    let is_queued = [object, &written.metadata].iter().any(|metadata| metadata.labels.get(KUEUE_LABEL).is_some());
    let by_kueue = is_queued.then(|| Amendment::new(Reach::Tolerations, "Kueue may add its flavor's tolerations"));
    let unfilled = written.spec.placeholder().map(|text| format!("{} is yet to be filled in", quote(text)));
    let by_rendering = unfilled.map(|why| Amendment::new(Reach::Anything, why));
    [stated.cloned(), by_kueue, by_rendering].into_iter().flatten().max_by_key(|amendment| amendment.reach)
}

fn tolerating_everything(pod: &Pod) -> Pod {
    let mut pod = pod.clone();
    pod.spec.tolerations.push(Toleration::exists("", Effect::Unset));
    pod
}

/// Makes the verdict on `sent` unknown, if the amendment could overturn it. A breach of isolation stands.
pub fn allow_for(request: &AdmitRequest, amendment: &Amendment, sent: &Pod, decision: &mut Decision) {
    let is_in_doubt = match (decision.verdict(), amendment.reach) {
        (None | Some(Verdict::Unknown), _) => false,
        (Some(Verdict::Never), Reach::Overrides | Reach::Anything) => true,
        (Some(Verdict::Never), Reach::Tolerations | Reach::Additions) => {
            let trial = AdmitRequest { purpose: Purpose::FixTrial, ..*request };
            request.budget.spend(2 * sent.spec.weight()).is_err()
                || admit(&trial, &tolerating_everything(sent), Stage::Written).decision.verdict()
                    != Some(Verdict::Never)
        }
        (Some(Verdict::Fits | Verdict::Waits), reach) => reach >= Reach::Additions && request.purpose.is_asked_for(),
    };
    if is_in_doubt {
        doubt(request, &amendment.why, decision);
    }
}

/// An object outside any namespace is refused only if its pods could run in none.
pub fn allow_for_any_namespace(request: &AdmitRequest, sent: &Pod, decision: &mut Decision) {
    let has_a_node = || {
        Placement::of(&request.snapshot.cluster, &tolerating_everything(sent), request.budget)
            .map(|placement| placement.verdict())
            != Ok(Verdict::Never)
    };
    if decision.refusal.is_some() && has_a_node() {
        decision.refusal.take_if(|refusal| refusal.code.is_isolation());
        doubt(request, "that depends on the namespace which uses it", decision);
    }
}

fn doubt(request: &AdmitRequest, why: &str, decision: &mut Decision) {
    let not_created = decision.refusal.take_if(|refusal| refusal.code.is_of_creation());
    let as_written = not_created.or(decision.take_explanation());
    if let Some(placement) = &mut decision.placement {
        *placement = Placement::in_doubt(&request.snapshot.cluster, Doubt::Amended);
    }
    if as_written.is_some() || !request.access.exempt {
        decision.findings.insert(0, may_be_amended(why, as_written));
    }
}

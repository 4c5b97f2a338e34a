//! The warnings about a pod that the scheduler would place, and that may yet not run as its author means it to.

use super::autoscaling::Autoscaling;
use crate::admission::{AdmitRequest, Decision, Purpose};
use crate::explain::{Explainer, Finding};
use crate::model::{Pod, PodSet, Update, Workload};
use crate::scheduling::{Budgeted, Context, Placement, Verdict};

/// `maker` is missing for a bare pod. These are only warnings, so they are left out where they cannot be paid for.
pub fn add(request: &AdmitRequest, maker: Option<(&Workload, &PodSet)>, pod: &Pod, decision: &mut Decision) {
    let is_heard = request.purpose == Purpose::Webhook || request.purpose.is_asked_for();
    if let Some(placement) = &decision.placement
        && matches!(placement.verdict(), Verdict::Fits | Verdict::Waits)
        && decision.refusal.is_none()
        && is_heard
        && !request.access.exempt
    {
        decision.findings.extend(find(request, maker, pod, placement).unwrap_or_default());
    }
}

fn find(
    request: &AdmitRequest,
    maker: Option<(&Workload, &PodSet)>,
    pod: &Pod,
    placement: &Placement,
) -> Budgeted<Vec<Finding>> {
    let AdmitRequest { snapshot, access, purpose, budget } = request;
    budget.spend(access.steps_for(&pod.spec))?;
    let context = Context::new(&snapshot.cluster, pod, &placement.demand, budget);
    let explainer = Explainer::new(context, *access, purpose.audience(), &|_| Ok(None));
    let mut found = Vec::from_iter(explainer.mixed_systems()?);
    if let Some((workload, pod_set)) = maker {
        let most = Autoscaling::of(&snapshot.cluster, workload).map_or(pod_set.replicas(), |each| each.max_replicas);
        let runs_several = pod_set.one_per_node || (most > 1 && !pod_set.takes_turns);
        let surges = matches!(workload.kind.update, Update::Surges(_)) && !workload.stops_old_pods_first(pod_set);
        if runs_several || (surges && pod_set.replicas() > 0) {
            found.extend(explainer.single_node_volume(&placement.suitable, runs_several)?);
        }
        if pod_set.one_per_node {
            found.extend(explainer.tainted_workers()?);
        }
    }
    if purpose.is_asked_for() {
        // An operator gives its pods labels that berth does not know.
        if maker.is_none_or(|(workload, _)| !workload.kind.is_custom()) {
            found.extend(explainer.spreads_without_the_pod()?);
        }
        found.extend(explainer.near_misses()?);
    }
    Ok(found)
}

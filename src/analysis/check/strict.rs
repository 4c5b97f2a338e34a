//! `check --strict`: what enforce mode would say, with nothing left in doubt.

use std::sync::Arc;

use super::Checked;
use crate::admission::PodSetRun;
use crate::analysis::stored::unread;
use crate::explain::Finding;
use crate::model::{Code, Metadata, Namespace, PodTerm, names};
use crate::scheduling::{Budget, Context, Growth, Headroom, Placement, Verdict};
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::{MODE_LABEL, Mode};

/// The cluster with every namespace in enforce mode.
pub fn enforcing(snapshot: &Snapshot) -> Snapshot {
    let mut policy = snapshot.policy().clone();
    policy.mode = Mode::Enforce;
    let namespaces = snapshot.cluster.namespaces.values().map(|namespace| {
        let mut namespace = Namespace::clone(namespace);
        namespace.metadata.labels.remove(MODE_LABEL);
        CachedObject::Namespace(Arc::new(namespace))
    });
    snapshot.with(namespaces.chain([CachedObject::Policy(Arc::new(policy))]))
}

/// Whether a cause of waiting ends with nobody's help.
fn passes(code: Code) -> bool {
    matches!(
        code,
        Code::Cordoned | Code::TemporaryTaint | Code::Preempts | Code::Gated | Code::NotTried | Code::EmptyPool
    )
}

/// Whether a pool that berth knows has room for the nodes that the pods without one need.
fn a_pool_takes_the_rest(snapshot: &Snapshot, run: &PodSetRun, finding: &Finding) -> bool {
    let Some(Placement { demand, .. }) = &run.placement else { return false };
    let needs_another_domain = run.pod.spec.pod_anti_affinity().iter().any(|term| term.topology_key != names::HOSTNAME);
    let needs_more_than_a_node = finding.codes().any(|code| code.is_of_a_claim() || code == Code::PodAffinity);
    if needs_another_domain || needs_more_than_a_node || run.pod.metadata.is_controlled_by("DaemonSet") {
        return false;
    }
    let missing = run.replicas.saturating_sub(run.placeable.unwrap_or(0)).max(1);
    let is_enough = |headroom: &Headroom| {
        let mut left = demand.requests.iter().filter_map(|(resource, each)| Some((headroom.left.get(resource)?, each)));
        headroom.halt(demand).is_none() && left.all(|(left, each)| each.saturating_mul(missing) <= *left)
    };
    let growth = Budget::without_a_limit(|budget| {
        Growth::within(&Context::new(&snapshot.cluster, &run.pod, demand, budget), is_enough)
    });
    matches!(growth, Some(Growth::Pool(_)))
}

/// Each manifest is judged alone, and the pods that this one must be near may be another's.
fn awaits_another_manifest(run: &PodSetRun, finding: &Finding, pods: &[Metadata]) -> bool {
    let is_met = |term: &PodTerm| {
        let mut within_reach =
            pods.iter().filter(|pod| pod.namespace == run.pod.metadata.namespace || !term.stays_at_home());
        term.label_selector.as_ref().is_some_and(|selector| within_reach.any(|pod| selector.matches(&pod.labels)))
    };
    let is_alone = run.placeable.is_none_or(|placed| placed == 0);
    is_alone && finding.codes().any(|code| code == Code::PodAffinity) && run.pod.spec.pod_affinity().iter().all(is_met)
}

/// Whether a warning leaves it open that some pod does not run. `verdict` is that of `run`, or of a review's object.
fn casts_doubt(
    snapshot: &Snapshot,
    finding: &Finding,
    verdict: Option<Verdict>,
    run: Option<&PodSetRun>,
    pods: &[Metadata],
) -> bool {
    let room_will_come = || {
        run.is_some_and(|run| {
            run.replicas == 0
                || a_pool_takes_the_rest(snapshot, run, finding)
                || awaits_another_manifest(run, finding, pods)
        })
    };
    match finding.code {
        Code::UnseenPools => true,
        code if code.explains_a_verdict() => match verdict {
            Some(Verdict::Never | Verdict::Unknown) => true,
            Some(Verdict::Waits) => !finding.codes().any(passes) && !room_will_come(),
            Some(Verdict::Fits) | None => false,
        },
        Code::ReplicasExceedDomains | Code::ReplicasExceedRoom => {
            let is_for_now = !finding.causes.is_empty() && finding.causes.iter().all(|cause| passes(cause.code));
            !is_for_now && !room_will_come()
        }
        Code::RolloutStuck | Code::Quota | Code::ReplicaFailure | Code::SingleNodeVolume | Code::MixedSystems => true,
        Code::UnknownNamespace | Code::UnknownScheduler | Code::UnknownField | Code::InvalidField => true,
        Code::RuntimeClass | Code::Unreadable => true,
        _ => false,
    }
}

pub fn tighten_all(snapshot: &Snapshot, results: &mut [Checked]) {
    let pods: Vec<_> = results.iter().flat_map(|each| &each.pod_sets).map(|run| run.pod.metadata.clone()).collect();
    results.iter_mut().for_each(|checked| tighten(snapshot, checked, &pods));
}

/// Makes a denial of each warning that a pod may not run, or that something was not checked. `pods` are those of all the
/// manifests.
pub fn tighten(snapshot: &Snapshot, checked: &mut Checked, pods: &[Metadata]) {
    let unread = unread::finding(&checked.not_checked(snapshot));
    let Checked { decision, pod_sets, .. } = checked;
    let overall = decision.verdict();
    for finding in &mut decision.findings {
        let run = pod_sets.get(finding.pod_set);
        let verdict = run.map_or(overall, |run| Some(run.placement.as_ref()?.verdict()));
        finding.refuses_too |= casts_doubt(snapshot, finding, verdict, run, pods);
    }
    if decision.refuses_pods
        && let Some(first) = decision.findings.first_mut()
    {
        first.refuses_too = true;
    }
    if let Some(finding) = unread {
        let finding = finding.note("give it a cluster that has them, as `berth snapshot` prints");
        decision.findings.push(Finding { refuses_too: true, ..finding });
    }
    if decision.refusal.is_none()
        && let Some(first) = decision.findings.iter().position(|finding| finding.refuses_too)
    {
        decision.refusal = Some(decision.findings.remove(first).note("this fails because of --strict"));
    }
}

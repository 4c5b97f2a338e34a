//! A whole object's way in: a pod, or each pod set of a workload.

use super::run::{DryRun, PodSetRun, gravity};
use super::{daemon_set, hazards, ordinals, placeable};
use crate::admission::pod::amendments;
use crate::admission::pod::api_server::{self, Known};
use crate::admission::{AdmitRequest, Decision, Purpose, Stage, admit, patch, workload};
use crate::explain;
use crate::model::{Amendment, Object, Pod, PodSet, Reach, Scope, Workload};
use crate::scheduling::verdict::platform::has_stand_in_nodes;
use crate::scheduling::{Budget, Budgeted, Context, OverBudget, Verdict};
use crate::state::{Pods, Simulation, Snapshot};
use crate::tenancy::Renewal;

/// `None` for an object that makes no pods.
pub fn dry_run<'a>(snapshot: &Snapshot, object: &'a Object, purpose: Purpose) -> Option<DryRun<'a>> {
    let namespace = if object.kind().is_namespaced() { object.metadata().namespace.as_str() } else { "default" };
    let (access, budget) = (snapshot.access(namespace), &snapshot.cluster.review_budget());
    let access = object.downcast().map_or(access, |workload| access.for_workload(workload));
    let request = AdmitRequest { snapshot, access, purpose, budget };
    match object {
        Object::Pod(pod) => {
            // The API server drops the status of a pod that is sent to it.
            let sent = Pod { status: Default::default(), ..Pod::clone(pod) };
            let Tried { mut decision, pod: admitted, unpatched } = of_pod(&request, pod, &sent, None);
            let amendment = amendments::of(&pod.metadata, pod, None);
            if let Some(amendment) = &amendment {
                amendments::allow_for(&request, amendment, &sent, &mut decision);
            }
            if stands_as_written(amendment.as_ref()) && !pod.is_stored() {
                api_server::validate(&request, pod, &admitted, Known::Whole, &mut decision);
                hazards::add(&request, None, &admitted, &mut decision);
            }
            DryRun::of_one_pod(decision, PodSetRun { unpatched, ..PodSetRun::of_pod(pod, admitted) })
        }
        Object::Workload(workload) => of_workload(&request, workload),
        _ => None,
    }
}

/// Whether nothing but tolerations may yet be added to a pod.
fn stands_as_written(amendment: Option<&Amendment>) -> bool {
    amendment.is_none_or(|amendment| amendment.reach == Reach::Tolerations)
}

/// One pod's way in.
struct Tried {
    decision: Decision,
    pod: Pod,
    unpatched: Option<Pod>,
}

/// `sent` is `written` with whatever its controller adds, and for a DaemonSet, without what `renewal` replaces.
fn of_pod(request: &AdmitRequest, written: &Pod, sent: &Pod, renewal: Option<Renewal>) -> Tried {
    let (admission, access) = (admit(request, sent, Stage::Written), request.access);
    let patch = match renewal {
        Some(renewal) => {
            patch::renewing(access.mode, &Renewal { additions: admission.additions, ..renewal }, written, "")
        }
        None => patch::in_mode(access.mode, &admission.additions, &written.spec),
    };
    let unpatched = (!access.mode.patches()).then(|| {
        let mut unpatched = sent.clone();
        crate::admission::pod::defaults::apply(request.snapshot, &mut unpatched, request.budget);
        unpatched
    });
    Tried { decision: Decision { patch, ..admission.decision }, pod: admission.pod.into_owned(), unpatched }
}

pub(super) fn of_workload<'a>(request: &AdmitRequest, workload: &'a Workload) -> Option<DryRun<'a>> {
    if workload.is_managed_elsewhere() {
        let findings = Vec::from_iter(request.purpose.is_asked_for().then(|| explain::workload::elsewhere(workload)));
        return Some(DryRun {
            decision: Decision { findings, ..Decision::admit(request.access.mode) },
            pod_sets: Vec::new(),
        });
    }
    let mut runs: Vec<_> = workload.pod_sets.iter().map(|set| of_pod_set(request, workload, set)).collect();
    // The count comes last, so that it takes nothing from the verdicts, which stand without it.
    let _ = match request.purpose {
        Purpose::Webhook => placeable::count(request, workload, &mut runs),
        purpose if purpose.is_asked_for() => {
            placeable::count(&AdmitRequest { budget: &Budget::for_counting(), ..*request }, workload, &mut runs)
        }
        _ => Ok(()),
    };
    DryRun::of(runs)
}

fn of_pod_set<'a>(request: &AdmitRequest, workload: &Workload, pod_set: &'a PodSet) -> (Decision, PodSetRun<'a>) {
    let AdmitRequest { snapshot, access, budget, .. } = request;
    let template = &pod_set.template;
    let renewal = if workload.daemon_template().is_none() || access.exempt {
        None
    } else if request.purpose.is_about_stored_objects() {
        Some(access.renew_from(template, access.template_as_written(&snapshot.cluster, template)))
    } else {
        Some(access.renew(template))
    };
    let sent = workload::pod_of(workload, pod_set, renewal.as_ref().map_or(template, |renewal| &renewal.bare));
    let amendment = amendments::of(&workload.metadata, template, pod_set.amendment.as_ref());
    let try_on = |snapshot: &Snapshot| {
        let request = AdmitRequest { snapshot, ..*request };
        let mut tried = worst_replica(&request, workload, pod_set, &sent)
            .unwrap_or_else(|| of_pod(&request, template, &sent, renewal.clone()));
        if let Some(amendment) = &amendment {
            amendments::allow_for(&request, amendment, &sent, &mut tried.decision);
        }
        tried
    };
    // Taking pods out is costly, and a bulk diagnosis lists no nodes, so there it is done only for a pod that would wait.
    let at_once = (request.purpose == Purpose::BulkDiagnosis).then(|| try_on(snapshot));
    let Tried { mut decision, pod, unpatched } = match at_once {
        Some(tried) if tried.decision.verdict() != Some(Verdict::Waits) => tried,
        tried => match without_outgoing_pods(request, workload, pod_set) {
            Ok(Some(emptier)) => try_on(emptier.snapshot()),
            Ok(None) => tried.unwrap_or_else(|| try_on(snapshot)),
            // With nothing left to spend, this says that berth cannot tell.
            Err(OverBudget) => try_on(snapshot),
        },
    };

    if workload.kind.info.scope == Scope::Cluster {
        amendments::allow_for_any_namespace(request, &sent, &mut decision);
    }
    if stands_as_written(amendment.as_ref()) {
        let known = if pod_set.origins.is_one_template() { Known::Whole } else { Known::SchedulingFields };
        api_server::validate(request, template, &pod, known, &mut decision);
        api_server::validate_claims(snapshot, &pod.metadata.namespace, &workload.claim_templates, &mut decision);
        hazards::add(request, Some((workload, pod_set)), &pod, &mut decision);
    }
    if let Some(placement) = &decision.placement
        && placement.verdict() != Verdict::Never
        && (!access.exempt || request.purpose == Purpose::StrictDryRun)
        && !has_stand_in_nodes(&snapshot.cluster.nodes)
    {
        let context = Context::new(&snapshot.cluster, &pod, &placement.demand, budget);
        decision.findings.extend(workload::rollout_stuck(&context, workload, pod_set, placement).unwrap_or(None));
    }
    if pod_set.one_per_node {
        decision.findings.extend(daemon_set::missed_nodes(request, &pod));
    }
    (decision, PodSetRun { unpatched, ..PodSetRun::of_set(pod_set, pod) })
}

/// `None` where the replicas do not differ by their claims, or the budget has run out, as the plain pod's verdict then says.
fn worst_replica(request: &AdmitRequest, workload: &Workload, pod_set: &PodSet, sent: &Pod) -> Option<Tried> {
    if workload.claim_templates.is_empty() {
        return None;
    }
    let mut worst = None::<Tried>;
    for volumes in ordinals::distinct_volumes(request, workload, pod_set).ok()? {
        request.budget.spend(2 * sent.spec.weight()).ok()?;
        let replica = ordinals::with_volumes(sent, volumes);
        let run = of_pod(request, &pod_set.template, &replica, None);
        if run.decision.verdict() == Some(Verdict::Never) {
            return Some(run);
        }
        if worst.as_ref().is_none_or(|worst| gravity(&run.decision) > gravity(&worst.decision)) {
            worst = Some(run);
        }
    }
    worst
}

/// A workload's present pods are no obstacle to a new one that takes the place of one of them.
fn without_outgoing_pods(
    request: &AdmitRequest,
    workload: &Workload,
    pod_set: &PodSet,
) -> Budgeted<Option<Simulation>> {
    let AdmitRequest { snapshot, budget, .. } = *request;
    if !workload.stops_old_pods_first(pod_set) {
        return Ok(None);
    }
    let mut simulation = Simulation::of(snapshot);
    let vacated = simulation.remove(Pods::OwnedBy(workload), budget)?;
    let present = vacated.iter().filter(|node| snapshot.node(node).is_some()).count();
    // A replica that is missing needs room of its own.
    Ok(if present == 0 || (present as i64) < pod_set.replicas() { None } else { Some(simulation) })
}

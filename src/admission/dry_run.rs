//! A whole object's way in: a pod, or each pod set of a workload.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashSet;

use super::patch;
use super::{Decision, Inquiry, Purpose, Stage, admit, amendments, daemon_set, ordinals, placeable, workload};
use crate::explain::Finding;
use crate::explain::words::quote;
use crate::model::Operation;
use crate::model::{Object, Origins, Pod, PodSet, Scope, Workload};
use crate::scheduling::Budgeted;
use crate::scheduling::{Budget, Context, OverBudget, Placement, Verdict};
use crate::state::{Pods, Simulation, Snapshot};
use crate::tenancy::Renewal;

pub struct DryRun<'a> {
    /// It has the findings of every pod set, at their fields in the object, and the placement and patch of the worst.
    pub decision: Decision,
    /// In the object's order. A pod is its own one pod set.
    pub pod_sets: Vec<PodSetRun<'a>>,
}

pub struct PodSetRun<'a> {
    pub name: &'a str,
    pub written: &'a Pod,
    pub origins: Cow<'a, Origins>,
    pub replicas: i64,
    /// How many of them can run at once. Missing where they were not counted, or berth cannot tell.
    pub placeable: Option<i64>,
    /// The order of placement could change `placeable`, or the count was cut short.
    pub is_estimate: bool,
    /// The pod as enforce mode would store it.
    pub pod: Pod,
    /// In a mode that does not patch, the pod as it would be stored.
    unpatched: Option<Pod>,
    /// Applies to `written`.
    pub patch: Vec<Operation>,
    pub placement: Option<Placement>,
}

impl<'a> PodSetRun<'a> {
    /// A pod that nothing has been decided about yet.
    pub fn of_pod(written: &'a Pod, pod: Pod) -> Self {
        let origins = Cow::Owned(Origins::of_template(""));
        Self {
            name: PodSet::MAIN,
            written,
            origins,
            replicas: 1,
            placeable: None,
            is_estimate: false,
            pod,
            unpatched: None,
            patch: Vec::new(),
            placement: None,
        }
    }

    pub fn of_set(set: &'a PodSet, pod: Pod) -> Self {
        Self {
            name: &set.name,
            origins: Cow::Borrowed(&set.origins),
            replicas: set.replicas(),
            ..Self::of_pod(&set.template, pod)
        }
    }

    pub fn stored(&self) -> &Pod {
        self.unpatched.as_ref().unwrap_or(&self.pod)
    }
}

impl<'a> DryRun<'a> {
    pub fn of_one_pod(decision: Decision, run: PodSetRun<'a>) -> Option<Self> {
        let placeable = decision
            .verdict()
            .filter(|verdict| *verdict != Verdict::Unknown)
            .map(|verdict| (verdict == Verdict::Fits).into());
        Self::of(vec![(decision, PodSetRun { placeable, ..run })])
    }

    /// Joins the decisions about an object's pod sets, whose fields are still those of the pods.
    pub fn of(mut runs: Vec<(Decision, PodSetRun<'a>)>) -> Option<Self> {
        let (has_several, mut said) = (runs.len() > 1, HashSet::default());
        let (worst_pod_set, (worst, _)) =
            runs.iter().enumerate().min_by_key(|(_, (decision, _))| Reverse(gravity(decision)))?;
        let mut whole = Decision {
            worst_pod_set,
            patch: worst.patch.clone(),
            placement: worst.placement.clone(),
            ..Decision::admit(worst.mode)
        };
        for (at, (decision, run)) in runs.iter_mut().enumerate() {
            decision.move_to(&run.origins);
            (run.patch, run.placement) = (std::mem::take(&mut decision.patch), decision.placement.take());
            // One field can be several pod sets', and is spoken of once.
            let mut named = |finding: Finding, refuses: bool| {
                if has_several
                    && !said.insert((finding.code, finding.field.pointer().to_owned(), refuses))
                    && at != worst_pod_set
                {
                    return None;
                }
                let lead = if has_several { format!("pod set {}: ", quote(run.name)) } else { String::new() };
                Some(Finding { headline: lead + &finding.headline, pod_set: at, ..finding })
            };
            match decision.refusal.take().and_then(|refusal| named(refusal, true)) {
                refusal if whole.refusal.is_none() => whole.refusal = refusal,
                refusal => whole.findings.extend(refusal.map(|refusal| Finding { refuses_too: true, ..refusal })),
            }
            whole.findings.extend(decision.findings.drain(..).filter_map(|finding| named(finding, false)));
        }
        Some(Self { decision: whole, pod_sets: runs.into_iter().map(|(_, run)| run).collect() })
    }
}

/// `None` for an object that makes no pods.
pub fn dry_run<'a>(snapshot: &Snapshot, object: &'a Object, purpose: Purpose) -> Option<DryRun<'a>> {
    let namespace = if object.kind().is_namespaced() { object.metadata().namespace.as_str() } else { "default" };
    let (access, budget) = (snapshot.access(namespace), &snapshot.cluster.review_budget());
    let inquiry = Inquiry { snapshot, access, purpose, budget };
    match object {
        Object::Pod(pod) => {
            // The API server drops the status of a pod that is sent to it.
            let sent = Pod { status: Default::default(), ..Pod::clone(pod) };
            let Tried { mut decision, pod: admitted, unpatched } = of_pod(&inquiry, pod, &sent, None);
            if let Some(amendment) = amendments::of(&pod.metadata, pod, None) {
                amendments::allow_for(&inquiry, &amendment, &sent, &mut decision);
            }
            DryRun::of_one_pod(decision, PodSetRun { unpatched, ..PodSetRun::of_pod(pod, admitted) })
        }
        Object::Workload(workload) => of_workload(&inquiry, workload),
        _ => None,
    }
}

/// One pod's way in.
struct Tried {
    decision: Decision,
    pod: Pod,
    unpatched: Option<Pod>,
}

/// `sent` is `written` with whatever its controller adds, and for a DaemonSet, without what `renewal` replaces.
fn of_pod(inquiry: &Inquiry, written: &Pod, sent: &Pod, renewal: Option<Renewal>) -> Tried {
    let (admission, access) = (admit(inquiry, sent, Stage::Written), inquiry.access);
    let patch = match renewal {
        Some(renewal) => {
            patch::renewing(access.mode, &Renewal { additions: admission.additions, ..renewal }, written, "")
        }
        None => patch::in_mode(access.mode, &admission.additions, &written.spec, ""),
    };
    let unpatched = (!access.mode.patches()).then(|| {
        let mut unpatched = sent.clone();
        super::defaults::apply(inquiry.snapshot, &mut unpatched, inquiry.budget);
        unpatched
    });
    Tried { decision: Decision { patch, ..admission.decision }, pod: admission.pod.into_owned(), unpatched }
}

pub(super) fn of_workload<'a>(inquiry: &Inquiry, workload: &'a Workload) -> Option<DryRun<'a>> {
    let mut runs: Vec<_> = workload.pod_sets.iter().map(|set| of_pod_set(inquiry, workload, set)).collect();
    // The count comes last, so that it takes nothing from the verdicts, which stand without it.
    let _ = match inquiry.purpose {
        Purpose::Webhook => placeable::count(inquiry, workload, &mut runs),
        purpose if purpose.is_asked_for() => {
            placeable::count(&Inquiry { budget: &Budget::for_counting(), ..*inquiry }, workload, &mut runs)
        }
        _ => Ok(()),
    };
    DryRun::of(runs)
}

fn gravity(decision: &Decision) -> (u8, bool) {
    let verdict = match decision.verdict() {
        Some(Verdict::Fits) | None => 0,
        Some(Verdict::Waits) => 1,
        Some(Verdict::Unknown) => 2,
        Some(Verdict::Never) => 3,
    };
    (verdict, decision.refusal.is_some())
}

fn of_pod_set<'a>(inquiry: &Inquiry, workload: &Workload, pod_set: &'a PodSet) -> (Decision, PodSetRun<'a>) {
    let Inquiry { snapshot, access, budget, .. } = inquiry;
    let template = &pod_set.template;
    let renewal = if workload.daemon_template().is_none() || access.exempt {
        None
    } else if inquiry.purpose.is_about_stored_objects() {
        Some(access.renew_from(template, access.template_as_written(&snapshot.cluster, template)))
    } else {
        Some(access.renew(template))
    };
    let sent = workload::pod_of(workload, pod_set, renewal.as_ref().map_or(template, |renewal| &renewal.bare));
    let try_on = |snapshot: &Snapshot| {
        let inquiry = Inquiry { snapshot, ..*inquiry };
        let mut tried = worst_replica(&inquiry, workload, pod_set, &sent)
            .unwrap_or_else(|| of_pod(&inquiry, template, &sent, renewal.clone()));
        if let Some(amendment) = amendments::of(&workload.metadata, template, pod_set.amendment.as_ref()) {
            amendments::allow_for(&inquiry, &amendment, &sent, &mut tried.decision);
        }
        tried
    };
    // Taking pods out is costly, and a survey lists no nodes, so there it is done only for a pod that would wait.
    let at_once = (inquiry.purpose == Purpose::Survey).then(|| try_on(snapshot));
    let Tried { mut decision, pod, unpatched } = match at_once {
        Some(tried) if tried.decision.verdict() != Some(Verdict::Waits) => tried,
        tried => match without_outgoing_pods(inquiry, workload, pod_set) {
            Ok(Some(emptier)) => try_on(emptier.snapshot()),
            Ok(None) => tried.unwrap_or_else(|| try_on(snapshot)),
            // With nothing left to spend, this says that berth cannot tell.
            Err(OverBudget) => try_on(snapshot),
        },
    };

    if workload.kind.info.scope == Scope::Cluster {
        amendments::allow_for_any_namespace(inquiry, &sent, &mut decision);
    }
    if let Some(placement) = &decision.placement
        && placement.verdict() != Verdict::Never
        && !access.exempt
    {
        let context = Context::new(&snapshot.cluster, &pod, &placement.demand, budget);
        decision.findings.extend(workload::rollout_stuck(&context, workload, pod_set, placement).unwrap_or(None));
    }
    if pod_set.one_per_node {
        decision.findings.extend(daemon_set::missed_nodes(inquiry, &pod));
    }
    (decision, PodSetRun { unpatched, ..PodSetRun::of_set(pod_set, pod) })
}

/// `None` where the replicas do not differ by their claims, or the budget has run out, as the plain pod's verdict then says.
fn worst_replica(inquiry: &Inquiry, workload: &Workload, pod_set: &PodSet, sent: &Pod) -> Option<Tried> {
    if workload.claim_templates.is_empty() {
        return None;
    }
    let mut worst = None::<Tried>;
    for volumes in ordinals::distinct_volumes(inquiry, workload, pod_set).ok()? {
        inquiry.budget.spend(2 * sent.spec.weight()).ok()?;
        let replica = ordinals::with_volumes(sent, volumes);
        let run = of_pod(inquiry, &pod_set.template, &replica, None);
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
fn without_outgoing_pods(inquiry: &Inquiry, workload: &Workload, pod_set: &PodSet) -> Budgeted<Option<Simulation>> {
    let Inquiry { snapshot, budget, .. } = *inquiry;
    if !workload.stops_old_pods_first(pod_set) {
        return Ok(None);
    }
    let mut simulation = Simulation::of(snapshot);
    let vacated = simulation.remove(Pods::OwnedBy(workload), budget)?;
    let present = vacated.iter().filter(|node| snapshot.node(node).is_some()).count();
    // A replica that is missing needs room of its own.
    Ok(if present == 0 || (present as i64) < pod_set.replicas() { None } else { Some(simulation) })
}

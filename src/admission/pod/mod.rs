//! The one function that admits a pod: defaults, mutation, isolation, verdict, policy, mode.

pub mod amendments;
pub mod api_server;
#[cfg(test)]
mod budget_tests;
pub mod defaults;
#[cfg(test)]
mod index_tests;
pub mod policy;
pub mod trials;

use std::borrow::Cow;

use super::{Decision, patch};
use crate::explain::{Audience, Explainer, Finding, Fix, isolation};
use crate::model::{Code, Family, Pod};
use crate::scheduling::preemption::Candidates;
use crate::scheduling::verdict::hardware;
use crate::scheduling::{Budget, Budgeted, Cluster, Context, Doubt, Growth, OverBudget, Placement, Reason};
use crate::state::Snapshot;
use crate::tenancy::{Additions, Breach, NamespaceAccess};
use defaults::RuntimeClassProblem;
use trials::Trials;

/// How far a pod has come on its way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// In a file or a template.
    Written,
    /// It has the API server's defaults.
    Defaulted,
    /// It has been through the mutating webhooks, berth's among them.
    Mutated,
    /// Nothing will patch it now.
    Stored,
}

/// Who is asking. It changes how much is worked out and said, and never the decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Webhook,
    /// What the webhook would answer, and every node that fits.
    DryRun,
    /// The same, and an exempt namespace is told why too.
    StrictDryRun,
    /// A question about one stored object, which is answered in an exempt namespace too.
    Diagnosis,
    /// The same about many objects, without every node that fits.
    BulkDiagnosis,
    /// Whether a fix works. Nothing is explained.
    FixTrial,
}

impl Purpose {
    pub fn is_about_stored_objects(self) -> bool {
        matches!(self, Self::Diagnosis | Self::BulkDiagnosis)
    }

    /// Whether someone has asked about this very object, and is to hear of every doubt.
    pub fn is_asked_for(self) -> bool {
        matches!(self, Self::DryRun | Self::StrictDryRun | Self::Diagnosis)
    }

    pub fn audience(self) -> Audience {
        if self == Self::Webhook { Audience::Namespace } else { Audience::ClusterReader }
    }

    fn explains_in(self, access: &NamespaceAccess) -> bool {
        match self {
            Self::Webhook | Self::DryRun => !access.exempt,
            Self::StrictDryRun | Self::Diagnosis | Self::BulkDiagnosis => true,
            Self::FixTrial => false,
        }
    }
}

/// Who asks about which namespace, and what the answer may cost.
#[derive(Clone, Copy)]
pub struct AdmitRequest<'a> {
    pub snapshot: &'a Snapshot,
    pub access: NamespaceAccess<'a>,
    pub purpose: Purpose,
    pub budget: &'a Budget,
}

pub struct Admission<'a> {
    /// The pod as enforce mode would store it.
    pub pod: Cow<'a, Pod>,
    /// What berth added on the way.
    pub additions: Additions,
    pub breach: Option<Breach>,
    /// It has no patch, which depends on the object that the pod stands in.
    pub decision: Decision,
}

/// Takes a pod the rest of the way in from `stage`. The server, every command and the fix search all decide here.
///
/// Mutation and isolation are always done in full. All the rest is paid for from the budget.
pub fn admit<'a>(request: &AdmitRequest, given: &'a Pod, stage: Stage) -> Admission<'a> {
    let AdmitRequest { snapshot, access, purpose, budget } = request;
    let mut pod = Cow::Borrowed(given);
    let class_problem = if stage == Stage::Written { defaults::apply(snapshot, pod.to_mut(), budget) } else { None };

    // In a mode that does not patch, the mutating webhook has done nothing, so the patch is made here, on a copy.
    let is_patched = stage == Stage::Stored || (stage == Stage::Mutated && access.mode.patches());
    let additions = if is_patched { Additions::default() } else { mutate(access, &pod) };
    if !additions.is_empty() {
        additions.apply(&mut pod.to_mut().spec);
    }

    let breach = check_isolation(snapshot, access, &pod, stage).err();
    let mut placement = place(request, &pod, given, stage)
        .unwrap_or_else(|OverBudget| Placement::in_doubt(&snapshot.cluster, Doubt::TooCostly));

    let mut decision = Decision::admit(access.mode);
    // A new pod that breaches isolation is told only that. Of a stored one, it is also worth knowing why it waits.
    if purpose.explains_in(access) && (breach.is_none() || stage == Stage::Stored) && placement.reason != Reason::Fits {
        // The lasting causes are counted on the nodes that the fence leaves open, so there it would only be in the way.
        let explained =
            if placement.suitable.is_clear() { access.without_open_fence(&pod) } else { Cow::Borrowed(&*pod) };
        let trials = Trials::new(request, given, stage, &explained);
        let trial = |fix: &Fix| trials.try_fix(fix);
        let context = Context::new(&snapshot.cluster, &explained, &placement.demand, budget);
        let mut explanation = Explainer::new(context, *access, purpose.audience(), &trial).explain(&placement);
        if matches!(explained, Cow::Owned(_))
            && explained.spec != pod.spec
            && may_have_a_pool(&context, access) == Ok(true)
        {
            explanation = explanation.map(|finding| finding.note(isolation::fenced_off_pools(access)));
        }
        match explanation {
            Some(explanation) if access.exempt => decision.findings.push(explanation),
            Some(explanation) => decision.weigh(snapshot.policy(), &pod, &placement, explanation),
            None => {}
        }
    }
    match &breach {
        // The same pod, made anew, would be patched and admitted.
        Some(Breach::Unconfined(_)) if stage == Stage::Stored => decision.findings.push(isolation::unconfined_pod()),
        Some(breach) => decision.refuse_first_for(isolation::breach(access, breach)),
        None => {}
    }
    if stage == Stage::Stored || (stage == Stage::Mutated && given.metadata.is_controlled_by("DaemonSet")) {
        own_up_to_outdated_additions(request, given, &mut decision);
    }
    decision.findings.extend(would_patch(access, &additions));
    match class_problem {
        Some(RuntimeClassProblem::Conflict(finding)) => {
            placement = Placement::without_nodes(&snapshot.cluster, Reason::NotCreated);
            if breach.is_some() {
                decision.findings.push(Finding { refuses_too: true, ..finding });
            } else {
                decision.refuse_first_for(finding);
            }
        }
        Some(RuntimeClassProblem::Unknown(finding)) => {
            // The class may bring the very toleration that the pod lacks.
            let doubtful =
                decision.refusal.take_if(|refusal| refusal.codes().any(|code| code == Code::UntoleratedTaint));
            decision.findings.extend([finding].into_iter().chain(doubtful));
        }
        None => {}
    }
    decision.placement = Some(placement);
    Admission { pod, additions, breach, decision }
}

/// Whether a pool that the namespace may use, or one that berth cannot see, could suit a pod.
fn may_have_a_pool(context: &Context, access: &NamespaceAccess) -> Budgeted<bool> {
    Ok(Growth::of(context, &context.constraints()?, |pool| access.may_see(pool))?.is_some())
}

/// Where a pod is stuck on what berth gave it or its template, advice to remove that would be wrong.
fn own_up_to_outdated_additions(request: &AdmitRequest, pod: &Pod, decision: &mut Decision) {
    let AdmitRequest { snapshot, access, budget, .. } = request;
    let is_stuck =
        decision.refusal.is_some() || decision.explanation().is_some_and(|finding| !finding.fixes.is_empty());
    if is_stuck
        && budget.spend(8 * access.steps_for(&pod.spec)).is_ok()
        && access.renew_from(pod, access.pod_as_written(&snapshot.cluster, pod)).replaces()
    {
        for finding in decision.refusal.iter_mut().chain(&mut decision.findings) {
            let offered = finding.fixes.len();
            finding.fixes.retain(|fix| !fix.edits_node_affinity());
            if finding.fixes.len() < offered || matches!(finding.code, Code::ForeignToleration | Code::ForeignSelector)
            {
                finding.notes = vec![isolation::outdated_additions(pod).to_owned()];
            }
        }
    }
}

/// The mutator refuses nothing. Where it cannot patch, the validator sees why and says so.
pub fn mutate(access: &NamespaceAccess, pod: &Pod) -> Additions {
    access.additions(&pod.spec).unwrap_or_default()
}

pub fn would_patch(access: &NamespaceAccess, additions: &Additions) -> Option<Finding> {
    (!access.mode.patches() && !additions.is_empty()).then(|| isolation::would_patch(additions))
}

/// The mutating webhook's answer for a pod.
pub fn mutation(access: &NamespaceAccess, pod: &Pod) -> Decision {
    let additions = mutate(access, pod);
    let findings = would_patch(access, &additions).into_iter().collect();
    Decision { patch: patch::in_mode(access.mode, &additions, &pod.spec), findings, ..Decision::admit(access.mode) }
}

fn check_isolation(snapshot: &Snapshot, access: &NamespaceAccess, pod: &Pod, stage: Stage) -> Result<(), Breach> {
    let name = &pod.spec.node_name;
    if stage != Stage::Stored || name.is_empty() {
        return access.check_pod(&pod.spec, snapshot.node(name));
    }
    // Once a pod is bound, only its node matters.
    match snapshot.node(name) {
        Some(node) if !access.may_use(node) => Err(Breach::NodeName(name.clone())),
        _ => Ok(()),
    }
}

fn place(request: &AdmitRequest, pod: &Pod, given: &Pod, stage: Stage) -> Budgeted<Placement> {
    let AdmitRequest { snapshot, purpose, budget, .. } = request;
    let cluster = &snapshot.cluster;
    let mut placement = Placement::of(cluster, pod, budget)?;
    match purpose {
        Purpose::Webhook | Purpose::BulkDiagnosis => {}
        // The webhook lists no nodes, so the list must not cost a command the verdict that the webhook gives. Where
        // the search for devices gives up on some node, the list has only the nodes that were found before.
        Purpose::DryRun | Purpose::StrictDryRun | Purpose::Diagnosis => {
            Budget::without_a_limit(|budget| placement.find_every_node(cluster, pod, budget));
        }
        Purpose::FixTrial => placement.find_every_node(cluster, pod, budget)?,
    }
    let reason =
        beyond_the_filters(request, &Context::new(cluster, pod, &placement.demand, budget), stage, &placement.reason)?;
    let stale = if stage == Stage::Written { defaults::stale_source(snapshot, given, &reason) } else { None };
    let is_still_pending = stage == Stage::Stored && purpose.is_about_stored_objects() && reason == Reason::Fits;
    placement.reason = if let Some(stale) = stale {
        Reason::Doubt(Doubt::Stale(stale))
    } else if is_still_pending && let Some(why) = why_still_pending(cluster, pod) {
        placement.feasible.clear();
        why
    } else {
        reason
    };
    if purpose.is_asked_for() {
        placement.find_preemption(cluster, pod, Candidates::All, &Budget::unlimited());
    } else if *purpose != Purpose::FixTrial {
        let share = cluster.review_budget().fifth();
        placement.find_preemption(cluster, pod, Candidates::First, &share);
        // What this leaves unpaid is the explanation's loss, and not the verdict's.
        let _ = budget.take_on(&share);
    }
    Ok(placement)
}

/// What the namespace and the platform make of a pod for which the filters find no node.
fn beyond_the_filters(request: &AdmitRequest, context: &Context, stage: Stage, found: &Reason) -> Budgeted<Reason> {
    let (access, pod) = (&request.access, context.pod);
    Ok(match found {
        Reason::NoNode | Reason::Oversized if defaults::may_go_to_fargate(context, stage)? => Reason::Fargate,
        Reason::NoNode | Reason::Oversized | Reason::Claims
            if pod.spec.node_name.is_empty() && access.awaited_group(context.cluster, &pod.spec).is_some() =>
        {
            Reason::EmptyGroup
        }
        Reason::Oversized if has_its_hardware_behind_a_taint(context, access)? => Reason::NoNode,
        other => other.clone(),
    })
}

fn has_its_hardware_behind_a_taint(context: &Context, access: &NamespaceAccess) -> Budgeted<bool> {
    let (cluster, pod) = (context.cluster, context.pod);
    context.spend(2 * pod.spec.weight())?;
    // Without its pin, a guest's pod reaches the nodes that a toleration would open to it.
    let unpinned = if access.pinned_to().is_some() { Cow::Owned(access.unconfined(pod)) } else { Cow::Borrowed(pod) };
    let pools: Vec<_> = cluster.pools.iter().map(AsRef::as_ref).filter(|pool| access.may_see(pool)).collect();
    hardware::is_behind_a_taint(&Context { pod: &unpinned, ..*context }, &access.visible_nodes(&cluster.nodes), &pools)
}

/// For a stored pod that passes every filter that berth knows.
fn why_still_pending(cluster: &Cluster, pod: &Pod) -> Option<Reason> {
    if !pod.spec.node_name.is_empty() {
        return None;
    }
    match pod.unscheduled() {
        _ if !pod.spec.scheduling_gates.is_empty() => Some(Reason::Gated),
        // The API server writes this one, and it stays until a scheduler has tried.
        Some(condition) if condition.reason == "SchedulingGated" => Some(Reason::NotTried),
        Some(condition) => Some(Reason::Doubt(Doubt::Refused(condition.message.clone()))),
        // A scheduler does not try a pod whose claim is missing.
        None if !pod.spec.resource_claims.is_empty() && !cluster.has_read(Family::Devices) => None,
        None => (pod.status.phase == "Pending" && !cluster.has_bare_pods).then_some(Reason::NotTried),
    }
}

/// Admits one stored or written pod for a command, on a budget of its own.
pub fn admit_one<'a>(snapshot: &Snapshot, pod: &'a Pod, stage: Stage, purpose: Purpose) -> Admission<'a> {
    let (access, budget) = (snapshot.access_of_pod(pod), &snapshot.cluster.review_budget());
    admit(&AdmitRequest { snapshot, access, purpose, budget }, pod, stage)
}

//! How many of a workload's replicas can run at once on today's nodes.

use super::autoscaling::Autoscaling;
use super::placing::{CutShort, Placed, Replicas};
use crate::admission::{AdmitRequest, Decision, PodSetRun, Purpose, workload};
use crate::explain::replicas::{self as words, Shortfall};
use crate::explain::{Explainer, Finding, Fix, preemption};
use crate::model::{PodSet, Workload};
use crate::scheduling::controllers::daemon_nodes_now;
use crate::scheduling::replicas::{self, Ceiling};
use crate::scheduling::verdict::platform::has_stand_in_nodes;
use crate::scheduling::{
    Budgeted, Context, Filter, Growth, NodeSet, OverBudget, Persistence, Placement, Reason, Verdict,
};
use crate::state::{Choice, Pods, Simulation};

/// The pod sets of one workload, which are placed in their order and share the room.
struct Count<'a> {
    request: &'a AdmitRequest<'a>,
    workload: &'a Workload,
    /// The cluster without the workload's present pods.
    vacated: Simulation,
    /// The same with the pod sets that have been placed.
    shared: Simulation,
    /// The nodes that those pods were on.
    present: NodeSet,
    /// For each pod set that runs beside the others, its placement.
    concurrent: Vec<Option<Placement>>,
}

/// Fills in each pod set's `placeable`, and warns where that falls short. One that the budget does not reach has none.
pub fn count(request: &AdmitRequest, workload: &Workload, runs: &mut [(Decision, PodSetRun)]) -> Budgeted<()> {
    let is_one_pod = matches!(&workload.pod_sets[..], [only] if only.replicas() <= 1 && !only.one_per_node);
    if (request.purpose == Purpose::Webhook && is_one_pod) || has_stand_in_nodes(&request.snapshot.cluster.nodes) {
        return Ok(());
    }
    let concurrent = |(set, (decision, _)): (&PodSet, &(Decision, _))| {
        if set.replicas() > 0 && !set.takes_turns { decision.placement.clone() } else { None }
    };
    let concurrent = workload.pod_sets.iter().zip(&*runs).map(concurrent).collect();
    let mut vacated = Simulation::of(request.snapshot).with_pods_known();
    let hosts = vacated.remove(Pods::OwnedBy(workload), request.budget)?;
    let present = vacated.cluster().nodes.named(&hosts);
    let mut count = Count { request, workload, shared: vacated.clone(), vacated, present, concurrent };
    for (at, (pod_set, (decision, run))) in workload.pod_sets.iter().zip(&mut *runs).enumerate() {
        let shortfall = count.pod_set(at, pod_set, decision, run)?;
        let victims = run.preempted.as_deref().filter(|_| !request.access.exempt || request.purpose.is_asked_for());
        let audience = request.purpose.audience();
        let preempts =
            victims.map(|(victims, _)| preemption::by_replicas(victims, &workload.metadata.namespace, audience));
        let after_the_verdict =
            decision.findings.iter().take_while(|finding| finding.code.explains_a_verdict()).count();
        decision.findings.splice(after_the_verdict..after_the_verdict, shortfall.into_iter().chain(preempts));
    }
    Ok(())
}

/// Whether two pod sets could take each other's room.
fn compete(one: &Placement, other: &Placement) -> bool {
    let takes_room = |placement: &Placement| placement.demand.requests.len() > 1 || !placement.demand.ports.is_empty();
    takes_room(one) && takes_room(other) && !one.suitable.is_disjoint(&other.suitable)
}

impl Count<'_> {
    /// Returns the warning, if there is one.
    fn pod_set(
        &mut self,
        at: usize,
        pod_set: &PodSet,
        decision: &Decision,
        run: &mut PodSetRun,
    ) -> Budgeted<Option<Finding>> {
        let (AdmitRequest { snapshot, access, purpose, budget }, workload) = (self.request, self.workload);
        let nodes = if pod_set.one_per_node { Some(self.daemon_nodes(pod_set)?) } else { None };
        run.autoscaling = Autoscaling::of(&snapshot.cluster, workload);
        run.replicas = match (&nodes, run.autoscaling) {
            (Some(nodes), _) => nodes.count_ones(..) as i64,
            (None, Some(autoscaling)) => autoscaling.count(run.replicas),
            (None, None) => run.replicas,
        };
        let Some(placement) = decision.placement.as_ref().filter(|each| each.verdict() != Verdict::Unknown) else {
            return Ok(None);
        };
        let is_barred = decision.denial().is_some_and(|denial| denial.code.is_isolation());
        let is_the_same_for_all = workload.claim_templates.is_empty() || placement.reason == Reason::NotCreated;
        if is_barred || (placement.verdict() == Verdict::Never && is_the_same_for_all) {
            run.placeable = Some(0);
            return Ok(None);
        }
        let mut pod = run.pod.clone();
        if snapshot.cluster.bound_pods.is_none()
            && let Some(affinity) = &mut pod.spec.affinity
        {
            // The pods that it must be near may well be there.
            affinity.pod_affinity = None;
        }
        // On a cluster that grows, a shortfall is how a scale-up begins, and the webhook does not warn of each.
        let is_webhook = *purpose == Purpose::Webhook;
        let may_grow = || Growth::now(&Context::new(&snapshot.cluster, &pod, &placement.demand, budget));
        let warns = (!access.exempt || *purpose == Purpose::StrictDryRun)
            && placement.verdict() != Verdict::Never
            && !(is_webhook && nodes.is_none() && may_grow()?.is_some());
        if is_webhook && !warns && workload.pod_sets.len() == 1 {
            // Nobody would hear the count.
            return Ok(None);
        }
        let before = if pod_set.takes_turns { &self.vacated } else { &self.shared };
        let context = Context::new(before.cluster(), &pod, &placement.demand, budget);
        let ceiling =
            if warns && nodes.is_none() { replicas::ceiling(&context, placement, &pod.metadata.labels)? } else { None };
        run.is_estimate = (run.replicas > 0 && self.has_a_rival(at, placement)? && !pod_set.takes_turns)
            || (run.replicas > 1 && replicas::depends_on_order(&context)?);
        let choice = if run.is_estimate { Choice::Emptiest } else { Choice::Next };
        let replicas = Replicas { workload, wanted: run.replicas, nodes: nodes.as_ref(), choice, budget };

        let (placed, finding) = match replicas.place_best(before, &pod, &self.present) {
            Ok(placed) => {
                // The verdict's own finding says it all where no node could ever take one, or the only one waits.
                let is_news = placed.count > 0
                    || placement.reason == Reason::Fits
                    || (placement.reason == Reason::Blocked && run.replicas > 1);
                run.is_estimate |= placed.is_estimate;
                let shortfall = Shortfall { placed: placed.count, wanted: run.replicas, is_estimate: run.is_estimate };
                let explain = || self.explain(&replicas, before, &placed, placement, ceiling.as_ref(), shortfall);
                let finding = (warns && is_news && placed.count < run.replicas)
                    .then(|| explain().unwrap_or_else(|OverBudget| shortfall.without_causes(ceiling.as_ref())));
                (placed, finding)
            }
            Err(CutShort(placed)) => {
                run.is_estimate = true;
                let finding = match &ceiling {
                    Some(ceiling) if (ceiling.domains as i64) < run.replicas => {
                        Some(words::exceed_domains(ceiling, run.replicas))
                    }
                    _ if warns && !is_webhook => Some(words::uncounted(placed.count, run.replicas)),
                    _ => None,
                };
                (*placed, finding)
            }
        };
        run.placeable = Some(placed.count);
        if let Some(autoscaling) = &mut run.autoscaling {
            let at_most = Replicas { wanted: autoscaling.max_replicas, ..replicas };
            autoscaling.placeable = at_most.place_best(before, &pod, &self.present).ok().map(|placed| placed.count);
        }
        if !placed.victims.is_empty() {
            run.preempted = Some(Box::new((placed.victims, placed.simulation.clone())));
        }
        if !pod_set.takes_turns {
            self.shared = placed.simulation;
        }
        Ok(finding)
    }

    /// The nodes for which a DaemonSet's controller would make a pod. It sees the template, and no admission plugin's work.
    fn daemon_nodes(&self, pod_set: &PodSet) -> Budgeted<NodeSet> {
        let AdmitRequest { snapshot, access, purpose, budget } = self.request;
        budget.spend(8 * access.steps_for(&pod_set.template.spec))?;
        let is_patched =
            self.workload.daemon_template().is_some() && !access.exempt && !purpose.is_about_stored_objects();
        let template = if is_patched { access.renew(&pod_set.template).template() } else { pod_set.template.clone() };
        daemon_nodes_now(&snapshot.cluster, &workload::pod_of(self.workload, pod_set, &template), budget)
    }

    /// Whether another pod set could take the room of the one at this position.
    fn has_a_rival(&self, at: usize, placement: &Placement) -> Budgeted<bool> {
        self.request.budget.spend((self.concurrent.len() - 1) * self.vacated.cluster().nodes.set_steps())?;
        let mut others = self.concurrent.iter().enumerate().filter(|(other, _)| *other != at);
        Ok(others.any(|(_, other)| other.as_ref().is_some_and(|other| compete(placement, other))))
    }

    fn explain(
        &self,
        replicas: &Replicas,
        before: &Simulation,
        placed: &Placed,
        placement: &Placement,
        ceiling: Option<&Ceiling>,
        shortfall: Shortfall,
    ) -> Budgeted<Finding> {
        let AdmitRequest { access, budget, snapshot, purpose } = self.request;
        let Some(next) = &placed.next else { return Ok(shortfall.without_causes(ceiling)) };
        let after = placed.simulation.cluster();
        let context = Context::new(after, next, &placement.demand, budget);
        let explainer = Explainer::new(context, *access, purpose.audience(), &|_| Ok(None));
        let recount = |fix: &Fix| {
            let mut fixed = next.clone();
            fix.apply(&mut fixed.spec);
            replicas.place(before, &fixed, None).map(|placed| placed.count).map_err(|CutShort(_)| OverBudget)
        };
        let finding = if replicas.nodes.is_some() {
            explainer.missed_nodes(shortfall, &placed.missed)?
        } else {
            let lasting = context.constraints_that_are(Persistence::Lasting)?;
            let but_for_claims = lasting.into_iter().filter(|each| !each.code().is_of_a_claim());
            explainer.shortfall(shortfall, &context.feasible(but_for_claims, after.nodes.all())?, ceiling, recount)?
        };
        Ok(match snapshot.cluster.bound_pods {
            Some(_) => finding,
            None => finding.note("berth does not know the other pods, so there may be room for fewer"),
        })
    }
}

//! How many of a workload's replicas can run at once on today's nodes.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Decision, Inquiry, PodSetRun, Purpose, ordinals, workload};
use crate::explain::replicas::{self as words, Shortfall};
use crate::explain::words::shorten;
use crate::explain::{Explainer, Finding, Fix};
use crate::model::{Kind, Object, Pod, PodSet, ResourceClaim, Workload};
use crate::scheduling::controllers::daemon_nodes_now;
use crate::scheduling::{
    Choice, Class, Cluster, Constraint, Context, Filter, Interner, NodeSet, Persistence, Placement, Reason, Series,
    Verdict, replicas,
};

/// The cluster without the workload's present pods, and without the claims on devices that were made for them; and the
/// nodes that those pods were on.
fn vacated(inquiry: &Inquiry, workload: &Workload) -> (Cluster, NodeSet) {
    let (cluster, budget, namespace) = (&inquiry.snapshot.cluster, inquiry.budget, &workload.metadata.namespace);
    let mut vacated = cluster.clone();
    let Some(pods) = &cluster.bound_pods else {
        return (Cluster { bound_pods: Some(Default::default()), ..vacated }, cluster.nodes.none());
    };
    let own: Vec<_> =
        pods.classes(namespace).take_while(|_| budget.spend(3)).filter(|(class, _)| class.is_of(workload)).collect();
    let hosts = || own.iter().flat_map(|(_, hosts)| hosts.iter());
    if !budget.spend(2 * cluster.nodes.len() + 20 * hosts().count()) {
        return (vacated, cluster.nodes.none());
    }
    vacated.unbind_classes(namespace, |class| class.is_of(workload));

    let mut claims = cluster
        .objects
        .list::<ResourceClaim>(Kind::ResourceClaim, namespace)
        .take_while(|_| budget.spend(4))
        .peekable();
    if claims.peek().is_some() {
        let loads = hosts().filter_map(|node| pods.load(node)).take_while(|load| budget.spend(load.pods.len()));
        let is_own = |class: &Arc<Class>| class.namespace == *namespace && class.is_of(workload);
        let names: HashSet<_> =
            loads.flat_map(|load| &load.pods).filter(|(_, class)| is_own(class)).map(|(name, _)| name).collect();
        for claim in claims.filter(|claim| {
            claim.metadata.controller().is_some_and(|pod| pod.kind == "Pod" && names.contains(&pod.name))
        }) {
            vacated.objects.remove(&Object::ResourceClaim(Box::new(claim.clone())));
        }
    }
    (vacated, cluster.nodes.named(hosts()))
}

/// The nodes for which a DaemonSet's controller would make a pod. It sees the template, and no admission plugin's work.
fn daemon_nodes(inquiry: &Inquiry, workload: &Workload, pod_set: &PodSet) -> NodeSet {
    let (cluster, access) = (&inquiry.snapshot.cluster, &inquiry.access);
    let is_patched =
        workload.daemon_template().is_some() && !access.exempt && !inquiry.purpose.is_about_stored_objects();
    let template = if is_patched { access.renew(&pod_set.template).template() } else { pod_set.template.clone() };
    daemon_nodes_now(cluster, &workload::pod_of(workload, pod_set, &template), inquiry.budget)
}

/// The replicas of one pod set.
#[derive(Clone, Copy)]
struct Replicas<'a> {
    inquiry: &'a Inquiry<'a>,
    workload: &'a Workload,
    wanted: i64,
    /// For a DaemonSet: the nodes that each get one.
    nodes: Option<&'a NodeSet>,
    /// As many as fit on these go there.
    first_on: Option<&'a NodeSet>,
    choice: Choice,
}

struct Placed {
    count: i64,
    /// The first that found no node.
    next: Option<Pod>,
    /// For a DaemonSet: the nodes that took none.
    missed: NodeSet,
    is_estimate: bool,
}

impl Placed {
    fn none(missed: NodeSet) -> Self {
        Self { count: 0, next: None, missed, is_estimate: false }
    }
}

impl Replicas<'_> {
    fn place(&self, cluster: &mut Cluster, pod: &Pod) -> Placed {
        let mut placed = Placed::none(self.nodes.unwrap_or(cluster.nodes.all()).clone());
        if !self.workload.claim_templates.is_empty() {
            self.place_with_claims(cluster, pod, &mut placed);
            return placed;
        }
        if let Some(nodes) = self.first_on {
            self.place_alike(cluster, pod, self.wanted, nodes, &mut placed);
        }
        let (left, nodes) = (self.wanted - placed.count, placed.missed.clone());
        if !self.place_alike(cluster, pod, left, &nodes, &mut placed) {
            placed.next = Some(pod.clone());
        }
        placed
    }

    /// A StatefulSet's. Those that have their claims go first, since they have the least choice. One of them may have to
    /// wait for a later one, as under a spread constraint, so they are tried for as long as any finds a node.
    fn place_with_claims(&self, cluster: &mut Cluster, pod: &Pod, placed: &mut Placed) {
        let (budget, workload, nodes) = (self.inquiry.budget, self.workload, placed.missed.clone());
        let cost = 30 * workload.claim_templates.len() + 2 * pod.spec.weight();
        let replica = |stored: &[_]| ordinals::with_volumes(pod, ordinals::volumes_of(workload, stored));
        let objects = &self.inquiry.snapshot.cluster.objects;
        let with_claims = ordinals::with_claims(objects, workload, self.wanted, budget);
        let mut new_ones = self.wanted - with_claims.len() as i64;
        placed.is_estimate = new_ones > 0 && !with_claims.is_empty();
        let mut waiting: Vec<_> = with_claims
            .into_iter()
            .take_while(|_| budget.spend(cost))
            .map(|ordinal| replica(&ordinals::stored_claims(objects, workload, ordinal)))
            .collect();
        let new_one = replica(&vec![None; workload.claim_templates.len()]);
        loop {
            let mut place_one = |pod: &Pod| budget.spend(cost) && self.place_alike(cluster, pod, 1, &nodes, placed);
            let waited = waiting.len();
            waiting.retain(|pod| !place_one(pod));
            if waiting.len() == waited {
                if new_ones == 0 || !place_one(&new_one) {
                    break;
                }
                new_ones -= 1;
            }
        }
        placed.next = waiting.into_iter().chain((new_ones > 0).then_some(new_one)).next();
    }

    /// Whether all `count` copies of the pod found one of `nodes`.
    fn place_alike(&self, cluster: &mut Cluster, pod: &Pod, count: i64, nodes: &NodeSet, placed: &mut Placed) -> bool {
        let (budget, end, mut interner) = (self.inquiry.budget, placed.count + count, Interner::default());
        if count == 0 || !budget.spend(2 * pod.spec.weight()) {
            return count == 0;
        }
        let mut series = Series::new(cluster, pod.clone(), nodes, self.choice, budget);
        while placed.count < end {
            let serial = cluster.bound_pods.as_ref().map_or(0, |pods| pods.len());
            let name = format!("{}-replica-{serial}", shorten(&self.workload.metadata.name, 63));
            let Some(slot) = series.place(cluster, name.into(), &mut interner, budget) else { return false };
            placed.count += 1;
            if self.nodes.is_some() {
                series.leave_out(slot);
                placed.missed.remove(slot);
            } else if cluster.nodes.at(slot).is_some_and(|node| series.has_no_limit_on(node)) {
                placed.count = end;
            }
        }
        true
    }

    /// The count, and the cluster with those that were placed. Where the order matters and some are left over, the
    /// nodes that the workload runs on today get a try, so that a workload that is up is not said to fall short.
    fn place_in(&self, before: &Cluster, pod: &Pod, present: &NodeSet) -> (Placed, Cluster) {
        let attempt = |replicas: Replicas| {
            let mut after = before.clone();
            let is_affordable = self.inquiry.budget.spend(2 * after.nodes.len());
            (if is_affordable { replicas.place(&mut after, pod) } else { Placed::none(after.nodes.none()) }, after)
        };
        let first = attempt(*self);
        if first.0.count == self.wanted || self.choice == Choice::Next || self.nodes.is_some() || present.is_clear() {
            return first;
        }
        let second = attempt(Replicas { first_on: Some(present), ..*self });
        if second.0.count > first.0.count { second } else { first }
    }

    /// `before` and `after` are the cluster without and with those that were placed.
    fn explain(
        &self,
        before: &Cluster,
        after: &Cluster,
        placed: &Placed,
        placement: &Placement,
        ceiling: Option<&replicas::Ceiling>,
        is_estimate: bool,
    ) -> Option<Finding> {
        let (Inquiry { access, budget, snapshot, .. }, next) = (self.inquiry, placed.next.as_ref()?);
        let context = Context::new(after, next, &placement.demand, budget);
        let explainer = Explainer::new(context, *access, &|_| None);
        let shortfall = Shortfall { placed: placed.count, wanted: self.wanted, is_estimate };
        let recount = |fix: &Fix| {
            let mut fixed = next.clone();
            fix.apply(&mut fixed.spec);
            let count = budget.spend(2 * before.nodes.len()).then(|| self.place(&mut before.clone(), &fixed).count);
            count.filter(|_| !budget.is_spent())
        };
        let finding = match self.nodes {
            Some(_) => explainer.missed_nodes(shortfall, &placed.missed),
            None => {
                let but_for_claims = context
                    .constraints_that_are(Persistence::Lasting)
                    .into_iter()
                    .filter(|each: &Constraint| !each.code().is_of_a_claim());
                explainer.shortfall(shortfall, &context.feasible(but_for_claims, after.nodes.all()), ceiling, recount)
            }
        };
        let knows_the_pods = snapshot.cluster.bound_pods.is_some();
        Some(if knows_the_pods {
            finding
        } else {
            finding.note("berth does not know the other pods, so there may be room for fewer")
        })
    }
}

/// Whether two pod sets could take each other's room.
fn compete(one: &Placement, other: &Placement) -> bool {
    let takes_room = |placement: &Placement| placement.demand.requests.len() > 1 || !placement.demand.ports.is_empty();
    takes_room(one) && takes_room(other) && !one.suitable.is_disjoint(&other.suitable)
}

/// Fills in each pod set's `placeable`, and warns where that falls short. The pod sets are placed in their order, and
/// share the room.
pub(super) fn count(inquiry: &Inquiry, workload: &Workload, runs: &mut [(Decision, PodSetRun)]) {
    let Inquiry { snapshot, access, purpose, budget } = inquiry;
    let is_webhook = *purpose == Purpose::Webhook;
    let is_one_pod = matches!(&workload.pod_sets[..], [only] if only.replicas() <= 1 && !only.one_per_node);
    if is_webhook && is_one_pod {
        return;
    }
    let running: Vec<_> = workload
        .pod_sets
        .iter()
        .zip(&*runs)
        .map(|(set, (decision, _))| decision.placement.clone().filter(|_| set.replicas() > 0 && !set.takes_turns))
        .collect();
    let (mut shared, present) = vacated(inquiry, workload);
    let empty = shared.clone();

    for (at, (pod_set, (decision, run))) in workload.pod_sets.iter().zip(runs).enumerate() {
        let nodes = (pod_set.one_per_node && budget.spend(8 * access.steps_for(&pod_set.template.spec)))
            .then(|| daemon_nodes(inquiry, workload, pod_set));
        run.replicas = nodes.as_ref().map_or(run.replicas, |nodes| nodes.count_ones(..) as i64);
        let Some(placement) = decision.placement.as_ref().filter(|placement| placement.verdict() != Verdict::Unknown)
        else {
            continue;
        };
        let is_barred =
            decision.refusal.as_ref().is_some_and(|refusal| refusal.code.is_isolation()) && !decision.allowed();
        if is_barred || (placement.verdict() == Verdict::Never && workload.claim_templates.is_empty()) {
            run.placeable = Some(0);
            continue;
        }
        if run.replicas > 1 && !pod_set.one_per_node && !run.pod.spec.node_name.is_empty() {
            // These skip the scheduler, and how many their kubelet admits is not modelled.
            continue;
        }
        let mut pod = run.pod.clone();
        if snapshot.cluster.bound_pods.is_none() {
            // The pods that it must be near may well be there.
            pod.spec.affinity.iter_mut().for_each(|affinity| affinity.pod_affinity = None);
        }
        let context = Context::new(&snapshot.cluster, &pod, &placement.demand, budget);
        // On a cluster that grows, a shortfall is how a scale-up begins, and the webhook does not warn of each.
        let warns = !access.exempt
            && placement.verdict() != Verdict::Never
            && !(is_webhook && nodes.is_none() && replicas::may_get_more_nodes(&context));
        if is_webhook && !warns && workload.pod_sets.len() == 1 {
            // Nobody would hear the count.
            continue;
        }
        let ceiling =
            if warns && nodes.is_none() { replicas::ceiling(&context, placement, &pod.metadata.labels) } else { None };

        let others = running
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != at && !pod_set.takes_turns)
            .filter_map(|(_, other)| other.as_ref());
        let mut others = others.take_while(|_| budget.spend(snapshot.cluster.nodes.set_steps()));
        run.is_estimate = run.replicas > 0
            && (others.any(|other| compete(placement, other))
                || (run.replicas > 1 && replicas::depends_on_order(&context)));
        let choice = if run.is_estimate { Choice::Emptiest } else { Choice::Next };
        let replicas =
            Replicas { inquiry, workload, wanted: run.replicas, nodes: nodes.as_ref(), first_on: None, choice };

        let before = if pod_set.takes_turns { empty.clone() } else { shared.clone() };
        let (placed, after) = replicas.place_in(&before, &pod, &present);
        (run.placeable, run.is_estimate) =
            (Some(placed.count), run.is_estimate || placed.is_estimate || budget.is_spent());

        // The verdict's own finding says it all where no node could ever take one, or the only one waits.
        let is_news = placed.count > 0
            || placement.reason == Reason::Fits
            || (placement.reason == Reason::Blocked && run.replicas > 1);
        let finding = match &ceiling {
            _ if !warns || placed.count == run.replicas => None,
            Some(ceiling) if budget.is_spent() && (ceiling.domains as i64) < run.replicas => {
                Some(words::exceed_domains(ceiling, run.replicas))
            }
            _ if budget.is_spent() => (!is_webhook).then(|| words::uncounted(placed.count, run.replicas)),
            _ if is_news => replicas.explain(&before, &after, &placed, placement, ceiling.as_ref(), run.is_estimate),
            _ => None,
        };
        let before_the_rest = decision.findings.iter().take_while(|finding| finding.code.explains_a_verdict()).count();
        decision.findings.splice(before_the_rest..before_the_rest, finding);
        if !pod_set.takes_turns {
            shared = after;
        }
    }
}

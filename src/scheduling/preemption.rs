//! kube-scheduler's preemption: where taking off pods of lower priority makes room for a pod, and which pods those are.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::cluster::free_room::free_on;
use super::{
    BoundPod, Budget, Budgeted, Cluster, Constraint, Context, Demand, EquivalenceClass, Filter, NodeSet, Persistence,
    PodRule,
};
use crate::model::{DisruptionBudget, Kind, Pod};

/// The room that the scheduler would make on one node.
#[derive(Clone, Debug)]
pub struct Preemption {
    pub slot: usize,
    pub victims: Vec<BoundPod>,
    /// How many of them a disruption budget would rather keep. That is only a preference.
    violations: usize,
}

impl Preemption {
    /// The one that the scheduler prefers.
    pub fn best(candidates: Vec<Self>) -> Option<Self> {
        candidates.into_iter().min_by_key(|Self { victims, violations, .. }| {
            let priorities = victims.iter().map(|victim| i64::from(victim.class().priority));
            let top = victims.iter().min_by_key(|victim| (Reverse(victim.class().priority), victim.started()));
            // The offset makes every victim count against a node, whatever the sign of its priority.
            let sum: i64 = priorities.clone().map(|priority| priority + (1 << 31)).sum();
            (*violations, priorities.max(), sum, victims.len(), Reverse(top.map(BoundPod::started)))
        })
    }
}

/// Whether the pod takes victims, and the cluster has a pod of lower priority. A gang's pod is taken not to, since
/// that turns on the scheduler's feature gates.
pub fn is_open_to(cluster: &Cluster, pod: &Pod) -> bool {
    let lowest = cluster.bound_pods.as_ref().and_then(|pods| pods.lowest_priority());
    lowest.is_some_and(|lowest| lowest < pod.priority())
        && pod.spec.preemption_policy != "Never"
        && pod.spec.node_name.is_empty()
        && pod.spec.scheduling_group.pod_group_name.is_empty()
        && !awaits_its_victims(cluster, pod)
}

fn awaits_its_victims(cluster: &Cluster, pod: &Pod) -> bool {
    let load = cluster.bound_pods.as_ref().and_then(|pods| pods.load(&pod.status.nominated_node_name));
    load.is_some_and(|load| load.pods.iter().any(|each| each.class.terminating && each.class.priority < pod.priority()))
}

/// A pod that fits nowhere now.
pub struct Preemptor<'a> {
    pub pod: &'a Pod,
    pub demand: &'a Demand,
    pub budget: &'a Budget,
}

impl Preemptor<'_> {
    fn context<'c>(&'c self, cluster: &'c Cluster) -> Context<'c> {
        Context::new(cluster, self.pod, self.demand, self.budget)
    }

    /// The first `most` of `nodes` on which there is room to be made. They pass the lasting constraints.
    ///
    /// A node that the lower pods cannot make large enough is taken out of `nodes`. `cluster` is left as it was.
    pub fn candidates(&self, cluster: &mut Cluster, nodes: &mut NodeSet, most: usize) -> Budgeted<Vec<Preemption>> {
        let context = self.context(cluster);
        let temporary = context.constraints_that_are(Persistence::Temporary)?.into_iter();
        let hopeful = context.feasible(temporary.clone().filter(|each| !each.yields_to_preemption()), nodes)?;
        let by_the_index = temporary.filter(|each| each.yields_to_preemption() && !each.walks_nodes());
        let only_full = context.feasible(by_the_index, &hopeful)?;

        let mut found = Vec::new();
        for slot in hopeful.ones() {
            if found.len() == most {
                break;
            }
            let lower = self.lower_pods(cluster, slot)?;
            if lower.is_empty() {
                nodes.remove(slot);
                continue;
            }
            let rules = self.context(cluster).pod_rules()?;
            if only_full.contains(slot) || lower.iter().any(|pod| bears_on_more_than_room(&rules, pod.class())) {
                let lower = self.in_order_of_reprieve(cluster, &rules, lower)?;
                found.extend(self.try_node(cluster, slot, lower)?);
            }
        }
        Ok(found)
    }

    /// None if the node would be too full even without them.
    fn lower_pods(&self, cluster: &Cluster, slot: usize) -> Budgeted<Vec<BoundPod>> {
        let (Some(node), Some(pods)) = (cluster.nodes.at(slot), &cluster.bound_pods) else { return Ok(Vec::new()) };
        let residents = pods.load(&node.name).map_or(&[][..], |load| &load.pods);
        self.budget.spend(2 + residents.len() / 4)?;
        let lower = residents.iter().filter(|each| each.class.priority < self.pod.priority());
        let would_be_free = |resource: &str| {
            let freed = lower.clone().filter_map(|each| each.class.demand.requests.get(resource).copied());
            let wanted = self.demand.requests.get(resource).copied().unwrap_or(i64::MIN);
            free_on(node, pods, resource).is_none_or(|free| freed.fold(free, i64::saturating_add) >= wanted)
        };
        let is_enough = lower.clone().next().is_some() && ["cpu", "memory"].into_iter().all(would_be_free);
        Ok(if is_enough { lower.map(|each| each.on(&node.name)).collect() } else { Vec::new() })
    }

    /// Those that a disruption budget would keep come first, and within both parts the higher and then the older.
    fn in_order_of_reprieve(
        &self,
        cluster: &Cluster,
        rules: &[PodRule],
        mut pods: Vec<BoundPod>,
    ) -> Budgeted<Vec<Lower>> {
        pods.sort_by_key(|pod| (Reverse(pod.class().priority), pod.started(), pod.name().clone()));
        let (mut allowed, mut lower) = (HashMap::default(), Vec::new());
        for pod in pods {
            self.budget.spend(4 * pod.steps() + rules.iter().map(PodRule::weight).sum::<usize>())?;
            let mut violates = false;
            for budget in cluster.objects.list::<DisruptionBudget>(Kind::DisruptionBudget, pod.namespace()) {
                let selector = budget.spec.selector.as_ref().filter(|selector| !selector.is_empty());
                if selector.is_some_and(|selector| selector.matches(&pod.class().labels)) {
                    let key = (&budget.metadata.namespace, &budget.metadata.name);
                    let left = allowed.entry(key).or_insert(budget.status.disruptions_allowed.unwrap_or(0));
                    violates |= *left <= 0;
                    *left = left.saturating_sub(1);
                }
            }
            lower.push(Lower { violates, is_only_load: !bears_on_more_than_room(rules, pod.class()), pod });
        }
        lower.sort_by_key(|each| !each.violates);
        Ok(lower)
    }

    /// Takes all the lower pods off, and puts them back one by one. Those that cannot come back are the victims.
    fn try_node(&self, cluster: &mut Cluster, slot: usize, lower: Vec<Lower>) -> Budgeted<Option<Preemption>> {
        lower.iter().for_each(|each| cluster.unbind(&each.pod));
        let mut is_possible = self.passes(cluster, slot, |_| true);
        let mut preemption = Preemption { slot, victims: Vec::new(), violations: 0 };
        for Lower { pod, violates, is_only_load } in lower {
            cluster.bind(&pod);
            if is_possible != Ok(true) {
                continue;
            }
            match self.passes(cluster, slot, |constraint| !is_only_load || constraint.walks_nodes()) {
                Ok(true) => {}
                Ok(false) => {
                    cluster.unbind(&pod);
                    preemption.victims.push(pod);
                    preemption.violations += usize::from(violates);
                }
                over_budget => is_possible = over_budget,
            }
        }
        preemption.victims.iter().for_each(|victim| cluster.bind(victim));
        Ok((is_possible? && !preemption.victims.is_empty()).then_some(preemption))
    }

    fn passes(&self, cluster: &Cluster, slot: usize, counts: impl Fn(&Constraint) -> bool) -> Budgeted<bool> {
        let (context, mut node) = (self.context(cluster), cluster.nodes.none());
        node.insert(slot);
        let temporary = context.constraints_that_are(Persistence::Temporary)?;
        Ok(context.narrow(temporary.into_iter().filter(counts), &mut node)?.is_none())
    }
}

struct Lower {
    pod: BoundPod,
    /// Its disruption budget allows no more.
    violates: bool,
    /// Only the filters that add up what is on its node can tell whether it is there.
    is_only_load: bool,
}

fn bears_on_more_than_room(rules: &[PodRule], class: &EquivalenceClass) -> bool {
    !class.anti_affinity.is_empty() || !class.claims.is_empty() || rules.iter().any(|rule| rule.selects(&class.labels))
}

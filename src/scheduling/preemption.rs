//! kube-scheduler's preemption: where taking off pods of lower priority makes room for a pod, and which pods those are.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::cluster::free_room::free_on;
use super::pods::bound_pods::Resident;
use super::{
    BoundPod, Budget, Budgeted, BySlot, Cluster, Constraint, Context, Demand, EquivalenceClass, Filter, IndexedNode,
    NodeSet, Persistence, PodRule, try_all,
};
use crate::model::{Pod, Text};

/// The scheduler too picks its victims among a sample of the nodes, of at least this many.
pub const MOST_COMPARED: usize = 100;

/// Which of the nodes where a pod could preempt are wanted.
#[derive(Clone, Copy)]
pub enum Candidates {
    First,
    All,
}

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
    let others = cluster.pods_on(&pod.status.nominated_node_name);
    others.iter().any(|each| each.class.terminating && each.class.priority < pod.priority())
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

    /// Those of `nodes` that have a lower pod and fail only what preemption can mend. And those of these that pass every
    /// filter that goes by the index.
    fn hopeful(&self, cluster: &Cluster, nodes: &NodeSet) -> Budgeted<(NodeSet, NodeSet)> {
        let (context, mut with_lower) = (self.context(cluster), nodes.clone());
        self.budget.spend(BySlot::steps(nodes))?;
        cluster.free_room.lowest_priority.keep(&mut with_lower, |lowest| lowest < self.pod.priority().into());
        let temporary = context.constraints_that_are(Persistence::Temporary)?.into_iter();
        let hopeful = context.feasible(temporary.clone().filter(|each| !each.yields_to_preemption()), &with_lower)?;
        let by_the_index = temporary.filter(|each| each.yields_to_preemption() && !each.walks_nodes());
        let only_full = context.feasible(by_the_index, &hopeful)?;
        Ok((hopeful, only_full))
    }

    /// All of `nodes` on which there is room to be made. Where only resources are short, that needs no choice of victims.
    pub fn every_node(&self, cluster: &mut Cluster, nodes: &NodeSet) -> Budgeted<NodeSet> {
        let (context, (mut hopeful, only_full)) = (self.context(cluster), self.hopeful(cluster, nodes)?);
        let others = context.constraints()?.into_iter();
        let others = others.filter(|each| each.walks_nodes() && !matches!(each, Constraint::FreeResource(_)));
        let mut found = context.feasible(others, &only_full)?;
        // A victim may be the very pod that it must be near.
        let needs_others = !self.pod.spec.pod_affinity().is_empty();
        cluster.nodes.try_retain(&mut found, |node| {
            let resources = self.demand.requests.iter().map(|(resource, _)| resource.as_str());
            Ok(!needs_others && self.could_free(cluster, node, resources)?)
        })?;
        hopeful.difference_with(&found);
        found.extend(self.candidates(cluster, &mut hopeful, usize::MAX)?.iter().map(|each| each.slot));
        Ok(found)
    }

    /// The first `most` of `nodes` on which there is room to be made. They pass the lasting constraints.
    ///
    /// A node that the lower pods cannot make large enough is taken out of `nodes`. `cluster` is left as it was.
    pub fn candidates(&self, cluster: &mut Cluster, nodes: &mut NodeSet, most: usize) -> Budgeted<Vec<Preemption>> {
        let (hopeful, only_full) = self.hopeful(cluster, nodes)?;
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
                let is_only_load = only_full.contains(slot) && lower.iter().all(|each| each.is_only_load);
                let shortages = if is_only_load { self.shortages(cluster, slot)? } else { None };
                found.extend(match shortages {
                    Some(shortages) => by_resources(slot, shortages, lower),
                    None => self.try_node(cluster, slot, lower)?,
                });
            }
        }
        Ok(found)
    }

    fn lower_on<'c>(
        &self,
        cluster: &'c Cluster,
        node: &IndexedNode,
    ) -> impl Iterator<Item = &'c Resident> + Clone + use<'c> {
        let priority = self.pod.priority();
        cluster.pods_on(&node.name).iter().filter(move |each| each.class.priority < priority)
    }

    /// Whether a node would have enough of these resources without its lower pods.
    fn could_free<'r>(
        &self,
        cluster: &Cluster,
        node: &IndexedNode,
        resources: impl IntoIterator<Item = &'r str>,
    ) -> Budgeted<bool> {
        let (lower, Some(pods)) = (self.lower_on(cluster, node), &cluster.bound_pods) else { return Ok(false) };
        try_all(resources, |resource| {
            self.budget.spend(2 + lower.size_hint().1.unwrap_or(0) / 8)?;
            let Some((wanted, mut free)) = self.demand.requests.get(resource).zip(free_on(node, pods, resource)) else {
                return Ok(true);
            };
            let mut freed = lower.clone().filter_map(|each| each.class.demand.requests.get(resource));
            Ok(free >= *wanted
                || freed.any(|amount| {
                    free = free.saturating_add(*amount);
                    free >= *wanted
                }))
        })
    }

    /// None if the node would be too full even without them.
    fn lower_pods(&self, cluster: &Cluster, slot: usize) -> Budgeted<Vec<BoundPod>> {
        Ok(match cluster.nodes.at(slot) {
            Some(node) if self.could_free(cluster, node, ["cpu", "memory"])? => {
                self.lower_on(cluster, node).map(|each| each.on(&node.name)).collect()
            }
            _ => Vec::new(),
        })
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
            for budget in cluster.objects.budgets_over(pod.namespace(), &pod.class().labels) {
                if budget.spec.selector.as_ref().is_some_and(|selector| !selector.is_empty()) {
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

    /// Where a node fails no filter but for its free resources: each that it lacks, and how much more it needs.
    fn shortages(&self, cluster: &Cluster, slot: usize) -> Budgeted<Option<Vec<(Text, i128)>>> {
        let (context, node) = (self.context(cluster), cluster.nodes.only(slot));
        let mut shortages = Vec::new();
        for constraint in context.constraints_that_are(Persistence::Temporary)? {
            if !constraint.walks_nodes() || !context.feasible([constraint], &node)?.is_clear() {
                continue;
            }
            let Constraint::FreeResource(wanted) = constraint else { return Ok(None) };
            let Some(free) = wanted.most_free(cluster, &node) else { return Ok(None) };
            shortages.push((wanted.resource.clone(), i128::from(wanted.amount) - i128::from(free)));
        }
        Ok(Some(shortages))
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
        let (context, mut node) = (self.context(cluster), cluster.nodes.only(slot));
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

/// What [`Preemptor::try_node`] would find on a node that has only these shortages, by sums alone.
fn by_resources(slot: usize, shortages: Vec<(Text, i128)>, lower: Vec<Lower>) -> Option<Preemption> {
    let request =
        |pod: &BoundPod, resource: &Text| i128::from(pod.class().demand.requests.get(resource).copied().unwrap_or(0));
    let mut spare = Vec::new();
    for (resource, lacking) in shortages {
        let freed: i128 = lower.iter().map(|each| request(&each.pod, &resource)).sum();
        if freed < lacking {
            return None;
        }
        spare.push((resource, freed - lacking));
    }
    let mut preemption = Preemption { slot, victims: Vec::new(), violations: 0 };
    for Lower { pod, violates, .. } in lower {
        if spare.iter().all(|(resource, left)| request(&pod, resource) <= *left) {
            spare.iter_mut().for_each(|(resource, left)| *left -= request(&pod, resource));
        } else {
            preemption.victims.push(pod);
            preemption.violations += usize::from(violates);
        }
    }
    (!preemption.victims.is_empty()).then_some(preemption)
}

fn bears_on_more_than_room(rules: &[PodRule], class: &EquivalenceClass) -> bool {
    !class.anti_affinity.is_empty() || !class.claims.is_empty() || rules.iter().any(|rule| rule.selects(&class.labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scheduling::filters::testing::{bound, cluster, sized};

    #[test]
    fn sums_pick_the_victims_that_taking_pods_off_and_putting_them_back_does() {
        let (mut random, budget, mut preemptions) = (fastrand::Rng::with_seed(1), &Budget::unlimited(), 0);
        for _ in 0..500 {
            let mut spec = |priorities| {
                let requests = json!({"cpu": random.u8(0..4), "memory": random.u8(0..4)});
                json!({"priority": random.i32(priorities), "containers": [{"resources": {"requests": requests}}]})
            };
            let pods: Vec<_> = (0..6).map(|at| bound("a", &format!("p{at}"), spec(0..4))).collect();
            let pod: Pod = serde_json::from_value(json!({"spec": spec(1..5)})).unwrap();
            let mut cluster = cluster([sized("a", &[("cpu", 8000), ("memory", 8), ("pods", random.i64(5..9))])], pods);
            let preemptor = Preemptor { pod: &pod, demand: &Demand::of(&pod.spec), budget };
            let lower = |cluster| {
                preemptor.in_order_of_reprieve(cluster, &[], preemptor.lower_pods(cluster, 0).unwrap()).unwrap()
            };
            let (one, other) = (lower(&cluster), lower(&cluster));
            let summed = by_resources(0, preemptor.shortages(&cluster, 0).unwrap().unwrap(), one);
            let tried = preemptor.try_node(&mut cluster, 0, other).unwrap();
            preemptions += usize::from(tried.is_some());
            assert_eq!(summed.map(|each| each.victims), tried.map(|each| each.victims));
        }
        assert!(preemptions > 100, "{preemptions}");
    }
}

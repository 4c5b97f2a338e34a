//! For each node, the objects whose verdict could get worse if it were closed.
//!
//! A pod that fits on one node still does when other nodes go, unless it depends on the pods that are there. So each
//! object is judged once, and again only for the domains that it rests on.

use foldhash::HashMap;

use crate::admission::{Purpose, Stage, admit_one, dry_run};
use crate::analysis::nodes::comparison::Concerned;
use crate::model::{Kind, Pod, Text, Workload, names};
use crate::scheduling::{
    Budget, Budgeted, Cluster, Context, Demand, Filter, IndexedNode, OverBudget, Placement, PodRule,
};
use crate::state::Snapshot;

/// Positions in one list of objects.
#[derive(Default)]
struct ByNode<'a> {
    nodes: HashMap<&'a Text, Vec<usize>>,
    /// Those that may rest on any node.
    always: Vec<usize>,
}

impl<'a> ByNode<'a> {
    /// Notes a node that shows that the pod fits, or else that it is not `never`.
    fn add_first_node(&mut self, snapshot: &'a Snapshot, placement: Option<&Placement>, at: usize) {
        let slot = placement.and_then(|placement| placement.feasible.ones().chain(placement.suitable.ones()).next());
        self.add(slot.and_then(|slot| snapshot.cluster.nodes.at(slot)).map(|node| &node.name), at);
    }

    fn add(&mut self, nodes: impl IntoIterator<Item = &'a Text>, at: usize) {
        nodes.into_iter().for_each(|node| self.nodes.entry(node).or_default().push(at));
    }

    fn pick<T: Copy>(&self, all: &[T], nodes: &[&IndexedNode]) -> Vec<T> {
        let on_them = nodes.iter().filter_map(|node| self.nodes.get(&node.name)).flatten();
        let mut positions: Vec<_> = on_them.chain(&self.always).copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().filter_map(|at| all.get(at).copied()).collect()
    }
}

pub(super) struct Dependents<'a> {
    all: Concerned<'a>,
    pods: ByNode<'a>,
    workloads: ByNode<'a>,
    pending: ByNode<'a>,
}

/// The nodes, beside its own, that the verdict on a workload's pod rests on, by what its filters read.
enum RestsOn<'a> {
    AnyNode,
    Hosts(Vec<&'a Text>),
}

fn rests_on<'a>(cluster: &'a Cluster, workload: &Workload, pod: &Pod) -> Budgeted<RestsOn<'a>> {
    let (demand, budget) = (Demand::default(), Budget::unlimited());
    let context = Context::new(cluster, pod, &demand, &budget);
    let rules = context.pod_rules()?;
    if rules.iter().any(PodRule::rests_on_any_node) {
        return Ok(RestsOn::AnyNode);
    }
    // Its own pods make way only while none is missing, and that can free more than their own nodes.
    let needs_its_own =
        context.constraints()?.iter().any(|each| each.reads(&context).kinds.contains(&Kind::VolumeClaim))
            || rules.iter().any(|rule| !rule.needs_other_pods() && rule.topology_key() != names::HOSTNAME);
    let (namespace, mut hosts) = (&workload.metadata.namespace, Vec::new());
    if needs_its_own {
        hosts = cluster.hosts_of(workload, &budget)?;
    }
    for selector in rules.iter().filter(|rule| rule.needs_other_pods()).filter_map(PodRule::selector) {
        let classes =
            cluster.bound_pods.iter().flat_map(|pods| pods.classes().candidates(&[selector], Some(&[namespace])));
        let selected = classes.filter(|(class, _)| class.namespace == *namespace && selector.matches(&class.labels));
        hosts.extend(selected.flat_map(|(_, nodes)| nodes));
    }
    Ok(RestsOn::Hosts(hosts))
}

impl<'a> Dependents<'a> {
    /// Where a change can do more than close nodes, every workload and Pending pod is concerned.
    pub fn new(all: Concerned<'a>, snapshot: &'a Snapshot, only_closes_nodes: bool) -> Self {
        let (mut pods, mut workloads, mut pending) = <(ByNode, ByNode, ByNode)>::default();
        all.pods.iter().enumerate().for_each(|(at, pod)| pods.add([&pod.spec.node_name], at));
        if !only_closes_nodes {
            (workloads.always, pending.always) = ((0..all.workloads.len()).collect(), (0..all.pending.len()).collect());
            return Self { all, pods, workloads, pending };
        }
        for (at, pod) in all.pending.iter().enumerate() {
            pending.add_first_node(
                snapshot,
                admit_one(snapshot, pod, Stage::Stored, Purpose::BulkDiagnosis).decision.placement.as_ref(),
                at,
            );
        }
        for (at, object) in all.workloads.iter().enumerate() {
            let (Some(workload), Some(run)) =
                (object.downcast::<Workload>(), dry_run(snapshot, object, Purpose::BulkDiagnosis))
            else {
                continue;
            };
            let own = Budget::without_a_limit(|budget| snapshot.cluster.hosts_of(workload, budget));
            // Nothing running shows where the volume of a replica that is missing can be.
            if !workload.claim_templates.is_empty() && (own.len() as i64) < workload.replicas().max(1) {
                workloads.always.push(at);
            }
            for set in &run.pod_sets {
                workloads.add_first_node(snapshot, set.placement.as_ref(), at);
                let Some(first) = set
                    .placement
                    .as_ref()
                    .and_then(|placement| snapshot.cluster.nodes.each(&placement.feasible).next())
                else {
                    if !workload.claim_templates.is_empty() {
                        workloads.add(own.iter().copied(), at);
                    }
                    continue;
                };
                match rests_on(&snapshot.cluster, workload, &set.pod) {
                    Ok(RestsOn::Hosts(hosts)) => workloads.add(hosts, at),
                    Ok(RestsOn::AnyNode) | Err(OverBudget) => workloads.always.push(at),
                }
                if own.contains(&&first.name) {
                    workloads.add(own.iter().copied(), at);
                }
            }
        }
        Self { all, pods, workloads, pending }
    }

    pub fn on(&self, nodes: &[&IndexedNode]) -> Concerned<'a> {
        Concerned {
            pods: self.pods.pick(&self.all.pods, nodes),
            workloads: self.workloads.pick(&self.all.workloads, nodes),
            pending: self.pending.pick(&self.all.pending, nodes),
        }
    }
}

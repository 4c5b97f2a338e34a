//! The room that the scheduler keeps for nominated pods. A pod of higher priority may take it.

use super::{Context, Filter, Persistence, Reads, pod_terms};
use crate::model::{Code, Field, Kind, Text};
use crate::scheduling::cluster::free_room::free_on;
use crate::scheduling::{BoundPod, BoundPods, Budgeted, EquivalenceClass, IndexedNode, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct Nominations<'a>(&'a BoundPods);

/// Whether the pod could not share this node with one of that class.
fn clashes(context: &Context, node: &IndexedNode, other: &EquivalenceClass) -> bool {
    let (cluster, own) = (context.cluster, &context.pod.metadata);
    let has_the_key = |key: &Text| node.labels.get(key).is_some();
    let avoids_it = context.pod.spec.pod_anti_affinity().iter().any(|term| {
        has_the_key(&term.topology_key)
            && pod_terms::looks_into(cluster, term, &own.namespace, &other.namespace)
            && pod_terms::selects(term, &own.labels, &other.labels)
    });
    let is_avoided = other
        .anti_affinity
        .iter()
        .any(|term| has_the_key(&term.topology_key) && pod_terms::matches_the_new_pod(context, term, &other.namespace));
    avoids_it || is_avoided || context.demand.ports.iter().any(|port| other.holds(port))
}

impl<'a> Filter<'a> for Nominations<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(context.bound_pods().filter(|pods| pods.nominated_nodes().len() > 0).map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::RoomPromised
    }

    fn field(&self) -> Field {
        Field::at("/spec")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let (pod, weight) = (context.pod, context.pod.spec.weight());
        let comes_first = |other: &&BoundPod| {
            other.class().priority >= pod.priority()
                && (other.namespace(), other.name()) != (&pod.metadata.namespace, &pod.metadata.name)
        };
        let (index, mut promised) = (&context.cluster.nodes, nodes.clone());
        if self.0.nominated_nodes().len() < nodes.count_ones(..) {
            context.spend(self.0.nominated_nodes().len())?;
            promised.intersect_with(&index.named(self.0.nominated_nodes()));
        }
        index.try_retain_among(nodes, &promised, |node| {
            let others = self.0.nominated_to(&node.name).iter().filter(comes_first).map(BoundPod::class);
            context.spend(2 + others.clone().map(|other| weight + other.weight()).sum::<usize>())?;
            let is_left = |(resource, amount): (&Text, &i64)| {
                let requests = others.clone().filter_map(|other| other.demand.requests.get(resource).copied());
                let promised = requests.fold(0, i64::saturating_add);
                promised == 0
                    || free_on(node, self.0, resource).is_none_or(|free| free.saturating_sub(promised) >= *amount)
            };
            Ok(context.demand.requests.iter().all(is_left)
                && !others.clone().any(|other| clashes(context, node, other)))
        })
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(&[Kind::Pod]).precautionary(true)
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

//! What the replicas of one template have to do with each other.

use foldhash::HashSet;

use super::filters::pod_terms;
use super::{Budgeted, Context, IndexedNode, NodeSet, Placement, PodRule};
use crate::model::{Kind, Labels, Text, names};

/// A rule that allows one replica in each domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Separator {
    AntiAffinity { term: usize, key: Text },
    HostPort(i32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceiling {
    pub domains: usize,
    pub separator: Separator,
}

/// The tightest limit that keeps `pod` away from its siblings labelled `siblings`, on the present nodes.
pub fn ceiling(context: &Context, placement: &Placement, siblings: &Labels) -> Budgeted<Option<Ceiling>> {
    let (cluster, pod) = (context.cluster, context.pod);
    let nodes = &placement.suitable;
    if nodes.is_clear() || !pod.spec.node_name.is_empty() || cluster.stale_among(&[Kind::Node]).is_some() {
        return Ok(None);
    }
    let (mut keys, mut ceilings) = (HashSet::default(), Vec::new());
    for (at, term) in pod.spec.pod_anti_affinity().iter().enumerate() {
        context.spend(term.weight())?;
        // A node without the key is in no domain, and takes any number of replicas.
        if pod_terms::matches_sibling(cluster, pod, term, siblings)
            && keys.insert(&term.topology_key)
            && let Some(column) = cluster.nodes.label(&term.topology_key)
            && nodes.is_subset(&column.all)
        {
            context.spend(column.steps_for_all())?;
            let domains = column.count_values(nodes);
            ceilings.push(Ceiling {
                domains,
                separator: Separator::AntiAffinity { term: at, key: term.topology_key.clone() },
            });
        }
    }
    if let Some(port) = placement.demand.ports.first() {
        ceilings.push(Ceiling { domains: nodes.count_ones(..), separator: Separator::HostPort(port.port) });
    }
    Ok(ceilings.into_iter().min_by_key(|ceiling| ceiling.domains))
}

/// The rules by which one replica changes where the next may go.
pub fn among_siblings<'a>(context: &Context<'a>) -> Budgeted<Vec<PodRule<'a>>> {
    let labels = &context.pod.metadata.labels;
    let mut rules = context.pod_rules()?;
    context.spend(rules.iter().map(PodRule::weight).sum())?;
    rules.retain(|rule| match rule {
        PodRule::Affinity(term) | PodRule::AntiAffinity(term) => {
            pod_terms::matches_sibling(context.cluster, context.pod, term, labels)
        }
        PodRule::Spread(_) => rule.selects(labels),
    });
    Ok(rules)
}

/// Whether the order in which the replicas are placed could change how many are. It cannot while there is at most one
/// way of dividing the nodes among them. One replica to a node divides nothing.
pub fn depends_on_order(context: &Context) -> Budgeted<bool> {
    let mut keys = HashSet::default();
    Ok(among_siblings(context)?.into_iter().any(|rule| match rule {
        PodRule::Affinity(_) => true,
        PodRule::AntiAffinity(term) if term.topology_key == names::HOSTNAME => false,
        PodRule::AntiAffinity(_) | PodRule::Spread(_) => keys.insert(rule.topology_key()) && keys.len() > 1,
    }))
}

/// How many replicas a new node like this one would hold beside its DaemonSets' pods. `None` if it has no known size.
fn replicas_on(context: &Context, node: &IndexedNode) -> Budgeted<Option<i64>> {
    let pods = context.cluster.pods_on(&node.name);
    context.spend(2 * pods.len() * context.demand.requests.len())?;
    let classes = pods.iter().map(|pod| &pod.class);
    let agents = classes.filter(|class| class.controller.as_ref().is_some_and(|owner| owner.kind == "DaemonSet"));
    let room = |(resource, amount): (&Text, &i64)| {
        let requested = agents.clone().filter_map(|class| class.demand.requests.get(resource).copied());
        node.offers(resource)?.saturating_sub(requested.fold(0, i64::saturating_add)).checked_div(*amount)
    };
    Ok(context.demand.requests.iter().filter_map(room).min())
}

/// A middling one of `nodes`, and how many replicas a new node like it would hold.
pub fn typical_node<'a>(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<Option<(&'a IndexedNode, i64)>> {
    const MOST_NODES: usize = 64;
    let is_one_each = !context.demand.ports.is_empty()
        || among_siblings(context)?.iter().any(|rule| matches!(rule, PodRule::AntiAffinity(_)));
    let (stride, mut sample) = (nodes.count_ones(..).div_ceil(MOST_NODES).max(1), Vec::new());
    for node in context.cluster.nodes.each(nodes).step_by(stride) {
        match (replicas_on(context, node)?, is_one_each) {
            (replicas, true) => sample.push((node.as_ref(), replicas.unwrap_or(1).min(1))),
            (Some(replicas), false) => sample.push((node.as_ref(), replicas)),
            (None, false) => {}
        }
    }
    sample.sort_by_key(|(_, replicas)| *replicas);
    Ok(sample.get(sample.len().saturating_sub(1) / 2).copied().filter(|(_, replicas)| *replicas > 0))
}

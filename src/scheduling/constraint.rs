//! A pod's lasting demands on a node, one at a time, each knowing where the pod states it.

use super::{Demand, NodeIndex, NodeSet, node_affinity};
use crate::model::{PodSpec, Requirement, Term, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyField {
    PodAffinity(usize),
    Spread(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint<'a> {
    NodeName(&'a Text),
    Selector { key: &'a Text, value: &'a Text },
    Expression { term: usize, at: usize, requirement: &'a Requirement },
    Field { term: usize, at: usize, requirement: &'a Requirement },
    TopologyKey { field: TopologyField, key: &'a Text },
    Request { resource: &'a Text, amount: i64 },
}

impl<'a> Constraint<'a> {
    pub fn of_selector(pod: &'a PodSpec) -> impl Iterator<Item = Self> + Clone {
        let name = (!pod.node_name.is_empty()).then_some(Self::NodeName(&pod.node_name));
        name.into_iter().chain(pod.node_selector.iter().map(|(key, value)| Self::Selector { key, value }))
    }

    pub fn of_term(term: usize, body: &'a Term) -> impl Iterator<Item = Self> + Clone {
        let (expressions, fields) = (body.match_expressions.iter().enumerate(), body.match_fields.iter().enumerate());
        let expressions = expressions.map(move |(at, requirement)| Self::Expression { term, at, requirement });
        expressions.chain(fields.map(move |(at, requirement)| Self::Field { term, at, requirement }))
    }

    /// A node without the topology key fails pod affinity and spread wherever other pods are. Anti-affinity has no
    /// such rule, and the kubelet checks none of them.
    pub fn of_topology(pod: &'a PodSpec) -> impl Iterator<Item = Self> + Clone {
        let affinity = pod.pod_affinity().iter().enumerate();
        let affinity = affinity.map(|(at, term)| (TopologyField::PodAffinity(at), &term.topology_key));
        let spread = pod.topology_spread_constraints.iter().enumerate().filter(|(_, spread)| spread.is_required());
        let spread = spread.map(|(at, spread)| (TopologyField::Spread(at), &spread.topology_key));
        let scheduled = pod.node_name.is_empty();
        affinity.chain(spread).filter(move |_| scheduled).map(|(field, key)| Self::TopologyKey { field, key })
    }

    pub fn of_demand(demand: &'a Demand) -> impl Iterator<Item = Self> + Clone {
        demand.requests.iter().map(|(resource, amount)| Self::Request { resource, amount: *amount })
    }

    /// The node label that this is about.
    pub fn label_key(&self) -> Option<&'a Text> {
        match *self {
            Self::Selector { key, .. } | Self::TopologyKey { key, .. } => Some(key),
            Self::Expression { requirement, .. } => Some(&requirement.key),
            Self::NodeName(_) | Self::Field { .. } | Self::Request { .. } => None,
        }
    }

    /// Keeps in `set` the nodes that pass.
    pub fn keep(&self, index: &NodeIndex, set: &mut NodeSet) {
        match *self {
            Self::NodeName(name) => set.intersect_with(&index.named([name])),
            Self::Selector { key, value } => index.keep_labelled(key, std::slice::from_ref(value), set),
            Self::Expression { requirement, .. } => node_affinity::keep_expression(index, requirement, set),
            Self::Field { requirement, .. } => node_affinity::keep_field(index, requirement, set),
            Self::TopologyKey { key, .. } => match index.label(key) {
                Some(column) => set.intersect_with(&column.all),
                None => set.clear(),
            },
            Self::Request { resource, amount } => index.drop_smaller(resource, amount, set),
        }
    }

    /// Those of `nodes` that pass.
    pub fn passing(&self, index: &NodeIndex, nodes: &NodeSet) -> NodeSet {
        let mut set = nodes.clone();
        self.keep(index, &mut set);
        set
    }
}

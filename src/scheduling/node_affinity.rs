//! The NodeAffinity filter: `nodeSelector` and required node affinity.

use super::{NodeIndex, NodeSet, taints};
use crate::model::{Operator, PodSpec, Requirement, Term, Text, names};

/// Keeps in `set` the nodes that pass one of a term's `matchExpressions`.
pub fn keep_expression(index: &NodeIndex, requirement: &Requirement, set: &mut NodeSet) {
    let Some(column) = index.label(&requirement.key).filter(|_| requirement.is_well_formed()) else {
        if !requirement.matches(None) {
            set.clear();
        }
        return;
    };
    match requirement.operator {
        Operator::In => index.keep_labelled(&requirement.key, &requirement.values, set),
        Operator::NotIn => requirement.values.iter().for_each(|value| column.remove_from(value, set)),
        Operator::Exists => set.intersect_with(&column.all),
        Operator::DoesNotExist => set.difference_with(&column.all),
        _ => {
            let bound = requirement.bound().unwrap_or_default();
            let (low, high) = if requirement.operator == Operator::Gt { (bound, i64::MAX) } else { (i64::MIN, bound) };
            let passing = column.between(low, high).filter(|value| value.parse() != Ok(bound));
            set.intersect_with(&index.labelled(&requirement.key, passing));
        }
    }
}

/// The node name in one of a term's `matchFields`, unless the scheduler would refuse to read it.
pub fn field_value(requirement: &Requirement) -> Option<&Text> {
    match (requirement.key.as_str(), &requirement.operator, requirement.values.as_slice()) {
        (names::NODE_NAME_FIELD, Operator::In | Operator::NotIn, [name]) => Some(name),
        _ => None,
    }
}

/// Keeps in `set` the nodes that pass one of a term's `matchFields`.
pub fn keep_field(index: &NodeIndex, requirement: &Requirement, set: &mut NodeSet) {
    match field_value(requirement) {
        Some(name) if requirement.operator == Operator::NotIn => set.difference_with(&index.named([name])),
        name => set.intersect_with(&index.named(name)),
    }
}

fn keep_term(index: &NodeIndex, term: &Term, set: &mut NodeSet) {
    term.match_expressions.iter().for_each(|requirement| keep_expression(index, requirement, set));
    term.match_fields.iter().for_each(|requirement| keep_field(index, requirement, set));
}

/// Keeps in `set` the nodes that match any term. An empty term matches none.
pub fn keep_terms(index: &NodeIndex, terms: &[Term], set: &mut NodeSet) {
    if let [term] = terms
        && !term.is_empty()
    {
        return keep_term(index, term, set);
    }
    let mut matched = index.none();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        let mut nodes = set.clone();
        keep_term(index, term, &mut nodes);
        matched.union_with(&nodes);
    }
    *set = matched;
}

/// The nodes that match both the selector and the required affinity.
pub fn matching(index: &NodeIndex, pod: &PodSpec) -> NodeSet {
    let mut set = index.all().clone();
    pod.node_selector.iter().for_each(|(key, value)| index.keep_labelled(key, std::slice::from_ref(value), &mut set));
    if let Some(terms) = pod.terms() {
        keep_terms(index, terms, &mut set);
    }
    set
}

/// The nodes for which the DaemonSet controller makes a pod from this template, passing taints aside.
pub fn daemon_nodes(index: &NodeIndex, template: &PodSpec) -> NodeSet {
    let mut set = matching(index, template);
    taints::drop_untolerated(taints::facing(index, template, false), &template.tolerations, &mut set);
    set
}

//! Pods that no node of any cluster could run, found from the pod alone.

use foldhash::HashMap;

use crate::model::{PodSpec, Term, Text, names};
use crate::scheduling::budget::steps_to_hash;
use crate::scheduling::filters::node_affinity::{self, List, NodeAffinity};
use crate::scheduling::filters::node_name::NodeName;
use crate::scheduling::filters::node_selector::NodeSelector;
use crate::scheduling::pools::values::Values;
use crate::scheduling::{Budgeted, Constraint, Context};

/// Requirements that cannot hold together. None at all stands for a term that is empty, or for a lack of terms.
pub type Clash<'a> = Vec<Constraint<'a>>;

/// Whether no term can match anything.
pub fn exists(context: &Context) -> Budgeted<bool> {
    let pod = &context.pod.spec;
    // No required affinity is no contradiction, unlike one whose terms are all empty.
    if pod.terms().is_none() {
        return Ok(false);
    }
    // Each term hashes these afresh.
    let fixed_values = pod.node_selector.iter().map(|(_, value)| value).chain([&pod.node_name]);
    let per_item = 8 + 4 * fixed_values.map(|value| steps_to_hash(value)).max().unwrap_or(0);
    for (at, term) in pod.stated_terms() {
        context.spend(per_item * term.weight())?;
        if in_term(pod, at, term).is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Why the first term can match nothing.
pub fn first_clash(pod: &PodSpec) -> Clash<'_> {
    pod.stated_terms().next().and_then(|(at, term)| in_term(pod, at, term)).unwrap_or_default()
}

fn in_term<'a>(pod: &'a PodSpec, at: usize, term: &'a Term) -> Option<Clash<'a>> {
    // A label may be called `metadata.name` too, so the node's name is kept under the key `None`.
    let mut seen = HashMap::<Option<&Text>, (Values, Clash)>::default();
    for constraint in NodeAffinity::of_term(at, term) {
        let NodeAffinity::Requirement(position, requirement) = constraint else { continue };
        let constraint = Constraint::NodeAffinity(constraint);
        let key = (position.list == List::MatchExpressions).then_some(&requirement.key);
        if !requirement.is_well_formed() || (key.is_none() && node_affinity::field_value(requirement).is_none()) {
            return Some(vec![constraint]);
        }
        let (values, clash) = seen.entry(key).or_insert_with(|| match key {
            Some(key) => match pod.node_selector.get(key) {
                Some(value) => (Values::exactly(value), vec![Constraint::NodeSelector(NodeSelector { key, value })]),
                None => (Values::anything(), Vec::new()),
            },
            None if pod.node_name.is_empty() => (Values::present(), Vec::new()),
            None => (Values::exactly(&pod.node_name), vec![Constraint::NodeName(NodeName(&pod.node_name))]),
        });
        values.require(requirement);
        clash.push(constraint);
    }
    let clashes = seen.into_iter().filter(|(_, (values, _))| values.is_empty());
    clashes.min_by_key(|(key, _)| key.map_or(names::NODE_NAME_FIELD, Text::as_str)).map(|(_, (_, clash))| clash)
}

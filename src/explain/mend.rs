//! The smallest edit that gets one constraint, or the taints, out of the way on some of a set of nodes.

use std::cmp::Reverse;

use super::causes::MANY_VALUES;
use super::edit::{Edit, Requester, Spot};
use super::words::{self, quote};
use super::{Scene, near};
use crate::model::{Effect, Operator, Requirement, Taint, Text, Toleration, names};
use crate::scheduling::{Column, Constraint, Demand, NodeSet, taints};

/// The values that a constraint asks for by name.
pub fn named_values<'a>(constraint: &Constraint<'a>) -> &'a [Text] {
    match *constraint {
        Constraint::Selector { value, .. } => std::slice::from_ref(value),
        Constraint::Expression { requirement, .. } | Constraint::Field { requirement, .. }
            if requirement.operator == Operator::In =>
        {
            &requirement.values[..requirement.values.len().min(4)]
        }
        _ => &[],
    }
}

/// What to write instead: another key, and perhaps one value for another.
#[derive(Clone, Copy)]
pub struct Respelling<'a> {
    pub key: &'a Text,
    pub value: Option<(&'a Text, &'a Text)>,
}

/// The edit that respells a constraint, or with `None` removes it.
pub fn edit_of(constraint: &Constraint, new: Option<Respelling>) -> Option<Edit> {
    let swap =
        |new: Respelling, old: &Text| new.value.filter(|(from, _)| *from == old).map_or(old, |(_, to)| to).clone();
    let in_term = |spot, old: &Requirement| {
        let respelt =
            |new: Respelling| Requirement::new(new.key, old.operator.clone(), old.values.iter().map(|v| swap(new, v)));
        Edit::Requirement { spot, old: old.clone(), new: new.map(respelt) }
    };
    Some(match *constraint {
        Constraint::Selector { key, value } => Edit::Selector {
            key: key.clone(),
            value: value.clone(),
            new: new.map(|new| (new.key.clone(), swap(new, value))),
        },
        Constraint::Expression { term, at, requirement } => in_term(Spot { term, at, is_field: false }, requirement),
        Constraint::Field { term, at, requirement } => in_term(Spot { term, at, is_field: true }, requirement),
        Constraint::TopologyKey { field, key } => {
            Edit::TopologyKey { field, key: key.clone(), new: new.map(|new| new.key.clone()) }
        }
        Constraint::NodeName(_) | Constraint::Request { .. } => return None,
    })
}

/// The constraint as an edit leaves it.
fn respelt(edit: &Edit) -> Option<Constraint<'_>> {
    match edit {
        Edit::Selector { new: Some((key, value)), .. } => Some(Constraint::Selector { key, value }),
        Edit::Requirement { spot: Spot { term, at, is_field }, new: Some(requirement), .. } => Some(match is_field {
            true => Constraint::Field { term: *term, at: *at, requirement },
            false => Constraint::Expression { term: *term, at: *at, requirement },
        }),
        Edit::TopologyKey { field, new: Some(key), .. } => Some(Constraint::TopologyKey { field: *field, key }),
        _ => None,
    }
}

impl<'a> Scene<'a> {
    /// Adds to `edits` what lets some of `nodes` pass a constraint that none does, and keeps only those nodes.
    pub(super) fn mend(&self, constraint: &Constraint<'_>, nodes: &mut NodeSet, edits: &mut Vec<Edit>) {
        let index = &self.cluster.nodes;
        if let Constraint::Request { resource, .. } = constraint {
            let most = index.largest(resource, nodes);
            index.drop_smaller(resource, most, nodes);
            return edits.extend(self.lower(resource, most));
        }
        let respelling = self.near_value(constraint, nodes).or_else(|| self.near_key(constraint, nodes));
        let edit = respelling.or_else(|| edit_of(constraint, None));
        if let Some(new) = edit.as_ref().and_then(respelt) {
            new.keep(index, nodes);
        }
        edits.extend(edit);
    }

    fn near_value(&self, constraint: &Constraint, nodes: &NodeSet) -> Option<Edit> {
        named_values(constraint).iter().find_map(|written| {
            let (key, meant) = match constraint {
                Constraint::Field { requirement, .. } => (&requirement.key, self.near_name(written, nodes)?),
                _ => {
                    let key = constraint.label_key()?;
                    (key, self.meant_value(key, self.cluster.nodes.label(key)?, written, nodes)?)
                }
            };
            edit_of(constraint, Some(Respelling { key, value: Some((written, meant)) }))
        })
    }

    /// The nearest value that some of `nodes` have. Of two equally near, the one on more nodes.
    fn meant_value(&self, key: &str, column: &'a Column, written: &str, nodes: &NodeSet) -> Option<&'a Text> {
        let index = &self.cluster.nodes;
        // A node's name and its hostname label often differ by the domain.
        if key == names::HOSTNAME {
            let named = index.slot(written).filter(|slot| nodes.contains(*slot)).and_then(|slot| index.at(slot));
            if let Some(label) = named.and_then(|node| node.labels.get(key)) {
                return Some(label);
            }
        }
        let short = |name: &'_ str| name.find('.').unwrap_or(name.len());
        let distance = |value: &str| match column.values().len() > MANY_VALUES {
            _ if key == names::HOSTNAME
                && (value == &written[..short(written)] || written == &value[..short(value)]) =>
            {
                Some(0)
            }
            true => near::slip(written, value),
            false => near::distance(written, value),
        };
        let near = column
            .values()
            .filter_map(|(value, members)| Some((distance(value)?, Reverse(members.count_in(nodes)), value)));
        near.filter(|(_, Reverse(count), _)| *count > 0).min().map(|(_, _, value)| value)
    }

    fn near_name(&self, written: &str, nodes: &NodeSet) -> Option<&'a Text> {
        let index = &self.cluster.nodes;
        let hostname = self.meant_value(names::HOSTNAME, index.label(names::HOSTNAME)?, written, nodes)?;
        let mut labelled = index.labelled(names::HOSTNAME, [hostname]);
        labelled.intersect_with(nodes);
        index.each(&labelled).next().map(|node| &node.name)
    }

    /// Another key under which some of `nodes` pass. A negated requirement would pass under any, which means nothing.
    fn near_key(&self, constraint: &Constraint, nodes: &NodeSet) -> Option<Edit> {
        let index = &self.cluster.nodes;
        let written = constraint.label_key()?;
        if matches!(constraint, Constraint::Expression { requirement, .. } if requirement.matches(None)) {
            return None;
        }
        let others = index.label_columns().filter(|(key, column)| *key != written && !column.all.is_disjoint(nodes));
        let mut near: Vec<_> = others.filter_map(|(key, _)| Some((near::key_distance(written, key)?, key))).collect();
        near.sort_unstable();
        let mut edits =
            near.into_iter().filter_map(|(_, key)| edit_of(constraint, Some(Respelling { key, value: None })));
        edits.find(|edit| respelt(edit).is_some_and(|new| !new.passing(index, nodes).is_clear()))
    }

    /// Lowers the largest requests of a resource until the pod asks for no more than `most`.
    fn lower(&self, resource: &Text, most: i64) -> Vec<Edit> {
        let mut pod = self.pod.spec.clone();
        let mut edits = Vec::<Edit>::new();
        for _ in 0..8 {
            let excess = Demand::of(&pod).requests.get(resource).copied().unwrap_or(0).saturating_sub(most);
            let requests = Requester::all(&pod)
                .filter_map(|(who, needs)| Some((needs.requests.get(resource)?.amount(resource), who)));
            let Some((largest, requester)) = requests.max_by_key(|(amount, _)| *amount).filter(|_| excess > 0) else {
                break;
            };
            let edit = Edit::Request { requester, resource: resource.clone(), amount: (largest - excess).max(0) };
            edit.apply(&mut pod);
            edits.retain(|old| !matches!(old, Edit::Request { requester: same, .. } if *same == requester));
            edits.push(edit);
        }
        edits
    }

    /// Adds to `edits` the fewest tolerations that it finds to open some of `nodes`.
    pub(super) fn open_taints(&self, nodes: &mut NodeSet, edits: &mut Vec<Edit>) {
        let spec = &self.pod.spec;
        for column in taints::facing(&self.cluster.nodes, spec, false) {
            let Some(blocked) = taints::untolerated(column, &spec.tolerations) else { continue };
            if nodes.is_subset(&blocked)
                && let Some((value, _)) = column.nodes.tally(nodes).first()
            {
                let mut tainted = self.cluster.nodes.none();
                column.nodes.add_to(value, &mut tainted);
                nodes.intersect_with(&tainted);
                self.tolerate(
                    &Taint { key: column.key.clone(), value: (*value).clone(), effect: column.effect.clone() },
                    edits,
                );
            } else {
                nodes.difference_with(&blocked);
            }
        }
    }

    /// Mends the toleration that was meant for a taint, or else adds one.
    pub(super) fn tolerate(&self, taint: &Taint, edits: &mut Vec<Edit>) {
        let taken =
            |at| edits.iter().any(|edit| matches!(edit, Edit::Tolerate { replaces, .. } if *replaces == Some(at)));
        let replaces = self.near_toleration(taint).map(|(at, _)| at).filter(|at| !taken(*at) && self.is_idle(*at));
        edits.push(Edit::Tolerate { replaces, toleration: Toleration::of(taint) });
    }

    /// Whether a toleration is the author's and lifts no taint on any node in scope, so that changing it loses nothing.
    fn is_idle(&self, at: usize) -> bool {
        let Some(toleration) = self.pod.spec.tolerations.get(at) else { return false };
        let imposed = self.runtime_class.is_some_and(|class| class.scheduling.tolerations.contains(toleration));
        let lifts = |nodes: &Column| match toleration.named_value() {
            Some(value) => nodes.count_in(value, &self.scope) > 0,
            None => !nodes.all.is_disjoint(&self.scope),
        };
        let mut columns = self.cluster.nodes.taints().iter().filter(|c| toleration.applies_to(&c.key, &c.effect));
        !imposed && !columns.any(|column| lifts(&column.nodes))
    }

    /// A toleration that just misses a taint, and how.
    pub(super) fn near_toleration(&self, taint: &Taint) -> Option<(usize, String)> {
        let is_berths = |t: &Toleration| t.key == *self.standing.key() && self.standing.group == Some(&t.value);
        let mut authored =
            self.pod.spec.tolerations.iter().enumerate().filter(|(_, t)| !t.key.is_empty() && !is_berths(t));
        authored.find_map(|(at, toleration)| {
            let Toleration { key, value, effect, .. } = toleration;
            let differs = if *key != taint.key {
                near::slip(key, &taint.key)?;
                // A toleration that is in use for another taint is no slip, however alike the two keys are.
                self.is_idle(at).then(|| format!("key {}", quote(key)))?
            } else if toleration.named_value().is_some_and(|value| *value != taint.value) {
                format!("value {}", words::value(value))
            } else if *effect != Effect::Unset {
                format!("effect {}", quote(effect.as_str()))
            } else {
                return None;
            };
            Some((at, differs))
        })
    }
}

//! The smallest edit that gets one constraint out of the way on some of a set of nodes.

use std::cmp::Reverse;

use super::hardware;
use crate::explain::Explainer;
use crate::explain::causes::constraints::{MANY_VALUES, label_key};
use crate::explain::fixes::edit::{Edit, Requester};
use crate::explain::words::spelling;
use crate::model::{Operator, PodSpec, Requirement, Text, names};
use crate::scheduling::filters::node_affinity::NodeAffinity;
use crate::scheduling::filters::node_selector::NodeSelector;
use crate::scheduling::filters::topology_key::TopologyKey;
use crate::scheduling::{Budgeted, Constraint, Demand, NodeSet, Pool};

const MOST_RESPELT_VALUES: usize = 4;
/// The steps that it takes to look for one typo between two words, and for two.
const TYPO: usize = 4;
const SPELLING: usize = 30;
/// No label key or node name is longer, so a longer word is a typo for none.
const LONGEST_NAME: usize = 320;

/// People write millicores in steps of 25. So many whole cores, far past any node, are those without their `m`.
const ROUND_MILLICORES: i64 = 25 * 1000;

/// The first few values that a constraint asks for by name.
fn named_values<'a>(constraint: &Constraint<'a>) -> &'a [Text] {
    match *constraint {
        Constraint::NodeSelector(selector) => std::slice::from_ref(selector.value),
        Constraint::NodeAffinity(NodeAffinity::Requirement(_, requirement)) if requirement.operator == Operator::In => {
            &requirement.values[..requirement.values.len().min(MOST_RESPELT_VALUES)]
        }
        _ => &[],
    }
}

fn is_the_same_architecture(key: &str, written: &str, value: &str) -> bool {
    names::stable_label(key) == names::ARCH && hardware::architecture(written) == Some(value)
}

/// What to write instead: another key, and perhaps one value for another.
#[derive(Clone, Copy)]
struct Respelling<'a> {
    key: &'a Text,
    value: Option<(&'a Text, &'a Text)>,
}

/// The edit that respells a constraint, or with `None` removes it.
fn edit_of(constraint: &Constraint, new: Option<Respelling>) -> Option<Edit> {
    let swap =
        |new: Respelling, old: &Text| new.value.filter(|(from, _)| *from == old).map_or(old, |(_, to)| to).clone();
    match *constraint {
        Constraint::NodeSelector(NodeSelector { key, value }) => {
            let new = new.map(|new| (new.key.clone(), swap(new, value)));
            Some(Edit::Selector { key: key.clone(), value: value.clone(), new })
        }
        Constraint::NodeAffinity(NodeAffinity::Requirement(position, old)) => {
            let respelt = |new: Respelling| {
                Requirement::new(new.key, old.operator.clone(), old.values.iter().map(|v| swap(new, v)))
            };
            Some(Edit::Requirement { position, old: old.clone(), new: new.map(respelt) })
        }
        Constraint::TopologyKey(TopologyKey { field, key }) => {
            Some(Edit::TopologyKey { field, key: key.clone(), new: new.map(|new| new.key.clone()) })
        }
        _ => None,
    }
}

/// The constraint as an edit leaves it.
fn respelt(edit: &Edit) -> Option<Constraint<'_>> {
    match edit {
        Edit::Selector { new: Some((key, value)), .. } => Some(Constraint::NodeSelector(NodeSelector { key, value })),
        Edit::Requirement { position, new: Some(requirement), .. } => {
            Some(Constraint::NodeAffinity(NodeAffinity::Requirement(*position, requirement)))
        }
        Edit::TopologyKey { field, new: Some(key), .. } => {
            Some(Constraint::TopologyKey(TopologyKey { field: *field, key }))
        }
        _ => None,
    }
}

impl<'a> Explainer<'a> {
    /// Adds to `edits` what lets some of `nodes` pass a constraint that none does, and keeps only those nodes.
    pub fn remedy(&self, constraint: &Constraint<'_>, nodes: &mut NodeSet, edits: &mut Vec<Edit>) -> Budgeted<()> {
        self.pay_for_an_edit_of(constraint)?;
        if let Constraint::NodeSize(size) = constraint {
            match self.index().largest(size.resource, nodes) {
                0 => {
                    let new = self.meant_resource(size.resource, size.amount, nodes)?;
                    edits.push(Edit::ResourceName { old: size.resource.clone(), new });
                }
                most => {
                    self.index().drop_smaller(size.resource, most, nodes);
                    edits.extend(self.lower(size.resource, most)?);
                }
            }
            return Ok(());
        }
        let edit = match self.respell_value(constraint, nodes)? {
            Some(edit) => Some(edit),
            None => self.respell_key(constraint, nodes)?.or_else(|| edit_of(constraint, None)),
        };
        if let Some(new) = edit.as_ref().and_then(respelt) {
            self.context.narrow([new], nodes)?;
        }
        edits.extend(edit);
        Ok(())
    }

    /// The edit that lets a pool's nodes pass a constraint, after the `earlier` ones.
    pub fn remedy_in(&self, constraint: &Constraint, pool: &Pool, earlier: &[Edit]) -> Budgeted<Option<Edit>> {
        self.pay_for_an_edit_of(constraint)?;
        if let Constraint::Taint(toleration) = constraint {
            return toleration
                .untolerated_in(&self.context, pool)?
                .map(|taint| self.tolerate(taint, earlier))
                .transpose();
        }
        if let Some(key) = label_key(constraint) {
            for written in named_values(constraint) {
                self.context.spend(SPELLING * pool.listed(key).count())?;
                let distance = |value: &Text| {
                    is_the_same_architecture(key, written, value).then_some(0).or(spelling::distance(written, value))
                };
                let similar = pool.listed(key).filter_map(|value| Some((distance(value)?, value)));
                if let Some((_, meant)) = similar.min() {
                    return Ok(edit_of(constraint, Some(Respelling { key, value: Some((written, meant)) })));
                }
            }
        }
        Ok(edit_of(constraint, None))
    }

    /// An edit holds a requirement twice over.
    fn pay_for_an_edit_of(&self, constraint: &Constraint) -> Budgeted<()> {
        self.context.spend(match constraint {
            Constraint::NodeAffinity(NodeAffinity::Requirement(_, requirement)) => 20 + 4 * requirement.values.len(),
            Constraint::NodeSize(size) => 2 * self.index().size_steps(size.resource),
            _ => 20,
        })
    }

    fn respell_value(&self, constraint: &Constraint, nodes: &NodeSet) -> Budgeted<Option<Edit>> {
        let name_field = Text::new_static(names::NODE_NAME_FIELD);
        for written in named_values(constraint) {
            let (key, meant) = match label_key(constraint) {
                Some(key) => (key, self.meant_value(key, written, nodes)?),
                None => (&name_field, self.meant_name(written, nodes)?),
            };
            if let Some(meant) = meant {
                return Ok(edit_of(constraint, Some(Respelling { key, value: Some((written, meant)) })));
            }
        }
        Ok(None)
    }

    /// The nearest value that some of `nodes` have. Of two equally near, the one on more nodes.
    pub fn meant_value(&self, key: &str, written: &str, nodes: &NodeSet) -> Budgeted<Option<&'a Text>> {
        let index = self.index();
        let Some(column) = index.label(key) else { return Ok(None) };
        // A node's name and its hostname label often differ by the domain.
        if key == names::HOSTNAME {
            let named = index.slot(written).filter(|slot| nodes.contains(*slot)).and_then(|slot| index.at(slot));
            if let Some(label) = named.and_then(|node| node.labels.get(key)) {
                return Ok(Some(label));
            }
        }
        let has_many = column.values().len() > MANY_VALUES;
        if written.len() > LONGEST_NAME {
            return Ok(None);
        }
        self.context.spend(column.values().len() * if has_many { TYPO } else { SPELLING })?;
        let short = |name: &'_ str| name.find('.').unwrap_or(name.len());
        let short_written = &written[..short(written)];
        let distance = |value: &str| {
            let differs_by_domain =
                key == names::HOSTNAME && (value == short_written || written == &value[..short(value)]);
            if differs_by_domain || is_the_same_architecture(key, written, value) {
                Some(0)
            } else if has_many {
                spelling::typo(written, value)
            } else {
                spelling::distance(written, value)
            }
        };
        let similar = column
            .values()
            .filter_map(|(value, members)| Some((distance(value)?, Reverse(members.count_in(nodes)), value)));
        Ok(similar.filter(|(_, Reverse(count), _)| *count > 0).min().map(|(_, _, value)| value))
    }

    fn meant_name(&self, written: &str, nodes: &NodeSet) -> Budgeted<Option<&'a Text>> {
        let index = self.index();
        let labelled = &index.labelled(names::HOSTNAME, self.meant_value(names::HOSTNAME, written, nodes)?) & nodes;
        Ok(index.each(&labelled).next().map(|node| &node.name))
    }

    /// Another key under which some of `nodes` pass. A negated requirement would pass under any, which means nothing.
    fn respell_key(&self, constraint: &Constraint, nodes: &NodeSet) -> Budgeted<Option<Edit>> {
        let index = self.index();
        let Some(written) = label_key(constraint) else { return Ok(None) };
        let is_negated =
            matches!(constraint, Constraint::NodeAffinity(NodeAffinity::Requirement(_, each)) if each.matches(None));
        if is_negated || written.len() > LONGEST_NAME {
            return Ok(None);
        }
        self.context.spend(SPELLING * index.label_columns().count())?;
        let others = index.label_columns().filter(|(key, column)| *key != written && !column.all.is_disjoint(nodes));
        let mut similar: Vec<_> =
            others.filter_map(|(key, _)| Some((spelling::key_distance(written, key)?, key))).collect();
        similar.sort_unstable();
        for (_, key) in similar {
            self.pay_for_an_edit_of(constraint)?;
            let edit = edit_of(constraint, Some(Respelling { key, value: None }));
            if let Some(new) = edit.as_ref().and_then(respelt)
                && !self.context.feasible([new], nodes)?.is_clear()
            {
                return Ok(edit);
            }
        }
        Ok(None)
    }

    fn meant_resource(&self, written: &Text, amount: i64, nodes: &mut NodeSet) -> Budgeted<Option<Text>> {
        let index = self.index();
        if written.len() > LONGEST_NAME {
            return Ok(None);
        }
        self.context.spend(self.spec().demand_weight() + SPELLING * index.resources().count())?;
        let is_another_unit = |name: &str| {
            name == "cpu" && matches!(written.to_lowercase().as_str(), "gpu" | "tpu" | "npu" | "vgpu" | "gpus")
        };
        let listed =
            index.resources().filter(|name| *name != written && !is_another_unit(name) && index.lists(name, nodes));
        // One vendor's `gpu` is no typo for another's.
        let distance = |name| {
            if written.contains('/') {
                spelling::distance(written, name)
            } else {
                spelling::key_distance(written, name)
            }
        };
        let Some((_, meant)) = listed.filter_map(|name| Some((distance(name)?, name))).min() else { return Ok(None) };
        index.drop_smaller(meant, amount, nodes);
        Ok(Some(meant.clone()))
    }

    /// Lowers the largest requests of a resource until the pod asks for no more than `most`.
    fn lower(&self, resource: &Text, most: i64) -> Budgeted<Vec<Edit>> {
        let spec = self.spec();
        self.context.spend(2 * spec.demand_weight())?;
        let mut pod = PodSpec {
            containers: spec.containers.clone(),
            init_containers: spec.init_containers.clone(),
            overhead: spec.overhead.clone(),
            ..PodSpec::default()
        };
        // The containers come first, since the pod as a whole may not request less than they do together.
        let mut edits = self.lower_in(&mut pod, resource, most)?;
        if spec.resources.requests.get(resource).is_some() {
            pod.resources.clone_from(&spec.resources);
            edits.extend(self.lower_in(&mut pod, resource, most)?);
        }
        Ok(edits)
    }

    fn lower_in(&self, pod: &mut PodSpec, resource: &Text, most: i64) -> Budgeted<Vec<Edit>> {
        let mut edits = Vec::<Edit>::new();
        for _ in 0..8 {
            let demand = Demand::within(pod, self.context.budget)?;
            let excess = demand.requests.get(resource).copied().unwrap_or(0).saturating_sub(most);
            if excess <= 0 {
                break;
            }
            let requests = Requester::all(pod)
                .filter_map(|(who, needs)| Some((needs.requests.get(resource)?.amount(resource), who)));
            let Some((largest, requester)) = requests.max_by_key(|(amount, _)| *amount) else {
                break;
            };
            let lacks_its_milli = resource == "cpu" && largest % ROUND_MILLICORES == 0 && largest / 4 > most;
            let amount = if lacks_its_milli { largest / 1000 } else { (largest - excess).max(0) };
            let edit = Edit::Request { requester, resource: resource.clone(), amount };
            edit.apply(pod);
            edits.retain(|old| !matches!(old, Edit::Request { requester: same, .. } if *same == requester));
            edits.push(edit);
        }
        Ok(edits)
    }
}

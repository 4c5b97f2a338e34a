//! Why no node will do: each node is counted once, under the first lasting filter that it fails.

use super::finding::Cause;
use super::words::{self, count, quote};
use super::{Code, Field, Scene};
use crate::model::{Operator, Taint, Term, Text};
use crate::scheduling::{Column, Constraint, Demand, NodeSet, Pool, TopologyField, node_affinity, taints};

const MOST_CAUSES: usize = 6;
const MOST_POOLS: usize = 2;
/// A label with more values than this is one like the hostname, and is sampled rather than tallied.
pub const MANY_VALUES: usize = 64;

pub fn code_of(constraint: &Constraint) -> Code {
    match constraint {
        Constraint::NodeName(_) | Constraint::Selector { .. } => Code::NodeSelector,
        Constraint::Expression { .. } | Constraint::Field { .. } => Code::NodeAffinity,
        Constraint::TopologyKey { .. } => Code::TopologyKey,
        Constraint::Request { .. } => Code::Oversized,
    }
}

/// The field, as short as it can be said.
fn place(constraint: &Constraint) -> String {
    match constraint {
        Constraint::NodeName(_) => "spec.nodeName".to_owned(),
        Constraint::Selector { .. } => "spec.nodeSelector".to_owned(),
        Constraint::Expression { .. } | Constraint::Field { .. } => "spec.affinity.nodeAffinity".to_owned(),
        Constraint::TopologyKey { field: TopologyField::PodAffinity(_), .. } => "spec.affinity.podAffinity".to_owned(),
        Constraint::TopologyKey { field: TopologyField::Spread(at), .. } => {
            format!("spec.topologySpreadConstraints[{at}]")
        }
        Constraint::Request { .. } => "resources.requests".to_owned(),
    }
}

/// The nodes that no cause has claimed yet, and the causes so far.
struct Tally {
    left: NodeSet,
    causes: Vec<Cause>,
}

impl Tally {
    /// Blames the nodes that are not among `passing` on one cause. Its words are made only if there are any.
    fn keep(&mut self, passing: NodeSet, describe: impl FnOnce(&NodeSet) -> Cause) {
        if self.causes.len() == MOST_CAUSES {
            return;
        }
        let mut lost = std::mem::replace(&mut self.left, passing);
        lost.difference_with(&self.left);
        if !lost.is_clear() {
            let mut cause = describe(&lost);
            cause.text = format!("{}: {}", count(lost.count_ones(..), "node"), cause.text);
            self.causes.push(cause);
        }
    }
}

impl Scene<'_> {
    /// `spec.nodeSelector wants disk=ssd`, and who added that if the author did not.
    pub(super) fn wants(&self, constraint: &Constraint) -> String {
        let origin = self.imposed_by(constraint).map(|who| format!(" (added by {who})")).unwrap_or_default();
        format!("{} wants {}{origin}", place(constraint), self.wanted(constraint))
    }

    /// A fence lists other tenants' groups, so it is described rather than quoted.
    fn wanted(&self, constraint: &Constraint) -> String {
        match constraint {
            Constraint::Expression { requirement, .. }
                if requirement.operator == Operator::NotIn && self.standing.is_own_requirement(requirement) =>
            {
                "no node of another tenant".to_owned()
            }
            _ => words::wanted(constraint),
        }
    }

    pub(super) fn causes(&self, demand: &Demand) -> Vec<Cause> {
        let (index, spec) = (&self.cluster.nodes, &self.pod.spec);
        let mut tally = Tally { left: self.scope.clone(), causes: Vec::new() };
        let apply = |tally: &mut Tally, constraint: Constraint| {
            if !tally.left.is_clear() {
                tally.keep(constraint.passing(index, &tally.left), |lost| self.unmet(&constraint, lost));
            }
        };
        Constraint::of_selector(spec).for_each(|constraint| apply(&mut tally, constraint));
        let terms = || spec.stated_terms();
        match (terms().next(), terms().nth(1)) {
            (Some((at, term)), None) => {
                Constraint::of_term(at, term).for_each(|constraint| apply(&mut tally, constraint))
            }
            (Some(_), Some(_)) => {
                let mut passing = tally.left.clone();
                node_affinity::keep_terms(index, spec.terms().unwrap_or_default(), &mut passing);
                tally.keep(passing, |lost| self.no_term(terms(), lost));
            }
            (None, _) => {}
        }
        for column in taints::facing(index, spec, false) {
            let mut passing = tally.left.clone();
            taints::drop_untolerated([column].into_iter(), &spec.tolerations, &mut passing);
            tally.keep(passing, |lost| {
                let values = column.nodes.tally(lost);
                let value = values.first().map(|(value, _)| (*value).clone()).unwrap_or_default();
                self.untolerated(&Taint { key: column.key.clone(), value, effect: column.effect.clone() }, values.len())
            });
        }
        Constraint::of_topology(spec).chain(Constraint::of_demand(demand)).for_each(|c| apply(&mut tally, c));
        if let (Some(last), false) = (tally.causes.last(), tally.left.is_clear()) {
            let text = format!("{}: other causes", count(tally.left.count_ones(..), "node"));
            tally.causes.push(Cause { text, ..last.clone() });
        }
        tally.causes
    }

    /// Why the pools that come closest cannot help.
    pub(super) fn pool_causes(&self) -> Vec<Cause> {
        let mut causes: Vec<_> = self.pools().filter_map(|pool| Some((pool, self.pool_cause(pool)?))).collect();
        causes.sort_by_key(|(_, cause)| cause.code != Code::UntoleratedTaint);
        let worded = |(pool, cause): (&Pool, Cause)| Cause {
            text: format!("pool {}: {}", quote(&pool.name), cause.text),
            ..cause
        };
        causes.into_iter().take(MOST_POOLS).map(worded).collect()
    }

    fn pool_cause(&self, pool: &Pool) -> Option<Cause> {
        let spec = &self.pod.spec;
        let mut constraints = self.constraints(spec.stated_terms().next());
        match constraints.find(|constraint| !pool.allows([*constraint])) {
            Some(unmet) => Some(Cause { code: code_of(&unmet), field: Field::of(&unmet), text: self.wants(&unmet) }),
            None => pool.untolerated(self.cluster, spec).next().map(|taint| self.untolerated(taint, 1)),
        }
    }

    fn unmet(&self, constraint: &Constraint, lost: &NodeSet) -> Cause {
        let index = &self.cluster.nodes;
        let one = lost.ones().nth(1).is_none();
        let they_have = if one { "it has" } else { "they have" };
        let found = match (constraint, constraint.label_key()) {
            (Constraint::Request { resource, .. }, _) => match index.largest(resource, lost) {
                0 => format!("; {they_have} none"),
                most => format!("; {they_have} {}{}", if one { "" } else { "at most " }, words::amount(resource, most)),
            },
            (_, Some(key)) => match index.label(key).filter(|column| !column.all.is_disjoint(lost)) {
                Some(column) => format!("; {they_have} {}", self.values_on(key, column, lost)),
                None => format!("; {they_have} no such label"),
            },
            (_, None) => String::new(),
        };
        Cause { code: code_of(constraint), field: Field::of(constraint), text: self.wants(constraint) + &found }
    }

    /// `ssd (8), hdd (4)`.
    fn values_on(&self, key: &Text, column: &Column, nodes: &NodeSet) -> String {
        if column.values().len() > MANY_VALUES {
            let mut values: Vec<_> =
                self.cluster.nodes.each(nodes).filter_map(|node| node.labels.get(key)).take(2).collect();
            values.dedup();
            return format!("values such as {}", words::some(values.into_iter().map(|value| words::value(value)), 2));
        }
        let unlabelled = nodes.difference_count(&column.all);
        let counted =
            column.tally(nodes).into_iter().map(|(value, nodes)| format!("{} ({nodes})", words::value(value)));
        let rest = if unlabelled > 0 { format!(", no such label ({unlabelled})") } else { String::new() };
        words::some(counted, 4) + &rest
    }

    fn no_term<'t>(&self, terms: impl Iterator<Item = (usize, &'t Term)>, lost: &NodeSet) -> Cause {
        let mut terms = terms.fuse();
        let misses = terms.by_ref().take(3).filter_map(|(at, term)| {
            let mut nodes = lost.clone();
            let last = Constraint::of_term(at, term).find(|constraint| {
                constraint.keep(&self.cluster.nodes, &mut nodes);
                nodes.is_clear()
            })?;
            Some(format!("nodeSelectorTerms[{at}] wants {}", self.wanted(&last)))
        });
        let mut text =
            format!("no term of spec.affinity.nodeAffinity matches: {}", misses.collect::<Vec<_>>().join("; "));
        if let more @ 1.. = terms.count() {
            text += &format!("; and {more} more");
        }
        Cause { code: Code::NodeAffinity, field: Field::at(Field::REQUIRED_AFFINITY), text }
    }

    fn untolerated(&self, taint: &Taint, values: usize) -> Cause {
        let others =
            if values > 1 { format!(" (or one of {})", count(values - 1, "other value")) } else { String::new() };
        let mut text = format!("taint {}{others} is not in spec.tolerations", quote(&taint.to_string()));
        let mut field = Field::at("/spec/tolerations");
        if let Some((at, differs)) = self.near_toleration(taint) {
            text += &format!("; spec.tolerations[{at}] has {differs}");
            field = Field::toleration(at);
        }
        Cause { code: Code::UntoleratedTaint, field, text }
    }
}

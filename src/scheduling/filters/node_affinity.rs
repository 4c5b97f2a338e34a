//! Required node affinity, which is half of the scheduler's NodeAffinity filter.

use super::{Context, Filter, Persistence, Terms};
use crate::model::{Code, Field, Operator, Requirement, Term, Text, names};
use crate::scheduling::{Budgeted, NewNode, NodeIndex, NodeSet, try_all, try_any};

/// Where in the required node affinity a requirement stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub term: usize,
    pub list: List,
    pub at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    MatchExpressions,
    MatchFields,
}

#[derive(Clone, Copy, Debug)]
pub enum NodeAffinity<'a> {
    /// Where only one term counts, each of its requirements is a constraint of its own.
    Requirement(Position, &'a Requirement),
    /// Terms are ORed. An empty term matches no node.
    AnyTerm(&'a [Term]),
}

impl<'a> Filter<'a> for NodeAffinity<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let spec = &context.pod.spec;
        let mut counted = spec.stated_terms().filter(|(at, _)| match context.terms {
            Terms::All => true,
            Terms::Only(chosen) => *at == chosen,
            Terms::Ignored => false,
        });
        let (only, several) = match (counted.next(), counted.next(), context.terms) {
            (_, _, Terms::Ignored) => (None, None),
            (Some(only), None, _) => (Some(only), None),
            _ => (None, spec.terms()),
        };
        Ok(only.into_iter().flat_map(|(at, term)| Self::of_term(at, term)).chain(several.map(Self::AnyTerm)))
    }

    fn code(&self) -> Code {
        Code::NodeAffinity
    }

    fn field(&self) -> Field {
        match self {
            Self::Requirement(position, _) => position.field(),
            Self::AnyTerm(_) => Field::at(Field::REQUIRED_AFFINITY),
        }
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let index = &context.cluster.nodes;
        match *self {
            Self::Requirement(Position { list: List::MatchExpressions, .. }, expression) => {
                keep_expression(context, expression, nodes)?
            }
            Self::Requirement(Position { list: List::MatchFields, .. }, field) => keep_field(index, field, nodes),
            Self::AnyTerm(terms) => *nodes = matching_any(context, terms, nodes)?,
        }
        Ok(())
    }

    fn allows_new(&self, context: &Context, node: &mut NewNode) -> Budgeted<bool> {
        let weight = match self {
            Self::Requirement(_, requirement) => requirement.values.len(),
            Self::AnyTerm(terms) => terms.iter().map(Term::weight).sum(),
        };
        context.spend(2 * weight)?;
        self.narrow(node)
    }
}

impl Position {
    pub fn field(self) -> Field {
        let list = match self.list {
            List::MatchExpressions => "matchExpressions",
            List::MatchFields => "matchFields",
        };
        Field::at(format!("{}/nodeSelectorTerms/{}/{list}/{}", Field::REQUIRED_AFFINITY, self.term, self.at))
    }
}

impl<'a> NodeAffinity<'a> {
    /// No autoscaler makes a node of a given name or hostname.
    fn narrow(self, node: &mut NewNode) -> Budgeted<bool> {
        match self {
            Self::Requirement(Position { list: List::MatchFields, .. }, field) => {
                Ok(field.operator == Operator::NotIn && field_value(field).is_some())
            }
            Self::Requirement(_, expression) => {
                let names_a_host = expression.key == names::HOSTNAME && expression.operator == Operator::In;
                Ok(!names_a_host && node.narrow(&expression.key, |values| values.require(expression))?)
            }
            Self::AnyTerm(terms) => try_any(stated(terms), |(at, term)| {
                let mut node = node.branch();
                try_all(Self::of_term(*at, term), |requirement| requirement.narrow(&mut node))
            }),
        }
    }

    /// The requirements of the term at this position.
    pub fn of_term(term: usize, body: &'a Term) -> impl Iterator<Item = Self> + Clone {
        let each = move |list, requirements: &'a [Requirement]| {
            let positioned = move |(at, requirement)| Self::Requirement(Position { term, list, at }, requirement);
            requirements.iter().enumerate().map(positioned)
        };
        each(List::MatchExpressions, &body.match_expressions).chain(each(List::MatchFields, &body.match_fields))
    }
}

fn stated(terms: &[Term]) -> impl Iterator<Item = (usize, &Term)> {
    terms.iter().enumerate().filter(|(_, term)| !term.is_empty())
}

/// A pin or a fence ends every term with the same expression, which is looked up once.
fn matching_any(context: &Context, terms: &[Term], nodes: &NodeSet) -> Budgeted<NodeSet> {
    let index = &context.cluster.nodes;
    let mut matched = index.none();
    let (mut ending, mut pass_ending) = (None, nodes.clone());
    for (at, term) in stated(terms) {
        let last = term.match_expressions.last();
        context.spend(index.set_steps() + last.map_or(0, |last| last.values.len() / 4))?;
        let is_last = |requirement: &NodeAffinity| {
            matches!(requirement, NodeAffinity::Requirement(Position { list: List::MatchExpressions, at, .. }, _)
                if at + 1 == term.match_expressions.len())
        };
        let requirements = NodeAffinity::of_term(at, term);
        if last != ending {
            (ending, pass_ending) = (last, context.feasible(requirements.clone().filter(is_last), nodes)?);
        }
        matched.union_with(&context.feasible(requirements.filter(|requirement| !is_last(requirement)), &pass_ending)?);
    }
    Ok(matched)
}

fn keep_expression(context: &Context, requirement: &Requirement, nodes: &mut NodeSet) -> Budgeted<()> {
    let index = &context.cluster.nodes;
    if !requirement.is_well_formed() {
        nodes.clear();
        return Ok(());
    }
    let Some(column) = index.label(&requirement.key) else {
        if !requirement.matches(None) {
            nodes.clear();
        }
        return Ok(());
    };
    let steps = match requirement.operator {
        Operator::Gt | Operator::Lt => column.ranking().steps() + index.set_steps(),
        _ => column.steps_for(&requirement.values),
    };
    context.spend(steps)?;
    match (&requirement.operator, requirement.bound()) {
        (Operator::In, _) => index.keep_labelled(&requirement.key, &requirement.values, nodes),
        (Operator::NotIn, _) => requirement.values.iter().for_each(|value| column.remove_from(value, nodes)),
        (Operator::Exists, _) => nodes.intersect_with(&column.all),
        (Operator::DoesNotExist, _) => nodes.difference_with(&column.all),
        (Operator::Gt, Some(bound)) => column.ranking().keep_above(bound, nodes),
        (Operator::Lt, Some(bound)) => column.ranking().keep_below(bound, nodes),
        _ => nodes.clear(),
    }
    Ok(())
}

/// The node name in one of a term's `matchFields`, unless the scheduler would refuse to read it.
pub fn field_value(requirement: &Requirement) -> Option<&Text> {
    match (requirement.key.as_str(), &requirement.operator, requirement.values.as_slice()) {
        (names::NODE_NAME_FIELD, Operator::In | Operator::NotIn, [name]) => Some(name),
        _ => None,
    }
}

fn keep_field(index: &NodeIndex, requirement: &Requirement, nodes: &mut NodeSet) {
    match field_value(requirement) {
        Some(name) if requirement.operator == Operator::NotIn => nodes.difference_with(&index.named([name])),
        name => nodes.intersect_with(&index.named(name)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn terms_are_ored_and_their_requirements_anded() {
        let cluster = cluster([node("a", "disk=ssd,gen=5"), node("b", "disk=hdd,gen=07"), node("c", "gen=x")], []);
        for (terms, expected) in [
            (&["disk In ssd,nvme"][..], "a"),
            (&["disk NotIn ssd"], "b c"),
            (&["disk Exists"], "a b"),
            (&["disk DoesNotExist"], "c"),
            (&["rack NotIn 1"], "a b c"),
            (&["gen Gt 5"], "b"),
            (&["gen Lt 7"], "a"),
            (&["gen Gt -1"], ""),
            (&["disk NotIn"], ""),
            (&["metadata.name In b"], "b"),
            (&["metadata.name NotIn b"], "a c"),
            (&["metadata.name In a,b"], ""),
            (&["disk Exists; gen Gt 6"], "b"),
            (&["disk In ssd", "gen In x"], "a c"),
            (&["", "disk In ssd"], "a"),
            (&[""], ""),
            (&[], ""),
        ] {
            assert_eq!(feasible(&cluster, Code::NodeAffinity, requiring(terms)), expected, "{terms:?}");
        }
        assert_eq!(feasible(&cluster, Code::NodeAffinity, json!({})), "a b c");
    }

    #[test]
    fn one_new_node_must_pass_a_whole_term() {
        for (terms, expected) in [
            (&["disk In ssd"][..], true),
            (&["disk In hdd"], false),
            (&["disk In hdd", "disk Exists"], true),
            (&["kubernetes.io/os In a; kubernetes.io/os In b", "rack Exists"], false),
            (&["kubernetes.io/os In a; rack Exists", "kubernetes.io/os In b"], true),
            (&["kubernetes.io/hostname In a"], false),
            (&["kubernetes.io/hostname NotIn a"], true),
            (&["metadata.name In a"], false),
            (&["metadata.name NotIn a"], true),
        ] {
            assert_eq!(pool_allows("disk=ssd", &[], requiring(terms)), expected, "{terms:?}");
        }
    }
}

//! The search for fixes. A plan is only a guess until the edited pod has been through admission and found a node.

use super::edit::Edit;
use super::mend::{Respelling, edit_of, named_values};
use super::words::{count, quote};
use super::{Scene, near};
use crate::model::{PodSpec, Term};
use crate::scheduling::{Constraint, Demand, NodeSet, Placement, Pool, Reason, taints};

/// These bound the search, so that its time is linear in the size of the pod.
const MOST_TERMS: usize = 6;
const MOST_POOLS: usize = 32;
const MOST_OBSTACLES: usize = 32;
const MOST_EDITS: usize = 16;
const MOST_TRIED: usize = 6;
const MOST_OFFERED: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub text: String,
    edits: Vec<Edit>,
}

impl Fix {
    pub fn apply(&self, pod: &mut PodSpec) {
        Edit::apply_all(&self.edits, pod);
    }
}

/// The term to get through, or `None` to do without required affinity.
type Route<'a> = Option<(usize, &'a Term)>;

impl<'a> Scene<'a> {
    /// The pools that the namespace may be told about.
    pub(super) fn pools(&self) -> impl Iterator<Item = &'a Pool> {
        let pools = self.cluster.pools.iter().filter(|_| self.pod.spec.node_name.is_empty());
        pools.map(AsRef::as_ref).filter(|pool| self.standing.may_see(pool)).take(MOST_POOLS)
    }

    pub(super) fn fixes(&self, demand: &Demand) -> Vec<Fix> {
        let terms = self.pod.spec.terms();
        let routes = self.pod.spec.stated_terms().take(MOST_TERMS);
        let mut fixes = self.best(routes.map(Some).chain(terms.is_none().then_some(None)), demand);
        if fixes.is_empty() && terms.is_some() {
            fixes = self.best([None].into_iter(), demand);
        }
        fixes
    }

    fn best(&self, routes: impl Iterator<Item = Route<'a>>, demand: &Demand) -> Vec<Fix> {
        let mut plans = Vec::new();
        for route in routes {
            let found = self.plans_for_nodes(route, demand).into_iter();
            let found = found.chain(self.pools().filter_map(|pool| self.plan_for_pool(route, pool)));
            for plan in found.map(|plan| self.tidy(route, plan)) {
                if !plan.is_empty() && plan.len() <= MOST_EDITS && !plans.contains(&plan) {
                    plans.push(plan);
                }
            }
        }
        plans.sort_by_key(|plan| plan.iter().map(Edit::cost).sum::<usize>());
        // An alternative is worth a line only if it is as simple as can be.
        let mut fixes = Vec::new();
        for plan in plans.into_iter().take(MOST_TRIED) {
            if fixes.is_empty() || (fixes.len() < MOST_OFFERED && plan.len() == 1) {
                fixes.extend(self.try_out(plan));
            }
        }
        fixes
    }

    pub(super) fn constraints<'c>(
        &'c self,
        route: Route<'c>,
    ) -> impl Iterator<Item = Constraint<'c>> + Clone + use<'c> {
        let spec = &self.pod.spec;
        let term = route.into_iter().flat_map(|(at, term)| Constraint::of_term(at, term));
        Constraint::of_selector(spec).chain(term).chain(Constraint::of_topology(spec))
    }

    /// One plan for each obstacle that alone keeps the pod off some node, and one that keeps as much of the pod as it
    /// can, in order, whatever that takes.
    fn plans_for_nodes<'c>(&'c self, route: Route<'a>, demand: &'c Demand) -> Vec<Vec<Edit>> {
        let (index, spec) = (&self.cluster.nodes, &self.pod.spec);
        let constraints = self.constraints(route).chain(Constraint::of_demand(demand));
        let mut base = self.scope.clone();
        constraints.clone().filter(|c| self.imposed_by(c).is_some()).for_each(|imposed| imposed.keep(index, &mut base));
        if base.is_clear() {
            return Vec::new();
        }
        // Only a constraint that some node fails can be in the way, and most are not.
        let failing = |constraint: Constraint<'c>| {
            let mut nodes = constraint.passing(index, &base);
            (nodes != base).then(|| {
                nodes.symmetric_difference_with(&base);
                (constraint, nodes)
            })
        };
        let obstacles: Vec<_> =
            constraints.filter(|c| self.imposed_by(c).is_none()).filter_map(failing).take(MOST_OBSTACLES).collect();
        let mut tainted = base.clone();
        taints::drop_untolerated(taints::facing(index, spec, false), &spec.tolerations, &mut tainted);
        tainted.symmetric_difference_with(&base);
        let (mut once, mut twice) = (tainted.clone(), index.none());
        for (_, nodes) in &obstacles {
            twice.union_with(&(nodes & &once));
            once.union_with(nodes);
        }

        let mut plans = Vec::new();
        let mut plan_for = |nodes: &NodeSet, mend: &dyn Fn(&mut NodeSet, &mut Vec<Edit>)| {
            if !nodes.is_subset(&twice) && plans.len() < MOST_TRIED {
                let (mut nodes, mut edits) = (nodes.clone(), Vec::new());
                nodes.difference_with(&twice);
                mend(&mut nodes, &mut edits);
                plans.push(edits);
            }
        };
        plan_for(&tainted, &|nodes, edits| self.open_taints(nodes, edits));
        for (constraint, nodes) in &obstacles {
            plan_for(nodes, &|nodes, edits| self.mend(constraint, nodes, edits));
        }
        let is_cheap = |plan: &Vec<Edit>| matches!(plan.as_slice(), [edit] if edit.cost() <= 3);
        if !plans.iter().any(is_cheap) && (plans.is_empty() || !twice.is_clear()) {
            plans.push(self.keep_most(&obstacles, base));
        }
        plans
    }

    /// Each obstacle comes with the nodes that fail it.
    fn keep_most(&self, obstacles: &[(Constraint, NodeSet)], mut nodes: NodeSet) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (constraint, failing) in obstacles {
            if nodes.is_subset(failing) {
                self.mend(constraint, &mut nodes, &mut edits)
            } else {
                nodes.difference_with(failing)
            }
        }
        self.open_taints(&mut nodes, &mut edits);
        edits
    }

    fn plan_for_pool(&self, route: Route<'a>, pool: &Pool) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        for constraint in self.constraints(route).filter(|constraint| !pool.allows([*constraint])) {
            if self.imposed_by(&constraint).is_some() || edits.len() > MOST_EDITS {
                return None;
            }
            let respelling = constraint.label_key().and_then(|key| {
                let near =
                    |written| pool.listed(key).filter_map(move |value| Some((near::distance(written, value)?, value)));
                let meant = |written| Some((written, near(crate::model::Text::as_str(written)).min()?.1));
                Some(Respelling { key, value: Some(named_values(&constraint).iter().find_map(meant)?) })
            });
            edits.push(edit_of(&constraint, respelling)?);
        }
        pool.untolerated(self.cluster, &self.pod.spec).for_each(|taint| self.tolerate(taint, &mut edits));
        Some(edits)
    }

    /// A term left with none of its author's requirements would match no node, so the whole affinity goes instead.
    fn tidy(&self, route: Route, mut plan: Vec<Edit>) -> Vec<Edit> {
        let removes = |edit: &Edit| matches!(edit, Edit::Requirement { new: None, .. });
        let removed = plan.iter().filter(|edit| removes(edit)).count();
        let gives_up = match route {
            Some((at, term)) => {
                removed > 0 && Constraint::of_term(at, term).filter(|c| self.imposed_by(c).is_none()).count() == removed
            }
            None => self.pod.spec.terms().is_some(),
        };
        if gives_up {
            plan.retain(|edit| !removes(edit));
            plan.insert(0, Edit::RemoveAffinity);
        }
        plan
    }

    fn try_out(&self, edits: Vec<Edit>) -> Option<Fix> {
        let mut pod = self.pod.clone();
        Edit::apply_all(&edits, &mut pod.spec);
        self.standing.additions(&pod.spec).ok()?.apply(&mut pod.spec);
        self.standing.admit(&pod.spec, self.cluster.nodes.get(&pod.spec.node_name).map(AsRef::as_ref)).ok()?;
        let placement = Placement::of(self.cluster, &pod);
        let outcome = match &placement.reason {
            Reason::Fits => match placement.fitting_count(self.cluster) {
                1 => "1 node fits".to_owned(),
                nodes => format!("{nodes} nodes fit"),
            },
            Reason::Held(_) => format!("{} will fit once free", count(placement.eventual.count_ones(..), "node")),
            Reason::EmptyPool(pool) if self.standing.may_see(pool) => {
                format!("pool {} can add a node", quote(&pool.name))
            }
            _ => return None,
        };
        let steps: Vec<_> = edits.iter().map(Edit::describe).collect();
        Some(Fix { text: format!("{}, and {outcome}", steps.join(", ")), edits })
    }
}

//! The search for fixes. A plan is only a guess until the edited pod has been through admission and found a node.

mod hardware;
mod remedies;
mod tolerations;

use super::Explainer;
use super::fixes::edit::Edit;
use super::fixes::{Fix, MOST_EDITS};
use super::words::{count, quote};
use crate::model::{Code, Effect, Text, Toleration};
use crate::scheduling::filters::node_affinity::NodeAffinity;
use crate::scheduling::filters::taints::TaintToleration;
use crate::scheduling::{
    Budgeted, Constraint, Context, Filter, NodeSet, Persistence, Placement, Pool, Reason, Terms, try_all,
};

/// These bound the search, so that its time is linear in the size of the pod.
const MOST_TERMS: usize = 6;
const MOST_OBSTACLES: usize = 32;
const MOST_TRIED: usize = 6;
const MOST_OFFERED: usize = 2;

/// How far an edit strays from what the author wanted.
const TYPO: usize = 2;
const TOLERATION: usize = 3;
const OTHER_VALUE: usize = 6;
const GIVING_UP: usize = 7;

type Plan = Vec<Edit>;

/// The lasting constraints, with one term of the node affinity or none, by what an edit can do about them.
struct Obstacles<'a> {
    context: Context<'a>,
    imposed: Vec<Constraint<'a>>,
    /// A toleration gives up nothing that the author asked for, so all taints count as one obstacle, the last.
    taints: Vec<TaintToleration<'a>>,
    authored: Vec<Constraint<'a>>,
}

impl<'a> Explainer<'a> {
    pub(super) fn fixes(&self) -> Budgeted<Vec<Fix>> {
        let fixes = self.fixes_among(&self.scope)?;
        if !fixes.is_empty() {
            return Ok(fixes);
        }
        // The nodes that suit the pod best may all have hardware that it did not ask for.
        let guards = TaintToleration::constraints(&self.context)?.filter(|taint| self.guards_hardware(&taint.0.key));
        let others = self.context.feasible(guards, &self.scope)?;
        if others == self.scope || others.is_clear() { Ok(fixes) } else { self.fixes_among(&others) }
    }

    fn fixes_among(&self, nodes: &NodeSet) -> Budgeted<Vec<Fix>> {
        let through_a_term =
            self.best(self.spec().stated_terms().take(MOST_TERMS).map(|(at, _)| Terms::Only(at)), nodes)?;
        if through_a_term.is_empty() { self.best([Terms::Ignored].into_iter(), nodes) } else { Ok(through_a_term) }
    }

    /// For a pod that waits: a node that it does not tolerate counts as an empty domain, unless its spread says otherwise.
    pub(super) fn honouring_taints(&self) -> Budgeted<Option<Fix>> {
        let Some(fix) = Fix::honouring_taints(self.spec()) else { return Ok(None) };
        let placement = (self.trial)(&fix)?.filter(|placement| !placement.feasible.is_disjoint(&self.scope));
        Ok(placement.and_then(|placement| self.worded(fix, &placement)))
    }

    fn best(&self, choices: impl Iterator<Item = Terms>, nodes: &NodeSet) -> Budgeted<Vec<Fix>> {
        let mut plans = Vec::new();
        for terms in choices {
            for plan in self.plans(&self.obstacles(terms)?, nodes)?.into_iter().map(|plan| self.tidy(terms, plan)) {
                if !plan.is_empty()
                    && plan.len() <= MOST_EDITS
                    && !plans.contains(&plan)
                    && self.keeps_its_hardware(&plan)?
                {
                    plans.push(plan);
                }
            }
        }
        plans.sort_by_cached_key(|plan| plan.iter().map(|edit| self.cost(edit)).sum::<usize>());
        let mut fixes = Vec::new();
        for plan in plans.into_iter().take(MOST_TRIED) {
            if fixes.is_empty() {
                fixes.extend(self.try_out(plan)?);
            } else if fixes.len() < MOST_OFFERED && plan.len() == 1 {
                // An alternative is worth a line only if it is as simple as can be, and the first fix stands without it.
                fixes.extend(self.try_out(plan).unwrap_or(None));
            }
        }
        Ok(fixes)
    }

    fn cost(&self, edit: &Edit) -> usize {
        // A value that some node or pool has is no typo, however like another it is: `gpu` is not a misspelt `cpu`.
        let exists = |key: &Text, value: &Text| {
            let nodes = self.index().label(key).and_then(|column| column.members(value));
            nodes.is_some_and(|nodes| nodes.meets(&self.scope) || nodes.meets(&self.host_nodes))
                || self.pools.iter().copied().any(|pool| pool.listed(key).any(|listed| listed == value))
        };
        match edit {
            Edit::Selector { key, value, new: Some(_) } if exists(key, value) => OTHER_VALUE,
            Edit::Requirement { old, new: Some(new), .. }
                if old.values.iter().zip(&new.values).any(|(from, to)| from != to && exists(&old.key, from)) =>
            {
                OTHER_VALUE
            }
            Edit::Request { .. } if edit.adds_a_forgotten_milli(self.spec()) => TYPO,
            Edit::Selector { new: Some(_), .. }
            | Edit::Requirement { new: Some(_), .. }
            | Edit::TopologyKey { new: Some(_), .. }
            | Edit::ResourceName { new: Some(_), .. }
            | Edit::Tolerate { replaces: Some(_), .. } => TYPO,
            Edit::Tolerate { replaces: None, .. } => TOLERATION,
            _ => GIVING_UP,
        }
    }

    pub(super) fn only_corrects_typos(&self, fix: &Fix) -> bool {
        fix.edits.iter().all(|edit| self.cost(edit) == TYPO)
    }

    fn obstacles(&self, terms: Terms) -> Budgeted<Obstacles<'a>> {
        let context = Context { terms, ..self.context };
        let mut obstacles = Obstacles { context, imposed: Vec::new(), taints: Vec::new(), authored: Vec::new() };
        for constraint in context.constraints_that_are(Persistence::Lasting)? {
            if let Constraint::Taint(taint) = constraint {
                obstacles.taints.push(taint);
            } else if self.imposed_by(&constraint).is_some() || constraint.code().is_of_a_claim() {
                obstacles.imposed.push(constraint);
            } else {
                obstacles.authored.push(constraint);
            }
        }
        Ok(obstacles)
    }

    fn plans(&self, obstacles: &Obstacles, nodes: &NodeSet) -> Budgeted<Vec<Plan>> {
        let (context, imposed) = (&obstacles.context, obstacles.imposed.iter().copied());
        let mut plans = self.plans_for_nodes(obstacles, context.feasible(imposed.clone(), nodes)?)?;
        if !self.host_nodes.is_clear() {
            let but_for_the_pin = imposed.filter(|constraint| !self.is_pin(constraint));
            plans.extend(self.plans_for_nodes(obstacles, context.feasible(but_for_the_pin, &self.host_nodes)?)?);
        }
        // No pool says how large its nodes are, so each seems to suit a request that is only a slip.
        let slips = |edit: &Edit| edit.code() == Code::Oversized && self.cost(edit) == TYPO;
        if !plans.iter().flatten().any(slips) {
            for pool in &self.pools {
                plans.extend(self.plan_for_pool(obstacles, pool)?);
            }
        }
        Ok(plans)
    }

    /// One plan for each obstacle that alone keeps the pod off some of `nodes`, and one that keeps as much of the pod
    /// as it can, in order, whatever that takes.
    fn plans_for_nodes(&self, obstacles: &Obstacles, nodes: NodeSet) -> Budgeted<Vec<Plan>> {
        if nodes.is_clear() {
            return Ok(Vec::new());
        }
        let context = &obstacles.context;
        let others = |mut feasible: NodeSet| {
            feasible.symmetric_difference_with(&nodes);
            feasible
        };
        // Only a constraint that some node fails can be in the way, and most are not.
        let mut in_the_way = Vec::new();
        for constraint in &obstacles.authored {
            context.spend(2 * self.index().set_steps())?;
            let failing = others(context.feasible([*constraint], &nodes)?);
            if !failing.is_clear() {
                in_the_way.push((*constraint, failing));
            }
            if in_the_way.len() == MOST_OBSTACLES {
                break;
            }
        }
        let tainted = others(context.feasible(obstacles.taints.iter().copied(), &nodes)?);

        let (mut fail_once, mut fail_twice) = (tainted.clone(), self.index().none());
        for (_, failing) in &in_the_way {
            fail_twice.union_with(&(failing & &fail_once));
            fail_once.union_with(failing);
        }

        let mut plans = Vec::new();
        let mut plan_for = |failing: &NodeSet, remedy: &dyn Fn(&mut NodeSet, &mut Plan) -> Budgeted<()>| {
            if !failing.is_subset(&fail_twice) && plans.len() < MOST_TRIED {
                let (mut nodes, mut plan) = (failing.clone(), Plan::new());
                nodes.difference_with(&fail_twice);
                remedy(&mut nodes, &mut plan)?;
                plans.push(plan);
            }
            Ok(())
        };
        plan_for(&tainted, &|nodes, plan| self.open_taints(&obstacles.taints, nodes, plan))?;
        for (constraint, failing) in &in_the_way {
            plan_for(failing, &|nodes, plan| self.remedy(constraint, nodes, plan))?;
        }
        let is_cheap = |plan: &Plan| matches!(plan.as_slice(), [edit] if self.cost(edit) <= TOLERATION);
        if !plans.iter().any(is_cheap) && (plans.is_empty() || !fail_twice.is_clear()) {
            plans.push(self.keep_most(&in_the_way, &obstacles.taints, nodes)?);
        }
        Ok(plans)
    }

    /// Each constraint comes with the nodes that fail it.
    fn keep_most(
        &self,
        in_the_way: &[(Constraint, NodeSet)],
        taints: &[TaintToleration],
        mut nodes: NodeSet,
    ) -> Budgeted<Plan> {
        let mut plan = Plan::new();
        for (constraint, failing) in in_the_way {
            if nodes.is_subset(failing) {
                self.remedy(constraint, &mut nodes, &mut plan)?;
            } else {
                nodes.difference_with(failing);
            }
        }
        self.open_taints(taints, &mut nodes, &mut plan)?;
        Ok(plan)
    }

    fn plan_for_pool(&self, obstacles: &Obstacles, pool: &Pool) -> Budgeted<Option<Plan>> {
        let passes = |constraint: &Constraint| obstacles.context.pool_allows(pool, &[*constraint]);
        if !try_all(&obstacles.imposed, |constraint| Ok(passes(constraint)? || self.is_pin(constraint)))? {
            return Ok(None);
        }
        let taints = obstacles.taints.iter().copied().map(Constraint::Taint);
        let mut plan = Plan::new();
        for constraint in obstacles.authored.iter().copied().chain(taints) {
            if passes(&constraint)? {
                continue;
            }
            match self.remedy_in(&constraint, pool, &plan)? {
                Some(edit) if plan.len() < MOST_EDITS => plan.push(edit),
                _ => return Ok(None),
            }
        }
        Ok(Some(plan))
    }

    /// A term left with none of its author's requirements would match no node, so the whole affinity goes instead.
    fn tidy(&self, terms: Terms, mut plan: Plan) -> Plan {
        let removes = |edit: &Edit| matches!(edit, Edit::Requirement { new: None, .. });
        let removed = plan.iter().filter(|edit| removes(edit)).count();
        let gives_up = match (terms, self.spec().terms()) {
            (Terms::Only(at), Some(all)) => {
                let requirements = all.get(at).into_iter().flat_map(|term| NodeAffinity::of_term(at, term));
                let authored = requirements.filter(|each| self.imposed_by(&Constraint::NodeAffinity(*each)).is_none());
                removed > 0 && authored.count() == removed
            }
            (_, all) => all.is_some(),
        };
        if gives_up {
            plan.retain(|edit| !removes(edit));
            plan.insert(0, Edit::RemoveAffinity);
        }
        self.leave_to_the_platform(&mut plan);
        plan
    }

    fn try_out(&self, edits: Plan) -> Budgeted<Option<Fix>> {
        let mut fix = Fix { text: String::new(), edits };
        let mut placement = (self.trial)(&fix)?;
        // Without its hardware, the pod is no longer given the toleration of that name.
        let lost: Vec<_> = fix
            .dropped_resources()
            .map(|name| Toleration::exists(name, Effect::NoSchedule))
            .filter(|each| self.spec().tolerations.contains(each))
            .collect();
        if placement.as_ref().is_some_and(|placement| placement.suitable.is_clear()) && !lost.is_empty() {
            fix.edits.extend(lost.into_iter().map(|toleration| Edit::Tolerate { replaces: None, toleration }));
            placement = (self.trial)(&fix)?;
        }
        Ok(placement.and_then(|placement| self.worded(fix, &placement)))
    }

    fn worded(&self, fix: Fix, placement: &Placement) -> Option<Fix> {
        // Another tenant's node that lacks its taint can suit the pod too, and is not the namespace's to know of.
        let visible =
            |nodes: &NodeSet| nodes.intersection_count(&self.scope) + nodes.intersection_count(&self.host_nodes);
        let outcome = match &placement.reason {
            Reason::Fits | Reason::Blocked => match (visible(&placement.feasible), visible(&placement.suitable)) {
                (0, 0) => return None,
                (0, suitable) => format!("{} will fit once free", count(suitable, "node")),
                (1, _) => "1 node fits".to_owned(),
                (feasible, _) => format!("{feasible} nodes fit"),
            },
            Reason::EmptyPool(pool) if self.access.may_see(pool) => {
                format!("pool {} can add a node", quote(&pool.name))
            }
            _ => return None,
        };
        Some(fix.leading_to(&outcome))
    }
}

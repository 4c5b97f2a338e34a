//! When a verdict cannot be trusted. A stale kind casts doubt only on the verdicts that depend on it.

use super::platform;
use crate::model::{Collection, Kind, Operator, PodSpec, Term, Text, TolerationOperator};
use crate::scheduling::filters::devices::Search;
use crate::scheduling::{Budgeted, Constraint, Context, Doubt, Filter, Growth, NodeSet, Persistence, Reason, Verdict};

/// `suitable` pass every lasting constraint.
pub fn about<'a>(
    reason: &Reason,
    context: &Context<'a>,
    constraints: &[Constraint<'a>],
    suitable: &NodeSet,
) -> Budgeted<Option<Doubt>> {
    if *reason != Reason::Fits
        && let Some(operator) = unknown_operator(&context.pod.spec)
    {
        return Ok(Some(Doubt::Operator(operator.clone())));
    }
    if !matches!(reason, Reason::Fits | Reason::Contradiction) && platform::has_stand_in_nodes(&context.cluster.nodes) {
        return Ok(Some(Doubt::StandIns));
    }
    if let Some(stale) = stale_collection(reason, context, constraints)? {
        return Ok(Some(Doubt::Stale(stale)));
    }
    // An error on one device can stop the scheduler although another would do.
    if reason.verdict() != Verdict::Never && constraints.iter().any(|each| matches!(each, Constraint::Devices(_))) {
        return Ok(Search::doubt_on(context, suitable)?.map(|doubt| Doubt::Devices(Box::new(doubt))));
    }
    Ok(None)
}

fn stale_collection<'a>(
    reason: &Reason,
    context: &Context<'a>,
    constraints: &[Constraint<'a>],
) -> Budgeted<Option<Collection>> {
    if context.cluster.stale.is_empty() || *reason == Reason::Contradiction {
        return Ok(None);
    }
    Ok(match (context.cluster.stale_among(&[Kind::Node]), reason.verdict()) {
        (Some(nodes), _) => Some(nodes),
        (None, Verdict::Fits | Verdict::Waits) => stale_for_now(context, constraints),
        (None, Verdict::Never) => stale_for_good(context, constraints)?,
        (None, Verdict::Unknown) => None,
    })
}

fn stale_input<'a>(context: &Context<'a>, constraint: &Constraint<'a>) -> Option<Collection> {
    context.cluster.stale_among(constraint.reads(context).kinds)
}

/// What could turn `fits` into `waits`, or back.
fn stale_for_now<'a>(context: &Context<'a>, constraints: &[Constraint<'a>]) -> Option<Collection> {
    let mut temporary = constraints.iter().filter(|constraint| constraint.persistence() == Persistence::Temporary);
    temporary.find_map(|constraint| stale_input(context, constraint))
}

/// What could give a node to a pod that has none.
fn stale_for_good<'a>(context: &Context<'a>, constraints: &[Constraint<'a>]) -> Budgeted<Option<Collection>> {
    let cluster = context.cluster;
    // These decide the pin and the fence, and the policy declares pools and temporary taints.
    let settings = [Collection::of(Kind::Namespace), Collection::POLICY];
    if let Some(stale) = settings.into_iter().find(|collection| cluster.stale.contains(collection)) {
        return Ok(Some(stale));
    }
    if let Some(Growth::StalePools(stale)) = Growth::of(context, constraints, |_| true)? {
        return Ok(Some(stale));
    }
    let lasting = constraints.iter().copied().filter(|constraint| constraint.persistence() == Persistence::Lasting);
    let Some(stale) = lasting.clone().find_map(|constraint| stale_input(context, &constraint)) else { return Ok(None) };
    let certain = lasting.filter(|constraint| stale_input(context, constraint).is_none());
    Ok(if context.feasible(certain, cluster.nodes.all())?.is_clear() { None } else { Some(stale) })
}

/// An operator from a newer Kubernetes. The filters take it to match nothing, which proves nothing.
fn unknown_operator(pod: &PodSpec) -> Option<&Text> {
    let terms = pod.terms().unwrap_or_default();
    let mut requirements = terms.iter().flat_map(Term::requirements);
    let in_affinity = requirements.find_map(|requirement| match &requirement.operator {
        Operator::Other(operator) => Some(operator),
        _ => None,
    });
    in_affinity.or_else(|| {
        pod.tolerations.iter().find_map(|toleration| match &toleration.operator {
            TolerationOperator::Other(operator) => Some(operator),
            _ => None,
        })
    })
}

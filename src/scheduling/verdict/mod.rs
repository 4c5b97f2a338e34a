//! The verdict: every filter together, the lasting constraints first.

pub mod contradiction;
pub mod doubt;
pub mod growth;
pub mod hardware;
pub mod platform;

use std::sync::Arc;

use serde::Serialize;

use super::filters::devices::DeviceDoubt;
use super::preemption::{self, Candidates, Preemption, Preemptor};
use super::{
    Budget, Budgeted, Cluster, Constraint, Context, Demand, Filter, Growth, NodeSet, Persistence, Pool, take_some,
    try_find,
};
use crate::model::{Code, Collection, Pod, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fits,
    Waits,
    Never,
    Unknown,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Fits, Self::Waits, Self::Never, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Waits => "waits",
            Self::Never => "never",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    NoNodes,
    /// The nodes are a virtual cluster's, and its host schedules.
    StandIns,
    Stale(Collection),
    Operator(Text),
    Devices(Box<DeviceDoubt>),
    /// berth finds a node for a stored pod, and yet the scheduler has said this.
    Refused(Text),
    /// Something may change the pod before it is created.
    Amended,
    /// The budget ran out.
    TooCostly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Fits,
    /// Suitable nodes exist, and each fails a temporary constraint.
    Blocked,
    EmptyPool(Arc<Pool>),
    UnseenPools,
    /// The group that it is pinned to has no node, so nothing tells what the next one will be like.
    EmptyGroup,
    /// Fargate makes a node for it, if one of its profiles selects it.
    Fargate,
    /// A stored pod that would fit has scheduling gates.
    Gated,
    /// A stored pod that would fit has not been tried by its scheduler.
    NotTried,
    Contradiction,
    /// Some node or pool would do, but for the pod's volumes or devices.
    Claims,
    /// Some node would do, if only it were larger.
    Oversized,
    NoNode,
    /// The API server refuses it.
    NotCreated,
    Doubt(Doubt),
}

impl Reason {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Fits => Verdict::Fits,
            Self::Blocked
            | Self::EmptyPool(_)
            | Self::UnseenPools
            | Self::EmptyGroup
            | Self::Fargate
            | Self::Gated
            | Self::NotTried => Verdict::Waits,
            Self::Contradiction | Self::Claims | Self::Oversized | Self::NoNode | Self::NotCreated => Verdict::Never,
            Self::Doubt(_) => Verdict::Unknown,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub reason: Reason,
    /// The nodes that pass every lasting constraint.
    pub suitable: NodeSet,
    /// Those of them that pass every temporary one too. Perhaps only some, until [`Self::find_every_node`].
    pub feasible: NodeSet,
    /// Where `feasible` is only a sample: the nodes that pass all but the filters that walk them.
    candidates: Option<NodeSet>,
    /// The code of the constraint that ruled out the last node.
    pub last_straw: Option<Code>,
    /// Where that is one that walks the nodes: its position among the temporary constraints.
    pub last_walked: Option<usize>,
    pub demand: Demand,
    /// For a pod that is blocked, after [`Self::find_preemption`]: nodes on which the scheduler would make room for it.
    pub preempts_on: NodeSet,
    /// The best of those.
    pub preemption: Option<Preemption>,
    /// There is one, or the search for one was cut short.
    pub may_preempt: bool,
}

impl Placement {
    pub fn of(cluster: &Cluster, pod: &Pod, budget: &Budget) -> Budgeted<Self> {
        let demand = Demand::within(&pod.spec, budget)?;
        let context = Context::new(cluster, pod, &demand, budget);
        let constraints = context.constraints()?;
        let that_are = |persistence| constraints.iter().copied().filter(move |each| each.persistence() == persistence);

        let mut suitable = cluster.nodes.all().clone();
        let mut last_straw = context.narrow(that_are(Persistence::Lasting), &mut suitable)?;
        let mut feasible = suitable.clone();
        let indexed = that_are(Persistence::Temporary).filter(|constraint| !constraint.walks_nodes());
        last_straw = last_straw.or(context.narrow(indexed.clone(), &mut feasible)?);

        let mut walking = that_are(Persistence::Temporary).filter(Constraint::walks_nodes);
        let (mut candidates, mut last_walked) = (None, None);
        if walking.clone().next().is_some() && !feasible.is_clear() {
            match first_fit(&context, walking.clone(), &feasible)? {
                Walk::Found(sample) => candidates = Some(std::mem::replace(&mut feasible, sample)),
                Walk::StoppedAt(furthest) => {
                    feasible.clear();
                    (last_straw, last_walked) = (walking.nth(furthest), Some(indexed.count() + furthest));
                }
            }
        }

        let last_straw = last_straw.map(|constraint| constraint.code());
        let reason = if !feasible.is_clear() {
            Reason::Fits
        } else if !suitable.is_clear() {
            Reason::Blocked
        } else {
            without_a_node(&context, &constraints, last_straw)?
        };
        let doubt = doubt::about(&reason, &context, &constraints, &suitable)?;
        let reason = doubt.map_or(reason, Reason::Doubt);
        let (preempts_on, preemption, may_preempt) = (NodeSet::new(), None, false);
        Ok(Self {
            reason,
            suitable,
            feasible,
            candidates,
            last_straw,
            last_walked,
            demand,
            preempts_on,
            preemption,
            may_preempt,
        })
    }

    /// Where nothing can be said of any node.
    pub fn in_doubt(cluster: &Cluster, doubt: Doubt) -> Self {
        Self::without_nodes(cluster, Reason::Doubt(doubt))
    }

    pub fn without_nodes(cluster: &Cluster, reason: Reason) -> Self {
        Self {
            reason,
            suitable: cluster.nodes.none(),
            feasible: cluster.nodes.none(),
            candidates: None,
            last_straw: None,
            last_walked: None,
            demand: Demand::default(),
            preempts_on: NodeSet::new(),
            preemption: None,
            may_preempt: false,
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.reason.verdict()
    }

    /// Looks for nodes on which the scheduler would make room. The verdict stands if `budget` runs out.
    pub fn find_preemption(&mut self, cluster: &Cluster, pod: &Pod, wanted: Candidates, budget: &Budget) {
        if self.reason != Reason::Blocked || !preemption::is_open_to(cluster, pod) {
            return;
        }
        let preemptor = Preemptor { pod, demand: &self.demand, budget };
        let (mut cluster, mut untried) = (cluster.clone(), self.suitable.clone());
        let most = match wanted {
            Candidates::First => 1,
            Candidates::All => preemption::MOST_COMPARED,
        };
        let search = budget
            .spend(cluster.steps_to_change())
            .and_then(|()| preemptor.candidates(&mut cluster, &mut untried, most));
        self.may_preempt = !search.as_ref().is_ok_and(Vec::is_empty);
        let candidates = search.unwrap_or_default();
        self.preempts_on = candidates.iter().map(|each| each.slot).collect();
        if let Some(last) = candidates.get(preemption::MOST_COMPARED - 1) {
            untried.remove_range(..last.slot + 1);
            self.preempts_on.union_with(&preemptor.every_node(&mut cluster, &untried).unwrap_or_default());
        }
        self.preemption = Preemption::best(candidates);
    }

    /// Widens `feasible` from a sample to every node that passes.
    pub fn find_every_node(&mut self, cluster: &Cluster, pod: &Pod, budget: &Budget) -> Budgeted<()> {
        if let Some(candidates) = self.candidates.take() {
            let context = Context::new(cluster, pod, &self.demand, budget);
            self.feasible =
                context.feasible(context.constraints()?.into_iter().filter(Constraint::walks_nodes), &candidates)?;
        }
        Ok(())
    }
}

enum Walk {
    Found(NodeSet),
    /// No node passes. This is the position of the furthest constraint that any reached.
    StoppedAt(usize),
}

/// One feasible node settles the verdict, so the filters that walk the nodes are tried on a few of them at a time.
fn first_fit<'a>(
    context: &Context,
    walking: impl Iterator<Item = Constraint<'a>> + Clone,
    candidates: &NodeSet,
) -> Budgeted<Walk> {
    let (mut untried, mut furthest) = (candidates.clone(), 0);
    for size in [1, 32, 512, usize::MAX] {
        let mut sample = take_some(&mut untried, 0, size);
        if sample.is_clear() {
            break;
        }
        match try_find(walking.clone().enumerate(), |(_, each)| Ok(context.narrow([*each], &mut sample)?.is_some()))? {
            Some((at, _)) => furthest = furthest.max(at),
            None => return Ok(Walk::Found(sample)),
        }
    }
    Ok(Walk::StoppedAt(furthest))
}

fn without_a_node(context: &Context, constraints: &[Constraint], last_straw: Option<Code>) -> Budgeted<Reason> {
    if contradiction::exists(context)? {
        return Ok(Reason::Contradiction);
    }
    Ok(match Growth::of(context, constraints, |_| true)? {
        Some(Growth::Pool(pool)) => Reason::EmptyPool(pool),
        _ if context.cluster.nodes.len() == 0 => Reason::Doubt(Doubt::NoNodes),
        Some(Growth::UnseenPool) => Reason::UnseenPools,
        _ if last_straw.is_some_and(Code::is_of_a_claim) => Reason::Claims,
        _ if has_a_pool_but_for(context, constraints, Code::is_of_a_claim)? => Reason::Claims,
        _ if last_straw == Some(Code::Oversized) => Reason::Oversized,
        _ if has_a_pool_but_for(context, constraints, |code| code == Code::Oversized)? => Reason::Oversized,
        _ => Reason::NoNode,
    })
}

fn has_a_pool_but_for(context: &Context, constraints: &[Constraint], is_left_out: fn(Code) -> bool) -> Budgeted<bool> {
    let others: Vec<_> = constraints.iter().copied().filter(|each| !is_left_out(each.code())).collect();
    Ok(others.len() < constraints.len() && Growth::of(context, &others, |_| true)?.is_some())
}

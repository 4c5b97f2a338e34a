//! The scheduler's queue after a change: the replacements of evicted pods, the pods that were Pending, and the
//! replacements of those that either kind preempts.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashMap;

use super::comparison::Departure;
use super::replacement::{Admitter, Replacement, Rescheduled, Tried, made_anew, made_for_its_node};
use crate::model::{Pod, Text};
use crate::scheduling::{BoundPod, Budget, IndexedNode, NodeSet, OverBudget};
use crate::state::{Attempt, Inventory, NewNode, Pods, Simulation};

/// Why a pod's work wants a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Evicted,
    Preempted,
    /// It was Pending already.
    Pending,
}

pub struct Move<'a> {
    pub departure: Departure<'a>,
    pub origin: Origin,
    pub outcome: Rescheduled,
}

/// A change in the number of Ready pods: -1 as this pod leaves, and 1 as it or its replacement gets a node.
#[derive(Clone, Copy)]
pub struct Readiness<'a>(pub &'a Pod, pub i64);

/// Evicts pods in a simulation, and places the pods that their controllers would make next.
pub struct Rescheduler<'a> {
    simulation: Simulation,
    queue: Queue<'a>,
    /// Positions among the moves, of those that are yet to be tried, and of those that have found no node.
    untried: Vec<usize>,
    homeless: Vec<usize>,
}

struct Queue<'a> {
    inventory: &'a Inventory,
    admitter: Admitter,
    moves: Vec<Move<'a>>,
    /// The moves that have a node, by the namespace and the name that their pods have in the simulation.
    placed: HashMap<(Text, Text), usize>,
    /// The moves whose pods have been preempted since this was last emptied.
    preempted: Vec<usize>,
    has_victims: bool,
    history: Vec<Readiness<'a>>,
}

impl<'a> Rescheduler<'a> {
    /// For a change that berth itself would make, which must not count on preempting anyone.
    pub fn without_preemption(inventory: &'a Inventory, simulation: Simulation) -> Self {
        let admitter = Admitter::new(simulation.cluster().nodes.none(), false);
        Self::with(inventory, simulation, admitter)
    }

    /// `closed` are the nodes that are drained or lost.
    pub fn new(inventory: &'a Inventory, simulation: Simulation, closed: NodeSet) -> Self {
        Self::with(inventory, simulation, Admitter::new(closed, true))
    }

    fn with(inventory: &'a Inventory, simulation: Simulation, admitter: Admitter) -> Self {
        let (moves, placed, preempted, history) = Default::default();
        let queue = Queue { inventory, admitter, moves, placed, preempted, has_victims: false, history };
        Self { simulation, queue, untried: Vec::new(), homeless: Vec::new() }
    }

    /// In the order in which the pods left.
    pub fn moves(&self) -> &[Move<'a>] {
        &self.queue.moves
    }

    pub fn history(&self) -> &[Readiness<'a>] {
        &self.queue.history
    }

    /// Queues a pod's replacement, and leaves the pod where it is.
    pub fn replace(&mut self, departure: Departure<'a>) {
        self.untried.push(self.queue.add(departure, Origin::Evicted));
    }

    pub fn evict(&mut self, departure: Departure<'a>) {
        self.take_off(departure.pod);
        self.replace(departure);
    }

    /// For a pod on an unreachable node, which stays there as Terminating.
    pub fn evict_unconfirmed(&mut self, departure: Departure<'a>) {
        self.queue.admitter.forget();
        self.simulation.leave_terminating(departure.pod);
        self.replace(departure);
    }

    /// For one that gets no replacement while it is there.
    pub fn hold(&mut self, departure: Departure<'a>, why: &str) {
        let at = self.queue.add(departure, Origin::Evicted);
        self.queue.moves[at].outcome = Rescheduled::new(Replacement::Nowhere, why);
    }

    pub fn hold_terminating(&mut self, departure: Departure<'a>, why: &str) {
        self.queue.admitter.forget();
        self.simulation.leave_terminating(departure.pod);
        self.hold(departure, why);
    }

    pub fn add_pending(&mut self, pod: &'a Pod) {
        self.untried.push(self.queue.add(Departure::at_once(pod, String::new()), Origin::Pending));
    }

    /// For a pod that is off its node already.
    pub fn add_victim(&mut self, victim: &BoundPod, by: &str) {
        self.untried.extend(self.queue.add_victim(victim, by));
    }

    fn take_off(&mut self, pod: &Pod) {
        self.queue.admitter.forget();
        Budget::without_a_limit(|budget| self.simulation.remove(Pods::One(pod), budget));
    }

    /// Deletes nodes with their pods, and queues again each move that has nowhere to go.
    pub fn delete_nodes(&mut self, nodes: &[&IndexedNode], pods: &[&Pod]) {
        pods.iter().for_each(|pod| self.take_off(pod));
        self.simulation.remove_nodes(nodes);
        self.homeless.clear();
        let moves = self.queue.moves.iter().enumerate();
        self.untried =
            moves.filter(|(_, each)| each.outcome.replacement == Replacement::Nowhere).map(|(at, _)| at).collect();
    }

    /// Queues again those that have found no node.
    pub fn try_again(&mut self) {
        self.untried.append(&mut self.homeless);
    }

    /// Places what is queued, the highest priority first, and then the replacements of whatever that preempts.
    /// `progress` hears how many have been tried.
    pub fn settle(&mut self, progress: impl Fn(usize)) {
        let mut tried = 0;
        while !self.untried.is_empty() {
            let (mut untried, queue) = (std::mem::take(&mut self.untried), &mut self.queue);
            untried.sort_by_key(|at| queue.rank(*at));
            let mut placed = Vec::new();
            let Ok(homeless) = self.simulation.place_until_settled(untried, |simulation, at| {
                tried += 1;
                progress(tried);
                let attempt = queue.attempt(simulation, *at);
                if attempt == Attempt::Placed {
                    placed.push(*at);
                }
                Ok::<_, Infallible>(attempt)
            });
            self.homeless.extend(homeless);
            queue.history.extend(placed.into_iter().map(|at| Readiness(queue.moves[at].departure.pod, 1)));
            // A victim may have left more room than was taken.
            if std::mem::take(&mut queue.has_victims) {
                self.untried = std::mem::take(&mut queue.preempted);
                self.try_again();
            }
        }
    }

    /// Has pools add nodes for those that have found none. Returns whether one of those rests on a guess.
    pub fn grow(&mut self) -> bool {
        let (mut homeless, mut is_a_guess) = (std::mem::take(&mut self.homeless), false);
        homeless.sort_by_key(|at| self.queue.rank(*at));
        let mut last = None::<(Arc<Pod>, NewNode)>;
        for at in homeless {
            let Move { departure, outcome, .. } = &mut self.queue.moves[at];
            let (Replacement::Nowhere, Some(pod)) = (outcome.replacement, &outcome.admitted) else { continue };
            let new_node = match &last {
                Some((same, answer)) if Arc::ptr_eq(same, pod) && *answer != NewNode::Likely => *answer,
                _ => {
                    let like = self.simulation.cluster().nodes.get(&departure.pod.spec.node_name).cloned();
                    let answer = self.simulation.add_node_for(pod, like.as_deref(), &Budget::for_counting());
                    answer.unwrap_or(NewNode::NoPool)
                }
            };
            last = Some((pod.clone(), new_node));
            is_a_guess |= matches!(new_node, NewNode::Likely | NewNode::PastTheLimit);
            match new_node {
                NewNode::Certain | NewNode::Likely => outcome.replacement = Replacement::NewNode,
                NewNode::PastTheLimit => outcome.message += "\n  note: other replacements take its pool to its limit",
                NewNode::NoPool => {}
            }
        }
        is_a_guess
    }
}

impl<'a> Queue<'a> {
    fn add(&mut self, departure: Departure<'a>, origin: Origin) -> usize {
        if departure.pod.is_ready() && departure.pod.metadata.deletion_timestamp.is_none() {
            self.history.push(Readiness(departure.pod, -1));
        }
        self.moves.push(Move { departure, origin, outcome: Rescheduled::new(Replacement::NotRecreated, "") });
        self.moves.len() - 1
    }

    /// Within one priority, those that were Pending are the older.
    fn rank(&self, at: usize) -> (Reverse<i32>, bool) {
        let Move { departure, origin, .. } = &self.moves[at];
        (Reverse(departure.pod.priority()), *origin != Origin::Pending)
    }

    /// Returns its move. One that was terminating has had its replacement.
    fn add_victim(&mut self, victim: &BoundPod, by: &str) -> Option<usize> {
        if let Some(at) = self.placed.remove(&(victim.namespace().clone(), victim.name().clone())) {
            self.history.push(Readiness(self.moves[at].departure.pod, -1));
            return Some(at);
        }
        let pod = self.inventory.pod(victim.namespace(), victim.name())?;
        let departure = Departure::at_once(pod, format!("preempted by {by}"));
        pod.metadata.deletion_timestamp.is_none().then(|| self.add(departure, Origin::Preempted))
    }

    /// Each pod has a budget of its own.
    fn attempt(&mut self, simulation: &mut Simulation, at: usize) -> Attempt {
        let (pod, origin) = (self.moves[at].departure.pod, self.moves[at].origin);
        let (namespace, name) = (&pod.metadata.namespace, Text::from(format!("{} (made anew)", pod.metadata.name)));
        let tried = match origin {
            Origin::Pending => {
                // It gives up the room that was kept for it.
                Budget::without_a_limit(|budget| simulation.remove(Pods::One(pod), budget));
                self.admitter.place_pending(simulation, pod, &name)
            }
            Origin::Preempted if pod.metadata.is_controlled_by("DaemonSet") => {
                let next = made_for_its_node(self.inventory, simulation.snapshot(), pod);
                self.admitter.replace(simulation, next, &name)
            }
            _ if pod.belongs_to_its_node() => return Attempt::Unplaced,
            Origin::Evicted | Origin::Preempted => {
                let next = made_anew(self.inventory, simulation.snapshot(), pod);
                self.admitter.replace(simulation, next, &name)
            }
        };
        let Tried { rescheduled, attempt, victims } =
            tried.unwrap_or_else(|OverBudget| Tried::unplaced(Rescheduled::too_costly(), Attempt::Unplaced));
        self.moves[at].outcome = rescheduled;
        if attempt == Attempt::Placed {
            self.placed.insert((namespace.clone(), name), at);
        }
        for victim in victims {
            let preempted = self.add_victim(&victim, &format!("{namespace}/{}", pod.metadata.name));
            self.preempted.extend(preempted);
            self.has_victims = true;
        }
        attempt
    }
}

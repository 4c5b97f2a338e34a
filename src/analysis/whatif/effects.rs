//! What a change does, as `whatif` reports it. The field names are public.

use serde::Serialize;

use super::scenario::Change;
use crate::analysis::nodes::rescheduler::{Move, Origin};
use crate::analysis::{Diagnostic, Replacement};
use crate::model::{Family, Text};
use crate::scheduling::Verdict;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub namespace: Text,
    pub name: Text,
    pub node: Text,
    pub after_seconds: i64,
    pub cause: String,
    pub replacement: Replacement,
    /// The node that its replacement is expected on.
    pub to: Option<Text>,
    /// For one that has nowhere to go in an outage: what becomes of it once the Node objects are deleted.
    pub once_deleted: Option<Replacement>,
    pub placeholder: bool,
    /// The verdict on its replacement. For a pod without a controller, on the same pod made again.
    pub verdict: Option<Verdict>,
    pub message: String,
    /// Nothing makes it anew, and nobody has accepted that.
    #[serde(skip)]
    pub is_lost: bool,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effects {
    pub survives: bool,
    /// The scheduler's order, or the size of new nodes, could change which pods get a node.
    pub estimate: bool,
    /// What bears on the outcome, and berth could not read.
    pub not_checked: Vec<Family>,
    pub evictions: Vec<Eviction>,
    /// Workloads that have no Ready pod at some moment.
    pub interrupted: Vec<Diagnostic>,
    /// Workloads and Pending pods that could run before and cannot after.
    pub stranded: Vec<Diagnostic>,
    /// Workloads whose next pod fits before and has to wait after, as under a cordon.
    pub waiting: Vec<Diagnostic>,
    /// Pods that keep running, on a node that they may no longer use.
    pub misplaced: Vec<Diagnostic>,
    /// The disruption budgets and the pods that stop a drain.
    pub blocked: Vec<Diagnostic>,
    /// A node of each pool that has the taint of a group which the change touches, and is not in that group.
    pub unlabelled: Vec<Diagnostic>,
    /// The first reason why it is not survived.
    #[serde(skip)]
    pub obstacle: Option<String>,
}

impl Eviction {
    pub fn of(Move { departure, origin, outcome }: &Move, change: &Change) -> Self {
        let pod = departure.pod;
        // A drain evicts a pod with no controller only under --force.
        let is_forced = matches!(change, Change::Drain(_)) && *origin == Origin::Evicted;
        let has_served = pod.is_a_placeholder() && *origin == Origin::Preempted;
        Self {
            namespace: pod.metadata.namespace.clone(),
            name: pod.metadata.name.clone(),
            node: pod.spec.node_name.clone(),
            after_seconds: departure.after_seconds,
            cause: departure.cause.clone(),
            replacement: outcome.replacement,
            to: if outcome.replacement == Replacement::Fits { outcome.to.clone() } else { None },
            once_deleted: None,
            placeholder: pod.is_a_placeholder(),
            verdict: outcome.verdict,
            message: outcome.message.clone(),
            is_lost: pod.metadata.controller().is_none() && !pod.belongs_to_its_node() && !is_forced && !has_served,
        }
    }

    /// Why the change is not survived for this pod's sake. A drain has to do with the room that there is today.
    pub fn failure(&self, change: &Change) -> Option<&'static str> {
        Some(match (self.replacement, self.once_deleted) {
            _ if self.placeholder && !self.is_lost => return None,
            (Replacement::Nowhere, Some(Replacement::Fits | Replacement::NewNode)) => {
                "starts only once the Node objects are deleted"
            }
            (Replacement::Nowhere, _) => "has nowhere to go",
            (Replacement::Unknown, _) => "could not be judged",
            (Replacement::NewNode, _) if matches!(change, Change::Drain(_)) => "waits for a new node",
            _ if self.is_lost => "is lost for good",
            _ => return None,
        })
    }
}

impl Effects {
    /// The evictions with this outcome, but for placeholders.
    pub fn with(&self, replacement: Replacement) -> impl Iterator<Item = &Eviction> {
        self.evictions.iter().filter(move |eviction| eviction.replacement == replacement && !eviction.placeholder)
    }

    /// Sets `survives`, once all else is in.
    pub(super) fn conclude(mut self, change: &Change) -> Self {
        let named = |problem: &Diagnostic| format!("{}: {}", problem.object, problem.code().as_str());
        let of_a_pod = |eviction: &Eviction| {
            eviction.failure(change).map(|failure| format!("{}/{} {failure}", eviction.namespace, eviction.name))
        };
        // With no node, a DaemonSet makes no pod. A cordon passes, so a drain strands nothing.
        let is_stranded =
            |problem: &&Diagnostic| problem.object.kind != "DaemonSet" && !matches!(change, Change::Drain(_));
        self.obstacle = (self.blocked.first().map(named))
            .or_else(|| self.evictions.iter().find_map(of_a_pod))
            .or_else(|| self.stranded.iter().find(is_stranded).or(self.misplaced.first()).map(named));
        Self { survives: self.obstacle.is_none(), ..self }
    }
}

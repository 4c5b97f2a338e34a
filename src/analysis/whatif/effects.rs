//! What a change does, as `whatif` reports it. The field names are public.

use serde::Serialize;

use super::scenario::Change;
use crate::analysis::Diagnostic;
use crate::analysis::nodes::replacement::{Replacement, Rescheduled};
use crate::model::{Family, Pod, Text};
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
    /// The verdict on its replacement. For a pod without a controller, on the same pod made again.
    pub verdict: Option<Verdict>,
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Effects {
    /// What an evicted pod needs, and berth could not read.
    #[serde(rename = "notChecked")]
    pub not_checked: Vec<Family>,
    pub evictions: Vec<Eviction>,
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
}

impl Eviction {
    pub fn new(pod: &Pod, after_seconds: i64, cause: String, rescheduled: Rescheduled) -> Self {
        let (namespace, name, node) =
            (pod.metadata.namespace.clone(), pod.metadata.name.clone(), pod.spec.node_name.clone());
        let Rescheduled { replacement, verdict, message, .. } = rescheduled;
        Self { namespace, name, node, after_seconds, cause, replacement, verdict, message }
    }
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.evictions.is_empty() && self.stranded.is_empty() && self.waiting.is_empty() && self.misplaced.is_empty()
    }

    pub fn count(&self, replacement: Replacement) -> usize {
        self.evictions.iter().filter(|eviction| eviction.replacement == replacement).count()
    }

    /// A DaemonSet does not count, since with no node it makes no pod.
    pub fn first_stranded(&self) -> Option<&Diagnostic> {
        self.stranded.iter().find(|problem| problem.object.kind != "DaemonSet")
    }

    /// Whether every pod has somewhere to go. A drain has to complete too, and with the room that there is today.
    pub fn is_survived(&self, change: &Change) -> bool {
        self.count(Replacement::Nowhere) == 0
            && match change {
                Change::Drain(_) => self.blocked.is_empty() && self.count(Replacement::NewNode) == 0,
                Change::Edit(_) | Change::Remove => self.first_stranded().is_none(),
            }
    }
}

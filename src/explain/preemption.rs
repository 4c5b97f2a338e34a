//! Whom a pod would preempt.

use super::words::{count, quote, some};
use super::{Audience, Explainer, Finding};
use crate::model::{Code, Field, Text};
use crate::scheduling::BoundPod;
use crate::scheduling::preemption::Preemption;

const MOST_NAMES: usize = 5;

fn named(victims: &[BoundPod], home: &Text, audience: Audience) -> String {
    let may_be_named = |victim: &&BoundPod| audience == Audience::ClusterReader || victim.namespace() == home;
    let names: Vec<_> =
        victims.iter().filter(may_be_named).map(|victim| format!("{}/{}", victim.namespace(), victim.name())).collect();
    match (some(names.iter(), MOST_NAMES), victims.len() - names.len()) {
        (names, 0) => names,
        (names, others) if names.is_empty() => format!("{} outside its namespace", count(others, "pod")),
        (names, others) => format!("{names}, and {} outside its namespace", count(others, "pod")),
    }
}

pub fn by_replicas(victims: &[BoundPod], home: &Text, audience: Audience) -> Finding {
    let headline = format!("its pods get their room by preempting {}", named(victims, home, audience));
    Finding::new(Code::ReplicasPreempt, Field::at("/spec/priorityClassName"), headline)
}

impl Explainer<'_> {
    /// `blocked` says why no node can run the pod now.
    pub(super) fn preempting(&self, blocked: Finding, Preemption { slot, victims, .. }: &Preemption) -> Finding {
        let headline = format!("{}: the scheduler will preempt pods of lower priority for it", blocked.headline);
        let may_be_named = self.audience == Audience::ClusterReader || self.scope.contains(*slot);
        let node = match self.index().at(*slot) {
            Some(node) if may_be_named => quote(&node.name),
            _ => "one node".into(),
        };
        let victims = named(victims, &self.context.pod.metadata.namespace, self.audience);
        Finding { code: Code::Preempts, headline, ..blocked }.note(format!("on {node} that would be {victims}"))
    }
}

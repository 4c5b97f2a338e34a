//! A fix: some edits to a pod, and the words for them.

pub mod edit;
mod patch;

use edit::Edit;

use crate::model::{NodeInclusionPolicy, Operation, PodSpec, Spread, Text, Toleration};

pub const MOST_EDITS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub text: String,
    pub(super) edits: Vec<Edit>,
}

impl Fix {
    /// The same edit of each required spread constraint that has some property. It has no words yet.
    fn of_spreads(pod: &PodSpec, applies: impl Fn(&Spread) -> bool, edit: fn(usize) -> Edit) -> Option<Self> {
        let spreads = pod
            .topology_spread_constraints
            .iter()
            .enumerate()
            .filter(|(_, spread)| spread.is_required() && applies(spread));
        let edits: Vec<_> = spreads.take(MOST_EDITS).map(|(at, _)| edit(at)).collect();
        (!edits.is_empty()).then(|| Self { text: String::new(), edits })
    }

    pub(super) fn honouring_taints(pod: &PodSpec) -> Option<Self> {
        Self::of_spreads(pod, |spread| spread.node_taints_policy != NodeInclusionPolicy::Honor, Edit::HonourTaints)
    }

    pub(super) fn scheduling_anyway(pod: &PodSpec) -> Option<Self> {
        Self::of_spreads(pod, |_| true, Edit::ScheduleAnyway)
    }

    /// Puts it in words, with what it has been found to bring about.
    pub(super) fn leading_to(self, outcome: &str) -> Self {
        let steps: Vec<_> = self.edits.iter().map(Edit::describe).collect();
        Self { text: format!("{}, and {outcome}", steps.join(", ")), ..self }
    }

    pub fn apply(&self, pod: &mut PodSpec) {
        Edit::apply_all(&self.edits, pod);
    }

    /// The same as JSON Patch operations, in the same order.
    pub fn operations(&self, pod: &PodSpec) -> Vec<Operation> {
        let (mut pod, mut operations) = (pod.clone(), Vec::new());
        for edit in self.edits.iter().rev() {
            operations.extend(edit.operations(&pod));
            edit.apply(&mut pod);
        }
        operations
    }

    /// Makes `pod`, which it has been applied to, equal to `original` again.
    pub fn revert(&self, pod: &mut PodSpec, original: &PodSpec) {
        self.edits.iter().for_each(|edit| edit.revert(pod, original));
    }

    pub fn edits_node_affinity(&self) -> bool {
        self.edits.iter().any(|edit| matches!(edit, Edit::Requirement { .. } | Edit::RemoveAffinity))
    }

    /// The resources that it takes out of the pod, or of one container.
    pub fn dropped_resources(&self) -> impl Iterator<Item = &Text> {
        self.edits.iter().filter_map(|edit| match edit {
            Edit::ResourceName { old: resource, .. } | Edit::Request { resource, amount: 0, .. } => Some(resource),
            _ => None,
        })
    }

    /// The tolerations that it gives the pod.
    pub fn tolerations(&self) -> impl Iterator<Item = &Toleration> {
        self.edits.iter().filter_map(|edit| match edit {
            Edit::Tolerate { toleration, .. } => Some(toleration),
            _ => None,
        })
    }
}

//! When the cache cannot be trusted with a review.
//!
//! A pod created right after its namespace was labelled can reach berth before the watch event does. The API server
//! picked the registration by its own view of that namespace, so the path that it called is a second opinion.

use super::review::Subject;
use super::{Phase, Review, Snapshot};
use crate::model::Text;
use crate::tenancy::{Mode, Standing};

/// What the registration that fired says of the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fired {
    /// It is enforcing and has the group label.
    Labelled,
    /// It is enforcing and has no group label.
    Unlabelled,
    /// It is in warn or audit mode.
    Trial,
    /// Nothing.
    Any,
}

/// The consequence of a live read that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    /// Isolation depends on the namespace.
    Namespace,
    /// Isolation depends on this node.
    Node(Text),
    /// The review cannot be judged, but it is one that would pass with berth down.
    Harmless,
}

impl Review {
    /// Whether to read the namespace live.
    pub fn doubts_namespace(&self, snapshot: &Snapshot, fired: Fired) -> bool {
        let standing = snapshot.standing(&self.namespace);
        if standing.exempt || matches!(self.subject, Subject::Other | Subject::Unreadable { .. }) {
            return false;
        }
        let Some(namespace) = snapshot.namespace(&self.namespace) else { return true };
        let (labelled, enforcing) =
            (namespace.metadata.labels.get(standing.key()).is_some(), standing.mode == Mode::Enforce);
        match fired {
            Fired::Labelled => !(enforcing && labelled),
            Fired::Unlabelled => !enforcing || labelled,
            Fired::Trial => enforcing,
            Fired::Any => false,
        }
    }

    /// What follows if that read fails. `None` where the last known state will do.
    pub fn without_namespace(&self, snapshot: &Snapshot, fired: Fired) -> Option<Unread> {
        let standing = snapshot.standing(&self.namespace);
        let labelled =
            snapshot.namespace(&self.namespace).is_some_and(|ns| ns.metadata.labels.get(standing.key()).is_some());
        let adds_nothing =
            matches!(&self.subject, Subject::PodUpdate { old, new } if old.spec.tolerations == new.spec.tolerations);
        match fired {
            _ if adds_nothing || matches!(self.subject, Subject::Workload { .. }) => Some(Unread::Harmless),
            Fired::Trial => Some(Unread::Harmless),
            Fired::Any if standing.mode != Mode::Enforce => Some(Unread::Harmless),
            Fired::Any => Some(Unread::Namespace),
            Fired::Unlabelled
                if !labelled && (standing.mode == Mode::Enforce || !self.could_reach_a_group(&standing)) =>
            {
                None
            }
            Fired::Labelled | Fired::Unlabelled => Some(Unread::Namespace),
        }
    }

    /// Whether the request would be refused with berth down although its namespace is a shared one.
    fn could_reach_a_group(&self, standing: &Standing) -> bool {
        match &self.subject {
            Subject::NewPod(pod) if !pod.spec.node_name.is_empty() => true,
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => {
                standing.group.is_some()
                    || pod.spec.tolerations.iter().any(|toleration| standing.concerns_groups(toleration))
            }
            _ => true,
        }
    }

    /// The node to read live: one that the review names and that the cache would have it refused for.
    pub fn doubted_node(&self, snapshot: &Snapshot, phase: Phase) -> Option<&Text> {
        let name = match &self.subject {
            Subject::NewPod(pod) => &pod.spec.node_name,
            Subject::Binding(binding) => &binding.target.name,
            _ => return None,
        };
        if phase == Phase::Mutate || name.is_empty() {
            return None;
        }
        snapshot.standing(&self.namespace).admit_binding(name, snapshot.node(name)).is_err().then_some(name)
    }
}

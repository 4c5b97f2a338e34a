//! When the cache cannot be trusted with a review.
//!
//! A pod created right after its namespace was labelled can reach berth before the watch event does. The API server
//! picked the registration by its own view of that namespace, so the path that it called is a second opinion.

use std::sync::Arc;

use super::Subject;
use crate::admission::{Decision, Phase, Review};
use crate::explain::isolation;
use crate::model::{Code, Kind, Namespace, Text, Toleration};
use crate::state::Snapshot;
use crate::tenancy::{Breach, Membership, Mode, NamespaceAccess, Tenancy};

/// What the registration that matched says of the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchedSelector {
    /// It is enforcing and has the group label.
    Labelled,
    /// It is enforcing, has no group label, and has the labels by which some group selects namespaces.
    Selected,
    /// It is enforcing and has no group label, nor any one label that is enough for a group to select it.
    Unlabelled,
    /// It is in permissive mode. Only the mutator is called for that reason.
    Permissive,
    /// It is in any mode but enforce.
    Trial,
    /// Nothing, but that a scheduler sends the Binding, and the API server waits only briefly and then admits it. The
    /// scheduler tries again after a refusal, so one is given at once wherever the cache is current.
    Scheduler,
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

/// What a review's namespace, and the groups as a whole, were a moment ago.
pub struct FormerGroups {
    pub namespaces: Vec<Arc<Namespace>>,
    pub tenancies: Vec<Tenancy>,
}

impl FormerGroups {
    /// How many pairs of the two there are to try.
    pub fn len(&self) -> usize {
        self.namespaces.len() * (self.tenancies.len() + 1)
    }
}

impl Decision {
    /// Whether this is a denial that a newer snapshot might lift.
    pub fn rests_on_the_cache(&self) -> bool {
        self.denial().is_some_and(|denial| !matches!(denial.code, Code::Retry | Code::Unreadable | Code::TooLarge))
    }

    pub fn may_be_for_berths_own_patch(&self) -> bool {
        self.denial().is_some_and(|denial| {
            matches!(denial.code, Code::ForeignToleration | Code::NotPinned | Code::NotFenced | Code::Contradiction)
        })
    }
}

impl Review {
    /// The groups can change between the two webhooks. A pod that is refused only for having the patch that they called
    /// for a moment ago is told to retry, since it would now get another.
    pub fn forgive_a_former_patch(&self, snapshot: &Snapshot, former: &FormerGroups, decision: &mut Decision) {
        let Subject::NewPod(pod) = &self.subject else { return };
        let now = self.access(snapshot);
        let breach = now.check_pod(&pod.spec, snapshot.node(&pod.spec.node_name)).err();
        let explains_it = |then: NamespaceAccess| {
            let was_patched = then.mode.patches() && !then.exempt;
            let has_that_patch = || then.has_all_additions(&pod.spec);
            match &breach {
                Some(Breach::ForeignToleration { at, .. }) => {
                    let is_from_then =
                        |toleration: &Toleration| then.group_tolerations().any(|given| given == *toleration);
                    was_patched && pod.spec.tolerations.get(*at).is_some_and(is_from_then) && has_that_patch()
                }
                Some(Breach::Unconfined(_)) => !was_patched || has_that_patch(),
                // The mutator has pinned it beside the pin or the fence of a moment ago.
                None => {
                    was_patched && then.pinned_to() != now.pinned_to() && then.confines(&pod.spec) && has_that_patch()
                }
                _ => false,
            }
        };
        let mut tenancies = former.tenancies.iter().chain([&snapshot.tenancy]);
        if tenancies.any(|tenancy| {
            former.namespaces.iter().any(|namespace| {
                explains_it(self.access_within(tenancy.access(&self.namespace, Some(namespace)), snapshot))
            })
        }) {
            *decision = Decision::refuse(decision.mode, isolation::regrouped(&self.namespace));
        }
    }

    /// Whether to read the namespace live.
    pub fn doubts_namespace(&self, snapshot: &Snapshot, matched: MatchedSelector) -> bool {
        let access = snapshot.access(&self.namespace);
        if access.exempt || matches!(self.subject, Subject::Other | Subject::Unreadable { .. }) {
            return false;
        }
        if matched == MatchedSelector::Scheduler {
            let is_doubtful = snapshot.namespace(&self.namespace).is_none()
                || snapshot.cluster.stale_among(&[Kind::Namespace]).is_some();
            return is_doubtful && self.check_scheduled(snapshot).is_err();
        }
        let Some(namespace) = snapshot.namespace(&self.namespace) else { return true };
        let enforcing = access.mode == Mode::Enforce;
        let labelled = access.membership == Some(Membership::GroupLabel);
        match matched {
            MatchedSelector::Labelled => !(enforcing && labelled),
            MatchedSelector::Selected => {
                !enforcing || labelled || snapshot.tenancy.selector_sizes(namespace).next().is_none()
            }
            MatchedSelector::Unlabelled => !enforcing || self.is_tenant_by_one_label(snapshot),
            MatchedSelector::Permissive => access.mode != Mode::Permissive,
            MatchedSelector::Trial => enforcing,
            MatchedSelector::Scheduler | MatchedSelector::Any => false,
        }
    }

    /// A namespace selector cannot leave out the namespaces that have all of several labels.
    fn is_tenant_by_one_label(&self, snapshot: &Snapshot) -> bool {
        snapshot.namespace(&self.namespace).is_some_and(|namespace| {
            namespace.metadata.labels.get(&snapshot.policy().key).is_some()
                || snapshot.tenancy.selector_sizes(namespace).any(|size| size == 1)
        })
    }

    /// What follows if that read fails. `None` where the last known state will do.
    pub fn without_namespace(&self, snapshot: &Snapshot, matched: MatchedSelector) -> Option<Unread> {
        let access = snapshot.access(&self.namespace);
        let labelled = self.is_tenant_by_one_label(snapshot);
        let adds_nothing = matches!(&self.subject, Subject::PodUpdate { old, new, .. } if old.spec.tolerations == new.spec.tolerations);
        // The registrations that name a selector are sent no workload but a DaemonSet whose template changes.
        let only_warns = match self.subject {
            Subject::Workload { .. } => matched == MatchedSelector::Any,
            Subject::Custom(_) => true,
            _ => false,
        };
        if adds_nothing || only_warns {
            return Some(Unread::Harmless);
        }
        match matched {
            MatchedSelector::Permissive if snapshot.namespace(&self.namespace).is_some() => None,
            MatchedSelector::Scheduler => None,
            MatchedSelector::Permissive | MatchedSelector::Trial => Some(Unread::Harmless),
            MatchedSelector::Any if access.mode != Mode::Enforce => Some(Unread::Harmless),
            MatchedSelector::Any => Some(Unread::Namespace),
            MatchedSelector::Unlabelled
                if !labelled && (access.mode == Mode::Enforce || !self.could_reach_a_group(&access)) =>
            {
                None
            }
            MatchedSelector::Labelled | MatchedSelector::Selected | MatchedSelector::Unlabelled => {
                Some(Unread::Namespace)
            }
        }
    }

    /// Whether the request would be refused with berth down although its namespace is a shared one.
    fn could_reach_a_group(&self, access: &NamespaceAccess) -> bool {
        match &self.subject {
            Subject::NewPod(pod) if !pod.spec.node_name.is_empty() => true,
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => {
                access.group.is_some()
                    || pod.spec.tolerations.iter().any(|toleration| access.concerns_groups(toleration))
            }
            _ => true,
        }
    }

    /// The node to read live: one that the review names and that the cache would have it refused for.
    pub fn doubted_node(&self, snapshot: &Snapshot, phase: Phase, matched: MatchedSelector) -> Option<&Text> {
        let name = match &self.subject {
            Subject::NewPod(pod) => &pod.spec.node_name,
            _ => self.target()?,
        };
        if phase == Phase::Mutate || name.is_empty() {
            return None;
        }
        if matched == MatchedSelector::Scheduler {
            // The scheduler may hear of a new node before berth does.
            let is_outdated =
                snapshot.cluster.stale_among(&[Kind::Node]).is_some() && self.check_scheduled(snapshot).is_err();
            return (snapshot.node(name).is_none() || is_outdated).then_some(name);
        }
        self.access(snapshot).check_binding(name, snapshot.node(name)).is_err().then_some(name)
    }

    /// Whether to read live the pod that is being bound or nominated: it would be refused, unless it is an agent's.
    pub fn doubts_pod(&self, snapshot: &Snapshot, matched: MatchedSelector) -> bool {
        let is_refused = |node: &Text| match matched {
            MatchedSelector::Scheduler => self.check_scheduled(snapshot).is_err(),
            _ => self.access(snapshot).check_binding(node, snapshot.node(node)).is_err(),
        };
        snapshot.policy().has_agents_in(&self.namespace) && self.target().is_some_and(is_refused)
    }
}

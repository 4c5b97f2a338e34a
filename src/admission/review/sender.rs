//! Whose request a review is: its namespace's, or that of one of the policy's agents.

use super::Subject;
use crate::admission::Review;
use crate::model::{Metadata, Text};
use crate::state::Snapshot;
use crate::tenancy::NamespaceAccess;

/// The second stands for all controllers, where they have no service accounts of their own. The chart names both too.
const DAEMON_SET_CONTROLLER: [&str; 2] =
    ["system:serviceaccount:kube-system:daemon-set-controller", "system:kube-controller-manager"];

impl Review {
    pub(super) fn access<'a>(&'a self, snapshot: &'a Snapshot) -> NamespaceAccess<'a> {
        self.access_within(snapshot.access(&self.namespace), snapshot)
    }

    /// Anyone may update a pod's owner, so no update of a pod is an agent's.
    pub(super) fn access_within<'a>(&self, namespace: NamespaceAccess<'a>, snapshot: &Snapshot) -> NamespaceAccess<'a> {
        match &self.subject {
            Subject::NewPod(pod) if DAEMON_SET_CONTROLLER.contains(&self.user.as_str()) => {
                namespace.for_pods_of(pod.metadata.controller())
            }
            Subject::Workload { workload, .. } => namespace.for_workload(workload),
            _ => match self.target().and_then(|node| Some((snapshot.pod_to_place(&self.namespace, &self.name)?, node)))
            {
                Some((pod, node)) => namespace.for_placing(pod, node),
                None => namespace,
            },
        }
    }

    /// The node of a Binding or a nomination.
    pub(super) fn target(&self) -> Option<&Text> {
        match &self.subject {
            Subject::Binding(binding) => Some(&binding.target.name),
            Subject::Nomination(node) => Some(node),
            _ => None,
        }
    }

    /// `Deployment/web`, for that Deployment, its ReplicaSets and their pods.
    pub fn workload(&self) -> Option<String> {
        match &self.subject {
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => owning_workload(&pod.metadata),
            Subject::Workload { workload, .. } => {
                owning_workload(&workload.metadata).or_else(|| Some(format!("{}/{}", workload.kind_name, self.name)))
            }
            _ => None,
        }
    }
}

/// A Deployment names its ReplicaSets after itself and their pods' hash.
fn owning_workload(metadata: &Metadata) -> Option<String> {
    let owner = metadata.controller()?;
    let hash = if owner.kind == "ReplicaSet" { metadata.labels.value("pod-template-hash") } else { None };
    Some(match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => format!("Deployment/{deployment}"),
        None => format!("{}/{}", owner.kind, owner.name),
    })
}

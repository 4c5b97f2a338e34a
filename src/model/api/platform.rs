//! Which distribution of Kubernetes a node belongs to.

use crate::model::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Eks,
    Gke,
    Aks,
    OpenShift,
    Gardener,
}

impl Platform {
    /// By its labels or its kubelet's version. Its `providerID` would name the cloud of a self-managed cluster too.
    pub fn of(node: &Node) -> Option<Self> {
        let version = &node.status.node_info.kubelet_version;
        let has_label = |prefix| node.metadata.labels.iter().any(|(key, _)| key.starts_with(prefix));
        if version.contains("-eks-") || has_label("eks.amazonaws.com/") || has_label("alpha.eksctl.io/") {
            Some(Self::Eks)
        } else if version.contains("-gke.") || has_label("cloud.google.com/gke-") {
            Some(Self::Gke)
        } else if has_label("kubernetes.azure.com/") {
            Some(Self::Aks)
        } else if has_label("node.openshift.io/") {
            Some(Self::OpenShift)
        } else {
            has_label("worker.gardener.cloud/").then_some(Self::Gardener)
        }
    }

    /// Whether a cloud runs the control plane, with admission plugins of its choice.
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Eks | Self::Gke | Self::Aks)
    }
}

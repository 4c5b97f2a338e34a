//! What decides how many pods and nodes there are: HorizontalPodAutoscalers, gangs and cluster-autoscaler's status.

use crate::model::{Metadata, Text};

api_structs! {
    pub struct PodAutoscaler {
        pub metadata: Metadata,
        pub spec: PodAutoscalerSpec,
    }

    pub struct PodAutoscalerSpec {
        pub scale_target_ref: ScaleTarget,
        pub min_replicas: Option<i64>,
        pub max_replicas: i64,
    }

    pub struct ScaleTarget {
        pub kind: Text,
        pub name: Text,
    }

    pub struct PodGroup {
        pub metadata: Metadata,
        pub spec: PodGroupSpec,
    }

    pub struct PodGroupSpec {
        pub scheduling_policy: PodGroupPolicy,
    }

    pub struct PodGroupPolicy {
        pub gang: Gang,
    }

    pub struct Gang {
        pub min_count: i64,
    }

    pub struct AutoscalerDocument {
        pub node_groups: Vec<AutoscalerGroup>,
    }

    pub struct AutoscalerGroup {
        pub name: Text,
        pub health: GroupHealth,
    }

    pub struct GroupHealth {
        pub cloud_provider_target: i64,
        pub max_size: Option<i64>,
        pub node_counts: NodeCounts,
    }

    pub struct NodeCounts {
        pub registered: RegisteredNodes,
    }

    pub struct RegisteredNodes {
        pub total: Option<i64>,
    }
}

/// The YAML in cluster-autoscaler's ConfigMap. Before 1.30 that was prose, which reads as having no groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
#[serde(from = "String", into = "String")]
pub struct AutoscalerStatus(pub AutoscalerDocument);

impl From<String> for AutoscalerStatus {
    fn from(text: String) -> Self {
        Self(serde_saphyr::from_str(&text).unwrap_or_default())
    }
}

impl From<AutoscalerStatus> for String {
    fn from(status: AutoscalerStatus) -> Self {
        serde_json::to_string(&status.0).unwrap_or_default()
    }
}

impl AutoscalerGroup {
    /// How many more nodes may join, those that are on their way included. `None` if it states no maximum.
    pub fn nodes_left(&self) -> Option<i64> {
        let GroupHealth { cloud_provider_target: target, max_size, node_counts } = &self.health;
        let present = node_counts.registered.total.map_or(*target, |total| total.min(*target));
        Some((*max_size)?.saturating_sub(present).max(0))
    }
}

//! The objects that describe a cluster.

use crate::model::{
    AutoscalerStatus, Condition, CountOrPercent, Effect, LabelSelector, Labels, Metadata, Present, Requirement,
    Resources, Taint, Text, Toleration,
};

api_structs! {
    pub struct Node {
        pub metadata: Metadata,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeSpec {
        pub taints: Vec<Taint>,
        pub unschedulable: bool,
    }

    pub struct NodeStatus {
        pub allocatable: Resources,
        /// Stands in for `allocatable` where that is missing, as in the API server.
        pub capacity: Resources,
        pub node_info: NodeInfo,
        pub declared_features: Vec<Text>,
    }

    pub struct NodeInfo {
        pub kubelet_version: Text,
    }

    pub struct Namespace {
        pub metadata: Metadata,
    }

    pub struct RuntimeClass {
        pub metadata: Metadata,
        pub overhead: Overhead,
        pub scheduling: RuntimeScheduling,
    }

    pub struct Overhead {
        pub pod_fixed: Resources,
    }

    pub struct RuntimeScheduling {
        pub node_selector: Labels,
        pub tolerations: Vec<Toleration>,
    }

    pub struct LimitRange {
        pub metadata: Metadata,
        pub spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        pub limits: Vec<Limit>,
    }

    pub struct Limit {
        #[serde(rename = "type")]
        pub kind: Text,
        pub min: Resources,
        pub max: Resources,
        pub default: Resources,
        pub default_request: Resources,
        pub max_limit_request_ratio: Resources,
    }

    pub struct ResourceQuota {
        pub metadata: Metadata,
        pub spec: QuotaSpec,
        pub status: QuotaStatus,
    }

    pub struct QuotaSpec {
        pub hard: Resources,
        pub scopes: Vec<Text>,
        pub scope_selector: Option<Present>,
    }

    pub struct QuotaStatus {
        pub used: Resources,
    }

    pub struct DisruptionBudget {
        pub metadata: Metadata,
        pub spec: DisruptionBudgetSpec,
        pub status: DisruptionBudgetStatus,
    }

    pub struct DisruptionBudgetSpec {
        /// With none it selects no pod, and with an empty one, all.
        pub selector: Option<LabelSelector>,
        pub min_available: Option<CountOrPercent>,
        pub max_unavailable: Option<CountOrPercent>,
        pub unhealthy_pod_eviction_policy: Text,
    }

    pub struct DisruptionBudgetStatus {
        pub disruptions_allowed: Option<i64>,
        pub expected_pods: i64,
    }

    pub struct ConfigMap {
        pub metadata: Metadata,
        pub data: ConfigData,
    }

    pub struct ConfigData {
        #[serde(rename = "policy.yaml")]
        pub policy: Option<String>,
        #[schemars(with = "()")]
        pub status: AutoscalerStatus,
    }

    /// A Karpenter NodePool, a Cluster API MachineDeployment, MachineSet or MachinePool, or an OpenShift MachineSet.
    pub struct NodeGroup {
        pub metadata: Metadata,
        pub spec: NodeGroupSpec,
        pub status: NodeGroupStatus,
    }

    pub struct NodeGroupStatus {
        pub ready_replicas: i64,
        /// What a NodePool's nodes add up to.
        pub resources: Resources,
        pub conditions: Vec<Condition>,
    }

    pub struct NodeGroupSpec {
        pub replicas: Option<i64>,
        pub limits: Resources,
        pub template: NodeTemplate,
    }

    pub struct NodeTemplate {
        pub metadata: Metadata,
        pub spec: NodeTemplateSpec,
    }

    pub struct NodeTemplateSpec {
        /// Where OpenShift has the node's labels.
        pub metadata: Metadata,
        pub requirements: Vec<Requirement>,
        pub taints: Vec<PoolTaint>,
        pub startup_taints: Vec<Taint>,
        /// Karpenter's, and Cluster API's, reference to what the provider needs to know.
        pub node_class_ref: ProviderRef,
        pub infrastructure_ref: ProviderRef,
    }

    pub struct ProviderRef {
        pub group: Text,
        pub kind: Text,
    }

    pub struct PoolTaint {
        pub key: Text,
        pub value: Text,
        pub effect: Effect,
        /// Cluster API's: `Always`, or `OnInitialization` for one that something else removes.
        pub propagation: Text,
    }
}

impl PoolTaint {
    pub fn taint(&self) -> Taint {
        Taint { key: self.key.clone(), value: self.value.clone(), effect: self.effect.clone() }
    }
}

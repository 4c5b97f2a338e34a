//! The kinds of object that berth knows, and those of them that describe a cluster.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Labels, Metadata, Pod, Requirement, Resources, Taint, Text, Toleration, Workload, WorkloadKind};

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
    }

    pub struct ConfigMap {
        pub metadata: Metadata,
        pub data: ConfigData,
    }

    pub struct ConfigData {
        #[serde(rename = "policy.yaml")]
        pub policy: Option<String>,
    }

    /// A Karpenter NodePool, or a Cluster API MachineDeployment, MachineSet or MachinePool.
    pub struct NodeGroup {
        pub metadata: Metadata,
        pub spec: NodeGroupSpec,
    }

    pub struct NodeGroupSpec {
        pub template: NodeTemplate,
    }

    pub struct NodeTemplate {
        pub metadata: Metadata,
        pub spec: NodeTemplateSpec,
    }

    pub struct NodeTemplateSpec {
        pub requirements: Vec<Requirement>,
        pub taints: Vec<Taint>,
        pub startup_taints: Vec<Taint>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Node,
    Namespace,
    ConfigMap,
    RuntimeClass,
    LimitRange,
    NodePool,
    MachineDeployment,
    MachineSet,
    MachinePool,
    Pod,
    Workload(WorkloadKind),
}

/// How the API names a kind.
pub struct KindInfo {
    pub name: &'static str,
    pub group: &'static str,
    pub plural: &'static str,
    pub short: &'static str,
}

impl Kind {
    pub const ALL: [Self; 17] = [
        Self::Node,
        Self::Namespace,
        Self::ConfigMap,
        Self::RuntimeClass,
        Self::LimitRange,
        Self::NodePool,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
        Self::Pod,
        Self::Workload(WorkloadKind::Deployment),
        Self::Workload(WorkloadKind::StatefulSet),
        Self::Workload(WorkloadKind::DaemonSet),
        Self::Workload(WorkloadKind::ReplicaSet),
        Self::Workload(WorkloadKind::ReplicationController),
        Self::Workload(WorkloadKind::Job),
        Self::Workload(WorkloadKind::CronJob),
    ];

    pub const fn info(self) -> KindInfo {
        use WorkloadKind::*;
        let (name, group, plural, short) = match self {
            Self::Node => ("Node", "", "nodes", "no"),
            Self::Namespace => ("Namespace", "", "namespaces", "ns"),
            Self::ConfigMap => ("ConfigMap", "", "configmaps", "cm"),
            Self::RuntimeClass => ("RuntimeClass", "node.k8s.io", "runtimeclasses", ""),
            Self::LimitRange => ("LimitRange", "", "limitranges", "limits"),
            Self::NodePool => ("NodePool", "karpenter.sh", "nodepools", ""),
            Self::MachineDeployment => ("MachineDeployment", "cluster.x-k8s.io", "machinedeployments", "md"),
            Self::MachineSet => ("MachineSet", "cluster.x-k8s.io", "machinesets", "ms"),
            Self::MachinePool => ("MachinePool", "cluster.x-k8s.io", "machinepools", "mp"),
            Self::Pod => ("Pod", "", "pods", "po"),
            Self::Workload(Deployment) => ("Deployment", "apps", "deployments", "deploy"),
            Self::Workload(StatefulSet) => ("StatefulSet", "apps", "statefulsets", "sts"),
            Self::Workload(DaemonSet) => ("DaemonSet", "apps", "daemonsets", "ds"),
            Self::Workload(ReplicaSet) => ("ReplicaSet", "apps", "replicasets", "rs"),
            Self::Workload(ReplicationController) => ("ReplicationController", "", "replicationcontrollers", "rc"),
            Self::Workload(Job) => ("Job", "batch", "jobs", ""),
            Self::Workload(CronJob) => ("CronJob", "batch", "cronjobs", "cj"),
        };
        KindInfo { name, group, plural, short }
    }

    /// The group matters: other projects have a `Job`, a `StatefulSet` or a `NodePool` of their own.
    pub fn find(group: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.info().name == name && kind.info().group == group)
    }

    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        Self::find(api_version.split_once('/').map_or("", |(group, _)| group), name)
    }

    /// Whether the kind is a custom resource, whose definition may be absent.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::NodePool | Self::MachineDeployment | Self::MachineSet | Self::MachinePool)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node | Self::Namespace | Self::RuntimeClass | Self::NodePool)
    }

    /// The version that berth writes. It reads every version alike.
    pub fn api_version(self) -> String {
        match self.info().group {
            "" => "v1".to_owned(),
            group @ "cluster.x-k8s.io" => format!("{group}/v1beta2"),
            group => format!("{group}/v1"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Body {
    Node(Box<Node>),
    Namespace(Box<Namespace>),
    ConfigMap(Box<ConfigMap>),
    RuntimeClass(Box<RuntimeClass>),
    LimitRange(Box<LimitRange>),
    NodeGroup(Box<NodeGroup>),
    Pod(Box<Pod>),
    Workload(Box<Workload>),
}

/// An object of any kind that berth knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub body: Body,
}

impl Object {
    pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, from: D) -> Result<Self, D::Error> {
        let body = match kind {
            Kind::Node => Body::Node(Box::deserialize(from)?),
            Kind::Namespace => Body::Namespace(Box::deserialize(from)?),
            Kind::ConfigMap => Body::ConfigMap(Box::deserialize(from)?),
            Kind::RuntimeClass => Body::RuntimeClass(Box::deserialize(from)?),
            Kind::LimitRange => Body::LimitRange(Box::deserialize(from)?),
            Kind::NodePool | Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
                Body::NodeGroup(Box::deserialize(from)?)
            }
            Kind::Pod => Body::Pod(Box::deserialize(from)?),
            Kind::Workload(_) => Body::Workload(Box::deserialize(from)?),
        };
        Ok(Self { kind, body })
    }

    pub fn metadata(&self) -> &Metadata {
        match &self.body {
            Body::Node(object) => &object.metadata,
            Body::Namespace(object) => &object.metadata,
            Body::ConfigMap(object) => &object.metadata,
            Body::RuntimeClass(object) => &object.metadata,
            Body::LimitRange(object) => &object.metadata,
            Body::NodeGroup(object) => &object.metadata,
            Body::Pod(object) => &object.metadata,
            Body::Workload(object) => &object.metadata,
        }
    }

    /// Gives a namespaced object that names no namespace this one.
    pub fn default_namespace(&mut self, namespace: &str) {
        let metadata = match &mut self.body {
            Body::LimitRange(object) => &mut object.metadata,
            Body::Pod(object) => &mut object.metadata,
            Body::Workload(object) => &mut object.metadata,
            _ => return,
        };
        if metadata.namespace.is_empty() {
            metadata.namespace = namespace.into();
        }
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Typed<'a> {
            api_version: String,
            kind: &'a str,
            #[serde(flatten)]
            body: &'a Body,
        }
        Typed { api_version: self.kind.api_version(), kind: self.kind.info().name, body: &self.body }
            .serialize(serializer)
    }
}

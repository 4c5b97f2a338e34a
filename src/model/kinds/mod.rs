//! The table of the kinds that describe a cluster. Lists, watches, snapshots, file input and `doctor`'s check of RBAC
//! all follow from it.

pub mod collection;
pub mod family;
pub mod lookup;
pub mod store;

use std::any::Any;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::workloads::custom::CUSTOM_KINDS;
use super::{
    AUTOSCALER_STATUS, BUILT_IN_KINDS, ConfigMap, CsiDriver, CsiNode, DeviceClass, DeviceTaintRule, DisruptionBudget,
    KindInfo, LimitRange, Metadata, Namespace, Node, NodeGroup, POLICY, PersistentVolume, Pod, PodAutoscaler, PodGroup,
    PriorityClass, ResourceClaim, ResourceClaimTemplate, ResourceQuota, ResourceSlice, RuntimeClass, Scope,
    StorageCapacity, StorageClass, VolumeClaim, WATCH_CLAIMS_FLAG, WATCH_PODS_FLAG, Watch, Workload, WorkloadKind,
    group_of,
};

/// Makes [`Kind`] and [`Object`] from rows of `Name(slim type) = info`.
macro_rules! kinds {
    ($($kind:ident($type:ty) = $info:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)*
            Workload(&'static WorkloadKind),
        }

        /// An object of any kind that berth knows.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Object {
            $($kind(Box<$type>),)*
            Workload(Box<Workload>),
        }

        impl Kind {
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$kind,)*].into_iter().chain(BUILT_IN_KINDS.iter().chain(CUSTOM_KINDS).map(Self::Workload))
            }

            pub fn info(self) -> &'static KindInfo {
                match self {
                    $(Self::$kind => const { &$info },)*
                    Self::Workload(kind) => &kind.info,
                }
            }
        }

        impl Object {
            pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, from: D) -> Result<Self, D::Error> {
                Ok(match kind {
                    $(Kind::$kind => Self::$kind(Box::deserialize(from)?),)*
                    Kind::Workload(kind) => Self::Workload(Box::new(Workload::decode(kind, from)?)),
                })
            }

            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind,)*
                    Self::Workload(workload) => Kind::Workload(workload.kind),
                }
            }

            pub fn metadata(&self) -> &Metadata {
                match self {
                    $(Self::$kind(object) => &object.metadata,)*
                    Self::Workload(workload) => &workload.metadata,
                }
            }

            fn metadata_mut(&mut self) -> &mut Metadata {
                match self {
                    $(Self::$kind(object) => &mut object.metadata,)*
                    Self::Workload(workload) => &mut workload.metadata,
                }
            }

            /// The object as its slim type, if that is `T`.
            pub fn downcast<T: Any>(&self) -> Option<&T> {
                let object: &dyn Any = match self {
                    $(Self::$kind(object) => object.as_ref(),)*
                    Self::Workload(workload) => workload.as_ref(),
                };
                object.downcast_ref()
            }
        }
    };
}

const STORAGE: &str = "storage.k8s.io/v1";
const DEVICES: &str = "resource.k8s.io/v1";

const fn for_claims(api_version: &'static str, name: &'static str, plural: &'static str, scope: Scope) -> KindInfo {
    KindInfo::new(api_version, name, plural, scope).watch(Watch::UnderFlag(WATCH_CLAIMS_FLAG))
}

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta2";

kinds! {
    Node(Node) = KindInfo::new("v1", "Node", "nodes", Scope::Cluster).watch(Watch::Required),
    Namespace(Namespace) = KindInfo::new("v1", "Namespace", "namespaces", Scope::Cluster).watch(Watch::Required),
    ConfigMap(ConfigMap) =
        KindInfo::new("v1", "ConfigMap", "configmaps", Scope::Namespaced).only(&[AUTOSCALER_STATUS, POLICY]),
    RuntimeClass(RuntimeClass) =
        KindInfo::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", Scope::Cluster).watch(Watch::Always),
    PriorityClass(PriorityClass) =
        KindInfo::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", Scope::Cluster).watch(Watch::Always),
    LimitRange(LimitRange) = KindInfo::new("v1", "LimitRange", "limitranges", Scope::Namespaced).watch(Watch::Always),
    NodePool(NodeGroup) =
        KindInfo::new("karpenter.sh/v1", "NodePool", "nodepools", Scope::Cluster).watch(Watch::IfInstalled),
    MachineDeployment(NodeGroup) =
        KindInfo::new(CLUSTER_API, "MachineDeployment", "machinedeployments", Scope::Namespaced)
            .watch(Watch::IfInstalled),
    MachineSet(NodeGroup) =
        KindInfo::new(CLUSTER_API, "MachineSet", "machinesets", Scope::Namespaced).watch(Watch::IfInstalled),
    MachinePool(NodeGroup) =
        KindInfo::new(CLUSTER_API, "MachinePool", "machinepools", Scope::Namespaced).watch(Watch::IfInstalled),
    OpenShiftMachineSet(NodeGroup) =
        KindInfo::new("machine.openshift.io/v1beta1", "MachineSet", "machinesets", Scope::Namespaced)
            .title("machinesets.machine.openshift.io")
            .watch(Watch::IfInstalled),
    VolumeClaim(VolumeClaim) = for_claims("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Scope::Namespaced),
    PersistentVolume(PersistentVolume) = for_claims("v1", "PersistentVolume", "persistentvolumes", Scope::Cluster),
    StorageClass(StorageClass) = for_claims(STORAGE, "StorageClass", "storageclasses", Scope::Cluster),
    CsiDriver(CsiDriver) = for_claims(STORAGE, "CSIDriver", "csidrivers", Scope::Cluster),
    CsiNode(CsiNode) = for_claims(STORAGE, "CSINode", "csinodes", Scope::Cluster),
    StorageCapacity(StorageCapacity) =
        for_claims(STORAGE, "CSIStorageCapacity", "csistoragecapacities", Scope::Namespaced),
    DeviceClass(DeviceClass) = for_claims(DEVICES, "DeviceClass", "deviceclasses", Scope::Cluster),
    DeviceTaintRule(DeviceTaintRule) = for_claims(DEVICES, "DeviceTaintRule", "devicetaintrules", Scope::Cluster),
    ResourceSlice(ResourceSlice) = for_claims(DEVICES, "ResourceSlice", "resourceslices", Scope::Cluster),
    ResourceClaim(ResourceClaim) = for_claims(DEVICES, "ResourceClaim", "resourceclaims", Scope::Namespaced),
    ResourceClaimTemplate(ResourceClaimTemplate) =
        for_claims(DEVICES, "ResourceClaimTemplate", "resourceclaimtemplates", Scope::Namespaced),
    ResourceQuota(ResourceQuota) =
        KindInfo::new("v1", "ResourceQuota", "resourcequotas", Scope::Namespaced).watch(Watch::NotByTheServer),
    DisruptionBudget(DisruptionBudget) =
        KindInfo::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Scope::Namespaced)
            .watch(Watch::NotByTheServer),
    PodAutoscaler(PodAutoscaler) =
        KindInfo::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", Scope::Namespaced)
            .watch(Watch::NotByTheServer),
    PodGroup(PodGroup) =
        KindInfo::new("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups", Scope::Namespaced)
            .watch(Watch::NotByTheServer),
    Pod(Pod) = KindInfo::new("v1", "Pod", "pods", Scope::Namespaced)
        .short_name("po")
        .watch(Watch::UnderFlag(WATCH_PODS_FLAG))
        .field_selector("status.phase!=Succeeded,status.phase!=Failed"),
}

impl Kind {
    /// The group matters: other projects have a `Job`, a `StatefulSet` or a `NodePool` of their own.
    pub fn find(group: &str, name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.info().name == name && kind.info().group() == group)
    }

    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        Self::find(group_of(api_version), name)
    }

    pub fn is_namespaced(self) -> bool {
        self.info().scope == Scope::Namespaced
    }

    /// Whether it is a workload kind that some clusters have a definition for.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::Workload(kind) if kind.is_custom())
    }

    /// Whether an object of this kind is a pod, or makes pods.
    pub fn has_pods(self) -> bool {
        matches!(self, Self::Pod | Self::Workload(_))
    }
}

impl Object {
    /// Gives a namespaced object that names no namespace this one. One that berth knows by its name must say where it is.
    pub fn default_namespace(&mut self, namespace: &str) {
        let kind = self.kind();
        let metadata = self.metadata_mut();
        if kind.is_namespaced() && kind.info().only.is_empty() && metadata.namespace.is_empty() {
            metadata.namespace = namespace.into();
        }
    }

    /// Puts a namespaced object in this namespace, whichever it names.
    pub fn move_to(&mut self, namespace: &str) {
        if self.kind().is_namespaced() {
            self.metadata_mut().namespace = namespace.into();
        }
    }

    /// Its `apiVersion` and `kind`.
    pub fn type_name(&self) -> (&str, &str) {
        match self {
            Self::Workload(workload) => (&workload.api_version, &workload.kind_name),
            other => (other.kind().info().api_version, other.kind().info().name),
        }
    }

    /// The object with its `apiVersion` and `kind`.
    pub fn typed(&self) -> Typed<'_> {
        Typed(self)
    }
}

pub struct Typed<'a>(&'a Object);

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields<'a> {
            api_version: &'a str,
            kind: &'a str,
            #[serde(flatten)]
            object: &'a Object,
        }
        let (api_version, kind) = self.0.type_name();
        Fields { api_version, kind, object: self.0 }.serialize(serializer)
    }
}

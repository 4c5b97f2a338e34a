//! Volumes and their claims. No source, parameter or secret reference is read.

use serde::{Deserialize, Serialize};

use crate::model::{LabelSelector, Metadata, NodeSelector, Present, Quantity, ResourceRequirements, Resources, Text};

/// The `status.phase` that berth gives a claim which is yet to be created.
pub const NEW_CLAIM: &str = "New";

/// What berth keeps of a pod's volumes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(from = "Vec<Volume>", into = "Vec<Volume>")]
pub struct PodVolumes {
    /// Those that have a claim.
    pub claims: Vec<Volume>,
    pub has_an_empty_dir: bool,
    pub has_a_host_path: bool,
    /// An inline CSI volume lives and dies with its pod. One that is read-only holds nothing of the pod's.
    pub has_a_writable_csi_volume: bool,
}

impl PodVolumes {
    /// The first kind of volume whose data the pod's replacement on another node would not have.
    pub fn local_data(&self) -> Option<&'static str> {
        let kinds = [
            (self.has_an_empty_dir, "an emptyDir volume"),
            (self.has_a_host_path, "a hostPath volume"),
            (self.claims.iter().any(|volume| volume.ephemeral.is_some()), "an ephemeral volume"),
            (self.has_a_writable_csi_volume, "an inline CSI volume"),
        ];
        kinds.into_iter().find(|(is_there, _)| *is_there).map(|(_, kind)| kind)
    }
}

impl From<Vec<Volume>> for PodVolumes {
    fn from(all: Vec<Volume>) -> Self {
        let has_a_claim = |volume: &&Volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
        Self {
            claims: all.iter().filter(has_a_claim).cloned().collect(),
            has_an_empty_dir: all.iter().any(|volume| volume.empty_dir.is_some()),
            has_a_host_path: all.iter().any(|volume| volume.host_path.is_some()),
            has_a_writable_csi_volume: all.iter().any(|volume| volume.csi.as_ref().is_some_and(|csi| !csi.read_only)),
        }
    }
}

impl From<PodVolumes> for Vec<Volume> {
    fn from(volumes: PodVolumes) -> Self {
        let empty_dir = volumes.has_an_empty_dir.then(|| Volume { empty_dir: Some(Present {}), ..Volume::default() });
        let host_path = volumes.has_a_host_path.then(|| Volume { host_path: Some(Present {}), ..Volume::default() });
        let csi =
            volumes.has_a_writable_csi_volume.then(|| Volume { csi: Some(InlineCsi::default()), ..Volume::default() });
        volumes.claims.into_iter().chain(empty_dir).chain(host_path).chain(csi).collect()
    }
}

api_structs! {
    pub struct Volume {
        pub name: Text,
        pub persistent_volume_claim: Option<ClaimName>,
        pub ephemeral: Option<Box<Ephemeral>>,
        pub empty_dir: Option<Present>,
        pub host_path: Option<Present>,
        pub csi: Option<InlineCsi>,
    }

    pub struct InlineCsi {
        pub read_only: bool,
    }

    pub struct ClaimName {
        pub claim_name: Text,
    }

    pub struct Ephemeral {
        pub volume_claim_template: VolumeClaim,
    }

    pub struct VolumeClaim {
        pub metadata: Metadata,
        pub spec: VolumeClaimSpec,
        pub status: Phase,
    }

    pub struct Phase {
        pub phase: Text,
    }

    pub struct VolumeClaimSpec {
        pub access_modes: Vec<Text>,
        pub selector: Option<LabelSelector>,
        pub resources: ResourceRequirements,
        pub volume_name: Text,
        /// An empty name asks for no class, and a missing one for the default.
        pub storage_class_name: Option<Text>,
        pub volume_mode: Text,
    }

    pub struct PersistentVolume {
        pub metadata: Metadata,
        pub spec: PersistentVolumeSpec,
        pub status: Phase,
    }

    pub struct PersistentVolumeSpec {
        pub capacity: Resources,
        pub access_modes: Vec<Text>,
        pub claim_ref: Option<ClaimRef>,
        pub storage_class_name: Text,
        pub volume_mode: Text,
        pub node_affinity: VolumeAffinity,
        pub csi: CsiSource,
    }

    pub struct ClaimRef {
        pub namespace: Text,
        pub name: Text,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct CsiSource {
        pub driver: Text,
    }

    pub struct StorageClass {
        pub metadata: Metadata,
        pub provisioner: Text,
        pub volume_binding_mode: Text,
        pub allowed_topologies: Vec<TopologyTerm>,
    }

    pub struct TopologyTerm {
        pub match_label_expressions: Vec<TopologyRequirement>,
    }

    pub struct TopologyRequirement {
        pub key: Text,
        pub values: Vec<Text>,
    }

    pub struct CsiDriver {
        pub metadata: Metadata,
        pub spec: CsiDriverSpec,
    }

    pub struct CsiDriverSpec {
        pub storage_capacity: bool,
        pub attach_required: Option<bool>,
        pub prevent_pod_scheduling_if_missing: bool,
    }

    pub struct CsiNode {
        pub metadata: Metadata,
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        pub drivers: Vec<CsiNodeDriver>,
    }

    pub struct CsiNodeDriver {
        pub name: Text,
        pub allocatable: VolumeCount,
    }

    pub struct VolumeCount {
        pub count: Option<usize>,
    }

    pub struct StorageCapacity {
        pub metadata: Metadata,
        pub storage_class_name: Text,
        pub node_topology: Option<LabelSelector>,
        #[schemars(with = "()")]
        pub capacity: Option<Quantity>,
        #[schemars(with = "()")]
        pub maximum_volume_size: Option<Quantity>,
    }
}

impl Volume {
    /// The name of its claim. That of an ephemeral volume follows from the pod's.
    pub fn claim_name(&self, pod: &str) -> Text {
        match &self.persistent_volume_claim {
            Some(claim) => claim.claim_name.clone(),
            None => format!("{pod}-{}", self.name).into(),
        }
    }
}

impl VolumeClaim {
    pub fn size(&self) -> Quantity {
        self.spec.resources.requests.get("storage").copied().unwrap_or_default()
    }
}

impl PersistentVolume {
    pub fn size(&self) -> Quantity {
        self.spec.capacity.get("storage").copied().unwrap_or_default()
    }
}

impl StorageClass {
    pub fn provisions(&self) -> bool {
        !matches!(self.provisioner.as_str(), "" | "kubernetes.io/no-provisioner")
    }
}

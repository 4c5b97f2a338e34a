//! Dynamic resource allocation, as in `resource.k8s.io/v1`. No driver's configuration is read.

use std::collections::BTreeMap;

use crate::model::{Metadata, NodeSelector, Quantity, Taint, Text, Toleration};

api_structs! {
    pub struct PodResourceClaim {
        pub name: Text,
        pub resource_claim_name: Text,
        pub resource_claim_template_name: Text,
    }

    pub struct DeviceClass {
        pub metadata: Metadata,
        pub spec: DeviceClassSpec,
    }

    pub struct DeviceClassSpec {
        pub selectors: Vec<DeviceSelector>,
        pub extended_resource_name: Text,
    }

    pub struct DeviceSelector {
        pub cel: CelSelector,
    }

    pub struct CelSelector {
        pub expression: Text,
    }

    pub struct ResourceSlice {
        pub metadata: Metadata,
        pub spec: ResourceSliceSpec,
    }

    pub struct ResourceSliceSpec {
        pub driver: Text,
        pub pool: DevicePool,
        pub node_name: Text,
        pub node_selector: Option<NodeSelector>,
        pub all_nodes: bool,
        pub per_device_node_selection: bool,
        pub devices: Vec<Device>,
    }

    pub struct DevicePool {
        pub name: Text,
        pub generation: i64,
    }

    pub struct Device {
        pub name: Text,
        pub attributes: BTreeMap<Text, Attribute>,
        pub capacity: BTreeMap<Text, DeviceCapacity>,
        pub taints: Vec<Taint>,
        pub consumes_counters: Vec<Present>,
        pub allow_multiple_allocations: bool,
        /// Where `v1beta1` has all of the above.
        pub basic: Option<Present>,
    }

    /// A mapping of which only the presence matters.
    pub struct Present {}

    pub struct Attribute {
        pub int: Option<i64>,
        pub bool: Option<bool>,
        pub string: Option<Text>,
        pub version: Option<Text>,
        pub ints: Vec<i64>,
        pub bools: Vec<bool>,
        pub strings: Vec<Text>,
        pub versions: Vec<Text>,
    }

    pub struct DeviceTaintRule {
        pub metadata: Metadata,
        pub spec: DeviceTaintRuleSpec,
    }

    pub struct DeviceTaintRuleSpec {
        /// With none it picks no device, and with an empty one, all.
        pub device_selector: Option<DeviceTaintSelector>,
        pub taint: Taint,
    }

    pub struct DeviceTaintSelector {
        pub driver: Text,
        pub pool: Text,
        pub device: Text,
    }

    pub struct DeviceCapacity {
        #[schemars(with = "()")]
        pub value: Quantity,
    }

    pub struct ResourceClaim {
        pub metadata: Metadata,
        pub spec: ResourceClaimSpec,
        pub status: ResourceClaimStatus,
    }

    pub struct ResourceClaimTemplate {
        pub metadata: Metadata,
        pub spec: ResourceClaim,
    }

    pub struct ResourceClaimSpec {
        pub devices: DeviceClaim,
    }

    pub struct DeviceClaim {
        pub requests: Vec<DeviceRequest>,
        pub constraints: Vec<DeviceConstraint>,
    }

    pub struct DeviceRequest {
        pub name: Text,
        pub exactly: Option<ExactRequest>,
        pub first_available: Vec<ExactRequest>,
    }

    pub struct ExactRequest {
        /// Only one of `firstAvailable` has a name.
        pub name: Text,
        pub device_class_name: Text,
        pub selectors: Vec<DeviceSelector>,
        pub allocation_mode: Text,
        pub count: usize,
        pub admin_access: bool,
        pub capacity: Option<Present>,
        pub tolerations: Vec<Toleration>,
    }

    pub struct DeviceConstraint {
        pub requests: Vec<Text>,
        pub match_attribute: Text,
    }

    pub struct ResourceClaimStatus {
        pub allocation: Option<Allocation>,
    }

    pub struct Allocation {
        pub devices: AllocatedDevices,
        pub node_selector: Option<NodeSelector>,
    }

    pub struct AllocatedDevices {
        pub results: Vec<AllocatedDevice>,
    }

    pub struct AllocatedDevice {
        pub driver: Text,
        pub pool: Text,
        pub device: Text,
        pub admin_access: bool,
    }
}

/// An attribute's value, or one item of its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttributeValue<'a> {
    Int(i64),
    Bool(bool),
    String(&'a Text),
    Version(&'a Text),
}

impl Attribute {
    pub fn values(&self) -> impl Iterator<Item = AttributeValue<'_>> {
        let ints = self.int.iter().chain(&self.ints).copied().map(AttributeValue::Int);
        let bools = self.bool.iter().chain(&self.bools).copied().map(AttributeValue::Bool);
        let strings = self.string.iter().chain(&self.strings).map(AttributeValue::String);
        ints.chain(bools).chain(strings).chain(self.version.iter().chain(&self.versions).map(AttributeValue::Version))
    }

    pub fn is_a_list(&self) -> bool {
        self.ints.len() + self.bools.len() + self.strings.len() + self.versions.len() > 0
    }
}

impl std::fmt::Display for AttributeValue<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Bool(truth) => truth.fmt(f),
            Self::String(text) | Self::Version(text) => text.fmt(f),
        }
    }
}

impl DeviceTaintSelector {
    pub fn picks(&self, slice: &ResourceSliceSpec, device: &Device) -> bool {
        let pairs = [(&self.driver, &slice.driver), (&self.pool, &slice.pool.name), (&self.device, &device.name)];
        pairs.into_iter().all(|(wanted, name)| wanted.is_empty() || wanted == name)
    }
}

impl ResourceClaim {
    /// The devices that no other claim can have.
    pub fn held_devices(&self) -> impl Iterator<Item = &AllocatedDevice> {
        self.status.allocation.iter().flat_map(|each| &each.devices.results).filter(|each| !each.admin_access)
    }
}

impl DeviceRequest {
    /// The ways to serve it, best first.
    pub fn choices(&self) -> impl Iterator<Item = &ExactRequest> {
        self.exactly.iter().chain(&self.first_available)
    }
}

/// The domain and the name of an attribute or a capacity. One with no domain is in its driver's.
pub fn qualified<'a>(driver: &'a str, key: &'a str) -> (&'a str, &'a str) {
    key.split_once('/').unwrap_or((driver, key))
}

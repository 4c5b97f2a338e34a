//! The kinds that berth may have to do without, by what they tell.

use crate::model::{Collection, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Volumes,
    Devices,
    Pods,
    Budgets,
    Priorities,
    Quotas,
    Runtimes,
    /// Those of some custom kind, or some that could not be decoded.
    Workloads,
}

impl Family {
    pub const ALL: [Self; 8] = [
        Self::Volumes,
        Self::Devices,
        Self::Pods,
        Self::Budgets,
        Self::Priorities,
        Self::Quotas,
        Self::Runtimes,
        Self::Workloads,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Volumes => "volumes",
            Self::Devices => "devices",
            Self::Pods => "pods",
            Self::Budgets => "budgets",
            Self::Priorities => "priorities",
            Self::Quotas => "quotas",
            Self::Runtimes => "runtimes",
            Self::Workloads => "workloads",
        }
    }

    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Volumes => &[
                Kind::VolumeClaim,
                Kind::PersistentVolume,
                Kind::StorageClass,
                Kind::CsiDriver,
                Kind::CsiNode,
                Kind::StorageCapacity,
            ],
            Self::Devices => {
                &[Kind::DeviceClass, Kind::ResourceSlice, Kind::ResourceClaim, Kind::ResourceClaimTemplate]
            }
            Self::Pods => &[Kind::Pod],
            Self::Budgets => &[Kind::DisruptionBudget],
            Self::Priorities => &[Kind::PriorityClass],
            Self::Quotas => &[Kind::ResourceQuota],
            Self::Runtimes => &[Kind::RuntimeClass],
            Self::Workloads => &[],
        }
    }

    /// Those that these collections do not cover.
    pub fn beyond(collections: &[Collection]) -> Vec<Self> {
        let is_covered = |family: &Self| family.kinds().iter().all(|kind| collections.contains(&Collection::of(*kind)));
        Self::ALL.into_iter().filter(|family| !is_covered(family)).collect()
    }

    pub fn of(kind: Kind) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.kinds().contains(&kind))
    }
}

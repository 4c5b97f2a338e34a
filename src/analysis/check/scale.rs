//! `check --replicas`: trying another count.

use std::str::FromStr;

use crate::model::Workload;

#[derive(Clone, Debug)]
pub struct Scale {
    pod_set: Option<String>,
    replicas: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("write a number, or for one of several pod sets, NAME=NUMBER")]
pub struct InvalidScale;

impl FromStr for Scale {
    type Err = InvalidScale;

    fn from_str(text: &str) -> Result<Self, InvalidScale> {
        let (pod_set, count) =
            text.rsplit_once('=').map_or((None, text), |(name, count)| (Some(name.to_owned()), count));
        Ok(Self { pod_set, replicas: count.parse().map_err(|_| InvalidScale)? })
    }
}

impl Scale {
    /// Scales the pod set that is named, or else the largest. Returns whether the workload has one.
    pub fn apply(&self, workload: &mut Workload) -> bool {
        let sets = workload
            .pod_sets
            .iter_mut()
            .filter(|set| !set.one_per_node && self.pod_set.as_ref().is_none_or(|name| set.name == name));
        let Some(set) = sets.max_by_key(|set| set.replicas()) else { return false };
        (set.stated_replicas, set.is_scaled_by_hand) = (Some(self.replicas.into()), true);
        true
    }
}

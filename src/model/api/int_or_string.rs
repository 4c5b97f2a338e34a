//! A number of pods, or a percentage of them.

use serde::{Deserialize, Serialize};

use crate::model::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a number or a percentage")]
pub enum CountOrPercent {
    Count(i64),
    Percent(Text),
}

impl CountOrPercent {
    /// A Deployment's `maxSurge` and `maxUnavailable`.
    const DEFAULT_PERCENT: i64 = 25;

    /// A percentage is rounded up, as in a disruption budget.
    pub fn of(&self, pods: i64) -> i64 {
        Self::share(Some(self), pods).saturating_add(99) / 100
    }

    /// In hundredths of a pod.
    pub fn share(setting: Option<&Self>, replicas: i64) -> i64 {
        match setting {
            Some(Self::Count(count)) => count.saturating_mul(100),
            Some(Self::Percent(text)) => {
                replicas.saturating_mul(text.trim_end_matches('%').parse().unwrap_or(Self::DEFAULT_PERCENT))
            }
            None => replicas.saturating_mul(Self::DEFAULT_PERCENT),
        }
    }
}

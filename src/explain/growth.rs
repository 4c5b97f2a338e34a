//! Whether a node may come for a pod that waits.

use super::words::{quote, some};
use super::{Audience, Explainer};
use crate::scheduling::{Budgeted, Growth, Halt};

impl Explainer<'_> {
    fn pool_name(&self, growth: &Growth) -> Option<String> {
        match growth {
            Growth::Pool(pool) if self.access.may_see(pool) => Some(format!("pool {}", quote(&pool.name))),
            _ => None,
        }
    }

    /// Where some pool suits the pod: why none adds a node just now.
    pub(super) fn halt(&self) -> Budgeted<Option<String>> {
        let Some((growth, halt)) = Growth::halted(&self.context)? else { return Ok(None) };
        let pool = self.pool_name(&growth).unwrap_or_else(|| "its pool".to_owned());
        Ok(Some(match halt {
            Halt::NotReady => format!("{pool} is not ready, and adds no node"),
            Halt::AtLimit(resource) => format!("{pool} is at its limit of {}, and adds no node", quote(&resource)),
            Halt::AtMaximum(groups) if self.audience == Audience::ClusterReader => format!(
                "{pool} is at its limit: each node group that could serve has its maximum size ({})",
                some(groups.iter(), 5)
            ),
            Halt::AtMaximum(_) => {
                format!("{pool} is at its limit: each node group that could serve has its maximum size")
            }
        }))
    }

    /// For the replicas that have found no room.
    pub(super) fn growth(&self) -> Budgeted<Option<String>> {
        let Some(growth) = Growth::now(&self.context)? else { return self.halt() };
        let limit = if growth.headroom(self.context.cluster).left.is_empty() { "" } else { ", up to its limit" };
        Ok(Some(match self.pool_name(&growth) {
            Some(pool) => format!("{pool} could add nodes for the rest{limit}"),
            None => format!("an autoscaler may add nodes for the rest{limit}"),
        }))
    }
}

//! Carrying out a plan's taints and templates. Its evictions are [`super::evict`]'s.

use super::edit::{self, EditError, Run};
use crate::analysis::changes::repair::Plan;
use crate::analysis::changes::upkeep::Upkeep;
use crate::cluster::Api;
use crate::state::Snapshot;

/// Templates come first, so that a DaemonSet tolerates its nodes before they are tainted. Every change is tried as a dry
/// run first, so that a missing permission leaves nothing half done.
pub async fn apply(api: &Api, before: &Snapshot, plan: &Plan<'_>) -> Result<(), EditError> {
    let upkeep = Upkeep::of(before);
    for run in [Run::Dry, Run::Real] {
        for repin in &plan.repins {
            edit::daemon_set(api, repin.daemon_set, run, &plan.after, &plan.after).await?;
        }
        for (name, _) in &plan.taints {
            edit::node(api, name, run, |node| Ok(upkeep.tainted(node).unwrap_or_else(|| node.clone()))).await?;
        }
    }
    Ok(())
}

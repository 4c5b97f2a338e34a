//! Carrying out a plan to dedicate, move or release nodes and namespaces.

use super::edit::{self, EditError, Run};
use crate::analysis::changes::dedicate::{Direction, Plan, Preview};
use crate::cluster::Api;

/// What to do about a DaemonSet that the user may not patch.
#[derive(Clone, Copy, PartialEq)]
pub enum Unpatchable {
    Stop,
    /// It keeps its template, and loses its pods if that names the nodes by a label that goes.
    Skip,
}

/// Nodes come before namespaces, and go after them, so that a tenant is never pinned to a group with no node. Every
/// change is tried as a dry run first, so that a missing permission leaves nothing half done.
///
/// Returns how many DaemonSets were patched.
pub async fn apply(
    api: &Api,
    plan: &Plan<'_>,
    outcome: &Preview<'_>,
    unpatchable: Unpatchable,
) -> Result<usize, EditError> {
    let mut patched = 0;
    let nodes = async |run| {
        for node in &plan.nodes {
            edit::node(api, &node.name, run, |node| plan.applied_to_node(node)).await?;
        }
        Ok::<_, EditError>(())
    };
    for run in [Run::Dry, Run::Real] {
        if plan.direction != Direction::Release {
            nodes(run).await?;
        }
        for namespace in &plan.namespaces {
            edit::namespace(api, &namespace.metadata.name, run, |namespace| plan.applied_to_namespace(namespace))
                .await?;
        }
        // The webhook must see the group released, or it would fence the DaemonSets off these very nodes.
        if plan.direction == Direction::Release && !outcome.repins.is_empty() {
            for node in &plan.nodes {
                edit::node(api, &node.name, run, |node| plan.released_but_for_its_label(node)).await?;
            }
        }
        for repin in &outcome.repins {
            match edit::daemon_set(api, repin.daemon_set, run, plan.before, &outcome.after).await {
                Ok(()) => patched += usize::from(run == Run::Real),
                Err(error) if error.is_forbidden() && unpatchable == Unpatchable::Skip => {}
                Err(error) => return Err(error),
            }
        }
        if plan.direction == Direction::Release {
            nodes(run).await?;
        }
    }
    Ok(patched)
}

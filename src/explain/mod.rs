//! Findings, their words and their fixes.
//!
//! Nothing here names a node, label, pool or group that the namespace may not use, unless the pod's author wrote it.

mod causes;
mod code;
mod edit;
mod finding;
mod fixes;
pub mod isolation;
mod mend;
pub mod near;
mod verdict;
pub mod words;
pub mod workload;

pub use code::Code;
pub use finding::{Field, Finding};
pub use fixes::Fix;

use crate::model::{Labels, Pod, RuntimeClass};
use crate::scheduling::{Cluster, Constraint, NodeSet};
use crate::tenancy::Standing;

/// One pod, as it would be stored, and what its namespace may be told.
pub struct Scene<'a> {
    cluster: &'a Cluster,
    standing: Standing<'a>,
    pod: &'a Pod,
    runtime_class: Option<&'a RuntimeClass>,
    legacy_selector: Labels,
    /// The nodes that the pod could have, whatever else it asks for.
    scope: NodeSet,
}

impl<'a> Scene<'a> {
    pub fn new(
        cluster: &'a Cluster,
        standing: Standing<'a>,
        pod: &'a Pod,
        runtime_class: Option<&'a RuntimeClass>,
    ) -> Self {
        let index = &cluster.nodes;
        let mut scope = standing.visible_nodes(index);
        if let Some(groups) = standing.pinned_groups(pod.spec.tolerations.iter()) {
            index.keep_labelled(standing.key(), &groups, &mut scope);
        }
        if !pod.spec.node_name.is_empty() {
            Constraint::NodeName(&pod.spec.node_name).keep(index, &mut scope);
        }
        let legacy_selector = standing.legacy_selector().unwrap_or_default();
        Self { cluster, standing, pod, runtime_class, legacy_selector, scope }
    }

    /// Who added a constraint, if its author did not. Editing the pod cannot take such a one away.
    fn imposed_by(&self, constraint: &Constraint) -> Option<&'static str> {
        let class_selects =
            |key| self.runtime_class.is_some_and(|class| class.scheduling.node_selector.get(key).is_some());
        match constraint {
            Constraint::Expression { requirement, .. } if self.standing.is_own_requirement(requirement) => {
                Some("berth")
            }
            Constraint::Selector { key, .. } if self.legacy_selector.get(key).is_some() => Some("the namespace"),
            Constraint::Selector { key, .. } if class_selects(key) => Some("the RuntimeClass"),
            _ => None,
        }
    }
}

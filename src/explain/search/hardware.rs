//! No fix sends a pod to hardware that it did not ask for.

use crate::explain::Explainer;
use crate::explain::fixes::edit::Edit;
use crate::model::{Effect, Text, names};
use crate::scheduling::{Budgeted, Constraint, Filter, Persistence};

/// An image runs on one system and one architecture.
fn is_of_the_image(key: &str) -> bool {
    [names::OS, names::ARCH].contains(&names::stable_label(key))
}

fn renames_a_resource_to(plan: &[Edit], name: &Text) -> bool {
    plan.iter().any(|edit| matches!(edit, Edit::ResourceName { new: Some(new), .. } if new == name))
}

/// Kubernetes' name for an architecture that `uname` or a compiler calls otherwise.
pub fn architecture(written: &str) -> Option<&'static str> {
    match written.to_ascii_lowercase().as_str() {
        "aarch64" | "arm64v8" | "armv8" => Some("arm64"),
        "x86_64" | "x86-64" | "x64" => Some("amd64"),
        "armv7" | "armv7l" | "armhf" => Some("arm"),
        _ => None,
    }
}

impl Explainer<'_> {
    pub(super) fn keeps_its_hardware(&self, plan: &[Edit]) -> Budgeted<bool> {
        for edit in plan {
            let strays = match edit {
                Edit::Selector { key, new: None, .. } => is_of_the_image(key),
                Edit::Requirement { old, new: None, .. } => is_of_the_image(&old.key),
                Edit::RemoveAffinity => {
                    self.context.spend(self.spec().node_affinity_weight())?;
                    self.spec().required_expressions().any(|each| is_of_the_image(&each.key))
                }
                Edit::Tolerate { replaces: None, toleration } => {
                    self.guards_hardware(&toleration.key) && !self.asks_for(&toleration.key, plan)?
                }
                _ => false,
            };
            if strays {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// By convention, a device's nodes have a taint that is named after it.
    pub(super) fn guards_hardware(&self, key: &str) -> bool {
        let is_a_device = self.index().lists(key, self.index().all()) || key.to_lowercase().ends_with("gpu");
        is_a_device || is_of_the_image(key)
    }

    /// Whether the pod, once it is edited, requests some device or picks its nodes by a label of its author's choice.
    fn asks_for(&self, key: &Text, plan: &[Edit]) -> Budgeted<bool> {
        self.context.spend(self.spec().weight())?;
        let is_dropped =
            |name: &Text| plan.iter().any(|edit| matches!(edit, Edit::ResourceName { old, .. } if old == name));
        if renames_a_resource_to(plan, key)
            || self.spec().extended_resources().any(|name| !is_dropped(name))
            || !self.spec().resource_claims.is_empty()
        {
            return Ok(true);
        }
        let is_removed = |constraint: &Constraint| {
            plan.iter().any(|edit| match edit {
                Edit::Selector { new: None, .. } | Edit::Requirement { new: None, .. } => {
                    edit.field() == constraint.field()
                }
                Edit::RemoveAffinity => matches!(constraint, Constraint::NodeAffinity(_)),
                _ => false,
            })
        };
        // Any node has a system, an architecture and a zone, so those say nothing of its other hardware.
        let is_a_choice = |label: &str| {
            let label = names::stable_label(label);
            label == names::stable_label(key) || !(is_of_the_image(label) || label.starts_with("topology."))
        };
        let picks_nodes = |constraint: &Constraint| match constraint {
            Constraint::NodeSelector(selector) => is_a_choice(selector.key),
            Constraint::NodeAffinity(_) => {
                let mut expressions = self.spec().required_expressions().peekable();
                expressions.peek().is_none() || expressions.any(|each| is_a_choice(&each.key))
            }
            other => matches!(other, Constraint::NodeName(_)),
        };
        let lasting = self.context.constraints_that_are(Persistence::Lasting)?;
        let is_the_authors = |each: &Constraint| self.imposed_by(each).is_none_or(|who| who == "the RuntimeClass");
        Ok(lasting.iter().any(|each| picks_nodes(each) && is_the_authors(each) && !is_removed(each)))
    }

    /// A managed cluster gives a pod the toleration for its device, so a fix need not.
    pub(super) fn leave_to_the_platform(&self, plan: &mut Vec<Edit>) {
        let edits = plan.clone();
        plan.retain(|edit| match edit {
            Edit::Tolerate { replaces: None, toleration } if self.index().is_managed() => {
                toleration.effect != Effect::NoSchedule
                    || !renames_a_resource_to(&edits, &toleration.key)
                    || self.context.pod.metadata.is_controlled_by("DaemonSet")
            }
            _ => true,
        });
    }
}

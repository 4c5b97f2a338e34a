//! A workload whose pods are described in another object: a Rollout's `workloadRef`, or a TrainJob's runtime.

use super::Place;
use super::batch::TRAINER;
use crate::model::{Field, Origins, PodSet, Text, Workload, WorkloadKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub kind: &'static WorkloadKind,
    pub name: Text,
    pub field: Field,
    /// In place of the other object's own.
    replicas: Option<i64>,
}

impl Reference {
    pub(super) fn new(group: &str, kind: &str, at: &Place, replicas: Option<i64>) -> Option<Self> {
        Some(Self {
            kind: WorkloadKind::find(group, kind)?,
            name: at.at("name").text()?.into(),
            field: at.field.clone(),
            replicas,
        })
    }
}

/// As a strategic merge does.
fn overlay(set: &mut PodSet, patch: &PodSet) {
    let (spec, changes) = (&mut set.template.spec, &patch.template.spec);
    changes.node_selector.iter().for_each(|(key, value)| spec.node_selector.insert(key.clone(), value.clone()));
    if !changes.tolerations.is_empty() {
        spec.tolerations.clone_from(&changes.tolerations);
    }
    if let Some(changed) = &changes.affinity {
        let affinity = spec.affinity.get_or_insert_default();
        affinity.node_affinity = changed.node_affinity.clone().or(affinity.node_affinity.take());
        affinity.pod_affinity = changed.pod_affinity.clone().or(affinity.pod_affinity.take());
        affinity.pod_anti_affinity = changed.pod_anti_affinity.clone().or(affinity.pod_anti_affinity.take());
    }
    if let (Some(container), Some(sized)) = (spec.containers.first_mut(), changes.containers.first()) {
        container.resources = sized.resources.clone();
    }
    if set.name == TRAINER {
        set.stated_replicas = patch.stated_replicas.or(set.stated_replicas);
    }
    set.origins.0.extend(patch.origins.0.iter().skip(1).cloned());
}

impl Workload {
    /// Takes the pod sets of the object that it refers to, with its own as patches of them.
    pub fn resolve(&mut self, target: &Self) {
        if target.pod_sets.is_empty() {
            return;
        }
        let Some(Reference { field, replicas, .. }) = self.reference.take() else {
            return;
        };
        let patches = std::mem::replace(&mut self.pod_sets, target.pod_sets.clone());
        for set in &mut self.pod_sets {
            (set.origins, set.amendment) = (Origins::derived_from(field.clone()), None);
            set.stated_replicas = replicas.or(set.stated_replicas);
            if let Some(patch) = patches.iter().find(|patch| patch.name == set.name) {
                overlay(set, patch);
            }
        }
    }
}

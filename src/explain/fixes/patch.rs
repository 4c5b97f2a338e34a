//! An edit as JSON Patch operations on a pod. They name only the fields that the edit is about, so whatever else the
//! pod has there stays, whether berth reads it or not.

use serde_json::json;

use super::edit::{Edit, Requester};
use crate::model::{Field, Operation, PodSpec, ResourceRequirements, Resources, Text};
use crate::scheduling::filters::topology_key::TopologyField;

impl Edit {
    /// For `pod` as it is before the edit. A parent of a field that is added may be missing from the pod's text.
    pub fn operations(&self, pod: &PodSpec) -> Vec<Operation> {
        let field = self.field();
        let path = field.pointer();
        match self {
            Self::Selector { key, new: Some((same, value)), .. } if same == key => {
                vec![Operation::replace(path, value)]
            }
            Self::Selector { new: Some((key, value)), .. } => {
                vec![
                    Operation::remove(path),
                    Operation::add(Field::at("/spec/nodeSelector").child(key).pointer(), value),
                ]
            }
            Self::Requirement { old, new: Some(new), .. } => {
                let key = (old.key != new.key).then(|| Operation::replace(format!("{path}/key"), &new.key));
                let changed = old.values.iter().zip(&new.values).enumerate().filter(|(_, (old, new))| old != new);
                key.into_iter()
                    .chain(changed.map(|(at, (_, new))| Operation::replace(format!("{path}/values/{at}"), new)))
                    .collect()
            }
            Self::Selector { new: None, .. } | Self::Requirement { new: None, .. } | Self::RemoveAffinity => {
                vec![Operation::remove(path)]
            }
            Self::TopologyKey { new: Some(key), .. } => vec![Operation::replace(path, key)],
            Self::TopologyKey { field, new: None, .. } => vec![Operation::remove(field.holder())],
            Self::Tolerate { replaces: Some(at), toleration } if *at < pod.tolerations.len() => {
                vec![Operation::replace(path, toleration)]
            }
            Self::Tolerate { toleration, .. } if pod.tolerations.is_empty() => {
                vec![Operation::add("/spec/tolerations", [toleration])]
            }
            Self::Tolerate { toleration, .. } => {
                vec![Operation::add(Field::toleration(pod.tolerations.len()).pointer(), toleration)]
            }
            Self::HonourTaints(at) => {
                vec![Operation::add(TopologyField::Spread(*at).holder() + "/nodeTaintsPolicy", "Honor")]
            }
            Self::ScheduleAnyway(at) => {
                vec![Operation::add(TopologyField::Spread(*at).holder() + "/whenUnsatisfiable", "ScheduleAnyway")]
            }
            Self::Request { resource, .. } => self.operations_on_resources(pod, &[resource]),
            Self::ResourceName { old, new } => {
                self.operations_on_resources(pod, &Vec::from_iter([old].into_iter().chain(new)))
            }
        }
    }

    /// Sets or removes each request and limit of these resources that the edit changes.
    fn operations_on_resources(&self, pod: &PodSpec, resources: &[&Text]) -> Vec<Operation> {
        let (mut edited, mut operations) = (pod.clone(), Vec::new());
        self.apply(&mut edited);
        for ((requester, old), (_, new)) in Requester::all(pod).zip(Requester::all(&edited)) {
            for ((name, old), (_, new)) in lists(old).into_iter().zip(lists(new)) {
                let list = Field::at(format!("{}/{name}", requester.pointer()));
                for resource in resources.iter().filter(|resource| old.get(resource) != new.get(resource)) {
                    operations.push(match new.get(resource) {
                        Some(quantity) if old.is_empty() => {
                            Operation::add(list.pointer(), json!({resource.as_str(): quantity}))
                        }
                        Some(quantity) => Operation::add(list.child(resource).pointer(), quantity),
                        None => Operation::remove(list.child(resource).pointer()),
                    });
                }
            }
        }
        operations
    }
}

fn lists(needs: &ResourceRequirements) -> [(&'static str, &Resources); 2] {
    [("requests", &needs.requests), ("limits", &needs.limits)]
}

//! PriorityClasses, and what the Priority admission plugin makes of them.

use crate::model::{Metadata, PodSpec, Text};

api_structs! {
    pub struct PriorityClass {
        pub metadata: Metadata,
        pub value: i32,
        pub global_default: bool,
        pub preemption_policy: Text,
    }
}

/// Every cluster has these.
const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];

impl PriorityClass {
    pub fn is_built_in(name: &str) -> bool {
        SYSTEM_CLASSES.iter().any(|(each, _)| *each == name)
    }
}

impl PodSpec {
    /// Gives a pod that has no priority that of its class, or of the default one. With neither, it is left alone.
    pub fn resolve_priority<'a>(&mut self, classes: impl Iterator<Item = &'a PriorityClass>) {
        if self.priority.is_some() {
            return;
        }
        let name = &self.priority_class_name;
        let is_its = |class: &&PriorityClass| match name.as_str() {
            "" => class.global_default,
            name => class.metadata.name == name,
        };
        match classes.filter(is_its).min_by_key(|class| class.value) {
            Some(class) => {
                self.priority = Some(class.value);
                if self.preemption_policy.is_empty() {
                    self.preemption_policy = class.preemption_policy.clone();
                }
            }
            None => self.priority = SYSTEM_CLASSES.iter().find(|(each, _)| each == name).map(|(_, value)| *value),
        }
    }
}

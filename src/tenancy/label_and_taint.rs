//! The label and the taint that make a node a group's, and the way back from those to the groups.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::{Effect, Labels, Operator, Requirement, Taint, Text, Toleration};
use crate::scheduling::{IndexedNode, Pool};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelAndTaint {
    pub label_key: Text,
    pub label_values: Vec<Text>,
    pub taint_key: Text,
    pub taint_value: Text,
}

impl LabelAndTaint {
    /// NoSchedule, which evicts nothing.
    pub fn taint(&self) -> Taint {
        Taint { key: self.taint_key.clone(), value: self.taint_value.clone(), effect: Effect::NoSchedule }
    }

    /// For every effect.
    pub fn toleration(&self) -> Toleration {
        Toleration::equal(&self.taint_key, &self.taint_value, Effect::Unset)
    }

    pub fn requirement(&self) -> Requirement {
        Requirement::new(&self.label_key, Operator::In, self.label_values.iter().cloned())
    }

    pub fn is_label_in(&self, labels: &Labels) -> bool {
        labels.get(&self.label_key).is_some_and(|value| self.label_values.contains(value))
    }

    /// Whether a pool's own description gives its nodes the label, or may.
    pub fn may_be_label_of(&self, pool: &Pool) -> bool {
        pool.mentions(&self.label_key) && pool.may_have(&self.label_key, &self.label_values)
    }

    pub fn is_taint(&self, taint: &Taint) -> bool {
        taint.key == self.taint_key && taint.value == self.taint_value && taint.effect.blocks()
    }

    pub fn is_taint_on(&self, node: &IndexedNode) -> bool {
        node.taints.iter().any(|taint| self.is_taint(taint))
    }

    pub fn is_tolerated_by(&self, toleration: &Toleration) -> bool {
        let effects = [Effect::NoSchedule, Effect::NoExecute];
        effects.iter().any(|effect| toleration.applies_to(&self.taint_key, effect))
            && toleration.accepts_value(&self.taint_value)
    }

    /// `dedicated=team-a`, or `pool=a or b`.
    pub fn label_text(&self) -> String {
        format!("{}={}", self.label_key, self.label_values.join(" or "))
    }
}

/// For each key and value of a label or a taint, the groups that have it.
#[derive(Clone, Debug, Default)]
pub struct Owners(BTreeMap<Text, HashMap<Text, Vec<Text>>>);

impl Owners {
    pub fn insert(&mut self, key: &Text, value: &Text, group: &Text) {
        let groups = self.0.entry(key.clone()).or_default().entry(value.clone()).or_default();
        if !groups.contains(group) {
            groups.push(group.clone());
        }
    }

    pub fn of(&self, key: &str, value: &str) -> &[Text] {
        self.0.get(key).and_then(|values| values.get(value)).map_or(&[], Vec::as_slice)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.0.keys()
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Each set of groups that have one key and value in common.
    pub fn shared(&self) -> impl Iterator<Item = &[Text]> {
        self.0.values().flat_map(HashMap::values).map(Vec::as_slice).filter(|groups| groups.len() > 1)
    }
}

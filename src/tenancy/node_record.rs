//! What berth keeps on a node about its group, so that every replica and every command knows it, across restarts.

use super::{Policy, Tenancy};
use crate::model::{NodeRecord, Text};
use crate::scheduling::IndexedNode;

/// Which of a group's label and taint are berth's to take off a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removable {
    pub label: bool,
    pub taint: bool,
}

impl Removable {
    pub const BOTH: Self = Self { label: true, taint: true };
    pub const NEITHER: Self = Self { label: false, taint: false };

    /// As the node's record has it. With none, both are berth's unless the policy names the group, and so may have
    /// taken them over.
    pub fn of(policy: &Policy, group: &Text, node: &IndexedNode) -> Self {
        let undo = &node.record.undo;
        if node.record.is_for(group) && !undo.is_empty() {
            let lists = |word| undo.split(',').any(|each| each == word);
            Self { label: lists("label"), taint: lists("taint") }
        } else if policy.names(group) {
            Self::NEITHER
        } else {
            Self::BOTH
        }
    }

    /// The record of a node that is in a group.
    pub fn guarded_for(self, group: &Text) -> NodeRecord {
        NodeRecord { guarded: group.clone(), released: Text::default(), undo: self.text() }
    }

    /// The record of a node that has been released, and keeps the group's label or taint.
    pub fn released_from(self, group: &Text) -> NodeRecord {
        NodeRecord { guarded: Text::default(), released: group.clone(), undo: self.text() }
    }

    fn text(self) -> Text {
        Text::new_static(match (self.label, self.taint) {
            (true, true) => "label,taint",
            (true, false) => "label",
            (false, true) => "taint",
            (false, false) => "none",
        })
    }
}

impl Tenancy {
    /// The group that a node's record keeps guarded. The node must still have that group's label or taint.
    pub fn remembered_by<'a>(&self, node: &'a IndexedNode) -> Option<&'a Text> {
        let (key, group) = (&self.policy.key, &node.record.guarded);
        let has_its_label_or_taint = || {
            node.labels.get(key) == Some(group)
                || node.taints.iter().any(|taint| taint.key == *key && taint.value == *group && taint.effect.blocks())
        };
        if !group.is_empty() && has_its_label_or_taint() { Some(group) } else { None }
    }
}

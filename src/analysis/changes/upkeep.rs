//! What the server does to nodes unasked: it records which group each is in, and under `repairNodes` it adds the taint
//! that a node's label calls for.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::nodes::change::NodeChange;
use crate::analysis::stored::groups::lacks_the_taint_of;
use crate::model::Text;
use crate::scheduling::IndexedNode;
use crate::state::Snapshot;
use crate::tenancy::Removable;

/// Whether a group has namespaces whose pods get its toleration, and others whose pods do not.
#[derive(Clone, Copy, Default)]
struct Members {
    any_patched: bool,
    any_unpatched: bool,
}

pub struct Upkeep<'a> {
    snapshot: &'a Snapshot,
    members: BTreeMap<&'a Text, Members>,
    /// The groups that have a node whose label berth found there. A later node of theirs comes from the same pool.
    taken_over: BTreeSet<&'a Text>,
}

impl<'a> Upkeep<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut members = BTreeMap::<_, Members>::new();
        for access in snapshot.cluster.namespaces.keys().map(|name| snapshot.access(name)) {
            if let Some(group) = access.group {
                let members = members.entry(group).or_default();
                members.any_patched |= access.mode.patches();
                members.any_unpatched |= !access.mode.patches();
            }
        }
        let index = &snapshot.cluster.nodes;
        let recorded = index.each(index.all()).filter(|node| !node.record.guarded.is_empty());
        let found = recorded.filter(|node| !Removable::of(snapshot.policy(), &node.record.guarded, node).label);
        Self { snapshot, members, taken_over: found.map(|node| &node.record.guarded).collect() }
    }

    /// The node as it should be.
    pub fn applied_to(&self, node: &IndexedNode) -> IndexedNode {
        self.change(node).unwrap_or_else(|| node.clone())
    }

    /// The nodes to change. Those that get a taint come first.
    pub fn due(&self) -> Vec<&'a IndexedNode> {
        let (index, mut untainted, mut unrecorded) = (&self.snapshot.cluster.nodes, Vec::new(), Vec::new());
        for node in index.each(index.all()).map(AsRef::as_ref) {
            match self.change(node) {
                Some(new) if new.taints != node.taints => untainted.push(node),
                Some(_) => unrecorded.push(node),
                None => {}
            }
        }
        [untainted, unrecorded].concat()
    }

    /// The node with the taint that its label calls for. `None` where it lacks none, or has another in its place.
    pub fn tainted(&self, node: &IndexedNode) -> Option<IndexedNode> {
        let group = lacks_the_taint_of(self.snapshot, node)?;
        let taint = self.snapshot.tenancy.label_and_taint(group).taint();
        if node.taints.iter().any(|other| other.key == taint.key && other.effect.blocks()) {
            return None;
        }
        let added = Removable { taint: true, ..self.removable(group, node) };
        let mut node = IndexedNode { record: added.guarded_for(group), ..node.clone() };
        NodeChange::Taint(taint).apply(&mut node);
        Some(node)
    }

    /// What of a node's label and taint is berth's to take off again.
    fn removable(&self, group: &Text, node: &IndexedNode) -> Removable {
        if !node.record.is_for(group) && self.taken_over.contains(group) {
            Removable::NEITHER
        } else {
            Removable::of(self.snapshot.policy(), group, node)
        }
    }

    fn change(&self, node: &IndexedNode) -> Option<IndexedNode> {
        let (tenancy, policy) = (&self.snapshot.tenancy, self.snapshot.policy());
        let group = tenancy.labelled_for(node).next()?;
        let members = self.members.get(group).copied();
        // A trial in warn or audit mode leaves the nodes alone.
        if !members.map_or(policy.mode.patches(), |members| members.any_patched) {
            return None;
        }
        // A release holds until a namespace is labelled for the group anew. The policy cannot tell new from old.
        if node.record.released == *group && (members.is_none() || policy.names(group)) {
            return None;
        }
        if policy.repair_nodes
            && !members.is_some_and(|members| members.any_unpatched)
            && let Some(tainted) = self.tainted(node)
        {
            return Some(tainted);
        }
        if node.record.guarded == *group {
            return None;
        }
        let recorded = IndexedNode { record: self.removable(group, node).guarded_for(group), ..node.clone() };
        // A group with a label and a taint of its own exists only in the policy, so a record could not keep it guarded.
        if tenancy.remembered_by(&recorded).is_some() { Some(recorded) } else { None }
    }
}

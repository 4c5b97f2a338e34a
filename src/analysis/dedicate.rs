//! The changes that onboard a tenant, move one, or undo that.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::change::NodeChange;
use super::daemon_sets::{self, Repin};
use super::whatif::{self, Effects};
use crate::explain::words::shell;
use crate::files::Inventory;
use crate::model::{Effect, Namespace, Text};
use crate::scheduling::IndexedNode;
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::{Marks, Membership, Mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Dedicate,
    /// The same, and namespaces may come from another group.
    Move,
    Release,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(
        "node {name} belongs to group {other}: release it first, with `berth dedicate {} --undo --nodes {}`",
        shell(.other),
        shell(.name)
    )]
    NodeTaken { name: Text, other: Text },
    #[error("namespace {name} belongs to group {other}: give --move to take it from there")]
    NamespaceTaken { name: Text, other: Text },
    #[error("namespace {name} belongs to group {other}, not to this one")]
    NotAMember { name: Text, other: Text },
    #[error("namespace {0} belongs to the group by the policy: take it out of the group's `namespaces` there")]
    MemberByPolicy(Text),
    #[error("node {name} has the {what} {has}, which berth will not overwrite: the group's is {wanted}")]
    OtherValue { name: Text, what: &'static str, has: String, wanted: String },
    #[error("node {name} lacks the group's label, {wanted}: give it one of those first")]
    WhichValue { name: Text, wanted: String },
    #[error("the nodes keep the label {0}, so repairNodes would put the taint back: first turn that off in the policy")]
    WouldBeRepaired(String),
    #[error("there is no namespace {0}")]
    NoSuchNamespace(Text),
    #[error("namespace {0} is exempt, so berth would not pin its pods")]
    Exempt(Text),
}

/// Only what differs from the cluster as it is, so a second run plans nothing.
pub struct Plan<'a> {
    pub before: &'a Snapshot,
    pub group: Text,
    pub marks: Marks,
    pub direction: Direction,
    /// As they will be.
    pub nodes: Vec<IndexedNode>,
    pub namespaces: Vec<Namespace>,
    /// Those that were named, even if they have the right label already. A run that was cut short may have left their
    /// DaemonSets to do.
    named: BTreeSet<Text>,
    is_for_all: bool,
}

/// What a plan leads to.
pub struct Outcome<'a> {
    pub after: Snapshot,
    /// Part of the change, where namespaces leave a group.
    pub repins: Vec<Repin<'a>>,
    pub effects: Effects,
    /// The group's namespaces whose mode adds no toleration, if this change is what makes them need one.
    pub unpatched: Vec<(Text, Mode)>,
}

impl<'a> Plan<'a> {
    /// With no node and no namespace named, it is for all of the group's. It takes no node from another group.
    pub fn new(
        before: &'a Snapshot,
        group: &Text,
        direction: Direction,
        mut nodes: Vec<&'a IndexedNode>,
        mut named: BTreeSet<Text>,
    ) -> Result<Self, PlanError> {
        let (index, key, marks) = (&before.cluster.nodes, &before.policy().key, before.policy().marks(group));
        let is_for_all = nodes.is_empty() && named.is_empty();
        if is_for_all {
            nodes.extend(index.each(index.all()).map(AsRef::as_ref));
            // A taint that groups share does not make another's node this one's.
            let is_anothers = |node| {
                before.tenancy.labelled_for(node).any(|other| before.tenancy.marks(other).is_taint(&marks.taint()))
            };
            nodes.retain(|node| marks.is_label_in(&node.labels) || (marks.is_taint_on(node) && !is_anothers(node)));
            let members =
                before.cluster.namespaces.values().filter(|each| each.metadata.labels.get(key) == Some(group));
            named.extend(members.map(|namespace| namespace.metadata.name.clone()));
        }
        let mut plan = Self {
            before,
            group: group.clone(),
            marks,
            direction,
            nodes: Vec::new(),
            namespaces: Vec::new(),
            named: named.clone(),
            is_for_all,
        };
        for node in nodes {
            let changed = plan.applied_to_node(node)?;
            if changed != *node {
                plan.nodes.push(changed);
            }
        }
        if before.policy().repair_nodes && plan.leaves_the_label() {
            return Err(PlanError::WouldBeRepaired(plan.marks.label_text()));
        }
        for name in named {
            let namespace = before.namespace(&name).ok_or(PlanError::NoSuchNamespace(name))?;
            let changed = plan.applied_to_namespace(namespace)?;
            if changed != *namespace {
                plan.namespaces.push(changed);
            }
        }
        Ok(plan)
    }

    /// A label with another key than the policy's is the cloud's or the pool's, so it is never removed. Nor is one taken
    /// from all the nodes of a group whose members the policy names, since their pods are still pinned to it.
    pub fn removes_the_label(&self) -> bool {
        let policy = self.before.policy();
        let keeps_members = policy.default_group.as_ref() == Some(&self.group)
            || policy.group(&self.group).is_some_and(|group| group.namespaces != Default::default());
        self.direction == Direction::Release
            && self.marks.label_key == policy.key
            && !(self.is_for_all && keeps_members)
    }

    /// Whether it releases nodes that keep the group's label.
    pub fn leaves_the_label(&self) -> bool {
        self.direction == Direction::Release && !self.removes_the_label() && !self.nodes.is_empty()
    }

    fn check_is_free(&self, node: &IndexedNode) -> Result<(), PlanError> {
        let (Marks { label_key, taint_key, .. }, tenancy, name) =
            (&self.marks, &self.before.tenancy, node.name.clone());
        let is_shared_taint = |other: &Text| tenancy.marks(other).is_taint(&self.marks.taint());
        let mut others =
            tenancy.labelled_for(node).chain(tenancy.only_tainted_for(node).filter(|other| !is_shared_taint(other)));
        if let Some(other) = others.find(|other| **other != self.group) {
            return Err(PlanError::NodeTaken { name, other: other.clone() });
        }
        let label = node.labels.get(label_key).filter(|_| !self.marks.is_label_in(&node.labels));
        let taint = node
            .taints
            .iter()
            .find(|taint| taint.key == *taint_key && taint.effect.blocks() && !self.marks.is_taint(taint));
        match (label, taint) {
            // A group that nothing guards yet.
            (Some(other), _) if *label_key == tenancy.policy.key => {
                Err(PlanError::NodeTaken { name, other: other.clone() })
            }
            (_, Some(other)) if *taint_key == tenancy.policy.key => {
                Err(PlanError::NodeTaken { name, other: other.value.clone() })
            }
            (Some(other), _) => Err(PlanError::OtherValue {
                name,
                what: "label",
                has: format!("{label_key}={other}"),
                wanted: self.marks.label_text(),
            }),
            (_, Some(other)) => Err(PlanError::OtherValue {
                name,
                what: "taint",
                has: other.to_string(),
                wanted: self.marks.taint().to_string(),
            }),
            (None, None) => Ok(()),
        }
    }

    pub fn applied_to_node(&self, node: &IndexedNode) -> Result<IndexedNode, PlanError> {
        self.check_is_free(node)?;
        let (marks, mut node) = (&self.marks, node.clone());
        if self.direction == Direction::Release {
            NodeChange::Untaint { key: marks.taint_key.clone(), effect: Effect::Unset }.apply(&mut node);
            if self.removes_the_label() {
                node.labels.remove(&marks.label_key);
            }
            return Ok(node);
        }
        match marks.label_values.as_slice() {
            _ if marks.is_label_in(&node.labels) => {}
            [only] => node.labels.insert(marks.label_key.clone(), only.clone()),
            _ => return Err(PlanError::WhichValue { name: node.name, wanted: marks.label_text() }),
        }
        NodeChange::Taint(marks.taint()).apply(&mut node);
        Ok(node)
    }

    pub fn applied_to_namespace(&self, namespace: &Namespace) -> Result<Namespace, PlanError> {
        let (tenancy, name, mut changed) = (&self.before.tenancy, namespace.metadata.name.clone(), namespace.clone());
        let (key, labels) = (&tenancy.policy.key, &mut changed.metadata.labels);
        let home = tenancy.claims(&namespace.metadata.name, Some(namespace)).next();
        match (self.direction, home.map(|(group, how)| (group.clone(), how))) {
            (Direction::Release, None) => {}
            (Direction::Release, Some((other, _))) if other != self.group => {
                return Err(PlanError::NotAMember { name, other });
            }
            (Direction::Release, Some((_, Membership::GroupLabel))) => drop(labels.remove(key)),
            (Direction::Release, Some(_)) => return Err(PlanError::MemberByPolicy(name)),
            (_, Some((own, _))) if own == self.group => {}
            _ if tenancy.policy.is_exempt(&name) => return Err(PlanError::Exempt(name)),
            (Direction::Dedicate, Some((other, _))) => return Err(PlanError::NamespaceTaken { name, other }),
            _ => labels.insert(key.clone(), self.group.clone()),
        }
        Ok(changed)
    }

    pub fn outcome<'i>(&self, inventory: &'i Inventory) -> Outcome<'i> {
        let nodes = self.nodes.iter().cloned().map(Arc::new).map(CachedObject::Node);
        let after =
            self.before.with(nodes.chain(self.namespaces.iter().cloned().map(Arc::new).map(CachedObject::Namespace)));

        let moves_along = |namespace: &Text| {
            self.direction != Direction::Dedicate
                && self.named.contains(namespace)
                && after.access(namespace).mode.patches()
        };
        let moving = daemon_sets::stored(inventory).filter(|daemon_set| moves_along(&daemon_set.metadata.namespace));
        let repins: Vec<_> = moving.filter_map(|daemon_set| Repin::across(self.before, &after, daemon_set)).collect();
        let mut effects = whatif::effects(inventory, self.before, &after);
        effects.leave_out(inventory, &repins);

        let is_touched =
            |name: &Text| !self.nodes.is_empty() || self.namespaces.iter().any(|each| each.metadata.name == *name);
        let members =
            after.cluster.namespaces.keys().filter(|name| self.direction != Direction::Release && is_touched(name));
        let members = members.map(|name| after.access(name)).filter(|access| access.group == Some(&self.group));
        let mut unpatched: Vec<(Text, _)> =
            members.filter(|access| !access.mode.patches()).map(|access| (access.name.into(), access.mode)).collect();
        unpatched.sort_by(|a, b| a.0.cmp(&b.0));
        Outcome { after, repins, effects, unpatched }
    }
}

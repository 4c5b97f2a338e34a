//! The changes that onboard a tenant, move one, or undo that.

use std::collections::BTreeSet;

use super::impact::Impact;
use super::upkeep::Upkeep;
use crate::analysis::nodes::change::NodeChange;
use crate::analysis::stored::daemon_sets::{self, Repin};
use crate::explain::words::shell;
use crate::model::{Namespace, NodeRecord, Operator, Pod, Requirement, Text, Workload, is_default};
use crate::scheduling::IndexedNode;
use crate::state::{Inventory, Simulation, Snapshot};
use crate::tenancy::{LabelAndTaint, Membership, Mode, Removable, without_recorded};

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
    #[error(
        "node {name} has the {what} {has}, which berth will not overwrite: the group's is {wanted}. Remove it with kubectl"
    )]
    OtherValue { name: Text, what: &'static str, has: String, wanted: String },
    #[error("node {name} lacks the group's label, {wanted}: give it one of those first")]
    WhichValue { name: Text, wanted: String },
    #[error(
        "node {name} is in the group for as long as it has the label {label}, which berth has no record of adding: \
         release the whole group, or remove the label and the taint with kubectl"
    )]
    LabelNotBerths { name: Text, label: String },
    #[error(
        "nothing guards group {0}, so berth does not take its nodes' labels and taints for its own: to remove them all \
         the same, name the nodes with --nodes or -l"
    )]
    NotGuarded(Text),
    #[error("there is no namespace {0}")]
    NoSuchNamespace(Text),
    #[error("namespace {0} is exempt, so berth would not pin its pods")]
    Exempt(Text),
}

/// Only what differs from the cluster as it is, so a second run plans nothing.
pub struct Plan<'a> {
    pub before: &'a Snapshot,
    pub group: Text,
    pub label_and_taint: LabelAndTaint,
    pub direction: Direction,
    /// As they will be.
    pub nodes: Vec<IndexedNode>,
    pub namespaces: Vec<Namespace>,
    /// Those that were named, even if they have the right label already. A run that was cut short may have left their
    /// DaemonSets to do.
    named: BTreeSet<Text>,
    named_nodes: BTreeSet<Text>,
    extent: Extent,
}

/// How much of its group a plan is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// Other nodes or namespaces stay in the group.
    Part,
    Whole,
}

/// What a plan leads to.
pub struct Preview<'a> {
    pub after: Snapshot,
    /// Part of the change, where namespaces leave a group.
    pub repins: Vec<Repin<'a>>,
    pub impact: Impact,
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
        let (index, key, label_and_taint) =
            (&before.cluster.nodes, &before.policy().key, before.policy().label_and_taint(group));
        // A taint that groups share does not make another's node this one's.
        let is_anothers = |node: &IndexedNode| {
            before
                .tenancy
                .labelled_for(node)
                .any(|other| before.tenancy.label_and_taint(other).is_taint(&label_and_taint.taint()))
        };
        let mut present: Vec<&IndexedNode> = index.each(index.all()).map(AsRef::as_ref).collect();
        present.retain(|node| {
            label_and_taint.is_label_in(&node.labels) || (label_and_taint.is_taint_on(node) && !is_anothers(node))
        });

        let is_for_all = nodes.is_empty() && named.is_empty();
        if is_for_all {
            if !before.tenancy.is_guarded(group) && present.iter().any(|node| node.record.released != *group) {
                return Err(PlanError::NotGuarded(group.clone()));
            }
            nodes.clone_from(&present);
            let members =
                before.cluster.namespaces.values().filter(|each| each.metadata.labels.get(key) == Some(group));
            named.extend(members.map(|namespace| namespace.metadata.name.clone()));
        }
        let named_nodes: BTreeSet<_> = nodes.iter().map(|node| node.name.clone()).collect();
        present.retain(|node| !named_nodes.contains(&node.name));
        let stays = |name: &Text| !named.contains(name) && before.access(name).group == Some(group);
        let is_whole = is_for_all || (present.is_empty() && !before.cluster.namespaces.keys().any(stays));
        let extent = if is_whole { Extent::Whole } else { Extent::Part };
        // The nodes that the group finds there get a record that their labels and taints are not berth's.
        if direction != Direction::Release && !before.tenancy.is_guarded(group) {
            nodes.extend(present.into_iter().filter(|node| before.tenancy.groups_of(node).next().is_none()));
        }
        let mut plan = Self {
            before,
            group: group.clone(),
            label_and_taint,
            direction,
            nodes: Vec::new(),
            namespaces: Vec::new(),
            named: named.clone(),
            named_nodes,
            extent,
        };
        for node in nodes {
            let changed = plan.applied_to_node(node)?;
            if changed != *node {
                plan.nodes.push(changed);
            }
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

    /// What a release takes off a node: at most what berth has put there.
    fn removable(&self, node: &IndexedNode) -> Result<Removable, PlanError> {
        let (policy, recorded) = (self.before.policy(), Removable::of(self.before.policy(), &self.group, node));
        let settings = policy.group(&self.group).cloned().unwrap_or_default();
        let names_members = policy.default_group.as_ref() == Some(&self.group) || !is_default(&settings.namespaces);
        match self.extent {
            // To take only the taint would open a node that the tenant's pods still go to.
            Extent::Part if !recorded.label && self.label_and_taint.is_label_in(&node.labels) => {
                Err(PlanError::LabelNotBerths { name: node.name.clone(), label: self.label_and_taint.label_text() })
            }
            // Their pods are still pinned to the label.
            Extent::Whole if names_members => Ok(Removable { label: false, ..recorded }),
            _ => Ok(recorded),
        }
    }

    fn check_is_free(&self, node: &IndexedNode) -> Result<(), PlanError> {
        let (LabelAndTaint { label_key, taint_key, .. }, tenancy, name) =
            (&self.label_and_taint, &self.before.tenancy, node.name.clone());
        let is_shared_taint = |other: &Text| tenancy.label_and_taint(other).is_taint(&self.label_and_taint.taint());
        let mut others =
            tenancy.labelled_for(node).chain(tenancy.only_tainted_for(node).filter(|other| !is_shared_taint(other)));
        if let Some(other) = others.find(|other| **other != self.group) {
            return Err(PlanError::NodeTaken { name, other: other.clone() });
        }
        // A release overwrites nothing, so another taint does not stand in its way.
        if self.direction == Direction::Release && self.label_and_taint.is_label_in(&node.labels) {
            return Ok(());
        }
        let label = if self.label_and_taint.is_label_in(&node.labels) { None } else { node.labels.get(label_key) };
        let taint = node
            .taints
            .iter()
            .find(|taint| taint.key == *taint_key && taint.effect.blocks() && !self.label_and_taint.is_taint(taint));
        // A group that nothing guards can be released too, but only once.
        let can_be_released = node.record.released.is_empty();
        match (label, taint) {
            (Some(other), _) if can_be_released && *label_key == tenancy.policy.key => {
                Err(PlanError::NodeTaken { name, other: other.clone() })
            }
            (_, Some(other)) if can_be_released && *taint_key == tenancy.policy.key => {
                Err(PlanError::NodeTaken { name, other: other.value.clone() })
            }
            (Some(other), _) => Err(PlanError::OtherValue {
                name,
                what: "label",
                has: format!("{label_key}={other}"),
                wanted: self.label_and_taint.label_text(),
            }),
            (_, Some(other)) => Err(PlanError::OtherValue {
                name,
                what: "taint",
                has: other.to_string(),
                wanted: self.label_and_taint.taint().to_string(),
            }),
            (None, None) => Ok(()),
        }
    }

    pub fn applied_to_node(&self, node: &IndexedNode) -> Result<IndexedNode, PlanError> {
        if !self.named_nodes.contains(&node.name) {
            return Ok(IndexedNode { record: Removable::NEITHER.guarded_for(&self.group), ..node.clone() });
        }
        self.check_is_free(node)?;
        match self.direction {
            Direction::Release => Ok(self.released(node, self.removable(node)?)),
            Direction::Dedicate | Direction::Move => self.dedicated(node),
        }
    }

    /// The first step of a release, after which the DaemonSets that are pinned to the node's label still run there.
    pub fn released_but_for_its_label(&self, node: &IndexedNode) -> Result<IndexedNode, PlanError> {
        self.check_is_free(node)?;
        Ok(self.released(node, Removable { label: false, ..self.removable(node)? }))
    }

    fn released(&self, old: &IndexedNode, removed: Removable) -> IndexedNode {
        let (label_and_taint, mut node) = (&self.label_and_taint, old.clone());
        if removed.taint {
            let own = label_and_taint.taint();
            node.taints.retain(|taint| (&taint.key, &taint.value) != (&own.key, &own.value));
        }
        if removed.label {
            node.labels.remove(&label_and_taint.label_key);
        }
        node.record = if label_and_taint.is_label_in(&node.labels) || label_and_taint.is_taint_on(&node) {
            let was_berths = Removable::of(self.before.policy(), &self.group, old);
            Removable { label: was_berths.label && !removed.label, taint: false }.released_from(&self.group)
        } else {
            NodeRecord::default()
        };
        node
    }

    fn dedicated(&self, old: &IndexedNode) -> Result<IndexedNode, PlanError> {
        let (label_and_taint, mut node) = (&self.label_and_taint, old.clone());
        let (had_the_label, had_the_taint) =
            (label_and_taint.is_label_in(&old.labels), label_and_taint.is_taint_on(old));
        match label_and_taint.label_values.as_slice() {
            _ if had_the_label => {}
            [only] => node.labels.insert(label_and_taint.label_key.clone(), only.clone()),
            _ => return Err(PlanError::WhichValue { name: node.name, wanted: label_and_taint.label_text() }),
        }
        if !had_the_taint {
            NodeChange::Taint(label_and_taint.taint()).apply(&mut node);
        }
        let was_guarded = self.before.tenancy.is_guarded(&self.group);
        if node != *old || !was_guarded || !old.record.released.is_empty() {
            let earlier =
                if was_guarded { Removable::of(self.before.policy(), &self.group, old) } else { Removable::NEITHER };
            let added = Removable { label: earlier.label || !had_the_label, taint: earlier.taint || !had_the_taint };
            node.record = added.guarded_for(&self.group);
        }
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

    /// Whether berth has, by its record, pinned a DaemonSet to the group that is being released. A run that was cut short
    /// leaves one in a namespace that is no longer the group's.
    fn was_left_behind(&self, daemon_set: &Workload) -> bool {
        let is_the_pin = |each: &Requirement| {
            each.key == self.label_and_taint.label_key
                && each.operator == Operator::In
                && each.values.starts_with(&self.label_and_taint.label_values)
        };
        let is_pinned = |template: &Pod| {
            let mut terms = template.spec.stated_terms().peekable();
            terms.peek().is_some() && terms.all(|(_, term)| term.match_expressions.iter().any(is_the_pin))
        };
        (self.direction, self.extent) == (Direction::Release, Extent::Whole)
            && daemon_set
                .daemon_template()
                .is_some_and(|(template, _)| is_pinned(template) && !is_pinned(&without_recorded(template)))
    }

    pub fn preview<'i>(&self, inventory: &'i Inventory) -> Preview<'i> {
        let mut simulation = Simulation::of(self.before);
        simulation.change_nodes(self.nodes.iter().cloned());
        simulation.change_namespaces(self.namespaces.iter().cloned());
        let after = simulation.snapshot().clone();

        let moves_along = |daemon_set: &&Workload| {
            let namespace = &daemon_set.metadata.namespace;
            self.direction != Direction::Dedicate
                && (self.named.contains(namespace) || self.was_left_behind(daemon_set))
                && after.access(namespace).mode.patches()
        };
        let moving = daemon_sets::stored(inventory).filter(moves_along);
        let repins: Vec<_> = moving.filter_map(|daemon_set| Repin::across(self.before, &after, daemon_set)).collect();
        // The server goes on to taint the group's other nodes, if they have only its label.
        let upkeep = Upkeep::of(&after);
        let labelled = after.tenancy.nodes_of(&after.cluster.nodes, [&self.group]);
        simulation.change_nodes(after.cluster.nodes.each(&labelled).map(|node| upkeep.applied_to(node)));
        let impact = Impact::of(inventory, self.before, simulation.snapshot(), &repins);

        let is_touched =
            |name: &Text| !self.nodes.is_empty() || self.namespaces.iter().any(|each| each.metadata.name == *name);
        let members =
            after.cluster.namespaces.keys().filter(|name| self.direction != Direction::Release && is_touched(name));
        let members = members.map(|name| after.access(name)).filter(|access| access.group == Some(&self.group));
        let mut unpatched: Vec<(Text, _)> =
            members.filter(|access| !access.mode.patches()).map(|access| (access.name.into(), access.mode)).collect();
        unpatched.sort_by(|a, b| a.0.cmp(&b.0));
        Preview { after, repins, impact, unpatched }
    }
}

//! Which nodes a namespace may use.

use std::borrow::Cow;

use super::policy::{Group, GroupPlacement};
use super::{LabelAndTaint, MODE_LABEL, Membership, Mode, Policy, Tenancy};
use crate::model::{Namespace, Text, names};
use crate::scheduling::{IndexedNode, NodeIndex, NodeSet, Pool};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GuestOf {
    None,
    Some,
    All,
}

#[derive(Clone, Copy)]
pub struct NamespaceAccess<'a> {
    pub tenancy: &'a Tenancy,
    pub name: &'a str,
    pub(super) namespace: Option<&'a Namespace>,
    pub exempt: bool,
    pub mode: Mode,
    /// A namespace with a group is a tenant, and any other is shared.
    pub group: Option<&'a Text>,
    pub membership: Option<Membership>,
    pub(super) settings: Option<&'a Group>,
    pub(super) guest_of: GuestOf,
    /// This is the access of one of the policy's `agents`, and not of the rest of its namespace.
    pub is_agent: bool,
}

impl Tenancy {
    /// A namespace that berth does not know stands as one with no labels.
    pub fn access<'a>(&'a self, name: &'a str, namespace: Option<&'a Namespace>) -> NamespaceAccess<'a> {
        let policy = self.policy.as_ref();
        let exempt = policy.is_exempt(name);
        let by_default = policy.default_group.as_ref().map(|group| (group, Membership::Default));
        let (group, membership) =
            if exempt { None } else { self.claims(name, namespace).next().or(by_default) }.unzip();
        let mode = namespace.and_then(|namespace| Mode::parse(namespace.metadata.labels.get(MODE_LABEL)?));
        let guest_of = if names::any_matches(&policy.guests, name) {
            GuestOf::All
        } else if self.groups.members.hosts(name).next().is_some() {
            GuestOf::Some
        } else {
            GuestOf::None
        };
        NamespaceAccess {
            tenancy: self,
            name,
            namespace,
            exempt,
            mode: mode.unwrap_or(policy.mode),
            group,
            membership,
            settings: group.and_then(|group| policy.group(group)),
            guest_of,
            is_agent: false,
        }
    }
}

impl<'a> NamespaceAccess<'a> {
    pub fn policy(&self) -> &'a Policy {
        &self.tenancy.policy
    }

    /// Those of its own group.
    pub fn label_and_taint(&self) -> Option<Cow<'a, LabelAndTaint>> {
        self.group.map(|group| self.tenancy.label_and_taint(group))
    }

    /// The group to whose nodes this namespace's pods are pinned. Others may use shared nodes.
    pub fn pinned_to(&self) -> Option<&'a Text> {
        match self.settings.map(|group| group.placement).unwrap_or_default() {
            GroupPlacement::Required => self.group,
            GroupPlacement::Preferred => None,
        }
    }

    /// The other groups of which the namespace is a guest, in the order of their names.
    pub(super) fn hosts(&self) -> Vec<&'a Text> {
        let mut hosts: Vec<_> = match self.guest_of {
            GuestOf::None => return Vec::new(),
            GuestOf::Some => self.tenancy.groups.members.hosts(self.name).collect(),
            GuestOf::All => self.tenancy.guarded().collect(),
        };
        hosts.sort();
        hosts.dedup();
        hosts.retain(|host| Some(*host) != self.group);
        hosts
    }

    /// The namespace's own group, and its hosts.
    pub(super) fn welcome(&self) -> impl Iterator<Item = &'a Text> + use<'a> {
        self.group.into_iter().chain(self.hosts())
    }

    pub fn is_welcome_in(&self, group: &str) -> bool {
        self.group.is_some_and(|own| own == group)
            || match self.guest_of {
                GuestOf::None => false,
                GuestOf::Some => {
                    self.policy().group(group).is_some_and(|host| names::any_matches(&host.guests, self.name))
                }
                GuestOf::All => self.tenancy.is_guarded(group),
            }
    }

    /// Whether a group is guarded against this namespace.
    pub fn is_foreign(&self, group: &str) -> bool {
        !self.exempt && self.tenancy.is_guarded(group) && !self.is_welcome_in(group)
    }

    pub(super) fn foreign_groups(&self) -> impl Iterator<Item = &'a Text> {
        self.tenancy.guarded().filter(|group| !self.is_welcome_in(group))
    }

    /// Whether there are some of these guarded groups, and the namespace is welcome in none.
    pub(super) fn are_foreign(&self, groups: &[Text]) -> bool {
        !self.exempt && !groups.is_empty() && !groups.iter().any(|group| self.is_welcome_in(group))
    }

    /// The guarded groups whose nodes have a label.
    pub(super) fn owners(&self, key: &str, value: &str) -> &'a [Text] {
        self.tenancy.groups.by_label.of(key, value)
    }

    /// A node counts as another group's if either its label or its taint says so, whoever else claims it.
    pub fn may_use(&self, node: &IndexedNode) -> bool {
        let is_home =
            self.pinned_to().is_none() || self.tenancy.labelled_for(node).any(|group| self.is_welcome_in(group));
        is_home && !self.tenancy.groups_of(node).any(|group| self.is_foreign(group))
    }

    /// The nodes that berth may tell this namespace about.
    pub fn visible_nodes(&self, index: &NodeIndex) -> NodeSet {
        if self.exempt {
            return index.all().clone();
        }
        let mut nodes = self.tenancy.nodes_of(index, self.welcome());
        let mut closed = &nodes & &self.tenancy.contested_nodes;
        index.retain(&mut closed, |node| !self.may_use(node));
        nodes.difference_with(&closed);
        if self.pinned_to().is_none() {
            nodes.union_with(&self.tenancy.shared_nodes(index));
        }
        nodes
    }

    /// Whether berth may tell this namespace about a pool.
    pub fn may_see(&self, pool: &Pool) -> bool {
        let groups = &self.tenancy.groups;
        let is_home = |group| {
            let label_and_taint = self.tenancy.label_and_taint(group);
            pool.may_have(&label_and_taint.label_key, &label_and_taint.label_values)
        };
        (self.pinned_to().is_none() || self.welcome().any(is_home))
            && !self.tenancy.listed_by(pool).any(|group| self.is_foreign(group))
            && !pool.taints.iter().any(|taint| self.are_foreign(groups.by_taint.of(&taint.key, &taint.value)))
    }
}

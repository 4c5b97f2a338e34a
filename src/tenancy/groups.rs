//! The guarded groups, and which nodes are whose.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::label_and_taint::Owners;
use super::members::Members;
use super::{LabelAndTaint, Membership, Policy};
use crate::model::{Labels, Namespace, Taint, Text};
use crate::scheduling::{Cluster, IndexedNode, NodeIndex, NodeSet};

/// What follows from the policy, the namespaces and the nodes' records.
#[derive(Debug, Default)]
pub(super) struct Groups {
    /// The policy that this was worked out from.
    policy: Arc<Policy>,
    label_and_taint: BTreeMap<Text, LabelAndTaint>,
    pub by_label: Owners,
    pub by_taint: Owners,
    pub members: Members,
}

#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    pub policy: Arc<Policy>,
    pub(super) groups: Arc<Groups>,
    pub(super) guarded_nodes: NodeSet,
    /// The nodes that more than one group claims.
    pub(super) contested_nodes: NodeSet,
    /// For each group, the others whose label one of its nodes has or could have too.
    pub(super) rivals: Arc<BTreeMap<Text, BTreeSet<Text>>>,
    pub(super) ordinary_values: Arc<OrdinaryValues>,
}

impl Tenancy {
    /// To be called when the policy, a namespace or the group that a node remembers has changed.
    pub fn regroup(&mut self, cluster: &Cluster) {
        let policy = &self.policy;
        let labelled = cluster.namespaces.values().filter_map(|namespace| namespace.metadata.labels.get(&policy.key));
        let mut guarded: BTreeSet<_> = labelled.chain(policy.groups.keys()).chain(&policy.default_group).collect();
        let nodes = cluster.nodes.each(cluster.nodes.all());
        let remembered: BTreeSet<_> = nodes.filter_map(|node| self.remembered_by(node)).collect();
        for group in remembered {
            if !guarded.contains(group) && !policy.gives_another_group(group) {
                guarded.insert(group);
            }
        }
        if Arc::ptr_eq(policy, &self.groups.policy) && guarded.iter().copied().eq(self.guarded()) {
            return;
        }
        let mut groups = Groups { policy: policy.clone(), members: Members::of(policy), ..Groups::default() };
        for name in guarded {
            let label_and_taint = policy.label_and_taint(name);
            label_and_taint
                .label_values
                .iter()
                .for_each(|value| groups.by_label.insert(&label_and_taint.label_key, value, name));
            groups.by_taint.insert(&label_and_taint.taint_key, &label_and_taint.taint_value, name);
            groups.label_and_taint.insert(name.clone(), label_and_taint);
        }
        self.groups = Arc::new(groups);
    }

    /// To be called when the groups, a node or a pool have changed.
    pub fn reindex(&mut self, cluster: &Cluster) {
        self.ordinary_values = Arc::new(self.find_ordinary_values(cluster));
        let index = &cluster.nodes;
        let (mut guarded, mut contested) = (index.none(), index.none());
        for label_and_taint in self.groups.label_and_taint.values() {
            let mut nodes = index.labelled(&label_and_taint.label_key, &label_and_taint.label_values);
            nodes.union_with(&index.tainted(&label_and_taint.taint_key, &label_and_taint.taint_value));
            contested.union_with(&(&nodes & &guarded));
            guarded.union_with(&nodes);
        }
        index.retain(&mut contested, |node| self.groups_of(node).nth(1).is_some());

        let by_nodes = index.each(&contested).map(|node| self.labelled_for(node).cloned().collect());
        let sets: BTreeSet<Vec<Text>> = self.groups.by_label.shared().map(<[Text]>::to_vec).chain(by_nodes).collect();
        let mut rivals = BTreeMap::<Text, BTreeSet<Text>>::new();
        for set in sets.iter().filter(|set| set.len() > 1) {
            for group in set {
                rivals.entry(group.clone()).or_default().extend(set.iter().filter(|other| *other != group).cloned());
            }
        }
        (self.guarded_nodes, self.contested_nodes, self.rivals) = (guarded, contested, Arc::new(rivals));
    }

    pub fn has_the_groups_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.groups, &other.groups) && self.rivals == other.rivals
    }

    /// The groups that a namespace, the policy or a node's record names, in order. Any other value of a key is an ordinary one.
    pub fn guarded(&self) -> impl ExactSizeIterator<Item = &Text> + Clone {
        self.groups.label_and_taint.keys()
    }

    pub fn is_guarded(&self, group: &str) -> bool {
        self.groups.label_and_taint.contains_key(group)
    }

    pub fn label_and_taint(&self, group: &Text) -> Cow<'_, LabelAndTaint> {
        self.groups
            .label_and_taint
            .get(group)
            .map_or_else(|| Cow::Owned(self.policy.label_and_taint(group)), Cow::Borrowed)
    }

    /// Whether some group's nodes are known by a label with this key.
    pub fn is_label_key(&self, key: &str) -> bool {
        key == self.policy.key || self.groups.by_label.has_key(key)
    }

    /// The keys of the groups' taints.
    pub fn taint_keys(&self) -> impl Iterator<Item = &Text> {
        self.groups.by_taint.keys()
    }

    /// The nodes that have the label of one of these groups.
    pub fn nodes_of<'a>(&self, index: &NodeIndex, groups: impl IntoIterator<Item = &'a Text>) -> NodeSet {
        let mut nodes = index.none();
        for label_and_taint in groups.into_iter().map(|group| self.label_and_taint(group)) {
            if let Some(column) = index.label(&label_and_taint.label_key) {
                label_and_taint.label_values.iter().for_each(|value| column.add_to(value, &mut nodes));
            }
        }
        nodes
    }

    /// The nodes that no guarded group claims.
    pub fn shared_nodes(&self, index: &NodeIndex) -> NodeSet {
        let mut shared = index.all().clone();
        shared.difference_with(&self.guarded_nodes);
        shared
    }

    /// Whether a group has no node, and no pool that berth knows could add one.
    pub fn is_empty(&self, cluster: &Cluster, group: &Text) -> bool {
        let label_and_taint = self.label_and_taint(group);
        self.nodes_of(&cluster.nodes, [group]).is_clear()
            && !cluster.pools.iter().any(|pool| label_and_taint.may_be_label_of(pool))
    }

    /// The guarded groups whose label a node has.
    pub fn labelled_for<'a>(&'a self, node: &'a IndexedNode) -> impl Iterator<Item = &'a Text> {
        let owners = &self.groups.by_label;
        owners.keys().flat_map(|key| node.labels.get(key).map_or(&[][..], |value| owners.of(key, value)))
    }

    /// The guarded groups that have this taint.
    pub fn owners_of(&self, taint: &Taint) -> &[Text] {
        if taint.effect.blocks() { self.groups.by_taint.of(&taint.key, &taint.value) } else { &[] }
    }

    /// Those that only a node's taints keep it for. Groups may share a taint, and then the label says whose it is.
    pub fn only_tainted_for<'a>(&'a self, node: &'a IndexedNode) -> impl Iterator<Item = &'a Text> {
        let is_unexplained =
            |taint: &&Taint| !self.labelled_for(node).any(|group| self.label_and_taint(group).is_taint(taint));
        node.taints.iter().filter(is_unexplained).flat_map(|taint| self.owners_of(taint))
    }

    /// The guarded groups that claim a node, those of its labels first.
    pub fn groups_of<'a>(&'a self, node: &'a IndexedNode) -> impl Iterator<Item = &'a Text> {
        self.labelled_for(node).chain(self.only_tainted_for(node))
    }

    /// The groups that claim a namespace, exempt or not. The first is its home.
    pub fn claims<'a>(
        &'a self,
        name: &'a str,
        namespace: Option<&'a Namespace>,
    ) -> impl Iterator<Item = (&'a Text, Membership)> {
        static NONE: std::sync::LazyLock<Labels> = std::sync::LazyLock::new(Labels::default);
        self.groups.members.claims(
            &self.policy.key,
            name,
            namespace.map_or(&NONE, |namespace| &namespace.metadata.labels),
        )
    }

    /// How many labels there are in each of the groups' selectors that a namespace matches.
    pub fn selector_sizes<'a>(&'a self, namespace: &'a Namespace) -> impl Iterator<Item = usize> {
        self.groups.members.selecting(&namespace.metadata.labels).map(|(selector, _)| selector.len())
    }
}

/// For each value of the policy's key that is no guarded group's, whose nodes and pools have it. `None` stands for the shared ones.
pub(super) type OrdinaryValues = BTreeMap<Text, BTreeSet<Option<Text>>>;

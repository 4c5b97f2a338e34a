//! The node index: each node has a slot, and each label, taint and size maps to the set of slots that have it.
//!
//! A clone shares everything, and an update copies only the columns that it touches. That lets one writer publish a
//! new snapshot many times a second while requests read the old one.

pub mod column;
pub mod ranking;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Effect, Labels, Map, Node, NodeRecord, Platform, Taint, Text};
use column::{Column, Members, NodeSet, set_steps, unset};

/// A node, without anything that a status heartbeat changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexedNode {
    pub name: Text,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub record: NodeRecord,
    pub cordoned: bool,
    /// It is a node of EKS, GKE or AKS.
    pub managed: bool,
    pub declared_features: Vec<Text>,
    /// Empty for a node that has not reported its size. Such a node is taken to be large enough.
    pub allocatable: Map<i64>,
}

impl IndexedNode {
    /// `share` may swap a string for an equal one that other nodes already hold.
    pub fn new(node: &Node, mut share: impl FnMut(&Text) -> Text) -> Self {
        let status = &node.status;
        let size = if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable };
        Self {
            name: node.metadata.name.clone(),
            labels: node.metadata.labels.iter().map(|(key, value)| (share(key), share(value))).collect(),
            taints: node.spec.taints.clone(),
            record: NodeRecord::of(&node.metadata),
            cordoned: node.spec.unschedulable,
            managed: Platform::of(node).is_some_and(Platform::is_managed),
            declared_features: status.declared_features.iter().map(&mut share).collect(),
            allocatable: size.amounts().collect(),
        }
    }

    /// How much of a resource the node offers, if that is known.
    pub fn offers(&self, resource: &str) -> Option<i64> {
        let lacks = !self.allocatable.is_empty() && resource != "pods";
        self.allocatable.get(resource).copied().or(lacks.then_some(0))
    }

    /// Whether a device plugin serves an extended resource here, so that no DeviceClass does.
    pub fn has_a_plugin_for(&self, resource: &str) -> bool {
        self.allocatable.get(resource).is_some_and(|amount| *amount > 0)
    }

    /// The taints that block scheduling, each with the number of earlier ones of the same key and effect.
    fn blocking_taints(&self) -> impl Iterator<Item = (&Taint, usize)> {
        self.taints.iter().enumerate().filter(|(_, taint)| taint.effect.blocks()).map(|(at, taint)| {
            let twins = self.taints.iter().take(at).filter(|t| t.key == taint.key && t.effect == taint.effect);
            (taint, twins.count())
        })
    }
}

/// The nodes tainted with one key and effect, by value.
#[derive(Clone, Debug)]
pub struct TaintColumn {
    pub key: Text,
    pub effect: Effect,
    /// The API server allows a node one taint for a key and effect, but a file may hold more. Each gets a column.
    repeat: usize,
    pub nodes: Arc<Column>,
}

#[derive(Clone, Debug, Default)]
struct Sizes {
    all: NodeSet,
    count: usize,
    by_amount: BTreeMap<i64, Members>,
}

/// Slots are shared in runs, so that publishing a change copies one run rather than the whole cluster.
const RUN: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct NodeIndex {
    slots: Vec<Arc<Vec<Option<Arc<IndexedNode>>>>>,
    by_name: Arc<HashMap<Text, usize>>,
    all: NodeSet,
    cordoned: NodeSet,
    managed: NodeSet,
    /// The nodes whose size is known, and how many they are.
    sized: NodeSet,
    sized_count: usize,
    labels: Arc<HashMap<Text, Arc<Column>>>,
    taints: Vec<TaintColumn>,
    sizes: HashMap<Text, Arc<Sizes>>,
}

impl NodeIndex {
    pub fn all(&self) -> &NodeSet {
        &self.all
    }

    pub fn none(&self) -> NodeSet {
        NodeSet::with_capacity(self.all.len())
    }

    pub fn only(&self, slot: usize) -> NodeSet {
        let mut set = self.none();
        set.insert(slot);
        set
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// What one operation on a whole set costs.
    pub fn set_steps(&self) -> usize {
        set_steps(&self.all)
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    /// Whether the nodes show the cluster to be EKS, GKE or AKS.
    pub fn is_managed(&self) -> bool {
        !self.managed.is_clear()
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn at(&self, slot: usize) -> Option<&Arc<IndexedNode>> {
        self.slots.get(slot / RUN)?.get(slot % RUN)?.as_ref()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<IndexedNode>> {
        self.at(self.slot(name)?)
    }

    pub fn each<'a>(&'a self, set: &NodeSet) -> impl Iterator<Item = &'a Arc<IndexedNode>> {
        set.ones().filter_map(|slot| self.at(slot))
    }

    pub fn named<'a>(&self, names: impl IntoIterator<Item = &'a Text>) -> NodeSet {
        let mut set = self.none();
        set.extend(names.into_iter().filter_map(|name| self.slot(name)));
        set
    }

    pub fn label(&self, key: &str) -> Option<&Column> {
        self.labels.get(key).map(Arc::as_ref)
    }

    pub fn label_columns(&self) -> impl Iterator<Item = (&Text, &Column)> {
        self.labels.iter().map(|(key, column)| (key, column.as_ref()))
    }

    /// The nodes whose label `key` has one of `values`.
    pub fn labelled<'a>(&self, key: &str, values: impl IntoIterator<Item = &'a Text>) -> NodeSet {
        let mut set = self.none();
        if let Some(column) = self.label(key) {
            values.into_iter().for_each(|value| column.add_to(value, &mut set));
        }
        set
    }

    /// Keeps in `set` the nodes whose label `key` has one of `values`.
    pub fn keep_labelled(&self, key: &str, values: &[Text], set: &mut NodeSet) {
        let only = if let [value] = values { self.label(key).and_then(|column| column.members(value)) } else { None };
        match only {
            Some(Members::Many(nodes)) => set.intersect_with(nodes),
            _ => set.intersect_with(&self.labelled(key, values)),
        }
    }

    /// The NoSchedule and NoExecute taints, ordered by key and effect.
    pub fn taints(&self) -> &[TaintColumn] {
        &self.taints
    }

    /// The nodes that have this taint, with NoSchedule or NoExecute.
    pub fn tainted(&self, key: &str, value: &Text) -> NodeSet {
        let mut set = self.none();
        for column in self.taints.iter().filter(|column| column.key == key) {
            column.nodes.add_to(value, &mut set);
        }
        set
    }

    /// Keeps in `set` the nodes that pass a test, looking at each in turn.
    pub fn retain(&self, set: &mut NodeSet, passes: impl Fn(&IndexedNode) -> bool) {
        let Ok(()) = self.try_retain::<Infallible>(set, |node| Ok(passes(node)));
    }

    /// The same for a test that has to be paid for.
    pub fn try_retain<E>(&self, set: &mut NodeSet, passes: impl Fn(&IndexedNode) -> Result<bool, E>) -> Result<(), E> {
        self.try_retain_among(set, &set.clone(), passes)
    }

    /// The same where only `doubtful`, which are some of `set`, could fail.
    pub fn try_retain_among<E>(
        &self,
        set: &mut NodeSet,
        doubtful: &NodeSet,
        passes: impl Fn(&IndexedNode) -> Result<bool, E>,
    ) -> Result<(), E> {
        for slot in doubtful.ones() {
            if !self.at(slot).map_or(Ok(false), |node| passes(node))? {
                set.remove(slot);
            }
        }
        Ok(())
    }

    /// Every resource that some node lists.
    pub fn resources(&self) -> impl Iterator<Item = &Text> {
        self.sizes.keys()
    }

    /// The nodes for which [`IndexedNode::has_a_plugin_for`] holds.
    pub fn with_a_plugin_for(&self, resource: &str) -> NodeSet {
        let mut nodes = self.sizes.get(resource).map_or_else(|| self.none(), |sizes| &sizes.all & self.all());
        self.drop_smaller(resource, 1, &mut nodes);
        nodes
    }

    /// Whether one of `nodes` lists a resource, with any amount.
    pub fn lists(&self, resource: &str, nodes: &NodeSet) -> bool {
        self.sizes.get(resource).is_some_and(|sizes| !sizes.all.is_disjoint(nodes))
    }

    /// Takes out of `set` the nodes that offer less than `amount` of a resource.
    pub fn drop_smaller(&self, resource: &str, amount: i64, set: &mut NodeSet) {
        let sizes = self.sizes.get(resource);
        if resource != "pods" && amount > 0 && sizes.is_none_or(|sizes| sizes.count < self.sized_count) {
            let mut lacking = self.sized.clone();
            if let Some(sizes) = sizes {
                lacking.difference_with(&sizes.all);
            }
            set.difference_with(&lacking);
        }
        for (_, members) in sizes.iter().flat_map(|sizes| sizes.by_amount.range(..amount)) {
            members.remove_from(set);
        }
    }

    /// What it costs to go through the amounts of a resource.
    pub fn size_steps(&self, resource: &str) -> usize {
        self.sizes
            .get(resource)
            .map_or(0, |sizes| sizes.by_amount.len() + sizes.by_amount.len().min(32) * self.set_steps() / 4)
    }

    /// The most of a resource that one of `nodes` offers.
    pub fn largest(&self, resource: &str, nodes: &NodeSet) -> i64 {
        let amounts = self.sizes.get(resource).into_iter().flat_map(|sizes| sizes.by_amount.iter().rev());
        amounts.into_iter().find(|(_, members)| members.meets(nodes)).map_or(0, |(amount, _)| *amount)
    }

    /// Adds a node, or replaces the one of the same name.
    pub fn insert(&mut self, node: Arc<IndexedNode>) {
        let slot = self.slot(&node.name).unwrap_or_else(|| {
            let free = if self.len() < self.all.len() { self.all.zeroes().next() } else { None };
            let slot = free.unwrap_or(self.all.len());
            Arc::make_mut(&mut self.by_name).insert(node.name.clone(), slot);
            self.all.grow_and_insert(slot);
            slot
        });
        self.replace(slot, Some(node));
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(slot) = self.slot(name) {
            Arc::make_mut(&mut self.by_name).remove(name);
            self.all.remove(slot);
            self.replace(slot, None);
        }
    }

    fn replace(&mut self, slot: usize, node: Option<Arc<IndexedNode>>) {
        if slot / RUN >= self.slots.len() {
            self.slots.resize_with(slot / RUN + 1, || Arc::new(vec![None; RUN]));
        }
        let old = std::mem::replace(&mut Arc::make_mut(&mut self.slots[slot / RUN])[slot % RUN], node.clone());
        let (old, new) = (old.unwrap_or_default(), node.unwrap_or_default());
        for (set, member) in [
            (&mut self.cordoned, new.cordoned),
            (&mut self.managed, new.managed),
            (&mut self.sized, !new.allocatable.is_empty()),
        ] {
            if member { set.grow_and_insert(slot) } else { unset(set, slot) }
        }
        self.relabel(slot, &old.labels, &new.labels);
        if old.taints != new.taints {
            self.retaint(slot, &old, &new);
        }
        if old.allocatable != new.allocatable {
            self.resize(slot, &old.allocatable, &new.allocatable);
        }
    }

    fn relabel(&mut self, slot: usize, old: &Labels, new: &Labels) {
        for (key, value) in old.iter().filter(|(key, value)| new.get(key) != Some(value)) {
            let labels = Arc::make_mut(&mut self.labels);
            if let Some(column) = labels.get_mut(key).map(Arc::make_mut) {
                column.remove(value, slot);
                if column.all.is_clear() {
                    labels.remove(key);
                }
            }
        }
        for (key, value) in new.iter().filter(|(key, value)| old.get(key) != Some(value)) {
            Arc::make_mut(Arc::make_mut(&mut self.labels).entry(key.clone()).or_default()).insert(value, slot);
        }
    }

    fn retaint(&mut self, slot: usize, old: &IndexedNode, new: &IndexedNode) {
        for (taint, repeat) in old.blocking_taints() {
            self.taint_column(taint, repeat).remove(&taint.value, slot);
        }
        for (taint, repeat) in new.blocking_taints() {
            self.taint_column(taint, repeat).insert(&taint.value, slot);
        }
        self.taints.retain(|column| !column.nodes.all.is_clear());
    }

    fn taint_column(&mut self, taint: &Taint, repeat: usize) -> &mut Column {
        let wanted = (&taint.key, &taint.effect, repeat);
        let at = self.taints.binary_search_by(|c| (&c.key, &c.effect, c.repeat).cmp(&wanted)).unwrap_or_else(|at| {
            let (key, effect) = (taint.key.clone(), taint.effect.clone());
            self.taints.insert(at, TaintColumn { key, effect, repeat, nodes: Arc::default() });
            at
        });
        Arc::make_mut(&mut self.taints[at].nodes)
    }

    fn resize(&mut self, slot: usize, old: &Map<i64>, new: &Map<i64>) {
        for (resource, amount) in old.iter() {
            let sizes = Arc::make_mut(self.sizes.entry(resource.clone()).or_default());
            unset(&mut sizes.all, slot);
            sizes.count -= 1;
            if sizes.by_amount.get_mut(amount).is_some_and(|members| !members.remove(slot)) {
                sizes.by_amount.remove(amount);
            }
        }
        for (resource, amount) in new.iter() {
            let sizes = Arc::make_mut(self.sizes.entry(resource.clone()).or_default());
            sizes.all.grow_and_insert(slot);
            sizes.count += 1;
            sizes.by_amount.entry(*amount).or_default().insert(slot);
        }
        self.sized_count = self.sized_count + usize::from(!new.is_empty()) - usize::from(!old.is_empty());
        self.sizes.retain(|_, sizes| !sizes.by_amount.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(index: &NodeIndex, set: &NodeSet) -> Vec<Text> {
        let mut names: Vec<_> = index.each(set).map(|node| node.name.clone()).collect();
        names.sort();
        names
    }

    #[test]
    fn after_any_run_of_updates_the_index_and_its_older_clones_match_their_nodes() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut index, mut nodes) = (NodeIndex::default(), BTreeMap::<Text, IndexedNode>::new());
        let mut published = Vec::new();
        for step in 0..4000 {
            let name = Text::from(format!("n{}", random.usize(0..300)));
            if random.usize(0..4) == 0 {
                index.remove(&name);
                nodes.remove(&name);
            } else {
                let value = random.usize(0..3).to_string();
                let node = IndexedNode {
                    record: NodeRecord::default(),
                    name: name.clone(),
                    labels: random.bool().then(|| ("k".into(), value.as_str().into())).into_iter().collect(),
                    taints: random
                        .bool()
                        .then(|| format!("k={value}:NoSchedule").parse().unwrap())
                        .into_iter()
                        .collect(),
                    cordoned: random.bool(),
                    managed: false,
                    declared_features: Vec::new(),
                    allocatable: random.bool().then(|| ("cpu".into(), random.i64(1..4))).into_iter().collect(),
                };
                index.insert(Arc::new(node.clone()));
                nodes.insert(name, node);
            }
            if step % 200 == 199 {
                published.push((index.clone(), nodes.clone()));
            }
        }
        for (index, nodes) in &published {
            let those = |test: fn(&IndexedNode) -> bool| {
                nodes.values().filter(|node| test(node)).map(|node| node.name.clone()).collect::<Vec<_>>()
            };
            let (mut large, mut tainted) = (index.all().clone(), index.none());
            index.drop_smaller("cpu", 2, &mut large);
            index.taints()[0].nodes.add_to("1", &mut tainted);
            let mut positive = index.all().clone();
            index.label("k").unwrap().ranking().keep_above(0, &mut positive);
            assert_eq!(names(index, index.all()), those(|_| true));
            assert_eq!(names(index, index.cordoned()), those(|node| node.cordoned));
            assert_eq!(names(index, &positive), those(|node| matches!(node.labels.value("k"), Some("1" | "2"))));
            assert_eq!(names(index, &tainted), those(|node| node.taints.iter().any(|taint| taint.value == "1")));
            assert_eq!(names(index, &large), those(|node| node.offers("cpu").is_none_or(|cpu| cpu >= 2)));
        }
    }
}

//! Pools: the nodes that an autoscaler could add.

pub mod limits;
pub mod platform_keys;
pub mod sources;
pub mod values;

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Budget, Budgeted, NodeIndex};
use crate::model::{Kind, Labels, Operator, Requirement, Taint, Text, names};
use limits::Limits;
use platform_keys::{Cloud, is_cloud_label, is_provider_label};
use values::Values;

/// Which labels a new node may turn out to have although its pool does not list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenLabels {
    /// Those of every kubelet, and of every node in a cloud.
    Cloud,
    /// Those too that the provider has given to the cluster's present nodes.
    LikeOtherNodes,
    /// Any that its provider sets, or where that is not known, any provider.
    Provider(Option<Cloud>),
    /// Any: nothing is known of the pool but its group.
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: Text,
    /// The kind and the namespace of the object that describes it. `None` for one that the policy declares.
    pub source: Option<(Kind, Text)>,
    pub(super) labels: BTreeMap<Text, Values>,
    pub(super) open: OpenLabels,
    pub taints: Vec<Taint>,
    /// Taints that its nodes are born with and then lose.
    pub startup_taints: Vec<Taint>,
    /// Otherwise it counts only for its start-up taints.
    adds_nodes: bool,
    pub limits: Limits,
}

const KUBELET_LABELS: &[&str] = &[names::OS, names::ARCH, names::HOSTNAME];

impl Pool {
    pub fn new(name: Text, labels: &Labels, any_value: &[Text], taints: Vec<Taint>, open: OpenLabels) -> Self {
        let any = any_value.iter().map(|key| (key, Values::present()));
        let labels = any.chain(labels.iter().map(|(key, value)| (key, Values::exactly(value))));
        let labels = labels.map(|(key, values)| (names::stable_label(key).into(), values)).collect();
        Self {
            name,
            source: None,
            labels,
            open,
            taints,
            startup_taints: Vec::new(),
            adds_nodes: true,
            limits: Limits::default(),
        }
    }

    pub fn with_one_of(mut self, key: &str, choices: &[Text]) -> Self {
        let mut values = Values::anything();
        values.keep_only(choices);
        self.labels.insert(names::stable_label(key).into(), values);
        self
    }

    fn values(&self, key: &str) -> Values {
        let key = names::stable_label(key);
        let is_open = match self.open {
            OpenLabels::Cloud | OpenLabels::LikeOtherNodes => is_cloud_label(key),
            OpenLabels::Provider(own) => {
                is_provider_label(key) && own.zip(Cloud::of_label(key)).is_none_or(|(own, its)| own == its)
            }
            OpenLabels::All => true,
        };
        if let Some(values) = self.labels.get(key) {
            values.clone()
        } else if KUBELET_LABELS.contains(&key) {
            Values::present()
        } else if is_open {
            Values::anything()
        } else {
            Values::missing()
        }
    }

    /// The values that the pool lists for a label.
    pub fn listed(&self, key: &str) -> impl Iterator<Item = &Text> + use<'_> {
        self.labels.get(names::stable_label(key)).into_iter().flat_map(Values::listed)
    }

    /// Whether a new node could have this label, with one of these values.
    pub fn may_have(&self, key: &str, choices: &[Text]) -> bool {
        let mut values = self.values(key);
        values.keep_only(choices);
        !values.is_empty()
    }

    /// Whether every new node has.
    pub fn always_has(&self, key: &str, choices: &[Text]) -> bool {
        let mut others = self.values(key);
        others.require(&Requirement::new(key, Operator::NotIn, choices.iter().cloned()));
        others.is_empty()
    }

    /// Whether the pool's own description says anything of a label.
    pub fn mentions(&self, key: &str) -> bool {
        self.labels.contains_key(names::stable_label(key))
    }
}

/// A node that a pool would add, narrowed by each constraint that it has to pass.
pub struct NewNode<'a> {
    pub pool: &'a Pool,
    budget: &'a Budget,
    present: &'a NodeIndex,
    trunk: Option<&'a Self>,
    narrowed: HashMap<Text, Values>,
}

impl<'a> NewNode<'a> {
    pub fn of(pool: &'a Pool, present: &'a NodeIndex, budget: &'a Budget) -> Self {
        Self { pool, budget, present, trunk: None, narrowed: HashMap::default() }
    }

    /// The same node, to be narrowed for one of several alternatives.
    pub fn branch(&self) -> NewNode<'_> {
        NewNode { trunk: Some(self), ..NewNode::of(self.pool, self.present, self.budget) }
    }

    fn values(&self, key: &str) -> Values {
        match (self.narrowed.get(key), self.trunk) {
            (Some(values), _) => values.clone(),
            (None, Some(trunk)) => trunk.values(key),
            (None, None) if self.may_follow_other_nodes(key) => Values::anything(),
            (None, None) => self.pool.values(key),
        }
    }

    fn may_follow_other_nodes(&self, key: &str) -> bool {
        self.pool.open == OpenLabels::LikeOtherNodes
            && !self.pool.mentions(key)
            && self.present.label(key).is_some()
            && is_provider_label(key)
    }

    /// Narrows the values that a label may have. Returns whether any is left.
    pub fn narrow(&mut self, key: &str, narrow: impl FnOnce(&mut Values)) -> Budgeted<bool> {
        let key = names::stable_label(key);
        let mut values = self.narrowed.remove(key).unwrap_or_else(|| self.values(key));
        narrow(&mut values);
        self.budget.spend(12 + 3 * values.weight())?;
        let is_possible = !values.is_empty();
        self.narrowed.insert(key.into(), values);
        Ok(is_possible)
    }
}

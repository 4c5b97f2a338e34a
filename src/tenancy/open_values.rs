//! The values of the policy's key that are no guarded group's. A fence lists those that its namespace may use.

use std::collections::BTreeSet;

use super::groups::OrdinaryValues;
use super::{NamespaceAccess, Tenancy};
use crate::model::Text;
use crate::scheduling::{Cluster, Pool};

impl Tenancy {
    pub(super) fn find_ordinary_values(&self, cluster: &Cluster) -> OrdinaryValues {
        let (key, index, mut found) = (&self.policy.key, &cluster.nodes, OrdinaryValues::new());
        let is_ordinary = |value: &&Text| self.groups.by_label.of(key, value).is_empty();
        let on_nodes = index.label(key).into_iter().flat_map(|column| column.values()).map(|(value, _)| value);
        for value in on_nodes.filter(is_ordinary) {
            let nodes = index.labelled(key, [value]);
            found.insert(value.clone(), index.each(&nodes).map(|node| self.groups_of(node).next().cloned()).collect());
        }
        for pool in &cluster.pools {
            for value in pool.listed(key).filter(is_ordinary) {
                found.entry(value.clone()).or_default().insert(self.group_of_pool(pool).cloned());
            }
        }
        found
    }

    /// The guarded groups whose label a pool lists.
    pub(super) fn listed_by<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a Text> {
        let owners = &self.groups.by_label;
        owners.keys().flat_map(move |key| pool.listed(key).flat_map(move |value| owners.of(key, value)))
    }

    fn group_of_pool<'a>(&'a self, pool: &'a Pool) -> Option<&'a Text> {
        self.listed_by(pool).chain(pool.taints.iter().flat_map(|taint| self.owners_of(taint))).next()
    }
}

impl NamespaceAccess<'_> {
    /// The values of the policy's key on the nodes that the namespace may use, in order.
    pub(super) fn open_values(&self) -> Vec<Text> {
        let (key, mut open) = (&self.policy().key, BTreeSet::new());
        for label_and_taint in self
            .welcome()
            .map(|group| self.tenancy.label_and_taint(group))
            .filter(|label_and_taint| label_and_taint.label_key == *key)
        {
            open.extend(label_and_taint.label_values.iter().filter(|value| !self.is_barred_from(key, value)).cloned());
        }
        let is_open = |group: &Option<Text>| match group {
            Some(group) => self.is_welcome_in(group),
            None => self.pinned_to().is_none(),
        };
        let ordinary = self.tenancy.ordinary_values.iter().filter(|(_, groups)| groups.iter().any(is_open));
        open.extend(ordinary.map(|(value, _)| value.clone()));
        open.into_iter().collect()
    }
}

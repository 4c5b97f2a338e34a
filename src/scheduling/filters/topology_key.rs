//! The lasting part of the InterPodAffinity and PodTopologySpread filters: a node without the topology key fails
//! them wherever other pods are. Anti-affinity has no such rule.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Field, Text};
use crate::scheduling::pools::platform_keys;
use crate::scheduling::{Budgeted, NewNode, NodeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyField {
    PodAffinity(usize),
    Spread(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct TopologyKey<'a> {
    pub field: TopologyField,
    pub key: &'a Text,
}

impl<'a> Filter<'a> for TopologyKey<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let spec = &context.pod.spec;
        let affinity = spec.pod_affinity().iter().enumerate();
        let affinity =
            affinity.map(|(at, term)| Self { field: TopologyField::PodAffinity(at), key: &term.topology_key });
        let spread = spec.topology_spread_constraints.iter().enumerate().filter(|(_, spread)| spread.is_required());
        let spread = spread.map(|(at, spread)| Self { field: TopologyField::Spread(at), key: &spread.topology_key });
        Ok(context.meets_the_scheduler().then_some(affinity.chain(spread)).into_iter().flatten())
    }

    fn code(&self) -> Code {
        Code::TopologyKey
    }

    fn field(&self) -> Field {
        self.field.field()
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        match context.cluster.nodes.label(self.key) {
            Some(column) => nodes.intersect_with(&column.all),
            None => nodes.clear(),
        }
        Ok(())
    }

    /// Whoever declares a pool seldom lists a CSI driver's zone, and there may be no node to learn it from.
    fn allows_new(&self, _: &Context, node: &mut NewNode) -> Budgeted<bool> {
        Ok(platform_keys::is_provider_label(self.key) || node.narrow(self.key, |values| values.keep_present())?)
    }
}

impl TopologyField {
    /// The JSON Pointer of the term or the constraint that has the key.
    pub fn holder(self) -> String {
        match self {
            Self::PodAffinity(at) => {
                format!("/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/{at}")
            }
            Self::Spread(at) => format!("/spec/topologySpreadConstraints/{at}"),
        }
    }

    pub fn field(self) -> Field {
        Field::at(self.holder()).child("topologyKey")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    fn spread(key: &str, when: &str) -> serde_json::Value {
        json!({"topologySpreadConstraints": [{"topologyKey": key, "whenUnsatisfiable": when}]})
    }

    #[test]
    fn only_required_affinity_and_spread_need_their_key() {
        let cluster = cluster([node("a", "rack=1"), node("b", "")], []);
        for (spec, expected) in [
            (pod_terms("podAffinity", &[("db", "rack")]), "a"),
            (pod_terms("podAffinity", &[("db", "row")]), ""),
            (pod_terms("podAntiAffinity", &[("db", "rack")]), "a b"),
            (spread("rack", "DoNotSchedule"), "a"),
            (spread("rack", "ScheduleAnyway"), "a b"),
        ] {
            assert_eq!(feasible(&cluster, Code::TopologyKey, spec.clone()), expected, "{spec}");
        }
    }

    #[test]
    fn a_new_node_has_a_zone_whether_or_not_its_pool_says_so() {
        for (key, expected) in [("rack", true), ("row", false), ("topology.kubernetes.io/zone", true)] {
            assert_eq!(pool_allows("rack=1", &[], spread(key, "DoNotSchedule")), expected, "{key}");
        }
    }
}

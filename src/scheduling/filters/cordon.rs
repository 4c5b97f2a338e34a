//! The NodeUnschedulable filter.

use super::{Context, Filter, Persistence};
use crate::model::{Code, Effect, Field, Taint, Text, names};
use crate::scheduling::{Budgeted, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct Cordon;

impl<'a> Filter<'a> for Cordon {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let taint =
            Taint { key: Text::new_static(names::UNSCHEDULABLE), effect: Effect::NoSchedule, ..Taint::default() };
        let applies = context.meets_the_scheduler() && !taint.is_tolerated_by(&context.pod.spec.tolerations);
        Ok(applies.then_some(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::Cordoned
    }

    fn field(&self) -> Field {
        Field::at("/spec")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        nodes.difference_with(context.cluster.nodes.cordoned());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn a_cordon_stops_the_scheduler_unless_its_taint_is_tolerated() {
        let cluster = cluster([node("a", ""), IndexedNode { cordoned: true, ..node("b", "") }], []);
        let tolerating =
            |effect| json!({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "effect": effect}]});
        for (spec, expected) in [
            (json!({}), "a"),
            (tolerating("NoSchedule"), "a b"),
            (tolerating("NoExecute"), "a"),
            (json!({"nodeName": "b"}), "a b"),
        ] {
            assert_eq!(feasible(&cluster, Code::Cordoned, spec.clone()), expected, "{spec}");
        }
    }
}

//! The TaintToleration filter.

use super::{Context, Filter, Persistence, Reads};
use crate::model::{Code, Effect, Field, Taint, Toleration, TolerationOperator};
use crate::scheduling::{Budgeted, Column, NewNode, NodeSet, Pool, TaintKey, try_find};

/// The pod must tolerate whatever taint a node has under one key and effect.
#[derive(Clone, Copy, Debug)]
pub struct TaintToleration<'a>(pub &'a TaintKey);

impl<'a> Filter<'a> for TaintToleration<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        // The kubelet ignores NoSchedule.
        let is_scheduled = context.meets_the_scheduler();
        Ok(context
            .cluster
            .taint_keys
            .iter()
            .filter(move |taint| is_scheduled || taint.effect == Effect::NoExecute)
            .map(Self))
    }

    fn code(&self) -> Code {
        match self.0.persistence {
            Persistence::Lasting => Code::UntoleratedTaint,
            Persistence::Temporary => Code::TemporaryTaint,
        }
    }

    fn field(&self) -> Field {
        match self.0.persistence {
            Persistence::Lasting => Field::at("/spec/tolerations"),
            Persistence::Temporary => Field::at("/spec"),
        }
    }

    fn persistence(&self) -> Persistence {
        self.0.persistence
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        for column in &self.0.columns {
            if let Some(untolerated) = self.untolerated(context, column)? {
                nodes.difference_with(&untolerated);
            }
        }
        Ok(())
    }

    fn allows_new(&self, context: &Context, node: &mut NewNode) -> Budgeted<bool> {
        Ok(self.0.persistence == Persistence::Temporary || self.untolerated_in(context, node.pool)?.is_none())
    }

    /// A pool's start-up taints are temporary.
    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(match self.0.persistence {
            Persistence::Lasting => Pool::STARTUP_KINDS,
            Persistence::Temporary => &[],
        })
    }
}

impl TaintToleration<'_> {
    /// The nodes of one of its columns whose taint is not tolerated. `None` when that is none of them for certain.
    pub fn untolerated(&self, context: &Context, column: &Column) -> Budgeted<Option<NodeSet>> {
        let tolerations = &context.pod.spec.tolerations;
        context.spend(tolerations.len())?;
        let relevant = tolerations.iter().filter(|toleration| toleration.applies_to(&self.0.key, &self.0.effect));
        if relevant.clone().any(|toleration| toleration.operator == TolerationOperator::Exists) {
            return Ok(None);
        }
        let mut nodes = column.all.clone();
        let comparisons = relevant.clone().filter(|toleration| toleration.compares());
        for comparison in comparisons {
            context.spend(3 * column.steps_for_all())?;
            let accepted = column.values().filter(|(value, _)| comparison.accepts_value(value));
            accepted.for_each(|(_, members)| members.remove_from(&mut nodes));
        }
        let values = relevant.filter_map(Toleration::named_value);
        for value in values {
            context.spend(column.steps_for(std::slice::from_ref(value)))?;
            column.remove_from(value, &mut nodes);
        }
        Ok(Some(nodes))
    }

    pub fn untolerated_in<'p>(&self, context: &Context, pool: &'p Pool) -> Budgeted<Option<&'p Taint>> {
        let tolerations = &context.pod.spec.tolerations;
        let taints = pool.taints.iter().filter(|taint| taint.key == self.0.key && taint.effect == self.0.effect);
        try_find(taints, |taint| {
            context.spend(tolerations.len())?;
            Ok(!taint.is_tolerated_by(tolerations))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn every_blocking_taint_must_be_tolerated() {
        let nodes = [
            tainted("a", &["k=v:NoSchedule"]),
            tainted("b", &["k=w:NoSchedule", "k=w:NoExecute"]),
            tainted("c", &["k=v:PreferNoSchedule"]),
            tainted("d", &["k=v:NoSchedule", "k=w:NoSchedule"]),
        ];
        let cluster = cluster(nodes, []);
        for (tolerations, expected) in [
            (json!([]), "c"),
            (json!([{"key": "k", "value": "v"}]), "a c"),
            (json!([{"key": "k", "value": "w", "effect": "NoSchedule"}]), "c"),
            (json!([{"key": "k", "value": "w"}]), "b c"),
            (json!([{"key": "k", "operator": "Exists", "effect": "NoSchedule"}]), "a c d"),
            (json!([{"operator": "Exists"}]), "a b c d"),
        ] {
            let spec = json!({"tolerations": tolerations});
            assert_eq!(feasible(&cluster, Code::UntoleratedTaint, spec), expected, "{tolerations}");
        }
        assert_eq!(feasible(&cluster, Code::UntoleratedTaint, json!({"nodeName": "a"})), "a c d");
    }

    #[test]
    fn gt_and_lt_compare_the_taints_value_with_the_tolerations() {
        let values = ["0", "800", "950", "0950", "high", "99999999999999999999"];
        let cluster = cluster(values.map(|value| tainted(value, &[&format!("sla={value}:NoSchedule")])), []);
        for (operator, bound, expected) in [
            ("Gt", "900", "950"),
            ("Gt", "950", ""),
            ("Gt", "-1", "0 800 950"),
            ("Lt", "950", "0 800"),
            ("Gt", "0900", ""),
            ("Gt", "+900", ""),
            ("Gt", "-0", ""),
            ("Lt", "", ""),
        ] {
            let spec = json!({"tolerations": [{"key": "sla", "operator": operator, "value": bound}]});
            assert_eq!(feasible(&cluster, Code::UntoleratedTaint, spec.clone()), expected, "{operator} {bound}");
            assert_eq!(pool_allows("", &["sla=950:NoSchedule"], spec), expected.contains("950"), "{operator} {bound}");
        }
    }

    #[test]
    fn a_node_condition_is_a_temporary_taint() {
        let cluster = cluster([tainted("a", &["node.kubernetes.io/not-ready:NoSchedule"]), node("b", "")], []);
        assert_eq!(feasible(&cluster, Code::UntoleratedTaint, json!({})), "a b");
        assert_eq!(feasible(&cluster, Code::TemporaryTaint, json!({})), "b");
    }

    #[test]
    fn only_a_lasting_taint_closes_a_pool() {
        for (taint, tolerations, expected) in [
            ("k=v:NoSchedule", json!([]), false),
            ("k=v:NoSchedule", json!([{"key": "k", "value": "v"}]), true),
            ("k=v:PreferNoSchedule", json!([]), true),
            ("node.cilium.io/agent-not-ready:NoExecute", json!([]), true),
        ] {
            assert_eq!(pool_allows("", &[taint], json!({"tolerations": tolerations})), expected, "{taint}");
        }
    }
}

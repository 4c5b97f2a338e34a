//! The PodTopologySpread filter.

use foldhash::HashMap;

use super::node_affinity::NodeAffinity;
use super::node_selector::NodeSelector;
use super::taints::TaintToleration;
use super::topology_key::{TopologyField, TopologyKey};
use super::{Context, Filter, Persistence, PodRule, Reads, pod_terms};
use crate::model::{Code, Field, Kind, Labels, NodeInclusionPolicy, Spread, Text};
use crate::scheduling::{BoundPods, Budgeted, Column, NodeSet};

/// The pod must not raise any DoNotSchedule constraint's skew above its limit.
#[derive(Clone, Copy, Debug)]
pub struct TopologySpread<'a>(&'a BoundPods);

/// How the pods that one constraint selects are spread today.
pub struct Skew<'a> {
    pub spread: &'a Spread,
    pub column: &'a Column,
    /// The nodes whose domains count.
    pub counted: NodeSet,
    /// For the domains that have any.
    pub counts: HashMap<&'a Text, i64>,
    pub emptiest: i64,
    selects_itself: bool,
}

impl Skew<'_> {
    pub fn drop_crowded(&self, nodes: &mut NodeSet) {
        for (domain, count) in &self.counts {
            if count + i64::from(self.selects_itself) - self.emptiest > self.spread.max_skew {
                self.column.remove_from(domain, nodes);
            }
        }
    }
}

impl TopologySpread<'_> {
    pub fn each_skew<'c>(&self, context: &Context<'c>, mut visit: impl FnMut(Skew<'c>)) -> Budgeted<()> {
        let all = context.cluster.nodes.all();
        // Only nodes that have every constraint's key are counted for any of them.
        let keys = TopologyKey::constraints(context)?.filter(|key| matches!(key.field, TopologyField::Spread(_)));
        let keyed = context.feasible(keys, all)?;
        let selected = context.feasible_by::<NodeAffinity>(&context.feasible_by::<NodeSelector>(all)?)?;
        let tolerated = context.feasible_by::<TaintToleration>(all)?;

        let required = context.pod.spec.topology_spread_constraints.iter().filter(|spread| spread.is_required());
        for spread in required {
            context.spend(spread.weight() + 3 * context.cluster.nodes.set_steps())?;
            let mut counted = keyed.clone();
            if spread.node_affinity_policy != NodeInclusionPolicy::Ignore {
                counted.intersect_with(&selected);
            }
            if spread.node_taints_policy == NodeInclusionPolicy::Honor {
                counted.intersect_with(&tolerated);
            }
            if let Some(skew) = skew(context, self.0, spread, counted)? {
                visit(skew);
            }
        }
        Ok(())
    }
}

impl<'a> Filter<'a> for TopologySpread<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let applies = context.pod.spec.topology_spread_constraints.iter().any(Spread::is_required);
        let bound_pods = if applies { context.bound_pods() } else { None };
        Ok(bound_pods.map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::TopologySpread
    }

    fn field(&self) -> Field {
        Field::at("/spec/topologySpreadConstraints")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        self.each_skew(context, |skew| skew.drop_crowded(nodes))
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, context: &Context<'a>) -> Reads<'a> {
        let required = context.pod.spec.topology_spread_constraints.iter().filter(|spread| spread.is_required());
        Reads::kinds(&[Kind::Pod]).by_rules(required.map(PodRule::Spread))
    }
}

fn skew<'a>(
    context: &Context<'a>,
    bound_pods: &BoundPods,
    spread: &'a Spread,
    counted: NodeSet,
) -> Budgeted<Option<Skew<'a>>> {
    let (index, pod) = (&context.cluster.nodes, context.pod);
    let own = &pod.metadata.labels;
    let (Some(selector), Some(column)) = (&spread.label_selector, index.label(&spread.topology_key)) else {
        return Ok(None);
    };
    // The scheduler counts no pod for a selector that is empty once `matchLabelKeys` is merged in.
    if selector.is_empty() && spread.match_label_keys.iter().all(|key| own.get(key).is_none()) {
        return Ok(None);
    }
    let selects =
        |labels: &Labels| selector.matches(labels) && pod_terms::shares_values(&spread.match_label_keys, own, labels);
    let weight = spread.weight();
    let mut counts = HashMap::<&Text, i64>::default();
    context.spend(4 * weight)?;
    for (class, hosts) in bound_pods.classes().candidates(&[selector], Some(&[&pod.metadata.namespace])) {
        context.spend(2 + weight)?;
        if class.terminating || class.namespace != pod.metadata.namespace || !selects(&class.labels) {
            continue;
        }
        context.spend(12 * hosts.len())?;
        for slot in hosts.iter().filter_map(|name| index.slot(name)).filter(|slot| counted.contains(*slot)) {
            if let Some(domain) = index.at(slot).and_then(|node| node.labels.get(&spread.topology_key)) {
                *counts.entry(domain).or_default() += 1;
            }
        }
    }
    context.spend(column.steps_for_all())?;
    // One domain more than those with pods is enough to know that the emptiest has none.
    let domains = column.values().filter(|(_, members)| members.meets(&counted)).take(counts.len() + 1).count();
    let has_empty_domain = domains > counts.len() || (domains as i64) < spread.min_domains.unwrap_or(1);
    let emptiest = if has_empty_domain { 0 } else { counts.values().copied().min().unwrap_or(0) };
    Ok(Some(Skew { spread, column, counted, counts, emptiest, selects_itself: selects(own) }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn the_skew_is_counted_over_the_domains_that_the_policies_include() {
        let closed = IndexedNode { taints: vec!["k:NoSchedule".parse().unwrap()], ..node("c", "zone=3") };
        let nodes = [node("a", "zone=1,disk=ssd"), node("b", "zone=2,disk=ssd"), closed];
        let cluster = cluster(nodes, ["a", "a", "b"].map(|node| bound(node, APP, json!({}))));
        for (selector, settings, expected) in [
            (json!({}), json!({}), "c"),
            (json!({}), json!({"maxSkew": 2}), "b c"),
            (json!({}), json!({"nodeTaintsPolicy": "Honor"}), "b c"),
            (json!({}), json!({"nodeTaintsPolicy": "Honor", "minDomains": 3}), "c"),
            (json!({"disk": "ssd"}), json!({}), "b c"),
            (json!({"disk": "ssd"}), json!({"nodeAffinityPolicy": "Ignore"}), "c"),
            (json!({}), json!({"whenUnsatisfiable": "ScheduleAnyway"}), "a b c"),
            (json!({}), json!({"labelSelector": null}), "a b c"),
        ] {
            let mut spread = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"});
            spread["labelSelector"] = json!({"matchLabels": {"app": APP}});
            json_patch::merge(&mut spread, &settings);
            let spec = json!({"nodeSelector": selector, "topologySpreadConstraints": [spread]});
            assert_eq!(feasible(&cluster, Code::TopologySpread, spec), expected, "{selector} {settings}");
        }
    }
}

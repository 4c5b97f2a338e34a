//! Required pod anti-affinity, which is half of the InterPodAffinity filter.

use std::collections::BTreeSet;

use super::{Context, Filter, Persistence, PodRule, Reads, pod_terms};
use crate::model::{Code, Field, Text};
use crate::scheduling::{BoundPods, Budgeted, EquivalenceClass, NodeSet};

/// The node must not be in a domain with a pod that this one avoids, or that avoids this one.
#[derive(Clone, Copy, Debug)]
pub struct PodAntiAffinity<'a>(&'a BoundPods);

impl<'a> Filter<'a> for PodAntiAffinity<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(context.bound_pods().map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::PodAntiAffinity
    }

    fn field(&self) -> Field {
        Field::at("/spec/affinity/podAntiAffinity")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let (cluster, pod) = (context.cluster, context.pod);
        for term in pod.spec.pod_anti_affinity() {
            context.spend(term.weight())?;
            let hosts = pod_terms::hosts(context, self.0, std::slice::from_ref(term))?;
            nodes.difference_with(&pod_terms::domains(context, &term.topology_key, hosts)?);
        }
        let (classes, labels) = (self.0.classes(), &pod.metadata.labels);
        if classes.any_avoid() {
            context.spend(8 * labels.len())?;
            drop_avoiding(context, classes.avoiding(Some(&pod.metadata.namespace), labels), nodes)?;
        }
        // What other tenants have stored must not cost this pod its verdict, so past their share it is passed over.
        if classes.any_avoid_widely() {
            let share = cluster.review_budget().fifth();
            let _ = drop_avoiding(&Context { budget: &share, ..*context }, classes.avoiding(None, labels), nodes);
            context.budget.take_on(&share)?;
        }
        Ok(())
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, context: &Context<'a>) -> Reads<'a> {
        let terms = context.pod.spec.pod_anti_affinity();
        Reads::kinds(pod_terms::kinds_read(terms))
            .precautionary(terms.is_empty())
            .by_rules(terms.iter().map(PodRule::AntiAffinity))
    }
}

/// Takes out of `nodes` the domains of the bound pods whose anti-affinity matches the new pod.
fn drop_avoiding<'p>(
    context: &Context,
    classes: impl Iterator<Item = (&'p EquivalenceClass, &'p [Text])>,
    nodes: &mut NodeSet,
) -> Budgeted<()> {
    for (class, hosts) in classes {
        context.spend(2)?;
        let mut keys = BTreeSet::new();
        for term in &class.anti_affinity {
            context.spend(term.weight())?;
            if pod_terms::matches_the_new_pod(context, term, &class.namespace) && keys.insert(&term.topology_key) {
                nodes.difference_with(&pod_terms::domains(context, &term.topology_key, hosts)?);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    fn zones() -> [IndexedNode; 4] {
        [node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2"), node("d", "")]
    }

    #[test]
    fn each_term_rules_out_the_domains_of_the_pods_that_it_matches() {
        let cluster = cluster(zones(), [bound("a", "db", json!({})), bound("c", "cache", json!({}))]);
        for (terms, expected) in [
            (&[("db", "zone")][..], "c d"),
            (&[("db", "zone"), ("cache", "zone")], "d"),
            (&[("db", "rack")], "a b c d"),
            (&[("queue", "zone")], "a b c d"),
        ] {
            let spec = pod_terms("podAntiAffinity", terms);
            assert_eq!(feasible(&cluster, Code::PodAntiAffinity, spec), expected, "{terms:?}");
        }
    }

    #[test]
    fn a_bound_pods_terms_count_against_the_new_one() {
        for (avoided, expected) in [(APP, "c d"), ("queue", "a b c d")] {
            let cluster = cluster(zones(), [bound("a", "db", pod_terms("podAntiAffinity", &[(avoided, "zone")]))]);
            assert_eq!(feasible(&cluster, Code::PodAntiAffinity, json!({})), expected, "{avoided}");
        }
    }
}

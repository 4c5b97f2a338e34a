//! Required pod affinity, which is half of the InterPodAffinity filter.

use super::{Context, Filter, Persistence, PodRule, Reads, pod_terms};
use crate::model::{Code, Field};
use crate::scheduling::{BoundPods, Budgeted, NodeSet};

/// For every term, the node must be in a domain with a pod that matches all the terms.
#[derive(Clone, Copy, Debug)]
pub struct PodAffinity<'a>(&'a BoundPods);

impl<'a> Filter<'a> for PodAffinity<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let bound_pods = if context.pod.spec.pod_affinity().is_empty() { None } else { context.bound_pods() };
        Ok(bound_pods.map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::PodAffinity
    }

    fn field(&self) -> Field {
        Field::at("/spec/affinity/podAffinity")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let (cluster, pod) = (context.cluster, context.pod);
        let terms = pod.spec.pod_affinity();
        let hosts = pod_terms::hosts(context, self.0, terms)?;
        let (mut near, mut any_match) = (nodes.clone(), false);
        for term in terms {
            context.spend(term.weight())?;
            let domains = pod_terms::domains(context, &term.topology_key, hosts.iter().copied())?;
            any_match |= !domains.is_clear();
            near.intersect_with(&domains);
        }
        // The first pod of a set that is affine to itself may go anywhere, or the set could never start.
        if any_match || !terms.iter().all(|term| pod_terms::matches_sibling(cluster, pod, term, &pod.metadata.labels)) {
            *nodes = near;
        }
        Ok(())
    }

    fn reads(&self, context: &Context<'a>) -> Reads<'a> {
        let terms = context.pod.spec.pod_affinity();
        Reads::kinds(pod_terms::kinds_read(terms)).by_rules(terms.iter().map(PodRule::Affinity))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::Code;
    use crate::scheduling::filters::testing::*;

    #[test]
    fn one_pod_must_match_every_term_unless_the_new_one_is_the_first_of_its_set() {
        let nodes = [node("a", "zone=1,rack=1"), node("b", "zone=1,rack=2"), node("c", "zone=2,rack=3")];
        let cluster = cluster(nodes, [bound("a", "db", json!({})), bound("b", "cache", json!({}))]);
        for (terms, expected) in [
            (&[("db", "zone")][..], "a b"),
            (&[("db", "zone"), ("db", "rack")], "a"),
            (&[("db", "zone"), ("cache", "zone")], ""),
            (&[("queue", "zone")], ""),
            (&[(APP, "zone")], "a b c"),
        ] {
            assert_eq!(feasible(&cluster, Code::PodAffinity, pod_terms("podAffinity", terms)), expected, "{terms:?}");
        }
    }
}

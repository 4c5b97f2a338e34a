//! How many items the parts of a pod hold, which is what it costs to copy or to match them.

use crate::model::{Container, LabelSelector, PodSpec, PodTerm, Requirement, ResourceRequirements, Spread, Term};

fn of_requirements(requirements: &[Requirement]) -> usize {
    requirements.iter().map(|requirement| 1 + requirement.values.len()).sum()
}

impl Term {
    pub fn weight(&self) -> usize {
        1 + of_requirements(&self.match_expressions) + of_requirements(&self.match_fields)
    }
}

impl LabelSelector {
    pub fn weight(&self) -> usize {
        self.match_labels.len() + of_requirements(&self.match_expressions)
    }
}

impl PodTerm {
    pub fn weight(&self) -> usize {
        let selectors = self.label_selector.iter().chain(&self.namespace_selector);
        let keys = self.match_label_keys.len() + self.mismatch_label_keys.len();
        2 + selectors.map(LabelSelector::weight).sum::<usize>() + self.namespaces.len() + keys
    }
}

impl Spread {
    pub fn weight(&self) -> usize {
        2 + self.label_selector.as_ref().map_or(0, LabelSelector::weight) + self.match_label_keys.len()
    }
}

impl ResourceRequirements {
    pub fn weight(&self) -> usize {
        self.requests.len() + self.limits.len()
    }
}

impl PodSpec {
    /// Of its containers, resources and ports.
    pub fn demand_weight(&self) -> usize {
        let of_container = |container: &Container| {
            let features = container.restart_policy_rules.len() + container.volume_mounts.0.len();
            1 + container.resources.weight() + container.ports.len() + features
        };
        self.all_containers().map(of_container).sum::<usize>() + self.resources.weight() + self.overhead.len()
    }

    pub fn node_affinity_weight(&self) -> usize {
        let preferred = self.node_affinity().into_iter().flat_map(|affinity| &affinity.preferred);
        self.terms().unwrap_or_default().iter().chain(preferred.map(|term| &term.preference)).map(Term::weight).sum()
    }

    pub fn weight(&self) -> usize {
        let sides = self.affinity.iter().flat_map(|each| each.pod_affinity.iter().chain(&each.pod_anti_affinity));
        let preferred = sides.flat_map(|side| &side.preferred).map(|each| &each.pod_affinity_term);
        let required = self.pod_affinity().iter().chain(self.pod_anti_affinity());
        let pod_terms = required.chain(preferred).map(PodTerm::weight);
        let spread = self.topology_spread_constraints.iter().map(Spread::weight);
        let lists = self.node_selector.len()
            + self.tolerations.len()
            + self.scheduling_gates.len()
            + self.volumes.claims.len()
            + self.resource_claims.len();
        lists + self.demand_weight() + self.node_affinity_weight() + pod_terms.chain(spread).sum::<usize>()
    }
}

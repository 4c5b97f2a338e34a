//! Pools: the nodes that an autoscaler could add.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::values::Values;
use super::{Cluster, Constraint, node_affinity};
use crate::model::{Labels, Operator, PodSpec, Taint, Term, Text, names};

/// Which labels a new node may turn out to have although its pool does not list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenLabels {
    /// Those that every kubelet sets.
    Kubelet,
    /// Those too that a cloud or its autoscaler sets.
    Provider,
    /// Any: nothing is known of the pool but its group.
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: Text,
    pub(super) labels: BTreeMap<Text, Values>,
    pub(super) open: OpenLabels,
    pub taints: Vec<Taint>,
    pub(super) startup_taints: Vec<Taint>,
}

const KUBELET_LABELS: &[&str] = &["kubernetes.io/os", "kubernetes.io/arch", names::HOSTNAME];
const PROVIDER_LABELS: &[&str] = &["node.kubernetes.io/instance-type", "node.kubernetes.io/windows-build", "agentpool"];
/// A key under one of these domains, or under a subdomain of one.
const PROVIDER_DOMAINS: &[&str] = &[
    "topology.kubernetes.io",
    "karpenter.sh",
    "cluster.x-k8s.io",
    "k8s.aws",
    "amazonaws.com",
    "csi.aws.com",
    "azure.com",
    "k8s.gcp",
    "cloud.google.com",
    "gke.io",
    "k8s.alibabacloud",
    "oraclecloud.com",
];

fn is_provider_label(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let under = |parent: &&str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    // Each Karpenter provider keeps its instance labels under a domain that begins with `karpenter.`.
    PROVIDER_LABELS.contains(&key) || PROVIDER_DOMAINS.iter().any(under) || domain.starts_with("karpenter.")
}

impl Pool {
    pub fn new(name: Text, labels: &Labels, any_value: &[Text], taints: Vec<Taint>, open: OpenLabels) -> Self {
        let any = any_value.iter().map(|key| (key, Values::present()));
        let labels = any.chain(labels.iter().map(|(key, value)| (key, Values::exactly(value))));
        let labels = labels.map(|(key, values)| (names::stable_label(key).into(), values)).collect();
        Self { name, labels, open, taints, startup_taints: Vec::new() }
    }

    fn values(&self, key: &str) -> Values {
        let key = names::stable_label(key);
        match (self.labels.get(key), self.open) {
            (Some(values), _) => values.clone(),
            _ if KUBELET_LABELS.contains(&key) => Values::present(),
            (_, OpenLabels::All) => Values::anything(),
            (_, OpenLabels::Provider) if is_provider_label(key) => Values::anything(),
            _ => Values::missing(),
        }
    }

    /// The values that the pool lists for a label.
    pub fn listed(&self, key: &str) -> impl Iterator<Item = &Text> + use<'_> {
        self.labels.get(names::stable_label(key)).into_iter().flat_map(Values::listed)
    }

    /// Whether a new node could pass all of these at once. A pool's node size is not known, so requests pass.
    pub fn allows<'a>(&self, constraints: impl IntoIterator<Item = Constraint<'a>>) -> bool {
        self.allows_beside(&Labels::default(), constraints)
    }

    fn allows_beside<'a>(&self, selector: &Labels, constraints: impl IntoIterator<Item = Constraint<'a>>) -> bool {
        let mut seen = HashMap::<&str, Values>::default();
        for constraint in constraints {
            let key = match constraint {
                // No autoscaler makes a node of a given name.
                Constraint::NodeName(_) => return false,
                Constraint::Field { requirement: r, .. } if r.operator == Operator::In => return false,
                Constraint::Field { requirement, .. } if node_affinity::field_value(requirement).is_none() => {
                    return false;
                }
                Constraint::Selector { key, .. } if key == names::HOSTNAME => return false,
                Constraint::Expression { requirement: r, .. }
                    if r.key == names::HOSTNAME && r.operator == Operator::In =>
                {
                    return false;
                }
                // Whoever declares a pool seldom lists its zone, yet in a cloud every node has one.
                Constraint::TopologyKey { key, .. } if is_provider_label(names::stable_label(key)) => continue,
                _ => constraint.label_key(),
            };
            let Some(key) = key else { continue };
            let values = seen.entry(names::stable_label(key)).or_insert_with(|| {
                let mut values = self.values(key);
                selector.get(key).inspect(|value| values.keep_only(std::slice::from_ref(value)));
                values
            });
            match constraint {
                Constraint::Selector { value, .. } => values.keep_only(std::slice::from_ref(value)),
                Constraint::Expression { requirement, .. } => values.require(requirement),
                _ => values.keep_present(),
            }
        }
        seen.values().all(|values| !values.is_empty())
    }

    pub fn untolerated<'a>(&'a self, cluster: &Cluster, pod: &PodSpec) -> impl Iterator<Item = &'a Taint> {
        self.taints.iter().filter(|t| cluster.lasts(&t.key, &t.effect) && !t.is_tolerated_by(&pod.tolerations))
    }

    /// Whether a new node of this pool could run the pod.
    pub fn admits(&self, cluster: &Cluster, pod: &PodSpec) -> bool {
        let term_passes = |(at, term): (usize, &Term)| {
            !term.is_empty() && self.allows_beside(&pod.node_selector, Constraint::of_term(at, term))
        };
        self.untolerated(cluster, pod).next().is_none()
            && self.allows(Constraint::of_selector(pod).chain(Constraint::of_topology(pod)))
            && pod.terms().is_none_or(|terms| terms.iter().enumerate().any(term_passes))
    }
}

//! What a filter reads beside the nodes.

use crate::model::{Kind, LabelSelector, Labels, PodTerm, Spread, Text};

pub struct Reads<'a> {
    /// The watched kinds.
    pub kinds: &'static [Kind],
    /// The pod has asked for nothing that depends on them, so a verdict without them is not called unchecked.
    pub is_a_precaution: bool,
    pub pod_rules: Vec<PodRule<'a>>,
}

impl<'a> Reads<'a> {
    pub fn kinds(kinds: &'static [Kind]) -> Self {
        Self { kinds, is_a_precaution: false, pod_rules: Vec::new() }
    }

    pub fn precautionary(self, is_a_precaution: bool) -> Self {
        Self { is_a_precaution, ..self }
    }

    pub fn by_rules(self, pod_rules: impl Iterator<Item = PodRule<'a>>) -> Self {
        Self { pod_rules: pod_rules.collect(), ..self }
    }
}

/// A rule by which the pods on other nodes decide whether a node passes.
#[derive(Clone, Copy, Debug)]
pub enum PodRule<'a> {
    Affinity(&'a PodTerm),
    AntiAffinity(&'a PodTerm),
    Spread(&'a Spread),
}

impl<'a> PodRule<'a> {
    pub fn topology_key(&self) -> &'a Text {
        match self {
            Self::Affinity(term) | Self::AntiAffinity(term) => &term.topology_key,
            Self::Spread(spread) => &spread.topology_key,
        }
    }

    pub fn selector(&self) -> Option<&'a LabelSelector> {
        match self {
            Self::Affinity(term) | Self::AntiAffinity(term) => term.label_selector.as_ref(),
            Self::Spread(spread) => spread.label_selector.as_ref(),
        }
    }

    /// By its label selector alone.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector().is_some_and(|selector| selector.matches(labels))
    }

    pub fn weight(&self) -> usize {
        match self {
            Self::Affinity(term) | Self::AntiAffinity(term) => term.weight(),
            Self::Spread(spread) => spread.weight(),
        }
    }

    /// Whether a pod that it selects can open a node by arriving, and close one by leaving.
    pub fn needs_other_pods(&self) -> bool {
        !matches!(self, Self::AntiAffinity(_))
    }

    /// Whether closing a node that has no pod of its own namespace could make it fail elsewhere.
    pub fn rests_on_any_node(&self) -> bool {
        match self {
            Self::Affinity(term) => !term.stays_at_home(),
            Self::AntiAffinity(_) => false,
            Self::Spread(spread) => spread.min_domains.is_some_and(|least| least > 1),
        }
    }
}

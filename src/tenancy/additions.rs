//! What berth adds to a pod. It never changes or removes anything.

use super::{Breach, NamespaceAccess};
use crate::model::{Labels, PodSpec, PreferredTerm, Requirement, Term, Toleration};

/// A fence repeats its values in every term. These must stay within what berth decodes of a pod.
const MAX_ADDED_VALUES: usize = 200_000;
/// The most that an API server sends to etcd, so no pod that could be stored is refused for this.
const MAX_ADDED_BYTES: usize = 2 << 20;

pub(super) const PREFERENCE_WEIGHT: i64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Additions {
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    /// Required terms to append: all of them for a pod that had none, or else repeats with another pin or fence.
    pub terms: Vec<Term>,
    /// Requirements to AND into the required terms at these positions.
    pub requirements: Vec<(usize, Requirement)>,
    pub preferred: Option<PreferredTerm>,
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The pin or the fence.
    pub fn confinement(&self) -> Option<&Requirement> {
        let added = self.requirements.iter().map(|(_, requirement)| requirement);
        added.chain(self.terms.iter().flat_map(|term| &term.match_expressions)).next()
    }

    pub fn apply(&self, pod: &mut PodSpec) {
        pod.tolerations.extend_from_slice(&self.tolerations);
        pod.node_selector.fill_from(&self.node_selector);
        if !self.terms.is_empty() {
            pod.terms_mut().extend_from_slice(&self.terms);
        }
        for (at, requirement) in &self.requirements {
            if let Some(term) = pod.terms_mut().get_mut(*at) {
                term.match_expressions.push(requirement.clone());
            }
        }
        if let Some(term) = &self.preferred {
            pod.node_affinity_mut().preferred.push(term.clone());
        }
    }

    pub(super) fn tolerate(&mut self, pod: &PodSpec, toleration: Toleration) {
        if !pod.tolerations.iter().chain(&self.tolerations).any(|present| present.covers(&toleration)) {
            self.tolerations.push(toleration);
        }
    }
}

impl NamespaceAccess<'_> {
    /// The tolerations that the namespace's group gives its pods. One that names a group which has since come to be
    /// guarded is left out, or berth would deny the pod for its own patch.
    pub fn group_tolerations(&self) -> impl Iterator<Item = Toleration> {
        let own = self.label_and_taint().map(|label_and_taint| label_and_taint.toleration());
        let extra = self.settings.iter().flat_map(|group| &group.tolerations).map(Toleration::from);
        own.into_iter().chain(extra.filter(|toleration| !self.is_for_a_foreign_group(toleration)))
    }

    /// What a new pod or a DaemonSet's template gets. A pod that has it all already gets nothing.
    pub fn additions(&self, pod: &PodSpec) -> Result<Additions, Breach> {
        let mut additions = Additions::default();
        if self.exempt {
            return Ok(additions);
        }
        self.add_legacy(pod, &mut additions)?;
        if self.policy().hardware_tolerations {
            additions.tolerations.extend(pod.missing_hardware_tolerations());
        }
        self.confine(pod, additions)
    }

    pub fn has_all_additions(&self, pod: &PodSpec) -> bool {
        self.additions(pod).is_ok_and(|missing| missing.is_empty())
    }

    fn confine(&self, pod: &PodSpec, mut additions: Additions) -> Result<Additions, Breach> {
        for toleration in self.group_tolerations() {
            // A wildcard does not stand in for these: the pod should say which group it belongs to.
            let mut present = pod.tolerations.iter().chain(&additions.tolerations);
            let alike = |other: &Toleration| other.key == toleration.key && other.value == toleration.value;
            if !present.any(|other| alike(other) && other.covers(&toleration)) {
                additions.tolerations.push(toleration);
            }
        }
        if let (Some(label_and_taint), None) = (self.label_and_taint(), self.pinned_to()) {
            let preference = Term::of(label_and_taint.requirement());
            let mut present = pod.node_affinity().into_iter().flat_map(|affinity| &affinity.preferred);
            if !present.any(|term| term.preference == preference) {
                additions.preferred = Some(PreferredTerm { weight: PREFERENCE_WEIGHT, preference });
            }
        }
        let Some(confinement) = self.confinement(pod.tolerations.iter().chain(&additions.tolerations)) else {
            return Ok(additions);
        };
        let mut selector = pod.node_selector.clone();
        selector.fill_from(&additions.node_selector);
        let Some(terms) = pod.terms() else {
            let (any_node, ways) = (Term::default(), confinement.ways(&Term::default(), &selector));
            additions.terms = ways.into_iter().filter(|way| !way.is_empty()).map(|way| any_node.and(way)).collect();
            return Ok(additions);
        };
        let mut size = Size::default();
        // An empty term matches no node, and adding to it would widen it.
        for (at, term) in pod.stated_terms() {
            let mut ways = confinement.ways(term, &selector).into_iter();
            for requirement in ways.next().unwrap_or_default() {
                size.add(&requirement);
                additions.requirements.push((at, requirement));
            }
            for repeat in ways.map(|way| term.and(way)) {
                repeat.requirements().for_each(|requirement| size.add(requirement));
                additions.terms.push(repeat);
            }
            if size.values > MAX_ADDED_VALUES || size.bytes > MAX_ADDED_BYTES {
                return Err(Breach::TooManyTerms(terms.len()));
            }
        }
        Ok(additions)
    }

    /// Roughly what it costs to mutate and check a pod. That is always done in full, so it is only ever estimated.
    pub fn steps_for(&self, pod: &PodSpec) -> usize {
        let (groups, hosts) = (self.tenancy.guarded().len(), self.pinned_to().map_or(0, |_| self.hosts().len()));
        let may_be_fenced =
            self.pinned_to().is_none() && pod.tolerations.iter().any(|toleration| self.is_broad(toleration));
        let per_term = 40
            + 4 * if may_be_fenced {
                groups + self.tenancy.ordinary_values.len()
            } else {
                hosts + self.tenancy.rivals.len()
            };
        pod.weight()
            + per_term * pod.terms().map_or(1, <[Term]>::len)
            + hosts * pod.tolerations.len()
            + self.legacy_steps(pod)
    }
}

#[derive(Default)]
struct Size {
    values: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, Requirement { key, values, .. }: &Requirement) {
        self.values += values.len();
        self.bytes += key.len() + values.iter().map(|value| value.len() + 2).sum::<usize>();
    }
}

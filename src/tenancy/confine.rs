//! The pin and the fence: the node affinity that keeps a pod on nodes that its namespace may use.
//!
//! The mutator adds what [`Confinement::gap`] finds missing, and the validator refuses a pod for which it finds
//! anything, so the two cannot disagree.

use foldhash::HashSet;

use super::Standing;
use crate::model::{Effect, Operator, PodSpec, Requirement, Taint, Term, Text, Toleration};

/// What every term of one pod's required affinity must imply.
pub(super) struct Confinement<'a> {
    standing: Standing<'a>,
    /// `In` the groups to stay on, or `NotIn` those to stay off.
    pub requirement: Requirement,
}

impl<'a> Standing<'a> {
    /// Whether a toleration could lift a group's taint. PreferNoSchedule keeps nobody off to begin with.
    pub fn concerns_groups(&self, toleration: &Toleration) -> bool {
        (toleration.key.is_empty() || toleration.key == *self.key()) && toleration.effect != Effect::PreferNoSchedule
    }

    /// A wildcard or key-only toleration, or one whose operator is new to berth: it may open any group.
    pub(super) fn is_broad(&self, toleration: &Toleration) -> bool {
        self.concerns_groups(toleration) && toleration.named_value().is_none()
    }

    /// The foreign group that a toleration names.
    pub(super) fn foreign_in<'t>(&self, toleration: &'t Toleration) -> Option<&'t Text> {
        toleration.named_value().filter(|group| self.concerns_groups(toleration) && self.is_foreign(group))
    }

    /// For a pinned namespace: its own group, and those that it is a guest of and that the pod opts into.
    pub fn pinned_groups<'t>(&self, tolerations: impl Iterator<Item = &'t Toleration> + Clone) -> Option<Vec<Text>> {
        let own = self.pinned_to()?;
        let opts_into = |group: &&Text| {
            [Effect::NoSchedule, Effect::NoExecute].into_iter().any(|effect| {
                let taint = Taint { key: self.key().clone(), value: (*group).clone(), effect };
                tolerations.clone().any(|toleration| toleration.tolerates(&taint))
            })
        };
        let hosts = self.hosts.iter().filter(|host| *host != own).filter(opts_into);
        Some([own].into_iter().chain(hosts).cloned().collect())
    }

    /// `None` for a pod that the groups' taints hold back well enough.
    pub(super) fn confinement<'t>(
        &self,
        tolerations: impl Iterator<Item = &'t Toleration> + Clone,
    ) -> Option<Confinement<'a>> {
        let requirement = match self.pinned_groups(tolerations.clone()) {
            Some(groups) => Requirement::new(self.key(), Operator::In, groups),
            None if tolerations.into_iter().any(|toleration| self.is_broad(toleration)) => {
                Requirement::new(self.key(), Operator::NotIn, self.foreign_groups().cloned())
            }
            None => return None,
        };
        (!requirement.values.is_empty()).then_some(Confinement { standing: *self, requirement })
    }

    /// Whether a requirement is one that berth adds to this namespace's pods.
    pub fn is_own_requirement(&self, requirement: &Requirement) -> bool {
        let values = &requirement.values;
        requirement.key == *self.key()
            && match (self.pinned_to(), &requirement.operator) {
                (Some(own), Operator::In) => {
                    values.first() == Some(own) && values.iter().all(|v| self.is_welcome_in(v))
                }
                (None, Operator::NotIn) => !values.is_empty() && values.iter().all(|group| self.is_foreign(group)),
                _ => false,
            }
    }

    /// The pod without its pin or fence, even a fence against a group that has since made its namespace a guest.
    pub fn unconfined(&self, pod: &PodSpec) -> PodSpec {
        let mut pod = pod.clone();
        let Some(required) = &mut pod.node_affinity_mut().required else { return pod };
        let is_fence = |r: &Requirement| {
            r.key == *self.key()
                && r.operator == Operator::NotIn
                && r.values.iter().all(|group| self.tenancy.guarded.contains(group))
        };
        let mut matches_all = false;
        for term in required.node_selector_terms.iter_mut().filter(|term| !term.is_empty()) {
            term.match_expressions
                .retain(|requirement| !self.is_own_requirement(requirement) && !is_fence(requirement));
            matches_all |= term.is_empty();
        }
        pod.node_affinity_mut().required.take_if(|_| matches_all);
        pod
    }
}

impl Confinement<'_> {
    pub fn is_pin(&self) -> bool {
        self.requirement.operator == Operator::In
    }

    /// The requirement that a term still needs. An empty term matches no node, and adding to it would widen it.
    pub fn gap(&self, term: &Term) -> Option<Requirement> {
        let standing = &self.standing;
        let on_key = || term.match_expressions.iter().filter(|requirement| requirement.key == *standing.key());
        let closes = |requirement: &Requirement| match requirement.operator {
            Operator::In => requirement.values.iter().all(|group| self.permits(group)),
            Operator::DoesNotExist => !self.is_pin(),
            _ => false,
        };
        if term.is_empty() || on_key().any(closes) {
            return None;
        }
        if self.is_pin() {
            return Some(self.requirement.clone());
        }
        let fences = on_key().filter(|requirement| requirement.operator == Operator::NotIn);
        let excluded: HashSet<&Text> = fences.flat_map(|requirement| &requirement.values).collect();
        let open = self.requirement.values.iter().filter(|group| !excluded.contains(group)).cloned();
        Some(Requirement::new(standing.key(), Operator::NotIn, open)).filter(|fence| !fence.values.is_empty())
    }

    fn permits(&self, group: &str) -> bool {
        if self.is_pin() { self.standing.is_welcome_in(group) } else { !self.standing.is_foreign(group) }
    }

    pub fn holds(&self, pod: &PodSpec) -> bool {
        pod.node_selector.get(self.standing.key()).is_some_and(|group| self.permits(group))
            || pod.terms().is_some_and(|terms| terms.iter().all(|term| self.gap(term).is_none()))
    }
}

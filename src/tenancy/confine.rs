//! The pin and the fence: the node affinity that keeps a pod on nodes that its namespace may use.
//!
//! The mutator adds what [`Confinement::ways`] finds missing, and the validator refuses a pod for which it finds
//! anything, so the two cannot disagree.
//!
//! The values of the policy's key are the tenants' names. So on that key a fence says what is open, and not what is
//! closed: no such label, or one of the values that the namespace may use. That also keeps a pod off later groups.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashSet;

use super::NamespaceAccess;
use crate::model::{Effect, Labels, Operator, Pod, PodSpec, Requirement, Term, Text, Toleration};
use crate::scheduling::Cluster;

/// What every term of one pod's required affinity must imply.
pub(super) struct Confinement<'a> {
    access: NamespaceAccess<'a>,
    /// `In` the labels of the groups to stay on, one for each key. A term needs one of them.
    pins: Vec<Requirement>,
    /// `NotIn` the labels of the groups to stay off. A term must imply them all.
    fences: Vec<Requirement>,
    /// What is added on the policy's key in place of such a fence.
    open_values: Vec<Text>,
}

/// Who wrote a requirement, as far as its form shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The pin or the fence that berth gives this namespace's pods.
    Berth,
    /// A fence against a group that has since let the namespace in, or the author's own wish to stay off that group.
    OutdatedFence,
    Author,
}

impl<'a> NamespaceAccess<'a> {
    /// Whether a toleration could lift a group's taint. PreferNoSchedule keeps nobody off to begin with.
    pub fn concerns_groups(&self, toleration: &Toleration) -> bool {
        let key = &toleration.key;
        (key.is_empty() || *key == self.policy().key || self.tenancy.groups.by_taint.has_key(key))
            && toleration.effect != Effect::PreferNoSchedule
    }

    /// The groups whose very taint a toleration names.
    fn named_by(&self, toleration: &Toleration) -> &'a [Text] {
        if !self.concerns_groups(toleration) {
            return &[];
        }
        match toleration.named_value() {
            Some(value) if toleration.key.is_empty() => self.tenancy.groups.by_taint.of(&self.policy().key, value),
            Some(value) => self.tenancy.groups.by_taint.of(&toleration.key, value),
            None => &[],
        }
    }

    /// Whether a toleration names a taint that only foreign groups have.
    pub fn is_for_a_foreign_group(&self, toleration: &Toleration) -> bool {
        self.are_foreign(self.named_by(toleration))
    }

    /// Whether a toleration names a value of the policy's key that is no group's yet, such as `dedicated=gpu`.
    pub(super) fn names_an_unguarded_taint(&self, toleration: &Toleration) -> bool {
        !self.exempt
            && (toleration.key.is_empty() || toleration.key == self.policy().key)
            && self.concerns_groups(toleration)
            && toleration.named_value().is_some()
            && self.named_by(toleration).is_empty()
    }

    /// A toleration that is allowed and yet may open a foreign group's node. It names no one value, or else a taint or a
    /// group that shares something with a foreign group. Even `Gt` and `Lt` count, since a taint's value may be a number.
    pub(super) fn is_broad(&self, toleration: &Toleration) -> bool {
        if toleration.named_value().is_none() {
            return self.concerns_groups(toleration);
        }
        let named = self.named_by(toleration);
        !self.are_foreign(named)
            && named.iter().any(|group| !self.is_welcome_in(group) || self.foreign_rivals_of(group).next().is_some())
    }

    fn foreign_rivals_of(&self, group: &str) -> impl Iterator<Item = &'a Text> {
        self.tenancy.rivals.get(group).into_iter().flatten().filter(|rival| !self.is_welcome_in(rival))
    }

    /// The foreign groups that claim a node of the namespace's own group or of a host.
    fn foreign_rivals(&self) -> BTreeSet<&'a Text> {
        let contested = self.tenancy.rivals.keys().filter(|group| self.is_welcome_in(group));
        contested.flat_map(|group| self.foreign_rivals_of(group)).collect()
    }

    /// For a pinned namespace: its own group, and those that it is a guest of and that the pod opts into.
    pub fn pinned_groups<'t>(
        &self,
        tolerations: impl Iterator<Item = &'t Toleration> + Clone,
    ) -> Option<Vec<&'a Text>> {
        let own = self.pinned_to()?;
        let opts_into = |host: &&Text| {
            let label_and_taint = self.tenancy.label_and_taint(host);
            tolerations.clone().any(|toleration| label_and_taint.is_tolerated_by(toleration))
        };
        Some([own].into_iter().chain(self.hosts().into_iter().filter(opts_into)).collect())
    }

    /// One requirement for each key that these groups' labels have.
    fn on_labels_of<'g>(&self, groups: impl IntoIterator<Item = &'g Text>, operator: Operator) -> Vec<Requirement> {
        let mut requirements = Vec::<Requirement>::new();
        for label_and_taint in groups.into_iter().map(|group| self.tenancy.label_and_taint(group)) {
            let values = label_and_taint.label_values.iter().cloned();
            match requirements.iter_mut().find(|requirement| requirement.key == label_and_taint.label_key) {
                Some(requirement) => requirement.values.extend(values),
                None => requirements.push(Requirement::new(&label_and_taint.label_key, operator.clone(), values)),
            }
        }
        requirements
    }

    /// The pins of a pod with these tolerations, that of its own group's key first.
    pub fn pins<'t>(&self, tolerations: impl Iterator<Item = &'t Toleration> + Clone) -> Vec<Requirement> {
        self.on_labels_of(self.pinned_groups(tolerations).unwrap_or_default(), Operator::In)
    }

    /// `None` for a pod that the groups' taints hold back well enough.
    pub(super) fn confinement<'t>(
        &self,
        tolerations: impl Iterator<Item = &'t Toleration> + Clone,
    ) -> Option<Confinement<'a>> {
        let pins = self.pins(tolerations.clone());
        let fences = if !pins.is_empty() {
            self.on_labels_of(self.foreign_rivals(), Operator::NotIn)
        } else if tolerations.into_iter().any(|toleration| self.is_broad(toleration)) {
            self.on_labels_of(self.foreign_groups(), Operator::NotIn)
        } else {
            return None;
        };
        if pins.is_empty() && fences.is_empty() {
            return None;
        }
        let open_values = if fences.is_empty() { Vec::new() } else { self.open_values() };
        Some(Confinement { access: *self, pins, fences, open_values })
    }

    /// The group with no node that a pod is pinned to, or asks for by its label and may use.
    pub fn awaited_group(&self, cluster: &Cluster, pod: &PodSpec) -> Option<&'a Text> {
        let asked_for = pod.wanted_labels().flat_map(|(key, value)| self.owners(key, value));
        let asked_for: BTreeSet<_> = asked_for.filter(|group| self.is_welcome_in(group)).collect();
        self.pinned_to().into_iter().chain(asked_for).find(|group| self.tenancy.is_empty(cluster, group))
    }

    /// Whether a pod with these tolerations gets a pin or a fence.
    pub fn confines(&self, pod: &PodSpec) -> bool {
        self.confinement(pod.tolerations.iter()).is_some()
    }

    fn is_welcome_on(&self, key: &str, value: &str) -> bool {
        self.owners(key, value).iter().any(|group| self.is_welcome_in(group))
    }

    pub(super) fn is_barred_from(&self, key: &str, value: &str) -> bool {
        self.owners(key, value).iter().any(|group| !self.is_welcome_in(group))
    }

    /// Recognises the pin that berth gives today, and a fence of `NotIn`. A pin on another key than that of the namespace's own
    /// group looks like the author's wish for a host's nodes, so only [`Self::pins`] tells those.
    pub fn origin_of(&self, requirement: &Requirement) -> Origin {
        let Requirement { key, operator, values } = requirement;
        if values.is_empty() || !self.tenancy.groups.by_label.has_key(key) {
            return Origin::Author;
        }
        let all = |test: &dyn Fn(&Text) -> bool| values.iter().all(test);
        let own = self.pinned_to().map(|group| self.tenancy.label_and_taint(group));
        let may_be_fenced = || !self.exempt && (own.is_none() || !self.foreign_rivals().is_empty());
        let starts_at_home =
            own.as_ref().is_some_and(|own| own.label_key == *key && values.starts_with(&own.label_values));
        match operator {
            Operator::In if starts_at_home && all(&|value| self.is_welcome_on(key, value)) => Origin::Berth,
            Operator::NotIn if may_be_fenced() && all(&|value| self.is_barred_from(key, value)) => Origin::Berth,
            Operator::NotIn if all(&|value| !self.owners(key, value).is_empty()) => Origin::OutdatedFence,
            _ => Origin::Author,
        }
    }

    /// The pod without the fence on the policy's key that berth gives today, and without the terms repeated for it: the
    /// terms `[zone=a, dedicated DoesNotExist]` and `[zone=a, dedicated In gpu]` become the one term `[zone=a]`. A term is
    /// berth's if fencing it without its last requirement gives just such terms as the pod has.
    pub fn without_open_fence<'p>(&self, pod: &'p Pod) -> Cow<'p, Pod> {
        let terms = pod.spec.terms().unwrap_or_default();
        let ends_on_the_key =
            |term: &Term| term.match_expressions.last().is_some_and(|last| last.key == self.policy().key);
        if self.exempt || !terms.iter().any(ends_on_the_key) {
            return Cow::Borrowed(pod);
        }
        let Some(confinement) = self.confinement(pod.spec.tolerations.iter()).filter(|each| !each.fences.is_empty())
        else {
            return Cow::Borrowed(pod);
        };
        let (present, mut kept): (HashSet<&Term>, _) = (terms.iter().collect(), Vec::new());
        let mut matches_every_node = false;
        for term in terms {
            let mut shorter = term.clone();
            shorter.match_expressions.pop();
            let fenced = confinement.ways(&shorter, &pod.spec.node_selector).into_iter().map(|way| shorter.and(way));
            let fenced: Vec<_> = fenced.collect();
            let is_berths = ends_on_the_key(term)
                && term.match_expressions.last().is_some_and(|last| !confinement.pins.contains(last))
                && fenced.contains(term)
                && fenced.iter().all(|each| present.contains(each));
            if !is_berths {
                kept.push(term.clone());
            } else if fenced.first() == Some(term) {
                matches_every_node |= shorter.is_empty();
                kept.push(shorter);
            }
        }
        let mut bare = pod.clone();
        *bare.spec.terms_mut() = kept;
        if matches_every_node {
            bare.spec.node_affinity_mut().required = None;
        }
        Cow::Owned(bare)
    }

    /// The pod without its pin or fence, even an outdated one.
    pub fn unconfined(&self, pod: &Pod) -> Pod {
        let (pins, mut pod) = (self.pins(pod.spec.tolerations.iter()), self.without_open_fence(pod).into_owned());
        pod.spec.remove_requirements(|requirement| {
            pins.contains(requirement) || self.origin_of(requirement) != Origin::Author
        });
        pod
    }
}

impl Confinement<'_> {
    /// Each list of requirements that would confine a term. With several, the term has to be repeated for each. A term
    /// that needs nothing gets one empty list.
    pub fn ways(&self, term: &Term, selector: &Labels) -> Vec<Vec<Requirement>> {
        let key = &self.access.policy().key;
        let (on_the_key, fences): (Vec<_>, Vec<_>) =
            self.fences.iter().filter_map(|fence| self.open_part(fence, term)).partition(|fence| fence.key == *key);
        let needs_an_open_fence =
            !on_the_key.is_empty() && selector.get(key).is_none_or(|value| self.access.is_barred_from(key, value));
        let pins = if self.pins.is_empty() || self.is_pinned(term) {
            vec![None]
        } else {
            self.pins.iter().map(Some).collect()
        };

        let mut ways = Vec::new();
        for pin in pins {
            let way: Vec<_> = pin.into_iter().chain(&fences).cloned().collect();
            let stated: Vec<_> = term.match_expressions.iter().chain(pin).filter(|each| each.key == *key).collect();
            if needs_an_open_fence && !stated.iter().any(|each| self.stays_off_barred_values(each)) {
                ways.extend(self.open_fence(&stated).into_iter().map(|open| [way.clone(), vec![open]].concat()));
            } else {
                ways.push(way);
            }
        }
        ways
    }

    /// The alternatives that a term's own requirements on the policy's key leave. There is always one.
    fn open_fence(&self, stated: &[&Requirement]) -> Vec<Requirement> {
        let key = &self.access.policy().key;
        // A value that the author asks for may be that of nodes which are yet to come.
        let candidates =
            stated.iter().find(|each| each.operator == Operator::In).map_or(&self.open_values, |each| &each.values);
        let values = candidates.iter().filter(|value| !self.access.is_barred_from(key, value)).cloned();
        let open = Requirement::new(key, Operator::In, values);
        let unlabelled = Requirement::new(key, Operator::DoesNotExist, []);
        if open.values.is_empty() {
            vec![unlabelled]
        } else if stated.iter().all(|each| each.matches(None)) {
            vec![unlabelled, open]
        } else {
            vec![open]
        }
    }

    fn stays_off_barred_values(&self, Requirement { key, operator, values }: &Requirement) -> bool {
        match operator {
            Operator::In => !values.iter().any(|value| self.access.is_barred_from(key, value)),
            Operator::DoesNotExist => true,
            _ => false,
        }
    }

    fn is_pinned(&self, term: &Term) -> bool {
        let mut listed = term.match_expressions.iter().filter(|requirement| requirement.operator == Operator::In);
        listed.any(|Requirement { key, values, .. }| {
            self.access.tenancy.groups.by_label.has_key(key)
                && values.iter().all(|value| self.access.is_welcome_on(key, value))
        })
    }

    /// The part of a fence that a term does not imply yet.
    fn open_part(&self, fence: &Requirement, term: &Term) -> Option<Requirement> {
        let on_key = || term.match_expressions.iter().filter(|requirement| requirement.key == fence.key);
        if on_key().any(|requirement| self.stays_off_barred_values(requirement)) {
            return None;
        }
        let others = on_key().filter(|requirement| requirement.operator == Operator::NotIn);
        let excluded: HashSet<&Text> = others.flat_map(|requirement| &requirement.values).collect();
        let open = fence.values.iter().filter(|value| !excluded.contains(value)).cloned();
        Some(Requirement::new(&fence.key, Operator::NotIn, open)).filter(|fence| !fence.values.is_empty())
    }

    /// A pin or a fence that neither the pod's selector nor all of its terms imply.
    pub fn lacking(&self, pod: &PodSpec) -> Option<&Requirement> {
        let access = &self.access;
        let is_pinned = || {
            pod.node_selector.iter().any(|(key, value)| access.is_welcome_on(key, value))
                || pod.in_every_term(|term| self.is_pinned(term))
        };
        let is_fenced_by = |fence: &Requirement| {
            pod.node_selector.get(&fence.key).is_some_and(|value| !access.is_barred_from(&fence.key, value))
                || pod.in_every_term(|term| self.open_part(fence, term).is_none())
        };
        self.pins.first().filter(|_| !is_pinned()).or_else(|| self.fences.iter().find(|fence| !is_fenced_by(fence)))
    }
}

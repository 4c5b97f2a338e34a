//! What berth may have added to a stored object that has no record of it: a pod, or a template that 0.1.0 patched.
//!
//! An author can write the very same, so this is for reports and for previews. Admission takes nothing away by it.

use super::additions::PREFERENCE_WEIGHT;
use super::{NamespaceAccess, without_recorded};
use crate::model::{Effect, Operator, Pod, PodSpec, PreferredTerm, Requirement, Term, Text, Toleration};
use crate::scheduling::Cluster;

/// This keeps the search quick.
const MOST_FORMER_GROUPS: usize = 8;

impl NamespaceAccess<'_> {
    /// A stored template without what its record lists, or with no record, without what has the form of berth's additions.
    pub fn template_as_written(&self, cluster: &Cluster, template: &Pod) -> Pod {
        if template.metadata.annotations().added.is_some() || self.exempt {
            return without_recorded(template);
        }
        let mut bare = template.clone();
        self.remove_pins(cluster, &mut bare.spec);
        self.remove_closed_values(&mut bare.spec);
        if bare.spec != template.spec {
            bare.spec.tidy_node_affinity();
        }
        bare
    }

    /// The same for a stored pod, whose fence may also be of the open kind.
    pub fn pod_as_written(&self, cluster: &Cluster, pod: &Pod) -> Pod {
        let mut bare = self.template_as_written(cluster, pod);
        if let Some(pin) = self.outdated_pin(cluster, pod) {
            bare.spec.remove_requirements(|each| each == pin);
            bare.spec.tidy_node_affinity();
        }
        let unlabelled = Requirement::new(&self.policy().key, Operator::DoesNotExist, []);
        let is_fenced = |(_, term): (_, &Term)| term.match_expressions.last() == Some(&unlabelled);
        if !self.exempt && self.tolerates_any_group(&bare.spec) && bare.spec.stated_terms().any(is_fenced) {
            // Each term that lists the open values repeats one that ends like this.
            bare.spec.remove_requirements(|each| *each == unlabelled);
            bare.spec.tidy_node_affinity();
        }
        bare
    }

    /// The pin that a stored pod got before its group's label had its present values, as when a node pool is replaced.
    /// An author may choose among those values too, so one counts only if it leaves the pod no node that today's would.
    pub fn outdated_pin<'p>(&self, cluster: &Cluster, pod: &'p Pod) -> Option<&'p Requirement> {
        let own = self.tenancy.label_and_taint(self.pinned_to()?);
        if pod.metadata.annotations().added.is_some() || !pod.spec.tolerations.contains(&own.toleration()) {
            return None;
        }
        let on_the_key = |each: &&Requirement| each.key == own.label_key;
        let pin = pod.spec.required_expressions().find(on_the_key).filter(|pin| pin.operator == Operator::In)?;
        let is_in_every_term =
            pod.spec.in_every_term(|term| term.match_expressions.iter().filter(on_the_key).eq([pin]));
        let has_a_node =
            |values: &[Text]| !cluster.nodes.labelled(&pin.key, values).is_subset(cluster.nodes.cordoned());
        let has_a_pool =
            || cluster.pools.iter().any(|pool| pool.mentions(&pin.key) && pool.may_have(&pin.key, &pin.values));
        (is_in_every_term && !has_a_node(&pin.values) && has_a_node(&own.label_values) && !has_a_pool()).then_some(pin)
    }

    fn tolerates_any_group(&self, pod: &PodSpec) -> bool {
        pod.tolerations.iter().any(|toleration| self.concerns_groups(toleration) && toleration.named_value().is_none())
    }

    /// A pin goes with the toleration of its first value, which has no effect.
    fn remove_pins(&self, cluster: &Cluster, pod: &mut PodSpec) {
        let key = &self.policy().key;
        let tolerated =
            pod.tolerations.iter().filter(|each| **each == Toleration::equal(key, &each.value, Effect::Unset));
        let groups: Vec<_> = tolerated.take(MOST_FORMER_GROUPS).map(|toleration| toleration.value.clone()).collect();
        for group in &groups {
            let is_pin = |each: &Requirement| {
                each.key == *key && each.operator == Operator::In && each.values.first() == Some(group)
            };
            let preference = Term::of(Requirement::new(key, Operator::In, [group.clone()]));
            let preferred = PreferredTerm { weight: PREFERENCE_WEIGHT, preference };
            let is_pinned = pod.stated_terms().any(|(_, term)| term.match_expressions.iter().any(is_pin));
            let prefers = pod.node_affinity().is_some_and(|affinity| affinity.preferred.contains(&preferred));
            if !(is_pinned || prefers) || self.may_choose(cluster, group) {
                continue;
            }
            let mut tolerations = vec![Toleration::equal(key, group, Effect::Unset)];
            tolerations
                .extend(self.policy().group(group).iter().flat_map(|group| &group.tolerations).map(Toleration::from));
            // The author's own come before berth's.
            let first = pod.tolerations.iter().position(|each| tolerations.first() == Some(each)).unwrap_or_default();
            let later = pod.tolerations.split_off(first);
            pod.tolerations.extend(later.into_iter().filter(|each| !tolerations.contains(each)));
            pod.remove_requirements(is_pin);
            pod.remove_preferred(|term| *term == preferred);
        }
    }

    /// Whether a pin to a group is one that works, and that berth would not add. It is then the author's.
    fn may_choose(&self, cluster: &Cluster, group: &Text) -> bool {
        if self.is_welcome_in(group) {
            return self.group != Some(group);
        }
        let (key, values) = (&self.policy().key, std::slice::from_ref(group));
        let may_have_nodes = !cluster.nodes.labelled(key, values).is_clear()
            || cluster.has_unseen_pools()
            || cluster.pools.iter().any(|pool| pool.may_have(key, values));
        !self.is_foreign(group) && self.pinned_to().is_none() && may_have_nodes
    }

    /// A fence of `NotIn` lists groups in order. A value that is no group today may be the author's.
    fn remove_closed_values(&self, pod: &mut PodSpec) {
        if pod.terms().is_none() || !self.tolerates_any_group(pod) {
            return;
        }
        let is_not_in = |each: &Requirement| each.key == self.policy().key && each.operator == Operator::NotIn;
        for fence in pod.terms_mut().iter_mut().flat_map(|term| &mut term.match_expressions) {
            if is_not_in(fence) && fence.values.is_sorted() {
                fence.values.retain(|group| !self.tenancy.is_guarded(group));
            }
        }
        pod.remove_requirements(|each| is_not_in(each) && each.values.is_empty());
    }
}

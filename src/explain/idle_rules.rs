//! Rules that do nothing. They rule out no node, so no verdict speaks of them.

use super::words::{self, quote, spelling};
use super::{Explainer, Finding};
use crate::model::{Code, Field, Operator, Requirement, Text};
use crate::scheduling::Budgeted;

const MOST_FINDINGS: usize = 5;
/// The steps that it takes to compare two words.
const SPELLING: usize = 30;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// Controllers give each pod a value of its own for these.
const OF_EACH_POD: [&str; 4] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "controller-revision-hash",
];

impl<'a> Explainer<'a> {
    /// A spread counts only the pods that it selects, so one that misses the pod's own labels spreads none of them.
    pub fn spreads_without_the_pod(&self) -> Budgeted<Vec<Finding>> {
        let (labels, mut found) = (&self.context.pod.metadata.labels, Vec::new());
        for (at, spread) in self.spec().topology_spread_constraints.iter().enumerate() {
            self.context.spend(spread.weight())?;
            let why = match &spread.label_selector {
                None => "it has no labelSelector".to_owned(),
                Some(selector) => {
                    let exact = selector.match_labels.iter();
                    let exact = exact.map(|(key, value)| Requirement::new(key, Operator::In, [value.clone()]));
                    let mut all = exact.chain(selector.match_expressions.iter().cloned());
                    let is_missed = |each: &Requirement| {
                        !each.matches(labels.value(&each.key)) && !OF_EACH_POD.contains(&each.key.as_str())
                    };
                    let Some(missed) = all.find(is_missed) else { continue };
                    let own = labels.value(&missed.key).map_or("no such label".into(), words::value);
                    format!("it selects {}, and the pod has {own}", words::requirement(&missed))
                }
            };
            let text = format!("spec.topologySpreadConstraints[{at}] does not spread these pods: {why}");
            found.push(Finding::new(Code::IdleRule, Field::at(format!("/spec/topologySpreadConstraints/{at}")), text));
        }
        found.truncate(MOST_FINDINGS);
        Ok(found)
    }

    /// The topology keys and preferred terms that no node has, and that are nearly a label which some node has.
    pub fn near_misses(&self) -> Budgeted<Vec<Finding>> {
        let mut found = Vec::new();
        let mut add = |field: Field, what: String, meant: &Text| {
            let text = format!("{what} matches no node, so the rule does nothing: did you mean {}?", quote(meant));
            found.push(Finding::new(Code::IdleRule, field, text));
        };
        for (holder, key) in self.optional_topology_keys() {
            if let Some(meant) = self.meant_key(key)? {
                add(Field::at(holder).child("topologyKey"), format!("topologyKey {}", quote(key)), meant);
            }
        }
        for (term, preferred) in self.spec().node_affinity().iter().flat_map(|each| &each.preferred).enumerate() {
            let expressions = preferred.preference.match_expressions.iter().enumerate();
            for (at, expression) in expressions.filter(|(_, each)| !each.matches(None)) {
                if let Some(meant) = self.meant_key(&expression.key)?.or(self.meant_choice(expression)?) {
                    let pointer =
                        format!("/spec/affinity/nodeAffinity/{PREFERRED}/{term}/preference/matchExpressions/{at}");
                    add(Field::at(pointer), format!("the preferred term {}", words::requirement(expression)), meant);
                }
            }
        }
        found.truncate(MOST_FINDINGS);
        Ok(found)
    }

    /// Those that a node need not have, each with the JSON Pointer of its term or constraint.
    fn optional_topology_keys(&self) -> Vec<(String, &'a Text)> {
        let (spec, mut keys) = (self.spec(), Vec::new());
        for (at, spread) in spec.topology_spread_constraints.iter().enumerate().filter(|(_, each)| !each.is_required())
        {
            keys.push((format!("/spec/topologySpreadConstraints/{at}"), &spread.topology_key));
        }
        for (at, term) in spec.pod_anti_affinity().iter().enumerate() {
            keys.push((format!("/spec/affinity/podAntiAffinity/{REQUIRED}/{at}"), &term.topology_key));
        }
        let Some(affinity) = &spec.affinity else { return keys };
        for (name, side) in [("podAffinity", &affinity.pod_affinity), ("podAntiAffinity", &affinity.pod_anti_affinity)]
        {
            for (at, term) in side.iter().flat_map(|side| &side.preferred).enumerate() {
                let holder = format!("/spec/affinity/{name}/{PREFERRED}/{at}/podAffinityTerm");
                keys.push((holder, &term.pod_affinity_term.topology_key));
            }
        }
        keys
    }

    fn meant_key(&self, written: &Text) -> Budgeted<Option<&'a Text>> {
        let index = self.index();
        if index.label(written).is_some() || self.pools.iter().any(|pool| pool.mentions(written)) {
            return Ok(None);
        }
        self.context.spend((SPELLING + written.len() / 8) * index.label_columns().count())?;
        let present = index.label_columns().filter(|(_, column)| !column.all.is_disjoint(&self.scope));
        Ok(present.filter_map(|(key, _)| Some((spelling::key_distance(written, key)?, key))).min().map(|(_, key)| key))
    }

    /// For an `In` of which no node or pool has any value.
    fn meant_choice(&self, expression: &Requirement) -> Budgeted<Option<&'a Text>> {
        let Requirement { key, operator, values } = expression;
        self.context.spend(values.len() * (self.index().set_steps() + self.pools.len()))?;
        let exists =
            !self.index().labelled(key, values).is_clear() || self.pools.iter().any(|pool| pool.may_have(key, values));
        match values.first() {
            Some(first) if *operator == Operator::In && !exists => self.meant_value(key, first, &self.scope),
            _ => Ok(None),
        }
    }
}

//! The pod that takes an evicted one's place.

use serde::Serialize;

use super::problem::why_stuck;
use crate::admission::{Admission, Purpose, Stage, admit_one};
use crate::explain::Finding;
use crate::model::{Code, Effect, Kind, Labels, Operator, Pod, Requirement, Term, Text, Toleration};
use crate::scheduling::{
    BoundPod, Budget, Choice, Context, Interner, NodeSet, OpenLabels, Placement, Pool, Series, Verdict,
};
use crate::state::Inventory;
use crate::state::{CachedObject, Snapshot};

/// What becomes of an evicted pod's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// Its controller's next pod fits on a node.
    Fits,
    /// A pool can add a node for it.
    NewNode,
    /// It has no node, or the webhook would deny it.
    Nowhere,
    /// It has no controller, or belongs to its node.
    NotRecreated,
}

#[derive(Clone)]
pub struct Outcome {
    pub replacement: Replacement,
    pub verdict: Option<Verdict>,
    pub code: Option<Code>,
    pub message: String,
    /// No room that comes free would help it.
    pub is_stuck: bool,
    /// Enforce mode would admit it, and it fits on no node that its namespace may not use.
    pub is_confined: bool,
}

/// Replacements that are alike, as the replicas of one workload are. They are admitted once.
struct Batch {
    /// As it would reach berth, with no name.
    pod: Pod,
    /// What admission last said of it.
    outcome: Outcome,
    /// Missing where it is denied, or no node can take one.
    series: Option<Series>,
}

/// The cluster as evicted pods leave it and their replacements arrive.
pub struct Future<'a> {
    inventory: &'a Inventory,
    snapshot: Snapshot,
    interner: Interner,
    /// No pool can bring back the domain that is lost, so a new node must pass this.
    outside_the_loss: Option<Requirement>,
    /// A pod can come back to these, if it tolerates the cordon or names its node. That is no place for it.
    drained: NodeSet,
    batch: Option<Batch>,
    cursor: usize,
}

impl<'a> Future<'a> {
    pub fn new(inventory: &'a Inventory, snapshot: &Snapshot, outside_the_loss: Option<Requirement>) -> Self {
        Self {
            inventory,
            snapshot: snapshot.clone(),
            interner: Interner::default(),
            outside_the_loss,
            drained: snapshot.cluster.nodes.none(),
            batch: None,
            cursor: 0,
        }
    }

    pub fn of_a_drain(inventory: &'a Inventory, snapshot: &Snapshot, drained: NodeSet) -> Self {
        Self { drained, ..Self::new(inventory, snapshot, None) }
    }

    /// Takes a pod off its node. The claims on devices that were made for it go with it.
    pub fn evict(&mut self, pod: &Pod) {
        self.batch = None;
        if let Some(bound) = BoundPod::of(pod, &mut self.interner) {
            self.snapshot.remove(&CachedObject::BoundPod(bound));
        }
        for made in &pod.status.resource_claim_statuses {
            let claim = self.inventory.find(Kind::ResourceClaim, &pod.metadata.namespace, &made.resource_claim_name);
            claim.into_iter().for_each(|claim| self.snapshot.cluster.objects.remove(claim));
        }
    }

    /// Admits the replacement and gives it a node, so that the next one finds that room taken.
    pub fn replace(&mut self, evicted: &Pod) -> Outcome {
        if evicted.belongs_to_its_node() {
            return Outcome {
                replacement: Replacement::NotRecreated,
                verdict: None,
                code: None,
                message: String::new(),
                is_stuck: false,
                is_confined: false,
            };
        }
        let mut pod = made_anew(self.inventory, &self.snapshot, evicted);
        (pod.metadata.name, pod.metadata.creation_timestamp) = Default::default();
        let mut batch = self.batch.take().filter(|batch| batch.pod == pod).unwrap_or_else(|| self.admit(pod));
        if let Some(series) = &mut batch.series {
            let (name, budget) =
                (format!("{} (made anew)", evicted.metadata.name), Budget::for_one_review(&self.snapshot.cluster));
            series.cursor = self.cursor;
            match series.place(&mut self.snapshot.cluster, name.into(), &mut self.interner, &budget) {
                Some(slot) => self.cursor = slot + 1,
                None => {
                    batch = self.admit(batch.pod);
                    if batch.series.take().is_some() {
                        // The search for a node ran out of work where admission's did not.
                        (batch.outcome.replacement, batch.outcome.verdict) =
                            (Replacement::Nowhere, Some(Verdict::Unknown));
                    }
                }
            }
        }
        self.batch.insert(batch).outcome.clone()
    }

    fn admit(&self, pod: Pod) -> Batch {
        let (snapshot, cluster) = (&self.snapshot, &self.snapshot.cluster);
        let (access, budget) = (snapshot.access(&pod.metadata.namespace), &Budget::for_one_review(cluster));
        let stage = if access.mode.patches() { Stage::Defaulted } else { Stage::Stored };
        let Admission { pod: admitted, mut decision, .. } = admit_one(snapshot, &pod, stage, Purpose::Survey);
        let visible = access.visible_nodes(&cluster.nodes);
        if let Some(placement) = decision.placement.as_mut().filter(|placement| !placement.suitable.is_subset(&visible))
        {
            placement.find_every_node(cluster, &admitted, &Budget::unlimited());
        }
        let mut would_return = false;
        if let Some(placement) =
            decision.placement.as_mut().filter(|placement| !placement.suitable.is_disjoint(&self.drained))
        {
            if !placement.feasible.is_clear() && placement.feasible.is_subset(&self.drained) {
                placement.find_every_node(cluster, &admitted, &Budget::unlimited());
                would_return = placement.feasible.is_subset(&self.drained);
            }
            placement.feasible.difference_with(&self.drained);
            placement.suitable.difference_with(&self.drained);
        }
        let (replacement, series) = match &decision.placement {
            _ if pod.metadata.controller().is_none() => (Replacement::NotRecreated, None),
            Some(placement) if decision.allowed() && !placement.feasible.is_clear() => (
                Replacement::Fits,
                Some(Series::new(cluster, admitted.into_owned(), &placement.suitable, Choice::Emptiest, budget)),
            ),
            Some(placement) if decision.allowed() && self.may_get_a_node(admitted.into_owned(), placement, budget) => {
                (Replacement::NewNode, None)
            }
            _ => (Replacement::Nowhere, None),
        };
        let finding = decision.denial().or(decision.explanation());
        let outcome = Outcome {
            replacement,
            verdict: decision.verdict(),
            code: finding.map(|finding| finding.code),
            is_stuck: why_stuck(&decision).is_some(),
            message: match finding {
                None if would_return => {
                    "only a drained node has room for it, and the cordon does not keep it off".to_owned()
                }
                finding => finding.map(Finding::message).unwrap_or_default(),
            },
            is_confined: decision.refusal.is_none()
                && decision.placement.is_some_and(|placement| placement.feasible.is_subset(&visible)),
        };
        Batch { pod, outcome, series }
    }

    fn may_get_a_node(&self, mut pod: Pod, placement: &Placement, budget: &Budget) -> bool {
        let cluster = &self.snapshot.cluster;
        if !pod.spec.node_name.is_empty() {
            return false;
        }
        if let Some(requirement) = &self.outside_the_loss {
            match pod.spec.terms_mut() {
                terms if terms.is_empty() => terms.push(Term::of(requirement.clone())),
                terms => terms.iter_mut().for_each(|term| term.match_expressions.push(requirement.clone())),
            }
        }
        let context = Context::new(cluster, &pod, &placement.demand, budget);
        let any_pool = || Pool::new(Text::default(), &Labels::default(), &[], Vec::new(), OpenLabels::All);
        context.pool_that_could_grow().is_some()
            || (cluster.has_unseen_pools()
                && placement.verdict() == Verdict::Waits
                && context.pool_allows(&any_pool(), &context.constraints()))
    }
}

/// The pod as it would next reach berth. What other webhooks gave the evicted one they will give again, so it starts
/// from that one, and takes from its controller's template whatever that says about placement.
fn made_anew(inventory: &Inventory, snapshot: &Snapshot, evicted: &Pod) -> Pod {
    let access = snapshot.access(&evicted.metadata.namespace);
    let mut next = access.pod_as_written(&snapshot.cluster, evicted);
    (next.spec.node_name, next.status) = Default::default();
    let Some([pod_set]) = inventory.controller_of(evicted).map(|workload| workload.pod_sets.as_slice()) else {
        return next;
    };
    let (tenancy, template, spec) = (&snapshot.tenancy, &pod_set.template.spec, &mut next.spec);

    // berth may have added these for a group that the namespace has since left.
    if !access.exempt {
        spec.tolerations.retain(|old| {
            *old != Toleration::equal(&old.key, &old.value, Effect::Unset) || !access.is_for_a_foreign_group(old)
        });
        spec.remove_requirements(|old| {
            tenancy.is_label_key(&old.key) && matches!(old.operator, Operator::In | Operator::NotIn)
        });
    }
    spec.node_name = template.node_name.clone();
    template.node_selector.iter().for_each(|(key, value)| spec.node_selector.insert(key.clone(), value.clone()));
    let missing: Vec<_> =
        template.tolerations.iter().filter(|each| !spec.tolerations.contains(each)).cloned().collect();
    spec.tolerations.extend(missing);
    if let Some(terms) = template.terms() {
        *spec.terms_mut() = terms.to_vec();
    }
    next
}

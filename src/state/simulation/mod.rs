//! A copy of the cluster to try changes on. Every command removes pods, changes nodes, places many pods and asks
//! whether a pool may grow through this, so that none can do half of one of those.

mod new_nodes;
mod placer;
mod reservation;

use std::borrow::Cow;
use std::sync::Arc;

pub use new_nodes::NewNode;
use new_nodes::NewNodes;
pub use placer::{Choice, Landing, Placer};

use super::cached::CachedObject;
use super::snapshot::Snapshot;
use crate::model::{Kind, Lookup, Namespace, Pod, Requirement, ResourceClaim, Term, Text, Workload};
use crate::scheduling::{
    BoundPod, Budget, Budgeted, Cluster, Context, Demand, EquivalenceClass, IndexedNode, Interner, NodeSet, PodRule,
};

/// Which pods to remove.
#[derive(Clone, Copy)]
pub enum Pods<'a> {
    One(&'a Pod),
    OwnedBy(&'a Workload),
}

/// How it went with one pod that wants a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Placed,
    /// It has no node, and the arrival of another pod could give it one.
    Waits,
    Unplaced,
}

#[derive(Clone)]
pub struct Simulation {
    snapshot: Snapshot,
    /// No pool can bring back a domain that is lost, so a new node must pass this.
    outside_the_loss: Option<Requirement>,
    new_nodes: NewNodes,
    /// As in kube-scheduler, each search starts after the last node that was picked.
    next_slot: usize,
}

impl Simulation {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self { snapshot: snapshot.clone(), outside_the_loss: None, new_nodes: NewNodes::default(), next_slot: 0 }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn cluster(&self) -> &Cluster {
        &self.snapshot.cluster
    }

    /// Puts each in the place of the node of its name.
    pub fn change_nodes(&mut self, nodes: impl IntoIterator<Item = IndexedNode>) {
        self.snapshot = self.snapshot.with(nodes.into_iter().map(|node| CachedObject::Node(Arc::new(node))));
    }

    pub fn change_namespaces(&mut self, namespaces: impl IntoIterator<Item = Namespace>) {
        self.snapshot = self.snapshot.with(namespaces.into_iter().map(|each| CachedObject::Namespace(Arc::new(each))));
    }

    pub fn remove_nodes(&mut self, nodes: &[&IndexedNode]) {
        for node in nodes {
            self.snapshot.remove(&CachedObject::Node(Arc::new(IndexedNode::clone(node))));
        }
        self.snapshot.refresh();
    }

    /// From now on, a pool can add only nodes that pass this.
    pub fn confine_new_nodes(&mut self, requirement: Requirement) {
        self.outside_the_loss = Some(requirement);
    }

    /// Gives up hope of a node from an autoscaler whose pools berth cannot see.
    pub fn with_only_known_pools(mut self) -> Self {
        let mut policy = self.snapshot.policy().clone();
        policy.pools_complete = true;
        self.snapshot = self.snapshot.with([CachedObject::Policy(Arc::new(policy))]);
        self
    }

    /// Where berth does not know the pods, takes the nodes to be empty, so that those it places count.
    pub fn with_pods_known(mut self) -> Self {
        self.snapshot.cluster.bound_pods.get_or_insert_default();
        self
    }

    /// Takes pods off their nodes, and with them their resources, ports, volumes and devices. Returns the node that each
    /// was on.
    pub fn remove(&mut self, pods: Pods, budget: &Budget) -> Budgeted<Vec<Text>> {
        let (namespace, nodes) = match pods {
            Pods::One(pod) => (&pod.metadata.namespace, vec![pod.spec.node_name.clone()]),
            Pods::OwnedBy(workload) => (
                &workload.metadata.namespace,
                self.cluster().hosts_of(workload, budget)?.into_iter().cloned().collect(),
            ),
        };
        budget.spend(if nodes.is_empty() { 0 } else { self.cluster().steps_to_change() })?;
        let leaves = |name: &Text, class: &EquivalenceClass| match pods {
            Pods::One(pod) => *name == pod.metadata.name,
            Pods::OwnedBy(workload) => class.is_of(workload),
        };
        if let Some(bound_pods) = &mut self.snapshot.cluster.bound_pods {
            bound_pods.withdraw_nominations(|pod| pod.namespace() == namespace && leaves(pod.name(), pod.class()));
        }
        let (mut names, mut vacated) = (Vec::new(), Vec::new());
        for node in nodes {
            let load = self.cluster().bound_pods.as_ref().and_then(|pods| pods.load(&node));
            budget.spend(20 + load.map_or(0, |load| load.pods.len() / 4))?;
            let left = self.snapshot.cluster.unbind_on(&node, namespace, leaves);
            vacated.extend(std::iter::repeat_n(node, left.len()));
            names.extend(left);
        }
        if names.is_empty() {
            return Ok(vacated);
        }
        self.release_devices(namespace, &names, budget)?;
        if let Pods::One(pod) = pods {
            for status in &pod.status.resource_claim_statuses {
                self.snapshot.cluster.discard(Kind::ResourceClaim, namespace, &status.resource_claim_name);
            }
        }
        Ok(vacated)
    }

    fn release_devices(&mut self, namespace: &Text, pods: &[Text], budget: &Budget) -> Budgeted<()> {
        let cluster = &mut self.snapshot.cluster;
        let made = pods.iter().flat_map(|pod| cluster.objects.find(Lookup::ClaimsMadeFor { namespace, pod }));
        let names: Vec<_> = made.map(|claim: &ResourceClaim| claim.metadata.name.clone()).collect();
        budget.spend(4 * pods.len() + 50 * names.len())?;
        names.iter().for_each(|name| cluster.discard(Kind::ResourceClaim, namespace, name));
        Ok(())
    }

    /// Deletes a pod whose kubelet is not there to confirm it. It keeps all that it holds, but counts in no spread.
    pub fn leave_terminating(&mut self, pod: &Pod) {
        let (cluster, mut terminating) = (&mut self.snapshot.cluster, pod.clone());
        cluster.unbind_on(&pod.spec.node_name, &pod.metadata.namespace, |name, _| *name == pod.metadata.name);
        terminating.metadata.deletion_timestamp = Some(Text::default());
        self.bind(&terminating);
    }

    /// Keeps room for a Pending pod, if some node has it, against the pods that the scheduler would take after it.
    pub fn nominate(&mut self, pod: &Pod, budget: &Budget) -> Budgeted<()> {
        let mut placer = self.placer(pod.clone(), self.cluster().nodes.all(), Choice::Emptiest, budget)?;
        let Some(slot) = placer.pick(self.cluster(), self.next_slot, budget)? else { return Ok(()) };
        let Some(node) = self.cluster().nodes.at(slot) else { return Ok(()) };
        let mut nominated = pod.clone();
        nominated.status.nominated_node_name = node.name.clone();
        self.bind(&nominated);
        self.next_slot = slot + 1;
        Ok(())
    }

    fn bind(&mut self, pod: &Pod) {
        if let Some(bound) = BoundPod::of(pod, &mut Interner::default()) {
            self.snapshot.cluster.bind(&bound);
        }
    }

    /// Prepares to place pods of one template, on some of `nodes`.
    pub fn placer(&self, pod: Pod, nodes: &NodeSet, choice: Choice, budget: &Budget) -> Budgeted<Placer> {
        Placer::new(self.cluster(), pod, nodes, choice, budget)
    }

    /// Binds one more of a placer's pods. `None` where no node is left.
    pub fn place(&mut self, placer: &mut Placer, name: Text, budget: &Budget) -> Budgeted<Option<Landing>> {
        let Some(landing) = placer.place(&mut self.snapshot.cluster, name, self.next_slot, budget)? else {
            return Ok(None);
        };
        self.next_slot = landing.slot + 1;
        for victim in &landing.victims {
            self.release_devices(victim.namespace(), std::slice::from_ref(victim.name()), budget)?;
        }
        Ok(Some(landing))
    }

    /// Tries each in turn. As the scheduler does, it tries those that wait again after another has arrived, until
    /// nothing moves. Returns those that are left, in their order.
    pub fn place_until_settled<T, E>(
        &mut self,
        pods: Vec<T>,
        mut attempt: impl FnMut(&mut Self, &T) -> Result<Attempt, E>,
    ) -> Result<Vec<T>, E> {
        let mut left: Vec<_> = pods.into_iter().map(|pod| (pod, Attempt::Waits)).collect();
        loop {
            let before = left.len();
            for (pod, last) in left.iter_mut().filter(|(_, last)| *last == Attempt::Waits) {
                *last = attempt(self, pod)?;
            }
            left.retain(|(_, last)| *last != Attempt::Placed);
            if left.len() == before {
                return Ok(left.into_iter().map(|(pod, _)| pod).collect());
            }
        }
    }

    /// What to make of a pod that has found no node.
    pub fn without_a_node(&self, pod: &Pod, budget: &Budget) -> Budgeted<Attempt> {
        let needs_others = Context::new(self.cluster(), pod, &Demand::default(), budget)
            .pod_rules()?
            .iter()
            .any(PodRule::needs_other_pods);
        Ok(if needs_others { Attempt::Waits } else { Attempt::Unplaced })
    }

    /// Has a pool add room for a pod, on a node as large as `like`, and counts that against the pool's limits.
    pub fn add_node_for(&mut self, pod: &Pod, like: Option<&IndexedNode>, budget: &Budget) -> Budgeted<NewNode> {
        let (demand, mut pod) = (Demand::within(&pod.spec, budget)?, Cow::Borrowed(pod));
        if let Some(requirement) = &self.outside_the_loss {
            match pod.to_mut().spec.terms_mut() {
                terms if terms.is_empty() => terms.push(Term::of(requirement.clone())),
                terms => terms.iter_mut().for_each(|term| term.match_expressions.push(requirement.clone())),
            }
        }
        self.new_nodes.add_for(&Context::new(&self.snapshot.cluster, &pod, &demand, budget), like)
    }
}

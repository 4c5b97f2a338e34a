//! The pods that are on the nodes, reduced to what the filters ask about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::class::EquivalenceClass;
use super::classes::{EquivalenceClasses, SharedMap};
use super::ports::HostPort;
use crate::model::{Map, Pod, PodAddresses, Text};
use crate::scheduling::{Demand, Interner};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoundPod {
    name: Text,
    node: Text,
    class: Arc<EquivalenceClass>,
    started: StartTime,
    /// It is Pending, and the scheduler keeps room for it on the node.
    is_nominated: bool,
    /// No filter reads these two. They tell the server who calls it.
    pub addresses: PodAddresses,
    pub host_network: bool,
}

/// The digits of a timestamp, which sort as the times do. A pod that has not started comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StartTime(u64);

impl StartTime {
    fn of(timestamp: &str) -> Self {
        let digits: String = timestamp.chars().filter(char::is_ascii_digit).take(14).collect();
        Self(digits.parse().unwrap_or(u64::MAX))
    }
}

impl BoundPod {
    pub fn class(&self) -> &EquivalenceClass {
        &self.class
    }

    pub fn started(&self) -> StartTime {
        self.started
    }

    pub fn name(&self) -> &Text {
        &self.name
    }

    pub fn namespace(&self) -> &Text {
        &self.class.namespace
    }

    pub fn node(&self) -> &Text {
        &self.node
    }

    /// `None` for a pod that holds nothing on any node.
    pub fn of(pod: &Pod, interner: &mut Interner) -> Option<Self> {
        let is_nominated = pod.spec.node_name.is_empty() && pod.metadata.deletion_timestamp.is_none();
        let node = if is_nominated { &pod.status.nominated_node_name } else { &pod.spec.node_name };
        if node.is_empty() || pod.is_finished() {
            return None;
        }
        let class = EquivalenceClass {
            namespace: interner.text(&pod.metadata.namespace),
            labels: pod.metadata.labels.clone(),
            anti_affinity: pod.spec.pod_anti_affinity().to_vec(),
            terminating: pod.metadata.deletion_timestamp.is_some(),
            priority: pod.priority(),
            controller: pod.metadata.controller().cloned(),
            claims: pod.spec.volumes.claims.iter().map(|volume| volume.claim_name(&pod.metadata.name)).collect(),
            demand: Arc::new(Demand::of(&pod.spec)),
        };
        Some(Self {
            name: pod.metadata.name.clone(),
            node: interner.text(node),
            class: interner.class(class),
            started: StartTime::of(&pod.status.start_time),
            is_nominated,
            addresses: pod.status.addresses,
            host_network: pod.spec.host_network,
        })
    }

    /// Another pod just like it.
    pub fn sibling(&self, name: Text, node: &Text) -> Self {
        Self { name, node: node.clone(), ..self.clone() }
    }

    /// What it costs to add one.
    pub fn steps(&self) -> usize {
        40 + 4 * self.class.weight()
    }
}

/// What the pods on one node hold.
#[derive(Clone, Debug, Default)]
pub struct Load {
    requested: Map<i128>,
    pub ports: Vec<HostPort>,
    /// How many volume claims they mount.
    pub claims: usize,
    pub pods: Vec<Resident>,
    /// Of `pods`, side by side.
    priorities: Vec<i32>,
}

#[derive(Clone, Debug)]
pub struct Resident {
    pub name: Text,
    pub class: Arc<EquivalenceClass>,
    started: StartTime,
}

impl Resident {
    /// Without what only the server reads.
    pub fn on(&self, node: &Text) -> BoundPod {
        let (name, class, node) = (self.name.clone(), self.class.clone(), node.clone());
        let addresses = PodAddresses::default();
        BoundPod { name, node, class, started: self.started, is_nominated: false, addresses, host_network: false }
    }
}

impl Load {
    pub fn requested(&self, resource: &str) -> i128 {
        self.requested.get(resource).copied().unwrap_or(0)
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.iter().min().copied()
    }

    fn add(&mut self, pod: Resident) {
        let demand = &pod.class.demand;
        for (resource, amount) in demand.requests.iter() {
            self.requested.insert(resource.clone(), self.requested(resource) + i128::from(*amount));
        }
        self.ports.extend_from_slice(&demand.ports);
        self.claims += pod.class.claims.len();
        self.priorities.push(pod.class.priority);
        self.pods.push(pod);
    }

    fn remove(&mut self, at: usize) {
        let class = self.pods.swap_remove(at).class;
        let demand = &class.demand;
        self.priorities.swap_remove(at);
        self.claims -= class.claims.len();
        for (resource, amount) in demand.requests.iter() {
            match self.requested(resource) - i128::from(*amount) {
                0 => drop(self.requested.remove(resource)),
                left => self.requested.insert(resource.clone(), left),
            }
        }
        demand.ports.iter().for_each(|port| remove_one(&mut self.ports, port));
    }
}

#[derive(Clone, Debug, Default)]
pub struct BoundPods {
    loads: SharedMap<Text, Load>,
    classes: EquivalenceClasses,
    /// How many pods have each priority.
    priorities: Arc<BTreeMap<i32, usize>>,
    /// By node. They are in none of the above.
    nominated: Arc<HashMap<Text, Vec<BoundPod>>>,
    len: usize,
}

fn remove_one<T: PartialEq>(list: &mut Vec<T>, item: &T) {
    if let Some(at) = list.iter().rposition(|other| other == item) {
        list.swap_remove(at);
    }
}

impl BoundPods {
    pub fn load(&self, node: &str) -> Option<&Load> {
        self.loads.get(node)
    }

    /// The name of a pod of this class on this node.
    pub fn name_of(&self, class: &EquivalenceClass, node: &str) -> Option<&Text> {
        self.load(node)?.pods.iter().filter(|pod| *pod.class == *class).map(|pod| &pod.name).min()
    }

    pub fn classes(&self) -> &EquivalenceClasses {
        &self.classes
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    pub fn nominated_nodes(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.nominated.keys()
    }

    pub fn nominated_to(&self, node: &str) -> &[BoundPod] {
        self.nominated.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn withdraw_nominations(&mut self, is_withdrawn: impl Fn(&BoundPod) -> bool) {
        if self.nominated.values().flatten().any(&is_withdrawn) {
            Arc::make_mut(&mut self.nominated).retain(|_, pods| {
                pods.retain(|pod| !is_withdrawn(pod));
                !pods.is_empty()
            });
        }
    }

    pub fn insert(&mut self, pod: &BoundPod) {
        if pod.is_nominated {
            return Arc::make_mut(&mut self.nominated).entry(pod.node.clone()).or_default().push(pod.clone());
        }
        self.len += 1;
        *Arc::make_mut(&mut self.priorities).entry(pod.class.priority).or_default() += 1;
        if !self.loads.contains_key(&pod.node) {
            self.loads.insert_mut(pod.node.clone(), Load::default());
        }
        if let Some(load) = self.loads.get_mut(&pod.node) {
            load.add(Resident { name: pod.name.clone(), class: pod.class.clone(), started: pod.started });
        }
        self.classes.add_pod(&pod.class, &pod.node);
    }

    /// Does nothing unless a pod like this one is on its node.
    pub fn remove(&mut self, pod: &BoundPod) {
        if pod.is_nominated {
            self.withdraw_nominations(|each| each == pod);
        } else if self.load(&pod.node).is_some_and(|load| load.pods.iter().any(|each| each.class == pod.class)) {
            self.unload(&pod.node, &pod.class, &pod.name);
        }
    }

    /// Takes off the pods of one namespace on one node that `leaves` picks by name and class.
    pub fn remove_on(
        &mut self,
        node: &Text,
        namespace: &str,
        leaves: impl Fn(&Text, &EquivalenceClass) -> bool,
    ) -> Vec<Text> {
        let pods = self.load(node).into_iter().flat_map(|load| &load.pods);
        let leaving: Vec<_> =
            pods.filter(|pod| pod.class.namespace == namespace && leaves(&pod.name, &pod.class)).cloned().collect();
        for Resident { name, class, .. } in &leaving {
            self.unload(node, class, name);
        }
        leaving.into_iter().map(|pod| pod.name).collect()
    }

    /// Takes off the pod of this name, or else any of its class.
    fn unload(&mut self, node: &Text, class: &Arc<EquivalenceClass>, name: &str) {
        self.len -= 1;
        let priorities = Arc::make_mut(&mut self.priorities);
        match priorities.get_mut(&class.priority) {
            Some(pods) if *pods > 1 => *pods -= 1,
            _ => drop(priorities.remove(&class.priority)),
        }
        self.classes.remove_pod(class, node);
        let Some(load) = self.loads.get_mut(node) else { return };
        let named = load.pods.iter().position(|pod| pod.name == name && pod.class == *class);
        if let Some(at) = named.or_else(|| load.pods.iter().position(|pod| pod.class == *class)) {
            load.remove(at);
        }
        if load.pods.is_empty() {
            self.loads.remove_mut(node);
        }
    }
}

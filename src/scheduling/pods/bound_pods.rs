//! The pods that are on the nodes, reduced to what the filters ask about them.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::class::EquivalenceClass;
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
    pub pods: Vec<Resident>,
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

    fn add(&mut self, demand: &Demand) {
        for (resource, amount) in demand.requests.iter() {
            self.requested.insert(resource.clone(), self.requested(resource) + i128::from(*amount));
        }
        self.ports.extend_from_slice(&demand.ports);
    }

    fn subtract(&mut self, demand: &Demand) {
        for (resource, amount) in demand.requests.iter() {
            match self.requested(resource) - i128::from(*amount) {
                0 => drop(self.requested.remove(resource)),
                left => self.requested.insert(resource.clone(), left),
            }
        }
        demand.ports.iter().for_each(|port| remove_one(&mut self.ports, port));
    }
}

/// For each class, the node of each of its pods.
type Classes = HashMap<Arc<EquivalenceClass>, Arc<Vec<Text>>>;

#[derive(Clone, Debug, Default)]
pub struct BoundPods {
    loads: Arc<HashMap<Text, Arc<Load>>>,
    by_namespace: Arc<HashMap<Text, Arc<Classes>>>,
    /// The classes with required anti-affinity, by the namespace that it looks into. `None` stands for any.
    avoiding: Arc<HashMap<Option<Text>, Arc<Classes>>>,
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

fn listed(classes: &Classes) -> impl Iterator<Item = (&EquivalenceClass, &[Text])> {
    classes.iter().map(|(class, nodes)| (class.as_ref(), nodes.as_slice()))
}

impl BoundPods {
    pub fn load(&self, node: &str) -> Option<&Load> {
        self.loads.get(node).map(Arc::as_ref)
    }

    /// The name of a pod of this class on this node.
    pub fn name_of(&self, class: &EquivalenceClass, node: &str) -> Option<&Text> {
        self.load(node)?.pods.iter().filter(|pod| *pod.class == *class).map(|pod| &pod.name).min()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Text> {
        self.by_namespace.keys()
    }

    pub fn classes(&self, namespace: &str) -> impl Iterator<Item = (&EquivalenceClass, &[Text])> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(|classes| listed(classes))
    }

    /// The classes of this namespace whose anti-affinity looks into no other.
    pub fn avoiding_at_home(&self, namespace: &Text) -> impl Iterator<Item = (&EquivalenceClass, &[Text])> + use<'_> {
        self.avoiding.get(&Some(namespace.clone())).into_iter().flat_map(|classes| listed(classes))
    }

    /// The classes whose anti-affinity could match a pod of any namespace.
    pub fn avoiding_widely(&self) -> impl Iterator<Item = (&EquivalenceClass, &[Text])> + use<'_> {
        self.avoiding.get(&None).into_iter().flat_map(|classes| listed(classes))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    pub fn has_nominations(&self) -> bool {
        !self.nominated.is_empty()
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
        let load = Arc::make_mut(Arc::make_mut(&mut self.loads).entry(pod.node.clone()).or_default());
        load.add(&pod.class.demand);
        load.pods.push(Resident { name: pod.name.clone(), class: pod.class.clone(), started: pod.started });
        self.edit_nodes_of(&pod.class, |nodes| nodes.push(pod.node.clone()));
    }

    /// Does nothing unless a pod like this one is on its node.
    pub fn remove(&mut self, pod: &BoundPod) {
        if pod.is_nominated {
            self.withdraw_nominations(|each| each == pod);
        } else if self.load(&pod.node).is_some_and(|load| load.pods.iter().any(|each| each.class == pod.class)) {
            self.unload(&pod.node, &pod.class, &pod.name);
            self.edit_nodes_of(&pod.class, |nodes| remove_one(nodes, &pod.node));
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
            self.edit_nodes_of(class, |nodes| remove_one(nodes, node));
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
        let loads = Arc::make_mut(&mut self.loads);
        let load = Arc::make_mut(loads.entry(node.clone()).or_default());
        load.subtract(&class.demand);
        let named = load.pods.iter().position(|pod| pod.name == name && pod.class == *class);
        if let Some(at) = named.or_else(|| load.pods.iter().position(|pod| pod.class == *class)) {
            load.pods.swap_remove(at);
        }
        if load.requested("pods") == 0 {
            loads.remove(node);
        }
    }

    fn edit_nodes_of(&mut self, class: &Arc<EquivalenceClass>, edit: impl Fn(&mut Vec<Text>)) {
        edit_in(&mut self.by_namespace, class.namespace.clone(), class, &edit);
        if !class.anti_affinity.is_empty() {
            edit_in(&mut self.avoiding, class.avoids_only_in(), class, &edit);
        }
    }
}

fn edit_in<K: Clone + Eq + Hash>(
    index: &mut Arc<HashMap<K, Arc<Classes>>>,
    key: K,
    class: &Arc<EquivalenceClass>,
    edit: impl Fn(&mut Vec<Text>),
) {
    let index = Arc::make_mut(index);
    let classes = Arc::make_mut(index.entry(key.clone()).or_default());
    let nodes = Arc::make_mut(classes.entry(class.clone()).or_default());
    edit(nodes);
    if nodes.is_empty() {
        classes.remove(class);
    }
    if classes.is_empty() {
        index.remove(&key);
    }
}

//! The pods that are on the nodes, reduced to what the filters ask about them.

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
    /// No filter reads these two. They tell the server who calls it.
    pub addresses: PodAddresses,
    pub host_network: bool,
}

impl BoundPod {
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
        if pod.spec.node_name.is_empty() || pod.is_finished() {
            return None;
        }
        let class = EquivalenceClass {
            namespace: interner.text(&pod.metadata.namespace),
            labels: pod.metadata.labels.clone(),
            anti_affinity: pod.spec.pod_anti_affinity().to_vec(),
            terminating: pod.metadata.deletion_timestamp.is_some(),
            controller: pod.metadata.controller().cloned(),
            claims: pod.spec.volumes.claims.iter().map(|volume| volume.claim_name(&pod.metadata.name)).collect(),
            demand: Arc::new(Demand::of(&pod.spec)),
        };
        Some(Self {
            name: pod.metadata.name.clone(),
            node: interner.text(&pod.spec.node_name),
            class: interner.class(class),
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
    /// Each by its name.
    pub pods: Vec<(Text, Arc<EquivalenceClass>)>,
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
        self.load(node)?.pods.iter().filter(|(_, of)| **of == *class).map(|(name, _)| name).min()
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

    pub fn insert(&mut self, pod: &BoundPod) {
        self.len += 1;
        let load = Arc::make_mut(Arc::make_mut(&mut self.loads).entry(pod.node.clone()).or_default());
        load.add(&pod.class.demand);
        load.pods.push((pod.name.clone(), pod.class.clone()));
        self.edit_nodes_of(&pod.class, |nodes| nodes.push(pod.node.clone()));
    }

    /// Does nothing unless a pod like this one is on its node.
    pub fn remove(&mut self, pod: &BoundPod) {
        let nodes = self.by_namespace.get(&pod.class.namespace).and_then(|classes| classes.get(&pod.class));
        if nodes.is_some_and(|nodes| nodes.contains(&pod.node)) {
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
            pods.filter(|(name, class)| class.namespace == namespace && leaves(name, class)).cloned().collect();
        for (name, class) in &leaving {
            self.unload(node, class, name);
            self.edit_nodes_of(class, |nodes| remove_one(nodes, node));
        }
        leaving.into_iter().map(|(name, _)| name).collect()
    }

    /// Takes off the pod of this name, or else any of its class.
    fn unload(&mut self, node: &Text, class: &Arc<EquivalenceClass>, name: &str) {
        self.len -= 1;
        let loads = Arc::make_mut(&mut self.loads);
        let load = Arc::make_mut(loads.entry(node.clone()).or_default());
        load.subtract(&class.demand);
        let named = load.pods.iter().position(|(each, of)| each == name && of == class);
        if let Some(at) = named.or_else(|| load.pods.iter().position(|(_, of)| of == class)) {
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

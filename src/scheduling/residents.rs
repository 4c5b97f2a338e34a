//! The pods that are on the nodes, reduced to what the filters ask about them.
//!
//! Replicas of one workload share one class and one demand, so a pod costs a few words, and a selector is matched
//! once for a class rather than once for a pod.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Demand;
use super::ports::HostPort;
use crate::model::{Labels, Map, Pod, PodTerm, Text};

/// What other pods' affinity and spread can see of a pod.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub namespace: Text,
    pub labels: Labels,
    pub anti_affinity: Vec<PodTerm>,
    pub terminating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resident {
    node: Text,
    class: Arc<Class>,
    demand: Arc<Demand>,
}

/// Hands out one copy of each equal value.
#[derive(Default)]
pub struct Sharing {
    texts: HashSet<Text>,
    classes: HashSet<Arc<Class>>,
    demands: HashSet<Arc<Demand>>,
}

fn share<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    if let Some(shared) = known.get(&value) {
        return shared.clone();
    }
    if known.len() == known.capacity() {
        known.retain(|shared| Arc::strong_count(shared) > 1);
        known.reserve(known.len());
    }
    let shared = Arc::new(value);
    known.insert(shared.clone());
    shared
}

impl Sharing {
    /// Strings have no visible reference count, so the table starts afresh at this size to stay bounded.
    const MAX_TEXTS: usize = 50_000;

    pub fn text(&mut self, text: &Text) -> Text {
        if !text.is_heap_allocated() {
            return text.clone();
        }
        if self.texts.len() >= Self::MAX_TEXTS {
            self.texts.clear();
        }
        self.texts.get(text).cloned().unwrap_or_else(|| {
            self.texts.insert(text.clone());
            text.clone()
        })
    }
}

impl Resident {
    /// `None` for a pod that holds nothing on any node.
    pub fn of(pod: &Pod, sharing: &mut Sharing) -> Option<Self> {
        if pod.spec.node_name.is_empty() || pod.is_finished() {
            return None;
        }
        let class = Class {
            namespace: sharing.text(&pod.metadata.namespace),
            labels: pod.metadata.labels.iter().map(|(key, value)| (sharing.text(key), value.clone())).collect(),
            anti_affinity: pod.spec.pod_anti_affinity().to_vec(),
            terminating: pod.metadata.deletion_timestamp.is_some(),
        };
        Some(Self {
            node: sharing.text(&pod.spec.node_name),
            class: share(&mut sharing.classes, class),
            demand: share(&mut sharing.demands, Demand::of(&pod.spec)),
        })
    }
}

/// What the pods on one node hold.
#[derive(Clone, Debug, Default)]
pub struct Load {
    pub requested: Map<i128>,
    pub ports: Vec<HostPort>,
}

/// For each class, the node of each of its pods.
type Classes = HashMap<Arc<Class>, Arc<Vec<Text>>>;

#[derive(Clone, Debug, Default)]
pub struct Residents {
    loads: Arc<HashMap<Text, Arc<Load>>>,
    by_namespace: Arc<HashMap<Text, Arc<Classes>>>,
    /// The classes with required anti-affinity, which every new pod is held against.
    repelling: Arc<Classes>,
}

fn remove_one<T: PartialEq>(list: &mut Vec<T>, item: &T) {
    if let Some(at) = list.iter().position(|other| other == item) {
        list.swap_remove(at);
    }
}

fn listed(classes: &Classes) -> impl Iterator<Item = (&Class, &[Text])> {
    classes.iter().map(|(class, nodes)| (class.as_ref(), nodes.as_slice()))
}

impl Residents {
    pub fn load(&self, node: &str) -> Option<&Load> {
        self.loads.get(node).map(Arc::as_ref)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Text> {
        self.by_namespace.keys()
    }

    pub fn classes(&self, namespace: &str) -> impl Iterator<Item = (&Class, &[Text])> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(|classes| listed(classes))
    }

    pub fn repelling(&self) -> impl Iterator<Item = (&Class, &[Text])> {
        listed(&self.repelling)
    }

    pub fn insert(&mut self, pod: &Resident) {
        self.update(pod, true);
    }

    /// Takes out a pod that was inserted before.
    pub fn remove(&mut self, pod: &Resident) {
        self.update(pod, false);
    }

    fn update(&mut self, pod: &Resident, arrives: bool) {
        let loads = Arc::make_mut(&mut self.loads);
        let load = Arc::make_mut(loads.entry(pod.node.clone()).or_default());
        for (resource, amount) in pod.demand.requests.iter() {
            let change = i128::from(*amount) * if arrives { 1 } else { -1 };
            load.requested.insert(resource.clone(), load.requested.get(resource).unwrap_or(&0) + change);
        }
        for port in &pod.demand.ports {
            if arrives { load.ports.push(port.clone()) } else { remove_one(&mut load.ports, port) }
        }
        if load.requested.get("pods") == Some(&0) {
            loads.remove(&pod.node);
        }

        let record = |classes: &mut Classes| {
            let nodes = Arc::make_mut(classes.entry(pod.class.clone()).or_default());
            if arrives {
                nodes.push(pod.node.clone())
            } else {
                remove_one(nodes, &pod.node)
            }
            if nodes.is_empty() {
                classes.remove(&pod.class);
            }
        };
        let namespaces = Arc::make_mut(&mut self.by_namespace);
        let classes = Arc::make_mut(namespaces.entry(pod.class.namespace.clone()).or_default());
        record(classes);
        if classes.is_empty() {
            namespaces.remove(&pod.class.namespace);
        }
        if !pod.class.anti_affinity.is_empty() {
            record(Arc::make_mut(&mut self.repelling));
        }
    }
}

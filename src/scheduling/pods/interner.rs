//! One copy of each value that many pods or nodes share.

use std::hash::Hash;
use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};

use super::class::LIGHT;
use crate::model::{Annotations, Pod, Text};
use crate::scheduling::{Demand, EquivalenceClass};

/// Strings have no visible reference count, so their table starts afresh at this size to stay bounded.
const MOST_TEXTS: usize = 50_000;
/// What all heavy classes may weigh together. Any tenant can store pods, and each new pod is held against them.
const HEAVY_ALLOWANCE: usize = 20_000;

/// What the anti-affinity of one namespace's light classes may weigh together: a term for each of 150,000 pods.
const NAMESPACE_ALLOWANCE: usize = 500_000;
/// An item that reaches into other namespaces counts for this many, since their pods pay for it.
const WIDE: usize = 500;

/// The light classes of one namespace that have required anti-affinity.
#[derive(Default)]
struct Avoiding {
    classes: HashSet<Arc<EquivalenceClass>>,
    weight: usize,
    /// How many more classes are refused before it looks for unused ones again, which takes long.
    refusals_left: usize,
}

fn avoiding_weight(class: &EquivalenceClass) -> usize {
    class.anti_affinity.iter().map(|term| term.weight() * if term.stays_at_home() { 1 } else { WIDE }).sum()
}

impl Avoiding {
    fn forget_unused(&mut self) {
        self.classes.retain(|class| Arc::strong_count(class) > 1);
        self.weight = self.classes.iter().map(|class| avoiding_weight(class)).sum();
    }

    /// Gives the class back if there is no room for it.
    fn share(&mut self, class: EquivalenceClass) -> Result<Arc<EquivalenceClass>, Box<EquivalenceClass>> {
        if let Some(known) = self.classes.get(&class) {
            return Ok(known.clone());
        }
        let weight = avoiding_weight(&class);
        if self.classes.len() == self.classes.capacity() {
            self.forget_unused();
            self.classes.reserve(self.classes.len());
        } else if self.weight + weight > NAMESPACE_ALLOWANCE && self.refusals_left == 0 {
            self.forget_unused();
            self.refusals_left = self.classes.len() / 100;
        }
        if self.weight + weight > NAMESPACE_ALLOWANCE {
            self.refusals_left = self.refusals_left.saturating_sub(1);
            return Err(Box::new(class));
        }
        let class = Arc::new(class);
        self.classes.insert(class.clone());
        self.weight += weight;
        Ok(class)
    }
}

#[derive(Default)]
pub struct Interner {
    texts: HashSet<Text>,
    annotations: HashSet<Arc<Annotations>>,
    classes: HashSet<Arc<EquivalenceClass>>,
    avoiding: HashMap<Text, Avoiding>,
    demands: HashSet<Arc<Demand>>,
    /// These are not among `classes`, so that each is freed with its last pod.
    heavy: Vec<(Weak<EquivalenceClass>, usize)>,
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

impl Interner {
    pub fn text(&mut self, text: &Text) -> Text {
        if !text.is_heap_allocated() {
            return text.clone();
        }
        if self.texts.len() >= MOST_TEXTS {
            self.texts.clear();
        }
        self.texts.get(text).cloned().unwrap_or_else(|| {
            self.texts.insert(text.clone());
            text.clone()
        })
    }

    /// Makes a pod that is kept whole share what most pods repeat. That is a fifth of its memory.
    pub fn pod(&mut self, pod: &mut Pod) {
        if let Some(annotations) = &mut pod.metadata.annotations {
            *annotations = share(&mut self.annotations, Annotations::clone(annotations));
        }
        pod.spec.node_name = self.text(&pod.spec.node_name);
        for toleration in &mut pod.spec.tolerations {
            toleration.key = self.text(&toleration.key);
        }
    }

    fn avoiding_in(&mut self, namespace: &Text) -> &mut Avoiding {
        if self.avoiding.len() == self.avoiding.capacity() {
            self.avoiding.values_mut().for_each(Avoiding::forget_unused);
            self.avoiding.retain(|_, avoiding| !avoiding.classes.is_empty());
            self.avoiding.reserve(self.avoiding.len() + 1);
        }
        self.avoiding.entry(namespace.clone()).or_default()
    }

    /// A class that there is no room for is cut down.
    pub fn class(&mut self, mut class: EquivalenceClass) -> Arc<EquivalenceClass> {
        let weight = class.weight();
        if weight > LIGHT {
            self.heavy.retain(|(heavy, _)| heavy.strong_count() > 0);
            if let Some(known) =
                self.heavy.iter().filter_map(|(heavy, _)| heavy.upgrade()).find(|known| **known == class)
            {
                return known;
            }
            if weight + self.heavy.iter().map(|(_, weight)| weight).sum::<usize>() <= HEAVY_ALLOWANCE {
                let class = Arc::new(class);
                self.heavy.push((Arc::downgrade(&class), weight));
                return class;
            }
            class = class.cut_down();
        }
        class.labels = class.labels.iter().map(|(key, value)| (self.text(key), value.clone())).collect();
        class.demand = share(&mut self.demands, Arc::unwrap_or_clone(class.demand));
        if !class.anti_affinity.is_empty() {
            match self.avoiding_in(&class.namespace).share(class) {
                Ok(shared) => return shared,
                Err(refused) => class = EquivalenceClass { anti_affinity: Vec::new(), ..*refused },
            }
        }
        share(&mut self.classes, class)
    }
}

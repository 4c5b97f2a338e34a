//! The equivalence classes that have pods, found by what a selector, a workload or a claim says of them.

use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::class::EquivalenceClass;
use crate::model::inverted_index::{AnyOf, InvertedIndex, Key, any_of, required_labels};
use crate::model::{LabelSelector, Labels, PodTerm, Text, Workload, workload_names};

/// A clone shares everything, and a change copies next to nothing.
pub(super) type SharedMap<K, V> = rpds::HashTrieMapSync<K, V, RandomState>;

/// A class, and the node of each of its pods.
pub type Hosted<'a> = (&'a EquivalenceClass, &'a [Text]);

#[derive(Hash)]
enum By<'a> {
    Namespace(&'a str),
    Label(&'a str, &'a str),
    /// A namespace, and a name in it.
    Workload(&'a str, &'a str),
    Claim(&'a str, &'a str),
    /// The one namespace that its anti-affinity looks into, and a label that a term asks for.
    Avoids(Option<&'a str>, Option<(&'a str, &'a str)>),
}

#[derive(Clone, Debug, Default)]
pub struct EquivalenceClasses {
    numbers: SharedMap<Arc<EquivalenceClass>, usize>,
    by_number: SharedMap<usize, (Arc<EquivalenceClass>, Vec<Text>)>,
    last_number: usize,
    /// How many classes each has.
    namespaces: SharedMap<Text, usize>,
    index: InvertedIndex<()>,
    /// Each term of anti-affinity stands under just one of the labels that it asks for.
    avoiding: InvertedIndex<()>,
    avoiding_widely: usize,
}

fn keys(class: &EquivalenceClass) -> impl Iterator<Item = Key> {
    let namespace = &class.namespace;
    let labels = class.labels.iter().map(|(key, value)| By::Label(key, value));
    let workloads = class.controller.iter().flat_map(workload_names).map(|name| By::Workload(namespace, name));
    let claims = class.claims.iter().map(|name| By::Claim(namespace, name));
    labels.chain(workloads).chain(claims).chain([By::Namespace(namespace)]).map(Key::of)
}

/// The keys under which a term could stand. Any one list of them will do.
fn avoided_keys(home: Option<&str>, term: &PodTerm) -> Vec<AnyOf> {
    let by_label = |key: &str, value: &str| Key::of(By::Avoids(home, Some((key, value))));
    let labels = term.label_selector.as_ref().map(|selector| required_labels(selector, by_label));
    labels.filter(|labels| !labels.is_empty()).unwrap_or_else(|| vec![AnyOf::from([Key::of(By::Avoids(home, None))])])
}

impl EquivalenceClasses {
    fn numbered(&self, number: usize) -> Option<Hosted<'_>> {
        self.by_number.get(&number).map(|(class, nodes)| (class.as_ref(), nodes.as_slice()))
    }

    /// No class has two of these keys.
    fn having(&self, keys: AnyOf) -> impl Iterator<Item = Hosted<'_>> {
        keys.into_iter().flat_map(|key| self.index.get(key)).filter_map(|(number, ())| self.numbered(number))
    }

    pub fn namespaces(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.namespaces.keys()
    }

    pub fn of_namespace(&self, namespace: &str) -> impl Iterator<Item = Hosted<'_>> + use<'_> {
        self.having([Key::of(By::Namespace(namespace))].into())
    }

    pub fn with_claim(&self, namespace: &str, claim: &str) -> impl Iterator<Item = Hosted<'_>> + use<'_> {
        self.having([Key::of(By::Claim(namespace, claim))].into())
    }

    /// Those that may be a workload's, which [`EquivalenceClass::is_of`] then tells.
    pub fn named_after(&self, workload: &Workload) -> Vec<Hosted<'_>> {
        let (namespace, name) = (&workload.metadata.namespace, &workload.metadata.name);
        let mut found: Vec<_> = self.having([Key::of(By::Workload(namespace, name))].into()).collect();
        if let Some(key) = workload.kind.name_label {
            let choices = [By::Label(key, name), By::Namespace(namespace)].map(|by| [Key::of(by)].into());
            let is_new = |class: &EquivalenceClass| {
                class.namespace == *namespace
                    && !class.controller.iter().flat_map(workload_names).any(|each| each == name)
            };
            found.extend(
                self.having(self.index.rarest(choices.into()).unwrap_or_default()).filter(|(class, _)| is_new(class)),
            );
        }
        found
    }

    /// At least those that are in one of `namespaces`, and that all the selectors match. Without `namespaces`, a
    /// selector has to require some label.
    pub fn candidates(
        &self,
        selectors: &[&LabelSelector],
        namespaces: Option<&[&Text]>,
    ) -> impl Iterator<Item = Hosted<'_>> + use<'_> {
        let of_labels = |selector| required_labels(selector, |key, value| Key::of(By::Label(key, value)));
        let of_namespaces = namespaces.map(|names| any_of(names.iter().map(|name| Key::of(By::Namespace(name)))));
        let choices = selectors.iter().copied().flat_map(of_labels).chain(of_namespaces).collect();
        self.having(self.index.rarest(choices).unwrap_or_default())
    }

    pub fn any_avoid(&self) -> bool {
        !self.avoiding.is_empty()
    }

    pub fn any_avoid_widely(&self) -> bool {
        self.avoiding_widely > 0
    }

    /// Those whose anti-affinity may match these labels. It looks only into `home`, or with none, into other namespaces too.
    pub fn avoiding<'a>(&'a self, home: Option<&'a str>, labels: &'a Labels) -> impl Iterator<Item = Hosted<'a>> {
        let each_label = labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let (numbers, mut seen) =
            (each_label.flat_map(move |label| self.avoiding.get(Key::of(By::Avoids(home, label)))), HashSet::default());
        numbers.filter(move |(number, ())| seen.insert(*number)).filter_map(|(number, ())| self.numbered(number))
    }

    pub(super) fn add_pod(&mut self, class: &Arc<EquivalenceClass>, node: &Text) {
        if let Some((_, nodes)) = self.numbers.get(class).and_then(|number| self.by_number.get_mut(number)) {
            return nodes.push(node.clone());
        }
        self.last_number += 1;
        let (number, home) = (self.last_number, class.avoids_only_in());
        self.numbers.insert_mut(class.clone(), number);
        self.by_number.insert_mut(number, (class.clone(), vec![node.clone()]));
        let others = self.namespaces.get(&class.namespace).copied().unwrap_or(0);
        self.namespaces.insert_mut(class.namespace.clone(), others + 1);
        keys(class).for_each(|key| self.index.insert(key, number, ()));
        for term in &class.anti_affinity {
            let keys = self.avoiding.rarest(avoided_keys(home, term)).unwrap_or_default();
            keys.into_iter().for_each(|key| self.avoiding.insert(key, number, ()));
        }
        self.avoiding_widely += usize::from(home.is_none());
    }

    pub(super) fn remove_pod(&mut self, class: &Arc<EquivalenceClass>, node: &Text) {
        let Some(number) = self.numbers.get(class).copied() else { return };
        let Some((_, nodes)) = self.by_number.get_mut(&number) else { return };
        if let Some(at) = nodes.iter().rposition(|other| other == node) {
            nodes.swap_remove(at);
        }
        if !nodes.is_empty() {
            return;
        }
        self.numbers.remove_mut(class);
        self.by_number.remove_mut(&number);
        match self.namespaces.get_mut(&class.namespace) {
            Some(classes) if *classes > 1 => *classes -= 1,
            _ => drop(self.namespaces.remove_mut(&class.namespace)),
        }
        keys(class).for_each(|key| self.index.remove(key, number));
        let home = class.avoids_only_in();
        let avoided = class.anti_affinity.iter().flat_map(|term| avoided_keys(home, term));
        avoided.flatten().for_each(|key| self.avoiding.remove(key, number));
        self.avoiding_widely -= usize::from(home.is_none());
    }
}

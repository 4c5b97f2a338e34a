//! Additions and renewals as a JSON Patch.
//!
//! A patch that does not apply fails the request even under `failurePolicy: Ignore`, so each operation adds at the
//! deepest place that the pod is known to have. An `add` also replaces a `null` or an empty list.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Affinity, Field, NodeAffinity, NodeSelector, Operation, Pod, PodSpec};
use crate::tenancy::{Additions, Mode, RECORD_ANNOTATION, Renewal};

const PREFERRED: &str = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";

struct Patch<'a> {
    root: &'a str,
    operations: Vec<Operation>,
}

impl Patch<'_> {
    fn add(&mut self, path: &str, value: impl Serialize) {
        self.operations.push(Operation::add([self.root, path].concat(), value));
    }

    fn remove(&mut self, path: &str) {
        self.operations.push(Operation::remove([self.root, path].concat()));
    }

    fn append<T: Serialize>(&mut self, path: &str, present: &[T], items: &[T]) {
        if !present.is_empty() {
            items.iter().for_each(|item| self.add(&format!("{path}/-"), item));
        } else if !items.is_empty() {
            self.add(path, items);
        }
    }
}

pub fn in_mode(mode: Mode, additions: &Additions, pod: &PodSpec) -> Vec<Operation> {
    if mode.patches() { operations(additions, pod, "") } else { Vec::new() }
}

/// The operations that renew a DaemonSet's template. What berth takes away leaves gaps, so those lists are set whole.
pub fn renewing(mode: Mode, renewal: &Renewal, template: &Pod, root: &str) -> Vec<Operation> {
    let mut patch = Patch { root, operations: Vec::new() };
    if !mode.patches() {
        return patch.operations;
    }
    if renewal.replaces() {
        let (old, new) = (&template.spec, renewal.template().spec);
        if new.tolerations.is_empty() && !old.tolerations.is_empty() {
            patch.remove("/spec/tolerations");
        } else if new.tolerations != old.tolerations {
            patch.add("/spec/tolerations", &new.tolerations);
        }
        match (new.node_affinity(), &old.affinity, &new.affinity) {
            (same, ..) if same == old.node_affinity() => {}
            (Some(_), None, affinity) => patch.add("/spec/affinity", affinity),
            (Some(node_affinity), ..) => patch.add("/spec/affinity/nodeAffinity", node_affinity),
            (None, _, Some(_)) => patch.remove("/spec/affinity/nodeAffinity"),
            (None, _, None) => patch.remove("/spec/affinity"),
        }
        let selector = Additions { node_selector: renewal.additions.node_selector.clone(), ..Additions::default() };
        patch.operations.extend(operations(&selector, old, root));
    } else {
        patch.operations = operations(&renewal.additions, &template.spec, root);
    }
    match (&renewal.record, &template.metadata.annotations) {
        // A template with no labels is not a valid one, and may have no metadata to add to.
        (Some(_), None) if template.metadata.labels.is_empty() => {}
        (Some(record), None) => patch.add("/metadata/annotations", BTreeMap::from([(RECORD_ANNOTATION, record)])),
        (Some(record), Some(_)) => {
            patch.add(Field::at("/metadata/annotations").child(RECORD_ANNOTATION).pointer(), record)
        }
        (None, _) => {}
    }
    patch.operations
}

/// The operations that make `additions` to `pod`, which stands at the JSON Pointer `root`.
fn operations(additions: &Additions, pod: &PodSpec, root: &str) -> Vec<Operation> {
    let mut patch = Patch { root, operations: Vec::new() };
    patch.append("/spec/tolerations", &pod.tolerations, &additions.tolerations);

    if !pod.node_selector.is_empty() {
        for (key, value) in additions.node_selector.iter() {
            patch.add(Field::at("/spec/nodeSelector").child(key).pointer(), value);
        }
    } else if !additions.node_selector.is_empty() {
        patch.add("/spec/nodeSelector", &additions.node_selector);
    }

    let added = NodeAffinity {
        required: (pod.terms().is_none() && !additions.terms.is_empty())
            .then(|| NodeSelector { node_selector_terms: additions.terms.clone() }),
        preferred: additions.preferred.iter().cloned().collect(),
    };
    match pod.node_affinity() {
        Some(present) => {
            if let Some(required) = &added.required {
                patch.add(Field::REQUIRED_AFFINITY, required);
            }
            patch.append(PREFERRED, &present.preferred, &added.preferred);
        }
        None if added == NodeAffinity::default() => {}
        None if pod.affinity.is_some() => patch.add("/spec/affinity/nodeAffinity", added),
        None => patch.add("/spec/affinity", Affinity { node_affinity: Some(added), ..Affinity::default() }),
    }
    for of_one_term in additions.requirements.chunk_by(|a, b| a.0 == b.0) {
        let (at, added): (Vec<_>, Vec<_>) = of_one_term.iter().cloned().unzip();
        let at = at.first().copied().unwrap_or_default();
        let present = pod.terms().and_then(|terms| terms.get(at)).map_or(&[][..], |term| &term.match_expressions);
        patch.append(&format!("{}/nodeSelectorTerms/{at}/matchExpressions", Field::REQUIRED_AFFINITY), present, &added);
    }
    if let Some(present) = pod.terms() {
        patch.append(&format!("{}/nodeSelectorTerms", Field::REQUIRED_AFFINITY), present, &additions.terms);
    }
    patch.operations
}

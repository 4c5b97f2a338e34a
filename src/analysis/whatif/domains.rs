//! `whatif --each`: one change, tried on the nodes with each value of a label in turn.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::Serialize;

use super::dependents::Dependents;
use super::effects::Effects;
use super::{OnProgress, WhatIf};
use crate::analysis::nodes::comparison::Concerned;
use crate::model::Text;
use crate::scheduling::IndexedNode;

#[derive(Serialize)]
pub struct Domain {
    pub value: Text,
    pub nodes: usize,
    #[serde(flatten)]
    pub effects: Effects,
}

#[derive(Serialize)]
pub struct Domains {
    pub label: Text,
    /// In the order of their values.
    pub domains: Vec<Domain>,
}

/// Those of `nodes` that lack the label are left alone.
pub fn each(what_if: &WhatIf, label: &str, nodes: &[&IndexedNode], progress: OnProgress) -> Domains {
    let WhatIf { inventory, before, change, .. } = *what_if;
    let mut by_value = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        if let Some(value) = node.labels.get(label) {
            by_value.entry(value).or_default().push(*node);
        }
    }
    let by_value: Vec<_> = by_value.into_iter().collect();
    let dependents = Dependents::new(Concerned::all(inventory), before, change.only_closes_nodes());
    let done = AtomicUsize::new(0);
    let try_one = |(value, nodes): &(&Text, Vec<&IndexedNode>)| {
        let after = change.apply(before, nodes, Some((label, std::slice::from_ref(*value))));
        let effects = what_if.effects(after, nodes, &dependents.on(nodes), &|_, _| {});
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, by_value.len());
        Domain { value: (*value).clone(), nodes: nodes.len(), effects }
    };
    Domains { label: label.into(), domains: by_value.par_iter().map(try_one).collect() }
}

//! What the devices on some nodes have, of the attributes and capacities that a pod's own selectors name.

use std::collections::{BTreeMap, BTreeSet};

use super::reach::Reachability;
use crate::model::qualified;
use crate::scheduling::{Budgeted, Context, NodeSet};

/// The values, by name.
pub fn values<'a>(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<BTreeMap<&'a str, BTreeSet<String>>> {
    let claims = super::claims(context)?.into_iter().filter_map(|(_, claim)| claim.ok());
    let choices = claims.flat_map(|claim| &claim.spec.devices.requests).flat_map(|request| request.choices());
    let mut words = BTreeSet::new();
    for selector in choices.flat_map(|choice| &choice.selectors) {
        context.spend(1 + selector.cel.expression.len())?;
        words.extend(selector.cel.expression.split(|c: char| !c.is_alphanumeric() && c != '_'));
    }
    let mut found = BTreeMap::<_, BTreeSet<_>>::new();
    let (mut reach, mut slices) = (Reachability::of(context, nodes)?, Vec::new());
    reach.are_all_apart = context.cluster.devices.identifiers().iter().any(|name| words.contains(name.as_str()));
    reach.keep(context, &mut nodes.clone(), |_, of_one| {
        slices.extend_from_slice(of_one);
        Ok(true)
    })?;
    for slice in slices {
        let named = |key: &'a str| Some(qualified(&slice.driver, key).1).filter(|name| words.contains(name));
        for device in &slice.devices {
            context.spend(4 * (1 + device.attributes.len() + device.capacity.len()))?;
            for (name, attribute) in device.attributes.iter().filter_map(|(key, each)| Some((named(key)?, each))) {
                found.entry(name).or_default().extend(attribute.values().map(|value| value.to_string()));
            }
            for (name, capacity) in device.capacity.iter().filter_map(|(key, each)| Some((named(key)?, each))) {
                found.entry(name).or_default().insert(capacity.value.to_string());
            }
        }
    }
    Ok(found)
}

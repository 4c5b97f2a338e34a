//! Dynamic resource allocation: what a pod claims, and whether a node's devices can serve that.

mod allocate;
pub mod dynamic_resources;
mod functions;
pub mod offered;
mod pattern;
mod reach;
mod search;
mod selector;

pub use search::{AllocateFrom, DeviceDoubt, Search};

use crate::model::{DeviceClass, Family, Kind, PodResourceClaim, ResourceClaim, ResourceClaimTemplate, Text, names};
use crate::scheduling::{Budgeted, Cluster, Context, NodeSet, try_find};

/// Every class serves the resource of its own name under this prefix.
const CLASS_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

pub fn are_wanted(context: &Context) -> Budgeted<bool> {
    Ok(!claims(context)?.is_empty() || !served_resources(context)?.is_empty())
}

/// The class whose devices stand in for an extended resource on the nodes that do not list it.
pub fn class_serving<'a>(context: &Context<'a>, resource: &str) -> Budgeted<Option<&'a DeviceClass>> {
    let Cluster { objects, .. } = context.cluster;
    if !context.cluster.has_read(Family::Devices) {
        return Ok(None);
    }
    match resource.strip_prefix(CLASS_RESOURCE_PREFIX) {
        Some(name) => Ok(objects.get(Kind::DeviceClass, "", name)),
        None if names::is_extended_resource(resource) => {
            let classes: Vec<&DeviceClass> = objects.all(Kind::DeviceClass).collect();
            context.spend(classes.len())?;
            let serving = classes.into_iter().filter(|class| class.spec.extended_resource_name == resource);
            Ok(serving.max_by_key(|class| class.metadata.newness()))
        }
        None => Ok(None),
    }
}

/// Those of `nodes` on which a class serves a resource, since no device plugin does. `None` if there is no such class.
pub fn served_by_a_class(context: &Context, resource: &str, nodes: &NodeSet) -> Budgeted<Option<NodeSet>> {
    if class_serving(context, resource)?.is_none() {
        return Ok(None);
    }
    let mut served = nodes.clone();
    served.difference_with(&context.cluster.nodes.with_a_plugin_for(resource));
    Ok(Some(served))
}

/// The extended resources of the pod that a class serves, each with how many it wants.
pub fn served_resources<'a>(context: &Context<'a>) -> Budgeted<Vec<(&'a Text, i64, &'a DeviceClass)>> {
    let mut served = Vec::new();
    if context.meets_the_scheduler() {
        for (resource, amount) in context.demand.requests.iter() {
            if let Some(class) = class_serving(context, resource)? {
                served.push((resource, *amount, class));
            }
        }
    }
    Ok(served)
}

/// An object that a pod's claim needs, and the cluster lacks.
#[derive(Clone, Copy, Debug)]
pub struct Missing<'a>(pub Kind, pub &'a Text);

/// An entry of a pod's `resourceClaims`, and its claim. One that is yet to be made is its template's.
pub type Claimed<'a> = (&'a PodResourceClaim, Result<&'a ResourceClaim, Missing<'a>>);

pub fn claims<'a>(context: &Context<'a>) -> Budgeted<Vec<Claimed<'a>>> {
    if !context.meets_the_scheduler() || !context.cluster.has_read(Family::Devices) {
        return Ok(Vec::new());
    }
    let entries = &context.pod.spec.resource_claims;
    context.spend(entries.len() * (10 + context.pod.status.resource_claim_statuses.len()))?;
    Ok(entries.iter().map(|entry| (entry, claim_of(context, entry))).collect())
}

pub fn first_missing<'a>(context: &Context<'a>) -> Budgeted<Option<Missing<'a>>> {
    for (_, claim) in claims(context)? {
        let missing = match claim {
            Ok(claim) => missing_class(context, claim)?,
            Err(missing) => Some(missing),
        };
        if missing.is_some() {
            return Ok(missing);
        }
    }
    Ok(None)
}

fn claim_of<'a>(context: &Context<'a>, entry: &'a PodResourceClaim) -> Result<&'a ResourceClaim, Missing<'a>> {
    let (objects, namespace) = (&context.cluster.objects, &context.pod.metadata.namespace);
    let made = context.pod.status.resource_claim_statuses.iter().find(|made| made.name == entry.name);
    let (name, template) = (&made.unwrap_or(entry).resource_claim_name, &entry.resource_claim_template_name);
    if name.is_empty() {
        let found = objects.get::<ResourceClaimTemplate>(Kind::ResourceClaimTemplate, namespace, template);
        found.map(|found| &found.spec).ok_or(Missing(Kind::ResourceClaimTemplate, template))
    } else {
        let found = objects.get::<ResourceClaim>(Kind::ResourceClaim, namespace, name);
        found.filter(|claim| claim.metadata.deletion_timestamp.is_none()).ok_or(Missing(Kind::ResourceClaim, name))
    }
}

/// The first class that a claim names and the cluster lacks. A claim that has its devices needs none.
fn missing_class<'a>(context: &Context, claim: &'a ResourceClaim) -> Budgeted<Option<Missing<'a>>> {
    if claim.status.allocation.is_some() {
        return Ok(None);
    }
    let choices = claim.spec.devices.requests.iter().flat_map(|request| request.choices());
    let missing = try_find(choices.map(|choice| &choice.device_class_name), |name| {
        context.spend(4)?;
        Ok(!context.cluster.objects.contains(Kind::DeviceClass, "", name))
    })?;
    Ok(missing.map(|name| Missing(Kind::DeviceClass, name)))
}

//! Dynamic resource allocation: what a pod claims, and whether a node's devices can serve that.

mod allocate;
mod functions;
mod pattern;
mod search;
mod selector;

pub use search::{Search, Supply, Trouble};

use super::{Cluster, Context};
use crate::model::{DeviceClass, Family, Kind, PodResourceClaim, ResourceClaim, ResourceClaimTemplate, Text, names};

/// Every class serves the resource of its own name under this prefix.
const CLASS_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

pub fn are_wanted(context: &Context) -> bool {
    claims(context).next().is_some() || served_resources(context).next().is_some()
}

/// The class whose devices stand in for an extended resource on the nodes that do not list it.
pub fn class_serving<'a>(context: &Context<'a>, resource: &str) -> Option<&'a DeviceClass> {
    let Cluster { objects, .. } = context.cluster;
    if !context.cluster.has_read(Family::Devices) {
        return None;
    }
    match resource.strip_prefix(CLASS_RESOURCE_PREFIX) {
        Some(name) => objects.get(Kind::DeviceClass, "", name),
        None if names::is_extended_resource(resource) => {
            let mut classes = objects.all::<DeviceClass>(Kind::DeviceClass).take_while(|_| context.spend(1));
            classes.find(|class| class.spec.extended_resource_name == resource)
        }
        None => None,
    }
}

/// The extended resources of the pod that a class serves, each with how many it wants.
pub fn served_resources<'a>(context: &Context<'a>) -> impl Iterator<Item = (&'a Text, i64, &'a DeviceClass)> + use<'a> {
    let context = *context;
    let requests = context.demand.requests.iter().filter(move |_| context.meets_the_scheduler());
    requests.filter_map(move |(resource, amount)| Some((resource, *amount, class_serving(&context, resource)?)))
}

/// An object that a pod's claim needs, and the cluster lacks.
#[derive(Clone, Copy, Debug)]
pub struct Missing<'a>(pub Kind, pub &'a Text);

/// Each of the pod's claims. One that is yet to be made is its template's.
pub fn claims<'a>(
    context: &Context<'a>,
) -> impl Iterator<Item = (&'a PodResourceClaim, Result<&'a ResourceClaim, Missing<'a>>)> + use<'a> {
    let context = *context;
    let applies = context.meets_the_scheduler() && context.cluster.has_read(Family::Devices);
    let entries = if applies { context.pod.spec.resource_claims.as_slice() } else { &[] };
    let steps = 10 + context.pod.status.resource_claim_statuses.len();
    entries.iter().take_while(move |_| context.spend(steps)).map(move |entry| (entry, claim_of(&context, entry)))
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

/// The first class that a claim names and the cluster lacks.
pub fn missing_class<'a>(context: &Context, claim: &'a ResourceClaim) -> Option<Missing<'a>> {
    let choices = claim.spec.devices.requests.iter().flat_map(|request| request.choices());
    let mut names = choices.take_while(|_| context.spend(4)).map(|choice| &choice.device_class_name);
    names
        .find(|name| context.cluster.objects.get::<DeviceClass>(Kind::DeviceClass, "", name).is_none())
        .map(|name| Missing(Kind::DeviceClass, name))
}

//! The volumes and devices that a pod takes once it has a node, so that the next pod finds them taken.

use crate::model::{
    AllocatedDevices, Allocation, ClaimRef, Kind, NodeSelector, Object, Operator, PersistentVolume, Requirement,
    ResourceClaim, Term, Text, names,
};
use crate::scheduling::filters::devices::{self, Search};
use crate::scheduling::filters::volumes::volume_binding;
use crate::scheduling::{Budgeted, Context};

pub(super) fn has_claims(context: &Context) -> Budgeted<bool> {
    Ok(!context.pod.spec.volumes.claims.is_empty() || devices::are_wanted(context)?)
}

/// The objects that would be made or changed if the pod, under this name, were bound to a node.
pub(super) fn of(context: &Context, name: &Text, slot: usize) -> Budgeted<Vec<Object>> {
    let mut objects = of_volumes(context, name, slot)?;
    if devices::are_wanted(context)? {
        objects.extend(of_devices(context, name, slot)?);
    }
    Ok(objects)
}

fn of_volumes(context: &Context, pod: &Text, slot: usize) -> Budgeted<Vec<Object>> {
    let (namespace, mut objects) = (&context.pod.metadata.namespace, Vec::new());
    for (mount, volume) in volume_binding::volumes_on(context, slot)? {
        let Some(mut claim) = mount.claim.cloned() else { continue };
        (claim.metadata.namespace, claim.metadata.name) = (namespace.clone(), mount.volume.claim_name(pod));
        let volume =
            volume.and_then(|name| context.cluster.objects.get::<PersistentVolume>(Kind::PersistentVolume, "", name));
        // One that is provisioned stays open, since where its volume will reach is the driver's to say.
        if let Some(mut volume) = volume.cloned() {
            volume.spec.claim_ref = Some(ClaimRef { namespace: namespace.clone(), name: claim.metadata.name.clone() });
            claim.spec.volume_name = volume.metadata.name.clone();
            claim.metadata.annotations_mut().bind_completed = Some(Text::default());
            objects.push(Object::PersistentVolume(Box::new(volume)));
        }
        objects.push(Object::VolumeClaim(Box::new(claim)));
    }
    Ok(objects)
}

/// One claim holds all the devices. A claim that the pod shares by name is then tied to the node.
fn of_devices(context: &Context, pod: &Text, slot: usize) -> Budgeted<Vec<Object>> {
    let mut holder = ResourceClaim::default();
    (holder.metadata.namespace, holder.metadata.name) =
        (context.pod.metadata.namespace.clone(), format!("{pod}/devices").into());
    let results = Search::new(context).allocation_on(slot)?;
    holder.status.allocation = Some(Allocation { devices: AllocatedDevices { results }, node_selector: None });

    let node = context.cluster.nodes.at(slot).map(|node| node.name.clone());
    let here =
        Term { match_fields: vec![Requirement::new(names::NODE_NAME_FIELD, Operator::In, node)], ..Term::default() };
    let shared = devices::claims(context)?.into_iter().filter(|(entry, _)| !entry.resource_claim_name.is_empty());
    let tied =
        shared.filter_map(|(_, claim)| claim.ok()).filter(|claim| claim.status.allocation.is_none()).map(|claim| {
            let mut claim = claim.clone();
            let node_selector = Some(NodeSelector { node_selector_terms: vec![here.clone()] });
            claim.status.allocation = Some(Allocation { node_selector, ..Allocation::default() });
            claim
        });
    Ok(tied.chain([holder]).map(|claim| Object::ResourceClaim(Box::new(claim))).collect())
}

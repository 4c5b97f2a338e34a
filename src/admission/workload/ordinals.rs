//! The volumes of a StatefulSet's replicas. Each keeps the claims that it has, and gets the rest from the templates.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::admission::AdmitRequest;
use crate::model::{
    ClaimName, Ephemeral, Kind, ObjectStore, PersistentVolume, Pod, PodSet, Text, Volume, VolumeClaim, Workload,
};
use crate::scheduling::filters::volumes;
use crate::scheduling::{Budget, Budgeted};

const MOST_ORDINALS: usize = 1000;

/// The volumes of each replica whose own are in another place or state than any earlier one's. There is at least one.
pub(super) fn distinct_volumes(
    request: &AdmitRequest,
    workload: &Workload,
    pod_set: &PodSet,
) -> Budgeted<Vec<Vec<Volume>>> {
    let (objects, templates) = (&request.snapshot.cluster.objects, &workload.claim_templates);
    let (mut places, mut replicas) = (HashSet::default(), Vec::new());
    let ordinals =
        (0..pod_set.replicas().max(1)).take(MOST_ORDINALS).map(|at| workload.first_ordinal.saturating_add(at));
    for ordinal in ordinals {
        request.budget.spend(30 * templates.len())?;
        let place = |claim: &VolumeClaim| {
            let volume = objects.get::<PersistentVolume>(Kind::PersistentVolume, "", &claim.spec.volume_name);
            let state = (
                claim.metadata.deletion_timestamp.is_some(),
                claim.status.phase.clone(),
                claim.spec.storage_class_name.clone(),
            );
            (state, volume.map(|volume| (volumes::affinity_of(volume), volumes::zones_of(volume))))
        };
        let claims = stored_claims(objects, workload, ordinal);
        if places.insert(claims.iter().map(|claim| claim.map(place)).collect::<Vec<_>>()) {
            replicas.push(volumes_of(workload, &claims));
        }
    }
    Ok(replicas)
}

/// The ordinals, among those of `replicas`, that already have a claim.
pub(super) fn with_claims(
    objects: &ObjectStore,
    workload: &Workload,
    replicas: i64,
    budget: &Budget,
) -> Budgeted<BTreeSet<i64>> {
    let (templates, first) = (&workload.claim_templates, workload.first_ordinal);
    let mut ordinals = BTreeSet::new();
    for template in templates {
        budget.spend(20)?;
        let prefix = Text::from(format!("{}-{}-", template.metadata.name, workload.metadata.name));
        for claim in
            objects.starting_with::<VolumeClaim>(Kind::VolumeClaim, &workload.metadata.namespace, prefix.clone())
        {
            budget.spend(3)?;
            let ordinal = claim.metadata.name.strip_prefix(prefix.as_str()).and_then(|rest| rest.parse::<i64>().ok());
            ordinals.extend(ordinal.filter(|ordinal| (first..first.saturating_add(replicas)).contains(ordinal)));
        }
    }
    Ok(ordinals)
}

/// For each of the workload's claim templates, the claim that one replica already has.
pub(super) fn stored_claims<'a>(
    objects: &'a ObjectStore,
    workload: &Workload,
    ordinal: i64,
) -> Vec<Option<&'a VolumeClaim>> {
    let stored = |template: &VolumeClaim| {
        let name = format!("{}-{}-{ordinal}", template.metadata.name, workload.metadata.name);
        objects.get(Kind::VolumeClaim, &workload.metadata.namespace, &name)
    };
    workload.claim_templates.iter().map(stored).collect()
}

pub(super) fn volumes_of(workload: &Workload, stored: &[Option<&VolumeClaim>]) -> Vec<Volume> {
    let names = stored.iter().map(|claim| claim.map(|claim| &claim.metadata.name));
    workload.claim_templates.iter().zip(names).map(|(template, name)| volume(template, name)).collect()
}

/// The pod with these volumes in place of any of the same names.
pub(super) fn with_volumes(pod: &Pod, volumes: Vec<Volume>) -> Pod {
    let (mut pod, names): (_, HashSet<_>) = (pod.clone(), volumes.iter().map(|volume| volume.name.clone()).collect());
    pod.spec.volumes.claims.retain(|volume| !names.contains(&volume.name));
    pod.spec.volumes.claims.extend(volumes);
    pod
}

fn volume(template: &VolumeClaim, stored: Option<&Text>) -> Volume {
    let new = || {
        let mut claim = template.clone();
        (claim.metadata.name, claim.metadata.namespace) = Default::default();
        Box::new(Ephemeral { volume_claim_template: claim })
    };
    Volume {
        name: template.metadata.name.clone(),
        persistent_volume_claim: stored.map(|name| ClaimName { claim_name: name.clone() }),
        ephemeral: stored.is_none().then(new),
        ..Volume::default()
    }
}

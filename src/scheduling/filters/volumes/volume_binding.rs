//! The temporary part of the VolumeBinding filter: a free volume, or room for a new one, for each open claim.

use foldhash::HashMap;

use super::{Binding, Mount, storage_capacity};
use crate::model::{Code, CsiDriver, Family, Field, Kind, StorageClass, Text, VolumeClaim};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, volumes};
use crate::scheduling::{Budgeted, NodeSet, try_find};

/// All the open claims together, since no two may take one volume.
#[derive(Clone, Copy, Debug)]
pub struct VolumeBinding;

/// Where one claim could be served.
struct Offers<'a> {
    /// By slot, the smallest few: enough that the pod's other claims cannot take them all.
    volumes: HashMap<usize, Vec<&'a Text>>,
    provisioned: NodeSet,
}

pub fn open_claims<'a>(context: &Context<'a>) -> Budgeted<Vec<(Mount<'a>, &'a VolumeClaim, &'a StorageClass)>> {
    let open = |mount: Mount<'a>| match mount.binding {
        Binding::Open(class) => Some((mount, mount.claim?, class)),
        _ => None,
    };
    Ok(volumes::mounts(context)?.into_iter().filter_map(open).collect())
}

fn provisioned(context: &Context, claim: &VolumeClaim, class: &StorageClass, nodes: &NodeSet) -> Budgeted<NodeSet> {
    let (index, objects) = (&context.cluster.nodes, &context.cluster.objects);
    if !class.provisions() {
        return Ok(index.none());
    }
    let mut allowed = volumes::matching(context, volumes::topologies_of(class).as_deref(), nodes)?;
    let driver = objects.get::<CsiDriver>(Kind::CsiDriver, "", &class.provisioner);
    if driver.is_some_and(|driver| driver.spec.storage_capacity) {
        storage_capacity::keep_with_room(context, &class.metadata.name, claim, &mut allowed)?;
    }
    Ok(allowed)
}

fn offers<'a>(
    context: &Context<'a>,
    claim: &VolumeClaim,
    class: &StorageClass,
    nodes: &NodeSet,
    claims: usize,
) -> Budgeted<Offers<'a>> {
    let index = &context.cluster.nodes;
    context.spend(2 * index.set_steps())?;
    // A claim for which the scheduler has picked a node is being provisioned there.
    let selected = &claim.metadata.annotations().selected_node;
    if !selected.is_empty() {
        let node = &index.named([selected]) & nodes;
        return Ok(Offers { volumes: HashMap::default(), provisioned: provisioned(context, claim, class, &node)? });
    }
    let (mut volumes, mut wanting) = (HashMap::<_, Vec<_>>::default(), nodes.clone());
    for volume in volumes::candidates(context, claim, &class.metadata.name, nodes)? {
        for slot in volumes::reaching(context, volume, &wanting)? {
            context.spend(2)?;
            let offered = volumes.entry(slot).or_default();
            offered.push(&volume.metadata.name);
            wanting.set(slot, offered.len() < claims);
        }
    }
    Ok(Offers { volumes, provisioned: provisioned(context, claim, class, nodes)? })
}

/// The free volume that each claim gets on a node, or `None` for one that is provisioned. Each in turn takes the
/// smallest that is left, as in the scheduler.
fn serve_all<'a>(context: &Context, claims: &[Offers<'a>], slot: usize) -> Budgeted<Option<Vec<Option<&'a Text>>>> {
    let mut taken = Vec::new();
    for offers in claims {
        context.spend(1)?;
        let free = try_find(offers.volumes.get(&slot).into_iter().flatten().copied(), |name| {
            context.spend(1 + taken.len())?;
            Ok(!taken.contains(&Some(*name)))
        })?;
        if free.is_none() && !offers.provisioned.contains(slot) {
            return Ok(None);
        }
        taken.push(free);
    }
    Ok(Some(taken))
}

/// The open claims, smallest first, and where each could be served.
fn all_offers<'a>(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<(Vec<Mount<'a>>, Vec<Offers<'a>>)> {
    let mut claims = open_claims(context)?;
    claims.sort_by_key(|(_, claim, _)| claim.size());
    claims
        .iter()
        .map(|(mount, claim, class)| Ok((*mount, offers(context, claim, class, nodes, claims.len())?)))
        .collect()
}

/// Each open claim with the free volume that it would get on a node, if it gets one.
pub fn volumes_on<'a>(context: &Context<'a>, slot: usize) -> Budgeted<Vec<(Mount<'a>, Option<&'a Text>)>> {
    let (mounts, offers) = all_offers(context, &context.cluster.nodes.only(slot))?;
    Ok(mounts.into_iter().zip(serve_all(context, &offers, slot)?.unwrap_or_default()).collect())
}

impl<'a> Filter<'a> for VolumeBinding {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        Ok(open_claims(context)?.into_iter().take(1).map(|_| Self))
    }

    fn code(&self) -> Code {
        Code::NoFreeVolume
    }

    fn field(&self) -> Field {
        Field::at("/spec/volumes")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let (_, offers) = all_offers(context, nodes)?;
        let mut provisioned = nodes.clone();
        offers.iter().for_each(|each| provisioned.intersect_with(&each.provisioned));
        for slot in (&*nodes ^ &provisioned).ones() {
            nodes.set(slot, serve_all(context, &offers, slot)?.is_some());
        }
        Ok(())
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(Family::Volumes.kinds())
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

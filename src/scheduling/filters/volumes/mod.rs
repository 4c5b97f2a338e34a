//! What each of a pod's volume claims comes to, and which nodes a volume or a class allows.

pub mod attach_limit;
pub mod driver_present;
mod storage_capacity;
pub mod volume_binding;
pub mod volume_claims;
pub mod volume_topology;

use super::node_affinity::NodeAffinity;
use crate::model::{
    CsiDriver, Family, Kind, Lookup, NEW_CLAIM, ObjectStore, Operator, PersistentVolume, Pod, Requirement,
    StorageClass, Term, Text, Volume, VolumeClaim, names,
};
use crate::scheduling::index::column::Members;
use crate::scheduling::{Budgeted, Cluster, Context, Filter, NewNode, NodeIndex, NodeSet, try_all};

const ZONE: &str = "topology.kubernetes.io/zone";
const TOPOLOGY_LABELS: [&str; 4] = [
    ZONE,
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
/// The clouds' disk drivers label a node with its zone under keys of their own.
const ZONE_ALIASES: [&str; 3] =
    ["topology.ebs.csi.aws.com/zone", "topology.gke.io/zone", "topology.disk.csi.azure.com/zone"];

#[derive(Clone, Copy, Debug)]
pub enum Binding<'a> {
    Bound(&'a PersistentVolume),
    /// It gets its volume once the pod has a node.
    Open(&'a StorageClass),
    NotReady(NotReady<'a>),
}

#[derive(Clone, Copy, Debug)]
pub enum NotReady<'a> {
    Missing,
    Terminating,
    Unbound,
    NoDefaultClass,
    NoClass(&'a Text),
    NoVolume(&'a Text),
}

/// One of a pod's volumes.
#[derive(Clone, Copy, Debug)]
pub struct Mount<'a> {
    pub volume: &'a Volume,
    /// For an ephemeral volume that has none yet, its template.
    pub claim: Option<&'a VolumeClaim>,
    pub binding: Binding<'a>,
}

pub fn mounts<'a>(context: &Context<'a>) -> Budgeted<Vec<Mount<'a>>> {
    if !context.meets_the_scheduler() || !context.cluster.has_read(Family::Volumes) {
        return Ok(Vec::new());
    }
    context.pod.spec.volumes.claims.iter().map(|volume| mount(context, volume)).collect()
}

fn mount<'a>(context: &Context<'a>, volume: &'a Volume) -> Budgeted<Mount<'a>> {
    context.spend(20)?;
    let (objects, pod) = (&context.cluster.objects, context.pod);
    let template = volume.ephemeral.as_ref().map(|ephemeral| &ephemeral.volume_claim_template);
    let stored = if template.is_none() || pod.is_stored() {
        objects.get::<VolumeClaim>(Kind::VolumeClaim, &pod.metadata.namespace, &volume.claim_name(&pod.metadata.name))
    } else {
        None
    };
    let (claim, binding) = match (stored, template) {
        (Some(claim), _) if claim.status.phase != NEW_CLAIM => (Some(claim), of_stored(objects, claim)),
        (Some(claim), _) | (None, Some(claim)) => (Some(claim), of_new(context, claim)?),
        (None, None) => (None, Binding::NotReady(NotReady::Missing)),
    };
    Ok(Mount { volume, claim, binding })
}

fn class_of<'a>(objects: &'a ObjectStore, claim: &'a VolumeClaim) -> Result<&'a StorageClass, NotReady<'a>> {
    match claim.metadata.annotations().storage_class.as_ref().or(claim.spec.storage_class_name.as_ref()) {
        Some(name) if name.is_empty() => Err(NotReady::Unbound),
        Some(name) => objects.get(Kind::StorageClass, "", name).ok_or(NotReady::NoClass(name)),
        None => {
            let classes = objects.all::<StorageClass>(Kind::StorageClass);
            let defaults = classes.filter(|class| class.metadata.annotations().is_default_class == "true");
            defaults.max_by_key(|class| class.metadata.newness()).ok_or(NotReady::NoDefaultClass)
        }
    }
}

fn to_its_volume<'a>(objects: &'a ObjectStore, claim: &'a VolumeClaim) -> Binding<'a> {
    let name = &claim.spec.volume_name;
    objects.get(Kind::PersistentVolume, "", name).map_or(Binding::NotReady(NotReady::NoVolume(name)), Binding::Bound)
}

fn of_stored<'a>(objects: &'a ObjectStore, claim: &'a VolumeClaim) -> Binding<'a> {
    let names_a_volume = !claim.spec.volume_name.is_empty();
    if claim.metadata.deletion_timestamp.is_some() {
        return Binding::NotReady(NotReady::Terminating);
    }
    if names_a_volume && claim.metadata.annotations().bind_completed.is_some() {
        return to_its_volume(objects, claim);
    }
    match class_of(objects, claim) {
        Ok(class) if class.volume_binding_mode == "WaitForFirstConsumer" && !names_a_volume => Binding::Open(class),
        Ok(_) => Binding::NotReady(NotReady::Unbound),
        Err(why) => Binding::NotReady(why),
    }
}

/// A claim that is yet to be created is unbound in any mode. What counts is where its volume could be.
fn of_new<'a>(context: &Context<'a>, claim: &'a VolumeClaim) -> Budgeted<Binding<'a>> {
    let objects = &context.cluster.objects;
    if !claim.spec.volume_name.is_empty() {
        return Ok(to_its_volume(objects, claim));
    }
    let why_not = match class_of(objects, claim) {
        Ok(class) => return Ok(Binding::Open(class)),
        Err(why_not) => why_not,
    };
    // With no class object, it is bound at once to any volume of that class's name. So where they differ, berth cannot tell.
    let class = claim.spec.storage_class_name.as_deref().unwrap_or_default();
    let volumes = candidates(context, claim, class, context.cluster.nodes.all())?;
    Ok(match volumes.first() {
        Some(first) if volumes.iter().all(|other| affinity_of(other) == affinity_of(first)) => Binding::Bound(first),
        Some(_) => Binding::NotReady(NotReady::Unbound),
        None => Binding::NotReady(why_not),
    })
}

/// The CSI driver that attaches a claim's volume, and a name that all claims of that volume share.
pub fn attachment<'a>(objects: &'a ObjectStore, claim: &'a VolumeClaim) -> Option<(&'a Text, Option<&'a Text>)> {
    match objects.get::<PersistentVolume>(Kind::PersistentVolume, "", &claim.spec.volume_name) {
        Some(volume) => Some((&volume.spec.csi.driver, Some(&volume.metadata.name))),
        None => Some((&class_of(objects, claim).ok()?.provisioner, None)),
    }
}

/// The first claim that a pod names whose volume is attached to one node at a time. The scheduler does not mind that.
pub fn single_node_claim<'a>(cluster: &'a Cluster, pod: &Pod) -> Option<&'a Text> {
    let objects = &cluster.objects;
    let is_attached = |claim: &VolumeClaim| match attachment(objects, claim) {
        Some((name, volume)) => match objects.get::<CsiDriver>(Kind::CsiDriver, "", name) {
            Some(driver) => driver.spec.attach_required != Some(false),
            // A provisioner need not be a CSI driver.
            None => !name.is_empty() && (volume.is_some() || name.contains("csi")),
        },
        None => false,
    };
    let names = pod.spec.volumes.claims.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
    let mut claims = names
        .filter_map(|name| objects.get::<VolumeClaim>(Kind::VolumeClaim, &pod.metadata.namespace, &name.claim_name));
    let found = claims.find(|claim| claim.spec.access_modes == ["ReadWriteOnce"] && is_attached(claim));
    found.map(|claim| &claim.metadata.name)
}

/// The volumes of a class that no claim has. Of the local ones, perhaps only those of `nodes`.
fn free_volumes<'a>(context: &Context<'a>, class: &str, nodes: &NodeSet) -> Budgeted<Vec<&'a PersistentVolume>> {
    let Cluster { objects, nodes: index, .. } = context.cluster;
    let (mut all, count) = (objects.find(Lookup::FreeVolumes { class }), nodes.count_ones(..));
    let mut some: Vec<_> = all.by_ref().take(count + 1).collect();
    context.spend(some.len())?;
    if some.len() <= count || nodes == index.all() {
        some.extend(all);
        return Ok(some);
    }
    context.spend(6 * count)?;
    let hostnames = index.each(nodes).filter_map(|node| node.labels.value(names::HOSTNAME)).map(Some).chain([None]);
    Ok(hostnames.flat_map(|hostname| objects.find(Lookup::FreeVolumesOn { class, hostname })).collect())
}

/// The volumes that could be bound to a claim of this class, smallest first. One that is reserved for it is the only one.
/// Those that none of `nodes` can reach may be left out.
pub fn candidates<'a>(
    context: &Context<'a>,
    claim: &VolumeClaim,
    class: &str,
    nodes: &NodeSet,
) -> Budgeted<Vec<&'a PersistentVolume>> {
    let is_block = |mode: &Text| mode == "Block";
    let reserved = Lookup::VolumesReservedFor { namespace: &claim.metadata.namespace, claim: &claim.metadata.name };
    let mut volumes: Vec<&PersistentVolume> = context.cluster.objects.find(reserved).collect();
    volumes.sort_by_key(|volume| &volume.metadata.name);
    let mut found = Vec::new();
    for volume in volumes.into_iter().chain(free_volumes(context, class, nodes)?) {
        context.spend(2)?;
        let (spec, wanted) = (&volume.spec, &claim.spec);
        if spec.storage_class_name != class
            || volume.size() < claim.size()
            || is_block(&spec.volume_mode) != is_block(&wanted.volume_mode)
            || volume.metadata.deletion_timestamp.is_some()
        {
            continue;
        }
        match &spec.claim_ref {
            Some(owner) if owner.name == claim.metadata.name && owner.namespace == claim.metadata.namespace => {
                return Ok(vec![volume]);
            }
            Some(_) => {}
            None => {
                let weight =
                    wanted.access_modes.len() + wanted.selector.as_ref().map_or(0, |selector| selector.weight());
                context.spend(4 + weight)?;
                let suits = matches!(volume.status.phase.as_str(), "Available" | "")
                    && wanted.access_modes.iter().all(|mode| spec.access_modes.contains(mode))
                    && wanted.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels));
                if suits {
                    found.push(volume);
                }
            }
        }
    }
    found.sort_by_cached_key(|volume| (volume.size(), &volume.metadata.name));
    found.dedup_by_key(|volume| &volume.metadata.name);
    Ok(found)
}

pub fn affinity_of(volume: &PersistentVolume) -> Option<&[Term]> {
    Some(&volume.spec.node_affinity.required.as_ref()?.node_selector_terms)
}

/// Those of `nodes` that match any of `terms`, or all of them where there is no selector.
pub fn matching(context: &Context, terms: Option<&[Term]>, nodes: &NodeSet) -> Budgeted<NodeSet> {
    context.feasible(terms.map(NodeAffinity::AnyTerm), nodes)
}

/// Those of `nodes` that a volume's node affinity allows. A local volume has so few that they are looked up by value.
pub fn reaching(context: &Context, volume: &PersistentVolume, nodes: &NodeSet) -> Budgeted<Vec<usize>> {
    let (index, terms) = (&context.cluster.nodes, affinity_of(volume));
    if let Some([Term { match_expressions, match_fields }]) = terms
        && let ([Requirement { key, operator: Operator::In, values }], []) = (&match_expressions[..], &match_fields[..])
        && let [value] = &values[..]
        && let Some(Members::Few(slots)) = index.label(key).and_then(|column| column.members(value))
    {
        context.spend(4 + slots.len())?;
        return Ok(slots.iter().map(|slot| *slot as usize).filter(|slot| nodes.contains(*slot)).collect());
    }
    context.spend(index.set_steps())?;
    Ok(matching(context, terms, nodes)?.ones().collect())
}

/// A volume's zone and region labels. Each may list several, as in `a__b`.
pub fn zones_of(volume: &PersistentVolume) -> Vec<Requirement> {
    let listed = |key| {
        Some(Requirement::new(
            key,
            Operator::In,
            volume.metadata.labels.get(key)?.split("__").map(|zone| zone.trim().into()),
        ))
    };
    TOPOLOGY_LABELS.into_iter().filter_map(listed).collect()
}

/// Keeps in `nodes` those that are in all of `zones`. A node with no zone or region at all is in every one.
pub fn keep_in_zones(index: &NodeIndex, zones: &[Requirement], nodes: &mut NodeSet) {
    let mut in_every_one = nodes.clone();
    TOPOLOGY_LABELS
        .iter()
        .filter_map(|key| index.label(key))
        .for_each(|column| in_every_one.difference_with(&column.all));
    for Requirement { key, values, .. } in zones {
        let mut allowed = index.labelled(names::stable_label(key), values);
        if let Some(column) = index.label(key) {
            allowed.difference_with(&column.all);
        }
        allowed.union_with(&index.labelled(key, values));
        nodes.intersect_with(&allowed);
    }
    nodes.union_with(&in_every_one);
}

/// A class's `allowedTopologies` as node affinity. `None` where it allows any.
pub fn topologies_of(class: &StorageClass) -> Option<Vec<Term>> {
    let terms = class.allowed_topologies.iter().map(|term| {
        let each = term.match_label_expressions.iter();
        let match_expressions =
            each.map(|each| Requirement::new(&each.key, Operator::In, each.values.iter().cloned())).collect();
        Term { match_expressions, ..Term::default() }
    });
    Some(terms.collect::<Vec<_>>()).filter(|terms| !terms.is_empty())
}

/// Whether a pool's node could match one of `terms`. A driver labels a node once it has joined, so a key that the pool
/// does not know rules out nothing.
pub fn allow_new(context: &Context, terms: &[Term], node: &mut NewNode) -> Budgeted<bool> {
    let known = |requirement: &Requirement| {
        let key = if ZONE_ALIASES.contains(&requirement.key.as_str()) { ZONE } else { &requirement.key };
        let is_known = key == names::HOSTNAME || TOPOLOGY_LABELS.contains(&key) || node.pool.mentions(key);
        is_known.then(|| Requirement { key: key.into(), ..requirement.clone() })
    };
    let of_term = |term: &Term| Term {
        match_expressions: term.match_expressions.iter().filter_map(known).collect(),
        match_fields: term.match_fields.clone(),
    };
    context.spend(4 * terms.iter().map(Term::weight).sum::<usize>())?;
    let terms: Vec<_> = terms.iter().map(of_term).collect();
    match terms.as_slice() {
        _ if terms.iter().any(Term::is_empty) => Ok(true),
        [only] => try_all(NodeAffinity::of_term(0, only), |requirement| requirement.allows_new(context, node)),
        several => NodeAffinity::AnyTerm(several).allows_new(context, node),
    }
}

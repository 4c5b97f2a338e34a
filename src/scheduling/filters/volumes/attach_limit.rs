//! The NodeVolumeLimits filter: how many volumes of one CSI driver a node can attach.

use foldhash::HashSet;

use crate::model::{Code, CsiNode, Field, Kind, ObjectStore, Text, VolumeClaim};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, volumes};
use crate::scheduling::{BoundPods, Budgeted, BySlot, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct AttachLimit<'a>(&'a BoundPods);

/// A driver, and the name of a volume, or else the namespace and the name of the claim that will get one.
type Attachment<'a> = (&'a Text, &'a str, &'a Text);

fn attachment<'a>(objects: &'a ObjectStore, claim: &'a VolumeClaim, unnamed: &'a Text) -> Option<Attachment<'a>> {
    Some(match volumes::attachment(objects, claim)? {
        (driver, Some(volume)) => (driver, "", volume),
        (driver, None) if claim.metadata.namespace.is_empty() => (driver, "/", unnamed),
        (driver, None) => (driver, &claim.metadata.namespace, &claim.metadata.name),
    })
}

impl<'a> Filter<'a> for AttachLimit<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let bound_pods = if volumes::mounts(context)?.is_empty() { None } else { context.bound_pods() };
        Ok(bound_pods.map(Self).into_iter())
    }

    fn code(&self) -> Code {
        Code::AttachLimit
    }

    fn field(&self) -> Field {
        Field::at("/spec/volumes")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        let objects = &context.cluster.objects;
        let mounts = volumes::mounts(context)?;
        let wanted: HashSet<_> =
            mounts.iter().filter_map(|mount| attachment(objects, mount.claim?, &mount.volume.name)).collect();
        context.spend(BySlot::steps(nodes))?;
        let mut nearly_full = nodes.clone();
        context.cluster.free_room.attachments.keep(&mut nearly_full, |left| left < wanted.len() as i64);
        context.cluster.nodes.try_retain_among(nodes, &nearly_full, |node| {
            context.spend(8)?;
            let Some(csi) = objects.get::<CsiNode>(Kind::CsiNode, "", &node.name) else { return Ok(true) };
            let pods = self.0.load(&node.name).into_iter().flat_map(|load| &load.pods);
            let claims = pods.flat_map(|pod| pod.class.claims.iter().map(|name| (&pod.class.namespace, name)));
            context.spend(20 * claims.clone().count())?;
            let attached: HashSet<_> = claims
                .filter_map(|(namespace, name)| {
                    attachment(objects, objects.get(Kind::VolumeClaim, namespace, name)?, name)
                })
                .collect();
            context.spend(csi.spec.drivers.len() * (wanted.len() + attached.len()))?;
            Ok(csi.spec.drivers.iter().all(|driver| {
                let is_its = |(each, ..): &&Attachment| **each == driver.name;
                let new = wanted.difference(&attached).filter(is_its).count();
                new == 0
                    || driver.allocatable.count.is_none_or(|most| attached.iter().filter(is_its).count() + new <= most)
            }))
        })
    }

    fn yields_to_preemption(&self) -> bool {
        true
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(&[Kind::Pod, Kind::CsiNode, Kind::VolumeClaim, Kind::PersistentVolume]).precautionary(true)
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

//! The part of the NodeVolumeLimits filter for a CSIDriver with `preventPodSchedulingIfMissing`.

use crate::model::{Code, CsiDriver, CsiNode, Family, Field, Kind, Text};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, volumes};
use crate::scheduling::{Budgeted, NodeSet};

#[derive(Clone, Copy, Debug)]
pub struct DriverPresent<'a>(pub &'a Text);

impl<'a> Filter<'a> for DriverPresent<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let objects = &context.cluster.objects;
        let insists = |name: &&Text| {
            let driver = objects.get::<CsiDriver>(Kind::CsiDriver, "", name);
            driver.is_some_and(|driver| driver.spec.prevent_pod_scheduling_if_missing)
        };
        let drivers =
            volumes::mounts(context)?.into_iter().filter_map(|mount| volumes::attachment(objects, mount.claim?));
        Ok(drivers.map(|(driver, _)| driver).filter(insists).map(Self))
    }

    fn code(&self) -> Code {
        Code::DriverMissing
    }

    fn field(&self) -> Field {
        Field::at("/spec/volumes")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        context.spend(8 * nodes.count_ones(..))?;
        context.cluster.nodes.retain(nodes, |node| {
            let csi = context.cluster.objects.get::<CsiNode>(Kind::CsiNode, "", &node.name);
            csi.is_some_and(|csi| csi.spec.drivers.iter().any(|driver| driver.name == *self.0))
        });
        Ok(())
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(Family::Volumes.kinds())
    }

    fn walks_nodes(&self) -> bool {
        true
    }
}

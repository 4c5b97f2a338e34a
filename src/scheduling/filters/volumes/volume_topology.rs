//! The lasting part of the VolumeBinding and VolumeZone filters: where a claim's volume is, or could be made.

use super::{Binding, Mount};
use crate::model::{Code, Family, Field, Term};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, volumes};
use crate::scheduling::{Budgeted, NewNode, NodeSet, try_any};

#[derive(Clone, Copy, Debug)]
pub struct VolumeTopology<'a>(pub Mount<'a>);

impl<'a> Filter<'a> for VolumeTopology<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let has_a_topology = |mount: &Mount| match mount.binding {
            Binding::Bound(_) => true,
            Binding::Open(class) => class.provisions() && !class.allowed_topologies.is_empty(),
            Binding::NotReady(_) => false,
        };
        Ok(volumes::mounts(context)?.into_iter().filter(has_a_topology).map(Self))
    }

    fn code(&self) -> Code {
        Code::VolumeTopology
    }

    fn field(&self) -> Field {
        Field::at("/spec/volumes")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Lasting
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        match (self.0.binding, self.0.claim) {
            (Binding::Bound(volume), _) => {
                *nodes = volumes::matching(context, volumes::affinity_of(volume), nodes)?;
                let zones = volumes::zones_of(volume);
                if !zones.is_empty() {
                    let index = &context.cluster.nodes;
                    context
                        .spend(zones.iter().map(|zone| 4 + 2 * zone.values.len()).sum::<usize>() * index.set_steps())?;
                    volumes::keep_in_zones(index, &zones, nodes);
                }
            }
            (Binding::Open(class), Some(claim)) => {
                let mut allowed = volumes::matching(context, volumes::topologies_of(class).as_deref(), nodes)?;
                for volume in volumes::candidates(context, claim, &class.metadata.name, nodes)? {
                    allowed.union_with(&volumes::matching(context, volumes::affinity_of(volume), nodes)?);
                }
                *nodes = allowed;
            }
            _ => {}
        }
        Ok(())
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(Family::Volumes.kinds())
    }

    fn allows_new(&self, context: &Context, node: &mut NewNode) -> Budgeted<bool> {
        match (self.0.binding, self.0.claim) {
            (Binding::Bound(volume), _) => {
                let zones = Term { match_expressions: volumes::zones_of(volume), ..Term::default() };
                Ok(volumes::affinity_of(volume).map_or(Ok(true), |terms| volumes::allow_new(context, terms, node))?
                    && volumes::allow_new(context, &[zones], node)?)
            }
            (Binding::Open(class), Some(claim)) => {
                let allows = |terms: Option<&[Term]>| {
                    terms.map_or(Ok(true), |terms| volumes::allow_new(context, terms, &mut node.branch()))
                };
                if allows(volumes::topologies_of(class).as_deref())? {
                    return Ok(true);
                }
                let candidates =
                    volumes::candidates(context, claim, &class.metadata.name, context.cluster.nodes.all())?;
                try_any(candidates, |volume| allows(volumes::affinity_of(volume)))
            }
            _ => Ok(true),
        }
    }
}

//! The DynamicResources filter. A pool may bring any device, so every pool passes.

use super::{AllocateFrom, Missing, Search};
use crate::model::{Code, Family, Field};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, devices};
use crate::scheduling::{Budgeted, NodeSet};

#[derive(Clone, Copy, Debug)]
pub enum Devices<'a> {
    /// The node has devices for all the pod's claims together.
    Exist,
    Missing(Missing<'a>),
    /// And they are free.
    AreFree,
}

impl<'a> Filter<'a> for Devices<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let missing = devices::first_missing(context)?.map(Self::Missing);
        let searches: &[Self] = if devices::are_wanted(context)? { &[Self::Exist, Self::AreFree] } else { &[] };
        Ok(missing.into_iter().chain(searches.iter().copied()))
    }

    fn code(&self) -> Code {
        match self {
            Self::Exist => Code::NoSuchDevice,
            Self::Missing(_) => Code::ClaimNotReady,
            Self::AreFree => Code::DevicesInUse,
        }
    }

    fn field(&self) -> Field {
        Field::at("/spec/resourceClaims")
    }

    fn persistence(&self) -> Persistence {
        if matches!(self, Self::Exist) { Persistence::Lasting } else { Persistence::Temporary }
    }

    fn keep_feasible(&self, context: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        match self {
            Self::Exist => *nodes = Search::new(context).suitable(nodes)?,
            Self::Missing(_) => nodes.clear(),
            Self::AreFree => *nodes = Search::new(context).serving(AllocateFrom::Free, nodes)?,
        }
        Ok(())
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(Family::Devices.kinds())
    }

    fn walks_nodes(&self) -> bool {
        matches!(self, Self::AreFree)
    }
}

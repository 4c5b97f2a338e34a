//! The DynamicResources filter. A pool may bring any device, so every pool passes.

use super::{Context, Filter, Persistence, Reads};
use crate::model::{Code, Family, Field};
use crate::scheduling::Budgeted;
use crate::scheduling::devices::{self, Missing, Search, Supply};
use crate::scheduling::{Doubt, NodeSet, Verdict};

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
            Self::AreFree => *nodes = Search::new(context).serving(Supply::Free, nodes)?,
        }
        Ok(())
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(Family::Devices.kinds())
    }

    /// An error on one device can stop the scheduler although another would do.
    fn doubt(&self, context: &Context, verdict: Verdict, suitable: &NodeSet) -> Budgeted<Option<Doubt>> {
        if !matches!(self, Self::Exist) || verdict == Verdict::Never {
            return Ok(None);
        }
        Ok(Search::trouble_on(context, suitable)?.map(|trouble| Doubt::Devices(Box::new(trouble))))
    }

    fn walks_nodes(&self) -> bool {
        matches!(self, Self::AreFree)
    }
}

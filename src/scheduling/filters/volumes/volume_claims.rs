//! What keeps a pod off every node for now: a claim that is not ready, or that one other pod has to itself.

use super::{Binding, Mount, NotReady};
use crate::model::{Code, Family, Field, Kind, Text};
use crate::scheduling::filters::{Context, Filter, Persistence, Reads, volumes};
use crate::scheduling::{Budgeted, NodeSet, try_find};

#[derive(Clone, Copy, Debug)]
pub enum UnusableClaim<'a> {
    NotReady(Mount<'a>, NotReady<'a>),
    /// It is ReadWriteOncePod, and the pod of this name has it.
    InUse(Mount<'a>, &'a Text),
}

/// A StatefulSet's pod takes the place of the one that has its claim.
fn sole_user<'a>(context: &Context<'a>, mount: &Mount) -> Budgeted<Option<&'a Text>> {
    let (pod, Some(claim), Some(bound_pods)) = (&context.pod.metadata, mount.claim, context.bound_pods()) else {
        return Ok(None);
    };
    if !claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod") {
        return Ok(None);
    }
    let is_replaced = |controller: Option<&_>| {
        pod.is_controlled_by("StatefulSet") && !context.pod.is_stored() && controller == pod.controller()
    };
    let user = try_find(bound_pods.classes().with_claim(&pod.namespace, &claim.metadata.name), |(class, _)| {
        context.spend(2 + class.claims.len())?;
        Ok(class.claims.contains(&claim.metadata.name) && !is_replaced(class.controller.as_ref()))
    })?;
    Ok(user.and_then(|(class, nodes)| bound_pods.name_of(class, nodes.first()?)))
}

impl<'a> Filter<'a> for UnusableClaim<'a> {
    fn constraints(context: &Context<'a>) -> Budgeted<impl Iterator<Item = Self>> {
        let mut unusable = Vec::new();
        for mount in volumes::mounts(context)? {
            if let Binding::NotReady(why) = mount.binding {
                unusable.push(Self::NotReady(mount, why));
            } else if let Some(user) = sole_user(context, &mount)? {
                unusable.push(Self::InUse(mount, user));
            }
        }
        Ok(unusable.into_iter())
    }

    fn code(&self) -> Code {
        match self {
            Self::NotReady(..) => Code::ClaimNotReady,
            Self::InUse(..) => Code::VolumeInUse,
        }
    }

    fn field(&self) -> Field {
        Field::at("/spec/volumes")
    }

    fn persistence(&self) -> Persistence {
        Persistence::Temporary
    }

    fn keep_feasible(&self, _: &Context, nodes: &mut NodeSet) -> Budgeted<()> {
        nodes.clear();
        Ok(())
    }

    fn yields_to_preemption(&self) -> bool {
        matches!(self, Self::InUse(..))
    }

    fn reads(&self, _: &Context<'a>) -> Reads<'a> {
        Reads::kinds(match self {
            Self::NotReady(..) => Family::Volumes.kinds(),
            Self::InUse(..) => &[Kind::Pod],
        })
    }
}

//! One pod that is to be explained, and what its namespace may be told.

use super::Fix;
use crate::model::{Kind, Labels, PodSpec, Requirement, RuntimeClass};
use crate::scheduling::filters::node_affinity::NodeAffinity;
use crate::scheduling::{Budgeted, Constraint, Context, NodeIndex, NodeSet, Placement, Pool};
use crate::tenancy::{NamespaceAccess, Origin};

const MOST_POOLS: usize = 32;

/// Admits the pod again with a fix applied. `None` where it would then breach isolation.
pub type Trial<'a> = &'a dyn Fn(&Fix) -> Budgeted<Option<Placement>>;

/// Who will read a finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// It must name nothing of another namespace's.
    Namespace,
    /// Someone who has read the whole cluster.
    ClusterReader,
}

pub struct Explainer<'a> {
    /// Its pod is the one that would be stored.
    pub(super) context: Context<'a>,
    pub(super) access: NamespaceAccess<'a>,
    pub(super) audience: Audience,
    pub(super) trial: Trial<'a>,
    pub(super) runtime_class: Option<&'a RuntimeClass>,
    legacy_selector: Labels,
    /// Those that berth gives this very pod.
    pins: Vec<Requirement>,
    /// The pools that the namespace may be told about. None is of use to a pod that names its node.
    pub(super) pools: Vec<&'a Pool>,
    /// The nodes that the pod could have, whatever else it asks for.
    pub(super) scope: NodeSet,
    /// The nodes that a tenant's pin would take in, if the pod tolerated the groups of which it is a guest.
    pub(super) host_nodes: NodeSet,
}

impl<'a> Explainer<'a> {
    pub fn new(context: Context<'a>, access: NamespaceAccess<'a>, audience: Audience, trial: Trial<'a>) -> Self {
        let (index, spec) = (&context.cluster.nodes, &context.pod.spec);
        let mut host_nodes = access.visible_nodes(index);
        if !spec.node_name.is_empty() {
            host_nodes.intersect_with(&index.named([&spec.node_name]));
        }
        let mut scope = host_nodes.clone();
        if let Some(groups) = access.pinned_groups(spec.tolerations.iter()) {
            scope.intersect_with(&access.tenancy.nodes_of(index, groups));
        }
        host_nodes.difference_with(&scope);
        let runtime_class = context.cluster.objects.get(Kind::RuntimeClass, "", &spec.runtime_class_name);
        let legacy_selector = access.legacy_selector().unwrap_or_default();
        let usable = if spec.node_name.is_empty() { context.cluster.pools.as_slice() } else { &[] };
        let pools = usable.iter().map(AsRef::as_ref).filter(|pool| access.may_see(pool)).take(MOST_POOLS).collect();
        let pins = access.pins(spec.tolerations.iter());
        Self { context, access, audience, trial, runtime_class, legacy_selector, pins, pools, scope, host_nodes }
    }

    pub(super) fn index(&self) -> &'a NodeIndex {
        &self.context.cluster.nodes
    }

    pub(super) fn spec(&self) -> &'a PodSpec {
        &self.context.pod.spec
    }

    /// Who added a constraint, if its author did not. Editing the pod cannot take such a one away.
    pub(super) fn imposed_by(&self, constraint: &Constraint) -> Option<&'static str> {
        let class_selects =
            |key| self.runtime_class.is_some_and(|class| class.scheduling.node_selector.get(key).is_some());
        match constraint {
            Constraint::NodeAffinity(NodeAffinity::Requirement(_, requirement)) => (self.pins.contains(requirement)
                || self.access.origin_of(requirement) == Origin::Berth)
                .then_some("berth"),
            Constraint::NodeSelector(selector) if self.legacy_selector.get(selector.key).is_some() => {
                Some("the namespace")
            }
            Constraint::NodeSelector(selector) if class_selects(selector.key) => Some("the RuntimeClass"),
            _ => None,
        }
    }

    /// Whether a constraint is the very pin that berth gives this pod, and so follows from its tolerations.
    pub(super) fn is_pin(&self, constraint: &Constraint) -> bool {
        let Constraint::NodeAffinity(NodeAffinity::Requirement(_, requirement)) = constraint else { return false };
        self.pins.contains(requirement)
    }
}

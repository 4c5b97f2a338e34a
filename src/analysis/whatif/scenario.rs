//! What `whatif` does to the nodes that it is given.

use crate::analysis::nodes::change::NodeChange;
use crate::model::{Effect, Operator, Requirement, Text, names};
use crate::scheduling::IndexedNode;
use crate::state::{Simulation, Snapshot};

/// The flags of `kubectl drain` that let more pods go.
#[derive(Clone, Copy)]
pub struct Drain {
    pub force: bool,
    pub deletes_local_data: bool,
}

pub enum Change {
    Edit(Vec<NodeChange>),
    /// An outage. The Node objects stay, unreachable.
    Remove,
    Drain(Drain),
}

impl Change {
    /// `domains` is a label and its values, where the nodes are all those that have them.
    pub fn apply(&self, snapshot: &Snapshot, nodes: &[&IndexedNode], domains: Option<(&str, &[Text])>) -> Simulation {
        let edited = |changes: &[NodeChange], node: &IndexedNode| {
            let mut node = node.clone();
            changes.iter().for_each(|change| change.apply(&mut node));
            node
        };
        let mut simulation = Simulation::of(snapshot);
        match self {
            Self::Edit(changes) => simulation.change_nodes(nodes.iter().map(|node| edited(changes, node))),
            Self::Remove => {
                let unreachable = [Effect::NoSchedule, Effect::NoExecute]
                    .map(|each| NodeChange::of_condition(names::UNREACHABLE, each));
                simulation.change_nodes(nodes.iter().map(|node| edited(&unreachable, node)));
            }
            Self::Drain(_) => simulation.change_nodes(nodes.iter().map(|node| edited(&[NodeChange::Cordon], node))),
        }
        if self.is_an_outage()
            && let Some((label, values)) = domains
        {
            simulation.confine_new_nodes(Requirement::new(label, Operator::NotIn, values.iter().cloned()));
        }
        simulation
    }

    /// Whether it stands for an outage, in which no new node can come up beside these.
    fn is_an_outage(&self) -> bool {
        let is_unreachable =
            |change: &NodeChange| matches!(change, NodeChange::Taint(taint) if taint.key == names::UNREACHABLE);
        match self {
            Self::Edit(changes) => changes.iter().any(is_unreachable),
            Self::Remove => true,
            Self::Drain(_) => false,
        }
    }

    /// Whether it leaves every label alone, and opens no node to a pod.
    pub fn only_closes_nodes(&self) -> bool {
        let closes = |change: &NodeChange| matches!(change, NodeChange::Taint(_) | NodeChange::Cordon);
        if let Self::Edit(changes) = self { changes.iter().all(closes) } else { true }
    }
}

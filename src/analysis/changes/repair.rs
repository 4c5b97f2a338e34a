//! What `berth repair` can mend of all that `audit` finds, and why it leaves the rest.

use std::cell::LazyCell;

use super::upkeep::Upkeep;
use crate::admission::{Purpose, Stage, admit_one};
use crate::analysis::nodes::comparison::Departure;
use crate::analysis::nodes::rescheduler::Rescheduler;
use crate::analysis::stored::daemon_sets::{self, Repin};
use crate::analysis::stored::groups::lacks_the_taint_of;
use crate::analysis::stored::problem::{misplaced, why_never};
use crate::analysis::{Diagnostic, ObjectRef, Replacement};
use crate::model::{BUILT_IN_KINDS, Code, Kind, Pod, Text};
use crate::state::{Inventory, Simulation, Snapshot};
use crate::tenancy::NamespaceAccess;

/// Whether a pod may be evicted although it has data that only its node holds.
#[derive(Clone, Copy)]
pub enum LocalData {
    Keep,
    Delete,
}

pub struct Plan<'a> {
    /// With the nodes tainted.
    pub after: Snapshot,
    /// Each node with the group whose taint it gets.
    pub taints: Vec<(Text, Text)>,
    pub repins: Vec<Repin<'a>>,
    /// The pods that are in the wrong place, and could be moved.
    pub evictions: Vec<&'a Pod>,
    pub left: Vec<Diagnostic>,
}

fn adds_no_toleration(access: &NamespaceAccess) -> String {
    format!(
        "namespace {} is in {} mode, which adds no toleration: go to permissive first",
        access.name,
        access.mode.as_str()
    )
}

/// Each node that can safely be given a group's taint, with that group. And the others that lack theirs, with why not.
fn missing_taints(snapshot: &Snapshot, upkeep: &Upkeep) -> (Vec<(Text, Text)>, Vec<Diagnostic>) {
    let (index, mut taints, mut left) = (&snapshot.cluster.nodes, Vec::new(), Vec::new());
    let unpatched = LazyCell::new(|| {
        let mut unpatched: Vec<_> = snapshot.cluster.namespaces.keys().map(|name| snapshot.access(name)).collect();
        unpatched.retain(|access| access.group.is_some() && !access.mode.patches());
        unpatched.sort_by_key(|access| access.name);
        unpatched
    });
    for node in index.each(index.all()) {
        let Some(group) = lacks_the_taint_of(snapshot, node) else { continue };
        let why_not = match unpatched.iter().find(|access| access.group == Some(group)) {
            Some(access) => adds_no_toleration(access),
            None if upkeep.tainted(node).is_none() => "it has a taint of the same key with another value".to_owned(),
            None => {
                taints.push((node.name.clone(), group.clone()));
                continue;
            }
        };
        left.push(Diagnostic::new(Code::UntaintedNode, ObjectRef::named("Node", &node.name), why_not));
    }
    (taints, left)
}

/// Whether a pod is on a node that it may not use, or is Pending without the patch that it would get today.
fn is_out_of_place(snapshot: &Snapshot, pod: &Pod) -> bool {
    let access = snapshot.access(&pod.metadata.namespace);
    if !pod.spec.node_name.is_empty() || access.exempt {
        return misplaced(snapshot, pod).is_some();
    }
    access.renew_from(pod, access.pod_as_written(&snapshot.cluster, pod)).changes_the_spec() && {
        let admission = admit_one(snapshot, pod, Stage::Stored, Purpose::BulkDiagnosis);
        admission.breach.is_some()
            || why_never(&admission.decision).is_some()
            || access.outdated_pin(&snapshot.cluster, pod).is_some()
    }
}

/// Why a pod is not one to evict, whatever would become of its replacement.
fn why_it_stays(inventory: &Inventory, snapshot: &Snapshot, pod: &Pod, local_data: LocalData) -> Option<String> {
    let access = snapshot.access(&pod.metadata.namespace);
    let Some(owner) = pod.metadata.controller().filter(|owner| owner.kind != "Node") else {
        return Some("it has no controller to make it anew".to_owned());
    };
    let is_of_a_known_kind = BUILT_IN_KINDS.iter().any(|kind| kind.info.name == owner.kind);
    let controller = inventory.controller_of(pod).filter(|controller| !controller.is_retired());
    if is_of_a_known_kind && controller.is_none() {
        Some(format!("its {} is gone, or makes no more pods", owner.kind))
    } else if let Some(annotation) = pod.eviction_veto() {
        Some(format!("it is annotated {annotation}"))
    } else if !access.mode.patches() {
        Some(adds_no_toleration(&access))
    } else if pod.spec.node_name.is_empty() {
        None
    } else {
        what_it_would_lose(pod, local_data)
    }
}

/// For a running pod.
fn what_it_would_lose(pod: &Pod, local_data: LocalData) -> Option<String> {
    let spec = &pod.spec;
    let has_a_lasting_claim = spec.volumes.claims.iter().any(|volume| volume.persistent_volume_claim.is_some());
    if pod.metadata.is_controlled_by("Job") {
        Some("it is a Job's, and would lose its work and count as a failure".to_owned())
    } else if !matches!(spec.restart_policy.as_str(), "" | "Always") {
        Some("it runs to completion, and would lose its work".to_owned())
    } else if has_a_lasting_claim || !spec.resource_claims.is_empty() {
        Some("it has a volume or device claim, and berth leaves the moving of data and devices to you".to_owned())
    } else if let (Some(volume), LocalData::Keep) = (spec.volumes.local_data(), local_data) {
        Some(format!("it would lose the data in {volume}: --delete-local-data evicts it anyway"))
    } else {
        None
    }
}

impl<'a> Plan<'a> {
    pub fn new(inventory: &'a Inventory, before: &Snapshot, local_data: LocalData) -> Self {
        let (upkeep, mut simulation) = (Upkeep::of(before), Simulation::of(before));
        let (taints, left) = missing_taints(before, &upkeep);
        simulation.change_nodes(taints.iter().filter_map(|(name, _)| upkeep.tainted(before.node(name)?)));
        let after = simulation.snapshot().clone();
        let mut plan = Self { after, taints, repins: Vec::new(), evictions: Vec::new(), left };
        for repin in daemon_sets::stored(inventory).filter_map(|daemon_set| Repin::of(&plan.after, daemon_set)) {
            let (metadata, access) = (&repin.daemon_set.metadata, before.access(&repin.daemon_set.metadata.namespace));
            if access.mode.patches() {
                plan.repins.push(repin);
            } else {
                let code = repin.finding(&plan.after).map_or(Code::DaemonSetMissesNodes, |finding| finding.code);
                plan.left.push(Diagnostic::new(
                    code,
                    ObjectRef::of_kind(Kind::Workload(repin.daemon_set.kind), metadata),
                    adds_no_toleration(&access),
                ));
            }
        }
        plan.move_pods(inventory, local_data);
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.taints.is_empty() && self.repins.is_empty() && self.evictions.is_empty()
    }

    /// Each replacement takes its room before the next is tried. A DaemonSet's pods follow its template.
    fn move_pods(&mut self, inventory: &'a Inventory, local_data: LocalData) {
        let mut rescheduler = Rescheduler::without_preemption(inventory, Simulation::of(&self.after));
        let pods = inventory
            .pods()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none() && !pod.metadata.is_controlled_by("DaemonSet"));
        for pod in pods.filter(|pod| is_out_of_place(&self.after, pod)) {
            let why_not = why_it_stays(inventory, &self.after, pod, local_data).or_else(|| {
                rescheduler.replace(Departure::at_once(pod, String::new()));
                rescheduler.settle(|_| {});
                let next = &rescheduler.moves().last()?.outcome;
                match next.replacement {
                    Replacement::Fits if next.is_confined => None,
                    _ if !next.message.is_empty() => Some(format!("its replacement: {}", next.message)),
                    _ => Some("its replacement could land on the wrong node too".to_owned()),
                }
            });
            match why_not {
                Some(why) => {
                    let code = if pod.spec.node_name.is_empty() { Code::UnconfinedPod } else { Code::MisplacedPod };
                    self.left.push(Diagnostic::new(code, ObjectRef::of_kind(Kind::Pod, &pod.metadata), why));
                }
                None => self.evictions.push(pod),
            }
        }
    }
}

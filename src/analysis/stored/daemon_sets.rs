//! Stored DaemonSets whose templates are not what the groups call for.

use std::collections::BTreeSet;

use crate::admission::patch;
use crate::analysis::{Diagnostic, Level, ObjectRef};
use crate::explain::words::{self, count, some};
use crate::explain::{self, Finding};
use crate::model::{
    Code, Effect, Kind, Metadata, Object, Operation, Origins, Pod, PodSpec, Text, Toleration, Workload,
};
use crate::scheduling::controllers::{daemon_nodes, selected_nodes};
use crate::scheduling::{Budget, NodeSet};
use crate::state::{Inventory, Snapshot};
use crate::tenancy::{Breach, Mode, Renewal};

/// A template that berth would patch anew, and the difference that it makes.
pub struct Repin<'a> {
    pub daemon_set: &'a Workload,
    template: &'a Pod,
    /// Where the template stands in the DaemonSet.
    pointer: &'static str,
    renewal: Renewal<'a>,
    /// Why its pods are refused as it is.
    breach: Option<Breach>,
    pub loses: Vec<Text>,
    pub gains: Vec<Text>,
}

pub fn stored(inventory: &Inventory) -> impl Iterator<Item = &Workload> {
    inventory
        .active_workloads()
        .filter_map(Object::downcast)
        .filter(|workload| Workload::daemon_template(workload).is_some())
}

/// The nodes on which the controller leaves a pod of this template running.
pub fn selected(snapshot: &Snapshot, template: &Pod) -> NodeSet {
    Budget::without_a_limit(|budget| selected_nodes(&snapshot.cluster, template, budget))
}

/// The nodes for which it makes one.
pub fn picked(snapshot: &Snapshot, template: &Pod) -> NodeSet {
    Budget::without_a_limit(|budget| daemon_nodes(&snapshot.cluster, template, budget))
}

impl<'a> Repin<'a> {
    /// `None` where that would only restart its pods.
    pub fn of(snapshot: &Snapshot, daemon_set: &'a Workload) -> Option<Self> {
        Self::across(snapshot, snapshot, daemon_set)
    }

    /// Across a change of groups. The old ones tell better what in the template is berth's.
    pub fn across(before: &Snapshot, after: &Snapshot, daemon_set: &'a Workload) -> Option<Self> {
        let ((template, pointer), access) = (daemon_set.daemon_template()?, after.access_of_workload(daemon_set));
        let bare = before.access_of_workload(daemon_set).template_as_written(&before.cluster, template);
        let renewal = access.renew_from(template, access.template_as_written(&after.cluster, &bare));
        if !renewal.changes_the_spec() {
            return None;
        }
        let (old, new) = (picked(after, template), picked(after, &renewal.template()));
        let names = |nodes: &NodeSet, but: &NodeSet| -> Vec<_> {
            nodes.difference(but).filter_map(|slot| Some(after.cluster.nodes.at(slot)?.name.clone())).collect()
        };
        let breach = access.check_pod(&template.spec, None).err();
        let repin =
            Self { daemon_set, template, pointer, renewal, breach, loses: names(&old, &new), gains: names(&new, &old) };
        (!repin.loses.is_empty() || !repin.gains.is_empty() || repin.has_its_pods_refused()).then_some(repin)
    }

    pub fn has_its_pods_refused(&self) -> bool {
        self.renewal.replaces()
            && matches!(self.breach, Some(Breach::ForeignToleration { .. } | Breach::ForeignAffinity { .. }))
    }

    /// The template as it will be.
    pub fn template(&self) -> Pod {
        self.renewal.template()
    }

    /// What it takes out of a template that has no record, where berth can only presume that it is its own.
    pub fn presumed_additions(&self) -> Vec<String> {
        if self.template.metadata.annotations().added.is_some() {
            return Vec::new();
        }
        let (old, new) = (&self.template.spec, self.template().spec);
        let requirements =
            |pod: &PodSpec| -> BTreeSet<_> { pod.required_expressions().map(words::requirement).collect() };
        let tolerations = old.tolerations.iter().filter(|each| !new.tolerations.contains(each)).map(words::toleration);
        tolerations.chain(&requirements(old) - &requirements(&new)).collect()
    }

    pub fn patch(&self) -> Vec<Operation> {
        patch::renewing(Mode::Enforce, &self.renewal, self.template, self.pointer)
    }

    /// `None` where it only misses its group's nodes, for lack of the toleration.
    pub fn finding(&self, snapshot: &Snapshot) -> Option<Finding> {
        let only_lacks_more = self.gains.is_empty() && matches!(self.breach, Some(Breach::Unconfined(_)));
        let mut finding = if self.renewal.replaces() && !only_lacks_more {
            explain::workload::daemon_set_is_outdated(self.template, self.loses.len(), self.gains.len())
        } else if self.loses.is_empty() {
            return None;
        } else {
            let access = snapshot.access_of_workload(self.daemon_set);
            let mut finding = explain::workload::daemon_set_is_unconfined(&access, self.loses.len());
            finding.notes.extend(how_to_keep(snapshot, self.daemon_set, &snapshot.cluster.nodes.named(&self.loses)));
            finding
        };
        finding.move_to(&Origins::of_template(self.pointer));
        Some(finding)
    }
}

/// What is wrong with the pin or the fence in a stored workload's template.
pub fn finding(snapshot: &Snapshot, workload: &Workload) -> Option<Finding> {
    Repin::of(snapshot, workload)?.finding(snapshot)
}

/// What would keep a DaemonSet on these nodes: a line of the policy, tolerations, or both.
pub fn how_to_keep(snapshot: &Snapshot, daemon_set: &Workload, nodes: &NodeSet) -> Option<String> {
    let (access, index) = (snapshot.access_of_workload(daemon_set), &snapshot.cluster.nodes);
    let mut template = access.template_as_written(&snapshot.cluster, daemon_set.daemon_template()?.0);
    let mut lacking = Vec::new();
    for taint in index.each(nodes).flat_map(|node| &node.taints) {
        if !snapshot.tenancy.owners_of(taint).is_empty() && !taint.is_tolerated_by(&template.spec.tolerations) {
            let toleration = Toleration::exists(&taint.key, Effect::Unset);
            lacking.push(words::toleration(&toleration));
            template.spec.tolerations.push(toleration);
        }
    }
    let mut steps = Vec::new();
    if !nodes.is_subset(&access.visible_nodes(index)) {
        let Metadata { namespace, name, .. } = &daemon_set.metadata;
        steps.push(format!("add the line `- {namespace}/{name}` under `agents:` in the policy"));
    }
    if !lacking.is_empty() {
        steps.push(format!("give it the toleration {}", lacking.join(" and ")));
    }
    let is_enough = !steps.is_empty() && nodes.is_subset(&picked(snapshot, &template));
    is_enough.then(|| format!("to have it run there, {}", steps.join(", and ")))
}

/// The tenants' nodes that only a group's taint or berth's fence keeps a DaemonSet off. That is an error for a tenant's
/// own. A shared one that tolerates no group's taint is meant to stay off them, and any other is worth a warning.
pub fn missed_groups(snapshot: &Snapshot, daemon_set: &Workload, groups: &[&Text]) -> Option<Diagnostic> {
    let (tenancy, index, template) = (&snapshot.tenancy, &snapshot.cluster.nodes, daemon_set.daemon_template()?.0);
    if finding(snapshot, daemon_set).is_some_and(|finding| finding.code == Code::OutdatedTemplate) {
        return None;
    }
    let access = snapshot.access_of_workload(daemon_set);
    let mut open = access.template_as_written(&snapshot.cluster, template);
    let asks_for_any = open.spec.tolerations.iter().any(|toleration| access.concerns_groups(toleration));
    open.spec.tolerations.extend(tenancy.taint_keys().map(|key| Toleration::exists(key, Effect::Unset)));
    let mut unreached = picked(snapshot, &open);
    unreached.difference_with(&picked(snapshot, template));

    let is_concerned = |group: &&Text| match access.group {
        Some(own) => own == *group,
        None => asks_for_any || !access.is_foreign(group),
    };
    let has_missed_nodes = |group: &&Text| !tenancy.nodes_of(index, [*group]).is_disjoint(&unreached);
    let groups: Vec<_> = groups.iter().copied().filter(is_concerned).filter(has_missed_nodes).collect();
    let missed = &tenancy.nodes_of(index, groups.iter().copied()) & &unreached;
    if missed.is_clear() {
        return None;
    }
    let message = format!("misses {} of {}", count(missed.count_ones(..), "node"), some(groups.iter(), 5));
    let object = ObjectRef::of_kind(Kind::Workload(daemon_set.kind), &daemon_set.metadata);
    if access.group.is_some() {
        let message = format!("{message}: restart it, so that berth pins its template, or run `berth repair`");
        return Some(Diagnostic::new(Code::DaemonSetMissesNodes, object, message));
    }
    let mut diagnostic = Diagnostic::new(Code::DaemonSetMissesNodes, object, message).at_level(Level::Warning);
    diagnostic.finding.notes.extend(how_to_keep(snapshot, daemon_set, &missed));
    Some(diagnostic)
}

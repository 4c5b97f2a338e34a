//! Stored DaemonSets whose templates are not what the groups call for.

use std::collections::BTreeSet;

use crate::admission::patch;
use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::words::{self, count, some};
use crate::explain::{self, Finding};
use crate::model::{Code, Effect, Kind, Object, Operation, Origins, Pod, PodSpec, Text, Toleration, Workload};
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
        let ((template, pointer), namespace) = (daemon_set.daemon_template()?, &daemon_set.metadata.namespace);
        let access = after.access(namespace);
        let bare = before.access(namespace).template_as_written(&before.cluster, template);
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
            let access = snapshot.access(&self.daemon_set.metadata.namespace);
            explain::workload::daemon_set_is_unconfined(&access, self.loses.len())
        };
        finding.move_to(&Origins::of_template(self.pointer));
        Some(finding)
    }
}

/// What is wrong with the pin or the fence in a stored workload's template.
pub fn finding(snapshot: &Snapshot, workload: &Workload) -> Option<Finding> {
    Repin::of(snapshot, workload)?.finding(snapshot)
}

/// The dedicated nodes that only a group's taint or berth's fence keeps a DaemonSet off. A tenant's own is meant to
/// miss those of other groups.
pub fn missed_groups(snapshot: &Snapshot, daemon_set: &Workload) -> Option<Diagnostic> {
    let (tenancy, metadata, template) = (&snapshot.tenancy, &daemon_set.metadata, daemon_set.daemon_template()?.0);
    if finding(snapshot, daemon_set).is_some_and(|finding| finding.code == Code::OutdatedTemplate) {
        return None;
    }
    let access = snapshot.access(&metadata.namespace);
    let mut open = access.template_as_written(&snapshot.cluster, template);
    open.spec.tolerations.extend(tenancy.taint_keys().map(|key| Toleration::exists(key, Effect::Unset)));
    let mut missed = picked(snapshot, &open);
    missed.difference_with(&picked(snapshot, template));

    let concerned = tenancy.guarded().filter(|group| access.group.is_none_or(|own| own == *group));
    let tally =
        concerned.map(|group| (group, tenancy.nodes_of(&snapshot.cluster.nodes, [group]).intersection_count(&missed)));
    let mut groups: Vec<_> = tally.filter(|(_, nodes)| *nodes > 0).collect();
    groups.sort_by_key(|(_, nodes)| std::cmp::Reverse(*nodes));
    let remedy = match access.group {
        Some(_) => "restart it, so that berth pins its template, or run `berth repair`",
        None if access.exempt => "add a toleration",
        None if groups.iter().any(|(group, _)| !access.is_foreign(group)) => {
            "its namespace is a guest, so tolerate the taint"
        }
        None => "if it should run there, make its namespace a guest of the group and add a toleration",
    };
    let nodes = count(groups.iter().map(|(_, nodes)| nodes).sum(), "node");
    let message = format!("misses {nodes} of {}: {remedy}", some(groups.iter().map(|(group, _)| group), 5));
    (!groups.is_empty()).then(|| {
        Diagnostic::new(
            Code::DaemonSetMissesNodes,
            ObjectRef::of_kind(Kind::Workload(daemon_set.kind), metadata),
            message,
        )
    })
}

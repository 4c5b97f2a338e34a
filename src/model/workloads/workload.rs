//! A workload of any kind, as its pod sets.

use super::custom::Reference;
use crate::model::{
    BUILT_IN_KINDS, Condition, CountOrPercent, Field, Labels, Metadata, Owner, Pod, PodSet, Text, Update, VolumeClaim,
    WorkloadKind,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// All the kinds that no table lists share one row, so the next two say which it is.
    pub kind: &'static WorkloadKind,
    pub api_version: Text,
    pub kind_name: Text,
    pub metadata: Metadata,
    pub pod_sets: Vec<PodSet>,
    /// Another object that describes its pods, until that has been found.
    pub reference: Option<Reference>,
    /// A scheduling field of which berth cannot tell what pod it is for.
    pub unplaced: Option<Field>,
    /// Its kind's row has found that it makes none, which is not the same as finding no template.
    pub makes_no_pods: bool,
    pub managed_by: Text,
    pub pod_replacement_policy: Text,
    pub strategy: Strategy,
    pub concurrency_policy: Text,
    pub status: WorkloadStatus,
    pub claim_templates: Vec<VolumeClaim>,
    pub first_ordinal: i64,
}

api_structs! {
    pub struct WorkloadStatus {
        pub completion_time: Option<Text>,
        pub conditions: Vec<Condition>,
        pub succeeded: i64,
    }

    pub struct Strategy {
        #[serde(rename = "type")]
        pub kind: Text,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub max_unavailable: Option<CountOrPercent>,
        pub max_surge: Option<CountOrPercent>,
    }
}

const REPLICA_FAILURE: &str = "ReplicaFailure";

impl WorkloadStatus {
    /// Keeps only the conditions that berth reads, and the one message.
    pub(super) fn cut_down(mut self) -> Self {
        let is_read = |kind: &str| matches!(kind, "Complete" | "Failed" | "Suspended" | REPLICA_FAILURE);
        self.conditions.retain(|each| each.status == "True" && is_read(&each.kind));
        for condition in self.conditions.iter_mut().filter(|each| each.kind != REPLICA_FAILURE) {
            condition.message = Text::default();
        }
        self
    }

    /// Why its controller says that it cannot create or delete a pod.
    pub fn replica_failure(&self) -> Option<&Text> {
        self.conditions.iter().find(|each| each.kind == REPLICA_FAILURE).map(|each| &each.message)
    }
}

impl Workload {
    pub fn new(kind: &'static WorkloadKind) -> Self {
        Self {
            kind,
            api_version: Text::new_static(kind.info.api_version),
            kind_name: Text::new_static(kind.info.name),
            metadata: Metadata::default(),
            pod_sets: Vec::new(),
            reference: None,
            unplaced: None,
            makes_no_pods: false,
            managed_by: Text::default(),
            pod_replacement_policy: Text::default(),
            strategy: Strategy::default(),
            concurrency_policy: Text::default(),
            status: WorkloadStatus::default(),
            claim_templates: Vec::new(),
            first_ordinal: 0,
        }
    }

    /// The template of a DaemonSet of Kubernetes' own, which is the only one that berth patches.
    pub fn daemon_template(&self) -> Option<(&Pod, &'static str)> {
        Some((&self.pod_sets.first().filter(|set| set.one_per_node)?.template, self.kind.template()?))
    }

    /// Whether its `managedBy` takes it from its own controller, which then makes no pod for it in this cluster.
    pub fn is_managed_elsewhere(&self) -> bool {
        self.kind.managed_by.is_some_and(|(_, own)| !self.managed_by.is_empty() && self.managed_by != own)
    }

    /// The replicas of all its pod sets.
    pub fn replicas(&self) -> i64 {
        self.pod_sets.iter().map(PodSet::replicas).fold(0, i64::saturating_add)
    }

    /// Whether a workload that berth judges made this one, and so answers for its template.
    pub fn is_generated(&self) -> bool {
        let mut makers = BUILT_IN_KINDS.iter().filter(|kind| kind.through == Some(self.kind.info.name));
        makers.any(|maker| self.metadata.is_controlled_by(maker.info.name))
    }

    /// Whether a stored workload will make no more pods: it is being deleted, has finished, or is an old revision.
    pub fn is_retired(&self) -> bool {
        let ends_a_job = |condition: &Condition| {
            condition.status == "True" && matches!(condition.kind.as_str(), "Complete" | "Failed")
        };
        let has_finished = self.status.completion_time.is_some() || self.status.conditions.iter().any(ends_a_job);
        let is_old_revision = self.kind.is_revision && self.metadata.controller().is_some() && self.replicas() == 0;
        self.metadata.deletion_timestamp.is_some() || has_finished || is_old_revision
    }

    /// How many of its old pods a Deployment may stop before a new one is ready.
    pub fn max_unavailable(&self, replicas: i64) -> i64 {
        if self.strategy.kind == "Recreate" {
            return i64::MAX;
        }
        let rolling = &self.strategy.rolling_update;
        // The first is rounded down and the second up. Where both come to nothing, one pod may stop.
        let unavailable = CountOrPercent::share(rolling.max_unavailable.as_ref(), replicas) / 100;
        let surges = CountOrPercent::share(rolling.max_surge.as_ref(), replicas) > 0;
        if unavailable == 0 && !surges { 1 } else { unavailable }
    }

    /// Whether its controller may stop a present pod to make room for a new one.
    pub fn stops_old_pods_first(&self, pod_set: &PodSet) -> bool {
        match self.kind.update {
            Update::Keeps => false,
            Update::StopsFirst => true,
            Update::Surges(_) => self.max_unavailable(pod_set.replicas()) > 0,
            Update::SurgesOnEachNode(_) => {
                let surge = self.strategy.rolling_update.max_surge.as_ref();
                self.strategy.kind == "OnDelete" || surge.is_none() || CountOrPercent::share(surge, 1) == 0
            }
            Update::Overlaps(_) => matches!(self.concurrency_policy.as_str(), "Forbid" | "Replace"),
        }
    }

    /// Whether a pod of its namespace, with this controller and these labels, is one of its own.
    pub fn owns(&self, controller: &Owner, labels: &Labels) -> bool {
        if controller.kind == self.kind_name {
            return controller.name == self.metadata.name;
        }
        let Some(through) = self.kind.through else {
            return self.kind.name_label.is_some_and(|key| labels.get(key) == Some(&self.metadata.name));
        };
        let Some((name, suffix)) = split_name(controller) else { return false };
        let revision = self.kind.revision_label.and_then(|key| labels.value(key));
        controller.kind == through && name == self.metadata.name && revision.is_none_or(|revision| revision == suffix)
    }
}

/// An object between a workload and its pods is named after the workload, with the revision or the time added.
fn split_name(controller: &Owner) -> Option<(&str, &str)> {
    let (name, suffix) = controller.name.rsplit_once('-')?;
    // Older versions of KubeRay add a word as well.
    let name = if controller.kind == "RayCluster" { name.strip_suffix("-raycluster").unwrap_or(name) } else { name };
    Some((name, suffix))
}

/// What the workload of a pod with this controller may be called, unless it is one that goes by a label.
pub fn workload_names(controller: &Owner) -> impl Iterator<Item = &str> {
    [controller.name.as_str()].into_iter().chain(split_name(controller).map(|(name, _)| name))
}

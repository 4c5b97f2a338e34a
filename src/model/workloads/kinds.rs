//! What berth knows of a workload kind, and the table of those that are built into Kubernetes.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::custom::{CUSTOM_KINDS, Place, PodSets};
use crate::model::{KindInfo, Scope};

#[derive(Debug)]
pub struct WorkloadKind {
    pub info: KindInfo,
    pub pods: Pods,
    pub update: Update,
    /// The kind that it makes, where that in turn makes its pods.
    pub through: Option<&'static str>,
    /// The label by which its controller tells the pods of one template from those of the next.
    pub revision_label: Option<&'static str>,
    /// A label that its pods have, with its name for a value, where they are not its own directly.
    pub name_label: Option<&'static str>,
    /// A label that its pods have, with the name of their pod set in lower case for a value.
    pub pod_set_label: Option<&'static str>,
    /// The JSON Pointer of the field that can hand it to another controller, and the name of its own.
    pub managed_by: Option<(&'static str, &'static str)>,
    /// Its pods run to completion.
    pub runs_once: bool,
    /// Other controllers keep old objects of this kind, with no replicas, as their history.
    pub is_revision: bool,
    /// Each replica has a number, and keeps its claims from `spec.volumeClaimTemplates`.
    pub keeps_claims: bool,
}

/// Where a kind describes its pods.
#[derive(Debug)]
pub enum Pods {
    /// In one template, at this JSON Pointer. The object is read as a stream, and the rest of it is never held.
    BuiltIn { template: &'static str, replicas: Replicas },
    /// Wherever this function finds them in a custom resource's `spec`.
    Custom(fn(&Place, &mut PodSets)),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replicas {
    /// This field says how many run at once. The default is 1.
    Field(&'static str),
    /// The controller picks the nodes from the template, and makes a pod for each.
    OnePerNode,
    /// No more run at once than either of these fields says.
    Job { parallelism: &'static str, completions: &'static str },
}

/// What becomes of a workload's present pods when it is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// They run on.
    Keeps,
    /// No pod is made beside the one that it replaces.
    StopsFirst,
    /// As this field, a Deployment's strategy, says.
    Surges(&'static str),
    /// As this field, a DaemonSet's update strategy, says.
    SurgesOnEachNode(&'static str),
    /// As this field, a CronJob's concurrency policy, says.
    Overlaps(&'static str),
}

const fn row(api_version: &'static str, name: &'static str, plural: &'static str) -> KindInfo {
    KindInfo::new(api_version, name, plural, Scope::Namespaced)
}

const JOB_CONTROLLER: &str = "kubernetes.io/job-controller";
const REPLICATED: Pods = Pods::BuiltIn { template: "/spec/template", replicas: Replicas::Field("/spec/replicas") };

pub static BUILT_IN_KINDS: &[WorkloadKind] = &[
    WorkloadKind {
        update: Update::Surges("/spec/strategy"),
        through: Some("ReplicaSet"),
        revision_label: Some("pod-template-hash"),
        ..WorkloadKind::new(row("apps/v1", "Deployment", "deployments").short_name("deploy"), REPLICATED)
    },
    WorkloadKind {
        update: Update::StopsFirst,
        revision_label: Some("controller-revision-hash"),
        keeps_claims: true,
        ..WorkloadKind::new(row("apps/v1", "StatefulSet", "statefulsets").short_name("sts"), REPLICATED)
    },
    WorkloadKind {
        update: Update::SurgesOnEachNode("/spec/updateStrategy"),
        ..WorkloadKind::new(
            row("apps/v1", "DaemonSet", "daemonsets").short_name("ds"),
            Pods::BuiltIn { template: "/spec/template", replicas: Replicas::OnePerNode },
        )
    },
    WorkloadKind {
        update: Update::StopsFirst,
        is_revision: true,
        ..WorkloadKind::new(row("apps/v1", "ReplicaSet", "replicasets").short_name("rs"), REPLICATED)
    },
    WorkloadKind {
        update: Update::StopsFirst,
        is_revision: true,
        ..WorkloadKind::new(row("v1", "ReplicationController", "replicationcontrollers").short_name("rc"), REPLICATED)
    },
    WorkloadKind {
        runs_once: true,
        managed_by: Some(("/spec/managedBy", JOB_CONTROLLER)),
        ..WorkloadKind::new(
            row("batch/v1", "Job", "jobs"),
            Pods::BuiltIn {
                template: "/spec/template",
                replicas: Replicas::Job { parallelism: "/spec/parallelism", completions: "/spec/completions" },
            },
        )
    },
    WorkloadKind {
        update: Update::Overlaps("/spec/concurrencyPolicy"),
        through: Some("Job"),
        managed_by: Some(("/spec/jobTemplate/spec/managedBy", JOB_CONTROLLER)),
        runs_once: true,
        ..WorkloadKind::new(
            row("batch/v1", "CronJob", "cronjobs").short_name("cj"),
            Pods::BuiltIn {
                template: "/spec/jobTemplate/spec/template",
                replicas: Replicas::Job {
                    parallelism: "/spec/jobTemplate/spec/parallelism",
                    completions: "/spec/jobTemplate/spec/completions",
                },
            },
        )
    },
];

impl WorkloadKind {
    pub fn find(group: &str, name: &str) -> Option<&'static Self> {
        BUILT_IN_KINDS.iter().chain(CUSTOM_KINDS).find(|kind| kind.info.name == name && kind.info.group() == group)
    }

    pub const fn new(info: KindInfo, pods: Pods) -> Self {
        Self {
            info,
            pods,
            name_label: None,
            pod_set_label: None,
            managed_by: None,
            runs_once: false,
            update: Update::Keeps,
            through: None,
            revision_label: None,
            is_revision: false,
            keeps_claims: false,
        }
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.pods, Pods::Custom(_))
    }

    /// Where a built-in kind has its template.
    pub fn template(&self) -> Option<&'static str> {
        match self.pods {
            Pods::BuiltIn { template, .. } => Some(template),
            Pods::Custom(_) => None,
        }
    }

    fn identity(&self) -> (&str, &str) {
        (self.info.name, self.info.api_version)
    }
}

impl PartialEq for WorkloadKind {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for WorkloadKind {}

impl PartialOrd for WorkloadKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for WorkloadKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for WorkloadKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

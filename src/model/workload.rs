//! Workloads: the built-in kinds that hold a pod template.

use serde::{Deserialize, Serialize};

use super::{Metadata, Pod, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
}

impl WorkloadKind {
    /// The JSON Pointer of the pod template.
    pub fn template_pointer(self) -> &'static str {
        if self == Self::CronJob { "/spec/jobTemplate/spec/template" } else { "/spec/template" }
    }
}

api_structs! {
    /// The fields of every workload kind together.
    pub struct Workload {
        pub metadata: Metadata,
        pub spec: WorkloadSpec,
        pub status: WorkloadStatus,
    }

    pub struct WorkloadStatus {
        /// Set on a Job that has succeeded, and so makes no more pods.
        pub completion_time: Option<Text>,
    }

    pub struct WorkloadSpec {
        pub replicas: Option<i64>,
        pub strategy: Strategy,
        pub template: Option<Pod>,
        pub job_template: Option<Box<Workload>>,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a number or a percentage")]
pub enum CountOrPercent {
    Count(i64),
    Percent(Text),
}

impl Workload {
    pub fn template(&self) -> Option<&Pod> {
        let spec = self.spec.job_template.as_ref().map_or(&self.spec, |job| &job.spec);
        spec.template.as_ref()
    }

    pub fn replicas(&self) -> i64 {
        self.spec.replicas.unwrap_or(1)
    }

    /// Whether another workload made this one, and so answers for its template.
    pub fn is_generated(&self) -> bool {
        self.metadata.is_controlled_by("Deployment") || self.metadata.is_controlled_by("CronJob")
    }
}

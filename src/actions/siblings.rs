//! The pods of one controller as they are now, which is what tells whether the next of them may be evicted.

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Api, ApiError};
use crate::model::{BUILT_IN_KINDS, Kind, Pod, Workload};

/// A pod of the cluster, with what the slim view lacks.
pub struct StoredPod {
    pub pod: Pod,
    pub uid: String,
    /// Its kubelet says so, and it is not being deleted.
    pub is_ready: bool,
}

impl StoredPod {
    pub fn of(object: &Value) -> Result<Self, ApiError> {
        let pod = Pod::deserialize(object)?;
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let is_ready = pod.metadata.deletion_timestamp.is_none()
            && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        Ok(Self { pod, uid: object["metadata"]["uid"].as_str().unwrap_or_default().to_owned(), is_ready })
    }
}

/// The pods that have the same controller as this one, and it too if it is still there.
pub async fn list(api: &Api, pod: &Pod) -> Result<Vec<StoredPod>, ApiError> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Value>,
    }
    // Any other label might be this pod's alone.
    let shared = pod.metadata.labels.iter().find(|(key, _)| key.as_str() == "pod-template-hash");
    let selector = shared.map(|(key, value)| format!("?labelSelector={key}%3D{value}")).unwrap_or_default();
    let list: Option<List> = api.get(&format!("/api/v1/namespaces/{}/pods{selector}", pod.metadata.namespace)).await?;
    let all = list.into_iter().flat_map(|list| list.items).filter_map(|item| StoredPod::of(&item).ok());
    Ok(all.filter(|other| other.pod.metadata.controller() == pod.metadata.controller()).collect())
}

/// How many pods the controller wants. A replacement that it has yet to make counts, where berth knows the kind.
pub async fn wanted(api: &Api, pod: &Pod, siblings: &[StoredPod]) -> Result<usize, ApiError> {
    let present =
        siblings.iter().filter(|each| each.pod.metadata.deletion_timestamp.is_none() && !each.pod.is_finished());
    let mut wanted = present.count();
    if let Some(owner) = pod.metadata.controller()
        && let Some(kind) = BUILT_IN_KINDS.iter().find(|kind| kind.info.name == owner.kind)
        && let Some(controller) = api.read(Kind::Workload(kind), &pod.metadata.namespace, &owner.name).await?
    {
        let replicas = controller.downcast().map_or(0, Workload::replicas);
        wanted = wanted.max(usize::try_from(replicas).unwrap_or(0));
    }
    Ok(wanted)
}

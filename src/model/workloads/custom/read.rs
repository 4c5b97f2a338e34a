//! A custom resource as a workload, and the form in which a snapshot keeps one.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{DeclaredKind, Place, PodSets, UNLISTED, search};
use crate::model::{
    Amendment, Field, Metadata, PodSet, Pods, Reach, Text, VolumeClaim, Workload, WorkloadKind, WorkloadStatus,
    group_of, is_default,
};

/// Groups whose objects only speak of pods: policies, and the values and patches of what deploys other objects.
const ONLY_SPEAK_OF_PODS: [&str; 19] = [
    "argoproj.io/Application",
    "argoproj.io/ApplicationSet",
    "apiextensions.crossplane.io",
    "berth.dev",
    "fluxcd.io",
    "gatekeeper.sh",
    "helm.cattle.io",
    "helm.crossplane.io",
    "kubewarden.io",
    "kueue.x-k8s.io",
    "kyverno.io",
    // Kubernetes' own. Other projects have groups that end in `.k8s.io` too.
    "admission.k8s.io",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "autoscaling.k8s.io",
    "config.k8s.io",
    "networking.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
];

/// Finding where a pod set stands scans the keys above it. More than these come from lists, which are read in order.
const MOST_SORTED: usize = 32;

/// Where operators say that a run has ended, and the words that they say it in.
const STATES: [&str; 4] = ["phase", "state.phase", "jobDeploymentStatus", "applicationState.state"];
const ENDED: [&str; 6] = ["Succeeded", "Failed", "Error", "Complete", "Completed", "Terminated"];

#[derive(Debug, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Unreadable {
    pub field: Field,
    pub message: String,
}

/// Whether an object of a kind that has no row is worth searching for pods.
fn may_make_pods(api_version: &str, kind: &str) -> bool {
    let group = group_of(api_version);
    let is_named = |entry: &&str| match entry.split_once('/') {
        Some(named) => named == (group, kind),
        None => group.strip_suffix(entry).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
    };
    // NVIDIA's ClusterPolicy is its operator's configuration.
    let is_a_policy = kind.ends_with("Policy") && group != "nvidia.com";
    if !group.contains('.') {
        // No custom resource has such a group, though another tool's file may.
        return kind == "PodTemplate";
    }
    !is_a_policy && !ONLY_SPEAK_OF_PODS.iter().any(is_named)
}

fn find_declared<'a>(declared: &'a [DeclaredKind], api_version: &str, name: &str) -> Option<&'a DeclaredKind> {
    declared.iter().find(|kind| kind.kind == name && kind.group == group_of(api_version))
}

/// For an object in which berth finds no pod set: whether its operator is likely to make pods all the same.
pub fn seems_to_run_pods(object: &Value, declared: &[DeclaredKind]) -> bool {
    let [api_version, name] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    may_make_pods(api_version, name)
        && find_declared(declared, api_version, name).is_none()
        && (object["spec"]["image"].is_string()
            || object["spec"]["replicas"].is_number()
            || search::has_requests(object))
}

/// All that is kept of a custom resource. It has no `spec`, which tells it from the resource itself.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Saved {
    metadata: Metadata,
    pod_sets: Vec<PodSet>,
    #[serde(default, skip_serializing_if = "is_default")]
    unplaced: Option<Field>,
    #[serde(default, skip_serializing_if = "is_default")]
    makes_no_pods: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    managed_by: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    volume_claim_templates: Vec<VolumeClaim>,
    #[serde(default, skip_serializing_if = "is_default")]
    first_ordinal: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    status: WorkloadStatus,
}

fn decode<T: DeserializeOwned>(place: &Place) -> Result<T, Unreadable> {
    serde_path_to_error::deserialize(place.value).map_err(|error| Unreadable {
        field: Field::of_path(error.path()).under(place.field.pointer()),
        message: error.inner().to_string(),
    })
}

fn status_of(status: &Place) -> WorkloadStatus {
    let is_an_end =
        |word: &Place| word.text().is_some_and(|word| ENDED.iter().any(|end| end.eq_ignore_ascii_case(word)));
    let has_ended = STATES.iter().any(|path| is_an_end(&status.at(path)))
        || status.at("completionTime").is_set()
        || status
            .at("conditions")
            .each()
            .any(|(_, each)| each.value["status"] == "True" && is_an_end(&each.at("type")));
    WorkloadStatus { completion_time: has_ended.then(Text::default), ..WorkloadStatus::default() }
}

/// The position of each step of a field among its siblings.
fn position(mut value: &Value, field: &Field) -> Vec<usize> {
    let step_into = |step: String| {
        let (at, child) = match value {
            Value::Object(entries) => {
                entries.iter().enumerate().find(|(_, (key, _))| **key == step).map(|(at, (_, child))| (at, child))
            }
            _ => step.parse().ok().and_then(|at: usize| Some((at, value.get(at)?))),
        }
        .unwrap_or((usize::MAX, &Value::Null));
        value = child;
        at
    };
    field.steps().map(step_into).collect()
}

impl Workload {
    /// Any object but one of a built-in kind. `None` where it makes no pods, as far as berth can tell.
    pub fn read_custom(object: &Value, declared: &[DeclaredKind]) -> Result<Option<Self>, Unreadable> {
        let [api_version, name] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        if let Some(kind) = WorkloadKind::find(group_of(api_version), name) {
            return Self::read_listed(kind, object).map(Some);
        }
        let mut workload = match find_declared(declared, api_version, name) {
            Some(kind) if kind.pod_sets.is_empty() => return Ok(None),
            Some(kind) => Self::read(&UNLISTED, object, |object, sets| kind.read(object, sets))?,
            None if !may_make_pods(api_version, name) => return Ok(None),
            // What only looks like a template need not decode as one.
            None => match Self::read_listed(&UNLISTED, object) {
                Ok(found) if found.pod_sets.is_empty() && found.unplaced.is_none() => return Ok(None),
                Ok(found) => found,
                Err(Unreadable { field, .. }) if field.pointer().starts_with("/metadata") => return Ok(None),
                Err(Unreadable { field, .. }) => Self::read(&UNLISTED, object, |_, sets| sets.unplaced = Some(field))?,
            },
        };
        (workload.api_version, workload.kind_name) = (api_version.into(), name.into());
        Ok(Some(workload))
    }

    pub(in crate::model) fn read_listed(kind: &'static WorkloadKind, object: &Value) -> Result<Self, Unreadable> {
        Self::read(kind, object, |object, sets| {
            if let Pods::Custom(read) = kind.pods {
                read(object, sets);
            }
        })
    }

    fn read(
        kind: &'static WorkloadKind,
        value: &Value,
        read: impl FnOnce(&Place, &mut PodSets),
    ) -> Result<Self, Unreadable> {
        let object = Place::root(value);
        if !object.at("spec").exists() && object.at("podSets").exists() {
            let saved: Saved = decode(&object)?;
            return Ok(Self {
                metadata: saved.metadata,
                pod_sets: saved.pod_sets,
                unplaced: saved.unplaced,
                makes_no_pods: saved.makes_no_pods,
                managed_by: saved.managed_by,
                claim_templates: saved.volume_claim_templates,
                first_ordinal: saved.first_ordinal,
                status: saved.status,
                ..Self::new(kind)
            });
        }
        let mut workload =
            Self { metadata: decode::<Option<_>>(&object.at("metadata"))?.unwrap_or_default(), ..Self::new(kind) };
        let mut sets = PodSets::default();
        read(&object, &mut sets);
        if let Some(failure) = sets.failure {
            return Err(failure);
        }
        workload.unplaced = sets.unplaced.take().or_else(|| search::unplaced(value, &sets));
        (workload.pod_sets, workload.reference) = (sets.found, sets.reference);
        workload.makes_no_pods = sets.may_be_none && workload.pod_sets.is_empty();
        let managed_by = kind.managed_by.and_then(|(pointer, _)| value.pointer(pointer)?.as_str());
        workload.managed_by = managed_by.unwrap_or_default().into();
        if workload.pod_sets.len() <= MOST_SORTED {
            workload.pod_sets.sort_by_cached_key(|set| set.origins.0.first().map(|home| position(value, &home.object)));
        }
        if *kind == UNLISTED
            && let Some(field) = &workload.unplaced
        {
            let amendment = Amendment::new(Reach::Anything, format!("its operator may apply {field} to it"));
            workload.pod_sets.iter_mut().for_each(|set| set.amend(amendment.clone()));
        }
        if kind.keeps_claims {
            workload.claim_templates =
                decode::<Option<_>>(&object.at("spec.volumeClaimTemplates"))?.unwrap_or_default();
            workload.first_ordinal = object.at("spec.ordinals.start").count().unwrap_or(0);
        }
        if kind.runs_once {
            workload.status = status_of(&object.at("status"));
        }
        Ok(workload)
    }

    pub(in crate::model) fn saved(&self) -> impl Serialize {
        Saved {
            metadata: self.metadata.clone(),
            pod_sets: self.pod_sets.clone(),
            unplaced: self.unplaced.clone(),
            makes_no_pods: self.makes_no_pods,
            managed_by: self.managed_by.clone(),
            volume_claim_templates: self.claim_templates.clone(),
            first_ordinal: self.first_ordinal,
            status: self.status.clone(),
        }
    }
}

//! The pod sets of KServe's InferenceService. Each component has a pod's fields among its own.

use serde_json::Value;

use super::draft::Draft;
use super::{Place, PodSets};
use crate::model::Reach;

/// The keys under which a component has the container that a serving runtime completes.
const MODELS: [&str; 12] = [
    "model",
    "sklearn",
    "xgboost",
    "tensorflow",
    "pytorch",
    "triton",
    "onnx",
    "huggingface",
    "pmml",
    "lightgbm",
    "paddle",
    "art",
];

fn pod<'a>(name: &str, component: &Place<'a>) -> Draft<'a> {
    let model = MODELS.iter().map(|key| component.key(key)).find(Place::exists);
    let container = model.clone().or_else(|| component.at("containers").each().next().map(|(_, first)| first));
    let mut draft =
        Draft::new(name, component).set("/metadata/labels", &component.at("labels")).scheduling_fields(component);
    if let Some(resources) = container.map(|container| container.at("resources")) {
        // KServe fills in a missing request for CPU or memory from its own settings, and not from the limit.
        let mut limits = resources.value["limits"].as_object().cloned().unwrap_or_default();
        limits.retain(|resource, _| !matches!(resource.as_str(), "cpu" | "memory"));
        draft = draft
            .derive("/spec/containers", Value::Null, &resources)
            .derive("/spec/containers/0/resources/requests", limits.into(), &resources)
            .add("/spec/containers/0/resources/requests", &resources.at("requests"));
    }
    let inherits = model.is_some() && !component.at("tolerations").is_set();
    draft.amended_if(inherits, Reach::Tolerations, "its serving runtime may add tolerations")
}

pub fn inference_service(object: &Place, sets: &mut PodSets) {
    let setting = |name: &str| object.at("metadata.annotations").key(&format!("serving.kserve.io/{name}")).text();
    let (is_stopped, is_meshed) = (setting("stop") == Some("true"), setting("deploymentMode") == Some("ModelMesh"));
    for name in ["predictor", "transformer", "explainer"] {
        let component = object.at("spec").key(name);
        // One that may scale to zero starts with a pod.
        let replicas = if is_stopped { 0 } else { component.at("minReplicas").count().unwrap_or(1).max(1) };
        if name == "predictor" && is_meshed {
            sets.accounts_for(&component);
            sets.may_be_none = true;
        } else if component.exists() {
            sets.add(pod(name, &component).label("component", name).replicas(Some(replicas)));
        }
    }
    let workers = object.at("spec.predictor.workerSpec");
    if workers.exists() && !is_meshed {
        let why = "its workers' number and GPUs follow from its serving runtime";
        sets.add(pod("worker", &workers).label("component", "predictor").amended(Reach::Additions, why));
    }
}

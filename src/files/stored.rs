//! A pod set's pod in JSON: the manifest's own text, with the fields that its controller and admission fill in.

use serde::Serialize;
use serde_json::{Value, json};

use crate::admission::PodSetRun;
use crate::model::custom::SCHEDULING_FIELDS;
use crate::model::{Container, Form, Operation, PodSet, ResourceRequirements, Resources};

/// Sets a field of a mapping. A `null` in the mapping's place is what Helm writes for an empty one.
fn set(parent: &mut Value, key: &str, value: impl Serialize) {
    if let Some(slot) = slot(parent, key) {
        *slot = serde_json::to_value(value).unwrap_or_default();
    }
}

fn slot<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    if parent.is_null() {
        *parent = json!({});
    }
    Some(parent.as_object_mut()?.entry(key).or_insert(Value::Null))
}

fn set_resources(holder: &mut Value, needs: &ResourceRequirements) {
    let lists: [(&str, &Resources); 2] = [("limits", &needs.limits), ("requests", &needs.requests)];
    for (name, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        if let Some(resources) = slot(holder, "resources") {
            set(resources, name, list);
        }
    }
}

fn set_containers(spec: &mut Value, key: &str, containers: &[Container]) {
    for (written, container) in spec.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().zip(containers) {
        set_resources(written, &container.resources);
        let ports = written.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports
            .zip(&container.ports)
            .filter(|(_, port)| port.host_port > 0)
            .for_each(|(written, port)| set(written, "hostPort", port.host_port));
    }
}

/// The parts of a pod that berth does not keep whole, and so takes from the manifest.
const COPIED: [&str; 6] = ["", "/metadata", "/spec", "/spec/containers", "/spec/initContainers", "/spec/volumes"];

/// The pod of a pod set as the manifest `object` has it.
pub fn written(object: &Value, run: &PodSetRun) -> Value {
    if run.origins.template() == Some("") {
        return object.clone();
    }
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": null, "spec": null});
    for origin in
        run.origins.0.iter().filter(|origin| origin.form == Form::Same && COPIED.contains(&origin.pod.pointer()))
    {
        let part = object.pointer(origin.object.pointer()).unwrap_or(&Value::Null);
        match origin.pod.steps().collect::<Vec<_>>().as_slice() {
            [] => ["metadata", "spec"].into_iter().for_each(|key| pod[key] = part[key].clone()),
            [key] => pod[key] = part.clone(),
            [.., key] => set(&mut pod["spec"], key, part),
        }
    }
    if !run.origins.is_one_template() {
        let slim = json!(run.written);
        if let Some(labels) = slim["metadata"].get("labels") {
            set(&mut pod["metadata"], "labels", labels);
        }
        for key in SCHEDULING_FIELDS {
            if let Some(value) = slim["spec"].get(key) {
                set(&mut pod["spec"], key, value);
            }
        }
        if pod["spec"]["containers"].as_array().is_none_or(Vec::is_empty) {
            set(&mut pod["spec"], "containers", [json!({"name": PodSet::MAIN})]);
        }
        set_containers(&mut pod["spec"], "containers", &run.written.spec.containers);
    }
    let owner = run.pod.metadata.controller().map_or("", |owner| &owner.name);
    set(&mut pod["metadata"], "generateName", format!("{}-", if owner.is_empty() { PodSet::MAIN } else { owner }));
    pod
}

/// The same once it has been through admission.
pub fn pod(object: &Value, run: &PodSetRun) -> Value {
    let (mut stored, pod) = (written(object, run), run.stored());
    Operation::apply_all(&run.patch, &mut stored);
    if let Some(metadata) = slot(&mut stored, "metadata") {
        set(metadata, "namespace", &pod.metadata.namespace);
    }

    let Some(spec) = slot(&mut stored, "spec") else { return stored };
    set(spec, "tolerations", &pod.spec.tolerations);
    if !pod.spec.node_selector.is_empty() {
        set(spec, "nodeSelector", &pod.spec.node_selector);
    }
    if !pod.spec.overhead.is_empty() {
        set(spec, "overhead", &pod.spec.overhead);
    }
    set_resources(spec, &pod.spec.resources);
    set_containers(spec, "containers", &pod.spec.containers);
    set_containers(spec, "initContainers", &pod.spec.init_containers);
    stored
}

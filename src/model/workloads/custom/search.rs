//! Searching a custom resource for whole pod templates, and for scheduling fields that have gone into no pod.

use serde_json::Value;

use super::draft::Draft;
use super::place::LONGEST_KEY;
use super::{Place, PodSets, batch};
use crate::model::{Amendment, Field, PodSet, Pods, Reach, Replicas, WorkloadKind, group_of};

/// In bytes. No operator has a template further in, and every field of a pod set repeats the way to it.
const LONGEST_POINTER: usize = 1024;

/// What stands under these keys describes no pod of the object's own.
const NOT_SEARCHED: [&str; 7] =
    ["metadata", "status", "values", "valuesObject", "helmValues", "openAPIV3Schema", "podSetInfos"];

/// Calls `visit` with each mapping and the mapping that holds it, and goes below those for which it returns true.
fn walk<'a>(
    value: &'a Value,
    parent: &'a Value,
    pointer: &mut String,
    visit: &mut impl FnMut(&'a Value, &'a Value, &str) -> bool,
) {
    if pointer.len() > LONGEST_POINTER || (value.is_object() && !visit(value, parent, pointer)) {
        return;
    }
    let mut descend = |step: &str, child: &'a Value, parent: &'a Value| {
        if child.is_object() || child.is_array() {
            let length = pointer.len();
            pointer.push_str(Field::default().child(step).pointer());
            walk(child, parent, pointer, visit);
            pointer.truncate(length);
        }
    };
    match value {
        Value::Object(entries) => {
            let searched =
                entries.iter().filter(|(key, _)| key.len() <= LONGEST_KEY && !NOT_SEARCHED.contains(&key.as_str()));
            searched.for_each(|(key, child)| descend(key, child, value));
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| descend(&at.to_string(), item, parent)),
        _ => {}
    }
}

/// Containers with no image are a pod's only in a field that is called a template, where the operator fills it in.
fn is_pod_spec(value: &Value, pointer: &str) -> bool {
    let key = if pointer.ends_with("emplate") { "name" } else { "image" };
    value["containers"].as_array().is_some_and(|list| list.iter().any(|container| container[key].is_string()))
}

/// The name of what holds a template, or else the last key on the way to it that says something.
fn name_of(pointer: &str, holder: &Value) -> String {
    let is_plain = |step: &String| {
        matches!(step.as_str(), "spec" | "template" | "podTemplate" | "podSpec") || step.parse::<usize>().is_ok()
    };
    let by_key = || Field::at(pointer).steps().filter(|step| !is_plain(step)).last();
    let stated = holder["name"].as_str().filter(|name| name.len() <= LONGEST_KEY);
    stated.map(str::to_owned).or_else(by_key).unwrap_or_else(|| PodSet::MAIN.to_owned())
}

fn is_a_pod(object: &Value) -> bool {
    object["kind"] == "Pod" && group_of(object["apiVersion"].as_str().unwrap_or_default()).is_empty()
}

/// An object that stands in another, and is read by its own kind's row.
pub fn embedded(name: &str, object: &Place, sets: &mut PodSets) {
    let text = |key| object.value[key].as_str().unwrap_or_default();
    let pointed = |pointer: &str| Place {
        value: object.value.pointer(pointer).unwrap_or(&Value::Null),
        field: Field::at(pointer).under(object.field.pointer()),
    };
    match WorkloadKind::find(group_of(text("apiVersion")), text("kind")) {
        _ if sets.failure.is_some() => {}
        None if is_a_pod(object.value) => sets.add_template(name, object, None),
        Some(kind) => match kind.pods {
            Pods::BuiltIn { template, replicas: Replicas::Field(count) } => {
                sets.add_template(name, &pointed(template), pointed(count).count())
            }
            Pods::BuiltIn { template, replicas: Replicas::OnePerNode } => {
                sets.add(Draft::of_template(name, &pointed(template)).one_per_node())
            }
            Pods::BuiltIn { template, replicas: Replicas::Job { .. } } => {
                batch::job(name, &pointed(template.trim_end_matches("/template")), 1, sets)
            }
            Pods::Custom(read) => read(object, sets),
        },
        None => templates(object, sets),
    }
}

/// Reads a kind that berth does not know.
pub fn templates(object: &Place, sets: &mut PodSets) {
    let unknown =
        Amendment::new(Reach::Tolerations, "berth does not know this kind, whose operator may add tolerations");
    let elsewhere = Amendment::new(Reach::Anything, "it is in an object that may be for another namespace or cluster");
    let mut visit = |value, holder: &Value, pointer: &str| {
        let is_root = pointer == object.field.pointer();
        let place = || Place { value, field: Field::at(pointer) };
        let text = |key| value[key].as_str().unwrap_or_default();
        let replicas = value["replicas"].as_i64().or(holder["replicas"].as_i64());
        if sets.failure.is_some() {
            return false;
        } else if !is_root
            && (is_a_pod(value) || WorkloadKind::find(group_of(text("apiVersion")), text("kind")).is_some())
        {
            let amendment = if value["metadata"]["namespace"].is_string() { &elsewhere } else { &unknown };
            sets.add_each(
                |sets| embedded(&name_of(pointer, &value["metadata"]), &place(), sets),
                |set| set.amend(amendment.clone()),
            );
        } else if !is_root && is_pod_spec(&value["spec"], pointer) {
            sets.add(
                Draft::of_template(&name_of(pointer, holder), &place())
                    .replicas(replicas)
                    .amended(unknown.reach, &unknown.why),
            );
        } else if is_pod_spec(value, pointer) {
            let draft = Draft::new(&name_of(pointer, holder), &place()).set("/spec", &place());
            sets.add(draft.replicas(replicas).amended(unknown.reach, &unknown.why));
        } else {
            return true;
        }
        false
    };
    walk(object.value, &Value::Null, &mut object.field.pointer().to_owned(), &mut visit);
}

/// Whether a field has the name and the shape of one that places a pod. A `nodeSelector` with `matchLabels` selects
/// nodes for some other purpose.
fn places_a_pod(key: &str, value: &Value) -> bool {
    let has_mappings = || value.as_array().is_some_and(|items| items.iter().any(Value::is_object));
    let has_any = |keys: &[&str]| keys.iter().any(|key| !value[key].is_null());
    match key {
        "nodeSelector" => value.as_object().is_some_and(|labels| {
            !labels.is_empty() && labels.values().all(|value| !value.is_object() && !value.is_array())
        }),
        "tolerations" | "topologySpreadConstraints" => has_mappings(),
        "affinity" => has_any(&["nodeAffinity", "podAffinity", "podAntiAffinity"]),
        "nodeAffinity" | "podAffinity" | "podAntiAffinity" => {
            has_any(&["requiredDuringSchedulingIgnoredDuringExecution"])
        }
        _ => false,
    }
}

/// The first scheduling field that no pod set has taken.
pub fn unplaced(object: &Value, sets: &PodSets) -> Option<Field> {
    let mut found = None;
    walk(object, &Value::Null, &mut String::new(), &mut |value, _, pointer| {
        if found.is_some() || sets.used.contains(pointer) {
            return false;
        }
        let fields = value.as_object().into_iter().flatten().filter(|(key, value)| places_a_pod(key, value));
        found = fields.map(|(key, _)| Field::at(pointer).child(key)).find(|field| !sets.used.contains(field.pointer()));
        true
    });
    found
}

/// Whether it asks anywhere for a resource other than a claim's storage.
pub fn has_requests(object: &Value) -> bool {
    let mut found = false;
    walk(object, &Value::Null, &mut String::new(), &mut |value, _, _| {
        let lists = ["requests", "limits"].into_iter().filter_map(|key| value["resources"][key].as_object());
        found |= lists.flatten().any(|(resource, _)| resource != "storage");
        !found
    });
    found
}

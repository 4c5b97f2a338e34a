//! The driver and the executors of a Spark application, whose sizes are in Spark's own units.

use serde_json::{Value, json};

use super::draft::Draft;
use super::{Place, PodSets};
use crate::model::Field;

const MIB: f64 = 1024.0 * 1024.0;
const LEAST_OVERHEAD_MIB: f64 = 384.0;

/// In the JVM's units, which are all binary: `512m` is 512Mi. A bare number is in MiB.
fn mebibytes(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = match unit {
        "b" => 0,
        "k" | "kb" => 1,
        "" | "m" | "mb" => 2,
        "g" | "gb" => 3,
        "t" | "tb" => 4,
        _ => return None,
    };
    Some(number.parse::<f64>().ok()? * 1024f64.powi(power) / MIB)
}

/// A role's field, or else the setting in `sparkConf` that stands for it.
fn setting<'a>(spec: &Place<'a>, role: &str, field: &str, key: &str) -> Place<'a> {
    spec.key(role).key(field).or(spec.at("sparkConf").key(&format!("spark.{role}.{key}")))
}

/// The heap and its overhead.
fn memory(spec: &Place, role: &str) -> Option<String> {
    let heap = mebibytes(setting(spec, role, "memory", "memory").text().unwrap_or("1g"))?;
    let by_type = if matches!(spec.at("type").text(), Some("Python" | "R")) { 0.4 } else { 0.1 };
    let conf = spec.at("sparkConf");
    let stated = conf.key(&format!("spark.{role}.memoryOverheadFactor")).or(spec.at("memoryOverheadFactor"));
    let factor = stated
        .or(conf.key("spark.kubernetes.memoryOverheadFactor"))
        .text()
        .and_then(|text| text.parse().ok())
        .unwrap_or(by_type);
    let overhead = match setting(spec, role, "memoryOverhead", "memoryOverhead").text() {
        Some(stated) => mebibytes(stated)?,
        None => (heap * factor).max(LEAST_OVERHEAD_MIB),
    };
    Some(format!("{}Mi", (heap + overhead) as i64))
}

fn requests(spec: &Place, role: &str) -> Value {
    let request = spec
        .key(role)
        .at("coreRequest")
        .or(spec.at("sparkConf").key(&format!("spark.kubernetes.{role}.request.cores")));
    let cores = request.or(setting(spec, role, "cores", "cores"));
    let mut requests = json!({"cpu": if cores.is_set() { cores.value.clone() } else { json!(1) }});
    if let Some(memory) = memory(spec, role) {
        requests["memory"] = json!(memory);
    }
    let gpu = spec.key(role).at("gpu");
    if let (Some(name), Some(quantity @ 1..)) = (gpu.at("name").text(), gpu.at("quantity").count()) {
        requests[name] = json!(quantity);
    }
    requests
}

/// With dynamic allocation, as many as it starts with.
fn executors(spec: &Place) -> Option<i64> {
    let (stated, dynamic) = (setting(spec, "executor", "instances", "instances").count(), spec.at("dynamicAllocation"));
    if dynamic.value["enabled"] != true {
        return stated;
    }
    [stated, dynamic.at("initialExecutors").count(), dynamic.at("minExecutors").count(), Some(0)]
        .into_iter()
        .flatten()
        .max()
}

/// Adds the settings of `sparkConf` under a prefix to the node selector.
fn selecting<'a>(mut draft: Draft<'a>, spec: &Place<'a>, prefix: &str) -> Draft<'a> {
    for (setting, value) in spec.at("sparkConf").each() {
        if let Some(key) = setting.strip_prefix(prefix) {
            draft = draft.set(Field::at("/spec/nodeSelector").child(key).pointer(), &value);
        }
    }
    draft
}

pub fn application(spec: &Place, sets: &mut PodSets) {
    if !spec.exists() {
        return;
    }
    for (name, replicas) in [("driver", Some(1)), ("executor", executors(spec))] {
        let role = spec.key(name);
        let mut draft = Draft::new(name, &role).set("", &role.at("template"));
        // A role's own settings beat the application's, whichever way those are written.
        draft = selecting(draft, spec, "spark.kubernetes.node.selector.")
            .add("/spec/nodeSelector", &spec.at("nodeSelector"));
        let draft = selecting(draft, spec, &format!("spark.kubernetes.{name}.node.selector."))
            .add("/metadata/labels", &role.at("labels"))
            .add("/spec/nodeSelector", &role.at("nodeSelector"))
            .tolerations_go_to(&role)
            .add("/spec/tolerations", &role.at("tolerations"))
            .fields(&["affinity", "schedulerName", "priorityClassName"], &role)
            .set("/spec/schedulerName", &spec.at("batchScheduler"))
            .derive("/spec/containers", Value::Null, &role)
            .derive("/spec/containers/0/resources/requests", requests(spec, name), &role);
        sets.add(draft.replicas(replicas));
    }
}

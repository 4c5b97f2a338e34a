//! The pod sets of kinds that keep running: servers, databases and virtual machines.

use serde_json::{Value, json};

use super::draft::Draft;
use super::{Place, PodSets, Reference};
use crate::model::api::names;
use crate::model::{PodSet, Reach, group_of};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A template and its replicas, where a Deployment has them.
pub fn replicated(object: &Place, sets: &mut PodSets) {
    sets.add_template(PodSet::MAIN, &object.at("spec.template"), object.at("spec.replicas").count());
}

/// Reserved ordinals move its pods to other names, and so to other claims.
pub fn kruise_stateful_set(object: &Place, sets: &mut PodSets) {
    let (spec, why) = (object.at("spec"), "its reserveOrdinals change which claims its pods have");
    if spec.at("template").exists() {
        let skips_claims = spec.at("reserveOrdinals").is_set() && spec.at("volumeClaimTemplates").is_set();
        let draft = Draft::of_template(PodSet::MAIN, &spec.at("template")).replicas(spec.at("replicas").count());
        sets.add(draft.amended_if(skips_claims, Reach::Anything, why));
    }
}

pub fn rollout(object: &Place, sets: &mut PodSets) {
    let target = object.at("spec.workloadRef");
    let Some(kind) = target.at("kind").text() else { return replicated(object, sets) };
    let (group, replicas) =
        (group_of(target.at("apiVersion").text().unwrap_or("apps/v1")), object.at("spec.replicas").count());
    sets.reference = Reference::new(group, kind, &target, replicas.or(Some(1)));
}

/// A group's `size` counts its leader, which without a template of its own is made from the workers'.
pub fn leader_worker_set(object: &Place, sets: &mut PodSets) {
    let (groups, group) = (object.at("spec.replicas").count().unwrap_or(1), object.at("spec.leaderWorkerTemplate"));
    let leader = group.at("leaderTemplate");
    let workers = group.at("size").count().unwrap_or(1).saturating_sub(i64::from(leader.exists()));
    sets.add_template("leader", &leader, Some(groups));
    sets.add_template("worker", &group.at("workerTemplate"), Some(groups.saturating_mul(workers)));
}

/// Its template's spec has fields of Knative's own among a pod's. A new revision starts with a pod, even if it may
/// scale to zero.
pub fn knative(object: &Place, sets: &mut PodSets) {
    let template = object.at("spec.template");
    let scale = |name: &str| template.at("metadata.annotations").key(&format!("autoscaling.knative.dev/{name}"));
    let draft = Draft::new(PodSet::MAIN, &template)
        .set("/metadata", &template.at("metadata"))
        .scheduling_fields(&template.at("spec"))
        .fields(&["containers", "initContainers", "volumes"], &template.at("spec"));
    let least = scale("min-scale").or(scale("minScale")).count();
    let initial = scale("initial-scale").or(scale("initialScale")).count();
    if template.exists() {
        sets.add(draft.replicas(least.max(initial).map(|pods| pods.max(1))));
    }
}

/// CloudNativePG's `affinity` is a type of its own.
pub fn postgres(object: &Place, sets: &mut PodSets) {
    let (spec, affinity) = (object.at("spec"), object.at("spec.affinity"));
    let labels = json!({"cnpg.io/cluster": object.at("metadata.name").text(), "cnpg.io/podRole": "instance"});
    let mut draft = Draft::new(PodSet::MAIN, &spec)
        .derive("/metadata/labels", labels.clone(), &spec)
        .add("/metadata/labels", &spec.at("inheritedMetadata.labels"))
        .fields(&["nodeSelector", "tolerations"], &affinity)
        .fields(&["topologySpreadConstraints", "schedulerName", "priorityClassName"], &spec)
        .set("/spec/affinity/nodeAffinity", &affinity.at("nodeAffinity"))
        .set("/spec/affinity/podAffinity", &affinity.at("additionalPodAffinity"))
        .set("/spec/affinity/podAntiAffinity", &affinity.at("additionalPodAntiAffinity"))
        .resources(&spec.at("resources"));
    if affinity.value["podAntiAffinityType"] == "required" && affinity.value["enablePodAntiAffinity"] != false {
        let key = affinity.at("topologyKey").text().unwrap_or(names::HOSTNAME);
        let term = json!([{"labelSelector": {"matchLabels": labels}, "topologyKey": key}]);
        draft = draft.derive(
            &format!("/spec/affinity/podAntiAffinity/{REQUIRED}"),
            term,
            &affinity.at("podAntiAffinityType"),
        );
    }
    sets.accounts_for(&affinity);
    let annotation = |name: &str| object.at("metadata.annotations").key(&format!("cnpg.io/{name}")).text();
    let instances = if annotation("hibernation") == Some("on") { Some(0) } else { spec.at("instances").count() };
    let is_patched = annotation("podPatch").is_some();
    sets.add(draft.replicas(instances).amended_if(is_patched, Reach::Anything, "its cnpg.io/podPatch may change it"));
}

pub fn pooler(object: &Place, sets: &mut PodSets) {
    sets.add(
        Draft::of_template(PodSet::MAIN, &object.at("spec.template")).replicas(object.at("spec.instances").count()),
    );
}

/// Prometheus, its agent, Alertmanager and the Thanos ruler.
pub fn monitoring(object: &Place, sets: &mut PodSets) {
    let spec = object.at("spec");
    let application = match object.at("kind").text() {
        Some("PrometheusAgent") => "prometheus-agent",
        Some("Alertmanager") => "alertmanager",
        Some("ThanosRuler") => "thanos-ruler",
        _ => "prometheus",
    };
    let labels =
        json!({"app.kubernetes.io/name": application, "app.kubernetes.io/instance": object.at("metadata.name").text()});
    // An entry of `containers` with the main one's name is merged over it.
    let main_name = application.trim_end_matches("-agent");
    let main = spec.at("containers").each().find(|(_, each)| each.at("name").text() == Some(main_name));
    let resources = main.map_or(spec.at("resources"), |(_, main)| main.at("resources").or(spec.at("resources")));
    let mut draft = Draft::new(PodSet::MAIN, &spec)
        .set("/metadata/labels", &spec.at("podMetadata.labels"))
        .derive("/metadata/labels", labels.clone(), &spec)
        .label("app.kubernetes.io/managed-by", "prometheus-operator")
        .scheduling_fields(&spec)
        .resources(&resources);
    for (at, spread) in spec.at("topologySpreadConstraints").each().take(PodSets::MOST) {
        let additional = spread.at("additionalLabelSelectors");
        if additional.is_set() {
            let pointer = format!("/spec/topologySpreadConstraints/{at}/labelSelector/matchLabels");
            draft = draft.derive(&pointer, labels.clone(), &additional);
        }
    }
    let (replicas, shards) = (spec.at("replicas").count().unwrap_or(1), spec.at("shards").count().unwrap_or(1).max(1));
    sets.add(if spec.value["mode"] == "DaemonSet" {
        draft.one_per_node()
    } else {
        draft.replicas(Some(replicas.saturating_mul(shards)))
    });
}

/// KubeVirt adds overhead and node labels of its own to the launcher pod, and no toleration.
fn launcher<'a>(instance: &Place<'a>) -> Draft<'a> {
    let (spec, domain) = (instance.at("spec"), instance.at("spec.domain"));
    let mut requests = serde_json::Map::new();
    for (_, device) in domain.at("devices.gpus").each().chain(domain.at("devices.hostDevices").each()) {
        if let Some(name) = device.at("deviceName").text() {
            let count = requests.entry(name).or_insert(json!(0));
            *count = json!(count.as_i64().unwrap_or(0) + 1);
        }
    }
    if domain.at("memory.guest").is_set()
        && !domain.at("memory.hugepages").exists()
        && !domain.at("resources.limits.memory").exists()
    {
        requests.insert("memory".to_owned(), domain.value["memory"]["guest"].clone());
    }
    let why = "KubeVirt asks for its memory in huge pages";
    Draft::new(PodSet::MAIN, &spec)
        .amended_if(domain.at("memory.hugepages").exists(), Reach::Anything, why)
        .set("/metadata/labels", &instance.at("metadata.labels"))
        .scheduling_fields(&spec)
        .derive("/spec/containers", Value::Null, &domain)
        .derive("/spec/containers/0/resources/requests", requests.into(), &domain)
        .add("/spec/containers/0/resources/requests", &domain.at("resources.requests"))
        .set("/spec/containers/0/resources/limits", &domain.at("resources.limits"))
}

pub fn machine_instance(object: &Place, sets: &mut PodSets) {
    sets.add(launcher(object));
}

pub fn machine(object: &Place, sets: &mut PodSets) {
    let spec = object.at("spec");
    let runs =
        spec.value["running"] == true || spec.at("runStrategy").text().is_some_and(|strategy| strategy != "Halted");
    let draft = launcher(&spec.at("template")).replicas(Some(runs.into()));
    sets.add(draft.amended_if(
        spec.at("instancetype").is_set(),
        Reach::Additions,
        "its size is in an instance type, which berth does not read",
    ));
}

pub fn machine_replica_set(object: &Place, sets: &mut PodSets) {
    sets.add(launcher(&object.at("spec.template")).replicas(object.at("spec.replicas").count()));
}

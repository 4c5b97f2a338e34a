//! The pod sets of Strimzi's kinds.

use super::draft::Draft;
use super::{Place, PodSets};
use crate::model::{PodSet, Reach};

/// Each field of a Kafka's spec that makes pods, and how Strimzi ends their name.
const COMPONENTS: [(&str, &str); 5] = [
    ("kafka", "kafka"),
    ("zookeeper", "zookeeper"),
    ("entityOperator", "entity-operator"),
    ("cruiseControl", "cruise-control"),
    ("kafkaExporter", "kafka-exporter"),
];

/// Its pod template has no `nodeSelector`.
fn pod<'a>(name: &str, component: &Place<'a>, key: &str) -> Draft<'a> {
    let pod = component.at("template").key(key);
    Draft::new(name, component)
        .set("/metadata/labels", &pod.at("metadata.labels"))
        .fields(&["affinity", "tolerations", "topologySpreadConstraints", "schedulerName", "priorityClassName"], &pod)
}

/// The pods of `cluster`, which is an object of `kind`.
fn component<'a>(name: &str, place: &Place<'a>, [kind, cluster, ending]: [&str; 3]) -> Draft<'a> {
    pod(name, place, "pod")
        .resources(&place.at("resources"))
        .replicas(place.at("replicas").count())
        .label("strimzi.io/kind", kind)
        .label("strimzi.io/cluster", cluster)
        .label("strimzi.io/name", &format!("{cluster}-{ending}"))
}

pub fn kafka(object: &Place, sets: &mut PodSets) {
    let cluster = object.at("metadata.name").text().unwrap_or_default();
    for (name, ending) in COMPONENTS {
        let place = object.at("spec").key(name);
        let draft = component(name, &place, ["Kafka", cluster, ending]);
        // Without `replicas`, the brokers are those of its KafkaNodePools.
        let is_in_pools = name == "kafka" && !place.at("replicas").exists();
        if !is_in_pools && place.exists() {
            sets.add(draft);
        } else if is_in_pools && place.at("template.pod").exists() {
            let why = "a KafkaNodePool with a pod template of its own takes nothing from this one";
            sets.add(draft.replicas(Some(0)).amended(Reach::Overrides, why));
        }
    }
    sets.may_be_none = object.at("spec.kafka").exists();
}

pub fn kafka_node_pool(object: &Place, sets: &mut PodSets) {
    let cluster = object.at("metadata.labels").key("strimzi.io/cluster").text().unwrap_or_default();
    let mut draft = component(PodSet::MAIN, &object.at("spec"), ["Kafka", cluster, "kafka"]);
    for role in ["broker", "controller"] {
        let has_it = object.at("spec.roles").each().any(|(_, each)| each.text() == Some(role));
        draft = draft.label(&format!("strimzi.io/{role}-role"), &has_it.to_string());
    }
    let inherits = !object.at("spec.template.pod").exists();
    sets.add(draft.amended_if(inherits, Reach::Tolerations, "it takes the tolerations of its Kafka"));
}

/// Connect, MirrorMaker and the bridge.
pub fn kafka_client(object: &Place, sets: &mut PodSets) {
    let (spec, kind) = (object.at("spec"), object.at("kind").text().unwrap_or_default());
    let (name, ending) = (object.at("metadata.name").text(), kind.trim_start_matches("Kafka").to_lowercase());
    let replicas = spec.at("replicas").count().or((kind != "KafkaBridge").then_some(3));
    sets.add(component(PodSet::MAIN, &spec, [kind, name.unwrap_or_default(), &ending]).replicas(replicas));
    if spec.at("template.buildPod").exists() {
        sets.add(pod("build", &spec, "buildPod").resources(&spec.at("build.resources")).takes_turns());
    }
}

//! The pods that operators make, and those that they do not.

use crate::support::*;

fn custom(api_version: &str, kind: &str, spec: Value) -> Value {
    object(api_version, kind, "web").within("default").spec(spec)
}

/// No pod runs here without a toleration.
fn tainted() -> World {
    World::new([node("n1").taint("data:NoSchedule"), node("n2").taint("data:NoSchedule"), replica_of("other", "n1")])
}

fn tolerant() -> Value {
    json!({"spec": pod("default").tolerates("data")["spec"]})
}

#[test]
fn a_job_that_another_controller_manages_makes_no_pod_here() {
    let job = |manager: &str| workload("Job", pod("default")).spec(json!({"managedBy": manager}));
    let sent_away = job("kueue.x-k8s.io/multikueue");
    let checked = tainted().check(&sent_away);
    assert_eq!((checked.allowed(), checked.codes()), (true, vec!["managed-elsewhere"]));
    tainted().create(&sent_away).untouched();
    tainted().check(&job("kubernetes.io/job-controller")).never("untolerated-taint");
}

#[test]
fn a_ray_job_has_a_submitter_only_in_its_default_mode_and_a_cluster_only_if_it_selects_none() {
    let job = custom("ray.io/v1", "RayJob", json!({"rayClusterSpec": {"headGroupSpec": {"template": tolerant()}}}));
    let sets = |patch: Value| column(&tainted().check(&job.clone().spec(patch)).0["podSets"], &["name", "verdict"]);
    assert_eq!(sets(json!({})), ["head fits", "submitter never"]);
    assert_eq!(sets(json!({"submissionMode": "HTTPMode"})), ["head fits"]);
    assert_eq!(sets(json!({"clusterSelector": {"ray.io/cluster": "shared"}})), ["submitter never"]);
    let without_pods = job.spec(json!({"submissionMode": "HTTPMode", "clusterSelector": {"ray.io/cluster": "shared"}}));
    assert!(tainted().check(&without_pods).allowed());
}

#[test]
fn strimzis_brokers_are_those_of_its_node_pools() {
    let kafka = custom("kafka.strimzi.io/v1", "Kafka", json!({"kafka": {"version": "4.0.0"}}));
    assert!(tainted().check(&kafka).allowed());
    tainted().check(&kafka.spec(json!({"kafka": {"replicas": 3}}))).never("untolerated-taint");

    let apart = json!({"labelSelector": {"matchLabels": {"strimzi.io/name": "bus-kafka"}}, "topologyKey": HOSTNAME});
    let template = json!({"tolerations": [toleration("data")], "affinity": {"podAntiAffinity": {REQUIRED: [apart]}}});
    let pool = custom("kafka.strimzi.io/v1", "KafkaNodePool", json!({"replicas": 3, "template": {"pod": template}}));
    assert_eq!(tainted().check(&pool.label("strimzi.io/cluster", "bus")).0["podSets"][0]["placeable"], 2);
}

#[test]
fn a_postgres_pod_patch_may_change_anything() {
    let cluster = custom("postgresql.cnpg.io/v1", "Cluster", json!({"instances": 1}));
    tainted().check(&cluster).never("untolerated-taint");
    tainted().check(&cluster.annotate("cnpg.io/podPatch", "[]")).warned("unknown", "may-be-amended");
}

#[test]
fn an_inference_service_needs_its_models_devices() {
    let service = |gpus: u32| {
        let model = json!({"resources": {"limits": {"nvidia.com/gpu": gpus, "cpu": 64}}});
        custom("serving.kserve.io/v1beta1", "InferenceService", json!({"predictor": {"model": model}}))
    };
    let world = World::new([node("n1").offers("nvidia.com/gpu", "4")]);
    world.check(&service(4)).fits(&["n1"]);
    world.check(&service(64)).warned("never", "oversized");
}

#[test]
fn the_count_of_pods_is_the_operators_own() {
    let scaled =
        |name: &str| json!({"metadata": {"annotations": {format!("autoscaling.knative.dev/{name}"): "3"}}, "spec": {}});
    let job = json!({"parallelism": 2, "template": tolerant()});
    for (object, replicas) in [
        (custom("monitoring.coreos.com/v1", "Prometheus", json!({"replicas": 2, "shards": 0})), 2),
        (custom("serving.knative.dev/v1", "Service", json!({"template": scaled("initial-scale")})), 3),
        (custom("keda.sh/v1alpha1", "ScaledJob", json!({"minReplicaCount": 2, "jobTargetRef": job})), 4),
    ] {
        assert_eq!(World::new([node("n1")]).check(&object).0["podSets"][0]["replicas"], replicas, "{object}");
    }
}

#[test]
fn a_sidecar_whose_name_begins_the_applications_is_not_its_main_container() {
    let ruler = |name: &str| {
        let container = json!({"name": name, "resources": {"requests": {"cpu": 1}}});
        let spec = json!({"resources": {"requests": {"cpu": 64}}, "containers": [container]});
        World::new([node("n1")]).check(&custom("monitoring.coreos.com/v1", "ThanosRuler", spec))
    };
    ruler("thanos").never("oversized");
    ruler("thanos-ruler").fits(&["n1"]);
}

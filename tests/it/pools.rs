//! Nodes that do not exist yet.

use crate::support::*;

pub fn node_pool(requirements: &[&str]) -> Value {
    let requirements: Vec<_> = requirements.iter().map(|text| requirement(text)).collect();
    let spec = json!({"requirements": requirements, "taints": [taint("gpu:NoSchedule")], "startupTaints": [taint("example.com/booting:NoSchedule")]});
    object("karpenter.sh/v1", "NodePool", "gpu")
        .spec(json!({"template": {"metadata": {"labels": {"pool": "gpu"}}, "spec": spec}}))
}

pub fn trainer() -> Value {
    pod("default").selects("pool", "gpu").tolerates("gpu")
}

#[test]
fn a_declared_pool_with_no_nodes_makes_its_pods_wait() {
    let policy = format!(
        "pools: [{{name: gpu, labels: {{pool: gpu}}, anyValue: [{ZONE}], taints: [{{key: gpu, effect: NoSchedule}}]}}]"
    );
    let world = World::with_policy(&policy, [node("n1")]);
    for pod in [
        trainer(),
        trainer().selects(ZONE, "z9"),
        trainer().selects("kubernetes.io/os", "linux"),
        trainer().needs("cpu", "900"),
    ] {
        world.check(&pod).warned("waits", "empty-pool").says("pool gpu");
    }
    world
        .check(&trainer().selects("disk", "ssd"))
        .never("node-selector")
        .says("pool gpu: spec.nodeSelector wants disk=ssd");
    world
        .check(&pod("default").selects("pool", "gpu"))
        .never("untolerated-taint")
        .says("fix: add the toleration {key: gpu")
        .says("pool gpu can add a node");
    world.check(&trainer().selects("pool", "gpv")).never("node-selector").says("fix: change pool to gpu");
}

#[test]
fn a_karpenter_pool_is_its_requirements_and_labels() {
    let requirements =
        ["kubernetes.io/arch In arm64", "team Exists", "tier NotIn low", "karpenter.k8s.aws/instance-generation Gte 5"];
    let world = World::new([node("n1"), node_pool(&requirements)]);
    for (text, waits) in [
        ("karpenter.sh/nodepool In gpu", true),
        ("karpenter.sh/nodepool In other", false),
        ("kubernetes.io/arch In amd64", false),
        ("beta.kubernetes.io/arch In arm64", true),
        ("team In anything", true),
        ("tier In low", false),
        ("tier In high", true),
        ("undefined In x", false),
        ("undefined NotIn x", true),
        ("undefined DoesNotExist", true),
        ("topology.kubernetes.io/zone In z9", true),
        ("karpenter.sh/capacity-type In spot", true),
        ("karpenter.k8s.aws/instance-family In p4d", true),
        ("karpenter.k8s.aws/instance-generation In 5", true),
        ("karpenter.k8s.aws/instance-generation Lt 5", false),
        ("kubernetes.io/hostname In some-node", false),
        ("metadata.name In some-node", false),
    ] {
        assert_eq!(
            world.check(&trainer().requires(&[text])).verdict(),
            if waits { "waits" } else { "never" },
            "{text}"
        );
    }
    world
        .check(&pod("default").selects("pool", "gpu"))
        .never("untolerated-taint")
        .says("pool gpu: taint gpu:NoSchedule");
}

#[test]
fn a_karpenter_start_up_taint_is_temporary_on_the_node_too() {
    let world = World::new([node_pool(&[]), node("n1").taint("example.com/booting:NoSchedule")]);
    world.check(&pod("default").selects(HOSTNAME, "n1")).warned("waits", "passing-taint");
}

#[test]
fn a_cluster_api_group_counts_only_if_it_may_grow() {
    let group = |kind, size| {
        object("cluster.x-k8s.io/v1beta1", kind, "gpu")
            .within("machines")
            .annotate("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", size)
            .annotate("capacity.cluster-autoscaler.kubernetes.io/labels", "pool=gpu,disk=ssd")
            .annotate("capacity.cluster-autoscaler.kubernetes.io/taints", "gpu=true:NoSchedule")
    };
    for kind in ["MachineDeployment", "MachineSet", "MachinePool"] {
        let world = World::new([node("n1"), group(kind, "3")]);
        world.check(&trainer().selects("disk", "ssd")).warned("waits", "empty-pool");
        world
            .check(&pod("default").selects("pool", "gpu"))
            .never("untolerated-taint")
            .says("taint gpu=true:NoSchedule");
        World::new([node("n1"), group(kind, "0")]).check(&trainer()).never("node-selector");
    }
}

#[test]
fn an_autoscaler_whose_pools_are_unseen_turns_never_into_waits() {
    let cluster = |namespace| [node("n1"), object("v1", "ConfigMap", "cluster-autoscaler-status").within(namespace)];
    World::new(cluster("kube-system")).check(&trainer()).warned("waits", "unseen-pools").says("poolsComplete: true");
    World::with_policy("poolsComplete: true", cluster("kube-system")).check(&trainer()).never("node-selector");
    World::new(cluster("autoscaling")).check(&trainer()).warned("waits", "unseen-pools");
    World::new([node("n1"), object("v1", "ConfigMap", "status").within("kube-system")])
        .check(&trainer())
        .never("node-selector");
}

#[test]
fn a_group_that_scales_from_zero_may_have_no_nodes() {
    let cluster = || [node("n1"), tenant("shop", "team-a")];
    let world = World::with_policy("groups: {team-a: {scalesFromZero: true}}", cluster());
    world.check(&pod("shop").selects("disk", "ssd")).warned("waits", "empty-pool");
    let outsider = world.check(&pod("default").selects("disk", "ssd").tolerates(""));
    assert!(!outsider.never("node-selector").text().contains("team-a"));
}

#[test]
fn the_pods_of_a_group_with_no_node_wait_unless_they_could_run_on_none() {
    let cluster = || [node("n1"), tenant("shop", "team-a")];
    let world = World::new(cluster());
    for pod in [pod("shop"), pod("shop").selects("disk", "ssd").needs("cpu", "64"), pod("shop").selects(HOSTNAME, "a1")]
    {
        world.check(&pod).warned("waits", "empty-group").says("unless one is on its way");
    }
    world.check(&pod("shop").requires(&["disk In a", "disk NotIn a"])).never("contradiction");
    let declared = World::with_policy("pools: [{name: a, labels: {dedicated: team-a}}]", cluster());
    declared.check(&pod("shop").selects("disk", "ssd")).never("node-selector");
}

#[test]
fn a_declared_pool_has_a_clouds_labels_and_those_that_the_provider_gave_to_other_nodes() {
    let policy = "{poolsComplete: true, pools: [{name: gpu, labels: {pool: gpu, agentpool: gpu}}]}";
    let present =
        node("n1").label("kubernetes.azure.com/mode", "system").label("agentpool", "main").label("disk", "ssd");
    let world = World::with_policy(policy, [present]);
    for (key, verdict) in [
        (ZONE, "waits"),
        ("failure-domain.beta.kubernetes.io/region", "waits"),
        ("node.kubernetes.io/instance-type", "waits"),
        ("kubernetes.azure.com/mode", "waits"),
        ("agentpool", "never"),
        ("cloud.google.com/gke-spot", "never"),
        ("disk", "never"),
    ] {
        assert_eq!(world.check(&trainer().selects(key, "some")).verdict(), verdict, "{key}");
    }
}

#[test]
fn each_karpenter_provider_may_add_its_own_labels() {
    let world = World::new([node("n1"), node_pool(&[])]);
    for key in [
        "karpenter-ibm.sh/instance-family",
        "karpenter.k8s.oracle/instance-cpu",
        "nvidia.com/gpu.present",
        "tke.cloud.tencent.com/nodepool-id",
    ] {
        world.check(&trainer().selects(key, "some")).warned("waits", "empty-pool");
    }
}

#[test]
fn a_static_karpenter_pool_of_no_nodes_adds_none() {
    let world = |replicas| World::new([node("n1"), node_pool(&[]).spec(json!({"replicas": replicas}))]);
    world(2).check(&trainer()).warned("waits", "empty-pool");
    world(0).check(&trainer()).never("node-selector");
}

fn machines(replicas: i64, ready: i64, taints: Value) -> Value {
    let template =
        json!({"metadata": {"labels": {"node-role.kubernetes.io/gpu": "", "pool": "gpu"}}, "spec": {"taints": taints}});
    object("cluster.x-k8s.io/v1beta2", "MachineDeployment", "gpu")
        .within("machines")
        .with(json!({"spec": {"replicas": replicas, "template": template}, "status": {"readyReplicas": ready}}))
}

#[test]
fn a_group_of_fixed_size_is_a_pool_until_its_machines_have_joined() {
    let check = |ready, key, value| {
        World::new([node("n1"), machines(2, ready, json!([]))]).check(&pod("default").selects(key, value))
    };
    check(1, "node-role.kubernetes.io/gpu", "").warned("waits", "empty-pool");
    check(2, "node-role.kubernetes.io/gpu", "").never("node-selector");
    check(1, "pool", "gpu").never("node-selector");
}

#[test]
fn a_cluster_api_taint_lasts_or_passes_by_its_propagation() {
    let taints = |propagation| json!([taint("example.com/t:NoSchedule").with(json!({"propagation": propagation}))]);
    let wanting = || pod("default").selects("node-role.kubernetes.io/gpu", "");
    let joining = |propagation| World::new([node("n1"), machines(1, 0, taints(propagation))]);
    joining("OnInitialization").check(&wanting()).warned("waits", "empty-pool");
    joining("Always").check(&wanting()).never("untolerated-taint");
    joining("Always").check(&wanting().tolerates("example.com/t")).warned("waits", "empty-pool");

    let joined =
        |propagation| World::new([node("n1").taint("example.com/t:NoSchedule"), machines(1, 1, taints(propagation))]);
    joined("OnInitialization").check(&pod("default")).warned("waits", "passing-taint");
    joined("Always").check(&pod("default")).never("untolerated-taint");
}

#[test]
fn an_openshift_machine_set_is_a_pool_in_a_snapshot_too() {
    let machine_set = |size| {
        let machine = json!({"metadata": {"labels": {"pool": "gpu"}}, "taints": [taint("gpu:NoSchedule")]});
        object("machine.openshift.io/v1beta1", "MachineSet", "gpu")
            .within("openshift-machine-api")
            .annotate("machine.openshift.io/cluster-api-autoscaler-node-group-max-size", size)
            .spec(json!({"replicas": 0, "template": {"spec": machine}}))
    };
    let snapshot = command::Folder::new([node("n1"), machine_set("4")]).run("snapshot").exits(0).json();
    for world in [World::new([node("n1"), machine_set("4")]), World::new(items(&snapshot["items"]).to_vec())] {
        world.check(&trainer().selects("node-role.kubernetes.io/worker", "")).warned("waits", "empty-pool");
        world.check(&pod("default").selects("pool", "gpu")).never("untolerated-taint");
    }
    World::new([node("n1"), machine_set("0")]).check(&trainer()).never("node-selector");
}

//! What each filter makes of a pod.

use crate::support::*;

fn web() -> Value {
    pod("default")
}

#[test]
fn one_untolerated_taint_among_three_is_named() {
    let world = World::new([node("n1")
        .taint("key1=value1:NoSchedule")
        .taint("key1=value1:NoExecute")
        .taint("key2=value2:NoSchedule")]);
    let checked = world.check(&web().tolerates("key1=value1:NoSchedule").tolerates("key1=value1:NoExecute"));
    checked.never("untolerated-taint").says("1 node: taint key2=value2:NoSchedule is not in spec.tolerations");
    assert!(!checked.text().contains("key1"), "{}", checked.text());
}

#[test]
fn affinity_for_a_tainted_node_counts_both_causes_and_offers_the_toleration() {
    let world = World::new([node("n1").label("size", "large").taint("app=blue:NoSchedule"), node("n2"), node("n3")]);
    world
        .check(&web().requires(&["size In large"]))
        .never("untolerated-taint")
        .says("2 nodes: spec.affinity.nodeAffinity wants size In [large]")
        .says("1 node: taint app=blue:NoSchedule")
        .says("fix: add the toleration {key: app, operator: Equal, value: blue, effect: NoSchedule}, and 1 node fits");
}

#[test]
fn a_toleration_with_no_effect_tolerates_them_all_and_attracts_nothing() {
    let world = World::new([node("n1").taint("k=v:NoSchedule").taint("k=v:NoExecute"), node("n2")]);
    world.check(&web().tolerates("k=v")).fits(&["n1", "n2"]);
    world.check(&web().tolerates("k=v:NoSchedule")).fits(&["n2"]);
    world.check(&web().tolerates("k=other")).fits(&["n2"]);
    world.check(&web().tolerates("k")).fits(&["n1", "n2"]);
    world.check(&web().tolerates("")).fits(&["n1", "n2"]);
}

#[test]
fn preferences_never_block() {
    let world = World::new([node("n1").taint("k=v:PreferNoSchedule")]);
    let preferred = json!({"weight": 1, "preference": term(&["gpu Exists"])});
    world.check(&web().push(&["spec", "affinity", "nodeAffinity", PREFERRED], preferred)).fits(&["n1"]);
}

#[test]
fn condition_and_start_up_taints_and_a_cordon_make_a_pod_wait() {
    let conditions = [
        "not-ready",
        "unreachable",
        "memory-pressure",
        "disk-pressure",
        "pid-pressure",
        "network-unavailable",
        "unschedulable",
    ];
    let others = [
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.cilium.io/agent-not-ready",
        "karpenter.sh/disrupted",
        "ToBeDeletedByClusterAutoscaler",
    ];
    for key in conditions.map(|name| format!("node.kubernetes.io/{name}")).into_iter().chain(others.map(str::to_owned))
    {
        let world = World::new([node("n1").label("disk", "ssd").taint(&format!("{key}:NoSchedule")), node("n2")]);
        world.check(&web().selects("disk", "ssd")).warned("waits", "passing-taint").says(&key);
    }
    let world = World::new([node("n1").label("disk", "ssd").cordoned(), node("n2")]);
    world.check(&web().selects("disk", "ssd")).warned("waits", "cordoned");
    world.check(&web().selects("disk", "ssd").tolerates("node.kubernetes.io/unschedulable")).fits(&["n1"]);
}

#[test]
fn the_policy_can_declare_a_taint_temporary() {
    let nodes = || [node("n1").taint("example.com/warming-up:NoSchedule")];
    World::new(nodes()).check(&web()).never("untolerated-taint");
    for pattern in ["example.com/warming-up", "example.com/*"] {
        World::with_policy(&format!("passingTaints: [{pattern}]"), nodes())
            .check(&web())
            .warned("waits", "passing-taint");
    }
}

#[test]
fn node_name_meets_only_the_kubelets_rules() {
    let world = World::new([node("n1").taint("k=v:NoSchedule").cordoned(), node("n2").taint("k=v:NoExecute")]);
    world.check(&web().on("n1").near(pod_term("db", "rack"))).fits(&["n1"]);
    world.check(&web().on("n2")).never("untolerated-taint").says("k=v:NoExecute");
    world.check(&web().on("n1").selects("disk", "ssd")).never("node-selector");
}

#[test]
fn pod_affinity_follows_its_topology_key() {
    let nodes = || [node("n1").label(ZONE, "a"), node("n2").label(ZONE, "a"), node("n3").label(ZONE, "b")];
    let cache = |key| web().named("cache").near(pod_term("web", key));
    let world = World::new(nodes().into_iter().chain([web().label("app", "web").on("n1")]));
    world.check(&cache(HOSTNAME)).fits(&["n1"]);
    world.check(&cache(ZONE)).fits(&["n1", "n2"]);
    world.check(&cache("rack")).never("topology-key").says("topologyKey rack");

    World::new(nodes()).check(&cache(HOSTNAME)).warned("waits", "pod-affinity");
}

#[test]
fn the_first_pod_of_a_self_affine_set_may_go_anywhere() {
    let replica = || web().label("app", "web").near(pod_term("web", HOSTNAME));
    let other = web().named("other").on("n1");
    World::new([node("n1"), node("n2"), other]).check(&replica()).fits(&["n1", "n2"]);
    World::new([node("n1"), node("n2"), replica().named("first").on("n2")]).check(&replica()).fits(&["n2"]);
}

#[test]
fn anti_affinity_works_in_both_directions() {
    let world =
        World::new([node("n1"), web().named("db").label("app", "db").apart(pod_term("web", HOSTNAME)).on("n1")]);
    world.check(&web().label("app", "web")).warned("waits", "pod-anti-affinity");
    world.check(&web().apart(pod_term("db", HOSTNAME))).warned("waits", "pod-anti-affinity");
    world.check(&web().apart(pod_term("db", "rack"))).fits(&["n1"]);
}

#[test]
fn room_that_is_in_use_is_temporary_and_size_lasts() {
    let port = json!({"name": "p", "image": "p", "ports": [{"containerPort": 80, "hostPort": 80}]});
    let world = World::new([
        node("n1"),
        web().named("old").needs("cpu", "7").push(&["spec", "containers"], port.clone()).on("n1"),
    ]);
    world.check(&web().needs("cpu", "1")).fits(&["n1"]);
    world.check(&web().needs("cpu", "1001m")).warned("waits", "resources-in-use").says("too little cpu");
    world.check(&web().push(&["spec", "containers"], port)).warned("waits", "host-port-in-use").says("80");
    world.check(&web().needs("memory", "34359738369")).never("oversized").says("it has 32Gi");
}

#[test]
fn contradictions_are_never_on_any_cluster() {
    let autoscaler = object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system");
    for world in [World::new([]), World::new([node("n1"), autoscaler])] {
        for pod in [
            web().requires(&["disk In a", "disk NotIn a"]),
            web().requires(&["size Gt 5", "size Lt 6"]),
            web().requires(&["disk Exists", "disk DoesNotExist"]),
            web().selects("disk", "a").requires(&["disk In b"]).requires(&["disk DoesNotExist"]),
            web().requires(&["metadata.name In n1", "metadata.name In n2"]),
            web().requires(&[]),
        ] {
            world.check(&pod).never("contradiction");
        }
        // 6 is also spelt 06, and one term that can match is enough.
        for pod in
            [web().requires(&["size Gt 5", "size Lt 7", "size NotIn 6"]), web().requires(&[]).requires(&["disk In a"])]
        {
            assert!(world.check(&pod).allowed());
        }
    }
}

#[test]
fn doubt_admits() {
    World::new([]).check(&web()).warned("unknown", "no-nodes");
    let world = World::new([node("n1").taint("level=5:NoSchedule")]);
    let newer = json!({"key": "level", "operator": "Gte", "value": "3"});
    world.check(&web().push(&["spec", "tolerations"], newer)).warned("unknown", "unknown-operator").says("Gte");
    world
        .check(&web().tolerates("level").requires(&["disk Like s"]))
        .warned("unknown", "unknown-operator")
        .says("Like");
    World::new([object("v1", "Node", "bare")]).check(&web().needs("cpu", "64")).fits(&["bare"]);
}

#[test]
fn some_impossible_pods_are_only_warned_about() {
    let (world, stuck) = (World::new([node("n1")]), || web().selects("disk", "ssd"));
    for (pod, why) in [
        (stuck().gated(), "scheduling gates"),
        (stuck().annotate("berth.dev/allow-pending", "true"), "allow-pending"),
        (stuck().owned_by("DaemonSet", "agent"), "DaemonSet"),
        (stuck().spec(json!({"schedulerName": "volcano"})), "volcano"),
    ] {
        world.check(&pod).warned("never", "node-selector").says(why);
    }
    world.check(&stuck().annotate("berth.dev/allow-pending", "false")).never("node-selector");
    let world = World::with_policy("schedulers: [volcano]", [node("n1")]);
    world.check(&stuck().spec(json!({"schedulerName": "volcano"}))).never("node-selector");
}

#[test]
fn the_policy_says_which_verdicts_deny() {
    let allowed = |policy: &str| {
        let world = World::with_policy(policy, [node("n1").cordoned()]);
        let large = web().spec(json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": "9"}}}]}));
        [web().selects("a", "b"), large, web()].map(|pod| world.create(&pod).allowed())
    };
    assert_eq!(allowed("deny: []"), [true, true, true]);
    assert_eq!(allowed("deny: [never]"), [false, true, true]);
    assert_eq!(allowed("deny: [never, oversized]"), [false, false, true]);
    assert_eq!(allowed("deny: [waits]"), [true, true, false]);
}

#[test]
fn hardware_tolerations_open_gpu_nodes_to_gpu_pods_only() {
    let nodes = || [node("gpu").offers("nvidia.com/gpu", "4").taint("nvidia.com/gpu=present:NoSchedule"), node("cpu")];
    let trainer = web().needs("nvidia.com/gpu", "1");
    World::new(nodes()).check(&trainer).never("untolerated-taint").says("fix: add the toleration {key: nvidia.com/gpu");
    World::new(nodes().into_iter().take(1)).check(&trainer).never("untolerated-taint");

    let world = World::with_policy("hardwareTolerations: true", nodes());
    world.check(&trainer).fits(&["gpu"]);
    let admitted = world.create(&trainer);
    assert_eq!(admitted.object["spec"]["tolerations"], json!([toleration("nvidia.com/gpu:NoSchedule")]));
    world.create(&admitted.object).untouched();
    world.create(&web().needs("cpu", "1")).untouched();
}

#[test]
fn a_finding_points_at_the_cause_that_its_best_fix_removes() {
    let world =
        World::new([node("n1").label("disk", "ssd"), node("n2").label("role", "edge").taint("edge:NoSchedule")]);
    for (pod, blamed) in [
        (web().selects("role", "edge"), "untolerated-taint spec.tolerations"),
        (
            web().selects("role", "edge").tolerates("a").tolerates("edge:NoExecute"),
            "untolerated-taint spec.tolerations[1]",
        ),
        (web().selects("role", "edgy").tolerates("edge"), "node-selector spec.nodeSelector.role"),
        (web().selects("disk", "ssd").selects("rack", "1"), "node-selector spec.nodeSelector.rack"),
        (web().selects("disk", "ssd").near(pod_term("web", "rack")), "topology-key spec.affinity.podAffinity"),
    ] {
        let found = column(&world.check(&pod).0["findings"], &["code", "field"]).concat();
        assert_eq!(found.split(".required").next(), Some(blamed), "{pod}");
    }
}

#[test]
fn a_node_that_lists_no_such_resource_excuses_no_missing_toleration() {
    const GPU: &str = "nvidia.com/gpu";
    let typed = |name, instance| node(name).label("node.kubernetes.io/instance-type", instance);
    let gpu = || typed("gpu", "p4").offers(GPU, "1").taint("gpu:NoSchedule");
    let check = |nodes: &[Value], count| {
        World::new(nodes.iter().cloned().chain([tenant("shop", "team-a")])).check(&web().needs(GPU, count))
    };
    check(&[gpu(), typed("cpu", "m5")], "1").never("untolerated-taint");
    check(&[gpu().taint("spot:NoExecute"), node("cpu")], "1").never("untolerated-taint");

    // No toleration would do, or a device plugin may yet register on a node that the pod can have.
    check(&[gpu(), typed("cpu", "m5")], "2").warned("never", "oversized");
    check(&[gpu(), typed("fresh", "p4")], "1").warned("never", "oversized");
    check(&[gpu(), node("fresh").label("nvidia.com/gpu.present", "true")], "1").warned("never", "oversized");
    check(&[gpu(), node("restarting").offers(GPU, "0")], "1").warned("never", "oversized");
    check(&[group_node("theirs", "team-a").offers(GPU, "1"), node("cpu")], "1").warned("never", "oversized");
}

#[test]
fn a_pod_takes_no_room_from_itself() {
    let world = World::new([node("n1"), web().needs("cpu", "8").on("n1")]);
    world.check(&web().needs("cpu", "8")).fits(&["n1"]);
    world.check(&web().named("other").needs("cpu", "8")).warned("waits", "resources-in-use");
}

#[test]
fn hardware_in_a_hosts_group_or_in_an_empty_pool_needs_its_toleration_too() {
    let hosted = tenants().into_iter().chain([group_node("g1", "gpu").offers("nvidia.com/gpu", "1")]);
    let world = World::with_policy("groups: {gpu: {guests: [shop]}}", hosted);
    world.check(&pod("shop").needs("nvidia.com/gpu", "1")).never("untolerated-taint").says("value: gpu");

    let world =
        World::with_policy("pools: [{name: p, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}]", [node("n1")]);
    world.check(&web().needs("nvidia.com/gpu", "1")).never("untolerated-taint").says("pool p can add a node");
    world.check(&web().needs("example.com/fpga", "1")).warned("never", "oversized");
}

#[test]
fn among_many_full_nodes_each_is_counted_under_what_it_lacks() {
    let name = |at: usize| format!("n{at:03}");
    for (odd, is_empty) in [(0, false), (20, false), (599, false), (599, true)] {
        let nodes = (0..600).map(|at| node(&name(at)).offers("cpu", "1").offers("memory", "1Gi"));
        let running = (0..600).filter_map(|at| {
            let pod = pod("blog").named(&name(at)).on(&name(at));
            if at == odd { (!is_empty).then(|| pod.needs("memory", "1Gi")) } else { Some(pod.needs("cpu", "1")) }
        });
        let checked = World::new(nodes.chain(running)).check(&pod("blog").needs("cpu", "1").needs("memory", "1Gi"));
        if is_empty {
            checked.fits(&["n599"]);
        } else {
            checked
                .warned("waits", "resources-in-use")
                .says("599 nodes: too little cpu")
                .says("1 node: too little memory");
        }
    }
}

//! Workloads, judged by the pods that they would create.

use crate::support::*;

const KINDS: [&str; 6] = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"];

fn workers() -> Vec<Value> {
    vec![node("w1"), node("w2"), node("w3"), node("cp").taint("node-role.kubernetes.io/control-plane:NoSchedule")]
}

fn replicas(count: usize, pod: Value) -> Value {
    workload("Deployment", pod).spec(json!({"replicas": count}))
}

#[test]
fn every_kind_is_warned_about_on_apply_and_denied_only_if_the_policy_says_so() {
    let (lenient, strict) = (World::new(tenants()), World::with_policy("deny: [never, workloads]", tenants()));
    for kind in KINDS {
        let stuck = workload(kind, pod("shop").selects("disk", "ssd"));
        let applied = lenient.create(&stuck);
        assert_has(&applied.admitted().warnings, "its pods will be denied: no node can ever run this pod");
        assert_eq!(applied.patch, json!([]), "{kind}: only a DaemonSet's template is ever changed");
        lenient.check(&stuck).never("node-selector");
        strict.create(&stuck).denied(400, "node-selector");
        strict.create(&workload(kind, pod("shop").on("b1"))).denied(403, "foreign-node");
        strict.create(&workload(kind, pod("shop"))).untouched();
        lenient.check(&workload(kind, pod("shop"))).fits(&["a1", "a2"]);
    }
}

#[test]
fn scaling_and_updates_that_leave_the_template_alone_are_never_blocked() {
    let world = World::with_policy("deny: [never, waits, workloads]", tenants());
    let stuck = |count, disk| replicas(count, pod("shop").selects("disk", disk));
    for new in [stuck(0, "ssd"), stuck(9, "ssd"), stuck(3, "ssd").label("team", "x")] {
        world.send(&update(&stuck(3, "ssd"), &new)).untouched();
    }
    world.send(&update(&stuck(3, "ssd"), &stuck(1, "hdd"))).admitted();
    world.send(&update(&stuck(3, "ssd"), &stuck(3, "hdd"))).denied(400, "node-selector");
    world.create(&workload("ReplicaSet", pod("shop").selects("disk", "ssd")).owned_by("Deployment", "web")).untouched();
}

#[test]
fn a_kind_of_the_same_name_in_another_group_is_not_read_as_the_built_in_one() {
    let foreign =
        workload("Job", pod("shop").selects("disk", "ssd")).with(json!({"apiVersion": "batch.volcano.sh/v1alpha1"}));
    World::new(tenants()).create(&foreign).untouched();
}

#[test]
fn replicas_beyond_the_anti_affinity_domains_are_counted() {
    let (world, apart) = (World::new(workers()), || pod("default").apart(pod_term("web", HOSTNAME)));
    world.check(&replicas(4, apart())).warned("fits", "replicas-exceed-domains").says("3 of 4 can be placed");
    assert_has(world.send(&update(&replicas(3, apart()), &replicas(4, apart()))).warnings, "3 of 4 can be placed");

    let preferred = json!({"weight": 1, "podAffinityTerm": pod_term("web", HOSTNAME)});
    world
        .create(&replicas(4, pod("default").push(&["spec", "affinity", "podAntiAffinity", PREFERRED], preferred)))
        .untouched();
    world.create(&replicas(4, pod("default").apart(pod_term("db", HOSTNAME)))).untouched();
    World::with_policy("pools: [{name: spare}]", workers()).create(&replicas(4, apart())).untouched();
}

#[test]
fn a_rolling_update_with_no_free_domain_and_no_slack_is_stuck() {
    let (world, term) = (World::new(workers()), || pod_term("web", HOSTNAME));
    let full = replicas(3, pod("default").apart(term()));
    world.check(&full).warned("fits", "rollout-stuck").says("maxUnavailable");
    world.create(&full.clone().spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}))).untouched();
    world.create(&full.clone().spec(json!({"strategy": {"rollingUpdate": {"maxSurge": 0}}}))).untouched();
    world.create(&full.spec(json!({"strategy": {"type": "Recreate"}}))).untouched();
    world.create(&replicas(2, pod("default").apart(term()))).untouched();
    world
        .create(&replicas(3, pod("default").apart(term().with(json!({"matchLabelKeys": ["pod-template-hash"]})))))
        .untouched();
}

#[test]
fn a_daemon_set_has_its_controllers_tolerations() {
    let troubled = node("w4").cordoned().taint("node.kubernetes.io/disk-pressure:NoSchedule");
    let world = World::new(workers().into_iter().chain([troubled]));
    world.check(&workload("DaemonSet", pod("default"))).fits(&["w1", "w2", "w3", "w4"]);
    let everywhere = pod("default").tolerates("node-role.kubernetes.io/control-plane");
    world.check(&workload("DaemonSet", everywhere)).fits(&["cp", "w1", "w2", "w3", "w4"]);
}

#[test]
fn a_daemon_sets_template_is_confined_when_it_changes() {
    let world = World::new(tenants());
    let agent = workload("DaemonSet", pod("shop"));
    let created = world.create(&agent);
    assert_eq!(terms_of(&created.object["spec"]["template"]), &json!([term(&["dedicated In team-a"])]));
    assert_has(&created.warnings, "will miss 1 node");
    world.send(&update(&created.object, &created.object.clone().label("team", "x"))).untouched();
    assert_eq!(world.send(&update(&created.object, &agent)).object, created.object);

    let fenced = world.create(&workload("DaemonSet", pod("blog").tolerates("")));
    assert_eq!(terms_of(&fenced.object["spec"]["template"]), &json!([term(&["dedicated DoesNotExist"])]));
    assert_has(&fenced.warnings, "will miss 3 nodes");
}

#[test]
fn a_template_gets_what_the_api_server_would_give_its_pods() {
    let scheduling = json!({"nodeSelector": {"runtime": "gvisor"}, "tolerations": [toleration("sandbox")]});
    let class = object("node.k8s.io/v1", "RuntimeClass", "gvisor")
        .with(json!({"scheduling": scheduling, "overhead": {"podFixed": {"cpu": "1"}}}));
    let limits = object("v1", "LimitRange", "big")
        .within("greedy")
        .spec(json!({"limits": [{"type": "Container", "default": {"cpu": "9"}}]}));
    let world = World::new([
        node("n1"),
        node("n2").label("runtime", "gvisor").taint("sandbox:NoSchedule"),
        class,
        limits,
        namespace("greedy"),
    ]);
    let sandboxed = |class: &str| pod("default").spec(json!({"runtimeClassName": class}));

    world.check(&workload("Job", sandboxed("gvisor").needs("cpu", "7"))).fits(&["n2"]);
    world.check(&workload("Job", sandboxed("gvisor").needs("cpu", "7001m"))).never("oversized");
    world.check(&workload("Job", pod("greedy"))).never("oversized").says("9 cpu");
    world.check(&sandboxed("kata").selects("runtime", "gvisor")).never("runtime-class").says("kata");
    assert_eq!(
        world.check(&sandboxed("gvisor").selects("runtime", "runc")).says("conflicts with RuntimeClass gvisor").0["allowed"],
        false
    );
}

#[test]
fn a_daemon_sets_template_gets_the_tolerations_that_its_pods_would() {
    let world = World::with_policy(
        "hardwareTolerations: true",
        [node("gpu").offers("nvidia.com/gpu", "1").taint("nvidia.com/gpu:NoSchedule")],
    );
    let created = world.create(&workload("DaemonSet", pod("default").needs("nvidia.com/gpu", "1")));
    assert_eq!(
        created.object["spec"]["template"]["spec"]["tolerations"],
        json!([toleration("nvidia.com/gpu:NoSchedule")])
    );
}

#[test]
fn a_workloads_own_pods_make_way_where_its_controller_stops_them_first() {
    let large = || pod("default").needs("cpu", "8");
    let of = |kind, spec| workload(kind, large()).spec(spec);
    let rolling = |field: &str, settings| json!({field: {"rollingUpdate": settings}});
    for (workload, (kind, name), makes_way) in [
        (of("DaemonSet", json!({})), ("DaemonSet", "web"), true),
        (of("DaemonSet", rolling("updateStrategy", json!({"maxSurge": 1}))), ("DaemonSet", "web"), false),
        (of("DaemonSet", json!({})), ("DaemonSet", "other"), false),
        (of("StatefulSet", json!({})), ("StatefulSet", "web"), true),
        (of("StatefulSet", json!({"replicas": 2})), ("StatefulSet", "web"), false),
        (of("Job", json!({"parallelism": 2})), ("Job", "web"), false),
        (of("Deployment", json!({"strategy": {"type": "Recreate"}})), ("ReplicaSet", "web-5d4f"), true),
        (of("Deployment", rolling("strategy", json!({"maxUnavailable": 1}))), ("ReplicaSet", "web-5d4f"), true),
        (of("Deployment", json!({"strategy": {"type": "Recreate"}})), ("ReplicaSet", "web-api-5d4f"), false),
        (of("Deployment", json!({})), ("ReplicaSet", "web-5d4f"), false),
        (of("CronJob", json!({"concurrencyPolicy": "Forbid"})), ("Job", "web-29000000"), true),
        (of("CronJob", json!({})), ("Job", "web-29000000"), false),
    ] {
        let world = World::new([node("n1"), large().named("old").owned_by(kind, name).on("n1")]);
        if makes_way {
            world.check(&workload).fits(&["n1"]);
            world.create(&workload).untouched();
        } else {
            world.check(&workload).warned("waits", "resources-in-use");
        }
    }
}

//! How many of a workload's replicas can be placed.

use crate::support::claims::*;
use crate::support::command::Folder;
use crate::support::world::Checked;
use crate::support::*;

fn replicas(count: i64, pod: Value) -> Value {
    workload("Deployment", pod).spec(json!({"replicas": count}))
}

fn counts(checked: &Checked) -> Vec<String> {
    column(&checked.0["podSets"], &["placeable", "replicas", "estimate"])
}

fn zones() -> Vec<Value> {
    [("n1", "a"), ("n2", "a"), ("n3", "b")].map(|(name, zone)| node(name).label(ZONE, zone)).into()
}

#[test]
fn room_limits_the_replicas_and_says_how_many_more_nodes_it_would_take() {
    let agents = ["n1", "n2", "n3"]
        .map(|node| pod("default").named(node).needs("cpu", "1").owned_by("DaemonSet", "agent").on(node));
    let (world, large) = (World::new(zones().into_iter().chain(agents)), || pod("default").needs("cpu", "2"));
    let checked = world.check(&replicas(20, large()));
    checked.warned("fits", "replicas-exceed-room").says("9 of 20 can be placed").says("too little cpu is free");
    assert_eq!(counts(checked.says("4 more nodes like n2, at 3 to a node")), ["9 20 false"]);
    assert_has(world.create(&replicas(20, large())).warnings, "9 of 20 can be placed");
    assert_has(world.send(&update(&replicas(9, large()), &replicas(10, large()))).warnings, "9 of 10 can be placed");
    world.create(&replicas(9, large())).untouched();

    let job = workload("Job", large()).spec(json!({"parallelism": 30, "completions": 10}));
    assert_eq!(counts(&world.check(&job)), ["9 10 false"]);
    assert_eq!(counts(&world.check(&replicas(3, large().selects("disk", "ssd")))), ["0 3 false"]);
    assert_eq!(counts(&world.check(&replicas(3, large().selects("disk", "${DISK}")))), ["null 3 false"]);
    assert_eq!(counts(&world.check(&large())), ["1 1 false"]);
    assert_eq!(
        counts(&World::new([object("v1", "Node", "unsized")]).check(&replicas(2_000_000_000, large()))),
        ["2000000000 2000000000 false"]
    );
}

#[test]
fn a_workloads_own_pods_are_taken_out_first_and_no_others() {
    let large = || pod("default").needs("cpu", "5");
    let running = |name, owner, node| large().named(name).owned_by("ReplicaSet", owner).on(node);
    let world =
        World::new(zones().into_iter().chain([running("a", "web-5d4f", "n1"), running("b", "web-api-5d4f", "n2")]));
    assert_eq!(counts(&world.check(&replicas(3, large()))), ["2 3 false"]);
}

#[test]
fn a_pool_that_could_add_nodes_is_named_and_the_webhook_then_keeps_quiet() {
    let (world, many) =
        (World::with_policy("pools: [{name: spare}]", zones()), replicas(5, pod("default").needs("cpu", "8")));
    world.check(&many).says("3 of 5 can be placed").says("pool spare could add nodes for the rest");
    world.create(&many).untouched();
}

#[test]
fn a_fix_for_a_spread_is_counted_again() {
    let world = World::new(zones().into_iter().chain([node("cp").taint("control:NoSchedule")]));
    let spread = replicas(7, pod("default").spread("web", HOSTNAME));
    let checked = world.check(&spread);
    checked
        .says("3 of 7 can be placed")
        .says("nodeTaintsPolicy: Honor in spec.topologySpreadConstraints[0], and all 7 can be placed");
    for fix in items(&checked.0["fixes"]) {
        assert_eq!(counts(&world.check(&patched(&spread, &fix["objectPatch"]))), ["7 7 false"]);
    }
    let large = world.check(&replicas(7, pod("default").spread("web", HOSTNAME).needs("cpu", "4")));
    large.says("Honor in spec.topologySpreadConstraints[0], and 6 can be placed");
}

#[test]
fn the_count_is_an_estimate_only_where_the_order_could_change_it() {
    let (world, web) = (World::new(zones()), || pod("default").needs("cpu", "8"));
    for (pod, expected) in [
        (web().spread("web", ZONE).apart(pod_term("web", HOSTNAME)), "3 4 false"),
        (web().apart(pod_term("web", ZONE)), "2 4 false"),
        (web().spread("web", ZONE).spread("web", HOSTNAME), "3 4 true"),
        (web().near(pod_term("web", ZONE)), "2 4 true"),
    ] {
        let checked = world.check(&replicas(4, pod));
        assert_eq!(counts(&checked), [expected]);
        assert_eq!(checked.text().contains("this is an estimate"), expected.ends_with("true"));
    }
}

#[test]
fn pod_sets_share_the_room_unless_they_take_turns() {
    let (world, spec) = (World::new(zones()), pod("default").needs("cpu", "8")["spec"].take());
    let ray = object("ray.io/v1", "RayCluster", "ray").within("default").spec(json!({
        "headGroupSpec": {"template": {"spec": spec}}, "workerGroupSpecs": [{"groupName": "workers", "replicas": 3, "template": {"spec": spec}}],
    }));
    assert_eq!(counts(world.check(&ray).says("pod set workers: 2 of 3 can be placed")), ["1 1 true", "2 3 true"]);
    let step = json!({"container": {"resources": {"requests": {"cpu": "8"}}}});
    let workflow =
        object("argoproj.io/v1alpha1", "Workflow", "w").within("default").spec(json!({"templates": vec![step; 4]}));
    assert_eq!(counts(&world.check(&workflow)), ["1 1 false"; 4]);

    let folder = Folder::new(zones());
    folder.write("ray.json", ray.to_string());
    folder.write("pod.json", pod("default").to_string());
    assert_has(
        folder.run("check -f ray.json --replicas 2").exits(0).out,
        "workers x2: fits on n1, n2, n3; 2 of 2 can be placed",
    );
    assert_has(folder.run("check -f ray.json --replicas head=3 --replicas workers=9").out, "0 of 9 can be placed");
    folder.run("check -f ray.json --replicas nobody=1").fails("no such pod set");
    folder.run("check -f pod.json --replicas 3").fails("no such pod set");
    folder.run("check -f ray.json --replicas many").fails("write a number");
}

#[test]
fn replicas_asks_how_many_more_of_a_stored_workload_fit() {
    let large = || pod("default").needs("cpu", "4");
    let running = large().owned_by("ReplicaSet", "web-5d4f").on("n1");
    let folder = Folder::new(zones().into_iter().chain([replicas(1, large()), running]));
    assert_has(folder.run("check deploy/web --replicas 100").exits(0).out, "6 of 100 can be placed");
}

#[test]
fn each_replica_takes_a_volume_an_attachment_and_devices_from_the_next() {
    let local = storage_class("local", "kubernetes.io/no-provisioner");
    let volumes = ["n1", "n2"].map(|node| volume(node, "local", "1Gi", &format!("{HOSTNAME} In {node}")));
    let database = |class, count| {
        let template = json!({"metadata": {"name": "data"}, "spec": volume_claim("data", class, "1Gi")["spec"]});
        workload("StatefulSet", pod("default")).spec(json!({"replicas": count, "volumeClaimTemplates": [template]}))
    };
    let world = World::new(zones().into_iter().chain(volumes).chain([local]));
    assert_eq!(counts(world.check(&database("local", 3)).says("2 of 3 can be placed")), ["2 3 false"]);
    assert_eq!(world.check(&database("local", 3)).codes(), ["replicas-exceed-room", "no-free-volume"]);

    let world = World::new([node("n1"), attaching("n1", 2), storage_class("fast", DISKS)]);
    world.check(&database("fast", 3)).says("2 of 3 can be placed").says("no more volumes can be attached");

    let template = object("resource.k8s.io/v1", "ResourceClaimTemplate", "one")
        .within("default")
        .spec(json!({"spec": device_claim("one", wanting(1, "true"))["spec"]}));
    let training =
        || pod("default").spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]}));
    let present = [
        allocated("old-gpu", "n1").within("default").owned_by("Pod", "old"),
        training().named("old").owned_by("ReplicaSet", "web-5d4f").on("n1"),
    ];
    let world = World::new(
        [
            node("n1"),
            gpu_class(),
            gpus("n1", &["a", "a", "a"]),
            template,
            device_claim("shared", wanting(1, "true")).within("default"),
        ]
        .into_iter()
        .chain(present),
    );
    assert_eq!(world.check(&replicas(4, training())).says("3 of 4 can be placed").codes()[1], "devices-in-use");
    assert_eq!(counts(&world.check(&replicas(9, claiming(pod("default"), "shared")))), ["9 9 false"]);
}

#[test]
fn a_daemon_set_has_a_replica_for_each_node_that_its_controller_picks() {
    let nodes = [
        node("free").cordoned(),
        node("full"),
        node("tainted").taint("k:NoSchedule"),
        pod("default").needs("cpu", "8").on("full"),
    ];
    let agent = workload("DaemonSet", pod("default").named("agent").needs("cpu", "1"));
    let world = World::new(nodes);
    assert_eq!(counts(world.check(&agent).says("1 node: too little cpu is free")), ["1 2 false"]);
    assert_has(world.create(&agent).warnings, "1 of 2 can be placed");
    assert_eq!(counts(&World::new(tenants()).check(&workload("DaemonSet", pod("shop")))), ["2 2 false"]);
}

#[test]
fn a_daemon_sets_surge_is_stuck_on_its_own_host_port() {
    let mut listening = pod("default");
    listening["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    let surging = |pod| {
        workload("DaemonSet", pod)
            .spec(json!({"updateStrategy": {"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}}))
    };
    let world = World::with_policy("pools: [{name: spare}]", zones());
    world
        .check(&surging(listening.clone()))
        .warned("fits", "rollout-stuck")
        .says("host port 80")
        .says("set maxSurge to 0");
    world.create(&surging(pod("default"))).untouched();
    world.create(&workload("DaemonSet", listening)).untouched();
}

#[test]
fn the_webhook_counts_within_its_budget_and_keeps_the_verdict() {
    let roomy = (0..300).map(|at| node(&format!("n{at}")).offers("pods", "100000"));
    let world = World::new(roomy);
    let applied = world.create(&replicas(2_000_000_000, pod("default")));
    applied.untouched();
    assert_eq!(applied.response["auditAnnotations"]["verdict"], "fits");
    assert_has(
        world.create(&replicas(5000, pod("default").apart(pod_term("web", HOSTNAME)))).warnings,
        "300 of 5000 can be placed",
    );
}

#[test]
fn a_stateful_sets_replicas_with_claims_go_first_and_in_any_order() {
    let database = |count, pod| {
        let template = json!({"metadata": {"name": "data"}, "spec": volume_claim("data", "fast", "1Gi")["spec"]});
        workload("StatefulSet", pod).spec(json!({"replicas": count, "volumeClaimTemplates": [template]}))
    };
    let with_claims = |claims: &[(i64, &str)]| {
        let claims = claims.iter().flat_map(|(ordinal, zone)| {
            let objects = bound_claim(&format!("data-web-{ordinal}"), &format!("{ZONE} In {zone}"));
            objects.map(|object| if object["kind"] == "PersistentVolume" { object } else { object.within("default") })
        });
        let nodes = ["a", "b"].map(|zone| node(zone).label(ZONE, zone));
        World::new(nodes.into_iter().chain([storage_class("fast", DISKS)]).chain(claims))
    };
    let spread = database(4, pod("default").spread("web", ZONE));
    assert_eq!(counts(&with_claims(&[(0, "a"), (1, "a"), (2, "b"), (3, "b")]).check(&spread)), ["4 4 false"]);
    assert_eq!(counts(&with_claims(&[(0, "a"), (1, "a"), (2, "a"), (3, "b")]).check(&spread)), ["3 4 false"]);
    let large = database(2, pod("default").needs("cpu", "8"));
    assert_eq!(counts(&with_claims(&[(1, "a"), (7, "a")]).check(&large)), ["2 2 true"]);
}

#[test]
fn a_workload_that_is_up_is_not_said_to_fall_short() {
    let together = || pod("default").needs("cpu", "8").near(pod_term("web", ZONE));
    let nodes =
        [node("big").label(ZONE, "b").offers("cpu", "12"), node("n1").label(ZONE, "a"), node("n2").label(ZONE, "a")];
    let running = ["n1", "n2"].map(|node| together().named(node).owned_by("ReplicaSet", "web-5d4f").on(node));
    assert_eq!(counts(&World::new(nodes.into_iter().chain(running)).check(&replicas(2, together()))), ["2 2 true"]);

    let large = || pod("default").needs("cpu", "8");
    let head = json!({"headGroupSpec": {"template": {"spec": large()["spec"]}}});
    let service = object("ray.io/v1", "RayService", "ray").within("default").spec(json!({"rayClusterConfig": head}));
    for cluster in ["ray-x7k2p", "ray-raycluster-x7k2p"] {
        let world = World::new([node("n1"), large().owned_by("RayCluster", cluster).on("n1")]);
        assert_eq!(counts(&world.check(&service)), ["1 1 false"]);
    }
}

#[test]
fn replicas_that_name_their_node_share_its_room() {
    let tied = replicas(3, pod("default").needs("cpu", "8").on("n1"));
    assert_eq!(counts(&World::new(zones()).check(&tied)), ["1 3 false"]);
}

#[test]
fn an_autoscalers_minimum_is_the_count_and_the_room_toward_its_maximum_is_told() {
    let autoscaler = |least: i64| {
        let spec =
            json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": least, "maxReplicas": 20});
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web").within("default").spec(spec)
    };
    let web = workload("Deployment", pod("default").needs("cpu", "1"));
    let short = World::new([node("n1"), autoscaler(9)]).check(&web);
    short.warned("fits", "replicas-exceed-room").says("8 of 9 can be placed");

    let folder = Folder::new([node("n1"), web.clone()]);
    let both = list([web, autoscaler(3)]).to_string();
    assert_has(
        folder.check("text", &both).out,
        "3 of 3 can be placed\n  its autoscaler keeps 3 to 20 replicas, and there is room for 8\n",
    );
    let by_hand = folder.berth("check -f - --replicas 2 -o json --cluster cluster.json", &both).json();
    assert_eq!(column(&by_hand["results"][0]["podSets"], &["replicas", "autoscaler"]), ["2 null"]);
}

#[test]
fn a_gang_starts_whole_or_not_at_all() {
    let gang = |least: i64| {
        let spec = json!({"schedulingPolicy": {"gang": {"minCount": least}}});
        object("scheduling.k8s.io/v1beta1", "PodGroup", "ring").within("default").spec(spec)
    };
    let member = pod("default").needs("cpu", "3").spec(json!({"schedulingGroup": {"podGroupName": "ring"}}));
    let job = workload("Job", member.clone()).spec(json!({"parallelism": 3}));
    let placeable = |least| World::new([node("n1"), gang(least)]).check(&job);
    assert_eq!(placeable(2).says("2 of 3 can be placed").0["podSets"][0]["placeable"], 2);
    assert_eq!(
        placeable(3).says("0 of 3 can be placed: the gang ring starts only with 3").0["podSets"][0]["placeable"],
        0
    );

    let members = list(["a", "b"].map(|name| member.clone().named(name))).to_string();
    for (least, expected) in [(2, 1), (3, 0)] {
        let report = World::new([node("n1"), gang(least)]).0.check(&members).unwrap();
        assert_eq!(report["results"][0]["podSets"][0]["placeable"], expected, "a gang of {least} bare pods");
    }

    let running = ["a", "b"].map(|name| member.clone().named(name).owned_by("Job", "web").on("n1"));
    let folder = Folder::new([node("n1"), node("n2").offers("cpu", "4"), gang(2)].into_iter().chain(running));
    let report = folder.run("whatif n1 --drain -o json").exits(1).json();
    assert_eq!(column(&report["evictions"], &["replacement"]), ["nowhere", "nowhere"]);
}

#[test]
fn a_deployments_running_pods_count_once_towards_their_gang() {
    let gang = object("scheduling.k8s.io/v1beta1", "PodGroup", "ring").within("default");
    let member = pod("default").needs("cpu", "3").spec(json!({"schedulingGroup": {"podGroupName": "ring"}}));
    let running = ["a", "b"].map(|name| {
        let own = member.clone().named(name).label("app", "web").label("pod-template-hash", "h");
        own.owned_by("ReplicaSet", "web-h").on("n1")
    });
    let cluster = [node("n1"), gang.spec(json!({"schedulingPolicy": {"gang": {"minCount": 3}}}))];
    let deployment = workload("Deployment", member).spec(json!({"replicas": 3, "strategy": {"type": "Recreate"}}));
    World::new(cluster.into_iter().chain(running))
        .check(&deployment)
        .says("0 of 3 can be placed: the gang ring starts only with 3");
}

#[test]
fn the_pods_of_a_workload_with_a_longer_name_count_towards_the_gang() {
    let gang = object("scheduling.k8s.io/v1beta1", "PodGroup", "ring").within("default");
    let member = pod("default").spec(json!({"schedulingGroup": {"podGroupName": "ring"}}));
    let running = ["a", "b"].map(|name| member.clone().named(name).owned_by("StatefulSet", "web-ps").on("n1"));
    let cluster = [node("n1"), gang.spec(json!({"schedulingPolicy": {"gang": {"minCount": 3}}}))];
    World::new(cluster.into_iter().chain(running)).check(&workload("Job", member)).fits(&["n1"]);
}

//! What a node refuses, what keeps a scheduled pod from running, and rules that do nothing.

use crate::support::claims::*;
use crate::support::*;

const OS: &str = "kubernetes.io/os";

#[track_caller]
fn is_quiet(world: &World, object: &Value) {
    let checked = world.check(object);
    assert_eq!((checked.verdict(), checked.text().as_str()), ("fits", ""), "{object}");
}

#[test]
fn a_pod_that_names_its_node_needs_the_room_and_the_ports_there() {
    let listening = |pod: Value| {
        let ports = json!([{"containerPort": 80, "hostPort": 80}]);
        pod.push(&["spec", "containers"], json!({"name": "http", "image": "app.invalid/app:1", "ports": ports}))
    };
    let world = World::new([node("n1"), node("n2"), listening(replica_of("other", "n1").needs("cpu", "6"))]);
    let named = pod("default").on("n1");
    world.check(&named.clone().needs("cpu", "64")).never("oversized");
    world.check(&named.clone().needs("cpu", "4")).warned("waits", "resources-in-use");
    world.check(&listening(named.clone())).warned("waits", "host-port-in-use");
    is_quiet(&world, &named.needs("cpu", "2"));
}

#[test]
fn a_pod_needs_a_node_of_its_system_and_is_told_if_it_could_land_on_either() {
    let [linux, windows] = [node("n1").label(OS, "linux"), node("n2").label(OS, "windows")];
    let of_windows = pod("default").spec(json!({"os": {"name": "windows"}}));
    World::new([linux.clone()]).check(&of_windows).never("operating-system");

    let mixed = World::new([linux.clone(), windows.clone()]);
    mixed.check(&pod("default")).warned("fits", "mixed-systems").says("1 Linux node or on 1 Windows node");
    mixed.check(&of_windows).warned("fits", "mixed-systems").says("kubernetes.io/os: windows");
    is_quiet(&mixed, &pod("default").selects(OS, "linux"));
    is_quiet(&mixed, &pod("default").requires(&["kubernetes.io/os In linux,windows"]));
    is_quiet(&World::new([linux, windows.taint("os=windows:NoSchedule")]), &pod("default"));
}

#[test]
fn pods_that_run_side_by_side_cannot_share_a_volume_that_attaches_to_one_node() {
    let world = |place: &str, more: Vec<Value>| {
        let nodes = [node("n1").label(ZONE, "a"), node("n2").label(ZONE, "a"), namespace("blog")];
        World::new(nodes.into_iter().chain(bound_claim("pages", place)).chain(more))
    };
    let (in_the_zone, on_one_node) = (format!("{ZONE} In a"), format!("{HOSTNAME} In n1"));
    let rolling = workload("Deployment", mounting(pod("blog"), "pages"));
    let recreating = rolling.clone().spec(json!({"strategy": {"type": "Recreate"}}));
    let attached = world(&in_the_zone, vec![]);
    attached.check(&rolling).warned("fits", "single-node-volume").says("a rolling update sticks");
    attached.check(&recreating.clone().spec(json!({"replicas": 2}))).says("a replica on any other node never starts");
    is_quiet(&attached, &recreating);
    is_quiet(&world(&on_one_node, vec![]), &rolling);
    let unattached = object("storage.k8s.io/v1", "CSIDriver", DISKS).spec(json!({"attachRequired": false}));
    is_quiet(&world(&in_the_zone, vec![unattached]), &rolling);
}

#[test]
fn a_daemon_set_is_told_which_taint_keeps_it_off_workers() {
    let windows = node("win").label(OS, "windows").taint("os=windows:NoSchedule");
    let control_plane = node("cp").taint("node-role.kubernetes.io/control-plane:NoSchedule");
    let world =
        World::new([node("n1"), node("arm").taint("kubernetes.io/arch=arm64:NoSchedule"), control_plane, windows]);
    let agent = |pod| workload("DaemonSet", pod);
    world.check(&agent(pod("default"))).says("miss 1 worker node").says("kubernetes.io/arch=arm64");
    is_quiet(&world, &agent(pod("default").tolerates("kubernetes.io/arch")));
    is_quiet(&world, &agent(pod("default").selects(HOSTNAME, "n1")));
}

#[test]
fn check_warns_of_a_rule_that_does_nothing() {
    let world = World::new(["n1", "n2"].map(|name| node(name).label(ZONE, name).label("disk", "ssd")));
    let preferring = |text: &str| {
        let preference = json!({"weight": 1, "preference": term(&[text])});
        pod("default").push(&["spec", "affinity", "nodeAffinity", PREFERRED], preference)
    };
    let avoiding = |key: &str| {
        let preference = json!({"weight": 1, "podAffinityTerm": pod_term("web", key)});
        pod("default").push(&["spec", "affinity", "podAntiAffinity", PREFERRED], preference)
    };
    for (idle, healthy, words) in [
        (pod("default").spread("wbe", ZONE), pod("default").spread("web", ZONE), "does not spread these pods"),
        (avoiding("topology.kubernetes.io/zome"), avoiding(ZONE), "did you mean topology.kubernetes.io/zone?"),
        (preferring("disk In sdd"), preferring("disk In ssd"), "did you mean ssd?"),
        (preferring("dsik Exists"), preferring("capacity-type In spot"), "did you mean disk?"),
    ] {
        let idle = workload("Deployment", idle);
        world.check(&idle).warned("fits", "idle-rule").says(words);
        world.create(&idle).untouched();
        is_quiet(&world, &workload("Deployment", healthy));
    }
}

#[test]
fn a_virtual_clusters_nodes_deny_nothing() {
    let choosy = pod("default").selects("disk", "ssd");
    World::new([node("n1").label("vcluster.loft.sh/fake-node", "true")])
        .check(&choosy)
        .warned("unknown", "stand-in-nodes");
    World::new([node("n1")]).check(&choosy).never("node-selector");
    let apart = workload("Deployment", pod("default").apart(pod_term("web", HOSTNAME))).spec(json!({"replicas": 3}));
    is_quiet(&World::new([node("n1").label("vcluster.loft.sh/fake-node", "true")]), &apart);
}

#[test]
fn a_tainted_device_is_free_only_for_a_claim_that_tolerates_it() {
    let rule = |effect: &str| {
        let spec = json!({"deviceSelector": {"driver": GPUS}, "taint": {"key": "repair", "effect": effect}});
        object("resource.k8s.io/v1", "DeviceTaintRule", "repair").spec(spec)
    };
    let world = |rule, request| {
        World::new([
            node("n1"),
            namespace("blog"),
            gpu_class(),
            gpus("n1", &["a100"]),
            device_claim("gpu", request),
            rule,
        ])
    };
    let (user, plain) = (claiming(pod("blog"), "gpu"), wanting(1, "true"));
    world(rule("NoSchedule"), plain.clone()).check(&user).warned("waits", "devices-in-use").says("repair:NoSchedule");
    is_quiet(&world(rule("None"), plain.clone()), &user);
    is_quiet(&world(rule("NoSchedule"), plain.with(json!({"tolerations": [toleration("repair")]}))), &user);
}

#[test]
fn the_newest_device_class_serves_an_extended_resource() {
    let class = |name: &str, year: u32, driver: &str| {
        let selectors = json!([{"cel": {"expression": format!("device.driver == '{driver}'")}}]);
        let created = json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}});
        gpu_class()
            .named(name)
            .with(created)
            .spec(json!({"selectors": selectors, "extendedResourceName": "example.com/accel"}))
    };
    for (year, verdict) in [(2026, "fits"), (2024, "never")] {
        let world = World::new([node("n1"), gpus("n1", &["a100"]), class("a", 2025, "gone"), class("b", year, GPUS)]);
        assert_eq!(world.check(&pod("default").needs("example.com/accel", "1")).verdict(), verdict);
    }
}

#[test]
fn a_driver_that_must_be_present_rules_out_the_nodes_without_it() {
    let world = |insists: bool| {
        let driver =
            object("storage.k8s.io/v1", "CSIDriver", DISKS).spec(json!({"preventPodSchedulingIfMissing": insists}));
        let storage = [driver, attaching("n1", 8), storage_class("disk", DISKS), volume_claim("data", "disk", "1Gi")];
        World::new([node("n1"), node("n2"), namespace("blog")].into_iter().chain(storage))
    };
    let user = mounting(pod("blog"), "data");
    world(true).check(&user).fits(&["n1"]);
    world(true).check(&user.clone().selects(HOSTNAME, "n2")).warned("waits", "driver-missing").says(DISKS);
    world(false).check(&user).fits(&["n1", "n2"]);
}

#[test]
fn a_cause_is_given_in_full() {
    let full = World::new([node("n1").offers("pods", "1"), replica_of("other", "n1")]);
    full.check(&pod("default")).says("the node's limit is 1 pod");

    let template = volume_claim("data", "", "1Gi").spec(json!({"storageClassName": null}));
    let set = workload("StatefulSet", pod("blog")).spec(json!({"volumeClaimTemplates": [template]}));
    World::new([node("n1"), namespace("blog"), storage_class("general", DISKS)])
        .check(&set)
        .says("no StorageClass is the default");

    let devices = [gpu_class(), gpus("n1", &["a100", "h100"]), device_claim("gpu", wanting(1, "$.model == 'A100'"))];
    let world = World::new([node("n1"), namespace("blog")].into_iter().chain(devices));
    world.check(&claiming(pod("blog"), "gpu")).says("the devices there have model a100, h100");

    let zones = [node("n1").label(ZONE, "a"), node("n2").label(ZONE, "b"), namespace("blog")];
    let sibling = replica_of("db", "n1").within("blog");
    let world = World::new(zones.into_iter().chain(bound_claim("data", &format!("{ZONE} In a"))).chain([sibling]));
    let checked = world.check(&mounting(pod("blog").label("app", "db").spread("db", ZONE), "data"));
    assert_eq!(checked.codes(), ["topology-spread", "volume-topology"]);
}

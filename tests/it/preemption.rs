//! Priority, preemption and the room of nominated pods.

use crate::support::command::Folder;
use crate::support::*;

/// A running pod that takes this many of its node's 8 CPUs.
fn running(app: &str, node: &str, cpu: &str, priority: i32) -> Value {
    replica_of(app, node).needs("cpu", cpu).spec(json!({"priority": priority}))
}

fn of_class(class: &str, cpu: &str) -> Value {
    pod("default").named("new").needs("cpu", cpu).spec(json!({"priorityClassName": class}))
}

fn cluster(pods: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let patient = priority_class("patient", 100).with(json!({"preemptionPolicy": "Never"}));
    [node("n1"), node("n2"), priority_class("high", 100), patient].into_iter().chain(pods).collect()
}

fn evictions(objects: Vec<Value>, change: &str, code: i32) -> Vec<String> {
    let folder = Folder::new(objects);
    let report = folder.run(&format!("whatif {change} -o json")).exits(code).json();
    folder.write("cluster.json", folder.run("snapshot").exits(0).out);
    assert_eq!(folder.run(&format!("whatif {change} -o json")).json(), report);
    column(&report["evictions"], &["name", "replacement", "to"])
}

#[test]
fn a_pod_preempts_only_where_taking_off_lower_pods_makes_room() {
    let pods = [running("low", "n1", "6", 0), running("low", "n2", "2", 0), running("peer", "n2", "5", 100)];
    let world = World::with_policy("deny: [never, waits]", cluster(pods));
    for (pod, expected) in [
        (of_class("high", "3"), json!(["n1", "n2"])),
        (of_class("high", "4"), json!(["n1"])),
        (of_class("system-cluster-critical", "8"), json!(["n1", "n2"])),
        (of_class("high", "1"), json!([])),
        (of_class("high", "9"), json!([])),
        (of_class("patient", "4"), json!([])),
        (of_class("", "4"), json!([])),
        (of_class("high", "4").near(pod_term("low", HOSTNAME)), json!([])),
        (of_class("high", "1").apart(pod_term("low", HOSTNAME)), json!(["n1", "n2"])),
    ] {
        let checked = world.check(&pod);
        assert_eq!(checked.0["preemptsOn"], expected, "{pod}");
        if expected != json!([]) {
            checked.warned("waits", "preempts");
        }
    }
    assert!(!world.check(&of_class("patient", "4")).says("too little cpu is free").allowed());

    let usual = priority_class("usual", 5).with(json!({"globalDefault": true}));
    let with_a_default = World::new([node("n1"), usual, running("low", "n1", "8", 0)]);
    assert_eq!(with_a_default.check(&of_class("", "1")).0["preemptsOn"], json!(["n1"]));
}

#[test]
fn the_victims_are_the_lowest_the_youngest_and_those_that_no_budget_keeps() {
    let started = |pod: Value, year: u32| pod.with(json!({"status": {"startTime": format!("{year}-01-01T00:00:00Z")}}));
    let victim = |more: Vec<Value>| World::new(cluster(more)).check(&of_class("high", "4")).text();
    let full = running("peer", "n2", "8", 100);
    let [old, young] = [("a", 2021), ("b", 2020)].map(|(app, year)| started(running(app, "n1", "4", 0), 4041 - year));
    assert_has(victim(vec![old.clone(), young.clone(), full.clone()]), "on n1 that would be default/b-n1");
    let kept = budget("default", "b", json!({"minAvailable": 1}));
    assert_has(victim(vec![old.clone(), young.clone(), full, kept]), "on n1 that would be default/a-n1");
    assert_has(victim(vec![old, young, running("room", "n2", "8", -1)]), "on n2 that would be default/room-n2");
}

#[test]
fn the_webhook_names_no_victim_of_another_namespace() {
    let pods =
        [running("own", "n1", "4", 0), running("secret", "n1", "4", 0).within("blog"), running("peer", "n2", "8", 100)];
    let world = World::new(cluster(pods));
    let big = of_class("high", "8").spec(json!({"priority": 100}));
    let mut stored = big.clone();
    stored["spec"]["containers"][1]["resources"]["requests"] = json!({"cpu": "8"});
    for object in [stored, workload("Deployment", big.clone()).spec(json!({"replicas": 2}))] {
        let warnings = world.create(&object).warnings;
        assert_has(&warnings, "default/own-n1, and 1 pod outside its namespace");
        assert!(!warnings.contains("secret") && !warnings.contains("blog"), "{warnings}");
    }
    world.check(&big).says("blog/secret-n1");
}

#[test]
fn replicas_preempt_and_their_victims_are_followed() {
    let pods = [running("small", "n1", "2", 0), running("large", "n1", "5", 0), running("peer", "n2", "5", 100)];
    let folder = Folder::new(cluster(pods));
    let wanting = workload("Deployment", of_class("high", "4")).spec(json!({"replicas": 3})).to_string();
    folder.write("cluster.json", folder.run("snapshot").exits(0).out);
    let result = folder.check("json", &wanting).json()["results"][0].take();
    assert_eq!(result["podSets"][0]["placeable"], 2);
    let mut victims = column(&result["victims"], &["name", "replacement", "to"]);
    victims.sort();
    assert_eq!(victims, ["large-n1 nowhere null", "small-n1 fits n2"]);
    assert_has(folder.check("text", &wanting).out, "these would have nowhere to go: default/large-n1");

    let agent = workload("DaemonSet", of_class("system-node-critical", "4"));
    assert_eq!(folder.check("json", agent.to_string()).json()["results"][0]["podSets"][0]["placeable"], 2);
}

#[test]
fn a_replacement_preempts_and_only_a_placeholder_may_be_left_pending() {
    let with = |victim: Value| cluster([running("web", "n1", "6", 100), victim]);
    for change in ["n1 --drain", "n1 --remove"] {
        let story = ["web-n1 fits n2", "other-n2 nowhere null"];
        assert_eq!(evictions(with(running("other", "n2", "6", -1)), change, 0), story);
        assert_eq!(evictions(with(running("other", "n2", "6", 0)), change, 1), story);
        assert_eq!(evictions(with(running("other", "n2", "6", 100)), change, 1), ["web-n1 nowhere null"]);
    }
    let bare = pod("default").named("bare").needs("cpu", "6").on("n2");
    assert_has(Folder::new(with(bare)).run("whatif n1 --drain --force").exits(1).out, "default/bare is lost for good");

    let chain =
        [with(running("mid", "n2", "6", 50)), vec![node("n3").taint("k:NoSchedule"), running("last", "n3", "6", -1)]];
    let mut chain = chain.concat();
    chain[5] = chain[5].clone().tolerates("k");
    assert_eq!(evictions(chain, "n1 --drain", 0), ["web-n1 fits n2", "mid-n2 fits n3", "last-n3 nowhere null"]);

    let agent = pod("default").named("agent").needs("cpu", "6").owned_by("DaemonSet", "agent").on("n2");
    let objects = [with(agent), vec![node("n3").offers("cpu", "7").taint("k:NoSchedule")]].concat();
    assert_eq!(evictions(objects, "n1 --drain", 1), ["web-n1 fits n2", "agent nowhere null"]);
}

#[test]
fn a_pending_pod_keeps_or_takes_the_room_from_pods_that_are_no_higher() {
    let pending =
        |status: Value| running("first", "", "6", 50).spec(json!({"nodeName": null})).with(json!({"status": status}));
    for first in [pending(json!({"phase": "Pending", "nominatedNodeName": "n2"})), pending(json!({"phase": "Pending"}))]
    {
        let with = |priority| cluster([running("web", "n1", "6", priority), first.clone()]);
        assert_eq!(evictions(with(50), "n1 --drain", 1), ["web-n1 nowhere null"]);
        assert_eq!(evictions(with(51), "n1 --drain", 0), ["web-n1 fits n2"]);
        let world = World::new(with(200));
        assert!(world.check(&of_class("", "4")).says("kept for a Pending pod").codes().contains(&"room-promised"));
        world.check(&of_class("high", "4")).fits(&["n2"]);
        world.check(&of_class("", "2")).fits(&["n1", "n2"]);
    }
}

#[test]
fn a_class_that_was_not_read_is_said_to_be_where_it_could_matter() {
    let world = World::new([node("n1"), running("low", "n1", "6", 0)]);
    assert_eq!(world.check(&of_class("high", "4")).0["notChecked"], json!(["priorities"]));
    assert_eq!(world.check(&of_class("high", "1")).0["notChecked"], json!([]));
}

#[test]
fn a_change_is_not_blamed_for_the_victims_of_a_pod_that_is_already_pending() {
    let pending = running("first", "", "6", 100).spec(json!({"nodeName": null})).selects(HOSTNAME, "n2");
    let pods = [running("web", "n1", "1", 0), running("low", "n2", "6", 0), pending];
    assert_eq!(evictions(cluster(pods), "n1 --drain", 0), ["web-n1 fits n2"]);
}

#[test]
fn a_replacement_has_the_priority_that_its_class_has_now() {
    let of = |class: &str| running("web", "n1", "6", -5).spec(json!({"priorityClassName": class}));
    let with = |class| cluster([of(class), running("other", "n2", "6", -1)]);
    assert_eq!(evictions(with("high"), "n1 --drain", 0), ["web-n1 fits n2", "other-n2 nowhere null"]);
    let orphan = running("web", "n1", "1", 5).spec(json!({"priorityClassName": "deleted"}));
    assert_eq!(evictions(cluster([orphan]), "n1 --drain", 1), ["web-n1 nowhere null"]);
}

#[test]
fn the_webhook_does_not_name_a_tenants_node_as_the_place_of_a_preemption() {
    let low = running("low", "secret", "8", 0).within("shop");
    let world = World::new([node("secret").label("dedicated", "team-a"), tenant("shop", "team-a"), low]);
    let spec = json!({"priority": 100, "containers": [{"name": "app", "resources": {"requests": {"cpu": "4"}}}]});
    let warnings = world.create(&pod("default").spec(spec)).warnings;
    assert_has(&warnings, "on one node that would be 1 pod outside its namespace");
    assert!(!warnings.contains("secret"), "{warnings}");
}

//! `berth whatif --each`.

use crate::support::claims::*;
use crate::support::command::Folder;
use crate::support::random::Random;
use crate::support::*;

#[test]
fn a_tenant_in_one_zone_does_not_survive_its_loss() {
    let zoned = [
        group_node("a1", "team-a").label(ZONE, "b"),
        node("s1").label(ZONE, "b"),
        node("s2").label(ZONE, "a"),
        node("nowhere"),
    ];
    let agent = workload("DaemonSet", pod("default").named("agent").selects(ZONE, "a"));
    let pods = [replica_of("web", "a1").within("shop"), replica_of("web", "s2"), tenant("shop", "team-a"), agent];
    let folder = Folder::new(zoned.into_iter().chain(pods));
    let ran = folder.run(&format!("whatif --each {ZONE} --remove -o json")).exits(1);
    assert_eq!(column(&ran.json()["domains"], &["value", "nodes", "survives"]), ["a 1 true", "b 2 false"]);
    assert_has(ran.err, "is missing on 1 node");
    assert_has(folder.run(&format!("whatif --each {ZONE} --drain")).exits(1).out, "no: shop/web-a1 has nowhere to go");
    assert_has(
        folder.run(&format!("whatif --each {HOSTNAME} -l !dedicated --remove")).exits(0).out,
        "3 of 3 domains survived",
    );
    folder.run("whatif --each zone --remove").fails(&format!("no node has the label zone; did you mean {ZONE}?"));
}

#[test]
fn no_pool_brings_back_the_zone_that_is_lost() {
    let pods = [mounting(replica_of("db", "n1"), "data").within("blog"), replica_of("web", "n1")];
    let unattached = object("storage.k8s.io/v1", "CSIDriver", DISKS).spec(json!({"attachRequired": false}));
    let storage = bound_claim("data", &format!("{ZONE} In a")).into_iter().chain([unattached]);
    let folder = Folder::new([node("n1").label(ZONE, "a")].into_iter().chain(storage).chain(pods));
    folder.write("policy.yaml", format!("pools: [{{name: spare, anyValue: [{ZONE}]}}]"));
    let replacements = |report: &Value| column(&report["evictions"], &["name", "replacement"]);
    let of_the_node = folder.run("whatif n1 --remove --policy policy.yaml -o json").json();
    assert_eq!(replacements(&of_the_node), ["db-n1 new-node", "web-n1 new-node"]);
    for change in ["--remove", "--taint node.kubernetes.io/unreachable:NoExecute"] {
        let of_the_zone =
            folder.run(&format!("whatif --each {ZONE} {change} --policy policy.yaml -o json")).exits(1).json();
        assert_eq!(replacements(&of_the_zone["domains"][0]), ["db-n1 nowhere", "web-n1 new-node"]);
        let by_label = folder.run(&format!("whatif -l {ZONE}=a {change} --policy policy.yaml -o json")).exits(1).json();
        assert_eq!(replacements(&by_label), ["db-n1 nowhere", "web-n1 new-node"]);
    }
}

/// `--each` judges a workload again only for some domains, and that must never show.
#[test]
fn each_domain_has_what_the_change_to_its_nodes_alone_would_bring() {
    const NODES: usize = 5;
    let mut entries = 0;
    for seed in 0..6 {
        let mut random = Random::new(seed);
        let nodes: Vec<_> = (0..NODES).map(|at| random.node(at)).collect();
        let name = |at: usize| nodes[at % NODES]["metadata"]["name"].as_str().unwrap().to_owned();
        let mut objects = [nodes.clone(), tenants().split_off(4)].concat();
        for at in 0..60 {
            let app = format!("w{at}");
            let plain = pod("blog").named(&app);
            let template = match at % 6 {
                0 => plain.spread(&app, HOSTNAME),
                1 => plain.apart(pod_term(&app, HOSTNAME)),
                2 => plain.near(pod_term(&format!("w{}", at - 1), HOSTNAME)),
                _ => random.pod(&app).spec(json!({"nodeName": null})),
            };
            let count = random.0.usize(0..4);
            let running = |replica| {
                template.clone().named(&format!("{app}-{replica}")).label("app", &app).owned_by("StatefulSet", &app)
            };
            objects.extend((0..count).map(|replica| running(replica).on(&name(at + replica))));
            objects.extend(random.chance(20).then(|| running(9)));
            objects.push(workload("StatefulSet", template).spec(json!({"replicas": count})));
        }
        objects.push(budget("blog", "w1", json!({"maxUnavailable": 1})));
        let folder = Folder::new(objects);
        let change = ["--remove", "--drain", "--taint k=v:NoExecute"][seed as usize % 3];
        for mut domain in
            items(&folder.run(&format!("whatif --each {HOSTNAME} {change} -o json")).json()["domains"]).to_vec()
        {
            let alone = folder
                .run(&format!("whatif -l {HOSTNAME}={} {change} -o json", domain["value"].as_str().unwrap()))
                .json();
            domain = domain.with(json!({"value": null, "nodes": null}));
            assert_eq!(domain, alone, "seed {seed}");
            entries += items(&alone["stranded"]).len() + items(&alone["waiting"]).len();
        }
    }
    assert!(entries > 30, "only {entries} workloads were affected");
}

#[test]
fn a_replacement_is_tried_again_once_the_pod_that_it_must_be_near_has_moved() {
    let pods = [replica_of("api", "n1").near(pod_term("cache", HOSTNAME)), replica_of("cache", "n1")];
    let folder = Folder::new([node("n1"), node("n2")].into_iter().chain(pods));
    let report = folder.run("whatif n1 --remove -o json").json();
    assert_eq!(column(&report["evictions"], &["name", "replacement"]), ["api-n1 fits", "cache-n1 fits"]);
}

#[test]
fn nodes_that_stay_through_an_outage_hold_a_spread_back() {
    let nodes = ["a", "b"].map(|zone| node(zone).label(ZONE, zone));
    let folder =
        Folder::new(nodes.into_iter().chain(["a", "b"].map(|node| replica_of("web", node).spread("web", ZONE))));
    let outage = format!("whatif --each {ZONE} --remove");
    assert_has(folder.run(&outage).exits(1).out, &format!("for the causes, add -l {ZONE}=a"));
    let said = folder.run(&format!("{outage} -l {ZONE}=a")).exits(1).out;
    assert_has(&said, "not until the Node objects are deleted: default/web-a");
    assert_has(&said, "holds the minimum at 0");
}

#[test]
fn what_no_controller_replaces_during_an_outage_is_not_survived() {
    let lost = |pod: Value| {
        let patient = workload("Job", objects::pod("default")).spec(json!({"podReplacementPolicy": "Failed"}));
        let others =
            [node("n1"), node("n2"), patient].into_iter().chain(bound_claim("data", &format!("{HOSTNAME} Exists")));
        let ran = Folder::new(others.chain([pod.on("n1")])).run("whatif n1 --remove -o json");
        assert_eq!(ran.json()["survives"], ran.code == 0);
        (column(&ran.json()["evictions"], &["afterSeconds", "replacement", "onceDeleted"]).concat(), ran.code)
    };
    let of = |kind| pod("default").owned_by(kind, "web");
    let unreachable = "node.kubernetes.io/unreachable:NoExecute";
    for (pod, story, code) in [
        (of("ReplicaSet").tolerates_for(unreachable, 300), "300 fits null", 0),
        (of("DaemonSet"), "0 not-recreated null", 0),
        (of("ReplicaSet").tolerates(unreachable), "0 nowhere fits", 1),
        (of("StatefulSet"), "0 nowhere fits", 1),
        (of("StatefulSet").selects(HOSTNAME, "n1"), "0 nowhere nowhere", 1),
        (
            of("StatefulSet").with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})),
            "0 nowhere fits",
            1,
        ),
        (of("StrimziPodSet"), "0 nowhere fits", 1),
        (of("Job"), "0 nowhere fits", 1),
        (mounting(of("ReplicaSet").within("blog"), "data"), "0 nowhere fits", 1),
        (pod("default"), "0 not-recreated null", 1),
        (pod("default").spec(json!({"priority": -1})), "0 not-recreated null", 1),
    ] {
        assert_eq!(lost(pod.clone()), (story.to_owned(), code), "{pod}");
    }
}

#[test]
fn small_pods_still_fill_the_room_exactly_after_many_large_ones_found_none() {
    let large = (0..50).map(|at| replica_of(&format!("large-{at}"), "n1").needs("cpu", "7"));
    let small = (0..8).map(|at| replica_of(&format!("small-{at}"), "n1").needs("cpu", "2"));
    let others = ["n2", "n3"].map(|node| replica_of("other", node).needs("cpu", "2"));
    let folder = Folder::new(["n1", "n2", "n3"].map(node).into_iter().chain(large).chain(small).chain(others));
    let report = folder.run("whatif n1 --remove -o json").exits(1).json();
    assert_eq!(
        column(&report["evictions"], &["replacement"]),
        [&["nowhere"; 50][..], &["fits"; 6], &["nowhere"; 2]].concat()
    );
    assert_has(report["evictions"][57]["message"].as_str().unwrap(), "the most free is 0");
}

//! `berth whatif --drain`.

use crate::support::command::{Folder, Ran};
use crate::support::*;

fn drain(arguments: &str, objects: impl IntoIterator<Item = Value>) -> Ran {
    let nodes = ["n1", "n2", "n3"].map(node);
    let folder = Folder::new(nodes.into_iter().chain(objects));
    let of_the_dump = folder.run(&format!("whatif {arguments} --drain -o json"));
    folder.write("cluster.json", folder.run("snapshot").exits(0).out);
    assert_eq!(
        folder.run(&format!("whatif {arguments} --drain -o json")).out,
        of_the_dump.out,
        "a snapshot keeps all that a drain reads"
    );
    of_the_dump
}

/// The evictions, and after a bar what stops the drain.
fn story(ran: &Ran) -> String {
    let report = ran.json();
    assert_eq!(report["survives"], ran.code == 0);
    format!(
        "{} | {}",
        column(&report["evictions"], &["name", "replacement"]).join(", "),
        column(&report["blocked"], &["code", "name"]).join(", ")
    )
}

fn unready(pod: Value) -> Value {
    pod.with(json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}}))
}

#[test]
fn a_drain_leaves_the_nodes_own_pods_and_flags_those_that_kubectl_would() {
    let on_n1 = |name| pod("default").named(name).on("n1");
    let own = [
        on_n1("agent").owned_by("DaemonSet", "agent"),
        on_n1("static").annotate("kubernetes.io/config.mirror", "x"),
        on_n1("done").with(json!({"status": {"phase": "Succeeded"}})),
        replica_of("web", "n1"),
    ];
    assert_eq!(story(&drain("n1", own.clone()).exits(0)), "web-n1 fits | ");
    let scratch = replica_of("cache", "n1").push(&["spec", "volumes"], json!({"name": "tmp", "emptyDir": {}}));
    let all = || own.clone().into_iter().chain([on_n1("bare"), scratch.clone()]);
    assert_eq!(story(&drain("n1", all()).exits(1)), "web-n1 fits | no-controller bare, local-data cache-n1");
    assert_eq!(
        story(&drain("n1 --force --delete-emptydir-data --ignore-daemonsets", all()).exits(0)),
        "bare not-recreated, cache-n1 fits, web-n1 fits | "
    );
}

#[test]
fn a_budget_lets_the_next_pod_go_only_once_a_replacement_fits() {
    let web = |cpu| ["n1", "n2"].map(|node| replica_of("web", node).needs("cpu", cpu));
    let with = |pods: [Value; 2], limit| pods.into_iter().chain([budget("default", "web", limit)]);
    for limit in [
        json!({"maxUnavailable": 1}),
        json!({"minAvailable": 1}),
        json!({"minAvailable": "50%"}),
        json!({"maxUnavailable": "1%"}),
    ] {
        assert_eq!(story(&drain("n1 n2", with(web("4"), limit.clone())).exits(0)), "web-n1 fits, web-n2 fits | ");
        assert_eq!(story(&drain("n1 n2", with(web("5"), limit.clone())).exits(1)), "web-n1 fits, web-n2 nowhere | ");
        assert_eq!(story(&drain("n1 n2 n3", with(web("1"), limit)).exits(1)), "web-n1 nowhere | disruption-budget web");
    }
    for limit in [json!({"maxUnavailable": 0}), json!({"minAvailable": 2}), json!({"minAvailable": "51%"}), json!({})] {
        let ran = drain("n1", with(web("1"), limit)).exits(1);
        assert_eq!(story(&ran), " | disruption-budget web");
        assert_has(&ran.out, "It holds web-n1");
    }
}

#[test]
fn a_budget_counts_as_the_disruption_controller_does() {
    let web = || ["n1", "n2"].map(|node| replica_of("web", node));
    let one = || budget("default", "web", json!({"maxUnavailable": 1}));
    let wanting_three = workload("ReplicaSet", pod("default")).spec(json!({"replicas": 3}));
    let everything =
        budget("default", "all", json!({"maxUnavailable": 9})).spec(json!({"selector": {"matchLabels": null}}));
    let always = || one().spec(json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}));
    let [first, second] = web();
    let (goes, is_held) = ("web-n1 fits | ", " | disruption-budget web");
    for (objects, expected) in [
        ([&web()[..], &[one(), wanting_three]].concat(), is_held),
        ([&web()[..], &[one().with(json!({"status": {"disruptionsAllowed": 0}}))]].concat(), is_held),
        ([&web()[..], &[one(), everything]].concat(), " | disruption-budget web-n1"),
        ([&web()[..], &[budget("default", "web", json!({"maxUnavailable": 0, "selector": null}))]].concat(), goes),
        ([&web()[..], &[budget("blog", "web", json!({"maxUnavailable": 0}))]].concat(), goes),
        (vec![first.clone(), unready(second.clone()), one()], is_held),
        (vec![unready(first.clone()), second.clone(), one()], goes),
        (vec![unready(first.clone()), unready(second.clone()), one()], is_held),
        (vec![unready(first.clone()), unready(second.clone()), always()], goes),
        (vec![first.with(json!({"status": {"phase": "Pending"}})), unready(second), one()], goes),
    ] {
        assert_eq!(story(&drain("n1", objects.clone())), expected, "{}", list(objects));
    }
}

#[test]
fn a_pending_replacement_gets_its_node_once_the_pod_in_its_way_has_left() {
    // `a` avoids `b` across the zone, and `b` can leave the zone only after a first round.
    let zone = |name, zone| node(name).label(ZONE, zone);
    let stays_near = replica_of("a", "n1").selects(ZONE, "x").apart(pod_term("b", ZONE));
    let b = ["b1", "b2"].map(|name| replica_of("b", "n1").named(name).selects(ZONE, "y"));
    let objects = [
        zone("n1", "x"),
        zone("n2", "x"),
        zone("n3", "y"),
        stays_near,
        budget("default", "b", json!({"maxUnavailable": 1})),
    ];
    assert_eq!(story(&drain("n1", objects.into_iter().chain(b)).exits(0)), "a-n1 fits, b1 fits, b2 fits | ");
}

#[test]
fn a_drain_claims_no_more_than_it_has_checked() {
    let folder = Folder::new([node("n1"), replica_of("web", "n1")]);
    folder.write("policy.yaml", "pools: [{name: spare}]");
    let said = folder.run("whatif n1 --drain --policy policy.yaml").exits(1).out;
    assert_has(&said, "only a new node has room for: default/web-n1");
    assert_has(&said, "could not read them: budgets");
    folder.run("whatif n1 --drain --remove").fails("cannot be used with");
    folder.run("whatif n1 --force --remove").fails("cannot be used with");
}

#[test]
fn a_drained_node_is_no_place_for_a_replacement() {
    let tolerant =
        replica_of("web", "n1").needs("cpu", "8").push(&["spec", "tolerations"], json!({"operator": "Exists"}));
    let ran = drain("n1 n2 n3", [tolerant.clone()]).exits(1);
    assert_eq!(story(&ran), "web-n1 nowhere | ");
    assert_has(&ran.out, "the cordon does not keep it off");
    let second = tolerant.clone().named("second");
    assert_eq!(story(&drain("n1 n2", [tolerant, second]).exits(1)), "second may-return, web-n1 nowhere | ");

    let tied = workload("ReplicaSet", pod("default").on("n1"));
    assert_eq!(story(&drain("n1", [replica_of("web", "n1"), tied]).exits(1)), "web-n1 nowhere | ");
}

#[test]
fn a_budget_whose_pods_have_no_scale_allows_nothing() {
    let with = |kind, limit| {
        let pods =
            ["n1", "n2"].map(|node| pod("default").named(node).label("app", "web").owned_by(kind, "web").on(node));
        pods.into_iter().chain([budget("default", "web", limit)])
    };
    for limit in [json!({"maxUnavailable": 1}), json!({"minAvailable": "50%"})] {
        let ran = drain("n1", with("Job", limit)).exits(1);
        assert_eq!(story(&ran), " | disruption-budget web");
        assert_has(&ran.out, "give minAvailable as a number");
    }
    assert_eq!(story(&drain("n1", with("Job", json!({"minAvailable": 1}))).exits(0)), "n1 fits | ");
    assert_eq!(story(&drain("n1", with("CloneSet", json!({"maxUnavailable": 1}))).exits(0)), "n1 fits | ");
}

#[test]
fn the_replacement_of_a_pod_that_had_not_started_counts_for_its_budget() {
    let starting = replica_of("web", "n1").named("starting");
    let objects = [
        unready(starting).with(json!({"status": {"phase": "Pending"}})),
        replica_of("web", "n1"),
        budget("default", "web", json!({"minAvailable": 1})),
    ];
    assert_eq!(story(&drain("n1", objects).exits(0)), "starting fits, web-n1 fits | ");
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_not_said_to_move() {
    let objects = [node("n1"), node("n2"), replica_of("operator", "n1").tolerates(""), replica_of("web", "n1")];
    let said = Folder::new(objects).run("whatif n1 --drain").exits(0).out;
    assert_eq!(said.matches("moves to n2").count(), 1, "{said}");
    assert_has(said, "the cordon does not keep off: default/operator-n1");
}

#[test]
fn a_drained_node_is_no_domain_of_a_spread_that_honours_taints() {
    let spread = |policy: &str| {
        ["n1", "n2", "n3"].map(|node| {
            let mut pod = replica_of("web", node).spread("web", HOSTNAME);
            pod["spec"]["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = json!(policy);
            pod
        })
    };
    assert_eq!(story(&drain("n1", spread("Honor"))), "web-n1 fits | ");
    assert_eq!(story(&drain("n1", spread("Ignore"))), "web-n1 nowhere | ");
}

#[test]
fn only_the_pods_of_kubernetes_own_daemon_sets_are_left() {
    let mut agent = pod("default").named("agent").owned_by("DaemonSet", "agent").on("n1");
    agent["metadata"]["ownerReferences"][0]["apiVersion"] = json!("apps.kruise.io/v1beta1");
    assert_eq!(story(&drain("n1", [agent.clone()]).exits(0)), "agent not-recreated | ");
    let with_data = agent.push(&["spec", "volumes"], json!({"name": "tmp", "emptyDir": {}}));
    assert_eq!(story(&drain("n1", [with_data])), " | local-data agent");
}

#[test]
fn a_workload_that_drops_to_no_ready_pod_is_named_unless_a_budget_keeps_one() {
    let pairs = ["free", "kept"].into_iter().flat_map(|app| ["n1", "n2"].map(|node| replica_of(app, node)));
    let others =
        [replica_of("half", "n1"), replica_of("half", "n3"), budget("default", "kept", json!({"minAvailable": 1}))];
    let report = drain("n1 n2", pairs.chain(others)).exits(0).json();
    assert_eq!(column(&report["interrupted"], &["code", "name"]), ["no-ready-pod free"]);
    assert_eq!(column(&report["evictions"], &["to"]), ["n3"; 5]);
}

#[test]
fn the_outcome_is_an_estimate_only_where_pods_could_take_each_others_room() {
    let is_an_estimate = |pods: &[(&str, &str)]| {
        let pod =
            |(at, (app, cpu)): (usize, &(&str, &str))| replica_of(app, "n1").named(&format!("p{at}")).needs("cpu", cpu);
        drain("n1", pods.iter().enumerate().map(pod)).json()["estimate"] == true
    };
    assert!(!is_an_estimate(&[("a", "1"), ("b", "2"), ("c", "2")]));
    assert!(!is_an_estimate(&[("a", "5"), ("a", "5"), ("a", "5")]));
    assert!(is_an_estimate(&[("a", "4"), ("a", "4"), ("b", "7")]));
}

#[test]
fn a_forced_drain_ends_by_naming_the_pods_that_it_loses() {
    let folder = Folder::new([node("n1"), node("n2"), pod("default").on("n1")]);
    let said = folder.run("whatif n1 --drain --force").exits(0).out;
    assert!(said.ends_with("the drain completes, but no controller recreates: default/web\n"), "{said}");
}

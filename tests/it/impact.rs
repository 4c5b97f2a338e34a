//! The gate that `dedicate` and `repair` pass before they change a cluster, here in their previews.

use crate::moving::running;
use crate::support::claims::{bound_claim, mounting};
use crate::support::command::Folder;
use crate::support::*;

const FLAGS: [&str; 3] = ["--allow-stranded", "--allow-overfill", "--allow-daemon-evictions"];

/// Three shared nodes, and these.
fn cluster(more: impl IntoIterator<Item = Value>) -> Folder {
    let nodes = ["n1", "n2", "n3"].map(node);
    Folder::new(nodes.into_iter().chain(["shop", "blog", "berth-system"].map(namespace)).chain(more))
}

/// The command stops, whatever the other flags, and passes with this one. Returns the preview.
#[track_caller]
fn needs(folder: &Folder, command: &str, flag: &str) -> String {
    let others: Vec<_> = FLAGS.into_iter().filter(|each| *each != flag).collect();
    let stopped = folder.run(&format!("{command} {}", others.join(" "))).exits(1);
    assert_has(&stopped.err, &format!("To accept that, give {flag}"));
    folder.run(&format!("{command} {flag}")).exits(0);
    stopped.out
}

fn daemon_set(template: Value, nodes: &[&str]) -> Vec<Value> {
    let template = template.named("agent");
    let pod = |node: &&str| template.clone().named(&format!("agent-{node}")).owned_by("DaemonSet", "agent").on(node);
    nodes.iter().map(pod).chain([workload("DaemonSet", template.clone())]).collect()
}

#[test]
fn a_workload_of_an_exempt_namespace_is_not_to_be_stranded_either() {
    let folder = cluster([workload("Deployment", pod("berth-system").named("berth"))]);
    folder.run("dedicate red --nodes n1,n2 -n shop").exits(0);
    let preview = needs(&folder, "dedicate red --nodes n1,n2,n3 -n shop", "--allow-stranded");
    assert_has(preview, "These would be stranded:\n[untolerated-taint] Deployment berth-system/berth");
}

#[test]
fn a_tenant_is_stranded_by_an_empty_group_by_its_volume_and_by_a_mode_that_adds_no_toleration() {
    assert_has(
        needs(&cluster(running(pod("shop"), "n1")), "dedicate red -n shop", "--allow-stranded"),
        "[empty-group]",
    );

    let with_a_volume = mounting(pod("blog").named("db-0"), "data").owned_by("StatefulSet", "db").on("n2");
    let folder = cluster(bound_claim("data", &format!("{HOSTNAME} In n2")).into_iter().chain([with_a_volume]));
    folder.run("dedicate red --nodes n2 -n blog").exits(0);
    assert_has(needs(&folder, "dedicate red --nodes n1 -n blog", "--allow-stranded"), "claim data has volume pv-data");

    let on_trial = namespace("shop").label("berth.dev/mode", "audit");
    let folder = cluster([on_trial, workload("Deployment", pod("shop").selects(HOSTNAME, "n1"))]);
    assert_has(needs(&folder, "dedicate red --nodes n1 -n shop", "--allow-stranded"), "[untolerated-taint]");
}

#[test]
fn an_autoscaler_whose_pools_are_not_known_makes_no_change_safe() {
    let autoscaler = || object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system");
    let on_n1 = workload("Deployment", pod("berth-system").selects(HOSTNAME, "n1"));
    needs(&cluster([autoscaler(), on_n1]), "dedicate red --nodes n1 -n shop", "--allow-stranded");
    let at_zero = workload("Deployment", pod("shop").tolerates("dedicated=gpu").selects("dedicated", "gpu"));
    needs(&cluster([autoscaler(), at_zero]), "dedicate red --nodes n1 -n shop", "--allow-stranded");
    let large = |node: &str| pod("shop").named(node).needs("cpu", "6").on(node);
    needs(&cluster([autoscaler(), large("n2"), large("n3")]), "dedicate red --nodes n1 -n shop", "--allow-overfill");
}

#[test]
fn a_preview_without_pods_says_that_it_has_not_checked_their_room() {
    let preview = cluster([]).run("dedicate red --nodes n1 -n shop").exits(0).out;
    assert_has(preview, "not checked, because berth could not read them: pods");
}

#[test]
fn every_pod_that_has_to_move_takes_its_room_from_the_next() {
    let large = |namespace: &str, node: &str| pod(namespace).named(&format!("web-{node}")).needs("cpu", "6");
    let on_each =
        |namespace| ["n1", "n2", "n3"].into_iter().flat_map(move |node| running(large(namespace, node), node));
    let preview = needs(&cluster(on_each("shop")), "dedicate red --nodes n1 -n shop", "--allow-overfill");
    assert_has(&preview, "too little cpu is free");
    assert_has(&preview, "0 stranded, 2 short of room");
    cluster(on_each("shop")).run("dedicate red --nodes n1,n2,n3 -n shop").exits(0);

    // The others have to fit on what is left, and pods with no controller count too.
    needs(&cluster(on_each("blog")), "dedicate red --nodes n1 -n shop", "--allow-overfill");
    needs(
        &cluster(["n1", "n2"].map(|node| large("shop", node).on(node))),
        "dedicate red --nodes n3 -n shop",
        "--allow-overfill",
    );
    let growing =
        cluster(on_each("shop").chain([policy_config_map("berth-system", "groups: {red: {scalesFromZero: true}}")]));
    growing.run("dedicate red --nodes n1 -n shop").exits(0);
}

#[test]
fn a_group_that_is_too_full_already_may_be_given_more_nodes() {
    let pods = ["n1", "n2", "n3"].into_iter().flat_map(|node| running(pod("shop").named(node).needs("cpu", "6"), node));
    cluster(pods.chain([group_node("n1", "red"), tenant("shop", "red")])).run("dedicate red --nodes n2").exits(0);
}

#[test]
fn neither_command_takes_a_daemon_sets_pod_unasked() {
    let agent = || daemon_set(pod("blog").tolerates(""), &["n1", "n2", "n3"]);
    let preview = needs(&cluster(agent()), "dedicate red --nodes n1 -n shop", "--allow-daemon-evictions");
    assert_has(preview, "DaemonSet blog/agent\n  would lose 1 pod, on n1");
    let dedicated = [group_node("n1", "red"), tenant("shop", "red")];
    let preview = needs(&cluster(agent().into_iter().chain(dedicated.clone())), "repair", "--allow-daemon-evictions");
    assert_has(preview, "would lose 1 pod, on n1");

    let as_a_guest = policy_config_map("berth-system", "guests: [blog]");
    cluster(agent().into_iter().chain([as_a_guest])).run("dedicate red --nodes n1 -n shop").exits(0);
    let never_ran_there = daemon_set(pod("blog").tolerates(""), &["n2", "n3"]);
    assert_has(cluster(never_ran_there.into_iter().chain(dedicated)).run("repair").exits(0).out, "leaves n1");
}

#[test]
fn repair_strands_nothing_by_a_taint_unasked() {
    let dns = workload("Deployment", pod("kube-system").selects(HOSTNAME, "n1"));
    let folder = cluster([node("n1").label("dedicated", "red"), tenant("shop", "red"), namespace("kube-system"), dns]);
    assert_has(needs(&folder, "repair", "--allow-stranded"), "[untolerated-taint] Deployment kube-system/web");
}

#[test]
fn undo_passes_where_the_tenants_daemon_set_keeps_its_nodes() {
    let agent = daemon_set(pod("shop").tolerates("dedicated=red").requires(&["dedicated In red"]), &["n1", "n2"]);
    let folder =
        cluster(agent.into_iter().chain([group_node("n1", "red"), group_node("n2", "red"), tenant("shop", "red")]));
    assert_has(folder.run("dedicate red --undo").exits(0).out, "takes n1, n2, n3");
    needs(&folder, "dedicate red --undo --nodes n1", "--allow-daemon-evictions");
}

#[test]
fn the_preview_names_a_replica_that_has_no_other_to_stand_in() {
    let folder = Folder::new(tenants().into_iter().chain(running(pod("shop"), "s1")));
    assert_has(folder.run("repair --evict").exits(0).out, "pod shop/web is the only replica");
}

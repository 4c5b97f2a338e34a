//! What keeps a group guarded, and what `dedicate --undo` takes back.

use crate::support::command::Folder;
use crate::support::*;

const GUARDED: &str = "berth.dev/guarded";

fn ledger() -> Value {
    group_node("p1", "ledger")
}

#[test]
fn a_nodes_record_keeps_its_group_guarded_with_no_namespace() {
    let intruder = pod("default").tolerates("dedicated=ledger");
    let cluster = [node("s1"), ledger().annotate(GUARDED, "ledger"), group_node("p2", "ledger")];
    World::new(cluster.clone()).create(&intruder).denied(403, "foreign-toleration");
    World::new(cluster.clone()).check(&pod("default").tolerates("")).fits(&["s1"]);

    let folder = Folder::new(cluster);
    let audit = folder.berth("audit -o json --cluster -", folder.run("snapshot").out).exits(0).json();
    assert_eq!(column(&audit["groups"], &["name", "nodes"]), [r#"ledger ["p1","p2"]"#]);
}

#[test]
fn a_record_guards_nothing_once_the_label_and_the_taint_are_gone_or_are_another_groups() {
    World::new([node("p1").annotate(GUARDED, "ledger")])
        .create(&pod("default").tolerates("dedicated=ledger"))
        .untouched();
    let renamed = "groups: {books: {nodes: {values: [ledger]}, taint: {value: ledger}}}";
    World::with_policy(renamed, [ledger().annotate(GUARDED, "ledger"), tenant("shop", "books")])
        .check(&pod("shop"))
        .fits(&["p1"]);
}

#[test]
fn audit_lists_the_nodes_that_nothing_guards_and_does_not_fail_for_them() {
    let half = [node("labelled").label("dedicated", "x"), node("tainted").taint("dedicated=y:NoSchedule")];
    let folder = Folder::new(tenants().into_iter().chain([ledger()]).chain(half));
    assert_eq!(
        column(&folder.run("audit -o json").exits(0).json()["unguarded"], &["code", "name"]),
        ["unguarded-node p1"]
    );
    assert_has(folder.run("audit").out, "berth dedicate ledger --nodes p1");
}

#[test]
fn undo_leaves_the_labels_and_taints_that_the_policy_took_over() {
    let both = |verb| format!("node p1: {verb} the label dedicated, {verb} the taint dedicated\n");
    let added = |what| ledger().annotate(GUARDED, "ledger").annotate("berth.dev/undo", what);
    let only_the_taint = "node p1: keep the label dedicated, remove the taint dedicated\n".to_owned();
    let by_names = "groups: {ledger: {namespaces: {names: [blog]}}}";
    for (policy, node, expected) in [
        ("{}", ledger(), both("remove")),
        ("groups: {ledger: {guests: [blog]}}", ledger(), both("keep")),
        ("groups: {ledger: {guests: [blog]}}", added("label,taint"), both("remove")),
        ("defaultGroup: ledger", ledger(), both("keep")),
        ("{}", added("none"), both("keep")),
        (by_names, ledger(), both("keep")),
        ("groups: {ledger: {nodes: {values: [ledger, books]}}}", ledger(), both("keep")),
        ("groups: {ledger: {taint: {key: dedicated}}}", ledger(), both("keep")),
        // These pods stay pinned to the label.
        (by_names, added("label,taint"), only_the_taint.clone()),
        ("defaultGroup: ledger", added("label,taint"), only_the_taint),
    ] {
        let folder = Folder::new([node, namespace("blog"), tenant("shop", "ledger")]);
        folder.write("policy.yaml", policy);
        assert_has(folder.run("dedicate ledger --undo --policy policy.yaml").exits(0).out, &expected);
    }
}

#[test]
fn undo_strips_nodes_that_nothing_guards_only_if_they_are_named() {
    let folder = Folder::new([ledger()]);
    folder.run("dedicate ledger --undo").fails("nothing guards group ledger");
    assert_has(folder.run("dedicate ledger --undo --nodes p1").exits(0).out, "remove the label dedicated");
}

#[test]
fn a_node_leaves_a_group_that_lives_on_only_if_its_label_is_berths() {
    let with = |undo| {
        let node = ledger().annotate(GUARDED, "ledger").annotate("berth.dev/undo", undo);
        Folder::new([node, group_node("p2", "ledger"), tenant("shop", "ledger")])
    };
    for (undo, nodes) in [("none", "p1"), ("taint", "p1"), ("taint", "p1,p2")] {
        with(undo).run(&format!("dedicate ledger --undo --nodes {nodes}")).fails("no record of adding");
    }
    assert_has(with("taint").run("dedicate ledger --undo --nodes p1,p2 -n shop").exits(0).out, "p1: keep the label");
    assert_has(
        with("label,taint").run("dedicate ledger --undo --nodes p1").exits(0).out,
        "remove the label dedicated, remove the taint",
    );
}

#[test]
fn a_pod_that_asks_for_an_empty_group_waits_if_it_may_use_that() {
    let policy = "groups: {ledger: {placement: preferred, guests: [blog]}}";
    let world = World::with_policy(policy, [node("s1"), tenant("shop", "ledger"), namespace("blog")]);
    let guest = pod("blog").tolerates("dedicated=ledger").requires(&["dedicated In ledger"]);
    for asking in [pod("shop").selects("dedicated", "ledger"), guest] {
        world.check(&asking).warned("waits", "empty-group").says("the pod asks for nodes labelled dedicated=ledger");
    }
    world.check(&pod("shop").selects("disk", "ssd")).never("node-selector");
    world.create(&pod("default").selects("dedicated", "ledger")).denied(403, "foreign-selector");
}

#[test]
fn an_undo_that_was_cut_short_is_finished_by_the_next() {
    let agent = World::new([ledger(), tenant("shop", "ledger")]).create(&workload("DaemonSet", pod("shop"))).object;
    let half_released = node("p1")
        .label("dedicated", "ledger")
        .annotate("berth.dev/released", "ledger")
        .annotate("berth.dev/undo", "label");
    let preview =
        Folder::new([half_released, node("s1"), namespace("shop"), agent]).run("dedicate ledger --undo").exits(0).out;
    assert_has(&preview, "node p1: remove the label dedicated");
    assert_has(&preview, "daemonset shop/web: patch its template anew");
}

#[test]
fn a_released_node_that_keeps_its_label_is_not_to_be_released_again() {
    let released = ledger().annotate("berth.dev/released", "ledger").annotate("berth.dev/undo", "none");
    Folder::new([released]).run("dedicate books --nodes p1").fails("Remove it with kubectl");
}

#[test]
fn undo_leaves_a_taint_with_another_value_and_is_not_stopped_by_it() {
    let odd = node("p2").label("dedicated", "ledger").taint("dedicated=repair:NoSchedule");
    let folder = Folder::new([ledger(), odd, tenant("shop", "ledger")]);
    assert_has(folder.run("dedicate ledger --undo").exits(0).out, "node p2: remove the label dedicated\n");
}

#[test]
fn undo_leaves_a_daemon_set_that_its_author_has_sent_to_the_nodes() {
    let agent = workload("DaemonSet", pod("blog").tolerates("dedicated=ledger").requires(&["dedicated In ledger"]));
    let folder = Folder::new([ledger(), node("s1"), namespace("blog"), agent]);
    let preview = folder.run("dedicate ledger --undo --nodes p1").exits(1).out;
    assert_has(&preview, "would lose 1 pod, on p1");
    assert!(!preview.contains("patch its template"), "{preview}");
}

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
        ("groups: {ledger: {guests: [blog]}}", ledger(), both("remove")),
        ("{}", added("none"), both("keep")),
        (by_names, ledger(), both("keep")),
        ("groups: {ledger: {nodes: {values: [ledger, books]}}}", ledger(), both("keep")),
        ("groups: {ledger: {taint: {key: dedicated}}}", ledger(), both("keep")),
        // These pods stay pinned to the label.
        (by_names, added("label,taint"), only_the_taint.clone()),
        ("defaultGroup: ledger", ledger(), only_the_taint),
    ] {
        let folder = Folder::new([node, namespace("blog"), tenant("shop", "ledger")]);
        folder.write("policy.yaml", policy);
        assert_has(folder.run("dedicate ledger --undo --policy policy.yaml").exits(0).out, &expected);
    }
}

#[test]
fn a_node_that_is_named_leaves_a_group_that_lives_on() {
    let found = ledger().annotate(GUARDED, "ledger").annotate("berth.dev/undo", "none");
    let folder = Folder::new([found, group_node("p2", "ledger"), tenant("shop", "ledger")]);
    assert_has(
        folder.run("dedicate ledger --undo --nodes p1").exits(0).out,
        "remove the label dedicated, remove the taint",
    );
}

//! Pools that cannot grow, or only so far.

use crate::support::command::Folder;
use crate::support::*;

fn node_pool(spec: Value, status: Value) -> Value {
    object("karpenter.sh/v1", "NodePool", "general").spec(spec).with(json!({"status": status}))
}

fn machines(most: &str, replicas: i64) -> Value {
    object("cluster.x-k8s.io/v1beta2", "MachineDeployment", "general")
        .within("default")
        .annotate("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", most)
        .with(json!({"spec": {"replicas": replicas}, "status": {"readyReplicas": replicas}}))
}

/// Each group has one node.
fn autoscaler(maxima: &[(&str, i64)]) -> Value {
    let group = |(name, most): &(&str, i64)| {
        format!("- name: {name}\n  health:\n    cloudProviderTarget: 1\n    maxSize: {most}\n")
    };
    let status =
        format!("time: 2026-01-01 00:00:00 +0000 UTC\nnodeGroups:\n{}", maxima.iter().map(group).collect::<String>());
    object("v1", "ConfigMap", "cluster-autoscaler-status")
        .within("kube-system")
        .with(json!({"data": {"status": status}}))
}

/// Three pods of 3 CPUs lose their nodes of 8, and there is no other.
fn replacements(source: Value, policy: &str) -> String {
    let nodes = ["n1", "n2"].map(|name| node(name).label("karpenter.sh/nodepool", "general"));
    let pods = [("a", "n1"), ("b", "n1"), ("c", "n2")].map(|(app, node)| replica_of(app, node).needs("cpu", "3"));
    let folder = Folder::new(nodes.into_iter().chain(pods).chain([source, policy_config_map("berth-system", policy)]));
    let ran = folder.run("whatif n1 n2 --remove -o json");
    folder.write("cluster.json", folder.run("snapshot").exits(0).out);
    assert_eq!(folder.run("whatif n1 n2 --remove -o json").out, ran.out);
    let story = column(&ran.json()["evictions"], &["replacement"]).join(" ");
    assert_eq!(ran.code == 0, !story.contains("nowhere"));
    story
}

#[test]
fn new_nodes_are_counted_against_the_limits_of_their_pool() {
    let (none, two, all) = ("nowhere nowhere nowhere", "new-node new-node nowhere", "new-node new-node new-node");
    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    for (source, expected) in [
        (node_pool(json!({}), json!({})), all),
        (node_pool(json!({"limits": {"cpu": 0}}), json!({})), none),
        (node_pool(json!({"limits": {"cpu": "16"}}), json!({})), none),
        (node_pool(json!({"limits": {"cpu": "24"}}), json!({"resources": {"cpu": "16"}})), two),
        (node_pool(json!({"limits": {"nvidia.com/gpu": 0}}), json!({})), all),
        (node_pool(json!({"limits": {"nodes": 3}}), json!({})), two),
        (node_pool(json!({}), unready), none),
        (node_pool(json!({"replicas": 2}), json!({})), none),
        (node_pool(json!({"replicas": 3}), json!({})), two),
        (machines("2", 2), none),
        (machines("3", 2), two),
        (machines("4", 2), all),
        (autoscaler(&[("a", 1), ("b", 1)]), none),
        (autoscaler(&[("a", 1), ("b", 2)]), two),
        (autoscaler(&[]), all),
    ] {
        assert_eq!(replacements(source.clone(), "{}"), expected, "{source}");
    }
    let declared = "{pools: [{name: ml}], poolsComplete: true}";
    assert_eq!(replacements(autoscaler(&[("eks-ml-1f", 1), ("eks-html-2c", 9)]), declared), none);
    assert_eq!(replacements(autoscaler(&[("eks-ml-1f", 9), ("eks-html-2c", 1)]), declared), all);
}

#[test]
fn a_pod_is_told_that_its_pool_is_full_or_unready_and_is_not_denied_for_it() {
    let large = pod("default").needs("cpu", "16");
    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    for (source, code, words) in [
        (
            node_pool(json!({"limits": {"cpu": 16}}), json!({"resources": {"cpu": 16}})),
            "pool-at-limit",
            "pool general is at its limit of cpu",
        ),
        (node_pool(json!({}), unready), "pool-at-limit", "pool general is not ready"),
        (machines("2", 2), "pool-at-limit", "pool general is at its limit of nodes"),
        (autoscaler(&[("only", 1)]), "unseen-pools", "has its maximum size (only)"),
    ] {
        let objects =
            [node("n1").label("karpenter.sh/nodepool", "general"), replica_of("db", "n1").needs("cpu", "7"), source];
        let world = World::with_policy("deny: [never, oversized]", objects);
        world.check(&large).warned("waits", code).says(words);
        world.check(&pod("default").needs("cpu", "2")).warned("waits", "resources-in-use").says(words);
        let scaled =
            world.create(&workload("Deployment", pod("default").needs("cpu", "1")).spec(json!({"replicas": 2})));
        assert_has(&scaled.admitted().warnings, "1 of 2 can be placed");
        assert!(!scaled.warnings.contains("only"), "{}", scaled.warnings);
    }
}

#[test]
fn a_static_pool_counts_until_its_nodes_have_joined() {
    let with = |replicas| {
        let pool = node_pool(json!({"replicas": replicas}), json!({"nodes": replicas}));
        World::new([node("n1").label("karpenter.sh/nodepool", "general"), pool])
            .check(&pod("default").needs("cpu", "16"))
    };
    with(1).never("oversized");
    with(2).warned("waits", "empty-pool");
}

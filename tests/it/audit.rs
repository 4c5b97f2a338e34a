//! `berth audit`.

use crate::support::command::Folder;
use crate::support::*;

#[test]
fn audit_lists_the_groups_and_each_thing_that_is_wrong() {
    assert_has(Folder::new(tenants()).run("audit").exits(0).out, "team-a   a1, a2   shop");
    let stuck = || pod("blog").selects("disk", "ssd");
    let wrong = [
        pod("blog").named("squatter").on("a1"),
        pod("shop").named("stray").on("s1"),
        pod("blog").named("finished").on("a1").with(json!({"status": {"phase": "Succeeded"}})),
        pod("kube-system").on("a1"),
        pod("shop").named("unpinned"),
        stuck().named("pending"),
        workload("CronJob", stuck().named("nightly")),
        workload("Deployment", stuck().named("idle")).spec(json!({"replicas": 0})),
        workload("ReplicaSet", stuck().named("old")).owned_by("Deployment", "idle"),
        workload("DaemonSet", pod("kube-system").named("logs")),
        workload("DaemonSet", pod("kube-system").named("cni").tolerates("")),
        node("open").label("dedicated", "team-a"),
        node("shut").taint("dedicated=team-b:NoSchedule"),
        node("ordinary").taint("dedicated=legacy:NoSchedule"),
        tenant("lonely", "team-c"),
    ];
    let report = Folder::new(tenants().into_iter().chain(wrong)).run("audit -o json").exits(1).json();
    assert_eq!(column(&report["groups"], &["name", "nodes", "namespaces"])[0], r#"team-a ["a1","a2","open"] ["shop"]"#);
    assert_eq!(
        column(&report["findings"], &["code", "name"]),
        [
            "misplaced-pod squatter",
            "misplaced-pod stray",
            "unconfined-pod unpinned",
            "node-selector pending",
            "node-selector nightly",
            "node-selector idle",
            "untainted-node open",
            "unlabelled-node shut",
            "empty-group team-c",
        ]
    );
    assert_eq!(column(&report["daemonSets"], &["code", "name"]), ["daemonset-misses-nodes logs"]);
}

#[test]
fn audit_finds_a_fence_that_is_older_than_a_guests_invitation() {
    let fenced = World::new(tenants()).create(&workload("DaemonSet", pod("blog").tolerates(""))).object;
    let folder = Folder::new(tenants().into_iter().chain([fenced]));
    folder.write("policy.yaml", "groups: {team-a: {guests: [blog]}}");
    assert_has(folder.run("audit --policy policy.yaml").exits(1).out, "as they were, so it misses 2 nodes");
}

/// The findings on [`tenants`] with some more objects.
fn findings(policy: &str, objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    let folder = Folder::new(tenants().into_iter().chain(objects));
    folder.write("policy.yaml", policy);
    column(&folder.run("audit --policy policy.yaml -o json").json()["findings"], &["code", "kind", "name"])
}

#[test]
fn a_pending_pod_that_the_webhook_would_deny_is_a_finding() {
    let intruder = || pod("blog").tolerates("");
    let restricted =
        namespace("old").annotate("scheduler.alpha.kubernetes.io/node-selector", "kubernetes.io/hostname=s1");
    for (policy, pod, code) in [
        ("{}", intruder().selects("dedicated", "team-a"), "foreign-selector"),
        ("{}", intruder().requires(&["dedicated In team-a,team-b"]), "foreign-selector"),
        ("{}", pod("blog").tolerates("dedicated=team-a"), "unconfined-pod"),
        ("{}", intruder(), "unconfined-pod"),
        ("legacyAnnotations: true", pod("old"), "legacy-selector"),
        ("deny: [waits]", pod("blog").near(pod_term("db", HOSTNAME)), "pod-affinity"),
    ] {
        assert_eq!(findings(policy, [restricted.clone(), pod.clone()]), [format!("{code} Pod web")], "{pod}");
    }
    assert_eq!(findings("{}", [pod("blog").near(pod_term("db", HOSTNAME))]), [""; 0]);
}

#[test]
fn a_pool_that_would_add_half_dedicated_nodes_is_a_finding() {
    let karpenter = |labels: Value, requirements: &[&str], taints: &[&str]| {
        let requirements: Value = requirements.iter().map(|text| requirement(text)).collect();
        let spec =
            json!({"requirements": requirements, "taints": taints.iter().map(|text| taint(text)).collect::<Value>()});
        object("karpenter.sh/v1", "NodePool", "burst")
            .spec(json!({"template": {"metadata": {"labels": labels}, "spec": spec}}))
    };
    let (own, closed) = (json!({"dedicated": "team-a"}), ["dedicated=team-a:NoSchedule"]);
    let (untainted, unlabelled) = ("untainted-node NodePool burst", "unlabelled-node NodePool burst");
    for (pool, expected) in [
        (karpenter(own.clone(), &[], &[]), &[untainted][..]),
        (karpenter(own.clone(), &[], &["dedicated=team-a:PreferNoSchedule"]), &[untainted]),
        (karpenter(json!({}), &["dedicated Exists"], &[]), &[untainted]),
        (karpenter(json!({}), &[], &closed), &[unlabelled]),
        (karpenter(json!({}), &["dedicated In team-a,team-b"], &closed), &[untainted, unlabelled]),
        (karpenter(own, &[], &closed), &[]),
        (karpenter(json!({}), &["dedicated In team-a"], &closed), &[]),
        (karpenter(json!({"dedicated": "unguarded"}), &[], &[]), &[]),
    ] {
        assert_eq!(findings("{}", [pool.clone()]), expected, "{pool}");
    }
    let machines = object("cluster.x-k8s.io/v1beta1", "MachineDeployment", "spare")
        .annotate("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", "5")
        .annotate("capacity.cluster-autoscaler.kubernetes.io/labels", "dedicated=team-b");
    assert_eq!(
        findings(
            "{pools: [{name: mine, labels: {dedicated: team-a}}], groups: {team-b: {scalesFromZero: true}}}",
            [machines]
        ),
        ["untainted-node Pool mine", "untainted-node MachineDeployment spare"]
    );
}

#[test]
fn a_workload_that_will_make_no_more_pods_is_no_finding() {
    let stuck = |kind| workload(kind, pod("blog").selects("disk", "sdd"));
    let replicas = |kind, count: usize| stuck(kind).spec(json!({"replicas": count}));
    let ended = |how| stuck("Job").with(json!({"status": {"conditions": [{"type": how, "status": "True"}]}}));
    for (workload, is_found) in [
        (replicas("ReplicaSet", 0).owned_by("Rollout", "web"), false),
        (replicas("ReplicationController", 0).owned_by("DeploymentConfig", "web"), false),
        (ended("Failed"), false),
        (ended("Complete"), false),
        (stuck("Deployment").with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})), false),
        (replicas("ReplicaSet", 1).owned_by("Rollout", "web"), true),
        (replicas("ReplicaSet", 0), true),
        (replicas("StatefulSet", 0).owned_by("Prometheus", "web"), true),
        (ended("Suspended"), true),
    ] {
        let expected = is_found.then(|| format!("node-selector {} web", workload["kind"].as_str().unwrap()));
        assert_eq!(findings("{}", [workload.clone()]), Vec::from_iter(expected), "{workload}");
    }
}

#[test]
fn a_daemon_set_whose_template_is_older_than_a_group_is_a_finding() {
    let agent = |namespace| workload("DaemonSet", pod(namespace).tolerates(""));
    let fenced_once = workload("DaemonSet", pod("blog").tolerates("").requires(&["dedicated NotIn team-a"]));
    assert_eq!(findings("{}", [agent("blog")]), ["not-fenced DaemonSet web"]);
    assert_eq!(findings("{}", [agent("shop")]), ["not-pinned DaemonSet web"]);
    assert!(findings("{}", [fenced_once]).contains(&"not-fenced DaemonSet web".to_owned()));
    assert_eq!(findings("{}", [agent("kube-system"), World::new(tenants()).create(&agent("shop")).object]), [""; 0]);

    let folder = Folder::new(tenants().into_iter().chain([agent("blog")]));
    assert_has(
        folder.run("check ds/web -n blog").exits(0).out,
        "it makes pods for 3 nodes that namespace blog may not use",
    );
}

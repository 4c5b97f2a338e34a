//! `berth audit` as an overview: how full the groups are, one finding for each workload, and node pools that are replaced.

use crate::support::command::Folder;
use crate::support::*;

fn cluster(objects: impl IntoIterator<Item = Value>) -> Folder {
    Folder::new(tenants().into_iter().chain(objects))
}

fn requesting(pod: Value, requests: Value) -> Value {
    pod.spec(json!({"containers": [{"name": "app", "resources": {"requests": requests}}]}))
}

#[test]
fn audit_and_the_gauges_say_how_full_each_group_is() {
    let folder = cluster([
        group_node("b2", "team-b").offers("nvidia.com/gpu", "4").offers("example.com/none", "0"),
        requesting(pod("shop").on("a1"), json!({"cpu": "1500m", "memory": "1Gi"})),
        requesting(pod("kube-system").on("a2"), json!({"cpu": "3"})),
        requesting(pod("search").on("b2"), json!({"cpu": "8", "nvidia.com/gpu": "1"})),
        requesting(pod("blog").named("done").on("s1"), json!({"cpu": "8"}))
            .with(json!({"status": {"phase": "Succeeded"}})),
    ]);
    let report = folder.run("audit -o json").exits(0).json();
    let usage = |requested: Value, allocatable: u64| json!({"requested": requested, "allocatable": allocatable});
    assert_eq!(
        report["groups"][0]["capacity"],
        json!({"cpu": usage(json!(4.5), 16), "memory": usage(json!(1 << 30), 64 << 30), "pods": usage(json!(2), 220)})
    );
    assert_eq!(report["groups"][1]["capacity"]["nvidia.com/gpu"], usage(json!(1), 4));
    assert_eq!(
        (&report["shared"]["nodes"], &report["shared"]["capacity"]["cpu"]),
        (&json!(["s1"]), &usage(json!(0), 8))
    );
    let text = folder.run("audit").out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(text, "team-b 8/16 (50%) 0/64Gi (0%) 1/220 (0%) nvidia.com/gpu 1/4 (25%) (shared) 0/8 (0%)");

    for (flags, group, expected) in
        [(&[][..], "", [12.5, 32.0, 0.5]), (&["--metrics-group-labels"], "team-a", [4.5, 16.0, 0.28125])]
    {
        let server = folder.serve(&[flags, &["--watch-pods"]].concat());
        eventually("it is counted", || {
            server.admin("/metrics").text().contains("berth_capacity_requested{").then_some(())
        });
        let gauge = |name| {
            server.metric(&format!(r#"berth_capacity_{name}{{nodes="dedicated",group="{group}",resource="cpu"}}"#))
        };
        assert_eq!(["requested", "allocatable", "requested_ratio"].map(gauge), expected);
    }
}

fn spread_out() -> Vec<Value> {
    let on = |kind, owner: &str, node| {
        pod("blog").named(&format!("{owner}-{node}")).tolerates("").owned_by(kind, owner).on(node)
    };
    let mut objects = vec![
        workload("DaemonSet", pod("blog").named("logs").tolerates("")),
        workload("ReplicaSet", pod("blog").named("web-1")).owned_by("Deployment", "web"),
    ];
    objects.extend(["a1", "a2", "b1", "s1"].map(|node| on("DaemonSet", "logs", node)));
    objects.extend(["a1", "a2"].map(|node| on("ReplicaSet", "web-1", node)));
    objects
}

#[test]
fn a_workload_is_one_finding_with_its_count_of_pods() {
    let stuck = || pod("shop").selects("disk", "sdd");
    let pending =
        ["1", "2"].map(|at| World::new(tenants()).create(&stuck().named(at).owned_by("StatefulSet", "web")).object);
    let folder = cluster([spread_out(), pending.to_vec(), vec![workload("StatefulSet", stuck())]].concat());
    let report = folder.run("audit -o json").exits(1).json();
    assert_eq!(
        column(&report["findings"], &["code", "kind", "name", "pods"]),
        ["not-fenced DaemonSet logs 3", "misplaced-pod Deployment web 2", "node-selector StatefulSet web 2"]
    );
    assert_eq!(report["findings"][0]["also"], json!([{"code": "misplaced-pod", "field": ""}]));
    assert_eq!(column(&report["pending"], &["kind", "name"]), ["Pod 1", "Pod 2"]);
    let text = folder.run("audit").out;
    for part in [
        "add the line `- blog/logs` under `agents:`",
        "2 pods, such as web-1-a1: runs on a1",
        "this holds up 2 pods: 1, 2",
        "3 findings",
    ] {
        assert_has(&text, part);
    }
    let annotations = folder.run("audit -o github").out;
    assert_eq!((annotations.matches("::error").count(), annotations.matches("::warning").count()), (3, 0));
}

#[test]
fn a_baseline_knows_a_workloads_faults_whether_it_names_the_workload_or_its_pods() {
    let folder = cluster(spread_out());
    folder.write("new.json", folder.run("audit -o json").out);
    let key = |code, kind, name: &str, field| json!({"code": code, "kind": kind, "namespace": "blog", "name": name, "field": field});
    let mut old = Vec::from(
        ["logs-a1", "logs-a2", "logs-b1", "web-1-a1", "web-1-a2"].map(|name| key("misplaced-pod", "Pod", name, "")),
    );
    let field = format!("spec.template.spec.affinity.nodeAffinity.{REQUIRED}");
    old.push(key("not-fenced", "DaemonSet", "logs", &field));
    folder.write("old.json", json!({"findings": old}).to_string());
    for baseline in ["new.json", "old.json"] {
        folder.run(&format!("audit --baseline {baseline}")).exits(0);
    }
    let intruder = pod("blog").tolerates("dedicated=team-a").owned_by("ReplicaSet", "web-1");
    folder.write("more.json", intruder.to_string());
    assert_has(folder.run("audit --baseline new.json --cluster more.json").exits(1).out, "also unconfined-pod");
}

#[test]
fn audit_can_be_limited_to_namespaces_and_their_groups() {
    let open = [node("a3").label("dedicated", "team-a"), node("b2").label("dedicated", "team-b")];
    let folder = cluster([spread_out(), open.to_vec(), vec![pod("shop").on("s1"), namespace("calm")]].concat());
    let report = folder.run("audit -n shop -o json").exits(1).json();
    assert_eq!(column(&report["groups"], &["name"]), ["team-a"]);
    assert_eq!(column(&report["findings"], &["code", "name"]), ["misplaced-pod web", "untainted-node a3"]);
    folder.run("audit -n calm").exits(0);
    folder.run("audit -n shop,shpo").fails("there is no namespace shpo");
}

#[test]
fn a_daemon_set_that_stays_off_other_groups_nodes_fails_nothing() {
    let plain = |namespace| workload("DaemonSet", pod(namespace).named("plain"));
    let fenced = World::new(tenants()).create(&workload("DaemonSet", pod("blog").named("fenced").tolerates(""))).object;
    let report = cluster([plain("blog"), plain("kube-system"), fenced]).run("audit -o json").exits(0).json();
    assert_eq!(column(&report["daemonSets"], &["namespace", "name"]), ["kube-system plain", "blog fenced"]);
    assert_has(cluster([plain("shop")]).run("audit").exits(1).out, "misses 2 nodes of team-a: restart it");
}

const POOL: &str = "eks.amazonaws.com/nodegroup";

fn policy(values: &str) -> String {
    format!(
        "groups: {{ml: {{nodes: {{key: {POOL}, values: {values}}}, taint: {{key: team}}, namespaces: {{names: [lab]}}}}}}"
    )
}

fn pools() -> Vec<Value> {
    let of_pool = |name, pool| node(name).label(POOL, pool).taint("team=ml:NoSchedule");
    vec![of_pool("old", "ml-v1").cordoned(), of_pool("new1", "ml-v2"), of_pool("new2", "ml-v2"), namespace("lab")]
}

#[test]
fn a_new_pool_is_to_be_listed_in_the_policy_and_not_relabelled() {
    let folder = Folder::new([pools(), vec![pod("lab").owned_by("ReplicaSet", "web").on("old")]].concat());
    folder.write("policy.yaml", policy("[ml-v1]"));
    let advice = "add ml-v2 to the policy, as `groups.ml.nodes.values: [ml-v1, ml-v2]`";
    for (command, times) in [("audit", 2), ("whatif old --drain", 1), (&format!("whatif --remove --each {POOL}"), 1)] {
        let text = folder.run(&format!("{command} --policy policy.yaml")).exits(1).out;
        assert_eq!((text.matches(advice).count(), text.contains("kubectl label")), (times, false), "{text}");
    }
    folder.write("policy.yaml", policy("[ml-v1, ml-v2]"));
    folder.run("audit --policy policy.yaml").exits(0);
    folder.run("whatif old --drain --policy policy.yaml").exits(0);
}

#[test]
fn a_pending_pod_that_is_pinned_to_the_old_pool_is_found_and_made_anew_unless_its_author_chose_that_pool() {
    let with_a_pod_of = |template: Value| {
        let pinned =
            World::with_policy(&policy("[ml-v1]"), pools()).create(&template.clone().owned_by("ReplicaSet", "web"));
        let folder = Folder::new([pools(), vec![pinned.object, workload("ReplicaSet", template)]].concat());
        folder.write("policy.yaml", policy("[ml-v1, ml-v2]"));
        folder
    };
    let folder = with_a_pod_of(pod("lab"));
    assert_has(folder.run("audit --policy policy.yaml").exits(1).out, "[outdated-pin] ReplicaSet lab/web");
    assert_has(
        folder.run("repair --evict --policy policy.yaml").exits(0).out,
        "pod lab/web: evict while it is Pending",
    );

    let folder = with_a_pod_of(pod("lab").requires(&[&format!("{POOL} In ml-v1")]));
    folder.run("audit --policy policy.yaml").exits(0);
    assert_has(folder.run("repair --evict --policy policy.yaml").exits(0).out, "nothing to change");
}

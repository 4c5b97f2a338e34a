//! What stands between a template and the scheduler: the API server, quotas and the controller.

use crate::support::command::Folder;
use crate::support::*;

pub fn sized(resources: Value) -> Value {
    pod("default").spec(json!({"containers": [{"name": "app", "image": "app.invalid/app:1", "resources": resources}]}))
}

pub fn limit_range(limit: Value) -> Value {
    object("v1", "LimitRange", "sizes").within("default").spec(json!({"limits": [limit]}))
}

fn quota(entry: &str, hard: &str, used: &str) -> Value {
    let status = json!({"status": {"hard": {entry: hard}, "used": {entry: used}}});
    object("v1", "ResourceQuota", "cap").within("default").spec(json!({"hard": {entry: hard}})).with(status)
}

#[test]
fn what_the_api_server_refuses_fails_check_and_audit_and_the_webhook_only_warns() {
    let sandbox = object("node.k8s.io/v1", "RuntimeClass", "gvisor").with(json!({"handler": "runsc"}));
    let range = limit_range(json!({"type": "Container", "default": {"cpu": "200m"}}));
    let cluster = [node("n1"), namespace("default"), priority_class("high", 1), sandbox, range];
    let cpu = |request: &str, limit: Value| sized(json!({"requests": {"cpu": request}, "limits": limit}));
    let with = |field: &str, name: &str| pod("default").spec(json!({field: name}));
    for (bad, good, code, words) in [
        (cpu("600m", json!({})), cpu("200m", json!({})), "limit-range", "LimitRange sizes gives it a limit of 200m"),
        (cpu("2", json!({"cpu": 1})), cpu("2", json!({"cpu": 2})), "invalid-resources", "above its limit of 1"),
        (with("priorityClassName", "hihg"), with("priorityClassName", "high"), "priority-class", "did you mean high?"),
        (with("runtimeClassName", "gvisr"), with("runtimeClassName", "gvisor"), "runtime-class", "mean gvisor?"),
    ] {
        let [bad, good] = [bad, good].map(|pod| workload("Deployment", pod));
        let world = World::new(cluster.clone());
        world.check(&bad).never(code).says(words);
        assert_has(&world.create(&bad).admitted().warnings, words);
        world.check(&good).fits(&["n1"]);
        world.create(&good).untouched();

        let audit = |stored| Folder::new(cluster.clone().into_iter().chain([stored])).run("audit -o json");
        assert_eq!(column(&audit(bad).exits(1).json()["findings"], &["code"]), [code]);
        audit(good).exits(0);
    }
}

#[test]
fn a_class_is_missing_only_where_its_kind_was_read() {
    let world = World::new([node("n1")]);
    for field in ["priorityClassName", "runtimeClassName"] {
        let checked = world.check(&pod("default").spec(json!({field: "unseen"})));
        assert!(checked.allowed(), "{}", checked.text());
    }
    let critical = pod("default").spec(json!({"priorityClassName": "system-node-critical"}));
    World::new([node("n1"), priority_class("high", 1)]).check(&critical).fits(&["n1"]);
}

#[test]
fn a_quota_charges_what_kubernetes_charges() {
    let roomy = node("n1").offers("hugepages-2Mi", "1Gi").offers("example.com/accel", "4");
    let three = |resource, amount| {
        workload("Deployment", pod("default").needs(resource, amount))
            .spec(json!({"replicas": 3, "strategy": {"type": "Recreate"}}))
    };
    for (entry, hard, wanting, is_held) in [
        ("hugepages-2Mi", "100Mi", three("hugepages-2Mi", "100Mi"), true),
        ("hugepages-2Mi", "300Mi", three("hugepages-2Mi", "100Mi"), false),
        ("requests.example.com/accel", "1", three("example.com/accel", "1"), true),
        ("limits.example.com/accel", "1", three("example.com/accel", "1"), false),
        ("pods", "0", pod("default"), true),
        ("pods", "1", pod("default"), false),
    ] {
        let checked = World::new([roomy.clone(), replica_of("other", "n1"), quota(entry, hard, "0")]).check(&wanting);
        assert_eq!(checked.codes().contains(&"quota"), is_held, "{entry} {hard}: {}", checked.text());
    }
}

#[test]
fn a_quota_counts_the_extra_pod_of_a_rolling_update() {
    let web = workload("Deployment", pod("default"));
    let old = replica_of("web-old", "n1").label("app", "web").label("pod-template-hash", "old");
    let world = |hard| World::new([node("n1"), web.clone(), old.clone(), quota("pods", hard, "1")]);
    world("1").check(&web).says("ResourceQuota cap has no room for the extra pod");
    assert_eq!(world("2").check(&web).text(), "");
    assert_eq!(world("1").check(&web.clone().spec(json!({"strategy": {"type": "Recreate"}}))).text(), "");
}

#[test]
fn a_job_that_is_nearly_done_wants_only_its_last_pods() {
    let job = workload("Job", pod("default")).spec(json!({"parallelism": 5, "completions": 10}));
    let running = ["a", "b"].map(|name| pod("default").named(name).owned_by("Job", "web").on("n1"));
    for (succeeded, codes) in [(8, json!([])), (2, json!(["quota"]))] {
        let stored = job.clone().with(json!({"status": {"succeeded": succeeded}}));
        let folder = Folder::new(
            [node("n1"), namespace("default"), stored, quota("pods", "2", "2")].into_iter().chain(running.clone()),
        );
        assert_eq!(folder.run("check job/web -o json").json()["results"][0]["codes"], codes);
    }
}

#[test]
fn a_jobs_pods_have_the_labels_that_its_controller_adds() {
    let world = World::new([node("n1"), node("n2"), replica_of("other", "n1")]);
    for (key, name, placeable) in
        [("job-name", "web", 2), ("batch.kubernetes.io/job-name", "web", 2), ("job-name", "else", 5)]
    {
        let apart =
            pod("default").apart(json!({"labelSelector": {"matchLabels": {key: name}}, "topologyKey": HOSTNAME}));
        let checked = world.check(&workload("Job", apart).spec(json!({"parallelism": 5})));
        assert_eq!(checked.0["podSets"][0]["placeable"], placeable, "{key}={name}");
    }
}

#[test]
fn too_much_cpu_fails_check_while_a_device_may_yet_be_registered() {
    let world = World::new([node("n1")]);
    for (resource, amount) in [("cpu", "500"), ("memory", "1Ti")] {
        let large = workload("Deployment", pod("default").needs(resource, amount));
        world.check(&large).never("oversized");
        assert_has(&world.create(&large).admitted().warnings, "no node can ever run this pod");
        world.check(&workload("DaemonSet", pod("default").needs(resource, amount))).never("oversized");
        let expected = pod("default").needs(resource, amount).annotate("berth.dev/allow-pending", "true");
        world.check(&expected).warned("never", "oversized");
    }
    world.check(&pod("default").needs("example.com/accel", "1")).warned("never", "oversized");
}

#[test]
fn a_limit_range_holds_for_claims_and_for_fixes_but_not_for_a_pod_that_runs() {
    let world = |limit| World::new([node("n1"), limit_range(limit)]);
    let claims = world(json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}));
    let set = |size| {
        workload("StatefulSet", pod("default"))
            .spec(json!({"volumeClaimTemplates": [claims::volume_claim("data", "disk", size)]}))
    };
    claims.check(&set("10Gi")).never("limit-range").says("its claim data");
    claims.check(&set("1Gi")).fits(&["n1"]);

    let at_least_one = world(json!({"type": "Container", "min": {"cpu": "1"}}));
    assert_eq!(at_least_one.check(&sized(json!({"limits": {"cpu": 500}}))).never("oversized").0["fixes"], json!([]));
    let running = sized(json!({"limits": {"cpu": "100m"}})).on("n1").with(json!({"status": {"phase": "Running"}}));
    at_least_one.check(&running).fits(&["n1"]);
}

#[test]
fn a_pod_that_conflicts_with_its_runtime_class_fails_in_any_mode_and_keeps_its_breach() {
    let class = object("node.k8s.io/v1", "RuntimeClass", "gvisor");
    let class = class.with(json!({"scheduling": {"nodeSelector": {"disk": "hdd"}}}));
    let conflicting = pod("blog").selects("disk", "ssd").spec(json!({"runtimeClassName": "gvisor"}));
    for mode in ["enforce", "permissive", "audit"] {
        let cluster = tenants().into_iter().chain([node("s2").label("disk", "ssd"), class.clone()]);
        let world = World::with_policy(&format!("mode: {mode}"), cluster);
        let checked = world.check(&conflicting);
        assert_eq!((checked.verdict(), checked.allowed()), ("never", false), "{mode}");
        checked.says("conflicts with RuntimeClass gvisor");
        let trespassing = world.check(&conflicting.clone().tolerates("dedicated=team-a"));
        assert!(trespassing.codes().contains(&"foreign-toleration"), "{mode}");
    }
}

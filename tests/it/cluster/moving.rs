//! Taking a running cluster through the modes, moving a tenant and mending, with no pod left Pending.

use super::running;
use crate::support::plane::Plane;
use crate::support::*;

/// No kubelet runs to confirm that a pod has stopped.
fn quick(pod: Value) -> Value {
    pod.spec(json!({"terminationGracePeriodSeconds": 0}))
}

fn deployment(pod: Value, replicas: usize) -> Value {
    workload("Deployment", quick(pod)).spec(json!({"replicas": replicas}))
}

/// Waits until the namespace `shop` is in this mode, by what a pod there meets.
fn set_mode(plane: &Plane, mode: &str) {
    plane.install_with(&json!({"policy": {"mode": mode}}));
    eventually(&format!("{mode} mode is in force"), || {
        let answer = plane.dev().dry_run(&pod("shop").named("probe").on("nowhere").annotate("berth.dev/probe", ""));
        let seen = match (answer.status, answer.warnings()) {
            (403, _) => "enforce",
            (201, text) if text.contains("would deny") && text.contains("reached mutate") => "permissive",
            (201, text) if !text.contains("would") && !text.contains("reached mutate") => "audit",
            _ => "",
        };
        (seen == mode).then_some(())
    });
}

fn make_anew(plane: &Plane, namespace: &str, app: &str) {
    plane.pods(namespace, app).iter().for_each(|pod| drop(plane.admin().delete(&url_of(pod))));
}

#[test]
fn a_running_cluster_goes_from_audit_to_enforce_and_back() {
    let plane = Plane::start().with_scheduler(json!({})).with_controllers();
    plane.add([node("a1").label("pool", "a"), node("s1"), namespace("shop"), namespace("blog")]);
    plane.add([
        deployment(pod("shop").selects("pool", "a"), 2),
        workload("DaemonSet", quick(pod("shop").named("agent"))),
    ]);
    plane.await_placed("shop", "web", &["a1", "a1"]);
    plane.install();
    let server = plane.serve(&[]);
    set_mode(&plane, "audit");

    assert_has(plane.berth("dedicate team-a --nodes a1 -n shop --yes").exits(1).err, "give --allow-stranded");
    let accepting = "dedicate team-a --nodes a1 -n shop --allow-stranded --allow-daemon-evictions";
    let asked = plane.berth_answering(accepting, "y\nn\n").exits(1);
    assert_has(asked.out, "First go to permissive mode");
    assert_has(asked.err, "Apply all the same?");
    assert_eq!(plane.admin().get("/api/v1/nodes/a1")["spec"].get("taints"), None);

    set_mode(&plane, "permissive");
    plane.berth_answering("dedicate team-a --nodes a1 -n shop --allow-daemon-evictions", "y\n").exits(0);
    assert_has(plane.berth("repair --yes").exits(1).out, "would lose 1 pod, on s1");
    assert_has(
        plane.berth("repair --yes --allow-daemon-evictions").exits(0).out,
        "tainted 0 nodes and patched 1 DaemonSet",
    );
    let all_run = || {
        make_anew(&plane, "shop", "web");
        plane.await_placed("shop", "web", &["a1", "a1"]);
        plane.await_placed("shop", "agent", &["a1"]);
    };
    all_run();
    assert_has(plane.berth("doctor -n shop").exits(0).out, "is pinned to team-a");
    for mode in ["enforce", "permissive"] {
        set_mode(&plane, mode);
        all_run();
    }

    // With berth down as well, pods are admitted without their toleration, so the taints have to go.
    drop(server);
    make_anew(&plane, "shop", "web");
    plane.await_placed("shop", "web", &["Pending", "Pending"]);
    assert_has(plane.berth("repair --evict --yes").exits(1).err, "berth does not patch the pods of namespace shop now");
    plane.run("kubectl", "taint nodes -l dedicated=team-a dedicated:NoSchedule-", "").exits(0);
    plane.await_placed("shop", "web", &["a1", "a1"]);
    let server = plane.replica(&[]).ready();
    plane.front.route_to(&[server.port]);
    set_mode(&plane, "permissive");
    eventually("the taint is back", || plane.admin().get("/api/v1/nodes/a1")["spec"].get("taints").map(drop));
    all_run();

    assert_has(plane.berth("dedicate team-a --undo --yes").exits(0).out, "and patched 1 DaemonSet");
    set_mode(&plane, "audit");
    make_anew(&plane, "shop", "web");
    plane.await_placed("shop", "web", &["a1", "a1"]);
    plane.await_placed("shop", "agent", &["a1", "s1"]);
    plane.berth("audit").exits(0);
}

#[test]
fn a_tenant_moves_with_its_deployment_and_its_daemon_set() {
    let (plane, _server) = &running(&[]);
    let on_a1 = json!([{"weight": 100, "preference": term(&[&format!("{HOSTNAME} In a1")])}]);
    let web = pod("shop").spec(json!({"affinity": {"nodeAffinity": {PREFERRED: on_a1}}}));
    plane.add([tenant("stays", "team-a"), deployment(web, 3)]);
    // As a GitOps controller syncs. The generation counts the times that the pods are restarted.
    let agent = workload("DaemonSet", quick(pod("shop").named("agent").tolerates("spot")));
    let sync = || {
        plane.run("kubectl", "apply --server-side -o json -f -", &agent.to_string()).exits(0).json()["metadata"]["generation"].take()
    };
    assert_eq!([sync(), sync()], [1, 1]);
    plane.await_placed("shop", "agent", &["a1", "a2"]);
    plane.await_placed("shop", "web", &["a1", "a1", "a1"]);

    assert_has(plane.berth("dedicate team-b -n shop --move --dry-run").exits(1).out, "leaves a1, a2; takes b1");
    let declined = plane.berth_answering("dedicate team-b -n shop --move --allow-daemon-evictions", "n\n");
    assert_has(declined.exits(1).err, "answer y");
    assert_has(
        plane.berth("dedicate team-b -n shop --move --yes --allow-daemon-evictions").exits(0).out,
        "1 namespace, and patched 1 DaemonSet",
    );
    plane.await_placed("shop", "agent", &["b1"]);
    assert_eq!(sync(), 2);
    assert_has(plane.berth("dedicate team-b -n shop --move --yes").exits(0).out, "nothing to change");

    assert_has(plane.berth("repair --yes").exits(0).out, "3 pods in the wrong place: give --evict");
    let moved = plane.as_if_with_kubelets(|| plane.berth("repair --evict --yes")).exits(0).out;
    assert_eq!(moved.matches("replaced on b1").count(), 3, "{moved}");
    plane.await_placed("shop", "web", &["b1", "b1", "b1"]);
    assert_has(plane.berth("repair --evict --yes").exits(0).out, "nothing to change");
    plane.berth("audit").exits(0);
}

#[test]
fn repair_holds_to_a_disruption_budget_and_leaves_a_pod_with_a_claim() {
    let (plane, _server) = &running(&[]);
    plane.add([node("a3").label("late", "yes")]);
    let there = |name| {
        pod("blog").named(name).spec(
            json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 100, "preference": term(&["late Exists"])}]}}}),
        )
    };
    plane.add([deployment(there("web"), 2), deployment(there("free"), 1), workload("StatefulSet", there("db"))]);
    let claim = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    plane.add([claims::storage_class("standard", claims::DISKS), claims::volume_claim("data", "standard", "1Gi")]);
    plane.add([there("db").named("db-0").spec(claim).owned_by("StatefulSet", "db").on("a3")]);
    plane.await_placed("blog", "web", &["a3", "a3"]);
    plane.await_placed("blog", "free", &["a3"]);
    plane.pods("blog", "web").iter().for_each(|pod| plane.mark_ready(pod));
    let budget = object("policy/v1", "PodDisruptionBudget", "web")
        .within("blog")
        .spec(json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}));
    plane.add([budget.clone()]);
    let allow_one = || {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2});
        plane.admin().patch(&format!("{}/status", url_of(&budget)), &json!({"status": status})).accepted();
    };
    allow_one();
    plane.run("kubectl", "label node a3 dedicated=team-a", "").exits(0);

    let first = plane.as_if_with_kubelets(|| plane.berth("repair --evict --yes --timeout 8s")).exits(1).out;
    for part in ["it has a volume or device claim", "stays: Cannot evict pod", "moved 2 of 3 pods; 1 had to stay"] {
        assert_has(&first, part);
    }
    plane.await_placed("blog", "web", &["a3", "s1"]);
    allow_one();
    assert_has(plane.as_if_with_kubelets(|| plane.berth("repair --evict --yes")).exits(0).out, "moved 1 of 1 pod");
    plane.await_placed("blog", "web", &["s1", "s1"]);
    assert_has(plane.berth("repair --evict --yes").exits(0).out, "nothing to change");
}

#[test]
fn repair_shares_a_budget_between_controllers_and_goes_past_the_pods_that_it_must_leave() {
    let (plane, _server) = &running(&[]);
    plane.add([node("a3").label("late", "yes")]);
    let there = |name| {
        let preferred = json!([{"weight": 100, "preference": term(&["late Exists"])}]);
        pod("blog").named(name).spec(json!({"affinity": {"nodeAffinity": {PREFERRED: preferred}}}))
    };
    let scratch = there("web").spec(json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}));
    let step = there("step").spec(json!({"restartPolicy": "Never"})).owned_by("Workflow", "build").on("a3");
    plane.add([deployment(there("covered"), 1), deployment(there("api"), 1), deployment(scratch, 1), step]);
    for app in ["covered", "api", "web"] {
        plane.await_placed("blog", app, &["a3"]);
        plane.mark_ready(&plane.pods("blog", app)[0]);
    }
    let budget = |name, apps: &[&str]| {
        let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]});
        object("policy/v1", "PodDisruptionBudget", name)
            .within("blog")
            .spec(json!({"minAvailable": 1, "selector": selector}))
    };
    let shared = budget("shared", &["api", "web"]);
    plane.add([shared.clone(), budget("one", &["covered"]), budget("two", &["covered"])]);
    let allow_one = || {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2});
        plane.admin().patch(&format!("{}/status", url_of(&shared)), &json!({"status": status})).accepted();
    };
    allow_one();
    plane.run("kubectl", "label node a3 dedicated=team-a", "").exits(0);

    let out = std::thread::scope(|scope| {
        scope.spawn(|| {
            plane.await_placed("blog", "api", &["s1"]);
            allow_one();
        });
        plane.as_if_with_kubelets(|| plane.berth("repair --evict --yes --delete-local-data")).exits(1).out
    });
    for part in [
        "Pod blog/step\n  it runs to completion",
        "will lose the data in an emptyDir volume",
        "more than one PodDisruptionBudget",
        "moved 2 of 3 pods; 1 had to stay",
    ] {
        assert_has(&out, part);
    }
}

#[test]
fn repair_takes_no_second_pod_of_a_workload_until_the_first_is_ready_again() {
    let (plane, _server) = &running(&[]);
    let scratch = pod("blog").named("cache").spec(json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}));
    plane.add([deployment(pod("blog"), 3), deployment(scratch, 1)]);
    plane.await_placed("blog", "web", &["s1", "s1", "s1"]);
    plane.await_placed("blog", "cache", &["s1"]);
    plane.pods("blog", "web").iter().for_each(|pod| plane.mark_ready(pod));
    plane.berth("dedicate team-b -n blog --yes").exits(0);

    assert_has(plane.berth("repair --evict --yes --timeout 3s").exits(1).err, "so no more are evicted");
    plane.await_placed("blog", "web", &["b1", "s1", "s1"]);
    assert_has(plane.berth("repair --evict --yes").exits(1).out, "stays: its workload has only 2 of 3 pods Ready");
    plane.await_placed("blog", "web", &["b1", "s1", "s1"]);

    plane.pods("blog", "web").iter().for_each(|pod| plane.mark_ready(pod));
    let moved = plane.as_if_with_kubelets(|| plane.berth("repair --evict --yes")).exits(0).out;
    let steps: Vec<_> = moved
        .lines()
        .filter(|line| line.starts_with("[") && line.contains("] pod "))
        .map(|line| line.rsplit(": ").next().unwrap())
        .collect();
    assert_eq!(steps, ["evicted", "replaced on b1", "evicted", "replaced on b1"]);
    plane.await_placed("blog", "cache", &["s1"]);
}

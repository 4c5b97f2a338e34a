//! What each kind of request meets while berth is down.

use super::routes::by_relabelling_the_namespace;
use crate::support::http::Response;
use crate::support::plane::Plane;
use crate::support::*;

#[track_caller]
pub fn assert_fails_closed(response: &Response) {
    response.refused(500, "failed calling webhook");
    assert_has(response.text(), ".berth.dev");
}

/// How many calls to berth the API server has attempted.
pub fn calls(plane: &Plane) -> u64 {
    let metrics = plane.admin().send("GET", "/metrics", None).text();
    let series = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_admission_webhook_request_total") && line.contains(".berth.dev"));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

fn held(namespace: &str) -> Value {
    pod(namespace).named("held").spec(json!({"schedulerName": "by-hand"}))
}

/// A pod from before berth, on a node that its namespace may not use.
fn old(name: &str) -> Value {
    pod("shop").named(name).on("s1").with(json!({"metadata": {"finalizers": ["example.com/hold"]}}))
}

fn unfinalize(plane: &Plane, name: &str) {
    let patch = json!({"metadata": {"finalizers": null, "labels": {"a": "b"}}});
    assert_eq!(plane.dev().patch(&url_of(&old(name)), &patch).accepted()["spec"].get("affinity"), None);
}

/// A cluster whose berth has been up, and is down now.
fn outage() -> Plane {
    let plane = Plane::start();
    let trials = ["warn", "audit"].map(|mode| tenant(mode, "team-a").label("berth.dev/mode", mode));
    let others = [namespace("cert-manager"), old("up"), old("down"), held("blog"), held("shop")];
    plane.add(tenants().into_iter().chain(trials).chain(others));
    plane.install();
    let _server = plane.serve(&[]);
    unfinalize(&plane, "up");
    plane.front.route_to(&[]);
    plane
}

#[test]
fn what_a_cluster_needs_to_recover_is_never_sent_to_berth() {
    let plane = outage();
    let dev = plane.dev();
    let before = calls(&plane);
    for exempt in ["kube-system", "cert-manager"] {
        plane.admin().create(&pod(exempt).on("a1").tolerates("")).accepted();
    }
    unfinalize(&plane, "down");
    dev.delete(&url_of(&old("up"))).accepted();
    assert_eq!(calls(&plane), before);
}

#[test]
fn with_berth_down_what_cannot_breach_isolation_is_admitted() {
    let plane = outage();
    let dev = plane.dev();
    let before = calls(&plane);
    dev.create(&pod("blog").tolerates("gpu").tolerates("dedicated:PreferNoSchedule")).accepted();
    assert!(calls(&plane) > before);
    dev.add_toleration(&pod("blog"), "spot").accepted();
    plane.user("scheduler").bind(&held("shop"), "a1", false).accepted();
    for kind in ["Deployment", "StatefulSet", "CronJob"] {
        plane.admin().create(&workload(kind, pod("shop"))).accepted();
    }
    dev.create(&workload("DaemonSet", pod("blog").tolerates("gpu"))).accepted();
    for trial in ["warn", "audit"] {
        dev.create(&pod(trial).on("b1").tolerates("")).accepted();
    }
}

#[test]
fn with_berth_down_what_isolation_depends_on_is_refused() {
    let plane = outage();
    let dev = plane.dev();
    dev.create(&pod("blog")).accepted();
    assert_fails_closed(&dev.create(&pod("shop")));
    assert_fails_closed(&dev.create(&pod("blog").named("named").on("s1")));
    for reaching in ["", "dedicated", "dedicated=team-a:NoSchedule", ":NoExecute"] {
        assert_fails_closed(&dev.create(&pod("blog").named("reaching").tolerates(reaching)));
        assert_fails_closed(&dev.add_toleration(&pod("blog"), reaching));
    }
    let buried = (0..500).fold(pod("blog").named("buried"), |pod, at| pod.tolerates(&format!("k{at}")));
    assert_fails_closed(&dev.create(&buried.tolerates("")));
    plane.let_dev_bind_in(&["blog"]);
    for legacy in [false, true] {
        assert_fails_closed(&dev.bind(&held("blog"), "s1", legacy));
    }
    assert_fails_closed(&dev.nominate(&held("blog"), "s1"));
    by_relabelling_the_namespace(&plane);
}

#[test]
fn doctor_finds_an_outage_and_deleting_the_registrations_ends_it() {
    let plane = outage();
    let dev = plane.dev();
    let doctor = plane.berth("doctor").exits(1).out;
    assert_has(
        &doctor,
        "FAIL reached: in namespace default a pod was admitted without berth's mutate webhook answering",
    );
    assert_has(&doctor, "firewall");

    // The last resort.
    plane.run("kubectl", "delete mutatingwebhookconfiguration,validatingwebhookconfiguration berth", "").exits(0);
    eventually("a tenant's pod is admitted", || (dev.create(&pod("shop")).status == 201).then_some(()));
}

#[test]
fn the_registrations_follow_the_charts_policy() {
    let plane = Plane::start();
    plane.add([
        namespace("blog"),
        namespace("ops"),
        namespace("strict").label("berth.dev/mode", "enforce"),
        namespace("shop").label("tenant", "a"),
    ]);
    let awaits = |expected: [bool; 5]| {
        let pods = [
            pod("blog"),
            pod("blog").tolerates("tenant=a"),
            pod("shop"),
            pod("ops").tolerates(""),
            pod("strict").tolerates(""),
        ];
        eventually(&format!("{expected:?} are admitted"), || {
            (pods.each_ref().map(|pod| plane.dev().dry_run(pod).status == 201) == expected).then_some(())
        });
    };
    let policy =
        |more| json!({"policy": {"key": "tenant", "extraExemptNamespaces": ["ops"]}}).with(json!({"policy": more}));
    plane.install_with(&policy(json!({})));
    awaits([true, false, false, true, false]);
    plane.install_with(&policy(json!({"mode": "audit"})));
    awaits([true, true, true, true, false]);
    plane.install_with(&policy(json!({"defaultGroup": "commons"})));
    awaits([false, false, false, true, false]);
    assert_has(plane.berth("doctor").out, "ok   registrations: the 9 mutating webhooks agree with the policy");

    let escape = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": requirement("control-plane NotIn true")}]);
    plane
        .admin()
        .patch("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/berth", &escape)
        .accepted();
    assert_has(plane.berth("doctor").exits(1).out, "selects by the namespace label control-plane");
}

#[test]
fn whoever_may_bind_in_kube_system_is_checked_in_full_and_goes_on_while_berth_is_down() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([held("shop"), held("blog")]));
    plane.install();
    plane.let_dev_bind_in(&["shop", "blog", "kube-system"]);
    let (server, dev) = (plane.serve(&[]), plane.dev());
    for legacy in [false, true] {
        dev.bind(&held("shop"), "s1", legacy).refused(403, "may not use");
        dev.bind(&held("blog"), "a1", legacy).refused(403, "may not use");
    }
    dev.nominate(&held("shop"), "b1").refused(403, "may not use");
    drop(server);
    dev.nominate(&held("shop"), "a1").accepted();
    dev.bind(&held("shop"), "a1", false).accepted();
    dev.bind(&held("blog"), "s1", true).accepted();
}

#[test]
fn with_berth_down_a_daemon_set_keeps_its_template_and_a_new_node_gets_its_agents() {
    let plane = Plane::start().with_scheduler(json!({})).with_controllers();
    plane.add(tenants());
    plane.install();
    let server = plane.serve(&[]);
    let daemon_set = |pod: Value, name| workload("DaemonSet", pod.named(name));
    let (own, shared) =
        (daemon_set(pod("shop").tolerates("spot"), "own"), daemon_set(pod("blog").tolerates(""), "logs"));
    let sync = |manifest: &Value| plane.run("kubectl", "apply --server-side -f -", &manifest.to_string());
    for manifest in [&own, &shared, &daemon_set(pod("blog").tolerates("dedicated=team-b"), "intruder")] {
        sync(manifest).exits(0);
    }
    plane.await_placed("shop", "own", &["a1", "a2"]);
    plane.await_placed("blog", "logs", &["s1"]);

    drop(server);
    // This sync would put the manifest's tolerations in the place of those that berth has added to.
    assert_has(sync(&own).exits(1).err, "failed calling webhook");
    assert_fails_closed(&plane.dev().create(&daemon_set(pod("blog").tolerates(""), "new")));
    plane.dev().patch(&url_of(&own), &json!({}).label("team", "x")).accepted();
    plane.add([group_node("a3", "team-a"), node("s2")]);
    plane.await_placed("shop", "own", &["a1", "a2", "a3"]);
    plane.await_placed("blog", "logs", &["s1", "s2"]);

    let forged = pod("blog").tolerates("").owned_by("DaemonSet", "logs").annotate("berth.dev/added", "none");
    assert_fails_closed(&plane.dev().create(&forged));
    eventually("the intruder's controller is turned away", || {
        let events = plane.admin().get("/api/v1/namespaces/blog/events?fieldSelector=involvedObject.name%3Dintruder");
        events.to_string().contains("failed calling webhook").then_some(())
    });
    assert_eq!(plane.pods("blog", "intruder"), [Value::Null; 0]);
}

#[test]
fn the_next_sync_mends_a_template_that_was_stored_while_berth_failed_open() {
    let plane = Plane::start().with_scheduler(json!({})).with_controllers();
    plane.add(tenants());
    plane.install_with(&json!({"policy": {"mode": "permissive"}}));
    let server = plane.serve(&[]);
    let manifest =
        workload("DaemonSet", pod("shop").tolerates("spot").spec(json!({"terminationGracePeriodSeconds": 0})));
    let sync =
        || drop(plane.run("kubectl", "apply --server-side --force-conflicts -f -", &manifest.to_string()).exits(0));
    let tolerations = || items(&plane.admin().get(&url_of(&manifest))["spec"]["template"]["spec"]["tolerations"]).len();
    sync();
    drop(server);
    sync();
    assert_eq!(tolerations(), 1);
    let _server = plane.serve(&[]);
    sync();
    assert_eq!(tolerations(), 2);
    plane.await_placed("shop", "web", &["a1", "a2"]);
}

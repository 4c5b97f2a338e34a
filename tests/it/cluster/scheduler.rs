//! The scheduler's own Bindings, and nominated nodes.

use std::net::TcpListener;

use super::outage::calls;
use crate::support::plane::Plane;
use crate::support::*;

/// Waits until the scheduler has been refused, and returns with the pod still unbound.
fn await_refusal(plane: &Plane, pod: &Value) {
    let stored = eventually("the Binding is refused", || {
        let stored = plane.admin().get(&url_of(pod));
        assert_eq!(stored["spec"].get("nodeName"), None);
        Some(stored)
            .filter(|stored| stored["status"].to_string().contains("the node that the scheduler picked is dedicated"))
    });
    assert!(!stored["status"]["conditions"][0]["message"].as_str().unwrap().contains("team-"));
}

fn preferring(pod: Value, node: &str) -> Value {
    pod.push(
        &["spec", "affinity", "nodeAffinity", PREFERRED],
        json!({"weight": 100, "preference": term(&[&format!("{HOSTNAME} In {node}")])}),
    )
}

#[test]
fn no_pod_is_scheduled_onto_another_groups_taint_whatever_came_first() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install_with(&json!({"policy": {"repairNodes": false}}));
    let plane = &plane.with_scheduler(json!({})).with_controllers();
    let _server = plane.serve(&[]);
    let dev = plane.dev();
    let lands_on = |pod: &Value| {
        eventually("it is bound", || plane.admin().get(&url_of(pod))["spec"]["nodeName"].as_str().map(str::to_owned))
    };

    // The label comes late.
    let roaming = preferring(pod("blog").named("roaming").tolerates(""), "late");
    plane.add([node("late").taint("dedicated=team-a:NoSchedule")]);
    dev.create(&roaming).accepted();
    await_refusal(plane, &roaming);
    plane.run("kubectl", "label node late dedicated=team-a", "").exits(0);
    assert_eq!(lands_on(&roaming), "s1");

    // A fence that lists the groups, and a toleration, are older than the group. So is an open fence, which holds.
    let roaming = pod("blog").tolerates("").gated();
    let older = [
        roaming.clone().named("listed").requires(&["dedicated NotIn team-a,team-b"]),
        pod("blog").named("named").tolerates("dedicated=team-c").gated(),
    ]
    .map(|pod| preferring(pod, "c1"));
    let fenced = preferring(roaming.named("fenced"), "c1");
    older.iter().chain([&fenced]).for_each(|pod| drop(dev.create(pod).accepted()));
    plane.add([tenant("new", "team-c"), group_node("c1", "team-c")]);
    eventually("the group is guarded", || {
        (dev.dry_run(&pod("blog").tolerates("dedicated=team-c")).status == 403).then_some(())
    });
    for pod in &older {
        dev.patch(&url_of(pod), &json!({"spec": {"schedulingGates": null}})).accepted();
        await_refusal(plane, pod);
    }
    dev.patch(&url_of(&fenced), &json!({"spec": {"schedulingGates": null}})).accepted();
    assert_eq!(lands_on(&fenced), "s1");

    // A label alone refuses nothing, and a group's own pods pass.
    plane.add([node("bare").label("dedicated", "team-a")]);
    for (pod, node) in [(preferring(pod("blog"), "bare"), "bare"), (pod("new"), "c1")] {
        dev.create(&pod).accepted();
        assert_eq!(lands_on(&pod), node);
    }
}

#[test]
fn scheduling_goes_on_while_berth_hangs_and_the_check_can_be_turned_off() {
    let plane = Plane::start();
    let held = |name| pod("blog").named(name).spec(json!({"schedulerName": "by-hand"}));
    plane.add(tenants().into_iter().chain(["hanging", "off"].map(held)));
    plane.install();
    let server = plane.serve(&[]);
    let scheduler = plane.user("scheduler");
    scheduler.bind(&held("hanging"), "a1", false).refused(403, "the node that the scheduler picked");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    plane.front.route_to(&[silent.local_addr().unwrap().port()]);
    drop(server);
    scheduler.bind(&held("hanging"), "a1", false).accepted();

    plane.install_with(&json!({"checkSchedulerBindings": false}));
    let dry_run = format!("{}/binding?dryRun=All", url_of(&held("off")));
    eventually("a Binding is not sent", || {
        let before = calls(&plane);
        scheduler.send("POST", &dry_run, Some(&binding("blog", "off", "a1"))).accepted();
        (calls(&plane) == before).then_some(())
    });
}

#[test]
fn only_a_scheduler_may_nominate_another_groups_node_and_a_kubelets_updates_are_not_sent() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    plane.grant("status", json!({"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}));
    let _server = plane.serve(&[]);
    let (dev, waiting, bound) = (plane.dev(), pod("blog").gated(), pod("shop").on("a1"));
    plane.add([waiting.clone(), bound.clone()]);
    for node in ["a1", "not-yet"] {
        dev.nominate(&waiting, node).refused(403, "status.nominatedNodeName names");
    }
    dev.nominate(&waiting, "s1").accepted();

    let before = calls(&plane);
    plane.user("scheduler").nominate(&waiting, "a1").accepted();
    dev.patch(&format!("{}/status", url_of(&waiting)), &json!({"status": {"message": "still nominated"}})).accepted();
    dev.nominate(&waiting, "").accepted();
    plane
        .user("kubelet-a1")
        .patch(&format!("{}/status", url_of(&bound)), &json!({"status": {"phase": "Running"}}))
        .accepted();
    assert_eq!(calls(&plane), before);
}

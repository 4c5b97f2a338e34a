//! What the real API server and controllers do with a pod before the scheduler sees it.

use crate::creation::{limit_range, sized};
use crate::support::plane::Plane;
use crate::support::*;

#[test]
fn berth_refuses_exactly_the_pods_that_the_api_server_does() {
    let plane = Plane::start();
    let limits = [
        json!({"type": "Container", "default": {"cpu": "200m"}}),
        json!({"type": "Container", "defaultRequest": {"cpu": "500m"}}),
        json!({"type": "Container", "min": {"cpu": "300m"}}),
        json!({"type": "Container", "max": {"cpu": "500m"}}),
        json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}),
        json!({"type": "Pod", "min": {"cpu": "300m"}}),
        json!({"type": "Pod", "max": {"cpu": "1"}}),
    ];
    let amounts = [json!({}), json!({"cpu": "100m"}), json!({"cpu": "400m"}), json!({"cpu": "600m"})];
    let mut pods = Vec::new();
    plane.add([node("n1"), priority_class("high", 1)]);
    for (at, limit) in limits.into_iter().enumerate() {
        let name = format!("range-{at}");
        plane.add([namespace(&name), limit_range(limit).within(&name)]);
        for (requests, limits) in amounts.iter().flat_map(|one| amounts.iter().map(move |other| (one, other))) {
            let alone = sized(json!({"requests": requests, "limits": limits})).within(&name);
            pods.extend([alone.clone().needs("cpu", "500m"), alone]);
        }
    }
    for class in [
        json!({"priorityClassName": "high"}),
        json!({"priorityClassName": "low"}),
        json!({"runtimeClassName": "gvisor"}),
    ] {
        pods.push(pod("default").spec(class));
    }

    let accel = |amount: u32| json!({"example.com/accel": amount});
    for limits in [json!({}), accel(1), accel(2)] {
        pods.push(sized(json!({"requests": accel(1), "limits": limits})));
    }
    for (own, of_a_container) in [("requests", "requests"), ("limits", "limits"), ("limits", "requests")] {
        let sized_as = |cpu| sized(json!({of_a_container: {"cpu": cpu}})).spec(json!({"resources": {own: {"cpu": 2}}}));
        // Before 1.34 the API server drops a pod's own resources.
        let is_kept = |pod: &Value| !plane.admin().dry_run(pod).json()["spec"]["resources"].is_null();
        pods.extend(is_kept(&sized_as(1)).then(|| [1, 3].map(sized_as)).into_iter().flatten());
    }

    let report = plane.berth_answering("check -f - -o json", &list(pods.clone()).to_string()).exits(1).json();
    let mut refused = 0;
    for (pod, result) in pods.iter().zip(items(&report["results"])) {
        let answer = plane.admin().dry_run(pod);
        assert_eq!(result["allowed"], answer.status == 201, "{pod}\n{}\n{}", result["message"], answer.text());
        if answer.status != 201 {
            assert_has(result["message"].as_str().unwrap(), "the API server will refuse this pod");
            refused += 1;
        }
    }
    assert!((50..pods.len() - 50).contains(&refused), "{refused} of {}", pods.len());
}

#[test]
fn berth_knows_what_the_controllers_label_charge_and_report() {
    let plane = Plane::start().with_these_controllers("deployment,replicaset,job,resourcequota");
    let quota = object("v1", "ResourceQuota", "cap").within("blog").spec(json!({"hard": {"pods": "1"}}));
    plane.add([node("n1"), namespace("blog"), quota.clone()]);

    // Its pod has no node, and so is in nobody's way.
    let job = workload("Job", pod("default").gated());
    plane.add([job]);
    let made = eventually("the Job's pod", || plane.pods("default", "web").pop());
    for key in made["metadata"]["labels"].as_object().unwrap().keys() {
        let term = json!({"labelSelector": {"matchExpressions": [{"key": key, "operator": "Exists"}]}, "topologyKey": HOSTNAME});
        let two = workload("Job", pod("default").named("two").apart(term)).spec(json!({"parallelism": 2}));
        let report = plane.berth_answering("check -f - -o json", &two.to_string()).json();
        assert_eq!(report["results"][0]["podSets"][0]["placeable"], 1, "{key}");
    }

    let used = || plane.admin().get(&url_of(&quota))["status"]["used"]["pods"].clone();
    eventually("the quota's status", || (used() == "0").then_some(()));
    let web = workload("Deployment", pod("blog"));
    plane.add([web.clone()]);
    eventually("the first pod", || (used() == "1").then_some(()));
    plane.pods("blog", "web").iter().for_each(|pod| plane.mark_ready(pod));
    let next = workload("Deployment", pod("blog").label("release", "2"));
    assert_has(plane.berth_answering("check -f -", &next.to_string()).out, "no room for the extra pod");
    plane.admin().patch(&url_of(&web), &next).accepted();
    eventually("the controller's failure", || {
        plane.berth("check deployment/web -n blog").out.contains("exceeded quota").then_some(())
    });
    assert_has(plane.berth("audit").out, "exceeded quota: cap");
}

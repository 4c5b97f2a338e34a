//! `placeable` and `--drain`, held against the real scheduler, controllers and Eviction API.

use crate::support::plane::Plane;
use crate::support::*;

fn start() -> Plane {
    let plane = Plane::start();
    let zoned = [("n1", "a"), ("n2", "a"), ("n3", "b"), ("n4", "c")].map(|(name, zone)| node(name).label(ZONE, zone));
    plane.add(zoned.into_iter().chain([node("cp").label(ZONE, "c").taint("control:NoSchedule")]));
    plane.with_scheduler(json!({})).with_these_controllers("deployment,replicaset,daemonset,disruption")
}

fn replicas(app: &str, count: usize, change: impl FnOnce(Value) -> Value) -> Value {
    workload("Deployment", change(pod("default").named(app))).spec(json!({"replicas": count}))
}

fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

/// Waits until an app has this many pods, and the scheduler has had its say on each.
fn settled(plane: &Plane, app: &str, count: usize) -> Vec<Value> {
    eventually(&format!("the scheduler has tried every pod of {app}"), || {
        let pods = plane.pods("default", app);
        let is_tried =
            |pod: &Value| node_of(pod).is_some() || pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        (pods.len() == count && pods.iter().all(is_tried)).then_some(pods)
    })
}

#[test]
fn the_scheduler_binds_as_many_replicas_as_berth_says() {
    let plane = start();
    let listening = |mut pod: Value| {
        pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
        pod
    };
    let mut counts = Vec::new();
    // Each finds the pods of those before it.
    for workload in [
        replicas("spread", 7, |pod| pod.spread("spread", HOSTNAME)),
        replicas("apart", 5, |pod| pod.apart(pod_term("apart", ZONE)).needs("cpu", "3")),
        replicas("ports", 6, listening),
        replicas("zones", 12, |pod| pod.spread("zones", ZONE).needs("cpu", "2")),
        workload("DaemonSet", pod("default").named("agent").tolerates("").needs("cpu", "2")),
        replicas("room", 12, |pod| pod.needs("cpu", "1")),
    ] {
        let app = workload["metadata"]["name"].as_str().unwrap();
        let said =
            plane.berth_answering("check -f - -o json", &workload.to_string()).exits(0).json()["results"][0]["podSets"]
                [0]
            .take();
        plane.add([workload.clone()]);
        let wanted = said["replicas"].as_u64().unwrap() as usize;
        let bound = || settled(&plane, app, wanted).iter().filter_map(node_of).count();
        eventually(&format!("{app} has {said}"), || (said["placeable"] == bound()).then_some(()));
        // With its pods in place, they are taken out first.
        let again = plane.berth_answering("check -f - -o json", &workload.to_string()).json()["results"][0]["podSets"]
            [0]
        .take();
        assert_eq!((&again["placeable"], bound()), (&said["placeable"], said["placeable"].as_u64().unwrap() as usize));
        counts.push((bound(), wanted));
    }
    assert!(counts.iter().all(|(bound, wanted)| 0 < *bound && bound < wanted), "{counts:?}");
}

/// Plays the kubelet: a bound pod becomes ready, and one that is being deleted goes.
fn play_kubelet(plane: &Plane) {
    for pod in items(&plane.admin().get("/api/v1/namespaces/default/pods")["items"]) {
        let url = format!("/api/v1/namespaces/default/pods/{}", pod["metadata"]["name"].as_str().unwrap());
        if pod["metadata"]["deletionTimestamp"].is_string() {
            plane.admin().delete(&url);
        } else if node_of(pod).is_some() && pod["status"]["phase"] != "Running" {
            let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            plane.admin().patch(&format!("{url}/status"), &status);
        }
    }
}

#[test]
fn the_eviction_api_lets_go_of_the_pods_that_berth_says() {
    let plane = start();
    let pair = |app: &str| replicas(app, 2, |pod| pod.selects(ZONE, "a").apart(pod_term(app, HOSTNAME)));
    let preferring = |pod: Value| {
        pod.push(
            &["spec", "affinity", "nodeAffinity", PREFERRED],
            json!({"weight": 100, "preference": term(&[&format!("{ZONE} In a")])}),
        )
    };
    plane.add([pair("stuck"), pair("frozen"), pair("twice"), pair("free"), replicas("moves", 3, preferring)]);
    let limits = [("stuck", 1), ("frozen", 0), ("twice", 2), ("moves", 1)];
    plane.add(limits.map(|(app, most)| budget("default", app, json!({"maxUnavailable": most}))));
    plane.add([budget("default", "twice", json!({"maxUnavailable": 2})).named("twice-more")]);
    let status = |app: &str| {
        plane.admin().get(&format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{app}"))["status"].take()
    };
    eventually("every pod is ready, and counted", || {
        play_kubelet(&plane);
        // Of two budgets over one pod, the controller keeps only one up to date.
        let is_counted = [("stuck", 2), ("frozen", 2), ("moves", 3)]
            .iter()
            .all(|(app, pods)| status(app)["currentHealthy"] == *pods);
        let is_running = |app: &&str| settled(&plane, app, 2).iter().all(|pod| pod["status"]["phase"] == "Running");
        (is_counted && ["free", "twice"].iter().all(is_running)).then_some(())
    });

    let report = plane.berth(&format!("whatif -l {ZONE}=a --drain -o json")).exits(1).json();
    assert_eq!(report["notChecked"], json!([]));
    let app_of = |name: &str| name.split('-').next().unwrap().to_owned();
    let mut said: Vec<_> = items(&report["evictions"])
        .iter()
        .map(|each| format!("{} {}", app_of(each["name"].as_str().unwrap()), each["replacement"].as_str().unwrap()))
        .collect();
    said.sort();
    assert_eq!(said, ["free nowhere", "free nowhere", "moves fits", "moves fits", "moves fits", "stuck nowhere"]);
    assert_eq!(column(&report["blocked"], &["kind"]), ["Pod", "Pod", "PodDisruptionBudget", "PodDisruptionBudget"]);

    plane.run("kubectl", "cordon n1 n2", "").exits(0);
    // The scheduler has heard of the cordon once it refuses this.
    let mut probes = (0..).map(|at| pod("kube-system").named(&format!("probe-{at}")).selects(ZONE, "a"));
    eventually("the scheduler has heard", || {
        probes.next().filter(|probe| plane.admin().create(probe).status == 201 && plane.scheduled(probe).is_none())
    });
    let remaining = || {
        let pods = plane.admin().get("/api/v1/namespaces/default/pods")["items"].take();
        let on_them = items(&pods).iter().filter(|pod| matches!(node_of(pod), Some("n1" | "n2")));
        on_them.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let evict = |name: &String| {
        let eviction = object("policy/v1", "Eviction", name);
        plane.admin().send("POST", &format!("/api/v1/namespaces/default/pods/{name}/eviction"), Some(&eviction)).status
    };
    eventually("the drain has gone as far as it can", || {
        remaining().iter().for_each(|name| _ = evict(name));
        play_kubelet(&plane);
        let has_moved =
            remaining().iter().all(|name| app_of(name) != "moves") && status("moves")["currentHealthy"] == 3;
        (has_moved && status("stuck")["currentHealthy"] == 1).then_some(())
    });
    let held: Vec<_> = remaining().iter().map(|name| format!("{} {}", app_of(name), evict(name))).collect();
    assert_eq!(held, ["frozen 429", "frozen 429", "stuck 429", "twice 500", "twice 500"]);
    for (app, count, pending) in [("free", 2, 2), ("moves", 3, 0), ("stuck", 2, 1)] {
        assert_eq!(settled(&plane, app, count).iter().filter(|pod| node_of(pod).is_none()).count(), pending, "{app}");
    }
}

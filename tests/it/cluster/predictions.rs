//! `whatif` against the real scheduler, controllers and Eviction API, on seeded random clusters.
//!
//! Several small clusters share the control plane, each with nodes and zones of its own. berth is asked about each, the
//! nodes are then really drained or lost, and the workloads that end up whole are compared.
//! `BERTH_PREDICTIONS` and `BERTH_PREDICTIONS_SEED` set the run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::support::plane::Plane;
use crate::support::random::Random;
use crate::support::*;

const AT_ONCE: usize = 15;
const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const CONTROLLERS: &str = "deployment,replicaset,statefulset,disruption,nodelifecycle,taint-eviction-controller \
    --kube-api-qps=2000 --kube-api-burst=2000 --node-monitor-period=200ms --node-monitor-grace-period=24h \
    --node-startup-grace-period=24h --node-eviction-rate=100 --secondary-node-eviction-rate=100 \
    --large-cluster-size-threshold=0";
/// Longer than the scheduler's backoff.
const QUIET: Duration = Duration::from_millis(2500);
/// How long a control plane that is short of CPU gets to prove berth right.
const PATIENCE: Duration = Duration::from_secs(15);

struct App {
    name: String,
    replicas: usize,
    is_a_placeholder: bool,
}

struct Case {
    name: String,
    is_a_drain: bool,
    doomed: Vec<String>,
    apps: Vec<App>,
    objects: Vec<Value>,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    /// Of the workloads that were whole before.
    whole: BTreeSet<String>,
    is_blocked: bool,
}

fn condition(status: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": status, "lastHeartbeatTime": "2026-01-01T00:00:00Z"}]}})
}

fn template(random: &mut Random, case: &str, app: &str, earlier: Option<&App>) -> Value {
    let pod =
        pod("default").named(app).selects("case", case).needs("cpu", random.pick(&["250m", "500m", "1", "1", "2"]));
    let pod = pod.tolerates_for("node.kubernetes.io/unreachable:NoExecute", 0);
    let key = random.pick(&[HOSTNAME, ZONE]);
    match (random.0.u8(0..14), earlier) {
        (0 | 1, _) => pod.apart(pod_term(app, key)),
        (2..=4, _) => {
            let mut pod = pod.spread(app, key);
            pod["spec"]["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = json!(random.pick(&["Honor", "Ignore"]));
            pod
        }
        (5, _) => pod.selects(ZONE, &format!("{case}-z{}", random.0.u8(0..2))),
        (6, Some(other)) => pod.near(pod_term(&other.name, key)),
        (7, Some(other)) => pod.apart(pod_term(&other.name, HOSTNAME)),
        _ => pod,
    }
}

impl Case {
    fn draw(seed: u64) -> Self {
        let (mut random, name) = (Random::new(seed), format!("c{seed}"));
        let (size, zones) = (random.0.usize(3..6), random.0.usize(2..4));
        let names: Vec<_> = (0..size).map(|at| format!("{name}-n{at}")).collect();
        let mut objects = Vec::new();
        for (at, each) in names.iter().enumerate() {
            let node = node(each).label("case", &name).label(ZONE, &format!("{name}-z{}", at % zones));
            objects.push(node.offers("cpu", random.pick(&["2", "3", "4", "8"])).with(condition("True")));
        }
        let mut apps = Vec::<App>::new();
        for app in (0..random.0.usize(2..6)).map(|at| format!("{name}-w{at}")) {
            let class = random.pick(&["", "", "", "high", "high", "patient", "placeholder"]);
            let pod = template(&mut random, &name, &app, apps.last()).spec(json!({"priorityClassName": class}));
            let (kind, replicas) =
                (random.pick(&["Deployment", "Deployment", "Deployment", "StatefulSet"]), random.0.usize(1..4));
            objects.push(workload(kind, pod).spec(json!({"replicas": replicas})));
            if random.chance(35) {
                let limit = random.pick(&[
                    ("maxUnavailable", 1),
                    ("maxUnavailable", 1),
                    ("minAvailable", 1),
                    ("minAvailable", 2),
                ]);
                objects.push(budget("default", &app, json!({limit.0: limit.1})));
            }
            apps.push(App { name: app, replicas, is_a_placeholder: class == "placeholder" });
        }
        let doomed = names.into_iter().step_by(if random.chance(50) { zones } else { size }).collect();
        Self { name, is_a_drain: random.chance(55), doomed, apps, objects }
    }

    fn has_lost(&self, node: &str) -> bool {
        !self.is_a_drain && self.doomed.iter().any(|each| each == node)
    }

    /// `lost` says whether the nodes have gone yet.
    fn whole(&self, pods: &[Value], lost: bool) -> BTreeSet<String> {
        let serves = |pod: &&Value| is_running(pod) && !(lost && self.has_lost(text(&pod["spec"]["nodeName"])));
        let is_whole =
            |app: &&App| pods.iter().filter(serves).filter(|pod| app_of(pod) == app.name).count() >= app.replicas;
        self.apps.iter().filter(|app| !app.is_a_placeholder).filter(is_whole).map(|app| app.name.clone()).collect()
    }

    fn predicted(&self, report: &Value, before: &[Value]) -> Outcome {
        let mut whole = self.whole(before, false);
        for eviction in items(&report["evictions"]).iter().filter(|each| each["replacement"] != "fits") {
            whole.retain(|app| !text(&eviction["name"]).starts_with(&format!("{app}-")));
        }
        Outcome { whole, is_blocked: !items(&report["blocked"]).is_empty() }
    }

    /// The pods that a drain has yet to evict.
    fn undrained<'a>(&self, pods: &'a [Value]) -> impl Iterator<Item = &'a Value> {
        pods.iter().filter(|pod| self.is_a_drain && self.doomed.iter().any(|node| pod["spec"]["nodeName"] == **node))
    }

    fn real(&self, before: &[Value], after: &[Value]) -> Outcome {
        Outcome {
            whole: &self.whole(before, false) & &self.whole(after, true),
            is_blocked: self.undrained(after).next().is_some(),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn app_of(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["app"])
}

fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
}

/// Plays the kubelets, and with `after` the drains, until nothing has changed for a while. `is_right` ends that sooner.
fn settle(plane: &Plane, cases: &[Case], after: bool, is_right: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let (mut last, mut since) = (String::new(), Instant::now());
    eventually("the cluster is at rest", || {
        let pods = items(&plane.admin().get(PODS)["items"]).to_vec();
        let url = |pod: &Value| format!("{PODS}/{}", text(&pod["metadata"]["name"]));
        for pod in &pods {
            let node = text(&pod["spec"]["nodeName"]);
            if node.is_empty() || (after && cases.iter().any(|case| case.has_lost(node))) {
                continue;
            }
            if pod["metadata"]["deletionTimestamp"].is_string() {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
                plane.admin().send("DELETE", &url(pod), Some(&options));
            } else if pod["status"]["phase"] == "Pending" {
                plane.mark_ready(&pod.clone().with(json!({"apiVersion": "v1", "kind": "Pod"})));
            }
        }
        for pod in cases.iter().filter(|_| after).flat_map(|case| case.undrained(&pods)).filter(|pod| is_running(pod)) {
            let eviction = object("policy/v1", "Eviction", text(&pod["metadata"]["name"]));
            plane.admin().send("POST", &format!("{}/eviction", url(pod)), Some(&eviction));
        }
        let budgets = plane.admin().get(BUDGETS)["items"].take();
        let state = format!("{:?}{:?}", column(&json!(pods), &["metadata"]), column(&budgets, &["status"]));
        if state != std::mem::replace(&mut last, state.clone()) {
            since = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(150));
        (since.elapsed() > PATIENCE || (since.elapsed() > QUIET && is_right(&pods))).then_some(pods)
    })
}

/// Whether each workload has its pods, or one that the scheduler has refused.
fn is_all_tried(cases: &[Case], pods: &[Value]) -> bool {
    cases.iter().flat_map(|case| &case.apps).all(|app| {
        let own: Vec<_> = pods.iter().filter(|pod| app_of(pod) == app.name).collect();
        let is_refused = |pod: &&Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        own.iter().all(|pod| is_running(pod) || is_refused(pod))
            && (own.len() == app.replicas || own.iter().any(is_refused))
    })
}

fn strike(plane: &Plane, cases: &[Case]) {
    let mut taints = Vec::new();
    for (case, url) in
        cases.iter().flat_map(|case| case.doomed.iter().map(move |node| (case, format!("/api/v1/nodes/{node}"))))
    {
        if case.is_a_drain {
            plane.admin().patch(&url, &json!({"spec": {"unschedulable": true}})).accepted();
        } else {
            plane.admin().patch(&format!("{url}/status"), &condition("Unknown")).accepted();
        }
        taints.push((url, if case.is_a_drain { 1 } else { 2 }));
    }
    for (url, count) in taints {
        eventually("the node has its taints", || {
            (items(&plane.admin().get(&url)["spec"]["taints"]).len() == count).then_some(())
        });
    }
}

fn clear(plane: &Plane) {
    for kind in ["deployments", "replicasets", "statefulsets"] {
        plane.admin().delete(&format!("/apis/apps/v1/namespaces/default/{kind}")).accepted();
    }
    let history = ["/api/v1/namespaces/default/events", "/apis/apps/v1/namespaces/default/controllerrevisions"];
    for url in [BUDGETS, "/api/v1/nodes", PODS].into_iter().chain(history) {
        plane.admin().delete(url).accepted();
    }
}

#[test]
fn the_workloads_that_berth_says_stay_whole_do() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (count, first_seed) = (setting("BERTH_PREDICTIONS", AT_ONCE), setting("BERTH_PREDICTIONS_SEED", 0));
    let plane = Plane::start().with_scheduler(json!({"podMaxBackoffSeconds": 1})).with_these_controllers(CONTROLLERS);
    let patient = priority_class("patient", 2000).with(json!({"preemptionPolicy": "Never"}));
    plane.add([priority_class("high", 1000), priority_class("placeholder", -10), patient]);

    let (mut tally, mut wrong) = (BTreeMap::<String, usize>::new(), Vec::new());
    let all: Vec<_> = (first_seed..first_seed + count).map(|seed| Case::draw(seed as u64)).collect();
    for cases in all.chunks(AT_ONCE) {
        plane.add(cases.iter().flat_map(|case| case.objects.clone()));
        let before = settle(&plane, cases, false, |pods| is_all_tried(cases, pods));
        let snapshot = plane.berth("snapshot").exits(0).out;
        plane.folder.write("cluster.json", &snapshot);
        let ask = |case: &Case| {
            let change = if case.is_a_drain { "--drain" } else { "--remove" };
            plane.folder.run(&format!("whatif {} {change} -o json", case.doomed.join(" "))).json()
        };
        let reports: Vec<_> = cases.iter().map(ask).collect();

        strike(&plane, cases);
        let agrees =
            |case: &Case, report, after: &[Value]| case.predicted(report, &before) == case.real(&before, after);
        let is_right = |after: &[Value]| {
            cases.iter().zip(&reports).all(|(case, report)| report["estimate"] == true || agrees(case, report, after))
        };
        let after = settle(&plane, cases, true, is_right);
        for (case, report) in cases.iter().zip(&reports) {
            let (is_an_estimate, agrees) = (report["estimate"] == true, agrees(case, report, &after));
            let kind = if is_an_estimate { "estimate" } else { "firm" };
            let preempts = if report.to_string().contains("preempted by") { ", preempts" } else { "" };
            *tally.entry(format!("{kind}, survives {}{preempts}, agrees {agrees}", report["survives"])).or_default() +=
                1;
            if !agrees && !is_an_estimate {
                let places = |pods: &[Value]| -> Vec<_> {
                    let own = pods.iter().filter(|pod| app_of(pod).starts_with(&format!("{}-", case.name)));
                    own.map(|pod| format!("{} {}", text(&pod["metadata"]["name"]), text(&pod["spec"]["nodeName"])))
                        .collect()
                };
                let (real, was, is) = (case.real(&before, &after), places(&before), places(&after));
                wrong.push(format!(
                    "{}: {real:?}\n{report}\nfrom {was:?}\nto {is:?}\n{}",
                    case.name,
                    json!(case.objects)
                ));
            }
        }
        clear(&plane);
    }
    println!("{tally:#?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    let firm: usize = tally.iter().filter(|(kind, _)| kind.starts_with("firm")).map(|(_, count)| count).sum();
    assert!(3 * firm >= count, "only {firm} of {count} were more than an estimate");
}

//! berth against the real kube-scheduler, on seeded random clusters and pods.
//!
//! The scheduler sends an extender exactly the nodes that passed its own filters. This one writes them down and
//! passes none, so nothing is ever bound. `BERTH_DIFFERENTIAL_PODS` and `BERTH_DIFFERENTIAL_SEED` set the run.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::support::plane::Plane;
use crate::support::random::{NAMESPACES, Random, TEMPORARY_TAINTS};
use crate::support::*;

const PODS_PER_CLUSTER: usize = 100;

pub struct Referee {
    pub plane: Plane,
    passed: Arc<Mutex<HashMap<String, Vec<String>>>>,
    asked: AtomicUsize,
}

impl Referee {
    /// The scheduler has seen all that `plane` holds by now before it answers.
    pub fn start(plane: Plane) -> Self {
        let passed = Arc::<Mutex<HashMap<String, Vec<String>>>>::default();
        let record = passed.clone();
        let port = hook::serve(None, move |request| {
            let mut nodes: Vec<_> = strings(&request["NodeNames"]).into_iter().map(str::to_owned).collect();
            nodes.sort();
            record.lock().unwrap().insert(request["Pod"]["metadata"]["name"].as_str().unwrap().to_owned(), nodes);
            json!({"NodeNames": []})
        });
        let plane = plane.with_scheduler(json!({
            "percentageOfNodesToScore": 100,
            "profiles": [{"schedulerName": "default-scheduler", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{"urlPrefix": format!("http://127.0.0.1:{port}"), "filterVerb": "filter", "nodeCacheCapable": true}],
        }));
        Self { plane, passed, asked: AtomicUsize::new(0) }
    }

    /// For each pod, the nodes that pass the scheduler's filters.
    pub fn ask(&self, pods: &[Value]) -> Vec<Vec<String>> {
        let named = |pod: &Value| {
            pod.clone().named(&format!("probe-{}", self.asked.fetch_add(1, Relaxed))).label("probe", "true")
        };
        let pods: Vec<_> = pods.iter().map(named).collect();
        self.plane.add(pods.clone());
        pods.iter().for_each(|pod| assert_eq!(self.plane.scheduled(pod), None));
        self.delete_pods("?labelSelector=probe");
        let mut passed = self.passed.lock().unwrap();
        pods.iter().map(|pod| passed.remove(pod["metadata"]["name"].as_str().unwrap()).unwrap_or_default()).collect()
    }

    fn delete_pods(&self, query: &str) {
        NAMESPACES.iter().for_each(|name| {
            drop(self.plane.admin().delete(&format!("/api/v1/namespaces/{name}/pods{query}")).accepted())
        });
    }

    /// Replaces the cluster, and waits until the scheduler has seen that. Each of its watches delivers in order, so
    /// it has once a last node is there and holds a last pod.
    fn arrange(&self, nodes: &[Value], bound_pods: &[Value], random: &mut Random) {
        let (admin, round) = (self.plane.admin(), self.asked.load(Relaxed).to_string());
        self.delete_pods("");
        admin.delete("/api/v1/nodes").accepted();
        self.plane.add(nodes.iter().chain(bound_pods).cloned());
        for pod in bound_pods {
            match random.0.u8(0..10) {
                0 => drop(admin.send("DELETE", &url_of(pod), None).accepted()),
                1 => drop(
                    admin
                        .patch(&format!("{}/status", url_of(pod)), &json!({"status": {"phase": "Succeeded"}}))
                        .accepted(),
                ),
                _ => {}
            }
        }
        let last = node("last").label("round", &round).taint("last:NoSchedule");
        self.plane.add([last, pod("blog").named("last").label("app", &round).on("last")]);
        let canary = [pod("blog").selects("round", &round).tolerates("").near(pod_term(&round, HOSTNAME))];
        eventually("the scheduler has caught up", || (self.ask(&canary) == [["last"]]).then_some(()));
    }

    fn world(&self) -> World {
        let kinds = [("v1", "Node"), ("v1", "Namespace"), ("v1", "Pod"), ("node.k8s.io/v1", "RuntimeClass")];
        World::new(kinds.map(|(version, kind)| self.plane.admin().get(&path_of(&object(version, kind, "")))))
    }
}

/// The node with every passing condition lifted.
fn lifted(node: &Value) -> Value {
    let temporary = TEMPORARY_TAINTS.map(taint);
    let lasting: Vec<_> = items(&node["spec"]["taints"]).iter().filter(|taint| !temporary.contains(taint)).collect();
    node.clone().spec(json!({"unschedulable": null, "taints": lasting}))
}

/// The pod, content with any company: its affinity needs only its topology keys, and it avoids nobody.
fn content(pod: &Value) -> Value {
    let keys = items(&pod["spec"]["affinity"]["podAffinity"][REQUIRED]).iter().map(|term| &term["topologyKey"]);
    let terms: Vec<_> = keys
        .map(|key| json!({"labelSelector": {"matchExpressions": [requirement("probe Exists")]}, "topologyKey": key}))
        .collect();
    let mut pod = pod.clone().spec(json!({"affinity": {"podAffinity": {REQUIRED: terms}, "podAntiAffinity": null}}));
    for spread in pod["spec"].get_mut("topologySpreadConstraints").and_then(Value::as_array_mut).into_iter().flatten() {
        spread["maxSkew"] = json!(100);
    }
    pod
}

#[test]
fn verdicts_and_nodes_are_the_schedulers() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (pods, first_seed) = (setting("BERTH_DIFFERENTIAL_PODS", 400), setting("BERTH_DIFFERENTIAL_SEED", 0));
    let referee = Referee::start(Plane::start());
    referee.plane.add(NAMESPACES.map(|name| namespace(name).label("env", if name == "blog" { "dev" } else { "prod" })));
    referee.plane.add([object("node.k8s.io/v1", "RuntimeClass", "heavy")
        .with(json!({"handler": "runc", "overhead": {"podFixed": {"cpu": "965m"}}}))]);
    // An older API server drops them from the pod.
    let has_pod_level_resources = referee.plane.admin().get("/version")["minor"].as_str() >= Some("34");
    let mut verdicts = BTreeMap::<&str, usize>::new();
    for seed in (first_seed..).take(usize::div_ceil(pods, PODS_PER_CLUSTER)) {
        let mut random = Random::new(seed as u64);
        let nodes: Vec<_> = (0..random.0.usize(3..12)).map(|at| random.node(at)).collect();
        let bound_pods: Vec<_> = (0..random.0.usize(4..24)).map(|at| random.bound_pod(at, nodes.len())).collect();
        let draw = |random: &mut Random| {
            let pod = random.pod("probe");
            let pod = if has_pod_level_resources { pod } else { pod.spec(json!({"resources": null})) };
            random.maybe(10, pod, |_, pod| pod.spec(json!({"runtimeClassName": "heavy"})))
        };
        let probes: Vec<_> = (0..PODS_PER_CLUSTER).map(|_| draw(&mut random)).collect();

        referee.arrange(&nodes, &bound_pods, &mut random);
        let (world, now) = (referee.world(), referee.ask(&probes));
        referee.arrange(&nodes.iter().map(lifted).collect::<Vec<_>>(), &[], &mut random);
        let unplaced: Vec<_> =
            probes.iter().zip(&now).filter(|(_, nodes)| nodes.is_empty()).map(|(pod, _)| content(pod)).collect();
        let mut ever = referee.ask(&unplaced).into_iter();

        for (pod, nodes) in probes.iter().zip(&now) {
            let verdict = if !nodes.is_empty() {
                "fits"
            } else if ever.next().unwrap().is_empty() {
                "never"
            } else {
                "waits"
            };
            let checked = world.check(pod);
            assert_eq!(
                (checked.verdict(), json!(checked.nodes())),
                (verdict, json!(nodes)),
                "seed {seed}: {pod}\n{}",
                checked.text()
            );
            assert!(checked.allowed() || verdict == "never", "seed {seed}: a false denial of {pod}");
            *verdicts.entry(verdict).or_default() += 1;
        }
    }
    println!("{} pods agree with kube-scheduler: {verdicts:?}", verdicts.values().sum::<usize>());
    assert_eq!(verdicts.len(), 3);
}

//! The budget, held against seeded random large pods by counting steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::admission::{AdmitRequest, Decision, Purpose, Stage, admit};
use crate::model::{Code, Kind, Object, Pod};
use crate::scheduling::{Budget, Interner, Verdict};
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::Policy;

const HOSTNAME: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const NODES: usize = 300;

fn snapshot() -> Snapshot {
    let nodes = (0..NODES).map(|at| {
        let group = ["a", "b", "shared"][at % 3];
        let labels = json!({HOSTNAME: format!("n{at}"), "serial": at.to_string(), "disk": (["ssd", "hdd"][at % 2]), "dedicated": group});
        let taints = if group == "shared" { json!([]) } else { json!([{"key": "dedicated", "value": group, "effect": "NoSchedule"}]) };
        let size = json!({"allocatable": {"cpu": "8", "pods": "110"}});
        (Kind::Node, json!({"metadata": {"name": format!("n{at}"), "labels": labels}, "spec": {"taints": taints}, "status": size}))
    });
    let tenants =
        ["a", "b"].map(|name| (Kind::Namespace, json!({"metadata": {"name": name, "labels": {"dedicated": name}}})));
    let pods = (0..600).map(|at| {
        let metadata = json!({"namespace": (["a", "open"][at % 2]), "labels": {"app": format!("app{}", at % 100)}});
        (Kind::Pod, json!({"metadata": metadata, "spec": {"nodeName": format!("n{}", at % NODES)}}))
    });
    let mut interner = Interner::default();
    let objects = nodes.chain(tenants).chain(pods).map(|(kind, object)| Object::decode(kind, object).unwrap());
    let policy: Policy =
        serde_json::from_value(json!({"pools": [{"name": "spare", "labels": {"disk": "nvme"}}]})).unwrap();
    let cached = objects.filter_map(|object| CachedObject::of(&object, &mut interner));
    Snapshot::default().with(cached.chain([CachedObject::Policy(Arc::new(policy))]))
}

/// Each list is empty, short or long, so that any one of them may be what costs.
fn list(random: &mut Rng, longest: usize, mut item: impl FnMut(&mut Rng, usize) -> Value) -> Value {
    let length = [0, 0, 1, 3, random.usize(1..=longest)][random.usize(0..5)];
    (0..length).map(|at| item(random, at)).collect()
}

fn requirement(random: &mut Rng) -> Value {
    match random.u8(0..4) {
        0 => json!({"key": "serial", "operator": "Gt", "values": [random.usize(0..NODES).to_string()]}),
        1 => json!({"key": "disk", "operator": "In", "values": [random.choice(["ssd", "sdd"])]}),
        _ => {
            let values: Value = (0..random.usize(1..8)).map(|_| format!("n{}", random.usize(0..2 * NODES))).collect();
            json!({"key": HOSTNAME, "operator": random.choice(["In", "NotIn"]), "values": values})
        }
    }
}

fn large_pod(random: &mut Rng) -> Pod {
    let selector = |random: &mut Rng| json!({"matchLabels": {"app": format!("app{}", random.usize(0..200))}});
    let term = |random: &mut Rng, _| json!({"matchExpressions": list(random, 20, |random, _| requirement(random))});
    let pod_term = |random: &mut Rng, _| json!({"labelSelector": selector(random), "namespaceSelector": {}, "topologyKey": HOSTNAME});
    let spread = |random: &mut Rng, _| json!({"maxSkew": 1, "topologyKey": "disk", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(random)});
    let container =
        |_: &mut Rng, at| json!({"resources": {"requests": {"cpu": "10m"}}, "ports": [{"hostPort": 1 + at}]});
    let toleration = |random: &mut Rng, _| json!({"key": random.choice(["k", "k", "k", "dedicated"]), "value": random.choice(["a", "b"])});
    let terms = list(random, 800, term);
    let spec = json!({
        "nodeSelector": if random.u8(0..4) == 0 { json!({"disk": "sdd"}) } else { json!({}) },
        "affinity": {
            "nodeAffinity": {REQUIRED: (terms != json!([])).then(|| json!({"nodeSelectorTerms": terms}))},
            "podAntiAffinity": {REQUIRED: list(random, 500, pod_term)},
        },
        "topologySpreadConstraints": list(random, 500, spread),
        "containers": list(random, 1500, container),
        "tolerations": if random.u8(0..3) == 0 { list(random, 2000, toleration) } else { json!([]) },
    });
    serde_json::from_value(json!({"metadata": {"namespace": random.choice(["a", "open"])}, "spec": spec})).unwrap()
}

/// The decision, what berth added or refused for isolation's sake, and the steps that were asked for.
fn decide(snapshot: &Snapshot, pod: &Pod, budget: Budget) -> (Decision, String, usize) {
    let request = AdmitRequest {
        snapshot,
        access: snapshot.access(&pod.metadata.namespace),
        purpose: Purpose::Webhook,
        budget: &budget,
    };
    let admission = admit(&request, pod, Stage::Written);
    let isolation = format!("{:?} {:?}", admission.breach, admission.additions);
    (admission.decision, isolation, budget.asked())
}

#[test]
fn a_smaller_budget_stops_the_work_sooner_and_never_changes_what_is_claimed() {
    let (snapshot, mut seen, mut costliest) = (snapshot(), BTreeSet::new(), 0);
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let pod = large_pod(&mut random);
        let (whole, isolation, steps) = decide(&snapshot, &pod, Budget::unlimited());
        costliest = costliest.max(steps);
        for allowance in [0, steps / 8, steps / 2, random.usize(0..steps), steps - 1, steps] {
            let (cut, same_isolation, asked) = decide(&snapshot, &pod, Budget::new(allowance));
            let case = format!("seed {seed}, {allowance} of {steps} steps");
            assert!(same_isolation == isolation, "{case}");
            // The one request that is refused is for a single pass over the pod or the nodes.
            assert!(asked <= allowance + 200 * (pod.spec.weight() + NODES), "{case}: asked for {asked}");
            assert_eq!(asked > allowance, allowance < steps, "{case}");

            let (Some(found), Some(all)) = (cut.explanation(), whole.explanation()) else {
                let gave_up = cut.verdict() == Some(Verdict::Unknown);
                assert!(gave_up || (cut.verdict(), cut.allowed()) == (whole.verdict(), whole.allowed()), "{case}");
                continue;
            };
            if found.code == Code::TooCostly {
                assert!(cut.allowed() && cut.verdict() == Some(Verdict::Unknown), "{case}");
                seen.insert("verdict");
                continue;
            }
            assert_eq!(cut.verdict(), whole.verdict(), "{case}");
            assert!(all.fixes.starts_with(&found.fixes), "{case}");
            let mut causes = found.causes.iter().filter(|cause| !cause.text.ends_with("other causes"));
            assert!(causes.all(|cause| all.causes.contains(cause)), "{case}");
            seen.insert(match (found.causes == all.causes, found.fixes == all.fixes) {
                (true, true) => "nothing",
                (true, false) => "fixes",
                (false, _) => {
                    assert!(found.fixes.is_empty(), "{case}");
                    "causes"
                }
            });
        }
    }
    assert_eq!(seen, BTreeSet::from(["nothing", "fixes", "causes", "verdict"]), "what was given up");
    assert!(snapshot.cluster.review_budget().spend(costliest).is_err(), "no pod was costly enough to be cut short");
}

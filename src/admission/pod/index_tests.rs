//! The indexes keep a pod's cost from growing with what has nothing to do with it, and change no answer.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::admission::{AdmitRequest, Purpose, Stage, admit};
use crate::model::{Kind, Object, Pod};
use crate::scheduling::preemption::{Candidates, Preemptor};
use crate::scheduling::{BoundPod, Budget, Context, Demand, Interner, NodeSet, Placement, Verdict};
use crate::state::{CachedObject, Snapshot};

const HOSTNAME: &str = "kubernetes.io/hostname";

fn named(kind: Kind, name: &str, mut object: Value) -> (Kind, Value) {
    json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": "shop"}}));
    (kind, object)
}

fn node(at: usize) -> (Kind, Value) {
    let labels = json!({HOSTNAME: format!("n{at}"), "zone": format!("z{}", at % 3)});
    named(
        Kind::Node,
        &format!("n{at}"),
        json!({"metadata": {"labels": labels}, "status": {"allocatable": {"cpu": "4"}}}),
    )
}

fn with(snapshot: &Snapshot, objects: impl IntoIterator<Item = (Kind, Value)>) -> Snapshot {
    let mut interner = Interner::default();
    let objects = objects.into_iter().map(|(kind, object)| Object::decode(kind, object).unwrap());
    snapshot.with(objects.filter_map(|object| CachedObject::of(&object, &mut interner)))
}

fn pod(app: &str, spec: Value) -> Value {
    json!({"metadata": {"name": app, "namespace": "shop", "labels": {"app": app, "team": "one"}}, "spec": spec})
}

/// The verdict, and the steps that it took.
fn decide(snapshot: &Snapshot, pod: Value) -> (Option<Verdict>, usize) {
    let (pod, budget): (Pod, _) = (serde_json::from_value(pod).unwrap(), &snapshot.cluster.review_budget());
    let request = AdmitRequest { snapshot, access: snapshot.access("shop"), purpose: Purpose::Webhook, budget };
    (admit(&request, &pod, Stage::Written).decision.verdict(), budget.asked())
}

fn apart(app: &str, node: Option<usize>) -> Value {
    let selector = json!({"matchLabels": {"team": "one", "app": app}});
    let term = json!({"labelSelector": selector, "topologyKey": HOSTNAME});
    let spread =
        json!({"labelSelector": selector, "topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    pod(
        app,
        json!({"affinity": affinity, "topologySpreadConstraints": [spread], "nodeName": node.map(|at| format!("n{at}"))}),
    )
}

#[test]
fn a_pod_pays_nothing_for_the_workloads_of_its_namespace_that_it_does_not_select() {
    let [few, many] = [20, 2000].map(|workloads| {
        let pods = (0..workloads).map(|at| (Kind::Pod, apart(&format!("w{at}"), Some(at % 50))));
        decide(&with(&Snapshot::default(), (0..50).map(node).chain(pods)), apart("w7", None))
    });
    assert_eq!(many.0, Some(Verdict::Fits));
    assert!(many.1 <= few.1 + 50, "{few:?}, then {many:?}");
}

fn slice(at: usize, attributes: impl FnMut(usize) -> Value) -> (Kind, Value) {
    let device = |(each, attributes)| json!({"name": format!("d{each}"), "attributes": attributes});
    let devices: Value = (0..8).map(attributes).enumerate().map(device).collect();
    let spec =
        json!({"driver": "a.io", "nodeName": format!("n{at}"), "pool": {"name": format!("n{at}")}, "devices": devices});
    named(Kind::ResourceSlice, &format!("n{at}"), json!({"spec": spec}))
}

fn holding(at: usize, devices: impl Iterator<Item = usize>) -> (Kind, Value) {
    let results: Value =
        devices.map(|each| json!({"driver": "a.io", "pool": format!("n{at}"), "device": format!("d{each}")})).collect();
    named(
        Kind::ResourceClaim,
        &format!("on-n{at}"),
        json!({"status": {"allocation": {"devices": {"results": results}}}}),
    )
}

/// The class and the template for [`claiming`].
fn wanting(count: usize, expression: &str, constraints: Value) -> [(Kind, Value); 2] {
    let selector = json!({"cel": {"expression": expression.replace('$', "device.attributes['a.io']")}});
    let request =
        json!({"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": count, "selectors": [selector]}});
    let template = json!({"spec": {"spec": {"devices": {"requests": [request], "constraints": constraints}}}});
    [named(Kind::DeviceClass, "gpu", json!({})), named(Kind::ResourceClaimTemplate, "gpu", template)]
}

fn claiming() -> Value {
    pod("web", json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}))
}

#[test]
fn a_claim_gets_its_verdict_among_40_000_devices_however_many_are_held() {
    let attributes = |at, each| json!({"model": {"string": "large"}, "uuid": {"string": format!("{at}-{each}")}});
    let nodes = (0..5000).flat_map(|at| [node(at), slice(at, |each| attributes(at, each))]);
    let free = with(&Snapshot::default(), nodes.chain(wanting(1, "$.model == 'large'", json!([]))));
    let full = with(&free, (0..5000).map(|at| holding(at, 0..8)));
    let (last_one, misspelt) =
        (with(&full, [holding(4999, 0..7)]), with(&full, wanting(1, "$.model == 'lagre'", json!([]))));
    for expression in
        ["$.uuid != '1-1'", "$.uuid in ['4999-1']", "has($.uuid)", "$.model.size() > 2", "$.exists(k, k == 'model')"]
    {
        assert_eq!(
            decide(&with(&free, wanting(1, expression, json!([]))), claiming()).0,
            Some(Verdict::Fits),
            "{expression}"
        );
    }
    for (snapshot, expected) in
        [(free, Verdict::Fits), (full, Verdict::Waits), (last_one, Verdict::Fits), (misspelt, Verdict::Never)]
    {
        let (verdict, steps) = decide(&snapshot, claiming());
        assert_eq!(verdict, Some(expected));
        assert!(steps < 100_000, "{expected:?}: {steps}");
    }
}

#[test]
fn like_nodes_get_the_answer_that_each_would_get_alone() {
    let mut mixed = 0;
    for seed in 0..80 {
        let (random, mut objects) = (&mut Rng::with_seed(seed), Vec::new());
        for at in 0..60 {
            let (model, cards) = (random.choice(["large", "small"]), random.usize(2..4));
            let attributes =
                |each| json!({"model": {"string": model}, "card": {"string": format!("{at}-{}", each % cards)}});
            objects.extend([node(at), slice(at, attributes), holding(at, 0..8)]);
        }
        let shared = json!({"driver": "a.io", "pool": {"name": "rack"}, "devices": [{"name": "x", "attributes": {"model": {"string": "large"}, "card": {"string": "3-0"}}}],
            "nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["z0"]}]}]}});
        objects.extend(random.bool().then(|| named(Kind::ResourceSlice, "rack", json!({"spec": shared}))));
        let picked = [json!({"pool": "n5"}), json!({"device": "d7"})][random.usize(0..2)].clone();
        let rule = json!({"spec": {"deviceSelector": picked, "taint": {"key": "k", "effect": "NoSchedule"}}});
        objects.extend(random.bool().then(|| named(Kind::DeviceTaintRule, "rule", rule)));
        let expression = random
            .choice([
                "$.model == 'large'",
                "true",
                "$.card.startsWith('1')",
                "$.card in ['7-0', '8-1', '9-2']",
                "$.card != '7-1'",
            ])
            .unwrap();
        let constraints = if random.bool() { json!([{"matchAttribute": "a.io/card"}]) } else { json!([]) };
        objects.extend(wanting(random.usize(1..5), expression, constraints));
        let snapshot = with(&Snapshot::default(), objects);
        let snapshot = with(&snapshot, (0..60).map(|at| holding(at, 0..[0, 4, 5, 8][random.usize(0..4)])));

        let (pod, demand, budget) =
            (serde_json::from_value(claiming()).unwrap(), Demand::default(), Budget::unlimited());
        let (context, index) = (Context::new(&snapshot.cluster, &pod, &demand, &budget), &snapshot.cluster.nodes);
        let feasible = |nodes: &NodeSet| context.feasible(context.constraints().unwrap(), nodes).unwrap();
        let passes_alone = |slot: &usize| !feasible(&index.named([&index.at(*slot).unwrap().name])).is_clear();
        let alone: Vec<_> = (0..60).filter(passes_alone).collect();
        assert_eq!(feasible(index.all()).ones().collect::<Vec<_>>(), alone, "seed {seed}");
        mixed += usize::from((1..60).contains(&alone.len()));
    }
    assert!(mixed > 40, "{mixed}");
}

#[test]
fn past_the_nodes_that_are_compared_preemption_lists_the_same_nodes() {
    let mut random = Rng::with_seed(1);
    let taking = |cpu: &str, priority: i32| json!({"priority": priority, "containers": [{"resources": {"requests": {"cpu": cpu}}}]});
    let pods = (0..1600).map(|at| {
        let mut spec = taking("1", [0, 200][random.usize(0..2)]);
        spec["nodeName"] = format!("n{}", at % 400).into();
        (Kind::Pod, pod(&format!("w{}", random.usize(0..6)), spec))
    });
    let snapshot = with(&Snapshot::default(), (0..400).map(node).chain(pods));
    for mut written in [pod("web", json!({})), apart("w1", None)] {
        json_patch::merge(&mut written["spec"], &taking("2", 100));
        written["spec"]["topologySpreadConstraints"] = Value::Null;
        let (pod, budget, cluster): (Pod, _, _) =
            (serde_json::from_value(written).unwrap(), &Budget::unlimited(), &snapshot.cluster);
        let mut placement = Placement::of(cluster, &pod, budget).unwrap();
        placement.find_preemption(cluster, &pod, Candidates::All, budget);
        let preemptor = Preemptor { pod: &pod, demand: &placement.demand, budget };
        let one_by_one =
            preemptor.candidates(&mut cluster.clone(), &mut cluster.nodes.all().clone(), usize::MAX).unwrap();
        assert!((120..400).contains(&one_by_one.len()), "{}", one_by_one.len());
        assert!(placement.preempts_on.ones().eq(one_by_one.iter().map(|each| each.slot)));
    }
}

#[test]
fn the_last_of_30_000_workloads_in_a_namespace_keeps_its_anti_affinity() {
    let (template, mut interner) = (serde_json::from_value::<Pod>(apart("w", Some(0))).unwrap(), Interner::default());
    let bound = |at: usize| {
        let mut pod = template.clone();
        pod.metadata.labels.insert("app".into(), at.to_string().into());
        BoundPod::of(&pod, &mut interner).unwrap()
    };
    let pods: Vec<_> = (0..30_000).map(bound).collect();
    assert!(pods.iter().all(|pod| pod.class().anti_affinity.len() == 1));
}

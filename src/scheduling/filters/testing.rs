//! What the filters' table tests share.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, Filter};
use crate::model::{Code, Labels, Pod};
pub use crate::scheduling::IndexedNode;
use crate::scheduling::{BoundPod, BoundPods, Budget, Cluster, Demand, Interner, OpenLabels, Pool};

/// The `app` label of the pod under test.
pub const APP: &str = "web";

/// `labels` are `k=v,k=v`.
pub fn node(name: &str, labels: &str) -> IndexedNode {
    IndexedNode { name: name.into(), labels: Labels::parse_pairs(labels).unwrap(), ..IndexedNode::default() }
}

pub fn tainted(name: &str, taints: &[&str]) -> IndexedNode {
    IndexedNode { taints: taints.iter().map(|taint| taint.parse().unwrap()).collect(), ..node(name, "") }
}

pub fn sized(name: &str, amounts: &[(&str, i64)]) -> IndexedNode {
    let allocatable = amounts.iter().map(|(resource, amount)| ((*resource).into(), *amount)).collect();
    IndexedNode { allocatable, ..node(name, "") }
}

fn pod(app: &str, spec: Value) -> Pod {
    serde_json::from_value(json!({"metadata": {"namespace": "shop", "labels": {"app": app}}, "spec": spec})).unwrap()
}

pub fn bound(node: &str, app: &str, mut spec: Value) -> Pod {
    spec["nodeName"] = node.into();
    pod(app, spec)
}

pub fn cluster(nodes: impl IntoIterator<Item = IndexedNode>, pods: impl IntoIterator<Item = Pod>) -> Cluster {
    let mut bound_pods = BoundPods::default();
    for pod in pods {
        bound_pods.insert(&BoundPod::of(&pod, &mut Interner::default()).unwrap());
    }
    let mut cluster = Cluster { bound_pods: Some(bound_pods), ..Cluster::default() };
    nodes.into_iter().for_each(|node| cluster.insert_node(Arc::new(node)));
    cluster.refresh();
    cluster
}

/// The names of the nodes that pass the constraints with this code.
pub fn feasible(cluster: &Cluster, code: Code, spec: Value) -> String {
    let pod = pod(APP, spec);
    let demand = Demand::of(&pod.spec);
    let budget = Budget::unlimited();
    let context = Context::new(cluster, &pod, &demand, &budget);
    let constraints = context.constraints().unwrap().into_iter().filter(|constraint| constraint.code() == code);
    let nodes = context.feasible(constraints, cluster.nodes.all()).unwrap();
    cluster.nodes.each(&nodes).map(|node| node.name.as_str()).collect::<Vec<_>>().join(" ")
}

pub fn pool_allows(labels: &str, taints: &[&str], spec: Value) -> bool {
    let (labels, taints) = (node("", labels).labels, tainted("", taints).taints);
    let pool = Arc::new(Pool::new("pool".into(), &labels, &[], taints, OpenLabels::Cloud));
    let mut cluster = Cluster { pools: vec![pool.clone()], ..Cluster::default() };
    cluster.refresh();
    let (pod, demand) = (pod(APP, spec), Demand::default());
    let budget = Budget::unlimited();
    let context = Context::new(&cluster, &pod, &demand, &budget);
    context.pool_allows(&pool, &context.constraints().unwrap()).unwrap()
}

/// A spec with these terms, each written `disk In a,b; gpu Exists`.
pub fn requiring(terms: &[&str]) -> Value {
    let term = |text: &&str| {
        let (mut expressions, mut fields) = (Vec::new(), Vec::new());
        for requirement in text.split_terminator("; ") {
            let words: Vec<_> = requirement.split([' ', ',']).collect();
            let list = if words[0] == "metadata.name" { &mut fields } else { &mut expressions };
            list.push(json!({"key": words[0], "operator": words[1], "values": words[2..]}));
        }
        json!({"matchExpressions": expressions, "matchFields": fields})
    };
    let required = json!({"nodeSelectorTerms": terms.iter().map(term).collect::<Value>()});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
}

/// A spec whose `podAffinity` or `podAntiAffinity` has a required term for each app and topology key.
pub fn pod_terms(field: &str, terms: &[(&str, &str)]) -> Value {
    let term = |(app, key): &(&str, &str)| json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
    let terms: Value = terms.iter().map(term).collect();
    json!({"affinity": {field: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

/// A container.
pub fn requesting(resource: &str, quantity: &str) -> Value {
    json!({"resources": {"requests": {resource: quantity}}})
}

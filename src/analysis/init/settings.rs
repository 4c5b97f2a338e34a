//! What the platform, the schedulers in use, the namespaces' annotations and berth's own pods call for.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::entry::Entry;
use crate::explain::words::{count, some};
use crate::files::{self, Source};
use crate::model::{Node, Object, Platform, Text, names};
use crate::scheduling::{IndexedNode, Persistence};
use crate::state::{Inventory, Snapshot};
use crate::tenancy::legacy;

/// The values file that ships for the cluster's platform. It is empty where berth knows of none.
#[derive(Default)]
pub struct PlatformValues {
    evidence: String,
    policy: Map<String, Value>,
    chart: Map<String, Value>,
}

impl PlatformValues {
    pub fn of(inventory: &Inventory) -> Result<Self, files::Error> {
        let mut nodes = inventory.objects.iter().filter_map(Object::downcast::<Node>);
        let Some((node, platform)) = nodes.find_map(|node| Some((node, Platform::of(node)?))) else {
            return Ok(Self::default());
        };
        let (name, text) = match platform {
            Platform::Eks => ("EKS", include_str!("../../../manifests/platforms/eks.yaml")),
            Platform::Gke => ("GKE", include_str!("../../../manifests/platforms/gke.yaml")),
            Platform::Aks => ("AKS", include_str!("../../../manifests/platforms/aks.yaml")),
            Platform::OpenShift => ("OpenShift", include_str!("../../../manifests/platforms/openshift.yaml")),
            Platform::Gardener => ("Gardener", include_str!("../../../manifests/platforms/gardener.yaml")),
        };
        let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
        let mut chart = fields(&files::policy::values(&Source::new(name, text.to_owned()))?);
        let policy = fields(&chart.shift_remove("policy").unwrap_or_default());
        Ok(Self {
            evidence: format!("For {name}, as node {} shows. See docs/pools.md#platforms.", node.metadata.name),
            policy,
            chart,
        })
    }

    fn entry(&self, (key, value): (&String, &Value)) -> Entry {
        Entry::value(key, value.clone()).because(&self.evidence)
    }

    /// Those beside `policy`.
    pub fn chart_entries(&self) -> impl Iterator<Item = Entry> {
        self.chart.iter().map(|field| self.entry(field))
    }

    /// Those of `policy`, with the schedulers that the pods name.
    pub fn policy_entries(&self, inventory: &Inventory) -> Vec<Entry> {
        let mut entries: Vec<_> =
            self.policy.iter().filter(|(key, _)| *key != "schedulers").map(|field| self.entry(field)).collect();
        let of_the_platform = self.policy.get("schedulers").and_then(Value::as_array);
        let known = of_the_platform.cloned().unwrap_or_else(|| vec![json!(names::DEFAULT_SCHEDULER)]);
        let mut others = BTreeMap::<&str, usize>::new();
        for scheduler in
            inventory.pods().map(|pod| pod.spec.scheduler()).filter(|name| known.iter().all(|each| each != name))
        {
            *others.entry(scheduler).or_default() += 1;
        }
        if of_the_platform.is_some() || !others.is_empty() {
            let other = |(name, pods)| {
                Entry::item(json!(name))
                    .because(format!(
                        "It is the scheduler of {}. List it only if it filters as kube-scheduler does.",
                        count(pods, "pod")
                    ))
                    .sure_if(false)
            };
            let schedulers = Entry::of(
                "schedulers",
                known.into_iter().map(Entry::item).chain(others.into_iter().map(other)).collect(),
            );
            entries.push(schedulers.because(match of_the_platform {
                Some(_) => self.evidence.as_str(),
                None => "berth denies no pod of another scheduler for lack of a node.",
            }));
        }
        entries
    }
}

/// `snapshot` honours the annotations. An API server without their plugins ignores them, and then so should berth.
pub fn legacy_annotations(inventory: &Inventory, snapshot: &Snapshot) -> Option<Entry> {
    let namespaces = snapshot.cluster.namespaces.values().filter(|namespace| legacy::is_annotated(namespace));
    let mut annotated: Vec<&Text> = namespaces.map(|namespace| &namespace.metadata.name).collect();
    annotated.retain(|name| !snapshot.policy().is_exempt(name));
    annotated.sort();
    if annotated.is_empty() {
        return None;
    }
    let pods = inventory.pods().filter(|pod| annotated.binary_search(&&pod.metadata.namespace).is_ok());
    let (following, others): (Vec<_>, Vec<_>) =
        pods.partition(|pod| snapshot.access(&pod.metadata.namespace).follows_legacy_annotations(&pod.spec));
    let entry = Entry::value("legacyAnnotations", json!(true))
        .because(format!("The annotations scheduler.alpha.kubernetes.io/* are on {}.", some(annotated.iter(), 5)));
    Some(match (following.len(), others.len()) {
        (0, 0) => entry.because("No pod runs there to show whether they are in force.").sure_if(false),
        (_, 0) => entry.because("Every pod there follows them."),
        (_, others) => entry.because(format!("They are not in force for {}.", count(others, "pod"))).sure_if(false),
    })
}

/// The chart's `tolerations`, where every Linux node has a lasting taint. `snapshot` has the proposed groups.
pub fn own_tolerations(snapshot: &Snapshot) -> Option<Entry> {
    let (cluster, tenancy) = (&snapshot.cluster, &snapshot.tenancy);
    let is_lasting =
        |key: &Text| cluster.taint_keys.iter().any(|each| each.key == *key && each.persistence == Persistence::Lasting);
    let tolerations = |node: &IndexedNode| -> Vec<_> {
        let taints = node.taints.iter().filter(|taint| taint.effect.blocks() && is_lasting(&taint.key));
        taints.map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect})).collect()
    };
    let is_a_tenants = |node: &IndexedNode| {
        let mut homes = cluster.namespaces.keys().filter_map(|namespace| snapshot.access(namespace).group);
        homes.any(|home| tenancy.groups_of(node).any(|group| group == home))
    };
    let nodes = cluster.nodes.each(cluster.nodes.all());
    let linux: Vec<_> = nodes.filter(|node| node.labels.value(names::OS) != Some("windows")).collect();
    if linux.iter().any(|node| tolerations(node).is_empty()) {
        return None;
    }
    let node = linux.into_iter().min_by_key(|node| (is_a_tenants(node), tolerations(node).len()))?;
    let evidence = format!("Every node has a taint. These let berth's own pods run on nodes such as {}.", node.name);
    Some(Entry::value("tolerations", json!(tolerations(node))).because(evidence))
}

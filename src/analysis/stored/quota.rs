//! A ResourceQuota that keeps a workload's pods from being created. Those are never Pending, so nothing else shows them.

use crate::admission::PodSetRun;
use crate::explain::Finding;
use crate::explain::words::{amount, count, quote};
use crate::model::{Code, Family, Field, Kind, Object, Pod, ResourceQuota, Text};
use crate::scheduling::Demand;
use crate::state::{Inventory, Snapshot};

/// The resource that an entry of a quota is about, and how much of it a pod is charged. `None` if it is not about pods.
fn charge<'a>(entry: &'a str, pod: &Pod) -> Option<(&'a str, i64)> {
    let requested =
        |pod: &Pod, resource| (resource, Demand::of(&pod.spec).requests.get(resource).copied().unwrap_or(0));
    match (entry, entry.split_once('.')) {
        ("pods" | "count/pods", _) => Some(("pods", 1)),
        ("cpu" | "memory" | "ephemeral-storage", _) => Some(requested(pod, entry)),
        (_, Some(("requests", resource))) => Some(requested(pod, resource)),
        (_, Some(("limits", resource))) => {
            let mut limited = pod.clone();
            limited.spec.all_containers_mut().for_each(|each| each.resources.requests = each.resources.limits.clone());
            limited.spec.resources.requests = pod.spec.resources.limits.clone();
            Some(requested(&limited, resource))
        }
        _ => None,
    }
}

/// Under a quota on CPU or memory, every container must state its own, unless the pod as a whole states resources.
fn is_unstated(entry: &str, resource: &str, pod: &Pod) -> bool {
    let mut needs = pod.spec.all_containers().map(|container| &container.resources);
    matches!(resource, "cpu" | "memory")
        && pod.spec.resources.weight() == 0
        && needs.any(|needs| {
            if entry.starts_with("limits.") { &needs.limits } else { &needs.requests }.get(resource).is_none()
        })
}

/// How many more such pods an entry allows, and why no more.
fn room(quota: &ResourceQuota, entry: &Text, pod: &Pod) -> Option<(i64, String)> {
    let (resource, each) = charge(entry, pod)?;
    if is_unstated(entry, resource, pod) {
        return Some((0, format!("every container must state {}", quote(entry))));
    }
    let used = quota.status.used.get(entry).map_or(0, |used| used.amount(resource));
    let left = quota.spec.hard.get(entry)?.amount(resource).saturating_sub(used).max(0);
    let why =
        format!("each takes {} of {}, and {} is left", amount(resource, each), quote(entry), amount(resource, left));
    Some((left.checked_div(each)?, why))
}

/// A quota with scopes is passed over, and so is a custom resource, whose pods berth cannot count.
pub fn finding(inventory: &Inventory, snapshot: &Snapshot, object: &Object, runs: &[PodSetRun]) -> Option<Finding> {
    let (Object::Workload(workload), [PodSetRun { pod, .. }]) = (object, runs) else { return None };
    // How many pods these should have just now is not in their spec.
    let is_suspended = workload.status.conditions.iter().any(|each| each.kind == "Suspended" && each.status == "True");
    if is_suspended
        || workload.kind.through == Some("Job")
        || workload.kind.is_custom()
        || workload.daemon_template().is_some()
    {
        return None;
    }
    let namespace = &workload.metadata.namespace;
    let quotas = snapshot.cluster.objects.list::<ResourceQuota>(Kind::ResourceQuota, namespace);
    let unscoped = quotas.filter(|quota| quota.spec.scopes.is_empty() && quota.spec.scope_selector.is_none());
    let entries = unscoped.flat_map(|quota| quota.spec.hard.iter().map(move |(entry, _)| (quota, entry)));
    let (quota, (allowed, why)) = entries
        .filter_map(|(quota, entry)| Some((quota, room(quota, entry, pod)?)))
        .min_by_key(|(_, (allowed, _))| *allowed)?;
    if allowed >= workload.replicas() || inventory.ignored.contains(&Family::Pods) {
        return None;
    }
    let is_own = |other: &&Pod| {
        other.metadata.namespace == *namespace
            && other.metadata.controller().is_some_and(|owner| workload.owns(owner, &other.metadata.labels))
    };
    let missing = usize::try_from(workload.replicas()).ok()?.saturating_sub(inventory.pods().filter(is_own).count());
    (usize::try_from(allowed).ok()? < missing).then(|| {
        let text = format!(
            "ResourceQuota {} lets {allowed} of its {} be created: {why}",
            quote(&quota.metadata.name),
            count(missing, "missing pod")
        );
        Finding::new(Code::Quota, Field::at("/spec"), text)
    })
}

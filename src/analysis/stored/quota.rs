//! A ResourceQuota that keeps a workload's pods from being created. Those are never Pending, so nothing else shows them.

use crate::admission::PodSetRun;
use crate::explain::Finding;
use crate::explain::words::{amount, count, quote};
use crate::model::{Code, Family, Field, Kind, Object, Pod, ResourceQuota, Text, Update, Workload, names};
use crate::scheduling::Demand;
use crate::state::{Inventory, Snapshot};

/// Whether the workload's present pods are yet to be replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rollout {
    Ahead,
    Done,
}

/// The resource that an entry of a quota is about, and how much of it a pod is charged. `None` if it charges no pod.
fn charge<'a>(entry: &'a str, pod: &Pod) -> Option<(&'a str, i64)> {
    let requested =
        |pod: &Pod, resource| (resource, Demand::of(&pod.spec).requests.get(resource).copied().unwrap_or(0));
    match (entry, entry.split_once('.')) {
        ("pods" | "count/pods", _) => Some(("pods", 1)),
        _ if names::is_basic_resource(entry) || entry.starts_with("hugepages-") => Some(requested(pod, entry)),
        (_, Some(("requests", resource))) => Some(requested(pod, resource)),
        (_, Some(("limits", resource))) if names::is_basic_resource(resource) => {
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

/// The quota that lets the fewest more such pods be created, how many, and why no more. One with scopes is passed over.
fn tightest<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<(&'a Text, i64, String)> {
    let quotas = snapshot.cluster.objects.list::<ResourceQuota>(Kind::ResourceQuota, &pod.metadata.namespace);
    let unscoped = quotas.filter(|quota| quota.spec.scopes.is_empty() && quota.spec.scope_selector.is_none());
    let entries = unscoped.flat_map(|quota| quota.spec.hard.iter().map(move |(entry, _)| (quota, entry)));
    entries
        .filter_map(|(quota, entry)| room(quota, entry, pod).map(|(allowed, why)| (&quota.metadata.name, allowed, why)))
        .min_by_key(|(_, allowed, _)| *allowed)
}

/// Whether its spec says how many pods it should have just now.
fn has_a_count(workload: &Workload) -> bool {
    !workload.status.conditions.iter().any(|each| each.kind == "Suspended")
        && workload.kind.through != Some("Job")
        && !workload.kind.is_custom()
        && workload.daemon_template().is_none()
}

pub fn finding(
    inventory: &Inventory,
    snapshot: &Snapshot,
    object: &Object,
    runs: &[PodSetRun],
    rollout: Rollout,
) -> Option<Finding> {
    let ([PodSetRun { pod, replicas: wanted, .. }], workload) = (runs, object.downcast::<Workload>()) else {
        return None;
    };
    if !workload.map_or(rollout == Rollout::Ahead, has_a_count) || inventory.ignored.contains(&Family::Pods) {
        return None;
    }
    let (quota, allowed, why) = tightest(snapshot, pod).filter(|(_, allowed, _)| allowed < wanted)?;
    let present = match workload {
        Some(workload) => inventory.count_pods_of(workload),
        None => {
            let stored = inventory.pod(&pod.metadata.namespace, &pod.metadata.name);
            usize::from(stored.is_some_and(|stored| !stored.is_finished()))
        }
    };
    let missing = usize::try_from(*wanted).ok()?.saturating_sub(present);
    let needs_a_surge = |workload: &Workload| {
        matches!(workload.kind.update, Update::Surges(_)) && workload.max_unavailable(*wanted) == 0
    };
    let finding =
        |text| Finding::new(Code::Quota, Field::at("/spec"), format!("ResourceQuota {} {text}: {why}", quote(quota)));
    if usize::try_from(allowed).ok()? < missing {
        Some(finding(format!("lets {allowed} of its {} be created", count(missing, "missing pod"))))
    } else if allowed == 0 && rollout == Rollout::Ahead && workload.is_some_and(needs_a_surge) {
        let stuck = finding("has no room for the extra pod that a rolling update starts with".to_owned());
        Some(stuck.note("no old pod may stop first: raise the quota, or spec.strategy.rollingUpdate.maxUnavailable"))
    } else {
        None
    }
}

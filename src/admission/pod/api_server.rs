//! What the API server refuses a pod for, once it has its defaults. No webhook ever sees such a pod.

use crate::admission::{AdmitRequest, Decision};
use crate::explain::words::{quote, spelling};
use crate::explain::{Finding, Fix};
use crate::model::{
    Code, Family, Field, Kind, Limit, LimitRange, Pod, PodSpec, PriorityClass, Quantity, ResourceRequirements,
    RuntimeClass, Text, VolumeClaim, names,
};
use crate::scheduling::{Placement, Reason, container_totals};
use crate::state::Snapshot;

/// How much of a pod berth has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Whole,
    /// An operator puts it together, and may give it other requests and limits.
    SchedulingFields,
}

fn refusal(code: Code, field: Field, why: &str) -> Finding {
    Finding::new(code, field, format!("the API server will refuse this pod: {why}"))
}

/// Makes the verdict `never` if the pod, which is `written` with its defaults, would not be created.
///
/// It is a finding and no refusal, since the class or the LimitRange may change before the controller tries.
pub fn validate(request: &AdmitRequest, written: &Pod, pod: &Pod, known: Known, decision: &mut Decision) {
    let by_size = |written: &Pod, pod: &Pod| match known {
        Known::Whole => by_resources(request, written, pod),
        Known::SchedulingFields => request_above_limit(&written.spec, &written.spec, &[]),
    };
    if let Some(finding) = missing_class(request.snapshot, pod).or_else(|| by_size(written, pod)) {
        return refuse(request.snapshot, finding, decision);
    }
    let is_created_with = |fix: &Fix| {
        let mut fixed = pod.clone();
        fix.apply(&mut fixed.spec);
        by_size(&fixed, &fixed).is_none()
    };
    for finding in decision.refusal.iter_mut().chain(&mut decision.findings) {
        finding.fixes.retain(is_created_with);
    }
}

/// The same, if a LimitRange refuses one of the claims that a StatefulSet makes for its pod.
pub fn validate_claims(snapshot: &Snapshot, namespace: &str, claims: &[VolumeClaim], decision: &mut Decision) {
    for range in snapshot.limit_ranges(namespace) {
        for limit in range.spec.limits.iter().filter(|limit| limit.kind == "PersistentVolumeClaim") {
            let broken = claims.iter().find_map(|claim| {
                let requests = &claim.spec.resources.requests;
                let as_its_limit_too =
                    ResourceRequirements { requests: requests.clone(), limits: requests.clone(), ..Default::default() };
                Some((&claim.metadata.name, breach(&as_its_limit_too, limit)?))
            });
            if let Some((claim, why)) = broken {
                let why = format!("LimitRange {} {why} for its claim {}", quote(&range.metadata.name), quote(claim));
                return refuse(snapshot, refusal(Code::LimitRange, Field::at("/spec/volumes"), &why), decision);
            }
        }
    }
}

fn refuse(snapshot: &Snapshot, finding: Finding, decision: &mut Decision) {
    decision.findings.retain(|other| other.code != finding.code);
    // A fix promises that the pod then runs.
    decision.refusal.iter_mut().chain(&mut decision.findings).for_each(|other| other.fixes.clear());
    decision.findings.insert(0, finding);
    decision.placement = Some(Placement::without_nodes(&snapshot.cluster, Reason::NotCreated));
}

/// A PriorityClass or a RuntimeClass that does not exist, where berth has read that kind.
pub fn missing_class(snapshot: &Snapshot, pod: &Pod) -> Option<Finding> {
    let (cluster, objects) = (&snapshot.cluster, &snapshot.cluster.objects);
    let is_missing = |family: Family, kind: Kind, name: &Text| {
        !name.is_empty()
            && cluster.has_read(family)
            && cluster.stale_among(&[kind]).is_none()
            && !objects.contains(kind, "", name)
    };
    let why = |kind: Kind, name: &Text, others: Vec<&Text>| {
        let meant = spelling::nearest(name, others.into_iter().map(Text::as_str));
        let hint = meant.map(|meant| format!(": did you mean {}?", quote(meant))).unwrap_or_default();
        format!("{} {} does not exist{hint}", kind.info().name, quote(name))
    };
    let PodSpec { priority_class_name: priority, runtime_class_name: runtime, .. } = &pod.spec;
    if is_missing(Family::Priorities, Kind::PriorityClass, priority) && !PriorityClass::is_built_in(priority) {
        let others = objects.all::<PriorityClass>(Kind::PriorityClass).map(|class| &class.metadata.name).collect();
        let why = why(Kind::PriorityClass, priority, others);
        return Some(refusal(Code::PriorityClass, Field::at("/spec/priorityClassName"), &why));
    }
    if is_missing(Family::Runtimes, Kind::RuntimeClass, runtime) {
        let others = objects.all::<RuntimeClass>(Kind::RuntimeClass).map(|class| &class.metadata.name).collect();
        let why = why(Kind::RuntimeClass, runtime, others);
        return Some(refusal(Code::RuntimeClass, Field::at("/spec/runtimeClassName"), &why));
    }
    None
}

/// The resources of each container, and where the container stands.
fn containers(pod: &PodSpec) -> impl Iterator<Item = (Field, &ResourceRequirements)> {
    [("containers", &pod.containers), ("initContainers", &pod.init_containers)].into_iter().flat_map(|(key, list)| {
        list.iter().enumerate().map(move |(at, each)| (Field::at(format!("/spec/{key}/{at}")), &each.resources))
    })
}

fn by_resources(request: &AdmitRequest, written: &Pod, pod: &Pod) -> Option<Finding> {
    let AdmitRequest { snapshot, budget, .. } = request;
    let mut limits = Vec::new();
    if snapshot.cluster.stale_among(&[Kind::LimitRange]).is_none() {
        let ranges = snapshot.limit_ranges(&pod.metadata.namespace);
        limits.extend(ranges.flat_map(|range| range.spec.limits.iter().map(move |limit| (range, limit))));
    }
    let entries =
        |(_, limit): &(_, &Limit)| 1 + limit.min.len() + limit.max.len() + limit.max_limit_request_ratio.len();
    budget.spend(pod.spec.demand_weight() * (4 + limits.iter().map(entries).sum::<usize>())).ok()?;
    request_above_limit(&written.spec, &pod.spec, &limits)
        .or_else(|| overcommitted(&pod.spec))
        .or_else(|| above_the_pods_own(&pod.spec))
        .or_else(|| limits.iter().find_map(|(range, limit)| out_of_range(&pod.spec, range, limit)))
}

fn request_above_limit(written: &PodSpec, pod: &PodSpec, limits: &[(&LimitRange, &Limit)]) -> Option<Finding> {
    let stated = written.all_containers().map(|container| &container.resources).chain([&written.resources]);
    for ((place, needs), stated) in containers(pod).chain([(Field::at("/spec"), &pod.resources)]).zip(stated) {
        for (resource, request) in needs.requests.iter() {
            let Some(limit) = needs.limits.get(resource).filter(|limit| request > *limit) else { continue };
            let (field, name) = (place.child("resources"), quote(resource));
            let gives_the_default = |(_, each): &&(_, &Limit)| {
                each.kind == "Container" && each.default.get(resource).or(each.max.get(resource)).is_some()
            };
            return Some(match limits.iter().find(gives_the_default) {
                Some((range, _)) if stated.limits.get(resource).is_none() => {
                    let range = quote(&range.metadata.name);
                    let why = format!(
                        "{place} requests {request} {name}, and LimitRange {range} gives it a limit of {limit}"
                    );
                    refusal(Code::LimitRange, field, &why).note("state a limit that is no less than the request")
                }
                _ => {
                    let why = format!("{place} requests {request} {name}, which is above its limit of {limit}");
                    refusal(Code::InvalidResources, field, &why)
                }
            });
        }
    }
    None
}

/// Devices and huge pages cannot be overcommitted.
fn overcommitted(pod: &PodSpec) -> Option<Finding> {
    containers(pod).find_map(|(place, needs)| {
        let (resource, request) = needs.requests.iter().find(|(resource, request)| {
            (names::is_extended_resource(resource) || resource.starts_with("hugepages-"))
                && needs.limits.get(resource) != Some(request)
        })?;
        let why = format!("{place} requests {request} {}, and must have a limit of just as much", quote(resource));
        Some(refusal(Code::InvalidResources, place.child("resources"), &why))
    })
}

fn above_the_pods_own(pod: &PodSpec) -> Option<Finding> {
    let together = container_totals(pod, |needs| &needs.requests);
    let requests = together.iter().map(|(resource, amount)| ("request", resource, amount, &pod.resources.requests));
    let limits = containers(pod).flat_map(|(_, needs)| needs.limits.iter());
    let limits = limits.map(|(resource, amount)| ("limit", resource, amount, &pod.resources.limits));
    requests.chain(limits).find_map(|(what, resource, amount, own)| {
        let most = own.get(resource).filter(|most| amount > *most)?;
        let why =
            format!("its containers have a {what} of {amount} {}, and spec.resources has only {most}", quote(resource));
        Some(refusal(Code::InvalidResources, Field::at("/spec/resources"), &why))
    })
}

/// As the LimitRanger plugin validates.
fn out_of_range(pod: &PodSpec, range: &LimitRange, limit: &Limit) -> Option<Finding> {
    let (field, who, why) = match limit.kind.as_str() {
        "Container" => containers(pod)
            .find_map(|(place, needs)| Some((place.child("resources"), place.to_string(), breach(needs, limit)?)))?,
        "Pod" => {
            let mut whole = pod.resources.clone();
            whole.requests.fill_from(&container_totals(pod, |needs| &needs.requests));
            whole.limits.fill_from(&container_totals(pod, |needs| &needs.limits));
            (Field::at("/spec/containers"), "the pod as a whole".to_owned(), breach(&whole, limit)?)
        }
        _ => return None,
    };
    Some(refusal(Code::LimitRange, field, &format!("LimitRange {} {why} for {who}", quote(&range.metadata.name))))
}

fn breach(needs: &ResourceRequirements, limit: &Limit) -> Option<String> {
    let both = |resource| [needs.requests.get(resource).copied(), needs.limits.get(resource).copied()];
    let shown = |quantity: Option<Quantity>| quantity.map_or("none".to_owned(), |quantity| quantity.to_string());
    let words = |rule: String, resource: &Text, [request, most]: [Option<Quantity>; 2]| {
        format!("{rule} {}, and finds a request of {} and a limit of {}", quote(resource), shown(request), shown(most))
    };
    for (resource, least) in limit.min.iter() {
        let stated @ [request, _] = both(resource);
        if request.is_none() || stated.iter().flatten().any(|each| each < least) {
            return Some(words(format!("wants at least {least}"), resource, stated));
        }
    }
    for (resource, greatest) in limit.max.iter() {
        let stated @ [_, most] = both(resource);
        if most.is_none() || stated.iter().flatten().any(|each| each > greatest) {
            return Some(words(format!("wants a limit of at most {greatest}"), resource, stated));
        }
    }
    for (resource, ratio) in limit.max_limit_request_ratio.iter() {
        let stated = both(resource);
        let [request, most] = stated.map(|each| each.map_or(0, Quantity::thousandths));
        if request == 0 || most == 0 || most.saturating_mul(1000) > request.saturating_mul(ratio.thousandths()) {
            return Some(words(format!("wants a limit of at most {ratio} times the request for"), resource, stated));
        }
    }
    None
}

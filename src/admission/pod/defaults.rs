//! What the API server does to a pod before any webhook sees it. A template or a file has had none of it yet.

use crate::admission::Stage;
use crate::explain::Finding;
use crate::explain::words::quote;
use crate::model::{Code, Collection, Effect, Field, Kind, Pod, PodSpec, Toleration, names};
use crate::scheduling::verdict::platform;
use crate::scheduling::{Budget, Budgeted, Context, Reason, container_totals};
use crate::state::Snapshot;

const DEFAULT_TOLERATION_SECONDS: i64 = 300;

pub enum RuntimeClassProblem {
    /// Perhaps it is only missing from the cluster file.
    Unknown(Finding),
    /// The API server refuses the pod.
    Conflict(Finding),
}

/// The defaults that depend on nothing but the pod. Applying them again changes nothing.
pub fn default_fields(pod: &mut PodSpec) {
    let host_network = pod.host_network;
    for container in pod.all_containers_mut() {
        container.resources.requests.fill_from(&container.resources.limits);
        for port in container.ports.iter_mut().filter(|port| host_network && port.host_port == 0) {
            port.host_port = port.container_port;
        }
    }
    // With pod-level limits, a missing pod-level request is what the containers ask for, or else the limit.
    if !pod.resources.limits.is_empty() {
        let asked = container_totals(pod, |needs| &needs.requests);
        let asked = asked.iter().filter(|(name, _)| matches!(name.as_str(), "cpu" | "memory"));
        pod.resources.requests.fill_from(&asked.map(|(name, quantity)| (name.clone(), *quantity)).collect());
        pod.resources.requests.fill_from(&pod.resources.limits);
    }
}

fn default_tolerations(pod: &mut PodSpec) {
    for key in [names::NOT_READY, names::UNREACHABLE] {
        if !pod.tolerations.iter().any(|toleration| toleration.applies_to(key, &Effect::NoExecute)) {
            let toleration_seconds = Some(DEFAULT_TOLERATION_SECONDS);
            pod.tolerations.push(Toleration { toleration_seconds, ..Toleration::exists(key, Effect::NoExecute) });
        }
    }
}

/// Appends each toleration that none of the pod's covers.
fn merge_tolerations(pod: &mut PodSpec, tolerations: impl IntoIterator<Item = Toleration>) {
    for toleration in tolerations {
        if !pod.tolerations.iter().any(|present| present.covers(&toleration)) {
            pod.tolerations.push(toleration);
        }
    }
}

/// API defaulting, then the LimitRanger, Priority, DefaultTolerationSeconds, ExtendedResourceToleration and
/// RuntimeClass plugins, in that order.
pub fn apply(snapshot: &Snapshot, pod: &mut Pod, budget: &Budget) -> Option<RuntimeClassProblem> {
    default_fields(&mut pod.spec);
    let limits = snapshot.limit_ranges(&pod.metadata.namespace).flat_map(|range| &range.spec.limits);
    for limit in limits.filter(|limit| limit.kind == "Container") {
        let defaults = limit.default.len() + limit.default_request.len() + limit.max.len() + limit.min.len();
        for needs in pod.spec.all_containers_mut().map(|container| &mut container.resources) {
            // No isolation depends on requests, and without the budget there will be no verdict either.
            if budget.spend(4 + 8 * (defaults + needs.weight())).is_err() {
                break;
            }
            // A stored LimitRange has these fallbacks filled in already, but one from a file does not.
            [&limit.default, &limit.max].into_iter().for_each(|defaults| needs.limits.fill_from(defaults));
            let requests = [&limit.default_request, &limit.default, &limit.max, &limit.min];
            requests.into_iter().for_each(|defaults| needs.requests.fill_from(defaults));
        }
    }
    pod.spec.resolve_priority(snapshot.cluster.objects.list(Kind::PriorityClass, ""));
    default_tolerations(&mut pod.spec);
    // EKS, GKE and AKS run the plugin. It is no help to a DaemonSet, whose controller picks nodes from the template.
    if snapshot.cluster.nodes.is_managed() && !pod.metadata.is_controlled_by("DaemonSet") {
        let missing: Vec<_> = pod.spec.missing_hardware_tolerations().collect();
        pod.spec.tolerations.extend(missing);
        let of_gke = platform::gke_tolerations(&snapshot.cluster.nodes, &pod.spec);
        merge_tolerations(&mut pod.spec, of_gke);
    }
    apply_runtime_class(snapshot, pod)
}

fn apply_runtime_class(snapshot: &Snapshot, pod: &mut Pod) -> Option<RuntimeClassProblem> {
    let name = quote(&pod.spec.runtime_class_name).into_owned();
    let finding = |text| Finding::new(Code::RuntimeClass, Field::at("/spec/runtimeClassName"), text);
    let class = match snapshot.runtime_class(pod) {
        Some(class) => class,
        None if name.is_empty() => return None,
        None => {
            let text = format!("berth knows no RuntimeClass {name}: the API server refuses the pod until it exists");
            return Some(RuntimeClassProblem::Unknown(finding(text)));
        }
    };
    let (spec, scheduling) = (&mut pod.spec, &class.scheduling);
    let clash = scheduling
        .node_selector
        .iter()
        .find(|(key, value)| spec.node_selector.get(key).is_some_and(|own| own != *value));
    spec.node_selector.fill_from(&scheduling.node_selector);
    spec.overhead.fill_from(&class.overhead.pod_fixed);
    merge_tolerations(spec, scheduling.tolerations.iter().cloned());
    clash.map(|(key, value)| {
        let text = format!(
            "spec.nodeSelector conflicts with RuntimeClass {name}, which requires {}={}",
            quote(key),
            quote(value)
        );
        RuntimeClassProblem::Conflict(finding(text))
    })
}

/// Whether Fargate's scheduler has the pod, or may get it. EKS's webhook decides that by profiles that berth cannot see.
pub(super) fn may_go_to_fargate(context: &Context, stage: Stage) -> Budgeted<bool> {
    let has_its_scheduler = match context.pod.spec.scheduler_name.as_str() {
        platform::FARGATE_SCHEDULER => true,
        "" | names::DEFAULT_SCHEDULER => stage == Stage::Written && platform::has_fargate_nodes(context),
        _ => false,
    };
    Ok(has_its_scheduler && platform::fargate_could_run(context)?)
}

/// A stale collection whose defaults could change the verdict on a pod as it is written.
pub(super) fn stale_source(snapshot: &Snapshot, written: &Pod, reason: &Reason) -> Option<Collection> {
    let cluster = &snapshot.cluster;
    if !written.spec.runtime_class_name.is_empty()
        && let Some(stale) = cluster.stale_among(&[Kind::RuntimeClass])
    {
        return Some(stale);
    }
    let stale = cluster.stale_among(&[Kind::LimitRange])?;
    let leaves_a_request_open = written.spec.all_containers().map(|container| &container.resources).any(|needs| {
        ["cpu", "memory"].into_iter().any(|name| needs.requests.get(name).is_none() && needs.limits.get(name).is_none())
    });
    let turns_on_size = matches!(reason, Reason::Fits | Reason::Blocked | Reason::Oversized);
    (leaves_a_request_open && turns_on_size).then_some(stale)
}

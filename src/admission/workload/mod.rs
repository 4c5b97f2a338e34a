//! The decision about a workload, made when it is applied: a denied pod is otherwise buried in a controller's events.

pub mod autoscaling;
pub mod daemon_set;
pub mod dry_run;
mod hazards;
pub mod ordinals;
pub mod placeable;
mod placing;
pub mod run;

use super::{AdmitRequest, Decision};
use crate::explain::{self, Finding};
use crate::model::{Code, Effect, Labels, Owner, Pod, PodSet, PodSpec, Text, Toleration, Update, Workload, names};
use crate::scheduling::{Budgeted, Context, Growth, Placement, Verdict, replicas};
use crate::tenancy::{Deny, Mode};
use daemon_set::StoredTemplate;

/// The workload before an update.
pub struct Before {
    pub same_templates: bool,
    pub replicas: i64,
    pub daemon_template: Option<Box<StoredTemplate>>,
}

/// What the DaemonSet controller adds, so that a node's troubles never keep its agents off it.
fn daemon_tolerations(pod: &PodSpec) -> impl Iterator<Item = Toleration> + use<> {
    let evicting = [names::NOT_READY, names::UNREACHABLE].map(|key| Toleration::exists(key, Effect::NoExecute));
    let conditions = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
    let conditions = conditions.chain(pod.host_network.then_some("network-unavailable"));
    evicting
        .into_iter()
        .chain(conditions.map(|name| Toleration::exists(&format!("node.kubernetes.io/{name}"), Effect::NoSchedule)))
}

/// Those that are the same on every pod of the set.
fn add_controller_labels(workload: &Workload, pod_set: &PodSet, labels: &mut Labels) {
    let (kind, name, new) = (workload.kind, &workload.metadata.name, Text::new_static("new"));
    let stated = [
        kind.revision_label.map(|key| (key, new.clone())),
        kind.name_label.map(|key| (key, name.clone())),
        kind.pod_set_label.map(|key| (key, pod_set.name.to_lowercase().into())),
    ];
    stated.into_iter().flatten().for_each(|(key, value)| labels.insert(key.into(), value));
    if kind.runs_once && !kind.is_custom() {
        // A CronJob names each Job after the time. A stored Job's template has these already.
        let job: Text = if kind.through.is_some() { format!("{name}-{new}").into() } else { name.clone() };
        let keys = ["job-name", "batch.kubernetes.io/job-name", "controller-uid", "batch.kubernetes.io/controller-uid"];
        labels.fill_from(&keys.into_iter().map(Text::new_static).zip([job.clone(), job, new.clone(), new]).collect());
    }
}

/// The pod that a workload's controller would send to the API server.
pub fn pod_of(workload: &Workload, pod_set: &PodSet, template: &Pod) -> Pod {
    let mut pod = Pod { status: Default::default(), ..template.clone() };
    pod.metadata.namespace = workload.metadata.namespace.clone();
    let owner = Owner {
        api_version: workload.api_version.clone(),
        kind: workload.kind_name.clone(),
        name: workload.metadata.name.clone(),
        controller: true,
    };
    pod.metadata.owner_references = vec![owner];
    add_controller_labels(workload, pod_set, &mut pod.metadata.labels);
    // Kruise's BroadcastJob adds none, nor does one that an AdvancedCronJob makes.
    if pod_set.one_per_node && !workload.kind_name.ends_with("Job") {
        for toleration in daemon_tolerations(&pod.spec) {
            let same = |t: &&mut Toleration| {
                (&t.key, &t.operator, &t.effect) == (&toleration.key, &toleration.operator, &toleration.effect)
            };
            match pod.spec.tolerations.iter_mut().find(same) {
                Some(present) => *present = toleration,
                None => pod.spec.tolerations.push(toleration),
            }
        }
    }
    pod
}

/// Never refuses a scale-down, or an update that leaves the templates alone.
pub(super) fn validate(request: &AdmitRequest, workload: &Workload, before: Option<&Before>) -> Decision {
    let access = &request.access;
    let only_scales = before.is_some_and(|before| before.same_templates);
    let added_replicas = before.map_or(0, |before| workload.replicas().saturating_sub(before.replicas));
    if workload.is_generated() || (only_scales && added_replicas <= 0) {
        return Decision::admit(access.mode);
    }
    let Some(run) = dry_run::of_workload(request, workload) else {
        return Decision::admit(access.mode);
    };
    let mut decision = Decision { patch: Vec::new(), ..run.decision };
    if only_scales {
        decision.refusal = None;
        decision.findings.retain(|finding| {
            matches!(finding.code, Code::ReplicasExceedDomains | Code::ReplicasExceedRoom | Code::ReplicasPreempt)
        });
    }
    let refuses = access.policy().denies(Deny::Workloads)
        && !workload.kind.is_custom()
        && added_replicas >= 0
        && !only_waits(&decision);
    if !refuses && let Some(refusal) = decision.refusal.take() {
        let lead =
            if access.mode == Mode::Enforce { "its pods will be denied" } else { "enforce mode would deny its pods" };
        decision.refuses_pods = true;
        decision.findings.insert(0, Finding { headline: format!("{lead}: {}", refusal.headline), ..refusal });
    }
    decision
}

/// Whether a workload's pods are refused only because they would wait. For a new pod to wait for an old one to leave
/// is how a rollout goes.
pub fn only_waits(decision: &Decision) -> bool {
    decision.verdict() == Some(Verdict::Waits)
        && decision.refusal.as_ref().is_some_and(|refusal| refusal.code.explains_a_verdict())
}

/// Why no rolling update of the workload can make progress, if none can.
pub(super) fn rollout_stuck(
    context: &Context,
    workload: &Workload,
    pod_set: &PodSet,
    placement: &Placement,
) -> Budgeted<Option<Finding>> {
    let (wanted, mut siblings) = (pod_set.replicas(), context.pod.metadata.labels.clone());
    siblings.insert(workload.kind.revision_label.unwrap_or("controller-revision-hash").into(), "old".into());
    let ceiling = || replicas::ceiling(context, placement, &siblings);
    match workload.kind.update {
        Update::Surges(_) => {
            let must_stay = wanted.saturating_sub(workload.max_unavailable(wanted));
            match ceiling()? {
                Some(ceiling) if ceiling.domains as i64 <= must_stay && Growth::for_pod(context)?.is_none() => {
                    Ok(Some(explain::replicas::rollout_stuck(&ceiling)))
                }
                _ => Ok(None),
            }
        }
        Update::SurgesOnEachNode(_) if !workload.stops_old_pods_first(pod_set) => {
            Ok(ceiling()?.map(|ceiling| explain::replicas::surge_stuck(&ceiling.separator)))
        }
        _ => Ok(None),
    }
}

//! The decision about a workload, made when it is applied: a denied pod is otherwise buried in a controller's events.

use super::{Decision, Snapshot, pod};
use crate::explain::{self, Code, Finding};
use crate::model::{Effect, Kind, Owner, Pod, PodSpec, Toleration, Workload, WorkloadKind, names};
use crate::scheduling::{Placement, Verdict, node_affinity, replicas};
use crate::tenancy::{Deny, Mode, Standing};

/// The label that tells the pods of one revision of a Deployment from those of the next.
const TEMPLATE_HASH: &str = "pod-template-hash";

/// The workload before an update.
pub struct Before {
    pub same_template: bool,
    pub replicas: i64,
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

/// The pod that a workload's controller would send to the API server.
pub(super) fn pod_of(kind: WorkloadKind, workload: &Workload, namespace: &str) -> Option<Pod> {
    let mut pod = workload.template()?.clone();
    pod.metadata.namespace = namespace.into();
    let owner =
        Owner { kind: Kind::Workload(kind).info().name.into(), name: workload.metadata.name.clone(), controller: true };
    pod.metadata.owner_references = vec![owner];
    match kind {
        WorkloadKind::Deployment => pod.metadata.labels.insert(TEMPLATE_HASH.into(), "new".into()),
        WorkloadKind::StatefulSet => pod.metadata.labels.insert("controller-revision-hash".into(), "new".into()),
        WorkloadKind::DaemonSet => {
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
        _ => {}
    }
    Some(pod)
}

impl Snapshot {
    /// Pins or fences a DaemonSet's template. Its controller picks nodes from the template, so patching the pods
    /// alone would leave one Pending for every node outside the group.
    pub(super) fn mutate_daemon_set(&self, standing: &Standing, template: &Pod) -> Decision {
        let additions = pod::additions(standing, template);
        let mut decision =
            Decision::patched(standing, &additions, template, WorkloadKind::DaemonSet.template_pointer());
        decision.findings.extend(self.missed_nodes(standing, &template.spec));
        decision
    }

    /// Never refuses a scale-down, or an update that leaves the template alone.
    pub(super) fn validate_workload(
        &self,
        standing: &Standing,
        kind: WorkloadKind,
        workload: &Workload,
        before: Option<&Before>,
    ) -> Decision {
        let only_scales = before.is_some_and(|before| before.same_template);
        let change = before.map_or(0, |before| workload.replicas().saturating_sub(before.replicas));
        let judged = (!workload.is_generated() && (!only_scales || change > 0))
            .then(|| self.dry_run_workload(kind, workload, standing.name));
        let Some(mut decision) = judged.flatten().map(|run| run.decision) else {
            return Decision::admit(standing.mode);
        };
        decision.patch.clear();
        if only_scales {
            decision.refusal = None;
            decision.findings.retain(|finding| finding.code == Code::ReplicasExceedDomains);
        }
        // A new pod that waits for an old one to leave is how a rollout goes.
        let waits = decision.verdict() == Some(Verdict::Waits)
            && decision.refusal.as_ref().is_some_and(|r| !r.code.is_isolation());
        let refuses = self.policy().denies(Deny::Workloads) && change >= 0 && !waits;
        if let Some(refusal) = decision.refusal.take_if(|_| !refuses) {
            let lead = if standing.mode == Mode::Enforce {
                "its pods will be denied"
            } else {
                "enforce mode would deny its pods"
            };
            decision.findings.insert(0, Finding { headline: format!("{lead}: {}", refusal.headline), ..refusal });
        }
        decision
    }

    pub(super) fn replica_findings(
        &self,
        kind: WorkloadKind,
        workload: &Workload,
        pod: &Pod,
        placement: &Placement,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        if matches!(kind, WorkloadKind::DaemonSet | WorkloadKind::Job | WorkloadKind::CronJob) {
            return findings;
        }
        let mut labels = pod.metadata.labels.clone();
        let ceiling = replicas::ceiling(&self.cluster, pod, placement, &labels);
        if let Some(ceiling) = ceiling.filter(|ceiling| (ceiling.domains as i64) < workload.replicas()) {
            findings.push(explain::workload::replicas_exceed(&ceiling, workload.replicas()));
        }
        if kind == WorkloadKind::Deployment {
            labels.insert(TEMPLATE_HASH.into(), "old".into());
            let ceiling = replicas::ceiling(&self.cluster, pod, placement, &labels);
            let stuck = ceiling.filter(|ceiling| replicas::rollout_is_stuck(workload, ceiling.domains));
            findings.extend(stuck.as_ref().map(explain::workload::rollout_stuck));
        }
        findings
    }

    /// The nodes that a DaemonSet would run on, but for berth.
    pub(super) fn missed_nodes(&self, standing: &Standing, template: &PodSpec) -> Option<Finding> {
        let index = &self.cluster.nodes;
        let mut missed = node_affinity::daemon_nodes(index, &standing.unconfined(template));
        missed.difference_with(&standing.visible_nodes(index));
        (!missed.is_clear()).then(|| explain::workload::daemon_set_misses(standing, missed.count_ones(..)))
    }
}

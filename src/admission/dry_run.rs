//! A pod's whole way in, as the API server would take it: defaults, mutation, validation.

use super::defaults::ClassProblem;
use super::{Decision, Snapshot, pod, workload};
use crate::explain::Code;
use crate::model::{Body, Kind, Object, Pod, Workload, WorkloadKind};
use crate::scheduling::Verdict;
use crate::tenancy::Mode;

pub struct DryRun {
    /// Its patch applies to the pod or the template as written.
    pub decision: Decision,
    /// The pod as it would be stored.
    pub pod: Pod,
}

impl Snapshot {
    /// `None` for an object that makes no pods.
    pub fn dry_run(&self, object: &Object) -> Option<DryRun> {
        match (&object.body, object.kind) {
            (Body::Pod(pod), _) => Some(self.dry_run_pod(pod, Pod::clone(pod))),
            (Body::Workload(workload), Kind::Workload(kind)) => {
                self.dry_run_workload(kind, workload, &workload.metadata.namespace)
            }
            _ => None,
        }
    }

    /// `pod` is `written` with whatever its controller adds.
    fn dry_run_pod(&self, written: &Pod, mut pod: Pod) -> DryRun {
        let namespace = pod.metadata.namespace.clone();
        let standing = self.standing(&namespace);
        let class_problem = self.apply_defaults(&mut pod);
        let additions = pod::additions(&standing, &pod);
        if standing.mode == Mode::Enforce {
            additions.apply(&mut pod.spec);
        }
        let mut decision = self.validate_pod(&standing, &pod);
        decision.patch = Decision::patched(&standing, &additions, written, "").patch;
        match class_problem {
            None => {}
            Some(ClassProblem::Conflict(finding)) => decision.refusal = Some(finding),
            Some(ClassProblem::Unknown(finding)) => {
                // The class may bring the very toleration that the pod lacks.
                let doubtful =
                    decision.refusal.take_if(|refusal| refusal.codes().any(|code| code == Code::UntoleratedTaint));
                decision.findings.extend([finding].into_iter().chain(doubtful));
            }
        }
        DryRun { decision, pod }
    }

    pub(super) fn dry_run_workload(&self, kind: WorkloadKind, workload: &Workload, namespace: &str) -> Option<DryRun> {
        let template = workload.template()?;
        let DryRun { mut decision, pod } = self.dry_run_pod(template, workload::pod_of(kind, workload, namespace)?);
        for finding in decision.refusal.iter_mut().chain(&mut decision.findings) {
            finding.move_under(kind.template_pointer());
        }
        let standing = self.standing(namespace);
        if let Some(placement) =
            decision.placement.as_ref().filter(|p| p.verdict() != Verdict::Never && !standing.exempt)
        {
            let shortfalls = self.replica_findings(kind, workload, &pod, placement);
            decision.findings.extend(shortfalls);
        }
        if kind == WorkloadKind::DaemonSet {
            decision.findings.extend(self.missed_nodes(&standing, &pod.spec));
        }
        Some(DryRun { decision, pod })
    }
}

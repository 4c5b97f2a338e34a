//! From a review to the rule that decides it.

use super::review::Subject;
use super::{Decision, Fired, Phase, Review, Snapshot, Unread, pod};
use crate::explain::{Code, Field, Finding, isolation, words};
use crate::model::{Binding, WorkloadKind};
use crate::tenancy::{Mode, Standing};

impl Review {
    /// `unread` is what berth needed to read live and could not.
    pub fn decide(&self, snapshot: &Snapshot, phase: Phase, fired: Fired, unread: Option<Unread>) -> Decision {
        let mut standing = snapshot.standing(&self.namespace);
        // A trial registration has no mutator, so enforcing behind it would deny every tenant's pod as unpinned. That
        // is the state while an upgrade has reached the policy and not yet the registrations.
        if fired == Fired::Trial && standing.mode == Mode::Enforce {
            standing.mode = Mode::Warn;
        }
        let mut decision = match unread {
            _ if standing.exempt => Decision::admit(standing.mode),
            Some(Unread::Namespace) => Decision::refuse(Mode::Enforce, isolation::retry("namespace", &self.namespace)),
            Some(Unread::Node(name)) => Decision::refuse(standing.mode, isolation::retry("node", &name)),
            Some(Unread::Harmless) => Decision::admit(standing.mode),
            None => self.decide_in(snapshot, &standing, phase),
        };
        if let Subject::NewPod(pod) = &self.subject
            && self.dry_run
            && pod.metadata.annotations().probe.is_some()
        {
            decision.findings.push(Finding::new(
                Code::Probe,
                Field::default(),
                format!("probe reached {}", phase.as_str()),
            ));
        }
        decision
    }

    fn decide_in(&self, snapshot: &Snapshot, standing: &Standing, phase: Phase) -> Decision {
        match (&self.subject, phase) {
            (Subject::NewPod(pod), Phase::Mutate) => {
                Decision::patched(standing, &pod::additions(standing, pod), pod, "")
            }
            (Subject::NewPod(pod), Phase::Validate) => snapshot.validate_pod(standing, pod),
            (Subject::PodUpdate { old, new }, Phase::Validate) => Decision::checked(
                standing,
                standing.admit_update(&old.spec, &new.spec, snapshot.node(&new.spec.node_name)),
            ),
            (Subject::Binding(Binding { target, .. }), Phase::Validate) => {
                Decision::checked(standing, standing.admit_binding(&target.name, snapshot.node(&target.name)))
            }
            (Subject::Workload { kind: WorkloadKind::DaemonSet, workload, before }, Phase::Mutate) => {
                let template =
                    workload.template().filter(|_| before.as_ref().is_none_or(|before| !before.same_template));
                template
                    .map_or(Decision::admit(standing.mode), |template| snapshot.mutate_daemon_set(standing, template))
            }
            (Subject::Workload { kind, workload, before }, Phase::Validate) => {
                snapshot.validate_workload(standing, *kind, workload, before.as_ref())
            }
            (Subject::Unreadable { problem, guarded }, _) => {
                let text = format!("berth cannot read this review: {}", words::quote(problem));
                let mut decision =
                    Decision::refuse(standing.mode, Finding::new(Code::Unreadable, Field::default(), text));
                decision.findings.extend(decision.refusal.take_if(|_| !guarded));
                decision
            }
            _ => Decision::admit(standing.mode),
        }
    }
}

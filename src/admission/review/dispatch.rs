//! From a review to the rule that decides it.

use super::{Subject, Unreadable, custom};
use crate::admission::pod::{admit, mutation};
use crate::admission::workload::{self, daemon_set};
use crate::admission::{AdmitRequest, Decision, MatchedSelector, Phase, Purpose, Review, Stage, Unread};
use crate::explain::{Finding, isolation, too_large, words};
use crate::model::{Binding, Code, Field, Kind, PodSet};
use crate::scheduling::Budget;
use crate::state::Snapshot;
use crate::tenancy::{Breach, Mode, NamespaceAccess};

/// The start of the warning by which `berth doctor` knows that a webhook was called. The phase follows.
pub const PROBE_REACHED: &str = "probe reached";

impl Review {
    /// `unread` is what berth needed to read live and could not.
    pub fn decide(
        &self,
        snapshot: &Snapshot,
        phase: Phase,
        matched: MatchedSelector,
        unread: Option<Unread>,
        budget: &Budget,
    ) -> Decision {
        let mut access = self.access(snapshot);
        // While an upgrade has reached the policy and not yet the registrations, those may have run no mutator, or one
        // that fails open. Enforcing behind them would deny tenants' pods as unpinned.
        access.mode = match (matched, access.mode) {
            (MatchedSelector::Trial, Mode::Enforce) => Mode::Warn,
            (MatchedSelector::Permissive, Mode::Enforce) => Mode::Permissive,
            (_, mode) => mode,
        };
        let unread = if access.exempt { Some(Unread::Harmless) } else { unread };
        let mut decision = match unread {
            Some(Unread::Namespace) => Decision::refuse(Mode::Enforce, isolation::retry("namespace", &self.namespace)),
            Some(Unread::Node(name)) => Decision::refuse(access.mode, isolation::retry("node", &name)),
            Some(Unread::Harmless) => Decision::admit(access.mode),
            None if matched == MatchedSelector::Scheduler => unless_breached(&access, self.check_scheduled(snapshot)),
            None => self.decide_in(&AdmitRequest { snapshot, access, purpose: Purpose::Webhook, budget }, phase),
        };
        self.answer_a_probe(phase, &mut decision);
        decision
    }

    /// What [`Self::decide`] answers with nothing to read live, and every node that fits.
    pub fn dry_run(&self, snapshot: &Snapshot, phase: Phase) -> Decision {
        let access = self.access(snapshot);
        let mut decision = if access.exempt {
            Decision::admit(access.mode)
        } else {
            let budget = &snapshot.cluster.review_budget();
            self.decide_in(&AdmitRequest { snapshot, access, purpose: Purpose::DryRun, budget }, phase)
        };
        self.answer_a_probe(phase, &mut decision);
        decision
    }

    /// Roughly what the part of the decision costs that no budget cuts short.
    pub fn isolation_steps(&self, snapshot: &Snapshot) -> usize {
        let access = self.access(snapshot);
        match &self.subject {
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => access.steps_for(&pod.spec),
            Subject::Workload { workload, .. } => {
                // A DaemonSet's template is taken apart and patched anew, in more than one way.
                let passes = |set: &PodSet| if set.one_per_node { 8 } else { 1 };
                workload.pod_sets.iter().map(|set| passes(set) * access.steps_for(&set.template.spec)).sum()
            }
            _ => 0,
        }
    }

    /// A node that berth does not know passes, as everything does for a scheduler while berth is down.
    pub(super) fn check_scheduled(&self, snapshot: &Snapshot) -> Result<(), Breach> {
        let Subject::Binding(binding) = &self.subject else { return Ok(()) };
        snapshot.node(&binding.target.name).map_or(Ok(()), |node| self.access(snapshot).check_scheduled(node))
    }

    fn answer_a_probe(&self, phase: Phase, decision: &mut Decision) {
        if let Subject::NewPod(pod) = &self.subject
            && self.dry_run
            && pod.metadata.annotations().probe.is_some()
        {
            let text = format!("{PROBE_REACHED} {}", phase.as_str());
            decision.findings.push(Finding::new(Code::Probe, Field::default(), text));
        }
    }

    fn decide_in(&self, request: &AdmitRequest, phase: Phase) -> Decision {
        let AdmitRequest { snapshot, access, .. } = request;
        match (&self.subject, phase) {
            (Subject::NewPod(pod), Phase::Mutate) => mutation(access, pod),
            (Subject::NewPod(pod), Phase::Validate) => {
                let mut decision = admit(request, pod, Stage::Mutated).decision;
                if !access.is_agent && access.for_pods_of(pod.metadata.controller()).is_agent {
                    decision.findings.push(Finding::new(
                        Code::NotAnAgent,
                        Field::at("/metadata"),
                        isolation::NOT_AN_AGENT,
                    ));
                }
                decision
            }
            (Subject::PodUpdate { old, new, left_out }, Phase::Validate) => {
                let checked = access.check_update(&old.spec, &new.spec, snapshot.node(&new.spec.node_name));
                unless_breached(access, checked.map_err(|breach| breach.after_tolerations(*left_out)))
            }
            (Subject::Binding(Binding { target, .. }), Phase::Validate) => {
                unless_breached(access, access.check_binding(&target.name, snapshot.node(&target.name)))
            }
            (Subject::Nomination(name), Phase::Validate) => {
                unless_breached(access, access.check_nomination(name, snapshot.node(name)))
            }
            (Subject::Workload { workload, before }, Phase::Mutate) => {
                daemon_set::mutate(request, workload, before.as_ref())
            }
            (Subject::Workload { workload, before }, Phase::Validate) => {
                workload::validate(request, workload, before.as_ref())
            }
            (Subject::Custom(text), Phase::Validate) => custom::validate(request, text.as_deref()),
            (Subject::Unreadable { problem: Unreadable::TooLarge(limit), .. }, _) => {
                Decision::refuse(access.mode, too_large(*limit))
            }
            (Subject::Unreadable { problem, kind }, _) => {
                let text = format!("berth cannot read this review: {}", words::quote(&problem.to_string()));
                let finding = Finding::new(Code::Unreadable, Field::default(), text);
                match kind {
                    // Isolation does not depend on any other workload: its pods are judged too.
                    Some(Kind::Workload(kind)) if kind.info.name != "DaemonSet" => {
                        Decision { findings: vec![finding], ..Decision::admit(access.mode) }
                    }
                    _ => Decision::refuse(access.mode, finding),
                }
            }
            _ => Decision::admit(access.mode),
        }
    }
}

fn unless_breached(access: &NamespaceAccess, checked: Result<(), Breach>) -> Decision {
    match checked {
        Ok(()) => Decision::admit(access.mode),
        Err(breach) => Decision::refuse(access.mode, isolation::breach(access, &breach)),
    }
}

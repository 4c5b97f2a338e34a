//! What enforce mode would do, and what the namespace's mode makes of that.

use crate::explain::Finding;
use crate::model::{Code, Operation, Origins};
use crate::scheduling::{Placement, Verdict};
use crate::tenancy::Mode;

#[derive(Clone, Debug)]
pub struct Decision {
    pub mode: Mode,
    /// Missing where no pod was judged.
    pub placement: Option<Placement>,
    /// The position of the pod set whose placement and patch these are.
    pub worst_pod_set: usize,
    /// Empty in a mode that does not patch.
    pub patch: Vec<Operation>,
    /// Why enforce mode denies.
    pub refusal: Option<Finding>,
    /// The first of `findings` is why enforce mode would deny a workload's pods.
    pub refuses_pods: bool,
    /// What is worth a warning.
    pub findings: Vec<Finding>,
}

impl Decision {
    pub fn admit(mode: Mode) -> Self {
        Self {
            mode,
            placement: None,
            worst_pod_set: 0,
            patch: Vec::new(),
            refusal: None,
            refuses_pods: false,
            findings: Vec::new(),
        }
    }

    pub fn refuse(mode: Mode, refusal: Finding) -> Self {
        Self { refusal: Some(refusal), ..Self::admit(mode) }
    }

    /// Makes this the refusal, and any earlier one the first warning.
    pub fn refuse_first_for(&mut self, refusal: Finding) {
        let earlier = self.refusal.replace(refusal).map(|earlier| Finding { refuses_too: true, ..earlier });
        self.findings.splice(0..0, earlier);
    }

    /// For what fails a check whatever the namespace's mode.
    pub fn refuse_in_any_mode(&mut self, refusal: Finding) {
        let was_enforcing = std::mem::replace(&mut self.mode, Mode::Enforce) == Mode::Enforce;
        self.refuse_first_for(refusal);
        self.findings.iter_mut().for_each(|finding| finding.refuses_too &= was_enforcing);
    }

    /// Moves the findings' fields from a pod to where they are written in the object that makes it.
    pub fn move_to(&mut self, origins: &Origins) {
        self.refusal.iter_mut().chain(&mut self.findings).for_each(|finding| finding.move_to(origins));
    }

    /// Takes out the first such finding about a pod set, whether or not it refuses.
    pub fn take(&mut self, pod_set: usize, is_wanted: fn(Code) -> bool) -> Option<Finding> {
        let is_it = |finding: &Finding| finding.pod_set == pod_set && is_wanted(finding.code);
        self.refusal
            .take_if(|refusal| is_it(refusal))
            .or_else(|| Some(self.findings.remove(self.findings.iter().position(is_it)?)))
    }

    /// Takes out the finding that explains the verdict.
    pub fn take_explanation(&mut self) -> Option<Finding> {
        self.take(self.worst_pod_set, Code::explains_a_verdict)
    }

    /// The denial, and each other finding that would be one by itself.
    pub fn denials(&self) -> impl Iterator<Item = &Finding> {
        let others = self.findings.iter().filter(|finding| finding.refuses_too && !self.allowed());
        self.denial().into_iter().chain(others)
    }

    /// The finding that explains the verdict, whether or not it refuses.
    pub fn explanation(&self) -> Option<&Finding> {
        self.all_findings().find(|finding| finding.code.explains_a_verdict() && finding.pod_set == self.worst_pod_set)
    }

    pub fn denial(&self) -> Option<&Finding> {
        if self.mode == Mode::Enforce { self.refusal.as_ref() } else { None }
    }

    /// Outside enforce mode: why that would deny the object, or the pods that it makes.
    pub fn would_deny(&self) -> Option<&Finding> {
        match &self.refusal {
            _ if self.mode == Mode::Enforce => None,
            None if self.refuses_pods => self.findings.first(),
            refusal => refusal.as_ref(),
        }
    }

    pub fn allowed(&self) -> bool {
        self.denial().is_none()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.placement.as_ref().map(Placement::verdict)
    }

    /// The refusal first.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.refusal.iter().chain(&self.findings)
    }

    pub fn code(&self) -> Option<Code> {
        self.all_findings().next().map(|finding| finding.code)
    }

    /// Those of the findings and their causes, each once.
    pub fn codes(&self) -> Vec<Code> {
        let mut codes = Vec::new();
        for code in self.all_findings().flat_map(Finding::codes) {
            if !codes.contains(&code) {
                codes.push(code);
            }
        }
        codes
    }

    /// One word for metrics and logs.
    pub fn outcome(&self) -> &'static str {
        if !self.allowed() {
            "denied"
        } else if self.would_deny().is_some() {
            "would-deny"
        } else if !self.patch.is_empty() {
            "patched"
        } else if !self.findings.is_empty() && self.mode != Mode::Audit {
            "warned"
        } else {
            "admitted"
        }
    }
}

//! What enforce mode would do, and what the namespace's mode makes of that.

use super::patch::Operation;
use crate::explain::{Code, Finding};
use crate::scheduling::{Placement, Verdict};
use crate::tenancy::Mode;

#[derive(Clone, Debug)]
pub struct Decision {
    pub mode: Mode,
    /// Missing where no pod was judged.
    pub placement: Option<Placement>,
    /// Empty outside enforce mode.
    pub patch: Vec<Operation>,
    /// Why enforce mode denies.
    pub refusal: Option<Finding>,
    /// What is worth a warning.
    pub findings: Vec<Finding>,
}

impl Decision {
    pub fn admit(mode: Mode) -> Self {
        Self { mode, placement: None, patch: Vec::new(), refusal: None, findings: Vec::new() }
    }

    pub fn refuse(mode: Mode, refusal: Finding) -> Self {
        Self { refusal: Some(refusal), ..Self::admit(mode) }
    }

    pub fn denial(&self) -> Option<&Finding> {
        self.refusal.as_ref().filter(|_| self.mode == Mode::Enforce)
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

    /// One word for metrics and logs.
    pub fn outcome(&self) -> &'static str {
        match self {
            _ if !self.allowed() => "denied",
            Self { refusal: Some(_), .. } => "would-deny",
            Self { patch, .. } if !patch.is_empty() => "patched",
            Self { findings, mode, .. } if !findings.is_empty() && *mode != Mode::Audit => "warned",
            _ => "admitted",
        }
    }
}

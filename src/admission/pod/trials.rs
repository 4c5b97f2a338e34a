//! Trying a fix: where the pod would run if its author applied it and sent the pod again.

use std::cell::RefCell;

use crate::admission::{AdmitRequest, Purpose, Stage, admit};
use crate::explain::Fix;
use crate::model::{Effect, Pod, Toleration};
use crate::scheduling::{Budgeted, Doubt, OverBudget, Placement, Reason};
use crate::tenancy::Origin;

pub struct Trials<'a> {
    request: AdmitRequest<'a>,
    /// The pod as it came, and how far it had come.
    given: (&'a Pod, Stage),
    admitted: &'a Pod,
    /// One copy of `admitted`, which each fix is applied to and taken back from.
    scratch: RefCell<Option<Pod>>,
}

impl<'a> Trials<'a> {
    pub fn new(request: &AdmitRequest<'a>, given: &'a Pod, stage: Stage, admitted: &'a Pod) -> Self {
        let request = AdmitRequest { purpose: Purpose::FixTrial, ..*request };
        Self { request, given: (given, stage), admitted, scratch: RefCell::new(None) }
    }

    /// `None` where the pod would then breach isolation.
    pub fn try_fix(&self, fix: &Fix) -> Budgeted<Option<Placement>> {
        let AdmitRequest { access, budget, .. } = self.request;
        budget.spend(4 * access.steps_for(&self.admitted.spec) + self.admitted.metadata.labels.len())?;
        let changes_the_pin =
            access.pinned_to().is_some() && fix.tolerations().any(|toleration| access.concerns_groups(toleration));
        if changes_the_pin || fix.dropped_resources().next().is_some() {
            return self.try_from_the_start(fix);
        }
        let mut scratch = self.scratch.borrow_mut();
        let pod = scratch.get_or_insert_with(|| self.admitted.clone());
        fix.apply(&mut pod.spec);
        let placement = self.placement_of(pod, Stage::Defaulted);
        fix.revert(&mut pod.spec, &self.admitted.spec);
        placement
    }

    /// A guest's pin follows from its tolerations, and a toleration from its hardware, so admission would add others.
    fn try_from_the_start(&self, fix: &Fix) -> Budgeted<Option<Placement>> {
        let (mut pod, stage) = (self.given.0.clone(), self.given.1);
        fix.apply(&mut pod.spec);
        if stage != Stage::Written {
            let gone = fix.dropped_resources().filter(|gone| pod.spec.extended_resources().all(|left| left != *gone));
            let lost: Vec<_> = gone.map(|resource| Toleration::exists(resource, Effect::NoSchedule)).collect();
            pod.spec.tolerations.retain(|each| !lost.contains(each) || fix.tolerations().any(|added| added == each));
        }
        match stage {
            Stage::Written | Stage::Defaulted => self.placement_of(&pod, stage),
            Stage::Mutated | Stage::Stored => {
                let access = &self.request.access;
                let pins = access.pins(self.given.0.spec.tolerations.iter());
                pod.spec.remove_requirements(|each| pins.contains(each) || access.origin_of(each) == Origin::Berth);
                self.placement_of(&pod, Stage::Defaulted)
            }
        }
    }

    fn placement_of(&self, pod: &Pod, stage: Stage) -> Budgeted<Option<Placement>> {
        let admission = admit(&self.request, pod, stage);
        match admission.decision.placement {
            _ if admission.breach.is_some() => Ok(None),
            Some(placement) if placement.reason == Reason::Doubt(Doubt::TooCostly) => Err(OverBudget),
            placement => Ok(placement),
        }
    }
}

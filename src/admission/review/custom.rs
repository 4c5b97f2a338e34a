//! The warnings about a custom resource that is applied. Whatever it holds, it is admitted as it is.

use std::marker::PhantomData;

use serde_json::Value;

use crate::admission::{AdmitRequest, Decision, workload};
use crate::explain::Finding;
use crate::explain::words::quote;
use crate::model::limits::Undecoded;
use crate::model::{Code, Field, PodSet, Workload, limits};

/// In bytes. No more is copied out of a review, and etcd stores less.
pub(super) const LARGEST: usize = 2 << 20;

fn read(request: &AdmitRequest, text: Option<&str>) -> Result<Option<Workload>, String> {
    let text = text.filter(|text| request.budget.spend(text.len() / 16).is_ok()).ok_or("it is too large")?;
    let object = limits::decode_json(&PhantomData::<Value>, text).map_err(|problem| match problem {
        Undecoded::TooLarge(limit) => format!("it has more than {limit}"),
        Undecoded::Invalid(error) => error.to_string(),
    })?;
    Workload::read_custom(&object, &request.snapshot.policy().workload_kinds).map_err(|problem| problem.to_string())
}

/// `text` is the object's JSON, unless that is too large.
pub fn validate(request: &AdmitRequest, text: Option<&str>) -> Decision {
    let mut decision = Decision::admit(request.access.mode);
    match read(request, text) {
        Ok(Some(mut workload)) => {
            workload.metadata.namespace = request.access.name.into();
            // A pod set's isolation is checked in full whatever the budget, and there may be a thousand of them.
            let steps =
                |set: &PodSet| 50 + request.access.steps_for(&set.template.spec) + set.template.metadata.labels.len();
            if request.budget.spend(workload.pod_sets.iter().map(steps).sum()).is_ok() {
                return workload::validate(request, &workload, None);
            }
            let text = "its pod sets take more work than berth spends on one review";
            decision.findings.push(Finding::new(Code::TooCostly, Field::default(), text));
        }
        Ok(None) => {}
        Err(why) => {
            let text = format!("berth cannot read this object, so it has not judged its pods: {}", quote(&why));
            decision.findings.push(Finding::new(Code::Unreadable, Field::default(), text));
        }
    }
    decision
}

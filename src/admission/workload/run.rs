//! The result of a dry run, for a whole object and for each of its pod sets.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashSet;

use super::autoscaling::Autoscaling;
use crate::admission::Decision;
use crate::explain::Finding;
use crate::explain::words::quote;
use crate::model::{Operation, Origins, Pod, PodSet};
use crate::scheduling::{BoundPod, Placement, Verdict};
use crate::state::Simulation;

pub struct DryRun<'a> {
    /// It has the findings of every pod set, at their fields in the object, and the placement and patch of the worst.
    pub decision: Decision,
    /// In the object's order. A pod is its own one pod set.
    pub pod_sets: Vec<PodSetRun<'a>>,
}

pub struct PodSetRun<'a> {
    pub name: &'a str,
    pub written: &'a Pod,
    pub origins: Cow<'a, Origins>,
    pub replicas: i64,
    /// How many of them can run at once. Missing where they were not counted, or berth cannot tell.
    pub placeable: Option<i64>,
    /// The order of placement could change `placeable`, or the count was cut short.
    pub is_estimate: bool,
    /// The pods that they would preempt, and the cluster after that.
    pub preempted: Option<Box<(Vec<BoundPod>, Simulation)>>,
    pub autoscaling: Option<Autoscaling>,
    /// The pod as enforce mode would store it.
    pub pod: Pod,
    /// In a mode that does not patch, the pod as it would be stored.
    pub(super) unpatched: Option<Pod>,
    /// Applies to `written`.
    pub patch: Vec<Operation>,
    pub placement: Option<Placement>,
}

impl<'a> PodSetRun<'a> {
    /// A pod that nothing has been decided about yet.
    pub fn of_pod(written: &'a Pod, pod: Pod) -> Self {
        let origins = Cow::Owned(Origins::of_template(""));
        Self {
            name: PodSet::MAIN,
            written,
            origins,
            replicas: 1,
            placeable: None,
            is_estimate: false,
            preempted: None,
            autoscaling: None,
            pod,
            unpatched: None,
            patch: Vec::new(),
            placement: None,
        }
    }

    pub fn of_set(set: &'a PodSet, pod: Pod) -> Self {
        Self {
            name: &set.name,
            origins: Cow::Borrowed(&set.origins),
            replicas: set.replicas(),
            ..Self::of_pod(&set.template, pod)
        }
    }

    pub fn stored(&self) -> &Pod {
        self.unpatched.as_ref().unwrap_or(&self.pod)
    }
}

impl<'a> DryRun<'a> {
    pub fn of_one_pod(decision: Decision, run: PodSetRun<'a>) -> Option<Self> {
        let placement = decision.placement.as_ref().filter(|each| each.verdict() != Verdict::Unknown);
        let placeable = placement.map(|each| (each.verdict() == Verdict::Fits || each.preemption.is_some()).into());
        Self::of(vec![(decision, PodSetRun { placeable, ..run })])
    }

    /// Joins the decisions about an object's pod sets, whose fields are still those of the pods.
    pub fn of(mut runs: Vec<(Decision, PodSetRun<'a>)>) -> Option<Self> {
        let (has_several, mut said) = (runs.len() > 1, HashSet::default());
        let (worst_pod_set, (worst, _)) =
            runs.iter().enumerate().min_by_key(|(_, (decision, _))| Reverse(gravity(decision)))?;
        let mut whole = Decision {
            worst_pod_set,
            patch: worst.patch.clone(),
            placement: worst.placement.clone(),
            ..Decision::admit(worst.mode)
        };
        for (at, (decision, run)) in runs.iter_mut().enumerate() {
            decision.move_to(&run.origins);
            (run.patch, run.placement) = (std::mem::take(&mut decision.patch), decision.placement.take());
            // One field can be several pod sets', and is spoken of once.
            let mut named = |finding: Finding, refuses: bool| {
                if has_several
                    && !said.insert((finding.code, finding.field.pointer().to_owned(), refuses))
                    && at != worst_pod_set
                {
                    return None;
                }
                let lead = if has_several { format!("pod set {}: ", quote(run.name)) } else { String::new() };
                Some(Finding { headline: lead + &finding.headline, pod_set: at, ..finding })
            };
            match decision.refusal.take().and_then(|refusal| named(refusal, true)) {
                refusal if whole.refusal.is_none() => whole.refusal = refusal,
                refusal => whole.findings.extend(refusal.map(|refusal| Finding { refuses_too: true, ..refusal })),
            }
            whole.findings.extend(decision.findings.drain(..).filter_map(|finding| named(finding, false)));
        }
        Some(Self { decision: whole, pod_sets: runs.into_iter().map(|(_, run)| run).collect() })
    }
}

pub(super) fn gravity(decision: &Decision) -> (u8, bool) {
    let verdict = match decision.verdict() {
        Some(Verdict::Fits) | None => 0,
        Some(Verdict::Waits) => 1,
        Some(Verdict::Unknown) => 2,
        Some(Verdict::Never) => 3,
    };
    (verdict, decision.refusal.is_some())
}

//! The names in a manifest that berth does not know, and so has had to make an assumption about.

use super::Checked;
use crate::admission::Purpose;
use crate::explain::Finding;
use crate::explain::words::{quote, spelling};
use crate::model::{Code, Field, Text};
use crate::state::Snapshot;

pub fn add_namespace(snapshot: &Snapshot, checked: &mut Checked) {
    let access = snapshot.access(&checked.object.namespace);
    let is_unknown = !checked.object.namespace.is_empty() && snapshot.namespace(&checked.object.namespace).is_none();
    if is_unknown && !access.exempt && checked.decision.placement.is_some() {
        let taken = access.group.map_or("shared".to_owned(), |group| format!("a member of the default group {group}"));
        let text = format!(
            "namespace {} is unknown to the cluster and the input, so it is taken as {taken}",
            quote(&checked.object.namespace)
        );
        checked.decision.findings.push(Finding::new(Code::UnknownNamespace, Field::at("/metadata/namespace"), text));
    }
}

/// An operator that has a scheduler of its own, as Volcano does, is taken at its word unless the check is strict.
pub fn add_schedulers(snapshot: &Snapshot, checked: &mut Checked, purpose: Purpose) {
    let known = &snapshot.policy().schedulers;
    for (pod_set, run) in checked.pod_sets.iter().enumerate() {
        let (spec, name) = (&run.pod.spec, run.pod.spec.scheduler());
        let is_told = purpose == Purpose::StrictDryRun || run.origins.is_one_template();
        if is_told && spec.node_name.is_empty() && !known.iter().any(|each| each == name) {
            let advice = match spelling::nearest(name, known.iter().map(Text::as_str)) {
                Some(meant) => format!("did you mean {}?", quote(meant)),
                None => "if it runs, and filters nodes as kube-scheduler does, list it in the policy's `schedulers`"
                    .to_owned(),
            };
            let text = format!(
                "berth does not know the scheduler {}, and has judged the pod by kube-scheduler's rules",
                quote(name)
            );
            let finding =
                Finding::new(Code::UnknownScheduler, run.origins.place_of(&Field::at("/spec/schedulerName")), text);
            checked.decision.findings.push(Finding { pod_set, ..finding.note(advice) });
        }
    }
}

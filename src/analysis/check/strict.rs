//! `check --strict`: what enforce mode would say, with nothing left in doubt.

use std::sync::Arc;

use super::Checked;
use crate::analysis::Diagnostic;
use crate::analysis::stored::unread;
use crate::explain::Finding;
use crate::files::{PassedOver, Reason};
use crate::model::{Code, Namespace};
use crate::scheduling::Verdict;
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::{MODE_LABEL, Mode};

/// The cluster with every namespace in enforce mode.
pub fn enforcing(snapshot: &Snapshot) -> Snapshot {
    let mut policy = snapshot.policy().clone();
    policy.mode = Mode::Enforce;
    let namespaces = snapshot.cluster.namespaces.values().map(|namespace| {
        let mut namespace = Namespace::clone(namespace);
        namespace.metadata.labels.remove(MODE_LABEL);
        CachedObject::Namespace(Arc::new(namespace))
    });
    snapshot.with(namespaces.chain([CachedObject::Policy(Arc::new(policy))]))
}

/// Makes a denial of each warning that says that a pod can never run, or that something was not checked.
pub fn tighten(snapshot: &Snapshot, checked: &mut Checked) {
    let unread = unread::finding(&checked.not_checked(snapshot));
    let Checked { decision, pod_sets, .. } = checked;
    let overall = decision.verdict();
    let verdict_of = |at: usize| pod_sets.get(at).map_or(overall, |run| Some(run.placement.as_ref()?.verdict()));
    for finding in &mut decision.findings {
        let is_not_sure_to_run = matches!(verdict_of(finding.pod_set), Some(Verdict::Never | Verdict::Unknown));
        finding.refuses_too |= (finding.code.explains_a_verdict() && is_not_sure_to_run)
            || matches!(finding.code, Code::UnknownField | Code::InvalidField | Code::RuntimeClass | Code::Unreadable);
    }
    if decision.refuses_pods
        && let Some(first) = decision.findings.first_mut()
    {
        first.refuses_too = true;
    }
    if let Some(finding) = unread {
        let finding = finding.note("give it a cluster that has them, as `berth snapshot` prints");
        decision.findings.push(Finding { refuses_too: true, ..finding });
    }
    if decision.refusal.is_none()
        && let Some(first) = decision.findings.iter().position(|finding| finding.refuses_too)
    {
        decision.refusal = Some(decision.findings.remove(first).note("this fails because of --strict"));
    }
}

/// Each manifest that was passed over because it has text to fill in.
pub fn unrendered(passed_over: &[PassedOver]) -> impl Iterator<Item = Diagnostic> {
    const WHY: &str = "--strict fails on the manifests that have text to fill in: render them, or --exclude them";
    let templates = passed_over.iter().filter(|each| each.reason == Reason::Template);
    templates.map(|each| Diagnostic::about_a_file(Code::NotChecked, &each.file, None, WHY))
}

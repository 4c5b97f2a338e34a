//! Pinning or fencing a DaemonSet's template. Its controller picks nodes from the template, so patching the pods alone
//! would leave one Pending for every node outside the group.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Before;
use crate::admission::{AdmitRequest, Decision, patch, pod};
use crate::explain::{self, Finding};
use crate::model::{Operator, Pod, Requirement, Workload};
use crate::scheduling::controllers::daemon_nodes;
use crate::tenancy::{Additions, Renewal, is_trusted, without_recorded};

/// The template before an update.
pub struct StoredTemplate {
    pub pod: Pod,
    /// The update changes nothing in it but, perhaps, the fields that berth patches.
    pub keeps_the_rest: bool,
}

/// Any update mends a template that is outdated. No update restarts the pods for less than that.
pub fn mutate(request: &AdmitRequest, workload: &Workload, before: Option<&Before>) -> Decision {
    let access = &request.access;
    let mut decision = Decision::admit(access.mode);
    let Some((template, pointer)) = workload.daemon_template() else { return decision };
    let is_unchanged = before.is_some_and(|before| before.same_templates);
    let renewal = match before.and_then(|before| before.daemon_template.as_deref()) {
        Some(stored) => renew_on_update(request, stored, template),
        None => access.renew(template),
    };
    let is_outdated = renewal.changes_the_spec() || is_wrongly_trusted(request, template);
    if is_unchanged && (!is_outdated || workload.metadata.deletion_timestamp.is_some()) {
        return decision;
    }
    decision.patch = patch::renewing(access.mode, &renewal, template, pointer);
    decision.findings.extend(pod::would_patch(access, &renewal.additions));
    decision.findings.extend(missed_nodes(request, &without_recorded(template)));
    decision
}

/// Whether a template has come to breach isolation, and its record still lets its pods start unchecked.
fn is_wrongly_trusted(request: &AdmitRequest, template: &Pod) -> bool {
    is_trusted(template) && request.access.check_pod(&template.spec, None).is_err()
}

fn renew_on_update<'a>(request: &AdmitRequest, stored: &StoredTemplate, sent: &'a Pod) -> Renewal<'a> {
    let renewal = request.access.renew_after(&stored.pod, sent);
    if can_stay(request, stored, sent, &renewal) {
        restoring(&stored.pod, sent, renewal)
    } else if is_from_before_records(request, &stored.pod, sent) {
        Renewal { record: None, ..renewal }
    } else {
        renewal
    }
}

/// Whether the author asks for the stored tolerations and affinity again, and those do all that the renewed ones would.
///
/// A sync from git sends the template without berth's fence. If the stored fence selects the same nodes as a new one, to
/// put it back spares the pods a restart. Where they restart anyway, it stays only if it leaves more open: a pool that is
/// at zero just now still gets its agents when it returns.
fn can_stay(request: &AdmitRequest, stored: &StoredTemplate, sent: &Pod, renewal: &Renewal) -> bool {
    let (old, renewed) = (&stored.pod, renewal.template());
    let (had_a_record, has_one) =
        (old.metadata.annotations().added.is_some(), sent.metadata.annotations().added.is_some());
    let is_worth_keeping = stored.keeps_the_rest || leaves_more_open(request, old, &renewed);
    if !is_worth_keeping || (has_one && !had_a_record) || is_wrongly_trusted(request, old) {
        return false;
    }
    let [was_written, is_written] = [old, sent].map(|template| without_recorded(template).spec);
    let asks_for_the_same =
        was_written.tolerations == is_written.tolerations && was_written.node_affinity() == is_written.node_affinity();
    let nodes = |template| daemon_nodes(&request.snapshot.cluster, template, request.budget);
    let preferred =
        |template: &Pod| template.spec.node_affinity().map(|affinity| affinity.preferred.clone()).unwrap_or_default();
    old.spec == renewed.spec
        || (asks_for_the_same
            && old.spec.tolerations == renewed.spec.tolerations
            && old.spec.node_selector == renewed.spec.node_selector
            && preferred(old) == preferred(&renewed)
            && request.access.has_all_additions(&old.spec)
            && matches!((nodes(old), nodes(&renewed)), (Ok(before), Ok(after)) if before == after))
}

/// Whether `old` has the terms of `renewed`, but for more values of the policy's key in its fence.
fn leaves_more_open(request: &AdmitRequest, old: &Pod, renewed: &Pod) -> bool {
    let lists_values = |each: &Requirement| each.key == request.snapshot.policy().key && each.operator == Operator::In;
    let requirements = renewed.spec.required_expressions();
    let listed: BTreeSet<_> = requirements.filter(|each| lists_values(each)).flat_map(|each| &each.values).collect();
    let mut narrowed = old.spec.terms().unwrap_or_default().to_vec();
    narrowed.retain_mut(|term| match term.match_expressions.last_mut().filter(|last| lists_values(last)) {
        Some(fence) => {
            fence.values.retain(|value| listed.contains(value));
            !fence.values.is_empty()
        }
        None => true,
    });
    request.access.pinned_to().is_none()
        && old.spec.terms() != renewed.spec.terms()
        && renewed.spec.terms() == Some(&narrowed)
}

/// Takes `sent` to the stored template's tolerations, node affinity and record.
fn restoring<'a>(stored: &Pod, sent: &'a Pod, renewal: Renewal) -> Renewal<'a> {
    let mut restored = sent.clone();
    restored.spec.tolerations.clone_from(&stored.spec.tolerations);
    if let Some(node_affinity) = stored.spec.node_affinity() {
        *restored.spec.node_affinity_mut() = node_affinity.clone();
    } else if let Some(affinity) = &mut restored.spec.affinity {
        affinity.node_affinity = None;
    }
    let record = &stored.metadata.annotations().added;
    Renewal {
        bare: if restored.spec == sent.spec { Cow::Borrowed(sent) } else { Cow::Owned(restored) },
        additions: Additions { node_selector: renewal.additions.node_selector, ..Additions::default() },
        record: if *record == sent.metadata.annotations().added { None } else { record.clone() },
    }
}

/// Whether an update keeps what 0.1.0 may have added. A record would call that the author's, and hide it from `audit`.
fn is_from_before_records(request: &AdmitRequest, stored: &Pod, sent: &Pod) -> bool {
    [stored, sent].iter().all(|template| template.metadata.annotations().added.is_none())
        && stored.spec.node_affinity() == sent.spec.node_affinity()
        && request.access.template_as_written(&request.snapshot.cluster, sent).spec != sent.spec
}

/// The nodes that a DaemonSet would run on, but for berth. This is only a warning, so it is left out where it
/// cannot be paid for.
pub(super) fn missed_nodes(request: &AdmitRequest, template: &Pod) -> Option<Finding> {
    let AdmitRequest { snapshot, access, budget, .. } = request;
    budget.spend(2 * template.spec.weight()).ok()?;
    let mut missed = daemon_nodes(&snapshot.cluster, &access.unconfined(template), budget).ok()?;
    missed.difference_with(&access.visible_nodes(&snapshot.cluster.nodes));
    (!missed.is_clear()).then(|| explain::workload::daemon_set_misses(access, missed.count_ones(..)))
}

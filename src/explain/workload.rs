//! Findings about a pod set as a whole, rather than about one of its pods. Their fields are those of the template.

use super::Finding;
use super::verdict::{LONGEST_MESSAGE, UNKNOWN};
use super::words::{count, inert, quote, shorten};
use crate::model::custom::UNLISTED;
use crate::model::{Code, Field, Pod, Workload};
use crate::tenancy::NamespaceAccess;

const RENEW: &str = "restart it, so that berth patches its template: kubectl rollout restart, or `berth repair`";
pub(super) const UNRECORDED: &str =
    "the template has no record of what berth added, so a restart takes nothing away: `berth repair` previews a change";

pub fn daemon_set_misses(access: &NamespaceAccess, missed: usize) -> Finding {
    let (namespace, nodes) = (quote(access.name), count(missed, "node"));
    let why = match access.pinned_to() {
        Some(group) => format!("namespace {namespace} is dedicated to {}", quote(group)),
        None => format!("they are dedicated to groups that namespace {namespace} may not use"),
    };
    Finding::new(Code::DaemonSetMissesNodes, Field::at("/spec"), format!("this DaemonSet will miss {nodes}: {why}"))
        .note("if it should run on every node, ask a cluster administrator to list it in the policy's `agents`")
}

/// For a stored DaemonSet whose template is older than its namespace's group, or than another group.
pub fn daemon_set_is_unconfined(access: &NamespaceAccess, nodes: usize) -> Finding {
    let (code, lacks) = match access.pinned_to() {
        Some(_) => (Code::NotPinned, "is not pinned to its group"),
        None => (Code::NotFenced, "is not fenced off every other group"),
    };
    let text = format!(
        "its template {lacks}, so it makes pods for {} that namespace {} may not use, and they stay Pending",
        count(nodes, "node"),
        quote(access.name)
    );
    Finding::new(code, Field::at(Field::REQUIRED_AFFINITY), text).note(RENEW)
}

/// For a stored DaemonSet whose template berth patched before the groups changed.
pub fn daemon_set_is_outdated(template: &Pod, loses: usize, gains: usize) -> Finding {
    let effect = match (count(loses, "node"), count(gains, "node")) {
        _ if loses + gains == 0 => "its pods are refused".to_owned(),
        (_, missed) if loses == 0 => format!("it misses {missed}"),
        (wrong, _) if gains == 0 => format!("it picks {wrong} that it should leave"),
        (wrong, missed) => format!("it picks {wrong} that it should leave, and misses {missed}"),
    };
    let (cause, remedy) = match template.metadata.annotations().added {
        Some(_) => ("berth patched its template for the groups as they were", RENEW),
        None => ("its template has what looks like a pin or a fence for other groups", UNRECORDED),
    };
    Finding::new(Code::OutdatedTemplate, Field::at(Field::REQUIRED_AFFINITY), format!("{cause}, so {effect}"))
        .note(remedy)
}

/// `as_written` is what stands in the way of the pod if nothing does change it.
pub fn may_be_amended(why: &str, as_written: Option<Finding>) -> Finding {
    let headline = format!("{UNKNOWN}: {}", quote(why));
    match as_written {
        None => Finding::new(Code::MayBeAmended, Field::at("/spec"), headline),
        Some(finding) => {
            let notes = vec![format!("as it is written, {}", finding.headline)];
            Finding { code: Code::MayBeAmended, headline, notes, ..finding }
        }
    }
}

pub fn elsewhere(workload: &Workload) -> Finding {
    let field = Field::at(workload.kind.managed_by.map_or("/spec", |(pointer, _)| pointer));
    let text =
        format!("not judged: its managedBy hands it to {}, so it makes no pod here", quote(&workload.managed_by));
    Finding::new(Code::ManagedElsewhere, field, text)
}

/// What a stored workload's controller has said of its failure to create a pod.
pub fn replica_failure(workload: &Workload) -> Option<Finding> {
    let message = shorten(workload.status.replica_failure()?, LONGEST_MESSAGE);
    let text = format!("its controller reports a failure: {}", inert(&message));
    Some(Finding::new(Code::ReplicaFailure, Field::at("/spec"), text))
}

/// Why berth cannot vouch for a custom resource, if it cannot.
pub fn unchecked(workload: &Workload) -> Option<Finding> {
    let finding =
        |field: &Field, why: String| Finding::new(Code::Unchecked, field.clone(), format!("unchecked: {why}"));
    let kind = quote(&workload.kind_name);
    Some(match (&workload.unplaced, &workload.reference) {
        _ if workload.is_managed_elsewhere() => return None,
        (Some(field), _) => {
            finding(field, format!("berth does not know what pods a {kind} makes from {}", quote(&field.to_string())))
                .note(if *workload.kind == UNLISTED {
                    "the webhook judges them when they are created. To check them here, declare the kind in the policy's `workloadKinds`"
                } else {
                    "the webhook judges them when they are created"
                })
        }
        (None, _) if workload.makes_no_pods || !workload.pod_sets.is_empty() => return None,
        (None, Some(to)) => {
            let why = format!("its template is in {} {}, which berth has not been given", to.kind.info.name, quote(&to.name));
            finding(&to.field, why).note("check that object's manifest along with this one")
        }
        (None, None) => finding(&Field::at("/spec"), format!("this {kind} has no pod template where berth looks for one")),
    })
}

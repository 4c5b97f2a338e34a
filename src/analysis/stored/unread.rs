//! What pods need, and berth could not read.

use crate::analysis::{Diagnostic, ObjectRef};
use crate::explain::Finding;
use crate::model::{Code, Family, Field, Pod, Text};
use crate::scheduling::{Budget, Cluster, Context, Demand, Filter, Placement, Reason};

/// The families that the filters would read to schedule these pods anew, of those that berth lacks.
pub fn needed_by(cluster: &Cluster, pods: &[&Pod]) -> Vec<Family> {
    // A filter says nothing of what was not read, so it is asked on a cluster where all was, and none was found.
    let as_if_read = Cluster { unread: Vec::new(), bound_pods: Some(Default::default()), ..cluster.clone() };
    let mut needed = Vec::new();
    for pod in pods {
        let mut unbound = Pod::clone(pod);
        unbound.spec.node_name = Text::default();
        let demand = Demand::of(&unbound.spec);
        Budget::without_a_limit(|budget| {
            let context = Context::new(&as_if_read, &unbound, &demand, budget);
            let reads = context.constraints()?.into_iter().map(|constraint| constraint.reads(&context));
            let kinds = reads.filter(|reads| !reads.is_a_precaution).flat_map(|reads| reads.kinds);
            needed.extend(kinds.filter_map(|kind| Family::of(*kind)));
            Ok(())
        });
        if pod.spec.priority.is_none()
            && !pod.spec.priority_class_name.is_empty()
            && is_short_of_room(cluster, &unbound)
        {
            needed.push(Family::Priorities);
        }
        if cluster.has_bare_pods && pod.is_stored() {
            needed.extend([Family::Volumes, Family::Devices]);
        }
    }
    cluster.unread.iter().copied().filter(|family| needed.contains(family)).collect()
}

/// Only then does its priority matter.
fn is_short_of_room(cluster: &Cluster, pod: &Pod) -> bool {
    Placement::of(cluster, pod, &cluster.review_budget()).is_ok_and(|placement| placement.reason == Reason::Blocked)
}

/// The same as [`finding`], about no pod in particular.
pub fn diagnostic(families: &[Family]) -> Option<Diagnostic> {
    Some(Diagnostic::of(ObjectRef::named("Pod", "*"), finding(families)?))
}

pub fn finding(families: &[Family]) -> Option<Finding> {
    if families.is_empty() {
        return None;
    }
    let names: Vec<_> = families.iter().map(|family| family.as_str()).collect();
    let text = format!("not checked, because berth could not read them: {}", names.join(", "));
    Some(Finding::new(Code::NotChecked, Field::at("/spec"), text))
}

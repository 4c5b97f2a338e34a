//! What pods need, and berth could not read.

use crate::explain::Finding;
use crate::model::{Code, Family, Field, Pod};
use crate::scheduling::{Cluster, Demand};

fn needs(cluster: &Cluster, pod: &Pod, family: Family) -> bool {
    let (spec, nodes) = (&pod.spec, &cluster.nodes);
    let may_have_claims = cluster.has_bare_pods && pod.is_stored();
    match family {
        Family::Volumes => may_have_claims || !spec.volumes.claims.is_empty(),
        Family::Devices => {
            may_have_claims
                || !spec.resource_claims.is_empty()
                || spec.extended_resources().any(|name| !nodes.lists(name, nodes.all()))
        }
        // Only a drain asks them.
        Family::Budgets => false,
        Family::Pods => {
            let demand = Demand::of(spec);
            demand.requests.iter().any(|(resource, _)| resource != "pods")
                || !demand.ports.is_empty()
                || !spec.pod_affinity().is_empty()
                || !spec.pod_anti_affinity().is_empty()
                || spec.topology_spread_constraints.iter().any(|spread| spread.is_required())
        }
    }
}

pub fn needed_by(cluster: &Cluster, pods: &[&Pod]) -> Vec<Family> {
    cluster.unread.iter().copied().filter(|family| pods.iter().any(|pod| needs(cluster, pod, *family))).collect()
}

pub fn finding(families: &[Family]) -> Option<Finding> {
    if families.is_empty() {
        return None;
    }
    let names: Vec<_> = families.iter().map(|family| family.as_str()).collect();
    let text = format!("not checked, because berth could not read them: {}", names.join(", "));
    Some(Finding::new(Code::NotChecked, Field::at("/spec"), text))
}

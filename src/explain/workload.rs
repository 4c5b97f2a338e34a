//! Findings about a workload as a whole, rather than about one of its pods.

use super::words::{count, quote};
use super::{Code, Field, Finding};
use crate::scheduling::replicas::{Ceiling, Separator};
use crate::tenancy::Standing;

/// The field in the template, and the limit that it sets.
fn limit(ceiling: &Ceiling) -> (Field, String) {
    match &ceiling.separator {
        Separator::AntiAffinity { term, key } => (
            Field::at(format!(
                "/spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/{term}"
            )),
            format!(
                "required pod anti-affinity allows one pod for each {}, and the nodes that suit it have {}",
                quote(key),
                count(ceiling.domains, "value")
            ),
        ),
        Separator::HostPort(port) => (
            Field::at("/spec/template/spec/containers"),
            format!(
                "host port {port} allows one pod on each node, and it has {} to run on",
                count(ceiling.domains, "node")
            ),
        ),
    }
}

pub fn replicas_exceed(ceiling: &Ceiling, replicas: i64) -> Finding {
    let (field, why) = limit(ceiling);
    Finding::new(Code::ReplicasExceedDomains, field, format!("{} of {replicas} can be placed: {why}", ceiling.domains))
        .note(match ceiling.separator {
            Separator::AntiAffinity { .. } => "make the term preferred, or lower spec.replicas",
            Separator::HostPort(_) => "use a Service in place of the host port, or lower spec.replicas",
        })
}

pub fn rollout_stuck(ceiling: &Ceiling) -> Finding {
    let (field, why) = limit(ceiling);
    Finding::new(Code::RolloutStuck, field, format!("a rolling update can never make progress: {why}"))
        .note("old pods fill them all and none may stop first: raise spec.strategy.rollingUpdate.maxUnavailable")
}

pub fn daemon_set_misses(standing: &Standing, missed: usize) -> Finding {
    let (namespace, nodes) = (quote(standing.name), count(missed, "node"));
    let why = match standing.pinned_to() {
        Some(group) => format!("namespace {namespace} is dedicated to {}", quote(group)),
        None => format!("they are dedicated to groups that namespace {namespace} may not use"),
    };
    Finding::new(
        Code::DaemonSetMissesNodes,
        Field::at("/spec/template/spec"),
        format!("this DaemonSet will miss {nodes}: {why}"),
    )
    .note("an agent for every node belongs in an exempt namespace, or in a guest of each group")
}

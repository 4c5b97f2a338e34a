//! How many of `audit`'s findings there are, of those that the server can tell.

use std::collections::BTreeMap;

use crate::analysis::stored::problem::outdated_confinement;
use crate::analysis::stored::{daemon_sets, groups};
use crate::model::{Code, Object, Text};
use crate::state::Snapshot;

const OF_THE_GROUPS: [Code; 5] =
    [Code::UntaintedNode, Code::UnlabelledNode, Code::ContestedNode, Code::ContestedNamespace, Code::EmptyGroup];

/// By code and group, with a zero for each that was looked for and not found.
pub type Drift = BTreeMap<(Code, Text), usize>;

pub fn count(snapshot: &Snapshot) -> Drift {
    let (tenancy, bound_pods) = (&snapshot.tenancy, &snapshot.cluster.bound_pods);
    let codes = OF_THE_GROUPS.into_iter().chain(bound_pods.as_ref().map(|_| Code::MisplacedPod));
    let mut drift = zeros(snapshot, codes);
    let mut add =
        |code, group: Option<&Text>| *drift.entry((code, group.cloned().unwrap_or_default())).or_default() += 1;

    for problem in groups::problems(snapshot) {
        add(problem.code(), problem.group.as_ref());
    }
    let Some(pods) = bound_pods else { return drift };
    for namespace in snapshot.cluster.namespaces.keys() {
        let of_the_namespace = snapshot.access(namespace);
        for (class, hosts) in pods.classes().of_namespace(namespace) {
            let access = of_the_namespace.for_pods_of(class.controller.as_ref());
            for node in hosts.iter().filter_map(|name| snapshot.node(name)).filter(|node| !access.may_use(node)) {
                add(
                    Code::MisplacedPod,
                    tenancy.groups_of(node).find(|group| access.is_foreign(group)).or(access.group),
                );
            }
        }
    }
    drift
}

/// Where to start counting the Pending pods and the DaemonSets whose pin or fence is outdated. No snapshot holds those.
pub fn none_outdated(snapshot: &Snapshot) -> Drift {
    zeros(snapshot, [Code::OutdatedPin, Code::UnconfinedPod, Code::OutdatedTemplate].into_iter())
}

pub fn count_if_outdated(snapshot: &Snapshot, object: &Object, drift: &mut Drift) {
    let code = match object {
        Object::Pod(pod) => outdated_confinement(snapshot, pod).map(|finding| finding.code),
        Object::Workload(workload) if !workload.is_retired() => {
            daemon_sets::finding(snapshot, workload).map(|finding| finding.code)
        }
        _ => None,
    };
    if let Some(code) = code {
        let group = snapshot.access(&object.metadata().namespace).group.cloned().unwrap_or_default();
        *drift.entry((code, group)).or_default() += 1;
    }
}

fn zeros(snapshot: &Snapshot, codes: impl Iterator<Item = Code>) -> Drift {
    codes.flat_map(|code| snapshot.tenancy.guarded().map(move |group| ((code, group.clone()), 0))).collect()
}

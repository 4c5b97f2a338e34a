//! How many of `audit`'s findings there are, of those that a snapshot alone can tell.

use std::collections::BTreeMap;

use crate::analysis::stored::groups;
use crate::model::{Code, Text};
use crate::state::Snapshot;

const OF_THE_GROUPS: [Code; 5] =
    [Code::UntaintedNode, Code::UnlabelledNode, Code::ContestedNode, Code::ContestedNamespace, Code::EmptyGroup];

/// By code and group, with a zero for each that was looked for and not found.
pub type Drift = BTreeMap<(Code, Text), usize>;

pub fn count(snapshot: &Snapshot) -> Drift {
    let (tenancy, bound_pods) = (&snapshot.tenancy, &snapshot.cluster.bound_pods);
    let codes = OF_THE_GROUPS.into_iter().chain(bound_pods.as_ref().map(|_| Code::MisplacedPod));
    let mut drift: Drift =
        codes.flat_map(|code| tenancy.guarded().map(move |group| ((code, group.clone()), 0))).collect();
    let mut add =
        |code, group: Option<&Text>| *drift.entry((code, group.cloned().unwrap_or_default())).or_default() += 1;

    for problem in groups::problems(snapshot) {
        add(problem.code(), problem.group.as_ref());
    }
    for (pods, namespace) in
        bound_pods.iter().flat_map(|pods| snapshot.cluster.namespaces.keys().map(move |name| (pods, name)))
    {
        let access = snapshot.access(namespace);
        let nodes = pods.classes(namespace).flat_map(|(_, hosts)| hosts).filter_map(|name| snapshot.node(name));
        for node in nodes.filter(|node| !access.may_use(node)) {
            add(Code::MisplacedPod, tenancy.groups_of(node).find(|group| access.is_foreign(group)).or(access.group));
        }
    }
    drift
}

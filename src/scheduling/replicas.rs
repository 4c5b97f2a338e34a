//! How many replicas of one template can run at once.

use foldhash::HashSet;

use super::{Cluster, Placement, pod_affinity};
use crate::model::{CountOrPercent, Labels, Pod, Text, Workload};

/// A rule that allows one replica in each domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Separator {
    AntiAffinity { term: usize, key: Text },
    HostPort(i32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceiling {
    pub domains: usize,
    pub separator: Separator,
}

/// The tightest limit that keeps `pod` away from its siblings labelled `siblings`. `None` where there is none, or
/// where an autoscaler could add domains.
pub fn ceiling(cluster: &Cluster, pod: &Pod, placement: &Placement, siblings: &Labels) -> Option<Ceiling> {
    let nodes = &placement.eventual;
    if nodes.is_clear()
        || !pod.spec.node_name.is_empty()
        || cluster.stale
        || cluster.unseen_pools
        || cluster.pools.iter().any(|pool| pool.admits(cluster, &pod.spec))
    {
        return None;
    }
    let terms = pod.spec.pod_anti_affinity().iter().enumerate();
    let terms = terms.filter(|(_, term)| pod_affinity::matches_sibling(cluster, pod, term, siblings));
    let mut keys = HashSet::default();
    let by_terms = terms.filter(|(_, term)| keys.insert(&term.topology_key)).filter_map(|(at, term)| {
        // A node without the key is in no domain, and takes any number of replicas.
        let column = cluster.nodes.label(&term.topology_key).filter(|column| nodes.is_subset(&column.all))?;
        let domains = column.values().filter(|(_, members)| members.meets(nodes)).count();
        Some(Ceiling { domains, separator: Separator::AntiAffinity { term: at, key: term.topology_key.clone() } })
    });
    let port = placement.demand.ports.first();
    let by_port = port.map(|port| Ceiling { domains: nodes.count_ones(..), separator: Separator::HostPort(port.port) });
    by_terms.chain(by_port).min_by_key(|ceiling| ceiling.domains)
}

/// Whether old pods fill all `domains` while the Deployment may stop none of them before a new one is ready.
pub fn rollout_is_stuck(deployment: &Workload, domains: usize) -> bool {
    let (replicas, strategy) = (deployment.replicas(), &deployment.spec.strategy);
    let resolve = |setting: &Option<CountOrPercent>, round_up: i64| {
        let percent = match setting {
            Some(CountOrPercent::Count(count)) => return *count,
            Some(CountOrPercent::Percent(text)) => text.trim_end_matches('%').parse().unwrap_or(25),
            None => 25,
        };
        replicas.saturating_mul(percent).saturating_add(round_up) / 100
    };
    let rolling = &strategy.rolling_update;
    let unavailable = match (resolve(&rolling.max_unavailable, 0), resolve(&rolling.max_surge, 99)) {
        (0, 0) => 1,
        (unavailable, _) => unavailable,
    };
    strategy.kind != "Recreate" && domains as i64 <= replicas.saturating_sub(unavailable)
}

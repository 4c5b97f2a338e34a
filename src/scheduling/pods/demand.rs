//! What a pod takes from a node.

use std::collections::BTreeMap;

use super::ports::HostPort;
use crate::model::{Map, PodSpec, Quantity, ResourceRequirements, Resources, Text};
use crate::scheduling::{Budget, Budgeted};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    /// In the scheduler's units, without zeros, and with the one `pods` that every pod takes.
    pub requests: Map<i64>,
    pub ports: Vec<HostPort>,
}

/// The containers' requests, or their limits, at their peak. Init containers run one at a time, each beside the sidecars that
/// started before it; the others run together, beside all sidecars.
pub fn container_totals(pod: &PodSpec, list: fn(&ResourceRequirements) -> &Resources) -> Resources {
    #[derive(Default)]
    struct Totals {
        running: Quantity,
        starting: Quantity,
    }
    let mut totals = BTreeMap::<&Text, Totals>::new();
    let containers =
        pod.init_containers.iter().map(|c| (c, c.is_sidecar())).chain(pod.containers.iter().map(|c| (c, true)));
    for (container, stays) in containers {
        for (resource, quantity) in list(&container.resources).iter() {
            let total = totals.entry(resource).or_default();
            let beside = total.running.plus(*quantity);
            if stays { total.running = beside } else { total.starting = total.starting.max(beside) }
        }
    }
    totals.into_iter().map(|(resource, total)| (resource.clone(), total.running.max(total.starting))).collect()
}

impl Demand {
    pub fn within(pod: &PodSpec, budget: &Budget) -> Budgeted<Self> {
        budget.spend(10 * pod.demand_weight())?;
        Ok(Self::of(pod))
    }

    pub fn of(pod: &PodSpec) -> Self {
        let mut requests = pod.resources.requests.clone();
        requests.fill_from(&container_totals(pod, |needs| &needs.requests));
        if !pod.overhead.is_empty() {
            let with_overhead = |(resource, quantity): (&Text, &Quantity)| {
                (resource.clone(), quantity.plus(pod.overhead.get(resource).copied().unwrap_or_default()))
            };
            requests = requests.iter().map(with_overhead).collect();
            requests.fill_from(&pod.overhead);
        }
        let amounts = requests.amounts();
        let requests = amounts.filter(|(_, amount)| *amount > 0).chain([(Text::new_static("pods"), 1)]).collect();
        Self { requests, ports: HostPort::of(pod) }
    }
}

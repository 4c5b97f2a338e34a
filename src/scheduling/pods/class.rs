//! The replicas of one workload look the same to the filters, and share one equivalence class. So a pod costs a few
//! words, and a selector is matched once for a class rather than once for a pod.

use std::sync::Arc;

use super::demand::Demand;
use super::ports::HostPort;
use crate::model::{Labels, Owner, PodTerm, Text, Workload, names};

/// A class with more labels, resources, ports and anti-affinity items than this is heavy. Hardly any real one is.
pub const LIGHT: usize = 256;

/// All that the filters can see of a pod but its node.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct EquivalenceClass {
    pub namespace: Text,
    pub labels: Labels,
    pub anti_affinity: Vec<PodTerm>,
    pub terminating: bool,
    pub priority: i32,
    pub controller: Option<Owner>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<Text>,
    pub demand: Arc<Demand>,
}

impl EquivalenceClass {
    /// For a class of the workload's namespace.
    pub fn is_of(&self, workload: &Workload) -> bool {
        self.controller.as_ref().is_some_and(|controller| workload.owns(controller, &self.labels))
    }

    pub fn holds(&self, port: &HostPort) -> bool {
        self.demand.ports.iter().any(|held| port.clashes_with(held))
    }

    pub fn weight(&self) -> usize {
        let anti_affinity: usize = self.anti_affinity.iter().map(PodTerm::weight).sum();
        self.labels.len() + self.claims.len() + anti_affinity + self.demand.requests.len() + self.demand.ports.len()
    }

    /// Only its labels and its requests, and no more of either than a light class has. Kubernetes' own resources come
    /// first.
    pub(super) fn cut_down(self) -> Self {
        let labels = self.labels.iter().take(LIGHT).map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut requests: Vec<_> = self.demand.requests.iter().map(|(name, amount)| (name.clone(), *amount)).collect();
        requests.sort_by_key(|(name, _)| !(names::is_basic_resource(name) || name == "pods"));
        let demand = Demand { requests: requests.iter().take(LIGHT).cloned().collect(), ports: Vec::new() };
        Self { labels, anti_affinity: Vec::new(), claims: Vec::new(), demand: Arc::new(demand), ..self }
    }

    /// The one namespace whose pods its anti-affinity can match, if there is just one.
    pub(super) fn avoids_only_in(&self) -> Option<&str> {
        self.anti_affinity.iter().all(PodTerm::stays_at_home).then_some(&self.namespace)
    }
}

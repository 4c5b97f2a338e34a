//! Node agents: the DaemonSets that the policy lets onto every node.
//!
//! An agent has the access of a shared namespace that is a guest of every group, whatever its own namespace is.

use super::access::GuestOf;
use super::{NamespaceAccess, Policy};
use crate::model::{Operator, Owner, Pod, Term, Text, Workload, names};

impl Policy {
    /// The patterns for the names of a namespace's agents.
    fn agents_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        let entries = self.agents.iter().filter_map(|entry| entry.split_once('/'));
        entries.filter(move |(pattern, _)| names::matches(pattern, namespace)).map(|(_, name)| name)
    }

    pub fn has_agents_in(&self, namespace: &str) -> bool {
        self.agents_in(namespace).next().is_some()
    }
}

impl NamespaceAccess<'_> {
    fn for_daemon_set(self, name: &str) -> Self {
        if self.exempt || !self.policy().agents_in(self.name).any(|pattern| names::matches(pattern, name)) {
            return self;
        }
        Self { group: None, membership: None, settings: None, guest_of: GuestOf::All, is_agent: true, ..self }
    }

    pub fn for_workload(self, workload: &Workload) -> Self {
        if workload.daemon_template().is_some() { self.for_daemon_set(&workload.metadata.name) } else { self }
    }

    /// Anyone can write an owner. So this is for reports, and for a pod that the DaemonSet controller is known to send.
    pub fn for_pods_of(self, controller: Option<&Owner>) -> Self {
        controller.and_then(Owner::daemon_set).map_or(self, |name| self.for_daemon_set(name))
    }

    /// For a stored pod that is being bound or nominated to a node.
    ///
    /// An update can give a pod any owner, but cannot take away its pin or fence. So the owner counts only for a pod that
    /// would not have been admitted as one of its namespace's, and only on the node that its controller made it for.
    pub fn for_placing(self, pod: &Pod, node: &Text) -> Self {
        let names_the_node = |term: &Term| {
            term.match_fields.iter().any(|each| each.operator == Operator::In && each.values == [node.clone()])
        };
        let is_for_the_node = pod.spec.in_every_term(names_the_node);
        let agent = self.for_pods_of(pod.metadata.controller());
        if agent.is_agent && is_for_the_node && self.check_pod(&pod.spec, None).is_err() { agent } else { self }
    }
}

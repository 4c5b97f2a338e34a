//! Pods.

use core::net::IpAddr;
use std::collections::BTreeSet;

use super::names;
use crate::model::{
    Affinity, Effect, Labels, Metadata, NodeAffinity, Operator, PodResourceClaim, PodTerm, PodVolumes, PreferredTerm,
    Requirement, ResourceRequirements, Resources, Skipped, Spread, Term, Text, Toleration, TolerationOperator,
};

api_structs! {
    pub struct Pod {
        pub metadata: Metadata,
        pub spec: PodSpec,
        #[schemars(with = "()")]
        pub status: PodStatus,
    }

    pub struct PodStatus {
        pub phase: Text,
        #[schemars(with = "()")]
        pub conditions: UnmetConditions,
        pub resource_claim_statuses: Vec<PodResourceClaim>,
        pub nominated_node_name: Text,
        pub start_time: Text,
        /// Only the server has a use for these, so no snapshot holds them.
        #[serde(rename = "podIPs", skip_serializing)]
        #[schemars(with = "()")]
        pub addresses: PodAddresses,
    }

    pub struct PodIp {
        pub ip: Text,
    }

    pub struct PodCondition {
        #[serde(rename = "type")]
        pub kind: Text,
        pub status: Text,
        pub reason: Text,
        pub message: Text,
    }

    pub struct PodSpec {
        pub node_name: Text,
        pub node_selector: Labels,
        pub affinity: Option<Box<Affinity>>,
        pub tolerations: Vec<Toleration>,
        pub topology_spread_constraints: Vec<Spread>,
        pub scheduler_name: Text,
        pub scheduling_gates: Vec<Named>,
        pub scheduling_group: SchedulingGroup,
        pub priority_class_name: Text,
        /// The API server fills in this and the next from the class.
        pub priority: Option<i32>,
        pub preemption_policy: Text,
        pub runtime_class_name: Text,
        pub host_network: bool,
        pub host_users: Option<bool>,
        #[schemars(with = "()")]
        pub os: PodOs,
        pub restart_policy: Text,
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub resources: ResourceRequirements,
        pub overhead: Resources,
        #[schemars(with = "()")]
        pub volumes: PodVolumes,
        #[schemars(with = "()")]
        pub resource_claims: Vec<PodResourceClaim>,
    }

    pub struct SchedulingGroup {
        pub pod_group_name: Text,
    }

    pub struct Named {
        pub name: Text,
    }

    pub struct Container {
        pub resources: ResourceRequirements,
        pub ports: Vec<Port>,
        pub restart_policy: Text,
        #[schemars(with = "()")]
        pub restart_policy_rules: Vec<RestartRule>,
        #[schemars(with = "()")]
        pub volume_mounts: VolumeMounts,
    }

    pub struct RestartRule {
        pub action: Text,
    }

    pub struct VolumeMount {
        pub bind_mount_options: Vec<Text>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct Port {
        pub name: Skipped<Text>,
        pub container_port: i32,
        pub host_port: i32,
        #[serde(rename = "hostIP")]
        pub host_ip: Text,
        pub protocol: Text,
    }

    pub struct Binding {
        pub metadata: Metadata,
        pub target: Named,
    }
}

/// A label `os` that has slid out of a `nodeSelector` stands here as a string. That is for `check` to point out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
#[serde(untagged, expecting = "a mapping")]
pub enum PodOs {
    #[default]
    Unstated,
    Named(Named),
    Stray(Text),
}

impl PodOs {
    pub fn name(&self) -> Option<&Text> {
        match self {
            Self::Named(Named { name }) if !name.is_empty() => Some(name),
            _ => None,
        }
    }
}

/// Of a container's mounts, those that need a feature of the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
#[serde(from = "Vec<VolumeMount>")]
pub struct VolumeMounts(pub Vec<VolumeMount>);

impl From<Vec<VolumeMount>> for VolumeMounts {
    fn from(all: Vec<VolumeMount>) -> Self {
        Self(all.iter().filter(|mount| !mount.bind_mount_options.is_empty()).cloned().collect())
    }
}

/// One for each IP family, at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(from = "Vec<PodIp>")]
pub struct PodAddresses([Option<IpAddr>; 2]);

impl From<Vec<PodIp>> for PodAddresses {
    fn from(all: Vec<PodIp>) -> Self {
        let mut valid =
            all.iter().filter_map(|each| each.ip.parse().ok()).map(|address: IpAddr| address.to_canonical());
        Self([valid.next(), valid.next()])
    }
}

impl PodAddresses {
    pub fn iter(self) -> impl Iterator<Item = IpAddr> {
        self.0.into_iter().flatten()
    }
}

/// Of a pod's conditions, those that say that it has no node, or is not ready.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
#[serde(from = "Vec<PodCondition>")]
pub struct UnmetConditions(Vec<PodCondition>);

impl From<Vec<PodCondition>> for UnmetConditions {
    fn from(all: Vec<PodCondition>) -> Self {
        let kept = |each: &PodCondition| match (each.kind.as_str(), each.status.as_str()) {
            ("PodScheduled", "False") => Some(each.clone()),
            ("Ready", "False" | "Unknown") => {
                Some(PodCondition { reason: Text::default(), message: Text::default(), ..each.clone() })
            }
            _ => None,
        };
        Self(all.iter().filter_map(kept).collect())
    }
}

impl Pod {
    /// Only the API server gives a pod a phase.
    pub fn is_stored(&self) -> bool {
        !self.status.phase.is_empty()
    }

    /// Why the scheduler has given it no node.
    pub fn unscheduled(&self) -> Option<&PodCondition> {
        self.status.conditions.0.iter().find(|condition| condition.kind == "PodScheduled")
    }

    /// A pod on a node is taken to be ready unless its status says otherwise.
    pub fn is_ready(&self) -> bool {
        !self.spec.node_name.is_empty() && self.status.phase != "Pending" && self.status.conditions.0.is_empty()
    }

    /// Whether it comes and goes with its node, as a DaemonSet's pod and a mirror pod do.
    pub fn belongs_to_its_node(&self) -> bool {
        let metadata = &self.metadata;
        metadata.is_controlled_by("DaemonSet")
            || metadata.is_controlled_by("Node")
            || metadata.annotations().mirror.is_some()
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// A pod of negative priority is there to hold room for others, so it is no loss if it stays Pending.
    pub fn is_a_placeholder(&self) -> bool {
        self.priority() < 0
    }

    /// The annotation by which its owner has asked that it be left where it is.
    pub fn eviction_veto(&self) -> Option<&'static str> {
        let annotations = self.metadata.annotations();
        if annotations.safe_to_evict.eq_ignore_ascii_case("false") {
            Some("cluster-autoscaler.kubernetes.io/safe-to-evict")
        } else if !matches!(annotations.do_not_disrupt.as_str(), "" | "false") {
            // Karpenter takes a duration too.
            Some("karpenter.sh/do-not-disrupt")
        } else {
            None
        }
    }

    /// A finished pod holds nothing on its node.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }
}

impl Container {
    /// For an init container: whether it keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    pub fn scheduler(&self) -> &str {
        if self.scheduler_name.is_empty() { names::DEFAULT_SCHEDULER } else { &self.scheduler_name }
    }

    /// The extended resources that its containers ask for, perhaps with repeats.
    pub fn extended_resources(&self) -> impl Iterator<Item = &Text> {
        let needs = self.all_containers().map(|container| &container.resources);
        let resources = needs.flat_map(|needs| needs.requests.iter().chain(needs.limits.iter()));
        resources.map(|(name, _)| name).filter(|name| names::is_extended_resource(name))
    }

    /// Those that it lacks of the tolerations that the ExtendedResourceToleration plugin gives.
    pub fn missing_hardware_tolerations(&self) -> impl Iterator<Item = Toleration> {
        let is_whole =
            |t: &&Toleration| t.operator == TolerationOperator::Exists && t.applies_to(&t.key, &Effect::NoSchedule);
        let tolerated: BTreeSet<_> = self.tolerations.iter().filter(is_whole).map(|t| t.key.as_str()).collect();
        let hardware: BTreeSet<_> = self.extended_resources().collect();
        let missing =
            hardware.into_iter().filter(move |name| !tolerated.contains("") && !tolerated.contains(name.as_str()));
        missing.map(|name| Toleration::exists(name, Effect::NoSchedule))
    }

    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn node_affinity_mut(&mut self) -> &mut NodeAffinity {
        self.affinity.get_or_insert_default().node_affinity.get_or_insert_default()
    }

    /// The required node affinity. `None` matches every node, and an empty list matches none.
    pub fn terms(&self) -> Option<&[Term]> {
        Some(&self.node_affinity()?.required.as_ref()?.node_selector_terms)
    }

    /// The required terms with their positions, but for the empty ones, which match no node.
    pub fn stated_terms(&self) -> impl Iterator<Item = (usize, &Term)> {
        self.terms().unwrap_or_default().iter().enumerate().filter(|(_, term)| !term.is_empty())
    }

    /// The `matchExpressions` of all the required terms.
    pub fn required_expressions(&self) -> impl Iterator<Item = &Requirement> {
        self.stated_terms().flat_map(|(_, term)| &term.match_expressions)
    }

    /// Whether it has a required node affinity, and this holds for each term that could match a node.
    pub fn in_every_term(&self, holds: impl Fn(&Term) -> bool) -> bool {
        self.terms().is_some() && self.stated_terms().all(|(_, term)| holds(term))
    }

    /// Each key and value that its selector, or an `In` of any required term, asks for.
    pub fn wanted_labels(&self) -> impl Iterator<Item = (&Text, &Text)> {
        let listed = self.required_expressions().filter(|each| each.operator == Operator::In);
        self.node_selector.iter().chain(listed.flat_map(|each| each.values.iter().map(|value| (&each.key, value))))
    }

    pub fn terms_mut(&mut self) -> &mut Vec<Term> {
        &mut self.node_affinity_mut().required.get_or_insert_default().node_selector_terms
    }

    /// Takes some `matchExpressions` out of the required terms. A term that is left with nothing asks for nothing, so
    /// the whole required affinity then goes.
    pub fn remove_requirements(&mut self, is_removed: impl Fn(&Requirement) -> bool) {
        if self.terms().is_none() {
            return;
        }
        let mut matches_every_node = false;
        for term in self.terms_mut().iter_mut().filter(|term| !term.is_empty()) {
            term.match_expressions.retain(|requirement| !is_removed(requirement));
            matches_every_node |= term.is_empty();
        }
        if matches_every_node {
            self.node_affinity_mut().required = None;
        }
    }

    pub fn remove_preferred(&mut self, is_removed: impl Fn(&PreferredTerm) -> bool) {
        if self.node_affinity().is_some() {
            self.node_affinity_mut().preferred.retain(|term| !is_removed(term));
        }
    }

    /// Drops the terms that repeat another, and an affinity that says nothing.
    pub fn tidy_node_affinity(&mut self) {
        if self.terms().is_some() {
            let mut seen = foldhash::HashSet::default();
            self.terms_mut().retain(|term| seen.insert(term.clone()));
        }
        if let Some(affinity) = &mut self.affinity {
            affinity.node_affinity.take_if(|node_affinity| *node_affinity == NodeAffinity::default());
        }
        self.affinity.take_if(|affinity| **affinity == Affinity::default());
    }

    pub fn pod_affinity(&self) -> &[PodTerm] {
        self.affinity.as_ref().and_then(|affinity| affinity.pod_affinity.as_ref()).map_or(&[], |terms| &terms.required)
    }

    pub fn pod_anti_affinity(&self) -> &[PodTerm] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.pod_anti_affinity.as_ref())
            .map_or(&[], |terms| &terms.required)
    }

    /// A scheduling field's text that is yet to be filled in, by Flux, Argo or the like. No valid label has one.
    pub fn placeholder(&self) -> Option<&Text> {
        let selector = self.node_selector.iter().flat_map(|(key, value)| [key, value]);
        let tolerations = self.tolerations.iter().flat_map(|toleration| [&toleration.key, &toleration.value]);
        let terms = self.terms().unwrap_or_default().iter();
        let requirements = terms.flat_map(Term::requirements);
        let affinity = requirements.flat_map(|requirement| requirement.values.iter().chain([&requirement.key]));
        let spread = self.topology_spread_constraints.iter().map(|spread| &spread.topology_key);
        let near = self.pod_affinity().iter().map(|term| &term.topology_key);
        let mut texts = selector.chain(tolerations).chain(affinity).chain(spread).chain(near).chain([
            &self.node_name,
            &self.runtime_class_name,
            &self.priority_class_name,
        ]);
        texts.find(|text| names::has_placeholder(text))
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }
}

//! The policy file. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelAndTaint, Mode};
use crate::model::custom::DeclaredKind;
use crate::model::{self, Effect, Labels, Text, is_default, names, nullable};
use crate::scheduling::{OpenLabels, Pool};

/// Where berth and its policy are installed unless it is told otherwise.
pub const DEFAULT_NAMESPACE: &str = "berth-system";

/// What a cluster needs to start: its CNI, CSI, certificates, autoscalers and GPU operators, and berth.
const EXEMPT_BY_DEFAULT: &[&str] = &[
    "kube-system",
    "kube-node-lease",
    DEFAULT_NAMESPACE,
    "calico-system",
    "calico-apiserver",
    "tigera-operator",
    "cilium",
    "kube-flannel",
    "kube-ovn",
    "cert-manager",
    "karpenter",
    "cluster-autoscaler",
    "gpu-operator",
    "nvidia-device-plugin",
    "longhorn-system",
    "rook-ceph",
    "openebs",
    "local-path-storage",
    "vmware-system-csi",
    "gke-managed-system",
    "gke-gmp-system",
    "gmp-system",
    "amazon-cloudwatch",
    "aks-command",
];

// What `Policy::check` asks of each text, for the JSON Schema. Helm reads these as RE2, and editors as ECMA 262.
const KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";
const GROUP: &str = r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const NAMESPACE: &str = r"^[a-z0-9*]([-a-z0-9*]{0,61}[a-z0-9*])?$";
const AGENT: &str = concat!(
    r"^[a-z0-9*]([-a-z0-9*]{0,61}[a-z0-9*])?",
    r"/[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?(\.[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?)*$",
);
/// A key, in which `*` may stand for the last character or else for the first.
const PASSING_TAINT: &str = concat!(
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?",
    r"(\*|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9*])?)$",
    r"|^\*[-A-Za-z0-9_.]{0,61}[A-Za-z0-9]$",
    r"|^\*([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$",
);

/// berth's policy. Every field is optional.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Policy {
    api_version: ApiVersion,
    kind: PolicyKind,
    /// The key of the node label, node taint and namespace label that make a group.
    #[schemars(regex(pattern = KEY))]
    pub key: Text,
    /// The mode of a namespace that has no `berth.dev/mode` label.
    pub mode: Mode,
    /// What is denied beside breaches of isolation.
    pub deny: Vec<Deny>,
    /// Namespaces that berth leaves alone. Here and in each list of namespaces, `*` stands for any text.
    #[schemars(inner(regex(pattern = NAMESPACE)))]
    pub exempt_namespaces: Vec<Text>,
    /// Added to `exemptNamespaces`, so that its default need not be repeated.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = NAMESPACE)))]
    pub extra_exempt_namespaces: Vec<Text>,
    /// Namespaces that are guests of every group.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = NAMESPACE)))]
    pub guests: Vec<Text>,
    /// DaemonSets, as `namespace/name`, whose pods may use every node by their own tolerations. `*` stands for any text.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = AGENT), length(max = 253)))]
    pub agents: Vec<Text>,
    /// The schedulers that filter as kube-scheduler does. Pods of any other are only warned about.
    pub schedulers: Vec<Text>,
    /// Keys of taints that go away by themselves. A key may begin or end with `*`.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = PASSING_TAINT)))]
    pub passing_taints: Vec<Text>,
    /// Tolerate the NoSchedule taint named after each extended resource that a pod requests.
    pub hardware_tolerations: bool,
    /// Honour the `scheduler.alpha.kubernetes.io` namespace annotations.
    pub legacy_annotations: bool,
    /// The group of a namespace that no other group claims.
    #[schemars(regex(pattern = GROUP))]
    pub default_group: Option<Text>,
    /// Settings by group. A group named here is guarded even if no namespace belongs to it.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<BTreeMap<Text, Option<Group>>>", extend("propertyNames" = {"pattern": GROUP}))]
    pub groups: BTreeMap<Text, Option<Group>>,
    /// Node pools that can grow from nothing.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<DeclaredPool>>")]
    pub pools: Vec<DeclaredPool>,
    /// No autoscaler can add a node unlike those that exist and the pools that berth knows.
    pub pools_complete: bool,
    /// The server gives a guarded group's taint to a node that has its label.
    pub repair_nodes: bool,
    /// Custom resources that make pods, beside those that berth knows.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Option<Vec<DeclaredKind>>")]
    pub workload_kinds: Vec<DeclaredKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "berth.dev/v1")]
    V1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
enum PolicyKind {
    Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Deny {
    /// Pods that no node can ever run.
    Never,
    /// Pods whose only fault is a request above every suitable node's size.
    Oversized,
    /// Pods that no node can run now.
    Waits,
    /// Workloads whose pods would be denied.
    Workloads,
    /// Pods that only their volumes or devices keep off every node for good.
    Claims,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Group {
    /// The label of the group's nodes.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(with = "Option<GroupNodes>")]
    pub nodes: GroupNodes,
    /// The taint of the group's nodes.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(with = "Option<GroupTaint>")]
    pub taint: GroupTaint,
    /// The namespaces that belong to the group without having its label.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(with = "Option<GroupNamespaces>")]
    pub namespaces: GroupNamespaces,
    pub placement: GroupPlacement,
    /// Namespaces whose pods may use the group's nodes by tolerating its taint.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = NAMESPACE)))]
    pub guests: Vec<Text>,
    /// Added to the group's pods beside the toleration of its taint.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Toleration>>")]
    pub tolerations: Vec<Toleration>,
    /// An autoscaler adds the group's nodes on demand.
    pub scales_from_zero: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct GroupNodes {
    /// By default, the policy's key.
    #[schemars(regex(pattern = KEY))]
    pub key: Option<Text>,
    /// A node with any of these is the group's. By default, the group's name.
    #[schemars(length(min = 1), inner(regex(pattern = VALUE)))]
    pub values: Option<Vec<Text>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct GroupTaint {
    /// By default, the policy's key.
    #[schemars(regex(pattern = KEY))]
    pub key: Option<Text>,
    /// By default, the group's name. Write "" for a taint with no value.
    #[schemars(regex(pattern = VALUE))]
    pub value: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct GroupNamespaces {
    /// A namespace with any of these names.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = NAMESPACE)))]
    pub names: Vec<Text>,
    /// A namespace with all of these labels.
    #[serde(deserialize_with = "nullable")]
    #[schemars(with = "Option<BTreeMap<Text, Text>>")]
    #[schemars(extend("propertyNames" = {"pattern": KEY}, "additionalProperties" = {"type": "string", "pattern": VALUE}))]
    pub labels: BTreeMap<Text, Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GroupPlacement {
    /// The group's pods run on its nodes only.
    #[default]
    Required,
    /// The group's pods may spill onto shared nodes.
    Preferred,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct DeclaredPool {
    pub name: Text,
    /// The labels that every node of the pool has.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(with = "Option<BTreeMap<Text, Text>>")]
    #[schemars(extend("propertyNames" = {"pattern": KEY}, "additionalProperties" = {"type": "string", "pattern": VALUE}))]
    pub labels: BTreeMap<Text, Text>,
    /// Keys of labels that its nodes have with a value that varies, such as a GPU's model.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Text>>", inner(regex(pattern = KEY)))]
    pub any_value: Vec<Text>,
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(with = "Option<Vec<Taint>>")]
    pub taints: Vec<Taint>,
}

/// A taint, as in a node's spec.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
pub struct Taint {
    #[schemars(regex(pattern = KEY))]
    pub key: Text,
    #[serde(default)]
    #[schemars(regex(pattern = VALUE))]
    pub value: Text,
    pub effect: KnownEffect,
}

/// A toleration, as in a pod's spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Toleration {
    #[schemars(regex(pattern = format!("^$|{KEY}")))]
    pub key: Text,
    pub operator: Option<KnownOperator>,
    #[schemars(regex(pattern = format!("{VALUE}|^-[0-9]+$")))]
    pub value: Text,
    pub effect: Option<KnownEffect>,
    pub toleration_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum KnownEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum KnownOperator {
    Equal,
    Exists,
    Gt,
    Lt,
}

impl Group {
    /// Whether its pods get a pin and the toleration of its taint, and nothing else.
    pub fn is_only_pinned(&self) -> bool {
        self.placement == GroupPlacement::Required && self.tolerations.is_empty()
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            api_version: ApiVersion::V1,
            kind: PolicyKind::Policy,
            key: "dedicated".into(),
            mode: Mode::Enforce,
            deny: vec![Deny::Never],
            exempt_namespaces: EXEMPT_BY_DEFAULT.iter().copied().map(Text::new_static).collect(),
            extra_exempt_namespaces: Vec::new(),
            guests: Vec::new(),
            agents: Vec::new(),
            schedulers: vec![names::DEFAULT_SCHEDULER.into()],
            passing_taints: Vec::new(),
            hardware_tolerations: false,
            legacy_annotations: false,
            default_group: None,
            groups: BTreeMap::new(),
            pools: Vec::new(),
            pools_complete: false,
            repair_nodes: true,
            workload_kinds: Vec::new(),
        }
    }
}

impl From<KnownEffect> for Effect {
    fn from(effect: KnownEffect) -> Self {
        match effect {
            KnownEffect::NoSchedule => Self::NoSchedule,
            KnownEffect::PreferNoSchedule => Self::PreferNoSchedule,
            KnownEffect::NoExecute => Self::NoExecute,
        }
    }
}

impl From<&Toleration> for model::Toleration {
    fn from(toleration: &Toleration) -> Self {
        Self {
            key: toleration.key.clone(),
            operator: match toleration.operator {
                Some(KnownOperator::Exists) => model::TolerationOperator::Exists,
                Some(KnownOperator::Gt) => model::TolerationOperator::Gt,
                Some(KnownOperator::Lt) => model::TolerationOperator::Lt,
                Some(KnownOperator::Equal) | None => model::TolerationOperator::Equal,
            },
            value: toleration.value.clone(),
            effect: toleration.effect.map(Effect::from).unwrap_or_default(),
            toleration_seconds: toleration.toleration_seconds,
        }
    }
}

impl Policy {
    pub fn denies(&self, what: Deny) -> bool {
        self.deny.contains(&what)
    }

    pub fn configured_groups(&self) -> impl Iterator<Item = (&Text, &Group)> {
        self.groups.iter().filter_map(|(name, group)| Some((name, group.as_ref()?)))
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.get(name)?.as_ref()
    }

    /// Of any group, whether or not the policy names it.
    pub fn label_and_taint(&self, name: &Text) -> LabelAndTaint {
        let (nodes, taint) =
            self.group(name).map(|group| (group.nodes.clone(), group.taint.clone())).unwrap_or_default();
        LabelAndTaint {
            label_key: nodes.key.unwrap_or_else(|| self.key.clone()),
            label_values: nodes.values.unwrap_or_else(|| vec![name.clone()]),
            taint_key: taint.key.unwrap_or_else(|| self.key.clone()),
            taint_value: taint.value.unwrap_or_else(|| name.clone()),
        }
    }

    /// Whether a group is guarded by the policy alone.
    pub fn names(&self, group: &Text) -> bool {
        self.groups.contains_key(group) || self.default_group.as_ref() == Some(group)
    }

    /// Whether a group of another name has the label or the taint that this name would stand for, as after a rename.
    pub fn gives_another_group(&self, name: &Text) -> bool {
        self.configured_groups().map(|(other, _)| self.label_and_taint(other)).any(|label_and_taint| {
            (label_and_taint.label_key == self.key && label_and_taint.label_values.contains(name))
                || (label_and_taint.taint_key == self.key && label_and_taint.taint_value == *name)
        })
    }

    pub fn is_exempt(&self, namespace: &str) -> bool {
        names::any_matches(&self.exempt_namespaces, namespace)
    }

    /// The declared pools, and one of unknown shape for each `scalesFromZero` group that none of them serves.
    pub fn growing_pools(&self) -> impl Iterator<Item = Arc<Pool>> {
        let declared = self.pools.iter().map(|pool| {
            let labels = pool.labels.clone().into_iter().collect();
            let taint =
                |t: &Taint| model::Taint { key: t.key.clone(), value: t.value.clone(), effect: t.effect.into() };
            let taints = pool.taints.iter().map(taint).collect();
            Pool::new(pool.name.clone(), &labels, &pool.any_value, taints, OpenLabels::LikeOtherNodes)
        });
        let growing = self.configured_groups().filter(|(_, group)| group.scales_from_zero);
        let implied = growing.filter_map(|(name, _)| {
            let label_and_taint = self.label_and_taint(name);
            let serves = |pool: &DeclaredPool| {
                pool.labels
                    .get(&label_and_taint.label_key)
                    .is_some_and(|value| label_and_taint.label_values.contains(value))
            };
            let pool = Pool::new(name.clone(), &Labels::default(), &[], vec![label_and_taint.taint()], OpenLabels::All);
            (!self.pools.iter().any(serves))
                .then(|| pool.with_one_of(&label_and_taint.label_key, &label_and_taint.label_values))
        });
        declared.chain(implied).map(Arc::new)
    }
}

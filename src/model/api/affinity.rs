//! Node affinity, pod affinity, topology spread, and the selectors that they are made of.

use crate::model::{Labels, Text};

open_enum! {
    pub enum Operator { In, NotIn, Exists, DoesNotExist, Gt, Lt }
}

open_enum! {
    pub enum WhenUnsatisfiable { DoNotSchedule, ScheduleAnyway }
}

open_enum! {
    /// Whether a spread constraint counts the nodes that the pod's affinity or tolerations rule out.
    pub enum NodeInclusionPolicy { Honor, Ignore }
}

api_structs! {
    #[schemars(deny_unknown_fields)]
    pub struct Affinity {
        pub node_affinity: Option<NodeAffinity>,
        pub pod_affinity: Option<PodAffinity>,
        pub pod_anti_affinity: Option<PodAffinity>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredTerm>,
    }

    /// Terms are ORed.
    #[schemars(deny_unknown_fields)]
    pub struct NodeSelector {
        pub node_selector_terms: Vec<Term>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct PreferredTerm {
        pub weight: i64,
        pub preference: Term,
    }

    /// Requirements are ANDed.
    #[schemars(deny_unknown_fields)]
    pub struct Term {
        pub match_expressions: Vec<Requirement>,
        pub match_fields: Vec<Requirement>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct Requirement {
        pub key: Text,
        pub operator: Operator,
        pub values: Vec<Text>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<PodTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredPodTerm>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct PreferredPodTerm {
        pub weight: i64,
        pub pod_affinity_term: PodTerm,
    }

    #[schemars(deny_unknown_fields)]
    pub struct PodTerm {
        pub label_selector: Option<LabelSelector>,
        pub namespaces: Vec<Text>,
        pub namespace_selector: Option<LabelSelector>,
        pub topology_key: Text,
        pub match_label_keys: Vec<Text>,
        pub mismatch_label_keys: Vec<Text>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct Spread {
        pub max_skew: i64,
        pub topology_key: Text,
        pub when_unsatisfiable: WhenUnsatisfiable,
        pub label_selector: Option<LabelSelector>,
        pub min_domains: Option<i64>,
        pub node_affinity_policy: NodeInclusionPolicy,
        pub node_taints_policy: NodeInclusionPolicy,
        pub match_label_keys: Vec<Text>,
    }

    #[schemars(deny_unknown_fields)]
    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: Vec<Requirement>,
    }
}

impl Term {
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.match_expressions.iter().chain(&self.match_fields)
    }

    pub fn of(requirement: Requirement) -> Self {
        Self { match_expressions: vec![requirement], match_fields: Vec::new() }
    }

    /// The term with more `matchExpressions`.
    pub fn and(&self, more: Vec<Requirement>) -> Self {
        let mut term = self.clone();
        term.match_expressions.extend(more);
        term
    }

    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = Text>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().collect() }
    }

    /// The number in a `Gt` or `Lt` requirement. The scheduler wants it to be a label value too, which has no sign.
    pub fn bound(&self) -> Option<i64> {
        match self.values.as_slice() {
            [value] if value.bytes().all(|byte| byte.is_ascii_digit()) => value.parse().ok(),
            _ => None,
        }
    }

    /// Whether the operator has the values that it needs. The scheduler skips a term that holds one that does not.
    pub fn is_well_formed(&self) -> bool {
        match self.operator {
            Operator::In | Operator::NotIn => !self.values.is_empty(),
            Operator::Exists | Operator::DoesNotExist => self.values.is_empty(),
            Operator::Gt | Operator::Lt => self.bound().is_some(),
            Operator::Unset | Operator::Other(_) => false,
        }
    }

    /// Whether a label with this value, or a missing label, passes.
    pub fn matches(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|other| other == value));
        let compared = || value.and_then(|value| value.parse::<i64>().ok()).zip(self.bound());
        self.is_well_formed()
            && match self.operator {
                Operator::In => listed(),
                Operator::NotIn => !listed(),
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
                Operator::Gt => compared().is_some_and(|(value, bound)| value > bound),
                Operator::Lt => compared().is_some_and(|(value, bound)| value < bound),
                Operator::Unset | Operator::Other(_) => false,
            }
    }
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Each label that whatever it selects must have, with the values that will do.
    pub fn required_values(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        let listed = self.match_expressions.iter().filter(|each| each.operator == Operator::In);
        let labels = self.match_labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        labels.chain(listed.map(|each| (&each.key, each.values.as_slice())))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels.value(&requirement.key)))
    }
}

impl PodTerm {
    /// Whether it looks only into its own pod's namespace.
    pub fn stays_at_home(&self) -> bool {
        self.namespaces.is_empty() && self.namespace_selector.is_none()
    }
}

impl Spread {
    pub fn is_required(&self) -> bool {
        self.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule
    }
}

//! The stable name of every finding. `docs/findings.md` lists them, and a test keeps it complete.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    NodeSelector = "node-selector",
    NodeAffinity = "node-affinity",
    UntoleratedTaint = "untolerated-taint",
    TopologyKey = "topology-key",
    Oversized = "oversized",
    Contradiction = "contradiction",
    NoUsableNodes = "no-usable-nodes",

    Cordoned = "cordoned",
    PassingTaint = "passing-taint",
    ResourcesInUse = "resources-in-use",
    HostPortInUse = "host-port-in-use",
    PodAffinity = "pod-affinity",
    PodAntiAffinity = "pod-anti-affinity",
    TopologySpread = "topology-spread",
    EmptyPool = "empty-pool",
    UnseenPools = "unseen-pools",

    NoNodes = "no-nodes",
    StaleCache = "stale-cache",
    UnknownOperator = "unknown-operator",

    // `is_isolation` is true from here to `Retry`.
    ForeignToleration = "foreign-toleration",
    ForeignSelector = "foreign-selector",
    ForeignNode = "foreign-node",
    NotPinned = "not-pinned",
    NotFenced = "not-fenced",
    TooManyTerms = "too-many-terms",
    LegacySelector = "legacy-selector",
    LegacyWhitelist = "legacy-whitelist",
    LegacyAnnotation = "legacy-annotation",
    Retry = "retry",

    ReplicasExceedDomains = "replicas-exceed-domains",
    RolloutStuck = "rollout-stuck",
    DaemonSetMissesNodes = "daemonset-misses-nodes",

    WouldPatch = "would-patch",
    Probe = "probe",
    Unreadable = "unreadable",
    RuntimeClass = "runtime-class",
    UnknownNamespace = "unknown-namespace",
    UnknownField = "unknown-field",
    InvalidField = "invalid-field",
    Unchecked = "unchecked",

    MisplacedPod = "misplaced-pod",
    UnconfinedPod = "unconfined-pod",
    UntaintedNode = "untainted-node",
    UnlabelledNode = "unlabelled-node",
    EmptyGroup = "empty-group",
}

impl Code {
    /// Whether the finding is about where a namespace may go, rather than about where a pod can.
    pub fn is_isolation(self) -> bool {
        (Self::ForeignToleration..=Self::Retry).contains(&self)
    }
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn the_manual_lists_every_code_and_no_other() {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md")).unwrap();
        let mut listed: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
        let mut known: Vec<_> = Code::ALL.iter().map(|code| code.as_str()).collect();
        listed.sort_unstable();
        known.sort_unstable();
        assert_eq!(listed, known);
    }
}

//! The stable name of every finding. `docs/findings.md` lists them, and a test keeps it complete.

/// What a finding is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    /// Where a pod can run.
    Verdict,
    /// Where its namespace may go.
    Isolation,
    /// Why the API server would not create it.
    Creation,
    Other,
}

macro_rules! codes {
    ($($topic:ident { $($variant:ident = $name:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub enum Code {
            $($(#[serde(rename = $name)] $variant,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            fn topic(self) -> Topic {
                match self {
                    $($(Self::$variant => Topic::$topic,)*)*
                }
            }
        }
    };
}

codes! {
    Verdict {
        NodeSelector = "node-selector",
        NodeAffinity = "node-affinity",
        UntoleratedTaint = "untolerated-taint",
        TopologyKey = "topology-key",
        Oversized = "oversized",
        OperatingSystem = "operating-system",
        NodeFeature = "node-feature",
        Contradiction = "contradiction",
        VolumeTopology = "volume-topology",
        NoSuchDevice = "no-such-device",
        NoUsableNodes = "no-usable-nodes",

        Cordoned = "cordoned",
        TemporaryTaint = "passing-taint",
        ResourcesInUse = "resources-in-use",
        HostPortInUse = "host-port-in-use",
        PodAffinity = "pod-affinity",
        PodAntiAffinity = "pod-anti-affinity",
        TopologySpread = "topology-spread",
        ClaimNotReady = "claim-not-ready",
        VolumeInUse = "volume-in-use",
        NoFreeVolume = "no-free-volume",
        AttachLimit = "attach-limit",
        DriverMissing = "driver-missing",
        DevicesInUse = "devices-in-use",
        RoomPromised = "room-promised",
        Preempts = "preempts",
        Gated = "gated",
        NotTried = "not-tried",
        EmptyPool = "empty-pool",
        PoolAtLimit = "pool-at-limit",
        EmptyGroup = "empty-group",
        UnseenPools = "unseen-pools",

        NoNodes = "no-nodes",
        StandInNodes = "stand-in-nodes",
        StaleCache = "stale-cache",
        UnknownOperator = "unknown-operator",
        UnknownDevices = "unknown-devices",
        SchedulerRefused = "scheduler-refused",
        MayBeAmended = "may-be-amended",
        TooCostly = "too-costly",
    }
    Isolation {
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
    }
    Creation {
        InvalidResources = "invalid-resources",
        LimitRange = "limit-range",
        PriorityClass = "priority-class",
        RuntimeClass = "runtime-class",
    }
    Other {
        ReplicasExceedDomains = "replicas-exceed-domains",
        ReplicasExceedRoom = "replicas-exceed-room",
        ReplicasPreempt = "replicas-preempt",
        Quota = "quota",
        ReplicaFailure = "replica-failure",
        ManagedElsewhere = "managed-elsewhere",
        MixedSystems = "mixed-systems",
        SingleNodeVolume = "single-node-volume",
        IdleRule = "idle-rule",
        RolloutStuck = "rollout-stuck",
        DaemonSetMissesNodes = "daemonset-misses-nodes",

        WouldPatch = "would-patch",
        NotAnAgent = "not-an-agent",
        Probe = "probe",
        Unreadable = "unreadable",
        TooLarge = "too-large",
        UnknownNamespace = "unknown-namespace",
        UnknownScheduler = "unknown-scheduler",
        UnknownKind = "unknown-kind",
        UnknownField = "unknown-field",
        InvalidField = "invalid-field",
        Unchecked = "unchecked",

        NotChecked = "not-checked",
        RenderFailed = "render-failed",
        Unexpected = "unexpected",
        ServerRefused = "server-refused",
        ServerWarning = "server-warning",
        MisplacedPod = "misplaced-pod",
        UnconfinedPod = "unconfined-pod",
        UntaintedNode = "untainted-node",
        UnlabelledNode = "unlabelled-node",
        ContestedNode = "contested-node",
        ContestedNamespace = "contested-namespace",
        OutdatedPin = "outdated-pin",
        OutdatedTemplate = "outdated-template",
        UnguardedNode = "unguarded-node",
        DisruptionBudget = "disruption-budget",
        NoController = "no-controller",
        LocalData = "local-data",
        NoReadyPod = "no-ready-pod",
    }
}

impl Code {
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.as_str() == text)
    }

    pub fn is_isolation(self) -> bool {
        self.topic() == Topic::Isolation
    }

    pub fn is_of_creation(self) -> bool {
        self.topic() == Topic::Creation
    }

    /// Whether it is about a volume or a device that the pod claims.
    pub fn is_of_a_claim(self) -> bool {
        matches!(
            self,
            Self::VolumeTopology
                | Self::NoSuchDevice
                | Self::ClaimNotReady
                | Self::VolumeInUse
                | Self::NoFreeVolume
                | Self::AttachLimit
                | Self::DriverMissing
                | Self::DevicesInUse
        )
    }

    pub fn explains_a_verdict(self) -> bool {
        self.topic() == Topic::Verdict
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

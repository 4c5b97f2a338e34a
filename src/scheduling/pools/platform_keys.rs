//! Looking keys up in `platform_keys.txt`, the table of the taints and labels that platforms set.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::model::{Text, names};

const TABLE: &str = include_str!("platform_keys.txt");

static TAINTS: LazyLock<Keys> = LazyLock::new(|| Keys::of("taint"));
static CLOUD_LABELS: LazyLock<Keys> = LazyLock::new(|| Keys::of("cloud-label"));
static PROVIDERS: LazyLock<ProviderLabels> = LazyLock::new(|| ProviderLabels::of(|_| true));
static BY_CLOUD: LazyLock<Vec<ProviderLabels>> = LazyLock::new(|| {
    let is_only = |names: &[&str], who: &str| !who.contains(" and ") && names.iter().any(|name| who.contains(name));
    CLOUDS.iter().map(|names| ProviderLabels::of(|who| is_only(names, who))).collect()
});

/// The names that each cloud goes by, in the table and in Cluster API's kinds.
const CLOUDS: &[&[&str]] = &[
    &["AWS", "eksctl"],
    &["Azure", "AKS"],
    &["GCP", "GKE"],
    &["IBM"],
    &["Alibaba"],
    &["OCI", "Oracle"],
    &["Tencent"],
    &["Exoscale"],
    &["Hetzner", "HCloud"],
    &["Yandex"],
    &["DigitalOcean"],
];

struct Keys {
    exact: HashSet<&'static str>,
    patterns: Vec<&'static str>,
}

impl Keys {
    fn of(role: &str) -> Self {
        Self::set_by(role, &|_| true)
    }

    fn set_by(role: &str, is_setter: &dyn Fn(&str) -> bool) -> Self {
        let rows = TABLE.lines().filter_map(|line| line.strip_prefix(role)?.trim_start().split_once(' '));
        let keys = rows.filter(|(_, who)| is_setter(who)).map(|(key, _)| key);
        Self {
            exact: keys.clone().filter(|key| !key.contains('*')).collect(),
            patterns: keys.filter(|key| key.contains('*')).collect(),
        }
    }

    fn has(&self, key: &str) -> bool {
        self.exact.contains(key) || self.patterns.iter().any(|pattern| names::matches(pattern, key))
    }
}

/// `declared` is the policy's `passingTaints`.
pub fn is_temporary_taint(key: &str, declared: &[Text]) -> bool {
    TAINTS.has(key) || names::any_matches(declared, key)
}

pub fn is_cloud_label(key: &str) -> bool {
    CLOUD_LABELS.has(names::stable_label(key))
}

/// The cloud labels are among these.
pub fn is_provider_label(key: &str) -> bool {
    is_cloud_label(key) || PROVIDERS.has(key)
}

/// The labels and the domains of some rows.
struct ProviderLabels {
    keys: Keys,
    domains: Keys,
}

impl ProviderLabels {
    fn of(is_setter: impl Fn(&str) -> bool) -> Self {
        Self { keys: Keys::set_by("label", &is_setter), domains: Keys::set_by("domain", &is_setter) }
    }

    fn has(&self, key: &str) -> bool {
        // No domain in the table has more parts, and a key from a request may have thousands.
        const MOST_PARTS: usize = 5;
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let mut parents = domain.rmatch_indices('.').take(MOST_PARTS).map(|(dot, _)| &domain[dot + 1..]);
        self.keys.has(key) || self.domains.has(domain) || parents.any(|parent| self.domains.exact.contains(parent))
    }
}

/// A cloud, by its position in [`CLOUDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cloud(usize);

impl Cloud {
    /// The one cloud whose nodes can have this label.
    pub fn of_label(key: &str) -> Option<Self> {
        BY_CLOUD.iter().position(|labels| labels.has(key)).map(Self)
    }

    /// By the kind of a Cluster API provider's template, such as `AWSMachineTemplate`.
    pub fn of_machine_kind(kind: &str) -> Option<Self> {
        CLOUDS.iter().position(|names| names.iter().any(|name| kind.starts_with(name))).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_says_who_sets_it() {
        let mut seen = HashSet::default();
        for row in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let [role, pattern, _who, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{row}") };
            let key = pattern.replace('*', "a");
            let is_found = match role {
                "taint" => is_temporary_taint(&key, &[]),
                "cloud-label" | "label" => is_provider_label(&key),
                "domain" if key == pattern => is_provider_label(&format!("a.b.{key}/c")),
                "domain" => is_provider_label(&format!("{key}/c")),
                _ => false,
            };
            assert!(is_found && names::is_label_key(&key) && seen.insert((role, pattern)), "{row}");
        }
    }

    #[test]
    fn what_belongs_to_a_pool_for_good_is_not_in_the_table() {
        for key in ["kubernetes.azure.com/scalesetpriority", "cloud.google.com/gke-spot", "karpenter.sh/controller"] {
            assert!(!is_temporary_taint(key, &[]), "{key}");
        }
        for key in ["node-role.kubernetes.io/gpu", "notazure.com/a", "example.com/topology.zone", "azure.com"] {
            assert!(!is_provider_label(key), "{key}");
        }
    }
}

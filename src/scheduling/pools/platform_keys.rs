//! Looking keys up in `platform_keys.txt`, the table of the taints and labels that platforms set.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::model::{Text, names};

const TABLE: &str = include_str!("platform_keys.txt");

static TAINTS: LazyLock<Keys> = LazyLock::new(|| Keys::of("taint"));
static CLOUD_LABELS: LazyLock<Keys> = LazyLock::new(|| Keys::of("cloud-label"));
static LABELS: LazyLock<Keys> = LazyLock::new(|| Keys::of("label"));
static DOMAINS: LazyLock<Keys> = LazyLock::new(|| Keys::of("domain"));

struct Keys {
    exact: HashSet<&'static str>,
    patterns: Vec<&'static str>,
}

impl Keys {
    fn of(role: &str) -> Self {
        let rows = TABLE.lines().map(str::split_whitespace);
        let keys = rows.filter_map(|mut words| (words.next() == Some(role)).then(|| words.next())?);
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
    // No domain in the table has more parts, and a key from a request may have thousands.
    const MOST_PARTS: usize = 5;
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let mut parents = domain.rmatch_indices('.').take(MOST_PARTS).map(|(dot, _)| &domain[dot + 1..]);
    is_cloud_label(key)
        || LABELS.has(key)
        || DOMAINS.has(domain)
        || parents.any(|parent| DOMAINS.exact.contains(parent))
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

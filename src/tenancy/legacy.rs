//! The namespace annotations of the PodNodeSelector and PodTolerationRestriction admission plugins.

use serde_json::{Map, Value};

use super::{Additions, Breach, NamespaceAccess};
use crate::model::{Annotations, Labels, Namespace, PodSpec, Toleration, names};

const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
const WHITELIST: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

fn selector(text: &str) -> Result<Labels, Breach> {
    let invalid = |problem| Breach::LegacyAnnotation { name: NODE_SELECTOR, problem };
    let labels = Labels::parse_pairs(text).map_err(|item| invalid(format!("{item:?} is not key=value")))?;
    let bad = labels.iter().find(|(key, value)| names::check_label(key, value).is_err());
    match bad.map(|(key, value)| format!("{key:?}={value:?} is not a valid label")) {
        Some(problem) => Err(invalid(problem)),
        None => Ok(labels),
    }
}

/// The plugins decode these with Go's `encoding/json`, which matches field names in any letter case.
fn tolerations(name: &'static str, text: &str) -> Result<Vec<Toleration>, Breach> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let respell = |(field, value): (String, Value)| match field.to_ascii_lowercase() {
        field if field == "tolerationseconds" => ("tolerationSeconds".to_owned(), value),
        field => (field, value),
    };
    let decode = |fields: Map<String, Value>| serde_json::from_value(fields.into_iter().map(respell).collect());
    serde_json::from_str::<Option<Vec<Map<String, Value>>>>(text)
        .and_then(|list| list.into_iter().flatten().map(decode).collect())
        .map_err(|error| Breach::LegacyAnnotation { name, problem: error.to_string() })
}

pub fn is_annotated(namespace: &Namespace) -> bool {
    let Annotations { node_selector, default_tolerations, tolerations_whitelist, .. } =
        namespace.metadata.annotations();
    [node_selector, default_tolerations, tolerations_whitelist].iter().any(|text| !text.is_empty())
}

/// Those in the text of a `defaultTolerations` annotation. None, if it cannot be read.
pub fn default_tolerations(text: &str) -> Vec<Toleration> {
    tolerations(DEFAULT_TOLERATIONS, text).unwrap_or_default()
}

impl<'a> NamespaceAccess<'a> {
    fn legacy(&self) -> Option<&'a Annotations> {
        if self.policy().legacy_annotations { self.namespace?.metadata.annotations.as_deref() } else { None }
    }

    /// The annotations are read for every pod, and each toleration in them is held against each other one.
    pub(super) fn legacy_steps(&self, pod: &PodSpec) -> usize {
        let Some(Annotations { node_selector, default_tolerations, tolerations_whitelist, .. }) = self.legacy() else {
            return 0;
        };
        let bytes = node_selector.len() + default_tolerations.len() + tolerations_whitelist.len();
        bytes + bytes / 16 * (pod.tolerations.len() + default_tolerations.len() / 16)
    }

    /// The selector that the namespace's annotation gives its pods.
    pub fn legacy_selector(&self) -> Result<Labels, Breach> {
        selector(self.legacy().map_or("", |annotations| &annotations.node_selector))
    }

    /// The namespace's `defaultTolerations` annotation, where the policy does not honour it.
    pub fn ignored_default_tolerations(&self) -> &'a str {
        if self.policy().legacy_annotations {
            return "";
        }
        self.namespace.map_or("", |namespace| &namespace.metadata.annotations().default_tolerations)
    }

    pub(super) fn add_legacy(&self, pod: &PodSpec, additions: &mut Additions) -> Result<(), Breach> {
        let Some(annotations) = self.legacy() else { return Ok(()) };
        let wanted = self.legacy_selector()?;
        let missing = wanted.iter().filter(|(key, _)| pod.node_selector.get(key).is_none());
        additions.node_selector = missing.map(|(key, value)| (key.clone(), value.clone())).collect();
        for toleration in tolerations(DEFAULT_TOLERATIONS, &annotations.default_tolerations)? {
            additions.tolerate(pod, toleration);
        }
        Ok(())
    }

    /// Whether a stored pod has all that its namespace's annotations would have given it, and nothing that they forbid.
    pub fn follows_legacy_annotations(&self, pod: &PodSpec) -> bool {
        let mut missing = Additions::default();
        self.add_legacy(pod, &mut missing).is_ok()
            && missing.is_empty()
            && self.check_legacy_selector(pod).is_ok()
            && self.check_legacy_whitelist(pod.tolerations.iter().enumerate()).is_ok()
    }

    pub(super) fn check_legacy_selector(&self, pod: &PodSpec) -> Result<(), Breach> {
        let Some(annotations) = self.legacy() else { return Ok(()) };
        tolerations(DEFAULT_TOLERATIONS, &annotations.default_tolerations)?;
        match self.legacy_selector()?.iter().find(|(key, value)| pod.node_selector.get(key) != Some(value)) {
            Some((key, value)) => Err(Breach::LegacySelector { key: key.clone(), value: value.clone() }),
            None => Ok(()),
        }
    }

    /// An empty whitelist allows everything, and none has to list the tolerations of the namespace's own group.
    pub(super) fn check_legacy_whitelist<'t>(
        &self,
        present: impl Iterator<Item = (usize, &'t Toleration)>,
    ) -> Result<(), Breach> {
        let mut present = present.peekable();
        let (Some(annotations), Some(_)) = (self.legacy(), present.peek()) else { return Ok(()) };
        let mut whitelist = tolerations(WHITELIST, &annotations.tolerations_whitelist)?;
        if whitelist.is_empty() {
            return Ok(());
        }
        whitelist.extend(self.group_tolerations());
        match present.find(|(_, toleration)| !whitelist.iter().any(|allowed| allowed.covers(toleration))) {
            Some((at, _)) => Err(Breach::LegacyWhitelist { at }),
            None => Ok(()),
        }
    }
}

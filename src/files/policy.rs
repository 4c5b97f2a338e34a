//! Reading a policy. A bad one is refused whole, naming the line.

use std::marker::PhantomData;

use serde::Deserialize;

use super::document::Document;
use super::lists;
use super::source::{Error, Source};
use crate::explain::words::spelling;
use crate::model::{ConfigMap, Field, Kind, Object, POLICY_CONFIG_MAP, nullable};
use crate::state::Inventory;
use crate::tenancy::Policy;

/// The top-level keys of the chart's values. None is a key of a policy.
const CHART_VALUES: &[&str] = &[
    "global",
    "policy",
    "schedulerUsers",
    "checkSchedulerBindings",
    "nativePinning",
    "watchClaims",
    "watchPods",
    "metrics",
    "logLevel",
    "image",
    "tls",
    "bindAddress",
    "hostNetwork",
    "ports",
    "service",
    "replicas",
    "shutdownDelaySeconds",
    "resources",
    "priorityClassName",
    "nodeSelector",
    "tolerations",
    "affinity",
    "podAnnotations",
    "podLabels",
    "createNamespace",
    "serviceMonitor",
    "prometheusRule",
    "dashboard",
    "networkPolicy",
];

#[derive(Deserialize)]
struct ChartValues {
    #[serde(default, deserialize_with = "nullable")]
    policy: Policy,
}

/// A policy, or the chart's values. Those mean the policy that the chart would install in `berth_namespace`.
pub fn parse(source: &Source, berth_namespace: &str) -> Result<Policy, Error> {
    let document = lists::only_document(source)?;
    let keys = || document.value.as_object().into_iter().flat_map(|fields| fields.keys());
    if !keys().any(|key| CHART_VALUES.contains(&key.as_str())) {
        return from_document(&document);
    }
    if let Some(key) = keys().find(|key| !CHART_VALUES.contains(&key.as_str())) {
        let meant =
            spelling::nearest(key, CHART_VALUES.iter().copied()).map(|meant| format!("; did you mean `{meant}`?"));
        let message =
            format!("the file holds the chart's values, and this is not one of them{}", meant.unwrap_or_default());
        return Err(document.error(&Field::default().child(key), &message));
    }
    let ChartValues { mut policy } = document.decode(PhantomData)?;
    policy.extra_exempt_namespaces.push(berth_namespace.into());
    checked(policy, &document, Field::at("/policy"))
}

/// The chart's values as they are written.
pub fn values(source: &Source) -> Result<serde_json::Value, Error> {
    Ok(lists::only_document(source)?.value)
}

fn from_document(document: &Document) -> Result<Policy, Error> {
    if !document.value.is_object() {
        return Err(document.error(&Field::default(), "a policy is a mapping"));
    }
    checked(document.decode(PhantomData)?, document, Field::default())
}

/// `root` is where in the document the policy stands.
pub(super) fn checked(mut policy: Policy, document: &Document, root: Field) -> Result<Policy, Error> {
    if let Err(violation) = policy.check() {
        return Err(document.error(&violation.field.under(root.pointer()), &violation.message));
    }
    for extra in std::mem::take(&mut policy.extra_exempt_namespaces) {
        if !policy.exempt_namespaces.contains(&extra) {
            policy.exempt_namespaces.push(extra);
        }
    }
    Ok(policy)
}

/// The policy in berth's namespace, or else one that a file states. A ConfigMap of that name anywhere else is anyone's
/// to write.
pub fn of_cluster(inventory: &Inventory, berth_namespace: &str) -> Result<Policy, Error> {
    match inventory.find(Kind::ConfigMap, berth_namespace, POLICY_CONFIG_MAP) {
        Some(Object::ConfigMap(map)) => from_config_map(map),
        _ => Ok(inventory.stated_policy.clone().unwrap_or_default()),
    }
}

pub fn from_config_map(map: &ConfigMap) -> Result<Policy, Error> {
    let name = format!("ConfigMap {}/{POLICY_CONFIG_MAP}", map.metadata.namespace);
    let text = map.data.policy.clone().ok_or_else(|| Error::in_file(&name, "it has no key policy.yaml"))?;
    let source = Source::new(format!("{name}, policy.yaml"), text);
    from_document(&lists::only_document(&source)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_charts_values_are_all_known() {
        let schema = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart/values.schema.json")).unwrap();
        let schema: serde_json::Value = serde_json::from_slice(&schema).unwrap();
        assert_eq!(schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), super::CHART_VALUES);
    }
}

//! Whether the webhooks select the namespaces that the policy calls for. This finds what was changed after the chart
//! was rendered, by hand or by the platform, which leaves the digest as it was.

use crate::cluster::Webhook;
use crate::model::{Text, names};
use crate::tenancy::{MODE_LABEL, Mode, Policy};

fn values<'a>(hook: &'a Webhook, key: &str, operator: &str) -> Option<&'a [String]> {
    let mut expressions = hook.namespace_selector.match_expressions.iter().flatten();
    expressions
        .find(|each| each.key == key && each.operator == operator)
        .map(|each| each.values.as_deref().unwrap_or_default())
}

fn has_condition(hook: &Webhook, name: &str) -> bool {
    hook.match_conditions.iter().any(|condition| condition.name == name)
}

/// Whether a webhook fails open for the pods that `nativePinning` has pinned.
pub fn relies_on_native_pins(hook: &Webhook) -> bool {
    has_condition(hook, "is-pinned")
}

/// How the `namespaceSelector` of a webhook that fails closed differs from the policy, if it does.
pub fn of_webhook(hook: &Webhook, policy: &Policy, home: &str) -> Option<String> {
    let selects_by = |key: &str| policy.configured_groups().any(|(_, group)| group.namespaces.labels.contains_key(key));
    let is_guarded =
        |key: &str| [names::NAMESPACE_NAME, MODE_LABEL, policy.key.as_str()].contains(&key) || selects_by(key);
    if let Some(stray) = hook.namespace_selector.match_expressions.iter().flatten().find(|each| !is_guarded(&each.key))
    {
        return Some(format!("selects by the namespace label {}, which nothing guards", stray.key));
    }

    let skipped = values(hook, names::NAMESPACE_NAME, "NotIn").unwrap_or_default();
    if let Some(name) = skipped.iter().find(|name| !policy.is_exempt(name)) {
        return Some(format!("skips namespace {name}, which the policy does not exempt"));
    }
    // A selector cannot hold a pattern, so the chart puts those into a condition.
    let exact = policy.exempt_namespaces.iter().map(|name| name.as_str()).filter(|name| !name.contains('*'));
    if let Some(name) = exact.chain([home]).find(|name| !skipped.iter().any(|other| other == name)) {
        return Some(format!("is sent the exempt namespace {name}"));
    }

    let selects_by_key = values(hook, &policy.key, "Exists").or(values(hook, &policy.key, "DoesNotExist")).is_some();
    if !selects_by_key && !has_condition(hook, "untrusted-nomination") {
        return Some(format!("does not select by the policy's key, {}", policy.key));
    }
    if values(hook, MODE_LABEL, "In").is_none() != (policy.mode == Mode::Enforce) {
        return Some(format!("does not select the namespaces that it should in {} mode", policy.mode.as_str()));
    }
    None
}

/// A group with members, by name or by labels, that none of these webhooks is for.
pub fn group_left_open<'a>(closed: &[&Webhook], policy: &'a Policy) -> Option<&'a Text> {
    let has_names = closed.iter().any(|hook| has_condition(hook, "named-tenant"));
    let mut open = policy.configured_groups().filter(|(_, group)| {
        let (names, labels) = (&group.namespaces.names, &group.namespaces.labels);
        let selects = |hook: &&Webhook| {
            labels.iter().all(|(key, value)| {
                values(hook, key, "In").is_some_and(|values| values.iter().any(|each| each == value))
            })
        };
        (!names.is_empty() && !has_names) || !closed.iter().any(selects)
    });
    open.next().map(|(name, _)| name)
}

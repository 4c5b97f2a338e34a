//! Whether the registrations and the guard were rendered for the policy that is in force.
//!
//! The chart writes each list of names into CEL as one regular expression, and that is what is looked for here.

use serde_json::{Value, json};

use crate::cluster::Webhook;
use crate::model::{Text, names};
use crate::tenancy::{MODE_LABEL, Marks, Mode, Policy};

/// As the chart's `berth.regex`.
fn regex<'a>(patterns: impl IntoIterator<Item = &'a Text>) -> String {
    format!("^({})$", patterns.into_iter().map(|pattern| pattern.replace('*', ".*")).collect::<Vec<_>>().join("|"))
}

fn values<'a>(hook: &'a Webhook, key: &str, operator: &str) -> Option<&'a [String]> {
    let mut expressions = hook.namespace_selector.match_expressions.iter().flatten();
    expressions
        .find(|each| each.key == key && each.operator == operator)
        .map(|each| each.values.as_deref().unwrap_or_default())
}

fn condition<'a>(hook: &'a Webhook, name: &str) -> Option<&'a str> {
    hook.match_conditions.iter().find(|condition| condition.name == name).map(|condition| condition.expression.as_str())
}

/// How a registration that fails closed differs from the policy, if it does.
pub fn of_webhook(hook: &Webhook, policy: &Policy, home: &str) -> Option<String> {
    let skipped = values(hook, names::NAMESPACE_NAME, "NotIn").unwrap_or_default();
    let (patterns, exact): (Vec<_>, Vec<_>) = policy.exempt_namespaces.iter().partition(|name| name.contains('*'));
    let hole = skipped.iter().find(|name| !policy.is_exempt(name));
    let sent =
        exact.iter().map(|name| name.as_str()).chain([home]).find(|name| !skipped.iter().any(|other| other == name));
    let skips_by_the_patterns = match condition(hook, "not-exempt") {
        Some(expression) => expression.contains(&regex(patterns)),
        None => patterns.is_empty(),
    };

    let selects_by = |key: &str| policy.configured_groups().any(|(_, group)| group.namespaces.labels.contains_key(key));
    let is_guarded =
        |key: &str| [names::NAMESPACE_NAME, MODE_LABEL, policy.key.as_str()].contains(&key) || selects_by(key);
    let stray = hook.namespace_selector.match_expressions.iter().flatten().find(|each| !is_guarded(&each.key));
    let reach = ["could-reach-a-group", "template-could-reach-a-group", "opens-a-group"]
        .iter()
        .find_map(|name| condition(hook, name));
    let mut taint_keys = policy.configured_groups().filter_map(|(_, group)| group.taint.key.as_ref());
    let unseen_taint = reach.and_then(|expression| taint_keys.find(|key| !expression.contains(&format!("\"{key}\""))));

    Some(if let Some(stray) = stray {
        format!("selects by the namespace label {}, which nothing guards", stray.key)
    } else if let Some(name) = hole {
        format!("skips namespace {name}, which the policy does not exempt")
    } else if let Some(name) = sent {
        format!("is sent the exempt namespace {name}")
    } else if !skips_by_the_patterns {
        "skips namespaces by other patterns than the policy's exemptNamespaces".to_owned()
    } else if let Some(key) = unseen_taint {
        format!("is not sent the pods that tolerate the taint {key}")
    } else if condition(hook, "untrusted-nomination").is_none()
        && values(hook, &policy.key, "Exists").or(values(hook, &policy.key, "DoesNotExist")).is_none()
    {
        format!("does not select by the policy's key, {}", policy.key)
    } else if values(hook, MODE_LABEL, "In").is_none() != (policy.mode == Mode::Enforce) {
        format!("was not rendered for {} mode", policy.mode.as_str())
    } else {
        return None;
    })
}

/// A group with members, by name or by labels, that none of these registrations is for.
pub fn group_left_open<'a>(closed: &[&Webhook], policy: &'a Policy) -> Option<&'a Text> {
    let by_name = regex(policy.configured_groups().flat_map(|(_, group)| &group.namespaces.names));
    let has_names =
        closed.iter().any(|hook| condition(hook, "named-tenant").is_some_and(|text| text.contains(&by_name)));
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

/// An admission policy's variable that is written as JSON.
fn variable(admission_policy: &Value, name: &str) -> Value {
    let mut variables = admission_policy["spec"]["variables"].as_array().into_iter().flatten();
    let expression =
        variables.find(|variable| variable["name"] == name).and_then(|variable| variable["expression"].as_str());
    expression.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// Whether a registration fails open for the pods that `nativePinning` has pinned.
pub fn relies_on_native_pins(hook: &Webhook) -> bool {
    condition(hook, "is-pinned").is_some()
}

/// A group that the policy which checks native pins takes for other than it is.
pub fn of_native_pins<'a>(checker: &Value, policy: &'a Policy) -> Option<&'a Text> {
    let [names, labels, rendered] = ["names", "selectors", "ownMarks"].map(|name| variable(checker, name));
    let mut unknown = policy.configured_groups().filter(|(name, group)| {
        let Marks { label_key, label_values, taint_key, taint_value } = policy.marks(name);
        let marks = if group.is_only_pinned() {
            json!([[taint_key], [taint_value], [label_key], label_values])
        } else {
            json!([])
        };
        let plain = json!([[policy.key], [name], [policy.key], [name]]);
        let (name, members) = (name.as_str(), &group.namespaces);
        *rendered.get(name).unwrap_or(&plain) != marks
            || (!members.names.is_empty() && names[name] != regex(&members.names))
            || (!members.labels.is_empty() && labels[name] != json!(members.labels))
    });
    unknown.next().map(|(name, _)| name)
}

/// What of the policy the namespace guard does not know.
pub fn of_guard(guard: &Value, policy: &Policy) -> Option<String> {
    let variable = |name| variable(guard, name);
    let is_rendered = |rendered: &Value, patterns: &[Text]| patterns.is_empty() || *rendered == regex(patterns);
    let exempt = variable("exemptNames");
    let is_exempt = |pattern: &&Text| {
        exempt.as_str().is_some_and(|text| text.split(['(', '|', ')']).any(|each| each == pattern.replace('*', ".*")))
    };
    if let Some(name) = policy.exempt_namespaces.iter().find(|pattern| !is_exempt(pattern)) {
        return Some(format!("the exempt namespace {name}"));
    }
    if !is_rendered(&variable("guestsOfAll"), &policy.guests) {
        return Some("the policy's guests".to_owned());
    }
    let [names, labels, guests] = ["names", "selectors", "guests"].map(variable);
    let mut unknown = policy.configured_groups().filter(|(name, group)| {
        let (name, selector) = (name.as_str(), &group.namespaces.labels);
        !is_rendered(&names[name], &group.namespaces.names)
            || !is_rendered(&guests[name], &group.guests)
            || (!selector.is_empty() && labels[name] != json!(selector))
    });
    unknown.next().map(|(name, _)| format!("the namespaces and guests of group {name}"))
}

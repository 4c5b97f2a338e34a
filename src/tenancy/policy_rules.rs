//! What a policy must satisfy beyond its shape. A value that the API server would refuse in a pod is refused here,
//! before berth patches it into every pod of a group.

use super::Policy;
use super::policy::Group;
use crate::model::custom::DeclaredKind;
use crate::model::{Field, Text, Toleration, names};

pub struct Violation {
    pub field: Field,
    pub message: String,
}

struct Rule(fn(&str) -> bool, &'static str);

const KEY: Rule = Rule(names::is_label_key, "label key");
const VALUE: Rule = Rule(names::is_label_value, "label value");
const GROUP: Rule = Rule(|name| !name.is_empty() && names::is_label_value(name), "group name (a label value)");
const NAMESPACE: Rule =
    Rule(|pattern| names::is_namespace_name(&pattern.replace('*', "a")), "namespace name, or pattern of one with `*`");
const AGENT: Rule = Rule(is_agent_pattern, "agent (write a DaemonSet as namespace/name, in which `*` is any text)");
const PATTERN: Rule = Rule(is_taint_pattern, "taint key (write the key alone, with no value or effect)");

const API_GROUP: Rule = Rule(names::is_subdomain, "API group (write it with no version)");
const KIND: Rule = Rule(|kind| kind.starts_with(char::is_uppercase) && kind.chars().all(char::is_alphanumeric), "kind");
const RESOURCE: Rule = Rule(names::is_namespace_name, "resource (the kind's plural, in lower case)");
const PATH: Rule = Rule(
    |path| !path.contains(['/', '[', '*', '$', ' ']) && (path == "." || path.split('.').all(|key| !key.is_empty())),
    "path (keys joined by dots, such as spec.template; for a list, use `each`)",
);

fn is_agent_pattern(pattern: &str) -> bool {
    let filled = pattern.replace('*', "a");
    let is_valid = |(namespace, name)| names::is_namespace_name(namespace) && names::is_subdomain(name);
    filled.len() <= 253 && filled.split_once('/').is_some_and(is_valid)
}

fn is_taint_pattern(pattern: &str) -> bool {
    let filled = pattern.strip_suffix('*').map(|prefix| format!("{prefix}a"));
    let filled = filled.or_else(|| pattern.strip_prefix('*').map(|suffix| format!("a{suffix}")));
    names::is_label_key(filled.as_deref().unwrap_or(pattern))
}

fn violation(path: &[&str], message: String) -> Result<(), Violation> {
    Err(Violation { field: path.iter().fold(Field::default(), |field, step| field.child(step)), message })
}

impl Rule {
    fn check(&self, path: &[&str], text: &str) -> Result<(), Violation> {
        if self.0(text) { Ok(()) } else { violation(path, format!("{text:?} is not a valid {}", self.1)) }
    }

    fn check_each(&self, path: &[&str], texts: &[Text]) -> Result<(), Violation> {
        texts.iter().enumerate().try_for_each(|(at, text)| self.check(&[path, &[&at.to_string()]].concat(), text))
    }
}

fn check_pair(path: &[&str], key: &str, value: &str) -> Result<(), Violation> {
    KEY.check(path, key).and(VALUE.check(path, value))
}

fn check_toleration(path: &[&str], toleration: &Toleration) -> Result<(), Violation> {
    match toleration.flaw() {
        Some(flaw) => violation(path, flaw.to_owned()),
        None if toleration.key.is_empty() => Ok(()),
        None if toleration.compares() => KEY.check(path, &toleration.key),
        None => check_pair(path, &toleration.key, &toleration.value),
    }
}

fn check_label_and_taint(name: &str, Group { nodes, taint, namespaces, .. }: &Group) -> Result<(), Violation> {
    if let Some(key) = &nodes.key {
        KEY.check(&["groups", name, "nodes", "key"], key)?;
    }
    match nodes.values.as_deref() {
        Some([]) => violation(&["groups", name, "nodes", "values"], "list a value, or leave this out".to_owned())?,
        values => VALUE.check_each(&["groups", name, "nodes", "values"], values.unwrap_or_default())?,
    }
    if let Some(key) = &taint.key {
        KEY.check(&["groups", name, "taint", "key"], key)?;
    }
    if let Some(value) = &taint.value {
        VALUE.check(&["groups", name, "taint", "value"], value)?;
    }
    NAMESPACE.check_each(&["groups", name, "namespaces", "names"], &namespaces.names)?;
    namespaces.labels.iter().try_for_each(|(key, value)| {
        let path = ["groups", name, "namespaces", "labels", key];
        check_pair(&path, key, value)
    })
}

fn check_kind(at: &str, kind: &DeclaredKind) -> Result<(), Violation> {
    API_GROUP.check(&["workloadKinds", at, "group"], &kind.group)?;
    KIND.check(&["workloadKinds", at, "kind"], &kind.kind)?;
    RESOURCE.check(&["workloadKinds", at, "resource"], &kind.resource)?;
    for (position, set) in kind.pod_sets.iter().enumerate() {
        let path = ["workloadKinds", at, "podSets", &position.to_string()];
        if set.template.is_none() && set.fields.is_none() {
            return violation(&path, "a pod set needs `template` or `fields`".to_owned());
        }
        set.paths().try_for_each(|(key, text)| PATH.check(&[&path[..], &[key]].concat(), text))?;
    }
    Ok(())
}

impl Policy {
    pub fn check(&self) -> Result<(), Violation> {
        KEY.check(&["key"], &self.key)?;
        NAMESPACE.check_each(&["exemptNamespaces"], &self.exempt_namespaces)?;
        NAMESPACE.check_each(&["extraExemptNamespaces"], &self.extra_exempt_namespaces)?;
        NAMESPACE.check_each(&["guests"], &self.guests)?;
        AGENT.check_each(&["agents"], &self.agents)?;
        PATTERN.check_each(&["passingTaints"], &self.passing_taints)?;
        if let Some(group) = &self.default_group {
            GROUP.check(&["defaultGroup"], group)?;
        }
        self.groups.keys().try_for_each(|name| GROUP.check(&["groups", name], name))?;
        for (name, group) in self.configured_groups() {
            NAMESPACE.check_each(&["groups", name, "guests"], &group.guests)?;
            check_label_and_taint(name, group)?;
            for (at, toleration) in group.tolerations.iter().enumerate() {
                let path = ["groups", name, "tolerations", &at.to_string()];
                let toleration = Toleration::from(toleration);
                check_toleration(&path, &toleration)?;
                let tolerates = |other: &Text| {
                    let label_and_taint = self.label_and_taint(other);
                    toleration.key == label_and_taint.taint_key && toleration.value == label_and_taint.taint_value
                };
                if toleration.named_value().is_some()
                    && !tolerates(name)
                    && let Some(other) = self.groups.keys().find(|other| tolerates(other))
                {
                    return violation(
                        &path,
                        format!("this tolerates group {other}: use that group's `guests` instead"),
                    );
                }
            }
        }
        for (at, kind) in self.workload_kinds.iter().enumerate() {
            if self.workload_kinds.iter().take(at).any(|other| (&other.group, &other.kind) == (&kind.group, &kind.kind))
            {
                return violation(&["workloadKinds", &at.to_string()], format!("{} is declared twice", kind.kind));
            }
            check_kind(&at.to_string(), kind)?;
        }
        for (at, pool) in self.pools.iter().enumerate() {
            let place = at.to_string();
            if self.pools.iter().take(at).any(|other| other.name == pool.name) {
                return violation(&["pools", &place, "name"], format!("two pools are called {:?}", pool.name));
            }
            for (key, value) in &pool.labels {
                let path = ["pools", &place, "labels", key];
                check_pair(&path, key, value)?;
            }
            KEY.check_each(&["pools", &place, "anyValue"], &pool.any_value)?;
            for (at, taint) in pool.taints.iter().enumerate() {
                let path = ["pools", &place, "taints", &at.to_string()];
                check_pair(&path, &taint.key, &taint.value)?;
            }
        }
        Ok(())
    }
}

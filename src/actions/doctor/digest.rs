//! The digest of the policy, which the chart writes on each object that it renders from the policy.
//!
//! It has `field=hash` for each field that the templates read, and must agree with the chart's `_digest.tpl`.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};

use crate::tenancy::Policy;

pub const ANNOTATION: &str = "berth.dev/policy-digest";

/// Each field's name, with its hash.
pub struct PolicyDigest(Vec<(&'static str, String)>);

impl PolicyDigest {
    /// `home` is berth's namespace, which the chart always exempts.
    pub fn of(policy: &Policy, home: &str) -> Self {
        let exempt = policy.exempt_namespaces.iter().map(|name| name.as_str()).chain([home]);
        let making_pods = policy.workload_kinds.iter().filter(|kind| !kind.pod_sets.is_empty());
        Self(vec![
            ("agents", hash(policy.agents.iter())),
            ("defaultGroup", hash(policy.default_group.iter())),
            ("exemptNamespaces", hash(exempt)),
            ("groups", hash(group_lines(policy))),
            ("guests", hash(policy.guests.iter())),
            ("hardwareTolerations", hash([policy.hardware_tolerations])),
            ("key", hash([policy.key.as_str()])),
            ("legacyAnnotations", hash([policy.legacy_annotations])),
            ("mode", hash([policy.mode.as_str()])),
            ("repairNodes", hash([policy.repair_nodes])),
            ("workloadKinds", hash(making_pods.map(|kind| format!("{}/{}", kind.group, kind.resource)))),
        ])
    }

    /// The fields for which the value of an object's annotation has another hash, or none.
    pub fn fields_unlike(&self, annotation: &str) -> Vec<&'static str> {
        let mut fields = Vec::new();
        for (field, hash) in &self.0 {
            let expected = format!("{field}={hash}");
            if !annotation.split(',').any(|found| found == expected) {
                fields.push(*field);
            }
        }
        fields
    }
}

/// The first 8 digits of the SHA-256 of the lines, sorted and without duplicates.
fn hash<T: ToString>(lines: impl IntoIterator<Item = T>) -> String {
    let distinct: BTreeSet<String> = lines.into_iter().map(|line| line.to_string()).collect();
    let sorted: Vec<String> = distinct.into_iter().collect();
    let sum = digest(&SHA256, sorted.join("\n").as_bytes());
    sum.as_ref().iter().take(4).map(|byte| format!("{byte:02x}")).collect()
}

/// A line for each setting of a group that the templates read, unless it is the default.
fn group_lines(policy: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, group) in policy.configured_groups() {
        let label_and_taint = policy.label_and_taint(name);
        if label_and_taint.label_key != policy.key {
            lines.push(format!("{name} nodes.key {}", label_and_taint.label_key));
        }
        if label_and_taint.label_values.iter().any(|value| value != name) {
            lines.extend(label_and_taint.label_values.iter().map(|value| format!("{name} nodes.values {value}")));
        }
        if label_and_taint.taint_key != policy.key {
            lines.push(format!("{name} taint.key {}", label_and_taint.taint_key));
        }
        if label_and_taint.taint_value != *name {
            lines.push(format!("{name} taint.value {}", label_and_taint.taint_value));
        }
        lines.extend(group.namespaces.names.iter().map(|member| format!("{name} namespaces.names {member}")));
        for (key, value) in &group.namespaces.labels {
            lines.push(format!("{name} namespaces.labels {key}={value}"));
        }
        lines.extend(group.guests.iter().map(|guest| format!("{name} guests {guest}")));
        if !group.is_only_pinned() {
            lines.push(format!("{name} more-than-a-pin"));
        }
    }
    lines
}

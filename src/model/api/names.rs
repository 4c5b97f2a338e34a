//! The API server's rules for names, and the well-known names that several modules share.

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";
/// The label that the API server puts on every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// The only field that `matchFields` supports.
pub const NODE_NAME_FIELD: &str = "metadata.name";
pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

fn is_word(text: &str, limit: usize, edge: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inside.contains(byte))
}

fn is_lower(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    !name.is_empty() && is_label_value(name) && prefix.is_none_or(is_subdomain)
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidLabel {
    #[error("the key is not a valid label key")]
    Key,
    #[error("the value is not a valid label value")]
    Value,
}

pub fn check_label(key: &str, value: &str) -> Result<(), InvalidLabel> {
    if !is_label_key(key) {
        Err(InvalidLabel::Key)
    } else if !is_label_value(value) {
        Err(InvalidLabel::Value)
    } else {
        Ok(())
    }
}

pub fn is_namespace_name(text: &str) -> bool {
    is_word(text, 63, is_lower, b"-")
}

/// Whether a name fits a pattern, in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    // Every review is held against every exempt pattern, and nearly all of them differ from it before their first `*`.
    let same = pattern.bytes().zip(name.bytes()).take_while(|(a, b)| a == b && *a != b'*').count();
    if pattern.as_bytes().get(same) != Some(&b'*') {
        return pattern == name;
    }
    let (first, rest) = (&pattern[..same], &pattern[same + 1..]);
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between
        .and_then(|between| middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

pub fn any_matches(patterns: &[crate::model::Text], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

/// The form of most object names, a node's among them.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, is_lower, b"-"))
}

/// A resource that a device plugin or an operator advertises, such as `nvidia.com/gpu`.
pub fn is_extended_resource(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

/// A resource that a node has from its start, so that nothing registers more of it.
pub fn is_basic_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
}

/// The label that replaced a deprecated `beta` one, or the key itself.
pub fn stable_label(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/os" => OS,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "failure-domain.beta.kubernetes.io/zone" => "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region" => "topology.kubernetes.io/region",
        _ => key,
    }
}

/// Whether a text has the mark of a template or a variable.
pub fn has_placeholder(text: &str) -> bool {
    text.contains(['{', '$']) && ["{{", "{%", "${", "$("].iter().any(|mark| text.contains(mark))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text_and_nothing_else_is_special() {
        for (pattern, fitting, others) in [
            ("ml", "ml", "ml-a aml m"),
            ("ml-*", "ml- ml-a ml-a-b", "ml aml-a"),
            ("*-prod", "a-prod", "a-prod-b prod"),
            ("a*a", "aa aba", "a ab"),
            ("t-*-x-*-dev", "t-a-x-b-dev t--x--dev", "t-x-dev t-a-b-dev"),
            ("*", "a", ""),
        ] {
            assert!(fitting.split_whitespace().all(|name| super::matches(pattern, name)), "{pattern}");
            assert!(!others.split_whitespace().any(|name| super::matches(pattern, name)), "{pattern}");
        }
    }
}

//! Small pieces of wording that the messages share.

pub mod spelling;

use std::borrow::Cow;
use std::fmt::Write;

use crate::model::{Quantity, Requirement, Text, Toleration};

/// No valid label key is longer.
const LONGEST_QUOTE: usize = 317;

/// Control characters, and those that reorder or break a line without being one.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}'..='\u{ffff}')
}

/// Someone else's text, with nothing in it that could start a line or steer a terminal.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let escape = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.chars().map(escape).collect())
}

pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))]))
}

/// A name or value from a request: inert, and short.
pub fn quote(text: &str) -> Cow<'_, str> {
    match shorten(text, LONGEST_QUOTE) {
        Cow::Borrowed(text) => inert(text),
        Cow::Owned(text) => Cow::Owned(inert(&text).into_owned()),
    }
}

/// Someone else's text as one word of a shell command.
pub fn shell(text: &str) -> String {
    let text = inert(text);
    // Only a NUL cannot be quoted, and an inert text has none.
    shlex::try_quote(&text).map(Cow::into_owned).unwrap_or_default()
}

/// `key=value` as one word of a shell command.
pub fn shell_pair(key: &str, value: &str) -> String {
    format!("{}={}", shell(key), shell(value))
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many are left out.
pub fn some<T: AsRef<str>>(items: impl ExactSizeIterator<Item = T>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let mut text = String::new();
    for (at, item) in items.take(limit).enumerate() {
        let _ = write!(text, "{}{}", if at == 0 { "" } else { ", " }, quote(item.as_ref()));
    }
    if more > 0 {
        let _ = write!(text, " and {more} more");
    }
    text
}

/// A label value, which may be empty.
pub fn value(value: &str) -> Cow<'_, str> {
    if value.is_empty() { Cow::Borrowed("\"\"") } else { quote(value) }
}

pub fn requirement(requirement: &Requirement) -> String {
    let (key, operator) = (quote(&requirement.key), quote(requirement.operator.as_str()));
    match requirement.values.as_slice() {
        [] => format!("{key} {operator}"),
        values => format!("{key} {operator} [{}]", some(values.iter().map(|text| value(text)), 4)),
    }
}

pub fn amount(resource: &str, amount: i64) -> String {
    Quantity::from_amount(resource, amount).to_string()
}

/// A string as YAML to paste. It is quoted unless YAML is sure to read it as a string.
pub fn yaml(text: &str) -> String {
    let keywords = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !keywords.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if plain { quote(text).into_owned() } else { format!("{:?}", shorten(text, LONGEST_QUOTE)) }
}

pub fn yaml_list<'a>(items: impl IntoIterator<Item = &'a Text>) -> String {
    format!("[{}]", items.into_iter().map(|item| yaml(item)).collect::<Vec<_>>().join(", "))
}

/// A toleration as YAML to paste.
pub fn toleration(toleration: &Toleration) -> String {
    let Toleration { key, operator, value, effect, .. } = toleration;
    let fields =
        [("key", key), ("operator", &operator.as_str().into()), ("value", value), ("effect", &effect.as_str().into())];
    let set = fields.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("{name}: {}", yaml(text)));
    format!("{{{}}}", set.collect::<Vec<_>>().join(", "))
}

//! The parts of a manifest, of values or of a template that say where a pod goes.
//!
//! Baselines hold these and their digests, so what they give for an input may never change.

use aws_lc_rs::digest::{self, SHA256};
use serde_json::Value;

use crate::model::Field;

/// In lower case. A chart may have any of them within a longer key.
const WORDS: [&str; 10] = [
    "nodeselector",
    "toleration",
    "affinity",
    "topologyspread",
    "nodename",
    "resources",
    "runtimeclass",
    "priorityclass",
    "schedulername",
    "claimname",
];

/// In bytes of JSON. A longer value is known by its digest.
const LONGEST_VALUE: usize = 160;

pub fn has_a_scheduling_word(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    WORDS.iter().any(|word| text.contains(word))
}

pub fn digest(text: &str) -> String {
    digest::digest(&SHA256, text.as_bytes()).as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// For text that need not be YAML: each line with a scheduling word, and the block below it.
pub fn of_text(text: &str) -> String {
    blocks(text, has_a_scheduling_word)
}

/// Each line that is sought and the block below it, without comments, and with a block's lines in one order.
pub fn blocks(text: &str, is_sought: impl Fn(&str) -> bool) -> String {
    let (mut found, mut top) = (Vec::<Vec<&str>>::new(), None);
    for line in text.lines() {
        let (indent, words) = (line.len() - line.trim_start().len(), line.trim());
        let words = words.split_once(" #").map_or(words, |(before, _)| before.trim_end());
        if words.is_empty() || words.starts_with('#') {
            continue;
        }
        // A list's items may stand level with its key, as an operation's `value` does with its `path`.
        let carries_on = ["- ", "value:", "{{"].iter().any(|start| words.starts_with(start));
        top = top.filter(|top| indent > *top || (indent == *top && carries_on));
        if top.is_none() && is_sought(words) {
            top = Some(indent);
            found.push(Vec::new());
        }
        if let Some(block) = found.last_mut().filter(|_| top.is_some()) {
            block.push(words);
        }
    }
    found.iter_mut().for_each(|block| block.sort_unstable());
    found.into_iter().flatten().flat_map(|line| [line, "\n"]).collect()
}

/// What a patch of a kustomization says of where pods go, and of how many there are.
pub fn of_patch(patch: &Value) -> String {
    let is_sought =
        |line: &str| has_a_scheduling_word(line) || line.contains("replicas") || line.contains("parallelism");
    blocks(patch["patch"].as_str().unwrap_or_default(), is_sought)
}

/// With every mapping and list in one order.
fn sorted(value: &Value) -> Value {
    match value {
        Value::Object(entries) => {
            let mut entries: serde_json::Map<_, _> =
                entries.iter().map(|(key, each)| (key.clone(), sorted(each))).collect();
            entries.sort_keys();
            entries.into()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(sorted).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        scalar => scalar.clone(),
    }
}

fn collect(value: &Value, field: &Field, found: &mut Vec<(Field, String)>) {
    // A JSON Patch operation, or one of Helm's parameters.
    let is_a_setting = ["path", "name"].iter().any(|key| value[key].as_str().is_some_and(has_a_scheduling_word));
    match value {
        Value::Object(_) if is_a_setting && value.get("value").is_some() => {
            found.push((field.clone(), sorted(value).to_string()));
        }
        Value::Object(entries) => {
            for (key, child) in entries {
                if has_a_scheduling_word(key) {
                    found.push((field.child(key), format!("{key}: {}", sorted(child))));
                } else {
                    collect(child, &field.child(key), found);
                }
            }
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| collect(item, &field.child(&at.to_string()), found));
        }
        Value::String(text) if text.contains(':') && has_a_scheduling_word(text) => {
            found.push((field.clone(), of_text(text)));
        }
        _ => {}
    }
}

/// The first scheduling field at any depth of a value, and the text of them all.
pub fn of_value(value: &Value) -> (Option<Field>, String) {
    let mut found = Vec::new();
    collect(value, &Field::default(), &mut found);
    let first = found.first().map(|(field, _)| field.clone());
    let mut texts: Vec<_> = found.into_iter().map(|(_, text)| text).collect();
    texts.sort_unstable();
    (first, texts.join("\n"))
}

/// What an object has at a field. Of a part that holds other things too, such as images, only its scheduling fields count.
pub fn at(object: &Value, field: &Field) -> Value {
    let value = object.pointer(field.pointer()).unwrap_or(&Value::Null);
    if (value.is_object() || value.is_array()) && !has_a_scheduling_word(field.pointer()) {
        let (first, text) = of_value(value);
        return first.map(|_| digest(&text)).into();
    }
    let value = sorted(value);
    let text = value.to_string();
    if text.len() > LONGEST_VALUE { digest(&text).into() } else { value }
}

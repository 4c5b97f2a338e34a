//! The values of flags that several commands have.

use std::time::Duration;

use crate::model::{Text, names};

pub fn namespace(text: &str) -> Result<String, &'static str> {
    if names::is_namespace_name(text) { Ok(text.to_owned()) } else { Err("not a valid namespace name") }
}

pub fn group(text: &str) -> Result<Text, &'static str> {
    if !text.is_empty() && names::is_label_value(text) { Ok(text.into()) } else { Err("not a valid label value") }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    // Adding a far longer one to the present would overflow.
    const LONGEST: Duration = Duration::from_hours(36500 * 24);
    match humantime::parse_duration(text) {
        Ok(duration) if duration > LONGEST => Err("a time is at most 36500d".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

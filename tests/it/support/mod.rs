//! Builders, and the programs that tests run.

pub mod api_server;
pub mod claims;
pub mod command;
pub mod costly;
pub mod front;
pub mod hook;
pub mod http;
pub mod http2;
pub mod identity;
pub mod objects;
pub mod plane;
pub mod process;
pub mod random;
mod user;
pub mod world;

pub use objects::*;
pub use process::eventually;
pub use serde_json::{Value, json};
pub use user::{path_of, url_of};
pub use world::World;

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "expected {part:?} in:\n{}", text.as_ref());
}

/// An absent list is an empty one.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn strings(list: &Value) -> Vec<&str> {
    items(list).iter().map(|item| item.as_str().unwrap()).collect()
}

/// Some fields of each row, joined by spaces.
pub fn column<'a>(rows: &'a Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &'a Value| value.as_str().map_or(value.to_string(), str::to_owned);
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| fields.iter().map(|field| cell(&row[field])).collect::<Vec<_>>().join(" "))
        .collect()
}

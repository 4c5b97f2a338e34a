//! JSON Patch, which is how berth writes every change to an object.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Clone, Debug, Serialize)]
pub struct Operation {
    pub op: &'static str,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Box<RawValue>>,
}

impl Operation {
    /// It also replaces a mapping's field that is there.
    pub fn add(path: impl Into<String>, value: impl Serialize) -> Self {
        Self { op: "add", path: path.into(), value: to_raw_value(&value).ok() }
    }

    pub fn replace(path: impl Into<String>, value: impl Serialize) -> Self {
        Self { op: "replace", ..Self::add(path, value) }
    }

    pub fn remove(path: impl Into<String>) -> Self {
        Self { op: "remove", path: path.into(), value: None }
    }

    /// Applies operations as the API server would. Returns whether they apply, and otherwise changes nothing.
    pub fn apply_all(operations: &[Self], object: &mut Value) -> bool {
        let patch = serde_json::to_value(operations).and_then(serde_json::from_value::<json_patch::Patch>);
        patch.is_ok_and(|patch| json_patch::patch(object, &patch).is_ok())
    }
}

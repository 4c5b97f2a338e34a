//! Places in an object.

use std::borrow::Cow;
use std::fmt;

use serde_path_to_error::Segment;

/// A place in an object, held as a JSON Pointer and shown as `spec.tolerations[0]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Field(String);

impl Field {
    pub const REQUIRED_AFFINITY: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";

    pub fn at(pointer: impl Into<String>) -> Self {
        Self(pointer.into())
    }

    /// Reads `spec.containers[0].resources.limits[a.io/gpu]`, as the API server and berth both write a field.
    pub fn parse(mut text: &str) -> Self {
        let mut field = Self::default();
        while !text.is_empty() {
            let (step, rest) = match text.strip_prefix('[') {
                Some(inside) => inside.split_once(']').unwrap_or((inside, "")),
                None => text.split_at(text.find(['.', '[']).unwrap_or(text.len())),
            };
            field = field.child(step.trim_matches('"'));
            text = rest.strip_prefix('.').unwrap_or(rest);
        }
        field
    }

    /// Where a decoder stopped.
    pub fn of_path(path: &serde_path_to_error::Path) -> Self {
        path.iter().fold(Self::default(), |field, segment| match segment {
            Segment::Seq { index } => field.child(&index.to_string()),
            Segment::Map { key } => field.child(key),
            Segment::Enum { .. } | Segment::Unknown => field,
        })
    }

    pub fn toleration(at: usize) -> Self {
        Self(format!("/spec/tolerations/{at}"))
    }

    pub fn child(&self, key: &str) -> Self {
        Self([&self.0, "/", &key.replace('~', "~0").replace('/', "~1")].concat())
    }

    pub fn under(&self, parent: &str) -> Self {
        Self(format!("{parent}{}", self.0))
    }

    /// The rest of its pointer, if it is `other` or stands below it.
    pub fn below(&self, other: &Self) -> Option<&str> {
        self.0.strip_prefix(&other.0).filter(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn pointer(&self) -> &str {
        &self.0
    }

    pub fn steps(&self) -> impl Iterator<Item = String> {
        self.0.split('/').skip(1).map(|step| unescaped(step).into_owned())
    }
}

fn unescaped(step: &str) -> Cow<'_, str> {
    if step.contains('~') { Cow::Owned(step.replace("~1", "/").replace("~0", "~")) } else { Cow::Borrowed(step) }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (depth, step) in self.0.split('/').skip(1).map(unescaped).enumerate() {
            if step.parse::<usize>().is_ok() {
                write!(f, "[{step}]")?;
            } else if !step.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                write!(f, "[{step:?}]")?;
            } else if depth == 0 {
                f.write_str(&step)?;
            } else {
                f.write_str(".")?;
                f.write_str(&step)?;
            }
        }
        Ok(())
    }
}

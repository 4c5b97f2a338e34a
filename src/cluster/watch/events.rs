//! The events of one watch request.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::reflector::Identity;
use crate::cluster::api::Stream;
use crate::cluster::list::{self, Cursor};
use crate::cluster::{Api, ApiError};
use crate::model::{Collection, Text};

pub struct Event<'a> {
    /// `ADDED`, `MODIFIED`, `DELETED` or `BOOKMARK`.
    pub kind: Text,
    pub identity: Identity,
    pub object: &'a str,
}

pub struct Events {
    stream: Stream,
    /// The start of a line that has not ended yet.
    buffer: Vec<u8>,
}

fn parse(line: &[u8]) -> Result<Event<'_>, ApiError> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: Text,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let Line { r#type: kind, object } = serde_json::from_slice(line)?;
    if kind == "ERROR" {
        return Err(ApiError::status(500, object.get().as_bytes()));
    }
    Ok(Event { kind, identity: Identity::of(object.get()), object: object.get() })
}

impl Events {
    /// The API server is asked to end the watch after `seconds`.
    pub async fn after(api: &Api, collection: Collection, cursor: &Cursor, seconds: &str) -> Result<Self, ApiError> {
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", seconds),
            ("resourceVersion", &cursor.resource_version),
        ];
        api.stream(&list::url(collection, &cursor.path, &parameters)).await.map(Self::of)
    }

    pub(in crate::cluster) fn of(stream: Stream) -> Self {
        Self { stream, buffer: Vec::new() }
    }

    /// Waits for more of the answer, and calls `each` with the events in it. Returns whether the watch goes on.
    pub async fn read(&mut self, mut each: impl FnMut(Event)) -> Result<bool, ApiError> {
        let data = self.stream.next().await?;
        let whole = match &data {
            Some(data) => memchr::memrchr(b'\n', data).map_or(0, |end| self.buffer.len() + end + 1),
            None => self.buffer.len(),
        };
        self.buffer.extend_from_slice(data.as_deref().unwrap_or_default());
        for line in self.buffer[..whole].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            each(parse(line)?);
        }
        self.buffer.drain(..whole);
        Ok(data.is_some())
    }
}

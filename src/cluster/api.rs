//! Requests to the API server. Each has a deadline. Only a command repeats one, and only when it is told to wait: any
//! other retry would hide an outage.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::connect::{ConnectError, Connector, with_causes};
use super::kubeconfig::Connection;
use crate::explain::words;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(20);
/// A shorter one says nothing of the connections. A read that has spent its time in its namespace's queue must not cost
/// other namespaces a handshake.
const TELLING_SILENCE: Duration = Duration::from_millis(400);
/// As many as kubectl makes.
const MOST_RETRIES: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("cannot connect to a cluster: {0}")]
    Connect(Box<ConnectError>),
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    #[error("the API server did not answer within {0:?}")]
    Silent(Duration),
    #[error("the API server answered {code}: {message}")]
    Status { code: u16, message: String },
    #[error("cannot read the API server's answer: {0}")]
    Decode(#[from] serde_json::Error),
}

impl From<ConnectError> for ApiError {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Transport(cause) => Self::Transport(cause),
            other => Self::Connect(Box::new(other)),
        }
    }
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether to start a list again, since its continue token has expired. `starts` counts the times.
    pub(super) fn calls_for_a_new_list(&self, starts: &mut usize) -> bool {
        *starts += 1;
        self.code() == Some(StatusCode::GONE.as_u16()) && *starts < 4
    }

    pub(super) fn transport(error: impl std::error::Error) -> Self {
        Self::Transport(with_causes(&error))
    }

    /// From a `Status` object, or from whatever a proxy sent in its place.
    pub(super) fn status(code: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            code: Option<u16>,
            message: String,
            #[serde(default)]
            details: serde_json::Value,
        }
        match serde_json::from_slice::<Status>(body) {
            // After etcd is restored from a backup, a version that berth has seen is as gone as an expired one.
            Ok(status) if status.details["causes"][0]["reason"] == "ResourceVersionTooLarge" => {
                Self::Status { code: StatusCode::GONE.as_u16(), message: status.message }
            }
            Ok(status) => Self::Status { code: status.code.unwrap_or(code), message: status.message },
            Err(_) => Self::Status { code, message: words::quote(String::from_utf8_lossy(body).trim()).into_owned() },
        }
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub warnings: Vec<String>,
    pub body: Bytes,
    retry_after: Option<Duration>,
}

impl Reply {
    async fn read(response: Response<Body>) -> Result<Self, ApiError> {
        let (head, body) = response.into_parts();
        let warnings = head.headers.get_all(header::WARNING).iter();
        let warnings = warnings.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect();
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = body.collect_bytes().await.map_err(ApiError::transport)?;
        Ok(Self { status: head.status, warnings, body, retry_after: seconds.map(Duration::from_secs) })
    }

    /// Flow control answers an eviction with the same status as a disruption budget does.
    pub fn is_from_a_disruption_budget(&self) -> bool {
        let status: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
        self.status == StatusCode::TOO_MANY_REQUESTS && causes.any(|cause| cause["reason"] == "DisruptionBudget")
    }

    /// How long a busy server wants to be left alone.
    fn pause(&self) -> Option<Duration> {
        match self.status {
            StatusCode::TOO_MANY_REQUESTS if self.is_from_a_disruption_budget() => None,
            StatusCode::TOO_MANY_REQUESTS => Some(self.retry_after.unwrap_or(Duration::from_secs(1))),
            StatusCode::SERVICE_UNAVAILABLE => self.retry_after,
            _ => None,
        }
    }

    pub fn success(self) -> Result<Bytes, ApiError> {
        if self.status.is_success() { Ok(self.body) } else { Err(ApiError::status(self.status.as_u16(), &self.body)) }
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.success()?)?)
    }
}

/// The body of an answer that is read as it arrives. The deadline is for each silence, not for the whole.
pub(super) struct Stream {
    api: Api,
    body: Body,
}

impl Stream {
    pub async fn next(&mut self) -> Result<Option<Bytes>, ApiError> {
        let frame = self.api.timed(async { self.body.frame().await.transpose().map_err(ApiError::transport) }).await?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

#[derive(Clone)]
pub struct Api {
    connector: Connector,
    deadline: Duration,
    accept: &'static str,
    retries: usize,
}

impl Api {
    pub async fn connect(connection: &Connection) -> Result<Self, ApiError> {
        Ok(Self {
            connector: Connector::open(connection).await?,
            deadline: DEFAULT_DEADLINE,
            accept: "application/json",
            retries: 0,
        })
    }

    /// Waits for a busy server, and repeats the request.
    pub fn patient(self) -> Self {
        Self { retries: MOST_RETRIES, ..self }
    }

    /// Returns whether to repeat the request.
    async fn waits_out(&self, reply: &Reply, retries: &mut usize) -> bool {
        let Some(pause) = reply.pause().filter(|_| *retries < self.retries) else { return false };
        *retries += 1;
        tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        true
    }

    /// The same for another runtime, since a connection belongs to the one that opens it.
    pub fn detached(&self) -> Self {
        Self { connector: self.connector.detached(), ..*self }
    }

    pub fn default_namespace(&self) -> &str {
        self.connector.default_namespace()
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Its lists hold only each object's metadata.
    pub(super) fn for_metadata(&self) -> Self {
        Self {
            accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json",
            ..self.clone()
        }
    }

    /// Bounds some I/O by the deadline. When it passes, the pooled connections may be as dead as this one, so the
    /// next request gets a new pool.
    async fn timed<T>(&self, io: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        tokio::time::timeout(self.deadline, io).await.unwrap_or_else(|_| {
            if self.deadline >= TELLING_SILENCE {
                self.connector.drop_connections();
            }
            Err(ApiError::Silent(self.deadline))
        })
    }

    /// Returns as soon as the headers are in.
    async fn open(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, Vec<u8>)>,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, self.accept);
        let request = request.header(header::USER_AGENT, concat!("berth/", env!("CARGO_PKG_VERSION")));
        let request = match body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(Body::from(body)),
            None => request.body(Body::empty()),
        };
        Ok(self.connector.send(request.map_err(ApiError::transport)?).await?)
    }

    async fn send(&self, method: Method, path: &str, body: Option<(&str, Vec<u8>)>) -> Result<Reply, ApiError> {
        let mut retries = 0;
        loop {
            let reply =
                self.timed(async { Reply::read(self.open(method.clone(), path, body.clone()).await?).await }).await?;
            if !self.waits_out(&reply, &mut retries).await {
                return Ok(reply);
            }
        }
    }

    /// Fails unless the status is one of success.
    pub(super) async fn stream(&self, path: &str) -> Result<Stream, ApiError> {
        let mut retries = 0;
        loop {
            let response = self.timed(self.open(Method::GET, path, None)).await?;
            if response.status().is_success() {
                return Ok(Stream { api: self.clone(), body: response.into_body() });
            }
            let reply = self.timed(Reply::read(response)).await?;
            if !self.waits_out(&reply, &mut retries).await {
                return Err(ApiError::status(reply.status.as_u16(), &reply.body));
            }
        }
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.send(Method::GET, path, None).await? {
            reply if reply.status == StatusCode::NOT_FOUND => Ok(None),
            reply => reply.json().map(Some),
        }
    }

    pub async fn create(&self, path: &str, object: &impl Serialize) -> Result<Reply, ApiError> {
        self.send(Method::POST, path, Some(("application/json", serde_json::to_vec(object)?))).await
    }

    pub async fn update(&self, path: &str, object: &impl Serialize) -> Result<Reply, ApiError> {
        self.send(Method::PUT, path, Some(("application/json", serde_json::to_vec(object)?))).await
    }

    /// An array is sent as a JSON Patch, and an object as a merge patch.
    pub async fn patch(&self, path: &str, patch: &serde_json::Value) -> Result<Reply, ApiError> {
        let content_type =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.send(Method::PATCH, path, Some((content_type, serde_json::to_vec(patch)?))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budgets_429_is_an_answer_and_any_other_is_waited_out() {
        let pause = |status: u16, seconds: Option<u64>, body: &'static str| {
            let (status, retry_after) = (StatusCode::from_u16(status).unwrap(), seconds.map(Duration::from_secs));
            Reply { status, warnings: Vec::new(), body: body.into(), retry_after }.pause().map(|pause| pause.as_secs())
        };
        assert_eq!(pause(429, Some(10), r#"{"details": {"causes": [{"reason": "DisruptionBudget"}]}}"#), None);
        assert_eq!(pause(429, Some(3), "Too many requests, please try again later."), Some(3));
        assert_eq!(pause(429, None, "{}"), Some(1));
        assert_eq!([pause(503, Some(2), ""), pause(503, None, ""), pause(200, Some(2), "")], [Some(2), None, None]);
    }
}

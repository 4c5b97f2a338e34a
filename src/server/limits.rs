//! The server's limits, which `docs/operations.md` lists, and reading a body within them.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

/// An update of the largest pod that etcd will hold is up to 28 MB once escaped.
pub const BODY: usize = 32 << 20;
pub const BYTES_IN_FLIGHT: usize = 64 << 20;
/// A body up to this size is outside the budget, so that large ones can never starve ordinary pods.
pub const SMALL_BODY: usize = 64 << 10;
pub const CONNECTIONS: usize = 1000;
pub const ADMIN_CONNECTIONS: usize = 64;
pub const STREAMS: u32 = 128;
pub const HEADER_BYTES: usize = 64 << 10;
pub const LIVE_READS: usize = 32;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// From the handshake to the first request's headers.
pub const HEADER_TIME: Duration = Duration::from_secs(10);
pub const BODY_TIME: Duration = Duration::from_secs(10);
/// Longer than the API server's own 90 s. If berth closed first, it could do so under a request that is on its way.
pub const IDLE_TIME: Duration = Duration::from_secs(120);
/// For the requests in flight on a connection that berth is closing.
pub const DRAIN_TIME: Duration = Duration::from_secs(15);
/// For all the live reads of one review, which the API server gives 3 s.
pub const LIVE_READ_TIME: Duration = Duration::from_millis(1500);

/// A request that gets no AdmissionReview in answer.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    /// The metric's label.
    pub reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], self.message + "\n").into_response()
    }
}

/// The budget is charged as bytes arrive, not by the declared length, which costs a client nothing to claim.
pub async fn read_body(mut body: Body, budget: &Semaphore) -> Result<(Bytes, Option<SemaphorePermit<'_>>), Refusal> {
    let too_large = || {
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "body-size", format!("the body is larger than {} MiB", BODY >> 20))
    };
    let declared = usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= BODY).ok_or_else(too_large)?;
    let read = async {
        let (mut bytes, mut held) = (Vec::new(), None::<SemaphorePermit>);
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "bad-request", "the body broke off"))?;
            let Ok(data) = frame.into_data() else { continue };
            if bytes.is_empty() && data.len() == declared && declared <= SMALL_BODY {
                return Ok((data, None));
            }
            if bytes.len() + data.len() > BODY {
                return Err(too_large());
            }
            if bytes.len() + data.len() > SMALL_BODY {
                let permit = budget.try_acquire_many(data.len() as u32).map_err(|_| {
                    let message =
                        format!("more than {} MiB of large reviews are in flight: retry", BYTES_IN_FLIGHT >> 20);
                    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "bytes-in-flight", message)
                })?;
                match &mut held {
                    Some(held) => held.merge(permit),
                    None => held = Some(permit),
                }
            }
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), held))
    };
    let too_slow =
        |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "body-time", format!("the body took longer than {BODY_TIME:?}"));
    tokio::time::timeout(BODY_TIME, read).await.map_err(too_slow)?
}

//! Why a request gets no AdmissionReview in answer.

use http::StatusCode;

use super::limits;
use crate::admission::NotAReview;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    NotAReview(#[from] NotAReview),
    #[error("berth answers the API server, and not the cluster's pods")]
    Caller,
    #[error("the body broke off")]
    BrokenBody,
    #[error("the body is larger than {} MiB", limits::BODY >> 20)]
    BodySize,
    #[error("the body took longer than {:?}", limits::BODY_TIME)]
    BodyTime,
    #[error("more than {} MiB of reviews are in flight: retry", limits::MEMORY >> 20)]
    Memory,
    #[error("this costly review has waited {:?} for its turn: retry", limits::QUEUE_TIME)]
    QueueTime,
    #[error("berth has not read the cluster yet: retry")]
    NotReady,
    #[error("berth failed while deciding this review")]
    Failed,
}

impl Refusal {
    /// The status, and the metric's label.
    pub fn status(&self) -> (StatusCode, &'static str) {
        match self {
            Self::NotAReview(_) | Self::BrokenBody => (StatusCode::BAD_REQUEST, "bad-request"),
            Self::Caller => (StatusCode::FORBIDDEN, "caller"),
            Self::BodySize => (StatusCode::PAYLOAD_TOO_LARGE, "body-size"),
            Self::BodyTime => (StatusCode::REQUEST_TIMEOUT, "body-time"),
            Self::Memory => (StatusCode::SERVICE_UNAVAILABLE, "bytes-in-flight"),
            Self::QueueTime => (StatusCode::SERVICE_UNAVAILABLE, "queue-time"),
            Self::NotReady => (StatusCode::SERVICE_UNAVAILABLE, "not-ready"),
            Self::Failed => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        }
    }
}

//! The webhook's routes, and its answers as HTTP.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Request, State as Shared};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use http::{HeaderValue, StatusCode, Version, header};
use tokio::sync::Notify;

use super::callers;
use crate::admission::{MatchedSelector, Phase};
use crate::server::memory::{Hold, Party};
use crate::server::refusal::Refusal;
use crate::server::reviews::live::Route;
use crate::server::{State, limits, reviews};

/// What follows `/mutate` or `/validate` in a registration's path.
const SUFFIXES: [(&str, MatchedSelector); 6] = [
    ("", MatchedSelector::Any),
    ("/labelled", MatchedSelector::Labelled),
    ("/unlabelled", MatchedSelector::Unlabelled),
    ("/selected", MatchedSelector::Selected),
    ("/permissive", MatchedSelector::Permissive),
    ("/trial", MatchedSelector::Trial),
];

/// The connection that a request came on.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    /// Notifying this ends the connection, which is the only way to take an answer back from a client that does not
    /// read it.
    pub close: Arc<Notify>,
}

pub fn router(state: &Arc<State>) -> Router {
    let handler = |phase, matched| {
        post(move |Shared(state), Extension(peer), request: Request| {
            // The headers are dropped here, so that no request holds them while it waits.
            handle(state, peer, Route { phase, matched }, request.version(), request.into_body())
        })
    };
    let mut router = Router::new().route("/validate/scheduler", handler(Phase::Validate, MatchedSelector::Scheduler));
    for phase in [Phase::Mutate, Phase::Validate] {
        for (suffix, matched) in SUFFIXES {
            router = router.route(&format!("/{}{suffix}", phase.as_str()), handler(phase, matched));
        }
    }
    router
        .fallback(async || (StatusCode::NOT_FOUND, "berth answers POST /mutate and POST /validate\n"))
        .method_not_allowed_fallback(async || (StatusCode::METHOD_NOT_ALLOWED, "berth answers only POST\n"))
        .with_state(state.clone())
}

/// An answer that counts against the limit until its last byte has been sent.
struct Unsent {
    body: Vec<u8>,
    _hold: Hold,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

async fn handle(state: Arc<State>, peer: Peer, route: Route, version: Version, body: Body) -> Response {
    let (status, content_type, answer) = match answer(&state, peer.address, route, version, body).await {
        Ok(answer) => (StatusCode::OK, "application/json", answer),
        Err(refusal) => {
            let (status, reason) = refusal.status();
            state.metrics.refused(reason);
            // The message may quote the body, so it is not logged.
            tracing::warn!(phase = route.phase.as_str(), reason, "request refused");
            (status, "text/plain; charset=utf-8", format!("{refusal}\n").into_bytes())
        }
    };
    let is_http1 = version < Version::HTTP_2;
    let body = if is_http1 && answer.len() <= limits::SHORT_MESSAGE {
        Bytes::from(answer)
    } else {
        let hold = state.memory.hold(Party::Sending, limits::REQUEST_BYTES + answer.capacity(), peer.close);
        Bytes::from_owner(Unsent { body: answer, _hold: hold })
    };
    let mut response = (status, Body::from(body)).into_response();
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    if status != StatusCode::OK {
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    if is_http1 && (status == StatusCode::FORBIDDEN || state.draining.load(Ordering::Relaxed)) {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn answer(
    state: &Arc<State>,
    caller: IpAddr,
    route: Route,
    version: Version,
    body: Body,
) -> Result<Vec<u8>, Refusal> {
    // For each request, since a pod can connect before its address is reported.
    if let Some(pod) = callers::suspect(state, caller)
        && Box::pin(callers::confirm(state, caller, pod)).await
    {
        return Err(Refusal::Caller);
    }
    reviews::answer(state, route, version, body).await
}

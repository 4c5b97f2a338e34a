//! The webhook's routes, and its answers as HTTP.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::sync::Notify;

use super::memory::{Hold, Party};
use super::refusal::Refusal;
use super::{State, callers, limits, reviews};
use crate::admission::{MatchedSelector, Phase};

#[derive(Clone, Copy)]
pub struct Route {
    pub phase: Phase,
    pub matched: MatchedSelector,
}

impl Route {
    pub fn is_for_a_scheduler(self) -> bool {
        self.matched == MatchedSelector::Scheduler
    }

    fn of(path: &str) -> Option<Self> {
        let under = |phase: Phase| Some((phase, path.strip_prefix('/')?.strip_prefix(phase.as_str())?));
        let (phase, suffix) = under(Phase::Mutate).or_else(|| under(Phase::Validate))?;
        let matched = match suffix {
            "" => MatchedSelector::Any,
            "/labelled" => MatchedSelector::Labelled,
            "/unlabelled" => MatchedSelector::Unlabelled,
            "/selected" => MatchedSelector::Selected,
            "/permissive" => MatchedSelector::Permissive,
            "/scheduler" if phase == Phase::Validate => MatchedSelector::Scheduler,
            "/trial" => MatchedSelector::Trial,
            _ => return None,
        };
        Some(Self { phase, matched })
    }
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

/// Notifying `close` ends the connection, which is the only way to take an answer back from a client that does not
/// read it.
pub fn handle(
    state: Arc<State>,
    close: Arc<Notify>,
    caller: IpAddr,
    request: Request<Incoming>,
) -> impl Future<Output = Response<Full<Bytes>>> {
    // The headers are dropped here, so that no request holds them while it waits.
    let (route, is_post, version) =
        (Route::of(request.uri().path()), request.method() == Method::POST, request.version());
    let body = request.into_body();
    async move {
        let (status, answer) = match route {
            None => (StatusCode::NOT_FOUND, "berth answers POST /mutate and POST /validate\n".into()),
            Some(_) if !is_post => (StatusCode::METHOD_NOT_ALLOWED, "berth answers only POST\n".into()),
            Some(route) => match answer(&state, caller, route, version, body).await {
                Ok(answer) => (StatusCode::OK, answer),
                Err(refusal) => {
                    let (status, reason) = refusal.status();
                    state.metrics.refused(reason);
                    // The message may quote the body, so it is not logged.
                    tracing::warn!(phase = route.phase.as_str(), reason, "request refused");
                    (status, format!("{refusal}\n").into_bytes())
                }
            },
        };
        let is_http1 = version < Version::HTTP_2;
        let body = if is_http1 && answer.len() <= limits::SHORT_MESSAGE {
            Bytes::from(answer)
        } else {
            let hold = state.memory.hold(Party::Sending, limits::REQUEST_BYTES + answer.capacity(), close);
            Bytes::from_owner(Unsent { body: answer, _hold: hold })
        };
        let mut response = with_headers(status, body);
        if is_http1 && (status == StatusCode::FORBIDDEN || state.draining.load(Ordering::Relaxed)) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

async fn answer(
    state: &Arc<State>,
    caller: IpAddr,
    route: Route,
    version: Version,
    body: Incoming,
) -> Result<Vec<u8>, Refusal> {
    // For each request, since a pod can connect before its address is reported.
    if let Some(pod) = callers::suspect(state, caller)
        && Box::pin(callers::confirm(state, caller, pod)).await
    {
        return Err(Refusal::Caller);
    }
    reviews::answer(state, route, version, body).await
}

fn with_headers(status: StatusCode, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    if status == StatusCode::OK {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    } else {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    if status == StatusCode::METHOD_NOT_ALLOWED {
        headers.insert(header::ALLOW, HeaderValue::from_static("POST"));
    }
    response
}

//! The plain-HTTP routes for probes and scrapers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State as Shared;
use axum::response::IntoResponse;
use axum::routing::get;
use http::{StatusCode, header};

use crate::server::State;

pub fn router(state: &Arc<State>) -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .route("/ca.crt", get(authority))
        .with_state(state.clone())
}

async fn ready(Shared(state): Shared<Arc<State>>) -> (StatusCode, String) {
    let unready = |why: &str| (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n"));
    if state.draining.load(Ordering::Relaxed) {
        unready("shutting down")
    } else if state.store.snapshot().is_none() {
        unready(&format!("waiting for the first sync: {}", state.store.awaited().join(", ")))
    } else if state.tls.serving().is_none() {
        unready("waiting for a certificate")
    } else {
        (StatusCode::OK, "ok\n".to_owned())
    }
}

async fn metrics(Shared(state): Shared<Arc<State>>) -> impl IntoResponse {
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, content_type)], state.metrics.render(&state.store, &state.tls, &state.memory))
}

async fn authority(Shared(state): Shared<Arc<State>>) -> Result<String, (StatusCode, &'static str)> {
    let bundle = state.tls.serving().and_then(|serving| serving.pair.authority.clone());
    bundle.ok_or((StatusCode::NOT_FOUND, "berth did not make the certificate that it serves\n"))
}

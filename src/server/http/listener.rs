//! Accepting connections, and ending them.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Router;
use http::{Request, Version};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::routes::Peer;
use crate::server::memory::Party;
use crate::server::{State, limits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Webhook,
    Admin,
}

/// Accepts until `stopping` turns true. Each connection holds a receiver, so its sender knows when the last is gone.
pub async fn accept(
    listener: TcpListener,
    role: Role,
    router: Router,
    state: Arc<State>,
    mut stopping: watch::Receiver<bool>,
) {
    let room =
        Arc::new(Semaphore::new(if role == Role::Webhook { limits::CONNECTIONS } else { limits::ADMIN_CONNECTIONS }));
    loop {
        let accepted = tokio::select! {
            biased;
            accepted = listener.accept() => accepted,
            _ = stopping.changed() => return,
        };
        let (stream, caller) = match accepted {
            Ok((stream, peer)) => (stream, peer.ip().to_canonical()),
            Err(error) => {
                // Most likely no file descriptor is left, and trying again at once would only spin.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        match room.clone().try_acquire_owned() {
            Ok(permit) => {
                let connection = connect(stream, caller, role, router.clone(), state.clone(), stopping.clone());
                tokio::spawn(async move { (connection.await, permit) });
            }
            Err(_) => state.metrics.refused("connections"),
        }
        if *stopping.borrow() {
            return;
        }
    }
}

async fn connect(
    stream: TcpStream,
    caller: IpAddr,
    role: Role,
    router: Router,
    state: Arc<State>,
    stopping: watch::Receiver<bool>,
) {
    let _ = stream.set_nodelay(true);
    if role == Role::Admin {
        return converse(stream, router, |_| {}, &state, stopping).await;
    }
    let close = Arc::new(Notify::new());
    let hold = state.memory.hold(Party::Fixed, limits::CONNECTION_BYTES, close.clone());
    match timeout(limits::HANDSHAKE_TIME, state.tls.accept(stream)).await {
        Ok(Ok(stream)) => {
            let (peer, first_stream) = (Peer { address: caller, close: close.clone() }, Once::new());
            let on_request = move |request: &mut Request<Incoming>| {
                if request.version() == Version::HTTP_2 {
                    first_stream.call_once(|| {
                        hold.pass_to(Party::Multiplexing);
                        hold.resize(limits::HTTP2_CONNECTION_BYTES);
                    });
                }
                request.extensions_mut().insert(peer.clone());
            };
            tokio::select! {
                biased;
                () = converse(stream, router, on_request, &state, stopping) => {}
                () = close.notified() => state.metrics.refused("evicted-connection"),
            }
        }
        Ok(Err(error)) => {
            state.metrics.refused("handshake");
            tracing::debug!(%error, "TLS handshake failed");
        }
        Err(_) => state.metrics.refused("handshake-time"),
    }
}

async fn converse(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    on_request: impl Fn(&mut Request<Incoming>),
    state: &State,
    mut stopping: watch::Receiver<bool>,
) {
    let requests = Arc::new(AtomicU64::new(0));
    let (counter, routes) = (requests.clone(), TowerToHyperService::new(router));
    let service = service_fn(move |mut request| {
        on_request(&mut request);
        counter.fetch_add(1, Ordering::Relaxed);
        routes.call(request)
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // hyper's header timer also runs while a kept-alive connection idles, so the two are timed below instead.
    builder.http1().header_read_timeout(None).max_buf_size(limits::HEADER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(limits::STREAMS)
        .max_header_list_size(limits::HEADER_BYTES as u32);
    builder
        .http2()
        .initial_connection_window_size(limits::WINDOW_BYTES)
        .initial_stream_window_size(limits::WINDOW_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(io), service));

    let went_quiet = async {
        let (mut seen, mut limit) = (0, limits::HEADER_TIME);
        loop {
            sleep(limit).await;
            if std::mem::replace(&mut seen, requests.load(Ordering::Relaxed)) == seen {
                return seen;
            }
            limit = limits::IDLE_TIME;
        }
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = stopping.changed() => {}
        seen = went_quiet => if seen == 0 {
            return state.metrics.refused("header-time");
        }
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(limits::DRAIN_TIME, connection).await;
}

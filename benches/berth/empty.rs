//! The ceiling: berth's stack (tokio, rustls, hyper, axum) with a handler that reads the body and does nothing.

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;

use crate::support::api_server::free_port;
use crate::support::http::Connection;
use crate::support::identity::Identity;
use crate::support::process::{Process, eventually};

/// The benchmark starts itself with this, to have the handler in a process of its own.
pub const COMMAND: &str = "empty-handler";
pub const MARKER: &str = r#""allowed":true"#;

pub fn start(identity: &Identity, tls: &Arc<rustls::ClientConfig>) -> (Process, u16) {
    let port = free_port();
    let process =
        Process::start(&std::env::current_exe().unwrap(), [COMMAND, &port.to_string(), &identity.cert, &identity.key]);
    eventually("the empty handler listens", || Connection::open(port, Some(tls)).ok());
    (process, port)
}

pub fn serve(arguments: &[String]) {
    let identity = Identity { authority: String::new(), cert: arguments[1].clone(), key: arguments[2].clone() };
    let acceptor = tokio_rustls::TlsAcceptor::from(identity.server_config());
    let answer =
        r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"","allowed":true}}"#;
    let router = Router::new().route("/validate", post(move |_: bytes::Bytes| async move { answer }));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{}", arguments[0])).await.unwrap();
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let (handshake, service) = (acceptor.accept(socket), TowerToHyperService::new(router.clone()));
            tokio::spawn(async move {
                Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(handshake.await?), service).await
            });
        }
    });
}

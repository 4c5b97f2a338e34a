//! HTTPS load on loopback from one thread, over kept-alive HTTP/1.1 connections. Every answer is checked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::ClientConfig;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone)]
pub struct Load {
    pub port: u16,
    pub tls: Arc<ClientConfig>,
    requests: Arc<Vec<Vec<u8>>>,
    marker: &'static str,
}

/// Whether `text` is a whole response.
fn is_whole(text: &[u8]) -> bool {
    let Some(end) = text.windows(4).position(|window| window == b"\r\n\r\n") else { return false };
    let head = std::str::from_utf8(&text[..end]).unwrap();
    let length = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    length.map_or(text.ends_with(b"0\r\n\r\n"), |(_, length)| text.len() == end + 4 + length.parse::<usize>().unwrap())
}

impl Load {
    pub fn new(port: u16, tls: &Arc<ClientConfig>, path: &str, bodies: &[Vec<u8>], marker: &'static str) -> Self {
        let head = |body: &[u8]| {
            format!(
                "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
        };
        Self {
            port,
            tls: tls.clone(),
            requests: Arc::new(bodies.iter().map(|body| [head(body).as_bytes(), body].concat()).collect()),
            marker,
        }
    }

    async fn connection(self, first: usize, pause: Duration, until: Instant) -> Vec<f64> {
        let socket = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut stream =
            tokio_rustls::TlsConnector::from(self.tls).connect("127.0.0.1".try_into().unwrap(), socket).await.unwrap();
        let (mut latencies, mut response) = (Vec::new(), Vec::with_capacity(8192));
        for request in self.requests.iter().cycle().skip(first) {
            let sent = Instant::now();
            if sent > until {
                break;
            }
            stream.write_all(request).await.unwrap();
            response.clear();
            while !is_whole(&response) {
                assert!(stream.read_buf(&mut response).await.unwrap() > 0, "the server hung up");
            }
            latencies.push(sent.elapsed().as_secs_f64() * 1000.0);
            let text = std::str::from_utf8(&response).unwrap();
            assert!(text.contains(self.marker), "expected {} in {text}", self.marker);
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
        latencies
    }

    /// Each request's latency in milliseconds. Each connection waits for its answer, then for `pause`.
    pub fn latencies(&self, connections: usize, pause: Duration, duration: Duration) -> Vec<f64> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (until, stride) = (Instant::now() + duration, self.requests.len() / connections);
        let tasks: Vec<_> =
            (0..connections).map(|at| runtime.spawn(self.clone().connection(at * stride, pause, until))).collect();
        tasks.into_iter().flat_map(|task| runtime.block_on(task).unwrap()).collect()
    }

    /// Requests a second, flat out on 16 connections.
    pub fn throughput(&self, duration: Duration) -> f64 {
        let started = Instant::now();
        self.latencies(16, Duration::ZERO, duration).len() as f64 / started.elapsed().as_secs_f64()
    }
}

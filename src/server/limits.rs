//! The server's limits, which `docs/limits.md` lists.

use std::time::Duration;

/// An update of the largest pod that etcd will hold is up to 28 MB once escaped.
pub const BODY: usize = 32 << 20;
/// For all connections, bodies and answers together. One review at a time may be decoded beside them.
pub const MEMORY: usize = 40 << 20;
/// What a connection counts for: its TLS and HTTP buffers, and over HTTP/1.1, one short body or answer.
pub const CONNECTION_BYTES: usize = 24 << 10;
/// HTTP/2 has more buffers, and keeps the room for as many streams as it has ever had at once.
pub const HTTP2_CONNECTION_BYTES: usize = 128 << 10;
pub const SHORT_MESSAGE: usize = 8 << 10;
/// What any other request counts for beside its body or its answer.
pub const REQUEST_BYTES: usize = 6 << 10;

/// A review with a longer body, or that takes more steps, is costly: it leaves the threads that serve connections.
pub const QUICK_BODY: usize = 32 << 10;
pub const QUICK_STEPS: usize = 40_000;
/// How far into a costly review its namespace is looked for. The API server writes it before the object.
pub const NAMESPACE_SEARCH: usize = 128 << 10;

pub const CONNECTIONS: usize = 1000;
pub const ADMIN_CONNECTIONS: usize = 64;
pub const STREAMS: u32 = 128;
pub const HEADER_BYTES: usize = 16 << 10;
/// How much an HTTP/2 client may send ahead on one connection.
pub const WINDOW_BYTES: u32 = 64 << 10;
pub const LIVE_READS: usize = 32;
pub const LIVE_READS_PER_NAMESPACE: usize = 8;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// From the handshake to the first request's headers.
pub const HEADER_TIME: Duration = Duration::from_secs(10);
pub const BODY_TIME: Duration = Duration::from_secs(10);
/// For a costly review to get its turn. The API server has long given up by then.
pub const QUEUE_TIME: Duration = Duration::from_secs(10);
/// Longer than the API server's own 90 s. If berth closed first, it could do so under a request that is on its way.
pub const IDLE_TIME: Duration = Duration::from_secs(120);
/// For the requests in flight on a connection that berth is closing.
pub const DRAIN_TIME: Duration = Duration::from_secs(15);
/// For all the live reads of one review and its wait at the barrier, which the API server gives 3 s.
pub const LIVE_READ_TIME: Duration = Duration::from_millis(1500);
/// The same for a scheduler's Binding, which it gives 1 s.
pub const SCHEDULER_READ_TIME: Duration = Duration::from_millis(700);
/// For the read that confirms who a caller is. If that is the API server after all, its review still has to be answered.
pub const CALLER_READ_TIME: Duration = Duration::from_millis(500);
/// How long such a confirmation holds.
pub const CALLER_MEMORY: Duration = Duration::from_secs(5);
/// A read of a node that only confirms a refusal keeps its turn for this long, which bounds the rate of such reads.
pub const FRUITLESS_READ_TIME: Duration = Duration::from_millis(250);

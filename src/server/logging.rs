//! JSON logs on standard error, written by a thread of their own.
//!
//! Every control character is escaped, so no user's text can forge a line or steer a terminal. A log reader that stalls
//! must not stall admission, so past a limit lines are dropped, and counted.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::explain::words::is_unsafe;

const BACKLOG: usize = 2 << 20;
const FLUSH_INTERVAL: Duration = Duration::from_millis(10);

struct Backlog {
    bytes: Vec<u8>,
    dropped: u64,
}

static PENDING: Mutex<Backlog> = Mutex::new(Backlog { bytes: Vec::new(), dropped: 0 });

fn pending() -> MutexGuard<'static, Backlog> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes each event as one JSON object. With tracing-subscriber's JSON formatter in its place, the `load` benchmark
/// answers about 5% fewer reviews a second.
struct JsonLines;

/// JSON itself asks only for the ASCII controls to be escaped.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if !fragment.contains(is_unsafe) {
            return out.write_all(fragment.as_bytes());
        }
        fragment
            .chars()
            .try_for_each(|c| if is_unsafe(c) { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") })
    }
}

struct Line(Vec<u8>);

impl Line {
    fn field(&mut self, name: &str, value: impl Serialize) {
        self.0.extend_from_slice(if self.0.is_empty() { b"{\"" } else { b",\"" });
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        let _ = value.serialize(&mut serde_json::Serializer::with_formatter(&mut self.0, Inert));
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.field(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.field(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.field(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.field(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.field(field.name(), format_args!("{value:?}"));
    }
}

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut line = Line(Vec::with_capacity(512));
        line.field("timestamp", jiff::Timestamp::now());
        line.field("level", event.metadata().level().as_str());
        event.record(&mut line);
        line.0.extend_from_slice(b"}\n");
        let mut backlog = pending();
        if backlog.bytes.len() < BACKLOG { backlog.bytes.extend_from_slice(&line.0) } else { backlog.dropped += 1 }
    }
}

/// Writes the last lines when dropped.
pub struct Flusher {
    stop: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

impl Drop for Flusher {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.stopped.recv_timeout(Duration::from_secs(1));
    }
}

pub fn start(level: Level) -> io::Result<Flusher> {
    let _ = tracing_subscriber::registry().with(JsonLines).with(Targets::new().with_target("berth", level)).try_init();

    let ((stop, stopping), (done, stopped)) = (mpsc::channel(), mpsc::channel());
    std::thread::Builder::new().name("log".to_owned()).spawn(move || {
        let mut lines = Vec::new();
        loop {
            let is_last = stopping.recv_timeout(FLUSH_INTERVAL) != Err(mpsc::RecvTimeoutError::Timeout);
            let dropped = {
                let mut backlog = pending();
                std::mem::swap(&mut backlog.bytes, &mut lines);
                std::mem::take(&mut backlog.dropped)
            };
            let _ = io::stderr().write_all(&lines);
            lines.clear();
            if dropped > 0 {
                tracing::warn!(dropped, "log lines were dropped, because standard error was not read fast enough");
            }
            if is_last {
                return done.send(());
            }
        }
    })?;
    Ok(Flusher { stop, stopped })
}

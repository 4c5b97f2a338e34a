//! JSON logs on standard error, written by a thread of their own.
//!
//! JSON escapes every line break, so no user's text can forge a line. A log reader that stalls must not stall
//! admission, so past a limit lines are dropped, and counted.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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

struct Writer;

impl Write for Writer {
    /// The formatter hands over one whole line a call.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut backlog = pending();
        if backlog.bytes.len() < BACKLOG {
            backlog.bytes.extend_from_slice(line)
        } else {
            backlog.dropped += 1
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
    let format =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_current_span(false).with_span_list(false);
    let format = format.with_target(false).with_writer(|| Writer);
    let _ = tracing_subscriber::registry().with(format).with(Targets::new().with_target("berth", level)).try_init();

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

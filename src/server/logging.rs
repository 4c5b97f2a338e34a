//! JSON logs on standard error.
//!
//! A log reader that stalls must not stall admission, so a thread of its own writes them, and past a limit lines are
//! dropped.

use std::io::{self, BufWriter, Stderr, Write};
use std::sync::{Arc, OnceLock};

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::explain::words::is_unsafe;

const BACKLOG_LINES: usize = 8192;

/// Standard error, for whole lines of JSON.
struct Output {
    stderr: BufWriter<Stderr>,
    dropped: Arc<OnceLock<ErrorCounter>>,
    reported: usize,
}

impl Write for Output {
    /// JSON escapes only the ASCII controls. Others could steer a terminal too.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if line.is_ascii() && !line.contains(&0x7f) {
            return self.stderr.write_all(line).map(|()| line.len());
        }
        for part in String::from_utf8_lossy(line).split_inclusive(|c| c != '\n' && is_unsafe(c)) {
            match part.char_indices().next_back() {
                Some((at, last)) if last != '\n' && is_unsafe(last) => {
                    write!(self.stderr, "{}\\u{:04x}", &part[..at], u32::from(last))?;
                }
                _ => self.stderr.write_all(part.as_bytes())?,
            }
        }
        Ok(line.len())
    }

    /// This is called whenever the backlog is empty.
    fn flush(&mut self) -> io::Result<()> {
        let so_far = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        let dropped = so_far - std::mem::replace(&mut self.reported, so_far);
        if dropped > 0 {
            tracing::warn!(dropped, "log lines were dropped, because standard error was not read fast enough");
        }
        self.stderr.flush()
    }
}

/// The last lines are written when the guard is dropped.
pub fn start(level: Level) -> WorkerGuard {
    let dropped = Arc::new(OnceLock::new());
    let output =
        Output { stderr: BufWriter::with_capacity(64 << 10, io::stderr()), dropped: dropped.clone(), reported: 0 };
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES).finish(output);
    let _ = dropped.set(writer.error_counter());
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(writer);
    let _ = tracing_subscriber::registry().with(json).with(Targets::new().with_target("berth", level)).try_init();
    guard
}

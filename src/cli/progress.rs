//! Progress on standard error, where that is a terminal. It is cleared when this is dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use crate::explain::words::inert;

/// Quicker work shows none.
const SLOW: Duration = Duration::from_secs(1);

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        Self(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear))
    }

    pub fn loaded(&self, what: &str, objects: usize) {
        if objects.is_multiple_of(100) && self.0.elapsed() > SLOW {
            self.0.set_message(format!("loading {}: {objects} objects", inert(what)));
        }
    }

    pub fn tried(&self, what: &str, done: usize, total: usize) {
        if self.0.elapsed() > SLOW {
            self.0.set_message(format!("tried {done} of {total} {what}"));
        }
    }
}

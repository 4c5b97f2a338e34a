//! Keeping `berth_drift` current, on a thread that serves no request and no probe.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::State;
use crate::analysis::audit::drift;

const INTERVAL: Duration = Duration::from_secs(1);
/// A pause is at least this many times as long as the count before it took.
const IDLE_SHARE: u32 = 50;

/// Never returns.
pub fn run(state: &State) {
    let mut counted = Weak::new();
    loop {
        let started = Instant::now();
        if let Some(snapshot) = state.store.snapshot_after(&mut counted) {
            state.metrics.drift.store(Arc::new(drift::count(&snapshot)));
        }
        std::thread::sleep(INTERVAL.max(started.elapsed() * IDLE_SHARE));
    }
}

//! Keeping the gauges of drift and capacity current, on a thread that serves no request and no probe.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::State;
use crate::analysis::audit::capacity::Capacity;
use crate::analysis::audit::drift::{self, Drift};
use crate::cluster::{Api, ApiError};
use crate::state::Snapshot;

const INTERVAL: Duration = Duration::from_secs(1);
const LIST_INTERVAL: Duration = Duration::from_secs(10);
/// A pause is at least this many times as long as the count before it took.
const IDLE_SHARE: u32 = 50;

/// Never returns.
pub async fn count_the_snapshot(state: Arc<State>) {
    let mut counted = Weak::new();
    loop {
        let started = Instant::now();
        if let Some(snapshot) = state.store.snapshot_after(&mut counted) {
            state.metrics.drift.store(Arc::new(drift::count(&snapshot)));
            state.metrics.capacity.store(Arc::new(Capacity::by_group(&snapshot)));
        }
        tokio::time::sleep(INTERVAL.max(started.elapsed() * IDLE_SHARE)).await;
    }
}

/// Never returns. No decision needs Pending pods or DaemonSets, and a tenant can store any number, so they are listed and
/// counted one by one, and not cached.
pub async fn count_the_outdated(state: Arc<State>, api: Api) {
    let mut has_failed = false;
    loop {
        let Some(snapshot) = state.store.snapshot() else {
            tokio::time::sleep(INTERVAL).await;
            continue;
        };
        let started = Instant::now();
        let counted = outdated(&api, snapshot).await;
        if !has_failed && let Err(error) = &counted {
            tracing::warn!(%error, "cannot count outdated pins");
        }
        has_failed = counted.is_err();
        let pause = if has_failed { LIST_INTERVAL } else { LIST_INTERVAL.max(started.elapsed() * IDLE_SHARE) };
        state.metrics.outdated.store(Arc::new(counted.unwrap_or_default()));
        tokio::time::sleep(pause).await;
    }
}

async fn outdated(api: &Api, snapshot: Arc<Snapshot>) -> Result<Drift, ApiError> {
    let mut counts = Drift::new();
    if snapshot.cluster.bound_pods.is_some() {
        counts = drift::none_outdated(&snapshot);
        api.list_pending_pods_and_daemon_sets(|object| drift::count_if_outdated(&snapshot, &object, &mut counts))
            .await?;
    }
    Ok(counts)
}

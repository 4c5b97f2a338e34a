//! The snapshot that requests read, the draft that watches write, and the health of both.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::Notify;

use crate::admission::Snapshot;
use crate::manifest;
use crate::tenancy::Policy;

/// Changes within this time are published together, which bounds the cost of a storm of them.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
struct FeedHealth {
    /// Isolation depends on it, so berth is not ready until it has been read. Any other need only have been tried.
    essential: bool,
    settled: bool,
    current: bool,
    heard: Instant,
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    feeds: BTreeMap<&'static str, FeedHealth>,
    pub policy_loads: u64,
    pub policy_errors: u64,
    pub policy_is_bad: bool,
    /// The only policy seen so far is bad. The default one might guard other groups, so berth waits for a good one.
    lacks_policy: bool,
}

impl Health {
    /// How long ago each feed was last heard from.
    pub fn ages(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        self.feeds.iter().map(|(name, feed)| (*name, feed.heard.elapsed()))
    }
}

struct Draft {
    snapshot: Snapshot,
    health: Health,
}

pub struct Store {
    published: ArcSwap<Snapshot>,
    ready: AtomicBool,
    draft: Mutex<Draft>,
    changed: Notify,
}

impl Store {
    /// The store is ready once it publishes with no feed left to wait for.
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            published: ArcSwap::from_pointee(snapshot.clone()),
            ready: AtomicBool::new(false),
            draft: Mutex::new(Draft { snapshot, health: Health::default() }),
            changed: Notify::new(),
        }
    }

    /// `None` until the first sync. After it there always is one: with the API server gone, isolation holds on the
    /// last known state, and a replica that went unready would only fail tenants' pods.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.ready.load(Ordering::Acquire).then(|| self.published.load_full())
    }

    pub fn health(&self) -> Health {
        self.draft().health.clone()
    }

    /// What readiness is waiting for.
    pub fn awaited(&self) -> Vec<&'static str> {
        let health = &self.draft().health;
        let unsettled = health.feeds.iter().filter(|(_, feed)| !feed.settled).map(|(name, _)| *name);
        unsettled.chain(health.lacks_policy.then_some("a valid policy")).collect()
    }

    fn draft(&self) -> MutexGuard<'_, Draft> {
        self.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn expect_feed(&self, name: &'static str, essential: bool) {
        self.draft()
            .health
            .feeds
            .insert(name, FeedHealth { essential, settled: false, current: false, heard: Instant::now() });
    }

    /// Everything that one call changes is published together.
    pub fn edit(&self, edit: impl FnOnce(&mut Snapshot)) {
        edit(&mut self.draft().snapshot);
        self.changed.notify_one();
    }

    /// Records that a feed is, or is not, known to be current. Returns whether that is news.
    pub(super) fn report(&self, name: &'static str, current: bool) -> bool {
        let mut draft = self.draft();
        let Some(feed) = draft.health.feeds.get_mut(name) else { return false };
        let before = (feed.current, feed.settled);
        feed.current = current;
        feed.settled |= current || !feed.essential;
        if current {
            feed.heard = Instant::now();
        }
        if before != (feed.current, feed.settled) {
            self.changed.notify_one();
        }
        before.0 != current
    }

    /// Counts and logs the reading of a policy. A bad one gives `None`, and the last good one stays.
    pub fn vet_policy(&self, read: Result<Policy, manifest::Error>) -> Option<Arc<Policy>> {
        let mut draft = self.draft();
        let is_syncing = !self.ready.load(Ordering::Acquire);
        let health = &mut draft.health;
        health.policy_is_bad = read.is_err();
        health.lacks_policy = read.is_err() && is_syncing && health.policy_loads == 0;
        self.changed.notify_one();
        match read {
            Ok(policy) => {
                health.policy_loads += 1;
                tracing::info!(mode = policy.mode.as_str(), "policy loaded");
                Some(Arc::new(policy))
            }
            Err(error) => {
                health.policy_errors += 1;
                tracing::error!(%error, line = error.position.map(|(line, _)| line), "policy refused; the last good one stays");
                None
            }
        }
    }

    /// With no ConfigMap the default policy holds, and that is a valid one.
    pub(super) fn forget_bad_policy(&self) {
        let health = &mut self.draft().health;
        (health.policy_is_bad, health.lacks_policy) = (false, false);
        self.changed.notify_one();
    }

    /// The one writer of the published snapshot. Never returns.
    pub async fn publish(self: Arc<Self>) {
        loop {
            let is_settled = self.awaited().is_empty();
            let snapshot = {
                let Draft { snapshot, health } = &mut *self.draft();
                snapshot.cluster.stale = health.feeds.values().any(|feed| !feed.current);
                snapshot.refresh();
                snapshot.clone()
            };
            let nodes = snapshot.cluster.nodes.len();
            self.published.store(Arc::new(snapshot));
            if is_settled && !self.ready.swap(true, Ordering::AcqRel) {
                tracing::info!(nodes, "first sync done");
            }
            tokio::time::sleep(PUBLISH_INTERVAL).await;
            self.changed.notified().await;
        }
    }
}

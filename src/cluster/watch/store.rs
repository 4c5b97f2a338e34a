//! The snapshot that requests read, the draft that watches write, and the health of both.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, watch};

use super::addresses::Addresses;
use super::recent::Recent;
use crate::cluster::list::Cursor;
use crate::files;
use crate::model::{Collection, Family, Watch};
use crate::state::{CachedObject, Snapshot};
use crate::tenancy::Policy;

/// Changes within this time are published together, which bounds the cost of a storm of them.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WatchState {
    /// Readiness waits for it.
    Awaited,
    Current,
    Lost,
}

/// How far a watch has come. The draft has every change up to there.
#[derive(Clone, Debug)]
pub(super) struct Position {
    pub cursor: Cursor,
    pub objects: usize,
}

#[derive(Clone, Debug)]
struct WatchHealth {
    state: WatchState,
    heard: Instant,
    /// Missing where the cluster has no such kind.
    position: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    watches: BTreeMap<Collection, WatchHealth>,
    pub policy_loads: u64,
    pub policy_errors: u64,
    pub policy_is_bad: bool,
    /// Under `--require-policy`: its ConfigMap is not there.
    pub policy_is_missing: bool,
    /// There has been no good policy, and either one is required or a bad one was read. The default one might guard
    /// other groups, so berth waits.
    lacks_policy: bool,
}

impl Health {
    /// How long ago each watch was last heard from.
    pub fn ages(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        self.watches.iter().map(|(collection, watch)| (collection.name(), watch.heard.elapsed()))
    }
}

struct Draft {
    snapshot: Snapshot,
    health: Health,
    is_published: bool,
}

/// What to do while the policy's ConfigMap is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithoutPolicy {
    UseDefaults,
    /// Keep the last one, or with none, stay unready. The defaults would open the groups that only it names.
    Hold,
}

pub struct Store {
    published: ArcSwap<Snapshot>,
    ready: AtomicBool,
    draft: Mutex<Draft>,
    changed: Notify,
    publications: watch::Sender<()>,
    recent: Mutex<Recent>,
    addresses: Mutex<Addresses>,
    without_policy: WithoutPolicy,
}

impl Store {
    /// The store is ready once it publishes with no watch left to wait for.
    pub fn new(snapshot: Snapshot, without_policy: WithoutPolicy) -> Self {
        Self {
            published: ArcSwap::from_pointee(snapshot.clone()),
            ready: AtomicBool::new(false),
            draft: Mutex::new(Draft { snapshot, health: Health::default(), is_published: false }),
            changed: Notify::new(),
            publications: watch::Sender::new(()),
            recent: Mutex::default(),
            addresses: Mutex::default(),
            without_policy,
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
        let awaited = health.watches.iter().filter(|(_, watch)| watch.state == WatchState::Awaited);
        awaited
            .map(|(collection, _)| collection.name())
            .chain(health.lacks_policy.then_some("a valid policy"))
            .collect()
    }

    fn draft(&self) -> MutexGuard<'_, Draft> {
        self.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn addresses(&self) -> MutexGuard<'_, Addresses> {
        self.addresses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` unless the watch is current and its kind exists.
    pub(super) fn position(&self, collection: Collection) -> Option<Position> {
        self.draft()
            .health
            .watches
            .get(&collection)
            .filter(|watch| watch.state == WatchState::Current)?
            .position
            .clone()
    }

    pub(super) fn expect(&self, collection: Collection) {
        self.draft()
            .health
            .watches
            .insert(collection, WatchHealth { state: WatchState::Awaited, heard: Instant::now(), position: None });
    }

    /// Everything that one call changes is published together.
    pub fn edit(&self, edit: impl FnOnce(&mut Snapshot)) {
        let draft = &mut *self.draft();
        edit(&mut draft.snapshot);
        draft.is_published = false;
        self.changed.notify_one();
    }

    /// Records that the draft has all of a collection's changes so far.
    pub(super) fn mark_current(&self, collection: Collection, position: Option<Position>) {
        let current = WatchHealth { state: WatchState::Current, heard: Instant::now(), position };
        if self
            .draft()
            .health
            .watches
            .insert(collection, current)
            .is_none_or(|before| before.state != WatchState::Current)
        {
            self.changed.notify_one();
        }
    }

    /// Isolation depends on a required collection, so readiness waits until it has been read. Any other need only have
    /// been tried.
    pub(super) fn mark_lost(&self, collection: Collection) {
        if let Some(watch) = self.draft().health.watches.get_mut(&collection)
            && (watch.state == WatchState::Current || collection.watch() != Watch::Required)
        {
            watch.state = WatchState::Lost;
            self.changed.notify_one();
        }
    }

    /// The snapshot, unless it is the one that `seen` was last given.
    pub fn snapshot_after(&self, seen: &mut Weak<Snapshot>) -> Option<Arc<Snapshot>> {
        let snapshot = self.snapshot()?;
        let before = std::mem::replace(seen, Arc::downgrade(&snapshot));
        if before.ptr_eq(seen) { None } else { Some(snapshot) }
    }

    /// Puts a policy in force, if it could be read.
    pub fn offer_policy(&self, read: Result<Policy, files::Error>) {
        if let Some(policy) = self.vet_policy(read) {
            self.edit(|snapshot| snapshot.insert(CachedObject::Policy(policy)));
        }
    }

    /// Counts and logs the reading of a policy. A bad one gives `None`, and the last good one stays.
    pub fn vet_policy(&self, read: Result<Policy, files::Error>) -> Option<Arc<Policy>> {
        let mut draft = self.draft();
        let is_syncing = !self.ready.load(Ordering::Acquire);
        let health = &mut draft.health;
        (health.policy_is_bad, health.policy_is_missing) = (read.is_err(), false);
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
                tracing::error!(%error, line = error.position.map(|at| at.line), "policy refused; the last good one stays");
                None
            }
        }
    }

    /// Takes note that there is no ConfigMap, and says what follows.
    pub(super) fn policy_has_gone(&self) -> WithoutPolicy {
        let health = &mut self.draft().health;
        let holds = self.without_policy == WithoutPolicy::Hold;
        if holds && !health.policy_is_missing {
            tracing::error!("the policy's ConfigMap is missing; the defaults will not be used");
        }
        (health.policy_is_bad, health.policy_is_missing) = (false, holds);
        health.lacks_policy = holds && health.policy_loads == 0;
        self.changed.notify_one();
        self.without_policy
    }

    /// Lets requests see all that the draft has.
    pub(super) fn publish(&self) {
        let Draft { snapshot, health, is_published } = &mut *self.draft();
        let stale = health.watches.iter().filter(|(_, watch)| watch.state != WatchState::Current);
        let stale: Vec<_> = stale.map(|(collection, _)| *collection).collect();
        if std::mem::replace(is_published, true) && stale == snapshot.cluster.stale {
            return;
        }
        snapshot.cluster.stale = stale;
        if !health.watches.is_empty() {
            let is_served = |watch: &WatchHealth| watch.state != WatchState::Current || watch.position.is_some();
            let served = health.watches.iter().filter(|(_, watch)| is_served(watch)).map(|(collection, _)| *collection);
            snapshot.cluster.unread = Family::beyond(&served.collect::<Vec<_>>());
        }
        let may_lift_a_denial = snapshot.has_lasting_changes();
        snapshot.refresh();
        if let Some(last) = self.snapshot().filter(|last| !last.tenancy.has_the_groups_of(&snapshot.tenancy)) {
            self.recent().note_tenancy(last.tenancy.clone());
        }
        self.published.store(Arc::new(snapshot.clone()));
        if may_lift_a_denial {
            self.publications.send_replace(());
        }
    }

    /// Hears of each snapshot from now on that has other nodes, pools, namespaces or policy.
    pub fn publications(&self) -> watch::Receiver<()> {
        self.publications.subscribe()
    }

    /// Never returns.
    pub async fn keep_publishing(self: Arc<Self>) {
        loop {
            let is_settled = self.awaited().is_empty();
            self.publish();
            if is_settled && !self.ready.swap(true, Ordering::AcqRel) {
                tracing::info!(nodes = self.published.load().cluster.nodes.len(), "first sync done");
            }
            tokio::time::sleep(PUBLISH_INTERVAL).await;
            self.changed.notified().await;
        }
    }
}

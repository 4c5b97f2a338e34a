//! List once, then watch for ever. A broken watch resumes from its resource version.
//!
//! kube's watcher is not used because it cannot say whether it is current. It swallows bookmarks and reconnects without
//! a word, so a quiet collection, a dead watch and one that is back all look alike. Its lists also have no deadline.

pub mod addresses;
pub mod barrier;
pub mod events;
pub mod policy_file;
pub mod recent;
pub mod reflector;
pub mod store;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::list::Cursor;
use super::{Api, ApiError, Store};
use crate::model::{Collection, Watch};
use events::{Event, Events};
use reflector::Reflector;
use store::Position;

/// The API server is asked to end each watch this soon. One that then stays silent for `SILENCE` is dead.
const ROUND_SECONDS: &str = "20";
const SILENCE: Duration = Duration::from_secs(30);
/// A resumed watch first replays what it missed, and nothing marks the end of that but a bookmark or the round's end.
const CATCH_UP_SECONDS: &str = "1";
/// How often to look for a custom resource that is not installed, and the longest pause between retries.
const PATIENCE: Duration = Duration::from_secs(5);
/// An API server that has just started can deny having a custom resource, so its objects outlive this many denials.
const DENIALS_DOUBTED: u32 = 2;

struct Watcher {
    api: Api,
    collection: Collection,
    berth_namespace: String,
    store: Arc<Store>,
    reflector: Reflector,
    /// `None` while a list is due.
    cursor: Option<Cursor>,
    /// From a failure until the watch has caught up.
    is_lost: bool,
    /// How many lists in a row have found no such kind.
    denials: u32,
}

/// Starts a task for each collection.
pub fn follow_cluster(api: &Api, store: &Arc<Store>, collections: &[Collection], berth_namespace: &str) {
    for &collection in collections {
        store.expect(collection);
        let watcher = Watcher {
            api: api.clone(),
            collection,
            berth_namespace: berth_namespace.to_owned(),
            store: store.clone(),
            reflector: Reflector::new(collection, store.clone()),
            cursor: None,
            is_lost: false,
            denials: 0,
        };
        tokio::spawn(watcher.run());
    }
}

impl Watcher {
    async fn run(mut self) {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let Err(error) = self.follow().await else {
                sleep(PATIENCE).await;
                continue;
            };
            if error.code() == Some(410) {
                self.cursor = None;
            }
            failures = if started.elapsed() > SILENCE { 0 } else { failures + 1 };
            self.store.mark_lost(self.collection);
            if !std::mem::replace(&mut self.is_lost, true) || failures % 60 == 1 {
                tracing::warn!(resource = self.collection.name(), %error, "watch lost; verdicts that depend on it are unknown");
            }
            // The jitter keeps replicas from calling in step on an API server that has only just come back.
            let jitter = foldhash::fast::RandomState::default().hash_one(failures) % 500;
            let pause = PATIENCE.min(Duration::from_millis(100) * (1 << failures.min(6)));
            sleep(pause.mul_f64(0.5 + jitter as f64 / 1000.0)).await;
        }
    }

    /// Returns `Ok` only where the cluster has no such kind.
    async fn follow(&mut self) -> Result<(), ApiError> {
        if self.cursor.is_none() {
            self.list().await?;
        }
        while let Some(cursor) = self.cursor.clone() {
            let started = Instant::now();
            self.reflector.forget_departed(started.into_std());
            match self.watch(&cursor).await {
                Ok(()) => self.mark_current(),
                Err(error) if error.code() == Some(404) && self.collection.watch() == Watch::IfInstalled => {
                    self.cursor = None
                }
                Err(error) => return Err(error),
            }
            sleep_until(started + Duration::from_millis(200)).await;
        }
        Ok(())
    }

    fn mark_current(&mut self) {
        let position = self.cursor.clone().map(|cursor| Position { cursor, objects: self.reflector.len() });
        self.store.mark_current(self.collection, position);
        if std::mem::take(&mut self.is_lost) {
            tracing::info!(resource = self.collection.name(), "watch is back");
        }
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        let mut listing = self.reflector.start_list();
        let add = |raw: &str| self.reflector.add_listed(&mut listing, raw);
        self.cursor = self.api.list_raw(self.collection, &self.berth_namespace, add).await?;
        self.denials = if self.cursor.is_some() { 0 } else { self.denials.saturating_add(1) };
        if self.cursor.is_some() || self.denials > DENIALS_DOUBTED {
            self.reflector.finish_list(listing);
        }
        self.mark_current();
        Ok(())
    }

    /// One round, which the API server ends.
    async fn watch(&mut self, from: &Cursor) -> Result<(), ApiError> {
        let seconds = if self.is_lost { CATCH_UP_SECONDS } else { ROUND_SECONDS };
        let mut events = Events::after(&self.api.within(SILENCE), self.collection, from, seconds).await?;
        while events.read(|event| self.handle(event)).await? {
            if !self.is_lost {
                self.mark_current();
            }
        }
        Ok(())
    }

    fn handle(&mut self, Event { kind, identity, object }: Event) {
        match kind.as_str() {
            "ADDED" | "MODIFIED" => self.reflector.update(&identity, object),
            "DELETED" => self.reflector.delete(&identity),
            _ => {}
        }
        if let Some(cursor) = &mut self.cursor
            && !identity.resource_version.is_empty()
        {
            cursor.resource_version = identity.resource_version;
        }
        if kind == "BOOKMARK" {
            self.mark_current();
        }
    }
}

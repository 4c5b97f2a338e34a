//! List, then watch, for ever, telling the store only what differs.
//!
//! kube's watcher is not used: its lists have no deadline, it takes five minutes to notice a dead watch, and one
//! object that it cannot decode stops it.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Api, ApiError, Feed, Store, list};
use crate::admission::Fact;
use crate::manifest::{self, Source};
use crate::model::{Body, Kind, Text};
use crate::scheduling::Sharing;

/// The API server is asked to end each watch this soon. One that then stays silent for `SILENCE` is dead.
const ROUND_SECONDS: &str = "20";
const SILENCE: Duration = Duration::from_secs(30);
/// How often to look for a custom resource that is not installed, and the longest pause between retries.
const PATIENCE: Duration = Duration::from_secs(5);
/// An API server that has just started can deny having a custom resource, so its objects outlive this many denials.
const DENIALS_DOUBTED: u32 = 2;
const POLICY_FILE_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
struct Event<'a> {
    r#type: Text,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: Text,
    name: Text,
    resource_version: Text,
}

impl Identity {
    fn of(object: &RawValue) -> Self {
        #[derive(Default, Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_str::<Head>(object.get()).unwrap_or_default().metadata
    }

    fn key(&self) -> Box<str> {
        [self.namespace.as_str(), "/", &self.name].concat().into()
    }
}

struct Known {
    fact: Fact,
    /// The last list that had the object.
    list: u32,
}

struct Watcher {
    api: Api,
    feed: Feed,
    store: Arc<Store>,
    known: HashMap<Box<str>, Known>,
    sharing: Sharing,
    lists: u32,
    /// How many lists in a row have found no such kind.
    denials: u32,
}

/// Starts a task for each feed.
pub fn follow_cluster(api: &Api, store: &Arc<Store>, feeds: impl Iterator<Item = Feed>) {
    for feed in feeds {
        store.expect_feed(feed.name(), matches!(feed.kind, Kind::Node | Kind::Namespace) || feed.is_policy());
        let (api, store) = (api.clone(), store.clone());
        tokio::spawn(
            Watcher { api, feed, store, known: HashMap::default(), sharing: Sharing::default(), lists: 0, denials: 0 }
                .run(),
        );
    }
}

/// Reads the file by its path each time, because a mounted ConfigMap changes by a swap of links that a watch on the
/// file would miss. `text` is what it held at the start.
pub async fn follow_policy_file(store: Arc<Store>, path: PathBuf, text: String) {
    let (mut applied, mut previous) = (Ok(text.clone()), Ok(text));
    loop {
        sleep(POLICY_FILE_INTERVAL).await;
        let read = Source::read(&path).map(|source| source.text);
        // Half of a file that is being written can be a valid policy, so only what two reads agree on counts.
        if std::mem::replace(&mut previous, read.clone()) != read || read == applied {
            continue;
        }
        applied = read.clone();
        let policy = read.and_then(|text| manifest::policy::parse(&Source::new(path.display().to_string(), text)));
        if let Some(policy) = store.vet_policy(policy) {
            store.edit(|snapshot| snapshot.insert(Fact::Policy(policy)));
        }
    }
}

impl Watcher {
    async fn run(mut self) {
        let name = self.feed.name();
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let Err(error) = self.follow().await else {
                sleep(PATIENCE).await;
                continue;
            };
            failures = if started.elapsed() > SILENCE { 0 } else { failures + 1 };
            if self.store.report(name, false) || failures % 60 == 1 {
                tracing::warn!(resource = name, %error, "watch lost; verdicts are unknown until it is back");
            }
            // The jitter keeps replicas from listing in step against an API server that has only just come back.
            let jitter = foldhash::fast::RandomState::default().hash_one(failures) % 500;
            let pause = PATIENCE.min(Duration::from_millis(100) * (1 << failures.min(6)));
            sleep(pause.mul_f64(0.5 + jitter as f64 / 1000.0)).await;
        }
    }

    /// Returns `Ok` only where the cluster has no such kind. After any failure the next call lists again, since only
    /// an answer with data in it proves that the API server is back.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let Some((path, mut version)) = self.relist().await? else { return Ok(()) };
        loop {
            let started = Instant::now();
            match self.watch(&path, &mut version).await {
                Err(error) if error.code() == Some(404) && self.feed.kind.is_custom() => return Ok(()),
                ended => ended?,
            }
            self.store.report(self.feed.name(), true);
            sleep_until(started + Duration::from_millis(200)).await;
        }
    }

    /// What an object means now. One that cannot be read keeps the meaning that it had.
    fn meaning(&mut self, key: &str, raw: &RawValue) -> Option<Fact> {
        let last = || self.known.get(key).map(|known| known.fact.clone());
        match list::decode(self.feed.kind, raw) {
            Ok(object) => match &object.body {
                Body::ConfigMap(map) if self.feed.is_policy() => {
                    self.store.vet_policy(manifest::policy::from_config_map(map)).map(Fact::Policy).or_else(last)
                }
                _ => Fact::of(&object, &mut self.sharing),
            },
            // serde's message could quote the object, so only its position is logged.
            Err(error) => {
                tracing::warn!(
                    resource = self.feed.name(),
                    object = key,
                    column = error.column(),
                    "cannot decode an object"
                );
                last()
            }
        }
    }

    async fn relist(&mut self) -> Result<Option<(String, String)>, ApiError> {
        self.lists += 1;
        let (api, feed) = (self.api.clone(), self.feed.clone());
        let (mut changes, mut listed) = (Vec::new(), 0);
        let place = api.list_raw(&feed, |raw| {
            listed += 1;
            let key = Identity::of(raw).key();
            match (self.meaning(&key, raw), self.known.get_mut(&key)) {
                (Some(fact), Some(known)) if known.fact == fact => known.list = self.lists,
                (Some(fact), _) => changes.push((key, fact)),
                (None, _) => {}
            }
        });
        let place = place.await?;
        if listed == 0 && feed.is_policy() {
            self.store.forget_bad_policy();
        }
        let list = self.lists;
        self.denials = if place.is_some() { 0 } else { self.denials.saturating_add(1) };
        let is_believed = place.is_some() || self.denials > DENIALS_DOUBTED;
        if is_believed && (!changes.is_empty() || self.known.values().any(|known| known.list != list)) {
            self.store.edit(|snapshot| {
                for (key, fact) in changes {
                    let old = self.known.insert(key, Known { fact: fact.clone(), list });
                    snapshot.replace(old.as_ref().map(|known| &known.fact), Some(fact));
                }
                self.known
                    .extract_if(|_, known| known.list != list)
                    .for_each(|(_, known)| snapshot.remove(&known.fact));
            });
        }
        if self.store.report(feed.name(), true) && list > 1 {
            tracing::info!(resource = feed.name(), "watch is back");
        }
        Ok(place)
    }

    /// One round, which the API server ends.
    async fn watch(&mut self, path: &str, version: &mut String) -> Result<(), ApiError> {
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", ROUND_SECONDS),
            ("resourceVersion", version),
        ];
        let api = self.api.within(SILENCE);
        let (head, mut body) =
            api.timed(api.open(Method::GET, &self.feed.url(path, &parameters), None)).await?.into_parts();
        let mut buffer = Vec::new();
        while let Some(frame) = api.timed(async { body.frame().await.transpose().map_err(ApiError::transport) }).await?
        {
            let Ok(data) = frame.into_data() else { continue };
            buffer.extend_from_slice(&data);
            let Some(end) = data.iter().rposition(|byte| *byte == b'\n').filter(|_| head.status.is_success()) else {
                continue;
            };
            let whole = buffer.len() - data.len() + end;
            for line in buffer[..whole].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
                self.handle(serde_json::from_slice(line)?, version)?;
            }
            buffer.drain(..=whole);
            self.store.report(self.feed.name(), true);
        }
        match buffer.trim_ascii() {
            rest if !head.status.is_success() => Err(ApiError::status(head.status.as_u16(), rest)),
            [] => Ok(()),
            rest => self.handle(serde_json::from_slice(rest)?, version),
        }
    }

    fn handle(&mut self, event: Event, version: &mut String) -> Result<(), ApiError> {
        let identity = Identity::of(event.object);
        let key = identity.key();
        if !identity.resource_version.is_empty() {
            *version = identity.resource_version.into();
        }
        let new = match event.r#type.as_str() {
            "ERROR" => return Err(ApiError::status(500, event.object.get().as_bytes())),
            "ADDED" | "MODIFIED" => self.meaning(&key, event.object),
            "DELETED" => None,
            _ => return Ok(()),
        };
        if event.r#type == "DELETED" && self.feed.is_policy() {
            self.store.forget_bad_policy();
        }
        // A status heartbeat ends here.
        if self.known.get(&key).map(|known| &known.fact) == new.as_ref() {
            return Ok(());
        }
        let old = match new.clone() {
            Some(fact) => self.known.insert(key, Known { fact, list: self.lists }),
            None => self.known.remove(&key),
        };
        self.store.edit(|snapshot| snapshot.replace(old.as_ref().map(|known| &known.fact), new));
        Ok(())
    }
}

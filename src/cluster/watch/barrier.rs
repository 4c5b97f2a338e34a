//! Making sure that the snapshot is as new as a request, before the request is denied.
//!
//! A watch cannot say that nothing is on its way. So the API server is asked for the version of the newest change, and
//! the watch is given time to reach it. One round of that serves every request that came before it began.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::events::Events;
use super::reflector::Identity;
use super::store::Position;
use crate::cluster::list::{self, ListMeta};
use crate::cluster::{Api, ApiError, Store};
use crate::model::{Collection, Family, Kind, nullable};
use crate::scheduling::Pool;
use crate::tenancy::Deny;

/// Rounds begin this far apart, but for a burst after a pause.
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
const BURST: u32 = 8;
const ROUND_TIME: Duration = Duration::from_secs(1);
/// A collection of fewer objects is read whole, by their metadata.
const FEW: usize = 100;
/// A new watch sends what has happened at once. It has no more once it has been silent for this long, three times over:
/// one timer may fire while this thread is busy and the events are waiting.
const SILENCE: Duration = Duration::from_millis(20);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

type Waiter = oneshot::Sender<Vec<Collection>>;

#[derive(Clone)]
pub struct Barrier(mpsc::UnboundedSender<Waiter>);

pub struct Ticket(oneshot::Receiver<Vec<Collection>>);

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(default = "Vec::new", deserialize_with = "nullable")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    metadata: Identity,
}

/// Resource versions are the revisions of etcd, and Kubernetes promises their order from 1.35 on.
fn number(version: &str) -> u128 {
    version.parse().unwrap_or(0)
}

/// What gives a pod its nodes, its pools and its group.
fn collections() -> impl Iterator<Item = Collection> {
    [Kind::Node, Kind::Namespace].iter().chain(Pool::KINDS).copied().map(Collection::of).chain([Collection::POLICY])
}

/// Claims can cause a denial only where the policy says so.
fn collections_of_claims(store: &Store) -> impl Iterator<Item = Collection> + use<> {
    let is_denied = store.snapshot().is_some_and(|snapshot| snapshot.policy().denies(Deny::Claims));
    let families: &'static [Family] = if is_denied { &[Family::Volumes, Family::Devices] } else { &[] };
    families.iter().copied().flat_map(Family::kinds).copied().map(Collection::of)
}

impl Barrier {
    pub fn start(api: &Api, store: &Arc<Store>) -> Self {
        let (sender, waiters) = mpsc::unbounded_channel();
        tokio::spawn(serve(api.within(ROUND_TIME), store.clone(), waiters));
        Self(sender)
    }

    pub fn ask(&self) -> Ticket {
        let (waiter, outcome) = oneshot::channel();
        let _ = self.0.send(waiter);
        Ticket(outcome)
    }
}

impl Ticket {
    /// Waits until the published snapshot has every change made before the ticket was given. Returns the collections of
    /// which that cannot be said by the deadline. Waiting can be given up, and taken up again.
    pub async fn pass(&mut self, deadline: Instant) -> Vec<Collection> {
        let outcome = tokio::time::timeout_at(deadline, &mut self.0).await;
        outcome.ok().and_then(Result::ok).unwrap_or_else(|| collections().collect())
    }
}

async fn serve(api: Api, store: Arc<Store>, mut waiters: mpsc::UnboundedReceiver<Waiter>) {
    // Until when the rounds so far would have lasted, one to an interval.
    let mut booked = Instant::now();
    while let Some(first) = waiters.recv().await {
        sleep_until(booked.checked_sub(ROUND_INTERVAL * BURST).unwrap_or(booked)).await;
        let mut served = vec![first];
        served.extend(std::iter::from_fn(|| waiters.try_recv().ok()));
        if served.iter().all(Waiter::is_closed) {
            continue;
        }
        booked = booked.max(Instant::now()) + ROUND_INTERVAL;
        let behind = round(&api, &store).await;
        for waiter in served {
            let _ = waiter.send(behind.clone());
        }
    }
}

/// Returns the collections that may be behind. One whose watch is down is known to be, and is not asked about.
async fn round(api: &Api, store: &Arc<Store>) -> Vec<Collection> {
    let (mut tasks, mut behind) = (JoinSet::new(), Vec::new());
    for (collection, position) in
        collections().chain(collections_of_claims(store)).filter_map(|each| Some((each, store.position(each)?)))
    {
        let (api, store) = (api.clone(), store.clone());
        tasks.spawn(
            async move { (collection, timeout(ROUND_TIME, catch_up(&api, &store, collection, position)).await) },
        );
    }
    for (collection, outcome) in tasks.join_all().await {
        let error = match outcome {
            Ok(Ok(())) => continue,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("the watch did not catch up within {ROUND_TIME:?}"),
        };
        tracing::warn!(resource = collection.name(), error, "cannot confirm that the cache is current");
        behind.push(collection);
    }
    store.publish();
    behind
}

async fn catch_up(api: &Api, store: &Store, collection: Collection, from: Position) -> Result<(), ApiError> {
    let newest = newest_change(api, collection, &from).await?;
    while store.position(collection).is_none_or(|now| number(&now.cursor.resource_version) < newest) {
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// A list's own version will not do: it rises with a change to any kind, so a watch may never reach it.
async fn newest_change(api: &Api, collection: Collection, from: &Position) -> Result<u128, ApiError> {
    let started = Instant::now();
    let limit = if from.objects < FEW { 2 * FEW } else { 1 };
    let url = list::url(collection, &from.cursor.path, &[("limit", &limit.to_string())]);
    // With no version given, a list is as new as etcd. A kind that has gone has nothing new.
    let Some(page) = api.for_metadata().get::<Page>(&url).await? else { return Ok(0) };
    if page.metadata.r#continue.is_none_or(|token| token.is_empty()) {
        return Ok(page.items.iter().map(|item| number(&item.metadata.resource_version)).max().unwrap_or(0));
    }

    // There are too many to read for each round, so a second watch replays what has changed since the first one's place.
    let (now, mut newest) = (number(&page.metadata.resource_version), number(&from.cursor.resource_version));
    if newest >= now {
        return Ok(newest);
    }
    let mut events = Events::after(api, collection, &from.cursor, "1").await?;
    // An API server that is slow to answer is slow to send events too.
    let (silence, mut silences) = (SILENCE.max(started.elapsed() / 3), 0);
    while newest < now && silences < 3 {
        let read = events.read(|event| {
            if event.kind != "BOOKMARK" {
                newest = newest.max(number(&event.identity.resource_version));
            }
        });
        match timeout(silence, read).await {
            Ok(Ok(true)) => silences = 0,
            Ok(Ok(false)) => break,
            Ok(Err(error)) => return Err(error),
            Err(_) => silences += 1,
        }
    }
    Ok(newest)
}

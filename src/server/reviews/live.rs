//! What a review that cannot trust the cache waits for: a namespace, a node or a pod read live, or the barrier.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::Effort;
use crate::admission::{MatchedSelector, Phase, Review, Unread};
use crate::cluster::{Api, ApiError, Ticket};
use crate::model::{Collection, Kind, Object, Text};
use crate::scheduling::Interner;
use crate::server::{State, limits};
use crate::state::{CachedObject, Snapshot};

#[derive(Clone)]
enum Read {
    /// `None` where there is no such object.
    Answered(Option<CachedObject>),
    Failed,
}

/// What has been read for one review so far.
#[derive(Clone, Default)]
pub struct LiveReads {
    namespace: Option<Read>,
    node: Option<Read>,
    pod: Option<Read>,
    /// Once the review has passed the barrier: what may still be behind.
    behind: Option<Vec<Collection>>,
    /// For all of them together, from the start of the first.
    deadline: Option<Instant>,
}

/// How often a review is decided again before the barrier lets it pass.
const MOST_RETRIES: u8 = 4;

/// A review's place at the barrier.
pub struct Waiting {
    ticket: Ticket,
    publications: watch::Receiver<()>,
    retries: u8,
}

/// An object to read live.
pub struct Wanted(Kind, Text);

impl LiveReads {
    /// The snapshot to decide on and what could not be read, or else what to read first.
    pub fn amend(
        &self,
        state: &State,
        mut snapshot: Arc<Snapshot>,
        review: &Review,
        route: Route,
    ) -> Result<(Arc<Snapshot>, Option<Unread>), Wanted> {
        let Route { phase, matched } = route;
        if state.live.is_none() {
            // A file is all there is to know, so a namespace that it lacks is a shared one, unless the caller says not.
            let is_contradicted = matches!(matched, MatchedSelector::Labelled | MatchedSelector::Selected)
                && review.doubts_namespace(&snapshot, matched);
            let unread = if is_contradicted { review.without_namespace(&snapshot, matched) } else { None };
            return Ok((snapshot, unread));
        }
        if let Some(behind) = self.behind.as_ref().filter(|behind| !behind.is_empty()) {
            Arc::make_mut(&mut snapshot).cluster.stale.extend(behind);
        }
        if review.doubts_namespace(&snapshot, matched) {
            match self.namespace.clone().ok_or_else(|| Wanted(Kind::Namespace, review.namespace.clone()))? {
                Read::Answered(namespace) => snapshot = Arc::new(snapshot.with(namespace)),
                Read::Failed => {
                    if let Some(unread) = review.without_namespace(&snapshot, matched) {
                        return Ok((snapshot, Some(unread)));
                    }
                }
            }
        }
        if let Some(name) = review.doubted_node(&snapshot, phase, matched) {
            match self.node.clone().ok_or_else(|| Wanted(Kind::Node, name.clone()))? {
                Read::Answered(node) => snapshot = Arc::new(snapshot.with(node)),
                Read::Failed if snapshot.node(name).is_none() && !route.is_for_a_scheduler() => {
                    return Ok((snapshot, Some(Unread::Node(name.clone()))));
                }
                Read::Failed => {}
            }
        }
        // Where the read fails, the pod is not taken for an agent's, and its scheduler tries again.
        if review.doubts_pod(&snapshot, matched)
            && let Read::Answered(pod) = self.pod.clone().ok_or_else(|| Wanted(Kind::Pod, review.name.clone()))?
        {
            snapshot = Arc::new(snapshot.with(pod));
        }
        Ok((snapshot, None))
    }

    fn deadline(&mut self, time: Duration) -> Instant {
        *self.deadline.get_or_insert_with(|| Instant::now() + time)
    }

    /// Whether the snapshot is as new as the review, as far as berth can make sure of that.
    pub fn is_confirmed(&self, state: &State) -> bool {
        self.behind.is_some() || state.live.is_none()
    }

    /// Waits for the barrier. A review that is cheap to decide stops for the first few new snapshots on the way, since
    /// any that admits it will do. `waiting` keeps its place.
    pub(super) async fn confirm(&mut self, state: &State, waiting: &mut Option<Waiting>, effort: Effort) {
        let Some(live) = &state.live else { return };
        let Waiting { ticket, publications, retries } = waiting.get_or_insert_with(|| Waiting {
            ticket: live.barrier.ask(),
            publications: state.store.publications(),
            retries: 0,
        });
        tokio::select! {
            biased;
            behind = ticket.pass(self.deadline(limits::LIVE_READ_TIME)) => {
                state.metrics.confirmation(&behind);
                self.behind = Some(behind);
            }
            Ok(()) = publications.changed(), if effort == Effort::Quick && *retries < MOST_RETRIES => *retries += 1,
        }
    }

    /// `namespace` is the review's, whose turn the read takes.
    pub async fn read(&mut self, state: &State, route: Route, namespace: &Text, Wanted(kind, name): Wanted) {
        // No namespace can use up the schedulers' turns, and so have its own pods' Bindings go unchecked.
        let (party, time) = if route.is_for_a_scheduler() {
            (Text::new_static("system:scheduler"), limits::SCHEDULER_READ_TIME)
        } else {
            (namespace.clone(), limits::LIVE_READ_TIME)
        };
        let deadline = self.deadline(time);
        let within_time = |api: &Api| api.within(deadline.saturating_duration_since(Instant::now()));
        let turn = timeout_at(deadline, state.live_reads.ask(&party)).await.ok().and_then(Result::ok);
        let answer = match (&state.live, &turn) {
            (Some(live), Some(_)) => within_time(&live.api).read(kind, namespace, &name).await,
            _ => Err(ApiError::Silent(time)),
        };
        state.metrics.live_read(answer.is_ok());
        let read = match answer {
            Ok(Some(pod @ Object::Pod(_))) => Read::Answered(Some(CachedObject::Other(Arc::new(pod)))),
            Ok(object) => Read::Answered(object.and_then(|object| CachedObject::of(&object, &mut Interner::default()))),
            Err(error) => {
                tracing::warn!(resource = kind.info().plural, %error, "live read failed");
                Read::Failed
            }
        };
        if kind == Kind::Namespace {
            self.namespace = Some(read);
            return;
        }
        if kind == Kind::Pod {
            self.pod = Some(read);
            return;
        }
        let is_usable = match (&read, state.store.snapshot()) {
            (Read::Answered(Some(CachedObject::Node(node))), Some(snapshot)) => {
                snapshot.access(namespace).may_use(node)
            }
            _ => false,
        };
        if !is_usable && !route.is_for_a_scheduler() {
            tokio::spawn(async move {
                sleep(limits::FRUITLESS_READ_TIME).await;
                drop(turn);
            });
        }
        self.node = Some(read);
    }
}

/// What the path of a request says: which webhook it is for, and what the API server knows of its namespace.
#[derive(Clone, Copy)]
pub struct Route {
    pub phase: Phase,
    pub matched: MatchedSelector,
}

impl Route {
    pub fn is_for_a_scheduler(self) -> bool {
        self.matched == MatchedSelector::Scheduler
    }
}

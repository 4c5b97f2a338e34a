//! From a request's body to its answer.
//!
//! A review is first tried where it arrives, on a small budget. One that is costly is tried again on a thread of its
//! own, when its namespace's turn comes. A review that waits holds only its bytes: it is decoded anew each time.

pub mod body;
pub mod live;
pub mod turns;

use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::Version;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::memory::{Hold, Party};
use super::refusal::Refusal;
use super::{State, limits};
use crate::admission::{Decision, FormerGroups, Phase, Review};
use crate::explain::words::shorten;
use crate::model::{Text, raw};
use crate::scheduling::Budget;
use crate::state::Snapshot;
use live::{LiveReads, Route, Wanted};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Quick,
    Full,
}

#[derive(Clone)]
struct Job {
    route: Route,
    body: Bytes,
    started: Instant,
    reads: LiveReads,
}

enum Attempt {
    Answered(Vec<u8>),
    /// It has to wait, under this namespace.
    Deferred(Text, Need),
}

enum Need {
    LiveRead(Wanted),
    /// It would be denied, so the snapshot has to be as new as it is.
    Confirmation,
    MoreEffort,
}

pub async fn answer(state: &Arc<State>, route: Route, version: Version, body: Body) -> Result<Vec<u8>, Refusal> {
    let started = Instant::now();
    let is_short = body.size_hint().exact().is_some_and(|length| length <= limits::SHORT_MESSAGE as u64);
    if version >= Version::HTTP_2 || !is_short {
        return Box::pin(answer_held(state, route, started, body)).await;
    }
    let body =
        timeout(limits::BODY_TIME, body::read(body, &state.memory, None)).await.map_err(|_| Refusal::BodyTime)??;
    let job = Job { route, body, started, reads: LiveReads::default() };
    match job.attempt(state, Effort::Quick)? {
        Attempt::Answered(answer) => Ok(answer),
        // Its connection has paid for it, so it is never evicted.
        deferred => Box::pin(job.finish(state, deferred, None)).await,
    }
}

/// The same for a request that counts against the limit on memory by itself.
async fn answer_held(state: &Arc<State>, route: Route, started: Instant, body: Body) -> Result<Vec<u8>, Refusal> {
    let evict = Arc::new(Notify::new());
    let hold = Arc::new(state.memory.hold(Party::Receiving, limits::REQUEST_BYTES, evict.clone()));
    let work = async {
        let read = body::read(body, &state.memory, Some(&hold));
        let body = timeout(limits::BODY_TIME, read).await.map_err(|_| Refusal::BodyTime)??;
        let job = Job { route, body, started, reads: LiveReads::default() };
        let first = if job.body.len() <= limits::QUICK_BODY {
            job.attempt(state, Effort::Quick)?
        } else {
            let start = &job.body[..job.body.len().min(limits::NAMESPACE_SEARCH)];
            Attempt::Deferred(raw::name_at(start, "/request/namespace").unwrap_or_default(), Need::MoreEffort)
        };
        job.finish(state, first, Some(&hold)).await
    };
    tokio::select! {
        biased;
        answer = work => answer,
        () = evict.notified() => Err(Refusal::Memory),
    }
}

impl Job {
    /// If the caller goes, this is dropped, and with it the review's place in any queue.
    async fn finish(
        mut self,
        state: &Arc<State>,
        mut attempt: Attempt,
        hold: Option<&Arc<Hold>>,
    ) -> Result<Vec<u8>, Refusal> {
        let (mut effort, mut waiting) = (Effort::Quick, None);
        loop {
            let (namespace, need) = match attempt {
                Attempt::Answered(answer) => return Ok(answer),
                Attempt::Deferred(namespace, need) => (namespace, need),
            };
            if let Some(hold) = hold {
                hold.pass_to(Party::Waiting(namespace.clone()));
            }
            match need {
                Need::LiveRead(wanted) => self.reads.read(state, self.route, &namespace, wanted).await,
                Need::Confirmation => self.reads.confirm(state, &mut waiting, effort).await,
                Need::MoreEffort => effort = Effort::Full,
            }
            attempt = match effort {
                Effort::Quick => self.attempt(state, effort)?,
                Effort::Full => self.attempt_in_turn(state, &namespace, hold).await?,
            };
        }
    }

    async fn attempt_in_turn(
        &self,
        state: &Arc<State>,
        namespace: &Text,
        hold: Option<&Arc<Hold>>,
    ) -> Result<Attempt, Refusal> {
        let turn =
            timeout(limits::QUEUE_TIME, state.costly_reviews.ask(namespace)).await.map_err(|_| Refusal::QueueTime)?;
        if let Some(hold) = hold {
            hold.pass_to(Party::Fixed);
        }
        let (job, shared, hold) = (self.clone(), state.clone(), hold.cloned());
        let running = state.costly_thread.spawn(async move {
            let attempt = job.attempt(&shared, Effort::Full);
            // The turn and the bytes are held until the work ends, even if its caller has gone.
            drop((job, hold, turn));
            attempt
        });
        running.await.map_err(|_| Refusal::Failed)?
    }

    fn attempt(&self, state: &State, effort: Effort) -> Result<Attempt, Refusal> {
        let (review, Route { phase, matched }) = (Review::parse(&self.body)?, self.route);
        let deferred = |need| Ok(Attempt::Deferred(shorten(&review.namespace, 64).as_ref().into(), need));
        let cached = state.store.snapshot().ok_or(Refusal::NotReady)?;
        let (snapshot, unread) = match self.reads.amend(state, cached.clone(), &review, self.route) {
            Ok(amended) => amended,
            Err(wanted) => return deferred(Need::LiveRead(wanted)),
        };
        let budget = match effort {
            Effort::Quick => Budget::new(limits::QUICK_STEPS),
            Effort::Full => snapshot.cluster.review_budget(),
        };
        if effort == Effort::Quick && budget.spend(review.isolation_steps(&snapshot)).is_err() {
            return deferred(Need::MoreEffort);
        }
        let mut decision = review.decide(&snapshot, phase, matched, unread, &budget);
        if effort == Effort::Quick && budget.has_refused() {
            return deferred(Need::MoreEffort);
        }
        if decision.rests_on_the_cache() && !self.route.is_for_a_scheduler() && !self.reads.is_confirmed(state) {
            return deferred(Need::Confirmation);
        }
        if decision.may_be_for_berths_own_patch() {
            let former = former_groups(state, &cached, &review);
            if effort == Effort::Quick && budget.spend(former.len() * review.isolation_steps(&snapshot)).is_err() {
                return deferred(Need::MoreEffort);
            }
            review.forgive_a_former_patch(&snapshot, &former, &mut decision);
        }
        let answer = review.respond(&decision);
        state.metrics.decided(
            phase,
            &review,
            snapshot.access(&review.namespace).group,
            &decision,
            self.started.elapsed(),
        );
        if effort == Effort::Full {
            state.metrics.costly(&budget);
        }
        log(phase, &review, &decision);
        Ok(Attempt::Answered(answer))
    }
}

/// `cached` is older than a live read, if there has been one.
fn former_groups(state: &State, cached: &Snapshot, review: &Review) -> FormerGroups {
    let recent = state.store.recent();
    let mut namespaces = recent.versions_of(&review.namespace);
    namespaces.extend(cached.cluster.namespaces.get(&review.namespace).cloned());
    FormerGroups { namespaces, tenancies: recent.tenancies() }
}

/// A denial's message can quote the pod's scheduling fields, and berth decodes no others.
fn log(phase: Phase, review: &Review, decision: &Decision) {
    let denial = decision.denial().or_else(|| decision.would_deny());
    tracing::info!(
        uid = &*shorten(&review.uid, 64),
        phase = phase.as_str(),
        kind = review.kind,
        namespace = &*shorten(&review.namespace, 64),
        name = &*shorten(&review.name, 253),
        dry_run = review.dry_run,
        mode = decision.mode.as_str(),
        outcome = decision.outcome(),
        verdict = decision.verdict().map(|verdict| verdict.as_str()),
        code = decision.code().map(|code| code.as_str()),
        would_patch = decision.would_patch(),
        user = denial.map(|_| shorten(&review.user, 253)).as_deref(),
        workload = denial.and_then(|_| Some(shorten(&review.workload()?, 317).into_owned())),
        denial = denial.map(|denial| shorten(&denial.message(), 1024).into_owned()),
        "review"
    );
}

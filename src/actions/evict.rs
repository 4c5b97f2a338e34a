//! Moving pods through the Eviction API, one pod of a workload at a time.
//!
//! Only pods that the preview listed are evicted, each at most once and by its uid. So a replacement is never touched,
//! and nothing has to be cleaned up if this is interrupted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::probe;
use super::siblings::{self, StoredPod};
use crate::admission::Phase;
use crate::analysis::changes::repair::Plan;
use crate::cluster::{Api, ApiError};
use crate::model::{Kind, Pod, Text};
use crate::state::{Inventory, Snapshot};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum EvictError {
    #[error("cannot move pod {0}: {1}")]
    Api(String, ApiError),
    #[error("berth does not patch the pods of namespace {0} now, so none was evicted there: run `berth doctor`")]
    NotPatching(Text),
    #[error("no replacement for pod {0} got a node within {1:?}, so no more are evicted: see its controller's events")]
    NoReplacement(String, Duration),
    #[error("the replacement for pod {0} is on {1} and was not Ready within {2:?}, so no more are evicted")]
    NotReady(String, Text, Duration),
    #[error("the replacement for pod {0} landed on {1}, which it may not use either, so no more are evicted")]
    WrongNode(String, Text),
}

pub struct Pace {
    /// How many pods may be on their way at once. They are never of one workload.
    pub at_once: usize,
    /// For a replacement to be Ready, and for a disruption budget to allow the next pod of a namespace.
    pub timeout: Duration,
}

pub enum Progress<'a> {
    Evicted,
    Replaced {
        node: &'a str,
    },
    /// It had gone by itself.
    Gone,
    /// Its disruption budget, its annotation or the state of its siblings does not allow it now.
    Held(&'a str),
}

pub struct Move<'a> {
    pub pod: &'a Pod,
    /// Its namespace, and the kind and the name of its workload.
    workload: (&'a Text, (&'a str, &'a Text)),
    uid: String,
}

pub fn title(pod: &Pod) -> String {
    format!("{}/{}", pod.metadata.namespace, pod.metadata.name)
}

fn failed(pod: &Pod) -> impl FnOnce(ApiError) -> EvictError {
    move |error| EvictError::Api(title(pod), error)
}

fn path(pod: &Pod) -> String {
    Api::path(Kind::Pod, &pod.metadata.namespace, &pod.metadata.name)
}

/// Reads each of a plan's pods, and leaves in it only those to move. A pod may have gone, or been made anew elsewhere.
///
/// Those that are not Ready come first, since they serve nobody and would hold up their siblings.
pub async fn vet<'a>(api: &Api, inventory: &'a Inventory, plan: &mut Plan<'a>) -> Result<Vec<Move<'a>>, EvictError> {
    let (mut unready, mut ready) = (Vec::new(), Vec::new());
    for pod in std::mem::take(&mut plan.evictions) {
        let Some(object) = api.get::<Value>(&path(pod)).await.map_err(failed(pod))? else { continue };
        let stored = StoredPod::of(&object).map_err(failed(pod))?;
        if stored.pod.spec.node_name == pod.spec.node_name && stored.pod.spec.volumes == pod.spec.volumes {
            plan.evictions.push(pod);
            let next = Move { pod, workload: (&pod.metadata.namespace, inventory.workload_of(pod)), uid: stored.uid };
            if stored.is_ready { ready.push(next) } else { unready.push(next) }
        }
    }
    unready.append(&mut ready);
    Ok(unready)
}

/// With berth down, a replacement would be refused, or would go without its toleration.
async fn check_is_patching(api: &Api, pod: &Pod) -> Result<(), EvictError> {
    let reply = probe::send_harmless(api, &pod.metadata.namespace).await.map_err(failed(pod))?;
    let is_reached = probe::reached(&reply, Phase::Mutate);
    // Whoever may not create pods cannot tell. The first replacements will.
    let cannot_tell =
        reply.success().is_err_and(|error| error.code() == Some(403) && !probe::names_berths_webhook(&error));
    if is_reached || cannot_tell { Ok(()) } else { Err(EvictError::NotPatching(pod.metadata.namespace.clone())) }
}

/// An evicted pod, and the uids of its controller's pods at that time.
struct Awaited<'a> {
    pod: &'a Pod,
    known: BTreeSet<String>,
}

/// Returns the replacement's node, once it is Ready there.
async fn await_replacement(
    api: &Api,
    snapshot: &Snapshot,
    Awaited { pod, known }: &Awaited<'_>,
    timeout: Duration,
) -> Result<Text, EvictError> {
    let (deadline, access) = (Instant::now() + timeout, snapshot.access(&pod.metadata.namespace));
    loop {
        let mut placed = siblings::list(api, pod).await.map_err(failed(pod))?;
        placed.retain(|other| !known.contains(&other.uid) && !other.pod.spec.node_name.is_empty());
        for StoredPod { pod: replacement, is_ready, .. } in &placed {
            let name = &replacement.spec.node_name;
            if snapshot.node(name).is_some_and(|node| !access.may_use(node)) {
                return Err(EvictError::WrongNode(title(pod), name.clone()));
            }
            if *is_ready || replacement.status.phase == "Succeeded" {
                return Ok(name.clone());
            }
        }
        if Instant::now() >= deadline {
            return Err(match placed.first() {
                Some(replacement) => EvictError::NotReady(title(pod), replacement.pod.spec.node_name.clone(), timeout),
                None => EvictError::NoReplacement(title(pod), timeout),
            });
        }
        sleep(POLL_INTERVAL).await;
    }
}

enum Attempt<'a> {
    Evicted(Awaited<'a>),
    Gone,
    /// For a reason that may pass.
    NotYet(String),
    Refused(String),
}

async fn try_to_evict<'a>(api: &Api, Move { pod, uid, .. }: &Move<'a>) -> Result<Attempt<'a>, EvictError> {
    check_is_patching(api, pod).await?;
    let siblings = siblings::list(api, pod).await.map_err(failed(pod))?;
    let Some(itself) = siblings.iter().find(|each| each.uid == *uid) else { return Ok(Attempt::Gone) };
    if let Some(annotation) = itself.pod.eviction_veto() {
        return Ok(Attempt::Refused(format!("it is annotated {annotation}")));
    }
    if itself.pod.spec.node_name != pod.spec.node_name {
        return Ok(Attempt::Refused("it has been given a node since the preview".to_owned()));
    }
    // An earlier run may have stopped at a replacement that is not Ready, and this one must not take a second pod.
    if itself.is_ready {
        let ready = siblings.iter().filter(|each| each.is_ready).count();
        let wanted = siblings::wanted(api, pod, &siblings).await.map_err(failed(pod))?;
        if ready < wanted {
            return Ok(Attempt::NotYet(format!("its workload has only {ready} of {wanted} pods Ready")));
        }
    }
    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.metadata.name},
        "deleteOptions": {"preconditions": {"uid": uid}},
    });
    let reply = api.create(&format!("{}/eviction", path(pod)), &eviction).await.map_err(failed(pod))?;
    let is_held = reply.is_from_a_disruption_budget();
    match (reply.status, reply.success()) {
        (_, Ok(_)) => Ok(Attempt::Evicted(Awaited { pod, known: siblings.into_iter().map(|each| each.uid).collect() })),
        (StatusCode::NOT_FOUND | StatusCode::CONFLICT, _) => Ok(Attempt::Gone),
        (_, Err(ApiError::Status { message, .. })) if is_held => Ok(Attempt::NotYet(message)),
        // The API server answers 500 for a pod that two budgets cover.
        (_, Err(ApiError::Status { message, .. })) if message.contains("PodDisruptionBudget") => {
            Ok(Attempt::Refused(message))
        }
        (_, Err(error)) => Err(failed(pod)(error)),
    }
}

/// `snapshot` says which nodes a replacement may use.
pub async fn run(
    api: &Api,
    snapshot: &Snapshot,
    moves: Vec<Move<'_>>,
    pace: &Pace,
    mut tell: impl FnMut(&Pod, Progress),
) -> Result<(), EvictError> {
    let mut queue = VecDeque::from(moves);
    // A budget that berth itself has used up comes back soon after that replacement is Ready, so it is worth waiting
    // for. One budget may cover any pods of a namespace.
    let mut patience = BTreeMap::new();
    while !queue.is_empty() {
        let (mut batch, mut busy) = (Vec::new(), BTreeSet::new());
        for next in std::mem::take(&mut queue) {
            let (pod, workload) = (next.pod, next.workload);
            if batch.len() == pace.at_once || busy.contains(&workload) {
                queue.push_back(next);
                continue;
            }
            let may_wait = patience.get(&pod.metadata.namespace).is_some_and(|until| Instant::now() < *until);
            match try_to_evict(api, &next).await? {
                Attempt::Evicted(awaited) => {
                    tell(pod, Progress::Evicted);
                    patience.insert(&pod.metadata.namespace, Instant::now() + pace.timeout);
                    busy.insert(workload);
                    batch.push(awaited);
                }
                Attempt::Gone => tell(pod, Progress::Gone),
                Attempt::NotYet(_) if may_wait => {
                    busy.insert(workload);
                    queue.push_back(next);
                }
                Attempt::NotYet(why) | Attempt::Refused(why) => tell(pod, Progress::Held(&why)),
            }
        }
        for awaited in &batch {
            let node = await_replacement(api, snapshot, awaited, pace.timeout).await?;
            tell(awaited.pod, Progress::Replaced { node: &node });
            patience.insert(&awaited.pod.metadata.namespace, Instant::now() + pace.timeout);
        }
        if batch.is_empty() && !queue.is_empty() {
            sleep(4 * POLL_INTERVAL).await;
        }
    }
    Ok(())
}

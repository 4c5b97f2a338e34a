//! Refusing a caller that is a tenant's pod. It could otherwise ask about any namespace, and so learn of its nodes.
//!
//! To refuse the API server by mistake would stop pods everywhere. So a live read confirms what the cache says, and on
//! any doubt the caller is answered.

use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use crate::cluster::PodName;
use crate::model::{Kind, Pod, Text};
use crate::server::{State, limits};

/// What live reads have lately confirmed. Without it, a pod could flood the reads until they fail, and be answered.
#[derive(Default)]
pub struct Confirmed(Mutex<HashMap<IpAddr, (PodName, Instant)>>);

impl Confirmed {
    fn lock(&self) -> MutexGuard<'_, HashMap<IpAddr, (PodName, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has(&self, address: IpAddr, pod: &PodName) -> bool {
        self.lock().get(&address).is_some_and(|(confirmed, until)| confirmed == pod && Instant::now() < *until)
    }

    fn insert(&self, address: IpAddr, pod: PodName) {
        let (mut confirmed, now) = (self.lock(), Instant::now());
        confirmed.retain(|_, (_, until)| now < *until);
        confirmed.insert(address, (pod, now + limits::CALLER_MEMORY));
    }
}

/// The pod that the cache takes a caller for, if that is one to refuse.
pub fn suspect(state: &State, address: IpAddr) -> Option<PodName> {
    let pod = state.store.addresses().sole_holder(address)?.clone();
    let snapshot = state.store.snapshot()?;
    let is_in_doubt = snapshot.cluster.stale_among(&[Kind::Pod]).is_some();
    if is_in_doubt || snapshot.policy().is_exempt(&pod.namespace) { None } else { Some(pod) }
}

/// Whether that pod has the address now.
pub async fn confirm(state: &State, address: IpAddr, suspect: PodName) -> bool {
    let Some(live) = &state.live else { return false };
    if state.confirmed_callers.has(address, &suspect) {
        return true;
    }
    let read = async {
        // No namespace has a name with a colon, so these take no turn from its reviews.
        let _turn = state.live_reads.ask(&Text::from(format!("callers:{}", suspect.namespace))).await.ok()?;
        if state.confirmed_callers.has(address, &suspect) {
            return Some(());
        }
        let answer = live.api.read(Kind::Pod, &suspect.namespace, &suspect.name).await;
        state.metrics.live_read(answer.is_ok());
        if !holds(answer.ok()??.downcast()?, address) {
            return None;
        }
        tracing::warn!(
            namespace = &*suspect.namespace,
            name = &*suspect.name,
            "a pod calls the webhook, and is refused"
        );
        state.confirmed_callers.insert(address, suspect.clone());
        Some(())
    };
    // If this read was lost among many, another may have confirmed the same.
    let _ = timeout(limits::CALLER_READ_TIME, read).await;
    state.confirmed_callers.has(address, &suspect)
}

/// A pod that is being deleted runs on for a grace period of its own choice. Past that, it may have given its address up.
fn holds(pod: &Pod, address: IpAddr) -> bool {
    let is_yet_to_come = |time: &Text| time.parse().is_ok_and(|time: Timestamp| time > Timestamp::now());
    !pod.is_finished()
        && pod.metadata.deletion_timestamp.as_ref().is_none_or(is_yet_to_come)
        && !pod.spec.host_network
        && pod.status.addresses.iter().any(|each| each == address)
}

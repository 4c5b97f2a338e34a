//! Carrying out the [`Upkeep`] of nodes: their records, and under `repairNodes` their taints.
//!
//! Every replica does this. Each reads the node anew and names that version in its patch, so only one of them changes it,
//! and none puts the taint back on a node that has lost the label meanwhile.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::State;
use crate::actions::edit::{self, Run};
use crate::analysis::changes::upkeep::Upkeep;
use crate::cluster::{Api, ApiError};
use crate::model::{Taint, Text};
use crate::scheduling::IndexedNode;

const INTERVAL: Duration = Duration::from_millis(200);
/// Then berth looks again, so that a missing taint never waits for the records of a whole cluster.
const NODES_IN_A_ROUND: usize = 25;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// The Events of objects that have no namespace are kept here.
const EVENT_NAMESPACE: &str = "default";

/// When each node was last tried, and how long to leave it. A patch that succeeds counts too, since another controller
/// may keep undoing it.
#[derive(Default)]
struct BackOff(BTreeMap<Text, (Instant, Duration)>);

impl BackOff {
    fn allows(&self, node: &str, now: Instant) -> bool {
        self.0.get(node).is_none_or(|(tried, pause)| now >= *tried + *pause)
    }

    fn note_a_try(&mut self, node: &Text, now: Instant) {
        self.0.retain(|_, (tried, _)| now < *tried + 2 * LONGEST_PAUSE);
        let pause = self.0.get(node).map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(2 * *pause));
        self.0.insert(node.clone(), (now, pause));
    }
}

/// Never returns.
pub async fn run(state: Arc<State>, api: Api) {
    let (mut seen, mut back_off, mut has_more) = (Weak::new(), BackOff::default(), false);
    loop {
        sleep(INTERVAL).await;
        let changed = state.store.snapshot_after(&mut seen);
        let Some(snapshot) = (if has_more { state.store.snapshot() } else { changed }) else { continue };
        let upkeep = Upkeep::of(&snapshot);
        let mut due = upkeep.due();
        has_more = !due.is_empty();
        due.retain(|node| back_off.allows(&node.name, Instant::now()));
        for node in due.iter().take(NODES_IN_A_ROUND) {
            back_off.note_a_try(&node.name, Instant::now());
            repair(&state, &api, &upkeep, node).await;
        }
    }
}

async fn repair(state: &State, api: &Api, upkeep: &Upkeep<'_>, old: &IndexedNode) {
    let name = old.name.as_str();
    let stored = match edit::node(api, name, Run::Real, |node| Ok(upkeep.applied_to(node))).await {
        Ok(None) => return,
        Ok(Some(stored)) => stored,
        Err(error) => {
            state.metrics.node_repair(false);
            return tracing::warn!(node = name, error = %error.cause(), "cannot patch a node");
        }
    };
    let new = upkeep.applied_to(old);
    let group = new.record.guarded.as_str();
    let Some(taint) = new.taints.iter().find(|taint| !old.taints.contains(taint)) else {
        return tracing::debug!(node = name, group, "node's group recorded");
    };
    state.metrics.node_repair(true);
    tracing::info!(node = name, group, "node tainted");
    if let Err(error) = record(api, &stored, group, taint).await {
        tracing::warn!(node = name, %error, "cannot record an Event");
    }
}

async fn record(api: &Api, node: &Value, group: &str, taint: &Taint) -> Result<(), ApiError> {
    let (name, now) = (&node["metadata"]["name"], jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    let event = json!({
        "apiVersion": "v1", "kind": "Event",
        "metadata": {"generateName": "berth-taint-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]},
        "type": "Normal", "reason": "Tainted",
        "message": format!("berth added the taint {taint}, because the node has the label of group {group}"),
        "source": {"component": "berth"}, "reportingComponent": "berth",
        "count": 1, "firstTimestamp": now, "lastTimestamp": now,
    });
    api.create(&format!("/api/v1/namespaces/{EVENT_NAMESPACE}/events"), &event).await?.success().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_keeps_needing_repair_is_tried_less_and_less_often() {
        let (mut back_off, node, start) = (BackOff::default(), Text::from("n1"), Instant::now());
        let mut tries = Vec::new();
        for second in 0..1200 {
            let now = start + Duration::from_secs(second);
            if back_off.allows(&node, now) {
                back_off.note_a_try(&node, now);
                tries.push(second);
            }
        }
        assert_eq!(tries, [0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 812, 1112]);
        assert!(back_off.allows("n2", start));

        let later = start + Duration::from_hours(1);
        back_off.note_a_try(&node, later);
        assert!(back_off.allows(&node, later + FIRST_PAUSE));
    }
}

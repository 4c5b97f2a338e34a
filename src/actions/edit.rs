//! Changing one node, namespace or DaemonSet. Each change is worked out anew from the object as it is by then, and names
//! the version that it was made from, so it overwrites nobody's work.

use std::time::Duration;

use serde_json::{Value, json};

use crate::analysis::changes::dedicate::PlanError;
use crate::analysis::stored::daemon_sets::Repin;
use crate::cluster::{Api, ApiError};
use crate::model::{Kind, Labels, Namespace, Node, Taint, Text, Workload};
use crate::scheduling::IndexedNode;
use crate::state::Snapshot;

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const ATTEMPTS: usize = 5;
/// How long berth's replicas get to hear of a namespace's new group.
const CATCH_UP_TRIES: usize = 40;
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Dry,
    Real,
}

#[derive(Clone, Copy)]
enum Way {
    Restart,
    Rewrite,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("it has changed since the preview: {0}")]
    Changed(#[from] PlanError),
    #[error("the webhook patches its template differently: check that it runs with this policy, by `berth doctor`")]
    Disagrees,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot change {kind} {name}: {cause}. {}", match .run {
    Run::Dry => "Nothing was changed",
    Run::Real => "The changes before it are made: run the command again to finish",
})]
pub struct EditError {
    kind: &'static str,
    name: String,
    cause: Box<Cause>,
    run: Run,
}

impl EditError {
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(&*self.cause, Cause::Api(error) if error.code() == Some(403))
    }
}

impl Run {
    fn query(self) -> &'static str {
        match self {
            Self::Dry => "?dryRun=All",
            Self::Real => "",
        }
    }

    fn failed(self, kind: Kind, name: &str) -> impl FnOnce(Cause) -> EditError {
        move |cause| EditError { kind: kind.info().name, name: name.to_owned(), cause: Box::new(cause), run: self }
    }
}

/// Returns the object as it is stored, or `None` where it has gone or needs no patch.
async fn patch(
    api: &Api,
    path: &str,
    run: Run,
    make: impl Fn(&Value) -> Result<Option<Value>, Cause>,
) -> Result<Option<Value>, Cause> {
    let mut attempts = 0;
    loop {
        let Some(object) = api.get::<Value>(path).await? else { return Ok(None) };
        let Some(mut patch) = make(&object)? else { return Ok(None) };
        let version = &object["metadata"]["resourceVersion"];
        match &mut patch {
            Value::Array(operations) => {
                operations.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}))
            }
            merge => merge["metadata"]["resourceVersion"] = version.clone(),
        }
        attempts += 1;
        match api.patch(&format!("{path}{}", run.query()), &patch).await?.json() {
            Err(error) if error.code() == Some(409) && attempts < ATTEMPTS => {}
            stored => return Ok(Some(stored?)),
        }
    }
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> Result<T, ApiError> {
    Ok(T::deserialize(object)?)
}

/// As a merge patch, in which `null` removes.
fn changes_between(old: &Labels, new: &Labels) -> Value {
    let changed = old.iter().chain(new.iter()).map(|(key, _)| key).filter(|key| old.get(key) != new.get(key));
    changed.map(|key| (key.as_str(), json!(new.get(key)))).collect()
}

/// Returns the node as it is stored, if it has been changed.
pub async fn node(
    api: &Api,
    name: &str,
    run: Run,
    change: impl Fn(&IndexedNode) -> Result<IndexedNode, PlanError>,
) -> Result<Option<Value>, EditError> {
    let make = |object: &Value| {
        let old = IndexedNode::new(&decode::<Node>(object)?, Text::clone);
        let new = change(&old)?;
        // Those that stay are kept as they are, with the time that they were added.
        let stored =
            |taint: &Taint| Some(object["spec"]["taints"][old.taints.iter().position(|old| old == taint)?].clone());
        let taints: Vec<_> = new.taints.iter().map(|taint| stored(taint).unwrap_or_else(|| json!(taint))).collect();
        let (labels, annotations) = (
            changes_between(&old.labels, &new.labels),
            changes_between(&old.record.annotations(), &new.record.annotations()),
        );
        let patch = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"taints": taints}});
        Ok(if new == old { None } else { Some(patch) })
    };
    patch(api, &Api::path(Kind::Node, "", name), run, make).await.map_err(run.failed(Kind::Node, name))
}

pub async fn namespace(
    api: &Api,
    name: &str,
    run: Run,
    change: impl Fn(&Namespace) -> Result<Namespace, PlanError>,
) -> Result<(), EditError> {
    let make = |object: &Value| {
        let old: Namespace = decode(object)?;
        let new = change(&old)?;
        Ok((new != old)
            .then(|| json!({"metadata": {"labels": changes_between(&old.metadata.labels, &new.metadata.labels)}})))
    };
    patch(api, &Api::path(Kind::Namespace, "", name), run, make)
        .await
        .map(drop)
        .map_err(run.failed(Kind::Namespace, name))
}

/// Renews a DaemonSet's template, as [`Repin::across`] does. A dry run only tries a restart, which shows that the user
/// may do so, and that the webhook is up if the change needs it.
pub async fn daemon_set(
    api: &Api,
    listed: &Workload,
    run: Run,
    before: &Snapshot,
    after: &Snapshot,
) -> Result<(), EditError> {
    let (kind, metadata) = (Kind::Workload(listed.kind), &listed.metadata);
    let path = Api::path(kind, &metadata.namespace, &metadata.name);
    let outcome = match run {
        Run::Dry => patch(api, &path, run, |_| Ok(Some(restart()))).await.map(drop),
        Run::Real => renew(api, &path, listed, before, after).await,
    };
    outcome.map_err(run.failed(kind, &format!("{}/{}", metadata.namespace, metadata.name)))
}

fn restart() -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: jiff::Timestamp::now()}}}}})
}

/// The webhook does the work where it can, on a restart, since that leaves each field with the manager that has it. It
/// may not have heard of the new groups yet, so each way is tried as a dry run until one gives the right template.
async fn renew(api: &Api, path: &str, listed: &Workload, before: &Snapshot, after: &Snapshot) -> Result<(), Cause> {
    let read = |object: &Value| Workload::decode(listed.kind, object).map_err(ApiError::from);
    let holds = async |way: Way, run| {
        let make = |object: &Value| {
            Ok(Repin::across(before, after, &read(object)?).map(|repin| match way {
                // The webhook takes nothing out of a template with no record, and would record it all as the author's.
                Way::Restart if repin.presumed_additions().is_empty() => restart(),
                Way::Restart | Way::Rewrite => json!(repin.patch()),
            }))
        };
        match patch(api, path, run, make).await? {
            Some(stored) => Ok::<_, Cause>(Repin::across(before, after, &read(&stored)?).is_none()),
            None => Ok(true),
        }
    };
    let mut writes = 0;
    for way in [Way::Restart, Way::Restart, Way::Rewrite].into_iter().cycle().take(CATCH_UP_TRIES) {
        if writes < ATTEMPTS && holds(way, Run::Dry).await? {
            writes += 1;
            if holds(way, Run::Real).await? {
                return Ok(());
            }
        }
        tokio::time::sleep(CATCH_UP_INTERVAL).await;
    }
    Err(Cause::Disagrees)
}

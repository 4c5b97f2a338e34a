//! Proving through the API server that berth is reached and enforcing.

mod access;
mod agreement;
mod digest;
mod probes;
mod setup;

use serde::Serialize;

use self::digest::PolicyDigest;
use crate::cluster::{Api, ApiError};
use crate::files;
use crate::model::{Collection, Kind, POLICY_CONFIG_MAP};
use crate::state::Inventory;
use crate::tenancy::Policy;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// It could not be checked, or is unusual.
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    pub remedy: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub checks: Vec<Check>,
}

impl Report {
    fn ok(&mut self, name: &'static str, message: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Ok, message: message.into(), remedy: String::new() });
    }

    fn warn(&mut self, name: &'static str, message: impl Into<String>, remedy: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Warning, message: message.into(), remedy: remedy.into() });
    }

    fn fail(&mut self, name: &'static str, message: impl Into<String>, remedy: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Failed, message: message.into(), remedy: remedy.into() });
    }

    pub fn failures(&self) -> usize {
        self.checks.iter().filter(|check| check.status == Status::Failed).count()
    }
}

/// `home` is berth's namespace. `given` stands in for the cluster's policy, and `namespaces` are those to probe in.
pub async fn examine(api: &Api, home: &str, given: Option<Policy>, namespaces: &[String]) -> Result<Report, ApiError> {
    let (mut report, mut inventory) = (Report::default(), Inventory::default());
    for collection in [Collection::of(Kind::Namespace), Collection::POLICY] {
        api.list(collection, home, |object| object.into_iter().for_each(|object| inventory.insert(object))).await?;
    }
    let is_missing = given.is_none() && !inventory.has_a_policy(home);
    let read = given.map_or_else(|| files::policy::of_cluster(&inventory, home), Ok);
    match &read {
        Ok(_) if is_missing => {
            report.fail("policy", format!("the ConfigMap {home}/{POLICY_CONFIG_MAP} is missing"), setup::REINSTALL);
        }
        Ok(policy) => report.ok("policy", format!("valid, in {} mode", policy.mode.as_str())),
        Err(error) => {
            let remedy = "correct it: running replicas keep the last good policy, and new ones stay unready";
            report.fail("policy", error.to_string(), remedy);
        }
    }
    let policy = read.unwrap_or_default();
    let digest = PolicyDigest::of(&policy, home);
    let webhooks = setup::registrations(api, &policy, &digest, home, &mut report).await?;
    setup::certificates(api, &webhooks, home, &mut report).await;
    setup::guards(api, &digest, &mut report).await?;
    setup::native_pins(api, &webhooks, &digest, &mut report).await?;
    access::check(api, &policy, home, &mut report).await;
    setup::autoscaler(api, &policy, home, &mut report).await;
    probes::run(api, &inventory.snapshot(policy), namespaces, home, &mut report).await?;
    Ok(report)
}

//! berth's own objects in the cluster.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;

use super::watch::events::Events;
use super::{Api, ApiError};
use crate::model::nullable;

/// The name of both webhook configurations, and of berth's Service and ServiceAccount.
pub const REGISTRATION_NAME: &str = "berth";
pub const REGISTRATIONS: [&str; 2] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/berth",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/berth",
];
pub const TLS_SECRET: &str = "berth-tls";

/// What a mutating and a validating webhook configuration have in common.
#[derive(Deserialize)]
pub struct Registration {
    pub metadata: ObjectMeta,
    #[serde(default, deserialize_with = "nullable")]
    pub webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: WebhookClientConfig,
    pub failure_policy: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    pub namespace_selector: LabelSelector,
    #[serde(default, deserialize_with = "nullable")]
    pub match_conditions: Vec<MatchCondition>,
}

impl Webhook {
    /// `caBundle`, as PEM.
    pub fn bundle(&self) -> String {
        self.client_config
            .ca_bundle
            .as_ref()
            .map(|bundle| String::from_utf8_lossy(&bundle.0).into_owned())
            .unwrap_or_default()
    }
}

impl Api {
    /// Returns when the configuration at `path` is written anew after `version`, which is empty if it was not there, or
    /// when the API server ends the watch after `time`.
    pub async fn await_a_write(&self, path: &str, version: &str, time: Duration) -> Result<(), ApiError> {
        let (collection, seconds) = (path.trim_end_matches(&format!("/{REGISTRATION_NAME}")), time.as_secs() + 1);
        // A watch from the object's own version may well be too old, so this one starts with the object as it is.
        let url = format!(
            "{collection}?watch=true&fieldSelector=metadata.name%3D{REGISTRATION_NAME}&timeoutSeconds={seconds}"
        );
        let (mut events, mut is_written) = (Events::of(self.stream(&url).await?), false);
        while !is_written && events.read(|event| is_written |= event.identity.resource_version != version).await? {}
        Ok(())
    }
}

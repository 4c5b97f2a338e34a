//! Whether berth's service account may do all that berth does.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::Secret;

use super::Report;
use super::setup::REINSTALL;
use crate::cluster::{Api, ApiError, Feed, REGISTRATION_NAME, TLS_SECRET};
use crate::model::Kind;

const NAME: &str = "RBAC";

fn need(verb: &str, group: &str, resource: &str, namespace: &str, name: &str) -> ResourceAttributes {
    let [verb, group, resource, namespace, name] =
        [verb, group, resource, namespace, name].map(|text| Some(text.to_owned()));
    ResourceAttributes { verb, group, resource, namespace, name, ..ResourceAttributes::default() }
}

/// Only the certificates that berth makes itself have their CA's key in the Secret, or no data yet.
async fn makes_certificates(api: &Api, home: &str) -> Result<bool, ApiError> {
    let secret = api.get::<Secret>(&format!("/api/v1/namespaces/{home}/secrets/{TLS_SECRET}")).await?;
    Ok(secret.and_then(|secret| secret.data).is_none_or(|data| data.contains_key("ca.key")))
}

async fn watches_pods(api: &Api, home: &str) -> bool {
    let deployment =
        api.get::<serde_json::Value>(&format!("/apis/apps/v1/namespaces/{home}/deployments/{REGISTRATION_NAME}")).await;
    let arguments = deployment
        .ok()
        .flatten()
        .and_then(|found| found.pointer("/spec/template/spec/containers/0/args")?.as_array().cloned());
    arguments.is_some_and(|arguments| arguments.iter().any(|argument| argument == "--watch-pods"))
}

async fn missing(api: &Api, home: &str, makes_certificates: bool) -> Result<Vec<String>, ApiError> {
    let mut needs = vec![need("get", "", "nodes", "", ""), need("get", "", "namespaces", "", "")];
    let pods = watches_pods(api, home).await.then(|| Feed::of(Kind::Pod));
    for feed in Feed::cluster().chain([Feed::policy(home)]).chain(pods) {
        let (namespace, name) = feed.only.as_ref().map_or(("", ""), |(namespace, name)| (namespace, name));
        needs.extend(
            ["list", "watch"].map(|verb| need(verb, feed.kind.info().group, feed.kind.info().plural, namespace, name)),
        );
    }
    if makes_certificates {
        needs.push(need("create", "", "secrets", home, ""));
        needs.extend(["get", "update"].map(|verb| need(verb, "", "secrets", home, TLS_SECRET)));
        for resource in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
            needs.extend(
                ["get", "patch"]
                    .map(|verb| need(verb, "admissionregistration.k8s.io", resource, "", REGISTRATION_NAME)),
            );
        }
    }
    let mut missing = Vec::new();
    for need in needs {
        let words = [&need.verb, &need.resource, &need.name].into_iter().flatten().filter(|word| !word.is_empty());
        let words = words.cloned().collect::<Vec<_>>().join(" ");
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{home}:{REGISTRATION_NAME}")),
            groups: Some(vec![
                "system:authenticated".to_owned(),
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{home}"),
            ]),
            resource_attributes: Some(need),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let answer: SubjectAccessReview =
            api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?.json()?;
        missing.extend(answer.status.is_none_or(|status| !status.allowed).then_some(words));
    }
    Ok(missing)
}

pub async fn check(api: &Api, home: &str, report: &mut Report) {
    let makes_certificates = makes_certificates(api, home).await;
    match missing(api, home, matches!(makes_certificates, Ok(true))).await {
        Ok(missing) if missing.is_empty() && makes_certificates.is_err() => report.warn(
            NAME,
            "berth's service account may read the cluster; its rights over certificates were not checked",
            format!("run doctor as a user who may read the Secret {TLS_SECRET}"),
        ),
        Ok(missing) if missing.is_empty() => report.ok(NAME, "berth's service account has all that it needs"),
        Ok(missing) => report.fail(NAME, format!("berth's service account may not: {}", missing.join(", ")), REINSTALL),
        Err(error) => report.warn(
            NAME,
            format!("not checked: {error}"),
            "run doctor as a user who may create subjectaccessreviews",
        ),
    }
}

//! Whether berth's service account may do all that berth does.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use serde_json::Value;

use super::Report;
use super::setup::{REINSTALL, tls_secret};
use crate::cluster::{Api, ApiError, REGISTRATION_NAME, TLS_SECRET};
use crate::model::{Collection, Kind};
use crate::tenancy::Policy;

const NAME: &str = "RBAC";

fn need(verb: &str, group: &str, resource: &str, namespace: &str, name: &str) -> ResourceAttributes {
    let [verb, group, resource, namespace, name] =
        [verb, group, resource, namespace, name].map(|text| Some(text.to_owned()));
    ResourceAttributes { verb, group, resource, namespace, name, ..ResourceAttributes::default() }
}

/// Only the certificates that berth makes itself have their CA's key in the Secret, or no data yet.
async fn makes_certificates(api: &Api, home: &str) -> Result<bool, ApiError> {
    let secret = tls_secret(api, home).await?;
    Ok(secret.and_then(|secret| secret.data).is_none_or(|data| data.contains_key("ca.key")))
}

/// What the installed server watches, going by its Deployment's arguments.
async fn watched(api: &Api, home: &str) -> Vec<Collection> {
    let path = format!("/apis/apps/v1/namespaces/{home}/deployments/{REGISTRATION_NAME}");
    let deployment = api.get::<Value>(&path).await.ok().flatten().unwrap_or_default();
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().into_iter().flatten();
    Collection::watched(&arguments.filter_map(Value::as_str).collect::<Vec<_>>())
}

fn needs_to_read(collections: &[Collection], home: &str) -> Vec<ResourceAttributes> {
    let mut needs = vec![need("get", "", "nodes", "", ""), need("get", "", "namespaces", "", "")];
    if collections.contains(&Collection::of(Kind::Pod)) {
        needs.extend([need("get", "", "pods", "", ""), need("list", "apps", "daemonsets", "", "")]);
    }
    for collection in collections {
        let (info, namespace) = (collection.kind.info(), collection.namespace(home).unwrap_or_default());
        let name = collection.only.map_or("", |object| object.name);
        needs.extend(["list", "watch"].map(|verb| need(verb, info.group(), info.plural, namespace, name)));
    }
    needs
}

fn needs_to_make_certificates(home: &str) -> Vec<ResourceAttributes> {
    let mut needs = vec![need("create", "", "secrets", home, "")];
    needs.extend(["get", "update"].map(|verb| need(verb, "", "secrets", home, TLS_SECRET)));
    for resource in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        needs.extend(
            ["get", "watch", "patch"]
                .map(|verb| need(verb, "admissionregistration.k8s.io", resource, "", REGISTRATION_NAME)),
        );
    }
    needs
}

async fn missing(api: &Api, home: &str, needs: Vec<ResourceAttributes>) -> Result<Vec<String>, ApiError> {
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
        if answer.status.is_none_or(|status| !status.allowed) {
            missing.push(words);
        }
    }
    Ok(missing)
}

pub async fn check(api: &Api, policy: &Policy, home: &str, report: &mut Report) {
    let makes_certificates = makes_certificates(api, home).await;
    let mut needs = needs_to_read(&watched(api, home).await, home);
    if matches!(makes_certificates, Ok(true)) {
        needs.extend(needs_to_make_certificates(home));
    }
    needs.push(need("patch", "", "nodes", "", ""));
    let to_read_a_pod = need("get", "", "pods", "", "");
    if !policy.agents.is_empty() && !needs.contains(&to_read_a_pod) {
        needs.push(to_read_a_pod);
    }
    if policy.repair_nodes {
        needs.push(need("create", "", "events", "default", ""));
    }
    match missing(api, home, needs).await {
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

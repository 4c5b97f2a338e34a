//! The registrations, the certificates and the admission policies.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::digest::{ANNOTATION, PolicyDigest};
use super::{Report, agreement};
use crate::cluster::certificate::{self, Certificate};
use crate::cluster::{Api, ApiError, REGISTRATIONS, Registration, TLS_SECRET, Webhook};
use crate::model::{AUTOSCALER_STATUS, Collection, Object};
use crate::tenancy::Policy;

pub const REINSTALL: &str = "apply the chart again: helm upgrade --install, or kubectl apply -f manifests/install.yaml";
const UPGRADE: &str = "upgrade the chart to this command's version, or run the doctor of the version that is installed";
const RENDER_AGAIN: &str = "put the policy into the chart's values, and apply the chart again";

/// One of the chart's ValidatingAdmissionPolicies.
struct Guard {
    check: &'static str,
    name: &'static str,
    is_rendered_from_the_policy: bool,
    with_it: &'static str,
    without_it: &'static str,
}

const NAMESPACE_GUARD: Guard = Guard {
    check: "namespace guard",
    name: "berth-namespaces",
    is_rendered_from_the_policy: true,
    with_it: "group and mode labels, and the names in the policy, need their RBAC verbs",
    without_it: "whoever may label a namespace may join any group",
};
const NODE_GUARD: Guard = Guard {
    check: "node guard",
    name: "berth-nodes",
    is_rendered_from_the_policy: true,
    with_it: "berth's account may change only a node's group taint and record",
    without_it: "berth's account may change anything on a node",
};
const AUTOSCALER_GUARD: Guard = Guard {
    check: "autoscaler guard",
    name: "berth-autoscaler-status",
    is_rendered_from_the_policy: false,
    with_it: "only who may update nodes can pose as an autoscaler",
    without_it: "any tenant can pose as an autoscaler",
};
const NATIVE_PINS: Guard = Guard {
    check: "native pins",
    name: "berth-pins",
    is_rendered_from_the_policy: true,
    with_it: "the API server checks the pins for which berth fails open",
    without_it: "with berth down a tenant may pin a pod to any group",
};

/// What is wrong with an object that was not rendered from this policy, and the remedy.
fn outdated(metadata: &ObjectMeta, digest: &PolicyDigest) -> Option<(String, &'static str)> {
    let Some(annotation) = metadata.annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION)) else {
        return Some((format!("has no annotation {ANNOTATION}, so the chart is older than this command"), UPGRADE));
    };
    let fields = digest.fields_unlike(annotation);
    if fields.is_empty() {
        return None;
    }
    Some((format!("was rendered from a policy that differs in `{}`", fields.join("`, `")), RENDER_AGAIN))
}

pub async fn registrations(
    api: &Api,
    policy: &Policy,
    digest: &PolicyDigest,
    home: &str,
    report: &mut Report,
) -> Result<Vec<Webhook>, ApiError> {
    const NAME: &str = "registrations";
    let mut all = Vec::new();
    let [mutating, validating] = REGISTRATIONS;
    let found: [Option<Registration>; 2] = [api.get(mutating).await?, api.get(validating).await?];
    let is_native = found.iter().flatten().flat_map(|found| &found.webhooks).any(agreement::relies_on_native_pins);
    for (found, kind) in found.into_iter().zip(["mutating", "validating"]) {
        let Some(Registration { metadata, webhooks }) = found else {
            report.fail(NAME, format!("there is no {kind} webhook configuration called berth"), REINSTALL);
            continue;
        };
        // Under nativePinning no mutator of pods fails closed. The validators do, for a pod that it has not patched.
        let closed: Vec<_> = webhooks.iter().filter(|hook| hook.failure_policy.as_deref() != Some("Ignore")).collect();
        let must_fail_closed = kind == "validating" || !is_native;
        let edited = closed.iter().find_map(|hook| Some((&hook.name, agreement::of_webhook(hook, policy, home)?)));
        if let Some((how, remedy)) = outdated(&metadata, digest) {
            report.fail(NAME, format!("the {kind} webhook configuration {how}"), remedy);
        } else if let Some((name, how)) = edited {
            report.fail(NAME, format!("the {kind} webhook {name} {how}"), REINSTALL);
        } else if must_fail_closed && closed.is_empty() {
            let message = format!("no {kind} webhook fails closed, so isolation ends when berth is down");
            report.fail(NAME, message, REINSTALL);
        } else if must_fail_closed && let Some(group) = agreement::group_left_open(&closed, policy) {
            let message = format!("no {kind} webhook fails closed for the `namespaces` of group {group}");
            report.fail(NAME, message, REINSTALL);
        } else {
            report.ok(NAME, format!("the {} {kind} webhooks agree with the policy", webhooks.len()));
        }
        all.extend(webhooks);
    }
    Ok(all)
}

pub async fn tls_secret(api: &Api, home: &str) -> Result<Option<Secret>, ApiError> {
    api.get(&format!("/api/v1/namespaces/{home}/secrets/{TLS_SECRET}")).await
}

pub async fn certificates(api: &Api, webhooks: &[Webhook], home: &str, report: &mut Report) {
    const NAME: &str = "certificates";
    let remedy =
        format!("berth or cert-manager keeps this current, so see why it has not: kubectl -n {home} logs deploy/berth");
    let now = jiff::Timestamp::now().as_second();
    let secret = tls_secret(api, home).await;
    let pem = secret.ok().flatten().and_then(|secret| secret.data?.remove("tls.crt")).unwrap_or_default();
    let chain = Certificate::all_in(&String::from_utf8_lossy(&pem.0));
    for hook in webhooks {
        let mut trusted = Certificate::all_in(&hook.bundle());
        trusted.retain(|authority| authority.not_after > now);
        let signed = chain.iter().any(|link| trusted.iter().any(|authority| link.is_issued_by(authority)));
        if trusted.is_empty() {
            return report.fail(NAME, format!("the caBundle of {} is empty or has expired", hook.name), remedy);
        } else if !chain.is_empty() && !signed {
            return report.fail(
                NAME,
                format!("the caBundle of {} lacks the CA of the Secret {TLS_SECRET}", hook.name),
                remedy,
            );
        }
    }
    let name = certificate::service_name(home);
    match chain.first() {
        None => report.warn(
            NAME,
            format!("cannot read a certificate from the Secret {home}/{TLS_SECRET}"),
            "if berth's is there, run doctor as a user who may read it",
        ),
        Some(serving) if serving.not_after <= now => {
            report.fail(NAME, format!("the certificate expired at {}", certificate::date(serving.not_after)), remedy)
        }
        Some(serving) if !serving.dns_names.contains(&name) => {
            report.fail(NAME, format!("the certificate is not for {name}"), format!("issue one for {name}"))
        }
        Some(serving) if serving.is_overdue(now) => report.warn(
            NAME,
            format!("the certificate expires at {}, and renewal is late", certificate::date(serving.not_after)),
            remedy,
        ),
        Some(serving) => report.ok(NAME, format!("valid for {name} until {}", certificate::date(serving.not_after))),
    }
}

/// Any object, of which only the metadata is read.
#[derive(Deserialize)]
struct WithMetadata {
    metadata: ObjectMeta,
}

async fn check_guard(api: &Api, guard: &Guard, digest: &PolicyDigest, report: &mut Report) -> Result<(), ApiError> {
    let name = guard.name;
    let path = |plural: &str| format!("/apis/admissionregistration.k8s.io/v1/{plural}/{name}");
    let admission_policy = api.get::<WithMetadata>(&path("validatingadmissionpolicies")).await?;
    let binding = api.get::<WithMetadata>(&path("validatingadmissionpolicybindings")).await?;
    let (Some(admission_policy), Some(_)) = (admission_policy, binding) else {
        report.fail(guard.check, format!("{name} or its binding is missing, so {}", guard.without_it), REINSTALL);
        return Ok(());
    };
    if guard.is_rendered_from_the_policy
        && let Some((how, remedy)) = outdated(&admission_policy.metadata, digest)
    {
        report.fail(guard.check, format!("{name} {how}"), remedy);
    } else {
        report.ok(guard.check, guard.with_it);
    }
    Ok(())
}

pub async fn guards(api: &Api, digest: &PolicyDigest, report: &mut Report) -> Result<(), ApiError> {
    for guard in [NAMESPACE_GUARD, NODE_GUARD, AUTOSCALER_GUARD] {
        check_guard(api, &guard, digest, report).await?;
    }
    Ok(())
}

pub async fn native_pins(
    api: &Api,
    webhooks: &[Webhook],
    digest: &PolicyDigest,
    report: &mut Report,
) -> Result<(), ApiError> {
    if webhooks.iter().any(agreement::relies_on_native_pins) {
        check_guard(api, &NATIVE_PINS, digest, report).await?;
    }
    Ok(())
}

/// The guard on that name cannot help against a ConfigMap that is older than itself.
pub async fn autoscaler(api: &Api, policy: &Policy, home: &str, report: &mut Report) {
    let mut namespaces = Vec::new();
    let each = |found: Result<Object, _>| namespaces.extend(found.map(|found| found.metadata().namespace.clone()));
    // The check of RBAC tells whether berth may look. Whoever runs this need not be allowed to.
    let _ = api.list(Collection::AUTOSCALER_STATUS, home, each).await;
    if let Some(namespace) = namespaces.iter().find(|namespace| !policy.pools_complete && !policy.is_exempt(namespace))
    {
        report.warn(
            "autoscaler",
            format!("the ConfigMap {namespace}/{} turns `never` into a warning everywhere", AUTOSCALER_STATUS.name),
            "if an autoscaler runs there, exempt that namespace; if not, delete the ConfigMap or set poolsComplete",
        );
    }
}

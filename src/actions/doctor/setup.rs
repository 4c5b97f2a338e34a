//! The registrations, the certificates and the guard on namespace labels.

use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use super::{Report, agreement};
use crate::cluster::certificate::{self, Certificate};
use crate::cluster::{Api, ApiError, REGISTRATIONS, Registration, TLS_SECRET, Webhook};
use crate::model::{AUTOSCALER_STATUS, Collection, Object};
use crate::tenancy::Policy;

pub const REINSTALL: &str = "apply the chart again: helm upgrade --install, or kubectl apply -f manifests/install.yaml";
const NATIVE_PINS: &str = "berth-pins";
const NAMESPACE_GUARD: &str = "berth-namespaces";

pub async fn registrations(
    api: &Api,
    policy: &Policy,
    home: &str,
    report: &mut Report,
) -> Result<Vec<Webhook>, ApiError> {
    const NAME: &str = "registrations";
    let mut all = Vec::new();
    let [mutating, validating] = REGISTRATIONS;
    let found: [Option<Registration>; 2] = [api.get(mutating).await?, api.get(validating).await?];
    let is_native = found.iter().flatten().flat_map(|found| &found.webhooks).any(agreement::relies_on_native_pins);
    for (found, kind) in found.into_iter().zip(["mutating", "validating"]) {
        let Some(Registration { webhooks, .. }) = found else {
            report.fail(NAME, format!("there is no {kind} webhook configuration called berth"), REINSTALL);
            continue;
        };
        // Under nativePinning no mutator fails closed. The validators do, for a pod that it has not patched.
        let closed: Vec<_> = webhooks.iter().filter(|hook| hook.failure_policy.as_deref() != Some("Ignore")).collect();
        let may_fail_open = kind == "mutating" && is_native;
        match closed.iter().find_map(|hook| Some((hook, agreement::of_webhook(hook, policy, home)?))) {
            Some((hook, how)) => report.fail(NAME, format!("the {kind} webhook {} {how}", hook.name), REINSTALL),
            None if closed.is_empty() && !may_fail_open => report.fail(
                NAME,
                format!("no {kind} webhook fails closed, so isolation ends when berth is down"),
                REINSTALL,
            ),
            None if let Some(group) = agreement::group_left_open(&closed, policy).filter(|_| !may_fail_open) => report
                .fail(NAME, format!("no {kind} webhook fails closed for the `namespaces` of group {group}"), REINSTALL),
            None => report.ok(NAME, format!("the {} {kind} webhooks agree with the policy", webhooks.len())),
        }
        all.extend(webhooks);
    }
    Ok(all)
}

pub async fn certificates(api: &Api, webhooks: &[Webhook], home: &str, report: &mut Report) {
    const NAME: &str = "certificates";
    let remedy =
        format!("berth or cert-manager keeps this current, so see why it has not: kubectl -n {home} logs deploy/berth");
    let now = jiff::Timestamp::now().as_second();
    let secret = api.get::<Secret>(&format!("/api/v1/namespaces/{home}/secrets/{TLS_SECRET}")).await;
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

/// A ValidatingAdmissionPolicy, if it has its binding too.
async fn admission_policy(api: &Api, name: &str) -> Result<Option<Value>, ApiError> {
    let path = |plural| format!("/apis/admissionregistration.k8s.io/v1/{plural}/{name}");
    let binding = api.get::<Value>(&path("validatingadmissionpolicybindings")).await?;
    Ok(api.get(&path("validatingadmissionpolicies")).await?.filter(|_| binding.is_some()))
}

pub async fn native_pins(
    api: &Api,
    webhooks: &[Webhook],
    policy: &Policy,
    report: &mut Report,
) -> Result<(), ApiError> {
    const NAME: &str = "native pins";
    if !webhooks.iter().any(agreement::relies_on_native_pins) {
        return Ok(());
    }
    match admission_policy(api, NATIVE_PINS).await?.map(|checker| agreement::of_native_pins(&checker, policy)) {
        None => {
            let message = format!(
                "{NATIVE_PINS} or its binding is missing, so with berth down a tenant may pin a pod to any group"
            );
            report.fail(NAME, message, REINSTALL)
        }
        Some(Some(group)) => report.fail(NAME, format!("they were not rendered for group {group} as it is"), REINSTALL),
        Some(None) => report.ok(NAME, "the API server checks the pins for which berth fails open"),
    }
    Ok(())
}

pub async fn namespace_guard(api: &Api, policy: &Policy, report: &mut Report) -> Result<(), ApiError> {
    const NAME: &str = "namespace guard";
    let Some(guard) = admission_policy(api, NAMESPACE_GUARD).await? else {
        let message =
            format!("{NAMESPACE_GUARD} or its binding is missing, so whoever may label a namespace may join any group");
        report.fail(NAME, message, REINSTALL);
        return Ok(());
    };
    match agreement::of_guard(&guard, policy) {
        Some(what) => {
            report.fail(NAME, format!("it was not rendered for {what}, which anyone may then take up"), REINSTALL)
        }
        None => report.ok(NAME, "group and mode labels, and the names in the policy, need their RBAC verbs"),
    }
    Ok(())
}

pub async fn other_guards(api: &Api, report: &mut Report) -> Result<(), ApiError> {
    for (check, name, with_it, without_it) in [
        (
            "node guard",
            "berth-nodes",
            "berth's account may change only a node's group taint and record",
            "berth's account may change anything on a node",
        ),
        (
            "autoscaler guard",
            "berth-autoscaler-status",
            "only who may update nodes can pose as an autoscaler",
            "any tenant can pose as an autoscaler",
        ),
    ] {
        match admission_policy(api, name).await? {
            Some(_) => report.ok(check, with_it),
            None => report.fail(check, format!("{name} or its binding is missing, so {without_it}"), REINSTALL),
        }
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

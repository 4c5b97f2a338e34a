//! Whether probes are patched and denied as the policy says.

use serde_json::{Value, json};

use super::Report;
use crate::actions::probe::{self, names_berths_webhook};
use crate::admission::Phase;
use crate::cluster::{Api, ApiError};
use crate::model::{Pod, Text, names};
use crate::state::Snapshot;
use crate::tenancy::{Deny, Mode, NamespaceAccess};

struct Prober<'a> {
    api: &'a Api,
    access: NamespaceAccess<'a>,
    home: &'a str,
}

impl Prober<'_> {
    /// Returns the pod as it would be stored, if berth answered.
    async fn reach(&self, report: &mut Report) -> Result<Option<Pod>, ApiError> {
        const NAME: &str = "reached";
        let (namespace, home) = (self.access.name, self.home);
        let reply = probe::send_harmless(self.api, namespace).await?;
        let phases =
            if self.access.mode.patches() { &[Phase::Mutate, Phase::Validate][..] } else { &[Phase::Validate] };
        let silent = phases.iter().find(|phase| !probe::reached(&reply, **phase)).map(|phase| phase.as_str());
        let unreachable = format!(
            "check that berth's pods are ready (kubectl -n {home} get pods), and that no firewall or NetworkPolicy keeps the API server from their port"
        );
        match (reply.json::<Pod>(), silent) {
            (Ok(pod), None) => {
                report.ok(NAME, format!("the API server calls berth for namespace {namespace}"));
                return Ok(Some(pod));
            }
            (Ok(_), Some(phase)) => report.fail(
                NAME,
                format!("in namespace {namespace} a pod was admitted without berth's {phase} webhook answering"),
                unreachable,
            ),
            (Err(error), _) if names_berths_webhook(&error) => {
                report.fail(NAME, format!("in namespace {namespace}: {error}"), unreachable)
            }
            (Err(error), _) => {
                let remedy = "give -n a namespace in which you may create pods, and no other policy refuses this one";
                report.fail(
                    NAME,
                    format!("the probe in namespace {namespace} was refused, and not by berth: {error}"),
                    remedy,
                );
            }
        }
        Ok(None)
    }

    async fn expect_denial(
        &self,
        name: &'static str,
        what: &str,
        spec: Value,
        status: u16,
        report: &mut Report,
    ) -> Result<(), ApiError> {
        let namespace = self.access.name;
        let remedy = format!("see which policy the replicas run with: kubectl -n {} logs deploy/berth", self.home);
        match probe::send(self.api, namespace, json!({"spec": spec})).await?.success() {
            Err(error) if names_berths_webhook(&error) && error.code() == Some(status) => {
                report.ok(name, format!("{what} is denied in namespace {namespace}"))
            }
            Err(error) => report.fail(
                name,
                format!("{what} is refused in namespace {namespace}, but for another reason: {error}"),
                remedy,
            ),
            Ok(_) => report.fail(name, format!("{what} is admitted in namespace {namespace}"), remedy),
        }
        Ok(())
    }

    async fn run(&self, report: &mut Report) -> Result<(), ApiError> {
        let (access, namespace) = (&self.access, self.access.name);
        let Some(stored) = self.reach(report).await? else { return Ok(()) };
        if let Some(group) = access.group.filter(|_| access.mode.patches()) {
            match access.additions(&stored.spec) {
                Ok(lacking) if lacking.is_empty() => {
                    report.ok("pins", format!("a pod in namespace {namespace} is pinned to {group}"))
                }
                _ => report.fail(
                    "pins",
                    format!("a pod in namespace {namespace} is not pinned to {group}"),
                    "check that berth runs with this policy, and that no later webhook undoes its patch",
                ),
            }
        }
        if access.mode != Mode::Enforce {
            let message = format!(
                "namespace {namespace} is in {} mode, so nothing is {} there",
                access.mode.as_str(),
                if access.mode.patches() { "denied" } else { "pinned or denied" }
            );
            report.warn(
                "enforcing",
                message,
                "set the policy's mode, or the namespace's berth.dev/mode label, to enforce",
            );
            return Ok(());
        }
        if access.policy().denies(Deny::Never)
            && access.policy().schedulers.iter().any(|name| name == names::DEFAULT_SCHEDULER)
        {
            let clash =
                ["Exists", "DoesNotExist"].map(|operator| json!({"key": "berth.dev/probe", "operator": operator}));
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": clash}]}});
            self.expect_denial(
                "denies",
                "an impossible pod",
                json!({"affinity": {"nodeAffinity": required}}),
                400,
                report,
            )
            .await?;
        }
        self.expect_denial(
            "isolates",
            "a pod that names a node it may not use",
            json!({"nodeName": "berth-doctor.invalid"}),
            403,
            report,
        )
        .await
    }
}

/// One shared namespace, and one for each way of being a tenant, since each has registrations of its own. Enforcing ones
/// come first, and then `default`.
fn pick(snapshot: &Snapshot) -> Vec<&Text> {
    let usable =
        snapshot.cluster.namespaces.iter().filter(|(name, namespace)| {
            namespace.metadata.deletion_timestamp.is_none() && !snapshot.access(name).exempt
        });
    let mut names: Vec<_> = usable.map(|(name, _)| name).collect();
    names.sort_by_cached_key(|name| {
        let access = snapshot.access(name);
        (access.membership, access.mode != Mode::Enforce, !access.mode.patches(), *name != "default", (*name).clone())
    });
    names.dedup_by_key(|name| snapshot.access(name).membership);
    names
}

pub async fn run(
    api: &Api,
    snapshot: &Snapshot,
    chosen: &[String],
    home: &str,
    report: &mut Report,
) -> Result<(), ApiError> {
    let mut namespaces: Vec<&str> = chosen.iter().map(String::as_str).collect();
    if namespaces.is_empty() {
        namespaces = pick(snapshot).into_iter().map(Text::as_str).collect();
    }
    for access in namespaces.iter().map(|name| snapshot.access(name)) {
        if access.exempt {
            let message = format!("namespace {} is exempt, so it proves nothing", access.name);
            report.fail("reached", message, "give -n another namespace");
        } else {
            Prober { api, access, home }.run(report).await?;
        }
    }
    if namespaces.is_empty() {
        report.fail("reached", "every namespace is exempt, so there is none to probe in", "create a namespace");
    } else if namespaces.iter().all(|name| snapshot.access(name).group.is_none()) {
        report.warn(
            "pins",
            "not tried, because no tenant's namespace was probed",
            "once there is one (berth dedicate), run doctor again",
        );
    }
    Ok(())
}

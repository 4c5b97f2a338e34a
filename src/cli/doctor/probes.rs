//! Server-side dry runs, which take the same way as a real pod and store nothing.

use serde_json::{Value, json};

use super::Report;
use crate::admission::Snapshot;
use crate::cluster::{Api, ApiError, Reply};
use crate::model::{Pod, Text};
use crate::tenancy::{Deny, Mode, Standing};

/// A pod that the `restricted` security level and a quota on requests and limits both accept.
fn probe(extra: Value, may_wait: bool) -> Value {
    let size = json!({"cpu": "10m", "memory": "16Mi"});
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "berth-doctor-", "annotations": {"berth.dev/probe": "", "berth.dev/allow-pending": may_wait.to_string()}},
        "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe",
                "image": "berth.invalid/probe:1",
                "resources": {"requests": size, "limits": size},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    });
    json_patch::merge(&mut pod, &json!({"spec": extra}));
    pod
}

struct Prober<'a> {
    api: &'a Api,
    standing: Standing<'a>,
    home: &'a str,
}

impl Prober<'_> {
    async fn send(&self, extra: Value, may_wait: bool) -> Result<Reply, ApiError> {
        self.api
            .create(&format!("/api/v1/namespaces/{}/pods?dryRun=All", self.standing.name), &probe(extra, may_wait))
            .await
    }

    /// Returns the pod as it would be stored, if berth answered.
    async fn reach(&self, report: &mut Report) -> Result<Option<Pod>, ApiError> {
        const NAME: &str = "reached";
        let (namespace, home) = (self.standing.name, self.home);
        let reply = self.send(json!({}), true).await?;
        let phases = if self.standing.mode == Mode::Enforce { &["mutate", "validate"][..] } else { &["validate"] };
        let silent = phases.iter().find(|phase| {
            !reply.warnings.iter().any(|warning| warning.contains(&format!("berth: probe reached {phase}")))
        });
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
            (Err(error), _) if error.to_string().contains(".berth.dev") => {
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
        extra: Value,
        reason: &str,
        report: &mut Report,
    ) -> Result<(), ApiError> {
        let namespace = self.standing.name;
        let remedy = format!("see which policy the replicas run with: kubectl -n {} logs deploy/berth", self.home);
        match self.send(extra, false).await?.success() {
            Err(error) if error.to_string().contains(reason) => {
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
        let (standing, namespace) = (&self.standing, self.standing.name);
        let Some(stored) = self.reach(report).await? else { return Ok(()) };
        if standing.mode != Mode::Enforce {
            let message = format!(
                "namespace {namespace} is in {} mode, so nothing is pinned or denied there",
                standing.mode.as_str()
            );
            report.warn(
                "enforcing",
                message,
                "set the policy's mode, or the namespace's berth.dev/mode label, to enforce",
            );
            return Ok(());
        }
        if let Some(group) = standing.group {
            match standing.additions(&stored.spec) {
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
        if standing.policy().denies(Deny::Never)
            && standing.policy().schedulers.iter().any(|name| name == "default-scheduler")
        {
            let clash =
                ["Exists", "DoesNotExist"].map(|operator| json!({"key": "berth.dev/probe", "operator": operator}));
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": clash}]}});
            self.expect_denial(
                "denies",
                "an impossible pod",
                json!({"affinity": {"nodeAffinity": required}}),
                "no node can ever run",
                report,
            )
            .await?;
        }
        self.expect_denial(
            "isolates",
            "a pod that names a node it may not use",
            json!({"nodeName": "berth-doctor.invalid"}),
            "spec.nodeName names",
            report,
        )
        .await
    }
}

/// One shared and one tenant namespace, enforcing ones if there are any, and `default` before others.
fn pick(snapshot: &Snapshot) -> Vec<&Text> {
    let usable =
        snapshot.cluster.namespaces.iter().filter(|(name, namespace)| {
            namespace.metadata.deletion_timestamp.is_none() && !snapshot.standing(name).exempt
        });
    let best = |tenant: bool| {
        let names =
            usable.clone().map(|(name, _)| name).filter(|name| snapshot.standing(name).group.is_some() == tenant);
        names.min_by_key(|name| (snapshot.standing(name).mode != Mode::Enforce, *name != "default", *name))
    };
    best(false).into_iter().chain(best(true)).collect()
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
    for standing in namespaces.iter().map(|name| snapshot.standing(name)) {
        match standing.exempt {
            true => report.fail(
                "reached",
                format!("namespace {} is exempt, so it proves nothing", standing.name),
                "give -n another namespace",
            ),
            false => Prober { api, standing, home }.run(report).await?,
        }
    }
    if namespaces.is_empty() {
        report.fail("reached", "every namespace is exempt, so there is none to probe in", "create a namespace");
    } else if namespaces.iter().all(|name| snapshot.standing(name).group.is_none()) {
        report.warn(
            "pins",
            "not tried, because no tenant's namespace was probed",
            "once there is one (berth dedicate), run doctor again",
        );
    }
    Ok(())
}

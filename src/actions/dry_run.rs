//! `check --server`: each pod goes to the API server as a dry run, so its own plugins and webhooks decide.

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::probe;
use crate::admission::pod::amendments;
use crate::admission::{Decision, DryRun, PROBE_REACHED, Phase, PodSetRun, workload};
use crate::analysis::check::Checked;
use crate::cluster::{Api, ApiError, Reply};
use crate::explain::isolation::NOT_AN_AGENT;
use crate::explain::words::{inert, quote, shorten};
use crate::explain::workload::{elsewhere, may_be_amended};
use crate::explain::{Finding, missing_claim};
use crate::files::{Entry, Error, Input, Subject, stored};
use crate::model::custom::SCHEDULING_FIELDS;
use crate::model::{Amendment, Code, Field, Object, Pod, PodSet, Reach, Workload, names};
use crate::tenancy::Mode;

const LONGEST_MESSAGE: usize = 4096;

/// How the API server says that an object is missing, and the fields of the pod that name it.
const MADE_ALONGSIDE: [(&str, &[&str]); 2] = [
    ("error looking up service account", &["serviceAccountName", "serviceAccount"]),
    ("no PriorityClass with name", &["priorityClassName"]),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    field: String,
}

/// Why nothing has been said about a pod itself.
#[derive(Debug, thiserror::Error)]
enum NoAnswer {
    #[error("{0:?} is not a namespace's name")]
    Namespace(String),
    #[error("berth's webhook gave no answer: it is not installed, or is down, or the namespace is exempt")]
    Berth,
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// A pod on its way to the API server.
struct Trial {
    pod: Value,
    /// berth has made up the containers, so only what is said of the scheduling fields counts.
    is_a_stand_in: bool,
    /// An operator may fill in what the API server misses.
    is_custom: bool,
    /// Its owner is made up, so berth gives it none of an agent's rights.
    is_of_a_daemon_set: bool,
    amendment: Option<Amendment>,
    /// The claims that a StatefulSet's controller makes before it makes the pod.
    claims_to_come: Vec<String>,
}

fn push(parent: &mut Value, key: &str, item: Value) {
    match &mut parent[key] {
        Value::Array(items) => items.push(item),
        missing => *missing = json!([item]),
    }
}

/// Adds what the workload's controller does, as far as admission looks at it. Returns the claims that it would make.
fn complete(pod: &mut Value, workload: &Workload, run: &PodSetRun) -> Vec<String> {
    let metadata = &run.pod.metadata;
    pod["metadata"] = json!({
        "generateName": pod["metadata"]["generateName"], "labels": metadata.labels, "annotations": pod["metadata"]["annotations"],
    });
    if workload.kind_name == "DaemonSet" {
        let owner = json!({"apiVersion": workload.api_version, "kind": "DaemonSet", "name": workload.metadata.name, "uid": "dry-run", "controller": true});
        pod["metadata"]["ownerReferences"] = json!([owner]);
        pod["spec"]["tolerations"] = json!(run.pod.spec.tolerations);
    }
    let mut claims = Vec::new();
    for name in workload.claim_templates.iter().map(|claim| claim.metadata.name.as_str()) {
        if let Some(volumes) = pod["spec"]["volumes"].as_array_mut() {
            volumes.retain(|volume| volume["name"] != name);
        }
        let claim = format!("{name}-{}-{}", workload.metadata.name, workload.first_ordinal);
        push(&mut pod["spec"], "volumes", json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}));
        claims.push(claim);
    }
    claims
}

impl Trial {
    fn new(entry: &Entry, object: &Object, run: &PodSetRun, stated: Option<&Amendment>) -> Self {
        let mut pod = stored::written(entry.value(), run);
        for key in ["metadata", "spec"] {
            if !pod[key].is_object() {
                pod[key] = json!({});
            }
        }
        let containers = pod["spec"]["containers"].as_array();
        let is_custom = object.kind().is_custom();
        let is_a_stand_in = is_custom
            && containers.is_none_or(|list| list.is_empty() || list.iter().any(|each| each["image"].is_null()));
        let mut claims_to_come = Vec::new();
        if let Object::Workload(workload) = object {
            claims_to_come = complete(&mut pod, workload, run);
        } else if let Some(metadata) = pod["metadata"].as_object_mut() {
            // What `kubectl get` prints has one, and no new object may.
            metadata.remove("resourceVersion");
        }
        if is_a_stand_in {
            pod = probe::standing_in_for(&pod);
        }
        if !pod["metadata"]["annotations"].is_object() {
            pod["metadata"]["annotations"] = json!({});
        }
        pod["metadata"]["annotations"]["berth.dev/probe"] = "".into();
        let amendment = amendments::of(object.metadata(), run.written, stated);
        let is_of_a_daemon_set = object.downcast().and_then(Workload::daemon_template).is_some();
        Self { pod, is_a_stand_in, is_custom, is_of_a_daemon_set, amendment, claims_to_come }
    }

    /// Whether the real pod would get this warning too.
    fn holds_for_the_real_pod(&self, warning: &str) -> bool {
        if !warning.starts_with("berth: ") {
            return !self.is_a_stand_in;
        }
        !self.claims_to_come.iter().any(|claim| warning.contains(&missing_claim(claim)))
    }

    async fn send(mut self, api: &Api, namespace: &str) -> Result<Decision, NoAnswer> {
        if !names::is_namespace_name(namespace) {
            return Err(NoAnswer::Namespace(namespace.to_owned()));
        }
        let mut decision = Decision::admit(Mode::Enforce);
        let mut reply = probe::dry_run(api, namespace, &self.pod).await?;
        // The manifests may well make what is missing, and nothing else about the pod would be heard.
        for _ in MADE_ALONGSIDE {
            let Status { message, .. } = status_of(&reply);
            let Some((_, keys)) = MADE_ALONGSIDE.iter().find(|(words, _)| message.contains(words)) else { break };
            let Some(spec) = self.pod["spec"].as_object_mut() else { break };
            let given: Vec<_> = keys.iter().filter(|key| spec.remove(**key).is_some()).collect();
            let Some(key) = given.first() else { break };
            let finding = said(Code::ServerWarning, Field::at("/spec").child(key), &message);
            decision.findings.push(finding.note(format!("it was tried again without its {key}")));
            reply = probe::dry_run(api, namespace, &self.pod).await?;
        }
        // An invalid pod reaches no validating webhook.
        if reply.status == StatusCode::UNPROCESSABLE_ENTITY && self.is_custom && !self.is_a_stand_in {
            let Status { message, details } = status_of(&reply);
            let finding = said(Code::ServerWarning, field_of(&message, details.causes.first()), &message);
            decision
                .findings
                .push(finding.note("its operator may complete the pod, so its scheduling fields were tried alone"));
            (self.pod, self.is_a_stand_in) = (probe::standing_in_for(&self.pod), true);
            reply = probe::dry_run(api, namespace, &self.pod).await?;
        }
        let is_an_agents = self.is_of_a_daemon_set && reply.warnings.iter().any(|each| each.contains(NOT_AN_AGENT));
        if is_an_agents && (reply.status.is_success() || is_berths(&status_of(&reply).message)) {
            let text =
                "it is an agent, and only the DaemonSet controller can send a pod that berth takes for an agent's";
            decision.findings.push(Finding::new(Code::NotChecked, Field::at("/spec"), text));
            return Ok(decision);
        }
        let warnings =
            reply.warnings.iter().filter(|warning| !warning.contains(PROBE_REACHED)).map(|header| warning_text(header));
        let warnings = warnings.filter(|text| self.holds_for_the_real_pod(text));
        decision.findings.extend(warnings.map(|text| said(Code::ServerWarning, named_field(&text), &text)));

        let Status { message, details } = status_of(&reply);
        match reply.status.as_u16() {
            // A name is found to be taken only after admission.
            200..=299 | 409 if probe::reached(&reply, Phase::Validate) => {
                if let Some(amendment) = &self.amendment
                    && amendment.reach >= Reach::Additions
                {
                    decision.findings.push(may_be_amended(&amendment.why, None));
                }
            }
            200..=299 | 409 => return Err(NoAnswer::Berth),
            400 | 403 | 422 if !message.contains("cannot create resource \"pods\"") => {
                self.weigh(&message, details.causes.first(), reply.status.as_u16(), &mut decision);
            }
            _ => drop(reply.success()?),
        }
        Ok(decision)
    }

    /// A refusal is only a warning where the real pod may differ in what was refused.
    fn weigh(&self, message: &str, cause: Option<&Cause>, status: u16, decision: &mut Decision) {
        let is_berths = is_berths(message);
        let code =
            cause.filter(|_| is_berths).and_then(|cause| Code::parse(&cause.reason)).unwrap_or(Code::ServerRefused);
        let finding = said(code, field_of(message, cause), message);
        let amendment = self.amendment.as_ref().filter(|amendment| {
            !code.is_isolation()
                && (matches!(amendment.reach, Reach::Overrides | Reach::Anything) || code == Code::UntoleratedTaint)
        });
        let is_of_a_scheduling_field =
            status == 422 && finding.field.steps().nth(1).is_some_and(|key| SCHEDULING_FIELDS.contains(&key.as_str()));
        if let Some(amendment) = amendment {
            decision.findings.push(finding.note(format!("this is only a warning, because {}", quote(&amendment.why))));
        } else if !is_berths && self.is_a_stand_in && !is_of_a_scheduling_field {
            let finding = Finding { code: Code::NotChecked, ..finding };
            decision.findings.push(finding.note("this is said of a stand-in for the pod that its operator completes"));
        } else {
            decision.refusal = Some(finding);
        }
    }
}

fn is_berths(refusal: &str) -> bool {
    refusal.contains(".berth.dev\" denied")
}

fn status_of(reply: &Reply) -> Status {
    if reply.status.is_success() { Status::default() } else { serde_json::from_slice(&reply.body).unwrap_or_default() }
}

/// Of a header such as `299 - "text"`.
fn warning_text(header: &str) -> String {
    let quoted = header.find('"').and_then(|start| serde_json::from_str(&header[start..]).ok());
    quoted.unwrap_or_else(|| header.to_owned())
}

fn field_of(message: &str, cause: Option<&Cause>) -> Field {
    cause
        .filter(|cause| !cause.field.is_empty())
        .map_or_else(|| named_field(message), |cause| Field::parse(&cause.field))
}

/// The first field of the pod that a message names.
fn named_field(message: &str) -> Field {
    let word = message.split([' ', '"']).find(|word| word.starts_with("spec."));
    Field::parse(word.unwrap_or("spec").trim_end_matches([':', ',', ';', '.']))
}

/// The API server's words, which may run over several lines.
fn said(code: Code, field: Field, message: &str) -> Finding {
    let message = shorten(message, LONGEST_MESSAGE);
    let mut lines = message.lines().map(|line| inert(line.trim()).into_owned());
    let finding = Finding::new(code, field, lines.next().unwrap_or_default());
    lines.fold(finding, Finding::caused_by)
}

async fn of_object<'a>(api: &Api, entry: &'a Entry, object: &'a Object) -> Result<Checked<'a>, NoAnswer> {
    let runs: Vec<_> = match object {
        Object::Workload(workload) if workload.is_managed_elsewhere() => {
            let decision = Decision { findings: vec![elsewhere(workload)], ..Decision::admit(Mode::Enforce) };
            return Ok(Checked::of_run(Some(entry), object, Some(DryRun { decision, pod_sets: Vec::new() })));
        }
        Object::Workload(workload) => {
            let run = |set: &'a PodSet| {
                (PodSetRun::of_set(set, workload::pod_of(workload, set, &set.template)), set.amendment.as_ref())
            };
            workload.pod_sets.iter().map(run).collect()
        }
        other => other.downcast().map(|pod| (PodSetRun::of_pod(pod, Pod::clone(pod)), None)).into_iter().collect(),
    };
    let namespace = if object.kind().is_namespaced() { &object.metadata().namespace } else { api.default_namespace() };
    let mut answers = Vec::new();
    for (run, amendment) in runs {
        answers.push((Trial::new(entry, object, &run, amendment).send(api, namespace).await?, run));
    }
    Ok(Checked::of_run(Some(entry), object, DryRun::of(answers)))
}

/// The results, and an error for each object that the API server would not try. It stops if that cannot be reached.
pub async fn manifests<'a>(api: &Api, input: &'a Input) -> Result<(Vec<Checked<'a>>, Vec<Error>), ApiError> {
    let (mut results, mut errors) = (Vec::new(), Vec::new());
    for entry in &input.entries {
        let (object, problems): (_, (&[_], &[_])) = match &entry.subject {
            Subject::Object { object, errors, doubts } => (object, (errors, doubts)),
            Subject::TooLarge { object, .. } => (object, (&[], &[])),
            Subject::Misnamed { metadata, finding } => {
                results.push(Checked::misnamed(entry, metadata, finding));
                continue;
            }
            Subject::Review => {
                errors.push(entry.manifest.error(
                    &Field::default(),
                    "an AdmissionReview cannot be sent to the API server: leave out --server",
                ));
                continue;
            }
        };
        match of_object(api, entry, object).await {
            Ok(mut checked) => {
                checked.add_problems(problems.0, problems.1);
                results.push(checked);
            }
            Err(NoAnswer::Api(error)) if error.code().is_none_or(|code| code == 401) => return Err(error),
            Err(why) => errors.push(entry.manifest.error(&Field::default(), &format!("cannot try its pod: {why}"))),
        }
    }
    Ok((results, errors))
}

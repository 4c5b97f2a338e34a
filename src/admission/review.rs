//! An AdmissionReview on its way in.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::workload::Before;
use super::{Decision, Fired, Snapshot, Unread, pod};
use crate::explain::{Code, Field, Finding, isolation, words};
use crate::model::{Binding, Kind, Pod, Text, Workload, WorkloadKind, nullable};
use crate::tenancy::{Mode, Standing};

/// Far deeper than any pod, its managed fields included.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// A body that cannot be answered, because it has no uid to answer with.
#[derive(Debug, thiserror::Error)]
#[error("not an AdmissionReview: {0}")]
pub struct NotAReview(String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Envelope<R> {
    api_version: Option<Text>,
    kind: Option<Text>,
    request: R,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request<'a> {
    uid: Text,
    #[serde(deserialize_with = "nullable")]
    kind: GroupKind,
    sub_resource: Option<Text>,
    name: Option<Text>,
    namespace: Option<Text>,
    operation: Text,
    #[serde(deserialize_with = "nullable")]
    user_info: User,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    dry_run: Option<bool>,
}

#[derive(Deserialize)]
struct UidOnly {
    uid: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupKind {
    group: Text,
    kind: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: Text,
    #[serde(deserialize_with = "nullable")]
    groups: Vec<Text>,
}

/// A workload's template as it was sent, unread, so that a change to any field of it shows.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawWorkload<'a> {
    #[serde(borrow)]
    spec: Option<Box<RawWorkload<'a>>>,
    #[serde(borrow)]
    job_template: Option<Box<RawWorkload<'a>>>,
    #[serde(borrow)]
    template: Option<&'a RawValue>,
    replicas: Option<i64>,
}

impl RawWorkload<'_> {
    fn template(&self) -> Option<&str> {
        self.template.map(RawValue::get).or_else(|| self.spec.as_ref().or(self.job_template.as_ref())?.template())
    }
}

pub(super) enum Subject {
    NewPod(Box<Pod>),
    PodUpdate {
        old: Box<Pod>,
        new: Box<Pod>,
    },
    Binding(Binding),
    Workload {
        kind: WorkloadKind,
        workload: Box<Workload>,
        before: Option<Before>,
    },
    /// Anything that berth has no say in: a delete, another kind, a real mirror pod.
    Other,
    /// `guarded` unless the object is a workload, on which isolation does not depend.
    Unreadable {
        problem: String,
        guarded: bool,
    },
}

pub struct Review {
    pub(super) api_version: Text,
    pub uid: Text,
    /// One of the few kinds that berth judges, or `Other`.
    pub kind: &'static str,
    pub namespace: Text,
    pub name: Text,
    pub dry_run: bool,
    pub(super) subject: Subject,
}

/// serde skips what it does not read without recursion, so this limit is for clarity rather than safety.
fn is_too_deep(body: &[u8]) -> bool {
    // Counting is much faster than scanning, and an ordinary review has fewer brackets than the limit.
    let opens = body.chunks(255).map(|run| usize::from(run.iter().map(|b| u8::from(b | 0x20 == b'{')).sum::<u8>()));
    if opens.sum::<usize>() <= MAX_DEPTH {
        return false;
    }
    let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
    body.iter().any(|byte| {
        match (std::mem::take(&mut escaped), quoted, byte) {
            (false, true, b'\\') => escaped = true,
            (false, _, b'"') => quoted = !quoted,
            (_, false, b'{' | b'[') => depth += 1,
            (_, false, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

fn decode<'a, T: Deserialize<'a>>(field: &str, raw: Option<&'a RawValue>) -> Result<T, String> {
    let text = raw.map(RawValue::get).filter(|text| text.starts_with('{'));
    let text = text.ok_or_else(|| format!("request.{field} is missing or is not an object"))?;
    serde_json::from_str(text).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
            .map_err(|error| format!("request.{field}.{error}"))
    })
}

impl Request<'_> {
    /// Anyone can write the annotation, but only a node can act under its own name.
    fn is_mirror_pod(&self, pod: &Pod) -> bool {
        pod.metadata.annotations().mirror.is_some()
            && !pod.spec.node_name.is_empty()
            && self.user_info.username.strip_prefix("system:node:") == Some(&pod.spec.node_name)
            && self.user_info.groups.iter().any(|group| group == "system:nodes")
    }

    fn subject(&self, kind: Option<Kind>, is_binding: bool) -> Result<Subject, String> {
        let whole = self.sub_resource.as_ref().is_none_or(|name| name.is_empty());
        Ok(match (kind, self.operation.as_str()) {
            _ if self.kind.kind.is_empty() => return Err("request.kind is missing".to_owned()),
            (_, "") => return Err("request.operation is missing".to_owned()),
            (_, "CREATE") if is_binding => Subject::Binding(decode("object", self.object)?),
            (Some(Kind::Pod), "CREATE") if whole => match decode::<Box<Pod>>("object", self.object)? {
                pod if self.is_mirror_pod(&pod) => Subject::Other,
                pod => Subject::NewPod(pod),
            },
            (Some(Kind::Pod), "UPDATE") if whole => {
                Subject::PodUpdate { new: decode("object", self.object)?, old: decode("oldObject", self.old_object)? }
            }
            (Some(Kind::Workload(kind)), operation @ ("CREATE" | "UPDATE")) if whole => {
                let before = (operation == "UPDATE").then(|| self.before()).transpose()?;
                Subject::Workload { kind, workload: decode("object", self.object)?, before }
            }
            _ => Subject::Other,
        })
    }

    fn before(&self) -> Result<Before, String> {
        let (old, new): (RawWorkload, RawWorkload) =
            (decode("oldObject", self.old_object)?, decode("object", self.object)?);
        let replicas = old.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
        Ok(Before { same_template: old.template() == new.template(), replicas })
    }
}

impl Review {
    /// Succeeds whenever the body has a uid. Any other fault in it becomes the decision's reason.
    pub fn parse(body: &[u8]) -> Result<Self, NotAReview> {
        let text = std::str::from_utf8(body).map_err(|error| NotAReview(error.to_string()))?;
        let whole = match is_too_deep(body) {
            true => Err(format!("it is nested more than {MAX_DEPTH} levels deep")),
            false => serde_json::from_str::<Envelope<Request>>(text).map_err(|error| error.to_string()),
        };
        let (envelope, problem) = match whole {
            Ok(envelope) => (envelope, None),
            Err(problem) => {
                let Ok(Envelope { api_version, kind, request: UidOnly { uid } }) = serde_json::from_str(text) else {
                    return Err(NotAReview(words::quote(&problem).into_owned()));
                };
                (Envelope { api_version, kind, request: Request { uid, ..Request::default() } }, Some(problem))
            }
        };
        if let Some(kind) = envelope.kind.filter(|kind| kind != "AdmissionReview") {
            return Err(NotAReview(format!("its kind is {}", words::quote(&kind))));
        }
        if envelope.request.uid.is_empty() {
            return Err(NotAReview("it has no request.uid".to_owned()));
        }
        Ok(Self::of(envelope.api_version, envelope.request, problem))
    }

    fn of(api_version: Option<Text>, request: Request, problem: Option<String>) -> Self {
        let kind = Kind::find(&request.kind.group, &request.kind.kind)
            .filter(|kind| matches!(kind, Kind::Pod | Kind::Workload(_)));
        let is_binding = request.kind.group.is_empty() && request.kind.kind == "Binding";
        let guarded = !matches!(kind, Some(Kind::Workload(_)));
        let subject = problem.map_or_else(|| request.subject(kind, is_binding), Err);
        let mut subject = subject.unwrap_or_else(|problem| Subject::Unreadable { problem, guarded });

        let mut namespace = request.namespace.unwrap_or_default();
        let mut name = request.name.unwrap_or_default();
        let metadata = match &mut subject {
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => Some(&mut pod.metadata),
            Subject::Binding(binding) => Some(&mut binding.metadata),
            Subject::Workload { workload, .. } => Some(&mut workload.metadata),
            Subject::Other | Subject::Unreadable { .. } => None,
        };
        if let Some(metadata) = metadata {
            // The request's namespace is the one that the user was authorized for.
            if namespace.is_empty() {
                namespace = metadata.namespace.clone()
            } else {
                metadata.namespace = namespace.clone()
            }
            if name.is_empty() {
                name = metadata.display_name().clone();
            }
        }
        Self {
            api_version: api_version
                .filter(|version| version == "admission.k8s.io/v1beta1")
                .unwrap_or(Text::new_static("admission.k8s.io/v1")),
            uid: request.uid,
            kind: kind.map_or(if is_binding { "Binding" } else { "Other" }, |kind| kind.info().name),
            namespace,
            name,
            dry_run: request.dry_run.unwrap_or(false),
            subject,
        }
    }

    /// `unread` is what berth needed to read live and could not.
    pub fn decide(&self, snapshot: &Snapshot, phase: Phase, fired: Fired, unread: Option<Unread>) -> Decision {
        let mut standing = snapshot.standing(&self.namespace);
        // A trial registration has no mutator, so enforcing behind it would deny every tenant's pod as unpinned. That
        // is the state while an upgrade has reached the policy and not yet the registrations.
        if fired == Fired::Trial && standing.mode == Mode::Enforce {
            standing.mode = Mode::Warn;
        }
        let mut decision = match unread {
            _ if standing.exempt => Decision::admit(standing.mode),
            Some(Unread::Namespace) => Decision::refuse(Mode::Enforce, isolation::retry("namespace", &self.namespace)),
            Some(Unread::Node(name)) => Decision::refuse(standing.mode, isolation::retry("node", &name)),
            Some(Unread::Harmless) => Decision::admit(standing.mode),
            None => self.decide_in(snapshot, &standing, phase),
        };
        if let Subject::NewPod(pod) = &self.subject
            && self.dry_run
            && pod.metadata.annotations().probe.is_some()
        {
            decision.findings.push(Finding::new(
                Code::Probe,
                Field::default(),
                format!("probe reached {}", phase.as_str()),
            ));
        }
        decision
    }

    fn decide_in(&self, snapshot: &Snapshot, standing: &Standing, phase: Phase) -> Decision {
        match (&self.subject, phase) {
            (Subject::NewPod(pod), Phase::Mutate) => {
                Decision::patched(standing, &pod::additions(standing, pod), pod, "")
            }
            (Subject::NewPod(pod), Phase::Validate) => snapshot.validate_pod(standing, pod),
            (Subject::PodUpdate { old, new }, Phase::Validate) => Decision::checked(
                standing,
                standing.admit_update(&old.spec, &new.spec, snapshot.node(&new.spec.node_name)),
            ),
            (Subject::Binding(Binding { target, .. }), Phase::Validate) => {
                Decision::checked(standing, standing.admit_binding(&target.name, snapshot.node(&target.name)))
            }
            (Subject::Workload { kind: WorkloadKind::DaemonSet, workload, before }, Phase::Mutate) => {
                let template =
                    workload.template().filter(|_| before.as_ref().is_none_or(|before| !before.same_template));
                template
                    .map_or(Decision::admit(standing.mode), |template| snapshot.mutate_daemon_set(standing, template))
            }
            (Subject::Workload { kind, workload, before }, Phase::Validate) => {
                snapshot.validate_workload(standing, *kind, workload, before.as_ref())
            }
            (Subject::Unreadable { problem, guarded }, _) => {
                let text = format!("berth cannot read this review: {}", words::quote(problem));
                let mut decision =
                    Decision::refuse(standing.mode, Finding::new(Code::Unreadable, Field::default(), text));
                decision.findings.extend(decision.refusal.take_if(|_| !guarded));
                decision
            }
            _ => Decision::admit(standing.mode),
        }
    }
}

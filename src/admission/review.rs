//! An AdmissionReview on its way in.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::workload::Before;
use crate::explain::words;
use crate::model::{Binding, Kind, Pod, Text, Workload, WorkloadKind, nullable};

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

/// `O` is the object: unread, or already decoded as a pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "O: Deserialize<'de> + Default"))]
struct Request<'a, O = Option<&'a RawValue>> {
    uid: Text,
    #[serde(deserialize_with = "nullable")]
    kind: GroupKind,
    sub_resource: Option<Text>,
    name: Option<Text>,
    namespace: Option<Text>,
    operation: Text,
    #[serde(deserialize_with = "nullable")]
    user_info: User,
    object: O,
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

impl<O> Request<'_, O> {
    fn kind(&self) -> Option<Kind> {
        Kind::find(&self.kind.group, &self.kind.kind).filter(|kind| matches!(kind, Kind::Pod | Kind::Workload(_)))
    }

    fn is_binding(&self) -> bool {
        self.kind.group.is_empty() && self.kind.kind == "Binding"
    }

    /// Whether the request is for the object itself, and not for a subresource of it.
    fn is_whole(&self) -> bool {
        self.sub_resource.as_ref().is_none_or(|name| name.is_empty())
    }

    fn creates_a_pod(&self) -> bool {
        self.kind() == Some(Kind::Pod) && self.operation == "CREATE" && self.is_whole()
    }

    /// Anyone can write the mirror annotation, but only a node can act under its own name.
    fn new_pod(&self, pod: Box<Pod>) -> Subject {
        let is_mirror = pod.metadata.annotations().mirror.is_some()
            && !pod.spec.node_name.is_empty()
            && self.user_info.username.strip_prefix("system:node:") == Some(&pod.spec.node_name)
            && self.user_info.groups.iter().any(|group| group == "system:nodes");
        if is_mirror { Subject::Other } else { Subject::NewPod(pod) }
    }
}

impl Request<'_> {
    fn subject(&self) -> Result<Subject, String> {
        Ok(match (self.kind(), self.operation.as_str()) {
            _ if self.kind.kind.is_empty() => return Err("request.kind is missing".to_owned()),
            (_, "") => return Err("request.operation is missing".to_owned()),
            _ if self.creates_a_pod() => self.new_pod(decode("object", self.object)?),
            (_, "CREATE") if self.is_binding() => Subject::Binding(decode("object", self.object)?),
            (Some(Kind::Pod), "UPDATE") if self.is_whole() => {
                Subject::PodUpdate { new: decode("object", self.object)?, old: decode("oldObject", self.old_object)? }
            }
            (Some(Kind::Workload(kind)), operation @ ("CREATE" | "UPDATE")) if self.is_whole() => {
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

type PodEnvelope<'a> = Envelope<Request<'a, Option<Box<Pod>>>>;

/// Nearly every review is of a new pod, so it is first read as one, in a single pass. Any other is read again, with
/// its object set aside until its kind is known.
fn read_new_pod(text: &str) -> Option<(PodEnvelope<'_>, Subject)> {
    let mut envelope: PodEnvelope = serde_json::from_str(text).ok()?;
    let pod = envelope
        .request
        .object
        .take()
        .filter(|pod| envelope.request.creates_a_pod() && !pod.spec.containers.is_empty())?;
    let subject = envelope.request.new_pod(pod);
    Some((envelope, subject))
}

impl Review {
    /// Succeeds whenever the body has a uid. Any other fault in it becomes the decision's reason.
    pub fn parse(body: &[u8]) -> Result<Self, NotAReview> {
        let text = std::str::from_utf8(body).map_err(|error| NotAReview(error.to_string()))?;
        let problem = if is_too_deep(body) {
            format!("it is nested more than {MAX_DEPTH} levels deep")
        } else if let Some((envelope, subject)) = read_new_pod(text) {
            return Self::of(envelope, Ok(subject));
        } else {
            match serde_json::from_str::<Envelope<Request>>(text) {
                Ok(envelope) => {
                    let subject = envelope.request.subject();
                    return Self::of(envelope, subject);
                }
                Err(error) => error.to_string(),
            }
        };
        let Ok(Envelope { api_version, kind, request: UidOnly { uid } }) = serde_json::from_str(text) else {
            return Err(NotAReview(words::quote(&problem).into_owned()));
        };
        Self::of(Envelope { api_version, kind, request: Request::<()> { uid, ..Request::default() } }, Err(problem))
    }

    fn of<O>(envelope: Envelope<Request<O>>, subject: Result<Subject, String>) -> Result<Self, NotAReview> {
        let Envelope { api_version, kind, request } = envelope;
        if let Some(kind) = kind.filter(|kind| kind != "AdmissionReview") {
            return Err(NotAReview(format!("its kind is {}", words::quote(&kind))));
        }
        if request.uid.is_empty() {
            return Err(NotAReview("it has no request.uid".to_owned()));
        }
        let (kind, is_binding) = (request.kind(), request.is_binding());
        let guarded = !matches!(kind, Some(Kind::Workload(_)));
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
        Ok(Self {
            api_version: api_version
                .filter(|version| version == "admission.k8s.io/v1beta1")
                .unwrap_or(Text::new_static("admission.k8s.io/v1")),
            uid: request.uid,
            kind: kind.map_or(if is_binding { "Binding" } else { "Other" }, |kind| kind.info().name),
            namespace,
            name,
            dry_run: request.dry_run.unwrap_or(false),
            subject,
        })
    }
}

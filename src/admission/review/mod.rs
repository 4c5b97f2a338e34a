//! An AdmissionReview on its way in.

pub mod custom;
pub mod dispatch;
pub mod freshness;
pub mod response;
pub mod sender;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::workload::Before;
use super::workload::daemon_set::StoredTemplate;
use crate::explain::words;
use crate::model::limits::{Limit, Undecoded};
use crate::model::{
    Binding, Decoder, Kind, Pod, PodSpec, Pods, Replicas, Text, Workload, WorkloadKind, at_once, limits, nullable, raw,
};
use crate::tenancy::RECORD_ANNOTATION;

/// Far deeper than any pod, its managed fields included.
const MAX_DEPTH: usize = 200;
/// In bytes, for an update to a pod that is past a limit.
const MAX_CHANGED_TOLERATIONS: usize = 1 << 20;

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
#[serde(expecting = "a JSON object")]
struct Envelope<R> {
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

/// Why a review that can be answered cannot be judged.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("request.{0} is missing")]
    Missing(&'static str),
    #[error("request.{0} is missing or is not an object")]
    NotAnObject(&'static str),
    #[error("request.{0}.{1}")]
    Object(&'static str, String),
    #[error(transparent)]
    Envelope(serde_json::Error),
    #[error("it has more than {0}")]
    TooLarge(Limit),
}

pub(super) enum Subject {
    NewPod(Box<Pod>),
    PodUpdate {
        old: Box<Pod>,
        new: Box<Pod>,
        /// How many tolerations both have before those that are here.
        left_out: usize,
    },
    Binding(Binding),
    /// An update of a pod's status that gives it this `nominatedNodeName`.
    Nomination(Text),
    Workload {
        workload: Box<Workload>,
        before: Option<Before>,
    },
    /// The JSON of a custom resource, unless that is too large. How to read it depends on the policy.
    Custom(Option<Box<str>>),
    /// Anything that berth has no say in: a delete, another kind, a real mirror pod.
    Other,
    Unreadable {
        problem: Unreadable,
        kind: Option<Kind>,
    },
}

pub struct Review {
    pub uid: Text,
    /// One of the few kinds that berth judges, or `Other`.
    pub kind: &'static str,
    pub namespace: Text,
    pub name: Text,
    /// Who sends the request.
    pub user: Text,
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

/// `field` is the name under which the request holds `raw`.
fn decode<'a, T: Decoder<'a>>(
    field: &'static str,
    raw: Option<&'a RawValue>,
    decoder: T,
) -> Result<T::Output, Unreadable> {
    let text = raw.map(RawValue::get).filter(|text| text.starts_with('{')).ok_or(Unreadable::NotAnObject(field))?;
    match limits::decode_json(&decoder, text) {
        Ok(decoded) => Ok(decoded),
        Err(Undecoded::TooLarge(limit)) => Err(Unreadable::TooLarge(limit)),
        Err(Undecoded::Invalid(_)) => {
            // Tracking the path is slow, so it is left until there is an error to place. It stops at that same error.
            let (mut reader, mut track) = (serde_json::Deserializer::from_str(text), serde_path_to_error::Track::new());
            let decoded = decoder.decode(serde_path_to_error::Deserializer::new(&mut reader, &mut track));
            decoded.map_err(|error| {
                Unreadable::Object(field, words::quote(&format!("{}: {error}", track.path())).into_owned())
            })
        }
    }
}

/// A custom resource's group has a dot, and no built-in workload's does.
fn is_custom(group: &str) -> bool {
    group.contains('.')
}

fn text_at<'a>(object: Option<&'a RawValue>, pointer: &str) -> Option<&'a str> {
    raw::text_at(object?.get().as_bytes(), pointer)
}

/// The text of each field of a pod template, but for those that berth patches.
fn unpatched_fields(template: &str) -> Option<Vec<(&'static str, Text, &str)>> {
    let mut fields = Vec::new();
    for (pointer, patched) in [
        ("/metadata/labels", &[][..]),
        ("/metadata/annotations", &[RECORD_ANNOTATION]),
        ("/spec", &["tolerations", "affinity", "nodeSelector"]),
        ("/spec/affinity", &["nodeAffinity"]),
    ] {
        let text = raw::text_at(template.as_bytes(), pointer).unwrap_or("null");
        let mapping: Option<BTreeMap<Text, &RawValue>> = limits::decode_json(&PhantomData, text).ok()?;
        let others = mapping.into_iter().flatten().filter(|(key, _)| !patched.contains(&key.as_str()));
        fields.extend(others.map(|(key, value)| (pointer, key, value.get())));
    }
    Some(fields)
}

impl<O> Request<'_, O> {
    fn kind(&self) -> Option<Kind> {
        Kind::find(&self.kind.group, &self.kind.kind).filter(|kind| kind.has_pods())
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
    fn subject(&self) -> Result<Subject, Unreadable> {
        if self.kind.kind.is_empty() {
            return Err(Unreadable::Missing("kind"));
        }
        Ok(match (self.kind(), self.operation.as_str()) {
            (_, "") => return Err(Unreadable::Missing("operation")),
            (_, "CREATE") if self.is_binding() => Subject::Binding(decode("object", self.object, PhantomData)?),
            (Some(Kind::Pod), "CREATE") if self.is_whole() => self.new_pod(decode("object", self.object, PhantomData)?),
            (Some(Kind::Pod), "UPDATE") if self.is_whole() => match self.pod_update() {
                Err(Unreadable::TooLarge(limit)) => self.update_of_tolerations().ok_or(Unreadable::TooLarge(limit))?,
                update => update?,
            },
            (Some(Kind::Pod), "UPDATE") if self.sub_resource.as_deref() == Some("status") => self.nomination(),
            (_, "CREATE" | "UPDATE") if is_custom(&self.kind.group) && self.is_whole() => self.custom(),
            (Some(Kind::Workload(kind)), operation @ ("CREATE" | "UPDATE")) if self.is_whole() => {
                let before = if operation == "UPDATE" { Some(self.before(kind)?) } else { None };
                match decode("object", self.object, kind) {
                    Err(Unreadable::TooLarge(_)) if before.as_ref().is_some_and(|before| before.same_templates) => {
                        Subject::Other
                    }
                    workload => Subject::Workload { workload: Box::new(workload?), before },
                }
            }
            _ => Subject::Other,
        })
    }

    fn custom(&self) -> Subject {
        let keeps_its_spec =
            self.old_object.is_some() && text_at(self.old_object, "/spec") == text_at(self.object, "/spec");
        match self.object.map(RawValue::get) {
            Some(text) if !keeps_its_spec => Subject::Custom((text.len() <= custom::LARGEST).then(|| text.into())),
            _ => Subject::Other,
        }
    }

    fn nomination(&self) -> Subject {
        let [old, new] =
            [self.old_object, self.object].map(|pod| raw::name_at(pod?.get().as_bytes(), "/status/nominatedNodeName"));
        new.filter(|new| !new.is_empty() && Some(new) != old.as_ref()).map_or(Subject::Other, Subject::Nomination)
    }

    fn pod_update(&self) -> Result<Subject, Unreadable> {
        let new = decode("object", self.object, PhantomData)?;
        Ok(Subject::PodUpdate { new, old: decode("oldObject", self.old_object, PhantomData)?, left_out: 0 })
    }

    /// For a pod that is past a limit. Isolation depends only on the tolerations that an update adds, and with its
    /// affinity unread, the pod counts as neither pinned nor fenced.
    fn update_of_tolerations(&self) -> Option<Subject> {
        let [old, new] = [self.old_object, self.object].map(|pod| text_at(pod, "/spec/tolerations").unwrap_or("[]"));
        if old == new {
            return Some(Subject::Other);
        }
        let node_name = raw::name_at(self.object?.get().as_bytes(), "/spec/nodeName").unwrap_or_default();
        let [old, new] = [old, new].map(|text| limits::decode_json(&PhantomData::<Option<Vec<&RawValue>>>, text).ok());
        let [old, new] = [old?.unwrap_or_default(), new?.unwrap_or_default()];
        // The tolerations may themselves be too many, so those that are unchanged at either end are left unread.
        let is_same = |(old, new): &(&&RawValue, &&RawValue)| old.get() == new.get();
        let left_out = old.iter().zip(&new).take_while(is_same).count();
        let (old, new) = (old.get(left_out..)?, new.get(left_out..)?);
        let same_at_end = old.iter().rev().zip(new.iter().rev()).take_while(is_same).count();
        let pod_with_changed = |all: &[&RawValue]| {
            let changed = all.get(..all.len() - same_at_end)?;
            if changed.iter().map(|raw| raw.get().len()).sum::<usize>() > MAX_CHANGED_TOLERATIONS {
                return None;
            }
            let tolerations = limits::decode_json(&PhantomData, &serde_json::to_string(changed).ok()?).ok()?;
            let spec = PodSpec { node_name: node_name.clone(), tolerations, ..PodSpec::default() };
            Some(Box::new(Pod { spec, ..Pod::default() }))
        };
        Some(Subject::PodUpdate { old: pod_with_changed(old)?, new: pod_with_changed(new)?, left_out })
    }

    fn before(&self, kind: &WorkloadKind) -> Result<Before, Unreadable> {
        decode("oldObject", self.old_object, PhantomData::<IgnoredAny>)?;
        let mut before = Before { same_templates: true, replicas: 0, daemon_template: None };
        let Pods::BuiltIn { template, replicas } = kind.pods else { return Ok(before) };
        let old = text_at(self.old_object, template);
        before.same_templates = old == text_at(self.object, template);
        if replicas == Replicas::OnePerNode
            && let Some(pod) = old.and_then(|text| limits::decode_json(&PhantomData, text).ok())
        {
            let rest = old.and_then(unpatched_fields);
            let keeps_the_rest = rest.is_some() && rest == text_at(self.object, template).and_then(unpatched_fields);
            before.daemon_template = Some(Box::new(StoredTemplate { pod, keeps_the_rest }));
        }
        let count = |pointer| text_at(self.old_object, pointer).and_then(|text| text.parse().ok());
        let stated = match replicas {
            Replicas::Field(pointer) => count(pointer),
            Replicas::Job { parallelism, completions } => at_once(count(parallelism), count(completions)),
            Replicas::OnePerNode => None,
        };
        before.replicas = old.map_or(0, |_| stated.unwrap_or(1));
        Ok(before)
    }
}

type PodEnvelope<'a> = Envelope<Request<'a, Option<Box<Pod>>>>;

/// Nearly every review is of a new pod, so it is first read as one, in a single pass. Any other is read again, with
/// its object set aside until its kind is known.
fn read_new_pod(text: &str) -> Option<(PodEnvelope<'_>, Subject)> {
    if text.len() > limits::TOO_SHORT_TO_COUNT {
        return None;
    }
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
            Unreadable::TooDeep
        } else if let Some((envelope, subject)) = read_new_pod(text) {
            return Self::of(envelope, Ok(subject));
        } else {
            match limits::decode_json(&PhantomData::<Envelope<Request>>, text) {
                Ok(envelope) => {
                    let subject = envelope.request.subject();
                    return Self::of(envelope, subject);
                }
                Err(Undecoded::Invalid(error)) => Unreadable::Envelope(error),
                Err(Undecoded::TooLarge(limit)) => Unreadable::TooLarge(limit),
            }
        };
        let Ok(Envelope { kind, request: UidOnly { uid } }) = limits::decode_json(&PhantomData, text) else {
            return Err(NotAReview(words::quote(&problem.to_string()).into_owned()));
        };
        let is_custom = raw::name_at(body, "/request/kind/group").is_some_and(|group| is_custom(&group));
        let subject = if is_custom { Ok(Subject::Custom(None)) } else { Err(problem) };
        Self::of(Envelope { kind, request: Request::<()> { uid, ..Request::default() } }, subject)
    }

    fn of<O>(envelope: Envelope<Request<O>>, subject: Result<Subject, Unreadable>) -> Result<Self, NotAReview> {
        let Envelope { kind, request } = envelope;
        if let Some(kind) = kind.filter(|kind| kind != "AdmissionReview") {
            return Err(NotAReview(format!("its kind is {}", words::quote(&kind))));
        }
        if request.uid.is_empty() {
            return Err(NotAReview("it has no request.uid".to_owned()));
        }
        let (kind, is_binding) = (request.kind(), request.is_binding());
        let mut subject = subject.unwrap_or_else(|problem| Subject::Unreadable { problem, kind });

        let mut namespace = request.namespace.unwrap_or_default();
        let mut name = request.name.unwrap_or_default();
        let metadata = match &mut subject {
            Subject::NewPod(pod) | Subject::PodUpdate { new: pod, .. } => Some(&mut pod.metadata),
            Subject::Binding(binding) => Some(&mut binding.metadata),
            Subject::Workload { workload, .. } => Some(&mut workload.metadata),
            Subject::Nomination(_) | Subject::Custom(_) | Subject::Other | Subject::Unreadable { .. } => None,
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
            uid: request.uid,
            kind: kind.map_or(if is_binding { "Binding" } else { "Other" }, |kind| kind.info().name),
            namespace,
            name,
            user: request.user_info.username,
            dry_run: request.dry_run.unwrap_or(false),
            subject,
        })
    }
}

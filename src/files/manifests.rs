//! The manifests that `check` and `test` are given.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::document::Document;
use super::source::{Error, Position, Source};
use super::{lint, lists};
use crate::admission::Review;
use crate::explain::Finding;
use crate::model::custom::DeclaredKind;
use crate::model::limits::{Limit, Undecoded};
use crate::model::{
    Field, Kind, Labels, Metadata, NEW_CLAIM, Object, Pod, ResourceQuota, Text, Workload, limits, names,
};
use crate::scheduling::Interner;
use crate::state::{CachedObject, Snapshot};

pub enum Subject {
    /// A pod or a workload, with what is wrong in its spelling: errors, then doubts.
    Object {
        object: Object,
        errors: Vec<Finding>,
        doubts: Vec<Finding>,
    },
    Review,
    /// A pod or a workload that is past a limit.
    TooLarge {
        object: Object,
        limit: Limit,
    },
}

pub struct Entry {
    pub source: Arc<Source>,
    document: Document,
    pub subject: Subject,
}

#[derive(Default)]
pub struct Input {
    pub entries: Vec<Entry>,
    /// The Namespaces, LimitRanges, RuntimeClasses, pools, claims and the like among the manifests. They count for every entry.
    pub context: Vec<Object>,
    pub errors: Vec<Error>,
    /// How many documents had anything in them.
    pub documents: usize,
    pub passed_over: Vec<PassedOver>,
}

/// A file in a folder that berth has not judged.
#[derive(Clone, Debug, Serialize)]
pub struct PassedOver {
    pub file: String,
    pub reason: Reason,
    /// The command that makes manifests of it, where berth knows one.
    pub render: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotAManifest,
    /// A pipe, a device or the like.
    NotAFile,
    Chart,
    Kustomize,
    Template,
    Excluded,
}

/// How to read manifests.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// For the objects that name none.
    pub namespace: &'a str,
    /// A kustomization's, which is for the others too.
    pub imposed_namespace: Option<&'a str>,
    pub declared: &'a [DeclaredKind],
}

impl Entry {
    pub fn value(&self) -> &Value {
        &self.document.value
    }

    pub fn kind_name(&self) -> &str {
        self.document.kind_name()
    }

    pub fn position(&self, field: &Field) -> Position {
        self.document.position(field)
    }

    pub fn error(&self, field: &Field, message: &str) -> Error {
        self.document.error(field, message)
    }
}

impl Input {
    pub(super) fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.context.extend(other.context);
        self.errors.extend(other.errors);
        self.documents += other.documents;
    }

    pub fn workloads_mut(&mut self) -> impl Iterator<Item = &mut Workload> {
        self.entries.iter_mut().filter_map(|entry| match &mut entry.subject {
            Subject::Object { object: Object::Workload(workload), .. } => Some(workload.as_mut()),
            _ => None,
        })
    }

    /// Completes each workload that refers to another object, from the manifests or else from `find`.
    pub fn resolve(&mut self, mut find: impl FnMut(Kind, &str, &str) -> Option<Workload>) {
        let key = |kind: Kind, namespace: &Text, name: &Text| {
            (kind, if kind.is_namespaced() { namespace.clone() } else { Text::default() }, name.clone())
        };
        let wanted = |workload: &Workload| {
            workload.reference.as_ref().map(|to| key(Kind::Workload(to.kind), &workload.metadata.namespace, &to.name))
        };
        let mut targets: BTreeMap<_, _> =
            self.workloads_mut().filter_map(|workload| Some((wanted(workload)?, None))).collect();
        for workload in self.workloads_mut() {
            let own = key(Kind::Workload(workload.kind), &workload.metadata.namespace, &workload.metadata.name);
            targets.entry(own).and_modify(|target| *target = Some(workload.clone()));
        }
        for ((kind, namespace, name), target) in targets.iter_mut().filter(|(_, target)| target.is_none()) {
            *target = find(*kind, namespace, name);
        }
        for workload in self.workloads_mut() {
            if let Some(Some(target)) = wanted(workload).and_then(|key| targets.get(&key)) {
                workload.resolve(target);
            }
        }
    }

    /// Adds a file's manifests. A bad object hides no other, and a syntax error only those after it.
    pub fn read(&mut self, source: &Arc<Source>, reading: Reading) {
        let read = lists::each_object(source.stream(), |document| {
            match document.and_then(|mut document| Ok((self.subject(&mut document, reading)?, document))) {
                Ok((Some(subject), document)) => self.entries.push(Entry { source: source.clone(), document, subject }),
                Ok((None, _)) => {}
                Err(error) => self.errors.push(error),
            }
            Ok(())
        });
        match read {
            Ok(documents) => self.documents += documents,
            Err(error) => self.errors.push(error),
        }
    }

    fn subject(&mut self, document: &mut Document, reading: Reading) -> Result<Option<Subject>, Error> {
        let mut object = match document.kind() {
            None if document.kind_name() == "AdmissionReview" => {
                let review = Review::parse(document.value.to_string().as_bytes());
                return review
                    .map(|_| Some(Subject::Review))
                    .map_err(|error| document.error(&Field::default(), &error.to_string()));
            }
            // A manifest cannot add a node, or what a node's drivers report, to the cluster that it is checked against.
            Some(Kind::Node | Kind::CsiNode | Kind::ResourceSlice | Kind::StorageCapacity) => {
                return Ok(None);
            }
            Some(Kind::ConfigMap | Kind::DisruptionBudget) => return Ok(None),
            Some(kind) if !kind.is_custom() => document.object(kind)?,
            _ => match document.custom(reading.declared)? {
                Some(workload) => Object::Workload(Box::new(workload)),
                None => return Ok(None),
            },
        };
        match reading.imposed_namespace {
            Some(namespace) => object.move_to(namespace),
            None => object.default_namespace(reading.namespace),
        }
        let kind = object.kind();
        if !kind.has_pods() {
            self.context.push(object);
            return Ok(None);
        }
        if !kind.is_custom()
            && let Err(Undecoded::TooLarge(limit)) = limits::decode(&kind, &document.value)
        {
            return Ok(Some(Subject::TooLarge { object, limit }));
        }
        let lint::Problems { errors, doubts, .. } = lint::check(&document.value, &object);
        let (pointer, pod) = match &object {
            Object::Workload(workload) => {
                (workload.kind.template(), workload.pod_sets.first().map(|set| &set.template))
            }
            pod => (Some(""), pod.downcast::<Pod>()),
        };
        // An operator may fill in the containers.
        if let Some(pointer) = pointer
            && pod.is_none_or(|pod| errors.is_empty() && pod.spec.containers.is_empty())
        {
            let field = Field::at("/spec/containers").under(pointer);
            let hint = errors.first().map_or("Is the file truncated, or only a patch?", |error| &error.headline);
            return Err(document.error(&field, &format!("missing, so there is no pod to check. {hint}")));
        }
        Ok(Some(Subject::Object { object, errors, doubts }))
    }

    /// What the context objects mean once applied to a cluster.
    pub fn applied_context(&self, snapshot: &Snapshot) -> Vec<CachedObject> {
        let (objects, present) =
            (&snapshot.cluster.objects, |name: &str| snapshot.namespace(name).map(|each| &each.metadata));
        let mut interner = Interner::default();
        let applied = |object: &Object| {
            let mut object = object.clone();
            if let Object::Namespace(namespace) = &mut object {
                let Metadata { name, labels, annotations, .. } = &mut namespace.metadata;
                labels.insert(Text::new_static(names::NAMESPACE_NAME), name.clone());
                // `kubectl apply` leaves alone the labels that someone else set, such as the group's.
                labels.fill_from(present(name).map_or(&Labels::default(), |old| &old.labels));
                *annotations = annotations.take().or_else(|| present(name)?.annotations.clone());
            }
            let (kind, namespace, name) =
                (object.kind(), object.metadata().namespace.clone(), object.metadata().name.clone());
            match &mut object {
                // Applying one again leaves it bound, or allocated, as it is.
                Object::VolumeClaim(_) | Object::PersistentVolume(_) | Object::ResourceClaim(_)
                    if objects.contains(kind, &namespace, &name) =>
                {
                    return None;
                }
                Object::VolumeClaim(claim) => claim.status.phase = Text::new_static(NEW_CLAIM),
                Object::ResourceQuota(quota) => {
                    quota.status = objects
                        .get::<ResourceQuota>(kind, &namespace, &name)
                        .map(|old| old.status.clone())
                        .unwrap_or_default();
                }
                _ => {}
            }
            CachedObject::of(&object, &mut interner)
        };
        self.context.iter().filter_map(applied).collect()
    }
}

//! The manifests that `check` and `test` are given.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::manifest::template::Comments;
use super::manifest::{Maker, Manifest};
use super::source::{Error, Source};
use super::syntax::Detail;
use super::unjudged::{PassedOver, Unjudged};
use super::{lint, lists};
use crate::admission::Review;
use crate::explain::Finding;
use crate::model::custom::{self, DeclaredKind};
use crate::model::limits::{Limit, Undecoded};
use crate::model::{
    Amendment, Field, Kind, Labels, Metadata, NEW_CLAIM, Object, Pod, ResourceQuota, Text, Workload, group_of, limits,
    names,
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
    /// It was meant as a pod or a workload, and no API server has its `kind` in its `apiVersion`.
    Misnamed {
        metadata: Box<Metadata>,
        finding: Finding,
    },
}

pub struct Entry {
    pub manifest: Manifest,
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
    pub unjudged: Vec<Unjudged>,
    /// The objects that deploy others, such as HelmReleases.
    pub(super) releases: Vec<Manifest>,
    /// The ConfigMaps and GitRepositories, which those may name.
    pub(super) sources: Vec<Manifest>,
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
        self.manifest.value()
    }

    /// The same pod or workload with another text.
    pub fn edited(&self, value: Value, declared: &[DeclaredKind]) -> Option<Self> {
        let Subject::Object { object: old, .. } = &self.subject else { return None };
        let mut manifest = self.manifest.clone();
        manifest.document.value = value;
        let mut object = if old.kind().is_custom() {
            Object::Workload(Box::new(manifest.document.custom(declared).ok()??))
        } else {
            manifest.document.object(old.kind()).ok()?
        };
        object.move_to(&old.metadata().namespace);
        if let (Object::Workload(new), Object::Workload(old)) = (&mut object, old) {
            new.pod_sets.iter_mut().zip(&old.pod_sets).for_each(|(new, old)| new.amendment.clone_from(&old.amendment));
        }
        Some(Self { manifest, subject: Subject::Object { object, errors: Vec::new(), doubts: Vec::new() } })
    }
}

impl Input {
    pub(super) fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.context.extend(other.context);
        self.errors.extend(other.errors);
        self.documents += other.documents;
        self.unjudged.extend(other.unjudged);
    }

    /// Says that something may yet change its workloads.
    pub(super) fn amend(&mut self, amendment_of: impl Fn(&Workload) -> Option<Amendment>) {
        for workload in self.workloads_mut() {
            if let Some(amendment) = amendment_of(workload) {
                workload.pod_sets.iter_mut().for_each(|set| set.amend(amendment.clone()));
            }
        }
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
    pub fn read(&mut self, source: &Arc<Source>, maker: Maker, reading: Reading) {
        let (maker, comments) = (Arc::new(maker), Comments::of(source));
        let read = lists::each_object(source.stream(), Detail::Whole, |document| {
            let added = document.and_then(|document| {
                let own = document.value["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
                let namespace = reading.imposed_namespace.or(own).unwrap_or(reading.namespace).into();
                let template = comments.template_at(document.position(&Field::default()).line);
                self.add(
                    Manifest { source: source.clone(), document, maker: maker.clone(), template, namespace },
                    reading,
                )
            });
            self.errors.extend(added.err());
            Ok(())
        });
        match read {
            Ok(documents) => self.documents += documents,
            Err(error) => self.errors.push(error),
        }
    }

    fn add(&mut self, mut manifest: Manifest, reading: Reading) -> Result<(), Error> {
        match (group_of(manifest.document.api_version()), manifest.kind_name()) {
            kind if lint::type_name::RELEASES.contains(&kind) => self.releases.push(manifest),
            ("", "ConfigMap") | ("source.toolkit.fluxcd.io", "GitRepository") => self.sources.push(manifest),
            _ => {
                let subject = self.subject(&mut manifest, reading)?;
                self.entries.extend(subject.map(|subject| Entry { manifest, subject }));
            }
        }
        Ok(())
    }

    fn subject(&mut self, manifest: &mut Manifest, reading: Reading) -> Result<Option<Subject>, Error> {
        if let Some(finding) = lint::type_name::check(manifest.value()) {
            let (namespace, name) = (manifest.namespace.clone(), manifest.name().into());
            return Ok(Some(Subject::Misnamed {
                metadata: Box::new(Metadata { namespace, name, ..Metadata::default() }),
                finding,
            }));
        }
        let document = &mut manifest.document;
        let mut object = match document.kind() {
            None if document.kind_name() == "AdmissionReview" => {
                let review = Review::parse(document.value.to_string().as_bytes());
                return review
                    .map(|_| Some(Subject::Review))
                    .map_err(|error| document.error(&Field::default(), &error.to_string()));
            }
            // A manifest cannot add a node, or what a node's drivers report, to the cluster that it is checked against.
            // A disruption budget has no say in where a pod goes.
            Some(Kind::Node | Kind::CsiNode | Kind::ResourceSlice | Kind::StorageCapacity | Kind::DisruptionBudget) => {
                return Ok(None);
            }
            Some(kind) if !kind.is_custom() => document.object(kind)?,
            _ => match document.custom(reading.declared)? {
                Some(workload) => Object::Workload(Box::new(workload)),
                None => {
                    if custom::seems_to_run_pods(&document.value, reading.declared) {
                        let why =
                            "it seems to run pods, and berth does not know its kind: declare it in `workloadKinds`";
                        self.unjudged.push(Unjudged::of_object(manifest, why, ""));
                    }
                    return Ok(None);
                }
            },
        };
        object.move_to(&manifest.namespace);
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

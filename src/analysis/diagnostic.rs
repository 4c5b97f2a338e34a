//! Something to tell the user. A command's exit status, its baseline and every format come from one list of these.

use std::collections::BTreeSet;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::explain::Finding;
use crate::explain::words::quote;
use crate::files::{self, Place, Position, Unjudged};
use crate::model::{Code, Field, Kind, Metadata, Object, Pod, Text};
use crate::state::Inventory;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Warning,
    /// The command exits with 1.
    Error,
    /// Something could not be evaluated, and the command exits with 2.
    Fatal,
}

/// The kind of what is a whole file, and no object.
const FILE: &str = "File";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct ObjectRef {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
}

impl ObjectRef {
    /// For one that is in no namespace.
    pub fn named(kind: &str, name: &str) -> Self {
        Self::in_namespace(kind, "", name)
    }

    pub fn in_namespace(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn new(kind: &str, metadata: &Metadata) -> Self {
        Self::in_namespace(kind, &metadata.namespace, metadata.display_name())
    }

    pub fn of(object: &Object) -> Self {
        Self::new(object.type_name().1, object.metadata())
    }

    pub fn is_a_file(&self) -> bool {
        self.kind == FILE && self.namespace.is_empty()
    }

    pub fn of_kind(kind: Kind, metadata: &Metadata) -> Self {
        Self::new(kind.info().name, metadata)
    }
}

/// `Deployment shop/web`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", quote(&self.kind), quote(&self.namespace), quote(&self.name))
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub level: Level,
    pub object: ObjectRef,
    /// The code, the field, the message and the fixes.
    pub finding: Finding,
    /// Missing for an object of the cluster.
    pub place: Option<Place>,
    /// The file by which its object is known. For a rendered one that is not the file of its place.
    pub file: Text,
    /// How its object was rendered.
    pub origin: Option<String>,
    /// The value at fault, by which a baseline tells it from another finding about the same field.
    pub value: Value,
    /// The object's other faults, which would show once this one is mended.
    pub hidden: Vec<Diagnostic>,
    /// The position of its object among the command's results, since two manifests may have one name.
    pub result: Option<usize>,
    /// The group that it concerns, where that is one.
    pub group: Option<Text>,
    /// For one about a pod, the workload that the pod belongs to.
    pub owner: Option<ObjectRef>,
    /// For one about a workload, those about it and its pods that it stands for.
    pub parts: Vec<Diagnostic>,
    /// Enforce mode would deny the object for it, and the namespace is in another.
    pub is_unenforced: bool,
    /// A baseline has it, so it fails nothing.
    pub is_known: bool,
}

impl Diagnostic {
    pub fn of(object: ObjectRef, finding: Finding) -> Self {
        Self {
            level: Level::Error,
            object,
            finding,
            place: None,
            file: Text::default(),
            origin: None,
            value: Value::Null,
            hidden: Vec::new(),
            result: None,
            group: None,
            owner: None,
            parts: Vec::new(),
            is_unenforced: false,
            is_known: false,
        }
    }

    /// About an object as a whole.
    pub fn new(code: Code, object: ObjectRef, message: impl Into<String>) -> Self {
        Self::of(object, Finding::new(code, Field::default(), message))
    }

    pub fn unreadable(error: &files::Error) -> Self {
        Self {
            level: Level::Fatal,
            place: Some(Place { position: error.position, ..Place::of_file(&error.file) }),
            file: error.file.as_str().into(),
            value: files::excerpt::digest(&error.message).into(),
            ..Self::new(Code::Unreadable, ObjectRef::named(FILE, &error.file), &error.message)
        }
    }

    /// A warning, unless a program has failed.
    pub fn unjudged(Unjudged { file, place, object, why, digest, has_failed }: &Unjudged) -> Self {
        let object = object.clone().map_or(ObjectRef::named(FILE, file), |[kind, namespace, name]| ObjectRef {
            kind,
            namespace,
            name,
        });
        let (level, code) =
            if *has_failed { (Level::Fatal, Code::RenderFailed) } else { (Level::Warning, Code::NotChecked) };
        let (place, file, value) = (Some(place.clone()), file.clone(), digest.as_str().into());
        Self { level, place, file, value, ..Self::new(code, object, why) }
    }

    pub fn at_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    pub fn in_group(self, group: &Text) -> Self {
        Self { group: Some(group.clone()), ..self }
    }

    /// For one about `pod`.
    pub fn owned_as(self, inventory: &Inventory, pod: &Pod) -> Self {
        let (kind, name) = inventory.workload_of(pod);
        let owner = ObjectRef::in_namespace(kind, &pod.metadata.namespace, name);
        Self { owner: Some(owner).filter(|owner| *owner != self.object), ..self }
    }

    /// The workload of its pod, or else its own object.
    pub fn workload(&self) -> &ObjectRef {
        self.owner.as_ref().unwrap_or(&self.object)
    }

    /// Those that it stands for, or else itself.
    pub fn each_part(&self) -> &[Self] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    /// How many pods it is about.
    pub fn pods(&self) -> usize {
        let pods = self.each_part().iter().filter(|part| part.object.kind == "Pod");
        pods.map(|part| &part.object.name).collect::<BTreeSet<_>>().len()
    }

    pub fn code(&self) -> Code {
        self.finding.code
    }

    /// Whether it is about a file, or an object in one, that has not been judged.
    pub fn is_about_a_file(&self) -> bool {
        self.place.is_some() && self.result.is_none()
    }

    /// The level at which it counts, once the baseline has had its say.
    pub fn weight(&self) -> Level {
        if self.is_known { Level::Warning } else { self.level }
    }

    pub fn fails(&self) -> bool {
        self.weight() > Level::Warning
    }

    /// Its place, and the overlay or the release by which it is known, since several may share the place.
    pub fn whereabouts(&self) -> String {
        match &self.place {
            Some(place) if place.file != self.file && !self.file.is_empty() && !self.object.is_a_file() => {
                format!("{}, for {}", where_is(place), quote(&self.file))
            }
            place => place.as_ref().map(where_is).unwrap_or_default(),
        }
    }

    /// What goes before the finding's own words.
    pub fn lead(&self) -> String {
        let mode = if self.is_unenforced { "enforce mode would deny this: " } else { "" };
        match &self.place {
            Some(place) if self.object.is_a_file() => format!("{}: ", where_is(place)),
            Some(_) if self.is_about_a_file() => format!("{}: {}: ", self.whereabouts(), self.object),
            _ => format!("{}: {mode}", self.object),
        }
    }

    /// All that it says, in one or more lines.
    pub fn text(&self) -> String {
        let origin = self.origin.as_ref().map(|origin| format!("\n  note: {origin}"));
        self.lead() + &self.finding.message() + &origin.unwrap_or_default()
    }
}

/// `deploy/web.yaml:3:5`.
fn where_is(place: &Place) -> String {
    let position = place.position.map(|Position { line, column }| format!(":{line}:{column}"));
    format!("{}{}", quote(&place.file), position.unwrap_or_default())
}

/// As `audit` and `whatif` print it. The field names are public.
impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("code", &self.code())?;
        map.serialize_entry("kind", &self.object.kind)?;
        map.serialize_entry("namespace", &self.object.namespace)?;
        map.serialize_entry("name", &self.object.name)?;
        map.serialize_entry("field", &self.finding.field.to_string())?;
        map.serialize_entry("message", &self.finding.message())?;
        map.serialize_entry("pods", &self.pods())?;
        let fault = |part: &Self| (part.code(), part.finding.field.to_string());
        let others: BTreeSet<_> = self.parts.iter().map(fault).filter(|other| *other != fault(self)).collect();
        if !others.is_empty() {
            let others: Vec<_> = others.iter().map(|(code, field)| json!({"code": code, "field": field})).collect();
            map.serialize_entry("also", &others)?;
        }
        if self.is_known {
            map.serialize_entry("known", &true)?;
        }
        map.end()
    }
}

/// Those about one of a command's results. A list is in the order of its results, before those that are about none.
pub fn of_result(diagnostics: &[Diagnostic], result: usize) -> &[Diagnostic] {
    let start = diagnostics.partition_point(|each| each.result.is_some_and(|at| at < result));
    let end = diagnostics.partition_point(|each| each.result.is_some_and(|at| at <= result));
    &diagnostics[start..end]
}

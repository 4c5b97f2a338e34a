//! Putting a pod together from the fields of a custom resource.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::place::LONGEST_KEY;
use super::{Place, Reference, Unreadable};
use crate::model::{Amendment, Field, Form, Origin, PodSet, Reach};

/// The fields of a pod's spec that an operator offers under their own names.
pub const SCHEDULING_FIELDS: [&str; 6] =
    ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName", "runtimeClassName"];

/// One field can be every pod set's, so this bounds what an object takes once it is read.
const MOST_BYTES: usize = 24 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Join {
    Replace,
    /// A mapping's entries, or a list's items, go beside those that are there.
    Add,
}

#[derive(Clone)]
struct Part<'a> {
    origin: Origin,
    value: Cow<'a, Value>,
    join: Join,
}

/// A pod set in the making. A later part overrides an earlier one, and one that the object lacks does nothing.
#[derive(Clone)]
pub struct Draft<'a> {
    set: PodSet,
    parts: Vec<Part<'a>>,
}

impl<'a> Draft<'a> {
    /// A pod with nothing in it. `home` is the part of the object that describes it.
    pub fn new(name: &str, home: &Place<'a>) -> Self {
        let name = &name[..name.floor_char_boundary(LONGEST_KEY)];
        let draft = Self { set: PodSet { name: name.into(), ..PodSet::default() }, parts: Vec::new() };
        draft.part("", home, Form::Derived, Cow::Owned(Value::Null), Join::Replace)
    }

    pub fn of_template(name: &str, template: &Place<'a>) -> Self {
        Self::new(name, template).set("", template)
    }

    fn part(mut self, pointer: &str, from: &Place, form: Form, value: Cow<'a, Value>, join: Join) -> Self {
        let origin = Origin { pod: Field::at(pointer), object: from.field.clone(), form };
        self.parts.push(Part { origin, value, join });
        self
    }

    /// Gives the pod's field at a JSON Pointer the value that stands at `from`.
    pub fn set(self, pointer: &str, from: &Place<'a>) -> Self {
        if from.is_set() {
            self.part(pointer, from, Form::Same, Cow::Borrowed(from.value), Join::Replace)
        } else {
            self
        }
    }

    /// As [`Self::set`], and keeps the entries or items that the field has.
    pub fn add(self, pointer: &str, from: &Place<'a>) -> Self {
        if from.is_set() { self.part(pointer, from, Form::Same, Cow::Borrowed(from.value), Join::Add) } else { self }
    }

    /// As [`Self::add`], for a value that the operator works out from what stands at `from`.
    pub fn derive(self, pointer: &str, value: Value, from: &Place) -> Self {
        self.part(pointer, from, Form::Derived, Cow::Owned(value), Join::Add)
    }

    /// Says where a fix is to add a toleration, unless the pod has a place for them.
    pub fn tolerations_go_to(self, home: &Place<'a>) -> Self {
        let tolerations = Field::at("/spec/tolerations");
        let holds_them = |part: &Part| part.origin.form == Form::Same && tolerations.below(&part.origin.pod).is_some();
        if self.parts.iter().any(holds_them) {
            return self;
        }
        self.part(tolerations.pointer(), &home.key("tolerations"), Form::Same, Cow::Owned(Value::Null), Join::Replace)
    }

    /// Takes those of these fields that a mapping has.
    pub fn fields(mut self, names: &[&str], home: &Place<'a>) -> Self {
        if names.contains(&"tolerations") {
            self = self.tolerations_go_to(home);
        }
        let draft = self.part("/spec", home, Form::AmongOthers, Cow::Owned(Value::Null), Join::Replace);
        names.iter().fold(draft, |draft, name| draft.set(&format!("/spec/{name}"), &home.key(name)))
    }

    pub fn scheduling_fields(self, home: &Place<'a>) -> Self {
        self.fields(&SCHEDULING_FIELDS, home).set("/spec/priorityClassName", &home.key("priorityClassName"))
    }

    /// The `resources` of its main container.
    pub fn resources(self, from: &Place<'a>) -> Self {
        if !from.is_set() {
            return self;
        }
        self.derive("/spec/containers", Value::Null, from).set("/spec/containers/0/resources", from)
    }

    pub fn replicas(mut self, replicas: Option<i64>) -> Self {
        self.set.stated_replicas = replicas;
        self
    }

    /// A label that the operator gives the pod.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.set.template.metadata.labels.insert(key.into(), value.into());
        self
    }

    pub fn one_per_node(mut self) -> Self {
        self.set.one_per_node = true;
        self
    }

    pub fn takes_turns(mut self) -> Self {
        self.set.takes_turns = true;
        self
    }

    pub fn amended(mut self, reach: Reach, why: &str) -> Self {
        self.set.amend(Amendment::new(reach, why));
        self
    }

    pub fn amended_if(self, applies: bool, reach: Reach, why: &str) -> Self {
        if applies { self.amended(reach, why) } else { self }
    }

    fn finish(self) -> Result<PodSet, Unreadable> {
        let (mut set, mut pod) = (self.set, json!({}));
        for Part { origin, value, join } in self.parts {
            let origins = &mut set.origins.0;
            if value.is_null() {
                origins.push(origin);
                continue;
            }
            let below = |to: &str, from: &str| Origin {
                pod: origin.pod.child(to),
                object: if origin.form == Form::Same { origin.object.child(from) } else { origin.object.clone() },
                form: origin.form,
            };
            match (slot(&mut pod, &origin.pod), value.into_owned(), join) {
                (Some(Value::Object(present)), Value::Object(entries), Join::Add) => {
                    origins.extend(entries.keys().map(|key| below(key, key)));
                    present.extend(entries);
                }
                (Some(Value::Array(present)), Value::Array(items), Join::Add) => {
                    origins
                        .extend((0..items.len()).map(|at| below(&(present.len() + at).to_string(), &at.to_string())));
                    present.extend(items);
                }
                (Some(slot), value, _) => {
                    *slot = value;
                    origins.push(origin);
                }
                // What is in the way is of the wrong type, and decoding reports it.
                (None, ..) => {}
            }
        }
        let operators = std::mem::take(&mut set.template.metadata.labels);
        set.template = serde_path_to_error::deserialize(&pod).map_err(|error| Unreadable {
            field: set.origins.place_of(&Field::of_path(error.path())),
            message: error.inner().to_string(),
        })?;
        set.template.metadata.labels.fill_from(&operators);
        Ok(set)
    }
}

/// The value at a field, made along with its parents where it is missing. A step `0` is a list's first item.
fn slot<'v>(mut value: &'v mut Value, field: &Field) -> Option<&'v mut Value> {
    for step in field.steps() {
        if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
            *value = if step == "0" { json!([null]) } else { json!({}) };
        }
        value = match value {
            Value::Object(entries) => entries.entry(step).or_insert(Value::Null),
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?)?,
            _ => return None,
        };
    }
    Some(value)
}

/// Roughly what a copy of a value takes.
fn bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(bytes).sum(),
            Value::Object(entries) => entries.iter().map(|(key, value)| key.len() + bytes(value)).sum(),
            _ => 0,
        }
}

/// What has been found in one object.
#[derive(Default)]
pub struct PodSets {
    pub(super) found: Vec<PodSet>,
    pub(super) reference: Option<Reference>,
    pub(super) unplaced: Option<Field>,
    /// The object is whole without any.
    pub(super) may_be_none: bool,
    /// After this, nothing more is added.
    pub(super) failure: Option<Unreadable>,
    /// The JSON Pointers of the fields that have gone into some pod.
    pub(super) used: foldhash::HashSet<String>,
    bytes: usize,
}

impl PodSets {
    pub(super) const MOST: usize = 1000;

    pub fn add(&mut self, draft: Draft) {
        if self.failure.is_some() {
            return;
        }
        for Part { origin, value, join } in &draft.parts {
            let entries = value.as_object().map(serde_json::Map::len).or(value.as_array().map(Vec::len));
            let origins = if *join == Join::Add { entries.unwrap_or(1) } else { 1 };
            self.bytes += bytes(value) + origins * origin.object.pointer().len();
            if origin.form == Form::Same {
                self.used.insert(origin.object.pointer().to_owned());
            }
        }
        if self.found.len() == Self::MOST || self.bytes > MOST_BYTES {
            let message = format!("it has more than {} pod sets, or {} MiB of them", Self::MOST, MOST_BYTES >> 20);
            self.failure = Some(Unreadable { field: Field::at("/spec"), message });
            return;
        }
        match draft.finish() {
            Ok(set) => self.found.push(set),
            Err(failure) => self.failure = Some(failure),
        }
    }

    /// Says that a field which looks like a pod's has been read in another way.
    pub fn accounts_for(&mut self, place: &Place) {
        self.used.insert(place.field.pointer().to_owned());
    }

    /// Adds a whole template, if there is one.
    pub fn add_template(&mut self, name: &str, template: &Place, replicas: Option<i64>) {
        if template.exists() {
            self.add(Draft::of_template(name, template).replicas(replicas));
        }
    }

    /// Reads some pod sets, and changes each of them.
    pub fn add_each(&mut self, read: impl FnOnce(&mut Self), change: impl FnMut(&mut PodSet)) {
        let first = self.found.len();
        read(self);
        self.found.iter_mut().skip(first).for_each(change);
    }
}

//! A file as a flat run of objects, whatever its syntax and however they are wrapped in lists.

use serde::Deserializer;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Error, Source, json, scalar, yaml};
use crate::explain::{Field, words};
use crate::model::{Kind, Object};

/// serde_json's limit, which YAML is held to as well.
pub const MAX_DEPTH: usize = 128;

/// Where a value and its children stand in the file. A mapping's entry stands where its key does.
#[derive(Clone, Debug)]
pub struct Places {
    pub offset: usize,
    /// In the value's own order.
    pub children: Vec<Places>,
    /// In JSON the children are looked up in the text when they are wanted.
    is_json: bool,
}

impl Places {
    pub fn at(offset: usize) -> Self {
        Self { offset, children: Vec::new(), is_json: false }
    }

    pub fn json(offset: usize) -> Self {
        Self { is_json: true, ..Self::at(offset) }
    }
}

pub enum Piece {
    /// One of the `items` of the next document.
    Item,
    /// A document, less the items that were handed over.
    Document,
}

pub type Sink<'a> = dyn FnMut(Piece, Value, Places) -> Result<(), Error> + 'a;

#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    places: Places,
}

/// Calls `sink` with each document and list item, in the file's order.
fn pieces(source: &Source, sink: &mut Sink) -> Result<(), Error> {
    if !source.text.trim_start().starts_with(['{', '[']) {
        return yaml::read(source, sink);
    }
    match json::split(source) {
        Ok(documents) => json::read(source, documents, sink),
        // YAML's flow style begins the same way. Where it is neither, JSON is what was meant if the first key is quoted.
        Err(not_json) if not_json.message.ends_with("truncated") => Err(not_json),
        Err(not_json) => match yaml::read(source, &mut |_, _, _| Ok(())) {
            Ok(()) => yaml::read(source, sink),
            Err(_) if source.text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"') => {
                Err(not_json)
            }
            Err(not_yaml) => Err(not_yaml),
        },
    }
}

/// The one document of a file that is not a Kubernetes object.
pub fn only_document(source: &Source) -> Result<Document, Error> {
    let mut found = None;
    pieces(source, &mut |piece, value, places| match (piece, &found) {
        (Piece::Item, _) => Ok(()),
        _ if value.is_null() => Ok(()),
        (_, Some(_)) => Err(source.error(places.offset, "expected one document, and this is a second")),
        (_, None) => {
            found = Some(Document { value, places });
            Ok(())
        }
    })?;
    found.ok_or_else(|| Error::in_file(&source.name, "it is empty"))
}

/// Calls `visit` with each object of a file, or with why something in it is no object. A list's own document comes
/// after its items. Returns how many documents there were.
pub fn each_object(
    source: &Source,
    mut visit: impl FnMut(Result<Document, Error>) -> Result<(), Error>,
) -> Result<usize, Error> {
    // The items of a `NodeList` from the API have no kind, and the list's own may come after them.
    let mut kindless = Vec::new();
    let mut count = 0;
    pieces(source, &mut |piece, value, places| {
        let document = Document { value, places };
        match piece {
            _ if document.value.is_null() => Ok(()),
            Piece::Item if document.kind_name().is_empty() || !kindless.is_empty() => {
                kindless.push(document);
                Ok(())
            }
            Piece::Item => unwrap(source, document, &mut visit),
            Piece::Document => {
                count += 1;
                kindless.drain(..).try_for_each(|item| unwrap(source, document.adopt(item), &mut visit))?;
                unwrap(source, document, &mut visit)
            }
        }
    })?;
    Ok(count)
}

fn unwrap(
    source: &Source,
    mut document: Document,
    visit: &mut impl FnMut(Result<Document, Error>) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Some(flaw) = document.flaw() {
        return visit(Err(source.error(document.places.offset, flaw)));
    }
    let pointer = match &document.value {
        Value::Array(_) => "",
        Value::Null => return Ok(()),
        _ if document.is_list() => "/items",
        _ => return visit(Ok(document)),
    };
    let field = Field::at(pointer);
    let length = document.value.pointer(pointer).and_then(Value::as_array).map_or(0, Vec::len);
    let places = document.places_of_items(source, &field, length);
    let items = document.value.pointer_mut(pointer).and_then(Value::as_array_mut).map(std::mem::take);
    for (value, places) in items.into_iter().flatten().zip(places) {
        unwrap(source, document.adopt(Document { value, places }), visit)?;
    }
    if pointer.is_empty() { Ok(()) } else { visit(Ok(document)) }
}

impl Document {
    fn text(&self, key: &str) -> &str {
        self.value.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn kind_name(&self) -> &str {
        self.text("kind")
    }

    pub fn api_version(&self) -> &str {
        self.text("apiVersion")
    }

    pub fn kind(&self) -> Option<Kind> {
        Kind::of(self.api_version(), self.kind_name())
    }

    pub fn is_list(&self) -> bool {
        self.kind_name() == "List" || (self.kind_name().ends_with("List") && self.value.get("items").is_some())
    }

    /// Why this is neither an object nor a list of them.
    fn flaw(&self) -> Option<String> {
        let (name, version) = (self.kind_name(), self.api_version());
        let is_meant =
            |kind: &Kind| kind.info().name.eq_ignore_ascii_case(name) && Kind::of(version, kind.info().name).is_some();
        Some(match &self.value {
            Value::Array(_) | Value::Null => return None,
            Value::Object(_) if name.is_empty() => {
                "this is no Kubernetes object: it has no `kind`. Is the file truncated?".to_owned()
            }
            Value::Object(_) if version.is_empty() => "this object has no `apiVersion`".to_owned(),
            Value::Object(_) if self.kind().is_some() => return None,
            Value::Object(_) => {
                format!("there is no kind {name}: write {}", Kind::ALL.into_iter().find(is_meant)?.info().name)
            }
            _ => "this is no Kubernetes object: expected a mapping with `apiVersion` and `kind`".to_owned(),
        })
    }

    /// Decodes an object. Only if that fails is it searched for what Go's decoder would let through.
    pub fn object(&mut self, source: &Source, kind: Kind) -> Result<Object, Error> {
        Object::decode(kind, &self.value).or_else(|_| {
            as_go_reads(&mut self.value, "");
            self.decode(source, kind)
        })
    }

    /// Gives an item without a kind that of this list.
    fn adopt(&self, mut item: Self) -> Self {
        let kind = self.kind_name().strip_suffix("List").filter(|kind| !kind.is_empty() && item.kind_name().is_empty());
        if let (Some(kind), Some(fields)) = (kind, item.value.as_object_mut()) {
            fields.insert("apiVersion".to_owned(), self.api_version().into());
            fields.insert("kind".to_owned(), kind.into());
        }
        item
    }

    fn places_of(&self, field: &Field) -> &Places {
        let (mut value, mut places) = (&self.value, &self.places);
        for step in field.steps() {
            let child = match value {
                Value::Object(entries) => {
                    entries.iter().enumerate().find(|(_, (key, _))| **key == step).map(|(at, (_, child))| (at, child))
                }
                _ => step.parse().ok().and_then(|at: usize| Some((at, value.get(at)?))),
            };
            match child.and_then(|(at, child)| Some((child, places.children.get(at)?))) {
                Some(found) => (value, places) = found,
                None => break,
            }
        }
        places
    }

    fn places_of_items(&self, source: &Source, list: &Field, length: usize) -> Vec<Places> {
        if !self.places.is_json {
            return self.places_of(list).children.clone();
        }
        json::item_offsets(source, self.locate(source, list)).into_iter().take(length).map(Places::json).collect()
    }

    /// The offset of a field, or of the nearest one above it that the file has.
    pub fn locate(&self, source: &Source, field: &Field) -> usize {
        if self.places.is_json {
            json::locate(source, self.places.offset, field.steps())
        } else {
            self.places_of(field).offset
        }
    }

    pub fn error(&self, source: &Source, field: &Field, message: &str) -> Error {
        let place = if field.pointer().is_empty() { String::new() } else { format!("{field}: ") };
        source.error(self.locate(source, field), format!("{place}{}", words::shorten(message, 600)))
    }

    /// Decodes the document, and on failure says which field is at fault and how to mend it.
    pub fn decode<'a, T>(&'a self, source: &Source, decoder: impl Decoder<'a, Output = T>) -> Result<T, Error> {
        decoder.decode(&self.value).or_else(|_| {
            let mut track = serde_path_to_error::Track::new();
            decoder.decode(serde_path_to_error::Deserializer::new(&self.value, &mut track)).map_err(|error| {
                let field = track.path().iter().fold(Field::default(), |field, segment| match segment {
                    Segment::Seq { index } => field.child(&index.to_string()),
                    Segment::Map { key } => field.child(key),
                    Segment::Enum { .. } | Segment::Unknown => field,
                });
                self.error(source, &field, &advise(&error.to_string(), self.value.pointer(field.pointer())))
            })
        })
    }
}

/// A `null` in a list, as Helm writes for an item that is switched off, is an empty item, and `80.0` is 80.
fn as_go_reads(value: &mut Value, key: &str) {
    let holds_strings =
        matches!(key, "values" | "namespaces" | "matchLabelKeys" | "mismatchLabelKeys" | "args" | "command");
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, child)| as_go_reads(child, key)),
        Value::Array(items) => items.iter_mut().for_each(|item| match item {
            Value::Null if holds_strings => *item = "".into(),
            Value::Null => *item = serde_json::Map::new().into(),
            _ => as_go_reads(item, ""),
        }),
        Value::Number(number) => *value = scalar::resolve(&number.to_string()),
        _ => {}
    }
}

/// A way to decode a document that works with any deserializer.
pub trait Decoder<'de> {
    type Output;
    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<Self::Output, D::Error>;
}

impl<'de> Decoder<'de> for Kind {
    type Output = Object;

    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<Object, D::Error> {
        Object::decode(*self, from)
    }
}

impl<'de, T: serde::Deserialize<'de>> Decoder<'de> for std::marker::PhantomData<T> {
    type Output = T;

    fn decode<D: Deserializer<'de>>(&self, from: D) -> Result<T, D::Error> {
        T::deserialize(from)
    }
}

/// serde's message, or a better one for the usual mistakes.
fn advise(message: &str, value: Option<&Value>) -> String {
    match value {
        Some(Value::Bool(_)) if message.contains("expected a string") => {
            "YAML reads an unquoted yes, no, y, n, on, off, true or false as a boolean, and this must be a string: quote it".to_owned()
        }
        Some(Value::Number(number)) if message.contains("expected a string") => {
            format!("this is read as the number {number}, and it must be a string: quote it")
        }
        _ if message.starts_with("unknown field") || message.starts_with("unknown variant") => {
            let mut names = message.split('`').skip(1).step_by(2);
            let written = names.next().unwrap_or_default().to_lowercase();
            let likeness = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
            let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
            let (unknown, expected) = message.split_once(", expected").unwrap_or((message, ""));
            format!("{}; did you mean `{nearest}`? Expected{expected}", unknown.replace("variant", "value"))
        }
        _ => message.to_owned(),
    }
}

//! YAML events to JSON values: aliases, merge keys and positions, within fixed budgets.

use std::io::{BufRead, ErrorKind};
use std::sync::Arc;

use foldhash::HashMap;
use granit_parser::{Event, Marker, Options, Parser, ScalarStyle};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::places::{MAX_DEPTH, Part, Places, PositionTree, Sink};
use super::scalar;
use super::unread::{Detail, is_unread};
use super::yaml_input::{DASH_STAND_IN, InputState, Lines};
use crate::files::source::{Error, Position};

/// Aliases may add this many bytes to a file's meaning, and ten times the text that has been read besides.
const ALIAS_BUDGET: usize = 8 << 20;
/// What a value weighs beside its text.
const NODE_WEIGHT: usize = 64;
/// A repeated key's place is looked up by a scan, so in a larger mapping it keeps that of the first.
const MOST_SCANNED_KEYS: usize = 256;

#[derive(Clone)]
struct Node {
    value: Value,
    places: PositionTree,
    weight: usize,
    height: usize,
}

/// What becomes of the items of a list as they are read.
#[derive(PartialEq, Eq)]
enum Items {
    Keep,
    HandOver,
}

struct Reader<'a, 's> {
    file: &'a str,
    /// Where the parser's input begins in the file.
    start: Position,
    parser: Parser<'a, Lines<'a>>,
    input: &'a InputState,
    anchors: HashMap<usize, Arc<Node>>,
    /// How many characters have been parsed.
    parsed: usize,
    /// The weight that anchors and aliases have added.
    expanded: usize,
    detail: Detail,
    is_in_a_pod_or_node: bool,
    sink: &'s mut Sink<'s>,
}

pub fn read(file: &str, text: &mut dyn BufRead, start: Position, detail: Detail, sink: &mut Sink) -> Result<(), Error> {
    let (mut options, input) = (Options::default(), &InputState::default());
    options.set_emit_comments(false);
    let parser = Parser::with_options(Lines::new(text, input), options);
    Reader {
        file,
        start,
        parser,
        input,
        anchors: HashMap::default(),
        parsed: 0,
        expanded: 0,
        detail,
        is_in_a_pod_or_node: false,
        sink,
    }
    .documents()
}

/// The value that a text is, unless it is no YAML or has items to hand over.
pub fn one_value(mut text: &[u8], start: Position) -> Option<(Value, Places)> {
    let mut found = Vec::new();
    read("", &mut text, start, Detail::Whole, &mut |_, value, places| {
        found.push((value, places));
        Ok(())
    })
    .ok()?;
    found.pop().filter(|_| found.is_empty())
}

impl<'a> Reader<'a, '_> {
    fn documents(&mut self) -> Result<(), Error> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (event, position) if event.is_node() => {
                    let Node { value, places, .. } = self.node(event, position, "", 0)?;
                    (self.sink)(Part::Document, value, Places::Yaml(places))?;
                    self.anchors.clear();
                }
                _ => {}
            }
        }
    }

    fn position(&self, marker: &Marker) -> Position {
        let first_column = if marker.line() == 1 { self.start.column } else { 1 };
        Position { line: self.start.line + marker.line().saturating_sub(1), column: first_column + marker.col() }
    }

    fn error(&self, position: Position, message: impl std::fmt::Display) -> Error {
        Error::at(self.file, position, message)
    }

    fn too_deep(&self, position: Position) -> Error {
        self.error(position, format!("it is nested more than {MAX_DEPTH} levels deep"))
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Error> {
        let next = self.parser.next_event();
        match (self.input.failure.take(), next) {
            (Some((lines, error)), _) if error.kind() == ErrorKind::InvalidData => {
                Err(Error::not_text(self.file, self.start.line + lines))
            }
            (Some((_, error)), _) => Err(Error::in_file(self.file, error)),
            (None, Some(Ok((event, span)))) => {
                self.parsed = span.end.index();
                Ok((event, self.position(&span.start)))
            }
            (None, Some(Err(error))) if *error.kind() == granit_parser::ErrorKind::RecursionLimitExceeded => {
                Err(self.too_deep(self.position(error.marker())))
            }
            (None, Some(Err(error))) => {
                let hint = if self.input.has_template_marks.get() {
                    "; if this is a Helm template, render it first"
                } else {
                    ""
                };
                Err(self.error(self.position(error.marker()), format!("invalid YAML: {}{hint}", error.info())))
            }
            (None, None) => Err(Error::in_file(self.file, "invalid YAML: it ends too soon")),
        }
    }

    fn spend(&mut self, node: &Node, position: Position) -> Result<(), Error> {
        self.expanded = self.expanded.saturating_add(node.weight);
        if self.expanded > ALIAS_BUDGET.saturating_add(self.parsed.saturating_mul(10)) {
            return Err(self.error(position, "its aliases expand too far: this looks like an alias bomb"));
        }
        Ok(())
    }

    /// Reads past a value. What has an anchor is built all the same, for the sake of its aliases.
    fn skip(&mut self, depth: usize) -> Result<(), Error> {
        let mut open = 0_usize;
        loop {
            match self.next()? {
                (event, position) if event.anchor_id().is_some() || depth + open > MAX_DEPTH => {
                    self.node(event, position, "", depth + open)?;
                }
                (Event::SequenceStart(..) | Event::MappingStart(..), _) => open += 1,
                (Event::SequenceEnd | Event::MappingEnd, _) => open = open.saturating_sub(1),
                _ => {}
            }
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// `parent` is the nearest key above it.
    fn node(&mut self, event: Event<'a>, position: Position, parent: &str, depth: usize) -> Result<Node, Error> {
        if depth > MAX_DEPTH {
            return Err(self.too_deep(position));
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar(value, style, _, tag) => {
                let typed = tag.map_or(matches!(style, ScalarStyle::Plain), |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                let weight = NODE_WEIGHT + value.len();
                let text =
                    if value.contains(DASH_STAND_IN) { value.replace(DASH_STAND_IN, "-") } else { value.into_owned() };
                let value = if typed { scalar::resolve(text) } else { text.into() };
                Node { value, places: PositionTree::leaf(position), weight, height: 0 }
            }
            Event::Alias(anchor_id) => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| self.error(position, "an alias refers to the value that holds it"))?;
                if depth + node.height > MAX_DEPTH {
                    return Err(self.too_deep(position));
                }
                self.spend(&node, position)?;
                return Ok(Node::clone(&node));
            }
            Event::SequenceStart(..) => self.sequence(position, parent, depth, Items::Keep)?,
            Event::MappingStart(..) => self.mapping(position, parent, depth)?,
            _ => return Err(self.error(position, "invalid YAML: expected a value")),
        };
        if let Some(anchor) = anchor {
            self.spend(&node, position)?;
            self.anchors.insert(anchor, Arc::new(node.clone()));
        }
        Ok(node)
    }

    fn sequence(&mut self, position: Position, parent: &str, depth: usize, items: Items) -> Result<Node, Error> {
        let (mut values, mut list) = (Vec::new(), Node::container(position));
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Node { value: values.into(), ..list }),
                (event, position) => self.node(event, position, parent, depth + 1)?,
            };
            if items == Items::HandOver {
                (self.sink)(Part::Item, item.value, Places::Yaml(item.places))?;
            } else {
                list.hold(&item);
                list.places.children.push(item.places);
                values.push(item.value);
            }
        }
    }

    fn mapping(&mut self, position: Position, parent: &str, depth: usize) -> Result<Node, Error> {
        let is_an_object = depth == 0 || (depth == 2 && parent == "items");
        let (mut entries, mut map) = (Map::new(), Node::container(position));
        loop {
            let (event, key_position) = self.next()?;
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain)));
            let key = match event {
                Event::MappingEnd => {
                    self.is_in_a_pod_or_node &= !is_an_object;
                    return Ok(Node { value: entries.into(), ..map });
                }
                event => match self.node(event, key_position, "", depth + 1)?.value {
                    Value::String(key) => key,
                    key @ (Value::Number(_) | Value::Bool(_) | Value::Null) => key.to_string(),
                    _ => {
                        return Err(self.error(
                            key_position,
                            "a key must be a string; if this is a Helm template, render it first",
                        ));
                    }
                },
            };
            if self.is_in_a_pod_or_node && is_unread(parent, &key) {
                self.skip(depth + 1)?;
                continue;
            }
            let mut child = match self.next()? {
                (event @ Event::SequenceStart(..), position)
                    if depth == 0 && key == "items" && event.anchor_id().is_none() =>
                {
                    self.sequence(position, &key, 1, Items::HandOver)?
                }
                (event, position) => self.node(event, position, &key, depth + 1)?,
            };
            if is_an_object && key == "kind" && self.detail == Detail::OfACluster {
                let is_core = entries.get("apiVersion").is_some_and(|version| version == "v1");
                self.is_in_a_pod_or_node = is_core && (child.value == "Pod" || child.value == "Node");
            }
            if depth == 0 && key == "kind" && entries.contains_key("kind") {
                return Err(self.error(key_position, "a second `kind` in one object: is a `---` missing above it?"));
            }
            map.hold(&child);
            map.weight += key.len();
            if !merges {
                child.places.position = key_position;
                set(&mut entries, &mut map.places, key, child.value, child.places);
                continue;
            }
            // As in kubectl, a merge overrides the keys above it, and of several mappings the first wins.
            let parts = match child.value {
                Value::Array(parts) => parts.into_iter().zip(child.places.children).rev().collect(),
                part => vec![(part, child.places)],
            };
            for (part, places) in parts {
                let Value::Object(part) = part else {
                    return Err(self.error(key_position, "`<<` merges mappings only"));
                };
                for ((key, value), places) in part.into_iter().zip(places.children) {
                    set(&mut entries, &mut map.places, key, value, places);
                }
            }
        }
    }
}

/// Keeps the places in the order of the entries. A repeated key replaces the earlier one, as in kubectl.
fn set(entries: &mut Map<String, Value>, places: &mut PositionTree, key: String, value: Value, place: PositionTree) {
    match entries.entry(key) {
        Entry::Vacant(new) => {
            new.insert(value);
            places.children.push(place);
        }
        Entry::Occupied(mut old) => {
            old.insert(value);
            let key = old.key().clone();
            let at = entries.keys().take(MOST_SCANNED_KEYS).position(|other| *other == key);
            if let Some(old) = at.and_then(|at| places.children.get_mut(at)) {
                *old = place;
            }
        }
    }
}

impl Node {
    fn container(position: Position) -> Self {
        Self { value: Value::Null, places: PositionTree::leaf(position), weight: NODE_WEIGHT, height: 0 }
    }

    fn hold(&mut self, child: &Self) {
        self.weight = self.weight.saturating_add(child.weight);
        self.height = self.height.max(child.height + 1);
    }
}

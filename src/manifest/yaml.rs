//! YAML events to JSON values: aliases, merge keys and positions, within fixed budgets.
//!
//! The items of a top-level list are handed over one at a time, so a dump of a whole cluster is never held as one tree.

use std::sync::Arc;

use foldhash::HashMap;
use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

use super::lists::{MAX_DEPTH, Piece, Places, Sink};
use super::{Error, Source, scalar};

/// Aliases may add this many bytes to a file's meaning, and ten times its size besides.
const ALIAS_BUDGET: usize = 8 << 20;
/// What a value weighs beside its text.
const NODE_WEIGHT: usize = 64;

#[derive(Clone)]
struct Node {
    value: Value,
    places: Places,
    weight: usize,
    height: usize,
}

struct Reader<'a, 's> {
    source: &'a Source,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Arc<Node>>,
    budget: usize,
    sink: &'s mut Sink<'s>,
}

pub fn read<'s>(source: &Source, sink: &'s mut Sink<'s>) -> Result<(), Error> {
    let budget = ALIAS_BUDGET.saturating_add(source.text.len().saturating_mul(10));
    let mut reader =
        Reader { source, parser: Parser::new_from_str(&source.text), anchors: HashMap::default(), budget, sink };
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(()),
            (event, offset) if event.is_node() => {
                let Node { value, places, .. } = reader.node(event, offset, 0)?;
                (reader.sink)(Piece::Document, value, places)?;
                reader.anchors.clear();
            }
            _ => {}
        }
    }
}

impl<'a> Reader<'a, '_> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Error> {
        let offset = |marker: &granit_parser::Marker| marker.byte_offset().unwrap_or(marker.index());
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, offset(&span.start))),
            Some(Err(error)) => {
                let at = offset(error.marker());
                let templated = self.source.text.contains("{{") && self.source.text.contains("}}");
                let hint = if templated { "; if this is a Helm template, render it first" } else { "" };
                Err(self.source.error(at, format!("invalid YAML: {}{hint}", error.info())))
            }
            None => Err(self.source.error(self.source.text.len(), "invalid YAML: it ends too soon")),
        }
    }

    fn spend(&mut self, node: &Node, offset: usize) -> Result<(), Error> {
        let left = self.budget.checked_sub(node.weight);
        self.budget =
            left.ok_or_else(|| self.source.error(offset, "its aliases expand too far: this looks like an alias bomb"))?;
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, offset: usize, depth: usize) -> Result<Node, Error> {
        let too_deep = || self.source.error(offset, format!("it is nested more than {MAX_DEPTH} levels deep"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let typed = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                let weight = NODE_WEIGHT + value.len();
                let value = if typed { scalar::resolve(&value) } else { value.into() };
                Node { value, places: Places::at(offset), weight, height: 0 }
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node =
                    node.ok_or_else(|| self.source.error(offset, "an alias refers to the value that holds it"))?;
                if depth + node.height > MAX_DEPTH {
                    return Err(too_deep());
                }
                self.spend(&node, offset)?;
                return Ok(Node::clone(&node));
            }
            Event::SequenceStart { .. } => self.sequence(offset, depth, false)?,
            Event::MappingStart { .. } => self.mapping(offset, depth)?,
            _ => return Err(self.source.error(offset, "invalid YAML: expected a value")),
        };
        if let Some(anchor) = anchor {
            self.spend(&node, offset)?;
            self.anchors.insert(anchor, Arc::new(node.clone()));
        }
        Ok(node)
    }

    fn sequence(&mut self, offset: usize, depth: usize, hand_over: bool) -> Result<Node, Error> {
        let (mut values, mut list) = (Vec::new(), Node::container(offset));
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Node { value: values.into(), ..list }),
                (event, offset) => self.node(event, offset, depth + 1)?,
            };
            if hand_over {
                (self.sink)(Piece::Item, item.value, item.places)?;
            } else {
                list.hold(&item);
                list.places.children.push(item.places);
                values.push(item.value);
            }
        }
    }

    fn mapping(&mut self, offset: usize, depth: usize) -> Result<Node, Error> {
        let (mut entries, mut map) = (Map::new(), Node::container(offset));
        loop {
            let (event, key_offset) = self.next()?;
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match event {
                Event::MappingEnd { .. } => return Ok(Node { value: entries.into(), ..map }),
                event => match self.node(event, key_offset, depth + 1)?.value {
                    Value::String(key) => key,
                    key @ (Value::Number(_) | Value::Bool(_) | Value::Null) => key.to_string(),
                    _ => {
                        return Err(self
                            .source
                            .error(key_offset, "a key must be a string; if this is a Helm template, render it first"));
                    }
                },
            };
            let mut child = match self.next()? {
                (event @ Event::SequenceStart { .. }, offset)
                    if depth == 0 && key == "items" && event.anchor_id().is_none() =>
                {
                    self.sequence(offset, 1, true)?
                }
                (event, offset) => self.node(event, offset, depth + 1)?,
            };
            map.hold(&child);
            map.weight += key.len();
            if !merges {
                child.places.offset = key_offset;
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
                    return Err(self.source.error(key_offset, "`<<` merges mappings only"));
                };
                for ((key, value), places) in part.into_iter().zip(places.children) {
                    set(&mut entries, &mut map.places, key, value, places);
                }
            }
        }
    }
}

/// Keeps the places in the order of the entries. A repeated key replaces the earlier one, as in kubectl.
fn set(entries: &mut Map<String, Value>, places: &mut Places, key: String, value: Value, place: Places) {
    let earlier = entries.contains_key(&key).then(|| entries.keys().position(|other| *other == key)).flatten();
    entries.insert(key, value);
    match earlier.and_then(|at| places.children.get_mut(at)) {
        Some(old) => *old = place,
        None => places.children.push(place),
    }
}

impl Node {
    fn container(offset: usize) -> Self {
        Self { value: Value::Null, places: Places::at(offset), weight: NODE_WEIGHT, height: 0 }
    }

    fn hold(&mut self, child: &Self) {
        self.weight = self.weight.saturating_add(child.weight);
        self.height = self.height.max(child.height + 1);
    }
}

//! JSON that arrives in pieces, cut into the items of its lists, so that no list is ever in memory whole.
//!
//! This only finds where each value ends. Whoever decodes the value finds what is wrong in it.

use super::json_text::JsonText;
use super::places::Part;
use crate::files::source::Position;

pub struct Splitter {
    document: JsonText,
    item: JsonText,
    /// Of the first byte that is yet to be kept or dropped.
    position: Position,
    /// How many brackets are open. The items are the third level.
    depth: usize,
    in_items: bool,
    in_string: bool,
    is_escaped: bool,
    needs_a_comma: bool,
    stray: Option<Position>,
}

impl Default for Splitter {
    fn default() -> Self {
        Self {
            document: JsonText::starting_at(Position::START),
            item: JsonText::starting_at(Position::START),
            position: Position::START,
            depth: 0,
            in_items: false,
            in_string: false,
            is_escaped: false,
            needs_a_comma: false,
            stray: None,
        }
    }
}

/// Whether the text ends with `"items": [`.
fn opens_items(text: &[u8]) -> bool {
    let key = text.strip_suffix(b"[").and_then(|text| text.trim_ascii_end().strip_suffix(b":"));
    key.is_some_and(|key| key.trim_ascii_end().ends_with(br#""items""#))
}

impl Splitter {
    pub fn position(&self) -> Position {
        self.position
    }

    pub fn is_between_documents(&self) -> bool {
        self.depth == 0
    }

    /// Where something other than one comma stands between two items.
    pub fn stray(&self) -> Option<Position> {
        self.stray
    }

    /// Returns how much of `data` it has used. That is all of it, unless it comes to something that begins no document
    /// or no item.
    pub fn feed<E>(&mut self, data: &[u8], mut sink: impl FnMut(Part, JsonText) -> Result<(), E>) -> Result<usize, E> {
        let mut rest = data;
        while !rest.is_empty() {
            let is_between_values = self.depth == 0 || (self.in_items && self.depth == 2);
            let length = if is_between_values { self.skip_to_a_value(rest) } else { self.take(rest, &mut sink)? };
            if length == 0 {
                break;
            }
            rest = &rest[length..];
        }
        Ok(data.len() - rest.len())
    }

    /// Takes some white space, or one comma or bracket.
    fn skip_to_a_value(&mut self, data: &[u8]) -> usize {
        let spaces = data.len() - data.trim_ascii_start().len();
        match (data.first(), self.in_items) {
            _ if spaces > 0 => {}
            (Some(bracket @ (b'{' | b'[')), false) => {
                self.document = JsonText { bytes: vec![*bracket], ..JsonText::starting_at(self.position) };
                self.depth = 1;
            }
            (Some(b'{'), true) if !self.needs_a_comma => {
                self.item = JsonText { bytes: vec![b'{'], ..JsonText::starting_at(self.position) };
                (self.depth, self.needs_a_comma) = (3, true);
            }
            (Some(b','), true) if self.needs_a_comma => self.needs_a_comma = false,
            (Some(b']'), true) => {
                self.document.resumed = Some((self.document.bytes.len(), self.position));
                self.document.bytes.push(b']');
                (self.depth, self.in_items) = (1, false);
            }
            (_, in_items) => {
                self.stray = in_items.then_some(self.position);
                return 0;
            }
        }
        self.position = self.position.after(&data[..spaces.max(1)]);
        spaces.max(1)
    }

    /// Keeps text up to the end of the item or the document, or up to the start of the items.
    fn take<E>(&mut self, data: &[u8], sink: &mut impl FnMut(Part, JsonText) -> Result<(), E>) -> Result<usize, E> {
        let (outermost, mut at) = (if self.in_items { 2 } else { 0 }, 0);
        while let Some(bracket) = self.next_bracket(data, &mut at) {
            self.depth = if matches!(bracket, b'{' | b'[') { self.depth + 1 } else { self.depth - 1 };
            if self.depth == outermost || (self.depth == 2 && bracket == b'[') {
                break;
            }
        }
        self.position = self.position.after(&data[..at]);
        let (part, text) =
            if self.in_items { (Part::Item, &mut self.item) } else { (Part::Document, &mut self.document) };
        text.bytes.extend_from_slice(&data[..at]);
        if self.depth == outermost {
            sink(part, std::mem::replace(text, JsonText::starting_at(self.position)))?;
        } else if self.depth == 2 && !self.in_string && opens_items(&text.bytes) {
            (self.in_items, self.needs_a_comma) = (true, false);
        }
        Ok(at)
    }

    /// Moves `at` past the next bracket that is in no string, or else to the end.
    fn next_bracket(&mut self, data: &[u8], at: &mut usize) -> Option<u8> {
        loop {
            if self.in_string && !self.is_escaped {
                *at = memchr::memchr2(b'"', b'\\', &data[*at..]).map_or(data.len(), |found| *at + found);
            }
            let byte = *data.get(*at)?;
            *at += 1;
            match byte {
                _ if std::mem::take(&mut self.is_escaped) => {}
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.is_escaped = self.in_string,
                b'{' | b'[' | b'}' | b']' => return Some(byte),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comma_may_stand_between_items() {
        for items in ["{} oops {}", "{}, 12, {}", "{} {}", "{},, {}", ", {}", r#"{}, "text""#, "[{}]"] {
            let mut splitter = Splitter::default();
            splitter.feed(format!(r#"{{"items": [{items}]}}"#).as_bytes(), |_, _| Ok::<_, ()>(())).unwrap();
            assert!(splitter.stray().is_some(), "{items}");
        }
    }

    #[test]
    fn the_parts_and_their_positions_are_the_same_wherever_the_text_is_cut() {
        let text = br#"{"a": ["items", {}], "items" : [ {"b": "]}\"\\"},
            {"items": [{}]} ], "z": {"items": [1]}} {"kind": "Node"}"#;
        let expected = [
            r#"Item 1:34 {"b": "]}\"\\"}"#,
            r#"Item 2:13 {"items": [{}]}"#,
            r#"Document 1:1 {"a": ["items", {}], "items" : [], "z": {"items": [1]}}"#,
            r#"Document 2:53 {"kind": "Node"}"#,
        ];
        for size in 1..=text.len() {
            let (mut splitter, mut parts) = (Splitter::default(), Vec::new());
            for piece in text.chunks(size) {
                let used = splitter.feed(piece, |part, JsonText { bytes, start, .. }| {
                    parts.push(format!("{part:?} {}:{} {}", start.line, start.column, str::from_utf8(&bytes)?));
                    Ok::<_, std::str::Utf8Error>(())
                });
                assert_eq!(used, Ok(piece.len()));
            }
            assert_eq!(
                (parts, splitter.is_between_documents()),
                (expected.map(str::to_owned).to_vec(), true),
                "{size}"
            );
        }
    }
}

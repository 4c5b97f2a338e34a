//! The text of one JSON value, and where its fields stand in the file.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::files::source::Position;
use crate::model::Field;

#[derive(Clone, Debug)]
pub struct JsonText {
    pub bytes: Vec<u8>,
    pub start: Position,
    /// Where a list's items were cut out: the offset at which the text goes on, and its position.
    pub resumed: Option<(usize, Position)>,
}

impl JsonText {
    pub fn starting_at(start: Position) -> Self {
        Self { bytes: Vec::new(), start, resumed: None }
    }

    pub fn position_at(&self, offset: usize) -> Position {
        let (from, position) = self.resumed.filter(|(from, _)| *from <= offset).unwrap_or((0, self.start));
        position.after(self.bytes.get(from..offset).unwrap_or_default())
    }

    fn offset_of(&self, part: &RawValue) -> usize {
        part.get().as_ptr().addr() - self.bytes.as_ptr().addr()
    }

    /// A field, or the nearest one above it that there is.
    fn nearest(&self, field: &Field) -> Option<&RawValue> {
        let mut found: &RawValue = serde_json::from_slice(&self.bytes).ok()?;
        for step in field.steps() {
            let by_key = || serde_json::from_str::<BTreeMap<String, &RawValue>>(found.get()).ok()?.remove(&step);
            let by_index =
                || serde_json::from_str::<Vec<&RawValue>>(found.get()).ok()?.get(step.parse::<usize>().ok()?).copied();
            match by_key().or_else(by_index) {
                Some(child) => found = child,
                None => break,
            }
        }
        Some(found)
    }

    pub fn position(&self, field: &Field) -> Position {
        self.nearest(field).map_or(self.start, |found| self.position_at(self.offset_of(found)))
    }

    pub fn items(&self, list: &Field) -> Vec<Self> {
        let items = self.nearest(list).and_then(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        let (mut counted, mut position, mut texts) = (0, self.start, Vec::new());
        for item in items.unwrap_or_default() {
            let offset = self.offset_of(item);
            (counted, position) = (offset, position.after(&self.bytes[counted..offset]));
            texts.push(Self { bytes: item.get().into(), ..Self::starting_at(position) });
        }
        texts
    }
}

//! Limits on how much berth keeps of one object, enforced while it is decoded.
//!
//! Three bytes of JSON, `{},`, can become two hundred in memory, so the size of a body bounds too little. Fields that
//! berth skips count for nothing.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::model::Decoder;

/// A term with three requirements and a pin for each of 5,000 nodes has half as many.
const MOST_MAPPINGS: usize = 50_000;
/// Room for all the values that a pin or a fence may add.
const MOST_ITEMS: usize = 300_000;
const MOST_ENTRIES: usize = 150_000;
const MOST_TEXT: usize = 8 << 20;
/// No JSON as short as this can pass a limit.
pub const TOO_SHORT_TO_COUNT: usize = 2 * MOST_MAPPINGS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("{MOST_MAPPINGS} terms, requirements, tolerations, containers and other mappings")]
    Mappings,
    #[error("{MOST_ITEMS} values and other items of lists")]
    Items,
    #[error("{MOST_ENTRIES} labels, resources and other fields")]
    Entries,
    #[error("{} MiB of text", MOST_TEXT >> 20)]
    Text,
}

#[derive(Debug)]
pub enum Undecoded<E> {
    TooLarge(Limit),
    Invalid(E),
}

pub fn decode<'de, T: Decoder<'de>, D: Deserializer<'de>>(
    decoder: &T,
    from: D,
) -> Result<T::Output, Undecoded<D::Error>> {
    let tally = Tally::default();
    let decoded = decoder.decode(Counting(from, &tally));
    decoded.map_err(|error| tally.passed.get().map_or(Undecoded::Invalid(error), Undecoded::TooLarge))
}

/// As [`decode`], and without the counting where the text is too short to need it.
pub fn decode_json<'de, T: Decoder<'de>>(
    decoder: &T,
    text: &'de str,
) -> Result<T::Output, Undecoded<serde_json::Error>> {
    if text.len() > MOST_TEXT && unescapes_too_much(text.as_bytes()) {
        return Err(Undecoded::TooLarge(Limit::Text));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let decoded = if text.len() <= TOO_SHORT_TO_COUNT {
        decoder.decode(&mut reader).map_err(Undecoded::Invalid)?
    } else {
        decode(decoder, &mut reader)?
    };
    reader.end().map(|()| decoded).map_err(Undecoded::Invalid)
}

/// serde_json copies a string that has an escape before anything can count it.
fn unescapes_too_much(json: &[u8]) -> bool {
    // Of the stretch since the last quote: where it starts, and how much shorter its escapes make it.
    let (mut start, mut saved, mut at) = (0, 0, 0);
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found;
        let escape = match json.get(at..at + 2) {
            Some(b"\\u") => 6,
            Some([b'\\', _]) => 2,
            _ if saved > 0 && at - start - saved > MOST_TEXT => return true,
            _ => {
                (start, saved, at) = (at, 0, at + 1);
                continue;
            }
        };
        (saved, at) = (saved + escape - 1, at + escape);
    }
    saved > 0 && json.len().saturating_sub(start + saved) > MOST_TEXT
}

#[derive(Default)]
struct Tally {
    mappings: Cell<usize>,
    items: Cell<usize>,
    entries: Cell<usize>,
    text: Cell<usize>,
    passed: Cell<Option<Limit>>,
}

impl Tally {
    fn add<E: de::Error>(&self, limit: Limit, amount: usize) -> Result<(), E> {
        let (count, most) = match limit {
            Limit::Mappings => (&self.mappings, MOST_MAPPINGS),
            Limit::Items => (&self.items, MOST_ITEMS),
            Limit::Entries => (&self.entries, MOST_ENTRIES),
            Limit::Text => (&self.text, MOST_TEXT),
        };
        count.set(count.get() + amount);
        if count.get() <= most {
            return Ok(());
        }
        self.passed.set(Some(limit));
        Err(E::custom(format_args!("more than {limit}")))
    }
}

/// Wraps a deserializer, and in turn each visitor, sequence, map and seed that passes through it.
struct Counting<'t, T>(T, &'t Tally);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Counting<'_, D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Counting(visitor, self.1))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_option(Counting(visitor, self.1))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.1.add(Limit::Mappings, 1)?;
        self.deserialize_any(visitor)
    }

    /// Only a borrowed `RawValue` is one, and it takes no memory.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_ignored_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map enum identifier
    }
}

macro_rules! forward_scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<V::Value, E> {
            self.0.$method(value)
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Counting<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(f)
    }

    forward_scalars!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.1.add(Limit::Text, text.len())?;
        self.0.visit_str(text)
    }

    fn visit_unit<E: de::Error>(self) -> Result<V::Value, E> {
        self.0.visit_unit()
    }

    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        self.0.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Counting(from, self.1))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(Counting(items, self.1))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(Counting(entries, self.1))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Counting<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Counting(from, self.1))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Counting<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let item = self.0.next_element_seed(Counting(seed, self.1))?;
        self.1.add(Limit::Items, usize::from(item.is_some()))?;
        Ok(item)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Counting<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(Counting(seed, self.1))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.1.add(Limit::Entries, 1)?;
        self.0.next_value_seed(Counting(seed, self.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_refused_unread_only_if_it_must_be_copied_and_is_past_the_limit() {
        let long = "x".repeat(MOST_TEXT);
        for (json, expected) in [
            (format!(r#"["\n{long}"]"#), true),
            (format!(r#"["{long}\"x"#), true),
            (format!(r#"["\\", "{long}x"]"#), false),
            (format!(r#"["{}"]"#, r"\u003c".repeat(3 << 20)), false),
        ] {
            assert_eq!(unescapes_too_much(json.as_bytes()), expected, "{}", &json[..20]);
        }
    }
}

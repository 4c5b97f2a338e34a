//! Finding one field of some JSON without decoding or keeping the rest.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::model::Text;

/// Whether a key is the one wanted, found without copying it.
struct IsKey<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for IsKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<bool, D::Error> {
        from.deserialize_str(self)
    }
}

impl Visitor<'_> for IsKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<bool, E> {
        Ok(key == self.0)
    }
}

/// Stops reading at the field, so that what follows it may be cut off, and costs nothing.
struct Search<'a, 'de> {
    steps: &'a [&'a str],
    found: &'a mut Option<&'de RawValue>,
}

impl<'de> DeserializeSeed<'de> for Search<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        if self.steps.is_empty() {
            *self.found = Some(serde::Deserialize::deserialize(from)?);
            return Ok(());
        }
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Search<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a mapping")
    }

    /// The usual error would copy the string, however long.
    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Some((step, steps)) = self.steps.split_first() else { return Ok(()) };
        while let Some(is_wanted) = map.next_key_seed(IsKey(step))? {
            if is_wanted {
                return map.next_value_seed(Search { steps, found: self.found });
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// The text of the value at a JSON Pointer whose steps are all keys.
pub fn text_at<'a>(json: &'a [u8], pointer: &str) -> Option<&'a str> {
    let (steps, mut found) = (pointer.split('/').skip(1).collect::<Vec<_>>(), None);
    // Stopping early is an error to serde, and any real one comes before the field or does not matter.
    let _ = Search { steps: &steps, found: &mut found }.deserialize(&mut serde_json::Deserializer::from_slice(json));
    found.map(RawValue::get)
}

/// The string at a JSON Pointer, if it is as short as a name.
pub fn name_at(json: &[u8], pointer: &str) -> Option<Text> {
    serde_json::from_str(text_at(json, pointer).filter(|text| text.len() <= 256)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_whatever_follows_it() {
        let json = br#"{"a": {"b": 1}, "request": {"name": {"namespace": "no"}, "namespace": "shop", "object": {"cut"#;
        assert_eq!(name_at(json, "/request/namespace").as_deref(), Some("shop"));
        assert_eq!(text_at(json, "/a"), Some(r#"{"b": 1}"#));
        assert_eq!(["/a/c", "/a/b/c", "/request/object"].map(|pointer| text_at(json, pointer)), [None; 3]);
    }
}

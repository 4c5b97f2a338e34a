//! Text to values that remember their positions, in one pass. The items of a top-level list are handed over one at a
//! time, so a dump of a whole cluster is never in memory.

mod json;
mod json_text;
mod places;
pub mod scalar;
pub mod splitter;
mod unread;
mod yaml;
mod yaml_input;

use std::io::Read;

pub use places::{Part, Places, Sink};
pub use unread::Detail;

use super::source::{Error, Position, Stream};

/// Enough to see how a file begins.
const HEAD: u64 = 1024;

/// Calls `sink` with each document and list item, in the file's order.
pub fn read(Stream { name, mut reader }: Stream, detail: Detail, sink: &mut Sink) -> Result<(), Error> {
    let mut head = Vec::new();
    reader.by_ref().take(HEAD).read_to_end(&mut head).map_err(|error| Error::in_file(&name, error))?;
    // YAML's flow style begins with a bracket too, but does not quote its first key.
    let first_word = head.iter().find(|byte| !b"{[".contains(byte) && !byte.is_ascii_whitespace());
    let is_json = first_word == Some(&b'"') && !head.trim_ascii_start().starts_with(b"\"");
    let mut reader = head.as_slice().chain(reader);
    // Whatever follows the JSON, such as `---`, is YAML.
    let start = if is_json { json::read(&name, &mut reader, sink)? } else { Position::START };
    yaml::read(&name, &mut reader, start, detail, sink)
}

//! JSON documents, one after another, as `kubectl get -o json` and `jq` print them.

use std::io::BufRead;

use super::json_text::JsonText;
use super::places::{MAX_DEPTH, Part, Places, Sink};
use super::splitter::Splitter;
use super::yaml;
use crate::files::source::{Error, Position};

/// Reads up to the end, or to the first thing between documents that is no JSON. Returns where that is.
pub fn read(file: &str, reader: &mut impl BufRead, sink: &mut Sink) -> Result<Position, Error> {
    let mut splitter = Splitter::default();
    loop {
        let data = reader.fill_buf().map_err(|error| Error::in_file(file, error))?;
        let used = splitter.feed(data, |part, text| parse(file, part, text, sink))?;
        if let Some(position) = splitter.stray() {
            return Err(Error::at(
                file,
                position,
                "invalid JSON: `items` must be objects with a comma between each two",
            ));
        }
        if used == 0 {
            break;
        }
        reader.consume(used);
    }
    if splitter.is_between_documents() {
        Ok(splitter.position())
    } else {
        Err(Error::at(
            file,
            splitter.position(),
            "invalid JSON: a bracket or a quote is still open: the file is truncated",
        ))
    }
}

fn parse(file: &str, part: Part, text: JsonText, sink: &mut Sink) -> Result<(), Error> {
    let error = match serde_json::from_slice(&text.bytes) {
        Ok(value) => return sink(part, value, Places::Json(text)),
        Err(error) => error,
    };
    // kubectl takes what is YAML and not quite JSON, such as a comma before a closing bracket.
    if let Some((value, places)) = yaml::one_value(&text.bytes, text.start) {
        return sink(part, value, places);
    }
    let lines = text.bytes.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let position = text.position_at(lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1));
    Err(match error.to_string().split(" at line ").next().unwrap_or_default() {
        _ if str::from_utf8(&text.bytes).is_err() => Error::not_text(file, position.line),
        "recursion limit exceeded" => {
            Error::at(file, position, format!("it is nested more than {MAX_DEPTH} levels deep"))
        }
        problem => Error::at(file, position, format!("invalid JSON: {problem}")),
    })
}

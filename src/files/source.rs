//! A file's text, and errors that point into it.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use crate::explain::words::inert;

/// What standard input is called, where a file has its path.
pub const STANDARD_INPUT: &str = "<stdin>";

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// The offset of each line, worked out when a position is first wanted.
    lines: OnceLock<Vec<usize>>,
}

/// A file that cannot be used, with the line and column where that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    pub position: Option<(usize, usize)>,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (file, message) = (inert(&self.file), inert(&self.message));
        match self.position {
            Some((line, column)) => write!(f, "{file}:{line}:{column}: {message}"),
            None => write!(f, "{file}: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    pub fn in_file(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { file: file.to_string(), position: None, message: message.to_string() }
    }
}

#[derive(Debug, thiserror::Error)]
enum NotText {
    #[error("it is UTF-32: save it as UTF-8")]
    Utf32,
    #[error("it is compressed: unpack it with gunzip first")]
    Compressed,
    #[error("line {0} is not UTF-8: save the file as UTF-8")]
    NotUtf8(usize),
    #[error("it is UTF-16, but truncated or damaged")]
    DamagedUtf16,
}

/// UTF-8, or the UTF-16 that PowerShell's `>` writes. A manifest begins in ASCII, so a zero byte gives the order away
/// where there is no byte-order mark.
fn decode(bytes: Vec<u8>) -> Result<String, NotText> {
    let unit: fn([u8; 2]) -> u16 = match bytes.as_slice() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(NotText::Utf32),
        [0x1f, 0x8b, ..] => return Err(NotText::Compressed),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                NotText::NotUtf8(valid.split(|byte| *byte == b'\n').count())
            });
        }
    };
    let (pairs, rest) = bytes.as_chunks::<2>();
    if !rest.is_empty() {
        return Err(NotText::DamagedUtf16);
    }
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(|_| NotText::DamagedUtf16)
}

impl Source {
    pub fn new(name: impl Into<String>, mut text: String) -> Self {
        // Files that were joined with `cat` have a byte-order mark at the start of each.
        if text.contains('\u{feff}') {
            text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        }
        // kubectl starts a document at this line too, which Helm writes when a template trims its white space.
        if text.starts_with("---#") || text.contains("\n---#") {
            text = format!("\n{text}").replace("\n---#", "\n--- #").split_off(1);
        }
        Self { name: name.into(), text, lines: OnceLock::new() }
    }

    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            (STANDARD_INPUT.to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let bytes = bytes.map_err(|error| Error::in_file(&name, error))?;
        let text = decode(bytes).map_err(|problem| Error::in_file(&name, problem))?;
        Ok(Self::new(name, text))
    }

    /// The number of the line that holds a byte offset, counted from 1, and the offset at which that line starts.
    pub fn line(&self, offset: usize) -> (usize, usize) {
        let starts = self
            .lines
            .get_or_init(|| [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let number = starts.partition_point(|start| *start <= offset);
        (number, starts.get(number.saturating_sub(1)).copied().unwrap_or(0))
    }

    /// The line and column of a byte offset, both counted from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset);
        let (line, start) = self.line(offset);
        (line, self.text[start..offset].chars().count() + 1)
    }

    pub fn error(&self, offset: usize, message: impl fmt::Display) -> Error {
        Error { position: Some(self.position(offset)), ..Error::in_file(&self.name, message) }
    }
}

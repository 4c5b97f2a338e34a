//! A file's text, and errors that point into it.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::explain::words::inert;
use crate::model::Text;

/// What standard input is called, where a file has its path.
pub const STANDARD_INPUT: &str = "<stdin>";

/// Both count from 1, and the column is in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where some UTF-8 ends that begins here.
    pub(super) fn after(self, text: &[u8]) -> Self {
        let characters = |text: &[u8]| text.iter().filter(|byte| **byte & 0xc0 != 0x80).count();
        match memchr::memrchr(b'\n', text) {
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', text).count(),
                column: 1 + characters(&text[last + 1..]),
            },
            None => Self { column: self.column + characters(text), ..self },
        }
    }
}

/// A place in a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: Text,
    pub position: Option<Position>,
    /// The file's text, where that was kept.
    pub source: Option<Arc<Source>>,
}

impl Place {
    pub fn of_file(file: impl Into<Text>) -> Self {
        Self { file: file.into(), position: None, source: None }
    }

    pub(super) fn within(source: &Arc<Source>, position: Position) -> Self {
        Self { file: source.name.clone(), position: Some(position), source: Some(source.clone()) }
    }

    /// Where the text of a line begins.
    pub(super) fn of_line(source: &Arc<Source>, line: usize) -> Self {
        let indent = source.line(line).unwrap_or_default().chars().take_while(|c| c.is_whitespace()).count();
        Self::within(source, Position { line, column: indent + 1 })
    }
}

/// A path from the working directory, which in CI is the repository's root. One that leads out of it is absolute.
pub fn repository_path(file: impl AsRef<Path>) -> PathBuf {
    let (here, mut whole) = (std::env::current_dir().unwrap_or_default(), PathBuf::new());
    for part in here.join(file).components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    whole.strip_prefix(&here).map_or_else(|_| whole.clone(), Path::to_owned)
}

/// Whether a path is there, and is something other than a regular file or a link to one.
///
/// A folder may come from anyone, as a pull request's does. So only regular files are opened: a pipe would never end,
/// and nor would a link to a device.
pub(super) fn is_special(path: &Path) -> bool {
    // The files of /proc call themselves regular and empty, and some have no end.
    path.metadata().is_ok_and(|target| !target.is_file() || (target.len() == 0 && path.is_symlink()))
}

/// A file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    pub position: Option<Position>,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (file, message) = (inert(&self.file), inert(&self.message));
        match self.position {
            Some(Position { line, column }) => write!(f, "{file}:{line}:{column}: {message}"),
            None => write!(f, "{file}: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    pub fn in_file(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { file: file.to_string(), position: None, message: message.to_string() }
    }

    pub(super) fn at(file: &str, position: Position, message: impl fmt::Display) -> Self {
        Self { position: Some(position), ..Self::in_file(file, message) }
    }

    pub(super) fn not_text(file: &str, line: usize) -> Self {
        Self::in_file(file, format!("line {line} is not UTF-8: save the file as plain text in UTF-8"))
    }
}

/// A file that is read once, from start to end.
pub struct Stream<'a> {
    pub name: Text,
    pub(super) reader: Box<dyn BufRead + 'a>,
}

impl Stream<'_> {
    /// `-` is standard input. A byte-order mark says whether it is the UTF-16 that PowerShell's `>` writes.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (name, bytes): (Text, Box<dyn Read>) = if path == Path::new("-") {
            (STANDARD_INPUT.into(), Box::new(io::stdin()))
        } else {
            let file = File::open(path).map_err(|error| Error::in_file(path.display(), error))?;
            (path.display().to_string().into(), Box::new(file))
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { name, reader: Box::new(BufReader::with_capacity(64 << 10, text)) })
    }
}

/// A file that is kept, so that its lines can be shown.
#[derive(Debug)]
pub struct Source {
    pub name: Text,
    pub text: String,
    /// The offset of each line, worked out when one is first wanted.
    lines: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<Text>, text: String) -> Self {
        Self { name: name.into(), text, lines: OnceLock::new() }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let (Stream { name, mut reader }, mut bytes) = (Stream::open(path)?, Vec::new());
        reader.read_to_end(&mut bytes).map_err(|error| Error::in_file(&name, error))?;
        let text = String::from_utf8(bytes).map_err(|error| {
            Error::not_text(&name, Position::START.after(&error.as_bytes()[..error.utf8_error().valid_up_to()]).line)
        })?;
        Ok(Self::new(name, text))
    }

    /// A file that a repository's other files name. Whoever uses it reports it if it cannot be read.
    pub(super) fn of_repository(path: &Path) -> Option<Arc<Self>> {
        if is_special(path) {
            return None;
        }
        let text = Self::read(path).ok()?.text;
        Some(Arc::new(Self::new(repository_path(path).display().to_string(), text)))
    }

    pub fn stream(&self) -> Stream<'_> {
        Stream { name: self.name.clone(), reader: Box::new(self.text.as_bytes()) }
    }

    /// The line of this number, without its end.
    pub fn line(&self, number: usize) -> Option<&str> {
        let starts = self
            .lines
            .get_or_init(|| [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let (start, end) = (*starts.get(number.checked_sub(1)?)?, starts.get(number).copied());
        Some(self.text.get(start..end.unwrap_or(self.text.len()))?.trim_end())
    }
}

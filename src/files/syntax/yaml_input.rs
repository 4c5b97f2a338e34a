//! The YAML parser's input, a line at a time, with what kubectl accepts and YAML 1.2 does not.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead};

use granit_parser::input::{SkipTabs, WhitespaceResult};
use granit_parser::{BorrowedInput, Input};

/// Takes the place of a dash before a comma or a closing bracket, as in `[cat, -]`, and is turned back in the scalar.
/// Unicode keeps this character for such uses.
pub const DASH_STAND_IN: char = '\u{fdd0}';

/// What the reader of the parser's events needs to know of its input.
#[derive(Default)]
pub struct InputState {
    /// The number of lines that were read, and why no more could be. The parser takes that for the end of the file.
    pub failure: RefCell<Option<(usize, io::Error)>>,
    pub has_template_marks: Cell<bool>,
}

pub struct Lines<'a> {
    reader: &'a mut dyn BufRead,
    state: &'a InputState,
    line: String,
    count: usize,
    /// The parser has yet to take `window[next..]`.
    window: Vec<char>,
    next: usize,
    is_at_the_end: bool,
}

impl<'a> Lines<'a> {
    pub fn new(reader: &'a mut dyn BufRead, state: &'a InputState) -> Self {
        Self { reader, state, line: String::new(), count: 0, window: Vec::new(), next: 0, is_at_the_end: false }
    }

    #[cold]
    fn read_until_it_has(&mut self, count: usize) {
        self.window.drain(..std::mem::take(&mut self.next));
        while self.window.len() < count {
            self.line.clear();
            if !self.is_at_the_end {
                self.read_line();
            }
            if self.is_at_the_end {
                return self.window.resize(count, '\0');
            }
            // Files that were joined with `cat` have a byte-order mark at the start of each.
            let line = self.line.trim_start_matches('\u{feff}');
            let start = self.window.len();
            self.window.extend(line.chars());
            // kubectl starts a document at this line too, which Helm writes when a template trims its white space.
            if line.starts_with("---#") {
                self.window.insert(start + 3, ' ');
            }
            for at in start + 1..self.window.len() {
                if self.window[at - 1] == '-' && matches!(self.window[at], ',' | ']' | '}') {
                    self.window[at - 1] = DASH_STAND_IN;
                }
            }
        }
    }

    fn read_line(&mut self) {
        let read = match self.reader.read_line(&mut self.line) {
            // The parser would take one for the end of the file.
            Ok(_) if self.line.contains('\0') => Err(io::ErrorKind::InvalidData.into()),
            read => read,
        };
        self.is_at_the_end = !matches!(read, Ok(1..));
        if let Err(error) = read {
            self.state.failure.replace(Some((self.count, error)));
        }
        if self.line.contains("{{") {
            self.state.has_template_marks.set(true);
        }
        self.count += 1;
    }
}

impl Input for Lines<'_> {
    #[inline]
    fn lookahead(&mut self, count: usize) {
        if self.buflen() < count {
            self.read_until_it_has(count);
        }
    }

    fn buflen(&self) -> usize {
        self.window.len() - self.next
    }

    /// The parser looks this far ahead in a plain scalar.
    fn bufmaxlen(&self) -> usize {
        128
    }

    fn raw_read_ch(&mut self) -> char {
        let next = self.look_ch();
        self.skip();
        next
    }

    fn raw_read_non_breakz_ch(&mut self) -> Option<char> {
        if matches!(self.look_ch(), '\n' | '\r' | '\0') { None } else { Some(self.raw_read_ch()) }
    }

    fn skip(&mut self) {
        self.skip_n(1);
    }

    fn skip_n(&mut self, count: usize) {
        self.lookahead(count);
        self.next += count;
    }

    fn peek(&self) -> char {
        self.peek_nth(0)
    }

    fn peek_nth(&self, n: usize) -> char {
        self.window.get(self.next + n).copied().unwrap_or('\0')
    }

    /// To kubectl a comment needs no space before it, as in `"ssd"# fast`.
    fn skip_ws_to_eol_blanks(&mut self, skip_tabs: SkipTabs) -> (usize, WhitespaceResult) {
        let (mut skipped, mut has_a_tab, mut has_a_space) = (0, false, false);
        loop {
            match self.look_ch() {
                ' ' => has_a_space = true,
                '\t' if skip_tabs != SkipTabs::No => has_a_tab = true,
                next => return (skipped, WhitespaceResult::new(has_a_tab, has_a_space || next == '#')),
            }
            self.skip();
            skipped += 1;
        }
    }
}

impl<'a> BorrowedInput<'a> for Lines<'a> {
    fn slice_borrowed(&self, _: usize, _: usize) -> Option<&'a str> {
        None
    }
}

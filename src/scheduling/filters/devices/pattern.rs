//! The regular expression of a selector's `matches`, compiled once and at a bounded cost.
//!
//! `regex-lite` has no Unicode tables, so compiling takes time in proportion to the program, whose size is limited. As in
//! Go, its `\w`, `\d` and `\b` are ASCII. Where it would differ from Go, the selector is one that berth cannot evaluate.

use cel::objects::Opaque;
use regex_lite::{Regex, RegexBuilder};

const LONGEST: usize = 1024;
/// In bytes, which is a few hundred states.
const LARGEST_PROGRAM: usize = 16 << 10;
const DEEPEST: u32 = 16;
/// A device's attribute has at most 64 bytes, and its name at most 96.
const LONGEST_TEXT: usize = 128;

#[derive(Debug)]
pub struct Pattern(Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

impl Opaque for Pattern {
    fn runtime_type_name(&self) -> &str {
        "berth.Pattern"
    }
}

impl Pattern {
    /// The most that compiling one takes, in the budget's steps.
    pub const STEPS_TO_COMPILE: usize = 2_000;

    /// The most that one match takes, in a selector's units of cost. Only a count makes a program larger than its text.
    pub fn cost(text: &str) -> usize {
        if text.contains('{') { 1_500 } else { 20 + 4 * text.len() }
    }

    pub fn compile(text: &str) -> Option<Self> {
        // Go would fold the case of the other letters too.
        let folds_beyond_ascii = text.contains("(?") && (!text.is_ascii() || text.contains(r"\x"));
        if text.len() > LONGEST || folds_beyond_ascii {
            return None;
        }
        RegexBuilder::new(text).size_limit(LARGEST_PROGRAM).nest_limit(DEEPEST).build().ok().map(Self)
    }

    /// `None` where berth cannot tell.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let folds_beyond_ascii = self.0.as_str().contains("(?") && !text.is_ascii();
        if text.len() > LONGEST_TEXT || folds_beyond_ascii { None } else { Some(self.0.is_match(text)) }
    }
}

//! What berth has to say about an object.

use super::Fix;
use crate::model::limits::Limit;
use crate::model::{Code, Field, Origins};

/// One of the reasons behind a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub code: Code,
    pub field: Field,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub field: Field,
    pub headline: String,
    pub causes: Vec<Cause>,
    /// Edits to the pod that berth has tried and found to work.
    pub fixes: Vec<Fix>,
    /// Advice that berth cannot try.
    pub notes: Vec<String>,
    /// The position of the pod set that it is about.
    pub pod_set: usize,
    /// Enforce mode would deny the object for this, if it did not for another finding.
    pub refuses_too: bool,
}

impl Finding {
    pub fn new(code: Code, field: Field, headline: impl Into<String>) -> Self {
        Self {
            code,
            field,
            headline: headline.into(),
            causes: Vec::new(),
            fixes: Vec::new(),
            notes: Vec::new(),
            pod_set: 0,
            refuses_too: false,
        }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds a line below the headline.
    pub fn caused_by(mut self, text: String) -> Self {
        self.causes.push(Cause { code: self.code, field: self.field.clone(), text });
        self
    }

    pub fn codes(&self) -> impl Iterator<Item = Code> {
        [self.code].into_iter().chain(self.causes.iter().map(|cause| cause.code))
    }

    /// Moves the fields from a pod to where they are written in the object that makes it.
    pub fn move_to(&mut self, origins: &Origins) {
        for field in [&mut self.field].into_iter().chain(self.causes.iter_mut().map(|cause| &mut cause.field)) {
            *field = origins.place_of(field);
        }
    }

    /// The headline, then one indented line for each cause, fix and note.
    pub fn message(&self) -> String {
        let mut text = String::with_capacity(512) + &self.headline;
        let causes = self.causes.iter().map(|cause| ("", cause.text.as_str()));
        let fixes = ["fix: ", "or: "].into_iter().zip(self.fixes.iter().map(|fix| fix.text.as_str()));
        for (label, line) in causes.chain(fixes).chain(self.notes.iter().map(|note| ("note: ", note.as_str()))) {
            text.extend(["\n  ", label, line]);
        }
        text
    }
}

pub fn too_large(limit: Limit) -> Finding {
    Finding::new(Code::TooLarge, Field::at("/spec"), format!("its scheduling fields are past berth's limit of {limit}"))
        .note(
            "the limit is for labels, tolerations, affinity and containers together, with any pin or fence that berth \
             adds to each term: shorten the longest of these",
        )
}

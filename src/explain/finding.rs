//! What berth has to say about an object.

use std::fmt::{self, Write};

use super::{Code, Fix};
use crate::scheduling::{Constraint, TopologyField};

/// A place in an object, held as a JSON Pointer and shown as `spec.tolerations[0]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field(String);

impl Field {
    pub const REQUIRED_AFFINITY: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";

    pub fn at(pointer: impl Into<String>) -> Self {
        Self(pointer.into())
    }

    pub fn toleration(at: usize) -> Self {
        Self(format!("/spec/tolerations/{at}"))
    }

    pub fn child(&self, key: &str) -> Self {
        Self(format!("{}/{}", self.0, key.replace('~', "~0").replace('/', "~1")))
    }

    pub fn under(&self, parent: &str) -> Self {
        Self(format!("{parent}{}", self.0))
    }

    pub fn pointer(&self) -> &str {
        &self.0
    }

    pub fn steps(&self) -> impl Iterator<Item = String> {
        self.0.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
    }

    pub fn of(constraint: &Constraint) -> Self {
        let terms = Self::REQUIRED_AFFINITY;
        Self(match constraint {
            Constraint::NodeName(_) => "/spec/nodeName".to_owned(),
            Constraint::Selector { key, .. } => return Self::at("/spec/nodeSelector").child(key),
            Constraint::Expression { term, at, .. } => {
                format!("{terms}/nodeSelectorTerms/{term}/matchExpressions/{at}")
            }
            Constraint::Field { term, at, .. } => format!("{terms}/nodeSelectorTerms/{term}/matchFields/{at}"),
            Constraint::TopologyKey { field: TopologyField::PodAffinity(at), .. } => {
                format!("/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/{at}/topologyKey")
            }
            Constraint::TopologyKey { field: TopologyField::Spread(at), .. } => {
                format!("/spec/topologySpreadConstraints/{at}/topologyKey")
            }
            Constraint::Request { .. } => "/spec/containers".to_owned(),
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (depth, step) in self.steps().enumerate() {
            match step {
                _ if step.parse::<usize>().is_ok() => write!(f, "[{step}]")?,
                _ if !step.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => write!(f, "[{step:?}]")?,
                _ if depth == 0 => f.write_str(&step)?,
                _ => write!(f, ".{step}")?,
            }
        }
        Ok(())
    }
}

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
}

impl Finding {
    pub fn new(code: Code, field: Field, headline: impl Into<String>) -> Self {
        Self { code, field, headline: headline.into(), causes: Vec::new(), fixes: Vec::new(), notes: Vec::new() }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn codes(&self) -> impl Iterator<Item = Code> {
        [self.code].into_iter().chain(self.causes.iter().map(|cause| cause.code))
    }

    /// Moves the fields from a pod to the template that it was made from.
    pub fn move_under(&mut self, template: &str) {
        for field in [&mut self.field].into_iter().chain(self.causes.iter_mut().map(|cause| &mut cause.field)) {
            *field = field.under(template);
        }
    }

    /// The headline, then one indented line for each cause, fix and note.
    pub fn message(&self) -> String {
        let mut text = self.headline.clone();
        let causes = self.causes.iter().map(|cause| ("", cause.text.as_str()));
        let fixes = ["fix: ", "or: "].into_iter().zip(self.fixes.iter().map(|fix| fix.text.as_str()));
        for (label, line) in causes.chain(fixes).chain(self.notes.iter().map(|note| ("note: ", note.as_str()))) {
            let _ = write!(text, "\n  {label}{line}");
        }
        text
    }
}

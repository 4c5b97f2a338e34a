//! Set algebra on the values that one label may have.

use foldhash::HashSet;

use crate::model::{Operator, Requirement, Text};

/// The states of a label, "missing" among them, that pass some requirements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    missing: bool,
    /// `None` allows any value.
    only: Option<HashSet<Text>>,
    except: HashSet<Text>,
    /// Inclusive bounds. Where there are any, the value must be an integer.
    range: Option<(i128, i128)>,
}

impl Values {
    pub fn anything() -> Self {
        Self { missing: true, only: None, except: HashSet::default(), range: None }
    }

    pub fn present() -> Self {
        Self { missing: false, ..Self::anything() }
    }

    pub fn missing() -> Self {
        Self { only: Some(HashSet::default()), ..Self::anything() }
    }

    pub fn exactly(value: &Text) -> Self {
        Self { only: Some([value.clone()].into_iter().collect()), ..Self::present() }
    }

    pub fn keep_only(&mut self, values: &[Text]) {
        let kept = values.iter().filter(|value| self.only.as_ref().is_none_or(|only| only.contains(*value)));
        self.only = Some(kept.cloned().collect());
        self.missing = false;
    }

    pub fn keep_present(&mut self) {
        self.missing = false;
    }

    pub fn keep_range(&mut self, low: i128, high: i128) {
        let (old_low, old_high) = self.range.unwrap_or((0, i64::MAX.into()));
        self.range = Some((low.max(old_low), high.min(old_high)));
        self.missing = false;
    }

    pub fn require(&mut self, requirement: &Requirement) {
        let bound = i128::from(requirement.bound().unwrap_or(0));
        if !requirement.is_well_formed() {
            return self.keep_only(&[]);
        }
        match requirement.operator {
            Operator::In => self.keep_only(&requirement.values),
            Operator::NotIn => self.except.extend(requirement.values.iter().cloned()),
            Operator::DoesNotExist => self.only = Some(HashSet::default()),
            Operator::Gt => self.keep_range(bound + 1, i128::MAX),
            Operator::Lt => self.keep_range(0, bound - 1),
            _ => self.keep_present(),
        }
    }

    fn allows(&self, value: &Text) -> bool {
        let in_range = |(low, high)| value.parse::<i64>().is_ok_and(|number| (low..=high).contains(&number.into()));
        self.only.as_ref().is_none_or(|only| only.contains(value))
            && !self.except.contains(value)
            && self.range.is_none_or(in_range)
    }

    /// The values allowed, where they are few enough to list.
    pub fn listed(&self) -> impl Iterator<Item = &Text> {
        self.only.iter().flatten().filter(|value| self.allows(value))
    }

    pub fn weight(&self) -> usize {
        self.only.as_ref().map_or(0, HashSet::len) + self.except.len()
    }

    pub fn is_empty(&self) -> bool {
        // A range that is not empty outlasts any list of exceptions: 6 is also spelt 06 and 006.
        let has_value = match &self.only {
            Some(_) => self.listed().next().is_some(),
            None => self.range.is_none_or(|(low, high)| low <= high),
        };
        !has_value && !self.missing
    }
}

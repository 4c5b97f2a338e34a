//! Taints and tolerations.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::names;
use crate::model::Text;

open_enum! {
    pub enum Effect { NoSchedule, PreferNoSchedule, NoExecute }
}

open_enum! {
    pub enum TolerationOperator { Equal, Exists, Gt, Lt }
}

api_structs! {
    pub struct Taint {
        pub key: Text,
        pub value: Text,
        pub effect: Effect,
    }

    #[schemars(deny_unknown_fields)]
    pub struct Toleration {
        pub key: Text,
        pub operator: TolerationOperator,
        pub value: Text,
        pub effect: Effect,
        pub toleration_seconds: Option<i64>,
    }
}

impl Effect {
    /// Whether a taint with this effect keeps the scheduler off a node.
    pub fn blocks(&self) -> bool {
        matches!(self, Self::NoSchedule | Self::NoExecute)
    }
}

/// Unlike node affinity, a toleration compares no number with a `+` or a leading zero.
fn canonical_integer(text: &str) -> Option<i64> {
    let is_canonical = text == "0" || text.trim_start_matches('-').starts_with(|first| matches!(first, '1'..='9'));
    if is_canonical { text.parse().ok() } else { None }
}

impl Toleration {
    pub fn exists(key: &str, effect: Effect) -> Self {
        Self { key: key.into(), operator: TolerationOperator::Exists, effect, ..Self::default() }
    }

    pub fn equal(key: &str, value: &str, effect: Effect) -> Self {
        Self { key: key.into(), operator: TolerationOperator::Equal, value: value.into(), effect, ..Self::default() }
    }

    /// The narrowest toleration of a taint.
    pub fn of(taint: &Taint) -> Self {
        match taint.value.as_str() {
            "" => Self::exists(&taint.key, taint.effect.clone()),
            value => Self::equal(&taint.key, value, taint.effect.clone()),
        }
    }

    /// The one value that this tolerates, unless it tolerates many.
    pub fn named_value(&self) -> Option<&Text> {
        matches!(self.operator, TolerationOperator::Unset | TolerationOperator::Equal).then_some(&self.value)
    }

    /// An empty key matches every key, and an empty effect every effect.
    pub fn applies_to(&self, key: &str, effect: &Effect) -> bool {
        (self.effect == Effect::Unset || self.effect == *effect) && (self.key.is_empty() || self.key == key)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.applies_to(&taint.key, &taint.effect) && self.accepts_value(&taint.value)
    }

    /// `Gt` accepts a taint whose value is greater than the toleration's.
    pub fn accepts_value(&self, value: &str) -> bool {
        let order = || Some(canonical_integer(value)?.cmp(&canonical_integer(&self.value)?));
        match self.operator {
            TolerationOperator::Unset | TolerationOperator::Equal => self.value == value,
            TolerationOperator::Exists => true,
            TolerationOperator::Gt => order() == Some(Ordering::Greater),
            TolerationOperator::Lt => order() == Some(Ordering::Less),
            TolerationOperator::Other(_) => false,
        }
    }

    pub fn compares(&self) -> bool {
        matches!(self.operator, TolerationOperator::Gt | TolerationOperator::Lt)
    }

    /// Why the API server would refuse this toleration, its key's and value's spelling aside.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.key.is_empty() && (self.named_value().is_some() || self.compares()) {
            Some("a toleration with no key needs `operator: Exists`")
        } else if self.compares() && canonical_integer(&self.value).is_none() {
            Some("`Gt` and `Lt` need a whole number as their value, with no `+` or leading zero")
        } else if self.operator == TolerationOperator::Exists && !self.value.is_empty() {
            Some("`operator: Exists` takes no value")
        } else if self.toleration_seconds.is_some() && !matches!(self.effect, Effect::NoExecute | Effect::Other(_)) {
            Some("`tolerationSeconds` needs `effect: NoExecute`")
        } else {
            None
        }
    }

    /// Whether this tolerates everything that `other` does, for at least as long.
    pub fn covers(&self, other: &Self) -> bool {
        let long_enough = match (self.toleration_seconds, other.toleration_seconds) {
            (None, _) => true,
            (Some(limit), other) => other.is_some_and(|seconds| seconds <= limit),
        };
        let values = self.operator == TolerationOperator::Exists
            || (self.named_value().is_some() && self.named_value() == other.named_value());
        self == other || (self.applies_to(&other.key, &other.effect) && long_enough && values)
    }
}

impl Taint {
    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect.as_str())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTaint {
    #[error("a taint is written key[=value]:Effect")]
    Syntax,
    #[error("the effect is NoSchedule, PreferNoSchedule or NoExecute")]
    Effect,
    #[error(transparent)]
    Label(#[from] names::InvalidLabel),
}

/// Reads kubectl's `key[=value]:Effect`.
impl FromStr for Taint {
    type Err = InvalidTaint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (pair, effect) = text.split_once(':').ok_or(InvalidTaint::Syntax)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let effect = Effect::from(Text::from(effect));
        if matches!(effect, Effect::Unset | Effect::Other(_)) {
            return Err(InvalidTaint::Effect);
        }
        names::check_label(key, value)?;
        Ok(Self { key: key.into(), value: value.into(), effect })
    }
}

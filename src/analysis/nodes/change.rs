//! Changes to nodes, in kubectl's syntax.

use std::str::FromStr;

use crate::model::{Effect, InvalidTaint, Taint, Text, names};
use crate::scheduling::IndexedNode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeChange {
    Taint(Taint),
    /// With no effect, removes the key's taints of every effect.
    Untaint {
        key: Text,
        effect: Effect,
    },
    Label {
        key: Text,
        value: Option<Text>,
    },
    Cordon,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidLabelChange {
    #[error("a label is written key=value, or key- to remove it")]
    Syntax,
    #[error(transparent)]
    Label(#[from] names::InvalidLabel),
}

impl NodeChange {
    /// `key=value:Effect`, or `key[=value][:Effect]-` to remove.
    pub fn taint(text: &str) -> Result<Self, InvalidTaint> {
        let Some(removed) = text.strip_suffix('-') else { return text.parse().map(Self::Taint) };
        let has_effect = removed.contains(':');
        let taint = Taint::from_str(&format!("{removed}{}", if has_effect { "" } else { ":NoSchedule" }))?;
        Ok(Self::Untaint { key: taint.key, effect: if has_effect { taint.effect } else { Effect::Unset } })
    }

    /// `key=value`, or `key-` to remove.
    pub fn label(text: &str) -> Result<Self, InvalidLabelChange> {
        let (key, value) = match text.split_once('=') {
            Some((key, value)) => (key, Some(value)),
            None => (text.strip_suffix('-').ok_or(InvalidLabelChange::Syntax)?, None),
        };
        names::check_label(key, value.unwrap_or_default())?;
        Ok(Self::Label { key: key.into(), value: value.map(Text::from) })
    }

    pub fn of_condition(key: &'static str, effect: Effect) -> Self {
        Self::Taint(Taint { key: Text::new_static(key), value: Text::default(), effect })
    }

    /// A taint replaces the one of the same key and effect, as with `--overwrite`.
    pub fn apply(&self, node: &mut IndexedNode) {
        match self {
            Self::Taint(taint) if node.taints.contains(taint) => {}
            Self::Taint(taint) => {
                node.taints.retain(|old| (&old.key, &old.effect) != (&taint.key, &taint.effect));
                node.taints.push(taint.clone());
            }
            Self::Untaint { key, effect } => {
                node.taints.retain(|old| old.key != *key || (*effect != Effect::Unset && old.effect != *effect))
            }
            Self::Label { key, value: Some(value) } => node.labels.insert(key.clone(), value.clone()),
            Self::Label { key, value: None } => drop(node.labels.remove(key)),
            Self::Cordon => {
                node.cordoned = true;
                // The node lifecycle controller adds this, and a spread that honours taints goes by it.
                Self::of_condition(names::UNSCHEDULABLE, Effect::NoSchedule).apply(node);
            }
        }
    }
}

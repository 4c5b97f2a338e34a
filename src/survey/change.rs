//! Changes to nodes, and choosing the nodes, in kubectl's syntax.

use std::str::FromStr;

use crate::model::{Effect, LabelSelector, Operator, Requirement, Taint, Text, names};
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

impl NodeChange {
    /// `key=value:Effect`, or `key[=value][:Effect]-` to remove.
    pub fn taint(text: &str) -> Result<Self, &'static str> {
        let Some(removed) = text.strip_suffix('-') else { return text.parse().map(Self::Taint) };
        let has_effect = removed.contains(':');
        let taint = Taint::from_str(&format!("{removed}{}", if has_effect { "" } else { ":NoSchedule" }))?;
        Ok(Self::Untaint { key: taint.key, effect: if has_effect { taint.effect } else { Effect::Unset } })
    }

    /// `key=value`, or `key-` to remove.
    pub fn label(text: &str) -> Result<Self, &'static str> {
        let pair = text.split_once('=').map(|(key, value)| (key, Some(value)));
        match pair
            .or_else(|| Some((text.strip_suffix('-')?, None)))
            .ok_or("a label is written key=value, or key- to remove it")?
        {
            (key, _) if !names::is_label_key(key) => Err("the key is not a valid label key"),
            (_, Some(value)) if !names::is_label_value(value) => Err("the value is not a valid label value"),
            (key, value) => Ok(Self::Label { key: key.into(), value: value.map(Text::from) }),
        }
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
            Self::Cordon => node.cordoned = true,
        }
    }
}

/// Reads `a=b,c!=d,e,!f,g in (h,i),j notin (k)`.
pub fn selector(text: &str) -> Result<LabelSelector, String> {
    let mut inside = false;
    let items = text.split(|c| {
        inside = (inside || c == '(') && c != ')';
        c == ',' && !inside
    });
    let read = |item: &str| {
        requirement(item.trim()).ok_or_else(|| format!("{item:?} is not a label requirement such as pool=a"))
    };
    Ok(LabelSelector { match_expressions: items.map(read).collect::<Result<_, _>>()?, ..LabelSelector::default() })
}

fn requirement(item: &str) -> Option<Requirement> {
    let signs =
        [("!=", Operator::NotIn), ("==", Operator::In), ("=", Operator::In), (">", Operator::Gt), ("<", Operator::Lt)];
    let (key, operator, values) =
        if let Some((head, values)) = item.strip_suffix(')').and_then(|item| item.split_once('(')) {
            let (key, word) = head.trim().rsplit_once(' ')?;
            let (_, operator) =
                [("in", Operator::In), ("notin", Operator::NotIn)].into_iter().find(|(name, _)| *name == word)?;
            (key, operator, values.split(',').collect())
        } else if let Some(((key, value), operator)) =
            signs.into_iter().find_map(|(sign, operator)| Some((item.split_once(sign)?, operator)))
        {
            (key, operator, vec![value])
        } else {
            item.strip_prefix('!')
                .map_or((item, Operator::Exists, Vec::new()), |key| (key, Operator::DoesNotExist, Vec::new()))
        };
    let requirement = Requirement::new(key.trim(), operator, values.into_iter().map(|value| value.trim().into()));
    let is_valid =
        names::is_label_key(&requirement.key) && requirement.values.iter().all(|value| names::is_label_value(value));
    (is_valid && requirement.is_well_formed()).then_some(requirement)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    #[test]
    fn selectors_read_as_in_kubectl() {
        let labels = Labels::parse_pairs("pool=a,gen=5").unwrap();
        for (text, matches) in [
            ("pool=a", true),
            ("pool==a, gen!=6", true),
            ("pool in (b, a),gen", true),
            ("pool notin (a,b)", false),
            ("!disk,gen>4", true),
            ("!pool", false),
        ] {
            assert_eq!(selector(text).unwrap().matches(&labels), matches, "{text}");
        }
        for text in ["", "pool=a,", "pool is (a)", "pool in (a", "a b", "gen>x"] {
            assert!(selector(text).unwrap_err().contains("not a label requirement"), "{text}");
        }
    }
}

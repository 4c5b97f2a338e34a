//! Choosing nodes by name or by selector, in kubectl's syntax.

use crate::explain::words::spelling;
use crate::model::{LabelSelector, Operator, Requirement, names};
use crate::scheduling::{IndexedNode, NodeIndex};

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("{0:?} is not a label requirement such as pool=a")]
    Syntax(String),
    #[error("the selector matches no node")]
    NoMatch,
    #[error("there is no node {name}{}", did_you_mean(meant.as_deref()))]
    NoSuchNode { name: String, meant: Option<String> },
    #[error("no node has the label {label}{}", did_you_mean(meant.as_deref()))]
    NoSuchLabel { label: String, meant: Option<String> },
}

fn did_you_mean(meant: Option<&str>) -> String {
    meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default()
}

/// How many of the nodes lack a label. If all do it is an error, since a typo must not read as "survives".
pub fn lacking(label: &str, nodes: &[&IndexedNode]) -> Result<usize, SelectionError> {
    let lacking = nodes.iter().filter(|node| node.labels.get(label).is_none()).count();
    if lacking < nodes.len() {
        return Ok(lacking);
    }
    let keys = nodes.iter().flat_map(|node| node.labels.iter()).map(|(key, _)| key.as_str());
    let meant = keys.filter_map(|key| Some((spelling::key_distance(label, key)?, key))).min();
    Err(SelectionError::NoSuchLabel { label: label.to_owned(), meant: meant.map(|(_, key)| key.to_owned()) })
}

/// A name or a selector that finds nothing is an error, since a typo must not read as "no effect".
pub fn choose<'a>(
    index: &'a NodeIndex,
    names: &[String],
    selector: Option<&LabelSelector>,
) -> Result<Vec<&'a IndexedNode>, SelectionError> {
    let all = || index.each(index.all()).map(AsRef::as_ref);
    let mut chosen: Vec<&IndexedNode> = Vec::new();
    if let Some(selector) = selector {
        chosen.extend(all().filter(|node: &&IndexedNode| selector.matches(&node.labels)));
        if chosen.is_empty() {
            return Err(SelectionError::NoMatch);
        }
    }
    for name in names {
        let name = ["node/", "nodes/", "no/"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let Some(node) = index.get(name) else {
            let meant = spelling::nearest(name, all().map(|node| node.name.as_str())).map(str::to_owned);
            return Err(SelectionError::NoSuchNode { name: name.to_owned(), meant });
        };
        chosen.push(node);
    }
    chosen.sort_by_key(|node| &node.name);
    chosen.dedup_by_key(|node| &node.name);
    Ok(chosen)
}

/// Reads `a=b,c!=d,e,!f,g in (h,i),j notin (k)`.
pub fn selector(text: &str) -> Result<LabelSelector, SelectionError> {
    let mut inside = false;
    let items = text.split(|c| {
        inside = (inside || c == '(') && c != ')';
        c == ',' && !inside
    });
    let read = |item: &str| requirement(item.trim()).ok_or_else(|| SelectionError::Syntax(item.to_owned()));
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
            assert!(selector(text).unwrap_err().to_string().contains("not a label requirement"), "{text}");
        }
    }
}

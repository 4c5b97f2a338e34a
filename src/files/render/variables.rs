//! The variables that Flux puts into manifests once they are built.

use std::collections::BTreeMap;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variables {
    pub values: BTreeMap<String, String>,
    /// A source that berth cannot read may set others, so no default is sure to count.
    pub are_partly_unknown: bool,
}

impl Variables {
    /// What stands for `NAME`, `NAME:=default` or `NAME:-default`, with or without the colon.
    fn value<'a>(&'a self, expression: &'a str) -> Option<&'a str> {
        let is_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (name, rest) = expression.split_at(expression.find(|c| !is_of_a_name(c)).unwrap_or(expression.len()));
        let value = self.values.get(name).map(String::as_str);
        if rest.is_empty() {
            return value;
        }
        let default = rest.trim_start_matches(':').strip_prefix(['=', '-']).filter(|text| !text.contains("${"))?;
        match value {
            None if self.are_partly_unknown => None,
            None | Some("") => Some(default),
            value => value,
        }
    }

    /// A variable whose value berth does not know stays as it is. With no variable at all, Flux changes nothing.
    pub fn fill(&self, text: &str) -> String {
        if self.values.is_empty() {
            return text.to_owned();
        }
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, inside)) = rest.split_once("${") {
            done += before;
            let is_escaped = before.ends_with('$');
            let end = inside.find(['}', '\n']).filter(|end| !is_escaped && inside[*end..].starts_with('}'));
            let (value, after) =
                end.and_then(|end| Some((self.value(&inside[..end])?, &inside[end + 1..]))).unwrap_or(("${", inside));
            done += value;
            rest = after;
        }
        done + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_counts_only_where_no_source_can_set_the_variable() {
        let text = "${A} ${A:=x} ${B:=x} ${B-y} ${B} $${A} ${A/1/2} ${A";
        for (are_partly_unknown, expected) in
            [(false, "1 1 x y ${B} $${A} ${A/1/2} ${A"), (true, "1 1 ${B:=x} ${B-y} ${B} $${A} ${A/1/2} ${A")]
        {
            let variables = Variables { values: [("A".to_owned(), "1".to_owned())].into(), are_partly_unknown };
            assert_eq!(variables.fill(text), expected);
        }
    }
}

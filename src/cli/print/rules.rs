//! What each code means, from the manual's own table.

use crate::model::Code;

const MANUAL: &str = include_str!("../../../docs/findings.md");

pub struct Rule {
    /// The heading of its table.
    pub topic: &'static str,
    pub meaning: String,
}

/// With only the text of each link.
fn without_links(markdown: &str) -> String {
    let mut parts = markdown.split("](");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after));
    [first].into_iter().chain(rest).collect::<String>().replace('[', "")
}

impl Rule {
    pub fn of(code: Code) -> Self {
        let (before, row) = MANUAL.split_once(&format!("\n| `{}` | ", code.as_str())).unwrap_or_default();
        let topic = before.lines().rev().find_map(|line| line.strip_prefix("## ")).unwrap_or_default();
        Self { topic, meaning: without_links(row.lines().next().unwrap_or_default().trim_end_matches(" |")) }
    }

    pub fn first_sentence(&self) -> &str {
        self.meaning.find(". ").map_or(&self.meaning, |end| &self.meaning[..=end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_has_its_meaning_in_plain_sentences() {
        for code in Code::ALL {
            let rule = Rule::of(*code);
            assert!(rule.first_sentence().ends_with('.') && !rule.topic.is_empty(), "{code:?}: {}", rule.meaning);
            assert!(!rule.meaning.contains(".md"), "{}", rule.meaning);
        }
        assert_eq!(
            Rule::of(Code::UntoleratedTaint).meaning,
            "The nodes have a lasting taint that the pod does not tolerate."
        );
    }
}

//! How many files of a folder were not judged, and how to have them judged.

use std::collections::{BTreeMap, BTreeSet};

use crate::explain::words::{count, inert};
use crate::files::{PassedOver, Reason};

/// For each reason. The JSON has them all.
const MOST_COMMANDS: usize = 3;

pub fn lines(files: &[PassedOver]) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    files.iter().for_each(|file| by_reason.entry(file.reason).or_default().push(file));
    let tally = by_reason.iter().map(|(reason, files)| {
        let what = match reason {
            Reason::NotAManifest => "with no manifest",
            Reason::NotAFile => "not a regular file",
            Reason::Chart => "of a Helm chart",
            Reason::Kustomize => "of a kustomization",
            Reason::Template => "with text to fill in",
            Reason::Excluded => "excluded",
        };
        format!("{} {what}", files.len())
    });
    let mut lines = Vec::new();
    if !files.is_empty() {
        lines.push(format!("{} passed over: {}", count(files.len(), "file"), tally.collect::<Vec<_>>().join(", ")));
    }
    for (reason, files) in by_reason {
        let advice = |file: &&PassedOver| match &file.render {
            Some(command) => Some(format!("  to check what it renders: {} | berth check -f -", inert(command))),
            None if reason == Reason::Template => Some(format!(
                "  render {} with its own tool, such as `flux envsubst`, into `berth check -f -`",
                inert(&file.file)
            )),
            None => None,
        };
        let advice: BTreeSet<_> = files.iter().filter_map(advice).collect();
        let more = advice.len().saturating_sub(MOST_COMMANDS);
        lines.extend(advice.into_iter().take(MOST_COMMANDS));
        lines.extend((more > 0).then(|| format!("  and {more} more like that, which -o json lists")));
    }
    lines
}

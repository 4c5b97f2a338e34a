//! What was not judged, and how to have it judged.

use std::collections::{BTreeMap, BTreeSet};

use super::object_and_place;
use crate::analysis::Diagnostic;
use crate::analysis::baseline::Fault;
use crate::explain::words::{count, inert};
use crate::files::{PassedOver, Reason};

/// Of each list, unless it is asked for in full.
const MOST_LISTED: usize = 3;

/// A heading, and the first few items below it.
fn list(heading: String, items: impl ExactSizeIterator<Item = String>, is_verbose: bool) -> Vec<String> {
    let most = if is_verbose { items.len() } else { MOST_LISTED };
    let more = (items.len() > most).then(|| format!("and {} more, which -v lists", items.len() - most));
    [heading].into_iter().chain(items.take(most).chain(more).map(|item| format!("  {item}"))).collect()
}

pub fn passed_over(files: &[PassedOver], is_verbose: bool) -> Vec<String> {
    let what = |reason| match reason {
        Reason::NotAManifest => "with no manifest",
        Reason::NotAFile => "not a regular file",
        Reason::Chart => "of a Helm chart",
        Reason::Kustomize => "of a kustomization",
        Reason::Template => "with text to fill in",
        Reason::Ignored => "hidden or ignored",
        Reason::Excluded => "excluded",
    };
    if files.is_empty() {
        return Vec::new();
    }
    let mut tally = BTreeMap::<_, usize>::new();
    files.iter().for_each(|file| *tally.entry(file.reason).or_default() += 1);
    let tally: Vec<_> = tally.into_iter().map(|(reason, files)| format!("{files} {}", what(reason))).collect();
    let heading = format!("{} passed over: {}", count(files.len(), "file"), tally.join(", "));
    let names = files.iter().filter(|_| is_verbose).map(|file| format!("{}: {}", inert(&file.file), what(file.reason)));
    let commands: BTreeSet<_> = files.iter().filter_map(|file| file.render.as_deref()).collect();
    let advice =
        commands.into_iter().map(|command| format!("give --render, or run: {} | berth check -f -", inert(command)));
    list(heading, names.chain(advice).collect::<Vec<_>>().into_iter(), is_verbose)
}

/// What has not been judged and fails nothing. What a baseline has is listed only on request.
pub fn not_checked(diagnostics: &[Diagnostic], is_verbose: bool) -> Vec<String> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for each in
        diagnostics.iter().filter(|each| each.is_about_a_file() && !each.fails() && (is_verbose || !each.is_known))
    {
        by_cause.entry(&each.finding.headline).or_default().push(object_and_place(each));
    }
    let lists = by_cause.into_iter().map(|(why, items)| {
        list(format!("{} not checked: {}", items.len(), inert(why)), items.into_iter(), is_verbose)
    });
    lists.flatten().collect()
}

pub fn gone(faults: &[Fault], is_verbose: bool) -> Vec<String> {
    if faults.is_empty() {
        return Vec::new();
    }
    let item = |Fault { file, object, code, field, .. }: &Fault| {
        let parts: Vec<_> =
            [file, object, field].into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        inert(&format!("[{code}] {}", parts.join(": "))).into_owned()
    };
    let heading = format!(
        "no longer found, of the baseline: {}. --write-baseline records it again",
        count(faults.len(), "finding")
    );
    list(heading, faults.iter().map(item), is_verbose)
}

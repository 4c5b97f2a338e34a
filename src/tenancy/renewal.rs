//! Replacing what berth once added to a DaemonSet's template by what the groups call for now.
//!
//! A pod lives with its patch for a while, and a template for good. So berth records on the template what it has added,
//! as a short digest of each item, and admission takes away nothing else.
//!
//! The record also shows that berth has seen the template. The chart lets the DaemonSet controller's pods in while berth
//! is down only if they carry one that does not say `recheck`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::Serialize;

use super::access::GuestOf;
use super::{Additions, NamespaceAccess};
use crate::model::{Pod, PodSpec, Requirement, Term, Text, Toleration};

pub const RECORD_ANNOTATION: &str = "berth.dev/added";
/// The record of a template to which berth has added nothing.
const NOTHING: &str = "none";
/// In the record of a template whose pods breach isolation, or would if a taint that they name became a group's.
const RECHECK: &str = "recheck";
/// This keeps the record short.
const MOST_RECORDED: usize = 256;

#[derive(Clone)]
pub struct Renewal<'a> {
    /// The template without what has to be replaced. It is borrowed if nothing has.
    pub bare: Cow<'a, Pod>,
    pub additions: Additions,
    /// The record to write, where that changes.
    pub record: Option<Text>,
}

impl Renewal<'_> {
    pub fn replaces(&self) -> bool {
        matches!(self.bare, Cow::Owned(_))
    }

    pub fn changes_the_spec(&self) -> bool {
        self.replaces() || !self.additions.is_empty()
    }

    pub fn template(&self) -> Pod {
        let mut template = Pod::clone(&self.bare);
        self.additions.apply(&mut template.spec);
        if let Some(record) = &self.record {
            template.metadata.annotations_mut().added = Some(record.clone());
        }
        template
    }
}

/// FNV-1a of an item's JSON. Stored templates hold these, so neither may ever change.
fn digest(item: &impl Serialize) -> String {
    let json = serde_json::to_vec(item).unwrap_or_default();
    let hash = json.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}

fn digests(pod: &PodSpec) -> BTreeSet<String> {
    let requirements = pod.required_expressions().map(digest);
    let preferred = pod.node_affinity().into_iter().flat_map(|affinity| &affinity.preferred).map(digest);
    pod.tolerations.iter().map(digest).chain(requirements).chain(preferred).collect()
}

/// The items that `whole` has and `bare` lacks. Where berth has ended a term with a requirement that the author wrote in
/// another, the item is that whole term.
fn digests_of_additions(bare: &PodSpec, whole: &PodSpec) -> Vec<String> {
    let (authors, authors_terms) = (digests(bare), bare.terms().unwrap_or_default());
    let mut added: BTreeSet<_> = digests(whole).difference(&authors).cloned().collect();
    for (at, term) in whole.stated_terms() {
        let ends_like_the_authors = term.match_expressions.last().is_some_and(|last| authors.contains(&digest(last)));
        if ends_like_the_authors && authors_terms.get(at) != Some(term) {
            added.insert(digest(term));
        }
    }
    added.into_iter().take(MOST_RECORDED).collect()
}

/// Whether a template's pods start unchecked while berth is down.
pub fn is_trusted(template: &Pod) -> bool {
    template.metadata.annotations().added.as_ref().is_some_and(|record| !record.contains(RECHECK))
}

/// A template, or a pod of it, without what its record lists.
pub fn without_recorded(pod: &Pod) -> Pod {
    let mut bare = pod.clone();
    let Some(record) = &pod.metadata.annotations().added else { return bare };
    let (recorded, spec): (BTreeSet<_>, _) = (record.split(',').take(MOST_RECORDED).collect(), &mut bare.spec);
    if spec.terms().is_some() {
        let is_recorded =
            |term: &&mut Term| term.requirements().count() > 1 && recorded.contains(digest(term).as_str());
        for term in spec.terms_mut().iter_mut().filter(is_recorded) {
            term.match_expressions.pop();
        }
    }
    spec.tolerations.retain(|toleration| !recorded.contains(digest(toleration).as_str()));
    spec.remove_requirements(|requirement| recorded.contains(digest(requirement).as_str()));
    spec.remove_preferred(|term| recorded.contains(digest(term).as_str()));
    if *spec != pod.spec {
        spec.tidy_node_affinity();
    }
    bare
}

impl NamespaceAccess<'_> {
    fn record_of(&self, bare: &PodSpec, whole: &PodSpec) -> Text {
        let mut items = digests_of_additions(bare, whole);
        let is_confined = self.confines(whole);
        let may_open_a_later_group =
            |toleration: &Toleration| !is_confined && self.names_an_unguarded_taint(toleration);
        if self.check_pod(whole, None).is_err() || whole.tolerations.iter().any(may_open_a_later_group) {
            items.push(RECHECK.to_owned());
        }
        if items.is_empty() { Text::new_static(NOTHING) } else { items.join(",").into() }
    }

    /// Whether a template to which berth adds nothing needs a record all the same: for its pods to start while berth is
    /// down, or so that its author's affinity is never taken for berth's.
    fn needs_a_record(&self, template: &PodSpec) -> bool {
        let could_reach_a_group = template.tolerations.iter().any(|toleration| self.concerns_groups(toleration));
        let is_a_guest_everywhere = self.guest_of == GuestOf::All;
        let mut requirements = template.required_expressions();
        let uses_the_key = requirements.any(|requirement| requirement.key == self.policy().key);
        !self.exempt && ((could_reach_a_group && !is_a_guest_everywhere) || uses_the_key)
    }

    /// Takes `bare`, which is `template` without berth's additions, to what the groups call for now.
    pub fn renew_from<'a>(&self, template: &'a Pod, bare: Pod) -> Renewal<'a> {
        // Where berth cannot patch, the validator says why.
        let additions = self.additions(&bare.spec).unwrap_or_default();
        let mut whole = bare.spec.clone();
        additions.apply(&mut whole);
        let record = self.record_of(&bare.spec, &whole);
        let is_worth_writing = match &template.metadata.annotations().added {
            Some(recorded) => *recorded != record,
            None => !additions.is_empty() || self.needs_a_record(&whole),
        };
        let record = is_worth_writing.then_some(record);
        if digests(&whole) == digests(&template.spec) && self.has_all_additions(&template.spec) {
            return Renewal { bare: Cow::Borrowed(template), additions: Additions::default(), record };
        }
        let bare = if bare.spec == template.spec { Cow::Borrowed(template) } else { Cow::Owned(bare) };
        Renewal { bare, additions, record }
    }

    /// What admission makes of a DaemonSet's template. One that has all that it should have, and no more, stays as it is.
    pub fn renew<'a>(&self, template: &'a Pod) -> Renewal<'a> {
        self.renew_from(template, without_recorded(template))
    }

    /// The same for an update. An author who rewrites the terms as `dedicated In [gpu]` has written half of the recorded
    /// fence, and to renew that would send the pods to every shared node. So rewritten terms are the author's, unless
    /// they would come back as they are.
    pub fn renew_after<'a>(&self, stored: &Pod, template: &'a Pod) -> Renewal<'a> {
        let renewal = self.renew(template);
        let Some(terms) = template.spec.terms() else { return renewal };
        if !self.has_rewritten_terms(stored, template) || renewal.template().spec.terms() == Some(terms) {
            return renewal;
        }
        let mut bare = without_recorded(template);
        *bare.spec.terms_mut() = terms.to_vec();
        self.renew_from(template, bare)
    }

    /// Whether an update replaces a fenced template's terms by ones that name no group closed to the namespace.
    fn has_rewritten_terms(&self, stored: &Pod, sent: &Pod) -> bool {
        // A rollback brings the record that goes with its terms.
        let keeps_the_record = sent.metadata.annotations().added == stored.metadata.annotations().added;
        if self.pinned_to().is_some() || !keeps_the_record {
            return false;
        }
        let sent_terms: HashSet<&Term> = sent.spec.terms().into_iter().flatten().collect();
        let drops_a_term = stored.spec.stated_terms().any(|(_, term)| !sent_terms.contains(term));
        let names_a_closed_group =
            |each: &Requirement| each.values.iter().any(|value| self.is_barred_from(&each.key, value));
        drops_a_term && !sent.spec.required_expressions().any(names_a_closed_group)
    }
}

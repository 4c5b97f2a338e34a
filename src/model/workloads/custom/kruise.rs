//! The pod sets of OpenKruise's kinds, where they differ from a Deployment's.

use super::draft::Draft;
use super::{Place, PodSets, batch};
use crate::model::{Field, PodSet, Reach};

/// A subset's term is added to each of the template's.
const MOST_TERMS: usize = 16;

pub fn on_each_node(spec: &Place, sets: &mut PodSets) {
    if spec.at("template").exists() {
        sets.add(Draft::of_template(PodSet::MAIN, &spec.at("template")).one_per_node());
    }
}

pub fn advanced_cron_job(object: &Place, sets: &mut PodSets) {
    batch::job(PodSet::MAIN, &object.at("spec.template.jobTemplate.spec"), 1, sets);
    on_each_node(&object.at("spec.template.broadcastJobTemplate.spec"), sets);
}

/// A number, or a percentage of the whole.
fn share(subset: &Place, whole: i64) -> Option<i64> {
    let replicas = subset.at("replicas");
    let percent = || replicas.text()?.strip_suffix('%')?.parse::<i64>().ok();
    replicas.count().or_else(|| Some(whole.saturating_mul(percent()?).saturating_add(50) / 100))
}

pub fn united_deployment(object: &Place, sets: &mut PodSets) {
    let spec = object.at("spec");
    let mut templates = spec.at("template").each().map(|(_, workload)| workload.at("spec.template"));
    let Some(template) = templates.find(Place::exists) else { return };
    let (whole, subsets) = (spec.at("replicas").count().unwrap_or(1), spec.at("topology.subsets"));
    if !subsets.is_set() {
        return sets.add_template(PodSet::MAIN, &template, Some(whole));
    }
    // What the subsets with a count leave is shared evenly by the others.
    let shares = || subsets.each().map(|(_, subset)| share(&subset, whole));
    let mut left = whole.saturating_sub(shares().flatten().fold(0, i64::saturating_add)).max(0);
    let mut open = shares().filter(Option::is_none).count() as i64;

    let pointer = format!("{}/nodeSelectorTerms", Field::REQUIRED_AFFINITY);
    let terms = template.value.pointer(&pointer).and_then(|terms| terms.as_array()).map_or(0, Vec::len);
    for (at, subset) in subsets.each().take(PodSets::MOST + 1) {
        let replicas = share(&subset, whole).unwrap_or_else(|| {
            let own = left / open;
            (left, open) = (left - own, open - 1);
            own
        });
        let mut draft = Draft::of_template(subset.at("name").text().unwrap_or(&at), &template)
            .add("/spec/tolerations", &subset.at("tolerations"))
            .amended_if(subset.at("patch").is_set(), Reach::Anything, "its subset's patch may change it")
            .amended_if(terms > MOST_TERMS, Reach::Additions, "it has too many terms to add its subset's to");
        for term in 0..terms.clamp(1, MOST_TERMS) {
            draft = draft
                .add(&format!("{pointer}/{term}/matchExpressions"), &subset.at("nodeSelectorTerm.matchExpressions"));
        }
        sets.add(draft.replicas(Some(replicas)));
    }
}

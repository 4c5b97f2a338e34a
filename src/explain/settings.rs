//! Where berth cannot know something of a cluster, the settings of its policy that would likely lift a denial.

use super::causes::constraints::label_key;
use super::words::quote;
use super::{Explainer, Finding, Fix};
use crate::model::{Code, Effect, Taint, Toleration};
use crate::scheduling::pools::platform_keys::{is_provider_label, is_temporary_taint};
use crate::scheduling::{Budgeted, Constraint, Persistence, try_any};
use crate::tenancy::legacy;

/// Parts of the names that people give to a node's passing states.
const PASSING_WORDS: [&str; 16] = [
    "ready",
    "start",
    "init",
    "boot",
    "warm",
    "setup",
    "install",
    "provision",
    "pending",
    "wait",
    "drain",
    "upgrad",
    "updat",
    "maint",
    "terminat",
    "unschedul",
];

/// The taints that a fix tolerates, if it does nothing else.
fn only_tolerates(fix: &Fix) -> Option<Vec<Taint>> {
    let taint = |t: &Toleration| Taint { key: t.key.clone(), value: t.value.clone(), effect: t.effect.clone() };
    let taints: Vec<_> = fix.tolerations().map(taint).collect();
    (taints.len() == fix.edits.len()).then_some(taints)
}

/// By its key alone, since `passingTaints` takes in every value of a key.
fn sounds_temporary(taint: &Taint) -> bool {
    let text = taint.key.to_lowercase();
    PASSING_WORDS.iter().any(|word| text.contains(word))
}

impl Explainer<'_> {
    /// Notes for a finding that has its causes and fixes.
    pub(super) fn settings_for(&self, finding: &Finding) -> Budgeted<Vec<String>> {
        let mut notes = Vec::new();
        for taints in finding.fixes.iter().filter_map(only_tolerates) {
            self.context
                .spend(self.access.ignored_default_tolerations().len() + taints.len() * self.spec().weight())?;
            if let Some(note) = self.setting_for(&taints) {
                notes.push(note);
                break;
            }
        }
        if self.seems_meant_for_an_empty_pool(finding)? {
            notes
                .push("if an autoscaler can add such a node, list its pool under `pools` in berth's policy".to_owned());
        }
        Ok(notes)
    }

    /// The setting that would lift all of these taints.
    fn setting_for(&self, taints: &[Taint]) -> Option<String> {
        let is_hardware = |taint: &Taint| {
            taint.effect == Effect::NoSchedule && self.spec().extended_resources().any(|name| *name == taint.key)
        };
        let defaults = legacy::default_tolerations(self.access.ignored_default_tolerations());
        if taints.iter().all(is_hardware) {
            Some(
                "if the API server runs ExtendedResourceToleration, or berth should do as it does, set \
                 `hardwareTolerations: true` in berth's policy"
                    .to_owned(),
            )
        } else if taints.iter().all(|taint| taint.is_tolerated_by(&defaults)) {
            Some(
                "the namespace's defaultTolerations annotation would do: if the API server runs \
                 PodTolerationRestriction, or berth should do as it does, set `legacyAnnotations: true` in berth's policy"
                    .to_owned(),
            )
        } else if taints
            .iter()
            .all(|taint| !self.access.concerns_groups(&Toleration::of(taint)) && sounds_temporary(taint))
        {
            let key = quote(&taints.first()?.key);
            Some(format!("if the taint {key} goes away by itself, list it under `passingTaints` in berth's policy"))
        } else {
            None
        }
    }

    /// Whether the pod asks for a label or a size that none of its nodes has, in a way that pods for a pool do.
    fn seems_meant_for_an_empty_pool(&self, finding: &Finding) -> Budgeted<bool> {
        let cluster = self.context.cluster;
        let is_by_label = matches!(finding.code, Code::NodeSelector | Code::NodeAffinity);
        if cluster.pools_complete || !self.spec().node_name.is_empty() {
            return Ok(false);
        }
        if !is_by_label {
            return Ok(finding.code == Code::Oversized && cluster.nodes.is_managed());
        }
        let names_a_pool = |constraint: &Constraint| {
            Ok(label_key(constraint)
                .is_some_and(|key| key.contains("pool") || key.contains("group") || is_provider_label(key))
                && self.context.feasible([*constraint], &self.scope)?.is_clear())
        };
        self.context.spend(cluster.taint_keys.len() * self.spec().tolerations.len())?;
        let is_for_an_absent_taint = |toleration: &Toleration| {
            !is_temporary_taint(&toleration.key, &[])
                && !self.access.concerns_groups(toleration)
                && !cluster.taint_keys.iter().any(|taint| taint.key == toleration.key && self.has_in_scope(taint))
        };
        let is_a_typo = finding.fixes.first().is_some_and(|fix| self.only_corrects_typos(fix));
        Ok(try_any(self.context.constraints_that_are(Persistence::Lasting)?, names_a_pool)?
            || (!is_a_typo
                && (cluster.nodes.is_managed() || self.spec().tolerations.iter().any(is_for_an_absent_taint))))
    }
}
